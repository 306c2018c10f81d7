"""Tests of days to sell and margins."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from leafsim.dealer.turnover import BY_SOURCE, compute_kaplan_meier_median
from leafsim.services import Workspace, dealer_service
from tests.dealer.helpers import (
    STOCK_HEADER,
    import_stock_csv,
)
from tests.factories import (
    FIESTA,
)


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), min_size=1, max_size=30))
def test_compute_kaplan_meier_median_matches_scipy(observations):
    days, is_sold = map(np.array, zip(*observations, strict=True))
    survival = stats.ecdf(stats.CensoredData(days[is_sold], right=days[~is_sold])).sf
    expected = next(iter(survival.quantiles[survival.probabilities <= 0.5 + 1e-12]), np.nan)
    np.testing.assert_equal(compute_kaplan_meier_median(days, is_sold), expected)


def test_purchase_columns_are_not_model_features(sales_history):
    assert sales_history.market.catalogue.extra_features == []


def test_summarize_by_omits_small_groups(sales_history):
    summary = dealer_service.get_turnover(Workspace(), sales_history.market).summarize_by(BY_SOURCE)
    auction_count = len(sales_history.earlier_sales) - 4
    assert summary.to_numpy().tolist() == [[auction_count, 0, 24, 1_000, auction_count]]


def test_describe_model_turnover_censors_unsold_items(sales_history):
    workspace, market = Workspace(), sales_history.market
    sold_count = (sales_history.earlier_sales.model == "Fiesta").sum()
    description = dealer_service.get_turnover(workspace, market).describe_model_turnover(FIESTA)
    assert description == f"You sold {sold_count} of these, in a median of 24 days."

    # With more than half of the observations censored, the median is undefined.
    rows = [f"S{index},,Ford,Fiesta,2023,24000,9000,2026-01-20,,\n" for index in range(sold_count + 1)]
    import_stock_csv(workspace, market, STOCK_HEADER + "".join(rows))
    description = dealer_service.get_turnover(workspace, market).describe_model_turnover(FIESTA)
    assert description == f"You sold {sold_count} of these, and have {sold_count + 1} in stock."
