"""Read xlsx, ods and xls workbooks.

Calamine allocates a dense array up to the last used cell, so one distant cell in a small file can exhaust memory.
Worksheet dimensions are therefore checked before loading.
"""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import xlrd
from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_col_to_name

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.formats import xlsx_parts
from leafsim.ingest.formats.grid import ZIP_ERRORS, CellGrid, Row, build_corrupt_file_error
from leafsim.ingest.limits import ImportLimits

ODS_CONTENT_PART = "content.xml"
_ODS_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_EMPTY_CELL_ALLOWANCE = 2_000_000  # loading this many takes under 1 s and about 150 MB
_MAX_SPARSITY_RATIO = 10  # maximum cells per stored cell, above the allowance

_WORKBOOK_ERRORS = (*ZIP_ERRORS, CalamineError, etree.XMLSyntaxError, KeyError)


def read_zipped_workbook(file_name: str, content: bytes, limits: ImportLimits) -> list[CellGrid]:
    """Read an xlsx or ods file. An xlsx is measured per worksheet; an ods is measured first, as it loads eagerly."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        is_ods = ODS_CONTENT_PART in archive.namelist()
        if is_ods:
            check_sheet_dimensions(file_name, measure_ods_sheets(archive), limits)
        parts = {} if is_ods else xlsx_parts.find_worksheet_parts(archive)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except _WORKBOOK_ERRORS as error:
        raise build_corrupt_file_error(file_name) from error

    all_dimensions: list[SheetDimensions] = []

    def iter_rows(worksheet_name: str) -> Iterator[Row]:
        try:
            if not is_ods:
                all_dimensions.append(measure_xlsx_sheet(archive, worksheet_name, parts[worksheet_name]))
                check_sheet_dimensions(file_name, all_dimensions, limits)
            worksheet = workbook.get_sheet_by_name(worksheet_name, load_merged_cells=False)
            yield from worksheet.to_python(skip_empty_area=False) if worksheet.end else []
        except _WORKBOOK_ERRORS as error:
            raise build_corrupt_file_error(file_name) from error

    return [
        CellGrid(
            iter_rows(metadata.name),
            metadata.name,
            is_hidden=metadata.visible != SheetVisibleEnum.Visible,
            has_typed_cells=True,
        )
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet
    ]


def read_xls(file_name: str, content: bytes) -> list[CellGrid]:
    """Read an xls file with xlrd, which supports ragged rows and so does not allocate trailing empty cells."""
    try:
        workbook = xlrd.open_workbook(
            file_contents=content, ragged_rows=True, ignore_workbook_corruption=True, logfile=io.StringIO()
        )
    except MemoryError:
        raise
    except Exception as error:  # xlrd raises arbitrary exception types for corrupt input
        raise build_corrupt_file_error(file_name) from error

    def iter_rows(worksheet: Any) -> Iterator[Row]:
        for row in worksheet.get_rows():
            yield [_convert_xls_cell(cell, workbook.datemode) for cell in row]

    return [
        CellGrid(iter_rows(worksheet), worksheet.name, is_hidden=bool(worksheet.visibility), has_typed_cells=True)
        for worksheet in workbook.sheets()
    ]


def _convert_xls_cell(cell: Any, date_mode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_DATE:
        try:
            return xlrd.xldate_as_datetime(cell.value, date_mode)
        except OverflowError, ValueError:
            return cell.value
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    return "" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value


@dataclass
class SheetDimensions:
    """The bounding box of a worksheet's values, and the number of cells stored in the file."""

    worksheet_name: str
    row_count: int = 0
    column_count: int = 0
    stored_cell_count: int = 0  # cells serialized in the file, in non-empty rows

    def add_row(self, row_number: int, width: int, stored_cell_count: int) -> None:
        """Extend the bounding box to a row whose last value is in column `width`. Ignore an empty row."""
        if width:
            self.row_count = max(self.row_count, row_number)
            self.column_count = max(self.column_count, width)
            self.stored_cell_count += stored_cell_count

    @property
    def cell_count(self) -> int:
        """Return the area of the bounding box."""
        return self.row_count * self.column_count


def check_sheet_dimensions(file_name: str, all_dimensions: list[SheetDimensions], limits: ImportLimits) -> None:
    """Raise `LeafSimError` if the worksheets are too sparse to load or exceed `limits.cells`."""
    cell_count = sum(dimensions.cell_count for dimensions in all_dimensions)
    stored_cell_count = sum(dimensions.stored_cell_count for dimensions in all_dimensions)
    if cell_count > _EMPTY_CELL_ALLOWANCE + _MAX_SPARSITY_RATIO * stored_cell_count:
        largest = max(all_dimensions, key=lambda dimensions: dimensions.cell_count)
        raise LeafSimError(
            f"The sheet “{largest.worksheet_name}” of {file_name} has a stray cell far from its table: "
            f"it reaches row {largest.row_count:,} and column {xl_col_to_name(largest.column_count - 1)}. "
            "Delete that cell, or copy the table to a new workbook.",
            code=ErrorCode.SHEET_TOO_SPARSE,
        )
    limits.check_limit("cells", min(cell_count, stored_cell_count), file_name)


def measure_xlsx_sheet(archive: zipfile.ZipFile, worksheet_name: str, part: str) -> SheetDimensions:
    """Return the dimensions of the worksheet in `part`, streaming its XML."""
    dimensions = SheetDimensions(worksheet_name)
    with archive.open(part) as stream:
        rows = (row for _, row in etree.iterparse(stream, tag="{*}row", resolve_entities=False))
        for row_number, row in xlsx_parts.iter_numbered_rows(rows):
            width = xlsx_parts.measure_row_width(row)
            dimensions.add_row(row_number, width, min(width, len(row)))
            row.clear()
    return dimensions


def measure_ods_sheets(archive: zipfile.ZipFile) -> list[SheetDimensions]:
    """Return the dimensions of every worksheet in `archive`, streaming its XML."""
    all_dimensions = []
    dimensions, row_number = SheetDimensions(""), 0
    with archive.open(ODS_CONTENT_PART) as stream:
        for _, element in etree.iterparse(
            stream, tag=[f"{_ODS_TABLE_NAMESPACE}table-row", f"{_ODS_TABLE_NAMESPACE}table"], resolve_entities=False
        ):
            if element.tag == f"{_ODS_TABLE_NAMESPACE}table-row":
                row_number += int(element.get(f"{_ODS_TABLE_NAMESPACE}number-rows-repeated", 1))
                dimensions.add_row(row_number, _measure_ods_row_width(element), len(element))
            else:
                dimensions.worksheet_name = element.get(f"{_ODS_TABLE_NAMESPACE}name", "")
                all_dimensions.append(dimensions)
                dimensions, row_number = SheetDimensions(""), 0
            element.clear()
    return all_dimensions


def _measure_ods_row_width(row: Any) -> int:
    width = column_count = 0
    for cell in row:
        column_count += int(cell.get(f"{_ODS_TABLE_NAMESPACE}number-columns-repeated", 1))
        if len(cell) or any(attribute.endswith(("value", "value-type", "formula")) for attribute in cell.attrib):
            width = column_count
    return width
