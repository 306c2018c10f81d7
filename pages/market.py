"""The Market page: distributions, depreciation, feature effects and rows of the filtered vehicles."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from leafsim.markets.depreciation import compute_depreciation_curves
from leafsim.presentation import market_charts, palette
from leafsim.ui import filters, market_rows, session, widgets
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.schema import MILEAGE, PRICE, YEAR, select_present_columns

market = session.open_market()


def render_distributions_tab(vehicles: pd.DataFrame) -> None:
    """Render the distribution of price and of each attribute that has values."""
    grid = st.grid(min_column_width=300, gap="medium")
    for name in select_present_columns((PRICE, *market.catalogue.columns), vehicles):
        if vehicles[name].notna().any():
            with grid.container():
                widgets.render_chart(
                    market_charts.build_distribution_chart(vehicles[name], market.basis), f"spread_{name}"
                )


def render_depreciation_tab(vehicles: pd.DataFrame) -> None:
    """Render price against year and mileage for the compared models."""
    groups = filters.select_compared_models(market, vehicles, market_filter, len(palette.SERIES_COLOURS))
    if not groups:
        return
    for column, name in zip(
        st.columns(2, gap="medium"), select_present_columns((YEAR, MILEAGE), vehicles), strict=False
    ):
        curves = get_session_state().cache.get_or_compute(
            f"depreciation_{name}",
            (market.pricing_version, market_filter),
            partial(compute_depreciation_curves, market, groups, name),
        )
        with column:
            if curves:
                widgets.render_chart(market_charts.build_depreciation_chart(market, curves, name), f"loss_{name}")
            else:
                st.info(f"LeafSim cannot price these cars over a range of {format_label(name).lower()}s.")


def render_effects_tab(vehicles: pd.DataFrame) -> None:
    """Render the SHAP importance, beeswarm and dependence charts."""
    effects = get_session_state().cache.get_or_compute(
        "effects", (market.version, market_filter), lambda: market.compute_effects(vehicles.index)
    )
    left, right = st.columns(2, gap="medium")
    with left:
        widgets.render_chart(market_charts.build_importance_chart(market, effects), "importance")
    with right:
        widgets.render_chart(market_charts.build_beeswarm_chart(market, effects), "beeswarm")
    attribute = st.selectbox("Attribute", list(market.feature_importance.index), format_func=format_label, width=260)
    widgets.render_chart(market_charts.build_dependence_chart(market, effects[attribute]), "dependence")


def render_empty_tab(vehicles: pd.DataFrame) -> None:
    """Render the notice that no vehicle matches the filters."""
    st.info("No cars match these filters. Widen or clear one.")


views: dict[str, Callable[[pd.DataFrame], None]] = {
    "The cars": render_distributions_tab,
    "Depreciation": render_depreciation_tab,
    "What drives prices": render_effects_tab,
    "The rows": partial(market_rows.render_rows_tab, market.basis),
}
market_filter = filters.load_market_filter(market, list(views))
st.title("Explore the market", anchor=False)
if market.basis.is_guide:
    advert_count, dates = market.vehicles["advert_count"].sum(), market.vehicles["advert_date"]
    st.caption(
        f"{advert_count:,} real adverts from {dates.min():%B %Y} to {dates.max():%B %Y}, in groups of five or more "
        "that are alike. Each group has its average asking price and mileage."
    )
filters.render_filters(market, market_filter)
filtered_vehicles = market_filter.filter_vehicles(market.vehicles)
with st.container(horizontal=True, vertical_alignment="center"):
    st.markdown(
        f"**{len(filtered_vehicles):,}** of {len(market.vehicles):,} {market.basis.plural_noun}", width="content"
    )
    if len(filtered_vehicles) < len(market.vehicles):
        st.button("Clear the filters", on_click=filters.clear_filters, size="small")

if filtered_vehicles.empty:  # still render the tabs, or Streamlit would discard the selected one
    views = dict.fromkeys(views, render_empty_tab)
widgets.render_lazy_tabs(views, filters.TAB_KEY, filtered_vehicles)
