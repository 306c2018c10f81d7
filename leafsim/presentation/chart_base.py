"""The Chart type, and shared builders for Plotly and Vega-Lite charts."""

import json
from collections.abc import Mapping
from html import escape
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pyarrow as pa

from leafsim.vehicles.basis import PriceBasis

DEFAULT_CHART_HEIGHT = 290
_MAX_TICK_INTERVALS = 5


class Chart(NamedTuple):
    """A figure with the text that the page renders around it."""

    title: str  # rendered as page text so that it wraps on a phone
    figure: go.Figure | dict[str, Any] | str  # a Plotly figure, a Vega-Lite specification or HTML
    alt_text: str  # for screen readers. Changing it makes Streamlit rebuild a Vega-Lite chart, which is slow.
    caption: str = ""  # below the figure
    subtitle: str = ""


def build_named_data_chart(dataset: str) -> alt.Chart:
    """Return a chart of the named `dataset`. Altair is slow to build charts, so they are cached without their data."""
    return alt.Chart(alt.NamedData(dataset))


def build_vega_template(
    *layers: alt.Chart, height: int = DEFAULT_CHART_HEIGHT, renderer: str = "svg"
) -> dict[str, Any]:
    """Return the Vega-Lite specification of `layers`. The "canvas" renderer is faster, but has no selectable text."""
    spec = alt.layer(*layers).properties(height=height).to_dict(validate=False)
    spec.pop("config", None)  # Altair's default sizes would override the page's
    spec["usermeta"] = {"embedOptions": {"actions": False, "renderer": renderer}}
    return spec


def bind_datasets(spec: dict[str, Any], **datasets: pd.DataFrame | Mapping[str, Any]) -> dict[str, Any]:
    """Return `spec` with `datasets` attached. A mapping of columns serializes several times faster than a DataFrame."""
    tables = {name: data if isinstance(data, pd.DataFrame) else pa.table(data) for name, data in datasets.items()}
    return spec | {"datasets": tables}


def build_altair_money_axis(symbol: str, title: str | None = None, tick_count: int = 5) -> alt.Axis:
    """Return an axis whose labels have the currency `symbol` and an SI suffix."""
    return alt.Axis(title=title, labelExpr=f"{json.dumps(symbol)} + format(datum.value, '~s')", tickCount=tick_count)


def build_plotly_chart(traces: list[dict[str, Any]], height: int = DEFAULT_CHART_HEIGHT, **layout: Any) -> go.Figure:
    """Return a figure of `traces`. Zoom and drag are disabled, so that a touch on the chart scrolls the page."""
    for axis in ("xaxis", "yaxis"):
        layout[axis] = {"fixedrange": True, "automargin": True} | layout.get(axis, {})
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    default_layout = {
        "height": height,
        "margin": {"l": 0, "r": 8, "t": 8, "b": 0},
        "showlegend": False,
        "legend": legend,
    }
    return go.Figure(traces, default_layout | {"dragmode": False} | layout)


def build_plotly_money_axis(basis: PriceBasis, title: str = "") -> dict[str, Any]:
    """Return the layout of an axis whose labels have the currency symbol and an SI suffix."""
    return {"tickprefix": basis.currency_symbol, "tickformat": "~s", "hoverformat": ",.0f", "title": {"text": title}}


def build_plotly_signed_money_axis(basis: PriceBasis, amounts: np.ndarray, title: str = "") -> dict[str, Any]:
    """Return a money axis with explicit tick labels, because `tickprefix` would precede the minus sign."""
    low, high = np.min(amounts, initial=0), np.max(amounts, initial=10)
    decade = 10 ** np.floor(np.log10((high - low) / (_MAX_TICK_INTERVALS - 1)))
    round_steps = decade * np.array([1, 2, 5, 10])
    step = next(step for step in round_steps if (high - low) / step <= _MAX_TICK_INTERVALS)
    ticks = np.arange(np.ceil(low / step), high / step + 1) * step
    return build_plotly_money_axis(basis, title) | {
        "tickvals": ticks,
        "ticktext": [basis.format_money(tick, signed=True) for tick in ticks],
    }


def escape_plotly_text(text: object) -> str:
    """Return `text` with HTML and `%{...}` placeholders escaped, as Plotly interprets both in labels."""
    return escape(str(text), quote=False).replace("%{", "%\u2060{")
