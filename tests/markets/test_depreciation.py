"""Like-for-like depreciation curves and retention."""

import pandas as pd
import pytest

from leafsim.markets.depreciation import DepreciationCurve, compute_depreciation_curves, compute_retention


def select_models(market, *models):
    return {model: market.vehicles[market.vehicles.model == model] for model in models}


def make_curves(**prices_by_name):
    return {name: DepreciationCurve({}, pd.Series(prices)) for name, prices in prices_by_name.items()}


@pytest.mark.parametrize("attribute", ["year", "mileage"])
def test_guide_curves_are_nonincreasing(guide_market, attribute):
    groups = select_models(guide_market, "Zafira", *guide_market.vehicles.model.value_counts().index[:25])
    curves = compute_depreciation_curves(guide_market, groups, attribute)
    assert curves.keys() == groups.keys()
    assert [name for name, curve in curves.items() if not curve.prices.is_monotonic_decreasing] == []


def test_curves_equal_valuations_of_one_vehicle(simulated_market):
    groups = select_models(simulated_market, "Corsa", "Golf")
    market_year = int(simulated_market.resolve_valuation_date("market").decimal_year)
    for vehicle, prices in compute_depreciation_curves(simulated_market, groups, "year").values():
        assert (
            prices[4]
            == simulated_market.value(vehicle | {"year": market_year - 4, "mileage": 32_000}, "market").estimate
        )
    curves = compute_depreciation_curves(simulated_market, groups, "mileage")
    assert curves["Corsa"].vehicle["year"] == curves["Golf"].vehicle["year"]
    for vehicle, prices in curves.values():
        assert prices[30_000] == simulated_market.value(vehicle | {"mileage": 30_000}, "market").estimate


def test_curves_ignore_row_prices_and_rarer_variants(guide_market):
    rows = select_models(guide_market, "Fiesta")["Fiesta"]
    mixed = pd.concat([rows.assign(price=1.0), rows[:5].assign(engine_size=2.0).set_axis(range(5))])
    curves = compute_depreciation_curves(guide_market, {"original": rows, "mixed": mixed}, "year")
    assert curves["mixed"].prices.equals(curves["original"].prices)


def test_retention_uses_common_span():
    curves = make_curves(a={1: 900, 3: 800, 8: 200, 9: 100}, b={3: 500, 8: 250, 9: 240})
    start, end, fractions = compute_retention(curves, "year")
    assert (start, end, list(fractions.items())) == (3, 8, [("b", 0.5), ("a", 0.25)])


@pytest.mark.parametrize("other_prices", [{8: 500, 9: 400}, {2: 500}, {1: 500, 2: 720}])
def test_retention_is_none_without_common_span_or_with_rising_price(other_prices):
    assert compute_retention(make_curves(a={1: 900, 2: 800}, b=other_prices), "year") is None
