"""Tests of a valuation's scatter plot and waterfalls."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.presentation import valuation_charts, waterfall_charts
from leafsim.presentation.messages import format_valuation_specs
from tests.factories import FIESTA


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 0.3)), min_size=1, max_size=10))
def test_separate_markers_leaves_no_overlap(points):
    x, y = np.array(points).T
    positions = valuation_charts.separate_markers(x, y)
    first, second = np.triu_indices(len(x), 1)
    distances = np.hypot(
        (positions[first] - positions[second]) / valuation_charts._MARKER_WIDTH,
        (y[first] - y[second]) / valuation_charts._MARKER_HEIGHT,
    )
    assert (distances > 0.999).all() and (positions <= x).all() and positions[0] == x[0]


def test_explain_comparable_price_shares_start_and_ends_at_its_price(dealer_market, guide_market):
    for market in (dealer_market, guide_market):
        result = AppraisalResult.from_appraisal(market, Appraisal(market.normalize_vehicle(FIESTA)))
        for comparable in result.valuation.comparables[:3]:
            waterfall = result.explain_comparable_price(comparable)
            assert waterfall.start == pytest.approx(result.valuation.drivers.start, rel=0.02)
            assert waterfall.start + sum(step.amount for step in waterfall.steps) == round(comparable.price)


def test_build_breakdown_chart_shares_scale_and_escapes_labels(dealer_market):
    valuation = dealer_market.value(FIESTA)
    other = replace(valuation.drivers, start=valuation.drivers.start * 2, start_label="<b>x")
    html = waterfall_charts.build_breakdown_chart(valuation, "Comparable 1", other).figure
    subject_width, other_width = (float(re.search(r";width:([\d.]+)", table)[1]) for table in html.split("<table>")[1:])
    assert other_width == pytest.approx(2 * subject_width, abs=0.2)
    assert "<b>" not in html


def test_electric_vehicle_text_omits_engine(guide_market):
    valuation = guide_market.value({"make": "Tesla", "model": "Model 3", "year": 2021, "mileage": 40_000})
    texts = [valuation.note, format_valuation_specs(valuation), *(step.label for step in valuation.drivers.steps)]
    assert not [text for text in texts if "engine" in text.lower()]
