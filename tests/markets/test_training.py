"""Test the validation and dating of training data."""

from datetime import date

import pandas as pd
import pytest

from benchmarks.accuracy import evaluate_predictions
from leafsim.errors import ErrorCode
from tests.assertions import raises_code
from tests.factories import append_and_retrain, import_dataframe, make_dealer_sales, train_test_market
from tests.pricing.valuation_helpers import compute_bias, shift_years_back


def test_train_market_reports_minimum_row_count():
    with raises_code(ErrorCode.TOO_FEW_ROWS, match=r"20 usable cars.*At least 50.*10 with the UK guide"):
        train_test_market("few", import_dataframe(make_dealer_sales(20)))
    with raises_code(ErrorCode.TOO_FEW_HOLDOUT_ROWS):
        train_test_market(
            "odd", import_dataframe(make_dealer_sales(60).assign(model=pd.Series(range(60)).map("M{}".format)))
        )


@pytest.mark.slow
@pytest.mark.parametrize("dated", [True, False])
def test_infer_price_decimal_years_preserves_ages_of_earlier_files(dated):
    midsummer = make_dealer_sales(900).query("5 <= sale_date.dt.month <= 8")
    old, new = (
        vehicles.drop(columns="sale_date") for vehicles in (shift_years_back(midsummer[60:], 4), midsummer[:60])
    )
    dates = (date(2022, 7, 1), date(2026, 7, 1)) if dated else (None, None)
    market = append_and_retrain(train_test_market("m", import_dataframe(old), as_of=dates[0]), new, as_of=dates[1])
    assert abs(compute_bias(evaluate_predictions(market, midsummer[60:]))) <= 0.04
    assert market.basis.as_of == ("2026-07-01" if dated else None)
