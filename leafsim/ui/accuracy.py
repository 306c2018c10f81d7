"""Components of the Accuracy page: holdout metrics for a trained market, validation metrics for the UK guide."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.guide import UkGuide
from leafsim.guide.holdout import load_holdout_summary
from leafsim.markets import Market
from leafsim.markets.built_in import get_guide_basis
from leafsim.presentation import accuracy_charts, messages
from leafsim.presentation.chart_base import Chart
from leafsim.presentation.messages import format_vehicle_with_mileage
from leafsim.pricing.training.metrics import (
    CONFIDENCE,
    COVERAGE,
    ESTIMATE,
    MEDIAN_APE,
    MIN_GROUP_SIZE,
    RELATIVE_ERROR,
    VEHICLE_COUNT,
    summarize_by_similarity,
)
from leafsim.ui import draft_state, tables, widgets
from leafsim.ui.tables import ColumnSpec
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.schema import PRICE

_SMALL_HOLDOUT_SIZE = 100


def render_guide_accuracy() -> None:
    """Render the guide's leave-one-source-out metrics on real adverts."""
    metrics, basis = UkGuide.load().validation_metrics, get_guide_basis()
    overall = metrics.pop("overall").iloc[0]
    st.title(f"Half of retail prices were within {overall['median_miss']:.1%} of a real advert", anchor=False)
    st.write(
        f"The UK guide was tested on {overall['adverts']:,.0f} real adverts from 2024 to 2026. Each seller's "
        f"adverts were priced by a guide made without them. It priced **{overall['valued']:.0%}**, and "
        f"**{overall['in_range']:.0%}** of those were within the likely range, where the aim is 80%. "
        f"Its prices were typically {accuracy_charts.format_bias(overall['bias']).lower()}."
    )
    st.caption(
        f"The guide's latest adverts are from {basis.month_label}. After that it follows the official price "
        "index, and the likely range widens. Add your own sales to price at your own level."
    )
    summary = load_holdout_summary()
    _render_holdout_charts(
        accuracy_charts.build_guide_predicted_vs_actual_chart(summary, basis), summary.similarity_bins
    )

    def get_group_metrics(grouping: str) -> pd.DataFrame:
        column_names = {"adverts": VEHICLE_COUNT, "median_miss": MEDIAN_APE, "in_range": COVERAGE}
        groups = metrics[grouping].set_index("group").rename(columns=column_names).astype({VEHICLE_COUNT: int})
        return groups[groups[VEHICLE_COUNT] >= MIN_GROUP_SIZE]

    _render_group_metrics(list(metrics), get_group_metrics)


def render_holdout_accuracy(market: Market) -> None:
    """Render the holdout metrics, charts and largest errors of `market`."""
    report = market.holdout_report
    st.title(f"Half of prices were within {report.holdout.median_ape:.1%} of the actual price", anchor=False)
    st.write(
        f"LeafSim was tested on {messages.format_holdout_description(market)}. Each was left out of training and "
        f"priced on its own date. In that test, {messages.format_coverage(market)}. The aim is 80%."
    )
    if market.provenance.base_name:
        st.write(widgets.escape_markdown(messages.format_blend_summary(market)))
    if len(report.predictions) < _SMALL_HOLDOUT_SIZE:
        st.warning(f"These figures are rough, because there are only {len(report.predictions)} test cars.")

    _render_holdout_charts(
        accuracy_charts.build_predicted_vs_actual_chart(market), summarize_by_similarity(report.predictions)
    )
    st.table(
        accuracy_charts.build_error_metrics_table(market),
        hide_index=True,
        border="horizontal",
        alt="Median error, mean error and bias.",
    )
    st.caption(
        "The test cars are the fair measure, because LeafSim has already seen the training cars' prices. "
        "A test car counts only if LeafSim knew its model."
    )
    _render_group_metrics(
        report.list_groupings(), lambda grouping: accuracy_charts.compute_group_metrics(market, grouping)
    )
    _render_largest_errors(market)


def _render_holdout_charts(predicted_vs_actual: Chart, similarity_bins: pd.DataFrame) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        widgets.render_chart(predicted_vs_actual, "predicted")
    with right:
        if chart := accuracy_charts.build_error_vs_similarity_chart(similarity_bins):
            widgets.render_chart(chart, "similarity")
        else:
            st.info("There are too few test cars to plot error against similarity.")


def _render_group_metrics(groupings: list[str], get_group_metrics: Callable[[str], pd.DataFrame]) -> None:
    """Render error and coverage by the selected grouping, using `get_group_metrics(grouping)`."""
    st.header("Accuracy by group", anchor=False)
    grouping = st.segmented_control(
        "Group the test cars by", groupings, default=groupings[0], required=True, format_func=format_label
    )
    groups = get_group_metrics(grouping)
    if groups.empty:
        st.info(f"No group has the {MIN_GROUP_SIZE} test cars that a reliable figure needs.")
        return
    left, right = st.columns(2, gap="medium")
    with left:
        widgets.render_chart(accuracy_charts.build_group_error_chart(groups, grouping), "error")
    with right:
        widgets.render_chart(accuracy_charts.build_group_coverage_chart(groups, grouping), "coverage")


def _render_largest_errors(market: Market) -> None:
    """Render the largest holdout errors, and open the valuation of a selected row."""
    st.header("The largest errors", anchor=False)
    st.caption("These are often a damaged car, a rare trim or a mistyped price. Tick a row to open its valuation.")
    largest_errors, basis = market.holdout_report.get_largest_errors(), market.basis
    columns = {
        accuracy_charts.DESCRIPTION: ColumnSpec("Car"),
        PRICE: ColumnSpec(basis.price_label, basis.format_money),
        ESTIMATE: ColumnSpec("Predicted price", basis.format_money),
        RELATIVE_ERROR: ColumnSpec("Error", accuracy_charts.format_relative_error),
        CONFIDENCE: ColumnSpec("Confidence"),
    }
    vehicle_id = tables.render_selectable_table(
        accuracy_charts.build_largest_errors_table(largest_errors, basis),
        columns,
        "largest_errors",
        market.version,
        "The largest errors.",
    )
    if vehicle_id is None:
        return
    vehicle_id, prediction = int(vehicle_id), largest_errors.loc[vehicle_id]
    [vehicle] = market.get_vehicles_by_id([vehicle_id])
    context_message = (
        f"The {format_vehicle_with_mileage(vehicle, basis)} had a price of {basis.format_money(prediction[PRICE])}. "
        f"As a test car, it was priced at {basis.format_money(prediction[ESTIMATE])}: "
        f"{accuracy_charts.format_relative_error(prediction[RELATIVE_ERROR])}. "
        "The price below differs because the car is now in the training data."
    )
    draft_state.open_valuation(market, Appraisal(vehicle, market.get_price_date(vehicle_id)), context_message)
