"""Filter widgets of the Market page. They are bound to a `MarketFilter`, which is persisted in the URL."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from leafsim.dealer import query_params
from leafsim.dealer.query_params import (
    CATEGORY_FILTER_COLUMNS,
    LOWER_BOUND,
    MAX_BOUND,
    RANGE_FILTER_COLUMNS,
    UPPER_BOUND,
    MarketFilter,
)
from leafsim.markets import Market
from leafsim.ui import draft_state, form_fields, session, url_state, widgets
from leafsim.ui.session_state import get_session_state, get_widget_value, set_widget_value
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, select_present_columns

TAB_KEY = "tab"  # both the query parameter and the widget key of the tabs
_DEFAULT_COMPARED_MODEL_COUNT = 3
_MIN_FILTER_WIDTH = 150


def load_market_filter(market: Market, tabs: Sequence[str]) -> MarketFilter:
    """Return the filter from a changed URL (a link, a reload or Back) or else the session, and update the URL."""
    state = get_session_state()
    url_parameters = url_state.get_query_params()
    if url_parameters and sorted(url_parameters) != state.url.filter_parameters:
        parameters = url_parameters
        linked_tab = dict(url_parameters).get(TAB_KEY)
        set_widget_value(TAB_KEY, linked_tab if linked_tab in tabs else tabs[0])
    else:
        parameters = state.market_filter.query_params if state.market_filter else []
    market_filter = get_session_state().market_filter = MarketFilter.from_query_params(parameters, market.vehicles)
    with st.container():
        new_parameters = [*market_filter.query_params, *draft_state.get_token_params().items()]
        if (open_tab := get_widget_value(TAB_KEY, tabs[0])) != tabs[0]:
            new_parameters.append((TAB_KEY, open_tab))
        session.write_page_url(new_parameters)
        get_session_state().url.filter_parameters = sorted(
            [(query_params.MARKET_PARAM, state.market_name), *new_parameters]
        )
    return market_filter


def render_filters(market: Market, market_filter: MarketFilter) -> None:
    """Render a multiselect per category column and two bound inputs per range column."""
    vehicles = market.vehicles
    with st.grid(4, min_column_width=_MIN_FILTER_WIDTH, gap="xsmall"):
        for name in select_present_columns(CATEGORY_FILTER_COLUMNS, vehicles):
            selected = market_filter.categories[name]
            # Include `selected`: Streamlit silently drops a value that is not among the options.
            options = sorted({*_list_filter_options(vehicles, name, market_filter), *selected})
            binding = form_fields.bind_widget(f"filter_{name}", selected, partial(_set_category_filter, name))
            st.multiselect(format_label(name), options, placeholder="All", wrap=True, **binding)
        for name in select_present_columns(RANGE_FILTER_COLUMNS, vehicles):
            for side, data_limit in ((LOWER_BOUND, vehicles[name].min()), (UPPER_BOUND, vehicles[name].max())):
                bound_binding = form_fields.bind_widget(
                    f"filter_{name}_{side}",
                    market_filter.bounds.get((name, side)),
                    partial(_set_range_bound, name, side),
                )
                step = 5_000 if name == MILEAGE else 1
                st.number_input(
                    f"{format_label(name)} {side}",
                    0,
                    MAX_BOUND,
                    None,
                    step,
                    placeholder=f"{data_limit:.0f}",
                    **bound_binding,
                )


def clear_filters() -> None:
    """Remove all category and range filters. The compared models are unchanged."""
    _update_filter(categories={}, bounds={})


def select_compared_models(
    market: Market, vehicles: pd.DataFrame, market_filter: MarketFilter, max_models: int
) -> dict[str, pd.DataFrame]:
    """Render the model selector, and return the rows of `vehicles` by model; by default, for the most frequent."""
    selected = market_filter.compared_models[:max_models]
    options = sorted({*_group_indices_by_model(market.vehicles), *selected})
    binding = form_fields.bind_widget("compared", selected, lambda models: _update_filter(compared_models=models))
    st.multiselect(
        "Models to compare", options, placeholder="The commonest", max_selections=max_models, wrap=True, **binding
    )

    indices_by_model = _group_indices_by_model(vehicles)
    excluded_models = [model for model in selected if model not in indices_by_model]
    if excluded_models:
        st.info(widgets.escape_markdown(f"The filters leave no {' or '.join(excluded_models)}."))
    most_frequent_models = sorted(indices_by_model, key=lambda model: len(indices_by_model[model]), reverse=True)[
        :_DEFAULT_COMPARED_MODEL_COUNT
    ]
    return {
        model: vehicles.iloc[indices_by_model[model]]
        for model in selected or most_frequent_models
        if model in indices_by_model
    }


def _group_indices_by_model(vehicles: pd.DataFrame) -> dict[str, Any]:
    """Return the positional indices of `vehicles`, keyed by make and model name."""
    indices_by_key = vehicles.groupby(select_present_columns((MAKE, MODEL), vehicles)).indices
    return {name if isinstance(name, str) else " ".join(name): indices for name, indices in indices_by_key.items()}


def _list_filter_options(vehicles: pd.DataFrame, name: str, market_filter: MarketFilter) -> list[str]:
    if name == MODEL and market_filter.categories.get(MAKE):
        vehicles = vehicles[vehicles[MAKE].isin(market_filter.categories[MAKE])]
    return vehicles[name].dropna().unique().tolist()


def _get_market_filter() -> MarketFilter:
    """Return the filter that the page last rendered."""
    market_filter = get_session_state().market_filter
    assert market_filter is not None, "load_market_filter has not run in this session"
    return market_filter


def _set_category_filter(name: str, selected: list[str]) -> None:
    _update_filter(categories=_get_market_filter().categories | {name: selected})


def _set_range_bound(name: str, side: str, bound: int | None) -> None:
    bounds = _get_market_filter().bounds | {(name, side): bound}
    _update_filter(bounds={key: value for key, value in bounds.items() if value is not None})


def _update_filter(**changes: Any) -> None:
    get_session_state().market_filter = replace(_get_market_filter(), **changes)
