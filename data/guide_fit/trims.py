"""Fit the trim, body and battery effects, centre them, and list the values that the form offers."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from scipy import sparse

from data.guide_fit.adverts import MIN_ADVERTS
from data.guide_fit.ridge import DesignBlock, build_design_block, solve_ridge
from leafsim.guide.price_index import encode_fuels
from leafsim.guide.tables import Tables
from leafsim.guide.trims import (
    GLOBAL_SCOPE,
    NUMERIC_COMPONENTS,
    TrimEffectModel,
    extract_trim_features,
    list_scopes,
    parse_trim,
)
from leafsim.vehicles.text import normalize_key

# Prior standard deviations of a coefficient in the global, make and model scopes.
PRIOR_STDS = {
    "grade": (0.02, 0.028, 0.025),
    "badge": (0.01, 0.04, 0.04),
    "power": (0.2, 0.08, 0.1),
    "body": (0.08, 0.03, 0.05),
    "battery": (0.3, 0.1, 0.12),
}
CELL_COLUMNS = ["source", "model_key", "fuel", "year"]
CELL_PRIOR_STD = 0.05
MIN_COEFFICIENT = 0.002  # a smaller grade coefficient is not shipped
MIN_TERM_ADVERTS = 3  # in one scope, for a coefficient to be fitted
MIN_GLOBAL_TERM_MAKES = 2
OFFSET_WEIGHT_DECAY = 0.25  # per year between an advert and the year whose mean effect is estimated
OTHER_FUEL_WEIGHT = 0.02
MIN_OPTION_FRACTION = 0.02  # of a model's adverts that state a body
DECIMALS = 3


def fit_trim_tables(rows: pd.DataFrame, residuals: np.ndarray, noise_std: np.ndarray, models: pd.DataFrame) -> Tables:
    """Return "trim_terms" and "trim_offsets". `models` is indexed by model key, in the order of the shipped table.

    Coefficients are fitted to `residuals` within each source, model, fuel and year, so that they take nothing from the
    price levels. The offsets then make each component's mean effect zero for a model, fuel and year.
    """
    is_described = (rows["trim"].notna() | rows["body"].notna()).to_numpy()
    model_fuels = rows.groupby("model_key")["fuel"].unique()
    rows = rows[is_described].reset_index(drop=True)
    columns = (rows[name] for name in ("make", "model", "fuel", "trim", "body", "battery_kwh"))
    features = list(map(extract_trim_features, *columns, strict=True))
    terms = _fit_terms(rows, features, residuals[is_described], noise_std[is_described])

    uncentred = TrimEffectModel({"models": models, "trim_terms": terms})
    totals = pd.DataFrame(list(map(uncentred.sum_coefficients, rows["make"], rows["model"], features, strict=True)))
    return {"trim_terms": terms, "trim_offsets": _build_offsets(rows, totals, models, model_fuels)}


def compute_trim_effects(rows: pd.DataFrame, trim_tables: Tables, models: pd.DataFrame) -> np.ndarray:
    """Return the sum of the centred trim, body and battery effects for each of `rows`."""
    is_described = (rows["trim"].notna() | rows["body"].notna()).to_numpy()
    described = rows[is_described]
    effects = TrimEffectModel({"models": models} | trim_tables).compute_effects(
        {name: described[name].to_numpy() for name in ("year", "trim", "body", "battery_kwh")},
        models.index.get_indexer(described["model_key"]),
        encode_fuels(described["fuel"]),
    )
    totals = np.zeros(len(rows))
    totals[is_described] = sum(effects.values())
    return totals


def label_trims(rows: pd.DataFrame) -> pd.Series:
    """Return each row's trim name, such as "N-Connecta", in the most frequent spelling for its make."""
    titled = rows.dropna(subset="trim")
    keys = [
        (make, parse_trim(make, model, trim).grade_words)
        for make, model, trim in zip(titled["make"], titled["model"], titled["trim"], strict=True)
    ]
    spellings: dict[tuple[str, tuple[str, ...]], Counter[str]] = {key: Counter() for key in keys}
    for (key, trim), count in Counter(zip(keys, titled["trim"], strict=True)).items():
        pattern = r"[ -]?".join(r"(?:plus|\+)" if word == "plus" else re.escape(word) for word in key[1])
        if match := re.search(rf"(?<!\w){pattern}(?!\w)", trim, re.IGNORECASE):
            spellings[key][match[0]] += count
        else:  # a spec lies between the words, as in "SE EV Long Range"
            matches = [re.search(rf"\b{re.escape(word)}\b", trim, re.IGNORECASE) for word in key[1]]
            words = [match[0] if match else word.capitalize() for match, word in zip(matches, key[1], strict=True)]
            spellings[key][" ".join(words)] += 0  # ranks below any contiguous spelling
    labels = {key: _choose_spelling(counts) for key, counts in spellings.items()}
    return pd.Series([labels[key] or None for key in keys], titled.index, "str").reindex(rows.index)


