"""Charts and tables of a market's errors on its holdout set."""

from enum import Enum, auto
from typing import Any

import pandas as pd

from leafsim.guide.holdout import HoldoutSummary
from leafsim.markets import Market
from leafsim.presentation import palette
from leafsim.presentation.chart_base import Chart, build_plotly_chart, build_plotly_money_axis, escape_plotly_text
from leafsim.presentation.messages import format_vehicle_with_mileage
from leafsim.pricing.training.metrics import (
    ACCURATE_ERROR_LIMIT,
    BASELINE_MEDIAN_APE,
    CONFIDENCE,
    COVERAGE,
    ESTIMATE,
    MEDIAN_APE,
    MIN_GROUP_SIZE,
    RELATIVE_ERROR,
    SIMILARITY,
    VEHICLE_COUNT,
    ErrorMetrics,
    compute_accurate_fraction,
)
from leafsim.pricing.uncertainty.intervals import TARGET_COVERAGE
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_label, format_vehicle_name
from leafsim.vehicles.schema import MAKE, MODEL, PRICE, YEAR, select_present_columns

DESCRIPTION = "description"
_MIN_TREND_BINS = 3
_MAX_FALLING_CORRELATION = -0.6  # Spearman's, between the bins' similarity and error
_MAX_SCATTER_POINTS = 1_000
_MAX_BARS = 14
_CHART_HEIGHT = 340
_BIAS_TOLERANCE = 0.005
_LOG_TICKS = [step * 10**power for power in range(2, 9) for step in (1, 2, 5)]
_CATEGORY_AXIS = {"autorange": "reversed", "type": "category"}


class ErrorTrend(Enum):
    """How the holdout error changes as similarity rises."""

    FALLING = auto()
    NO_CLEAR_FALL = auto()
    TOO_FEW_BINS = auto()


def format_bias(bias: float) -> str:
    """Return the size and direction of `bias` in words. Below _BIAS_TOLERANCE it is reported as none."""
    if abs(bias) < _BIAS_TOLERANCE:
        return "Neither high nor low"
    return f"{abs(bias):.1%} too {'high' if bias > 0 else 'low'}"


def build_error_metrics_table(market: Market) -> pd.DataFrame:
    """Return the error metrics on the holdout set, on the training set and for the baseline, as text."""
    report = market.holdout_report
    rows: dict[str, ErrorMetrics] = {"Test cars": report.holdout}
    if market.catalogue.extra_features:
        rows["Test cars, with “More details” blank"] = report.without_extras
    rows["Training cars"] = report.training
    rows["Test cars, by the basic published method"] = report.baseline
    cells = [
        [name, f"{metrics.median_ape:.1%}", f"{metrics.mape:.1%}", format_bias(metrics.bias)]
        for name, metrics in rows.items()
    ]
    return pd.DataFrame(cells, columns=["Cars", "Median error", "Mean error", "Bias"])


def build_predicted_vs_actual_chart(market: Market) -> Chart:
    """Return a log-log scatter of predicted against actual price, for a sample of the holdout set."""
    predictions = market.holdout_report.predictions
    sample = predictions.sample(min(len(predictions), _MAX_SCATTER_POINTS), random_state=0)
    caption = f"Each dot is one of {len(sample):,} test cars. On the line, the prediction was exact."
    return _build_price_scatter(sample, market.basis, compute_accurate_fraction(predictions), caption)


def build_guide_predicted_vs_actual_chart(summary: HoldoutSummary, basis: PriceBasis) -> Chart:
    """Return a log-log scatter of the mean predicted against the mean asking price of the guide's holdout groups."""
    caption = (
        "Each dot averages five or more test adverts of one model and year, so single adverts lie further from the "
        "line. On the line, the prediction was exact."
    )
    return _build_price_scatter(summary.price_groups, basis, summary.accurate_fraction, caption)


