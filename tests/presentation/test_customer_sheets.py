"""What the customer's sheets disclose, and that their amounts add up."""

from dataclasses import replace
from itertools import product

import pytest

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.offer import MARGIN_SCHEME, PLUS_VAT, DealTerms
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.presentation.customer_sheet_html import build_sheet_html
from leafsim.presentation.customer_sheets import (
    SheetOptions,
    build_asking_price_sheet,
    build_offer_sheet,
    list_sheet_comparables,
    select_default_comparables,
)
from leafsim.presentation.pdf_customer_sheet import build_customer_sheet_pdf
from leafsim.vehicles.basis import ADVERTISED
from tests.dealer.helpers import extract_pdf_text
from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market

APPRAISAL = Appraisal(FIESTA, terms=DealTerms(437, margin_scheme=True), asking_price=13_995).with_adjustment(
    "<b>Dent</b>", -300
)


def select_default_options(result):
    return SheetOptions(tuple(select_default_comparables(list_sheet_comparables(result))), shows_retail_price=True)


def build_sheet(result, options):
    return build_offer_sheet(SavedAppraisal.from_result(result, "", 7), "", options, result)


def assert_rows_add_up(rows):
    assert sum(row.amount for row in rows[:-1]) == rows[-1].amount


def test_build_offer_sheet_adjusts_three_comparables_and_hides_costs(guide_market):
    result = AppraisalResult.from_appraisal(guide_market, APPRAISAL)
    sheet = build_sheet(result, select_default_options(result))
    for table, comparable in zip(sheet.comparables, result.valuation.comparables[:3], strict=True):
        assert (table.rows[0].amount, table.rows[-1].amount) == (comparable.price, comparable.adjusted_price)
        assert_rows_add_up(table.rows)
    estimate = result.valuation.estimate
    assert [row.amount for row in sheet.price_steps.rows[2:]] == [
        estimate,
        -300,
        result.offer - estimate + 300,
        result.offer,
    ]
    assert_rows_add_up(sheet.price_steps.rows[:3])
    assert "<b>Dent</b>" in extract_pdf_text(build_customer_sheet_pdf(sheet))
    assert "&lt;b&gt;Dent" in build_sheet_html(sheet)


@pytest.mark.parametrize("offer", [None, 30_000])
@pytest.mark.parametrize(("treatment", "vat_multiplier"), [(MARGIN_SCHEME, 1), (PLUS_VAT, 1.2)])
def test_build_offer_sheet_discloses_only_chosen_rows(dealer_market, offer, treatment, vat_multiplier):
    appraisal = replace(APPRAISAL, vat_treatment_override=treatment).with_offer(offer)
    result = AppraisalResult.from_appraisal(dealer_market, appraisal)
    for shows_preparation, shows_profit in product([False, True], repeat=2):
        rows = build_sheet(result, SheetOptions((), True, shows_preparation, shows_profit)).price_steps.rows
        assert_rows_add_up(rows)
        amounts = [row.amount for row in rows]
        assert amounts[-1] == round(result.offer * vat_multiplier)
        assert (-437 in amounts) == shows_preparation
        if offer is None:
            assert (-round(result.offered_deal.profit) in amounts) == shows_profit


def test_select_default_comparables_excludes_sales(dealer_market):
    result = AppraisalResult.from_appraisal(dealer_market, APPRAISAL)
    assert select_default_options(result).comparables == ()
    [table] = build_sheet(result, SheetOptions(tuple(result.valuation.comparables[:1]))).comparables
    assert table.rows[0].amount == result.valuation.comparables[0].price


@pytest.mark.slow
def test_list_sheet_comparables_finds_adverts_behind_sales(guide_market):
    market = train_test_market("mine", import_dataframe(make_dealer_sales(200)), base=guide_market)
    result = AppraisalResult.from_appraisal(market, APPRAISAL)
    options = select_default_options(result)
    assert [comparable.price_kind for comparable in options.comparables] == [ADVERTISED] * 3
    for table in build_sheet(result, options).comparables:
        assert_rows_add_up(table.rows)


def test_build_asking_price_sheet_ends_at_asking_price(guide_market):
    result = AppraisalResult.from_appraisal(guide_market, APPRAISAL)
    sheet = build_asking_price_sheet(result, "", select_default_options(result))
    estimate = result.valuation.estimate
    assert [row.amount for row in sheet.price_steps.rows[2:]] == [estimate, -300, 13_995 - estimate + 300, 13_995]
    assert len(sheet.comparables) == 3
    assert "£13,995" in extract_pdf_text(build_customer_sheet_pdf(sheet))
