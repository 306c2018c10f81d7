"""Charts of a whole market: feature distributions, Shapley values and depreciation.

An `effects` parameter holds Shapley values in money, with a row per vehicle and a column per feature.
"""

import json
from functools import cache
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from leafsim.markets import Market
from leafsim.markets.depreciation import ANNUAL_DISTANCE, DepreciationCurve, Retention, compute_retention
from leafsim.markets.market import compute_feature_importance
from leafsim.presentation import palette
from leafsim.presentation.chart_base import (
    Chart,
    bind_datasets,
    build_named_data_chart,
    build_plotly_chart,
    build_plotly_money_axis,
    build_plotly_signed_money_axis,
    build_vega_template,
    escape_plotly_text,
)
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_label, format_value, pluralize
from leafsim.vehicles.schema import ENGINE_SIZE, MILEAGE, PRICE, SPEC_COLUMNS, YEAR

_MAX_BARS = 10
_HISTOGRAM_BIN_COUNT = 30
_BIN_WIDTHS = {YEAR: 1, ENGINE_SIZE: 0.1}
_BIN_PADDING_FRACTION = 0.06  # of a bar's width, on each side
_CLIP_QUANTILES = (0.002, 0.995)  # values beyond these quantiles are counted in the end bins

_SHAP_CHART_HEIGHT = 380
_SWARM_BIN_COUNT = 60  # on each side of a beeswarm's axis
_MIN_SWARM_POINTS = 8  # a sparser swarm is not scaled up to fill its row
_SWARM_THICKNESS = 0.8  # as a fraction of the row height
_MAX_CATEGORIES = 20

_MIN_NOTABLE_SHARE = 0.25  # the most frequent category is named in a title only from this share


@cache
def build_bar_template(value_format: str, prefix: str, height: int) -> dict[str, Any]:
    """Return a cached horizontal bar chart of the dataset "bars", with the columns name, value and text."""
    names = alt.Y("name:N", sort=None, axis=alt.Axis(title=None, labelLimit=150, labelOverlap=False, labelFlush=False))
    axis = alt.Axis(title=None, tickCount=4, labelExpr=f"{json.dumps(prefix)} + format(datum.value, '{value_format}')")
    tooltip = [alt.Tooltip("name:N", title="Group"), alt.Tooltip("text:N", title="Value")]
    return build_vega_template(
        build_named_data_chart("bars")
        .mark_bar(color=palette.BLUE)
        .encode(alt.X("value:Q", axis=axis), names, tooltip=tooltip),
        height=height,
    )


def build_distribution_chart(column: pd.Series, basis: PriceBasis) -> Chart:
    """Return a bar chart of counts for a categorical `column`, or a histogram for a numeric one."""
    name, values = str(column.name), column.dropna()
    return (
        _build_category_count_chart(name, values, _get_row_noun(basis))
        if values.dtype == "category"
        else _build_histogram(name, values, basis)
    )


def build_vehicles_table(vehicles: pd.DataFrame, basis: PriceBasis) -> pd.DataFrame:
    """Return `vehicles` as a table of text with the same column names, and the price first."""
    columns = {PRICE: [basis.format_money(price) for price in vehicles[PRICE]]}
    for name in vehicles.columns.drop(PRICE):
        columns[name] = [format_value(name, value) for value in vehicles[name]]
    if basis.is_guide:  # a group is dated only to its month
        columns["advert_date"] = vehicles["advert_date"].dt.strftime("%b %Y").tolist()
    return pd.DataFrame(columns)


def build_importance_chart(market: Market, effects: pd.DataFrame) -> Chart:
    """Return a bar chart of each feature's mean absolute Shapley value."""
    basis, importance = market.basis, compute_feature_importance(effects)
    names = [format_label(name) for name in importance.index]
    amounts = [basis.format_money(amount) for amount in importance]
    bars = pd.DataFrame({"name": names, "value": importance.to_numpy(), "text": amounts})
    alt_values = ", ".join(f"{name} {amount}" for name, amount in zip(names, amounts, strict=True))
    has_single_largest = amounts[0] not in (*amounts[1:], basis.format_money(0))
    finding = f"{names[0]} moves prices most: {amounts[0]} on average. " if has_single_largest else ""
    return Chart(
        "Average effect on the price",
        bind_datasets(build_bar_template("~s", basis.currency_symbol, _SHAP_CHART_HEIGHT), bars=bars),
        f"Bar chart: {alt_values}.",
        f"{finding}Each bar is the average size of an attribute's SHAP value, up or down.",
    )


