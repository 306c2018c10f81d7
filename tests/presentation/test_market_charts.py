"""The figures in the titles and captions of the Market page's charts."""

import pandas as pd
import pytest

from leafsim.presentation import market_charts
from leafsim.vehicles.basis import PriceBasis
from tests.assertions import extract_numbers


@pytest.mark.parametrize(
    ("counts", "expected_numbers"),
    [([6, 3, 1], [60]), ([999, 1], [99]), ([5, 5, 1], []), ([3, 2, 2, 2, 2, 2], []), ([1] * 30, [10, 30]), ([4], [])],
)
def test_category_title_gives_share_only_for_clear_leader(counts, expected_numbers):
    labels = pd.Series(["x" * (index + 1) for index in range(len(counts))]).repeat(counts)
    chart = market_charts.build_distribution_chart(labels.astype("category").rename("model"), PriceBasis())
    assert extract_numbers(chart.title) == expected_numbers


def test_price_and_importance_findings_match_data(dealer_market):
    prices, effects = dealer_market.vehicles.price, dealer_market.artifacts.effects
    [median_price] = extract_numbers(market_charts.build_distribution_chart(prices, dealer_market.basis).title)
    assert median_price == pytest.approx(prices.median(), rel=0.01)
    caption = market_charts.build_importance_chart(dealer_market, effects).caption
    assert extract_numbers(caption) == [round(effects.abs().mean().max())]


def test_effect_charts_have_no_finding_for_zero_effects(dealer_market):
    effects = dealer_market.artifacts.effects * 0
    assert extract_numbers(market_charts.build_importance_chart(dealer_market, effects).caption) == []
    assert market_charts.build_dependence_chart(dealer_market, effects["fuel"]).caption == ""
