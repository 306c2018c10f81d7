"""The categories, value ranges, variants and trims in a market's training data, and the imputation of blank specs."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import DECIMAL_YEAR, IS_DEALER_ROW, EncodedVehicles, compute_age
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    ENGINE_SIZE,
    FUEL,
    MAKE,
    MODEL,
    PRICE,
    SALE_TYPE,
    SPEC_COLUMNS,
    TRANSMISSION,
    TRIM,
    YEAR,
    Vehicle,
    select_present_columns,
)
from leafsim.vehicles.text import is_blank, normalize_key
from leafsim.vehicles.titles import Specs, parse_specs
from leafsim.vehicles.titles.specs import ELECTRIC, MANUAL
from leafsim.vehicles.trims import tokenize_trim

# A make and a model. Either is None in a market that has no such column.
type ModelKey = tuple[str | None, str | None]
type _Candidate = tuple[Variant, float]  # with its estimated frequency at the vehicle's age

_MIN_AGE_STD_YEARS = 0.7  # a variant observed at one age only was also sold in the adjacent years
_AGE_DEGREES_OF_FREEDOM = 3  # of the Student's t kernel over age; its heavy tails keep rare old variants possible
_MAX_AGE_EXTRAPOLATION_YEARS = 2  # beyond the oldest training row; old vehicles depreciate slowly
_MIN_MANUAL_FRACTION = 0.1  # of the compatible variants; below it, derivatives do not mark automatics
_MIN_TIE_RATIO = 0.85  # frequencies this close to the highest are within sampling noise of it
_NO_SPECS = Specs()


def get_model_key(vehicle: Mapping[str, Any]) -> ModelKey:
    """Return the make and model of `vehicle`."""
    return vehicle.get(MAKE), vehicle.get(MODEL)


@dataclass(frozen=True)
class Variant:
    """One combination of fuel, transmission and engine size of a model."""

    make: str | None
    model: str | None
    specs: Vehicle
    vehicle_count: int
    log_price_offset: float  # mean log price relative to the model's rows of the same age
    mean_age: float
    age_std: float
    # The first and last years of one of the guide's variants. It is equally frequent in each, so `mean_age` is unused.
    years: tuple[int, int] | None = None

    def estimate_frequency(self, year: float | None, decimal_year: float) -> float:
        """Return a value proportional to the number of this variant's vehicles of `year`, at `decimal_year`."""
        if self.years:
            first, last = self.years
            spread_years = last - first + 1.0
            distance = 0 if year is None else max(first - year, year - last, 0)
        else:
            spread_years = self.age_std
            distance = 0 if year is None else compute_age(decimal_year, year) - self.mean_age
        inverse_density = (1 + (distance / self.age_std) ** 2 / _AGE_DEGREES_OF_FREEDOM) ** (
            _AGE_DEGREES_OF_FREEDOM + 1
        )
        return self.vehicle_count / spread_years / inverse_density


class Imputation(NamedTuple):
    """Imputed specs and the uncertainty that they add."""

    specs: Vehicle  # only those that were blank
    log_price_std: float  # among the variants that the vehicle could be


