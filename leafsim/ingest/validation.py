"""Validate parsed rows and split them into valid rows and a report of rejected rows."""

from datetime import date
from enum import StrEnum

import numpy as np
import pandas as pd

from leafsim.errors import AmbiguousInputError, ErrorCode
from leafsim.ingest.table import RawTable
from leafsim.vehicles import schema as col


class RejectionReason(StrEnum):
    """The reason for rejecting a row. The values are public: they are the keys of `left_out` in `learn --json`."""

    # Found while parsing the file
    DUPLICATE = "duplicate of another row"
    TOTAL_ROW = "a total, not a car"
    NO_VEHICLE = "no car in the row"
    NOT_COMPLETED = "not a completed sale"
    SALE_UNCONFIRMED = "nothing shows that it sold"
    SALVAGE = "a write-off or a non-runner"
    EXTRA_CELLS = "more cells than the header has"
    OTHER_CURRENCY = "price in another currency"
    MISSING_PRICE = "no price"
    UNREADABLE_PRICE = "price could not be read"
    MISSING_MAKE = "no make"
    MISSING_MODEL = "no model"
    MISSING_YEAR = "no year"
    DOUBTFUL_PLATE_YEAR = "no year, and it may have a private plate"
    MISSING_MILEAGE = "no mileage"
    PLACEHOLDER_PRICE = "placeholder price"
    INVALID_SALE_DATE = "impossible sale date"
    INVALID_ADVERT_DATE = "impossible advert date"
    INVALID_YEAR = "impossible year"
    INVALID_MILEAGE = "impossible mileage"

    # Found by comparing the row with the market
    PRICE_OUTLIER = "price far from those of like cars"
    NOT_VALUED = "a car that this market cannot price"
    ALREADY_IMPORTED = "already in this market"
    SUPERSEDED = "replaced by a later row for the same car"
    REMOVED_BY_USER = "removed from this market by hand"
    ADD_ON = "a small invoice beside the car's own"
    OVERRULED = "overruled by hand"


# A valid file can have any number of these rows.
EXPECTED_REJECTIONS = (
    RejectionReason.DUPLICATE,
    RejectionReason.TOTAL_ROW,
    RejectionReason.NO_VEHICLE,
    RejectionReason.NOT_COMPLETED,
)
_MISSING_VALUE_REASONS = {
    col.MAKE: RejectionReason.MISSING_MAKE,
    col.MODEL: RejectionReason.MISSING_MODEL,
    col.YEAR: RejectionReason.MISSING_YEAR,
    col.MILEAGE: RejectionReason.MISSING_MILEAGE,
}

MAX_ENGINE_LITRES = 9.0
MIN_PRICE = 10
_MAX_PRICE = 1e10
_MIN_PRICE_TO_MEDIAN_RATIO = 1 / 150  # below the scrap value of a median vehicle
_MAX_MILEAGE = 999_000
_PLACEHOLDER_MILEAGES = (111_111, 123_456, 888_888)
_PLACEHOLDER_YEARS = (1900, 1970)  # the spreadsheet and Unix epochs, produced by null dates
_MIN_SALE_YEAR = 1980
_MAX_ZERO_MILEAGE_AGE_YEARS = 4


