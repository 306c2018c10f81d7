"""Convert the fitted coefficients to the rounded tables that ship."""

import numpy as np
import pandas as pd

from data.guide_fit.adverts import MIN_ADVERTS, MIN_RECENT_DECIMAL_YEAR
from data.guide_fit.prices import (
    REFERENCE_DEPRECIATION_PER_MILE,
    REFERENCE_MILEAGE_BY_AGE,
    SMALL_ENGINE_LITRES,
    TRANSMISSION_AGE_KNOTS,
    build_ramp_basis,
)
from data.guide_fit.registrations import compute_registration_years
from data.guide_fit.variants import ExpectedMileageModel
from leafsim.guide.price_index import AGE_COLUMNS, AGE_KNOTS, FUELS, REFERENCE_AGE_YEARS
from leafsim.guide.prices import MILEAGE_KNOTS, compute_centred_age_decades
from leafsim.guide.tables import Tables

type Coefficients = dict[str, pd.DataFrame]

DECIMALS = 3
YEAR_OUTLIER_FRACTION = 0.001  # of a model's adverts; so few at either end of its years are data errors
# The registration table lists only cars, so it decides a model's last year only where it has this many of them.
MIN_DECISIVE_REGISTRATIONS = 2_000
MIN_CONTRADICTING_ADVERTS = 10  # dated over a year after the table's last year; fewer may be data errors
# Otherwise a model is on sale if it has MIN_ADVERTS adverts from this year on: the last two of the 2022 means.
MIN_ON_SALE_YEAR = 2021
# Multiplies ramp coefficients to give a curve's values at AGE_KNOTS.
AGE_RAMP_BASIS = build_ramp_basis(AGE_KNOTS, pd.Series(AGE_KNOTS), REFERENCE_AGE_YEARS).to_numpy().T


def get_group_coefficients(coefficients: pd.DataFrame, groups: pd.Series | pd.Index | list[str]) -> np.ndarray:
    """Return one row per group, or one value if the block has one column. An unseen group has zeros."""
    values = coefficients.reindex(groups).fillna(0).to_numpy()
    return values[:, 0] if values.shape[1] == 1 else values


def build_models_table(rows: pd.DataFrame, registrations: pd.DataFrame) -> pd.DataFrame:
    """Return each model's names, rounded advert counts, primary fuel and years, indexed by model key."""
    models = rows.groupby("model_key")[["make", "model", "family_key", "price_level"]].first()
    recent = rows["adverts"].where(rows["when"] >= MIN_RECENT_DECIMAL_YEAR, 0)
    for name, counts in (("adverts", rows["adverts"]), ("recent_adverts", recent)):
        totals = counts.groupby(rows["model_key"]).sum()
        models[name] = [int(float(f"{total:.2g}")) if total >= MIN_ADVERTS else 0 for total in totals]
    models["fuel"] = rows.groupby(["model_key", "fuel"])["adverts"].sum().unstack().idxmax(axis=1)
    return models.join(_infer_production_years(rows, registrations))


def build_price_tables(
    rows: pd.DataFrame,
    models: pd.DataFrame,
    coefficients: Coefficients,
    mileage: ExpectedMileageModel,
    variants: pd.DataFrame,
) -> Tables:
    """Return the tables that GuidePriceModel and the synthetic vehicles read. Models are referred to by row index."""
    makes = models["make"].unique().tolist()
    fuel_age_curves = get_group_coefficients(coefficients["fuel age"], list(FUELS)) @ AGE_RAMP_BASIS
    fuel_age_curves[np.array(FUELS) != "Electric"] -= coefficients["leakage"].to_numpy()
    ages = {
        "age": AGE_KNOTS,
        "usual_mileage": mileage.mileage_by_age.round(-2),
        "automatic": np.interp(AGE_KNOTS, TRANSMISSION_AGE_KNOTS, coefficients["automatic"].loc["all"]),
        **dict(zip(FUELS, fuel_age_curves, strict=True)),
    }
    model_columns = _compute_model_coefficients(rows, models, coefficients)
    tables = {
        "makes": pd.DataFrame({"make": makes, "level": get_group_coefficients(coefficients["make"], makes)}),
        "models": models.drop(columns=["family_key", "price_level"]).assign(**model_columns),
        "model_fuels": _build_model_fuels_table(rows, models, coefficients, mileage),
        "fuels": pd.DataFrame({"fuel": FUELS, "level": get_group_coefficients(coefficients["fuel"], list(FUELS))}),
        "ages": pd.DataFrame(ages),
        "mileage": pd.DataFrame({"up_to": MILEAGE_KNOTS[1:], "step": coefficients["mileage"].loc["all"].to_numpy()}),
        "versions": _clip_variant_years(variants, models),
    }
    return {name: table.round(DECIMALS).reset_index(drop=True) for name, table in tables.items()}


