"""The on-screen preview of a customer sheet."""

from html import escape

from leafsim.presentation import palette
from leafsim.presentation.customer_sheets import CustomerSheet, SheetTable
from leafsim.vehicles.basis import PriceBasis

_RULE = f"1px solid {palette.blend_with_background(palette.GREY, 0.5)}"
_PANEL_COLOUR = palette.blend_with_background(palette.BLUE, 0.08)


def build_sheet_html(sheet: CustomerSheet) -> str:
    """Return `sheet` as HTML with all text escaped. It is dark on white in either theme, as on paper."""
    parts = [
        _build_block(sheet.letterhead, f"font-weight: 700; border-bottom: 2px solid {palette.BLUE}"),
        _build_block(sheet.title, "font-size: 1.5em; font-weight: 700") + _build_block(sheet.description),
        *(_build_block(warning, "font-weight: 700") for warning in sheet.warnings),
    ]
    if sheet.comparables:
        tables = "".join(_build_table(table, sheet.basis) for table in sheet.comparables)
        grid_style = "display: grid; grid-template-columns: repeat(auto-fit, minmax(200px, 1fr)); gap: 16px"
        parts.append(_build_block(sheet.comparables_heading, "font-weight: 700"))
        parts.append(f'<div style="{grid_style}; font-size: 0.9em">{tables}</div>')
    price = _build_block(sheet.price_label) + _build_block(sheet.price_text, "font-size: 2em; font-weight: 700")
    conditions = "".join(map(_build_block, sheet.conditions))
    parts += [
        _build_table(sheet.price_steps, sheet.basis),
        f'<div style="background: {_PANEL_COLOUR}; padding: 10px">{price}{conditions}</div>',
        _build_table(sheet.balance, sheet.basis),
        _build_block(sheet.small_print, "font-size: 0.85em"),
    ]
    page_style = (
        f"background: white; color: {palette.TEXT_COLOUR}; border: {_RULE}; padding: 16px; font-size: 14px; "
        "display: grid; gap: 10px; overflow-wrap: anywhere"
    )
    sections = "".join(f"<div>{part}</div>" for part in parts if part)
    return f'<section aria-label="Preview of the sheet" style="{page_style}">{sections}</section>'


def _build_block(text: str, style: str = "") -> str:
    return f'<div style="{style}">{escape(text)}</div>'


def _build_table(table: SheetTable, basis: PriceBasis) -> str:
    """Return `table` as HTML, or "" if it has no rows."""
    rows = "".join(
        f'<tr style="border-bottom: {_RULE}; font-weight: {600 if row.is_total else 400}"><td>{escape(row.label)}</td>'
        f'<td style="text-align: right; white-space: nowrap">{escape(row.format_amount(basis))}</td></tr>'
        for row in table.rows
    )
    heading = _build_block(table.heading, "font-weight: 700")
    return f'<div>{heading}<table style="width: 100%; border-collapse: collapse">{rows}</table></div>' if rows else ""
