"""The My stock page: the stored inventory, stock list upload and repricing recommendations."""

from functools import partial

import streamlit as st

from leafsim.dealer.batch_pricing import generate_example_inventory
from leafsim.dealer.repricing import PRICE_GAP, InventoryReview
from leafsim.markets import Market
from leafsim.presentation import dealer_charts
from leafsim.services import dealer_service
from leafsim.storage import inventory
from leafsim.ui import data_recovery, list_upload, mot_list_check, session, theme, uploads, widgets
from leafsim.ui.inventory import item_dialogs, review_panel, upload


def render_empty_stock(market: Market) -> None:
    """Render the invitation to upload a first list."""
    lifetime = "until this page is reloaded" if session.get_workspace().is_demo else "for your next visit"
    st.write(
        f"You have no stock priced in {market.basis.currency}. Drop in your stock list to see which cars to reprice. "
        f"It is kept {lifetime}, and each new list updates it."
    )
    if not session.get_workspace().is_synthetic:
        list_upload.render_example_button(upload.INVENTORY_UPLOAD_KEY, partial(generate_example_inventory, market))


def render_review(review: InventoryReview, is_saved: bool) -> None:
    """Render any questions, the totals, the tabs and the day's actions. Items are editable only if `is_saved`."""
    if is_saved:
        item_dialogs.render_duplicate_questions(review.possible_duplicates, review.market.basis)
        mot_list_check.check_stock(review)
    if not theme.is_phone():  # on a phone the totals would fill the first viewport
        review_panel.render_inventory_totals(review)
    render_tabs(review, is_saved)
    review_panel.render_recommendations(review, is_saved)
    if theme.is_phone():
        review_panel.render_inventory_totals(review)


def render_tabs(review: InventoryReview, is_saved: bool) -> None:
    """Render the open tab: the stock table, a chart or the ageing rule."""
    table_tab, capital_tab, market_tab, ageing_tab = st.tabs(
        ["Every car", "Money tied up", "Against the market", "Ageing rule"], key="stock_tab", on_change="rerun"
    )
    if table_tab.open:
        with table_tab:
            review_panel.render_inventory_table(review, is_saved)
    if capital_tab.open:
        with capital_tab:
            widgets.render_chart(
                dealer_charts.build_capital_by_age_chart(review.capital_by_age_band, review.market.basis), "tied_up"
            )
    if market_tab.open:
        with market_tab:
            if review.table[PRICE_GAP].notna().any():
                widgets.render_chart(
                    dealer_charts.build_asking_vs_market_chart(review.table, review.market.basis), "stock_chart"
                )
            else:
                st.info("No car has both an asking price and a retail price.")
    if ageing_tab.open:
        with ageing_tab:
            review_panel.render_ageing_rule_form(review.ageing_rule)


workspace, market = session.get_workspace(), session.open_market()
snapshot = dealer_service.get_inventory_snapshot(workspace, market.basis.currency)
with st.container(horizontal=True):
    st.title("Your stock", anchor=False)
    has_upload_menu = bool(snapshot.in_stock) and not workspace.is_synthetic
    upload_key = f"upload_menu_{snapshot.version}"  # a new key closes it, so that the table moves up after an update
    upload_menu = (
        st.expander("Upload a stock list", icon=":material/upload:", width=420, key=upload_key)
        if has_upload_menu
        else None
    )
body, footer = st.container(), st.container()
downloads = footer.container(horizontal=True)
with upload_menu or (footer if snapshot.in_stock else body):
    files = uploads.render_file_uploader("Your latest stock list", upload.INVENTORY_UPLOAD_KEY)
with body:
    data_recovery.render_corrupt_row_warning(
        [*snapshot.corrupt_rows, *inventory.list_corrupt_settings(workspace.database)]
    )
    preview = upload.preview_inventory_upload(market, files, downloads) if files else None
    review = preview or dealer_service.get_inventory_review(workspace, market)
    if review.items:
        render_review(review, is_saved=preview is None)
    else:
        render_empty_stock(review.market)
with downloads:
    if review.items:
        review_panel.render_download_button(review)
    data_recovery.render_backup_buttons()
if preview is None:
    with footer:
        upload.render_last_update(market.basis)
