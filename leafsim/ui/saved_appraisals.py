"""Components of the Appraisals page: the table, details, status form and comparison of saved appraisals."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult, explain_price_difference
from leafsim.dealer.saved_appraisal import BOUGHT, LOST, OPEN, SavedAppraisal
from leafsim.markets import Market
from leafsim.markets.built_in import get_market_title
from leafsim.presentation import messages, palette
from leafsim.presentation.waterfall_charts import build_waterfall_chart
from leafsim.services import dealer_service
from leafsim.storage import appraisals
from leafsim.ui import customer_sheet, draft_state, form_fields, session, tables, widgets
from leafsim.ui.session_state import get_widget_value
from leafsim.ui.tables import ColumnSpec

_STATUS_COLOURS = {OPEN: palette.BLUE, BOUGHT: palette.GREEN}
_MAX_VISIBLE_ROWS = 6  # keeps the selected row's details in the viewport
_ROW_HEIGHT = 33


def render_appraisal_table(saved_appraisals: list[SavedAppraisal], current_prices: list[float | None]) -> list[int]:
    """Render the table, and return the indices of the selected rows."""
    table = pd.DataFrame(
        {
            "plate": [saved.appraisal.plate for saved in saved_appraisals],
            "car": [saved.title for saved in saved_appraisals],
            "status": [saved.effective_status for saved in saved_appraisals],
            "offer": pd.Series([saved.offer for saved in saved_appraisals], dtype=float),
            "then": pd.Series([saved.adjusted_price for saved in saved_appraisals], dtype=float),
            "now": pd.Series(current_prices, dtype=float),
            "saved": pd.to_datetime([saved.saved_on for saved in saved_appraisals]),
            "who": [saved.author_email for saved in saved_appraisals],
            "currency": [saved.currency for saved in saved_appraisals],
        }
    )
    has_mixed_currencies = table["currency"].nunique() > 1
    format_money = tables.COUNT_FORMATTER if has_mixed_currencies else saved_appraisals[0].basis.format_money
    columns = {
        "plate": ColumnSpec("Plate"),
        "car": ColumnSpec("Car"),
        "status": ColumnSpec("Status", colours=_STATUS_COLOURS),
        "offer": ColumnSpec("Offer", format_money),
        "then": ColumnSpec("Retail price then", format_money),
        "now": ColumnSpec("Retail price now", format_money),
        "saved": ColumnSpec("Appraised", tables.DATE_FORMATTER),
        "who": ColumnSpec("By"),
    }
    if has_mixed_currencies:
        columns["currency"] = ColumnSpec("Currency")
    return st.dataframe(
        tables.build_styled_table(table, columns),
        key=f"appraisals_{hash(tuple(saved.id for saved in saved_appraisals))}",  # resets the selection with the rows
        alt="Your saved appraisals, the newest first.",
        on_select="rerun",
        selection_mode="multi-row",
        hide_index=True,
        row_height=_ROW_HEIGHT,
        placeholder=tables.MISSING_PLACEHOLDER,
        height=_ROW_HEIGHT * (min(len(saved_appraisals), _MAX_VISIBLE_ROWS) + 1) + 3,
    ).selection.rows


def render_appraisal_details(saved: SavedAppraisal, current_price: float | None, selected_market: Market) -> None:
    """Render the saved and current prices of `saved`, its status form and its actions."""
    market = dealer_service.resolve_appraisal_market(session.get_workspace(), saved, selected_market)
    with st.container(border=True, gap="xsmall"):
        st.subheader(
            widgets.escape_markdown(" · ".join(filter(None, [saved.appraisal.plate, saved.title]))), anchor=False
        )
        author_suffix = f" by {saved.author_email}" if saved.author_email else ""
        widgets.render_caption(messages.format_vehicle_specs(saved.appraisal.vehicle, saved.unit))
        widgets.render_caption(
            f"Appraised on {messages.format_iso_date(saved.saved_on)}{author_suffix}, "
            f"in “{get_market_title(saved.market_name)}”."
        )
        _render_saved_prices(saved, current_price)
        if market is None or market.name != saved.market_name:
            fallback_note = f" The price now is from “{market.title}”." if market else ""
            widgets.render_caption(f"That market is no longer here.{fallback_note}")
        elif market.name != selected_market.name:
            widgets.render_caption(
                f"The price now is also from “{market.title}”, and not from “{selected_market.title}”."
            )
        _render_status_form(saved)
        with st.container(horizontal=True, gap="xsmall"):
            if market and st.button("Open at today's price", key=f"open_{saved.id}", size="small"):
                draft_state.open_saved_appraisal(market, saved)
            has_offer = saved.offer is not None
            if has_offer and st.button(
                "Offer sheet", key=f"sheet_{saved.id}", icon=":material/download:", size="small"
            ):
                customer_sheet.download_saved_offer_sheet(saved)
            if st.button("Delete", key=f"delete_{saved.id}", size="small"):
                _open_delete_dialog(saved)


def render_appraisal_comparison(first: SavedAppraisal, second: SavedAppraisal, selected_market: Market) -> None:
    """Render the Shapley decomposition of the difference between two appraisals' current prices."""
    market = dealer_service.resolve_appraisal_market(session.get_workspace(), second, selected_market)
    if market is None or first.currency != second.currency:
        st.info("The steps between two cars need a market in the currency of both.")
        return
    results = [
        AppraisalResult.from_appraisal(market, replace(saved.current_appraisal, excluded_comparable_ids=()))
        for saved in (first, second)
    ]
    if not all(result.adjusted_range for result in results):
        st.info(
            widgets.escape_markdown(
                f"“{market.title}” has no price today for one of these, so there are no steps to show."
            )
        )
        return
    names = first.appraisal.plate or first.title, second.appraisal.plate or second.title
    subtitle = f"SHAP values: what each difference is worth, at today's prices in “{market.title}”"
    chart = build_waterfall_chart(
        explain_price_difference(results[0], results[1], names), market.basis, "From one car to the other", subtitle
    )
    widgets.render_chart(chart, "between")


