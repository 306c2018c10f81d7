"""Link the rows of a seller's successive files into adverts, each with its price history."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from leafsim.ingest.sellers import POOLED_SELLERS
from leafsim.markets.adverts.advert_file import FILE_NUMBER, LISTED_ON, PRICED_ON, SNAPSHOT_DATE, AdvertFile
from leafsim.pricing.adverts.advert_set import DAYS_ADVERTISED, FIRST_PRICE, IS_LISTED, LAST_SEEN, PRICE_CUT_COUNT
from leafsim.pricing.encoding import DECIMAL_YEAR
from leafsim.pricing.valuation_date import convert_timestamps_to_decimal_years
from leafsim.vehicles.schema import ID_COLUMNS, MAKE, MILEAGE, MODEL, PRICE, SELLER, YEAR, select_present_columns
from leafsim.vehicles.text import normalize_key

DETAIL_COLUMNS = (PRICE, DECIMAL_YEAR, SELLER, IS_LISTED, LAST_SEEN, DAYS_ADVERTISED, PRICE_CUT_COUNT, FIRST_PRICE)
_VEHICLE_KEY, _ADVERT_ID, _OCCURRENCE = "vehicle key", "advert id", "occurrence"


class AdvertHistory(NamedTuple):
    """The adverts that a market's files resolve to."""

    adverts: pd.DataFrame  # by the id of each one's first row: its latest row, with DETAIL_COLUMNS
    advert_ids: pd.Series  # by row id


def build_advert_history(files: Sequence[AdvertFile]) -> AdvertHistory:
    """Return the adverts in `files`. The result depends on the files' dates, and on their order only within a day."""
    rows = pd.concat([file.rows for file in files]).sort_values([SNAPSHOT_DATE, FILE_NUMBER], kind="stable")
    advert_ids = _link_rows(rows)
    by_advert = rows.groupby(advert_ids, sort=False)
    is_last = ~advert_ids.duplicated(keep="last")
    adverts = rows[is_last].set_axis(advert_ids[is_last].to_numpy())

    # A pooled label stands for many sellers, so one file of theirs does not replace another.
    latest_file_numbers = adverts[SELLER].astype(object).map(rows.groupby(SELLER)[FILE_NUMBER].last())
    details = {
        IS_LISTED: (adverts[FILE_NUMBER] == latest_file_numbers) | adverts[SELLER].isin(POOLED_SELLERS),
        DECIMAL_YEAR: convert_timestamps_to_decimal_years(adverts[PRICED_ON]),
        LAST_SEEN: convert_timestamps_to_decimal_years(adverts[SNAPSHOT_DATE]),
        DAYS_ADVERTISED: (adverts[SNAPSHOT_DATE] - by_advert[LISTED_ON].min()).dt.days,
        PRICE_CUT_COUNT: (by_advert[PRICE].diff() < 0).groupby(advert_ids).sum(),
        FIRST_PRICE: by_advert[PRICE].first(),
        SELLER: adverts[SELLER].astype("category"),
    }
    return AdvertHistory(adverts.assign(**details), advert_ids)


def _link_rows(rows: pd.DataFrame) -> pd.Series:
    """Return each row's advert id, for `rows` in date order.

    A row continues an advert of the same seller, model and year that has the same identifier, or else the same mileage
    and no conflicting identifier.
    """
    id_columns = select_present_columns(ID_COLUMNS, rows)
    names = rows.reindex(columns=[MAKE, MODEL]).astype(object).map(normalize_key, na_action="ignore")
    keys = rows.reindex(columns=[*id_columns, MILEAGE]).astype(dict.fromkeys(id_columns, object))
    keys[_VEHICLE_KEY] = pd.util.hash_pandas_object(
        names.join(rows.reindex(columns=[SELLER, YEAR]).astype({SELLER: object, YEAR: float})), index=False
    )
    keys[_ADVERT_ID] = rows.index

    known, linked_snapshots = keys.iloc[:0], []
    for _, snapshot in keys.groupby([rows[SNAPSHOT_DATE], rows[FILE_NUMBER]]):
        candidates = known[known[_VEHICLE_KEY].isin(snapshot[_VEHICLE_KEY])]
        for column in (*id_columns, MILEAGE) if len(candidates) else ():
            unlinked = snapshot[snapshot[_ADVERT_ID] == snapshot.index]
            unclaimed = candidates[~candidates[_ADVERT_ID].isin(snapshot[_ADVERT_ID])]
            matches = _match_rows(unlinked, unclaimed, column, id_columns if column == MILEAGE else [])
            snapshot.loc[matches.index, _ADVERT_ID] = matches
        linked_snapshots.append(snapshot)
        known = pd.concat([known, snapshot]).drop_duplicates(_ADVERT_ID, keep="last")
    return pd.concat(linked_snapshots)[_ADVERT_ID].reindex(rows.index)


def _match_rows(rows: pd.DataFrame, candidates: pd.DataFrame, column: str, id_columns: list[str]) -> pd.Series:
    """Return, by row id, the advert id of the candidate with the same `column` and no conflict in `id_columns`."""
    on = [_VEHICLE_KEY, column]
    left, right = (
        table.dropna(subset=column).assign(**{_OCCURRENCE: lambda present: present.groupby(on).cumcount()})
        for table in (rows, candidates)
    )
    pairs = left.merge(right, on=[*on, _OCCURRENCE], suffixes=("", " before"))
    for name in id_columns:
        pairs = pairs[pairs[name].isna() | pairs[f"{name} before"].isna() | (pairs[name] == pairs[f"{name} before"])]
    return pairs.set_index(_ADVERT_ID)[f"{_ADVERT_ID} before"]  # an unlinked row's advert id is its row id
