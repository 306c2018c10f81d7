"""The dialogs in which the dealer chooses what a customer's sheet shows, previews it and downloads it.

Each opening of a dialog has its own `key_prefix`, so that a disclosure chosen for one sheet never carries to the next.
"""

from uuid import uuid4

import streamlit as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.markets import Market
from leafsim.presentation import customer_sheets
from leafsim.presentation.comparable_labels import format_comparable_description
from leafsim.presentation.customer_sheet_html import build_sheet_html
from leafsim.presentation.customer_sheets import MAX_SHEET_COMPARABLES, CustomerSheet, SheetOptions
from leafsim.pricing import Comparable
from leafsim.ui import draft_state, session, sign_in, widgets
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.text import normalize_key

_COLUMN_WEIGHTS = (3, 7)


def render_offer_sheet_button(appraisal_result: AppraisalResult, label: str = "Offer sheet") -> None:
    """Render the button that opens the offer sheet's preview."""
    help_text = "For the customer: the comparables, the deductions and the offer. You choose what it shows."
    is_clicked = st.button(
        label, help=help_text, icon=":material/print:", size="small", disabled=appraisal_result.offer is None
    )
    if not is_clicked or appraisal_result.offer is None:
        return
    if draft_state.needs_same_vehicle_confirmation():  # the offer would omit the previous deductions
        st.warning("Not printed. First say, above the price, whether this is the same car.")
        return
    _open_offer_dialog(appraisal_result, uuid4().hex)


def render_asking_price_sheet_button(market: Market, appraisal: Appraisal) -> None:
    """Render the button that opens the preview of the sheet that justifies the appraisal's asking price."""
    help_text = "For a buyer: the comparables' adjusted prices, beside your asking price."
    if not st.button("Price sheet", help=help_text, icon=":material/print:", disabled=not appraisal.asking_price):
        return
    appraisal_result = AppraisalResult.from_appraisal(market, appraisal)
    if appraisal_result.adjusted_range:
        _open_asking_price_dialog(appraisal_result, uuid4().hex)
    else:
        st.warning("This market has no current retail price to compare with yours.")


def download_saved_offer_sheet(saved: SavedAppraisal) -> None:
    """Start the download of the offer as it was saved. That day's comparables are not stored, so it has none."""
    dealership = session.get_workspace().get_preferences().dealership_name
    _download_sheet(
        customer_sheets.build_offer_sheet(saved, dealership, SheetOptions()), "offer", saved.appraisal.plate
    )


@st.dialog("Offer sheet", width="large", on_dismiss="rerun")
def _open_offer_dialog(appraisal_result: AppraisalResult, key_prefix: str) -> None:
    if not sign_in.is_user_authorized():
        st.rerun()
    with session.display_errors():
        workspace = session.get_workspace()
        preferences = workspace.get_preferences()
        option_column, preview_column = st.columns(_COLUMN_WEIGHTS, gap="medium")
        with option_column:
            appraisal_result = _select_offer_amount(appraisal_result, key_prefix)
            options = _select_offer_options(appraisal_result, key_prefix)
            saved = SavedAppraisal.from_result(appraisal_result, workspace.user, preferences.offer_validity_days)
            sheet = customer_sheets.build_offer_sheet(saved, preferences.dealership_name, options, appraisal_result)
            if _render_download_button("It also saves the appraisal with this offer."):
                draft_state.update_appraisal(offer_override=appraisal_result.appraisal.offer_override)
                draft_state.save_current_appraisal(appraisal_result.market)
                _download_sheet(sheet, "offer", saved.appraisal.plate)
        preview_column.html(build_sheet_html(sheet))


@st.dialog("Price sheet", width="large")
def _open_asking_price_dialog(appraisal_result: AppraisalResult, key_prefix: str) -> None:
    if not sign_in.is_user_authorized():
        st.rerun()
    with session.display_errors():
        dealership = session.get_workspace().get_preferences().dealership_name
        option_column, preview_column = st.columns(_COLUMN_WEIGHTS, gap="medium")
        with option_column:
            options = SheetOptions(
                _select_comparables(appraisal_result, key_prefix),
                st.checkbox("Retail price and likely range", True, f"{key_prefix}_retail"),
            )
            sheet = customer_sheets.build_asking_price_sheet(appraisal_result, dealership, options)
            if _render_download_button():
                _download_sheet(sheet, "price", appraisal_result.appraisal.plate)
        preview_column.html(build_sheet_html(sheet))


