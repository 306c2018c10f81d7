"""Find or free the columns to the right of a worksheet's list, so that appended columns sort and filter with it."""

import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Self

from xlsxwriter.utility import xl_cell_to_rowcol, xl_range, xl_rowcol_to_cell

from leafsim.ingest.formats import xlsx_parts

# The column of a cell reference, or the last column of a range such as A:C.
_COLUMN_REFERENCE_PATTERN = re.compile(r"\b([A-Z]{1,3})\$?\d+\b(?!\()|:\$?([A-Z]{1,3})\b")
_FORMULA_TAGS = ("{*}f", "{*}formula", "{*}formula1", "{*}formula2", "{*}definedName")
_RANGE_TAGS = ("{*}conditionalFormatting", "{*}dataValidation", "{*}hyperlink", "{*}comment", "{*}table")


class CellRange(NamedTuple):
    """A rectangle of cells, as 1-based row numbers and 0-based column indices."""

    rows: range
    columns: range

    @classmethod
    def from_element(cls, element: Any) -> Self:
        """Return the range in the `ref` attribute of `element`."""
        start, _, end = element.get("ref", "A1").partition(":")
        (first_row, first_column), (last_row, last_column) = map(xl_cell_to_rowcol, (start, end or start))
        return cls(range(first_row + 1, last_row + 2), range(first_column, last_column + 1))


class WorksheetLayout:
    """The positions of a worksheet's list, and of the side cells to its right, such as notes."""

    def __init__(self, sheet: Any, tables: list[Any], header_row: int, vehicle_rows: Collection[int]) -> None:
        self.rows = dict(xlsx_parts.iter_numbered_rows(sheet.iterfind("{*}sheetData/{*}row")))
        self.header_row = header_row
        last_row = max(vehicle_rows, default=header_row)
        merges = {element: CellRange.from_element(element) for element in sheet.iterfind("{*}mergeCells/{*}mergeCell")}
        self.merges = {element: cells for element, cells in merges.items() if cells.rows.start >= header_row}

        used_columns: set[int] = set()
        value_counts: Counter[int] = Counter()
        for row_number, row in self.rows.items():
            if row_number >= header_row:
                columns = [column for column, cell in xlsx_parts.iter_numbered_cells(row) if len(cell)]
                used_columns.update(columns)
                value_counts.update(columns if row_number in vehicle_rows else ())
        for cells in self.merges.values():
            used_columns.update(cells.columns if cells.rows.start <= last_row else ())
        self.used_columns = used_columns

        table_ranges = [cells for cells in map(CellRange.from_element, tables) if cells.rows.start == header_row]
        self.has_table = bool(table_ranges)
        if table_ranges:
            self.list_end = min(cells.columns.stop for cells in table_ranges)
            return
        dense_columns = [column for column, count in value_counts.items() if count > len(vehicle_rows) / 2]
        filter_ends = [CellRange.from_element(element).columns.stop for element in sheet.iterfind("{*}autoFilter")]
        self.list_end = min(max([max(dense_columns, default=0) + 1, *filter_ends]), max(used_columns) + 1)
        while self.list_end in used_columns:
            self.list_end += 1

    def reserve_columns(self, column_count: int, references: Iterator[str]) -> range | None:
        """Return `column_count` empty columns that adjoin the list, moving side cells to the right if necessary.

        Side cells stay if they hold formulas or if any of `references` names their columns. The columns then follow
        them, or the result is None if that would leave the columns outside an Excel table.
        """
        columns = range(self.list_end, self.list_end + column_count)
        if self.used_columns.isdisjoint(columns):
            return columns
        if self._can_move_side_cells(references):
            self._move_side_cells(column_count)
            return columns
        first_column = max(self.used_columns) + 1
        return None if self.has_table else range(first_column, first_column + column_count)

    def _iter_side_cells(self) -> Iterator[tuple[int, int, Any]]:
        for row_number, row in self.rows.items():
            if row_number >= self.header_row:
                for column, cell in list(xlsx_parts.iter_numbered_cells(row)):
                    if column >= self.list_end:
                        yield row_number, column, cell

    def _can_move_side_cells(self, references: Iterator[str]) -> bool:
        if any(cell.find("{*}f") is not None for *_, cell in self._iter_side_cells()):
            return False
        if any(cells.columns.start < self.list_end < cells.columns.stop for cells in self.merges.values()):
            return False
        letters = {match[1] or match[2] for text in references for match in _COLUMN_REFERENCE_PATTERN.finditer(text)}
        return all(xl_cell_to_rowcol(f"{letter}1")[1] < self.list_end for letter in letters)

    def _move_side_cells(self, offset: int) -> None:
        for row_number, column, cell in self._iter_side_cells():
            cell.set("r", xl_rowcol_to_cell(row_number - 1, column + offset))
            cell.getparent().attrib.pop("spans", None)
        for element, (rows, columns) in self.merges.items():
            if columns.start >= self.list_end:
                element.set("ref", xl_range(rows[0] - 1, columns[0] + offset, rows[-1] - 1, columns[-1] + offset))


def iter_references(archive: zipfile.ZipFile, worksheet_name: str, worksheet_part: str) -> Iterator[str]:
    """Yield every formula and range in `archive` that may refer to cells of the worksheet."""
    own_parts = {worksheet_part}
    for relationship_type in ("table", "comments"):
        own_parts.update(xlsx_parts.find_related_parts(archive, worksheet_part, relationship_type).values())
    qualifier = worksheet_name.replace("'", "''")
    for part in archive.namelist():
        if part in own_parts or re.fullmatch(r"xl/(?:workbook|(?:worksheets|charts)/[^/]+)\.xml", part):
            root = xlsx_parts.parse_part(archive, part)
            for element in root.iter(*_FORMULA_TAGS):
                is_built_in_name = element.get("name", "").startswith("_xlnm.")  # such as the print area
                if element.text and not is_built_in_name and (part in own_parts or qualifier in element.text):
                    yield element.text
            if part in own_parts:
                yield from (element.get("ref") or element.get("sqref", "") for element in root.iter(*_RANGE_TAGS))
