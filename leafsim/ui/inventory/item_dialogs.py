"""The dialogs that change one vehicle in stock, and the questions about possible duplicates."""

from collections.abc import Callable
from datetime import date
from typing import Any

import streamlit as st

from leafsim.dealer.inventory import DamageMark, FactSource, InventoryItem
from leafsim.dealer.inventory_matching import list_merge_candidates
from leafsim.dealer.inventory_merge import apply_edits
from leafsim.dealer.offer import VAT_TREATMENT_LABELS, DealTerms
from leafsim.presentation import messages
from leafsim.services import dealer_service
from leafsim.storage import inventory
from leafsim.ui import form_fields, session, sign_in, widgets
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_value, format_vehicle_name
from leafsim.vehicles.schema import MILEAGE, PREPARATION_COST, PURCHASE_PRICE, STOCK_DATE

_MIN_STOCK_DATE = date(1990, 1, 1)
_MAX_QUESTIONS = 2
_MAX_MERGE_CANDIDATES = 200
_SOURCE_LABELS = {
    FactSource.APPRAISAL: "from the appraisal",
    FactSource.LIST: "from a stock list",
    FactSource.PURCHASE: "as paid",
    FactSource.MANUAL: "as you typed it",
}


def render_duplicate_questions(pairs: list[tuple[InventoryItem, InventoryItem]], basis: PriceBasis) -> None:
    """Render a question for each of the first _MAX_QUESTIONS (earlier, later) pairs of possible duplicates."""
    for number, (earlier, later) in enumerate(pairs[:_MAX_QUESTIONS], 1):
        counter = f" ({number} of {len(pairs):,})" if len(pairs) > 1 else ""
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            descriptions = [widgets.escape_markdown(_describe_item(item, basis)) for item in (earlier, later)]
            st.markdown("  \n".join([f"**Is this one car?**{counter}", *descriptions]), width="stretch")
            # The versions in the keys make a click on a stale question do nothing.
            key = f"{later.id}_{earlier.version}_{later.version}"
            if st.button("Same car", key=f"same_{key}", type="primary"):
                _write_and_rerun(inventory.merge_inventory_items, earlier, later)
            if st.button("Different cars", key=f"different_{key}"):
                save_edits(later, possible_match_id=None)


def render_item_buttons(item: InventoryItem, basis: PriceBasis, terms: DealTerms) -> None:
    """Render the buttons that change `item`. Call inside a horizontal container."""
    if st.button("Edit this car"):
        _open_edit_dialog(item, basis, terms)
    is_marked = item.damage in (DamageMark.DAMAGED, DamageMark.UNCLEAR)
    if is_marked and st.button("Mark as sound", help="It stays sound until a list reports other damage."):
        save_edits(item, damage=DamageMark.OVERRULED)
    if not item.is_damaged and st.button("Mark as damaged", help="A write-off or non-runner gets no retail price."):
        save_edits(item, damage=DamageMark.DAMAGED)
    if st.button("Merge", help="Join this record to another of the same car."):
        _open_merge_dialog(item, basis)
    if item.merged_from and st.button("Split", help="Separate the two records that were merged."):
        _open_split_dialog(item, item.merged_from, basis)
    if st.button("Remove from stock"):
        _open_remove_dialog(item)


def save_edits(item: InventoryItem, **values: Any) -> None:
    """Save the dealer's `values` for `item` and rerun the page, or display the error."""
    _write_and_rerun(inventory.update_inventory_item, apply_edits(item, **values))


@st.dialog("Change the asking price")
def open_reprice_dialog(item: InventoryItem, heading: str, initial_price: float | None) -> None:
    """Open the dialog that sets the asking price of `item`."""
    st.write(widgets.escape_markdown(heading))
    with st.form("reprice", border=False):
        asking_price = _render_amount_input("New asking price", initial_price, 1.0)
        st.caption("Change it in your adverts too. Your next stock list sets the asking price again.")
        if st.form_submit_button("Save this price", type="primary"):
            save_edits(item, asking_price=asking_price)


def _write_and_rerun(write: Callable[..., None], *items: InventoryItem) -> None:
    if sign_in.is_user_authorized():  # a dialog reruns without the page's check
        with session.display_errors():
            write(session.get_workspace().database, *items)
            st.rerun()
    else:
        st.rerun()


