"""Tests of invalid, swapped and advert dates."""

from datetime import datetime

import pandas as pd
import pytest

from leafsim.ingest import RejectionReason
from leafsim.ingest.date_columns import find_swapped_dates
from tests.factories import import_sales_files, make_basic_vehicles, make_sold_vehicles, make_xlsx_upload

SALES = make_sold_vehicles()
ADVERTS = make_basic_vehicles()


@pytest.mark.parametrize("text", ["31/06/2026", "30 Feb 2026", "2026-13-01", "06/25/2026"])
def test_read_sales_rejects_nonexistent_date(text):
    texts = [text, "00/00/0000", *SALES.sale_date.dt.strftime("%d/%m/%Y")[2:]]
    sales = import_sales_files(SALES.assign(sale_date=texts).rename(columns={"price": "Sold price"}))
    assert sales.rejection_counts == {RejectionReason.INVALID_SALE_DATE: 1}
    assert sales.vehicles.sale_date.isna().sum() == 1


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_read_sales_repairs_dates_swapped_by_spreadsheet(date_format):
    cells = [
        datetime(day.year, day.day, day.month) if day.day <= 12 else day.strftime(date_format)
        for day in SALES.sale_date
    ]
    sales = import_sales_files(make_xlsx_upload(Sales=SALES.assign(sale_date=cells)))
    assert sales.vehicles.sale_date.tolist() == SALES.sale_date.tolist()
    assert len(sales.notes) == len(import_sales_files(SALES).notes) + 1


def test_find_swapped_dates_ignores_correct_mixed_formats():
    texts = [day.strftime("%d/%m/%Y" if index % 2 else "%Y-%m-%d") for index, day in enumerate(SALES.sale_date)]
    assert find_swapped_dates(pd.Series(texts)) == []
    assert find_swapped_dates(pd.Series(["2026-03-01", "25/03/2026"])) == []


@pytest.mark.parametrize(
    ("header", "columns"),
    [("Date listed", {}), ("scraped_at", {}), ("When", {"advert_date": "When"}), ("Posted", {"sale_date": "Posted"})],
)
def test_read_sales_dates_adverts_without_making_them_sales(header, columns):
    sales = import_sales_files(ADVERTS.assign(**{header: SALES.sale_date}), columns=columns)
    assert sales.basis.price_kind == "advertised"
    assert sales.vehicles.sale_date.tolist() == SALES.sale_date.tolist()


def test_read_sales_reports_assumption_for_neutral_sale_date_header():
    sales = import_sales_files(ADVERTS.assign(When=SALES.sale_date), columns={"sale_date": "When"})
    assert sales.basis.price_kind == "sold"
    assert len(sales.assumptions) == len(import_sales_files(SALES).assumptions) + 1


def test_read_sales_uses_advert_date_of_sale_as_stock_date():
    sales = import_sales_files(ADVERTS.rename(columns={"price": "Sold for"}).assign(Published=SALES.sale_date))
    assert "sale_date" not in sales.rows and sales.rows.stock_date.tolist() == SALES.sale_date.tolist()
