"""Exports of a priced stock list: the source xlsx is preserved, with the result columns appended."""

import csv
import io
from datetime import datetime
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from leafsim.ingest import UploadedFile
from leafsim.presentation.exports import build_priced_csv, build_priced_workbook
from leafsim.vehicles.basis import PriceBasis
from tests.dealer.helpers import (
    MIXED_STOCK_CSV,
    price_csv,
    price_upload,
)
from tests.factories import (
    FIESTA,
    import_inventory_file,
    make_basic_vehicles,
    make_vehicles_upload,
)

VEHICLES = make_basic_vehicles(3)
HEADERS = ["Stock No", "Make", "Model", "Year", "Miles", "Margin", "Price"]


def make_stock_workbook(as_table=False):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        workbook.add_worksheet("Notes").write("A1", "Ring the valeter")
        sheet = workbook.add_worksheet("In stock")
        sheet.merge_range("A1:K1", "Alpha Motors")
        sheet.write_row("A3", HEADERS, workbook.add_format({"bold": True}))
        for row, vehicle in enumerate(VEHICLES.itertuples(), 4):
            sheet.write(f"A{row}", 397 + row, workbook.add_format({"num_format": "00000"}))
            sheet.write_row(f"B{row}", [vehicle.make, vehicle.model, vehicle.year, vehicle.mileage])
            sheet.write(f"F{row}", 0.150016, workbook.add_format({"num_format": "0.0%"}))
            sheet.write_formula(f"G{row}", f"={vehicle.price - 500}+500", None, vehicle.price)
            sheet.write_blank(f"Z{row}", None, workbook.add_format({"border": 1}))
        sheet.write("A7", "Total")
        sheet.write_formula("G7", "=SUM(G4:G6)", None, VEHICLES.price.sum())
        sheet.set_column("G:XFD", 11, None, {"hidden": True})
        if as_table:
            sheet.add_table("A3:G6", {"columns": [{"header": header} for header in HEADERS]})
        else:
            sheet.autofilter("A3:G6")
    return UploadedFile("stock.xlsx", buffer.getvalue())


def make_priced_inventory(file):
    """Return a stub with the attributes of PricedInventory that the exports read."""
    results = pd.DataFrame({"estimate": pd.array([9_100, None, 9_300]), "note": ["", "=1+1 <b>\x01", ""]})
    return SimpleNamespace(
        summary_lines=["Priced today."],
        imported=import_inventory_file(file),
        output_columns=results,
        market=SimpleNamespace(basis=PriceBasis()),
    )


def load_workbook(content, **options):
    return openpyxl.load_workbook(io.BytesIO(content), **options)


def test_priced_workbook_preserves_formats_formulas_and_cached_results():
    content = build_priced_workbook(make_priced_inventory(make_stock_workbook()))
    workbook = load_workbook(content)
    sheet = workbook["In stock"]
    assert workbook.sheetnames == ["Notes", "In stock", "About"] and sheet["A1"].value == "Alpha Motors"
    assert [(sheet[address].value, sheet[address].number_format) for address in ("A4", "F4")] == [
        (401, "00000"),
        (0.150016, "0.0%"),
    ]
    assert sheet["G7"].value == "=SUM(G4:G6)"
    assert load_workbook(content, data_only=True)["In stock"]["G7"].value == VEHICLES.price.sum()


def test_priced_workbook_aligns_results_and_writes_formula_text_as_string():
    sheet = load_workbook(build_priced_workbook(make_priced_inventory(make_stock_workbook())))["In stock"]
    assert [cell.value for cell in sheet["H"]] == [None, None, "estimate", 9_100, None, 9_300, None]
    assert sheet["H3"].font.bold and sheet["H4"].number_format == '"£"#,##0' and not sheet.column_dimensions["H"].hidden
    assert (sheet["I5"].value, sheet["I5"].data_type) == ("=1+1 <b>", "s")


def test_priced_workbook_extends_autofilter_and_table_ranges():
    assert (
        load_workbook(build_priced_workbook(make_priced_inventory(make_stock_workbook())))["In stock"].auto_filter.ref
        == "A3:I6"
    )
    [table] = load_workbook(build_priced_workbook(make_priced_inventory(make_stock_workbook(as_table=True))))[
        "In stock"
    ].tables.values()
    assert table.ref == table.autoFilter.ref == "A3:I6" and table.column_names == [*HEADERS, "estimate", "note"]


def test_priced_workbook_can_be_imported_and_priced_again():
    repriced = make_priced_inventory(
        UploadedFile("priced.xlsx", build_priced_workbook(make_priced_inventory(make_stock_workbook())))
    )
    assert repriced.imported.asking_prices.tolist() == VEHICLES.price.tolist()
    assert load_workbook(build_priced_workbook(repriced))["In stock"]["J3"].value == "leafsim_estimate"


@pytest.mark.parametrize(("write", "read"), [(build_priced_csv, pd.read_csv), (build_priced_workbook, pd.read_excel)])
@pytest.mark.filterwarnings("ignore:The default engine")
def test_priced_export_retains_subtotal_row_without_estimate(write, read):
    table = pd.concat([VEHICLES[:1], pd.DataFrame([{"make": "Subtotal", "price": 1_000}]), VEHICLES[1:]])
    exported = read(io.BytesIO(write(make_priced_inventory(make_vehicles_upload(table)))))
    assert exported.make[1] == "Subtotal" and exported.estimate.fillna(0).tolist() == [9_100, 0, 0, 9_300]


def test_priced_exports_preserve_input_cells(dealer_market):
    priced = price_csv(dealer_market, MIXED_STOCK_CSV)
    header, *rows = csv.reader(io.StringIO(build_priced_csv(priced).decode("utf-8-sig")))
    assert header[6:10] == ["estimate", "In stock since", "leafsim_estimate", "low"]
    assert [row[6] for row in rows] == ["'=1+1", "{=1+1}", "'@home", "-5"]
    assert rows[0][:6] == ["007", "Ford", "Fiesta", "2023", "24,000", "£19,000"]
    worksheet = openpyxl.load_workbook(io.BytesIO(build_priced_workbook(priced))).active
    cells = [worksheet[reference] for reference in ("A2", "G2", "G3", "D2", "I2")]
    expected = [("007", "s"), ("=1+1", "s"), ("{=1+1}", "s"), (2023, "n"), (int(rows[0][8]), "n")]
    assert [(cell.value, cell.data_type) for cell in cells] == expected


def test_build_priced_workbook_preserves_cell_types(dealer_market):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    row = ["123", "Ford", "Fiesta", datetime(2023, 3, 1), 24_000]
    workbook.active.append(["Ref", "Make", "Model", "First registered", "Miles"])
    workbook.active.append(row)
    workbook.save(buffer)
    priced = price_upload(dealer_market, UploadedFile("stock.xlsx", buffer.getvalue()))
    worksheet = openpyxl.load_workbook(io.BytesIO(build_priced_workbook(priced))).active
    assert [cell.value for cell in worksheet[2]][:6] == [*row, dealer_market.value(FIESTA).estimate]
