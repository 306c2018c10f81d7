"""One hierarchical ridge regression of log price on all sources.

The vehicle blocks describe today's prices, and the date blocks give the price index: both are shipped. The drift and
source blocks are nuisance parameters, and are discarded. Priors are standard deviations in log price.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import norm

from data.guide_fit.adverts import (
    ELECTRIC_SOURCES,
    LISTINGS_2020_SOURCE,
    MEANS_2022_SOURCE,
    MIN_ADVERTS,
    MIN_RECENT_DECIMAL_YEAR,
    MIN_VALIDATION_DECIMAL_YEAR,
    TRUNCATED_SOURCES,
    compute_weighted_group_mean,
)
from data.guide_fit.ridge import DesignBlock, ReweightedRidge, build_design_block
from data.guide_fit.trims import compute_trim_effects, fit_trim_tables
from data.guide_fit.variants import YEAR_GROUP_COLUMNS, ExpectedMileageModel, build_hat_basis, compute_expected_specs
from leafsim.guide.price_index import AGE_KNOTS, REFERENCE_AGE_YEARS
from leafsim.guide.prices import MAX_LOG_ENGINE_RATIO, MILEAGE_KNOTS, compute_centred_age_decades
from leafsim.guide.tables import Tables

# The knots of the index's deviations. The 2023 sources have levels of their own, so they date only the fuels' moves.
INDEX_DATES = np.array([2020.5, 2022.8, 2023.65, 2024.9, 2026.55])
MARKET_WIDE_INDEX_DATES = np.delete(INDEX_DATES, 2)
# The prior of each fuel's drift from petrol between two knots.
FUEL_DRIFT_STD = {"Petrol": 0.0, "Diesel": 0.04, "Hybrid": 0.04, "Plug-in Hybrid": 0.12, "Electric": 0.25}
# The prior of the market's drift from the official index over the last interval. It is narrow because few of the latest
# adverts are of mainstream vehicles, and the rest must not move those.
LATEST_DRIFT_STD = 0.012
DRIFT_BOUNDARIES = (2022.0, 2025.5)  # each make and model takes one random-walk step at each of these dates
TRANSMISSION_AGE_KNOTS = np.array([0.0, 7.0, 14.0])
SMALL_ENGINE_LITRES = 1.5  # below this, a smaller engine is often the newer and more expensive one
MAX_DRIFT_AGE_YEARS = 10  # too few recent adverts are older for the index's age trend to be extended
REFERENCE_MILEAGE_BY_AGE = np.minimum(AGE_KNOTS * 8_000, 100_000)  # a model's own mileage slope is centred here
REFERENCE_DEPRECIATION_PER_MILE = 0.1 / 20_000  # log price; the unit of a model's own mileage slope
# Per source, model, fuel and year. The caps save time, and keep the largest sources from setting shared coefficients.
MAX_OLD_ADVERTS_PER_CELL, MAX_RECENT_ADVERTS_PER_CELL = 8, 60
DIFFUSE_PRIOR_STD = 10.0
NOISE_STD_INTERCEPT, NOISE_STD_PER_YEAR = 0.07, 0.011  # between adverts for vehicles with the same attributes
AGGREGATE_NOISE_MULTIPLIER = 1.4  # the vehicles within a mean also differ in mileage and variant
MIN_AGGREGATE_NOISE_STD = 0.025  # a mean's mileage is only an estimate, however many adverts it has
SELLER_MIX_WEIGHT = 0.5  # the sources overrepresent approved stock, so they count equally with the open market
SELLER_MIX_PSEUDOCOUNT = 15
MIN_SPECIALIST_MAKE_ADVERTS = 1_000  # a make with this many approved adverts is rightly priced from them
_LEAKAGE_TOLERANCE = 1e-3
IRLS_ITERATIONS = 4
TRIM_ITERATION = 1  # the trim effects are fitted to this iteration's residuals, and are an offset in the later ones
OUTLIER_Z_THRESHOLD = 2.0  # a row with a larger standardized residual is downweighted


def build_ramp_basis(knots: np.ndarray, values: pd.Series, start: float | pd.Series = 0.0) -> pd.DataFrame:
    """Return one column per knot interval: the signed fraction of it that lies between `start` and the value."""
    columns = {
        high: (np.clip(values, low, high) - np.clip(start, low, high)) / (high - low) for low, high in pairwise(knots)
    }
    return pd.DataFrame(columns, index=values.index)


def prepare_training_rows(rows: pd.DataFrame, mileage: ExpectedMileageModel, shares: pd.DataFrame) -> pd.DataFrame:
    """Return a capped sample of `rows`, with missing covariates imputed and each model's reference values added."""
    shuffled = rows.sample(frac=1, random_state=0)
    is_recent = shuffled["when"] >= MIN_VALIDATION_DECIMAL_YEAR
    caps = np.where(is_recent, MAX_RECENT_ADVERTS_PER_CELL, MAX_OLD_ADVERTS_PER_CELL)
    rows = shuffled[shuffled.groupby(["source", *YEAR_GROUP_COLUMNS]).cumcount() < caps].sort_index()
    expected = compute_expected_specs(rows, shares)
    rows = rows.assign(
        mileage=rows["mileage"].fillna(mileage.predict(rows)),
        automatic=rows["transmission"].map({"Automatic": 1.0, "Manual": 0.0}).fillna(expected["automatic"]),
        log_engine=np.log(rows["engine_size"]).fillna(expected["log_engine"]),
    )
    for name, observed in (("automatic", "transmission"), ("log_engine", "engine_size")):
        has_support = rows.groupby(["model_key", "fuel"])[observed].transform("count") >= MIN_ADVERTS
        rows[f"mean_{name}"] = compute_weighted_group_mean(rows, name, ["model_key", "fuel"]).where(has_support)
    rows["mean_year"] = compute_weighted_group_mean(rows, "year", ["family_key"]).round()
    return rows.reset_index(drop=True)


