"""The Department for Transport's table of licensed variants, under the guide's model names."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from data.guide_fit.adverts import MIN_YEAR, build_name_matcher
from data.guide_fit.catalogue import CROSS_MAKE_ALIASES, ELECTRIC_MODEL_NAMES, MODEL_ALIASES, SIMILAR_MODELS
from leafsim.guide.name_matching import ModelNameMatcher, NameMatch
from leafsim.vehicles.names import split_leading_make

MIN_COVERAGE_YEAR = 2012
MAX_SIMILAR_MODELS = 3

_FUELS = {"petrol": "Petrol", "diesel": "Diesel", "phev": "Plug-in Hybrid", "bev": "Electric"}
_FUELS |= {"hybrid-petrol": "Hybrid", "hybrid-diesel": "Hybrid"}
# The table shortens variant names to 30 characters. These (pattern, replacement) pairs expand the common cases.
_VARIANT_RULES = [
    (r"^FP ", "F-PACE S "),
    (r"^(?:R[ -]?ROVER|RANGE ROVER) (?:SPRT|SPT|SP)\b", "RANGE ROVER SPORT"),
    (r"^R[ -]?ROVER\b", "RANGE ROVER"),
    (r"^TOURNEO CONNECT GR\b", "GRAND TOURNEO CONNECT"),
    (r"^C4 GR(?:D|ND)?\b", "GRAND C4"),
    (r"^AYGO X (?=PURE)", "AYGO X S "),  # the older Aygo's trim is written "X-PURE"
    (r"^XK ?-?R\b", "XKR"),
    (r"^C-TREK\b", "CROSSTREK"),
    (r"^370 ?Z?\b", "370Z"),
]
_MAX_NAME_WORDS = 3


def read_registrations(directory: Path, sources: pd.DataFrame) -> pd.DataFrame:
    """Return each variant's make, model, family, fuel, litres, years and count. An unmatched model is blank."""
    table = pd.read_csv(directory / "reference" / "dft-variants-2025.csv").dropna(subset=["yearFrom", "yearTo"])
    matcher = build_name_matcher(sources)
    fuels = table["fuel"].map(_FUELS)
    names = []
    for make, model, variant, fuel in zip(table["make"], table["model"], table["variant"], fuels, strict=True):
        match = _match_variant(matcher, make, model, variant)
        if match and fuel == "Electric" and (electric := ELECTRIC_MODEL_NAMES.get(match.make, {}).get(match.model)):
            match = NameMatch(match.make, electric, match.badge)
        names.append((match.make, match.full_model, match.model) if match else (make, None, None))
    return pd.DataFrame(names, table.index, ["make", "model", "family"]).assign(
        variant=table["variant"],
        fuel=fuels,
        litres=pd.to_numeric(table["engine"].str.extract(r"(\d+)cc")[0]) / 1000,
        first_year=table["yearFrom"].astype(int),
        last_year=table["yearTo"].astype(int),
        on_road=table["onRoad"],
    )


