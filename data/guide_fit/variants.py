"""Each model's expected mileage, and its mix of fuels, transmissions and engines in each year."""

import numpy as np
import pandas as pd

from data.guide_fit.adverts import ELECTRIC_SOURCES, LISTINGS_2020_SOURCE, MEANS_2022_SOURCE, MIN_ADVERTS
from data.guide_fit.ridge import build_design_block, solve_ridge
from leafsim.guide.price_index import AGE_KNOTS

VARIANT_COLUMNS = ["fuel", "transmission", "engine_size"]
YEAR_GROUP_COLUMNS = ["model_key", "fuel", "year"]
ANNUAL_WEIGHT_DECAY = 0.3  # an advert's weight for the variants of an adjacent year
MAX_ENGINE_GAP_YEARS = 3  # further than this from any advert, the engine size is unknown
LISTING_WEIGHT = 0.2  # the 2020 listings are numerous, and biased towards franchised dealers' stock
ELECTRIC_SOURCE_WEIGHT = 0.05  # these sources would overstate a model's electric share
MIN_VARIANT_FRACTION = 0.06  # of the adverts for a model, fuel and year
MIN_FUEL_FRACTION = 0.015  # of the adverts for a model and year; rarer fuels are mostly data errors
MAX_ADVERT_GAP_YEARS = 3  # after a longer gap, a variant is taken to have been off sale

DELIVERY_MILES = 1_000
PREMIUM_LOG_PRICE_THRESHOLD = np.log(2)  # twice the median price
MIN_MILEAGE_FACTOR = 0.25
MILEAGE_NOISE_STD = 0.45


class ExpectedMileageModel:
    """Mean mileage, as a curve by age multiplied by a factor for the make, model and fuel."""

    def __init__(self, rows: pd.DataFrame) -> None:
        """Fit to the open-market adverts in `rows`: franchised dealers select low mileages."""
        rows = rows[~rows["source"].isin([MEANS_2022_SOURCE, LISTINGS_2020_SOURCE])]
        rows = rows[~rows["source"].str.contains("approved")]
        basis = build_hat_basis(AGE_KNOTS, rows["age"])
        self.mileage_by_age = np.maximum(np.linalg.lstsq(basis, rows["mileage"])[0], DELIVERY_MILES)
        excess = (rows["mileage"] / (basis @ self.mileage_by_age)).clip(upper=3) - 1
        blocks = {
            "fuel": build_design_block(rows["fuel"], 0.2),
            "make": build_design_block(rows["make"], 0.1),
            "model_key": build_design_block(rows["model_key"], 0.1),
            "premium": build_design_block(rows["fuel"], 0.3, _compute_premium_covariate(rows)),
        }
        solution = solve_ridge(blocks, excess.to_numpy(), np.full(len(rows), MILEAGE_NOISE_STD))
        self._coefficients = {name: table["value"] for name, table in solution.coefficients.items()}

    def compute_factor(self, rows: pd.DataFrame) -> pd.Series:
        """Return each row's expected mileage as a multiple of `mileage_by_age`."""
        excess = sum(rows[name].map(self._coefficients[name]).fillna(0) for name in ("fuel", "make", "model_key"))
        excess += rows["fuel"].map(self._coefficients["premium"]).fillna(0) * _compute_premium_covariate(rows)
        return np.maximum(1 + excess, MIN_MILEAGE_FACTOR)

    def predict(self, rows: pd.DataFrame) -> pd.Series:
        """Return each row's expected mileage."""
        return self.compute_factor(rows) * np.interp(rows["age"], AGE_KNOTS, self.mileage_by_age)


def build_hat_basis(knots: np.ndarray, values: pd.Series) -> pd.DataFrame:
    """Return the linear B-spline basis at `values`, with one column per knot."""
    return pd.DataFrame({knot: np.interp(values, knots, knots == knot) for knot in knots}, index=values.index)


