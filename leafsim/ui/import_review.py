"""The review of an import's withdrawals, large corrections and likely duplicates, with an overrule for each."""

from itertools import groupby
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

import streamlit as st

from leafsim.markets.import_review import COMPARED_COLUMNS, ReviewItem, ReviewKind
from leafsim.markets.source_file import IS_UNSOLD
from leafsim.ui import uploads, widgets
from leafsim.ui.session_state import get_widget_value
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_long_date, format_value, format_vehicle_name
from leafsim.vehicles.schema import ID_COLUMNS, MILEAGE, PRICE, SALE_DATE, SOURCE_ROW

_PAGE_SIZE = 10


class _SectionText(NamedTuple):
    title: str
    explanation: str
    overrule_label: str


_SECTION_TEXTS = {
    ReviewKind.WITHDRAWAL: _SectionText(
        "Withdrawals", "Cancelled, credited, written off or back in stock, so they will no longer count.", "Keep it"
    ),
    ReviewKind.LARGE_CORRECTION: _SectionText(
        "Large corrections", "The new figures will replace the old ones.", "Keep the old figures"
    ),
    ReviewKind.LIKELY_DUPLICATE: _SectionText(
        "Likely duplicates", "The same car and mileage, days apart, so each will count once.", "Count both"
    ),
    ReviewKind.ADD_ON: _SectionText(
        "Small invoices", "Under half the car's price, like a warranty, so the price will stay.", "Use the new price"
    ),
    ReviewKind.OUTDATED: _SectionText(
        "Outdated rows", "Another file has corrected or withdrawn these, so they will be left out.", "Use this row"
    ),
}


def render_review(items: list[ReviewItem], basis: PriceBasis, upload_key: str, version: object) -> list[ReviewItem]:
    """Render `items` by kind, and return those that the user overrules. The choices reset when `version` changes."""
    overruled_items = []
    for kind, group in groupby(items, attrgetter("kind")):
        section_items, text = list(group), _SECTION_TEXTS[kind]
        options = [uploads.build_widget_options(upload_key, version, kind.name, item.row_ids) for item in section_items]
        with st.container(border=True):
            st.markdown(f"**{text.title} ({len(section_items):,})**")
            st.caption(text.explanation)
            item_container = st.container(gap="medium")
            start = 0
            if len(section_items) > _PAGE_SIZE:
                page_key = uploads.build_widget_options(upload_key, version, kind.name)["key"]
                start = (st.pagination(ceil(len(section_items) / _PAGE_SIZE), key=page_key) - 1) * _PAGE_SIZE
            for index, (item, widget_options) in enumerate(zip(section_items, options, strict=True)):
                if start <= index < start + _PAGE_SIZE:
                    with item_container.container(horizontal=True, vertical_alignment="center", gap="xxsmall"):
                        st.markdown(_format_item(item, basis), width=460)
                        st.checkbox(text.overrule_label, **widget_options)
                if get_widget_value(widget_options["key"]):
                    overruled_items.append(item)
    return overruled_items


def format_sale_values(values: dict[str, Any], basis: PriceBasis, columns: tuple[str, ...] = COMPARED_COLUMNS) -> str:
    """Return those of the price, sale date and mileage that are in both `values` and `columns`, on one line."""
    formatters = {
        PRICE: basis.format_money,
        SALE_DATE: lambda timestamp: format_long_date(timestamp.date()),
        MILEAGE: lambda mileage: format_value(MILEAGE, mileage, basis.unit),
    }
    return " · ".join(formatters[name](values[name]) for name in columns if name in values)


def format_sale_title(values: dict[str, Any]) -> str:
    """Return the vehicle's name and its first identifier."""
    identifiers = [values[name] for name in ID_COLUMNS if name in values]
    return ", ".join(filter(None, [format_vehicle_name(values), *identifiers[:1]]))


def _format_item(item: ReviewItem, basis: PriceBasis) -> str:
    """Return Markdown with the vehicle, its old values and its new values, each on a line."""
    old_values, new_values = item.old_values, item.new_values
    has_new_mileage = new_values.get(MILEAGE) not in (None, old_values.get(MILEAGE))
    columns = COMPARED_COLUMNS if has_new_mileage or item.kind == ReviewKind.LIKELY_DUPLICATE else (PRICE, SALE_DATE)
    old_text = format_sale_values(old_values, basis, columns) or "withdrawn"
    new_text = format_sale_values(new_values, basis, columns)
    if item.kind == ReviewKind.WITHDRAWAL:
        new_text = "back in stock" if new_values.get(IS_UNSOLD) else "withdrawn"
    title = widgets.escape_markdown(format_sale_title(new_values | old_values))
    lines = [f"Old: {old_text}", f"New: {new_text} (row {new_values[SOURCE_ROW]:.0f})"]
    return "  \n".join([f"**{title}**", *map(widgets.escape_markdown, lines)])