def compute_registration_years(registrations: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return first_year, last_year and on_road by model key, for the models in the training `rows`.

    Only variants with a fuel that the adverts have are counted, so that an electric Capri does not date from 1998.
    """
    variants = registrations[registrations["last_year"] >= MIN_YEAR].dropna(subset="model")
    aliases = {(make, model): alias for make, names in MODEL_ALIASES.items() for model, alias in names.items()}
    aliases |= {(make, name): model for make, names in ELECTRIC_MODEL_NAMES.items() for model, name in names.items()}
    names = list(zip(variants["make"], variants["model"], strict=True))
    keys = [
        [f"{make}|{model}" for make, model in names],
        [f"{name[0]}|{aliases.get(name)}" if name in aliases else None for name in names],
        ["|".join(CROSS_MAKE_ALIASES[name]) if name in CROSS_MAKE_ALIASES else None for name in names],
    ]
    variants = pd.concat([variants.assign(model_key=model_keys) for model_keys in keys])
    # The table files mild hybrids as hybrids, and the adverts as petrol or diesel.
    advertised = rows[["model_key"]].assign(is_electric=rows["fuel"].eq("Electric")).drop_duplicates()
    variants = variants.assign(is_electric=variants["fuel"].eq("Electric")).merge(advertised)
    years = variants.groupby("model_key").agg({"first_year": "min", "last_year": "max", "on_road": "sum"})
    return years.assign(first_year=years["first_year"].clip(lower=MIN_YEAR))


def build_unpriced_table(registrations: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
    """Return the registered models that `models` lacks, each with the row indices of similar priced models.

    The alternatives come from SIMILAR_MODELS. Failing that, they are the model's own family, and then its make's models
    that are nearest in engine size, fuel and years.
    """
    indices = {name: index for index, name in enumerate(zip(models["make"], models["model"], strict=True))}
    labelled = {
        name: [indices.get(split_leading_make(text)) for text in alternatives.split(", ")]
        for names, alternatives in SIMILAR_MODELS.items()
        for name in map(split_leading_make, names.split(", "))
    }
    variants = registrations[registrations["last_year"] >= MIN_YEAR].dropna(subset="model")
    profiles = _compute_profiles(variants)
    priced = profiles[profiles.index.isin(indices)]
    families = variants.groupby(["make", "model"])["family"].first()
    records = []
    for (make, model), profile in profiles.drop(priced.index).iterrows():
        distances = np.abs(priced.to_numpy() - profile.to_numpy()).sum(axis=1)
        order = np.lexsort((distances, priced.index.get_level_values("make") != make))[:MAX_SIMILAR_MODELS]
        nearest = [indices.get((make, families[make, model])), *map(indices.get, priced.index[order])]
        similar = [index for index in dict.fromkeys(labelled.get((make, model), nearest)) if index is not None]
        records.append((make, model, similar[:MAX_SIMILAR_MODELS]))
    return pd.DataFrame(records, columns=["make", "model", "similar_models"])


def compute_coverage(registrations: pd.DataFrame, models: pd.DataFrame) -> dict[str, float]:
    """Return the fractions of licensed cars, of variants sold since MIN_COVERAGE_YEAR, that are priced and named."""
    variants = registrations[registrations["last_year"] >= MIN_COVERAGE_YEAR]
    priced_names = pd.MultiIndex.from_frame(models[["make", "model"]])
    masks = {
        "priced": pd.MultiIndex.from_frame(variants[["make", "model"]]).isin(priced_names),
        "priced_family": pd.MultiIndex.from_frame(variants[["make", "family"]]).isin(priced_names)
        | pd.MultiIndex.from_frame(variants[["make", "model"]]).isin(priced_names),
        "named": variants["model"].notna(),
    }
    return {name: round(float(np.average(mask, weights=variants["on_road"])), 4) for name, mask in masks.items()}


def _match_variant(matcher: ModelNameMatcher, make: str, model: str, variant: str) -> NameMatch | None:
    """Match the whole variant name, then its leading words, and then the table's own model column."""
    for pattern, replacement in _VARIANT_RULES:
        variant = re.sub(pattern, replacement, variant)
    words = variant.split()
    prefixes = [" ".join(words[:length]) for length in range(_MAX_NAME_WORDS, 0, -1)]
    if match := matcher.match_name(make, variant):
        return match
    return next(filter(None, (matcher.match_name(make, text) for text in (*prefixes, model))), None)


def _compute_profiles(variants: pd.DataFrame) -> pd.DataFrame:
    """Return each model's coordinates for the nearest-neighbour search, scaled so that 1 is a large difference."""
    coordinates = pd.DataFrame(
        {
            "engine": np.log1p(variants["litres"].fillna(0)) * 5,
            "diesel": variants["fuel"].eq("Diesel").astype(float),
            "year": variants["last_year"] / 5,
        }
    )
    names, weights = [variants["make"], variants["model"]], variants["on_road"]
    return coordinates.mul(weights, axis=0).groupby(names).sum().div(weights.groupby(names).sum(), axis=0)
