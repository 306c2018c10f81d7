"""Appending columns to an existing xlsx file by editing its XML.

openpyxl would drop the cached results of formulas, which would then be blank in a preview, in Protected View, and when
the file is priced again.
"""

import copy
import io
import re
import zipfile
from dataclasses import dataclass
from typing import Any, NamedTuple

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from leafsim.ingest.formats import xlsx_parts
from leafsim.presentation.xlsx_layout import WorksheetLayout, iter_references

_SPREADSHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONSHIPS_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_WORKSHEET_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_ABOUT_PART_TEMPLATE = "xl/worksheets/leafsim{}.xml"
_INVALID_XML_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MIN_CUSTOM_FORMAT_ID = 164  # number formats below this are built in


class CellStyle(NamedTuple):
    """A cell's number format and fill. An empty string selects the default."""

    number_format: str = ""
    fill_colour: str = ""  # such as "#E8EDF3"


class XlsxEditor:
    """An xlsx archive whose XML parts are parsed on demand and edited in memory."""

    def __init__(self, content: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(content))
        self.edited_parts: dict[str, Any] = {}
        self.style_ids: dict[CellStyle, str] = {CellStyle(): "0"}

    def get_part(self, name: str) -> Any:
        """Return the mutable root element of the part `name`."""
        if name not in self.edited_parts:
            self.edited_parts[name] = xlsx_parts.parse_part(self.archive, name)
        return self.edited_parts[name]

    def register_style(self, style: CellStyle) -> str:
        """Return the index of `style` in cellXfs, adding it with the workbook's default font if it is new."""
        if style in self.style_ids:
            return self.style_ids[style]
        [name] = xlsx_parts.find_related_parts(self.archive, xlsx_parts.WORKBOOK_PART, "styles").values()
        styles = self.get_part(name)
        attributes = {"numFmtId": "0", "fontId": "0", "fillId": "0", "borderId": "0"}
        if style.number_format:
            formats = get_or_create_child(styles, "numFmts", position=0)
            format_id = str(max([_MIN_CUSTOM_FORMAT_ID, *(int(entry.get("numFmtId")) + 1 for entry in formats)]))
            append_and_update_count(
                formats, build_element("numFmt", numFmtId=format_id, formatCode=style.number_format)
            )
            attributes |= {"numFmtId": format_id, "applyNumberFormat": "1"}
        if style.fill_colour:
            colour = build_element("fgColor", rgb="FF" + style.fill_colour.lstrip("#").upper())
            fill = build_element("fill", build_element("patternFill", colour, patternType="solid"))
            attributes |= {"fillId": append_and_update_count(styles.find("{*}fills"), fill), "applyFill": "1"}
        self.style_ids[style] = append_and_update_count(styles.find("{*}cellXfs"), build_element("xf", **attributes))
        return self.style_ids[style]

    def to_bytes(self) -> bytes:
        """Return the xlsx file, with the unedited parts copied unchanged."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in dict.fromkeys([*self.archive.namelist(), *self.edited_parts]):
                if name in self.edited_parts:
                    archive.writestr(name, etree.tostring(self.edited_parts[name], encoding="UTF-8", standalone=True))
                else:
                    archive.writestr(name, self.archive.read(name))
        return buffer.getvalue()


class StyledCell(NamedTuple):
    """A cell's value and style."""

    value: Any
    style: CellStyle = CellStyle()


@dataclass(frozen=True)
class AppendedColumns:
    """The columns to append to one worksheet."""

    worksheet_name: str
    header_row: int  # 0 if the sheet has no header
    headers: list[str]
    widths: list[int]
    rows: dict[int, list[StyledCell]]  # keyed by 1-based row number