def build_beeswarm_chart(market: Market, effects: pd.DataFrame) -> Chart:
    """Return a beeswarm of Shapley values, with a row per feature in order of importance."""
    basis, features = market.basis, compute_feature_importance(effects).index
    vehicles = market.vehicles.loc[effects.index]
    max_effects = effects.abs().max()
    bin_width = max_effects.max() / _SWARM_BIN_COUNT or 1
    traces = []
    for row, name in enumerate(features):
        hover = [
            f"{escape_plotly_text(format_value(name, value, basis.unit))}: {basis.format_money(effect, signed=True)}"
            for value, effect in zip(vehicles[name], effects[name], strict=True)
        ]
        points = {"x": effects[name].round(), "y": (row + _compute_swarm_offsets(effects[name], bin_width)).round(2)}
        traces.append(
            points
            | {
                "mode": "markers",
                "marker": _build_swarm_marker(vehicles[name]),
                "hovertext": hover,
                "hoverinfo": "text",
            }
        )
    names = [escape_plotly_text(format_label(name)) for name in features]
    yaxis = {"tickvals": list(range(len(names))), "ticktext": names, "autorange": "reversed", "zeroline": False}
    title = "Effect on each car's price"
    return Chart(
        title,
        build_plotly_chart(
            traces, _SHAP_CHART_HEIGHT, xaxis=build_plotly_signed_money_axis(basis, effects.to_numpy()), yaxis=yaxis
        ),
        f"Beeswarm. {title}.",
        f"A dot for each of {pluralize(len(vehicles), _get_row_noun(basis))}. "
        "Orange is a high value, such as a high mileage, and blue is a low one.",
    )


def build_dependence_chart(market: Market, effects: pd.Series) -> Chart:
    """Return a scatter of one feature's Shapley values against its values."""
    basis, name = market.basis, str(effects.name)
    values = market.vehicles.loc[effects.index, name].dropna()
    xaxis: dict[str, Any] = {"title": {"text": escape_plotly_text(format_label(name))}}
    if values.dtype == "category":
        values = values[values.isin(values.value_counts().index[:_MAX_CATEGORIES])].astype(str).map(escape_plotly_text)
        category_order = effects[values.index].groupby(values).median().sort_values().index
        xaxis |= {"type": "category", "categoryarray": category_order}
    effects = effects[values.index]
    marker = {"color": palette.BLUE, "opacity": 0.5}
    points = {"x": values, "y": effects.round(), "mode": "markers", "marker": marker, "hoverinfo": "x+y"}
    min_text, max_text = (
        basis.format_money(effect, signed=True) for effect in np.nan_to_num([effects.min(), effects.max()])
    )
    title = f"{format_label(name)}: effect on the price"
    finding = f"Against the average car, it ranges from {min_text} to {max_text}." if min_text != max_text else ""
    yaxis = build_plotly_signed_money_axis(basis, effects.to_numpy(), "Effect on the price")
    return Chart(title, build_plotly_chart([points], 340, xaxis=xaxis, yaxis=yaxis), f"Scatter. {title}.", finding)


def build_depreciation_chart(market: Market, curves: dict[str, DepreciationCurve], attribute: str) -> Chart:
    """Return a line for each of `curves`, which are by age if `attribute` is YEAR, or else by mileage."""
    basis = market.basis
    traces = []
    for (name, curve), colour in zip(curves.items(), palette.SERIES_COLOURS, strict=False):
        label = escape_plotly_text(_format_curve_label(name, curve))
        hover = [f"{label}: {basis.format_money(price)}" for price in curve.prices]
        line = {"mode": "lines+markers", "name": label, "line": {"color": colour}, "hoverinfo": "text"}
        traces.append(line | {"x": curve.prices.index, "y": curve.prices, "hovertext": hover})
    xaxis = {"title": {"text": "Age in years" if attribute == YEAR else basis.unit.capitalize()}, "tickformat": ",d"}
    yaxis = build_plotly_money_axis(basis) | {"rangemode": "tozero"}
    figure = build_plotly_chart(
        traces,
        400,
        showlegend=True,
        xaxis=xaxis | ({"dtick": 1, "rangemode": "nonnegative"} if attribute == YEAR else {}),
        yaxis=yaxis,
    )
    title = "Retail price by age" if attribute == YEAR else "Retail price by mileage"
    retention = compute_retention(curves, attribute)
    sentences = [_format_retention(retention, attribute, basis.unit)] if retention else []
    date_text = f" in {basis.month_label}" if basis.as_of else ""
    sentences.append(f"Each line is the model's commonest version, priced by LeafSim{date_text}.")
    if attribute == MILEAGE:
        sentences.append("Only the mileage changes.")
    elif MILEAGE in market.vehicles:
        sentences.append(f"Every car has done {ANNUAL_DISTANCE[basis.unit]:,} {basis.unit} a year.")
    return Chart(title, figure, f"Line chart. {title}. {sentences[0]}", " ".join(sentences))


