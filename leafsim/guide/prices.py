"""The guide's additive model of log price, apart from trim, body and battery."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from leafsim.errors import LeafSimError
from leafsim.guide.interpolation import interpolate_curves
from leafsim.guide.price_index import (
    AGE_COLUMNS,
    AGE_KNOTS,
    FUELS,
    REFERENCE_AGE_YEARS,
    UNKNOWN_FUEL_CODE,
    PriceIndex,
    compute_age,
    encode_fuels,
)
from leafsim.guide.tables import Tables, parse_parameter_table

VehicleArrays = Mapping[str, np.ndarray]

MILEAGE_KNOTS = np.array([0, 5, 15, 30, 60, 100, 150, 250]) * 1_000.0
MIN_DEPRECIATION_PER_MILE = 0.01 / 10_000  # log price: every model loses at least 1% per 10,000 miles
MAX_LOG_ENGINE_RATIO = 0.7  # the engine effect is clipped at about twice or half the reference size
AGE_GRID = np.arange(31)  # years; an older vehicle is priced at the last grid point

_IS_AUTOMATIC = {"Manual": 0.0, "Automatic": 1.0, "Semi-Auto": 1.0}


class GuidePriceModel:
    """The fitted coefficients as arrays with one row per model, in the order of the "models" table."""

    def __init__(self, tables: Tables, price_index: PriceIndex) -> None:
        models, ages, model_fuels = tables["models"], tables["ages"], tables["model_fuels"]
        self._price_index = price_index
        self._intercept = parse_parameter_table(tables["about"])["level"]
        names = zip(models["make"], models["model"], strict=True)
        self._model_indices = {name: index for index, name in enumerate(names)}
        self._make_effects = models["make"].map(tables["makes"].set_index("make")["level"]).to_numpy()
        self._model_effects = models["level"].to_numpy()
        self._primary_fuel_codes = encode_fuels(models["fuel"])
        self._age_curves = models[AGE_COLUMNS].to_numpy()
        self._fuel_age_curves = ages[list(FUELS)].to_numpy().T
        self._automatic_age_curves = models["automatic"].to_numpy()[:, None] + ages["automatic"].to_numpy()

        self._first_years = models["first_year"].to_numpy()
        max_length = max(map(len, models["by_year"]))
        self._year_effects = np.array([row + row[-1:] * (max_length - len(row)) for row in models["by_year"]])

        segment_miles = np.diff(MILEAGE_KNOTS)
        steps = tables["mileage"]["step"].to_numpy() + np.outer(models["wear_per_100k"], segment_miles / 100_000)
        decreasing_steps = np.minimum(steps, -MIN_DEPRECIATION_PER_MILE * segment_miles)
        self._mileage_curves = np.pad(decreasing_steps.cumsum(axis=1), ((0, 0), (1, 0)))

        positions = model_fuels["model"].to_numpy(), encode_fuels(model_fuels["fuel"])

        def pivot_by_fuel(column: str) -> np.ndarray:
            """Return a model-by-fuel array of `column`, in which a blank takes the primary fuel's value."""
            values = np.full((len(models), len(FUELS)), np.nan)
            values[positions] = model_fuels[column].to_numpy(dtype=float)
            primary_values = values[np.arange(len(models)), self._primary_fuel_codes]
            return np.where(np.isnan(values), primary_values[:, None], values)

        self._fuel_effects = pivot_by_fuel("level") + tables["fuels"]["level"].to_numpy()
        self._automatic_fractions = pivot_by_fuel("usual_automatic")
        self._reference_engine_sizes = pivot_by_fuel("usual_engine")
        self._engine_slopes = pivot_by_fuel("engine")
        electric = FUELS.index("Electric")
        self._automatic_fractions[:, electric] = self._reference_engine_sizes[:, electric] = np.nan
        self._age_slopes = pivot_by_fuel("age_slope")

    def get_model_indices(self, vehicles: VehicleArrays) -> np.ndarray:
        """Return each vehicle's row in the "models" table. Raise LeafSimError for an unknown model."""
        names = zip(vehicles["make"], vehicles["model"], strict=True)
        try:
            return np.array([self._model_indices[name] for name in names], dtype=int)
        except KeyError as error:
            make, model = error.args[0]
            raise LeafSimError(f"The UK guide has no {make} {model}. Choose a model that is like it.") from None

    def resolve_fuel_codes(self, vehicles: VehicleArrays, model_indices: np.ndarray) -> np.ndarray:
        """Return each vehicle's index in FUELS, with the model's primary fuel for a blank or unknown one."""
        fuel_codes = encode_fuels(vehicles["fuel"])
        return np.where(fuel_codes == UNKNOWN_FUEL_CODE, self._primary_fuel_codes[model_indices], fuel_codes)

    def compute_effects(self, vehicles: VehicleArrays, models: np.ndarray, fuels: np.ndarray) -> dict[str, np.ndarray]:
        """Return additive effects on log price, given the vehicles' model indices and fuel codes."""
        primary_fuels = self._primary_fuel_codes[models]
        year, decimal_year, miles, litres = (
            np.asarray(vehicles[name], dtype=float) for name in ("year", "when", "mileage", "engine_size")
        )
        age = compute_age(year, decimal_year)
        is_automatic = np.array([_IS_AUTOMATIC.get(name, np.nan) for name in vehicles["transmission"]])
        centred_automatic = _fill_nan_with_zero(is_automatic - self._automatic_fractions[models, fuels])
        engine_ratio = np.where(litres > 0, litres, np.nan) / self._reference_engine_sizes[models, fuels]
        log_engine_ratio = _fill_nan_with_zero(np.log(engine_ratio)).clip(-MAX_LOG_ENGINE_RATIO, MAX_LOG_ENGINE_RATIO)

        market_level = self._price_index.compute_log_level(decimal_year, np.array(REFERENCE_AGE_YEARS), np.array(0))
        primary_fuel_level = self._fuel_effects[models, primary_fuels]
        fuel_age_effect = self._compute_fuel_age_effect(models, fuels, age, decimal_year)
        fuel_age_effect -= self._compute_fuel_age_effect(models, primary_fuels, age, decimal_year)
        transmission_effect = centred_automatic * interpolate_curves(self._automatic_age_curves, models, AGE_KNOTS, age)
        total_age_effect = self._compute_monotone_age_effect(models, fuels, centred_automatic, year, decimal_year)
        return {
            "make": self._make_effects[models],
            "model": self._model_effects[models] + primary_fuel_level,
            "year": total_age_effect - fuel_age_effect - transmission_effect - market_level,
            "mileage": interpolate_curves(self._mileage_curves, models, MILEAGE_KNOTS, miles),
            "fuel": self._fuel_effects[models, fuels] - primary_fuel_level + fuel_age_effect,
            "transmission": transmission_effect,
            "engine_size": self._engine_slopes[models, fuels] * log_engine_ratio,
            "when": self._intercept + market_level,
        }

    def _compute_fuel_age_effect(
        self, models: np.ndarray, fuels: np.ndarray, age: np.ndarray, decimal_year: np.ndarray
    ) -> np.ndarray:
        return (
            interpolate_curves(self._fuel_age_curves, fuels, AGE_KNOTS, age)
            + self._age_slopes[models, fuels] * compute_centred_age_decades(age)
            + self._price_index.compute_log_level(decimal_year, age, fuels)
        )

    def _compute_monotone_age_effect(
        self,
        models: np.ndarray,
        fuels: np.ndarray,
        centred_automatic: np.ndarray,
        year: np.ndarray,
        decimal_year: np.ndarray,
    ) -> np.ndarray:
        """Return the sum of all effects that depend on the year, made nonincreasing in age over AGE_GRID."""
        models, fuels, dates = models[:, None], fuels[:, None], decimal_year[:, None]
        years = np.floor(dates).astype(int) - AGE_GRID
        ages = compute_age(years, dates)
        year_indices = (years - self._first_years[models]).clip(0, self._year_effects.shape[1] - 1)
        curves = (
            interpolate_curves(self._age_curves, models, AGE_KNOTS, ages)
            + self._compute_fuel_age_effect(models, fuels, ages, dates)
            + centred_automatic[:, None] * interpolate_curves(self._automatic_age_curves, models, AGE_KNOTS, ages)
            + self._year_effects[models, year_indices]
        )
        # The midpoint of the lower and upper monotone envelopes is the L-infinity isotonic fit.
        lower = np.minimum.accumulate(curves, axis=1)
        upper = np.maximum.accumulate(curves[:, ::-1], axis=1)[:, ::-1]
        return interpolate_curves((lower + upper) / 2, np.arange(len(year)), AGE_GRID, np.floor(decimal_year) - year)


def compute_centred_age_decades(age: ArrayLike, max_age: float = AGE_KNOTS[-1]) -> np.ndarray:
    """Return (`age` clipped to [0, `max_age`] - REFERENCE_AGE_YEARS) / 10."""
    return (np.asarray(age).clip(0, max_age) - REFERENCE_AGE_YEARS) / 10


def _fill_nan_with_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0.0, values)