def can_patch_workbook(workbook: bytes) -> bool:
    """Return whether `workbook` has a usable styles part. Some dealer management systems omit it."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        styles = [
            xlsx_parts.parse_part(archive, part)
            for part in xlsx_parts.find_related_parts(archive, xlsx_parts.WORKBOOK_PART, "styles").values()
        ]
    return bool(styles) and all(
        styles[0].find(f"{{{_SPREADSHEET_NAMESPACE}}}{tag}") is not None for tag in ("fills", "cellXfs")
    )


def build_cell_element(value: str | float | None, style: str = "0") -> Any:
    """Return a <c> element that holds `value` as a number or an inline string."""
    if value is None:
        return build_element("c", s=style)
    if isinstance(value, str):  # an inline string is never evaluated as a formula
        return build_element(
            "c",
            build_element("is", build_element("t", text=_INVALID_XML_CHARACTER_PATTERN.sub("", value))),
            s=style,
            t="inlineStr",
        )
    return build_element("c", build_element("v", text=f"{value:.15g}"), s=style)


def add_about_sheet(editor: XlsxEditor, lines: list[str]) -> None:
    """Append a worksheet with one row for each of `lines`."""
    sheets = editor.get_part(xlsx_parts.WORKBOOK_PART).find("{*}sheets")
    sheet_id = str(max(int(sheet.get("sheetId")) for sheet in sheets) + 1)
    used_names = {sheet.get("name").casefold() for sheet in sheets}
    name = "About" if "about" not in used_names else f"About {sheet_id}"
    part, relationship_id = _ABOUT_PART_TEMPLATE.format(sheet_id), f"leafsim{sheet_id}"

    rows = [build_element("row", build_cell_element(line), r=str(row)) for row, line in enumerate(lines, 1)]
    editor.edited_parts[part] = build_element("worksheet", build_element("sheetData", *rows))
    etree.SubElement(
        sheets, sheets[0].tag, {"name": name, "sheetId": sheet_id, f"{{{_RELATIONSHIPS_NAMESPACE}}}id": relationship_id}
    )
    relationships = editor.get_part(xlsx_parts.get_relationships_part(xlsx_parts.WORKBOOK_PART))
    etree.SubElement(
        relationships,
        relationships[0].tag,
        Id=relationship_id,
        Type=f"{_RELATIONSHIPS_NAMESPACE}/worksheet",
        Target=part.removeprefix("xl/"),
    )
    content_types = editor.get_part("[Content_Types].xml")
    etree.SubElement(
        content_types,
        content_types.tag.replace("}Types", "}Override"),
        PartName=f"/{part}",
        ContentType=_WORKSHEET_CONTENT_TYPE,
    )


def build_element(tag: str, *children: Any, text: str | None = None, **attributes: str) -> Any:
    """Return an element in the SpreadsheetML namespace."""
    element = etree.Element(f"{{{_SPREADSHEET_NAMESPACE}}}{tag}", attributes, nsmap={None: _SPREADSHEET_NAMESPACE})
    element.extend(children)
    element.text = text
    return element


def get_or_create_child(parent: Any, tag: str, position: int) -> Any:
    """Return the `tag` child of `parent`, inserting it at `position` if it is missing."""
    if parent.find(f"{{*}}{tag}") is None:
        parent.insert(position, build_element(tag))
    return parent.find(f"{{*}}{tag}")


def append_and_update_count(parent: Any, entry: Any) -> str:
    """Append `entry` to `parent`, update the `count` attribute, and return the entry's index."""
    parent.append(entry)
    parent.set("count", str(len(parent)))
    return str(len(parent) - 1)


def patch_workbook(workbook: bytes, additions: list[AppendedColumns], summary_lines: list[str]) -> bytes | None:
    """Return `workbook` with `additions` appended, and a final worksheet of `summary_lines`.

    Return None if an Excel table cannot be extended, because sorting it would then separate vehicles from prices.
    """
    editor = XlsxEditor(workbook)
    if not all(_append_columns(editor, addition) for addition in additions):
        return None
    add_about_sheet(editor, summary_lines)
    return editor.to_bytes()


