"""Test the detection of order-of-magnitude price errors."""

import pandas as pd
import pytest

from leafsim.ingest import RejectionReason
from leafsim.markets import imports
from leafsim.markets.import_report import OUTCOME_COLUMN, OUTCOME_NEW
from tests.factories import import_dataframe, prepare_append, train_test_market
from tests.markets.helpers import INITIAL_SALES, NEW_SALES, count_outcomes, get_sale_prices

OCTAVIA = {
    "make": "Skoda",
    "model": "Octavia",
    "year": 2020,
    "mileage": 55_000,
    "sale_date": pd.Timestamp("2026-12-01"),
}


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize("others", [0, 1, 2, 5])
def test_find_price_outliers_detects_digit_error_for_any_model_count(target_market, others, factor):
    valid_rows = [OCTAVIA | {"price": 11_695 + 150 * n, "mileage": 50_000 + n} for n in range(others)]
    supercar = OCTAVIA | {"make": "Ferrari", "model": "812 Superfast", "price": 250_000, "mileage": 4_000}
    pending = prepare_append(target_market, pd.DataFrame([*valid_rows, supercar, OCTAVIA | {"price": 11_695 * factor}]))
    assert pending.report.all_rows[OUTCOME_COLUMN].tolist() == [OUTCOME_NEW] * (others + 1) + [
        RejectionReason.PRICE_OUTLIER
    ]


def test_find_price_outliers_uses_target_and_base_rows(target_market, dealer_market):
    outlier = INITIAL_SALES[:1].assign(price=INITIAL_SALES.price * 10)
    pending = prepare_append(target_market, outlier)
    assert count_outcomes(pending) == {RejectionReason.PRICE_OUTLIER: 1} and get_sale_prices(pending, "U1000") == [
        INITIAL_SALES.price[0]
    ]
    unknown_to_the_guide = {"make": "Ford", "model": "Zed"}
    base = train_test_market("base", import_dataframe(dealer_market.vehicles[:60].assign(**unknown_to_the_guide)))
    pending = imports.merge_sales(
        import_dataframe(pd.concat([NEW_SALES, outlier.assign(**unknown_to_the_guide)])), base=base
    )
    assert count_outcomes(pending) == {OUTCOME_NEW: 30, RejectionReason.PRICE_OUTLIER: 1}
