"""Tests of the status of a vehicle in stock, and of its suggested price."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafsim.dealer import appraisal_result as verdicts
from leafsim.dealer.appraisal_result import PriceRange
from leafsim.dealer.inventory import DamageMark, InventoryItem
from leafsim.dealer.stock_status import AgeingRule, StockEvidence, StockStatus, assess_stock_item
from leafsim.vehicles.basis import PriceBasis
from tests.factories import FIESTA

PRICE_RANGE = PriceRange(10_000, 9_200, 10_800)


def assess(asking_price, days=5, break_even=None, uncertainty="", price_range=PRICE_RANGE, **fields):
    first_seen = (date.today() - timedelta(days)).isoformat()
    item = InventoryItem(FIESTA, "GBP", "miles", first_seen, asking_price=asking_price, **fields)
    evidence = StockEvidence(item, days, price_range, uncertainty, break_even, False, AgeingRule(), PriceBasis())
    assessment = assess_stock_item(evidence)
    return assessment.status, assessment.suggested_price


@pytest.mark.parametrize(
    ("asking_price", "options", "expected"),
    [
        (10_400, {"days": 65}, (StockStatus.FAIR, None)),  # over the rule's 97%, but not of the range's top
        (10_700, {"days": 65}, (StockStatus.OVERAGE, 10_445)),
        (10_000, {"days": 120}, (StockStatus.OVERAGE, None)),
        (10_995, {}, (StockStatus.REDUCE, 10_795)),
        (14_995, {}, (StockStatus.REDUCE, 14_295)),
        (14_995, {"break_even": 14_500}, (StockStatus.REDUCE, 14_545)),
        (14_995, {"break_even": 14_900}, (StockStatus.NO_HEADROOM, None)),
        (14_995, {"break_even": 15_500}, (StockStatus.BELOW_BREAK_EVEN, None)),
        (14_995, {"uncertainty": "low confidence"}, (StockStatus.UNCERTAIN, None)),
        (14_995, {"repriced_on": date.today().isoformat()}, (StockStatus.REPRICED, None)),
        (14_995, {"repriced_on": (date.today() - timedelta(7)).isoformat()}, (StockStatus.REDUCE, 14_295)),
        (8_000, {}, (StockStatus.RAISE, 8_395)),
        (8_000, {"days": 40}, (StockStatus.BELOW_MARKET, None)),
        (8_000, {"damage": DamageMark.DAMAGED}, (StockStatus.DAMAGED, None)),
        (995, {}, (StockStatus.CHECK_PRICE, None)),
        (None, {}, (StockStatus.SET_PRICE, 9_995)),
        (None, {"break_even": 12_000}, (StockStatus.SET_PRICE, None)),
        (9_000, {"price_range": None}, (StockStatus.NOT_VALUED, None)),
    ],
)
def test_assess_stock_item_cases(asking_price, options, expected):
    assert assess(asking_price, **options) == expected


@settings(max_examples=400)
@given(
    market_price=st.integers(500, 90_000),
    half_width=st.floats(0.02, 0.3),
    asking_ratio=st.floats(0.55, 1.8),
    cost_ratio=st.floats(0.3, 1.3),
    days=st.integers(0, 150),
    uncertainty=st.sampled_from(["", "low confidence"]),
)
def test_assess_stock_item_step_is_bounded_and_agrees_with_verdict(
    market_price, half_width, asking_ratio, cost_ratio, days, uncertainty
):
    price_range = PriceRange(market_price, market_price * (1 - half_width), market_price * (1 + half_width))
    asking_price, break_even = round(market_price * asking_ratio), round(market_price * cost_ratio)
    status, price = assess(asking_price, days, break_even, uncertainty, price_range)
    expected_verdicts = {
        StockStatus.REDUCE: (verdicts.ABOVE, verdicts.WELL_ABOVE),
        StockStatus.RAISE: (verdicts.BELOW, verdicts.WELL_BELOW),
        StockStatus.BELOW_MARKET: (verdicts.BELOW, verdicts.WELL_BELOW),
        StockStatus.FAIR: (verdicts.FAIR,),
    }
    assert price_range.classify_asking_price(asking_price) in expected_verdicts.get(status, verdicts.VERDICTS)
    if price is not None:
        assert not uncertainty
        assert 0 < abs(price - asking_price) <= 0.05 * asking_price + 1e-6
        assert price > asking_price if status is StockStatus.RAISE else break_even <= price < asking_price
