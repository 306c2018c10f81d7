"""The rows tab of the Market page: one sorted page of vehicles, and the download of all of them in that order."""

from functools import partial

import pandas as pd
import streamlit as st

from leafsim.presentation import market_charts
from leafsim.presentation.exports import to_csv
from leafsim.ui import widgets
from leafsim.ui.session_state import get_widget_value, set_widget_value
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.schema import PRICE

_PAGE_SIZE = 200
_SORT_COLUMN_KEY, _DESCENDING_KEY = "rows_sort_column", "rows_descending"


def render_rows_tab(basis: PriceBasis, vehicles: pd.DataFrame) -> None:
    """Render the sort controls, one page of `vehicles`, and the CSV download."""
    page_offsets = range(0, len(vehicles), _PAGE_SIZE)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sort_column = st.selectbox("Sort by", list(vehicles), format_func=format_label, width=165, key=_SORT_COLUMN_KEY)
        is_descending = st.toggle("Highest first", key=_DESCENDING_KEY)
        page_key = f"rows_page_{sort_column}_{is_descending}_{len(vehicles)}"  # a new order starts at page 1
        page_number = st.number_input(f"Page, of {len(page_offsets):,}", 1, len(page_offsets), width=165, key=page_key)
        sorted_index = vehicles[sort_column].sort_values(ascending=not is_descending, kind="stable").index
        # Not st.download_button: the file must be built after a pending edit of a range filter applies.
        if st.button("Download these rows", icon=":material/download:"):
            widgets.start_download(f"{basis.price_kind}-cars.csv", to_csv(vehicles.loc[sorted_index]), "text/csv")

    offset = page_offsets[page_number - 1]
    table = market_charts.build_vehicles_table(vehicles.loc[sorted_index[offset : offset + _PAGE_SIZE]], basis)
    headings = {name: basis.price_label if name == PRICE else format_label(name) for name in table}
    headings[sort_column] += " ↓" if is_descending else " ↑"
    numeric_columns = vehicles.select_dtypes("number").columns
    table_key = f"rows_table_{sort_column}_{is_descending}"  # a new key clears the selection
    # Column selection turns off the grid's own sort, which would order only this page and not the download.
    st.dataframe(
        table,
        column_config={
            name: st.column_config.Column(heading, alignment="right" if name in numeric_columns else "left")
            for name, heading in headings.items()
        },
        hide_index=True,
        height=480,
        key=table_key,
        on_select=partial(_sort_by_selected_column, table_key, sort_column, is_descending),
        selection_mode="single-column",
        alt="The market's cars.",
    )


def _sort_by_selected_column(table_key: str, sort_column: str, is_descending: bool) -> None:
    """Sort by the selected column of the table, reversing the order if it is already `sort_column`."""
    for column in get_widget_value(table_key)["selection"]["columns"]:
        set_widget_value(_SORT_COLUMN_KEY, column)
        set_widget_value(_DESCENDING_KEY, column == sort_column and not is_descending)
