"""Read HTML tables and Excel 2003 XML, which dealer management systems export with an .xls extension."""

import io
from collections import defaultdict
from typing import Any

from lxml import etree

from leafsim.ingest.formats.grid import MAX_ROW_WIDTH, CellGrid, Row, build_corrupt_file_error
from leafsim.ingest.limits import ImportLimits

EXCEL_XML_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
_EXCEL_TAG_PREFIX = f"{{{EXCEL_XML_NAMESPACE}}}"


def read_html_tables(file_name: str, text: str, limits: ImportLimits) -> list[CellGrid]:
    """Return one grid per <table> element in `text`."""
    tables: dict[Any, list[Row]] = defaultdict(list)
    cell_count = 0
    stream = io.BytesIO(text.encode())
    try:
        for _, element in etree.iterparse(stream, tag="tr", html=True, encoding="utf-8"):
            row = _parse_html_row(element)
            rows = tables[next(element.iterancestors("table"), None)]
            rows.append(row)
            element.clear()
            cell_count += len(row)
            limits.check_limit("cells", cell_count, file_name)
    except etree.XMLSyntaxError as error:
        raise build_corrupt_file_error(file_name) from error
    return [CellGrid(rows, f"Table {number}") for number, rows in enumerate(tables.values(), 1)]


def _parse_html_row(element: Any) -> list[str]:
    for line_break in element.iter("br"):
        line_break.text = " "
    row: list[str] = []
    for cell in element.iterchildren("td", "th"):
        row.append(" ".join("".join(cell.itertext()).split()))
        _pad_row(row, len(row) + _parse_int_attribute(cell.get("colspan"), 1) - 1)
    return row


def read_excel_xml(file_name: str, content: bytes, limits: ImportLimits) -> list[CellGrid]:
    """Return one grid per worksheet. Raise `LeafSimError` if the XML is malformed or exceeds `limits`."""
    grids = []
    rows: list[Row] = []
    cell_count = 0
    tags = [f"{_EXCEL_TAG_PREFIX}Row", f"{_EXCEL_TAG_PREFIX}Worksheet"]
    try:
        for _, element in etree.iterparse(io.BytesIO(content), tag=tags, resolve_entities=False):
            if element.tag == f"{_EXCEL_TAG_PREFIX}Row":
                rows.append(_parse_excel_xml_row(element))
                cell_count += len(rows[-1])
                limits.check_limit("cells", cell_count, file_name)
            else:
                is_hidden = "Hidden" in element.findtext("{*}WorksheetOptions/{*}Visible", "")
                grids.append(CellGrid(rows, element.get(f"{_EXCEL_TAG_PREFIX}Name", ""), is_hidden))
                rows = []
            element.clear()
    except etree.XMLSyntaxError as error:
        raise build_corrupt_file_error(file_name) from error
    return grids


def _parse_excel_xml_row(element: Any) -> list[str]:
    row: list[str] = []
    for cell in element.iterchildren(f"{_EXCEL_TAG_PREFIX}Cell"):
        _pad_row(
            row, _parse_int_attribute(cell.get(f"{_EXCEL_TAG_PREFIX}Index"), 1) - 1
        )  # empty cells are omitted; Index is the 1-based column of the next cell
        data = cell.find(f"{_EXCEL_TAG_PREFIX}Data")
        row.append("" if data is None else "".join(data.itertext()))
        _pad_row(row, len(row) + _parse_int_attribute(cell.get(f"{_EXCEL_TAG_PREFIX}MergeAcross"), 0))
    return row


def _parse_int_attribute(attribute: str | None, default: int) -> int:
    return int(attribute[:9]) if attribute and attribute.isdecimal() else default


def _pad_row(row: list[str], width: int) -> None:
    row.extend("" for _ in range(len(row), min(width, MAX_ROW_WIDTH)))
