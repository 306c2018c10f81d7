"""Confidence levels agree with the width of the displayed range."""

import numpy as np
import pandas as pd
import pytest

from leafsim.pricing import ConfidenceReason
from tests.factories import import_dataframe, make_dealer_sales, train_test_market

# The level of a valuation with one of these codes depends on its width alone.
WIDTH_REASONS = {
    ConfidenceReason.GUIDE_PRICE,
    ConfidenceReason.GUIDE_FALLBACK,
    ConfidenceReason.WIDE_INTERVAL,
    ConfidenceReason.MODERATE_INTERVAL,
    ConfidenceReason.WELL_SUPPORTED,
    ConfidenceReason.EXTRAPOLATED_FORWARD,
}
RANKS = {"Low": 0, "Medium": 1, "High": 2}


@pytest.fixture(scope="module")
def market_on_guide(guide_market):
    return train_test_market("mine", import_dataframe(make_dealer_sales(120, seed=5)), base=guide_market)


def rate_vehicles(market, vehicles, on):
    results = market.estimate_all(vehicles.to_dict("records"), on)
    rows = {
        index: (np.log(result.high / result.low), RANKS[result.confidence], result.reason_code in WIDTH_REASONS)
        for index, result in enumerate(results)
        if result.estimate
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["width", "level", "is_due_to_width"])


@pytest.mark.parametrize("on", ["market", "2028-06"])
@pytest.mark.parametrize("market_name", ["guide_market", "dealer_market", "market_on_guide"])
def test_wider_range_never_outranks_level_set_by_width(request, guide_market, market_name, on):
    vehicles = pd.concat([make_dealer_sales(300, seed=9), guide_market.vehicles.sample(300, random_state=0)])
    vehicles.loc[vehicles.index % 2 == 0, ["fuel", "engine_size"]] = None  # imputation widens these ranges
    table = rate_vehicles(request.getfixturevalue(market_name), vehicles, on)
    assert table.level.nunique() > 1
    for level, rows in table[table.is_due_to_width].groupby("level"):
        if level == RANKS["Medium"] and on != "market":
            continue  # the date, and not the width, rules out High
        if level == RANKS["Medium"] and market_name != "dealer_market":
            continue  # a price from the guide is never High
        assert (table[table.level > level].width < rows.width.min()).all()


def test_later_date_never_raises_level_set_by_width(dealer_market):
    vehicles = make_dealer_sales(400, seed=9).drop(columns=["fuel", "engine_size"])
    now, later = (rate_vehicles(dealer_market, vehicles, on) for on in ("2027-01", "2027-09"))
    both = now.join(later.add_suffix("_later"), how="inner")
    is_low_for_width = both.is_due_to_width & (both.level == RANKS["Low"])
    assert is_low_for_width.any()
    assert (both[is_low_for_width & (both.width_later > both.width * 1.2)].level_later == RANKS["Low"]).all()
