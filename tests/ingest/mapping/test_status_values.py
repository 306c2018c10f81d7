"""Tests of the status parser."""

import pytest

from leafsim.ingest import RejectionReason
from leafsim.ingest.mapping.status_values import SOLD, UNAVAILABLE, UNKNOWN, UNSOLD, WITHDRAWN, classify_status
from tests.factories import import_inventory_file, import_sales_files, make_basic_vehicles, make_sold_vehicles

STATUS_TEXTS = {
    SOLD: "Sold|COMPLETED|Sold, not delivered|Invoiced - not paid|Sold (warranty declined)|Sold - not cancelled|"
    "Sold awaiting collection|Reserve met|Sold, PX returned|Delivered",
    UNSOLD: "Not completed|NOT_DELIVERED|Not yet collected|Hasn't been paid|Never sold|Un-sold|Sold: no|To be invoiced|"
    "Sold STC|Sold (subject to finance)|Sold - not completed|Provisionally sold|Reserve not met|No sale|Bid to|"
    "Incomplete|Awaiting invoice|Not proceeding|In stock|Sale or return|Deposit paid",
    WITHDRAWN: "Finance declined|Declined|Sold - finance refused|Refused finance|Finance not approved|Deal lost|"
    "Cancelled|Credit note|Customer pulled out",
    UNAVAILABLE: "NOT_AVAILABLE|No longer available|out of stock",
    UNKNOWN: "|Archived|Not cancelled|Warranty declined|Blue",
}


@pytest.mark.parametrize("expected", STATUS_TEXTS)
def test_classify_status_applies_negation_and_subject(expected):
    statuses = {text: classify_status(text) for text in STATUS_TEXTS[expected].split("|")}
    assert statuses == dict.fromkeys(statuses, expected)


def test_read_sales_excludes_failed_and_unknown_deals():
    statuses = ["Not completed", "Not delivered", "Finance declined", "Archived", "", *["Sold"] * 55]
    sales = import_sales_files(make_sold_vehicles().assign(Status=statuses))
    assert len(sales.vehicles) == 56
    assert sales.rejection_counts == {RejectionReason.NOT_COMPLETED: 2, RejectionReason.SALE_UNCONFIRMED: 1}


def test_read_sales_reads_auction_results_from_price_cells():
    vehicles = make_basic_vehicles()
    is_sold = vehicles.index % 5 != 0
    labels = ["Sold for" if sold else "Reserve not met, bid to" for sold in is_sold]
    lots = vehicles[[]].assign(
        Model=vehicles.year.astype(str) + " " + vehicles.make + " " + vehicles.model,
        Description="2 Owners, Tow Bar",
        Result=[f"{label} ${price:,}" for label, price in zip(labels, vehicles.price, strict=True)],
        **{"Date-Ended": "3/25/2026"},
    )
    for columns in ({}, {"price": "Result", "year": "Model"}):
        sales = import_sales_files(lots, columns=columns)
        assert sales.basis.price_kind == "sold" and set(sales.vehicles.sale_date.dt.month) == {3}
        names = ["make", "model", "year", "price"]
        assert sales.vehicles[names].to_numpy().tolist() == vehicles.loc[is_sold, names].to_numpy().tolist()


def test_read_sales_treats_adverts_with_few_sold_labels_as_adverts():
    vehicles = make_basic_vehicles().astype({"price": str})
    vehicles.loc[:2, "price"] = ["SOLD", "Sold £5,000", "SOLD"]
    assert import_sales_files(vehicles).basis.price_kind == "advertised"


def test_read_inventory_reads_facebook_placeholders():
    vehicles = make_basic_vehicles(6).assign(
        fuel_type=["OTHER", "NONE", *["DIESEL"] * 4],
        transmission=["NONE", "OTHER", *["MANUAL"] * 4],
        availability=[*["AVAILABLE"] * 5, "NOT_AVAILABLE"],
    )
    inventory = import_inventory_file(vehicles)
    specs = [(vehicle["fuel"], vehicle["transmission"]) for vehicle in inventory.vehicles]
    assert specs == [("", "")] * 2 + [("Diesel", "Manual")] * 4
    assert inventory.is_sold.tolist() == [False] * 5 + [True]
