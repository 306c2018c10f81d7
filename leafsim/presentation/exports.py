"""CSV and xlsx exports of priced stock lists, the inventory review and the database.

User-supplied text is always written as text, never as a formula or a link.
"""

import csv
import io
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from leafsim.dealer import backtest, repricing
from leafsim.dealer.backtest import Forecast
from leafsim.dealer.batch_pricing import CONFIDENCE, DAYS_IN_STOCK, ESTIMATE, PricedInventory
from leafsim.dealer.inventory import SOURCED_FIELDS, InventoryItem
from leafsim.dealer.repricing import InventoryReview
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.dealer.stock_status import AgeingRule
from leafsim.errors import LeafSimError
from leafsim.ingest import RawTable
from leafsim.markets import Market
from leafsim.markets.source_file import SOURCE_NUMBER
from leafsim.presentation import xlsx_patch
from leafsim.presentation.palette import VERDICT_TINTS
from leafsim.presentation.xlsx_patch import AppendedColumns, CellStyle, StyledCell, can_patch_workbook
from leafsim.storage.database import CorruptRow
from leafsim.storage.inventory import InventoryImportRecord
from leafsim.storage.serialization import to_row
from leafsim.vehicles import schema
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.text import is_blank

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE_AMOUNT_PATTERN = re.compile(r"-[£$€]?\d[\d.,]*")
# Numbers that a spreadsheet displays exactly as they were written.
_ROUND_TRIP_NUMBER_PATTERN = re.compile(r"(?:0|-?[1-9]\d{0,10})(?:\.\d{0,3}[1-9])?")
_MONEY_COLUMNS = ("estimate", "low", "high", "max_bid")
HEADER_FORMAT = {"bold": True, "bg_color": "#E8EDF3", "bottom": 1}
MAX_WORKSHEET_ROWS = 1_048_575
_MAX_COLUMN_WIDTH = 70  # characters
_WIDTH_SAMPLE_SIZE = 200

_DEFAULT_COLUMN_WIDTH = 16  # characters
_DATE_COLUMNS = (
    "saved_on",
    "priced_on",
    "expires",
    "decided_on",
    "first_seen",
    schema.STOCK_DATE,
    "left_on",
    "repriced_on",
    "taken_on",
)

_CHANGE_COLUMNS = ("what", "known_as", "car", "was", "now")
# The export's name for each column that it takes from `InventoryReview.table`.
_REVIEW_COLUMNS = {
    repricing.STATUS: "status",
    ESTIMATE: "market_price",
    CONFIDENCE: "confidence",
    repricing.MARGIN: "margin",
    repricing.SUGGESTED_PRICE: "suggested_price",
    repricing.REASON: "reason",
}


