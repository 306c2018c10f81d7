"""The catalogue of the UK guide, which covers every model that it prices, with or without advert groups."""

from dataclasses import replace

import numpy as np
import pandas as pd

from leafsim.guide import UkGuide
from leafsim.pricing.catalogue import Catalogue, ValueRange, Variant, VariantIndex
from leafsim.pricing.encoding import DECIMAL_YEAR, compute_age
from leafsim.vehicles.numbers import convert_distance
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    BATTERY_KWH,
    BODY,
    ENGINE_SIZE,
    FUEL,
    GUIDE_FEATURES,
    MAKE,
    MILEAGE,
    MODEL,
    SPEC_COLUMNS,
    TRANSMISSION,
    TRIM,
    YEAR,
)
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles.specs import ELECTRIC

_MILEAGE_RANGE = ValueRange(0, 220_000)  # the groups' mean mileages would understate the range of single adverts
_YEAR_TOLERANCE = 0.7  # years; the scale on which a variant becomes rare outside its first and last years
# For a model that also has engines. A user would say that it is electric, and some sources list only electric cars.
_ELECTRIC_VERSION_WEIGHT = 0.1
_REFERENCE_AGE_YEARS = 5  # variants are compared in price at this age


def build_guide_catalogue(guide: UkGuide, groups: pd.DataFrame, decimal_year: float) -> Catalogue:
    """Return the catalogue of `guide` and its advert `groups`, as of `decimal_year`."""
    variants = guide.variants.merge(guide.models[[MAKE, MODEL, "adverts"]])
    variants[ENGINE_SIZE] = variants[ENGINE_SIZE].astype(float).mask(variants[FUEL] == ELECTRIC, 0.0)
    options = [guide.list_options(*name) for name in zip(guide.models[MAKE], guide.models[MODEL], strict=True)]
    labels = {name: variants[name].dropna().unique().tolist() for name in (MAKE, MODEL, FUEL, TRANSMISSION)}
    labels[TRIM] = [trim for model_options in options for trim in model_options.trims]
    labels[BODY] = [body for model_options in options for body in model_options.bodies]
    batteries = [battery for model_options in options for battery in model_options.batteries_kwh]
    years = ValueRange(float(variants["first_year"].min()), float(int(decimal_year)))
    return Catalogue(
        attributes=list(ATTRIBUTES),
        extra_features=list(GUIDE_FEATURES),
        unit="miles",
        categories={
            name: sorted({*texts, *groups[name].dropna().unique()}, key=lambda text: (normalize_key(text), text))
            for name, texts in labels.items()
        },
        value_ranges={
            YEAR: years,
            MILEAGE: _MILEAGE_RANGE,
            ENGINE_SIZE: ValueRange.from_values(variants[ENGINE_SIZE]),
            BATTERY_KWH: ValueRange.from_values(pd.Series([*batteries, *groups[BATTERY_KWH].dropna()])),
        },
        age_range=ValueRange(compute_age(decimal_year, years.maximum), compute_age(decimal_year, years.minimum)),
        variants=_build_variant_index(guide, variants, decimal_year),
        trims=[],  # these would imply specs, which a trim's few groups cannot establish; see `UkGuide.list_options`
    )


def merge_catalogues(dealer: Catalogue, guide: Catalogue) -> Catalogue:
    """Return `dealer` extended to the ranges and variants of `guide`. Its categories must already include those."""
    value_ranges = dict(dealer.value_ranges)
    for name, value_range in guide.value_ranges.items():
        if name == MILEAGE:
            value_range = replace(value_range, maximum=convert_distance(value_range.maximum, guide.unit, dealer.unit))
        value_ranges[name] = _merge_ranges(value_ranges[name], value_range)
    assert dealer.age_range and guide.age_range
    guide_keys = set(map(_get_variant_key, guide.variants.by_frequency))
    dealer_only = [variant for variant in dealer.variants.by_frequency if _get_variant_key(variant) not in guide_keys]
    return replace(
        dealer,
        value_ranges=value_ranges,
        age_range=_merge_ranges(dealer.age_range, guide.age_range),
        variants=VariantIndex([*guide.variants.by_frequency, *dealer_only]),
    )


def _build_variant_index(guide: UkGuide, variants: pd.DataFrame, decimal_year: float) -> VariantIndex:
    """Return the index of `variants`, each taken to be spread evenly over its production years."""
    year_counts = (variants["last_year"] - variants["first_year"]).clip(lower=0) + 1
    middle_years = variants["first_year"] + (year_counts - 1) / 2
    models = [variants[MAKE], variants[MODEL]]
    is_electric = variants[FUEL] == ELECTRIC
    has_engine_variant = ~is_electric.groupby(models).transform("all")
    weights = variants["share"] * year_counts * np.where(is_electric & has_engine_variant, _ELECTRIC_VERSION_WEIGHT, 1)
    counts = (variants["adverts"] * weights / weights.groupby(models).transform("sum")).fillna(0).round().clip(lower=1)

    names = {name: variants[name].to_numpy(object, na_value=None) for name in (MAKE, MODEL, FUEL, TRANSMISSION)}
    engine_sizes = variants[ENGINE_SIZE].to_numpy()
    effects = guide.compute_effects(
        names
        | {
            ENGINE_SIZE: engine_sizes,
            YEAR: np.full(len(variants), int(decimal_year) - _REFERENCE_AGE_YEARS),
            MILEAGE: np.zeros(len(variants)),
            DECIMAL_YEAR: np.full(len(variants), decimal_year),
        }
    )
    levels = pd.Series(sum(effects[name] for name in SPEC_COLUMNS), variants.index)
    offsets = levels - (levels * counts).groupby(models).transform("sum") / counts.groupby(models).transform("sum")
    specs = [
        {FUEL: fuel, TRANSMISSION: transmission, ENGINE_SIZE: None if np.isnan(size) else size}
        for fuel, transmission, size in zip(names[FUEL], names[TRANSMISSION], engine_sizes.tolist(), strict=True)
    ]
    index = map(
        Variant,
        names[MAKE],
        names[MODEL],
        specs,
        counts.astype(int).tolist(),
        offsets.tolist(),
        compute_age(decimal_year, middle_years).tolist(),
        [_YEAR_TOLERANCE] * len(variants),
        zip(variants["first_year"].tolist(), (variants["first_year"] + year_counts - 1).tolist(), strict=True),
        strict=True,
    )
    return VariantIndex(sorted(index, key=lambda variant: -variant.vehicle_count))


def _merge_ranges(first: ValueRange, second: ValueRange) -> ValueRange:
    """Return the smallest range that contains both. The range of an empty column is NaN, and is ignored."""
    return ValueRange(float(np.fmin(first.minimum, second.minimum)), float(np.fmax(first.maximum, second.maximum)))


def _get_variant_key(variant: Variant) -> tuple:
    return variant.make, variant.model, *map(variant.specs.get, SPEC_COLUMNS)
