"""Add a seller's adverts to a market. `prepare_advert_import` is the entry point for the page and the command."""

from dataclasses import dataclass, replace
from datetime import date
from hashlib import blake2b
from typing import NamedTuple

import pandas as pd

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import ImportOptions, RawTable, RejectionReason, SalesImport, read_sales, sellers
from leafsim.ingest.validation import count_rejections, format_rejection_counts
from leafsim.markets.adverts.advert_file import (
    LISTED_ON,
    PRICED_ON,
    SNAPSHOT_DATE,
    AdvertFile,
    AdvertFileMetadata,
    MarketAdverts,
)
from leafsim.markets.adverts.history import AdvertHistory, build_advert_history
from leafsim.markets.adverts.training import fit_market_adverts
from leafsim.markets.import_report import EXCLUSION_REASON_COLUMN, FILE_NAME_COLUMN, ROW_NUMBER_COLUMN
from leafsim.markets.market import Market
from leafsim.pricing.adverts.advert_set import IS_LISTED
from leafsim.vehicles import numbers
from leafsim.vehicles import schema as col
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.record_linkage import normalize_identifier

MAX_SELLERS = 2_000  # in one market
MAX_ADVERT_ROWS = 500_000  # in all of one market's advert files


class AdvertChanges(NamedTuple):
    """Counts of what an import does to the adverts that are for sale."""

    new: int
    repriced: int
    unchanged: int
    gone: int


@dataclass(frozen=True)
class PendingAdverts:
    """Hold the adverts that `target` would have after the import."""

    target: Market
    parsed: SalesImport
    adverts: MarketAdverts
    changes: AdvertChanges
    excluded_rows: pd.DataFrame  # file, row number and reason, followed by any source cells
    has_changes: bool  # False if the market already has these rows for this date
    notes: list[str]

    @property
    def metadata(self) -> AdvertFileMetadata:
        """Return the metadata of the new file."""
        return self.adverts.files[-1].metadata

    @property
    def exclusion_counts(self) -> dict[RejectionReason, int]:
        """Return the number of excluded rows per reason."""
        return count_rejections(self.excluded_rows[EXCLUSION_REASON_COLUMN])


def prepare_advert_import(
    tables: list[RawTable], options: ImportOptions, target: Market, seller: str | None = None, as_of: date | None = None
) -> PendingAdverts:
    """Return the import of `tables` as the adverts of `seller`, or of the sellers in the column mapped to SELLER.

    `as_of` is the day on which they were for sale: by default their latest date, or else today. Nothing is saved.
    """
    if as_of and as_of > date.today():
        raise LeafSimError(
            f"{as_of} is in the future. Give the date that the prices are from.", code=ErrorCode.FUTURE_DATE
        )
    parsed, rows = _parse_adverts(tables, options, target, seller)
    rows = _assign_dates(rows, as_of).sort_values(PRICED_ON, kind="stable")
    is_unavailable = rows[col.WITHDRAWN]
    is_repeat = _find_repeated_rows(rows[~is_unavailable]).reindex(rows.index, fill_value=False)
    reasons = [(rows[is_unavailable], RejectionReason.NOT_COMPLETED), (rows[is_repeat], RejectionReason.DUPLICATE)]
    rows = rows[~is_unavailable & ~is_repeat]
    if rows.empty:
        raise _build_no_rows_error(_list_excluded_rows(parsed, reasons))

    known_sellers = [name for file in target.adverts.files for name in file.metadata.sellers]
    rows[col.SELLER] = sellers.resolve_seller_names(rows[col.SELLER], known_sellers, trusts_names=seller is not None)
    rows[SNAPSHOT_DATE] = pd.Timestamp(as_of) if as_of else rows.groupby(col.SELLER)[PRICED_ON].transform("max")
    new_file = _build_advert_file(rows, tables, target)
    files = [*target.adverts.files, new_file]
    _check_limits(files)

    history = build_advert_history(files)
    fit = fit_market_adverts(target, files, history)
    advert_ids = history.advert_ids[new_file.rows.index].to_numpy()
    is_refused, is_outlier = (pd.Index(advert_ids).isin(ids) for ids in (fit.refused_ids, fit.outlier_ids))
    reasons += [(rows[is_refused], RejectionReason.NOT_VALUED), (rows[is_outlier], RejectionReason.PRICE_OUTLIER)]
    excluded_rows = _list_excluded_rows(parsed, reasons)
    if (is_refused | is_outlier).all():
        raise _build_no_rows_error(excluded_rows)

    changes = _count_changes(target, history, advert_ids[~is_refused & ~is_outlier])
    is_repeat_import = bool(target.adverts.files) and target.adverts.files[-1].parquet_bytes == new_file.parquet_bytes
    notes = list(parsed.notes)
    if not as_of and col.SALE_DATE not in parsed.rows:
        notes.append("These adverts have no dates, so they are taken as today's.")
    if not history.adverts.loc[advert_ids, IS_LISTED].all():
        notes.append("The market has a newer file from this seller, so these count as earlier adverts.")
    parsed = replace(parsed, source_cells={})
    return PendingAdverts(target, parsed, fit.adverts, changes, excluded_rows, not is_repeat_import, notes)


