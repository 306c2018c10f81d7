"""Test the price trend on synthetic sales whose true prices are known."""

import pandas as pd
import pytest

from benchmarks.accuracy import evaluate_at_sale_dates, evaluate_predictions
from leafsim.pricing.encoding import DECIMAL_YEAR
from tests.factories import FIESTA, append_and_retrain, import_dataframe, make_dealer_sales, train_test_market
from tests.pricing.valuation_helpers import CURRENT_SALES, compute_bias, shift_years_back
from tests.storage.test_snapshot import use_released_price_index


@pytest.mark.slow
def test_trend_follows_rising_prices(monkeypatch):
    use_released_price_index(monkeypatch)  # flat in the last quarter, where real prices fell and these do not
    vehicles = make_dealer_sales(4_000, price_growth=0.25, days=3 * 365)
    last_quarter = vehicles[vehicles.sale_date >= "2026-10-01"]
    market = train_test_market("rising", import_dataframe(vehicles.drop(last_quarter.index)))
    table = evaluate_at_sale_dates(market, last_quarter)
    assert abs((table.estimate / table.price).median() - 1) <= 0.02
    assert "as of September 2026" in str(market)
    assert market.holdout_report.predictions.sale_date.min() >= market.vehicles.sale_date.quantile(0.85)
    valuation = market.value(FIESTA)
    oldest = min(valuation.comparables, key=lambda comparable: comparable.car["sale_date"])
    assert DECIMAL_YEAR in [step.attribute for step in valuation.adjustment(oldest).steps]


@pytest.mark.slow
def test_trend_follows_recent_sales_despite_larger_old_file():
    old = shift_years_back(make_dealer_sales(1_500, days=60), 3, price_factor=1.35)
    old.loc[old.model == "Golf", "price"] *= 1.2  # one model depreciated more than the rest
    market = append_and_retrain(train_test_market("m", import_dataframe(old)), make_dealer_sales(240, seed=2))
    assert market.basis.month_label == "December 2026"
    table = evaluate_predictions(market, CURRENT_SALES)
    assert abs(compute_bias(table)) <= 0.03 and table.is_covered.mean() >= 0.7
    assert abs(compute_bias(table[table.model == "Golf"])) <= 0.05
    assert market.holdout_report.predictions.sale_date.min().year == 2026


@pytest.mark.slow
@pytest.mark.parametrize("is_step_change", [True, False])
def test_trend_follows_price_drop_in_last_quarter(is_step_change):
    vehicles = make_dealer_sales(1_500, days=730)
    quarter_fraction = (1 - (pd.Timestamp("2026-12-31") - vehicles.sale_date).dt.days / 91).clip(lower=0)
    drop_fraction = (quarter_fraction > 0) if is_step_change else quarter_fraction
    market = train_test_market(
        "m", import_dataframe(vehicles.assign(price=(vehicles.price * (1 - 0.12 * drop_fraction)).round()))
    )
    table = evaluate_predictions(market, CURRENT_SALES.assign(price=CURRENT_SALES.price * 0.88))
    assert abs(compute_bias(table)) <= 0.03 and table.is_covered.mean() >= 0.7