def _describe_item(item: InventoryItem, basis: PriceBasis) -> str:
    mileage = item.vehicle.get(MILEAGE)
    first_seen_label = "on your stock list since" if item.is_listed else "marked as bought on"
    parts = [
        f"{item.display_identifier} {format_vehicle_name(item.vehicle)}".strip(),
        isinstance(mileage, int) and format_value(MILEAGE, mileage, item.unit),
        item.purchase_price and f"bought for {basis.format_money(item.purchase_price)}",
        item.asking_price and f"asking {basis.format_money(item.asking_price)}",
        item.is_damaged and "damaged",
        f"left stock on {messages.format_iso_date(item.left_on)}"
        if item.left_on
        else f"{first_seen_label} {messages.format_iso_date(item.first_seen)}",
    ]
    return ", ".join(str(part) for part in parts if part)


def _render_amount_input(label: str, value: float | None, min_value: float) -> float | None:
    options = form_fields.AMOUNT_INPUT_OPTIONS
    initial_value = None if value is None else float(min(max(value, min_value), options["max_value"]))
    return st.number_input(label, min_value, value=initial_value, **options)


@st.dialog("Your figures for this car")
def _open_edit_dialog(item: InventoryItem, basis: PriceBasis, terms: DealTerms) -> None:
    def add_source(label: str, name: str) -> str:
        return label if getattr(item, name) is None else f"{label}, {_SOURCE_LABELS[item.get_source(name)]}"

    def render_cost_input(label: str, name: str, min_value: float) -> float | None:
        label = add_source(form_fields.format_currency_label(label, basis), name)
        return _render_amount_input(label, getattr(item, name), min_value)

    st.write(widgets.escape_markdown(f"{item.display_identifier} {format_vehicle_name(item.vehicle)}"))
    with st.form("stock_car", border=False):
        asking_label = form_fields.format_currency_label("Asking price", basis)
        asking_price = _render_amount_input(asking_label, item.asking_price, 1.0)
        purchase_price = render_cost_input("Purchase price", PURCHASE_PRICE, 1.0)
        preparation = render_cost_input("Preparation", PREPARATION_COST, 0.0)
        stored_date = date.fromisoformat(item.stock_date) if item.stock_date else None
        stock_date = st.date_input(
            add_source("In stock since", STOCK_DATE),
            stored_date,
            min(stored_date or _MIN_STOCK_DATE, _MIN_STOCK_DATE),
            format="DD/MM/YYYY",
        )
        labels = terms.list_treatments()
        treatments = list(dict.fromkeys([None, *labels, item.vat]))
        vat = st.selectbox(
            add_source("VAT", "vat"),
            treatments,
            treatments.index(item.vat),
            format_func=lambda treatment: (VAT_TREATMENT_LABELS | labels).get(treatment or "", "As usual"),
            placeholder="As usual",
        )
        st.caption("A later stock list replaces only the asking price. Clear a figure to use the list's again.")
        if st.form_submit_button("Save these figures", type="primary"):
            save_edits(
                item,
                asking_price=asking_price,
                purchase_price=purchase_price,
                preparation=preparation,
                stock_date=stock_date.isoformat() if stock_date else None,
                vat=vat,
            )


@st.dialog("Merge two records of one car")
def _open_merge_dialog(item: InventoryItem, basis: PriceBasis) -> None:
    stored_items = dealer_service.get_inventory_snapshot(session.get_workspace(), item.currency).items
    candidates = {other.id: other for other in list_merge_candidates(item, stored_items)[:_MAX_MERGE_CANDIDATES]}
    st.write(widgets.escape_markdown(_describe_item(item, basis)))
    selected_id = st.selectbox(
        "is the same car as", list(candidates), None, lambda item_id: _describe_item(candidates[item_id], basis)
    )
    if st.button("Merge them", type="primary", disabled=selected_id is None) and selected_id in candidates:
        _write_and_rerun(inventory.merge_inventory_items, item, candidates[selected_id])


@st.dialog("Split into two cars?")
def _open_split_dialog(item: InventoryItem, records: tuple[InventoryItem, InventoryItem], basis: PriceBasis) -> None:
    for record in records:
        st.write(widgets.escape_markdown(_describe_item(record, basis)))
    st.caption("Changes made since the merge stay with the second.")
    if widgets.confirm_action("Split it"):
        _write_and_rerun(inventory.split_inventory_item, item)


@st.dialog("Remove this car from stock?")
def _open_remove_dialog(item: InventoryItem) -> None:
    st.write(
        widgets.escape_markdown(
            f"{item.display_identifier} {format_vehicle_name(item.vehicle)} stays in your book, as a car that has left."
        )
    )
    if widgets.confirm_action("Remove it"):
        save_edits(item, left_on=date.today().isoformat())
