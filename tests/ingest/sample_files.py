"""Sample tables and file builders shared by the ingest tests."""

import io
import zipfile

import xlwt

from leafsim.ingest import UploadedFile
from tests.factories import (
    import_dataframe,
    make_basic_vehicles,
    make_dealer_sales,
    make_sold_vehicles,
    make_vehicles_upload,
    make_xlsx_upload,
)

DEALER_SALES = make_dealer_sales(120)
EXPECTED_VEHICLES = import_dataframe(DEALER_SALES).vehicles
DEALER_CSV = DEALER_SALES.to_csv(index=False, lineterminator="\n")
VEHICLES = make_basic_vehicles()
SOLD_VEHICLES = make_sold_vehicles()
TITLES = VEHICLES.make + " " + VEHICLES.model
EXPORTED_SALES = make_sold_vehicles().assign(model=lambda vehicles: vehicles.model.replace("Yaris", "Mégane"))
EXPORTED_ROWS = [list(EXPORTED_SALES), *EXPORTED_SALES.astype(str).to_numpy().tolist()]


def make_xls_upload(rows, distant_cell=None):
    workbook, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = workbook.add_sheet("Sales")
    for index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            sheet.write(
                index, column_index, cell, xlwt.easyxf(num_format_str="dd/mm/yy" if column_index == 5 else "General")
            )
    if distant_cell:
        sheet.write(*distant_cell, "x")
    workbook.save(buffer)
    return UploadedFile("sales.xls", buffer.getvalue())


def make_ods_upload(rows, extra_rows_xml=""):
    def format_cells(row):
        return "".join(
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>' for cell in row
        )

    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{format_cells(row)}</table:table-row>" for row in rows) + extra_rows_xml
    body = f'<office:body><office:spreadsheet><table:table table:name="S">{table}</table:table></office:spreadsheet>'
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {namespaces}>{body}</office:body></office:document-content>"
        )
    return UploadedFile("sales.ods", buffer.getvalue())


def make_excel_xml_upload(rows):
    table = "".join(
        "<Row>" + "".join(f'<Cell><Data ss:Type="String">{cell}</Data></Cell>' for cell in row) + "</Row>"
        for row in rows
    )
    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    sheet = f'<Worksheet ss:Name="S"><Table>{table}</Table></Worksheet>'
    text = f'<Workbook xmlns="{namespace}" xmlns:ss="{namespace}">{sheet}</Workbook>'
    return UploadedFile("sales.xls", text.encode())


EMPTY_ODS_ROWS = (
    '<table:table-row table:number-rows-repeated="1048000">'
    '<table:table-cell table:style-name="a" table:number-columns-repeated="1024"/></table:table-row>'
)
HTML_TITLE_TABLE = "<html><table><tr><td colspan=8>Alpha Motors<br>Sales</td></tr></table>"
EXPORTS = {
    "web page": lambda: UploadedFile(
        "sales.xls", (HTML_TITLE_TABLE + EXPORTED_SALES.to_html(index=False)).encode("cp1252")
    ),
    "tabs as xls": lambda: UploadedFile("sales.xls", EXPORTED_SALES.to_csv(index=False, sep="\t").encode("utf-16")),
    "Excel's XML": lambda: make_excel_xml_upload(EXPORTED_ROWS),
    "xls": lambda: make_xls_upload([list(EXPORTED_SALES), *EXPORTED_SALES.to_numpy().tolist()]),
    "xlsx as xls": lambda: UploadedFile("sales.xls", make_xlsx_upload(Sales=EXPORTED_SALES).content),
    "ods": lambda: make_ods_upload(EXPORTED_ROWS, EMPTY_ODS_ROWS),
    "parquet": lambda: UploadedFile("sales.parquet", EXPORTED_SALES.astype({"make": "category"}).to_parquet()),
    "json": lambda: UploadedFile("sales.json", EXPORTED_SALES.to_json(orient="records", date_format="iso").encode()),
    "CR line ends": lambda: make_vehicles_upload(EXPORTED_SALES, lineterminator="\r"),
    "a very long cell": lambda: make_vehicles_upload(EXPORTED_SALES.assign(Notes=["x, " * 100_000] + [""] * 59)),
}
INVENTORY = make_sold_vehicles(12, seed=3).assign(sale_date=None)
