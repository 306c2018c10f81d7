"""Test `leafsim.ingest.loader` through the import API."""

import io

import pandas as pd
import pytest

from leafsim.errors import ErrorCode
from leafsim.ingest import UploadedFile
from leafsim.ingest.loader import list_worksheet_names
from tests.assertions import raises_code
from tests.factories import (
    get_key_values,
    import_inventory_file,
    import_sales_files,
    import_uploads,
    load_raw_tables,
    make_csv_upload,
    make_xlsx_upload,
    make_zip_upload,
)
from tests.ingest.sample_files import (
    DEALER_CSV,
    DEALER_SALES,
    EXPECTED_VEHICLES,
    EXPORTED_SALES,
    EXPORTS,
    INVENTORY,
    SOLD_VEHICLES,
    VEHICLES,
)

GERMAN_HEADERS = [
    "Marke",
    "Modell",
    "Erstzulassung",
    "Kilometerstand",
    "Getriebe",
    "Kraftstoff",
    "Hubraum",
    "Verkaufspreis",
    "Verkaufsdatum",
]


def make_offset_workbook(**tables_by_name):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, table in tables_by_name.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return UploadedFile("book.xlsx", buffer.getvalue())


FILE_VARIANTS = {
    "semicolons": lambda: make_csv_upload(DEALER_SALES, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "tabs in UTF-16": lambda: UploadedFile("s.txt", DEALER_SALES.to_csv(index=False, sep="\t").encode("utf-16")),
    "Windows text": lambda: UploadedFile(
        "s.csv", DEALER_SALES.assign(price=DEALER_SALES.price.map("£{:,}".format)).to_csv(index=False).encode("cp1252")
    ),
    "titles and gaps": lambda: "Sales report, 2026\n\n,,,\n" + DEALER_CSV.replace("\n", "\n\n"),
    "repeated header": lambda: DEALER_CSV + DEALER_CSV.partition("\n")[0],
    "exponents": lambda: make_csv_upload(DEALER_SALES.assign(price=DEALER_SALES.price.map("{:.6E}".format))),
    "thousands as k": lambda: make_csv_upload(DEALER_SALES.assign(price=(DEALER_SALES.price / 1000).map("{}k".format))),
    "a stray NUL": lambda: DEALER_CSV.replace("Golf", "Golf\0", 1),
    "capitals": lambda: DEALER_CSV.upper(),
    "American dates": lambda: make_csv_upload(DEALER_SALES, date_format="%m/%d/%y"),
    "German": lambda: make_csv_upload(
        DEALER_SALES.assign(
            year=DEALER_SALES.year.map("03/{}".format), engine_size=DEALER_SALES.engine_size * 1000
        ).set_axis(GERMAN_HEADERS, axis=1)
    ),
    "no header": lambda: make_csv_upload(DEALER_SALES, header=False),
    "one description": lambda: make_csv_upload(
        DEALER_SALES.assign(model=DEALER_SALES.make.astype(str) + " " + DEALER_SALES.model.astype(str))
        .drop(columns="make")
        .rename(columns={"model": "Vehicle"})
    ),
    "second sheet": lambda: make_offset_workbook(Notes=pd.DataFrame({"About": ["Our sales"] * 200}), Cars=DEALER_SALES),
    "a sheet a month": lambda: make_offset_workbook(May=DEALER_SALES[:50], June=DEALER_SALES[50:]),
    "zip": lambda: make_zip_upload(
        "all.zip",
        {
            "a/one.csv": DEALER_SALES[:50].to_csv(index=False),
            "two.csv": DEALER_SALES[50:].to_csv(index=False),
            "__MACOSX/._two.csv": "x",
        },
    ),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_tables_file_variant_matches_clean_csv(variant):
    pd.testing.assert_frame_equal(import_uploads(FILE_VARIANTS[variant]()).vehicles, EXPECTED_VEHICLES)


@pytest.mark.parametrize(
    ("upload", "code"),
    [
        (UploadedFile("a.csv", b""), ErrorCode.NO_ROWS),
        (UploadedFile("a.csv", b"make,model,price\n"), ErrorCode.NO_ROWS),
        (UploadedFile("a.csv", bytes(range(256)) * 9), ErrorCode.UNSUPPORTED_FORMAT),
        (UploadedFile("a.xlsx", b"not a workbook"), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.zip", b"PK not a zip"), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.csv", DEALER_CSV.replace("Golf", '"Golf', 1).encode()), ErrorCode.UNCLOSED_QUOTE),
    ],
)
def test_read_tables_invalid_file_raises_error_code(upload, code):
    with raises_code(code):
        import_uploads(upload)


@pytest.mark.parametrize("file_format", EXPORTS)
def test_read_tables_export_format_matches_csv(file_format):
    source_columns = ["from_file", "row_in_file"]
    pd.testing.assert_frame_equal(
        import_sales_files(EXPORTS[file_format]()).rows.drop(columns=source_columns),
        import_sales_files(EXPORTED_SALES).rows.drop(columns=source_columns),
    )


@pytest.mark.parametrize(
    ("upload", "code"),
    [
        (UploadedFile("a.json", b'[{"make": "Ford",'), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.json", b"[" * 100_000), ErrorCode.LIMIT_EXCEEDED),
        (UploadedFile("a.json", b"[1, 2]"), ErrorCode.NO_ROWS),
        (UploadedFile("a.xml", b"<cars><car>"), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.xml", b"<a>" * 50 + b"</a>" * 50), ErrorCode.LIMIT_EXCEEDED),
        (UploadedFile("a.xml", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.parquet", b"PAR1 and no more"), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.xls", b"\xd0\xcf\x11\xe0 and no more"), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.xlsx", b"PK\x03\x04 and no more"), ErrorCode.FILE_CORRUPT),
        (UploadedFile("a.xls", b"<html><p>Session expired</p></html>"), ErrorCode.NO_ROWS),
    ],
)
def test_read_tables_malformed_feed_raises_error_code(upload, code):
    with raises_code(code):
        import_sales_files(upload)


@pytest.mark.parametrize(("stock", "sold"), [("In stock", "Sold"), ("Sheet1", "Sheet2")])
def test_select_vehicle_tables_by_purpose(stock, sold):
    workbook = make_xlsx_upload(**{stock: INVENTORY, sold: SOLD_VEHICLES})
    sales, inventory = import_sales_files(workbook), import_inventory_file(workbook)
    assert get_key_values(sales.vehicles) == get_key_values(SOLD_VEHICLES)
    assert inventory.asking_prices.tolist() == INVENTORY.price.tolist()
    assert f"read “{sold}”, and not “{stock}”" in sales.notes[0]
    assert f"read “{stock}”" in inventory.notes[0]


def test_select_worksheets_hidden_sheet_requires_name():
    workbook = make_xlsx_upload(Cars=INVENTORY, Old=VEHICLES, hidden=["Old"])
    assert len(import_inventory_file(workbook).vehicles) == 12
    assert "“Old” (hidden)" in import_inventory_file(workbook).notes[0]
    assert list_worksheet_names(workbook) == ["Cars"]
    assert len(load_raw_tables(workbook, worksheet_name="old")[0].cells) == 60
