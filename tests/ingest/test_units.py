"""Test `leafsim.ingest.units` through the import API."""

import pytest

from leafsim.ingest import ImportOptions, RejectionReason, read_sales
from leafsim.vehicles.basis import PriceBasis
from tests.factories import (
    expect_ambiguity_error,
    get_key_values,
    import_dataframe,
    import_inventory_file,
    import_sales_files,
    import_with_answer,
    load_raw_tables,
)
from tests.ingest.sample_files import DEALER_SALES, VEHICLES


def test_parse_mileages_converts_km_cell_to_miles():
    vehicles = DEALER_SALES.astype({"mileage": object})
    vehicles.loc[0, "mileage"] = "16,093 km"
    assert import_dataframe(vehicles).vehicles.mileage[0] == 10_000


def test_parse_mileages_thousands_are_scaled_with_note():
    sales = import_dataframe(DEALER_SALES.assign(mileage=DEALER_SALES.mileage // 1000 + 2))
    assert sales.vehicles.mileage.tolist() == ((DEALER_SALES.mileage // 1000 + 2) * 1000).tolist()
    assert any("thousands" in note for note in sales.notes)


def test_parse_prices_ambiguous_scale_raises_and_answer_is_inherited():
    table = VEHICLES.assign(price=VEHICLES.price / 1000)
    error = expect_ambiguity_error(table)
    sales = import_with_answer(table, error, "Thousands")
    assert "--price-scale" in error.option
    assert get_key_values(sales.vehicles) == get_key_values(VEHICLES)
    in_lakh = import_with_answer(table, error, "Lakh")
    assert in_lakh.vehicles.price.tolist() == (VEHICLES.price * 100).tolist()
    assert in_lakh.basis.currency == "INR"

    assert (
        import_inventory_file(table, sales).asking_prices.tolist()
        == import_inventory_file(VEHICLES, sales).asking_prices.tolist()
        == VEHICLES.price.tolist()
    )
    assert import_inventory_file(table).asking_prices is None
    assert import_inventory_file(table).ambiguity.option_field == "price_scale"
    scales = [
        ImportOptions().with_defaults_from(sales.options, load_raw_tables(later)).price_scale
        for later in (table, VEHICLES)
    ]
    assert scales == [1000, None]


def test_detect_currency_kroner_is_ambiguous():
    table = VEHICLES.assign(price=VEHICLES.price.map("{} kr.".format))
    assert import_with_answer(table, expect_ambiguity_error(table), "Danish").basis == PriceBasis("DKK", "km")
    assert read_sales(load_raw_tables(table), default_basis=PriceBasis("NOK", "km")).basis.currency == "NOK"
    assert import_inventory_file(table).asking_prices.isna().all()
    assert import_inventory_file(table, currency="SEK").asking_prices.notna().all()


@pytest.mark.parametrize(
    "prices", [VEHICLES.price.map("R {}".format), VEHICLES.price.map("¥{}".format), VEHICLES.price * 90]
)
def test_detect_currency_unknown_symbol_or_high_median_is_ambiguous(prices):
    assert expect_ambiguity_error(VEHICLES.assign(price=prices)).option_field == "currency"


def test_detect_currency_from_currency_column():
    sales = import_sales_files(VEHICLES.assign(Currency=["EUR"] + ["AED"] * 59))
    assert sales.basis.currency == "AED"
    assert sales.rejection_counts == {RejectionReason.OTHER_CURRENCY: 1}


@pytest.mark.parametrize(("header", "template"), [("Miltal", "{}"), ("Mileage", "{} mil")])
def test_parse_mileages_swedish_mile_is_ten_km(header, template):
    table = VEHICLES.drop(columns="mileage").assign(**{header: (VEHICLES.mileage // 10).map(template.format)})
    sales = import_sales_files(table, currency="SEK")
    assert sales.vehicles.mileage.tolist() == (VEHICLES.mileage // 10 * 10).tolist()
    assert sales.basis.unit == "km"
