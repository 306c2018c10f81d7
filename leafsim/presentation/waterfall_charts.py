"""Waterfall charts. They are HTML tables, which a browser draws several times faster than a Vega-Lite chart."""

from dataclasses import replace
from html import escape
from typing import NamedTuple

import numpy as np

from leafsim.presentation import palette
from leafsim.presentation.chart_base import Chart
from leafsim.pricing import Comparable, Valuation
from leafsim.pricing.explain.waterfall import Waterfall
from leafsim.vehicles.basis import PriceBasis

BREAKDOWN_TITLE = "Price breakdown"
BREAKDOWN_SUBTITLE = "SHAP values: what each detail adds to the average car"

WATERFALL_STYLESHEET = """
.waterfalls { display: flex; flex-wrap: wrap; gap: 0.5rem 1.25rem; font-size: 0.87rem; }
.waterfall { flex: 1 1 205px; min-width: 0; container-type: inline-size; }
.waterfall table { width: 100%; table-layout: fixed; border-collapse: collapse; line-height: 1.15; }
.waterfall caption { caption-side: top; padding: 0.15rem 0; color: inherit; font-weight: 600; text-align: left; }
.waterfall th { width: 7.9em; padding: 0 0.4rem 0 0; font-weight: 400; text-align: left; overflow-wrap: anywhere; }
.waterfall:only-child th { width: 36%; }
.waterfall td { height: 1.45rem; padding: 0; }
.waterfall td:last-child { width: 4.4em; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.waterfall td div { height: 1rem; min-width: 2px; border-radius: 2px; }
.waterfall tr:last-child > * { font-weight: 700; }
/* In a narrow panel, each bar lies beneath its label and amount, so that it can use the whole width. */
@container (max-width: 300px) {
    .waterfall tr { position: relative; border-bottom: 1px solid #8883; }
    .waterfall tr > * { padding: 0.2rem 0 0.5rem !important; }
    .waterfall tr th { width: auto; }
    .waterfall td:has(div) { width: 0; }
    .waterfall td div { position: absolute; left: 0; bottom: 0; height: 0.45rem; }
}
"""


class WaterfallBar(NamedTuple):
    """One bar of a waterfall, independent of the renderer (HTML or PDF)."""

    label: str
    start: float
    end: float
    amount_text: str
    colour: str

    @property
    def left(self) -> float:
        return min(self.start, self.end)

    @property
    def length(self) -> float:
        return abs(self.end - self.start)


def build_waterfall_bars(
    waterfall: Waterfall, basis: PriceBasis, start_colour: str = palette.GREY, end_colour: str = palette.AMBER
) -> list[WaterfallBar]:
    """Return the start bar, a bar per step and the end bar.

    The first and last bars start at 0, because a truncated axis would exaggerate small steps.
    """
    levels = np.cumsum([waterfall.start, *(step.amount for step in waterfall.steps)]).tolist()
    bars = [WaterfallBar(waterfall.start_label, 0, waterfall.start, basis.format_money(waterfall.start), start_colour)]
    for step, level in zip(waterfall.steps, levels, strict=False):
        colour = palette.GREY if not step.amount else palette.GREEN if step.amount > 0 else palette.RED
        bars.append(
            WaterfallBar(step.label, level, level + step.amount, basis.format_money(step.amount, signed=True), colour)
        )
    bars.append(WaterfallBar(waterfall.end_label, 0, waterfall.end, basis.format_money(waterfall.end), end_colour))
    return bars


def describe_largest_step(waterfall: Waterfall, basis: PriceBasis) -> str:
    """Return a sentence that names the step with the largest absolute amount."""
    if not any(step.amount for step in waterfall.steps):
        return "Nothing that affects the price differs."
    step = max(waterfall.steps, key=lambda step: abs(step.amount))
    verb = "adds" if step.amount > 0 else "takes off"
    return f"“{step.label}” matters most: it {verb} {basis.format_money(abs(step.amount))}."


def build_waterfall_chart(
    waterfall: Waterfall, basis: PriceBasis, title: str, subtitle: str, start_colour: str = palette.GREY
) -> Chart:
    """Return the chart of one `waterfall`, with its largest step as the caption."""
    figure = _build_waterfalls_html({"": build_waterfall_bars(waterfall, basis, start_colour)})
    return Chart(title, figure, "", describe_largest_step(waterfall, basis), subtitle)


def build_breakdown_chart(valuation: Valuation, comparable_name: str, comparable_drivers: Waterfall | None) -> Chart:
    """Return the subject vehicle's waterfall beside `comparable_drivers`, with one scale and one order of steps."""
    basis, drivers = valuation.basis, valuation.drivers
    panels = {"This car": build_waterfall_bars(drivers, basis)}
    if comparable_drivers:
        positions = {step.attribute: index for index, step in enumerate(drivers.steps)}
        steps = sorted(
            comparable_drivers.steps,
            key=lambda step: (step.attribute not in valuation.car, positions.get(step.attribute, len(positions))),
        )
        panels[comparable_name] = build_waterfall_bars(
            replace(comparable_drivers, steps=steps), basis, end_colour=palette.BLUE
        )
    caption = describe_largest_step(drivers, basis)
    return Chart(BREAKDOWN_TITLE, _build_waterfalls_html(panels), "", caption, BREAKDOWN_SUBTITLE)


def build_adjustment_chart(valuation: Valuation, comparable: Comparable) -> Chart:
    """Return the waterfall from the price of `comparable` to its adjusted price."""
    title = f"From comparable {valuation.comparables.index(comparable) + 1} to this car"
    subtitle = "SHAP values: what each difference is worth"
    return build_waterfall_chart(valuation.adjustment(comparable), valuation.basis, title, subtitle, palette.BLUE)


def _build_waterfalls_html(panels: dict[str, list[WaterfallBar]]) -> str:
    """Return a table for each list of bars in `panels`, which is keyed by caption. All have the same scale."""
    levels = [level for bars in panels.values() for bar in bars for level in (bar.start, bar.end)]
    axis_start = min(levels)  # a running total can be negative
    axis_length = max(max(levels) - axis_start, 1)
    tables = []
    for caption, bars in panels.items():
        rows = "".join(
            f'<tr><th scope="row">{escape(bar.label)}</th>'
            f'<td><div style="margin-left:{(bar.left - axis_start) / axis_length:.1%};'
            f'width:{bar.length / axis_length:.1%};background:{bar.colour}"></div></td>'
            f"<td>{escape(bar.amount_text)}</td></tr>"
            for bar in bars
        )
        label = escape(f"Waterfall: {bars[0].label} to {bars[-1].label}")
        heading = f"<caption>{escape(caption)}</caption>" if caption else ""
        tables.append(f'<div class="waterfall" role="figure" aria-label="{label}"><table>{heading}{rows}</table></div>')
    return f'<div class="waterfalls">{"".join(tables)}</div>'