def build_options_table(rows: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
    """Return each model's trims, bodies and batteries that have MIN_ADVERTS adverts. `rows` has "trim_label"."""
    records = []
    for model_key, adverts in rows.dropna(subset=["trim", "body"], how="all").groupby("model_key"):
        trims, bodies = (adverts[name].value_counts() for name in ("trim_label", "body"))
        batteries = adverts["battery_kwh"].round().value_counts().sort_index()
        bodies = bodies[bodies >= MIN_OPTION_FRACTION * bodies.sum()]
        trims, bodies, batteries = (
            counts.index[counts >= MIN_ADVERTS].tolist() for counts in (trims, bodies, batteries)
        )
        options: list[list] = [trims, bodies if len(bodies) > 1 else [], batteries if len(batteries) > 1 else []]
        if any(options):
            records.append([models.index.get_loc(model_key), *options])
    return pd.DataFrame(records, columns=["model", "trims", "bodies", "batteries_kwh"])


def _choose_spelling(counts: Counter[str]) -> str:
    """Return the most frequent spelling, preferring capitalized words, or "" for a placeholder."""
    spelling = max(counts, key=lambda text: (not re.search(r"[A-Z]{4}|^[a-z]{3}", text), counts[text]), default="")
    if normalize_key(spelling) == "standard":  # one site's placeholder for a blank trim
        return ""
    return re.sub(r"[A-Z]{4,}", lambda word: word[0].capitalize(), spelling)


def _fit_terms(rows: pd.DataFrame, features: list, residuals: np.ndarray, noise_std: np.ndarray) -> pd.DataFrame:
    entries = pd.DataFrame(
        [
            (row, scope, component, term, value, prior_std)
            for row, (make, model, components) in enumerate(zip(rows["make"], rows["model"], features, strict=True))
            for component, terms in components.items()
            for scope, prior_std in zip(list_scopes(make, model), PRIOR_STDS[component], strict=True)
            for term, value in terms.items()
        ],
        columns=["row", "scope", "component", "term", "value", "prior_std"],
    )
    cells = rows.groupby(CELL_COLUMNS).ngroup()
    entries["cell"] = cells.to_numpy()[entries["row"]]
    cell_means = entries.groupby(["cell", "component"])["value"].transform("mean")
    entries["value"] -= cell_means.where(entries["component"].isin(NUMERIC_COMPONENTS), 0)
    key_columns = ["scope", "component", "term"]
    support = entries.groupby(key_columns)["row"].transform("size")
    entries = entries[support >= np.where(entries["component"] == "body", MIN_ADVERTS, MIN_TERM_ADVERTS)]

    # A global grade term that only one make uses would add fill-in to the factorization, and little information.
    make_codes = pd.Series(pd.factorize(rows["make"])[0][entries["row"]], entries.index)
    make_counts = make_codes.groupby([entries[name] for name in key_columns]).transform("nunique")
    entries = entries[entries["scope"].ne(GLOBAL_SCOPE) | (make_counts >= MIN_GLOBAL_TERM_MAKES)]

    by_term = entries.groupby(key_columns)
    prior_stds = by_term["prior_std"].first()
    coordinates = entries["row"].to_numpy("i4"), by_term.ngroup().to_numpy("i4")
    scaled_values = (entries["value"] * entries["prior_std"]).to_numpy()
    matrix = sparse.csr_array((scaled_values, coordinates), shape=(len(rows), len(prior_stds)))
    blocks = {
        "terms": DesignBlock(prior_stds.index, pd.Index(["value"]), matrix, 1.0),
        "cells": build_design_block(cells, CELL_PRIOR_STD),
    }
    fitted = (solve_ridge(blocks, residuals, noise_std).coefficients["terms"]["value"] * prior_stds).round(DECIMALS)
    fitted = fitted[(fitted.abs() >= MIN_COEFFICIENT) | (fitted.index.get_level_values("component") != "grade")]
    coefficients: dict[tuple[str, str], dict[str, float]] = {}
    for (scope, component, term), value in fitted.items():
        coefficients.setdefault((scope, component), {})[term] = value
    records = [(*key, values) for key, values in coefficients.items()]
    return pd.DataFrame(records, columns=["scope", "component", "coefficients"])


def _build_offsets(rows: pd.DataFrame, totals: pd.DataFrame, models: pd.DataFrame, fuels: pd.Series) -> pd.DataFrame:
    """Return each component's kernel-weighted mean effect by model, fuel and year, given MIN_ADVERTS adverts."""
    records = []
    all_years, all_fuels = rows["year"].to_numpy(int), rows["fuel"].to_numpy()
    for component in totals:
        values = totals[component].dropna()
        for model_key, model_values in values.groupby(rows["model_key"]):
            if len(model_values) < MIN_ADVERTS:
                continue
            advert_years, advert_fuels = all_years[model_values.index], all_fuels[model_values.index]
            years = np.arange(advert_years.min(), advert_years.max() + 1)
            kernel = OFFSET_WEIGHT_DECAY ** np.abs(years[:, None] - advert_years)
            for fuel in ["Electric"] if component in NUMERIC_COMPONENTS else sorted(fuels[model_key]):
                weights = kernel * np.where(advert_fuels == fuel, 1, OTHER_FUEL_WEIGHT)
                means = (weights @ model_values.to_numpy() / weights.sum(axis=1)).round(DECIMALS)
                records.append((models.index.get_loc(model_key), fuel, component, int(years[0]), means.tolist()))
    return pd.DataFrame(records, columns=["model", "fuel", "component", "first_year", "by_year"])
