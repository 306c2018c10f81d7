"""Charts of one valuation: the range bar, the similarity scatter plot and the confidence histogram."""

from functools import cache
from typing import Any

import altair as alt
import numpy as np

from leafsim.markets import Market
from leafsim.presentation import palette
from leafsim.presentation.chart_base import (
    Chart,
    bind_datasets,
    build_altair_money_axis,
    build_named_data_chart,
    build_vega_template,
)
from leafsim.presentation.messages import format_vehicle_with_mileage
from leafsim.presentation.vehicle_tables import format_similarity, get_price_heading
from leafsim.pricing import Comparable, Estimate, Valuation
from leafsim.pricing.training.metrics import SIMILARITY
from leafsim.vehicles.formatting import format_duration

POINT_SELECTION = "point"  # the name of the scatter plot's selection parameter

_CHART_HEIGHT = 320  # pixels
_MIN_SIMILARITY_MARGIN = 0.05  # below the least similar comparable
_PRICE_MARGIN_FRACTION = 0.12  # of the range of prices that must be visible
# A numbered marker's diameter as a fraction of the plot's width and height, at its smallest size.
_MARKER_WIDTH, _MARKER_HEIGHT = 0.085, 0.085
_MIN_BIN_COUNT = 20  # rows; the mean of fewer would only retrace the points
_HISTOGRAM_BIN_COUNT = 30
_MIN_REPORTED_AGE_GAP_YEARS = 2

# A fraction of the estimate. The scale is fixed, so that ranges are comparable between vehicles.
_RANGE_BAR_RELATIVE_HALF_WIDTH = 0.4
_RANGE_TRACK_COLOUR = palette.to_rgba(palette.GREY, 0.25)
_RANGE_BAND_COLOUR = palette.to_rgba(palette.BLUE, 0.75)


def build_similarity_scatter_chart(
    market: Market, valuation: Valuation, selected: Comparable | None = None, selection_count: int = 0
) -> Chart:
    """Return a scatter plot of price against similarity, zoomed to the comparables, which are numbered by rank.

    A click reports the point's `id` and `selection_count`. Streamlit ignores a selection that equals the previous one,
    so the count must change whenever the comparable is selected by other means.
    """
    basis, (points, bands, is_level_adjusted) = valuation.basis, valuation.similarity_scatter
    similarities, prices = points["similarity"].to_numpy(), points["price"].to_numpy()
    comparable_ids = [comparable.id for comparable in valuation.comparables]
    rows = points.index.get_indexer(comparable_ids)

    closest = similarities[rows] if len(rows) else similarities
    min_similarity = max(closest.min() - max(np.ptp(closest) / 2, _MIN_SIMILARITY_MARGIN), 0)
    max_similarity = min(closest.max() + _MIN_SIMILARITY_MARGIN / 2, 1)
    required_prices = np.array([valuation.low, valuation.high, *prices[rows]])
    price_margin = max(np.ptp(required_prices) * _PRICE_MARGIN_FRACTION, 1)
    min_price, max_price = max(required_prices.min() - price_margin, 0), required_prices.max() + price_margin

    is_other = (similarities.clip(min_similarity, max_similarity) == similarities) & (
        prices.clip(min_price, max_price) == prices
    )
    is_other[rows] = False
    shown = np.concatenate([np.flatnonzero(is_other), rows])
    other_count, similarity_span = len(shown) - len(rows), max_similarity - min_similarity
    marker_positions = similarity_span * separate_markers(
        similarities[rows] / similarity_span, prices[rows] / (max_price - min_price)
    )
    band_similarities, means = bands["similarity"].to_numpy(), bands["mean"].to_numpy()
    is_band_visible = (band_similarities >= min_similarity) & (band_similarities <= max_similarity)
    is_band_visible &= (means >= min_price) & (means <= max_price) & (bands["count"].to_numpy() >= _MIN_BIN_COUNT)

    price_label = "Price" if is_level_adjusted else get_price_heading(market)
    figure = bind_datasets(
        _build_scatter_template(basis.currency_symbol, price_label),
        cars={
            "position": np.concatenate([similarities[is_other], marker_positions]),
            "exact_position": similarities[shown],
            "price": prices[shown],
            "rank": np.concatenate([np.zeros(other_count, np.int8), np.arange(1, len(rows) + 1, dtype=np.int8)]),
            "id": [""] * other_count + list(map(str, comparable_ids)),  # text, as ids can exceed 2**53
            "count": np.full(len(shown), selection_count, np.int32),
            "is_selected": [False] * other_count + [comparable is selected for comparable in valuation.comparables],
            "car": [
                format_vehicle_with_mileage(vehicle, basis)
                for vehicle in market.get_vehicles_by_id(points.index[shown])
            ],
            "money": [basis.format_money(price) for price in prices[shown].tolist()],
            "similarity": list(map(format_similarity, similarities[shown].tolist())),
        },
        means={"position": band_similarities[is_band_visible], "price": means[is_band_visible]},
        bounds={"position": [min_similarity, max_similarity], "price": [min_price, max_price]},
        subject={
            "price": [float(valuation.estimate)],
            "low": [float(valuation.low)],
            "high": [float(valuation.high)],
            "text": [f"This car {basis.format_money(valuation.estimate)}, and its likely range"],
        },
    )

    caption = "No comparables are left."
    if len(rows):
        lowest, highest = basis.format_money(prices[rows].min()), basis.format_money(prices[rows].max())
        level = " at this date's price level" if is_level_adjusted else ""
        caption = f"The comparables{_format_age_gap(valuation)} run from {lowest} to {highest}{level}."
        if other_count:
            caption += " Grey dots are other cars" + (
                ", and the grey line is their average." if is_band_visible.sum() > 1 else "."
            )
    subtitle = "LeafSim similarity. Select a number to compare it."
    return Chart("Price against similarity", figure, "Scatter of price against similarity.", caption, subtitle)