def _select_offer_amount(appraisal_result: AppraisalResult, key_prefix: str) -> AppraisalResult:
    """Render the choice of the maximum or the opening offer, unless the dealer has typed one, and apply it."""
    max_offer, appraisal = appraisal_result.max_offer, appraisal_result.appraisal
    if max_offer is None or appraisal.offer_override is not None:
        return appraisal_result
    format_money = appraisal_result.market.basis.format_money
    offers = {
        f"Maximum offer, {format_money(max_offer.amount)}": None,
        f"Opening offer, {format_money(max_offer.opening_amount)}": max_offer.opening_amount,
    }
    label = st.radio("Offer to print", list(offers), format_func=widgets.escape_markdown, key=f"{key_prefix}_offer")
    return AppraisalResult(appraisal_result.market, appraisal.with_offer(offers[label]), appraisal_result.result)


def _select_offer_options(appraisal_result: AppraisalResult, key_prefix: str) -> SheetOptions:
    appraisal, comparables = appraisal_result.appraisal, _select_comparables(appraisal_result, key_prefix)
    has_retail_price = appraisal_result.offered_deal is not None
    with st.container(gap="xxsmall"):
        shows_retail_price = st.checkbox(
            "Retail price and deductions", has_retail_price, f"{key_prefix}_retail", disabled=not has_retail_price
        )
        shows_preparation = st.checkbox(
            "My preparation cost", key=f"{key_prefix}_preparation", disabled=not shows_retail_price
        )
        shows_profit = st.checkbox("My profit", key=f"{key_prefix}_profit", disabled=not shows_retail_price)
        has_balance = bool(appraisal.finance_settlement or appraisal.replacement)
        shows_balance = has_balance and st.checkbox("Finance and cost to change", True, f"{key_prefix}_balance")
    return SheetOptions(comparables, shows_retail_price, shows_preparation, shows_profit, shows_balance)


def _select_comparables(appraisal_result: AppraisalResult, key_prefix: str) -> tuple[Comparable, ...]:
    """Render a checkbox for each comparable, and return the checked ones."""
    market, comparables = appraisal_result.market, customer_sheets.list_sheet_comparables(appraisal_result)
    if not comparables:
        return ()
    default_ids = {comparable.id for comparable in customer_sheets.select_default_comparables(comparables)}
    selected = []
    with st.expander("Choose the comparables", expanded=not default_ids), st.container(gap="xxsmall"):
        for comparable in comparables:
            price = market.basis.format_money(comparable.price)
            label = f"{format_comparable_description(market, comparable)} · {price}"
            badge = " :orange-badge[Private sale price]" if comparable.price_kind == SOLD else ""
            key = f"{key_prefix}_comparable_{comparable.id}"
            if st.checkbox(widgets.escape_markdown(label) + badge, comparable.id in default_ids, key):
                selected.append(comparable)
    if len(selected) > MAX_SHEET_COMPARABLES:
        st.warning(f"The sheet holds the first {MAX_SHEET_COMPARABLES} that you tick. Untick one to show another.")
    elif not selected and not default_ids:
        st.caption("No adverts of this model are among the comparables. Your sale prices show only if you tick them.")
    return tuple(selected)


def _render_download_button(help_text: str | None = None) -> bool:
    return st.button("Download PDF", help=help_text, type="primary", icon=":material/download:")


def _download_sheet(sheet: CustomerSheet, file_prefix: str, plate: str) -> None:
    from leafsim.presentation.pdf_customer_sheet import build_customer_sheet_pdf  # lazy import: keeps startup fast

    file_name = f"{file_prefix}-{normalize_key(plate or sheet.title)}.pdf"
    widgets.start_download(file_name, build_customer_sheet_pdf(sheet), "application/pdf")
