"""Test `leafsim.ingest.sales` through the import API."""

import pandas as pd
import pytest

from leafsim.errors import ErrorCode
from leafsim.ingest import RejectionReason
from tests.assertions import raises_code
from tests.factories import get_key_values, import_dataframe, import_sales_files, import_uploads, make_csv_upload
from tests.ingest.sample_files import DEALER_SALES, EXPECTED_VEHICLES, INVENTORY, SOLD_VEHICLES, TITLES, VEHICLES


def test_read_sales_clean_csv_preserves_values():
    assert EXPECTED_VEHICLES.price.tolist() == DEALER_SALES.price.tolist()
    assert EXPECTED_VEHICLES.sale_date.tolist() == DEALER_SALES.sale_date.tolist()
    assert EXPECTED_VEHICLES.model.tolist() == DEALER_SALES.model.tolist()


def test_read_sales_unparseable_override_raises_column_unreadable():
    with raises_code(ErrorCode.COLUMN_UNREADABLE, match="year"):
        import_dataframe(DEALER_SALES.assign(year="old"), columns={"year": "year"})


def test_read_sales_parses_each_file_independently():
    first = make_csv_upload(DEALER_SALES[:70], "a.csv", date_format="%d/%m/%Y")
    overlapping = DEALER_SALES[50:].assign(colour=["Red", "Blue"] * 35, Status="Sold")
    overlapping.loc[:60, "engine_size"] = None
    cancelled = overlapping.tail(1).assign(mileage=7, Status="Cancelled")
    second = make_csv_upload(pd.concat([overlapping, cancelled]), "b.csv", date_format="%m/%d/%Y")
    sales = import_uploads(first, second, date_order="day-first")
    assert sales.vehicles.sale_date.tolist() == [*DEALER_SALES.sale_date[:70], *DEALER_SALES.sale_date[50:]]
    assert sales.rows.withdrawn.tolist() == [False] * 140 + [True]


def test_read_sales_missing_key_field_adds_note():
    sales = import_sales_files(VEHICLES.drop(columns="mileage").assign(doors=[3, 5] * 30))
    assert len(sales.vehicles) == 60
    assert any("No mileage column" in note for note in sales.notes)


def test_read_sales_adverts_with_power_as_engine_size_and_duplicates():
    litres = pd.Series([1.0, 1.6, 2.0] * 20)
    adverts = VEHICLES.rename(columns={"price": "car_price", "mileage": "miles"}).astype({"car_price": float})
    adverts = adverts.assign(
        variant=VEHICLES.model,
        car_title=TITLES,
        car_sub_title=litres.astype(str) + " TSI SE Nav Euro 6 5dr",
        car_seller=["Alpha Motors", "Bravo Cars"] * 30,
        reg=(VEHICLES.year % 100).astype(str) + " reg",
        engine_vol=litres,
        engine_size=litres * 75 + VEHICLES.index % 7,
        engine_size_unit=["ps", "bhp"] * 30,
        feul_type=["petrol", "diesel"] * 30,
    )
    sales = import_sales_files(
        pd.concat([adverts, adverts[:48].assign(variant="Sport")]).reset_index(drop=True).reset_index()
    )
    assert get_key_values(sales.vehicles) == get_key_values(VEHICLES)
    assert sales.rejection_counts == {RejectionReason.DUPLICATE: 48}
    assert sales.vehicles.engine_size.tolist() == litres.tolist()
    assert sales.vehicles.fuel[1] == "Diesel"
    assert sales.vehicles.power.tolist() == adverts.engine_size.tolist()
    assert sales.rows.derivative.tolist() == adverts.car_sub_title.tolist()
    assert "Bravo" not in sales.rows.to_csv()
    assert "registration" not in sales.rows


@pytest.mark.parametrize("template", ["-{}", "({})", "{}.00 CR"])
def test_read_sales_credit_note_is_withdrawn_and_reissued_invoice_is_retained(template):
    credit = SOLD_VEHICLES[:1].assign(price=template.format(SOLD_VEHICLES.price[0]))
    rows = import_sales_files(pd.concat([SOLD_VEHICLES, credit, SOLD_VEHICLES[:1]])).rows
    assert rows.loc[rows.stock_number == "U0000", ["price", "withdrawn"]].to_numpy().tolist() == [
        [SOLD_VEHICLES.price[0], withdrawn] for withdrawn in (False, True, False)
    ]


def test_read_sales_cancellation_requires_only_identifier():
    cancelled = pd.DataFrame({"Stock No": ["U9999", "U9998"], "Status": "Cancelled"})
    for table in (pd.concat([SOLD_VEHICLES.assign(Status="Sold"), cancelled]), cancelled):
        rows = import_sales_files(table).rows
        assert rows.stock_number[rows.withdrawn].tolist() == ["U9999", "U9998"]


def test_read_sales_undated_stock_book_rows_are_unconfirmed():
    sales = import_sales_files(pd.concat([SOLD_VEHICLES, INVENTORY]))
    assert get_key_values(sales.vehicles) == get_key_values(SOLD_VEHICLES)
    assert sales.rejection_counts == {RejectionReason.SALE_UNCONFIRMED: 12}