def _get_row_noun(basis: PriceBasis) -> str:
    return basis.singular_noun if basis.is_guide else "car"


@cache
def _build_histogram_template(value_format: str, prefix: str) -> dict[str, Any]:
    axis = alt.Axis(title=None, tickCount=5, labelExpr=f"{json.dumps(prefix)} + format(datum.value, '{value_format}')")
    x = alt.X("start:Q", axis=axis, scale=alt.Scale(zero=False, nice=False))
    y = alt.Y("count:Q", axis=alt.Axis(title=None, format=",d", tickCount=4))
    bars = build_named_data_chart("bars").mark_rect(color=palette.BLUE, aria=False)
    tooltip = alt.Tooltip("count:Q", title="Count")
    return build_vega_template(bars.encode(x, y, x2="end:Q", y2=alt.datum(0), tooltip=tooltip), height=200)


def _build_category_count_chart(name: str, values: pd.Series, noun: str) -> Chart:
    counts = values.value_counts().head(_MAX_BARS)
    counts = counts[counts > 0]
    texts = [pluralize(count, noun) for count in counts]
    bars = pd.DataFrame({"name": counts.index.astype(str), "value": counts.to_numpy(), "text": texts})
    title, share, category_count = format_label(name), counts.iloc[0] / len(values), values.nunique()
    if category_count == 1:
        title += f": all {counts.index[0]}"
    elif share >= _MIN_NOTABLE_SHARE and counts.iloc[0] > counts.iloc[1]:
        title += f": {min(share, 0.99):.0%} {counts.index[0]}"  # rounding must not claim 100%
    elif category_count > _MAX_BARS:
        title += f": the {_MAX_BARS} commonest of {category_count:,}"
    return Chart(title, bind_datasets(build_bar_template("~s", "", 200), bars=bars), f"Bar chart. {title}.")


def _build_histogram(name: str, values: pd.Series, basis: PriceBasis) -> Chart:
    numbers = values.to_numpy()
    low, high, median = np.quantile(numbers, (*_CLIP_QUANTILES, 0.5), method="nearest")
    width = _BIN_WIDTHS.get(name) or (high - low) / _HISTOGRAM_BIN_COUNT or 1
    counts, edges = np.histogram(numbers.clip(low, high), np.arange(low - width / 2, high + width, width))
    bars = pd.DataFrame(
        {
            "start": edges[:-1] + width * _BIN_PADDING_FRACTION,
            "end": edges[1:] - width * _BIN_PADDING_FRACTION,
            "count": counts,
        }
    )

    if name == YEAR:
        value_format = "d"
    elif high >= 1_000:
        value_format = "~s"
    else:
        value_format = "~f"
    median_text = basis.format_money(median) if name == PRICE else format_value(name, median, basis.unit)
    title = format_label(name) if name == ENGINE_SIZE and not median else f"{format_label(name)}: median {median_text}"
    spec = _build_histogram_template(value_format, basis.currency_symbol if name == PRICE else "")
    return Chart(title, bind_datasets(spec, bars=bars), f"Histogram. {title}.")


def _compute_swarm_offsets(effects: pd.Series, bin_width: float) -> pd.Series:
    """Return vertical offsets that alternate outwards within each bin, so that thickness shows density."""
    rank_in_bin = effects.groupby(effects // bin_width).cumcount()
    distance = (rank_in_bin + 1) // 2
    side = np.where(rank_in_bin % 2 == 1, 1, -1)
    return distance * side / max(rank_in_bin.max(), _MIN_SWARM_POINTS) * _SWARM_THICKNESS


def _build_swarm_marker(values: pd.Series) -> dict[str, Any]:
    if values.dtype == "category":
        return {"size": 4, "color": palette.GREY}
    ranks = values.rank(pct=True).fillna(0.5).round(2)
    return {"size": 4, "color": ranks, "colorscale": [palette.BLUE, palette.AMBER]}


def _format_curve_label(name: str, curve: DepreciationCurve) -> str:
    """Return the model `name` with the year and specs that are constant along `curve`."""
    specs = [format_value(spec, curve.vehicle[spec]) for spec in SPEC_COLUMNS if curve.vehicle.get(spec)]
    return ", ".join([f"{curve.vehicle.get(YEAR, '')} {name}".strip(), *specs])


def _format_retention(retention: Retention, attribute: str, unit: str) -> str:
    span = f"{retention.start:,} to {retention.end:,} {'years old' if attribute == YEAR else unit}"
    percentages = ", ".join(f"{name} {fraction:.0%}" for name, fraction in retention.fractions.items())
    return f"Value retained from {span}: {percentages}."
