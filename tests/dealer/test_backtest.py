"""Tests of forecasts and appraisals against later sales."""

import pandas as pd
import pytest

from leafsim.dealer.backtest import BIAS, HAS_DRIFT, VEHICLE_COUNT, compute_monthly_metrics, describe_market_drift
from leafsim.progress import ignore_progress
from leafsim.services import Workspace, dealer_service, market_tasks
from leafsim.storage import market_repository
from tests.dealer.helpers import (
    save_fiesta_appraisal,
)
from tests.factories import (
    prepare_append,
)


@pytest.mark.slow
def test_backtest_after_appending_a_month(sales_history):
    workspace, previous_market, new_sales = Workspace(), sales_history.market, sales_history.december_sales
    market_repository.save_market(previous_market)
    sale = new_sales.iloc[0]
    saved = save_fiesta_appraisal(workspace, previous_market, sale.reg.replace(" ", ""), "2026-11-01")
    save_fiesta_appraisal(workspace, previous_market, sale.reg, "2027-01-01")  # after the sale, so it has no match
    pending = prepare_append(previous_market, pd.concat([sales_history.earlier_sales.tail(9), new_sales]))
    task_result = market_tasks.create_training_task(workspace, "mine", pending)(ignore_progress)

    market = workspace.open_market("mine")
    forecasts = dealer_service.load_backtest(workspace, market)
    expected_estimate = previous_market.value(sale, on=sale.sale_date).estimate
    assert forecasts.estimate[forecasts.registration == sale.reg].item() == expected_estimate
    metrics = compute_monthly_metrics(forecasts)
    assert metrics.index.tolist() == [pd.Timestamp("2026-12-01")]
    assert metrics[VEHICLE_COUNT].item() == len(new_sales)
    assert metrics[HAS_DRIFT].item() and metrics[BIAS].item() > 0
    assert "December 2026" in task_result.summary_lines[-1]
    assert describe_market_drift(metrics) in task_result.summary_lines[-1]

    matches = dealer_service.match_sold_appraisals(workspace, market)
    assert matches[["estimate", "price"]].to_numpy().tolist() == [[saved.adjusted_price, sale.price]]
    assert dealer_service.load_backtest(workspace, previous_market).empty  # the state after an undo