def _parse_adverts(
    tables: list[RawTable], options: ImportOptions, target: Market, seller: str | None
) -> tuple[SalesImport, pd.DataFrame]:
    """Return the parsed tables, and their rows with mileage in the market's unit and SELLER as written."""
    columns = dict(options.columns)
    seller_header = columns.pop(col.SELLER, "")
    if seller is not None and seller_header:
        raise LeafSimError("Give the seller's name or the seller column, not both.", code=ErrorCode.INVALID_ARGUMENT)
    name = sellers.UNNAMED_SELLER if seller is None else sellers.validate_seller_name(seller)
    written_names = {}
    if seller_header:
        split_tables = [sellers.split_seller_column(table, seller_header) for table in tables]
        tables = [table for table, _ in split_tables]
        written_names = {table.name: names for table, names in split_tables}

    options = replace(options, columns=columns, price_kind=ADVERTISED)
    parsed = read_sales(tables, options, target.basis, target.catalogue.categories.get(col.MODEL, []))
    if parsed.basis.currency != target.basis.currency:
        raise LeafSimError(
            f"“{target.title}” is {target.basis.currency} and this file is {parsed.basis.currency}. "
            "Import it as a separate market.",
            code=ErrorCode.CURRENCY_MISMATCH,
        )
    rows = parsed.rows.reset_index(drop=True).assign(**{col.SELLER: name})
    for file_name, names in written_names.items():
        is_in_file = rows[col.SOURCE_FILE] == file_name
        rows.loc[is_in_file, col.SELLER] = rows.loc[is_in_file, col.SOURCE_ROW].map(names)
    if col.MILEAGE in rows:
        rows[col.MILEAGE] = numbers.convert_distance(rows[col.MILEAGE], parsed.basis.unit, target.basis.unit)
    return parsed, rows


def _assign_dates(rows: pd.DataFrame, as_of: date | None) -> pd.DataFrame:
    """Return `rows` with PRICED_ON and LISTED_ON. A row with no date has `as_of`, the latest date, or today's."""
    dates = rows.reindex(columns=[col.SALE_DATE, col.STOCK_DATE]).astype("datetime64[ms]")
    latest_date = pd.Timestamp(as_of or date.today())
    default_date = latest_date if as_of or col.SALE_DATE not in rows else dates[col.SALE_DATE].max()
    priced_on = dates[col.SALE_DATE].fillna(default_date).clip(upper=latest_date).dt.normalize()
    listed_on = dates[col.STOCK_DATE].where(dates[col.STOCK_DATE] < priced_on, priced_on)
    return rows.assign(**{PRICED_ON: priced_on, LISTED_ON: listed_on})


