"""Charts for pricing decisions: an asking price, price sensitivity and the inventory review."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from leafsim.dealer import batch_pricing, repricing
from leafsim.dealer.appraisal_result import VERDICTS, AppraisalResult, PriceRange
from leafsim.dealer.stock_status import StockStatus
from leafsim.presentation import palette
from leafsim.presentation.chart_base import Chart, build_plotly_chart, build_plotly_money_axis, escape_plotly_text
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_value, pluralize
from leafsim.vehicles.schema import MILEAGE

_MAX_SCATTER_POINTS = 1_500
_RECENT_AGE_BAND_COUNT = 2  # the bands up to 60 days in stock
_MILEAGE_INCREMENT = 10_000
# The colour and the marker symbol of each status.
STATUS_STYLES = dict.fromkeys(StockStatus, (palette.GREY, "circle-open")) | {
    StockStatus.POSSIBLE_DUPLICATE: (palette.AMBER, "square-open"),
    StockStatus.CHECK_PRICE: (palette.RED, "x"),
    StockStatus.SET_PRICE: (palette.BLUE, "square"),
    StockStatus.REDUCE: (palette.AMBER, "triangle-down"),
    StockStatus.RAISE: (palette.BLUE, "triangle-up"),
    StockStatus.OVERAGE: (palette.AMBER, "diamond"),
    StockStatus.BELOW_BREAK_EVEN: (palette.RED, "square"),
    StockStatus.NO_HEADROOM: (palette.GREY, "triangle-down-open"),
    StockStatus.REPRICED: (palette.GREY, "diamond-open"),
    StockStatus.BELOW_MARKET: (palette.BLUE, "triangle-up-open"),
    StockStatus.FAIR: (palette.GREEN, "circle"),
}


def build_asking_price_chart(result: AppraisalResult, price_range: PriceRange, asking_price: float) -> Chart:
    """Return a chart of `asking_price` and the comparables' adjusted prices over the five verdict bands."""
    basis = result.market.basis
    comparable_prices = result.comparable_prices
    margin = (price_range.high - price_range.low) / 2
    left = max(min(price_range.outer_low - margin, asking_price * 0.98, *comparable_prices), 0)
    right = max(price_range.outer_high + margin, asking_price * 1.02, *comparable_prices)
    spans = list(
        pairwise([left, price_range.outer_low, price_range.low, price_range.high, price_range.outer_high, right])
    )

    hover = [
        f"{name}: {basis.format_money(start)} to {basis.format_money(end)}"
        for name, (start, end) in zip(VERDICTS, spans, strict=True)
    ]
    bands = {
        "type": "bar",
        "orientation": "h",
        "y": np.zeros(len(spans)),
        "base": [start for start, _ in spans],
        "x": [end - start for start, end in spans],
        "width": 1,
        "marker": {"color": [palette.to_rgba(colour, 0.3) for colour in palette.VERDICT_COLOURS.values()]},
        "hovertext": hover,
        "hoverinfo": "text",
    }
    labels = {
        "x": [(start + end) / 2 for start, end in spans],
        "y": np.full(len(spans), -0.3),
        "mode": "text",
        "text": [name.replace(" ", "<br>") for name in VERDICTS],
        "hoverinfo": "skip",
    }
    comparable_points = {
        "x": comparable_prices,
        "y": np.full(len(comparable_prices), 0.1),
        "mode": "markers",
        "marker": {"color": palette.BLUE, "size": 10},
        "hoverinfo": "x",
    }
    asking_marker = _build_labelled_marker("Your price", asking_price, 0.55, {"size": 18, "symbol": "triangle-down"})
    yaxis = {"visible": False, "range": [-0.5, 0.95]}
    figure = build_plotly_chart(
        [bands, labels, comparable_points, asking_marker], 190, xaxis=build_plotly_money_axis(basis), yaxis=yaxis
    )
    title = f"The likely range is {basis.format_money(price_range.low)} to {basis.format_money(price_range.high)}"
    caption = "Blue dots are the comparables' adjusted prices." if comparable_prices else ""
    return Chart(title, figure, f"{title}. Yours is {basis.format_money(asking_price)}.", caption)


