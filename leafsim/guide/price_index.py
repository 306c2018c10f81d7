"""The UK used-car price index: the official monthly series, and each age and fuel's deviation from it."""

from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leafsim.filesystem import APP_ROOT
from leafsim.guide.index_months import IndexMonths, convert_table_to_months, extend_official_table, load_index_months
from leafsim.guide.interpolation import locate_knot_intervals
from leafsim.guide.tables import Tables, deserialize_tables, parse_parameter_table

PRICE_INDEX_PATH = APP_ROOT / "data" / "uk_price_index.json"
MIN_INDEX_DECIMAL_YEAR = 2014.0  # the first shipped month of the official series
FUELS = ("Petrol", "Diesel", "Hybrid", "Plug-in Hybrid", "Electric")
UNKNOWN_FUEL_CODE = -1
REFERENCE_AGE_YEARS = 5.0  # also imputed for a missing age
AGE_KNOTS = np.array([0.0, 2.0, 4.0, 7.0, 10.0, 14.0, 20.0])
AGE_COLUMNS = [f"age_{age:.0f}" for age in AGE_KNOTS]

_FUEL_CODES = {fuel: code for code, fuel in enumerate(FUELS)}


def parse_decimal_year(iso_date: str) -> float:
    """Return `iso_date` as a decimal year."""
    parsed = date.fromisoformat(iso_date)
    return parsed.year + (parsed.timetuple().tm_yday - 0.5) / 365.25


def compute_age(year: Any, decimal_year: Any) -> Any:
    """Return the age in years at `decimal_year`, assuming registration in the middle of `year`."""
    return decimal_year - year - 0.5


def encode_fuels(fuel: ArrayLike | None) -> np.ndarray:
    """Return each fuel's index in FUELS, or UNKNOWN_FUEL_CODE."""
    names = np.asarray(fuel, dtype=object)
    codes = [_FUEL_CODES.get(name, UNKNOWN_FUEL_CODE) for name in names.ravel().tolist()]
    return np.array(codes, int).reshape(names.shape)


class PriceIndex:
    """Log price levels by date, age and fuel. Dates are decimal years, fuels are codes, and arguments broadcast."""

    def __init__(self, tables: Tables) -> None:
        self._official_dates = tables["official"]["when"].to_numpy()
        self._official_log_levels = np.log(tables["official"]["index"].to_numpy() / 100)
        deviations = tables["departures"]  # a row for each date and fuel, in that order
        self._deviation_dates = deviations["when"].unique()
        self._deviations = (
            deviations[AGE_COLUMNS].to_numpy().reshape(len(self._deviation_dates), len(FUELS), len(AGE_KNOTS))
        )
        self._uncertainty_parameters = parse_parameter_table(tables["doubt"])
        self.advert_date_range = (self._deviation_dates[0], self._uncertainty_parameters["latest_adverts"])

    @property
    def latest_official_year(self) -> float:
        return float(self._official_dates[-1])

    def compute_official_log_level(self, decimal_year: Any) -> np.ndarray:
        """Return the log level of the official series, which is constant outside its months."""
        return np.interp(decimal_year, self._official_dates, self._official_log_levels)

    def compute_log_level(self, decimal_year: np.ndarray, age: np.ndarray, fuel: np.ndarray) -> np.ndarray:
        """Return the official log level plus the deviation for `age` and `fuel`."""
        fuel = np.maximum(fuel, 0)  # an unknown fuel moves as petrol does
        earlier, date_fraction = locate_knot_intervals(self._deviation_dates, decimal_year)
        younger, age_fraction = locate_knot_intervals(AGE_KNOTS, np.where(np.isnan(age), REFERENCE_AGE_YEARS, age))

        def interpolate_deviation(date_index: np.ndarray) -> np.ndarray:
            at_younger, at_older = (
                self._deviations[date_index, fuel, younger],
                self._deviations[date_index, fuel, younger + 1],
            )
            return at_younger + (at_older - at_younger) * age_fraction

        return (
            self.compute_official_log_level(decimal_year)
            + interpolate_deviation(earlier) * (1 - date_fraction)
            + interpolate_deviation(earlier + 1) * date_fraction
        )

    def compute_extrapolation_half_width(
        self, start: np.ndarray, end: np.ndarray, age: np.ndarray, fuel: np.ndarray
    ) -> np.ndarray:
        """Return the half-width added between `start` and `end`. Each source of drift is a random walk."""
        first, last = np.minimum(start, end), np.maximum(start, end)

        def count_years_outside(known_from: float, known_to: float) -> np.ndarray:
            inside = np.clip(last, known_from, known_to) - np.clip(first, known_from, known_to)
            return np.maximum(last - first - inside, 0)

        parameters = self._uncertainty_parameters
        model_variance = parameters["model"] ** 2 * (last - first)
        deviation_variance = parameters["no_adverts"] ** 2 * count_years_outside(*self.advert_date_range)
        level_variance = parameters["no_index"] ** 2 * count_years_outside(
            MIN_INDEX_DECIMAL_YEAR, self._official_dates[-1]
        )
        is_plug_in = fuel >= FUELS.index("Plug-in Hybrid")
        clipped_age = np.clip(np.where(np.isnan(age), REFERENCE_AGE_YEARS, age), 0, AGE_KNOTS[-1])
        scale = np.where(is_plug_in, parameters["plug_in_times"], 1) * (1 + parameters["per_year_of_age"] * clipped_age)
        return np.sqrt((model_variance + deviation_variance) * scale**2 + level_variance)


class _LoadedIndex(NamedTuple):
    price_index: PriceIndex
    official_months: IndexMonths


@cache
def load_shipped_index_tables() -> Tables:
    """Return the tables of the shipped index, which are read once per process."""
    return deserialize_tables(PRICE_INDEX_PATH.read_text(encoding="utf-8"))


@lru_cache(maxsize=2)
def _build_price_index(downloaded_months: IndexMonths) -> _LoadedIndex:
    tables = load_shipped_index_tables()
    official = extend_official_table(tables["official"], downloaded_months)
    return _LoadedIndex(PriceIndex(tables | {"official": official}), convert_table_to_months(official))


def _load_price_index() -> PriceIndex:
    return _build_price_index(load_index_months()).price_index


def get_official_months() -> IndexMonths:
    """Return the official series in use: the shipped months, then any later ones that were downloaded."""
    return _build_price_index(load_index_months()).official_months


def get_latest_official_year() -> float:
    """Return the middle of the last month of the official series in use, as a decimal year."""
    return _load_price_index().latest_official_year


def compute_official_log_level(decimal_year: ArrayLike) -> np.ndarray:
    """Return the log level of the official series in use, without the deviations by age and fuel."""
    return _load_price_index().compute_official_log_level(decimal_year)


def compute_log_price_level(decimal_year: ArrayLike, age: ArrayLike, fuel: ArrayLike | None) -> np.ndarray:
    """Return the log level of UK prices for `age` and `fuel`. A price moves by the difference of two levels."""
    return _load_price_index().compute_log_level(
        np.asarray(decimal_year, dtype=float), np.asarray(age, dtype=float), encode_fuels(fuel)
    )


def compute_extrapolation_half_width(
    start: ArrayLike, end: ArrayLike, age: ArrayLike, fuel: ArrayLike | None
) -> np.ndarray:
    """Return what adjusting a price from `start` to `end` adds, in quadrature, to its 80% half-width in log price."""
    start, end, age = (np.asarray(values, dtype=float) for values in (start, end, age))
    return _load_price_index().compute_extrapolation_half_width(start, end, age, encode_fuels(fuel))
