"""Tests of the inventory review."""

import pandas as pd
import pytest

from leafsim.dealer.inventory import build_inventory_items
from leafsim.dealer.stock_status import StockStatus
from leafsim.services import Workspace, dealer_service
from tests.dealer.helpers import (
    LOTS_CSV,
    MIXED_STOCK_CSV,
    STOCK_HEADER,
    import_stock_csv,
    make_stock_row,
    price_csv,
)
from tests.factories import (
    FIESTA,
)


def build_review_table(market, text):
    items = build_inventory_items(price_csv(market, text))
    return dealer_service.build_inventory_review(Workspace(), market, items).table


def test_inventory_review_actions_and_priority(dealer_market):
    workspace, estimate = Workspace(), dealer_market.value(FIESTA).estimate
    high_price = round(estimate * 1.4)
    rows = [
        make_stock_row(0, estimate),
        make_stock_row(1, high_price, 65, 6_000, 500),
        make_stock_row(2, estimate, 399, estimate - 100, 300),
        make_stock_row(3, estimate // 4),
    ]
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + "".join(rows))
    review = dealer_service.get_inventory_review(workspace, dealer_market)
    table = review.table
    assert list(table.status.items()) == [
        (3, StockStatus.CHECK_PRICE),
        (1, StockStatus.REDUCE),
        (2, StockStatus.OVERAGE),
        (0, StockStatus.FAIR),
    ]
    assert review.action_rows.index.tolist() == [3, 1]
    assert (table.over.sum(), table.under.sum()) == (high_price - estimate, 0)
    assert pd.isna(table.suggested[2])
    assert 0 <= table.suggested[1] - 0.95 * high_price < 50
    assert table.margin[1] == pytest.approx((high_price - 6_000) * 5 / 6 - 500)
    assert review.capital_by_age_band.cost.tolist() == [0, 0, 6_500, 0, estimate + 200]


def test_inventory_review_overpriced_total(dealer_market):
    table = build_review_table(dealer_market, MIXED_STOCK_CSV)
    assert table.over.sum() == 19_000 - dealer_market.value(FIESTA).estimate


def test_inventory_review_overpriced_total_excludes_placeholder(dealer_market):
    assert build_review_table(dealer_market, MIXED_STOCK_CSV.replace("£19,000", "999999")).over.sum() == 0


def test_inventory_review_stored_damaged_item_has_no_price(dealer_market):
    workspace = Workspace()
    import_stock_csv(workspace, dealer_market, LOTS_CSV.replace("Guide price", "Asking price"))
    table = dealer_service.get_inventory_review(workspace, dealer_market).table
    [damaged] = [row for row in table.itertuples() if row.status == StockStatus.DAMAGED]
    assert pd.isna(damaged.estimate)
    assert pd.isna(damaged.suggested)


def test_inventory_review_withholds_cut_if_trim_is_ignored(dealer_market):
    price = round(dealer_market.value(FIESTA).estimate * 1.4)
    rows = "".join(f"Ford,Fiesta,{trim},2023,24000,{price}\n" for trim in ("ST-3 Performance", ""))
    table = build_review_table(dealer_market, "Make,Model,Derivative,Year,Mileage,Price\n" + rows).sort_index()
    assert table.status.tolist() == [StockStatus.UNCERTAIN, StockStatus.REDUCE]
    assert table.suggested.isna().tolist() == [True, False]