def to_csv(table: pd.DataFrame, headers: list[str] | None = None) -> bytes:
    """Return `table` as UTF-8 CSV, with the BOM that Excel needs for non-ASCII text.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_format_csv_value, headers or list(table)))
    writer.writerows(zip(*(_format_csv_column(column) for _, column in table.items()), strict=True))
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def build_priced_csv(inventory: PricedInventory) -> bytes:
    """Return the source rows of `inventory` as CSV, with the result columns appended."""
    source_table = _concat_source_tables([sheet.cells for sheet in inventory.imported.tables])
    headers = _get_source_headers(inventory.imported.tables, source_table)
    table = pd.concat([source_table, _get_results_by_source_row(inventory).reindex(source_table.index)], axis=1)
    return to_csv(table, headers + _build_result_headers(inventory, headers))


def build_priced_workbook(inventory: PricedInventory) -> bytes:
    """Return the source xlsx with the result columns appended, or a new workbook if it cannot be patched."""
    sheets = inventory.imported.tables
    summary_lines = inventory.summary_lines
    source_workbook = sheets[0].workbook_bytes
    if (
        source_workbook
        and all(sheet.workbook_bytes is source_workbook for sheet in sheets)
        and can_patch_workbook(source_workbook)
        and (patched := xlsx_patch.patch_workbook(source_workbook, _build_appended_columns(inventory), summary_lines))
    ):
        return patched
    return _build_new_priced_workbook(inventory, summary_lines)


def build_database_workbook(
    appraisals: list[tuple[SavedAppraisal, float | None]],
    inventory: list[InventoryItem],
    reviews: list[InventoryReview],
    corrupt_rows: list[CorruptRow],
    imports: list[InventoryImportRecord],
    rule: AgeingRule,
    markets: list[tuple[Market, list[Forecast]]],
) -> bytes:
    """Return an xlsx file of the appraisals, inventory, inventory changes, ageing rule, sales and backtests.

    Each appraisal comes with its current price. `reviews` supply the valuations of the items in stock.
    """
    review_fields = {}
    for review in filter(lambda review: review.items, reviews):
        table = review.table[list(_REVIEW_COLUMNS)].rename(columns=_REVIEW_COLUMNS).round(2)
        for row, fields in table.assign(market=review.market.name).to_dict("index").items():
            review_fields[review.items[row].id] = fields
    unreadable_rows = pd.DataFrame(
        {"table": row.table, "column": name, "value": str(value), "id": str(row.values.get("id", ""))}
        for row in corrupt_rows
        for name, value in row.values.items()
        if value is not None
    )
    change_rows = []
    for record in imports:
        import_fields = {"taken_on": record.imported_on, "who": record.user, "file": record.file_name}
        change_rows += [import_fields | dict(zip(_CHANGE_COLUMNS, change, strict=True)) for change in record.changes]
    return build_workbook(
        {
            "Appraisals": pd.DataFrame(_build_appraisal_row(saved, price) for saved, price in appraisals),
            "Stock": pd.DataFrame(_build_inventory_row(item, review_fields.get(item.id, {})) for item in inventory),
            "Stock changes": pd.DataFrame(change_rows),
            "Ageing rule": pd.DataFrame(rule.steps, columns=["from days in stock", "percent of market"]),
            "Sales": _concat_or_empty([_build_sales_export(market) for market, _ in markets]),
            "Track record": _concat_or_empty(
                [_build_backtest_export(market, forecasts) for market, forecasts in markets]
            ),
        }
        | ({"Unreadable rows": unreadable_rows} if corrupt_rows else {})
    )


def build_inventory_review_workbook(review: InventoryReview) -> bytes:
    """Return the table of `review` as an xlsx file."""
    return build_workbook({"Forecourt": review.table.round(2)})


def build_workbook(tables: dict[str, pd.DataFrame]) -> bytes:
    """Return an xlsx file with a sheet per table. Rows beyond MAX_WORKSHEET_ROWS continue on numbered sheets."""
    buffer = io.BytesIO()
    options = {"in_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd"}
    with Workbook(buffer, options) as workbook:
        header_format = workbook.add_format(HEADER_FORMAT)
        for name, table in tables.items():
            for part, start in enumerate(range(0, max(len(table), 1), MAX_WORKSHEET_ROWS), 1):
                sheet = workbook.add_worksheet(name if part == 1 else f"{name} {part}")
                _write_worksheet(sheet, table.iloc[start : start + MAX_WORKSHEET_ROWS], header_format)
    return buffer.getvalue()


def _build_appended_columns(inventory: PricedInventory) -> list[AppendedColumns]:
    columns = _build_result_cells(inventory, inventory.output_columns)
    additions = []
    for sheet in inventory.imported.tables:
        headers = _build_result_headers(inventory, sheet.raw_headers)
        widths = [_compute_column_width(header, cells) for header, cells in zip(headers, columns, strict=True)]
        additions.append(AppendedColumns(sheet.worksheet_name, sheet.header_row, headers, widths, rows={}))
    for (sheet_number, row_number), cells in zip(
        inventory.imported.source_index, zip(*columns, strict=True), strict=True
    ):
        additions[sheet_number].rows[row_number] = list(cells)
    return additions


def _build_new_priced_workbook(inventory: PricedInventory, summary_lines: list[str]) -> bytes:
    """Return a workbook of the source and result columns. Raise LeafSimError above MAX_WORKSHEET_ROWS rows."""
    source_table = _concat_source_tables([_get_typed_cells(sheet) for sheet in inventory.imported.tables])
    if len(source_table) > MAX_WORKSHEET_ROWS:
        raise LeafSimError(f"A workbook holds at most {MAX_WORKSHEET_ROWS:,} rows. Ask for CSV.")
    headers = _get_source_headers(inventory.imported.tables, source_table)
    headers += _build_result_headers(inventory, headers)
    columns = [[_build_source_cell(value) for value in column] for column in _iter_column_values(source_table)]
    columns += _build_result_cells(inventory, _get_results_by_source_row(inventory).reindex(source_table.index))

    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True, "remove_timezone": True}) as workbook:

        @cache
        def get_format(style: CellStyle) -> Any:
            settings = {"num_format": style.number_format, "bg_color": style.fill_colour}
            return workbook.add_format({name: setting for name, setting in settings.items() if setting})

        sheet = workbook.add_worksheet("Stock")
        header_format = workbook.add_format(HEADER_FORMAT)
        for column_index, (header, cells) in enumerate(zip(headers, columns, strict=True)):
            sheet.set_column(column_index, column_index, _compute_column_width(header, cells))
            sheet.write_string(0, column_index, header, header_format)
            for row, (value, style) in enumerate(cells, 1):
                # write() interprets some strings as formulas or links.
                write = sheet.write_string if isinstance(value, str) else sheet.write
                write(row, column_index, value, get_format(style))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(source_table), len(columns) - 1)

        about_sheet = workbook.add_worksheet("About")
        for row, line in enumerate(summary_lines):
            about_sheet.write_string(row, 0, line)
    return buffer.getvalue()


def _get_results_by_source_row(inventory: PricedInventory) -> pd.DataFrame:
    return inventory.output_columns.set_axis(inventory.imported.source_index)


def _build_result_cells(inventory: PricedInventory, results: pd.DataFrame) -> list[list[StyledCell]]:
    """Return the styled cells of each column of `results`."""
    money_style = CellStyle(f'"{inventory.market.basis.currency_symbol}"#,##0')
    styles = dict.fromkeys(_MONEY_COLUMNS, money_style) | {"similarity": CellStyle("0%")}

    def build_cell(name: str, value: Any) -> StyledCell:
        if name == "verdict":
            return StyledCell(value, CellStyle(fill_colour=VERDICT_TINTS.get(value, "")))
        return StyledCell(value, styles.get(name, CellStyle()))

    return [
        [build_cell(name, value) for value in column]
        for name, column in zip(results, _iter_column_values(results), strict=True)
    ]


def _build_source_cell(value: Any) -> StyledCell:
    if isinstance(value, time | timedelta):
        return StyledCell(str(value))
    if isinstance(value, datetime) and value.time() != time():
        return StyledCell(value, CellStyle("yyyy-mm-dd hh:mm"))
    return StyledCell(value, CellStyle("yyyy-mm-dd") if isinstance(value, date) else CellStyle())


def _compute_column_width(header: str, cells: list[StyledCell]) -> int:
    texts = [header, *(str(cell.value or "") for cell in cells[:_WIDTH_SAMPLE_SIZE])]
    return min(max(map(len, texts)) + 4, _MAX_COLUMN_WIDTH)


def _iter_column_values(table: pd.DataFrame) -> Iterator[list[Any]]:
    """Yield each column as a list, with None for NA, NaN and the empty string."""
    for _, column in table.items():
        yield [None if value is pd.NA or value == "" or value != value else value for value in column.tolist()]


def _format_csv_column(column: pd.Series) -> list[str]:
    """Return the CSV text of each value in `column`, formatting each distinct value once."""
    codes, unique_values = pd.factorize(column)  # a missing value has code -1, which indexes the final ""
    texts = [str(_format_csv_value(value)) for value in unique_values.tolist()]
    return np.array([*texts, ""], dtype=object)[codes].tolist()


def _format_csv_value(value: Any) -> Any:
    if isinstance(value, str):
        is_formula = value.lstrip(" ").startswith(_FORMULA_PREFIXES) and not _NEGATIVE_AMOUNT_PATTERN.fullmatch(value)
        return f"'{value}" if is_formula else value
    if isinstance(value, float):
        return f"{value:.15g}"
    return value.date() if isinstance(value, pd.Timestamp) else value


def _concat_source_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Return `tables` concatenated, with the (table, row) index that `source_index` uses."""
    return pd.concat(dict(enumerate(tables)))