def _find_repeated_rows(rows: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows that a later row repeats: the same identifiers, or with none the same details."""
    id_columns = col.select_present_columns(col.ID_COLUMNS, rows)
    identity = col.select_present_columns([col.SELLER, col.MAKE, col.MODEL, col.YEAR, *id_columns], rows)
    details = col.select_present_columns([col.MILEAGE, col.TRIM, col.PRICE], rows)
    has_identifier = rows[id_columns].notna().any(axis=1)
    return rows.duplicated([*identity, *details], keep="last") | (
        has_identifier & rows.duplicated(identity, keep="last")
    )


def _build_advert_file(rows: pd.DataFrame, tables: list[RawTable], target: Market) -> AdvertFile:
    """Return the file to store. It has no free text but the trim, and only digests of the identifiers."""
    vehicle_columns = [*col.ATTRIBUTES, *col.GUIDE_FEATURES, *col.GUIDE_FEATURE_ALIASES, *target.catalogue.columns]
    columns = dict.fromkeys([*vehicle_columns, col.PRICE, col.SELLER, PRICED_ON, LISTED_ON, SNAPSHOT_DATE])
    stored_rows = rows[col.select_present_columns(columns, rows)].astype({SNAPSHOT_DATE: "datetime64[ms]"})
    for name in col.select_present_columns(col.ID_COLUMNS, rows):
        stored_rows[name] = rows[name].astype(object).map(_digest_identifier, na_action="ignore")
    metadata = AdvertFileMetadata(
        number=max((file.metadata.number for file in target.adverts.files), default=0) + 1,
        after_import_number=max((source.metadata.import_number for source in target.sources), default=0),
        file_name=tables[0].name + (f" and {len(tables) - 1} more" if len(tables) > 1 else ""),
        import_date=date.today().isoformat(),
        as_of=rows[SNAPSHOT_DATE].max().date().isoformat(),
        row_count=len(rows),
        sellers=tuple(rows[col.SELLER].value_counts().index),
    )
    return AdvertFile.from_rows(metadata, stored_rows)


def _digest_identifier(identifier: str) -> str:
    return blake2b(normalize_identifier(identifier).encode(), digest_size=8).hexdigest()


def _check_limits(files: list[AdvertFile]) -> None:
    seller_count = len({name for file in files for name in file.metadata.sellers})
    if seller_count > MAX_SELLERS or sum(file.metadata.row_count for file in files) > MAX_ADVERT_ROWS:
        raise LeafSimError(
            f"A market holds {MAX_ADVERT_ROWS:,} rows of adverts from {MAX_SELLERS:,} sellers. "
            "Remove older files, or import this one as a separate market.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _count_changes(target: Market, history: AdvertHistory, advert_ids: pd.Index) -> AdvertChanges:
    """Return the changes from the adverts of `target` to `history`, in which the new file has `advert_ids`."""
    if not target.adverts.files:
        return AdvertChanges(len(advert_ids), 0, 0, 0)
    before = build_advert_history(target.adverts.files)
    # An older file changes the ids of the adverts that it shares with newer ones.
    current_ids = history.advert_ids[before.adverts.index].to_numpy()
    previous = before.adverts.set_axis(current_ids)[~pd.Index(current_ids).duplicated()]
    known_ids = previous.index.intersection(advert_ids)
    repriced_count = int((previous.loc[known_ids, col.PRICE] != history.adverts.loc[known_ids, col.PRICE]).sum())
    gone_count = int((previous[IS_LISTED] & ~history.adverts.loc[previous.index, IS_LISTED]).sum())
    return AdvertChanges(len(advert_ids) - len(known_ids), repriced_count, len(known_ids) - repriced_count, gone_count)


def _list_excluded_rows(parsed: SalesImport, reasons: list[tuple[pd.DataFrame, RejectionReason]]) -> pd.DataFrame:
    """Return the rows that parsing rejected, and the rows in `reasons` with their source cells."""
    tables = [parsed.rejected_rows]
    for rows, reason in reasons:
        for file_name, file_rows in rows.groupby(col.SOURCE_FILE):
            cells = parsed.source_cells[str(file_name)].loc[file_rows[col.SOURCE_ROW]]
            labels = {FILE_NAME_COLUMN: file_name, ROW_NUMBER_COLUMN: cells.index, EXCLUSION_REASON_COLUMN: reason}
            tables.append(cells.assign(**labels))
    return pd.concat(tables).sort_values([FILE_NAME_COLUMN, ROW_NUMBER_COLUMN], kind="stable", ignore_index=True)


def _build_no_rows_error(excluded_rows: pd.DataFrame) -> LeafSimError:
    reasons = format_rejection_counts(count_rejections(excluded_rows[EXCLUSION_REASON_COLUMN]))
    return LeafSimError(
        f"No row can be used: {reasons}. Check that the right columns were chosen.", code=ErrorCode.NO_USABLE_ROWS
    )
