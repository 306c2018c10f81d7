"""The comparables: a table on a wide screen or a list on a phone, and the selection that the charts share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.presentation import vehicle_tables
from leafsim.presentation.vehicle_tables import TableCell
from leafsim.presentation.waterfall_charts import build_adjustment_chart
from leafsim.pricing import Comparable, Valuation
from leafsim.ui import draft_state, tables, theme, widgets
from leafsim.ui.session_state import get_session_state, get_widget_value, set_widget_value

_ROW_HEIGHT, _CHARACTER_WIDTH = 25, 5.9  # pixels
_PHONE_ROW_COUNT = 3  # comparables listed until the user asks for all
_TABLE_KEY = "comparables"


def is_same_model_first() -> bool:
    """Return whether comparables of the subject's model rank first. The default is True."""
    return bool(get_widget_value("same_model_first", True))


def get_selected_comparable(valuation: Valuation) -> Comparable | None:
    """Return the comparable that the user selected for this draft if it is still listed, else the closest, or None."""
    selection = get_session_state().selected_comparable
    token = draft_state.get_draft().token
    selected = (comparable for comparable in valuation.comparables if (token, comparable.id) == selection)
    return next(selected, next(iter(valuation.comparables), None))


def select_comparable(comparable_id: int) -> None:
    """Select the comparable with `comparable_id` in the table and the charts."""
    state = get_session_state()
    state.selected_comparable = draft_state.get_draft().token, comparable_id
    state.selection_count += 1


def render_comparables(appraisal_result: AppraisalResult) -> None:
    """Render the summary, controls and table or list of the comparables."""
    excluded_ids = appraisal_result.appraisal.excluded_comparable_ids
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        summary = widgets.escape_markdown(vehicle_tables.format_comparables_summary(appraisal_result.valuation))
        st.markdown(f"**Comparables** · {summary}", width="stretch")
        if excluded_ids:
            st.button(
                f"Restore {len(excluded_ids)} excluded",
                on_click=draft_state.update_appraisal,
                kwargs={"excluded_comparable_ids": ()},
                size="small",
            )
        if not theme.is_phone():
            st.toggle("Same model first", True, key="same_model_first", persist_state="session")
    if theme.is_phone():
        _render_comparables_list(appraisal_result)
    else:
        _render_comparables_table(appraisal_result)


def render_adjustment(valuation: Valuation, comparable: Comparable) -> None:
    """Render the waterfall from the price of `comparable` to its adjusted price, and a button that excludes it."""
    widgets.render_chart(build_adjustment_chart(valuation, comparable), f"adjustment_{comparable.id}")
    st.button(
        "Exclude this comparable",
        key=f"exclude_{comparable.id}",  # so that a double click does not also exclude the next one
        on_click=_exclude_comparable,
        args=[comparable.id],
        size="small",
    )


def _render_comparables_list(appraisal_result: AppraisalResult) -> None:
    market, valuation = appraisal_result.market, appraisal_result.valuation
    rows = list(zip(valuation.comparables, vehicle_tables.format_comparable_lines(market, valuation), strict=True))
    for comparable, (name, details) in rows if get_widget_value("all_comparables") else rows[:_PHONE_ROW_COUNT]:
        key = f"comparable_{comparable.id}"
        title = f"**{widgets.escape_markdown(name)}**  \n{widgets.escape_markdown(details)}"
        expander = st.expander(title, key=key, on_change=select_comparable, args=[comparable.id])
        if expander.open:
            with expander:
                render_adjustment(valuation, comparable)
    if len(rows) > _PHONE_ROW_COUNT:
        st.toggle(f"Show all {len(rows)}", key="all_comparables")


def _render_comparables_table(appraisal_result: AppraisalResult) -> None:
    market, valuation = appraisal_result.market, appraisal_result.valuation
    comparable_ids = [comparable.id for comparable in valuation.comparables]
    selected = get_selected_comparable(valuation)
    selected_rows = [comparable_ids.index(selected.id) + 1 if selected else 0]  # row 0 is the subject vehicle
    if _get_selected_rows() != selected_rows:
        set_widget_value(_TABLE_KEY, {"selection": {"rows": selected_rows}})

    def handle_row_selection() -> None:
        for row_index in _get_selected_rows():
            if 0 < row_index <= len(comparable_ids):
                select_comparable(comparable_ids[row_index - 1])

    table = vehicle_tables.build_comparables_table(market, valuation)
    st.dataframe(
        _build_styled_table(table),
        key=_TABLE_KEY,
        alt="This car, then its comparables, with their prices and how they differ.",
        on_select=handle_row_selection,
        selection_mode="single-row-required",
        hide_index=True,
        height="content",
        row_height=_ROW_HEIGHT,
        placeholder="",
        column_config={heading: _build_column_config(heading, cells) for heading, cells in table.items()},
    )
    st.html(vehicle_tables.build_legend_html(valuation))


def _get_selected_rows() -> list[int]:
    table_state = get_widget_value(_TABLE_KEY)
    return list(table_state["selection"]["rows"]) if table_state else []


def _build_column_config(heading: str, cells: list[TableCell]) -> Any:
    """Return a column of explicit width, as the grid's own sizing ignores outliers and keeps the last vehicle's."""
    return st.column_config.Column(
        alignment="left",
        width=tables.compute_text_width((cell.text for cell in cells), heading, _CHARACTER_WIDTH),
        help=vehicle_tables.COLUMN_DESCRIPTIONS.get(heading),
    )


def _build_styled_table(table: dict[str, list[TableCell]]) -> Any:
    """Return a Styler with raw values and per-column formatters, because the grid sorts by the raw value."""
    values, formatters, styles = {}, {}, []
    for heading, cells in table.items():
        is_numeric = any(cell.sort_value is not None for cell in cells)
        values[heading] = [cell.sort_value if is_numeric else cell.text for cell in cells]
        if is_numeric:
            formatters[heading] = {cell.sort_value: cell.text for cell in cells}.get
        styles.append(
            [widgets.build_cell_style(cell.colour, cell.tint_strength) if cell.strength else "" for cell in cells]
        )
    styler = widgets.build_styler(pd.DataFrame(values)).format(formatters, na_rep="")
    return styler.apply(lambda _: np.array(styles, object).T, axis=None)


def _exclude_comparable(vehicle_id: int) -> None:
    draft_state.transform_appraisal(
        lambda current: replace(
            current, excluded_comparable_ids=tuple(dict.fromkeys([*current.excluded_comparable_ids, vehicle_id]))
        )
    )
