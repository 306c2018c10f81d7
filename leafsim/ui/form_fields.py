"""Helpers for controlled widgets, which display a value owned by the application state and report changes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from leafsim.dealer.appraisal import MAX_AMOUNT
from leafsim.ui import url_state, widgets
from leafsim.ui.session_state import get_session_state, get_widget_value, has_widget_value, set_widget_value
from leafsim.vehicles.basis import PriceBasis

AMOUNT_INPUT_OPTIONS: dict[str, Any] = {"max_value": float(MAX_AMOUNT), "step": 50.0, "format": "%.0f"}
OUTDATED_MARKET_MESSAGE = "This market's prices are too old to use. Add recent sales, or choose another market."
_CLICK_SCRIPTS = "\n".join(
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("ignore_double_click.js", "flush_pending_input.js")
)


def format_currency_label(label: str, basis: PriceBasis) -> str:
    """Return `label` with the currency symbol appended, escaped for Markdown."""
    return widgets.escape_markdown(f"{label} ({basis.currency_symbol.strip()})")


def bind_widget(
    key: str, value: Any, on_change: Callable[[Any], None], format_func: Callable[[Any], str] = str
) -> dict[str, Any]:
    """Return the keyword arguments that make a widget display `value` and call `on_change` with each new value.

    `format_func` is the widget's option formatter. Values are compared as formatted text, because a selectbox reports
    an option that is no longer listed as that text.
    """
    overwritten_values = get_session_state().overwritten_widget_values
    if has_widget_value(key) and (previous := format_func(get_widget_value(key))) != format_func(value):
        overwritten_values[key] = previous
    elif not url_state.is_stale_event():
        overwritten_values.pop(key, None)
    set_widget_value(key, value)

    def handle_change() -> None:
        new_value = get_widget_value(key)
        if format_func(new_value) == overwritten_values.get(key) and url_state.is_stale_event():
            return  # the browser resent a value that the server has since overwritten
        overwritten_values.pop(key, None)
        on_change(new_value)

    return {"key": key, "on_change": handle_change}


def install_click_scripts() -> None:
    """Install the scripts that drop the tour's double clicks, and commit typed text before a click is handled."""
    st.html(f"<script>{_CLICK_SCRIPTS}</script>", unsafe_allow_javascript=True)
