"""Shared rendering helpers: Markdown escaping, charts, tables, tabs, downloads and scripts."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import pandas as pd
import streamlit as st

from leafsim.presentation import palette
from leafsim.presentation.chart_base import Chart
from leafsim.progress import ProgressCallback
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.basis import PriceBasis

XLSX_MIME_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

# Escape only Markdown syntax, because a screen reader announces the backslashes in a label.
_MARKDOWN_SYNTAX_PATTERN = re.compile(r"[\\`*_{}\[\]<>#|~$&]|^[-+=]")
_ORDERED_LIST_PATTERN = re.compile(r"^(\d+)(?=[.)] )")  # would start a list
# Autolinks and :shortcodes: are matched after unescaping, so a word joiner (U+2060) is inserted to break them.
# It also prevents a line break between a minus sign and its amount.
_WORD_JOINER_PATTERN = re.compile(r"(?<=:)(?=\S)|(?<=@)|(?<=www)(?=\.)|(?<=[-<>~])(?=[->=])|(?<=−)", re.IGNORECASE)


def escape_markdown(text: object) -> str:
    """Return `text` on one line, escaped so that Markdown renders it literally, without links, images or LaTeX."""
    single_line = _WORD_JOINER_PATTERN.sub("\u2060", " ".join(str(text).split()))
    return _ORDERED_LIST_PATTERN.sub(r"\1\\", _MARKDOWN_SYNTAX_PATTERN.sub(r"\\\g<0>", single_line))


def render_headline(text: str, help: str | None = None) -> None:
    """Render `text` escaped and in bold, with `help` as its tooltip."""
    st.markdown(f"**{escape_markdown(text)}**", help=help)


def render_caption(text: str) -> None:
    """Render `text` escaped, as a caption."""
    st.caption(escape_markdown(text))


def render_line_items(line_items: Mapping[str, int], basis: PriceBasis, alt: str) -> None:
    """Render a table of labels and their amounts of money."""
    table = pd.DataFrame({"Line": list(line_items), "Amount": list(map(basis.format_money, line_items.values()))})
    st.table(table.map(escape_markdown), hide_index=True, hide_header=True, border="horizontal", alt=alt)


def render_chart(chart: Chart, key: str, help: str | None = None, on_select: Callable[[], None] | None = None) -> None:
    """Render `chart` with its title, subtitle and caption. A stable `key` avoids a slow remount on each run.

    `on_select` is called when the selection of a Vega-Lite chart changes.
    """
    subtitle = f"  \n:small[{escape_markdown(chart.subtitle)}]" if chart.subtitle else ""
    st.markdown(f"**{escape_markdown(chart.title)}**{subtitle}", help=help)
    if isinstance(chart.figure, str):
        st.html(chart.figure)
    elif isinstance(chart.figure, dict):
        st.vega_lite_chart(chart.figure, width="stretch", key=key, alt=chart.alt_text, on_select=on_select or "ignore")
    else:
        st.plotly_chart(chart.figure, key=key, config={"displayModeBar": False}, alt=chart.alt_text)
    if chart.caption:
        render_caption(chart.caption)


@contextmanager
def render_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar, and remove the bar on exit."""
    placeholder = st.empty()
    try:
        yield lambda fraction, message: placeholder.progress(fraction, f"{escape_markdown(message)}…")
    finally:
        placeholder.empty()


def build_cell_style(colour: str, strength: float) -> str:
    """Return the CSS for a tinted cell. It sets the text colour too, in case the theme changes before the next run."""
    is_dark = st.context.theme.type == "dark"
    text_colour = palette.DARK_TEXT_COLOUR if is_dark else palette.TEXT_COLOUR
    return f"background-color: {palette.blend_with_background(colour, strength, is_dark)}; color: {text_colour}"


def build_styler(table: pd.DataFrame) -> Any:
    """Return a Styler with a fixed UUID. A random one makes the browser rebuild its cell styles on every run."""
    return table.style.set_uuid("t")


def start_download(file_name: str, content: bytes, mime_type: str) -> None:
    """Start a browser download. `st.download_button` would serve content built before pending edits applied."""
    data_url = f"data:{mime_type};base64,{b64encode(content).decode()}"
    if get_session_state().synthetic_workspace:  # label synthetic data in the file name too
        file_name = f"made-up-{file_name}"
    quoted_name = quote(file_name, safe="")
    run_script(
        f"""fetch("{data_url}").then(response => response.blob()).then(file => {{
            const link = document.createElement("a");
            link.href = URL.createObjectURL(file);
            link.download = decodeURIComponent("{quoted_name}");
            link.click();
        }});"""
    )


def run_script(script: str) -> None:
    """Run `script` once in the browser. The caller must URL-encode any user text in it."""
    # Streamlit skips an unchanged script, and reruns the stale scripts of a dialog when that is reopened.
    flag = f"window.executedScript_{uuid4().hex}"
    st.html(f"<script>if (!{flag}) {{ {flag} = true; {script} }}</script>", unsafe_allow_javascript=True)


def select_table_row(table: Any, key: str, alt: str, **options: Any) -> int | None:
    """Render a single-selection table, and return the position of the selected row, or None."""
    settings: dict[str, Any] = {"on_select": "rerun", "selection_mode": "single-row", "hide_index": True} | options
    return next(iter(st.dataframe(table, key=key, alt=alt, **settings).selection.rows), None)


def confirm_action(label: str) -> bool:
    """Render a dialog's confirm and cancel buttons, and return whether the user confirmed."""
    with st.container(horizontal=True):
        is_confirmed = st.button(label, type="primary")
        if st.button("Keep it"):
            st.rerun()
    return is_confirmed


def render_lazy_tabs(views: Mapping[str, Callable[[Any], None]], key: str, subject: Any) -> None:
    """Render a tab per entry of `views`, and call only the open tab's function with `subject`."""
    for tab, render_view in zip(st.tabs(list(views), key=key, on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab:
                render_view(subject)
