"""Read every source into one table, under the guide's model names.

A row is one advert or, for October 2022, the mean of `adverts` of them. `family` is the model without a performance
badge, and `model_key` and `family_key` prefix those with the make. `written_make` and `written_model` are the source's.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from data.guide_fit.catalogue import (
    ADDITIONAL_MODELS,
    CROSS_MAKE_ALIASES,
    ELECTRIC_MODEL_NAMES,
    EXCLUDED_MODEL_NAMES,
    MODEL_ALIASES,
    PERFORMANCE_ENGINES,
    canonicalize_make,
    canonicalize_model,
)
from leafsim.guide.name_matching import ModelNameMatcher
from leafsim.guide.price_index import FUELS, compute_age, parse_decimal_year
from leafsim.vehicles.names import canonicalize_name, split_leading_make
from leafsim.vehicles.titles import parse_specs

LISTINGS_2020_SOURCE = "listings-2020"
DERIVATIVES_2020_SOURCE = "autotrader-2020"
MEANS_2022_SOURCE = "means-2022"
ADVERTS_2023_SOURCE = "autotrader-2023"
EXCHANGE_AND_MART_SOURCE = "exchange-and-mart-2023"
# For sources without a reliable date per advert.
SOURCE_DATES = {
    DERIVATIVES_2020_SOURCE: "2020-07-01",
    LISTINGS_2020_SOURCE: "2020-07-01",
    MEANS_2022_SOURCE: "2022-10-19",
    EXCHANGE_AND_MART_SOURCE: "2023-08-15",
    ADVERTS_2023_SOURCE: "2023-10-01",
}
SELLER_LABELS = {
    LISTINGS_2020_SOURCE: "UK listings",
    "aacars": "AA Cars",
    "aa-cars": "AA Cars",
    "autotrader": "Auto Trader",
    "autotrader-mini-hatch": "Auto Trader",
    "bmw-approved": "BMW approved used",
    "exchange-and-mart": "Exchange & Mart",
    "ferrari-approved": "Ferrari approved used",
    "ford-approved": "Ford approved used",
    "four-small-sources": "Small dealers and sites",
    "honda-approved": "Honda approved used",
    "mini-approved": "Mini approved used",
    "seven-independents": "Independent dealers",
}
TRUNCATED_SOURCES = ("carwow-2024", "honda-approved-2026")  # collected cheapest first, up to a maximum price
ELECTRIC_SOURCES = ("carwow-2026", "cinch-2026")  # only their electric vehicles were collected
MIN_VALIDATION_DECIMAL_YEAR = 2024.0
MIN_RECENT_DECIMAL_YEAR = 2025.0

MIN_YEAR = 1998  # older vehicles are priced as classics, by condition
PRICE_RANGE = (400, 400_000)
MAX_MILES = 250_000
ENGINE_RANGE_LITRES = (0.6, 7.0)
APPROXIMATE_ANNUAL_DEPRECIATION = 0.13  # log price
MIN_ADVERTS = 5  # for a model, a group or any other shipped statistic
MIN_MEANS_ADVERTS = 10  # the means count most adverts twice

_LISTING_FILE_STEMS = ("audi", "bmw", "ford", "hyundi", "merc", "skoda", "toyota", "vauxhall", "vw")
_NON_PLUG_IN_HYBRID_MAKES = ("Toyota", "Hyundai", "Ford")  # the listings' other hybrids are nearly all plug-ins
# Sites do not distinguish the last two reliably.
_CANONICAL_TRANSMISSIONS = {"Manual": "Manual", "Automatic": "Automatic", "Semi-Auto": "Automatic"}
_TALL_BODIES = ("SUV", "MPV")
_MIN_IDENTIFYING_MILEAGE = 1_000
_COLUMNS = "source advert_date make model trim year mileage fuel transmission engine_size body price adverts"


def read_sources(directory: Path) -> pd.DataFrame:
    """Return the rows of all sources in `directory`. `model` is blank where a name matches no known model."""
    recent = directory / "uk-recent"
    dated_paths = [*recent.glob("adverts-20??-??.csv"), *(directory / "uk-adverts").glob("*.csv")]
    tables = [
        _read_means_2022(recent),
        _read_listings_2020(directory / "uk"),
        _read_derivatives_2020(recent),
        _read_adverts_2023(recent),
        *map(_read_dated_adverts, sorted(dated_paths)),
    ]
    rows = pd.concat(tables, ignore_index=True)[_COLUMNS.split()].dropna(subset=["make", "model", "year", "price"])
    rows = rows.assign(
        adverts=rows["adverts"].fillna(1), advert_date=rows["source"].map(SOURCE_DATES).fillna(rows["advert_date"])
    )
    rows["when"] = rows["advert_date"].map({day: parse_decimal_year(day) for day in rows["advert_date"].unique()})
    rows["age"] = compute_age(rows["year"], rows["when"])
    rows = _infer_performance_models(_canonicalize_names(_canonicalize_specs(rows)))
    return _drop_repeated_adverts(_harmonize_bodies(rows)).reset_index(drop=True)


def build_name_matcher(sources: pd.DataFrame) -> ModelNameMatcher:
    """Return a matcher for the models of the October 2022 means and ADDITIONAL_MODELS."""
    means = sources[sources["source"] == MEANS_2022_SOURCE]
    additional = [(make, model) for make, models in ADDITIONAL_MODELS.items() for model in models.split(", ")]
    return ModelNameMatcher([*zip(means["written_make"], means["written_model"], strict=True), *additional])


def select_training_rows(sources: pd.DataFrame) -> pd.DataFrame:
    """Return the plausible rows of models with enough adverts, and copies of them under each alias.

    `price_level` is the model's age-adjusted mean log price, relative to the median row.
    """
    is_mean = sources["source"].eq(MEANS_2022_SOURCE)
    rows = sources[
        sources["model"].notna()
        & sources["year"].between(MIN_YEAR, sources["when"])
        & sources["price"].between(*PRICE_RANGE)
        & sources["fuel"].isin(FUELS)
        & (sources["mileage"].between(0, MAX_MILES) | is_mean)
    ]
    rows = _append_alias_rows(rows)
    rows["model_key"], rows["family_key"] = rows["make"] + "|" + rows["model"], rows["make"] + "|" + rows["family"]
    repeats = np.where(rows["source"] == MEANS_2022_SOURCE, MIN_MEANS_ADVERTS / MIN_ADVERTS, 1)
    rows["distinct_adverts"] = rows["adverts"] / repeats
    rows = rows[rows.groupby("model_key")["distinct_adverts"].transform("sum") >= MIN_ADVERTS].reset_index(drop=True)
    rows["price_level"] = np.log(rows["price"]) + APPROXIMATE_ANNUAL_DEPRECIATION * rows["age"]
    model_means = compute_weighted_group_mean(rows, "price_level", ["model_key"])
    return rows.assign(price_level=model_means - rows["price_level"].median())


def compute_weighted_group_mean(rows: pd.DataFrame, column: str, by: list[str]) -> pd.Series:
    """Return, for each row, the mean of `column` over its group, weighted by the number of adverts."""
    weights = rows["adverts"].where(rows[column].notna())
    totals = pd.DataFrame({"value": rows[column] * weights, "weight": weights})
    totals = totals.groupby([rows[name] for name in by]).transform("sum")
    return totals["value"] / totals["weight"]


def get_seller_label(source: str) -> str:
    """Return the display name of the seller of `source`, which is a seller's key followed by a year."""
    seller = source.rpartition("-")[0]
    return SELLER_LABELS.get(source) or SELLER_LABELS.get(seller) or seller.title()


