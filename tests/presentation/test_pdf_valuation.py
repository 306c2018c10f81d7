"""Tests of the valuation PDF."""

import io

from pypdf import PdfReader

from leafsim.dealer.appraisal import Adjustment, Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.presentation.pdf_valuation import build_valuation_pdf
from tests.dealer.helpers import (
    extract_pdf_text,
)
from tests.factories import (
    FIESTA,
)


def render_valuation_text(market, appraisal):
    return extract_pdf_text(build_valuation_pdf(AppraisalResult.from_appraisal(market, appraisal), ""))


def test_build_valuation_pdf_single_page_with_unicode_and_markup(dealer_market):
    valuation, dealership_name = dealer_market.value(FIESTA), "Łódź & Σία <i>Авто"
    adjustments = tuple(Adjustment(f"<b>Extra</b> ₹{index}", 10) for index in range(12))
    result = AppraisalResult.from_appraisal(dealer_market, Appraisal(FIESTA, adjustments=adjustments))
    pdf = build_valuation_pdf(result, dealership_name)
    assert len(PdfReader(io.BytesIO(pdf)).pages) == 1
    amounts = [valuation.estimate, valuation.low, valuation.estimate + 120, valuation.comparables[9].price]
    expected_texts = [
        dealership_name,
        "<b>Extra</b> ₹11",
        "2023 Ford Fiesta",
        str(dealer_market),
        f"{valuation.confidence} confidence",
        *map(dealer_market.basis.format_money, amounts),
    ]
    pdf_text = extract_pdf_text(pdf)
    assert [text for text in expected_texts if text not in pdf_text] == []


def test_build_valuation_pdf_shows_warning_and_excluded_comparables(dealer_market):
    excluded = dealer_market.value(FIESTA).comparables[0]
    appraisal = Appraisal(FIESTA | {"mileage": 0}, excluded_comparable_ids=(excluded.id,))
    pdf_text = render_valuation_text(dealer_market, appraisal)
    assert "Do not rely" in pdf_text
    assert f"excluded 1 comparable: {excluded.car['year']:.0f} Ford Fiesta" in pdf_text


def test_build_valuation_pdf_lists_advert_groups_on_one_page(guide_market):
    result = AppraisalResult.from_appraisal(guide_market, Appraisal(FIESTA | {"trim": "Titanium", "body": "Hatchback"}))
    pdf = build_valuation_pdf(result, "")
    assert len(PdfReader(io.BytesIO(pdf)).pages) == 1 and len(result.valuation.comparables) == 10
    pdf_text = extract_pdf_text(pdf)
    for group in result.valuation.comparables:
        expected_texts = [f"{group.advert_count} adverts", f"{group.price_date:%b %Y}", f"£{group.adjusted_price:,}"]
        assert [text for text in expected_texts if text not in pdf_text] == []
