"""Test `leafsim.ingest.mapping.header_scores` through the import API."""

import pytest

from tests.factories import import_dataframe, import_sales_files, make_basic_vehicles, make_vehicles_upload
from tests.ingest.sample_files import DEALER_SALES, EXPECTED_VEHICLES, SOLD_VEHICLES, VEHICLES


@pytest.mark.parametrize(
    ("other_header", "sold_header"),
    [("Price In", "Price Out"), ("Price (Purchase)", "Price (Sale)"), ("VAT Amount", "Sale Value"),
     ("Retail", "Sold £"), ("Retail", "Invoice Total"), ("Price", "Sold"), ("Preis", "VK brutto")],
)  # fmt: skip
def test_score_header_prefers_sold_price(other_header, sold_header):
    sales = import_dataframe(
        DEALER_SALES.drop(columns="price").assign(
            **{other_header: DEALER_SALES.price + 700, sold_header: DEALER_SALES.price}
        )
    )
    assert sales.vehicles.equals(EXPECTED_VEHICLES)
    assert sales.basis.price_kind == "sold"


@pytest.mark.parametrize("header", ["Inv Date", "Date Invoiced", "Delivery Date", "sold_at", "Date of Handover"])
def test_score_header_sale_date_synonyms(header):
    sales = import_sales_files(
        make_vehicles_upload(SOLD_VEHICLES.rename(columns={"sale_date": header}), date_format="%d%b%Y")
    )
    assert sales.vehicles.sale_date.tolist() == SOLD_VEHICLES.sale_date.tolist()
    assert sales.basis.price_kind == "sold"


def test_score_header_excludes_part_exchange_columns():
    other = make_basic_vehicles(seed=5).iloc[::-1].reset_index(drop=True).add_prefix("PX ")
    assert import_sales_files(other.join(VEHICLES)).vehicles.equals(import_sales_files(VEHICLES).vehicles)
