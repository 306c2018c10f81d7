"""Locate parts, rows and cells in an xlsx package (a zip of XML parts)."""

import posixpath
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol

WORKBOOK_PART = "xl/workbook.xml"


def parse_part(archive: zipfile.ZipFile, part: str) -> Any:
    """Return the root element of `part`, without resolving entities."""
    return etree.fromstring(archive.read(part), etree.XMLParser(resolve_entities=False))


def get_relationships_part(part: str) -> str:
    """Return the path of the .rels part of `part`."""
    directory, file_name = posixpath.split(part)
    return f"{directory}/_rels/{file_name}.rels"


def find_related_parts(archive: zipfile.ZipFile, part: str, relationship_type: str) -> dict[str, str]:
    """Return {relationship ID: path} for the targets of `part` with `relationship_type`, such as "worksheet"."""
    if get_relationships_part(part) not in archive.namelist():
        return {}
    directory = "/" + posixpath.dirname(part)
    return {
        relationship.get("Id"): posixpath.normpath(posixpath.join(directory, relationship.get("Target", ""))).lstrip(
            "/"
        )
        for relationship in parse_part(archive, get_relationships_part(part)).iterfind("{*}Relationship")
        if relationship.get("Type", "").endswith(f"/{relationship_type}")
    }


def find_worksheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return {worksheet name: part path}."""
    parts = find_related_parts(archive, WORKBOOK_PART, "worksheet")
    return {
        worksheet.get("name"): parts[relationship_id]
        for worksheet in parse_part(archive, WORKBOOK_PART).iterfind("{*}sheets/{*}sheet")
        for attribute, relationship_id in worksheet.items()
        if attribute.endswith("}id") and relationship_id in parts
    }


def iter_numbered_rows(rows: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Yield (1-based row number, row). A row without an `r` attribute follows the previous row."""
    row_number = 0
    for row in rows:
        row_number = int(row.get("r", row_number + 1))
        yield row_number, row


def iter_numbered_cells(row: Any) -> Iterator[tuple[int, Any]]:
    """Yield (0-based column index, cell). A cell without an `r` attribute follows the previous cell."""
    column_index = -1
    for cell in row.iterchildren("{*}c"):
        column_index = xl_cell_to_rowcol(cell.get("r"))[1] if cell.get("r") else column_index + 1
        yield column_index, cell


def measure_row_width(row: Any) -> int:
    """Return the 1-based column of the last value in `row`, or 0. Style-only cells have no child elements."""
    last_cell = next((cell for cell in row.iterchildren("{*}c", reversed=True) if len(cell)), None)
    if last_cell is None:
        return 0
    if last_cell.get("r"):
        return xl_cell_to_rowcol(last_cell.get("r"))[1] + 1
    return next(column_index for column_index, cell in iter_numbered_cells(row) if cell is last_cell) + 1