def compute_rejection_reasons(rows: pd.DataFrame, initial_reasons: pd.Series, table_indices: np.ndarray) -> pd.Series:
    """Return each row's first rejection reason, or "". Non-empty `initial_reasons` take precedence."""
    reasons = initial_reasons.copy()

    def reject_rows(is_invalid: pd.Series, reason: RejectionReason) -> None:
        # A withdrawn row requires only an identifier, so it is exempt.
        reasons[is_invalid & (reasons == "") & ~rows[col.WITHDRAWN]] = reason

    price = rows[col.PRICE]
    min_price = max(price[price > MIN_PRICE].median() * _MIN_PRICE_TO_MEDIAN_RATIO, MIN_PRICE)
    reject_rows(price.isna(), RejectionReason.MISSING_PRICE)
    reject_rows(~price.between(min_price, _MAX_PRICE, inclusive="right"), RejectionReason.PLACEHOLDER_PRICE)
    for name in col.select_present_columns(_MISSING_VALUE_REASONS, rows):
        reject_rows(rows[name].isna(), _MISSING_VALUE_REASONS[name])
    if col.SALE_DATE in rows:
        sale_dates = rows[col.SALE_DATE]
        tomorrow = pd.Timestamp.today() + pd.DateOffset(days=1)
        reject_rows((sale_dates > tomorrow) | (sale_dates.dt.year < _MIN_SALE_YEAR), RejectionReason.INVALID_SALE_DATE)
    if col.YEAR in rows:
        reject_rows(_find_invalid_years(rows), RejectionReason.INVALID_YEAR)
    if col.MILEAGE in rows:
        reject_rows(_find_invalid_mileages(rows, reasons == ""), RejectionReason.INVALID_MILEAGE)
    is_valid = reasons == ""
    reasons[is_valid & _find_duplicate_rows(rows.assign(_sheet=table_indices, _sound=is_valid))] = (
        RejectionReason.DUPLICATE
    )
    return reasons


def count_rejections(reasons: pd.Series) -> dict[RejectionReason, int]:
    """Return the row count for each value in `reasons`, most frequent first."""
    return {RejectionReason(reason): int(row_count) for reason, row_count in reasons.value_counts().items()}


def format_rejection_counts(counts: dict[RejectionReason, int]) -> str:
    """Return `counts` as text, such as "no price (3); impossible year (1)"."""
    return "; ".join(f"{reason} ({row_count:,})" for reason, row_count in counts.items())


def _find_invalid_years(rows: pd.DataFrame) -> pd.Series:
    year = rows[col.YEAR]
    current_year = date.today().year
    sale_year = rows[col.SALE_DATE].dt.year.fillna(current_year) if col.SALE_DATE in rows else current_year
    # A placeholder year is valid if another year in the data is within 5 years of it.
    isolated_years = [
        placeholder
        for placeholder in _PLACEHOLDER_YEARS
        if not year[year != placeholder].between(placeholder - 5, placeholder + 5).any()
    ]
    return (year > sale_year + 1) | year.isin(isolated_years)


def _find_invalid_mileages(rows: pd.DataFrame, is_valid: pd.Series) -> pd.Series:
    mileage = rows[col.MILEAGE]
    is_invalid = (mileage < 0) | (mileage >= _MAX_MILEAGE) | mileage.isin(_PLACEHOLDER_MILEAGES)
    if col.YEAR in rows:
        max_year = rows[col.YEAR][is_valid & ~is_invalid].max()
        is_invalid |= (mileage <= 1) & (rows[col.YEAR] <= max_year - _MAX_ZERO_MILEAGE_AGE_YEARS)
    return is_invalid


def _find_duplicate_rows(rows: pd.DataFrame) -> pd.Series:
    """Return a mask of rows equal to an earlier row in every column except the source row number."""
    compared = rows.drop(columns=col.SOURCE_ROW)
    is_withdrawn = rows[col.WITHDRAWN]
    if is_withdrawn.any():
        # An invoice reissued after a credit note is not a duplicate of the original.
        identity = col.select_present_columns(col.ID_COLUMNS, rows)[:1] or col.select_present_columns(
            [*col.ATTRIBUTES, col.PRICE], rows
        )
        cumulative_credits = is_withdrawn.groupby([rows[name] for name in identity], dropna=False).cumsum()
        compared["_credits"] = cumulative_credits.mask(is_withdrawn, 0)
    return pd.util.hash_pandas_object(compared, index=False).duplicated()