def fit_price_coefficients(
    rows: pd.DataFrame, official_log_index: np.ndarray, models: pd.DataFrame
) -> tuple[dict[str, pd.DataFrame], Tables]:
    """Return each block's coefficients and the trim tables, by iteratively reweighted least squares with backfitting.

    `official_log_index` has one value per row, and `models` is indexed by model key.
    """
    vehicle_blocks, source_blocks = _build_vehicle_blocks(rows), _build_source_blocks(rows)
    blocks = vehicle_blocks | _build_date_blocks(rows) | _build_drift_blocks(rows) | source_blocks
    advert_std = NOISE_STD_INTERCEPT + NOISE_STD_PER_YEAR * rows["age"].clip(0, AGE_KNOTS[-1]).to_numpy()
    is_mean = rows["source"].eq(MEANS_2022_SOURCE).to_numpy()
    counts = np.maximum(rows["distinct_adverts"].to_numpy(), 1)
    within_variance = (AGGREGATE_NOISE_MULTIPLIER * advert_std) ** 2
    jensen_gap = np.where(is_mean, within_variance / 2 * (1 - 1 / counts), 0)  # log of a mean, less the mean of logs
    observed = np.log(rows["price"].to_numpy()) - official_log_index - jensen_gap
    base_std = np.where(is_mean, np.sqrt(within_variance / counts + MIN_AGGREGATE_NOISE_STD**2), advert_std)
    is_truncated = rows["source"].isin(TRUNCATED_SOURCES).to_numpy()
    ceiling = np.log(rows.groupby("source")["price"].transform("max").to_numpy()) - official_log_index

    target, noise_std, trim_effects = observed, base_std, np.zeros(len(rows))
    trim_tables: Tables = {}
    ridge = ReweightedRidge(blocks, base_std)
    for iteration in range(IRLS_ITERATIONS):
        solution = ridge.solve(target - trim_effects, noise_std)
        z_scores = np.abs(target - trim_effects - solution.fitted_values) / base_std
        noise_std = base_std * np.maximum(z_scores / OUTLIER_Z_THRESHOLD, 1)
        # The inverse Mills ratio corrects for the adverts that a truncated source leaves out.
        headroom = np.maximum((ceiling - solution.fitted_values - trim_effects) / advert_std, -OUTLIER_Z_THRESHOLD)
        target = observed + np.where(is_truncated, advert_std * norm.pdf(headroom) / norm.cdf(headroom), 0)
        if iteration == TRIM_ITERATION:
            trim_std = np.sqrt(base_std * noise_std)  # downweights less, since an outlier may be an expensive trim
            trim_tables = fit_trim_tables(rows, target - solution.fitted_values, trim_std, models)
            trim_effects = compute_trim_effects(rows, trim_tables, models)

    # Shared coefficients let specialist stock move mainstream prices. A fit without that stock measures the leakage.
    is_specialist = (rows["source"].str.contains("approved") | rows["source"].isin(ELECTRIC_SOURCES)).to_numpy()
    open_market = ridge.solve(target - trim_effects, np.where(is_specialist, np.inf, noise_std), _LEAKAGE_TOLERANCE)
    leakage = _estimate_leakage(
        rows, is_specialist, solution.predict(vehicle_blocks) - open_market.predict(vehicle_blocks)
    )
    row_leakage = np.interp(rows["age"], AGE_KNOTS, leakage) * rows["fuel"].ne("Electric").to_numpy()
    seller_mix = _estimate_seller_mix(
        rows, SELLER_MIX_WEIGHT * solution.predict(source_blocks) + is_specialist * row_leakage
    )
    return solution.coefficients | {"seller mix": seller_mix, "leakage": pd.DataFrame([leakage])}, trim_tables


