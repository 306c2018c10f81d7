"""Tests of the values derived from an appraisal, and of their consistency across all outputs."""

import re
from dataclasses import replace
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import (
    FAIR,
    VERDICTS,
    AppraisalResult,
    OfferRemedy,
    PriceRange,
    explain_price_difference,
)
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.dealer.draft import Draft
from leafsim.dealer.offer import DealTerms, OfferConstraint
from leafsim.dealer.preferences import Preferences
from leafsim.dealer.query_params import encode_appraisal_params, parse_appraisal_params
from leafsim.errors import ErrorCode
from leafsim.ingest import read_tables
from leafsim.presentation.customer_sheets import SheetOptions, build_offer_sheet
from leafsim.presentation.pdf_customer_sheet import build_customer_sheet_pdf
from leafsim.presentation.pdf_valuation import build_valuation_pdf
from leafsim.services import Workspace, dealer_service
from leafsim.storage import appraisals
from leafsim.vehicles.formatting import format_long_date
from tests.assertions import raises_code
from tests.dealer.helpers import (
    extract_pdf_text,
)
from tests.factories import (
    FIESTA,
    make_csv_upload,
)

REASONS = st.text("abcXYZ &=%+#:<é-", min_size=1, max_size=12).filter(str.strip)
AMOUNTS = st.integers(-300, 500).filter(bool)


def get_prediction(result):
    return result.estimate, result.low, result.high, result.confidence


@pytest.mark.slow
@settings(max_examples=30)
@given(
    row_index=st.integers(0, 399),
    missing_specs=st.sets(st.sampled_from(["transmission", "fuel", "engine_size"])),
    adjustments=st.lists(st.tuples(REASONS, AMOUNTS), max_size=3),
    asking_percent=st.integers(70, 140),
    valuation_date=st.sampled_from([None, "market", "2027-08-01"]),
    uses_guide=st.booleans(),
)
def test_appraisal_result_consistent_across_outputs(
    dealer_market, guide_market, row_index, missing_specs, adjustments, asking_percent, valuation_date, uses_guide
):
    market = guide_market if uses_guide else dealer_market
    listing = dealer_market.vehicles.iloc[[row_index]].drop(columns="sale_date").assign(**dict.fromkeys(missing_specs))
    listing["price"] = listing.price * asking_percent // 100
    priced = price_inventory(market, read_tables([make_csv_upload(listing)]), on=valuation_date)
    initial = AppraisalResult.from_appraisal(market, priced.build_appraisal(0))
    expected_prediction = get_prediction(market.value(listing.iloc[0], on=valuation_date))
    assert get_prediction(initial.result) == expected_prediction == get_prediction(priced.results[0])
    assert (initial.verdict or "") == priced.output_columns.verdict[0]
    assume(initial.result.estimate is not None)  # Hypothesis fails the test if too many examples are refused

    appraisal = initial.appraisal
    for reason, amount in adjustments:
        appraisal = appraisal.with_adjustment(reason, amount)
    appraisal = replace(appraisal, excluded_comparable_ids=(initial.valuation.comparables[0].id,))
    adjusted = AppraisalResult.from_appraisal(market, appraisal)
    valuation, max_offer = adjusted.valuation, adjusted.max_offer.amount
    expected_price = valuation.estimate + sum(amount for _, amount in appraisal.adjustments)
    assert get_prediction(valuation) == expected_prediction
    assert adjusted.expected_sale_price == expected_price
    assert {name: valuation.entered[name] for name in missing_specs} == dict.fromkeys(missing_specs)

    query = urlencode(encode_appraisal_params(market, appraisal))
    decoded = AppraisalResult.from_appraisal(market, parse_appraisal_params(market, parse_qsl(query)).appraisal)
    assert repr(decoded.result) == repr(valuation)  # a comparable may hold NaN, which is unequal to itself
    assert (decoded.adjusted_range, decoded.verdict) == (adjusted.adjusted_range, adjusted.verdict)

    for attribute in ("mileage", "year"):
        sensitivity = adjusted.compute_sensitivity(attribute)
        assert sensitivity.loc[appraisal.vehicle[attribute]].to_dict() == vars(adjusted.adjusted_range)

    valuation_text = extract_pdf_text(build_valuation_pdf(adjusted, ""))
    for amount in (valuation.estimate, valuation.low, valuation.high, expected_price):
        assert market.basis.format_money(amount) in valuation_text
    assert f"{valuation.confidence} confidence" in valuation_text

    workspace, draft = Workspace(), Draft.from_appraisal(market, appraisal)
    dealer_service.save_draft_appraisal(workspace, market, draft)
    [saved] = appraisals.search_appraisals(workspace.database, limit=1).appraisals
    assert get_prediction(saved) == expected_prediction
    assert (saved.adjusted_price, saved.offer) == (expected_price, max_offer)
    assert repr(AppraisalResult.from_appraisal(market, saved.appraisal).result) == repr(valuation)

    offer_text = extract_pdf_text(build_customer_sheet_pdf(build_offer_sheet(saved, "", SheetOptions())))
    printed_amounts = [int(digits.replace(",", "")) for digits in re.findall(r"£([\d,]+)", offer_text)]
    assert printed_amounts == [*(abs(amount) for _, amount in appraisal.adjustments), max_offer]
    assert format_long_date(date.today() + timedelta(7)) in offer_text

    Workspace().drafts.save_draft(draft)
    assert Workspace().drafts.load_draft(draft.token).appraisal == appraisal


