"""The Accuracy page's charts, checked against independent calculations."""

import numpy as np
import pandas as pd
import pytest

from leafsim.guide import UkGuide
from leafsim.guide.holdout import load_holdout_summary
from leafsim.presentation import accuracy_charts
from leafsim.presentation.accuracy_charts import ErrorTrend
from leafsim.pricing.training.metrics import summarize_by_similarity
from tests.assertions import extract_numbers


@pytest.mark.parametrize("grouping", ["confidence", "fuel", "model"])
def test_group_metrics_and_findings_match_predictions(simulated_market, grouping):
    vehicles = simulated_market.holdout_report.predictions
    absolute_errors = (vehicles.estimate / vehicles.price - 1).abs()
    assert simulated_market.holdout_report.holdout.median_ape == pytest.approx(absolute_errors.median())
    caption = accuracy_charts.build_predicted_vs_actual_chart(simulated_market).caption
    assert extract_numbers(caption)[0] == round(100 * (absolute_errors <= 0.1).mean())

    keys = [vehicles.make, vehicles.model] if grouping == "model" else vehicles[grouping]
    is_large_group = absolute_errors.groupby(keys).size() >= 20
    expected_errors = absolute_errors.groupby(keys).median()[is_large_group]
    expected_coverage = vehicles.price.between(vehicles.low, vehicles.high).groupby(keys).mean()[is_large_group]
    groups = accuracy_charts.compute_group_metrics(simulated_market, grouping)
    assert sorted(groups.median_ape) == pytest.approx(sorted(expected_errors))
    assert sorted(groups.coverage) == pytest.approx(sorted(expected_coverage))


@pytest.mark.parametrize(
    ("errors", "expected_numbers"), [([0.04, 0.09], [9.0, 20]), ([0.09, 0.09], [20]), ([0.09], [20])]
)
def test_group_error_caption_names_only_a_single_largest_error(errors, expected_numbers):
    groups = pd.DataFrame({"vehicle_count": 50, "median_ape": errors}, index=list("ab")[: len(errors)])
    assert extract_numbers(accuracy_charts.build_group_error_chart(groups, "fuel").caption) == expected_numbers


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([0.09, 0.07, 0.08, 0.04], ErrorTrend.FALLING),
        ([0.04, 0.05, 0.06], ErrorTrend.NO_CLEAR_FALL),
        ([0.05, 0.02, 0.03, 0.09, 0.04], ErrorTrend.NO_CLEAR_FALL),
        ([0.05, 0.05, 0.05], ErrorTrend.NO_CLEAR_FALL),
        ([0.09, 0.04], ErrorTrend.TOO_FEW_BINS),
    ],
)
def test_error_trend_is_falling_only_if_the_line_falls(errors, expected):
    bins = pd.DataFrame({"similarity": np.linspace(0.2, 0.9, len(errors)), "median_ape": errors})
    assert accuracy_charts.classify_error_trend(bins) is expected


@pytest.mark.parametrize(("row_count", "expected_sizes"), [(8, []), (50, [50]), (120, [40] * 3), (1000, [100] * 10)])
def test_similarity_bins_have_enough_rows(row_count, expected_sizes):
    similarities = np.linspace(0, 1, row_count)
    bins = summarize_by_similarity(pd.DataFrame({"similarity": similarities, "relative_error": similarities - 1}))
    assert bins.vehicle_count.tolist() == expected_sizes
    assert bins.median_ape.to_numpy() == pytest.approx(1 - bins.similarity.to_numpy())


def test_guide_holdout_summary_is_aggregated_and_agrees_with_validation_metrics():
    summary, overall = load_holdout_summary(), UkGuide.load().validation_metrics["overall"].iloc[0]
    bins = summary.similarity_bins
    assert min(summary.price_groups.vehicle_count.min(), bins.vehicle_count.min()) >= 5
    # The bins omit adverts that the guide's formula prices but a market's input validation refuses.
    assert bins.vehicle_count.sum() / overall.adverts == pytest.approx(overall.valued, abs=0.0005)
    assert bins.median_ape.min() < overall.median_miss < bins.median_ape.max()
