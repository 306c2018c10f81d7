"""The built-in UK guide: asking prices in pounds, with 80% intervals, for any common model on any date."""

from datetime import date
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafsim.filesystem import APP_ROOT
from leafsim.guide.index_months import IndexMonths, extend_official_table, load_index_months
from leafsim.guide.name_matching import ModelNameMatcher
from leafsim.guide.price_index import FUELS, PriceIndex, compute_age, load_shipped_index_tables
from leafsim.guide.prices import GuidePriceModel, VehicleArrays
from leafsim.guide.synthetic import simulate_vehicles
from leafsim.guide.tables import Tables, deserialize_tables, parse_parameter_table, serialize_tables
from leafsim.guide.trims import TrimEffectModel

GUIDE_PATH = APP_ROOT / "data" / "uk_guide.json"

LOW_LOG_PRICE_THRESHOLD, HIGH_LOG_PRICE_THRESHOLD = np.log(10_000), np.log(25_000)  # pounds
MAX_LOW_PRICE_FEATURE = np.log(10)  # reached at £1,000, where condition already dominates the error
REFERENCE_ADVERT_COUNT = 100
RECENT_ADVERT_PSEUDOCOUNT = 5  # this many recent adverts halve the variance of a model's drift


class ModelOptions(NamedTuple):
    """The values that a form offers for one model. An empty list means that the guide has no choice to offer."""

    trims: list[str]  # the most frequent first
    bodies: list[str]
    batteries_kwh: list[float]


class UnpricedModel(NamedTuple):
    """A model in the Department for Transport's table that has too few adverts to be priced."""

    make: str
    model: str
    similar_models: list[tuple[str, str]]  # the make and model of priced alternatives


