"""Link the rows that describe the same sale: by identifier or, without one, by matching attributes."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leafsim.markets.netting import MAX_DATE_SHIFT_DAYS, MIN_VEHICLE_PRICE_FRACTION
from leafsim.markets.source_file import IS_UNSOLD, PRICE_DATE, SOURCE_NUMBER
from leafsim.vehicles.record_linkage import (
    RecordLinker,
    VehicleRecord,
    compare_records,
    normalize_identifier,
    values_conflict,
)
from leafsim.vehicles.schema import (
    ID_COLUMNS,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_DATE,
    SPEC_COLUMNS,
    WITHDRAWN,
    YEAR,
    select_present_columns,
)

# Columns of the result of `link_sale_rows`.
SALE_ID = "sale id"  # the id of the sale's first row
LIKELY_DUPLICATE_OF = "likely duplicate of"  # the id of a row that matches in all but the date; usually missing

_MAX_DATE_SHIFT = pd.Timedelta(days=MAX_DATE_SHIFT_DAYS)
_MILEAGE_ROUNDING_STEP = 100  # a multiple of this may be rounded, and so shared by different vehicles
_MIN_RESALE_INTERVAL = pd.Timedelta(days=180)  # a date correction is days or weeks; a resale takes months
_MILEAGE_RELATIVE_TOLERANCE = 0.1  # the larger tolerance applies; beyond it, the vehicle may be another
_MILEAGE_ABSOLUTE_TOLERANCE = 1_000
_MAX_DELIVERY_MILEAGE = 500
_FINGERPRINT = "fingerprint"


class _SaleRecord(NamedTuple):
    """Hold the values of one row that linkage compares. A missing value is None."""

    row_id: int
    source_number: int
    is_withdrawn: bool
    is_unsold: bool
    vehicle: VehicleRecord
    fingerprint: int  # equal for rows of the same make, model, year and mileage
    price: Any
    sale_date: Any
    price_date: Any
    specs: tuple[Any, ...]


@dataclass
class _SaleCluster:
    """Represent the rows linked to one sale so far."""

    id: int
    latest_record: _SaleRecord
    is_separate: bool = False  # the user ruled that it is not a likely duplicate


def link_sale_rows(rows: pd.DataFrame, are_adverts: bool, separate_row_ids: Collection[int] = ()) -> pd.DataFrame:
    """Return SALE_ID and LIKELY_DUPLICATE_OF for each of `rows`, which must be in the order of `sort_by_import`.

    Each of `separate_row_ids` starts a sale, to which no row is linked as a likely duplicate.
    """
    key_columns = _build_blocking_keys(rows)
    is_candidate = np.zeros(len(rows), bool)
    has_overlap = rows[SOURCE_NUMBER].nunique() > 1 or rows[WITHDRAWN].any()
    for name, column in key_columns.items():
        is_repeated = column.notna() & column.duplicated(keep=False)
        if name == _FINGERPRINT and not has_overlap:  # only an add-on can then be linked without an identifier
            is_repeated &= not are_adverts and MILEAGE in rows and rows[MILEAGE] % _MILEAGE_ROUNDING_STEP != 0
        is_candidate |= is_repeated.to_numpy()

    linker = RecordLinker[_SaleCluster]()
    sale_ids = []
    original_row_ids = {}
    first_source_number = next(iter(rows[SOURCE_NUMBER]), None)
    for row in _build_sale_records(rows[is_candidate], key_columns[is_candidate]):
        blocking_keys = [*row.vehicle.identifiers.items(), (_FINGERPRINT, row.fingerprint)]
        is_separate = row.row_id in separate_row_ids
        sale = None if is_separate else linker.find_match(blocking_keys, partial(_is_same_sale, row, are_adverts))
        if not sale and not are_adverts and not is_separate and row.source_number != first_source_number:
            sale = linker.find_match(blocking_keys[-1:], partial(_is_likely_duplicate, row))
            if sale:
                original_row_ids[row.row_id] = sale.latest_record.row_id
        sale = sale or _SaleCluster(row.row_id, row)
        sale.is_separate |= is_separate
        # A cancellation may contain only an identifier, and an add-on has its own date and price.
        if not row.is_withdrawn and (sale.latest_record.is_withdrawn or not _is_add_on(sale.latest_record, row)):
            sale.latest_record = row
        linker.add_candidate(sale, blocking_keys)
        sale_ids.append(sale.id)

    ids = rows.index.to_numpy().copy()
    ids[is_candidate] = sale_ids
    return pd.DataFrame({SALE_ID: ids, LIKELY_DUPLICATE_OF: pd.Series(original_row_ids, dtype="Int64")}, rows.index)


def list_column_values(table: pd.DataFrame, name: str) -> list[Any]:
    """Return the values of column `name`, with None for a missing value or an absent column."""
    if name not in table:
        return [None] * len(table)
    return table[name].astype(object).where(table[name].notna(), None).tolist()


def _extract_identifiers(rows: pd.DataFrame) -> pd.DataFrame:
    normalized_columns = {
        name: rows[name].map(normalize_identifier, na_action="ignore")
        for name in select_present_columns(ID_COLUMNS, rows)
    }
    return pd.DataFrame(normalized_columns, rows.index)


def _build_blocking_keys(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each row's normalized identifiers and its hash of make, model, year and mileage."""
    key_columns = _extract_identifiers(rows)
    key_columns[_FINGERPRINT] = pd.util.hash_pandas_object(
        rows[select_present_columns((MAKE, MODEL, YEAR, MILEAGE), rows)], index=False
    )
    return key_columns