def _append_columns(editor: XlsxEditor, addition: AppendedColumns) -> bool:
    """Append the columns of `addition`, and return whether there was space for them."""
    part = xlsx_parts.find_worksheet_parts(editor.archive)[addition.worksheet_name]
    sheet = editor.get_part(part)
    tables = list(map(editor.get_part, xlsx_parts.find_related_parts(editor.archive, part, "table").values()))
    layout = WorksheetLayout(sheet, tables, addition.header_row, addition.rows)
    rows = layout.rows
    columns = layout.reserve_columns(
        len(addition.headers), iter_references(editor.archive, addition.worksheet_name, part)
    )
    if columns is None:
        return False

    for row_number, cells in addition.rows.items():
        _insert_cells(
            rows[row_number],
            row_number,
            columns,
            [build_cell_element(cell.value, editor.register_style(cell.style)) for cell in cells],
        )
    if addition.header_row:
        header = rows[addition.header_row]
        header_style = [
            cell.get("s", "0")
            for column, cell in xlsx_parts.iter_numbered_cells(header)
            if len(cell) and column < columns.start
        ][-1]
        _insert_cells(
            header, addition.header_row, columns, [build_cell_element(text, header_style) for text in addition.headers]
        )
    _set_column_widths(sheet, columns, addition.widths)
    for dimension in sheet.findall("{*}dimension"):
        last_column = max(columns.stop, *map(xlsx_parts.measure_row_width, rows.values())) - 1
        dimension.set("ref", f"A1:{xl_rowcol_to_cell(max(rows) - 1, last_column)}")

    # Sorting an autofilter or a table moves only the cells in its range, so the range must include the new columns.
    for auto_filter in sheet.findall("{*}autoFilter"):
        _extend_range(auto_filter, addition.header_row, columns)
    for table in tables:
        _extend_table(table, addition, columns)
    return True


def _insert_cells(row: Any, row_number: int, columns: range, cells: list[Any]) -> None:
    """Insert `cells` into `row` in column order, which the format requires, among any styled empty cells."""
    by_column = dict(xlsx_parts.iter_numbered_cells(row)) | dict(zip(columns, cells, strict=True))
    row[:] = [by_column[column] for column in sorted(by_column)]
    for column, cell in by_column.items():
        cell.set("r", xl_rowcol_to_cell(row_number - 1, column))
    row.attrib.pop("spans", None)


def _set_column_widths(sheet: Any, columns: range, widths: list[int]) -> None:
    """Set the widths of `columns`, trimming existing <col> ranges, which are 1-based and must not overlap."""
    ranges = get_or_create_child(sheet, "cols", position=sheet.index(sheet.find("{*}sheetData")))
    before, after = [], []
    for existing_range in ranges:
        low, high = int(existing_range.get("min")), int(existing_range.get("max"))
        if low <= columns.start:
            before.append(_copy_column_range(existing_range, low, min(high, columns.start)))
        if high > columns.stop:
            after.append(_copy_column_range(existing_range, max(low, columns.stop + 1), high))
    new_ranges = [
        _copy_column_range(build_element("col", width=str(width), customWidth="1"), column + 1, column + 1)
        for column, width in zip(columns, widths, strict=True)
    ]
    ranges[:] = [*before, *new_ranges, *after]


def _copy_column_range(column_range: Any, low: int, high: int) -> Any:
    range_copy = copy.copy(column_range)
    range_copy.attrib.update({"min": str(low), "max": str(high)})
    return range_copy


def _extend_range(element: Any, header_row: int, columns: range) -> None:
    """Extend the `ref` range of `element` over `columns`, if it starts at `header_row`."""
    start, _, end = element.get("ref", "").partition(":")
    if end and xl_cell_to_rowcol(start)[0] == header_row - 1:
        last_row, last_column = xl_cell_to_rowcol(end)
        element.set("ref", f"{start}:{xl_rowcol_to_cell(last_row, max(last_column, columns[-1]))}")


def _extend_table(table: Any, addition: AppendedColumns, columns: range) -> None:
    """Add the new columns to `table`, if it starts at the header row and ends just before them."""
    start, _, end = table.get("ref").partition(":")
    if xl_cell_to_rowcol(start)[0] != addition.header_row - 1 or xl_cell_to_rowcol(end)[1] != columns.start - 1:
        return
    for element in [table, *table.findall("{*}autoFilter")]:
        _extend_range(element, addition.header_row, columns)
    table_columns = table.find("{*}tableColumns")
    for column_id, header in enumerate(addition.headers, max(int(column.get("id")) for column in table_columns) + 1):
        append_and_update_count(table_columns, build_element("tableColumn", id=str(column_id), name=header))