def separate_markers(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `x` with each marker moved left until it overlaps no earlier one. Both are in units of the plot's size."""
    positions = x.astype(float)
    for index in range(1, len(x)):
        vertical_gaps = np.abs(y[:index] - y[index]) / _MARKER_HEIGHT
        min_gaps = _MARKER_WIDTH * np.sqrt(np.maximum(1 - vertical_gaps**2, 0))
        # The marker only moves left, so the intervals to avoid are visited by descending right end.
        for other in np.argsort(-(positions[:index] + min_gaps)):
            if abs(positions[index] - positions[other]) < min_gaps[other]:
                positions[index] = positions[other] - min_gaps[other]
    return positions


def build_similarity_histogram(market: Market, valuation: Valuation) -> Chart:
    """Return a histogram of the holdout vehicles' similarities, with the subject vehicle's marked."""
    counts, edges = np.histogram(market.artifacts.holdout_predictions[SIMILARITY].to_numpy(), bins=_HISTOGRAM_BIN_COUNT)
    similarity = valuation.same_model_similarity
    figure = bind_datasets(
        _build_histogram_template(),
        bars={"start": edges[:-1], "end": edges[1:], "cars": counts},
        subject={"start": [similarity], "text": [f"This car {similarity:.0%}" if similarity else "None of this model"]},
    )
    # In a dealer's market on the guide, the similarities are among the dealer's rows alone.
    is_dealer_only = market.is_guide_based and not market.basis.is_guide
    subject = f"Your closest {market.basis.plural_noun}" if is_dealer_only else "The comparables of the same model"
    if similarity:
        percentile_rank = float(np.clip(valuation.similarity_percentile_rank, 0.01, 0.99))  # never 0% or 100%
        comparison = (
            f"{percentile_rank:.0%} of cars score lower"
            if percentile_rank >= 0.5
            else f"{1 - percentile_rank:.0%} of cars score higher"
        )
        finding = f"{subject} average {similarity:.0%} similarity, and {comparison}."
    else:
        finding = (
            f"You have no {market.basis.plural_noun} of this model."
            if is_dealer_only
            else "No comparable is of the same model."
        )
    subtitle = "LeafSim similarity, for all cars"
    return Chart("Confidence", figure, "Histogram of how closely cars match their comparables.", finding, subtitle)


def build_range_bar_html(estimate: Estimate) -> str:
    """Return an HTML bar of the likely range. It is aria-hidden, because the adjacent text gives the amounts."""

    def format_position(amount: float) -> str:
        fraction = 0.5 + (amount / estimate.estimate - 1) / (2 * _RANGE_BAR_RELATIVE_HALF_WIDTH)
        return f"{min(max(fraction, 0), 1):.1%}"

    low, high = format_position(estimate.low), format_position(estimate.high)
    stops = f"{_RANGE_TRACK_COLOUR} {low}, {_RANGE_BAND_COLOUR} {low} {high}, {_RANGE_TRACK_COLOUR} {high}"
    fill = f"linear-gradient(to right, {stops})"
    return (
        f'<div aria-hidden="true" style="height: 10px; margin: 4px 0; border-radius: 5px; background: {fill}">'
        '<div style="position: relative; left: calc(50% - 2px); top: -4px; width: 4px; height: 18px; '
        'border-radius: 2px; background: currentColor"></div></div>'
    )


@cache
def _build_scatter_template(symbol: str, price_label: str) -> dict[str, Any]:
    x = alt.X(
        "position:Q",
        axis=alt.Axis(format=".0%", title="Similarity", tickCount=5, tickMinStep=0.01),
        scale=alt.Scale(zero=False, nice=False, padding=12),
    )
    y = alt.Y("price:Q", axis=build_altair_money_axis(symbol, price_label), scale=alt.Scale(zero=False, nice=False))
    tooltip = [
        alt.Tooltip("car:N", title="Car"),
        alt.Tooltip("money:N", title=price_label),
        alt.Tooltip("similarity:N", title="Similarity"),
    ]
    subject, cars = build_named_data_chart("subject"), build_named_data_chart("cars").encode(x, y, tooltip=tooltip)
    comparables = cars.transform_filter("datum.rank > 0")
    selection = alt.selection_point(POINT_SELECTION, fields=["id", "count"], toggle=False, clear=False)
    return build_vega_template(
        build_named_data_chart("bounds").mark_point(opacity=0, size=0, aria=False).encode(x, y),
        subject.mark_rect(color=palette.AMBER, opacity=0.13, aria=False).encode(y="low:Q", y2="high:Q"),
        build_named_data_chart("means").mark_line(color=palette.GREY, size=1.5, opacity=0.6, aria=False).encode(x, y),
        subject.mark_rule(color=palette.AMBER, size=2).encode(y),
        cars.transform_filter("datum.rank == 0").mark_circle(color=palette.GREY, size=22, opacity=0.55, aria=False),
        subject.mark_text(color=palette.AMBER, align="left", x=0, y=-9, fontSize=12, fontWeight="bold").encode(
            text="text:N"
        ),
        # A marker that was moved aside points to its exact similarity.
        comparables.mark_rule(color=palette.BLUE, aria=False).encode(x2="exact_position:Q"),
        cars.transform_filter("datum.is_selected").mark_point(color=palette.BLUE, size=620, opacity=1, aria=False),
        comparables.mark_circle(color=palette.DARK_BLUE, size=340, opacity=1, cursor="pointer").add_params(selection),
        comparables.mark_text(color="white", fontSize=11, fontWeight="bold", dy=1, cursor="pointer").encode(
            text="rank:Q"
        ),
        height=_CHART_HEIGHT,
    )


def _format_age_gap(valuation: Valuation) -> str:
    """Return a clause on how much younger the comparables were when priced, or "" if the gap is small.

    In an old market, this gap is why their prices are far above the estimate.
    """
    gaps = [valuation.age - comparable.age for comparable in valuation.comparables]
    if not gaps or min(gaps) < _MIN_REPORTED_AGE_GAP_YEARS:
        return ""
    return f", about {format_duration(round(np.median(gaps)))} younger when priced,"


@cache
def _build_histogram_template() -> dict[str, Any]:
    axis = alt.Axis(format="%", title="Average similarity", tickCount=3)
    x = alt.X("start:Q", axis=axis, scale=alt.Scale(zero=False, nice=False, padding=8))
    y = alt.Y("cars:Q", axis=alt.Axis(title="Cars", tickCount=4, format=",d"))
    label = build_named_data_chart("subject").encode(x, text="text:N")
    return build_vega_template(
        build_named_data_chart("bars")
        .mark_rect(color=palette.BLUE, opacity=0.75, aria=False)
        .encode(x, y, x2="end:Q", y2=alt.datum(0), tooltip="cars:Q"),
        build_named_data_chart("subject").mark_rule(color=palette.AMBER, size=3).encode(x),
        label.mark_text(
            color=palette.AMBER,
            y=-8,
            align={"expr": "datum.start > 0.5 ? 'right' : 'left'"},
            fontSize=12,
            fontWeight="bold",
        ),
        height=_CHART_HEIGHT,
        renderer="canvas",
    )