def compute_variant_shares(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the share of each transmission and engine size by model, fuel and year, smoothed over nearby years.

    An engine size or a transmission with fewer than MIN_ADVERTS adverts for its model and fuel is treated as blank.
    """
    adverts = rows.loc[rows["transmission"].notna(), ["source", "model_key", "year", *VARIANT_COLUMNS]]
    adverts["engine_size"] = adverts["engine_size"].round(1)
    for columns in (VARIANT_COLUMNS, ["fuel", "transmission"]):
        support = adverts.groupby(["model_key", *columns])["year"].transform("size")
        adverts[columns[-1]] = adverts[columns[-1]].where(support >= MIN_ADVERTS)
    adverts = adverts.assign(weight=_compute_source_weights(adverts)).dropna(subset="transmission")
    observed = adverts.groupby(["model_key", "year", *VARIANT_COLUMNS], dropna=False)["weight"].sum().reset_index()
    pairs = rows[YEAR_GROUP_COLUMNS].drop_duplicates()
    pairs = pairs.merge(observed, on=["model_key", "fuel"], suffixes=("", "_observed"))
    gap = (pairs["year"] - pairs["year_observed"]).abs()
    pairs["weight"] *= ANNUAL_WEIGHT_DECAY**gap
    pairs["engine_size"] = pairs["engine_size"].where(gap <= MAX_ENGINE_GAP_YEARS)
    # An advert without an engine size counts only where no advert has one.
    has_engine_sizes = pairs.groupby(YEAR_GROUP_COLUMNS)["engine_size"].transform("count") > 0
    pairs = pairs[pairs["engine_size"].notna() | ~has_engine_sizes]
    shares = pairs.groupby(["model_key", "year", *VARIANT_COLUMNS], dropna=False)["weight"].sum().reset_index()
    return shares.assign(share=shares["weight"] / shares.groupby(YEAR_GROUP_COLUMNS)["weight"].transform("sum"))


def compute_expected_specs(rows: pd.DataFrame, shares: pd.DataFrame) -> pd.DataFrame:
    """Return, for each row's model, fuel and year, the fraction of automatics and the mean log engine size."""
    weighted = shares.assign(
        automatic=shares["share"] * shares["transmission"].eq("Automatic"),
        log_engine=shares["share"] * np.log(shares["engine_size"]),
    )
    means = weighted.groupby(YEAR_GROUP_COLUMNS)[["automatic", "log_engine"]].sum(min_count=1)
    return rows[YEAR_GROUP_COLUMNS].join(means, on=YEAR_GROUP_COLUMNS)[["automatic", "log_engine"]]


def build_variants_table(rows: pd.DataFrame, shares: pd.DataFrame) -> pd.DataFrame:
    """Return each variant's runs of years, and its mean share of its model's adverts in them."""
    weights = rows["distinct_adverts"] * _compute_source_weights(rows)
    fuels = rows.assign(weight=weights).groupby(YEAR_GROUP_COLUMNS)[["weight", "distinct_adverts"]].sum().reset_index()
    fuels["fuel_share"] = fuels["weight"] / fuels.groupby(["model_key", "year"])["weight"].transform("sum")
    fuel_counts = fuels.groupby(["model_key", "fuel"])["distinct_adverts"].transform("sum")
    is_primary = fuel_counts == fuel_counts.groupby(fuels["model_key"]).transform("max")
    fuels = fuels[(fuels["fuel_share"] >= MIN_FUEL_FRACTION) & ((fuel_counts >= MIN_ADVERTS) | is_primary)]

    table = fuels.merge(shares, on=YEAR_GROUP_COLUMNS, how="left").fillna({"share": 1.0})
    table = table[table["share"] >= MIN_VARIANT_FRACTION].sort_values("year")
    is_plug_in = table["fuel"].isin(["Electric", "Plug-in Hybrid"])
    table["transmission"] = table["transmission"].mask(is_plug_in, "Automatic")
    table["share"] *= table["fuel_share"]
    keys = ["model_key", *VARIANT_COLUMNS]
    follows_gap = table.groupby(keys, dropna=False)["year"].diff() > MAX_ADVERT_GAP_YEARS
    table["run"] = follows_gap.groupby([table[name] for name in keys], dropna=False).cumsum()
    runs = table.groupby([*keys, "run"], dropna=False).agg(
        first_year=("year", "min"), last_year=("year", "max"), share=("share", "sum")
    )
    runs["share"] /= runs["last_year"] - runs["first_year"] + 1
    return runs.reset_index().drop(columns="run")


def _compute_source_weights(rows: pd.DataFrame) -> np.ndarray:
    weights = {LISTINGS_2020_SOURCE: LISTING_WEIGHT} | dict.fromkeys(ELECTRIC_SOURCES, ELECTRIC_SOURCE_WEIGHT)
    return rows["source"].map(weights).fillna(1).to_numpy(float)


def _compute_premium_covariate(rows: pd.DataFrame) -> pd.Series:
    """Return the log price above PREMIUM_LOG_PRICE_THRESHOLD: the most expensive models are driven least."""
    return (rows["price_level"] - PREMIUM_LOG_PRICE_THRESHOLD).clip(lower=0)