def _build_price_scatter(points: pd.DataFrame, basis: PriceBasis, accurate_fraction: float, caption: str) -> Chart:
    names = [
        escape_plotly_text(format_vehicle_name(vehicle))
        for vehicle in points[select_present_columns((YEAR, MAKE, MODEL), points)].to_dict("records")
    ]
    hover = {"hovertext": names, "hovertemplate": "%{hovertext}<br>Predicted %{y}, actual %{x}<extra></extra>"}
    price_limits = [points[PRICE].min(), points[PRICE].max()]
    markers = {"mode": "markers", "marker": {"color": palette.BLUE, "opacity": 0.4, "size": 5}}
    traces = [
        {"x": points[PRICE], "y": points[ESTIMATE].round()} | hover | markers,
        {"x": price_limits, "y": price_limits, "mode": "lines", "line": {"color": palette.AMBER}, "hoverinfo": "skip"},
    ]
    scale = {"type": "log", "tickvals": _LOG_TICKS}
    xaxis = build_plotly_money_axis(basis, "Actual price") | scale
    yaxis = build_plotly_money_axis(basis, "Predicted price") | scale
    finding = f"{accurate_fraction:.0%} of test cars were priced within {ACCURATE_ERROR_LIMIT:.0%}."
    return Chart(
        "Predicted against actual price",
        build_plotly_chart(traces, _CHART_HEIGHT, xaxis=xaxis, yaxis=yaxis),
        f"Scatter of predicted against actual price. {finding}",
        f"{finding} {caption}",
    )


def compute_group_metrics(market: Market, grouping: str) -> pd.DataFrame:
    """Return the holdout metrics of each group with at least MIN_GROUP_SIZE vehicles, indexed by its label."""
    groups = market.holdout_report.summarize_by_group(grouping)
    groups = groups[groups[VEHICLE_COUNT] >= MIN_GROUP_SIZE]
    if grouping != PRICE:
        return groups.set_axis(groups.index.astype(str))
    format_money = market.basis.format_money
    return groups.set_axis(
        [f"{format_money(round(band.left, -1))} to {format_money(round(band.right, -1))}" for band in groups.index]
    )


def build_group_error_chart(groups: pd.DataFrame, grouping: str) -> Chart:
    """Return a bar chart of each group's median error, with the baseline's if `groups` has BASELINE_MEDIAN_APE."""
    worst_group = groups[MEDIAN_APE].idxmax()
    displayed = _select_displayed_groups(groups, worst_group)
    traces = [_build_bar_trace(displayed, MEDIAN_APE) | {"name": "LeafSim"}]
    if BASELINE_MEDIAN_APE in displayed:
        marker = {"color": palette.GREY, "symbol": "diamond", "size": 9}
        points = {"x": displayed[BASELINE_MEDIAN_APE], "y": traces[0]["y"], "mode": "markers", "marker": marker}
        traces.append(points | {"name": "Basic method", "hoverinfo": "x"})
    figure = build_plotly_chart(
        traces, _CHART_HEIGHT, showlegend=len(traces) > 1, xaxis={"tickformat": ".0%"}, yaxis=_CATEGORY_AXIS
    )
    errors = groups[MEDIAN_APE].round(3)  # as displayed
    finding = ""
    if len(groups) > 1 and (errors == errors.max()).sum() == 1:
        finding = f"The error is largest for “{worst_group}”, at {groups[MEDIAN_APE].max():.1%}. "
    title = f"Median error by {format_label(grouping).lower()}"
    alt_values = ", ".join(f"{name} {error:.1%}" for name, error in displayed[MEDIAN_APE].items())
    return Chart(title, figure, f"{title}: {alt_values}.", finding + _format_groups_caption(groups))


def build_group_coverage_chart(groups: pd.DataFrame, grouping: str) -> Chart:
    """Return a bar chart of each group's interval coverage, with a line at TARGET_COVERAGE."""
    displayed = _select_displayed_groups(groups, groups[COVERAGE].idxmin())
    line = {"color": palette.AMBER, "dash": "dot"}
    target_line = {
        "type": "line",
        "x0": TARGET_COVERAGE,
        "x1": TARGET_COVERAGE,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": line,
    }
    bars = _build_bar_trace(displayed, COVERAGE) | {"insidetextanchor": "start"}
    figure = build_plotly_chart(
        [bars], _CHART_HEIGHT, shapes=[target_line], xaxis={"tickformat": ".0%", "range": [0, 1]}, yaxis=_CATEGORY_AXIS
    )
    title = f"Prices within the likely range, by {format_label(grouping).lower()}"
    alt_values = ", ".join(f"{name} {coverage:.0%}" for name, coverage in displayed[COVERAGE].items())
    caption = f"The dotted line is the aim of {TARGET_COVERAGE:.0%}. Small groups differ from it by chance."
    return Chart(title, figure, f"{title}: {alt_values}.", caption)