def _get_typed_cells(sheet: RawTable) -> pd.DataFrame:
    return sheet.cells.astype("str").apply(_convert_if_numeric) if sheet.typed_cells is None else sheet.typed_cells


def _convert_if_numeric(column: pd.Series) -> pd.Series:
    """Return `column` as numbers only if every value round-trips, so that IDs such as 007 and 120 share a type."""
    if all(is_blank(text) or _ROUND_TRIP_NUMBER_PATTERN.fullmatch(text) for text in column.unique()):
        return pd.to_numeric(column.str.strip(), errors="coerce")
    return column


def _get_source_headers(sheets: list[RawTable], source_table: pd.DataFrame) -> list[str]:
    """Return the headers as written in the source files, including blanks and duplicates."""
    raw_headers = {
        name: header for sheet in sheets for name, header in zip(sheet.cells, sheet.raw_headers, strict=False)
    }
    return [raw_headers.get(name, name) for name in source_table]


def _build_result_headers(inventory: PricedInventory, source_headers: list[str]) -> list[str]:
    """Return the result headers, prefixed with "leafsim_" where they collide with `source_headers`."""
    used_headers = {header.strip().casefold() for header in source_headers}
    headers = []
    for header in inventory.output_columns:
        while header in used_headers:
            header = f"leafsim_{header}"
        headers.append(header)
    return headers


