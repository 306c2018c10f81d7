"""Test the years that plates and registration dates give to imported sales."""

import pandas as pd
import pytest

from leafsim.ingest import ImportOptions, RejectionReason
from leafsim.ingest.sales import read_sales
from tests.factories import import_sales_files, load_raw_tables


def make_sales(plates, **columns):
    count = len(plates)
    return pd.DataFrame(
        {
            "VRM": plates,
            "Make": "Ford",
            "Model": (["Fiesta", "Focus"] * count)[:count],
            "Mileage": [20_000 + 1_700 * index for index in range(count)],
            "Price": [9_000 + 130 * index for index in range(count)],
        }
        | columns
    )


def make_plates(age_identifier, count=12):
    return [f"AB{age_identifier} CD{chr(65 + index)}" for index in range(count)]


@pytest.mark.parametrize("header", ["RegisteredDate", "Regd On", "First Registered"])
def test_import_sales_prefers_registration_date(header):
    sales = make_sales([*make_plates(69), "KEZ 1001"], **{header: ["15/01/2020"] * 12 + ["20/05/2021"]})
    assert import_sales_files(sales).vehicles.year.tolist() == [2020] * 12 + [2021]


def test_import_sales_fills_blank_year_from_plate():
    sales = make_sales(make_plates(69), Year=["2020", "2017", "2021"] * 3 + ["2020", "2020", ""])
    assert import_sales_files(sales).vehicles.year.tolist()[-2:] == [2020, 2019]


def test_import_sales_rejects_private_and_dateless_plates():
    imported = import_sales_files(make_sales([*make_plates(19), "JO03 XYZ", "P4 ULS", "KEZ 2016", "2018 AB"]))
    assert imported.vehicles.year.tolist() == [2019] * 12
    expected = [RejectionReason.DOUBTFUL_PLATE_YEAR] * 2 + [RejectionReason.MISSING_YEAR] * 2
    assert imported.rejected_rows["Left out because"].tolist() == expected


def test_import_sales_irish_plates():
    imported = import_sales_files(make_sales([f"{15 + index % 6}1-D-{2010 + index}" for index in range(12)]))
    assert imported.vehicles.year.tolist() == [*range(2015, 2021)] * 2
    assert (imported.basis.currency, imported.basis.unit) == ("EUR", "km")


def test_import_sales_does_not_inherit_plate_as_year():
    previous = import_sales_files(make_sales(make_plates(69))).options
    tables = load_raw_tables(make_sales(make_plates(69), RegisteredDate="15/01/2020"))
    assert (
        read_sales(tables, ImportOptions().with_defaults_from(previous, tables)).vehicles.year.tolist() == [2020] * 12
    )