def _render_saved_prices(saved: SavedAppraisal, current_price: float | None) -> None:
    basis, format_money = saved.basis, saved.basis.format_money
    lines = []
    if saved.estimate is not None and saved.low is not None and saved.high is not None:
        date_text = (
            "then"
            if saved.priced_on in (None, saved.saved_on)
            else f"on {messages.format_iso_date(saved.priced_on or '')}"
        )
        range_text = (
            f"likely {format_money(saved.low)} to {format_money(saved.high)}, {saved.confidence.lower()} confidence"
        )
        lines.append(f"Retail price {date_text}: {format_money(saved.estimate)} ({range_text})")
    lines += [f"{name}: {format_money(amount, signed=True)}" for name, amount in saved.appraisal.adjustments]
    if lines:
        st.markdown("  \n".join(map(widgets.escape_markdown, lines)))
    if saved.adjusted_price is not None and current_price is not None:
        change = (
            format_money(current_price - saved.adjusted_price, signed=True)
            if current_price != saved.adjusted_price
            else "no change"
        )
        label = "With your adjustments" if saved.appraisal.adjustments else "Retail price"
        widgets.render_headline(
            f"{label}: {format_money(saved.adjusted_price)} then, {format_money(current_price)} now ({change})"
        )
    if saved.offer is not None:
        offer = messages.format_offer(saved.offer, saved.appraisal.vat_treatment, basis)
        widgets.render_headline(f"Offer: {offer}, valid until {messages.format_iso_date(saved.expires_on)}")


def _render_status_form(saved: SavedAppraisal) -> None:
    """Render the status controls. They pass the displayed version of `saved`, for optimistic locking."""
    if saved.status != OPEN:
        price_suffix = "" if saved.price_paid is None else f" for {saved.basis.format_money(saved.price_paid)}"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.success(
                widgets.escape_markdown(
                    f"{saved.status}{price_suffix} on {messages.format_iso_date(saved.decided_on or '')}."
                )
            )
            if st.button("Reopen", key=f"reopen_{saved.id}"):
                _open_reopen_dialog(saved)
        return
    price_key = f"paid_{saved.version}"
    with st.form(f"outcome_{saved.id}", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        offer = None if saved.offer is None else float(min(saved.offer, form_fields.AMOUNT_INPUT_OPTIONS["max_value"]))
        st.number_input(
            form_fields.format_currency_label("Paid", saved.basis),
            0.0,
            value=offer,
            key=price_key,
            width=160,
            **form_fields.AMOUNT_INPUT_OPTIONS,
        )
        st.form_submit_button(
            "Bought", type="primary", on_click=lambda: _set_appraisal_status(saved, BOUGHT, get_widget_value(price_key))
        )
        st.form_submit_button("Lost", on_click=_set_appraisal_status, args=[saved, LOST])


def _set_appraisal_status(saved: SavedAppraisal, status: str, price_paid: float | None = None) -> None:
    with session.display_errors():
        appraisals.set_appraisal_status(session.get_workspace().database, saved, status, price_paid)
        if status == BOUGHT:
            st.toast(
                widgets.escape_markdown(f"The {saved.title} is marked as bought. See My stock."),
                icon=":material/check:",
            )


@st.dialog("Reopen this appraisal?")
def _open_reopen_dialog(saved: SavedAppraisal) -> None:
    stock_note = (
        " It leaves your stock, unless a stock list has shown it or it has already gone."
        if saved.status == BOUGHT
        else ""
    )
    st.write(
        widgets.escape_markdown(f"The {saved.title} will no longer be marked as {saved.status.lower()}.{stock_note}")
    )
    if widgets.confirm_action("Reopen it"):
        with session.display_errors():
            appraisals.set_appraisal_status(session.get_workspace().database, saved, OPEN)
            st.rerun()


@st.dialog("Delete this appraisal?")
def _open_delete_dialog(saved: SavedAppraisal) -> None:
    stock_note = " The car stays in your stock." if saved.status == BOUGHT else ""
    st.write(
        widgets.escape_markdown(
            f"The appraisal of the {saved.title} {saved.appraisal.plate} will be deleted permanently.{stock_note}"
        )
    )
    if widgets.confirm_action("Delete permanently"):
        with session.display_errors():
            appraisals.delete_appraisal(session.get_workspace().database, saved)
            st.rerun()
