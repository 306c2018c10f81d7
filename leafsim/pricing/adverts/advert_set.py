"""A table of single adverts, valued by one market, and the searches of it for one vehicle."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leafsim.pricing.comparable_selection import AGE_PENALTY_PER_YEAR, COMPARABLE_COUNT
from leafsim.pricing.encoding import DECIMAL_YEAR, compute_age
from leafsim.pricing.similarity_score import blend_trim_scores, compute_mismatch_factors
from leafsim.pricing.valuation import AdvertDetails, Comparable
from leafsim.pricing.valuation_date import DAYS_PER_YEAR, to_calendar_date
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.schema import BATTERY_KWH, BODY, FUEL, MAKE, MILEAGE, MODEL, PRICE, SALE_DATE, SELLER, TRIM, YEAR
from leafsim.vehicles.trims import compute_jaccard_similarity

# Columns of `AdvertSet.table`. Stored markets hold them.
IS_LISTED = "is listed"  # in its seller's latest file
LAST_SEEN = "last seen"  # decimal year
DAYS_ADVERTISED = "days advertised"
PRICE_CUT_COUNT = "price cuts"
FIRST_PRICE = "first price"
LOG_VALUE = "log value"  # the market's log price of the vehicle on the advert's date, with the adverts' offset
SELLER_LEVEL = "seller level"  # the seller's expected log price less LOG_VALUE
PRICED_FUEL = "priced fuel"  # FUEL, imputed where it is blank

MAX_CURRENT_DAYS = 60  # after this, a seller's latest file no longer shows what is for sale
_MAX_COMPETING_YEAR_GAP = 1  # between registration years
_MAX_COMPETING_MILEAGE_GAP = 30_000
_MAX_COMPETING_ADVERTS = 24
_RERANKED_CANDIDATE_COUNT = 120


@dataclass(frozen=True, eq=False)
class AdvertSet:
    """Adverts in a market's own names and units."""

    table: pd.DataFrame  # by id: the catalogue's columns, PRICE, DECIMAL_YEAR, SELLER and this module's columns
    leaves: np.ndarray  # of the market's trees, with shape (adverts, trees)

    def find_comparables(
        self,
        vehicle: Mapping[str, Any],
        leaves: np.ndarray,
        log_price: float,
        decimal_year: float,
        record_columns: Sequence[str],
        excluded_ids: Collection[int],
    ) -> list[Comparable]:
        """Return the most similar adverts of the model of `vehicle`, adjusted to its `log_price` and `decimal_year`."""
        rows = self._get_model_rows(vehicle)
        if len(excluded_ids):
            rows = rows[~np.isin(self._ids[rows], list(excluded_ids))]
        if not len(rows):
            return []
        columns = self._columns
        scores = self._compute_scores(rows, leaves)
        penalties = AGE_PENALTY_PER_YEAR * np.abs(decimal_year - columns[DECIMAL_YEAR][rows])
        nearest = np.argsort(penalties - scores, kind="stable")[:_RERANKED_CANDIDATE_COUNT]
        rows, penalties = rows[nearest], penalties[nearest]
        scores = self._rescore(vehicle, rows, scores[nearest])
        best = np.argsort(penalties - scores, kind="stable")[:COMPARABLE_COUNT]
        rows, scores = rows[best], scores[best]

        values = {name: column[rows].tolist() for name, column in columns.items()}
        values[SALE_DATE] = [pd.NaT] * len(rows)
        adjusted_prices = columns[PRICE][rows] * np.exp(
            log_price - columns[LOG_VALUE][rows] - columns[SELLER_LEVEL][rows]
        )
        is_current = self.is_current(decimal_year, rows).tolist()
        return [
            Comparable(
                id=int(self._ids[row]),
                car={name: values[name][index] for name in record_columns},
                price=values[PRICE][index],
                adjusted_price=round(adjusted_prices[index]),
                similarity=float(scores[index]),
                same_model=True,
                is_dealer_row=False,
                years_earlier=decimal_year - values[DECIMAL_YEAR][index],
                age=compute_age(values[DECIMAL_YEAR][index], values[YEAR][index]) if YEAR in values else 0,
                price_kind=ADVERTISED,
                price_date=to_calendar_date(values[DECIMAL_YEAR][index]),
                advert_count=1,
                advert=AdvertDetails(
                    values[SELLER][index],
                    values[SELLER_LEVEL][index],
                    values[IS_LISTED][index],
                    is_current[index],
                    values[DAYS_ADVERTISED][index],
                    values[PRICE_CUT_COUNT][index],
                    values[FIRST_PRICE][index],
                ),
            )
            for index, row in enumerate(rows)
        ]

    def find_competing_prices(
        self, vehicle: Mapping[str, Any], leaves: np.ndarray, log_value: float, decimal_year: float
    ) -> tuple[int, ...]:
        """Return the sorted prices of current, similar adverts, adjusted for the vehicle but not for the seller.

        Adverts with the model, year and mileage of `vehicle` are omitted, because they are probably for it.
        """
        columns = self._columns
        rows = self._get_model_rows(vehicle)
        rows = rows[self.is_current(decimal_year, rows)]
        if not len(rows) or vehicle.get(YEAR) is None or vehicle.get(MILEAGE) is None:
            return ()
        year_gaps = np.abs(columns[YEAR][rows] - vehicle[YEAR])
        mileage_gaps = np.abs(columns[MILEAGE][rows] - vehicle[MILEAGE])
        is_close = (year_gaps <= _MAX_COMPETING_YEAR_GAP) & (mileage_gaps <= _MAX_COMPETING_MILEAGE_GAP)
        is_same_vehicle = (year_gaps == 0) & (mileage_gaps == 0) & (vehicle[MILEAGE] % 1_000 != 0)
        rows = rows[is_close & ~is_same_vehicle]
        if vehicle.get(FUEL):
            rows = rows[columns[PRICED_FUEL][rows] == vehicle[FUEL]]
        if len(rows) > _MAX_COMPETING_ADVERTS:
            rows = rows[np.argsort(-self._compute_scores(rows, leaves), kind="stable")[:_MAX_COMPETING_ADVERTS]]
        prices = columns[PRICE][rows] * np.exp(log_value - columns[LOG_VALUE][rows])
        return tuple(np.sort(np.rint(prices)).astype(int).tolist())

    def is_current(self, decimal_year: float, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return a mask of the `rows` that are for sale at `decimal_year`, as far as the files show."""
        days_since_seen = np.abs(decimal_year - self._columns[LAST_SEEN][rows]) * DAYS_PER_YEAR
        return self._columns[IS_LISTED][rows] & (days_since_seen <= MAX_CURRENT_DAYS)

    def get_records(self, ids: Collection[int], record_columns: Sequence[str]) -> dict[int, dict[str, Any]]:
        """Return the `record_columns` of the adverts with `ids`, by id, omitting unknown ids."""
        return self.table[np.isin(self._ids, list(ids))].reindex(columns=record_columns).to_dict("index")

    def _compute_scores(self, rows: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.leaves[rows] == leaves, axis=1) / len(leaves)

    def _rescore(self, vehicle: Mapping[str, Any], rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return `scores` with the body, battery and trim allowed for, as they are for the market's own rows."""
        columns = self._columns
        if BODY in columns and BATTERY_KWH in columns:
            bodies = columns[BODY][rows]
            has_other_body = pd.notna(bodies) & (bodies != vehicle.get(BODY)) & (vehicle.get(BODY) is not None)
            batteries = columns[BATTERY_KWH][rows].astype(float)
            scores = scores * compute_mismatch_factors(has_other_body, batteries, vehicle.get(BATTERY_KWH) or np.nan)
        if vehicle.get(TRIM):
            trims = [trim if isinstance(trim, str) else None for trim in columns[TRIM][rows]]
            scores = blend_trim_scores(scores, [compute_jaccard_similarity(vehicle[TRIM], trim) for trim in trims])
        return scores

    def _get_model_rows(self, vehicle: Mapping[str, Any]) -> np.ndarray:
        return self._rows_by_model.get((vehicle.get(MAKE) or "", vehicle.get(MODEL) or ""), np.empty(0, int))

    @cached_property
    def _rows_by_model(self) -> dict[Any, np.ndarray]:
        return self.table.reindex(columns=[MAKE, MODEL]).astype(object).fillna("").groupby([MAKE, MODEL]).indices

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """Return the columns as arrays, which index far faster than a DataFrame."""
        return {name: np.asarray(self.table[name]) for name in self.table}

    @cached_property
    def _ids(self) -> np.ndarray:
        return self.table.index.to_numpy()
