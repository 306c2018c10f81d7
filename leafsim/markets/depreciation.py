"""Like-for-like depreciation: one reference vehicle per model, priced at different ages or mileages on one date."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafsim.markets.market import Market
from leafsim.pricing import Estimate
from leafsim.pricing.model.isotonic import MIN_CLASSIC_AGE_YEARS
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, SPEC_COLUMNS, YEAR, Vehicle, select_present_columns

ANNUAL_DISTANCE = {"miles": 8_000, "km": 13_000}  # the same for every model, so that their curves are comparable
_MILEAGE_STEP = 10_000
_MAX_MILEAGE_POINTS = 20
_MILEAGE_QUANTILES = (0.02, 0.98)
_MIN_MILEAGE_AGE_YEARS = 0.5  # a vehicle of the current year has this much of a year's distance
# By attribute, the lowest start and the longest length of the span over which retention is compared.
_COMPARISON_SPANS = {YEAR: (1, 5), MILEAGE: (20_000, 50_000)}
_MARKET_DATE = "market"


class DepreciationCurve(NamedTuple):
    """The prices of one reference vehicle, indexed by age in years or by mileage."""

    vehicle: Vehicle  # the attributes that are constant along the curve
    prices: pd.Series


class Retention(NamedTuple):
    """Each model's price at `end` as a fraction of its price at `start`, in descending order."""

    start: int
    end: int
    fractions: pd.Series


def compute_depreciation_curves(
    market: Market, groups: Mapping[str, pd.DataFrame], attribute: str
) -> dict[str, DepreciationCurve]:
    """Return a curve for each of `groups` (the rows of one model): by age if `attribute` is YEAR, else by mileage.

    A curve prices the group's most frequent variant, and only within the years or mileages of that variant's rows.
    """
    variant_rows = {name: _select_most_frequent_variant(rows) for name, rows in groups.items()}
    market_year = int(market.resolve_valuation_date(_MARKET_DATE).decimal_year)
    reference_years = _select_reference_years(variant_rows)
    curves = {}
    for name, rows in variant_rows.items():
        vehicle = rows[select_present_columns((MAKE, MODEL, *SPEC_COLUMNS), rows)].iloc[0].dropna().to_dict()
        if attribute == YEAR:
            points = _build_age_points(rows, market_year, ANNUAL_DISTANCE[market.basis.unit])
        else:
            vehicle |= {YEAR: reference_years[name]} if name in reference_years else {}
            points = _build_mileage_points(rows)
        if curve := _price_points(market, vehicle, points):
            curves[name] = curve
    return curves


def compute_retention(curves: Mapping[str, DepreciationCurve], attribute: str) -> Retention | None:
    """Return the retention over a span that all `curves` cover, or None if there is none or a price rises over it."""
    prices = pd.DataFrame({name: curve.prices for name, curve in curves.items()}).dropna().sort_index()
    min_start, max_length = _COMPARISON_SPANS[attribute]
    if (prices.index >= min_start).sum() > 1:
        prices = prices.loc[min_start:]
    if len(prices) < 2:
        return None
    prices = prices.loc[: max(prices.index[0] + max_length, prices.index[1])]
    fractions = (prices.iloc[-1] / prices.iloc[0]).sort_values(ascending=False, kind="stable")
    return Retention(int(prices.index[0]), int(prices.index[-1]), fractions) if fractions.max() <= 1 else None


def _select_most_frequent_variant(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with the most frequent specs, among those that have the fewest blank specs."""
    specs = rows[select_present_columns(SPEC_COLUMNS, rows)]
    if specs.empty:
        return rows
    spec_counts = specs.count(axis=1)
    specs = specs[spec_counts == spec_counts.max()]
    variant_ids = specs.groupby(list(specs), dropna=False, observed=True).ngroup()
    return rows.loc[variant_ids.index[variant_ids == variant_ids.mode()[0]]]


def _select_reference_years(groups: Mapping[str, pd.DataFrame]) -> dict[str, int]:
    """Return each group's year for a mileage curve: one that all groups cover if possible, else its own median."""
    years = {name: rows[YEAR].dropna() for name, rows in groups.items() if YEAR in rows and rows[YEAR].count()}
    medians = {name: round(values.median()) for name, values in years.items()}
    if not years:
        return medians
    first, last = max(values.min() for values in years.values()), min(values.max() for values in years.values())
    if first > last:
        return medians
    return dict.fromkeys(years, round(np.clip(np.median(list(medians.values())), first, last)))


def _build_age_points(rows: pd.DataFrame, market_year: int, annual_distance: int) -> dict[int, Vehicle]:
    """Return the year and mileage at each age that `rows` span, below the age of a classic."""
    ages = (market_year - rows[YEAR].dropna()).clip(lower=0)
    if ages.empty:
        return {}
    return {
        age: {YEAR: market_year - age, MILEAGE: annual_distance * max(age, _MIN_MILEAGE_AGE_YEARS)}
        for age in range(int(ages.min()), min(int(ages.max()) + 1, MIN_CLASSIC_AGE_YEARS))
    }


def _build_mileage_points(rows: pd.DataFrame) -> dict[int, Vehicle]:
    """Return the multiples of _MILEAGE_STEP that `rows` span, up to _MAX_MILEAGE_POINTS of them."""
    if not rows[MILEAGE].count():
        return {}
    first, last = (max(round(mileage / _MILEAGE_STEP), 1) for mileage in rows[MILEAGE].quantile(_MILEAGE_QUANTILES))
    steps = range(first, last + 1)[:_MAX_MILEAGE_POINTS]
    return {step * _MILEAGE_STEP: {MILEAGE: step * _MILEAGE_STEP} for step in steps}


def _price_points(market: Market, vehicle: Vehicle, points: dict[int, Vehicle]) -> DepreciationCurve | None:
    """Return the curve of `vehicle` over those `points` that the market prices, or None if it refuses them all."""
    results = market.estimate_all([vehicle | changes for changes in points.values()], _MARKET_DATE)
    estimates = {key: result for key, result in zip(points, results, strict=True) if isinstance(result, Estimate)}
    if not estimates:
        return None
    # An imputed spec depends on the year, so it is fixed at one value and the points are priced again.
    imputed_specs = list(estimates.values())[len(estimates) // 2].imputed_specs
    if imputed_specs.keys() - vehicle.keys():
        return _price_points(market, imputed_specs | vehicle, points)
    return DepreciationCurve(vehicle, pd.Series({key: result.estimate for key, result in estimates.items()}))
