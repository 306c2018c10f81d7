"""The one-page valuation PDF. It never includes costs, profit or the offer."""

from typing import Any

from reportlab.graphics.shapes import Drawing, Rect, String
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.pdfbase import pdfmetrics
from reportlab.platypus import Spacer, Table

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.presentation import messages, palette
from leafsim.presentation.mot_history import list_printed_warnings
from leafsim.presentation.pdf_layout import (
    ALL_CELLS,
    BOLD_FONT,
    CONTENT_WIDTH,
    MUTED_COLOUR,
    REGULAR_FONT,
    build_letterhead,
    build_padding_style,
    build_paragraph,
    build_pdf,
    replace_missing_glyphs,
)
from leafsim.presentation.vehicle_tables import (
    NAME_HEADING,
    build_comparables_table,
    format_comparables_note,
    format_comparables_summary,
)
from leafsim.presentation.waterfall_charts import BREAKDOWN_SUBTITLE, BREAKDOWN_TITLE, build_waterfall_bars
from leafsim.pricing import Valuation
from leafsim.pricing.uncertainty.confidence import LOW
from leafsim.vehicles.formatting import pluralize

_TABLE_LEGEND = (
    "The first row is this car. Darker blue means higher similarity, and darker red a larger difference from this car. "
    "The adjusted price is what each comparable would cost with this car's age, mileage and specification."
)
_MAX_CELL_LENGTH, _MAX_NAME_LENGTH = 30, 60
_MAX_TABLE_FONT_SIZE = 8


def build_valuation_pdf(result: AppraisalResult, dealership: str) -> bytes:
    """Return a PDF of the price, adjustments, comparables and waterfall of `result`."""
    return build_pdf(f"Valuation: {result.title}", dealership, lambda: _build_valuation_story(result, dealership))


def _build_valuation_story(result: AppraisalResult, dealership: str) -> list[Any]:
    valuation = result.valuation
    disclaimer = (
        f"Based on {result.market}. About 8 in 10 cars are priced within their likely range. "
        "This is an estimate from other cars' prices, not an offer."
    )
    return [
        *build_letterhead(dealership or "Vehicle valuation"),
        build_paragraph(result.title, 19, BOLD_FONT),
        build_paragraph(messages.format_valuation_specs(valuation), 10, colour=MUTED_COLOUR),
        *(
            build_paragraph(warning, 9, BOLD_FONT, spaceBefore=2)
            for warning in list_printed_warnings(result.appraisal, valuation.basis.unit)
        ),
        Spacer(0, 10),
        _build_price_panel(valuation),
        *_build_adjustments_section(result),
        *_build_comparables_section(result),
        build_paragraph(BREAKDOWN_TITLE, 11, BOLD_FONT, spaceBefore=16),
        build_paragraph(BREAKDOWN_SUBTITLE, 8.5, colour=MUTED_COLOUR, spaceAfter=4),
        _build_waterfall_drawing(valuation),
        build_paragraph(disclaimer, 8, colour=MUTED_COLOUR, spaceBefore=14),
    ]


def _build_price_panel(valuation: Valuation) -> Table:
    format_money = valuation.basis.format_money
    price_cell = [
        build_paragraph(messages.format_price_title(valuation), 9, colour=MUTED_COLOUR),
        build_paragraph(format_money(valuation.estimate), 26, BOLD_FONT),
    ]
    confidence_cell = [
        build_paragraph(f"Likely range {format_money(valuation.low)} to {format_money(valuation.high)}", 11, BOLD_FONT),
        build_paragraph(f"{valuation.confidence} confidence. {valuation.reason} {valuation.note}", 9, spaceBefore=3),
    ]
    if valuation.confidence == LOW:
        confidence_cell.append(
            build_paragraph(messages.LOW_CONFIDENCE_WARNING, 9, BOLD_FONT, palette.RED, spaceBefore=3)
        )
    style = [
        ("BACKGROUND", *ALL_CELLS, HexColor(palette.blend_with_background(palette.BLUE, 0.08))),
        ("VALIGN", *ALL_CELLS, "MIDDLE"),
        *build_padding_style(12, 10),
    ]
    return Table([[price_cell, confidence_cell]], [CONTENT_WIDTH * 0.44, CONTENT_WIDTH * 0.56], style=style)


