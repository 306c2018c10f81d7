"""Aggregate adverts into groups of five or more that are alike in period, model, variant, year and mileage."""

import numpy as np
import pandas as pd

from data.guide_fit.adverts import MEANS_2022_SOURCE, MIN_ADVERTS, TRUNCATED_SOURCES, get_seller_label
from leafsim.guide.advert_groups import ADVERT_GROUP_DTYPES

_REQUIRED_KEYS = ["period", "make", "model", "fuel", "year"]
# Each pass groups the adverts that the earlier ones left over, on fewer columns.
_KEYS_BY_PASS = [
    ["engine_size", "transmission", "trim", "body", "battery_kwh"],
    ["engine_size", "transmission", "trim"],
    ["engine_size", "transmission", "battery_kwh"],
    ["engine_size"],
    [],
]
_SHARED_COLUMNS = ["engine_size", "transmission", "trim", "body", "battery_kwh", "seller"]
TARGET_GROUPS_PER_CELL = 4  # a cell with many adverts gets larger groups rather than more of them
MAX_MILEAGE_SPAN, MAX_RELATIVE_MILEAGE_SPAN = 20_000, 0.6  # the larger applies; relative to the lowest mileage
MAX_LOG_PRICE_STD = 0.25  # a group whose prices differ more than this does not describe one kind of vehicle
MAX_TRUNCATION_FRACTION = 0.85  # of a truncated source's maximum price; above it, a group's mean is biased
PRICE_STEP = 50


def build_advert_groups(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the shipped table of groups. `rows` are training rows with "trim_label"; each joins at most one group."""
    adverts = rows[~rows["is_alias"] & rows["source"].ne(MEANS_2022_SOURCE)]
    ceilings = adverts.groupby("source")["price"].transform("max").where(adverts["source"].isin(TRUNCATED_SOURCES))
    cell_prices = adverts.groupby(["source", "model_key", "year"])["price"].transform("median")
    adverts = adverts[~(cell_prices > MAX_TRUNCATION_FRACTION * ceilings)]
    months = pd.to_datetime(adverts["advert_date"]).dt
    adverts = adverts.assign(
        period=months.year * 2 + (months.month > 6),  # half-years
        month=months.year * 12 + months.month - 1,
        trim=adverts["trim_label"],
        engine_size=adverts["engine_size"].round(1),
        battery_kwh=adverts["battery_kwh"].round(),
        seller=adverts["source"].map({source: get_seller_label(source) for source in adverts["source"].unique()}),
        log_price=np.log(adverts["price"]),
    ).sort_values("mileage", kind="stable", ignore_index=True)

    group_ids = np.full(len(adverts), -1)
    mileages = adverts["mileage"].to_numpy()
    for keys in _KEYS_BY_PASS:
        remaining = np.flatnonzero(group_ids < 0)
        cells = adverts.iloc[remaining].groupby(_REQUIRED_KEYS + keys, dropna=False).ngroup()
        for positions in cells.groupby(cells).indices.values():
            members = remaining[positions]
            for start, end in split_by_mileage(mileages[members]):
                group_ids[members[start:end]] = members[start]
    return _aggregate(adverts.assign(group_id=group_ids)[group_ids >= 0])


def split_by_mileage(mileages: np.ndarray) -> list[tuple[int, int]]:
    """Return disjoint (start, end) slices of the sorted `mileages`, each of MIN_ADVERTS or more similar values."""
    target_size = max(MIN_ADVERTS, -(-len(mileages) // TARGET_GROUPS_PER_CELL))
    slices, start = [], 0
    while start + MIN_ADVERTS <= len(mileages):
        limit = mileages[start] + max(MAX_MILEAGE_SPAN, MAX_RELATIVE_MILEAGE_SPAN * mileages[start])
        end = int(np.searchsorted(mileages, limit, side="right"))
        if end - start < MIN_ADVERTS:
            start += 1
            continue
        if end - start >= target_size + MIN_ADVERTS:
            end = start + target_size
        slices.append((start, end))
        start = end
    return slices


def _aggregate(adverts: pd.DataFrame) -> pd.DataFrame:
    by_group = adverts.groupby("group_id")
    groups = by_group[_REQUIRED_KEYS].first()
    for name in _SHARED_COLUMNS:
        groups[name] = by_group[name].first().where(by_group[name].nunique(dropna=False) == 1)
    mileage, month = by_group["mileage"].mean(), by_group["month"].median().astype(int)
    groups = groups.assign(
        mileage=mileage.round(-3).where(mileage >= 5_000, mileage.round(-2)),
        price=(by_group["price"].mean() / PRICE_STEP).round() * PRICE_STEP,
        advert_count=by_group.size(),
        advert_date=[f"{index // 12}-{index % 12 + 1:02}-15" for index in month],
    )
    groups = groups[by_group["log_price"].std() <= MAX_LOG_PRICE_STD]
    groups = groups[list(ADVERT_GROUP_DTYPES)].astype(ADVERT_GROUP_DTYPES)
    return groups.sort_values(["make", "model", "year", "advert_date", "mileage", "price"], ignore_index=True)
