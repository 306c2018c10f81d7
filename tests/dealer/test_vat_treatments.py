"""Test VAT in advice, price position and margins, for registered and unregistered dealers."""

import pytest

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.bids import MAX_BID, BidList, BuyingCosts
from leafsim.dealer.offer import MARGIN_SCHEME, NO_VAT, PLUS_VAT, VAT_QUALIFYING, DealTerms
from leafsim.dealer.repricing import MARGIN, PRICE_TO_MARKET, SUGGESTED_PRICE
from leafsim.dealer.stock_status import StockStatus
from leafsim.dealer.turnover import BY_SOURCE
from leafsim.services import Workspace, dealer_service
from tests.dealer.helpers import STOCK_HEADER, import_stock_csv, make_stock_row, price_csv
from tests.factories import FIESTA


def review_stock(market, rows, is_registered=True):
    workspace = Workspace()
    workspace.update_preferences(margin_scheme=is_registered)
    import_stock_csv(workspace, market, STOCK_HEADER + "".join(rows))
    return dealer_service.get_inventory_review(workspace, market).table.sort_index()


def test_inventory_review_plus_vat_position_matches_gross(dealer_market):
    net_price = round(dealer_market.value(FIESTA).estimate / 1.2)
    prices = [f"£{net_price} + VAT", f"£{round(net_price * 1.2)} inc VAT"]
    table = review_stock(dealer_market, [make_stock_row(index, price) for index, price in enumerate(prices)])
    assert table[PRICE_TO_MARKET].tolist() == pytest.approx([1, 1], abs=0.001)
    assert table.status.tolist() == [StockStatus.FAIR] * 2


def test_inventory_review_plus_vat_advice_is_before_vat(dealer_market):
    estimate = dealer_market.value(FIESTA).estimate
    table = review_stock(dealer_market, [make_stock_row(0, f"£{estimate} + VAT", days_in_stock=50)])
    assert table.status[0] == StockStatus.REDUCE
    assert table.estimate[0] == round(estimate / 1.2)
    assert 0 <= table[SUGGESTED_PRICE][0] - 0.95 * estimate < 50


@pytest.mark.parametrize(("is_registered", "expected"), [(True, 700), (False, 900)])
def test_inventory_review_margin_by_registration(dealer_market, is_registered, expected):
    table = review_stock(dealer_market, [make_stock_row(0, 13_200, 5, 12_000, 300)], is_registered)
    assert table[MARGIN][0] == pytest.approx(expected)


@pytest.mark.parametrize(("is_registered", "expected"), [(True, 1_000), (False, 1_200)])
def test_turnover_margin_by_registration(sales_history, is_registered, expected):
    workspace = Workspace()
    workspace.update_preferences(margin_scheme=is_registered)
    summary = dealer_service.get_turnover(workspace, sales_history.market).summarize_by(BY_SOURCE)
    assert summary.iloc[0, 3] == pytest.approx(expected)


def test_turnover_margin_of_plus_vat_stock(sales_history):
    workspace, market = Workspace(), sales_history.market
    sale = sales_history.earlier_sales.iloc[0]
    text = (
        "Stock no,Make,Model,Year,Mileage,Price,Cost,Date in,VAT status\n"
        f"{market.ledger.sales.stock_number.iloc[0]},{sale.make},{sale.model},{sale.year},{sale.mileage},"
        f"{sale.price},{sale['Purchase price']},{sale['Date in']:%Y-%m-%d},Plus VAT\n"
    )
    import_stock_csv(workspace, market, text)
    # The sales file's purchase price is a total, so the stock list's VAT status must not add VAT to it.
    margins = dealer_service.get_turnover(workspace, market).vehicles.query("sold")["margin"]
    assert margins.tolist() == pytest.approx([1_000] * len(margins))


def test_bid_list_unregistered_dealer(dealer_market):
    text = "Make,Model,Year,Mileage,VAT status\n" + "".join(
        f"Ford,Fiesta,2023,24000,{status}\n" for status in ["Margin", "Qualifying", "Plus VAT"]
    )
    terms = DealTerms(preparation_cost=0, target_profit=AmountRule.from_amount(3_000), margin_scheme=False)
    bids = BidList(price_csv(dealer_market, text), terms, BuyingCosts.from_flat_cost(500), {})
    total = dealer_market.value(FIESTA).estimate - 3_500
    assert bids.lots[MAX_BID].tolist() == pytest.approx([total, total, total / 1.2], abs=1)


@pytest.mark.parametrize(
    ("is_registered", "expected"), [(True, [MARGIN_SCHEME, VAT_QUALIFYING, PLUS_VAT]), (False, [NO_VAT, PLUS_VAT])]
)
def test_list_treatments_all_take_effect(is_registered, expected):
    terms = DealTerms(margin_scheme=is_registered)
    assert list(terms.list_treatments()) == [terms.resolve_treatment(name) for name in expected] == expected
