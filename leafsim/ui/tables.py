"""Data tables that hold raw values, so that they sort numerically, and format them only for display."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from leafsim.ui import widgets
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.text import is_blank

MAX_DISPLAYED_ROWS = 100  # more rows slow the page; the others are reachable by search
MISSING_PLACEHOLDER = "–"
_NOTE_MARKER = "Yes"
_MAX_EXPANDED_NOTES = 5
_TINT_STRENGTH = 0.35
_CHARACTER_WIDTH, _CELL_PADDING, _MAX_COLUMN_WIDTH = 7, 20, 320  # pixels

COUNT_FORMATTER = "{:,.0f}".format
PERCENT_FORMATTER = "{:.0%}".format
DECIMAL_PERCENT_FORMATTER = "{:.1%}".format
SIGNED_PERCENT_FORMATTER = "{:+.1%}".format
DATE_FORMATTER = "{0.day} {0:%b %Y}".format


class ColumnSpec(NamedTuple):
    """The heading, formatting and colouring of one table column."""

    heading: str
    formatter: Callable[[Any], str] | None = None
    colours: Mapping[str, str] | None = None  # background colour by cell text
    is_note: bool = False  # list the text below a selectable table, because a grid cell does not wrap
    identifies_row: bool = False  # include the value in the label of the row's note
    fit_longest_text: bool = False  # the grid sizes a column from a sample of rows, which can all be blank


def build_signed_money_formatter(basis: PriceBasis) -> Callable[[float], str]:
    """Return a formatter of amounts in the currency of `basis`, with an explicit sign."""
    return partial(basis.format_money, signed=True)


def build_styled_table(table: pd.DataFrame, columns: dict[str, ColumnSpec]) -> Any:
    """Return a Styler of `columns`. Empty columns are omitted, unless `table` has no rows."""
    nonempty_columns = [name for name in columns if table.empty or (table[name].notna() & (table[name] != "")).any()]
    displayed = (
        table[nonempty_columns]
        .set_axis([columns[name].heading for name in nonempty_columns], axis=1)
        .reset_index(drop=True)
    )
    formatters = {column.heading: column.formatter for column in columns.values() if column.formatter}
    styler = widgets.build_styler(displayed).format(formatters, na_rep=MISSING_PLACEHOLDER)
    for name in nonempty_columns:
        if colours := columns[name].colours:
            styler = styler.map(partial(_get_cell_style, colours), subset=[columns[name].heading])
    return styler


def render_table(table: pd.DataFrame, columns: dict[str, ColumnSpec], alt: str) -> None:
    """Render the first MAX_DISPLAYED_ROWS rows of `table`."""
    st.dataframe(
        build_styled_table(table.head(MAX_DISPLAYED_ROWS), columns),
        hide_index=True,
        placeholder=MISSING_PLACEHOLDER,
        alt=alt,
    )
    if len(table) > MAX_DISPLAYED_ROWS:
        widgets.render_caption(f"These are the first {MAX_DISPLAYED_ROWS} of {len(table):,}.")


def render_selectable_table(
    table: pd.DataFrame, columns: dict[str, ColumnSpec], key_prefix: str, cache_key: object, alt: str
) -> Any:
    """Render a single-selection table, and return the index label of the selected row, or None.

    The selection resets when `cache_key` or the index changes, so that it never moves to another row.
    """
    displayed, common_sentences = _extract_common_sentences(table.head(MAX_DISPLAYED_ROWS), columns)
    displayed, notes = _extract_notes(displayed, columns)
    widget_key = f"{key_prefix}_{hash((cache_key, *displayed.index))}"
    column_config = {
        column.heading: st.column_config.Column(width=compute_text_width(displayed[name], column.heading))
        for name, column in columns.items()
        if column.fit_longest_text
    }
    position = widgets.select_table_row(
        build_styled_table(displayed, columns),
        widget_key,
        alt,
        placeholder=MISSING_PLACEHOLDER,
        column_config=column_config,
    )
    if notes:
        with st.expander(f"Notes on {pluralize(len(notes), 'car')}", expanded=len(notes) <= _MAX_EXPANDED_NOTES):
            st.markdown("\n".join(notes))
    if common_sentences:
        widgets.render_caption(f"For all of these: {' '.join(common_sentences)}")
    if len(table) > MAX_DISPLAYED_ROWS:
        widgets.render_caption(
            f"These are the first {MAX_DISPLAYED_ROWS} of {len(table):,}. Search for others, or download them all."
        )
    return None if position is None else displayed.index[position]


def compute_text_width(texts: Iterable[object], heading: str, character_width: float = _CHARACTER_WIDTH) -> int:
    """Return the approximate width in pixels of the longest of `texts` and `heading`, up to _MAX_COLUMN_WIDTH."""
    length = max(len(str(text)) for text in (heading, *texts))
    return min(round(length * character_width) + _CELL_PADDING, _MAX_COLUMN_WIDTH)


def _extract_common_sentences(table: pd.DataFrame, columns: dict[str, ColumnSpec]) -> tuple[pd.DataFrame, list[str]]:
    """Return `table` without the sentences that all rows share in a note column, and those sentences."""
    common_sentences: list[str] = []
    for name, column in columns.items():
        if not column.is_note or len(table) < 2:
            continue
        rows = [re.split(r"(?<=\.) ", text) for text in table[name]]
        common_sentences += [sentence for sentence in rows[0] if sentence and all(sentence in row for row in rows)]
        table = table.assign(
            **{name: [" ".join(sentence for sentence in row if sentence not in common_sentences) for row in rows]}
        )
    return table, common_sentences


def _extract_notes(table: pd.DataFrame, columns: dict[str, ColumnSpec]) -> tuple[pd.DataFrame, list[str]]:
    """Return `table` with _NOTE_MARKER in place of each note, and the notes as Markdown list items."""
    label_columns = [name for name, column in columns.items() if column.identifies_row]
    list_items = []
    for name in (name for name, column in columns.items() if column.is_note):
        has_note = table[name] != ""
        for row in table[has_note].to_dict("records"):
            label = " · ".join(str(row[column]) for column in label_columns if not is_blank(row[column]))
            list_items.append(f"- **{widgets.escape_markdown(label)}**: {widgets.escape_markdown(row[name])}")
        table = table.assign(**{name: table[name].mask(has_note, _NOTE_MARKER)})
    return table, list_items


def _get_cell_style(colours: Mapping[str, str], text: object) -> str:
    return widgets.build_cell_style(colours[str(text)], _TINT_STRENGTH) if text in colours else ""