@dataclass(frozen=True)
class VariantIndex:
    """The variants of every model in a market."""

    by_frequency: list[Variant]

    @classmethod
    def from_vehicles(cls, vehicles: pd.DataFrame) -> Self:
        """Group the training rows by make, model and specs."""
        ages = (
            compute_age(vehicles[DECIMAL_YEAR], vehicles[YEAR]) if YEAR in vehicles else pd.Series(0.0, vehicles.index)
        )
        log_price = np.log(vehicles[PRICE])
        group_columns = [vehicles[name] for name in select_present_columns((MAKE, MODEL, IS_DEALER_ROW), vehicles)]
        offset = log_price - log_price.groupby([*group_columns, ages.round()]).transform("mean")

        columns = select_present_columns((MAKE, MODEL, *SPEC_COLUMNS), vehicles)
        grouped = pd.DataFrame({"offset": offset, "age": ages}).groupby(
            [vehicles[name] for name in columns], dropna=False
        )
        table = grouped.agg(
            vehicle_count=("offset", "size"),
            log_price_offset=("offset", "mean"),
            mean_age=("age", "mean"),
            age_std=("age", "std"),
        )
        table["age_std"] = table["age_std"].fillna(0) + _MIN_AGE_STD_YEARS
        table = table.sort_values("vehicle_count", ascending=False, kind="stable")

        variants = []
        for values, statistics in zip(table.index.to_frame().to_dict("records"), table.to_dict("records"), strict=True):
            specs = {
                name: None if is_blank(values[name]) else values[name]
                for name in select_present_columns(SPEC_COLUMNS, columns)
            }
            variants.append(Variant(values.get(MAKE), values.get(MODEL), specs, **statistics))
        return cls(variants)

    @cached_property
    def by_model(self) -> dict[ModelKey, list[Variant]]:
        by_model: dict[ModelKey, list[Variant]] = {}
        for variant in self.by_frequency:
            by_model.setdefault((variant.make, variant.model), []).append(variant)
        return by_model

    @cached_property
    def makes(self) -> list[str]:
        return sorted({make for make, _ in self.by_model if make}, key=normalize_key)

    @cached_property
    def vehicle_count_by_make(self) -> Counter[str | None]:
        counts: Counter[str | None] = Counter()
        for variant in self.by_frequency:
            counts[variant.make] += variant.vehicle_count
        return counts

    def list_models(self, make: str | None) -> list[str]:
        """Return the models of `make` in alphabetical order."""
        return sorted({model for model_make, model in self.by_model if model and model_make == make}, key=normalize_key)

    def find_makes(self, model: str | None) -> list[str]:
        """Return the makes that have a model named `model`, in any spelling."""
        return [
            make
            for make, known in self.by_model
            if make and model and known and normalize_key(known) == normalize_key(model)
        ]

    def get_most_frequent_model(self, make: str | None) -> str | None:
        """Return the model of `make` with the most rows, or None if it has none."""

        def count_vehicles(model: str) -> int:
            return sum(variant.vehicle_count for variant in self.by_model[make, model])

        return max(self.list_models(make), key=count_vehicles, default=None)

    def list_spec_values(self, vehicle: Mapping[str, Any], column: str) -> list[Any]:
        """Return the values of the spec `column` among the model's variants, most frequent first."""
        values = [variant.specs[column] for variant in self.by_model.get(get_model_key(vehicle), [])]
        return [value for value in dict.fromkeys(values) if value is not None]

    def has_matching_variant(self, vehicle: Mapping[str, Any]) -> bool:
        """Return whether any variant of the model has all the specs that `vehicle` gives."""
        for variant in self.by_model.get(get_model_key(vehicle), []):
            if all(vehicle.get(name) in (None, value) for name, value in variant.specs.items()):
                return True
        return False

    def impute_specs(self, vehicle: Mapping[str, Any], decimal_year: float, stated: Specs = _NO_SPECS) -> Imputation:
        """Return the blank specs from the most frequent variant at the vehicle's age, among the compatible ones.

        `stated` is what the vehicle's title says. No imputed value contradicts it or the specs that are given.
        """
        variants = self.by_model.get(get_model_key(vehicle))
        blank_columns = [name for name in variants[0].specs if vehicle.get(name) is None] if variants else []
        if not variants or not blank_columns:
            return Imputation({}, 0.0)
        year = vehicle[YEAR] if isinstance(vehicle.get(YEAR), int | float) else None
        candidates = [(variant, variant.estimate_frequency(year, decimal_year)) for variant in variants]
        allowed_values: dict[str, Set[Any]] = {
            FUEL: stated.compatible_fuels,
            ENGINE_SIZE: stated.compatible_engine_sizes,
        }
        for name in variants[0].specs:
            if allowed := allowed_values.get(name) if name in blank_columns else {vehicle[name]}:
                candidates = _filter_candidates(candidates, name, allowed)

        imputed: Vehicle = {}
        remaining = candidates
        if stated.is_probably_manual and TRANSMISSION in blank_columns:
            manuals = [candidate for candidate in candidates if candidate[0].specs[TRANSMISSION] == MANUAL]
            if _sum_frequencies(manuals) >= _MIN_MANUAL_FRACTION * _sum_frequencies(candidates):
                remaining = manuals
        # A derivative would name a performance version, so with a derivative a near tie goes to the cheaper variant.
        tie_ratio = _MIN_TIE_RATIO if stated.is_probably_manual or stated.door_count else 1.0
        modal_variant = _select_modal_variant(remaining, tie_ratio)
        for name in blank_columns:
            # The modal variant may lack this spec; then it comes from the most frequent one that agrees so far.
            known = [
                (variant, frequency)
                for variant, frequency in remaining
                if _is_consistent_value(name, variant.specs[name], {**vehicle, **imputed}, allowed_values.get(name))
            ]
            if known:
                has_value = any(variant is modal_variant for variant, _ in known)
                imputed[name] = (modal_variant if has_value else _select_modal_variant(known, tie_ratio)).specs[name]
                remaining = _filter_candidates(remaining, name, {imputed[name]})

        squared_error = sum(
            frequency * (variant.log_price_offset - modal_variant.log_price_offset) ** 2
            for variant, frequency in candidates
        )
        return Imputation(imputed, (squared_error / _sum_frequencies(candidates)) ** 0.5)