def _infer_production_years(rows: pd.DataFrame, registrations: pd.DataFrame) -> pd.DataFrame:
    """Return first_year and last_year, which is blank while on sale, and the newest year among the adverts.

    The years are those of the registration table, extended to any that the adverts show.
    """
    counts = rows.groupby(["model_key", "year"])["adverts"].sum().unstack(fill_value=0)
    adjacent = counts.shift(1, axis=1, fill_value=0) + counts.shift(-1, axis=1, fill_value=0)
    is_mode = counts.eq(counts.max(axis=1), axis=0)
    counts = counts.where((counts >= MIN_ADVERTS) | (adjacent > 0) | is_mode, 0)  # drops isolated years
    shares = counts.div(counts.sum(axis=1), axis=0)
    oldest = shares.cumsum(axis=1).gt(YEAR_OUTLIER_FRACTION).idxmax(axis=1).astype(int)
    newest = shares.iloc[:, ::-1].cumsum(axis=1).gt(YEAR_OUTLIER_FRACTION).idxmax(axis=1).astype(int)

    registered = compute_registration_years(registrations, rows).reindex(counts.index)
    last = np.fmax(newest, registered["last_year"])
    is_advertised_lately = counts.loc[:, counts.columns >= MIN_ON_SALE_YEAR].sum(axis=1) >= MIN_ADVERTS
    # The table does not name every body or van: its last "Defender 110" is from 2012, and later ones are "Defender".
    is_later = counts.columns.to_numpy() > registered[["last_year"]].to_numpy() + 1
    is_contradicted = counts.where(is_later, 0).sum(axis=1) >= MIN_CONTRADICTING_ADVERTS
    is_undecided = ~(registered["on_road"] >= MIN_DECISIVE_REGISTRATIONS) | is_contradicted
    is_on_sale = (last >= registrations["last_year"].max()) | (is_undecided & is_advertised_lately)
    first = np.fmin(oldest, registered["first_year"]).astype(int)
    return pd.DataFrame(
        {"first_year": first, "newest_year": newest, "last_year": last.mask(is_on_sale).astype("Int64")}
    )


def _compute_model_coefficients(rows: pd.DataFrame, models: pd.DataFrame, coefficients: Coefficients) -> dict:
    family = models["family_key"]

    def add_make_and_family(name: str) -> np.ndarray:
        make_values = get_group_coefficients(coefficients[f"make {name}"], models["make"])
        return make_values + get_group_coefficients(coefficients[f"family {name}"], family)

    mileage_slopes = add_make_and_family("mileage") * REFERENCE_DEPRECIATION_PER_MILE
    curves = (coefficients["age"].loc["all"].to_numpy() + add_make_and_family("age")) @ AGE_RAMP_BASIS
    is_performance_model = models.index != family
    age_slopes = (
        add_make_and_family("age slope") + coefficients["performance age slope"].iat[0, 0] * is_performance_model
    )
    age_slopes += get_group_coefficients(coefficients["performance model age slope"], models.index)
    curves += np.outer(age_slopes, compute_centred_age_decades(AGE_KNOTS))
    curves += get_group_coefficients(coefficients["seller mix"], family)
    curves -= np.outer(mileage_slopes, REFERENCE_MILEAGE_BY_AGE)

    step_years = coefficients["family year"].columns.to_numpy(float)
    cumulative_steps = get_group_coefficients(coefficients["family year"], family).cumsum(axis=1)
    by_family = rows.groupby("family_key")
    mean_years, max_years = family.map(by_family["mean_year"].first()), family.map(by_family["year"].max())
    by_year = []
    for curve, first, last, mean in zip(cumulative_steps, models["first_year"], max_years, mean_years, strict=True):
        effects = np.interp([mean, *range(first, int(last) + 1)], step_years, curve, left=0)
        by_year.append((effects[1:] - effects[0]).round(DECIMALS).tolist())
    level = (
        get_group_coefficients(coefficients["family"], family)
        + get_group_coefficients(coefficients["performance model"], models.index)
        + coefficients["performance"].iat[0, 0] * is_performance_model
        + coefficients["price level"].iat[0, 0] * models["price_level"]
    )
    return {
        "level": level,
        "wear_per_100k": mileage_slopes * 100_000,
        "automatic": add_make_and_family("automatic"),
        **dict(zip(AGE_COLUMNS, curves.T, strict=True)),
        "by_year": by_year,
    }


def _build_model_fuels_table(
    rows: pd.DataFrame, models: pd.DataFrame, coefficients: Coefficients, mileage: ExpectedMileageModel
) -> pd.DataFrame:
    pairs = rows.drop_duplicates(["model_key", "fuel"]).sort_values(["model_key", "fuel"])
    keys = pairs["model_key"] + "|" + pairs["fuel"]

    def add_blocks(*names: str) -> np.ndarray:
        return np.sum([get_group_coefficients(coefficients[name], keys) for name in names], axis=0)

    is_small = pairs["mean_log_engine"] < np.log(SMALL_ENGINE_LITRES)
    engine_slopes = get_group_coefficients(coefficients["engine"], is_small) + add_blocks("model fuel engine")
    engine_slopes += get_group_coefficients(coefficients["fuel engine"], pairs["fuel"])
    return pd.DataFrame(
        {
            "model": models.index.get_indexer(pairs["model_key"]),
            "fuel": pairs["fuel"],
            "level": add_blocks("model fuel", "electric version"),
            "age_slope": add_blocks("model fuel age slope", "electric age slope"),
            "usual_automatic": pairs["mean_automatic"].round(2),
            "usual_engine": np.exp(pairs["mean_log_engine"]).round(2),
            "engine": engine_slopes.round(2),
            "mileage_times": mileage.compute_factor(pairs).round(2),
        }
    )


def _clip_variant_years(variants: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
    """Return `variants` within their models' years. One that was among the newest lasts as long as its model."""
    model = models.loc[variants["model_key"]].set_index(variants.index)
    first = np.maximum(variants["first_year"], model["first_year"])
    last = np.minimum(variants["last_year"], model["newest_year"])
    # A variant of the newest combustion models is current even where only the electric version has newer adverts.
    newest = last.groupby([variants["model_key"], variants["fuel"].eq("Electric")]).transform("max")
    is_current = (last >= model["newest_year"]) | ((last >= newest - 1) & (last > MIN_ON_SALE_YEAR))
    table = variants.drop(columns="model_key").assign(
        first_year=first.astype(int),
        last_year=last.astype("Int64").mask(is_current, model["last_year"]),
        share=variants["share"].round(2).clip(lower=0.01),
    )
    table.insert(0, "model", models.index.get_indexer(variants["model_key"]))
    return table[first <= last]
