"""Test `leafsim.ingest.options` through the import API."""

import json
from dataclasses import asdict

import pandas as pd

from leafsim.ingest import ImportOptions, read_sales
from tests.factories import (
    expect_ambiguity_error,
    import_dataframe,
    import_sales_files,
    load_raw_tables,
    make_sold_vehicles,
    make_vehicles_upload,
)
from tests.ingest.sample_files import (
    DEALER_SALES,
    SOLD_VEHICLES,
)


def test_resolve_options_sold_price_kind_requires_evidence():
    undated = DEALER_SALES.drop(columns="sale_date")
    assert (
        import_dataframe(DEALER_SALES).basis.price_kind
        == import_dataframe(undated.rename(columns={"price": "Sold for"})).basis.price_kind
        == "sold"
    )
    assert (
        import_dataframe(undated).basis.price_kind
        == import_dataframe(DEALER_SALES.rename(columns={"price": "Asking price"})).basis.price_kind
        == "advertised"
    )


def test_with_defaults_from_inherits_disabled_fields():
    first = import_sales_files(
        SOLD_VEHICLES.assign(fuel=["Petrol", "Diesel"] * 30), columns={"fuel": "", "mileage": ""}
    )
    stored = ImportOptions(**json.loads(json.dumps(asdict(first.options))))
    tables = load_raw_tables(make_sold_vehicles(seed=2).assign(fuel=["Petrol", "Diesel"] * 30))
    later = read_sales(tables, ImportOptions().with_defaults_from(stored, tables))
    assert list(later.vehicles) == list(first.vehicles) == ["make", "model", "year", "price", "sale_date"]


def test_resolve_options_is_idempotent():
    table = SOLD_VEHICLES.assign(
        Status=["Sold"] * 59 + ["Cancelled"], Colour=["Red", "Blue"] * 30, Cost=SOLD_VEHICLES.price - 900
    )
    first = import_sales_files(table)
    pd.testing.assert_frame_equal(read_sales(load_raw_tables(table), first.options).rows, first.rows)


def test_with_defaults_from_drops_personal_data_headers():
    tables = load_raw_tables(SOLD_VEHICLES.assign(Colour="Red", Consultant="Ann Alpha"))
    assert ImportOptions().with_defaults_from(
        ImportOptions(extra_feature_headers=["Consultant", "Colour"]), tables
    ).extra_feature_headers == ["Colour"]


def test_resolve_options_date_order_from_other_column():
    table = SOLD_VEHICLES.assign(sale_date="03/04/2026", year=SOLD_VEHICLES.year.map("03/25/{}".format))
    assert import_sales_files(make_vehicles_upload(table)).vehicles.sale_date[0] == pd.Timestamp("2026-03-04")
    assert expect_ambiguity_error(table.assign(year=SOLD_VEHICLES.year)).option_field == "date_order"
