"""Test `leafsim.ingest.mapping.column_scores` through the import API."""

import pytest

from leafsim.ingest import RejectionReason
from tests.factories import get_key_values, import_dataframe, import_sales_files
from tests.ingest.sample_files import DEALER_SALES, EXPECTED_VEHICLES, TITLES, VEHICLES

COMPETING_COLUMNS = {
    "two-digit years": lambda: DEALER_SALES.assign(year=DEALER_SALES.year % 100),
    "years with plates": lambda: DEALER_SALES.assign(
        year=(DEALER_SALES.year % 100).map(lambda year: f"{year}/{year + 50}")
    ),
    "year of sale": lambda: DEALER_SALES.assign(year=2026, **{"Reg Date": DEALER_SALES.year.map("01/03/{}".format)}),
    "fuel economy": lambda: DEALER_SALES.assign(mileage=18.2, odometer=DEALER_SALES.mileage),
    "range and model": lambda: DEALER_SALES.assign(model="Zetec", Range=DEALER_SALES.model),
    "price in pence": lambda: DEALER_SALES.drop(columns="price").assign(price_pence=DEALER_SALES.price * 100),
    "price in thousands": lambda: DEALER_SALES.drop(columns="price").assign(
        **{"Price (£000)": DEALER_SALES.price / 1000 + 0.0001}
    ),
}


def test_score_columns_values_override_misleading_header():
    sales = import_dataframe(DEALER_SALES.rename(columns={"mileage": "Kms Driven"}).assign(Mileage="18.2 kmpl"))
    assert (sales.options.columns["mileage"], sales.basis.unit) == ("Kms Driven", "km")


@pytest.mark.parametrize("case", COMPETING_COLUMNS)
def test_score_columns_selects_among_competing_columns(case):
    assert import_dataframe(COMPETING_COLUMNS[case]()).vehicles[list(EXPECTED_VEHICLES)].equals(EXPECTED_VEHICLES)


def test_score_columns_ignores_blank_rows():
    vehicles = (
        VEHICLES.drop(columns="make")
        .assign(model=TITLES)
        .astype(object)
        .set_axis(VEHICLES.index * 4)
        .reindex(range(240))
    )
    sales = import_sales_files(vehicles.assign(id=vehicles.index))
    assert get_key_values(sales.vehicles) == get_key_values(VEHICLES)
    assert sales.rejection_counts == {RejectionReason.NO_VEHICLE: 180}
