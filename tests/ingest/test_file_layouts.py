"""Tests of complete layouts from dealer systems, data providers and marketplaces."""

import json

import pandas as pd
import pytest

from leafsim.ingest import RejectionReason, UploadedFile
from leafsim.ingest.extra_features import ADVERT_METADATA_REASON
from leafsim.vehicles.numbers import parse_amount
from tests.factories import (
    import_sales_files,
    load_raw_tables,
    make_basic_vehicles,
    make_vehicles_upload,
    make_xlsx_upload,
)

VEHICLES = make_basic_vehicles()
UNNAMED_VEHICLES = VEHICLES.drop(columns=["make", "model"])
TITLES = VEHICLES.make + " " + VEHICLES.model
COLOURS = pd.Series(["blue", "black", "red", "", "white"] * 12)


def assert_same_vehicles(sales):
    assert sales.vehicles[list(VEHICLES)].to_numpy().tolist() == VEHICLES.to_numpy().tolist()


@pytest.mark.parametrize("description", [COLOURS + " " + TITLES + ". 5dr", COLOURS + ", two keys"])
def test_read_sales_takes_vehicle_from_name_and_not_description(description):
    assert_same_vehicles(import_sales_files(UNNAMED_VEHICLES.assign(Name=TITLES, Description=description)))


def test_read_sales_never_takes_colour_as_model():
    sales = import_sales_files(VEHICLES.drop(columns="model").assign(Description=COLOURS + " metallic"))
    assert "model" not in sales.vehicles


@pytest.mark.parametrize(
    "headers", ["CAPMan CAPRange CAPMod CAPDer", "cap_make cap_range cap_model cap_derivative", "Make Range Model Trim"]
)
def test_read_sales_reads_cap_hierarchy(headers):
    columns = [VEHICLES.make, VEHICLES.model, VEHICLES.model.str.upper() + " DIESEL HATCHBACK", "1.6 SE 5dr"]
    sales = import_sales_files(UNNAMED_VEHICLES.assign(**dict(zip(headers.split(), columns, strict=True))))
    assert_same_vehicles(sales)
    assert set(sales.vehicles.fuel) == {"Diesel"} and set(sales.vehicles.trim) == {"1.6 SE 5dr"}


@pytest.mark.parametrize("header", ["Model Version", "model_variant", "Derivative Description"])
def test_read_sales_maps_qualified_trim_header(header):
    sales = import_sales_files(VEHICLES.assign(**{header: VEHICLES.index.map("Life Nav {}cv".format)}))
    assert sales.options.columns["trim"] == header


def test_read_sales_maps_only_model_variant_column_to_model():
    assert_same_vehicles(import_sales_files(VEHICLES.rename(columns={"model": "Model/Variant"})))


def test_read_sales_treats_equipment_flags_as_features():
    flags = VEHICLES.index % 2
    vehicles = UNNAMED_VEHICLES.assign(Cars=TITLES.str.replace(" ", "_"), PhonePreparation=flags, RearHeadrest=flags)
    sales = import_sales_files(vehicles)
    assert_same_vehicles(sales)
    assert list(sales.feature_names_by_header) == ["PhonePreparation", "RearHeadrest"]


def test_read_sales_excludes_advert_metadata():
    vehicles = VEHICLES.assign(age=["5 days", "3 hours", "2 weeks"] * 20, mediaCount=VEHICLES.index % 9)
    sales = import_sales_files(vehicles.assign(Warranty=["30 days", "90 days"] * 30))
    assert sales.excluded_columns == dict.fromkeys(["age", "mediaCount"], ADVERT_METADATA_REASON)


def test_read_tables_prefers_worksheet_with_prices():
    history = pd.concat([VEHICLES.drop(columns="price")] * 2)
    upload = make_xlsx_upload(Vehicles=VEHICLES.assign(url="https://example.com"), History=history)
    assert [table.worksheet_name for table in load_raw_tables(upload)] == ["Vehicles"]


def test_read_tables_numbers_repeated_file_names():
    tables = load_raw_tables(make_vehicles_upload(VEHICLES), make_vehicles_upload(VEHICLES))
    assert [table.name for table in tables] == ["cars.csv", "cars 2.csv"]


@pytest.mark.parametrize(
    "text", ["€ 9,400.-1", "9.400,- 1, 2", "9400¹", "9.400 €²⁾", "9.400 € 1", "£9,400 [2]", "Sold for $9,400 on 1/5/26"]
)
def test_parse_amount_ignores_annotations(text):
    assert parse_amount(text) == 9_400


def test_read_sales_distinguishes_unreadable_price_from_missing_price():
    sales = import_sales_files(VEHICLES.assign(price=["9,400 or 9,900", "POA", *VEHICLES.price[2:]]))
    assert sales.rejection_counts == {RejectionReason.UNREADABLE_PRICE: 1, RejectionReason.MISSING_PRICE: 1}


def test_read_sales_reads_list_of_number_forms():
    records = [row | {"mileage": [row["mileage"], f"{row['mileage']:,} km"]} for row in VEHICLES.to_dict("records")]
    sales = import_sales_files(UploadedFile("cars.json", json.dumps(records).encode()))
    assert_same_vehicles(sales)
    assert sales.basis.unit == "km"


def test_read_sales_blanks_feed_placeholders_in_features():
    vehicles = VEHICLES.assign(
        body_style=["SUV", "HATCHBACK", "SUV", "SUV", "OTHER", "NONE"] * 10,
        history=["FULL", "NONE", "NOT_AVAILABLE"] * 20,
    )
    sales = import_sales_files(vehicles)
    assert sales.vehicles[sales.feature_names_by_header["body_style"]].isna().sum() == 20
    assert sales.vehicles.history.value_counts().to_dict() == {"Full": 20, "None": 20}
