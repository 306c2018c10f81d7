"""The Data page's three uploads, which all join the dealer's market: sales, stock and another seller's adverts."""

import streamlit as st

from leafsim.ingest import RawTable, UploadedFile
from leafsim.presentation.advert_messages import format_dealer_level
from leafsim.presentation.messages import SALES_CSV_TEMPLATE
from leafsim.services import dealer_service
from leafsim.ui import advert_import, import_wizard, session, uploads, widgets
from leafsim.ui.advert_import import ADVERT_UPLOAD_KEY
from leafsim.ui.import_wizard import SALES_UPLOAD_KEY
from leafsim.ui.inventory import upload as inventory_upload
from leafsim.ui.session_state import set_widget_value
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.formatting import pluralize

_SALES, _STOCK, _ADVERTS = _FILE_KINDS = ("My sales", "My stock", "Another seller's adverts")
_FILE_KIND_KEY = "data_file_kind"


def render_upload_section() -> None:
    """Render the choice of a file's kind, and that kind's upload."""
    file_kind = st.radio(
        "What are you adding?", _FILE_KINDS, horizontal=True, key=_FILE_KIND_KEY, persist_state="session"
    )
    if session.get_workspace().is_busy:
        return
    with session.display_errors():
        {_SALES: _render_sales_upload, _STOCK: _render_stock_upload, _ADVERTS: _render_advert_upload}[file_kind]()


def render_market_summary() -> None:
    """Render the dealer's price level and the other sellers in their market."""
    workspace = session.get_workspace()
    entry = workspace.find_dealer_market()
    if entry is None:
        return
    with session.display_errors():
        market = session.open_market(entry.name)
        if level_text := format_dealer_level(market):
            st.write(widgets.escape_markdown(level_text))
        advert_import.render_seller_table(market)


def _render_sales_upload() -> None:
    st.caption("Upload your sales export as it is. Each car needs a price, a make or model, and a year or mileage.")
    files = uploads.render_file_uploader("Your sales files", SALES_UPLOAD_KEY)
    if not files:
        import_wizard.render_training_result()
        st.download_button(
            "Download a template",
            SALES_CSV_TEMPLATE,
            "sales-template.csv",
            "text/csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )
        return
    raw_tables = _render_file_preview(files, SALES_UPLOAD_KEY, "sales")
    destination = import_wizard.select_target_market(raw_tables)
    advert_market = destination if destination and destination.has_only_adverts else None
    target = None if advert_market else destination
    preview = import_wizard.render_import_options(raw_tables, target)
    if not preview:
        return
    if preview.sales.basis.price_kind == ADVERTISED and not (target and target.basis.price_kind == ADVERTISED):
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.write("These look like asking prices: nothing in the file shows that its cars sold.")
            st.button("Add as another seller's adverts", on_click=_move_to_adverts, args=[files])
    st.header("Import", anchor=False)
    import_wizard.render_training_form(raw_tables, preview, target, advert_market)


def _render_stock_upload() -> None:
    st.caption("Your asking prices become comparables, and set your price level until you add sales.")
    files = uploads.render_file_uploader("Your latest stock list", inventory_upload.INVENTORY_UPLOAD_KEY)
    market = session.open_market()
    body, downloads = st.container(), st.container(horizontal=True)
    with body:
        if files and inventory_upload.preview_inventory_upload(market, files, downloads):
            return
        items = dealer_service.get_inventory_snapshot(session.get_workspace(), market.basis.currency).in_stock
        if items:
            label = f"See the {pluralize(len(items), 'car')} in stock"
            st.page_link("pages/stock.py", label=label, icon=":material/arrow_forward:")


def _render_advert_upload() -> None:
    st.caption("Everything that a seller has for sale. Add a newer file each week to see their price cuts.")
    files = uploads.render_file_uploader("The seller's adverts", ADVERT_UPLOAD_KEY)
    if files:
        advert_import.render_advert_form(_render_file_preview(files, ADVERT_UPLOAD_KEY, "stock"))
    else:
        import_wizard.render_training_result()


def _render_file_preview(files: list[UploadedFile], upload_key: str, purpose: str) -> list[RawTable]:
    """Render the first rows of `files`, and return their tables."""
    st.button("Start again", on_click=uploads.store_uploads, args=[upload_key, [], True], size="small")
    st.header("Check the columns", anchor=False)
    raw_tables = uploads.load_uploaded_tables(files, upload_key, purpose)
    uploads.render_table_preview(raw_tables)
    return raw_tables


def _move_to_adverts(files: list[UploadedFile]) -> None:
    uploads.store_uploads(SALES_UPLOAD_KEY, [], clear_uploader=True)
    uploads.store_uploads(ADVERT_UPLOAD_KEY, files, clear_uploader=True)
    set_widget_value(_FILE_KIND_KEY, _ADVERTS)
