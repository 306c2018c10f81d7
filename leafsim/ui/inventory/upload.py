"""Stock list upload: preview the diff against the database, and apply it. Removals need the user's confirmation."""

from itertools import chain

import pandas as pd
import streamlit as st

from leafsim.cache import IdentityKey
from leafsim.dealer import inventory_diff
from leafsim.dealer.batch_pricing import PricedInventory
from leafsim.dealer.inventory import InventoryItem, build_inventory_items
from leafsim.dealer.inventory_diff import InventoryChange
from leafsim.dealer.repricing import InventoryReview
from leafsim.errors import LeafSimError
from leafsim.ingest import UploadedFile
from leafsim.markets import Market
from leafsim.presentation import messages, palette
from leafsim.server import streamlit_compat
from leafsim.services import dealer_service
from leafsim.services.dealer_service import PendingInventoryUpdate
from leafsim.storage import inventory
from leafsim.ui import list_upload, session, tables, uploads, widgets
from leafsim.ui.session_state import AcceptedInventory, get_session_state
from leafsim.ui.tables import ColumnSpec
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import pluralize

INVENTORY_UPLOAD_KEY = "stock_files"
_CHANGE_LABELS = {inventory_diff.ADDED: "Added", inventory_diff.REMOVED: "Removed", inventory_diff.REPRICED: "Repriced"}
_CHANGE_COLOURS = {
    _CHANGE_LABELS[inventory_diff.ADDED]: palette.GREEN,
    _CHANGE_LABELS[inventory_diff.REMOVED]: palette.GREY,
    _CHANGE_LABELS[inventory_diff.REPRICED]: palette.AMBER,
} | dict.fromkeys(chain(*inventory_diff.COST_CHANGE_TYPES.values()), palette.BLUE)


def preview_inventory_upload(
    market: Market, files: list[UploadedFile], downloads: streamlit_compat.Container
) -> InventoryReview | None:
    """Return the review as it would be after applying `files`, or None if the stored inventory should be shown.

    The buttons that download the priced list are rendered in `downloads`.
    """
    accepted = get_session_state().uploads[INVENTORY_UPLOAD_KEY].accepted_inventory
    if accepted and accepted.market_version != market.version:
        # The list is already stored. Parsed for another market version, it would be mistaken for a new list.
        list_upload.discard_upload(INVENTORY_UPLOAD_KEY)
        return None
    try:
        priced_inventory = list_upload.price_uploaded_list(market, files, INVENTORY_UPLOAD_KEY)
        return (
            _preview_inventory_diff(priced_inventory, list_upload.is_example_upload(files), downloads)
            if priced_inventory
            else None
        )
    except LeafSimError as error:
        st.error(widgets.escape_markdown(f"{error} Your stock is unchanged."))
        st.button("Dismiss this list", on_click=list_upload.discard_upload, args=[INVENTORY_UPLOAD_KEY])
        return None


def _preview_inventory_diff(
    priced_inventory: PricedInventory, is_example: bool, downloads: streamlit_compat.Container
) -> InventoryReview | None:
    """Render the diff and return the resulting review, or None once the list is stored.

    A first import with no ambiguity is applied without confirmation. An example list is never stored.
    """
    workspace, market = session.get_workspace(), priced_inventory.market
    with downloads:
        list_upload.render_download_buttons(priced_inventory, "priced-stock")
    for note in priced_inventory.imported.notes:
        widgets.render_caption(note)
    if is_example:
        lifetime = "until this page is reloaded" if workspace.is_demo else "for your next visit"
        st.info(f"These made-up cars are not kept. Drop in your own list, and it is kept {lifetime}.")
        return dealer_service.build_inventory_review(workspace, market, build_inventory_items(priced_inventory))
    if _is_accepted(priced_inventory):
        return None

    cache_key = (IdentityKey(priced_inventory), inventory.get_inventory_version(workspace.database))
    pending_update = uploads.get_or_compute(
        f"{INVENTORY_UPLOAD_KEY}.proposal",
        cache_key,
        lambda: dealer_service.prepare_inventory_update(workspace, priced_inventory),
    )
    if pending_update.is_first_import and not priced_inventory.imported.ambiguity:
        _apply_pending_update(priced_inventory, pending_update)
        if _is_accepted(priced_inventory):
            st.rerun()
    _render_update_prompt(priced_inventory, pending_update)
    return dealer_service.build_inventory_review(workspace, market, pending_update.diff.resulting_items)