def _canonicalize_specs(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with canonical specs. The derivative fills blanks, and tells mild from plug-in hybrids."""
    for name in ("fuel", "transmission"):
        rows[name] = rows[name].map({text: canonicalize_name(name, text) for text in rows[name].dropna().unique()})
    rows["transmission"] = rows["transmission"].map(_CANONICAL_TRANSMISSIONS)
    rows["body"] = rows["body"].map({text: parse_specs("", text).body for text in rows["body"].dropna().unique()})
    titled = rows[rows["trim"].notna()]
    titles = (titled["model"] + " " + titled["trim"]).where(titled["model"] != titled["trim"], titled["trim"])
    specs = pd.DataFrame(list(map(parse_specs, titled["make"], titles, strict=True)), titled.index).reindex(rows.index)
    is_refined = rows["fuel"].eq("Hybrid") & (specs["fuel"].eq("Plug-in Hybrid") | specs["is_mild_hybrid"].eq(True))
    # A few adverts in the electric sources are of mild hybrids, as their engine size shows.
    is_refined |= rows["fuel"].eq("Electric") & specs["engine_size"].notna()
    rows["fuel"] = rows["fuel"].mask(is_refined & specs["fuel"].notna(), specs["fuel"])
    for name in ("fuel", "transmission", "engine_size"):
        rows[name] = rows[name].fillna(specs[name]).infer_objects()
    rows["body"] = specs["body"].fillna(rows["body"])
    is_electric = rows["fuel"].eq("Electric")
    rows["battery_kwh"] = specs["battery_kwh"].astype(float).where(is_electric)
    rows["engine_size"] = rows["engine_size"].where(rows["engine_size"].between(*ENGINE_RANGE_LITRES) & ~is_electric)
    rows["transmission"] = rows["transmission"].mask(is_electric, "Automatic")
    return rows


def _canonicalize_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` under the names that the guide resolves at run time, with electric versions under their own."""
    rows = rows.rename(columns={"make": "written_make", "model": "written_model"})
    matcher = build_name_matcher(rows)
    written = rows[["written_make", "written_model", "trim"]].drop_duplicates()
    names = []
    for make, model, trim in written.itertuples(index=False):
        match = matcher.match_submodel(make, model, trim) if isinstance(trim, str) and trim != model else None
        match = match or matcher.match_name(make, model)
        names.append((match.make, match.full_model, match.model) if match else (canonicalize_make(make), None, None))
    written[["make", "model", "family"]] = names
    rows = rows.merge(written, how="left")
    electric = rows[rows["fuel"] == "Electric"]
    pairs = zip(electric["make"], electric["model"], strict=True)
    renamed = pd.Series([ELECTRIC_MODEL_NAMES.get(make, {}).get(model) for make, model in pairs], electric.index)
    renamed = renamed.dropna()
    rows.loc[renamed.index, "model"] = rows.loc[renamed.index, "family"] = renamed
    return rows


def _infer_performance_models(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the badges of PERFORMANCE_ENGINES, and `has_inferred_badge`."""
    rows["has_inferred_badge"] = False
    candidates = rows[rows["trim"].isna() & rows["fuel"].eq("Petrol")]
    for make, family, badge, litres, first_year, last_year in PERFORMANCE_ENGINES:
        matches = candidates[candidates["make"].eq(make) & candidates["model"].eq(family)]
        matches = matches[matches["engine_size"].round(1).eq(litres) & matches["year"].between(first_year, last_year)]
        rows.loc[matches.index, ["model", "has_inferred_badge"]] = f"{family} {badge}", True
    return rows


def _harmonize_bodies(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with one name for a model's tall body, which sellers also call a hatchback or an estate."""
    counts = rows.groupby(["make", "family", "body"]).size().sort_values(kind="stable").reset_index()
    modes = counts.groupby(["make", "family"])["body"].last().rename("mode")
    mode = rows[["make", "family"]].join(modes, on=["make", "family"])["mode"]
    is_synonym = rows["body"].isin(_TALL_BODIES) | (
        mode.isin(_TALL_BODIES) & rows["body"].isin(["Hatchback", "Estate", "Saloon"])
    )
    return rows.assign(body=rows["body"].mask(is_synonym, mode))


def _drop_repeated_adverts(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one row of a vehicle advertised more than once in a year, so that no fold is tested on its training rows."""
    key = rows[["make", "family", "year", "mileage", "fuel"]].assign(advert_year=np.floor(rows["when"]))
    is_identifying = (rows["mileage"] >= _MIN_IDENTIFYING_MILEAGE) & (rows["mileage"] % 100 != 0)
    # Two vehicles of a popular model may share a mileage by chance, so the prices must be close too.
    key["price_band"] = (np.log(rows["price"].clip(lower=1)) * 5).round()
    return rows[~(is_identifying & key.duplicated())]


def _append_alias_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows`, and a copy with `is_alias` set under each other name that they count for."""
    aliases = [*CROSS_MAKE_ALIASES.items(), *((second, first) for first, second in CROSS_MAKE_ALIASES.items())]
    for make, names in MODEL_ALIASES.items():
        aliases += [((make, model), (make, alias)) for model, alias in names.items()]
    for make, names in ELECTRIC_MODEL_NAMES.items():
        aliases += [((make, electric), (make, model)) for model, electric in names.items()]
    positions = rows.groupby(["make", "model"]).indices
    copies = [
        rows.take(positions[name]).assign(make=make, model=model, family=model, is_alias=True)
        for name, (make, model) in aliases
        if name in positions
    ]
    # A dealer may also enter such a vehicle as the base model with its engine size.
    inferred = rows[rows["has_inferred_badge"]]
    copies.append(inferred.assign(model=inferred["family"], is_alias=True))
    return pd.concat([rows.assign(is_alias=False), *copies], ignore_index=True)


def _read_means_2022(directory: Path) -> pd.DataFrame:
    table = pd.read_csv(directory / "means-october-2022.csv").rename(columns={"mean_price_gbp": "price"})
    table = table[~table["model"].isin(EXCLUDED_MODEL_NAMES)]
    return table.assign(
        source=MEANS_2022_SOURCE,
        make=table["make"].map(canonicalize_make),
        model=table["model"].map(canonicalize_model),
    )


def _read_listings_2020(directory: Path) -> pd.DataFrame:
    tables = [
        pd.read_csv(directory / f"{stem}.csv").assign(make=canonicalize_make(stem)) for stem in _LISTING_FILE_STEMS
    ]
    table = pd.concat(tables).rename(columns={"fuelType": "fuel", "engineSize": "engine_size"})
    table = table.drop_duplicates(ignore_index=True)
    is_plug_in = table["fuel"].eq("Hybrid") & ~table["make"].isin(_NON_PLUG_IN_HYBRID_MAKES)
    return table.assign(source=LISTINGS_2020_SOURCE, fuel=table["fuel"].mask(is_plug_in, "Plug-in Hybrid"))


def _read_derivatives_2020(directory: Path) -> pd.DataFrame:
    table = pd.read_csv(directory / "adverts-2020-derivatives.csv", index_col=0).drop_duplicates()
    names = _parse_titles(table["Car_Title"])
    is_shifted = table["Car_Horse_PW"].isin(_CANONICAL_TRANSMISSIONS)  # the cell for the power is missing
    return names.assign(
        source=DERIVATIVES_2020_SOURCE,
        trim=names["model"],
        price=_parse_numbers(table["Car_Price"]),
        year=_parse_numbers(table["Car_Year"]),
        mileage=_parse_numbers(table["Car_Mileage"]),
        engine_size=_parse_numbers(table["Car_engine_size"]),
        transmission=table["Car_Type_Vehicle"].mask(is_shifted, table["Car_Horse_PW"]),
        fuel=table["Car_Filling_in"].mask(is_shifted, table["Car_Type_Vehicle"]),
        body=table["Car_Type_Door"],
    )


def _read_adverts_2023(directory: Path) -> pd.DataFrame:
    table = pd.read_csv(directory / "adverts-2023.csv", index_col=0).drop_duplicates()
    return _parse_titles(table["title"]).assign(
        source=ADVERTS_2023_SOURCE,
        price=table["Price"],
        year=table["Registration_Year"],
        mileage=table["Mileage(miles)"],
        engine_size=_parse_numbers(table["Engine"]),
        transmission=table["Gearbox"],
        fuel=table["Fuel type"],
        body=table["Body type"],
    )


def _read_dated_adverts(path: Path) -> pd.DataFrame:
    """Return a file's adverts, with the seller's last year in the file appended to `source`."""
    table = pd.read_csv(path).rename(columns={"derivative": "trim"})
    sellers = table["source"].str.removesuffix("-three-makes")
    return table.assign(source=sellers + "-" + table["advert_date"].groupby(sellers).transform("max").str[:4])


def _parse_titles(titles: pd.Series) -> pd.DataFrame:
    names = [split_leading_make(title.strip()) for title in titles]
    return pd.DataFrame(names, index=titles.index, columns=["make", "model"])


def _parse_numbers(texts: pd.Series) -> np.ndarray:
    return pd.to_numeric(texts.str.replace(r"[£,L]", "", regex=True), errors="coerce").to_numpy()