def mask_invalid_engine_sizes(vehicles: pd.DataFrame) -> pd.Series:
    """Return engine sizes with NaN for out-of-range values, and for 0 in a petrol or diesel vehicle."""
    size = vehicles[col.ENGINE_SIZE]
    is_combustion = vehicles[col.FUEL].isin(["Petrol", "Diesel"]) if col.FUEL in vehicles else False
    return size.where(size.between(0, MAX_ENGINE_LITRES) & ~((size == 0) & is_combustion))


_FILE_HEADER, _ROW_HEADER, _REASON_HEADER = "From file", "Row in file", "Left out because"
# If one reason rejects this many rows, a mapping error is more likely than invalid data.
_MASS_REJECTION_FRACTION, _MASS_REJECTION_COUNT = 1 / 3, 10


def split_valid_rows(
    tables: list[RawTable], rows: pd.DataFrame, rejection_reasons: pd.Series, skip_bad_rows: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return (valid rows, rejected rows). `rows` and `rejection_reasons` are concatenated over `tables`."""
    table_indices = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table.cells) for table in tables])
    reasons = compute_rejection_reasons(rows, rejection_reasons, table_indices)
    rejected_tables = [
        _build_rejected_rows_table(table, reasons[table_indices == table_index])
        for table_index, table in enumerate(tables)
    ]
    rejected_rows = pd.concat(rejected_tables, ignore_index=True)
    is_valid = (reasons == "").to_numpy()
    if not skip_bad_rows:
        has_sale_date = rows[col.SALE_DATE].notna().to_numpy() if col.SALE_DATE in rows else np.zeros(len(rows), bool)
        _raise_on_mass_rejection(rejected_rows, has_sale_date[~is_valid], len(rows))

    valid_rows = rows[is_valid].reset_index(drop=True)
    valid_rows[col.SOURCE_FILE] = pd.array([table.name for table in tables], "str").take(table_indices[is_valid])
    return valid_rows, rejected_rows


def _build_rejected_rows_table(table: RawTable, reasons: pd.Series) -> pd.DataFrame:
    is_invalid = (reasons != "").to_numpy()
    cells = table.cells[is_invalid].drop(columns=[_FILE_HEADER, _ROW_HEADER, _REASON_HEADER], errors="ignore")
    report_columns = {
        _FILE_HEADER: table.name,
        _ROW_HEADER: cells.index,
        _REASON_HEADER: reasons[is_invalid].to_numpy(),
    }
    return pd.concat([pd.DataFrame(report_columns, cells.index), cells], axis=1)


def _raise_on_mass_rejection(rejected_rows: pd.DataFrame, has_sale_date: np.ndarray, row_count: int) -> None:
    """Raise `AmbiguousInputError` if one unexpected reason reaches both mass rejection thresholds.

    `has_sale_date` is aligned with `rejected_rows`.
    """
    reasons = rejected_rows[_REASON_HEADER]
    vehicle_count = row_count - reasons.isin([RejectionReason.TOTAL_ROW, RejectionReason.NO_VEHICLE]).sum()
    # Unsold rows are expected in a stock book, but with a sale date they suggest a misclassified status.
    unexpected_reasons = reasons[
        ~reasons.isin(EXPECTED_REJECTIONS) | ((reasons == RejectionReason.NOT_COMPLETED) & has_sale_date)
    ]
    counts = unexpected_reasons.value_counts()
    if counts.empty or counts.iloc[0] < max(_MASS_REJECTION_COUNT, _MASS_REJECTION_FRACTION * vehicle_count):
        return
    first_row = rejected_rows.loc[(unexpected_reasons == counts.index[0]).idxmax()]
    raise AmbiguousInputError(
        f"{counts.iloc[0]:,} of {row_count:,} rows would be left out ({first_row[_REASON_HEADER]}), "
        f"starting with row {first_row[_ROW_HEADER]} of {first_row[_FILE_HEADER]}. "
        "Check that the right columns were chosen, or carry on.",
        "--column ROLE=HEADER, or --skip-bad-rows to carry on",
        "skip_bad_rows",
        {"Carry on without those rows": True},
        code=ErrorCode.TOO_MANY_REJECTED_ROWS,
    )