def render_last_update(basis: PriceBasis) -> None:
    """Render the most recent stock list import in the currency of `basis`, with its changes."""
    for inventory_import in inventory.list_inventory_imports(session.get_workspace().database, basis.currency, limit=1):
        author_suffix = f" by {inventory_import.user}" if inventory_import.user else ""
        title = (
            f"Updated on {messages.format_iso_date(inventory_import.imported_on)}{author_suffix} "
            f"from {inventory_import.file_name}: {inventory_import.summary}"
        )
        expander = st.expander(widgets.escape_markdown(title), key="last_update", on_change="rerun")
        if expander.open:
            with expander:
                _render_inventory_changes(inventory_import.changes, basis)
                if st.button("Clear my stock", size="small"):
                    _open_clear_dialog(basis, inventory.get_inventory_version(session.get_workspace().database))


@st.dialog("Clear my stock?")
def _open_clear_dialog(basis: PriceBasis, version: str) -> None:
    st.write("Every car will be marked as having left. They stay in your book, and a new list can bring them back.")
    if widgets.confirm_action("Clear it"):
        with session.display_errors():
            dealer_service.clear_inventory(session.get_workspace(), basis.currency, version)
            list_upload.discard_upload(INVENTORY_UPLOAD_KEY)
            st.rerun()


def _is_accepted(priced_inventory: PricedInventory) -> bool:
    """Return whether the database already has this list, as it is now parsed."""
    accepted = get_session_state().uploads[INVENTORY_UPLOAD_KEY].accepted_inventory
    return accepted is not None and accepted.vehicles == _get_uploaded_items(priced_inventory)


def _get_uploaded_items(priced_inventory: PricedInventory) -> list[InventoryItem]:
    return uploads.get_or_compute(
        f"{INVENTORY_UPLOAD_KEY}.as read",
        IdentityKey(priced_inventory),
        lambda: build_inventory_items(priced_inventory),
    )


def _render_update_prompt(priced_inventory: PricedInventory, pending_update: PendingInventoryUpdate) -> None:
    diff = pending_update.diff
    with st.container(border=True):
        summary = inventory_diff.summarize_inventory_changes(diff.changes)
        st.markdown(f":orange-badge[Not saved yet] **{widgets.escape_markdown(summary)}**")
        with st.container(horizontal=True):
            st.button(
                "Update my stock",
                type="primary",
                on_click=_apply_pending_update,
                args=[priced_inventory, pending_update],
            )
            if diff.missing_items:
                label = f"Update, but keep the {pluralize(len(diff.missing_items), 'car')} not on this list"
                st.button(label, on_click=_apply_pending_update, args=[priced_inventory, pending_update, True])
            st.button("Cancel", on_click=list_upload.discard_upload, args=[INVENTORY_UPLOAD_KEY])
        _render_inventory_changes(diff.changes, priced_inventory.market.basis)


def _apply_pending_update(
    priced_inventory: PricedInventory, pending_update: PendingInventoryUpdate, retain_missing: bool = False
) -> None:
    upload = get_session_state().uploads[INVENTORY_UPLOAD_KEY]
    if upload.accepted_inventory and upload.accepted_inventory.pending_update is pending_update:
        return  # already applied by the first click of a double click
    with session.display_errors():
        dealer_service.apply_inventory_update(session.get_workspace(), pending_update, retain_missing)
        upload.accepted_inventory = AcceptedInventory(
            pending_update, _get_uploaded_items(priced_inventory), priced_inventory.market.version
        )
        uploads.reset_uploader(INVENTORY_UPLOAD_KEY)


def _render_inventory_changes(changes: list[InventoryChange], basis: PriceBasis) -> None:
    if not changes:
        return
    table = (
        pd.DataFrame(changes)
        .astype({"old_price": float, "new_price": float})
        .sort_values("change_type", ascending=False)
        .replace({"change_type": _CHANGE_LABELS})
    )
    columns = {
        "change_type": ColumnSpec("What happened", colours=_CHANGE_COLOURS),
        "identifier": ColumnSpec("Plate or number"),
        "vehicle_name": ColumnSpec("Car"),
        "old_price": ColumnSpec("In the book", basis.format_money),
        "new_price": ColumnSpec("On the list", basis.format_money),
    }
    tables.render_table(table, columns, "The cars that were added, removed or repriced, or whose cost changed.")
