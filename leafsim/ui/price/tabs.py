"""The dealer's tabs of the price page: price position, adjustments, sensitivity and sharing."""

from dataclasses import replace

import streamlit as st

from leafsim.dealer.appraisal import MAX_AMOUNT, MAX_REASON_LENGTH, Adjustment
from leafsim.dealer.appraisal_result import ABOVE, BELOW, FAIR, WELL_ABOVE, WELL_BELOW, AppraisalResult
from leafsim.errors import LeafSimError
from leafsim.presentation import dealer_charts
from leafsim.ui import customer_sheet, draft_state, form_fields, session, widgets
from leafsim.ui.session_state import AdjustmentRows, get_session_state, get_widget_value, set_widget_value
from leafsim.vehicles.schema import MILEAGE, YEAR, select_present_columns

_VERDICT_TEXT_COLOURS = {WELL_BELOW: "blue", BELOW: "blue", FAIR: "green", ABOVE: "orange", WELL_ABOVE: "red"}


_MAX_DEALERSHIP_NAME_LENGTH = 80


def render_adjustments_tab(appraisal_result: AppraisalResult) -> None:
    """Render the form that adds an adjustment, and the list of current adjustments."""
    basis = appraisal_result.market.basis
    input_column, summary_column = st.columns(2, gap="medium")
    with input_column, st.form("adjustment_form", border=False):
        st.caption("Add or deduct for history, damage or extras. Adjustments change the offer and print on its sheet.")
        st.text_input("Reason", max_chars=MAX_REASON_LENGTH, placeholder="Full service history", key="adjustment_name")
        label = form_fields.format_currency_label("Amount, negative for a deduction", basis)
        st.number_input(
            label, -float(MAX_AMOUNT), value=None, key="adjustment_amount", **form_fields.AMOUNT_INPUT_OPTIONS
        )
        st.form_submit_button("Add adjustment", on_click=_handle_adjustment_submit, args=[appraisal_result])
        state = get_session_state()
        error_message, state.adjustment_error = state.adjustment_error, ""
        if error_message:
            st.error(widgets.escape_markdown(error_message))
    with summary_column:
        st.write(widgets.escape_markdown(f"Retail price: {basis.format_money(appraisal_result.valuation.estimate)}"))
        for adjustment in _get_displayed_adjustments(appraisal_result.appraisal.adjustments):
            _render_adjustment_row(adjustment, adjustment in appraisal_result.appraisal.adjustments, appraisal_result)
        if appraisal_result.appraisal.adjustments:
            widgets.render_headline(f"Your price: {appraisal_result.adjusted_price_text}")


def render_asking_price_tab(appraisal_result: AppraisalResult) -> None:
    """Render the asking price input with its verdict and chart."""
    price_range, basis = appraisal_result.adjusted_range, appraisal_result.market.basis
    if not price_range:
        st.info(
            form_fields.OUTDATED_MARKET_MESSAGE
            if appraisal_result.valuation.outdated
            else "Your deductions come to more than the price."
        )
        return
    asking_price, verdict = appraisal_result.appraisal.asking_price, appraisal_result.verdict
    input_column, chart_column = st.columns([1, 2], gap="medium")
    with input_column:
        st.number_input(
            form_fields.format_currency_label("Asking price", basis),
            1.0,
            value=None,
            placeholder="Type your price",
            **form_fields.AMOUNT_INPUT_OPTIONS,
            **form_fields.bind_widget(
                "asking", asking_price, lambda value: draft_state.update_appraisal(asking_price=value)
            ),
        )
        if not asking_price or not verdict:
            st.caption("Enter your asking price to see its position in the market.")
            return
        st.markdown(
            f"### :{_VERDICT_TEXT_COLOURS[verdict]}[{verdict}]: {asking_price / price_range.price:.0%} of retail",
            anchors=False,
        )
        st.write(widgets.escape_markdown(_format_price_position(appraisal_result, asking_price, price_range.price)))
        customer_sheet.render_asking_price_sheet_button(appraisal_result.market, appraisal_result.appraisal)
    with chart_column:
        widgets.render_chart(
            dealer_charts.build_asking_price_chart(appraisal_result, price_range, asking_price), "asking_chart"
        )


