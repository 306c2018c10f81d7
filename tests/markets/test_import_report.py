"""Tests of the report of excluded rows."""

from leafsim.ingest import RejectionReason
from leafsim.markets.imports import prepare_import
from tests.factories import load_raw_tables, make_sold_vehicles


def test_excluded_rows_have_only_source_columns_and_reason():
    sales = make_sold_vehicles().rename(columns={"price": "Sold For", "make": "Marque"}).astype({"Sold For": str})
    sales.loc[[3, 7], "Sold For"] = ["POA", "950000"]
    rows = prepare_import(load_raw_tables(sales)).report.excluded_rows
    assert list(rows) == ["From file", "Row in file", "Left out because", *sales]
    assert rows[["Row in file", "Left out because", "Sold For"]].to_numpy().tolist() == [
        [5, RejectionReason.MISSING_PRICE, "POA"],
        [9, RejectionReason.PRICE_OUTLIER, "950000"],
    ]
