"""Tests of where appended columns go in a worksheet with merged or side cells."""

import io

import openpyxl
import pytest
import xlsxwriter

from leafsim.presentation.xlsx_patch import AppendedColumns, StyledCell, patch_workbook

HEADERS = ["Make", "Model", "Price"]


def patch_stock_sheet(edit_sheet, as_table=False):
    """Return the worksheet of three vehicles, edited by `edit_sheet`, with two appended columns, or None."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet("Stock")
        for index, row in enumerate([HEADERS, *[["Ford", "Focus", 9_000]] * 3]):
            sheet.write_row(index, 0, row)
        if as_table:
            sheet.add_table("A1:C4", {"columns": [{"header": header} for header in HEADERS]})
        edit_sheet(sheet)
    rows = {row_number: [StyledCell(9_100), StyledCell("Fair")] for row_number in (2, 3, 4)}
    content = patch_workbook(
        buffer.getvalue(), [AppendedColumns("Stock", 1, ["estimate", "verdict"], [9, 9], rows)], []
    )
    return content and openpyxl.load_workbook(io.BytesIO(content))["Stock"]


def test_patch_workbook_appends_after_merged_last_column():
    sheet = patch_stock_sheet(lambda sheet: [sheet.merge_range(row, 3, row, 5, "Note") for row in range(4)])
    assert [cell.value for cell in sheet["G"]] == ["estimate", 9_100, 9_100, 9_100]


@pytest.mark.parametrize("as_table", [False, True])
def test_patch_workbook_moves_side_note(as_table):
    sheet = patch_stock_sheet(lambda sheet: sheet.merge_range("E2:F2", "Ring the valeter"), as_table)
    assert [cell.value for cell in sheet[2]][3:7] == [9_100, "Fair", None, "Ring the valeter"]
    assert list(map(str, sheet.merged_cells.ranges)) == ["G2:H2"]
    assert [table.ref for table in sheet.tables.values()] == ["A1:E4"] * as_table


def test_patch_workbook_leaves_distant_note_in_place():
    sheet = patch_stock_sheet(lambda sheet: sheet.write("K2", "Ring the valeter"), as_table=True)
    assert (sheet["D2"].value, sheet["K2"].value) == (9_100, "Ring the valeter")


def test_patch_workbook_never_moves_referenced_cell():
    def add_vat_rate(sheet):
        sheet.write("E2", 1.2)
        sheet.write_formula("C2", "=7500*$E$2", None, 9_000)

    sheet = patch_stock_sheet(add_vat_rate)
    assert (sheet["E2"].value, sheet["F2"].value) == (1.2, 9_100)
    assert patch_stock_sheet(add_vat_rate, as_table=True) is None