def _build_sale_records(rows: pd.DataFrame, key_columns: pd.DataFrame) -> list[_SaleRecord]:
    identifier_maps = []
    for identifier_values in zip(*(list_column_values(key_columns, name) for name in ID_COLUMNS), strict=True):
        identifier_maps.append({name: text for name, text in zip(ID_COLUMNS, identifier_values, strict=True) if text})
    columns = [
        rows.index.tolist(),
        *(list_column_values(rows, name) for name in (SOURCE_NUMBER, WITHDRAWN, IS_UNSOLD)),
        map(
            VehicleRecord,
            identifier_maps,
            *(list_column_values(rows, name) for name in (MODEL, YEAR, MILEAGE)),
            strict=True,
        ),
        list_column_values(key_columns, _FINGERPRINT),
        *(list_column_values(rows, name) for name in (PRICE, SALE_DATE, PRICE_DATE)),
        zip(*(list_column_values(rows, name) for name in SPEC_COLUMNS), strict=True),
    ]
    return [_SaleRecord(*row) for row in zip(*columns, strict=True)]


def _is_same_sale(later: _SaleRecord, are_adverts: bool, sale: _SaleCluster) -> bool:
    """Return whether the row `later` repeats, corrects or cancels `sale`."""
    earlier = sale.latest_record
    mileage_tolerance = max(_MILEAGE_RELATIVE_TOLERANCE * (earlier.vehicle.mileage or 0), _MILEAGE_ABSOLUTE_TOLERANCE)
    comparison = compare_records(earlier.vehicle, later.vehicle, mileage_tolerance)
    if earlier.is_unsold or later.is_unsold:
        # A vehicle in stock under another stock number, or with a higher mileage, was bought back.
        is_same_vehicle = comparison.shared_identifier_count > 0 and not comparison.conflict_count
        return is_same_vehicle and not _is_resale(earlier, later)
    if not comparison.shared_identifier_count:
        return comparison.is_match() and _is_duplicate(earlier, later, are_adverts)
    if are_adverts:
        return comparison.is_match()
    # A cancellation has its own date. The price is never a conflict: it is what a correction most often changes.
    has_date_conflict = not later.is_withdrawn and values_conflict(earlier.sale_date, later.sale_date)
    return comparison.is_match(has_date_conflict) and not _is_resale(earlier, later)


def _is_duplicate(earlier: _SaleRecord, later: _SaleRecord, are_adverts: bool) -> bool:
    """Return whether rows with no shared identifier are one sale, repeated in another export or on a credit note."""
    if not _has_same_attributes(earlier, later):
        return False
    same_price = not values_conflict(earlier.price, later.price)
    if earlier.is_withdrawn != later.is_withdrawn:
        return same_price or _has_exact_mileage(later)
    is_add_on = not are_adverts and (_is_add_on(earlier, later) or _is_add_on(later, earlier))
    if is_add_on and _has_exact_mileage(later) and _has_close_dates(earlier, later):
        return True
    if earlier.source_number == later.source_number or values_conflict(earlier.sale_date, later.sale_date):
        return False
    # Two used vehicles rarely share a sale date and a mileage, so a different price is a correction.
    both_dated = earlier.sale_date is not None and later.sale_date is not None
    return same_price or (both_dated and (later.vehicle.mileage or 0) > _MAX_DELIVERY_MILEAGE)


def _is_likely_duplicate(later: _SaleRecord, sale: _SaleCluster) -> bool:
    """Return whether `later` is probably `sale` in another export, with its date moved."""
    earlier = sale.latest_record
    if sale.is_separate or earlier.is_withdrawn or later.is_withdrawn or earlier.source_number == later.source_number:
        return False
    is_used = (later.vehicle.mileage or 0) > _MAX_DELIVERY_MILEAGE
    return (
        _has_same_attributes(earlier, later)
        and _has_close_dates(earlier, later)
        and (_has_exact_mileage(later) or (is_used and earlier.price == later.price))
        and not compare_records(earlier.vehicle, later.vehicle, 0).conflict_count
    )


def _has_same_attributes(first: _SaleRecord, second: _SaleRecord) -> bool:
    has_spec_conflict = any(map(values_conflict, first.specs, second.specs, strict=True))
    return first.fingerprint == second.fingerprint and not has_spec_conflict


def _has_close_dates(first: _SaleRecord, second: _SaleRecord) -> bool:
    return (
        None not in (first.sale_date, second.sale_date) and abs(first.sale_date - second.sale_date) <= _MAX_DATE_SHIFT
    )


def _has_exact_mileage(record: _SaleRecord) -> bool:
    """Return whether the mileage is an unrounded reading of a used vehicle, which another is unlikely to share."""
    mileage = record.vehicle.mileage or 0
    return mileage > _MAX_DELIVERY_MILEAGE and mileage % _MILEAGE_ROUNDING_STEP != 0


def _is_add_on(invoice: _SaleRecord, other: _SaleRecord) -> bool:
    """Return whether the price of `other` is too small, beside that of `invoice`, to be for the vehicle."""
    return None not in (invoice.price, other.price) and other.price < MIN_VEHICLE_PRICE_FRACTION * invoice.price


def _is_resale(earlier: _SaleRecord, later: _SaleRecord) -> bool:
    """Return whether two rows of one vehicle are separate sales."""
    if earlier.price_date is None or later.price_date is None:
        return False
    exceeds_interval = abs(later.price_date - earlier.price_date) > _MIN_RESALE_INTERVAL
    # If mileage and price are unchanged, this is a corrected year or the same row in a later undated export.
    return exceeds_interval and (
        values_conflict(earlier.vehicle.mileage, later.vehicle.mileage) or values_conflict(earlier.price, later.price)
    )