def compute_age_covariate(rows: pd.DataFrame, max_age: float = AGE_KNOTS[-1]) -> pd.Series:
    """Return `compute_centred_age_decades` for each of `rows`."""
    return pd.Series(compute_centred_age_decades(rows["age"], max_age), rows.index)


def _estimate_leakage(rows: pd.DataFrame, is_specialist: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """Return the mean of `differences` at each age knot, over the combustion vehicles of mainstream makes."""
    specialist_counts = pd.Series(is_specialist & rows["fuel"].ne("Electric")).groupby(rows["make"]).transform("sum")
    is_mainstream = rows["fuel"].isin(["Petrol", "Diesel"]) & (specialist_counts < MIN_SPECIALIST_MAKE_ADVERTS)
    is_mainstream &= rows["when"] >= INDEX_DATES[1] + 0.1
    weights = build_hat_basis(AGE_KNOTS, rows["age"][is_mainstream]).to_numpy()
    return differences[is_mainstream] @ weights / weights.sum(axis=0)


def _estimate_seller_mix(rows: pd.DataFrame, seller_effects: np.ndarray) -> pd.DataFrame:
    """Return, by family and age knot, the part of its recent sellers' price levels that its price includes.

    Young BMWs are mostly sold as approved stock, so their usual asking price lies above an independent dealer's. The
    adjustment stays within the families and ages that those sellers advertise.
    """
    is_recent = (rows["when"] >= MIN_RECENT_DECIMAL_YEAR).to_numpy()
    weights, families = build_hat_basis(AGE_KNOTS, rows["age"][is_recent]), rows["family_key"][is_recent]
    totals = weights.mul(seller_effects[is_recent], axis=0).groupby(families).sum()
    return totals / (weights.groupby(families).sum() + SELLER_MIX_PSEUDOCOUNT)


def _build_vehicle_blocks(rows: pd.DataFrame) -> dict[str, DesignBlock]:
    block, all_rows = build_design_block, pd.Series("all", index=rows.index)
    make, family, fuel = rows["make"], rows["family_key"], rows["fuel"]
    model_fuel = rows["model_key"] + "|" + fuel
    performance_model = rows["model_key"].where(rows["model"] != rows["family"])
    age_ramps, decades = build_ramp_basis(AGE_KNOTS, rows["age"], REFERENCE_AGE_YEARS), compute_age_covariate(rows)
    years = np.arange(rows["year"].min(), rows["year"].max() + 1)
    excess_mileage, automatic = _compute_excess_mileage_covariate(rows), _compute_centred_automatic(rows)
    engine = (rows["log_engine"] - rows["mean_log_engine"]).fillna(0).clip(-MAX_LOG_ENGINE_RATIO, MAX_LOG_ENGINE_RATIO)
    is_electric = fuel.eq("Electric")
    # An electric version may share little but its name with the rest of its model.
    electric_version = model_fuel.where(is_electric & ~is_electric.groupby(rows["model_key"]).transform("all"))
    return {
        "level": block(all_rows, DIFFUSE_PRIOR_STD),
        "make": block(make, 0.6),
        "family": block(family, 0.4),
        "performance": block(all_rows.where(performance_model.notna()), 0.3),
        "performance model": block(performance_model, 0.2),
        "performance age slope": block(all_rows.where(performance_model.notna()), 0.1, decades),
        "performance model age slope": block(performance_model, 0.15, decades),
        "price level": block(all_rows.where(rows["when"] > INDEX_DATES[1] + 0.1), 0.05, rows["price_level"]),
        "fuel": block(fuel, 0.2),
        "model fuel": block(model_fuel, 0.06),
        "electric version": block(electric_version, 0.2),
        "age": block(all_rows, 1.0, age_ramps),
        "fuel age": block(fuel, 0.04, age_ramps),
        "make age": block(make, 0.03, age_ramps),
        "family age": block(family, 0.025, age_ramps),
        "make age slope": block(make, 0.15, decades),
        "family age slope": block(family, 0.12, decades),
        "model fuel age slope": block(model_fuel, 0.05, decades),
        "electric age slope": block(model_fuel.where(is_electric), 0.25, decades),
        "family year": block(family, 0.04, build_ramp_basis(years, rows["year"], rows["mean_year"])),
        "mileage": block(all_rows, 1.0, build_ramp_basis(MILEAGE_KNOTS, rows["mileage"])),
        "make mileage": block(make, 0.15, excess_mileage),
        "family mileage": block(family, 0.12, excess_mileage),
        "automatic": block(all_rows, 0.2, build_hat_basis(TRANSMISSION_AGE_KNOTS, rows["age"]).mul(automatic, axis=0)),
        "make automatic": block(make, 0.03, automatic),
        "family automatic": block(family, 0.04, automatic),
        "engine": block(rows["mean_log_engine"].lt(np.log(SMALL_ENGINE_LITRES)), 0.5, engine),
        "fuel engine": block(fuel, 0.1, engine),
        "model fuel engine": block(model_fuel, 0.2, engine),
    }


def _build_date_blocks(rows: pd.DataFrame) -> dict[str, DesignBlock]:
    """Return the blocks for deviations from the official index at earlier dates, relative to the latest knot."""
    block, all_rows = build_design_block, pd.Series("all", index=rows.index)
    age_ramps = build_ramp_basis(AGE_KNOTS, rows["age"], REFERENCE_AGE_YEARS)
    decades = compute_age_covariate(rows, MAX_DRIFT_AGE_YEARS)
    other_fuel, drift_std = rows["fuel"].where(rows["fuel"] != "Petrol"), rows["fuel"].map(FUEL_DRIFT_STD)
    blocks = {}
    for date, ramp in build_ramp_basis(MARKET_WIDE_INDEX_DATES, rows["when"], INDEX_DATES[-1]).items():
        is_latest = date == INDEX_DATES[-1]
        blocks[f"level {date}"] = block(all_rows, LATEST_DRIFT_STD if is_latest else DIFFUSE_PRIOR_STD, ramp)
        blocks[f"age {date}"] = block(all_rows, LATEST_DRIFT_STD if is_latest else 0.05, age_ramps.mul(ramp, axis=0))
        blocks[f"age slope {date}"] = block(all_rows, LATEST_DRIFT_STD if is_latest else 0.2, decades * ramp)
    for date, ramp in build_ramp_basis(INDEX_DATES, rows["when"], INDEX_DATES[-1]).items():
        blocks[f"fuel {date}"] = block(other_fuel, 1.0, drift_std * ramp)
        blocks[f"fuel age slope {date}"] = block(other_fuel, 0.5, drift_std * decades * ramp)
    return blocks


def _build_drift_blocks(rows: pd.DataFrame) -> dict[str, DesignBlock]:
    """Return the blocks by which a make or model stood apart from its price today, before each boundary."""
    blocks: dict[str, DesignBlock] = {}
    decades = compute_age_covariate(rows)
    is_plug_in = rows["fuel"].isin(["Plug-in Hybrid", "Electric"])
    for date in DRIFT_BOUNDARIES:
        make, family = (rows[name].where(rows["when"] < date) for name in ("make", "family_key"))
        model_fuel = (rows["model_key"] + "|" + rows["fuel"]).where(rows["when"] < date)
        blocks |= {
            f"make drift {date}": build_design_block(make, 0.035),
            f"make age drift {date}": build_design_block(make, 0.06, decades),
            f"family drift {date}": build_design_block(family, 0.04),
            f"family age drift {date}": build_design_block(family, 0.06, decades),
            f"model fuel drift {date}": build_design_block(model_fuel, 0.02, np.where(is_plug_in, 5, 1)),
            # Expensive plug-in vehicles fell furthest, which must not raise the cheap end of the market.
            f"plug-in price level drift {date}": build_design_block(
                rows["fuel"].where(is_plug_in & make.notna()), 0.2, rows["price_level"]
            ),
            f"mileage drift {date}": build_design_block(
                rows["fuel"].where(make.notna()), 0.15, _compute_excess_mileage_covariate(rows)
            ),
        }
    return blocks


def _build_source_blocks(rows: pd.DataFrame) -> dict[str, DesignBlock]:
    """Return the blocks for each source's own price level, so that no seller's level passes to other vehicles."""
    block, source, decades = build_design_block, rows["source"], compute_age_covariate(rows)
    # The listings and the means define the index at their dates, so they have no level of their own.
    levelled_source = source.where(~source.isin([LISTINGS_2020_SOURCE, MEANS_2022_SOURCE]))
    # The earlier samples were not drawn to be representative.
    prior_scale = np.where(rows["when"] >= MIN_VALIDATION_DECIMAL_YEAR, 1, 2.5)
    approved = pd.Series("all", rows.index).where(source.str.contains("approved"))
    age_ramps = build_ramp_basis(AGE_KNOTS, rows["age"], REFERENCE_AGE_YEARS)
    earlier_source = levelled_source.where(rows["when"] < MIN_VALIDATION_DECIMAL_YEAR)
    return {
        # The wide priors keep approved stock from informing the market's level at any age.
        "approved": block(approved, 0.5),
        "approved price level": block(approved, 0.15, rows["price_level"]),
        "approved age": block(approved, 0.1, age_ramps),
        "source age": block(earlier_source, 0.05, age_ramps),
        "source": block(levelled_source, 0.04, prior_scale),
        "source age slope": block(levelled_source, 0.04, prior_scale * decades),
        "source price level": block(source.where(source != MEANS_2022_SOURCE), 0.04, rows["price_level"]),
        "source make": block(source + rows["make"], 0.015),
        "source family": block(source + rows["family_key"], 0.02),
        "source cell": block(rows.groupby(["source", *YEAR_GROUP_COLUMNS]).ngroup(), 0.025),
        "source mileage": block(
            source.where(source != MEANS_2022_SOURCE), 0.1, _compute_excess_mileage_covariate(rows)
        ),
        "source automatic": block(source, 0.03, _compute_centred_automatic(rows)),
    }


def _compute_excess_mileage_covariate(rows: pd.DataFrame) -> pd.Series:
    reference = np.interp(rows["age"], AGE_KNOTS, REFERENCE_MILEAGE_BY_AGE)
    return (rows["mileage"] - reference) * REFERENCE_DEPRECIATION_PER_MILE


def _compute_centred_automatic(rows: pd.DataFrame) -> pd.Series:
    return (rows["automatic"] - rows["mean_automatic"]).fillna(0)
