"""The "Why this price" tab: the SHAP waterfalls, the similarity scatter plot and the confidence histogram."""

from concurrent.futures import ThreadPoolExecutor

import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.presentation import valuation_charts, waterfall_charts
from leafsim.pricing.explain.waterfall import Waterfall
from leafsim.ui import theme, widgets
from leafsim.ui.price import comparables
from leafsim.ui.session_state import get_session_state, get_widget_value

_SCATTER_KEY = "scatter"


def render_explanation_tab(appraisal_result: AppraisalResult) -> None:
    """Render the waterfalls of the subject vehicle and the selected comparable, and the two similarity charts."""
    market, valuation = appraisal_result.market, appraisal_result.valuation
    comparable = comparables.get_selected_comparable(valuation)
    state = get_session_state()

    def compute_waterfalls() -> tuple[Waterfall, Waterfall | None]:
        if comparable is None:
            return valuation.drivers, None
        version = market.version, valuation.on, comparable.id, comparable.price
        return valuation.drivers, state.cache.get_or_compute(
            "comparable drivers", version, lambda: appraisal_result.explain_comparable_price(comparable)
        )

    with ThreadPoolExecutor(1) as executor:  # CatBoost releases the GIL while it computes SHAP values
        waterfalls_future = executor.submit(compute_waterfalls)
        scatter = valuation_charts.build_similarity_scatter_chart(market, valuation, comparable, state.selection_count)
        histogram = valuation_charts.build_similarity_histogram(market, valuation)
    comparable_name = f"Comparable {valuation.comparables.index(comparable) + 1}" if comparable else ""
    breakdown = waterfall_charts.build_breakdown_chart(valuation, comparable_name, waterfalls_future.result()[1])

    with st.container(horizontal=True, gap="small", key="charts"):
        waterfall_column, scatter_column, histogram_column = (
            st.container(gap="xsmall", key=f"{name}_column") for name in ("waterfall", "scatter", "histogram")
        )
    with waterfall_column:
        widgets.render_chart(breakdown, "drivers")
        if comparable and not theme.is_phone():  # on a phone, each comparable's expander has its adjustment
            comparables.render_adjustment(valuation, comparable)
    with scatter_column:
        widgets.render_chart(scatter, _SCATTER_KEY, on_select=_handle_point_selection)
    with histogram_column:
        widgets.render_chart(histogram, "histogram")


def _handle_point_selection() -> None:
    for point in get_widget_value(_SCATTER_KEY)["selection"].get(valuation_charts.POINT_SELECTION) or ():
        if point.get("id"):  # only a comparable's point has one
            comparables.select_comparable(int(point["id"]))