def classify_error_trend(bins: pd.DataFrame) -> ErrorTrend:
    """Return how the error changes over `bins`, which come from `summarize_by_similarity`."""
    if len(bins) < _MIN_TREND_BINS:
        return ErrorTrend.TOO_FEW_BINS
    errors = bins[MEDIAN_APE].round(3)  # as displayed
    if errors.iloc[0] <= errors.iloc[-1]:
        return ErrorTrend.NO_CLEAR_FALL
    rank_correlation = errors.rank().corr(bins[SIMILARITY].rank())
    return ErrorTrend.FALLING if rank_correlation <= _MAX_FALLING_CORRELATION else ErrorTrend.NO_CLEAR_FALL


def build_error_vs_similarity_chart(bins: pd.DataFrame) -> Chart | None:
    """Return a line chart of `bins`, from `summarize_by_similarity`, or None if they are too few to show a trend."""
    trend = classify_error_trend(bins)
    if trend is ErrorTrend.TOO_FEW_BINS:
        return None
    line = {
        "x": bins[SIMILARITY],
        "y": bins[MEDIAN_APE],
        "customdata": bins[VEHICLE_COUNT],
        "mode": "lines+markers",
        "line": {"color": palette.BLUE},
        "hovertemplate": "Similarity %{x:.0%}: error %{y:.1%} on %{customdata:,} cars<extra></extra>",
    }
    xaxis = {"tickformat": ".0%", "title": {"text": "Similarity of the comparables"}}
    yaxis = {"tickformat": ".1~%", "rangemode": "tozero", "title": {"text": "Median error"}}
    first_error, last_error = bins[MEDIAN_APE].iloc[[0, -1]]
    finding = (
        f"The error is {first_error:.1%} with the least similar comparables and {last_error:.1%} with the most "
        "similar, with no steady fall in between."
    )
    if trend is ErrorTrend.FALLING:
        finding = (
            f"The error falls from {first_error:.1%} with the least similar comparables "
            f"to {last_error:.1%} with the most similar."
        )
    return Chart(
        "Error against similarity",
        build_plotly_chart([line], _CHART_HEIGHT, xaxis=xaxis, yaxis=yaxis),
        f"Line chart of error against similarity. {finding}",
        f"{finding} Each point has at least {bins[VEHICLE_COUNT].min():,} test cars.",
    )


def format_relative_error(relative_error: float) -> str:
    """Return the size and direction of the signed `relative_error` in words."""
    return f"{abs(relative_error):.0%} too {'high' if relative_error > 0 else 'low'}"


def build_largest_errors_table(predictions: pd.DataFrame, basis: PriceBasis) -> pd.DataFrame:
    """Return the holdout rows in `predictions` with a DESCRIPTION column."""
    descriptions = [format_vehicle_with_mileage(vehicle, basis) for vehicle in predictions.to_dict("records")]
    return predictions[[PRICE, ESTIMATE, RELATIVE_ERROR, CONFIDENCE]].assign(**{DESCRIPTION: descriptions})


def _select_displayed_groups(groups: pd.DataFrame, worst_group: str) -> pd.DataFrame:
    """Return the largest groups and `worst_group`, at most _MAX_BARS in all."""
    largest = groups[VEHICLE_COUNT].drop(worst_group).nlargest(_MAX_BARS - 1).index
    return groups[groups.index.isin([*largest, worst_group])]


def _build_bar_trace(groups: pd.DataFrame, column: str) -> dict[str, Any]:
    names = [f"{escape_plotly_text(name)} ({count:,})" for name, count in groups[VEHICLE_COUNT].items()]
    bars = {"type": "bar", "orientation": "h", "y": names, "x": groups[column], "marker": {"color": palette.BLUE}}
    return bars | {"texttemplate": "%{x:.1%}", "hoverinfo": "skip"}


def _format_groups_caption(groups: pd.DataFrame) -> str:
    selection = "Only the largest and the least accurate groups are shown. " if len(groups) > _MAX_BARS else ""
    return f"{selection}The number of test cars is in brackets. Groups of under {MIN_GROUP_SIZE} are left out."
