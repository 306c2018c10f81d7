"""Normalization of an entered vehicle to a market's categories and units, and validation that it can be priced."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from math import isfinite
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process

from leafsim.guide import UkGuide
from leafsim.pricing import plate_years
from leafsim.pricing.catalogue import Catalogue, Imputation, ModelKey, get_model_key
from leafsim.pricing.model.market_model import compute_guide_level
from leafsim.pricing.model_resolution import ModelResolver
from leafsim.pricing.uncertainty.intervals import MIN_MAKE_FALLBACK_ROWS
from leafsim.pricing.valuation import Refusal, RefusalReason
from leafsim.vehicles import dates, names, numbers
from leafsim.vehicles.formatting import format_assumed_specs, format_label, format_value
from leafsim.vehicles.schema import (
    BATTERY_KWH,
    BODY,
    ENGINE_SIZE,
    FUEL,
    GUIDE_FEATURE_ALIASES,
    MAKE,
    MILEAGE,
    MODEL,
    SALE_TYPE,
    SPEC_COLUMNS,
    TRANSMISSION,
    TRIM,
    YEAR,
    Vehicle,
)
from leafsim.vehicles.text import is_blank, normalize_key
from leafsim.vehicles.titles import Specs, parse_specs
from leafsim.vehicles.titles.specs import DIESEL, ELECTRIC, HYBRID, PETROL, PLUG_IN_HYBRID

_MAX_VALUE_LENGTH = 120  # characters; no name is longer, but a URL parameter can be
_PARSE_CACHE_SIZE = 20_000
_CACHEABLE_TYPES = (str, int, float, NoneType)
_NUMBER_PARSERS = {
    YEAR: dates.parse_written_year,
    MILEAGE: numbers.parse_amount,
    ENGINE_SIZE: numbers.parse_engine_size,
}
_MAX_EXTRAPOLATION_RATIO = 1.2  # times the market's highest mileage or largest engine size
_MIN_TYPO_SCORE = 80
_MIN_SUGGESTION_SCORE = 60  # out of 100; admits one wrong letter in a name of three
_MAX_SUGGESTIONS = 3
# A model's last vehicles are registered after production ends, and its first are rarely advertised.
_REGISTRATION_TOLERANCE_YEARS = 1
_IMPUTATION_COLUMNS = (MAKE, MODEL, TRIM, YEAR, *SPEC_COLUMNS)


class VehicleNormalizer:
    """Converts a typed, linked or listed vehicle to one market's categories and units."""

    def __init__(self, catalogue: Catalogue, guide: UkGuide | None) -> None:
        """`guide` is the UK guide if the market is built on it."""
        self._catalogue = catalogue
        self._is_guide_based = guide is not None
        self.model_resolver = ModelResolver(catalogue, guide)
        self._parse_value_cached = lru_cache(_PARSE_CACHE_SIZE, typed=True)(self._parse_value)
        self._labels_by_key = {
            name: {normalize_key(text): text for text in texts} for name, texts in catalogue.categories.items()
        }

    def normalize_vehicle(self, entered: Mapping[str, Any]) -> Vehicle:
        """Return every column of the market, None where it was not entered and the model and trim do not state it."""
        return self.normalize_with_specs(entered)[0]

    def normalize_with_specs(self, entered: Mapping[str, Any]) -> tuple[Vehicle, Specs]:
        """Return the normalized vehicle, and the specs that its model and trim state."""
        vehicle = {name: self.normalize_value(name, entered.get(name)) for name in self._catalogue.columns}
        trim = entered.get(TRIM)
        trim = trim[:_MAX_VALUE_LENGTH] if isinstance(trim, str) and trim.strip() else None
        if vehicle.get(MODEL):
            resolved = self.model_resolver.resolve(vehicle.get(MAKE), vehicle[MODEL], trim, vehicle.get(FUEL))
            stated, vehicle[MODEL] = resolved.specs, resolved.model
            if MAKE in vehicle:
                vehicle[MAKE] = resolved.make
            if TRIM in vehicle and resolved.trim != trim:
                vehicle[TRIM] = self.normalize_value(TRIM, resolved.trim)
            if YEAR in vehicle and vehicle[YEAR] is None:
                vehicle[YEAR] = resolved.year
        else:
            stated = parse_specs(vehicle.get(MAKE) or "", trim or "")
        if YEAR in vehicle:
            vehicle |= plate_years.resolve_plate_year(entered, vehicle[YEAR])
        for name, value in stated.to_columns().items():
            if name in vehicle and vehicle[name] is None:
                vehicle[name] = self.normalize_value(name, value)
        if self._is_guide_based:
            self._fill_body_and_battery(vehicle, entered, stated)
        if stated.fuel == vehicle.get(FUEL) == PLUG_IN_HYBRID:
            fuels = self._catalogue.category_codes[FUEL]
            if PLUG_IN_HYBRID not in fuels and HYBRID in fuels:  # the market's source files both kinds as Hybrid
                vehicle[FUEL] = HYBRID
        return vehicle, stated

    def _fill_body_and_battery(self, vehicle: Vehicle, entered: Mapping[str, Any], stated: Specs) -> None:
        """Set a blank body or battery from a value entered under an alias, or else from the model and trim."""
        values = [(name, entered[alias]) for alias, name in GUIDE_FEATURE_ALIASES.items() if alias in entered]
        for name, value in (*values, (BODY, stated.body), (BATTERY_KWH, stated.battery_kwh)):
            if vehicle[name] is None:
                vehicle[name] = self.normalize_value(name, value)

    def normalize_value(self, name: str, value: Any) -> Any:
        """Return a category in the market's spelling, or a number. Other text is kept, for a refusal to quote."""
        if name == MILEAGE or not isinstance(value, _CACHEABLE_TYPES):  # mileages rarely repeat, so are not cached
            return self._parse_value(name, value)
        return self._parse_value_cached(name, value)

    def _parse_value(self, name: str, value: Any) -> Any:
        if value is pd.NA or is_blank(value):
            return None
        text = f"{value:.15g}" if isinstance(value, float) else str(value)[:_MAX_VALUE_LENGTH]
        if name in self._labels_by_key:
            return self._parse_category(name, text)
        number = self._parse_number(name, value, text)
        if not isfinite(number):
            return text
        return round(number) if name in (YEAR, MILEAGE) else float(number)

    def _parse_category(self, name: str, text: str) -> str | None:
        if self._catalogue.categories[name] == ["No", "Yes"]:
            text = names.BOOLEAN_LABELS.get(normalize_key(text), text)
        if name == BODY and self._is_guide_based:
            text = parse_specs("", text).body or text
        canonical = names.classify_sale_type(text) if name == SALE_TYPE else names.canonicalize_name(name, text)
        if name == TRANSMISSION and canonical == "Semi-Auto" and canonical not in self._catalogue.categories[name]:
            canonical = "Automatic"  # most sources do not distinguish the two
        return self._labels_by_key[name].get(normalize_key(canonical), canonical or None)

    def _parse_number(self, name: str, value: Any, text: str) -> float:
        if not isinstance(value, str) and name not in (YEAR, ENGINE_SIZE):  # a year may be a date, a size in cc
            return float(value)
        number = _NUMBER_PARSERS.get(name, numbers.parse_measurement)(text)
        if name == MILEAGE:
            unit = self._catalogue.unit
            return numbers.convert_distance(number, numbers.detect_distance_unit(text) or unit, unit)
        return number