class UkGuide:
    """Parameters fitted to real adverts. It holds no advert.

    `vehicles` maps these names to arrays of equal length: "make" and "model" as `find_model_name` spells them; "fuel"
    and "transmission", None if blank; "year"; "mileage" in miles; "engine_size" in litres or NaN; and "when", the date
    as a decimal year. It may also hold "trim" (any text), "body" and "battery_kwh".
    """

    def __init__(self, tables: Tables) -> None:
        self._models = tables["models"]
        self._tables = tables
        self._price_index = PriceIndex(tables)
        self._price_model = GuidePriceModel(tables, self._price_index)
        self._trim_model = TrimEffectModel(tables)
        self._interval_weights = parse_parameter_table(tables["range"])
        self._advert_counts = self._models["adverts"].to_numpy()
        self._recent_advert_counts = self._models["recent_adverts"].to_numpy()
        self._newest_years = self._models["newest_year"].to_numpy()
        self.latest_advert_date = str(parse_parameter_table(tables["about"])["evidence_date"])

    @staticmethod
    def load() -> UkGuide:
        """Return the shipped guide with any downloaded index months. It is rebuilt only when those change."""
        return _build_current_guide(load_index_months())

    def extend_index(self, months: IndexMonths, flat_until: float = 0) -> UkGuide:
        """Return a copy with the later of `months` in its index, or this guide; see `extend_official_table`."""
        official = extend_official_table(self._tables["official"], months, flat_until)
        return self if official is self._tables["official"] else UkGuide(self._tables | {"official": official})

    @staticmethod
    def from_json(text: str) -> UkGuide:
        """Return the guide that `to_json` serialized as `text`."""
        return UkGuide(deserialize_tables(text))

    def to_json(self) -> str:
        """Serialize the guide with its own copy of the price index, so that its prices survive an upgrade."""
        return serialize_tables(self._tables)

    @cached_property
    def version(self) -> str:
        """A hash of all tables. The "about" table holds a hash of the advert groups, so it covers those too."""
        return sha256(self.to_json().encode()).hexdigest()[:12]

    @property
    def models(self) -> pd.DataFrame:
        """Each model's make, name, rounded advert counts, and first and last production years."""
        table = self._models[["make", "model", "adverts", "recent_adverts", "first_year"]]
        return table.assign(last_year=_fill_open_years(self._models["last_year"]))

    @property
    def variants(self) -> pd.DataFrame:
        """Each model's combinations of fuel, transmission and engine size, with their years and mean share."""
        table = self._tables["versions"]
        names = self._models[["make", "model"]].take(table["model"]).set_axis(table.index)
        return names.join(table.drop(columns="model").assign(last_year=_fill_open_years(table["last_year"])))

    @property
    def validation_metrics(self) -> dict[str, pd.DataFrame]:
        """Leave-one-source-out metrics: "overall", and by "segment", "source", "age", "fuel", "price" and "make".

        The columns are group, adverts, valued, median_miss, mean_miss, bias, in_range and upper_half. All but the
        first two are fractions.
        """
        tables = self._tables["record"].groupby("by", sort=False)
        return {str(by): table.drop(columns="by").reset_index(drop=True) for by, table in tables}

    def find_model_name(self, make: str | None, model: str) -> tuple[str, str] | None:
        """Return the guide's spelling of `make` and `model`, or None if it cannot price that model."""
        name = self._name_matcher.find_model(make, model)
        return None if name in self._similar_models else name

    def find_submodel(self, make: str | None, model: str, trim: str) -> tuple[str, str] | None:
        """Return the model that `trim` makes of `model`, as "2.0 GTI" does of a Golf, even if it has no price."""
        match = self._name_matcher.match_submodel(make, model, trim)
        return (match.make, match.full_model) if match else None

    def find_unpriced_model(self, make: str | None, model: str) -> UnpricedModel | None:
        """Return the real model that `make` and `model` name, if it has too few adverts; otherwise None."""
        name = self._name_matcher.find_model(make, model)
        if name is None or name not in self._similar_models:
            return None
        return UnpricedModel(*name, [self._names[index] for index in self._similar_models[name]])

    def list_options(self, make: str, model: str) -> ModelOptions:
        """Return the trims, bodies and batteries of a model, each found in five or more adverts."""
        return ModelOptions(*map(list, self._options.get((make, model), ([], [], []))))

    def compute_effects(self, vehicles: VehicleArrays) -> dict[str, np.ndarray]:
        """Return effects that sum to the log price. Raise LeafSimError for an unknown model; years are not checked."""
        model_indices, fuel_codes = self._encode_vehicles(vehicles)
        effects = self._price_model.compute_effects(vehicles, model_indices, fuel_codes)
        return effects | self._trim_model.compute_effects(vehicles, model_indices, fuel_codes)

    def find_known_trims(self, vehicles: VehicleArrays) -> np.ndarray:
        """Return a mask of the `vehicles` whose trim the guide prices. It reads only the names, fuel and trim."""
        model_indices, fuel_codes = self._encode_vehicles(vehicles)
        trims = vehicles.get("trim", [None] * len(model_indices))
        rows = zip(model_indices.tolist(), fuel_codes.tolist(), trims, strict=True)
        return np.array([self._trim_model.is_known_trim(*row) for row in rows], bool)

    def compute_error_features(self, vehicles: VehicleArrays, log_price: np.ndarray) -> dict[str, np.ndarray]:
        """Return the features whose weighted values add in quadrature to the half-width of the 80% interval."""
        model_indices, fuel_codes = self._encode_vehicles(vehicles)
        year, log_price = np.asarray(vehicles["year"], dtype=float), np.asarray(log_price)
        high_price = np.sqrt(np.maximum(log_price - HIGH_LOG_PRICE_THRESHOLD, 0))
        staleness = (1 + self._recent_advert_counts[model_indices] / RECENT_ADVERT_PSEUDOCOUNT) ** -0.5
        return {
            "any car": np.ones(len(log_price)),
            "cheap": (LOW_LOG_PRICE_THRESHOLD - log_price).clip(0, MAX_LOW_PRICE_FEATURE),
            "dear": high_price,
            "dear, few recent adverts": high_price * staleness,
            "old": compute_age(year, vehicles["when"]).clip(0, 20) / 10,
            "electric": (fuel_codes == FUELS.index("Electric")).astype(float),
            "few adverts": (REFERENCE_ADVERT_COUNT / self._advert_counts[model_indices]) ** 0.25,
            "few recent adverts": staleness,
            # A vehicle newer than every advert of its model may belong to a new generation.
            "newer than seen": np.sqrt(np.maximum(year - self._newest_years[model_indices], 0)),
            "no trim": (~self.find_known_trims(vehicles)).astype(float),
        }

    def compute_half_width(self, vehicles: VehicleArrays, log_price: np.ndarray) -> np.ndarray:
        """Return the half-width of the 80% interval in log price, including extrapolation beyond the adverts' dates."""
        features = self.compute_error_features(vehicles, log_price)
        variance = sum((weight * features[name]) ** 2 for name, weight in self._interval_weights.items())
        dates = np.asarray(vehicles["when"], dtype=float)
        extrapolation = self._price_index.compute_extrapolation_half_width(
            dates.clip(*self._price_index.advert_date_range),
            dates,
            compute_age(vehicles["year"], dates),
            self._encode_vehicles(vehicles)[1],
        )
        return np.sqrt(variance + extrapolation**2)

    def generate_synthetic_vehicles(self, year: int, seed: int = 0) -> pd.DataFrame:
        """Return about 25,000 synthetic vehicles that could be on sale in `year`, without prices."""
        return simulate_vehicles(self._tables, year, seed)

    def _encode_vehicles(self, vehicles: VehicleArrays) -> tuple[np.ndarray, np.ndarray]:
        model_indices = self._price_model.get_model_indices(vehicles)
        return model_indices, self._price_model.resolve_fuel_codes(vehicles, model_indices)

    def _list_rows(self, table_name: str) -> list[list]:
        return self._tables[table_name].to_numpy().tolist()

    @cached_property
    def _names(self) -> list[tuple[str, str]]:
        return list(zip(self._models["make"], self._models["model"], strict=True))

    @cached_property
    def _name_matcher(self) -> ModelNameMatcher:
        """Includes the unpriced models, so that a "Seal U" is never matched as a Seal."""
        return ModelNameMatcher([*self._names, *self._similar_models])

    @cached_property
    def _similar_models(self) -> dict[tuple[str, str], list[int]]:
        return {(make, model): indices for make, model, indices in self._list_rows("unpriced_models")}

    @cached_property
    def _options(self) -> dict[tuple[str, str], list[list]]:
        return {self._names[index]: options for index, *options in self._list_rows("options")}


def _fill_open_years(last_years: pd.Series) -> pd.Series:
    """Return `last_years` with the current year for a blank, which marks a model that is still on sale."""
    return last_years.fillna(date.today().year).astype(int)


@cache
def _load_shipped_guide() -> UkGuide:
    return UkGuide(deserialize_tables(GUIDE_PATH.read_text(encoding="utf-8")) | load_shipped_index_tables())


@lru_cache(maxsize=2)
def _build_current_guide(downloaded_months: IndexMonths) -> UkGuide:
    return _load_shipped_guide().extend_index(downloaded_months)
