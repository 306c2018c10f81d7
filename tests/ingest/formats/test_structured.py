"""Test `leafsim.ingest.formats.structured` through the import API."""

import io
import json
from xml.sax.saxutils import escape

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leafsim.errors import ErrorCode
from leafsim.ingest import UploadedFile
from tests.assertions import raises_code
from tests.factories import KEY_COLUMNS, get_key_values, import_inventory_file, import_sales_files, make_vehicles_upload
from tests.ingest.sample_files import VEHICLES

FREE_TEXT = 'One owner, "mint", history, two keys,\nnew tyres, long MOT, warranty & more'


def make_facebook_record(index, vehicle):
    return {
        "vehicle_id": f"V{index}",
        "title": f"{vehicle.year} {vehicle.make} {vehicle.model} SE",
        "description": FREE_TEXT,
        "url": f"https://example.com/{index}",
        "make": vehicle.make,
        "model": vehicle.model,
        "year": vehicle.year,
        "mileage": {"value": vehicle.mileage, "unit": "KM"},
        "image": [{"url": "https://example.com/a.jpg"}] * 3,
        "transmission": "AUTOMATIC",
        "fuel_type": "GASOLINE",
        "body_style": ["SEDAN", "SUV"][index % 2],
        "vin": f"1FADP5AU6DL{index:06}",
        "price": f"{vehicle.price + 500 * (index % 3 == 0)} NZD",
        "sale_price": f"{vehicle.price} NZD" if index % 3 == 0 else "",
        "availability": "AVAILABLE",
        "address": {"addr1": "1 High St", "city": "Nelson"},
        "dealer_name": "Alpha Motors",
        "state_of_vehicle": "USED",
        "date_first_on_lot": "2026-11-01",
        "days_on_lot": index,
        "latitude": -41.27,
    }


def make_google_record(index, vehicle):
    return {
        "id": f"V{index}",
        "VIN": f"1FADP5AU6DL{index:06}",
        "store_code": "S1",
        "description": FREE_TEXT,
        "link_template": "https://example.com/{store_code}",
        "image_link": "https://example.com/a.jpg",
        "vehicle_msrp": f"{vehicle.price * 2} NZD",
        "price": f"{vehicle.price}.00 NZD",
        "vehicle_price_type": "all_in_price",
        "condition": "Used",
        "brand": vehicle.make,
        "model": vehicle.model,
        "trim": "SE",
        "year": vehicle.year,
        "mileage": f"{vehicle.mileage} km",
        "engine": "gasoline",
        "body_style": ["sedan", "suv"][index % 2],
        "date_first_registered": f"{vehicle.year}-03",
        "dealership_name": "Alpha Motors",
    }


def format_xml_fields(record, prefix=""):
    def format_xml_field(name, value):
        if isinstance(value, list):
            return "".join(format_xml_field(name, item) for item in value)
        inner = format_xml_fields(value, prefix) if isinstance(value, dict) else escape(str(value))
        return f"<{prefix}{name}>{inner}</{prefix}{name}>"

    return "".join(format_xml_field(name, value) for name, value in record.items())


def format_listings_xml(records):
    items = "".join(f"<listing>{format_xml_fields(record)}</listing>" for record in records)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<listings><title>Alpha Motors</title>{items}</listings>'


def format_rss(records):
    items = "".join(f"<item>{format_xml_fields(record, 'g:')}</item>" for record in records)
    return f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Cars</title>{items}</channel></rss>'


def make_parquet_upload(records):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), buffer)
    return UploadedFile("feed.parquet", buffer.getvalue())


def encode_nested_cells(records):
    return pd.DataFrame(records).map(lambda cell: json.dumps(cell) if isinstance(cell, dict | list) else cell)


FEED_FORMATS = {
    "csv": lambda records: make_vehicles_upload(pd.json_normalize(records)),
    "tsv": lambda records: make_vehicles_upload(pd.json_normalize(records), "feed.tsv", sep="\t"),
    "csv with JSON in its cells": lambda records: make_vehicles_upload(encode_nested_cells(records)),
    "json": lambda records: UploadedFile("feed.json", json.dumps(records).encode()),
    "json in an envelope": lambda records: UploadedFile(
        "feed.json", json.dumps({"status": "ok", "id": 7, "data": {"vehicles": records}}).encode("utf-16")
    ),
    "json lines": lambda records: UploadedFile("feed.txt", "\r\n".join(map(json.dumps, records)).encode()),
    "xml": lambda records: UploadedFile("feed.xml", format_listings_xml(records).encode()),
    "rss": lambda records: UploadedFile("feed.xml", format_rss(records).encode()),
    "parquet": make_parquet_upload,
}


@pytest.mark.parametrize("file_format", FEED_FORMATS)
@pytest.mark.parametrize("make_record", [make_facebook_record, make_google_record])
def test_read_feed_is_equivalent_in_every_format(make_record, file_format):
    records = [make_record(index, vehicle) for index, vehicle in enumerate(VEHICLES.itertuples())]
    sales = import_sales_files(FEED_FORMATS[file_format](records))
    assert get_key_values(sales.vehicles) == get_key_values(VEHICLES)
    assert set(sales.vehicles.fuel) == {"Petrol"}
    assert (sales.basis.currency, sales.basis.unit, sales.basis.price_kind) == ("NZD", "km", "advertised")
    assert sales.options.extra_feature_headers == ["body_style"]
    assert "Alpha" not in sales.rows.to_csv()
    assert sales.rows.loc[7, ["stock_number", "vin"]].tolist() == ["V7", "1FADP5AU6DL000007"]

    inventory = import_inventory_file(FEED_FORMATS[file_format](records[:1]), currency="NZD", unit="km")
    assert [
        [*(vehicle[name] for name in KEY_COLUMNS[:4]), inventory.asking_prices[0]] for vehicle in inventory.vehicles
    ] == get_key_values(VEHICLES[:1])


def test_read_json_syntax_error_reports_line():
    with raises_code(ErrorCode.FILE_CORRUPT, match="line 2"):
        import_sales_files(UploadedFile("a.json", b'[{"make": "Ford",\n'))
