"""Test `leafsim.ingest.formats.excel` through the import API."""

import io

import openpyxl

from leafsim.errors import ErrorCode
from leafsim.ingest import UploadedFile
from leafsim.ingest.loader import list_worksheet_names
from tests.assertions import raises_code
from tests.factories import get_key_values, import_sales_files, import_uploads, load_raw_tables, make_xlsx_upload
from tests.ingest.sample_files import EMPTY_ODS_ROWS, EXPORTED_ROWS, EXPORTED_SALES, make_ods_upload, make_xls_upload


def test_read_xlsx_distant_cell_raises_sheet_too_sparse():
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"], workbook.active["XFD1048576"] = "make", "x"
    workbook.save(buffer)
    with raises_code(ErrorCode.SHEET_TOO_SPARSE):
        import_uploads(UploadedFile("far.xlsx", buffer.getvalue()))


def test_read_ods_distant_cell_raises_sheet_too_sparse():
    distant_cell = '<table:table-cell table:number-columns-repeated="9"/><table:table-cell office:value="1"/>'
    workbook = make_ods_upload(EXPORTED_ROWS, f"{EMPTY_ODS_ROWS}<table:table-row>{distant_cell}</table:table-row>")
    with raises_code(ErrorCode.SHEET_TOO_SPARSE, match=r"1,048,062.*\bJ\b"):
        load_raw_tables(workbook)
    assert list_worksheet_names(workbook) == []


def test_read_workbook_allows_styled_empty_cells_and_moderate_sparsity():
    workbook, buffer = openpyxl.load_workbook(io.BytesIO(make_xlsx_upload(Sales=EXPORTED_SALES).content)), io.BytesIO()
    workbook.active["XFD1048576"].number_format = "0.0%"
    workbook.active["ZZ900"] = "x"
    workbook.save(buffer)
    for file in (
        UploadedFile("sales.xlsx", buffer.getvalue()),
        make_xls_upload(EXPORTED_ROWS, distant_cell=(65_535, 255)),
    ):
        assert get_key_values(import_sales_files(file).vehicles) == get_key_values(EXPORTED_SALES)
