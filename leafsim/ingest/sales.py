"""Parse tables of sales or adverts into one validated DataFrame."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import (
    damage,
    date_columns,
    metadata_columns,
    plate_columns,
    row_status,
    units,
    validation,
    vehicle_columns,
)
from leafsim.ingest.extra_features import parse_extra_columns
from leafsim.ingest.limits import translate_memory_error
from leafsim.ingest.mapping import header_scores, infer, status_values
from leafsim.ingest.mapping.infer import ColumnMapping, infer_column_mapping
from leafsim.ingest.mapping.sampling import ColumnSample
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, ASKING_PRICE, TITLE
from leafsim.ingest.options import ImportOptions, resolve_currency, resolve_options
from leafsim.ingest.table import RawTable
from leafsim.ingest.validation import RejectionReason, split_valid_rows
from leafsim.ingest.vat import convert_sales_to_gross, describe_vat_conversion
from leafsim.vehicles import names
from leafsim.vehicles import schema as col
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles import parse_title

# The public UK listings have no metadata, so they are identified by (row count, sum of prices).
_UK_FINGERPRINT = (99_187, 1_666_872_018)
_UK_COLUMNS = {*col.DECLARED_COLUMNS, "tax", "mpg"}
UK_BASIS = PriceBasis("GBP", "miles", "advertised", "2020-07-04", region="UK")

REJECTION_REASON = "rejection reason"  # a column of `SalesImport.retractions`


class ParsedRows(NamedTuple):
    """The parsed rows of one table, before validation."""

    rows: pd.DataFrame  # attributes, price, metadata, and trim and sale date if present
    rejection_reasons: pd.Series  # a RejectionReason per row, or ""
    plate_year_count: int  # of rows whose year is assumed from a plate


@dataclass(frozen=True)
class SalesImport:
    """The result of `read_sales`."""

    rows: pd.DataFrame  # valid rows: attributes, price, optional sale date, extra features and metadata
    basis: PriceBasis
    options: ImportOptions  # resolved, including inferred values
    rejected_rows: pd.DataFrame  # file, row number and reason, followed by the source cells
    excluded_columns: dict[str, str]  # header -> exclusion reason
    notes: list[str]
    feature_names_by_header: dict[str, str] = field(default_factory=dict)  # header -> column in `rows`
    assumptions: list[str] = field(default_factory=list)  # the `notes` on an assumed currency, unit or price kind
    source_cells: dict[str, pd.DataFrame] = field(
        default_factory=dict
    )  # table name -> cells, for the row reportassumed currency, unit or price kind
    # The rejected rows that can withdraw a sale in another file: identified vehicles that are unsold or salvage.
    retractions: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def vehicles(self) -> pd.DataFrame:
        """Return the rows that are not withdrawn, without the metadata columns."""
        vehicles = self.rows.drop(columns=col.select_present_columns(col.METADATA_COLUMNS, self.rows))
        return drop_unused_values(vehicles[~self.rows[col.WITHDRAWN]].reset_index(drop=True))

    @property
    def rejection_counts(self) -> dict[RejectionReason, int]:
        """Return the number of rejected rows per reason, most frequent first."""
        return validation.count_rejections(self.rejected_rows.iloc[:, 2])


@translate_memory_error()
def read_sales(
    tables: list[RawTable],
    options: ImportOptions | None = None,
    default_basis: PriceBasis | None = None,
    known_models: Iterable[str] = (),
) -> SalesImport:
    """Return the validated sales in `tables`. Raise `AmbiguousInputError` if a required option cannot be inferred.

    `default_basis` supplies the currency and unit if neither `options` nor the file does. Names in `known_models` are
    not split into model and trim.
    """
    user_options = options or ImportOptions()
    user_options.validate_for_tables(tables)
    mappings, skipped_notes = _drop_tables_without_make(
        [_infer_sales_mapping(table, user_options.columns) for table in tables]
    )
    for mapping in mappings:
        _check_key_columns(mapping)
    resolved_options, assumptions, conversions = resolve_options(mappings, user_options, default_basis)
    assert resolved_options.currency and resolved_options.unit and resolved_options.price_kind
    basis = PriceBasis(resolved_options.currency, resolved_options.unit, resolved_options.price_kind)

    # With multiple tables, the distance unit is detected per table.
    parse_options = replace(
        user_options, date_order=resolved_options.date_order, unit=user_options.unit if len(mappings) == 1 else None
    )
    rows, reasons, plate_year_count = _parse_and_concat_rows(
        mappings, basis, parse_options, set(map(normalize_key, known_models))
    )
    has_split_model = col.TRIM in rows and col.TRIM not in resolved_options.columns
    extra_columns = parse_extra_columns(mappings, user_options.extra_feature_headers, rows[col.PRICE])
    rows = normalize_vehicles(rows.assign(**extra_columns.features))
    missing_field_notes = _describe_missing_fields(rows, resolved_options.columns)

    if (len(rows), rows[col.PRICE].sum()) == _UK_FINGERPRINT and set(rows) <= _UK_COLUMNS:
        basis, assumptions, conversions = UK_BASIS, [], []
    retractions = _select_retractions([mapping.table for mapping in mappings], rows, reasons)
    rows, rejected_rows = split_valid_rows(
        [mapping.table for mapping in mappings], rows, reasons, user_options.skip_bad_rows
    )

    worksheet_notes = dict.fromkeys(table.worksheet_note for table in tables if table.worksheet_note)
    notes = [
        *worksheet_notes,
        *skipped_notes,
        *assumptions,
        *conversions,
        *describe_vat_conversion(mappings),
        *plate_columns.describe_plate_years(plate_year_count),
        *missing_field_notes,
        *_describe_undated_rows(rows),
    ]
    resolved_options = replace(
        resolved_options,
        split_model_column=has_split_model,
        extra_feature_headers=list(extra_columns.feature_names_by_header),
    )
    return SalesImport(
        drop_unused_values(rows),
        basis,
        resolved_options,
        rejected_rows,
        extra_columns.exclusion_reasons,
        notes,
        extra_columns.feature_names_by_header,
        assumptions,
        {table.name: table.cells for table in tables},
        retractions,
    )


def infer_sales_columns(table: RawTable, overrides: dict[str, str]) -> dict[str, str]:
    """Return the header of each selectable field that `table` contains."""
    return _infer_sales_mapping(table, overrides).selectable_columns


def infer_currency(tables: list[RawTable], options: ImportOptions) -> str:
    """Return the currency that `read_sales` would resolve for a new market, without parsing the rows."""
    mappings, _ = _drop_tables_without_make([_infer_sales_mapping(table, options.columns) for table in tables])
    return resolve_currency(mappings, options, None, [])


def normalize_vehicles(vehicles: pd.DataFrame) -> pd.DataFrame:
    """Return `vehicles` with canonical column order and spellings, and no empty columns. Metadata is unchanged."""
    leading_columns = col.select_present_columns([*col.ATTRIBUTES, col.PRICE, col.SALE_DATE], vehicles)
    columns = {
        name: _normalize_column(vehicles[name])
        for name in [*leading_columns, *col.select_extra_feature_columns(vehicles)]
    }
    columns |= {name: vehicles[name] for name in col.select_present_columns(col.METADATA_COLUMNS, vehicles)}
    normalized = pd.DataFrame(columns, copy=False)
    if col.ENGINE_SIZE in normalized:
        normalized[col.ENGINE_SIZE] = validation.mask_invalid_engine_sizes(normalized)
    return drop_unused_values(normalized)


def drop_unused_values(vehicles: pd.DataFrame) -> pd.DataFrame:
    """Return `vehicles` without unused categories and empty columns.

    A row subset of the result of `normalize_vehicles` needs no other normalization.
    """
    features = [name for name in vehicles if name not in (col.PRICE, *col.METADATA_COLUMNS)]
    empty_columns = [name for name in features if len(vehicles) and vehicles[name].isna().all()]
    vehicles = vehicles.copy(deep=False)
    for name in features:
        if vehicles[name].dtype == "category":
            vehicles[name] = vehicles[name].cat.remove_unused_categories()
    return vehicles.drop(columns=empty_columns)


def parse_sales_rows(
    mapping: ColumnMapping, basis: PriceBasis, options: ImportOptions, known_models: Set[str], upload_has_sales: bool
) -> ParsedRows:
    """Return the parsed rows of one table and the rejection reasons that its cells imply.

    If `upload_has_sales`, every row of a listing table is rejected as unsold.
    """
    vehicles = vehicle_columns.parse_vehicles(mapping, basis.unit, options, known_models)
    plates = plate_columns.find_year_plates(mapping, vehicles, known_models)
    vehicles = plate_columns.fill_plate_years(vehicles, plates)
    rows = vehicles.join(metadata_columns.parse_metadata(mapping, vehicles, options.price_scale))
    rows[col.PRICE] = units.parse_prices(mapping, col.PRICE, options.price_scale) if col.PRICE in mapping else np.nan
    rows = convert_sales_to_gross(rows, mapping)
    # SALE_DATE is the date of the price, so in a market of adverts it holds the advert date.
    date_field = ADVERT_DATE if ADVERT_DATE in mapping and basis.price_kind != "sold" else col.SALE_DATE
    if date_field in mapping:
        rows[col.SALE_DATE] = date_columns.parse_date_column(mapping[date_field], options.date_order)
    if col.STOCK_DATE in mapping:
        # Without a sale date, a days-in-stock count cannot be converted to a date.
        end_dates = rows.get(col.SALE_DATE, pd.Series(pd.NaT, rows.index, "datetime64[ms]"))
        stock_dates = metadata_columns.parse_stock_dates(mapping, options.date_order, end_dates)
        if stock_dates.notna().any():
            rows[col.STOCK_DATE] = stock_dates

    statuses = row_status.classify_row_statuses(mapping)
    is_credit = rows[col.PRICE] < -validation.MIN_PRICE  # -1 is a placeholder for a missing price
    rows[col.WITHDRAWN] = is_credit | (statuses == status_values.WITHDRAWN)
    rows[col.PRICE] = rows[col.PRICE].mask(is_credit, -rows[col.PRICE])
    is_cancelled = row_status.find_cancelled_rows(mapping, rows[col.WITHDRAWN])
    if is_cancelled.any():
        rows[col.CANCELLED] = is_cancelled

    # Later assignments take precedence.
    reasons = pd.Series("", rows.index, dtype=object)
    if col.PRICE in mapping and rows[col.PRICE].hasnans:
        reasons[rows[col.PRICE].isna() & mapping[col.PRICE].str.contains("[1-9]")] = RejectionReason.UNREADABLE_PRICE
    reasons.loc[plate_columns.find_doubtful_rows(rows, plates, basis.unit)] = RejectionReason.DOUBTFUL_PLATE_YEAR
    reasons[damage.find_salvage_rows(mapping.table)] = RejectionReason.SALVAGE
    if basis.price_kind == "sold":
        reasons[_find_unconfirmed_sales(mapping, rows, statuses)] = RejectionReason.SALE_UNCONFIRMED
    if date_field in mapping:
        reasons[date_columns.find_invalid_dates(mapping[date_field], rows[col.SALE_DATE])] = (
            RejectionReason.INVALID_SALE_DATE if date_field == col.SALE_DATE else RejectionReason.INVALID_ADVERT_DATE
        )
    if basis.price_kind == "sold":
        reasons[_find_unsold_rows(mapping, rows, statuses, upload_has_sales)] = RejectionReason.NOT_COMPLETED
    reasons[rows[col.WITHDRAWN]] = ""
    reasons[_find_rows_without_vehicle(rows)] = RejectionReason.NO_VEHICLE
    reasons[mapping.table.has_extra_cells] = RejectionReason.EXTRA_CELLS
    reasons[row_status.find_total_rows(mapping)] = RejectionReason.TOTAL_ROW
    return ParsedRows(rows.reset_index(drop=True), reasons, sum(plate.year is not None for plate in plates.values()))


def _find_unconfirmed_sales(mapping: ColumnMapping, rows: pd.DataFrame, statuses: pd.Series) -> pd.Series:
    """Return a mask of rows with an unknown status, or with no sale date or sold status where others have one."""
    is_unknown = row_status.find_unknown_statuses(mapping, statuses)
    has_dates = row_status.has_sale_dates(mapping)
    is_sold_price = header_scores.is_sold_price_header(mapping.columns.get(col.PRICE, ""))
    is_confirmed = statuses == status_values.SOLD
    if is_sold_price or not (has_dates or is_confirmed.any()):
        return is_unknown
    if has_dates:
        is_confirmed |= rows[col.SALE_DATE].notna()
    return is_unknown | ~is_confirmed


def _find_unsold_rows(
    mapping: ColumnMapping, rows: pd.DataFrame, statuses: pd.Series, upload_has_sales: bool
) -> pd.Series:
    if upload_has_sales and row_status.is_listing_table(mapping):
        return pd.Series(True, rows.index)
    is_unsold = statuses == status_values.UNSOLD
    if row_status.has_sale_dates(mapping):  # a stock book has no date or price for an unsold vehicle
        is_unsold |= rows[col.SALE_DATE].isna() & ~(rows[col.PRICE] > 0) & (statuses != status_values.SOLD)
    return is_unsold


def _find_rows_without_vehicle(rows: pd.DataFrame) -> pd.Series:
    """Return a mask of rows with no model, year or mileage. An identifier suffices for a withdrawn row."""
    is_identified = pd.Series(False, rows.index)
    for name in col.select_present_columns([col.MODEL, col.YEAR, col.MILEAGE], rows):
        is_identified |= rows[name].notna() & (rows[name] != "")
    for name in col.select_present_columns(col.ID_COLUMNS, rows):
        is_identified |= rows[name].notna() & rows[col.WITHDRAWN]
    return ~is_identified


def _normalize_column(column: pd.Series) -> pd.Series:
    is_numeric_or_date = column.dtype.kind in "iufM"
    return column if is_numeric_or_date or column.dtype == "category" else names.normalize_spellings(column)


def _infer_sales_mapping(table: RawTable, overrides: dict[str, str]) -> ColumnMapping:
    """Return the column mapping of `table`, using the asking price if there is no price column."""
    mapping = infer_column_mapping(table, overrides)
    if row_status.is_listing_table(mapping):
        mapping = row_status.map_discount_column(mapping)
    columns = dict(mapping.columns)
    asking_price = columns.pop(ASKING_PRICE, None)
    if asking_price and overrides.get(col.PRICE) != "":
        columns.setdefault(col.PRICE, asking_price)
    return _drop_inapplicable_dates(replace(mapping, columns=columns))


def _drop_inapplicable_dates(mapping: ColumnMapping) -> ColumnMapping:
    """Return `mapping` without an inferred advert date for sales, or an inferred closing date for adverts."""
    columns = dict(mapping.columns)
    is_closing_date = header_scores.is_closing_date_header(columns.get(col.SALE_DATE, ""))
    if ADVERT_DATE not in columns and not is_closing_date:
        return mapping
    has_sales = row_status.has_sales_evidence(mapping)
    if is_closing_date and not has_sales and col.SALE_DATE not in mapping.overrides:
        del columns[col.SALE_DATE]
    if (has_sales or col.SALE_DATE in columns) and ADVERT_DATE not in mapping.overrides:
        columns.pop(ADVERT_DATE, None)
    return replace(mapping, columns=columns)


def _drop_tables_without_make(mappings: list[ColumnMapping]) -> tuple[list[ColumnMapping], list[str]]:
    """Return the mappings to import, and a note on any that were skipped.

    If files are named after makes, a file that is not (`focus.csv`) duplicates their vehicles without a make.
    """
    names_without_make = [mapping.table.name for mapping in mappings if col.MAKE not in mapping]
    skipped_names = [name for name in names_without_make if not names.infer_make_from_file_name(name)]
    if not skipped_names or len(names_without_make) - len(skipped_names) < 2:
        return mappings, []
    selected_mappings = [mapping for mapping in mappings if mapping.table.name not in skipped_names]
    return selected_mappings, [
        f"Skipped {', '.join(skipped_names)}: the other files are named after a make, and these give none."
    ]


def _check_key_columns(mapping: ColumnMapping) -> None:
    has_identifiers = bool(col.select_present_columns(col.ID_COLUMNS, mapping.columns))
    if has_identifiers and (row_status.classify_row_statuses(mapping) == status_values.WITHDRAWN).all():
        return  # cancellations require only an identifier
    if col.PRICE not in mapping:
        raise infer.build_missing_column_error(mapping, col.PRICE)
    if col.MODEL not in mapping and col.MAKE not in mapping and not names.infer_make_from_file_name(mapping.table.name):
        raise infer.build_missing_column_error(mapping, col.MODEL, col.MAKE)
    has_title_years = col.YEAR not in mapping and _has_title_years(mapping)
    if col.YEAR not in mapping and col.MILEAGE not in mapping and not has_title_years:
        raise infer.build_missing_column_error(mapping, col.YEAR, col.MILEAGE)
    for field_name in (col.MODEL, col.MILEAGE) if has_title_years else (col.MODEL, col.YEAR, col.MILEAGE):
        infer.raise_if_field_ambiguous(mapping, field_name)


def _has_title_years(mapping: ColumnMapping) -> bool:
    """Return whether most cells of the model or title column state a year, as "2018 Ford Fiesta" does."""
    samples = [ColumnSample(mapping[name]) for name in col.select_present_columns([col.MODEL, TITLE], mapping.columns)]
    return any(sample and sample.compute_fraction(lambda text: parse_title(text).year) > 0.5 for sample in samples)


def _parse_and_concat_rows(
    mappings: list[ColumnMapping], basis: PriceBasis, options: ImportOptions, known_models: set[str]
) -> ParsedRows:
    upload_has_sales = len(mappings) > 1 and any(map(row_status.has_sales_evidence, mappings))
    parsed_tables = [parse_sales_rows(mapping, basis, options, known_models, upload_has_sales) for mapping in mappings]
    rows = pd.concat([parsed.rows for parsed in parsed_tables], ignore_index=True)
    reasons = pd.concat([parsed.rejection_reasons for parsed in parsed_tables], ignore_index=True)
    reasons[units.find_foreign_currency_rows(mappings, basis.currency) & (reasons == "")] = (
        RejectionReason.OTHER_CURRENCY
    )
    return ParsedRows(rows, reasons, sum(parsed.plate_year_count for parsed in parsed_tables))


def _select_retractions(tables: list[RawTable], rows: pd.DataFrame, reasons: pd.Series) -> pd.DataFrame:
    """Return the source, identity and REJECTION_REASON of each unsold or salvage row that has an identifier."""
    id_columns = col.select_present_columns(col.ID_COLUMNS, rows)
    has_identifier = rows[id_columns].notna().any(axis=1)
    is_retraction = has_identifier & reasons.isin([RejectionReason.SALVAGE, RejectionReason.NOT_COMPLETED])
    table_indices = np.repeat(np.arange(len(tables)), [len(table.cells) for table in tables])[is_retraction]
    columns = [col.SOURCE_ROW, *id_columns, col.MAKE, col.MODEL, col.YEAR, col.MILEAGE, col.SALE_DATE]
    retractions = rows.loc[is_retraction, col.select_present_columns(columns, rows)]
    retractions[col.SOURCE_FILE] = pd.array([table.name for table in tables], "str").take(table_indices)
    retractions[REJECTION_REASON] = reasons[is_retraction]
    return retractions


def _describe_undated_rows(rows: pd.DataFrame) -> list[str]:
    """Return a note on the rows with a blank date in a file that has dates, or []."""
    if col.SALE_DATE not in rows or not rows[col.SALE_DATE].hasnans:
        return []
    is_dated_file = rows[col.SALE_DATE].notna().groupby(rows[col.SOURCE_FILE]).transform("any")
    row_count = (rows[col.SALE_DATE].isna() & is_dated_file & ~rows[col.WITHDRAWN]).sum()
    if not row_count:
        return []
    return [f"Cars with no date ({row_count:,}) count for the middle of their file's period."]


def _describe_missing_fields(rows: pd.DataFrame, columns: dict[str, str]) -> list[str]:
    """Return a note per missing key field. Raise `LeafSimError` if a mapped column has no parseable value."""
    if rows[col.WITHDRAWN].all():
        return []
    missing_fields = [
        field_name for field_name in (col.MODEL, col.YEAR, col.MILEAGE, col.SALE_DATE) if field_name not in rows
    ]
    unparsed_fields = [field_name for field_name in missing_fields if columns.get(field_name)]
    if rows[col.PRICE].isna().all():
        unparsed_fields.insert(0, col.PRICE)
    if unparsed_fields:
        field_name = unparsed_fields[0]
        raise LeafSimError(
            f"Nothing in “{columns[field_name]}” can be read as a {format_label(field_name).lower()}. "
            "Choose another column, or none.",
            option=f"--column {field_name}=HEADER",
            code=ErrorCode.COLUMN_UNREADABLE,
        )
    reported_fields = [field_name for field_name in missing_fields if field_name != col.SALE_DATE]
    return [
        f"No {field_name} column was found, so prices take no account of the {field_name}."
        for field_name in reported_fields
    ]