def build_sensitivity_chart(result: AppraisalResult, attribute: str) -> Chart:
    """Return a chart of the price and its range as `attribute` (mileage or year) varies and all else is fixed."""
    basis, prices = result.market.basis, result.compute_sensitivity(attribute)
    values, subject_value = prices.index.tolist(), result.valuation.entered[attribute]
    subject_price = result.valuation.estimate + result.appraisal.total_adjustment
    hover = [
        f"{format_value(attribute, value, basis.unit)}: {basis.format_money(price)}<br>"
        f"{basis.format_money(low)} to {basis.format_money(high)}"
        for value, price, low, high in prices.itertuples()
    ]
    band_edge = {"x": values, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    line = {"x": values, "y": prices["price"], "mode": "lines", "line": {"color": palette.BLUE}}
    traces = [
        band_edge | {"y": prices["low"]},
        band_edge | {"y": prices["high"], "fill": "tonexty", "fillcolor": palette.to_rgba(palette.BLUE, 0.18)},
        line | {"hovertext": hover, "hoverinfo": "text"},
        _build_labelled_marker("This car", subject_value, subject_price, {"size": 12}),
    ]

    xaxis: dict[str, Any]
    if attribute == MILEAGE:
        changed_value, change = subject_value + _MILEAGE_INCREMENT, f"Another {_MILEAGE_INCREMENT:,} {basis.unit}"
        xaxis = {"title": {"text": basis.unit.capitalize()}}
    else:
        changed_value, change = subject_value - 1, "A year older"
        xaxis = {"title": {"text": "Year"}, "tickformat": "d"}
    title = f"Retail price by {attribute}"
    if values and values[0] <= changed_value <= values[-1]:
        price_change = round(np.interp(changed_value, values, prices["price"]) - subject_price, -1)
        if price_change:
            verb = "add" if price_change > 0 else "take off"
            title = f"{change} would {verb} about {basis.format_money(abs(price_change))}"
    caption = "The band is the likely range. All else about the car stays the same."
    figure = build_plotly_chart(traces, xaxis=xaxis, yaxis=build_plotly_money_axis(basis))
    return Chart(title, figure, f"Price against {attribute}. {title}.", caption)


def build_asking_vs_market_chart(review: pd.DataFrame, basis: PriceBasis) -> Chart:
    """Return a scatter of asking price against estimate for the vehicles in `review`, by status."""
    priced = review.dropna(subset=repricing.PRICE_GAP)
    sample = priced.iloc[:: len(priced) // _MAX_SCATTER_POINTS + 1]
    price_limits = [sample[batch_pricing.ESTIMATE].min(), sample[batch_pricing.ESTIMATE].max()]
    identity_line = {
        "x": price_limits,
        "y": price_limits,
        "mode": "lines",
        "line": {"color": palette.GREY, "dash": "dot"},
    }
    traces = [identity_line | {"showlegend": False, "hoverinfo": "skip"}]
    for status, vehicles in sample.groupby(repricing.STATUS, sort=False):
        colour, symbol = STATUS_STYLES[StockStatus(status)]
        hover = [
            f"{escape_plotly_text(name)}<br>Asking {basis.format_money(asking)}, retail {basis.format_money(estimate)}"
            for name, asking, estimate in vehicles[
                [repricing.VEHICLE, repricing.ASKING_PRICE, batch_pricing.ESTIMATE]
            ].to_numpy()
        ]
        outline = {"width": 2 if symbol.endswith("open") else 0}
        marker = {"color": colour, "size": 10, "symbol": symbol, "line": outline}
        points = {
            "x": vehicles[batch_pricing.ESTIMATE].astype(float),
            "y": vehicles[repricing.ASKING_PRICE],
            "hovertext": hover,
        }
        traces.append(points | {"mode": "markers", "name": status, "marker": marker, "hoverinfo": "text"})
    figure = build_plotly_chart(
        traces,
        360,
        showlegend=True,
        xaxis=build_plotly_money_axis(basis, "Retail price"),
        yaxis=build_plotly_money_axis(basis, "Your asking price"),
    )
    fair_count = (priced[repricing.STATUS] == StockStatus.FAIR).sum()
    title = f"{fair_count:,} of {len(priced):,} cars are fairly priced, with nothing to do"
    caption = "Cars above the dotted line ask more than their retail price."
    return Chart(title, figure, f"Asking price against retail price. {title}.", caption)


def build_capital_by_age_chart(bands: pd.DataFrame, basis: PriceBasis) -> Chart:
    """Return stacked bars of capital by days in stock. Vehicles with no purchase price count at their estimate."""
    series = {
        "Cost": (repricing.COST, palette.BLUE),
        "Retail price, where the cost is unknown": (batch_pricing.ESTIMATE, palette.GREY),
    }
    totals = bands[repricing.COST] + bands[batch_pricing.ESTIMATE]
    band_labels = [f"{band}<br>{pluralize(count, 'car')}" for band, count in bands[repricing.VEHICLE].items()]
    traces: list[dict[str, Any]] = []
    for name, (column, colour) in series.items():
        if bands[column].any():
            traces.append(
                {"type": "bar", "x": band_labels, "y": bands[column], "name": name, "marker": {"color": colour}}
            )
    labels = {
        "mode": "text",
        "text": list(map(basis.format_money, totals)),
        "textposition": "top center",
        "cliponaxis": False,
    }
    traces.append(labels | {"x": band_labels, "y": totals, "showlegend": False, "hoverinfo": "skip"})
    figure = build_plotly_chart(traces, 360, showlegend=True, barmode="stack", yaxis=build_plotly_money_axis(basis))
    aged_capital = totals.iloc[_RECENT_AGE_BAND_COUNT:].sum()
    aged_text, total_text = basis.format_money(aged_capital), basis.format_money(totals.sum())
    title = f"{aged_text} of {total_text} is tied up in cars over 60 days in stock"
    if not aged_capital:
        title = f"{total_text} is tied up in stock"
    alt_values = "; ".join(f"{band} {basis.format_money(total)}" for band, total in totals.items())
    return Chart(title, figure, f"Money tied up by days in stock: {alt_values}.")


def _build_labelled_marker(text: str, x: float, y: float, marker: dict[str, Any]) -> dict[str, Any]:
    return {
        "x": [x],
        "y": [y],
        "mode": "markers+text",
        "text": [text],
        "textposition": "top center",
        "marker": marker | {"color": palette.AMBER},
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
