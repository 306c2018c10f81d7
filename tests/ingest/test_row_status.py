"""Test `leafsim.ingest.row_status` through the import API."""

import pandas as pd
import pytest

from leafsim.ingest import ImportOptions, RejectionReason
from tests.factories import get_key_values, import_inventory_file, import_sales_files, load_raw_tables
from tests.ingest.sample_files import SOLD_VEHICLES, VEHICLES


@pytest.mark.parametrize("header", ["Invoice Status", "Deal Stage", "Doc Type", "Tila"])
def test_classify_row_statuses_under_any_status_header(header):
    non_sale_statuses = [
        "Credit Note",
        "UNWOUND",
        "Cancelled - finance declined",
        "Deposit taken",
        "In Stock",
        "Sale or return",
    ]
    sales = import_sales_files(SOLD_VEHICLES.assign(**{header: non_sale_statuses + ["Invoiced"] * 54}))
    assert sales.rows.stock_number[sales.rows.withdrawn].tolist() == ["U0000", "U0001", "U0002"]
    assert sales.rejection_counts == {RejectionReason.NOT_COMPLETED: 3}
    assert get_key_values(sales.vehicles) == get_key_values(SOLD_VEHICLES[6:])


@pytest.mark.parametrize(
    "column",
    [{"Cancelled?": ["Y"] + ["N"] * 59}, {"Date Credited": ["2026-05-01"] + [""] * 59}, {"Info": ["Void"] + [""] * 59}],
)
def test_classify_row_statuses_single_cancellation_in_flag_column(column):
    assert get_key_values(import_sales_files(SOLD_VEHICLES.assign(**column)).vehicles) == get_key_values(
        SOLD_VEHICLES[1:]
    )


def test_classify_row_statuses_ignores_unrelated_status_columns():
    others = {"Warranty Status": ["Cancelled", "Active"] * 30, "Payment Type": ["Credit", "Deposit"] * 30}
    assert (
        len(
            import_sales_files(
                SOLD_VEHICLES.assign(**others, Logbook=["Available", "Pending"] * 30, Status="Used")
            ).vehicles
        )
        == 60
    )


@pytest.mark.parametrize("label", [{"make": "Total"}, {"Stock No": "Grand Total:"}, {"model": "Ford Total"}])
def test_find_total_rows_in_sales_and_inventory(label):
    total = pd.DataFrame([label | {"price": SOLD_VEHICLES.price.sum(), "mileage": 50_000}])
    table = pd.concat([SOLD_VEHICLES.astype({"year": str}), total])
    assert import_sales_files(table).rejection_counts == {RejectionReason.TOTAL_ROW: 1}
    assert len(import_inventory_file(table).vehicles) == 60


def test_is_listing_table_feed_is_not_imported_as_sales():
    feed = VEHICLES.rename(columns={"price": "SellingPrice"}).assign(ImageList="https://example.com/1.jpg")
    assert import_sales_files(feed).basis.price_kind == "advertised"
    assert (
        ImportOptions().with_defaults_from(import_sales_files(SOLD_VEHICLES).options, load_raw_tables(feed)).price_kind
        is None
    )
    assert get_key_values(import_sales_files(SOLD_VEHICLES, feed).vehicles) == get_key_values(SOLD_VEHICLES)