class ValidatedVehicle(NamedTuple):
    """A vehicle that the market can price."""

    entered: Vehicle  # normalized, without imputed specs
    vehicle: Vehicle  # as it is priced
    imputed_specs: Vehicle
    imputation_std: float  # of log price, among the variants that the vehicle could be
    notes: list[str]


class VehicleValidator:
    """Checks that a vehicle is within a market's catalogue, and imputes its blank specs."""

    def __init__(self, catalogue: Catalogue, guide: UkGuide | None, allow_make_fallback: bool = False) -> None:
        self._allow_make_fallback = allow_make_fallback
        self._guide = guide
        self.normalizer = VehicleNormalizer(catalogue, guide)
        self._catalogue = catalogue
        self._impute_cached = lru_cache(_PARSE_CACHE_SIZE)(self._impute)
        self._fuels_by_model = {
            key: {variant.specs.get(FUEL) for variant in variants}
            for key, variants in catalogue.variants.by_model.items()
        }
        self._production_years: dict[ModelKey, range] = {}
        if guide:
            for model in guide.models.itertuples():
                first, last = (
                    model.first_year - _REGISTRATION_TOLERANCE_YEARS,
                    model.last_year + _REGISTRATION_TOLERANCE_YEARS,
                )
                self._production_years[model.make, model.model] = range(int(first), int(last) + 1)

    def remove_year_limits(self, models: set[ModelKey]) -> None:
        """Stop applying the guide's production years to `models`, which the dealer has sold."""
        for model in models:
            self._production_years.pop(model, None)

    def __call__(self, raw_vehicle: Mapping[str, Any], decimal_year: float) -> ValidatedVehicle | Refusal:
        """Return the vehicle with its blank specs imputed at `decimal_year`, or the reason that it has no price."""
        entered, stated = self.normalizer.normalize_with_specs(raw_vehicle)
        is_range_extender = self._is_range_extender(entered, stated)
        if not is_range_extender:
            self._clear_invalid_engine_size(entered)
        refusal = (
            self._check_names(entered)
            or (None if is_range_extender else self._check_powertrain(entered))
            or plate_years.check_plate_year(entered, self._catalogue.unit, decimal_year)
            or self._check_numeric_fields(entered)
            or self._check_year(entered, decimal_year)
        )
        plate = plate_years.get_year_plate(entered)
        notes = [plate_years.describe_plate_year(plate)] if plate and plate.year else []
        if refusal and refusal.reason_code is not RefusalReason.DOUBTFUL_PLATE_YEAR:
            return replace(refusal, note=" ".join([refusal.note, *notes]))
        if refusal:
            return refusal
        cached_specs, imputation_std = self._impute_cached(
            tuple(map(entered.get, _IMPUTATION_COLUMNS)), decimal_year, stated
        )
        imputed_specs = dict(cached_specs)
        vehicle = plate_years.confirm_year(entered) | imputed_specs
        if imputed_specs and (assumed_text := format_assumed_specs(imputed_specs)):
            notes.append(f"Assumed {assumed_text}.")
        for name in self._catalogue.extra_features:
            if vehicle[name] is not None and not self._is_known_feature_value(name, vehicle[name]):
                if name == TRIM and self._has_guide_trim(vehicle):
                    continue
                value = format_value(name, vehicle[name])
                notes.append(f"This market has no {format_label(name).lower()} “{value}”, so the price ignores it.")
                vehicle[name] = None
        return ValidatedVehicle(entered, vehicle, imputed_specs, imputation_std, notes)

    def _impute(self, values: tuple[Any, ...], decimal_year: float, stated: Specs) -> Imputation:
        return self._catalogue.impute_specs(dict(zip(_IMPUTATION_COLUMNS, values, strict=True)), decimal_year, stated)

    def _is_range_extender(self, vehicle: Vehicle, stated: Specs) -> bool:
        """Return whether `vehicle` is entered as electric, and is a plug-in that the market lists only as a hybrid."""
        if vehicle.get(FUEL) != ELECTRIC or stated.fuel != PLUG_IN_HYBRID:
            return False
        fuels = self._fuels_by_model.get(get_model_key(vehicle))
        return fuels is not None and fuels <= {HYBRID, PLUG_IN_HYBRID}

    def _clear_invalid_engine_size(self, vehicle: Vehicle) -> None:
        """Clear an engine size that the fuel rules out. Some sources file range extenders as electric with a size."""
        size, fuel = vehicle.get(ENGINE_SIZE), vehicle.get(FUEL)
        if size == 0 and fuel in (PETROL, DIESEL):
            vehicle[ENGINE_SIZE] = None
        elif fuel == ELECTRIC and isinstance(size, float) and size > 0:
            is_listed = self._catalogue.variants.has_matching_variant(vehicle | {TRANSMISSION: None})
            vehicle[ENGINE_SIZE] = size if is_listed else None

    def _has_guide_trim(self, vehicle: Vehicle) -> bool:
        """Return whether the guide prices the trim. It knows more words than the market's listed trims contain."""
        if not self._guide or self._guide.find_model_name(vehicle[MAKE], vehicle[MODEL]) != get_model_key(vehicle):
            return False
        columns = {name: np.array([vehicle[name]], object) for name in (MAKE, MODEL, FUEL, TRIM)}
        return bool(self._guide.find_known_trims(columns)[0])

    def _is_known_feature_value(self, name: str, value: Any) -> bool:
        if name in self._catalogue.category_codes:
            return value in self._catalogue.category_codes[name] or (
                name == TRIM and self._catalogue.has_known_trim_token(value)
            )
        if isinstance(value, str):
            return False
        value_range = self._catalogue.value_ranges[name]
        lower_bound = value_range.minimum - value_range.width / 2
        if value_range.minimum >= 0:
            lower_bound = max(lower_bound, 0)
        return lower_bound <= value <= value_range.maximum + value_range.width / 2

    def _check_names(self, vehicle: Vehicle) -> Refusal | None:
        variants = self._catalogue.variants
        make, model = get_model_key(vehicle)
        if (make, model) not in variants.by_model:
            if self._guide and model and (unpriced := self._guide.find_unpriced_model(make, model)):
                note = (
                    f"The {unpriced.make} {unpriced.model} is on UK roads, but the UK guide has too few adverts for it "
                    "to give a price."
                )
                if unpriced.similar_models:
                    note += f" Similar models: {', '.join(map(' '.join, unpriced.similar_models))}."
                return Refusal(
                    vehicle,
                    note,
                    MODEL,
                    reason_code=RefusalReason.TOO_FEW_ADVERTS,
                    similar_models=unpriced.similar_models,
                )
            if MAKE in vehicle and make not in variants.makes:
                # A known make is never a misspelling of another.
                candidates = [] if names.lookup_make(make or "") else variants.makes
                return _build_unknown_name_refusal(
                    vehicle, MAKE, f"This market has no make called “{make}”.", candidates
                )
            makes = variants.find_makes(model)
            if makes:
                note = f"The {model} is a {makes[0]} in this market, not a {make}. Change the make."
                return Refusal(vehicle, note, MAKE, makes, reason_code=RefusalReason.MAKE_MISMATCH)
            is_longer_name = bool(model and self.normalizer.model_resolver.find_prefix_models(make, model))
            candidates = [] if model is None or is_longer_name else self._list_misspelling_candidates(make, model)
            refusal = _build_unknown_name_refusal(
                vehicle, MODEL, f"This market has no {make or 'model'} called “{model}”.", candidates
            )
            if is_longer_name or not self._can_price_by_make(vehicle, refusal):
                return refusal
        for name in (FUEL, TRANSMISSION):
            if vehicle.get(name) is not None and vehicle[name] not in self._catalogue.category_codes[name]:
                problem = f"No car in this market has the {format_label(name).lower()} “{vehicle[name]}”."
                return _build_unknown_name_refusal(vehicle, name, problem, self._catalogue.categories[name])
        return None

    def _list_misspelling_candidates(self, make: str | None, model: str) -> list[str]:
        """Return the models that `model` could be a misspelling of. Other digits mean another model: MG4, MG3."""
        if UkGuide.load().find_model_name(make, model) is not None:
            return []
        digits = _extract_digits(_restore_date_like_name(model))
        return [name for name in self._catalogue.variants.list_models(make) if _extract_digits(name) == digits]

    def _check_powertrain(self, vehicle: Vehicle) -> Refusal | None:
        """Refuse the electric version of a model that the market has only with an engine, and the reverse."""
        fuel = vehicle.get(FUEL)
        fuels = self._fuels_by_model.get(get_model_key(vehicle))
        if not fuels or None in fuels or fuel in fuels or vehicle.get(MODEL) is None:
            return None
        if fuel == ELECTRIC or (fuel in (PETROL, DIESEL) and fuels == {ELECTRIC}):
            note = f"This market has no {fuel.lower()} {vehicle[MODEL]}. Check the fuel, or use a market that has it."
            return Refusal(vehicle, note, FUEL, reason_code=RefusalReason.UNKNOWN_CATEGORY)
        return None

    def _can_price_by_make(self, vehicle: Vehicle, refusal: Refusal) -> bool:
        """Return whether an unknown model may be priced from its make: not a probable typo, and of a known size."""
        if (
            not self._allow_make_fallback
            or vehicle[MODEL] is None
            or any(_is_probable_typo(vehicle[MODEL], suggestion) for suggestion in refusal.suggestions)
        ):
            return False
        has_size = vehicle.get(ENGINE_SIZE) is not None or isfinite(compute_guide_level(*get_model_key(vehicle)))
        return has_size and self._catalogue.variants.vehicle_count_by_make[vehicle.get(MAKE)] >= MIN_MAKE_FALLBACK_ROWS

    def _check_numeric_fields(self, vehicle: Vehicle) -> Refusal | None:
        for name in (YEAR, MILEAGE, ENGINE_SIZE):
            if isinstance(vehicle.get(name), str):
                note = f"“{vehicle[name]}” cannot be read as the {format_label(name).lower()}. Enter a number."
                return Refusal(vehicle, note, name, reason_code=RefusalReason.NOT_A_NUMBER)
        for name in (YEAR, MILEAGE):
            if name in vehicle and vehicle[name] is None:
                note = f"The {name} is missing. Enter it to get a price."
                return Refusal(vehicle, note, name, reason_code=RefusalReason.MISSING_VALUE)
        if vehicle.get(MILEAGE, 0) < 0:
            note = "A mileage cannot be negative. Check the figure."
            return Refusal(vehicle, note, MILEAGE, reason_code=RefusalReason.NEGATIVE_VALUE)
        for name in (MILEAGE, ENGINE_SIZE):
            if vehicle.get(name) is None:
                continue
            maximum = self._catalogue.value_ranges[name].maximum
            if not 0 <= vehicle[name] <= maximum * _MAX_EXTRAPOLATION_RATIO:
                unit = self._catalogue.unit
                problem = f"{format_value(name, vehicle[name], unit)} is far beyond this market, where the most is"
                note = f"{problem} {format_value(name, maximum, unit)}. Check the figure."
                return Refusal(vehicle, note, name, reason_code=RefusalReason.OUT_OF_RANGE)
        return None

    def _check_year(self, vehicle: Vehicle, decimal_year: float) -> Refusal | None:
        if YEAR not in vehicle:
            return None
        year, years = vehicle[YEAR], self._catalogue.get_supported_years(decimal_year)
        if year not in years:
            problem = f"This market can price cars from {years[0]} to {years[-1]}, not {year}."
            direction = "newer" if year > years[-1] else "older"
            note = f"{problem} Check the year, or add sales of {direction} cars."
            return Refusal(vehicle, note, YEAR, reason_code=RefusalReason.OUT_OF_RANGE)
        production_years = self._production_years.get(get_model_key(vehicle), years)
        if year not in production_years:
            known = f"from {max(production_years[0], years[0])} to {min(production_years[-1], years[-1])}"
            note = f"The UK guide knows the {vehicle[MODEL]} {known}, not {year}. Check the year."
            return Refusal(vehicle, note, YEAR, reason_code=RefusalReason.OUTSIDE_PRODUCTION_YEARS)
        return None