def _write_worksheet(sheet: Any, table: pd.DataFrame, header_format: Any) -> None:
    if table.empty:
        sheet.write_string(0, 0, "None yet")
        return
    for column_index, (name, column) in enumerate(table.items()):
        sheet.write_string(0, column_index, format_label(name), header_format)
        for row, value in enumerate(column.tolist(), 1):
            if value is pd.NA or is_blank(value):
                continue
            if isinstance(value, str) and name in _DATE_COLUMNS:
                sheet.write_datetime(row, column_index, date.fromisoformat(value))
            elif isinstance(value, str):
                sheet.write_string(row, column_index, value)  # write() interprets some strings as formulas or links
            else:
                sheet.write(row, column_index, value)
    sheet.set_column(0, len(table.columns) - 1, _DEFAULT_COLUMN_WIDTH)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)


def _build_appraisal_row(saved: SavedAppraisal, current_price: float | None) -> dict[str, Any]:
    appraisal = saved.appraisal
    stored_fields = {
        name: value for name, value in to_row(saved).items() if name not in ("appraisal", "version", "title")
    }
    appraisal_fields = {
        "condition": appraisal.condition,
        "adjustments": "; ".join(f"{name}: {amount:+}" for name, amount in appraisal.adjustments),
        "adjusted_price": saved.adjusted_price,
        "own_selling_price": None
        if appraisal.sale_price_override is None
        else appraisal.sale_price_override + appraisal.total_adjustment,
        "asking_price": appraisal.asking_price,
        "priced_as": " ".join(filter(None, [appraisal.proxy_make, appraisal.proxy_model])),
        schema.PREPARATION_COST: appraisal.effective_terms.preparation_cost,
        "wanted_profit": appraisal.compute_target_profit(saved.estimate),
        "VAT": appraisal.vat_treatment,
        "VAT_rate": appraisal.terms.vat_rate,
        "buyers_fee": appraisal.effective_terms.compute_fee(saved.offer or 0, appraisal.vat_treatment) or None,
        "finance_settlement": appraisal.finance_settlement,
        "changing_to": appraisal.replacement.description if appraisal.replacement else None,
        "cost_to_change": None if saved.offer is None else appraisal.build_part_exchange(saved.offer).cost_to_change,
        "status_today": saved.effective_status,
        "price_now": current_price,
    }
    return {"id": saved.id, "plate": appraisal.plate} | _merge_vehicle_fields(
        appraisal.vehicle, stored_fields | appraisal_fields
    )


def _build_inventory_row(item: InventoryItem, review_fields: dict[str, Any]) -> dict[str, Any]:
    omitted_keys = ("car", "version", "sources", "merged_from", "possible_match_id")
    fields = {name: value for name, value in to_row(item).items() if name not in omitted_keys}
    fields |= {f"{name}_from": item.get_source(name) for name in SOURCED_FIELDS if getattr(item, name) is not None}
    fields |= {DAYS_IN_STOCK: item.days_in_stock} | dict.fromkeys([*_REVIEW_COLUMNS.values(), "market"]) | review_fields
    return dict.fromkeys(schema.ID_COLUMNS) | _merge_vehicle_fields(item.vehicle, fields)


def _merge_vehicle_fields(vehicle: schema.Vehicle, fields: dict[str, Any]) -> dict[str, Any]:
    """Return `vehicle` merged with `fields`. A colliding feature, such as "condition", gets the prefix "car_"."""
    return {f"car_{name}" if name in fields else name: value for name, value in vehicle.items()} | fields


def _build_sales_export(market: Market) -> pd.DataFrame:
    basis = market.basis
    sales = market.ledger.sales.drop(columns=SOURCE_NUMBER)
    return sales.assign(market=market.name, price_is=basis.price_kind, currency=basis.currency, unit=basis.unit)


def _build_backtest_export(market: Market, forecasts: list[Forecast]) -> pd.DataFrame:
    return backtest.join_forecasts_to_sales(forecasts, market).assign(market=market.name)


def _concat_or_empty(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables) if tables else pd.DataFrame()
