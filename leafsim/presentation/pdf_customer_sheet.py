"""The PDF of a customer sheet."""

from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.platypus import Spacer, Table

from leafsim.presentation import palette
from leafsim.presentation.customer_sheets import CustomerSheet, SheetRow, SheetTable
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
)
from leafsim.vehicles.basis import PriceBasis

_COLUMN_GAP = 14  # points between two comparables
_COMPARABLE_FONT_SIZE = 8
_AMOUNT_CHARACTER_WIDTH = 0.75  # in units of the font size; an upper bound for a bold digit


def build_customer_sheet_pdf(sheet: CustomerSheet) -> bytes:
    """Return a one-page PDF of `sheet`."""
    return build_pdf(sheet.title, sheet.letterhead, lambda: _build_story(sheet))


def _build_story(sheet: CustomerSheet) -> list[Any]:
    return [
        *build_letterhead(sheet.letterhead),
        build_paragraph(sheet.title, 19, BOLD_FONT),
        build_paragraph(sheet.description, 10, colour=MUTED_COLOUR, spaceAfter=14),
        *(build_paragraph(warning, 10, BOLD_FONT, spaceAfter=6) for warning in sheet.warnings),
        *_build_comparables(sheet),
        *_build_section(sheet.price_steps, sheet.basis),
        _build_price_panel(sheet),
        Spacer(0, 16),
        *_build_section(sheet.balance, sheet.basis),
        build_paragraph(sheet.small_print, 8.5, colour=MUTED_COLOUR),
    ]


def _build_comparables(sheet: CustomerSheet) -> list[Any]:
    """Return the flowables that set the comparables side by side, or [] if there are none."""
    if not sheet.comparables:
        return []
    column_width = (CONTENT_WIDTH + _COLUMN_GAP) / len(sheet.comparables)
    table_width = column_width - _COLUMN_GAP
    cells = [
        [build_paragraph(table.heading, _COMPARABLE_FONT_SIZE + 0.5) for table in sheet.comparables],
        [_build_rows(table.rows[:-1], sheet.basis, table_width, _COMPARABLE_FONT_SIZE) for table in sheet.comparables],
        [_build_rows(table.rows[-1:], sheet.basis, table_width, _COMPARABLE_FONT_SIZE) for table in sheet.comparables],
    ]
    style = [("VALIGN", *ALL_CELLS, "TOP"), *build_padding_style(0, 2), ("RIGHTPADDING", (0, 0), (-2, -1), _COLUMN_GAP)]
    widths = [*[column_width] * (len(sheet.comparables) - 1), table_width]
    heading = build_paragraph(sheet.comparables_heading, 11, BOLD_FONT, spaceAfter=4)
    return [heading, Table(cells, widths, style=style), Spacer(0, 16)]


def _build_section(table: SheetTable, basis: PriceBasis) -> list[Any]:
    """Return the flowables of a full-width table, or [] if it has no rows."""
    if not table.rows:
        return []
    heading = build_paragraph(table.heading, 11, BOLD_FONT, spaceAfter=4)
    return [heading, _build_rows(table.rows, basis, CONTENT_WIDTH, 10, has_bold_end=True), Spacer(0, 16)]


def _build_rows(
    rows: list[SheetRow], basis: PriceBasis, width: float, font_size: float, has_bold_end: bool = False
) -> Table:
    cells = []
    for row in rows:
        font = BOLD_FONT if row.is_total and row is rows[-1] and (has_bold_end or len(rows) == 1) else REGULAR_FONT
        amount = build_paragraph(row.format_amount(basis), font_size, font, alignment=TA_RIGHT)
        cells.append([build_paragraph(row.label, font_size, font), amount])
    amount_width = max(len(row.format_amount(basis)) for row in rows) * font_size * _AMOUNT_CHARACTER_WIDTH + 4
    rule = ("LINEBELOW", *ALL_CELLS, 0.3, HexColor(palette.blend_with_background(palette.GREY, 0.5)))
    style = [rule, ("VALIGN", *ALL_CELLS, "TOP"), *build_padding_style(0, font_size * 0.35)]
    return Table(cells, [width - amount_width, amount_width], style=style)


def _build_price_panel(sheet: CustomerSheet) -> Table:
    amount = [
        build_paragraph(sheet.price_label, 9, colour=MUTED_COLOUR),
        build_paragraph(sheet.price_text, 24, BOLD_FONT),
    ]
    conditions = [build_paragraph(text, 11, BOLD_FONT) for text in sheet.conditions[:1]]
    conditions += [build_paragraph(text, 9, spaceBefore=3) for text in sheet.conditions[1:]]
    style = [
        ("BACKGROUND", *ALL_CELLS, HexColor(palette.blend_with_background(palette.BLUE, 0.08))),
        ("VALIGN", *ALL_CELLS, "MIDDLE"),
        *build_padding_style(12, 12),
    ]
    return Table([[amount, conditions or ""]], [CONTENT_WIDTH * 0.55, CONTENT_WIDTH * 0.45], style=style)