def _extract_digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))


def _restore_date_like_name(name: str) -> str:
    """Return "9-3" for "09-Mar", which is how a spreadsheet saves that Saab's name; otherwise `name`."""
    for date_format in ("%d-%b", "%b-%d"):
        with suppress(ValueError):
            parsed = datetime.strptime(f"{name} 2000", f"{date_format} %Y")
            return f"{parsed.day}-{parsed.month}" if date_format == "%d-%b" else f"{parsed.month}-{parsed.day}"
    return name


def _is_probable_typo(typed: str, known: str) -> bool:
    """Return whether `typed` is close to `known`. Names with digits, such as 208 and 308, are never typos."""
    return typed.replace(" ", "").isalpha() and fuzz.ratio(typed, known, processor=normalize_key) >= _MIN_TYPO_SCORE


def _build_unknown_name_refusal(vehicle: Vehicle, attribute: str, problem: str, candidates: Sequence[str]) -> Refusal:
    if vehicle[attribute] is None:
        note = f"The {format_label(attribute).lower()} is missing. Choose one to get a price."
        return Refusal(vehicle, note, attribute, reason_code=RefusalReason.MISSING_VALUE)
    matches = process.extract(
        _restore_date_like_name(vehicle[attribute]),
        candidates,
        scorer=fuzz.ratio,
        processor=normalize_key,
        limit=_MAX_SUGGESTIONS,
        score_cutoff=_MIN_SUGGESTION_SCORE,
    )
    suggestions = [name for name, _score, _index in matches]
    advice = (
        f"Did you mean {' or '.join(suggestions)}?"
        if suggestions
        else "Check the spelling, or use a market that has it."
    )
    return Refusal(vehicle, f"{problem} {advice}", attribute, suggestions, reason_code=RefusalReason.UNKNOWN_CATEGORY)