def _filter_candidates(candidates: list[_Candidate], name: str, allowed: Set[Any]) -> list[_Candidate]:
    """Return the candidates whose spec `name` is in `allowed`; failing that, those where it is unknown; else all."""
    return (
        [candidate for candidate in candidates if candidate[0].specs[name] in allowed]
        or [candidate for candidate in candidates if candidate[0].specs[name] is None]
        or candidates
    )


def _sum_frequencies(candidates: list[_Candidate]) -> float:
    return sum(frequency for _, frequency in candidates)


def _select_modal_variant(candidates: list[_Candidate], tie_ratio: float) -> Variant:
    """Return the cheapest variant among those whose frequency is at least `tie_ratio` times the highest."""
    threshold = tie_ratio * max(frequency for _, frequency in candidates)
    tied = [variant for variant, frequency in candidates if frequency >= threshold]
    return min(tied, key=lambda variant: variant.log_price_offset)


def _is_consistent_value(name: str, value: Any, vehicle: Vehicle, allowed: Set[Any] | None) -> bool:
    """Return whether `value` may be imputed for the spec `name`. Only an electric vehicle has engine size 0."""
    if value is None or (allowed and value not in allowed):
        return False
    if name == FUEL:
        return value != ELECTRIC or not vehicle.get(ENGINE_SIZE)
    if name == ENGINE_SIZE and vehicle.get(FUEL) is not None:
        return (value == 0) == (vehicle[FUEL] == ELECTRIC)
    return not (value == MANUAL and vehicle.get(FUEL) == ELECTRIC)


@dataclass(frozen=True)
class ValueRange:
    """The minimum and maximum of a numeric column."""

    minimum: float
    maximum: float

    @classmethod
    def from_values(cls, values: pd.Series) -> Self:
        return cls(float(values.min()), float(values.max()))

    @property
    def width(self) -> float:
        return self.maximum - self.minimum


@dataclass(frozen=True)
class Trim:
    """One trim of a model."""

    make: str | None
    model: str | None
    name: str
    specs: Vehicle  # those that all of its rows share