@given(
    st.none() | st.integers(5_000, 15_000),
    st.lists(st.integers(-900, 900).filter(bool), min_size=1, max_size=4),
    st.booleans(),
)
def test_max_offer_changes_by_each_adjustment(dealer_market, sale_price, amounts, margin_scheme):
    appraisal = Appraisal(FIESTA, terms=DealTerms(margin_scheme=margin_scheme)).with_sale_price(sale_price)
    previous = AppraisalResult.from_appraisal(dealer_market, appraisal)
    for index, amount in enumerate(amounts):
        current = replace(previous, appraisal=previous.with_adjustment(f"Reason {index}", amount))
        assert current.max_offer.amount - previous.max_offer.amount == amount
        previous = current


def test_max_offer_wide_range_is_not_raised_by_sale_price_override(guide_market):
    appraisal = Appraisal({"make": "BMW", "model": "M4", "year": 2016, "mileage": 40_000})
    result = AppraisalResult.from_appraisal(guide_market, appraisal)
    assert result.max_offer.constraint is OfferConstraint.BREAK_EVEN
    assert result.offer == result.valuation.low - 400
    assert result.offer_remedies == list(OfferRemedy)
    assert replace(result, appraisal=appraisal.with_sale_price(2 * result.valuation.estimate)).offer == result.offer


def test_with_condition_applies_percentage_with_minimum(dealer_market):
    for sale_price, expected_adjustment in ((5_000, -750), (40_000, -2_400)):
        result = AppraisalResult.from_appraisal(dealer_market, Appraisal(FIESTA).with_sale_price(sale_price))
        assert (
            result.with_condition("Below", Preferences().get_condition_rule("Below")).total_adjustment
            == expected_adjustment
        )


def test_with_adjustment_rejects_deduction_above_value(dealer_market):
    result = AppraisalResult.from_appraisal(dealer_market, Appraisal(FIESTA).with_adjustment("Dent", -300))
    with raises_code(ErrorCode.DEDUCTION_EXCEEDS_VALUE):
        result.with_adjustment("Fire", -99_000)


def test_classify_asking_price_scales_with_interval():
    narrow, wide = PriceRange(10_000, 9_500, 10_500), PriceRange(10_000, 8_000, 12_500)
    assert tuple(map(narrow.classify_asking_price, [9_000, 9_400, 10_500, 10_600, 11_100])) == VERDICTS
    assert wide.classify_asking_price(11_100) == FAIR


@pytest.mark.parametrize(("make", "model", "year"), [("Volkswagen", "Golf", 2019), ("Ford", "Focus", 2014)])
def test_compute_sensitivity_holds_imputed_specs_fixed(guide_market, make, model, year):
    """The most common engine of `model` changed in `year`."""
    appraisal = Appraisal({"make": make, "model": model, "year": year, "mileage": 42_000})
    result = AppraisalResult.from_appraisal(guide_market, appraisal)
    prices = result.compute_sensitivity("year")["price"]
    assert prices[year - 1] == guide_market.value(result.valuation.car | {"year": year - 1}).estimate < prices[year]


def test_explain_price_difference_has_a_step_per_differing_attribute(dealer_market):
    first = AppraisalResult.from_appraisal(dealer_market, Appraisal(FIESTA))
    second = AppraisalResult.from_appraisal(
        dealer_market, Appraisal(FIESTA | {"mileage": 50_000}).with_adjustment("Dent", -300)
    )
    price_difference = second.valuation.estimate - first.valuation.estimate
    waterfall = explain_price_difference(first, second, ("A", "B"))
    assert {step.label: step.amount for step in waterfall.steps} == {
        "26,000 more miles": price_difference,
        "Your adjustments": -300,
    }
    assert (waterfall.start, waterfall.end) == (first.adjusted_range.price, second.adjusted_range.price)