def _build_adjustments_section(result: AppraisalResult) -> list[Any]:
    if not result.appraisal.adjustments:
        return []
    format_money = result.market.basis.format_money
    rows = []
    for name, amount in result.appraisal.adjustments:
        rows.append(
            [build_paragraph(name, 9), build_paragraph(format_money(amount, signed=True), 9, alignment=TA_RIGHT)]
        )
    total = build_paragraph(result.adjusted_price_text, 10, BOLD_FONT, alignment=TA_RIGHT)
    rows.append([build_paragraph("With the dealer's adjustments", 10, BOLD_FONT), total])
    return [Spacer(0, 6), Table(rows, [CONTENT_WIDTH * 0.7, CONTENT_WIDTH * 0.3], style=build_padding_style(12, 1))]


def _build_comparables_section(result: AppraisalResult) -> list[Any]:
    valuation = result.valuation
    legend = f"{_TABLE_LEGEND} {format_comparables_note(valuation)}"
    excluded = result.market.get_vehicles_by_id(result.appraisal.excluded_comparable_ids)
    if excluded:
        names = "; ".join(messages.format_vehicle_with_mileage(vehicle, valuation.basis) for vehicle in excluded)
        legend += f" The dealer excluded {pluralize(len(excluded), 'comparable')}: {names}."
    return [
        build_paragraph("Comparables", 11, BOLD_FONT, spaceBefore=16),
        build_paragraph(format_comparables_summary(valuation), 8.5, colour=MUTED_COLOUR, spaceAfter=4),
        _build_comparables_flowable(result),
        build_paragraph(legend, 7.5, colour=MUTED_COLOUR, spaceBefore=4),
    ]


def _build_comparables_flowable(result: AppraisalResult) -> Table:
    table = build_comparables_table(result.market, result.valuation)
    columns = [
        [
            replace_missing_glyphs(text[: _MAX_NAME_LENGTH if heading == NAME_HEADING else _MAX_CELL_LENGTH])
            for text in (heading, *(cell.text for cell in cells))
        ]
        for heading, cells in table.items()
    ]
    # Widths are in em, including 1 em of padding.
    widths = [max(pdfmetrics.stringWidth(text, BOLD_FONT, 1) for text in column) + 1 for column in columns]
    font_size = min(_MAX_TABLE_FONT_SIZE, CONTENT_WIDTH / sum(widths))
    style = [
        ("FONT", *ALL_CELLS, REGULAR_FONT, font_size),
        ("FONT", (0, 0), (-1, 1), BOLD_FONT, font_size),  # the header row and the subject vehicle's row
        ("TEXTCOLOR", *ALL_CELLS, HexColor(palette.TEXT_COLOUR)),
        ("LINEBELOW", *ALL_CELLS, 0.3, HexColor(palette.blend_with_background(palette.GREY, 0.5))),
        *build_padding_style(font_size / 2, 4),
    ]
    for column, cells in enumerate(table.values()):
        for row, cell in enumerate(cells, 1):
            if cell.strength:
                tint = HexColor(palette.blend_with_background(cell.colour, cell.tint_strength))
                style.append(("BACKGROUND", (column, row), (column, row), tint))
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Table(rows, [width * CONTENT_WIDTH / sum(widths) for width in widths], style=style)


def _build_waterfall_drawing(valuation: Valuation) -> Drawing:
    bars = build_waterfall_bars(valuation.drivers, valuation.basis)
    row_height, label_width, amount_width = 18, 140, 70
    scale = (CONTENT_WIDTH - label_width - amount_width) / max(bar.left + bar.length for bar in bars)
    drawing = Drawing(CONTENT_WIDTH, row_height * len(bars))
    text_style = {"fontName": REGULAR_FONT, "fontSize": 8.5, "fillColor": HexColor(palette.TEXT_COLOUR)}
    for index, bar in enumerate(reversed(bars)):
        left = label_width + max(bar.left, 0) * scale
        bottom = index * row_height
        length = max(bar.length * scale, 0.5)
        label = replace_missing_glyphs(bar.label[:_MAX_CELL_LENGTH])
        drawing.add(String(label_width - 8, bottom + 5, label, textAnchor="end", **text_style))
        drawing.add(Rect(left, bottom + 2, length, row_height - 5, fillColor=HexColor(bar.colour), strokeColor=None))
        drawing.add(String(left + length + 4, bottom + 5, bar.amount_text, **text_style))
    return drawing