@dataclass(frozen=True)
class Catalogue:
    """The inputs that a market can price. A vehicle outside them is refused with a reason."""

    attributes: list[str]
    extra_features: list[str]  # with SALE_TYPE, if the market distinguishes trade from retail sales
    unit: str
    categories: dict[str, list[str]]  # by categorical column; a category's index is its code in the price model
    value_ranges: dict[str, ValueRange]  # by numeric column; YEAR covers the dealer's rows only
    age_range: ValueRange | None
    variants: VariantIndex
    trims: list[Trim]  # most frequent first

    @classmethod
    def from_vehicles(cls, vehicles: pd.DataFrame, extra_features: list[str], unit: str) -> Self:
        """Build the catalogue. `vehicles` has DECIMAL_YEAR and IS_DEALER_ROW, and its text columns are categorical."""
        attributes = select_present_columns(ATTRIBUTES, vehicles)
        categories, value_ranges = {}, {}
        for name in (*attributes, *extra_features):
            if vehicles[name].dtype == "category":
                categories[name] = vehicles[name].cat.categories.tolist()
            else:
                value_ranges[name] = ValueRange.from_values(vehicles[name])
        ages = None
        if YEAR in vehicles:
            # Rows of a base market are evidence for an age, but not for a calendar year.
            value_ranges[YEAR] = ValueRange.from_values(vehicles.loc[vehicles[IS_DEALER_ROW], YEAR])
            ages = ValueRange.from_values(compute_age(vehicles[DECIMAL_YEAR], vehicles[YEAR]))
        trims = _collect_trims(vehicles) if TRIM in categories and vehicles[TRIM].notna().any() else []
        return cls(
            attributes,
            extra_features,
            unit,
            categories,
            value_ranges,
            ages,
            VariantIndex.from_vehicles(vehicles),
            trims,
        )

    @cached_property
    def columns(self) -> list[str]:
        return [*self.attributes, *self.extra_features]

    @cached_property
    def category_codes(self) -> dict[str, dict[str, int]]:
        return {name: {text: code for code, text in enumerate(texts)} for name, texts in self.categories.items()}

    def get_supported_years(self, decimal_year: float) -> range:
        """Return the years that can be priced at `decimal_year`: the observed years, and those of an observed age."""
        assert self.age_range
        dealer_years = self.value_ranges[YEAR]
        oldest = (
            min(dealer_years.minimum, ceil(compute_age(decimal_year, self.age_range.maximum)))
            - _MAX_AGE_EXTRAPOLATION_YEARS
        )
        newest_by_age = min(round(compute_age(decimal_year, self.age_range.minimum)), floor(decimal_year))
        newest = min(
            max(dealer_years.maximum, newest_by_age), floor(decimal_year) + 1
        )  # next year's models are sold from the autumn
        return range(int(oldest), int(newest) + 1)

    def has_known_trim_token(self, trim: str) -> bool:
        """Return whether `trim` shares a token with any trim in the market."""
        return not self._trim_tokens.isdisjoint(tokenize_trim(trim))

    def list_trims(self, vehicle: Mapping[str, Any]) -> list[str]:
        """Return the trims of the vehicle's model, most frequent first."""
        return list(self._trims_by_model.get(get_model_key(vehicle), {}))

    def impute_specs(self, vehicle: Mapping[str, Any], decimal_year: float, stated: Specs | None = None) -> Imputation:
        """Return the blank specs: first those that all rows of the same trim share, then the modal variant's.

        `stated` is what the vehicle's title says; by default it is parsed from the vehicle's model and trim.
        """
        if stated is None:
            stated = parse_specs(vehicle.get(MAKE) or "", f"{vehicle.get(MODEL) or ''} {vehicle.get(TRIM) or ''}")
        trim = self._trims_by_model.get(get_model_key(vehicle), {}).get(vehicle.get(TRIM))
        trim_specs = {name: value for name, value in trim.specs.items() if vehicle.get(name) is None} if trim else {}
        if trim_specs and not self.variants.has_matching_variant({**vehicle, **trim_specs}):
            trim_specs = {}
        variant_specs, log_price_std = self.variants.impute_specs({**vehicle, **trim_specs}, decimal_year, stated)
        return Imputation(trim_specs | variant_specs, log_price_std)

    def encode_vehicles(
        self, vehicles: Sequence[Mapping[str, Any]], decimal_year: float | np.ndarray
    ) -> EncodedVehicles:
        """Encode validated `vehicles` as dealer rows dated `decimal_year`, which is one date or one for each."""
        columns = {DECIMAL_YEAR: np.full(len(vehicles), decimal_year), IS_DEALER_ROW: np.ones(len(vehicles))}
        categories = self.categories
        for name in dict.fromkeys((*ATTRIBUTES, SALE_TYPE, *self.extra_features)):
            values: list[Any] = [vehicle.get(name) for vehicle in vehicles]
            if name in self.category_codes:
                # Unseen categories get new codes: a trim is priced by its n-grams, and a model by its make.
                known = self.category_codes[name]
                unseen = [value for value in dict.fromkeys(values) if value is not None and value not in known]
                new_codes = {text: code for code, text in enumerate(unseen, len(known))}
                categories = categories | {name: categories[name] + unseen} if unseen else categories
                values = [known[value] if value in known else new_codes.get(value) for value in values]
            columns[name] = np.array(values, float)
        return EncodedVehicles.from_columns(columns, categories, self.unit)

    @cached_property
    def _trim_tokens(self) -> set[str]:
        return {token for trim in self.categories[TRIM] for token in tokenize_trim(trim)}

    @cached_property
    def _trims_by_model(self) -> dict[ModelKey, dict[Any, Trim]]:
        by_model: dict[ModelKey, dict[Any, Trim]] = {}
        for trim in self.trims:
            by_model.setdefault((trim.make, trim.model), {})[trim.name] = trim
        return by_model


def _collect_trims(vehicles: pd.DataFrame) -> list[Trim]:
    grouped = vehicles.groupby(select_present_columns((MAKE, MODEL, TRIM), vehicles))
    specs = grouped[select_present_columns(SPEC_COLUMNS, vehicles)]
    shared = specs.first().astype(object).where(specs.nunique() == 1, None)
    shared = shared.loc[grouped.size().sort_values(ascending=False, kind="stable").index]
    trims = []
    for vehicle, values in zip(shared.index.to_frame().to_dict("records"), shared.to_numpy().tolist(), strict=True):
        known = {name: value for name, value in zip(shared.columns, values, strict=True) if value is not None}
        trims.append(Trim(*get_model_key(vehicle), vehicle[TRIM], known))
    return trims
