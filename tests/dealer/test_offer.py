"""Tests of the deal arithmetic."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.offer import (
    MARGIN_SCHEME,
    NO_VAT,
    PLUS_VAT,
    VAT_QUALIFYING,
    BuyerFee,
    Deal,
    DealTerms,
    OfferConstraint,
    compute_max_offer,
)

SALE_PRICES = st.integers(9_000, 10**6)
AMOUNTS = st.integers(0, 2_000)
VAT_RATES = st.sampled_from([0, 5, 17.5, 20, 23])


def make_terms(costs, target_profit, is_registered=False, vat_rate=20, buyer_fee=None):
    return DealTerms(costs, AmountRule.from_amount(target_profit), is_registered, vat_rate, buyer_fee)


def compute_cash_flow(sale_price, purchase_price, costs, vat_rate, treatment, is_registered):
    """Return the exact profit as the receipts less the payments to the seller, the workshop and HMRC."""
    rate = Fraction(vat_rate) / 100
    vat_fraction = rate / (1 + rate)
    paid_to_seller = purchase_price * (1 + rate) if treatment == PLUS_VAT else purchase_price
    if not is_registered:
        paid_to_hmrc = 0
    elif treatment == MARGIN_SCHEME:
        paid_to_hmrc = max(sale_price - paid_to_seller, 0) * vat_fraction
    else:
        paid_to_hmrc = sale_price * vat_fraction - paid_to_seller * vat_fraction
    return sale_price - paid_to_seller - costs - paid_to_hmrc


def test_compute_max_offer_margin_scheme():
    deal = compute_max_offer(12_000, None, make_terms(400, 1_000, True)).deal
    assert (deal.purchase_price, deal.vat_amount, deal.profit) == (10_320, 280, 1_000)
    assert list(deal.build_line_items().values()) == [12_000, -400, -280, -1_000]


def test_compute_max_offer_unregistered_dealer():
    assert compute_max_offer(12_000, None, make_terms(400, 1_000)).amount == 10_600


def test_compute_max_offer_unreachable_profit():
    assert compute_max_offer(1_000, None, make_terms(400, 1_000)) is None
    assert compute_max_offer(3_000, 350, make_terms(400, 1_000)) is None


@pytest.mark.parametrize(
    ("sale_price", "low_price", "expected_amount", "expected_opening", "expected_constraint"),
    [
        (12_000, 11_400, 10_320, 9_900, OfferConstraint.TARGET_PROFIT),
        (12_000, 9_600, 9_120, 8_750, OfferConstraint.BREAK_EVEN),
        (60_000, 57_000, 53_760, 51_600, OfferConstraint.TARGET_PROFIT),
    ],
)
def test_compute_max_offer_default_terms(sale_price, low_price, expected_amount, expected_opening, expected_constraint):
    offer = compute_max_offer(sale_price, low_price, DealTerms(margin_scheme=True))
    assert (offer.amount, offer.opening_amount) == (expected_amount, expected_opening)
    assert offer.constraint is expected_constraint


@pytest.mark.parametrize("is_registered", [True, False])
@pytest.mark.parametrize("treatment", [MARGIN_SCHEME, VAT_QUALIFYING, PLUS_VAT])
@given(SALE_PRICES, st.integers(60, 100), AMOUNTS, st.integers(0, 600), st.sampled_from([0, 2.5]))
def test_compute_max_offer_is_highest_that_meets_both_constraints(
    treatment, is_registered, sale_price, low_percent, target_profit, fee, fee_percent
):
    def compute_profit(price, hammer_price):
        fixed_fee = Fraction(fee) / (Fraction(6, 5) if treatment == PLUS_VAT else 1)
        total_price = hammer_price * (1 + Fraction(fee_percent) / 100) + fixed_fee
        return compute_cash_flow(price, total_price, 400, 20, treatment, is_registered)

    low_price = sale_price * low_percent // 100
    terms = make_terms(400, target_profit, is_registered, buyer_fee=BuyerFee(fee, fee_percent))
    offer = compute_max_offer(sale_price, low_price, terms, treatment)
    assert compute_profit(sale_price, offer.amount) >= target_profit
    assert compute_profit(low_price, offer.amount) >= 0
    if offer.constraint is OfferConstraint.BREAK_EVEN:
        assert compute_profit(low_price, offer.amount + 1) < 0
    else:
        assert compute_profit(sale_price, offer.amount + 1) < target_profit
    assert offer.deal.profit == pytest.approx(float(compute_profit(sale_price, offer.amount)), abs=1e-6)


def test_vat_amount_margin_scheme_loss():
    assert Deal(9_000, 10_320, 400, 20).vat_amount == 0


@pytest.mark.parametrize("is_registered", [True, False])
@pytest.mark.parametrize("treatment", [MARGIN_SCHEME, VAT_QUALIFYING, PLUS_VAT])
@given(sale_price=SALE_PRICES, costs=AMOUNTS, target_profit=AMOUNTS, vat_rate=VAT_RATES)
def test_compute_max_offer_matches_cash_flow(treatment, is_registered, sale_price, costs, target_profit, vat_rate):
    def compute_profit(purchase_price):
        return compute_cash_flow(sale_price, purchase_price, costs, vat_rate, treatment, is_registered)

    deal = compute_max_offer(
        sale_price, None, make_terms(costs, target_profit, is_registered, vat_rate), treatment
    ).deal
    expected_profit = compute_profit(deal.purchase_price)
    assert compute_profit(deal.purchase_price + 1) < target_profit <= expected_profit
    assert deal.profit == pytest.approx(float(expected_profit), abs=1e-6)

    # The profit line is defined as the remainder, so a wrong amount on any line moves it. Only VAT is rounded.
    sale_line, cost_line, *vat_lines, profit_line = deal.build_line_items().values()
    expected_vat = sale_price - deal.purchase_price - costs - expected_profit
    assert (sale_line, cost_line) == (sale_price, -costs)
    assert abs(sum(vat_lines) + expected_vat) <= Fraction(1, 2)
    assert abs(profit_line + expected_profit) <= Fraction(1, 2)


def test_compute_max_offer_follows_hmrc_rules_for_each_vat_treatment():
    terms = make_terms(400, 1_000, True)
    # A qualifying car: 2,000 is due on the sale, and 1,720 reclaimed on the purchase.
    qualifying = compute_max_offer(12_000, None, terms, VAT_QUALIFYING).deal
    assert list(qualifying.build_line_items().values()) == [12_000, -400, -2_000, 1_720, -1_000]
    assert qualifying.purchase_price == 10_320
    plus_vat = compute_max_offer(12_000, None, terms, PLUS_VAT).deal
    assert (plus_vat.purchase_price, plus_vat.vat_amount, plus_vat.profit) == (8_600, 2_000, 1_000)
    assert compute_max_offer(12_000, None, terms, NO_VAT).amount == 10_600
    # On a loss, only a VAT-qualifying vehicle reclaims VAT.
    assert (Deal(9_000, 10_200, 0, 20).profit, Deal(9_000, 10_200, 0, 20, VAT_QUALIFYING).profit) == (-1_200, -1_000)
