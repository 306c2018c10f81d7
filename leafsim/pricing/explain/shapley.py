"""Compute Shapley waterfalls to a vehicle's price, from the market's mean vehicle or from a comparable."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from leafsim.pricing.catalogue import Catalogue
from leafsim.pricing.encoding import AGE, BY_MODEL, DECIMAL_YEAR, IS_DEALER_ROW, EncodedVehicles
from leafsim.pricing.explain.waterfall import Endpoint, Waterfall, compute_exact_shapley
from leafsim.pricing.model.additive import Contributions
from leafsim.pricing.model.price_model import LogPrices, PriceModel
from leafsim.pricing.valuation import Comparable, Estimate
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.formatting import format_duration, format_label, format_labelled_value, format_value
from leafsim.vehicles.names import RETAIL
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    ENGINE_SIZE,
    FUEL,
    GUIDE_FEATURES,
    MAKE,
    MILEAGE,
    MODEL,
    SALE_TYPE,
    YEAR,
    Vehicle,
)
from leafsim.vehicles.text import is_blank

# Columns that form one player, by step name. Varying make and model separately would give nonexistent vehicles.
_FEATURE_GROUPS = {MODEL: BY_MODEL, DECIMAL_YEAR: (DECIMAL_YEAR, IS_DEALER_ROW), YEAR: (AGE,)}

ADVERTS_STEP, DEALER_LEVEL_STEP, SELLER_LEVEL_STEP = "Other sellers' adverts", "Your price level", "Its seller's level"
_RESIDUAL_STEP = "Other factors"
_MAX_RECENT_PRICE_YEARS = 1  # an older price is labelled with the age at its date, instead of the year
_MIN_OFFSET_STEP = 0.001  # in log price; a smaller step is rounding error


def explain_from_mean(
    model: PriceModel,
    vehicle: EncodedVehicles,
    contributions: Contributions,
    log_prices: LogPrices,
    estimate: Estimate,
    unit: str,
    offset_steps: Mapping[str, float],
) -> Waterfall:
    """Return the waterfall from the mean vehicle to `estimate`. The year's step includes the isotonic correction.

    `offset_steps` has the log amounts, by label, that are added to the prediction of `model`.
    """
    end = Endpoint("Retail price", estimate.estimate)
    return _explain_vehicle(model, vehicle, contributions, log_prices, estimate.car, end, unit, offset_steps)


def explain_comparable_from_mean(
    model: PriceModel, catalogue: Catalogue, comparable: Comparable, decimal_year: float, unit: str
) -> Waterfall:
    """Return the waterfall from the mean vehicle at `decimal_year` to the observed price of `comparable`.

    The attributes, with the age at the price date, are valued at the price level of `decimal_year`, so that the
    waterfall starts where the subject vehicle's does. Two further steps hold the change of level and the residual.
    """
    record = {name: None if is_blank(value) else value for name, value in comparable.car.items()}
    vehicle_then = catalogue.encode_vehicles([record], decimal_year - comparable.years_earlier)
    vehicle = vehicle_then.with_columns({DECIMAL_YEAR: np.array([decimal_year])})
    contributions = model.root_model.compute_contributions(vehicle)
    log_prices = model.predict_stages(vehicle, contributions)
    log_price_then = float(log_prices.final[0] + model.predict(vehicle_then)[0] - log_prices.with_extras[0])
    date_label = f"{comparable.price_date:%b %Y} prices" if comparable.price_date else "Earlier prices"
    steps = {
        date_label: log_price_then - float(log_prices.final[0]),
        _RESIDUAL_STEP: float(np.log(comparable.price)) - log_price_then,
    }
    end = Endpoint(_get_price_label(comparable), comparable.price)
    waterfall = _explain_vehicle(model, vehicle, contributions, log_prices, record, end, unit, steps)
    if abs(comparable.years_earlier) <= _MAX_RECENT_PRICE_YEARS:
        return waterfall
    age_label = f"{format_duration(comparable.age)} old then"
    return replace(
        waterfall,
        steps=[step._replace(label=age_label) if step.attribute == YEAR else step for step in waterfall.steps],
    )


def _explain_vehicle(
    model: PriceModel,
    vehicle: EncodedVehicles,
    contributions: Contributions,
    log_prices: LogPrices,
    record: Vehicle,
    end: Endpoint,
    unit: str,
    offset_steps: Mapping[str, float],
) -> Waterfall:
    """Return the waterfall from the mean vehicle to `end`. `vehicle` is the encoding of `record`."""
    shapley_values = {}
    for name, values in model.compute_shapley_values(vehicle, contributions).items():
        if name in ATTRIBUTES or record.get(name) is not None:
            shapley_values[name] = float(values[0])
    mean_price = float(np.exp(log_prices.with_extras[0] - sum(shapley_values.values())))
    if YEAR in shapley_values:
        shapley_values[YEAR] += float(log_prices.final[0] - log_prices.with_extras[0])
    if record.get(ENGINE_SIZE) == 0 and {FUEL, ENGINE_SIZE} <= shapley_values.keys():
        shapley_values[FUEL] += shapley_values.pop(ENGINE_SIZE)  # having no engine is part of being electric
    labels = {name: format_labelled_value(name, record.get(name), unit) for name in shapley_values}
    _add_offset_steps(shapley_values, labels, offset_steps)
    return Waterfall.from_contributions(Endpoint("Average car", mean_price), end, shapley_values, labels)


def _get_price_label(comparable: Comparable) -> str:
    return "Sold for" if comparable.price_kind == SOLD else "Advertised"


def explain_from_comparable(
    model: PriceModel,
    subject: EncodedVehicles,
    baseline: EncodedVehicles,
    estimate: Estimate,
    comparable: Comparable,
    unit: str,
    level_steps: Mapping[str, float] | None = None,
) -> Waterfall:
    """Return the waterfall from the price of `comparable` to its adjusted price, by baseline Shapley values.

    `baseline` is the encoded comparable. A feature that is equal in `subject` and `baseline` is not a player and has no
    step. `level_steps` has log amounts by label. If it is given, any remainder is attributed to other sellers' adverts.
    """
    grouped_columns = {column for columns in _FEATURE_GROUPS.values() for column in columns}
    steps = _FEATURE_GROUPS | {name: (name,) for name in subject.columns if name not in grouped_columns}
    players = {}
    subject, baseline = (
        vehicles.with_columns({SALE_TYPE: np.nan_to_num(vehicles[SALE_TYPE])}) for vehicles in (subject, baseline)
    )
    for step, columns in steps.items():
        if not all(np.array_equal(subject[column], baseline[column], equal_nan=True) for column in columns):
            players[step] = columns

    def predict_coalitions(coalitions: np.ndarray) -> np.ndarray:
        """Return the log price of `baseline` with the values of `subject` for the players in each coalition."""
        replacements = {}
        for is_member, columns in zip(coalitions.T, players.values(), strict=True):
            for column in columns:
                replacements[column] = np.where(is_member, subject[column], baseline[column])
        return model.predict(baseline.take(np.zeros(len(coalitions), int)).with_columns(replacements))

    shapley_values = dict(zip(players, compute_exact_shapley(len(players), predict_coalitions).tolist(), strict=True))
    labels = {step: _format_difference(step, estimate, comparable, unit) for step in shapley_values}
    if level_steps is not None:
        explained = sum(shapley_values.values()) + sum(level_steps.values())
        remainder = float(np.log(comparable.adjusted_price / comparable.price)) - explained
        is_rounding_error = abs(remainder) * comparable.adjusted_price <= 1
        _add_offset_steps(shapley_values, labels, {**level_steps, ADVERTS_STEP: 0 if is_rounding_error else remainder})
    start = Endpoint(_get_price_label(comparable), comparable.price)
    end = Endpoint("Adjusted price", comparable.adjusted_price)
    return Waterfall.from_contributions(start, end, shapley_values, labels)


def _add_offset_steps(values: dict[str, float], labels: dict[str, str], steps: Mapping[str, float]) -> None:
    """Add the `steps` that are large enough to show to `values` and `labels`."""
    for label, value in steps.items():
        if abs(value) >= _MIN_OFFSET_STEP:
            values[label], labels[label] = value, label


def _format_difference(step: str, estimate: Estimate, comparable: Comparable, unit: str) -> str:
    """Return the label of `step`: how the subject vehicle differs from `comparable`."""
    if step == DECIMAL_YEAR:
        if comparable.is_dealer_row or comparable.advert:
            return "Market movement"
        return "Market movement and your level" if comparable.is_advert_group else "Your price level"
    if step == YEAR:
        age_difference = estimate.age - comparable.age
        return f"{format_duration(abs(age_difference))} {'older' if age_difference > 0 else 'younger'}".capitalize()
    if step == MODEL:
        name = MODEL if MODEL in estimate.car else MAKE
        return f"{estimate.car[name]}, not {comparable.car[name]}"
    subject_value, comparable_value = estimate.car.get(step), comparable.car[step]
    if step == SALE_TYPE:
        return f"{subject_value or RETAIL} sale, not {str(comparable_value).lower()}"
    if step == MILEAGE:
        direction = "more" if subject_value > comparable_value else "fewer"
        return f"{abs(subject_value - comparable_value):,.0f} {direction} {unit}"
    if is_blank(subject_value) and step in GUIDE_FEATURES:
        return f"Usual {format_label(step).lower()}, not {format_value(step, comparable_value)}"
    if is_blank(comparable_value):
        return format_labelled_value(step, subject_value, unit)
    return f"{format_labelled_value(step, subject_value, unit)}, not {format_value(step, comparable_value)}"
