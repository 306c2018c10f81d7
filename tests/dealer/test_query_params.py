"""Tests of appraisals as URL query parameters."""

from urllib.parse import parse_qsl, urlencode

import pytest

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.query_params import encode_appraisal_params, parse_appraisal_params, repair_query_params
from tests.factories import (
    FIESTA,
)


@pytest.fixture
def appraisal(dealer_market):
    appraisal = Appraisal(
        dealer_market.normalize_vehicle(FIESTA),
        terms=DealTerms(4321, AmountRule.from_amount(8765)),
        finance_settlement=4321,
        preparation_cost_override=4321,
    )
    return appraisal.with_sale_price(12_345).with_offer(8765)


def test_encode_appraisal_params_omits_private_amounts(dealer_market, appraisal):
    query = urlencode(encode_appraisal_params(dealer_market, appraisal))
    assert [amount for amount in ("4321", "8765", "12345") if amount in query] == []


@pytest.mark.parametrize("separator", ["&amp;", "%26"])
def test_repair_query_params_escaped_separator(dealer_market, appraisal, separator):
    query = urlencode(encode_appraisal_params(dealer_market, appraisal)).replace("&", separator)
    assert (
        parse_appraisal_params(dealer_market, repair_query_params(parse_qsl(query))).appraisal.vehicle
        == appraisal.vehicle
    )


def test_parse_appraisal_params_omits_only_invalid_parts(dealer_market, appraisal):
    parameters = encode_appraisal_params(dealer_market, appraisal)
    parameters += [("on", "2026-13-45"), ("adjustment", "-35"), ("adjustment", "-80 Tyre")]
    parsed, errors = parse_appraisal_params(dealer_market, parameters)
    assert (parsed.vehicle, parsed.valuation_date, parsed.total_adjustment) == (appraisal.vehicle, None, -80)
    assert len(errors) == 2
