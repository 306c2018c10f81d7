"""The sales history that the turnover and backtest tests share."""

from types import SimpleNamespace

import pandas as pd
import pytest

from tests.factories import (
    add_vehicle_ids,
    import_dataframe,
    make_dealer_sales,
    train_test_market,
)


@pytest.fixture(scope="session")
def sales_history():
    """Return `earlier_sales`, a `market` trained on them, and `december_sales`, whose prices are 15% higher."""
    sales = add_vehicle_ids(make_dealer_sales(130, days=120).sort_values("sale_date"))
    sales["Date in"] = sales.sale_date - pd.Timedelta(days=24)
    sales["Purchase price"] = sales.price - 1_200
    sales["Source"] = ["Private"] * 4 + ["Auction"] * 126
    is_december = sales.sale_date >= "2026-12-01"
    return SimpleNamespace(
        earlier_sales=sales[~is_december],
        december_sales=sales[is_december].assign(price=(sales.price * 1.15).round()),
        market=train_test_market("mine", import_dataframe(sales[~is_december])),
    )