def render_share_tab(appraisal_result: AppraisalResult) -> None:
    """Render the shareable URL, and the input of the dealership name that the PDFs print."""
    st.caption("A link for a colleague. It shows the retail price and your adjustments, but no costs, profit or offer.")
    st.code(
        draft_state.build_share_url(appraisal_result.market, appraisal_result.appraisal), language=None, wrap_lines=True
    )
    name_binding = form_fields.bind_widget(
        "dealership",
        session.get_workspace().get_preferences().dealership_name,
        lambda value: session.update_preferences(dealership_name=value),
    )
    st.text_input(
        "Dealership name, to print on the offer sheet and the valuation",
        max_chars=_MAX_DEALERSHIP_NAME_LENGTH,
        width=420,
        **name_binding,
    )


def render_sensitivity_tab(appraisal_result: AppraisalResult) -> None:
    """Render the price as a function of mileage and of year."""
    attributes = select_present_columns((MILEAGE, YEAR), appraisal_result.valuation.entered)
    for column, name in zip(st.columns(len(attributes), gap="medium"), attributes, strict=True):
        with column:
            widgets.render_chart(dealer_charts.build_sensitivity_chart(appraisal_result, name), f"what_if_{name}")


def _get_displayed_adjustments(adjustments: tuple[Adjustment, ...]) -> tuple[Adjustment, ...]:
    """Return the rows to display. Removed adjustments stay until one is added or the draft changes."""
    token, state = draft_state.get_draft().token, get_session_state()
    rows = state.adjustment_rows
    if rows is None or rows.token != token or not set(adjustments) <= set(rows.adjustments):
        rows = state.adjustment_rows = AdjustmentRows(token, adjustments)
    return rows.adjustments


def _render_adjustment_row(adjustment: Adjustment, is_active: bool, appraisal_result: AppraisalResult) -> None:
    text = widgets.escape_markdown(
        f"{adjustment.name}: {appraisal_result.market.basis.format_money(adjustment.amount, signed=True)}"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(text if is_active else f":gray[~~{text}~~]", width="stretch")
        st.button(
            "Remove" if is_active else "Removed",
            key=f"remove_{adjustment}",
            on_click=draft_state.transform_appraisal,
            args=[lambda current: current.drop_adjustment(adjustment)],
            disabled=not is_active,
            size="small",
        )


def _handle_adjustment_submit(appraisal_result: AppraisalResult) -> None:
    name, amount = get_widget_value("adjustment_name"), get_widget_value("adjustment_amount")
    if not name and amount is None and draft_state.get_current_appraisal().adjustments:
        return  # the first click of a double click has already cleared the form
    try:
        draft_state.transform_appraisal(
            lambda current: replace(appraisal_result, appraisal=current).with_adjustment(name, amount or 0)
        )
    except LeafSimError as error:
        get_session_state().adjustment_error = str(error)
        return
    set_widget_value("adjustment_name", "")
    set_widget_value("adjustment_amount", None)


def _format_price_position(appraisal_result: AppraisalResult, asking_price: float, market_price: float) -> str:
    basis = appraisal_result.market.basis
    direction = "over" if asking_price > market_price else "under"
    sentence = f"That is {basis.format_money(abs(asking_price - market_price))} {direction} the retail price"
    if appraisal_result.appraisal.adjustments:
        sentence += " with your adjustments"
    comparable_prices = appraisal_result.comparable_prices
    cheaper_count = sum(price < asking_price for price in comparable_prices)
    return f"{sentence}, and dearer than {cheaper_count} of the {len(comparable_prices)} comparables."
