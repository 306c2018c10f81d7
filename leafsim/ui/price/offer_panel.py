"""Offer components: the amount, condition and save controls, and the "What should I pay?" tab."""

from dataclasses import replace
from datetime import date

import pandas as pd
import streamlit as st

from leafsim.dealer.appraisal import CONDITION_LABELS, CONDITIONS, MAX_PLATE_LENGTH
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.offer import PLUS_VAT, VAT_TREATMENT_LABELS, MaxOffer, OfferConstraint
from leafsim.presentation import messages
from leafsim.pricing import Valuation
from leafsim.ui import draft_state, form_fields, preferences, session, widgets
from leafsim.ui.price import part_exchange
from leafsim.vehicles.basis import SOLD


def render_offer_heading(appraisal_result: AppraisalResult) -> None:
    """Render the offer amount, in red if it exceeds the maximum offer."""
    appraisal, deal = appraisal_result.appraisal, appraisal_result.offered_deal
    if deal is None:
        st.header("No offer", anchor=False)
        return
    title = "Maximum bid" if appraisal.buyer_fee else "Maximum offer"
    if appraisal.offer_override is not None:
        title = "Your offer"
    amount = widgets.escape_markdown(
        messages.format_offer(deal.purchase_price, deal.vat_treatment, appraisal_result.market.basis)
    )
    exceeds_max_offer = appraisal_result.max_offer is None or deal.purchase_price > appraisal_result.max_offer.amount
    st.header(f"{title} :{'red' if exceeds_max_offer else 'blue'}[{amount}]", anchor=False)


def render_deal_summary(appraisal_result: AppraisalResult) -> None:
    """Render the opening offer, the profit and the constraint that applied, or the reason that there is no offer."""
    basis, appraisal, deal = appraisal_result.market.basis, appraisal_result.appraisal, appraisal_result.offered_deal
    if deal is None:
        reason = (
            "No offer covers your costs, profit and risk"
            if appraisal_result.expected_sale_price is not None
            else "It needs a selling price"
        )
        st.caption(f"{reason}. See “What should I pay?”")
        return
    max_offer, resale_range = appraisal_result.max_offer, appraisal_result.resale_range
    sale_text = "retail" if appraisal.sale_price_override is None else basis.format_money(deal.sale_price)
    is_max_offer = appraisal.offer_override is None
    offer_text = "the maximum" if is_max_offer else "this offer"
    summary = f"At {offer_text}, you {messages.format_profit_or_loss(deal, basis)} if it sells at {sale_text}"
    if max_offer and resale_range and is_max_offer and max_offer.constraint is OfferConstraint.BREAK_EVEN:
        summary += f", and break even at {basis.format_money(resale_range.low)}."
    elif is_max_offer:
        summary += ". That is your target profit."
    elif resale_range:
        low_deal = appraisal_result.build_deal(resale_range.low, deal.purchase_price)
        summary += f", and {messages.format_profit_or_loss(low_deal, basis)} at the bottom of the range."
    else:
        summary += "."
    if max_offer and is_max_offer and not appraisal.buyer_fee:
        summary = f"Open at {basis.format_money(max_offer.opening_amount)}. {summary}"
    if appraisal.sale_price_override is None and appraisal_result.valuation.on not in (None, date.today()):
        summary = f"This offer is not based on today's price. {summary}"
    widgets.render_caption(summary)


def render_condition_selector(appraisal_result: AppraisalResult) -> None:
    """Render the condition control, which applies the dealer's default adjustment for the selected condition."""

    def handle_condition_change(condition: str | None) -> None:
        if condition is None:
            return  # a second click deselects; ignore it so that a double click does not undo the first
        rule = session.get_workspace().get_preferences().get_condition_rule(condition)
        with session.display_errors():
            draft_state.transform_appraisal(
                lambda current: replace(appraisal_result, appraisal=current).with_condition(condition, rule)
            )

    st.segmented_control(
        "Condition",
        CONDITIONS,
        format_func=CONDITION_LABELS.__getitem__,
        label_visibility="collapsed",
        width="stretch",
        **form_fields.bind_widget("condition", appraisal_result.appraisal.condition or None, handle_condition_change),
    )


def render_save_controls(appraisal_result: AppraisalResult) -> None:
    """Render the plate input and the Save button. Call inside a horizontal container."""
    st.text_input(
        "Plate",
        max_chars=MAX_PLATE_LENGTH,
        placeholder="Plate",
        label_visibility="collapsed",
        **form_fields.bind_widget("plate", appraisal_result.appraisal.plate, draft_state.set_plate),
    )
    # Save in the script body, not a callback, so that the callbacks of edited fields have already run.
    is_saved = draft_state.is_draft_saved()
    is_clicked = st.button("Saved ✓" if is_saved else "Save", key="save", type="secondary" if is_saved else "primary")
    if is_clicked and draft_state.save_current_appraisal(appraisal_result.market):
        st.rerun()


def render_offer_tab(appraisal_result: AppraisalResult) -> None:
    """Render the selling price and deal inputs beside the breakdown of the maximum offer."""
    input_column, breakdown_column = st.columns(2, gap="medium")
    with input_column:
        _render_selling_price_input(appraisal_result)
        _render_deal_terms_inputs(appraisal_result)
    with breakdown_column:
        _render_deal_breakdown(appraisal_result)
    if not appraisal_result.appraisal.buyer_fee:
        part_exchange.render_part_exchange(appraisal_result)
    preferences.render_offer_preferences(appraisal_result.market.basis)


def _render_selling_price_input(appraisal_result: AppraisalResult) -> None:
    basis, price_range, selling_price = (
        appraisal_result.market.basis,
        appraisal_result.adjusted_range,
        appraisal_result.expected_sale_price,
    )
    st.number_input(
        form_fields.format_currency_label("Expected selling price", basis),
        0.0,
        value=None,
        placeholder="Type your own figure",
        **form_fields.AMOUNT_INPUT_OPTIONS,
        **form_fields.bind_widget(
            "selling",
            None if selling_price is None else float(min(selling_price, form_fields.AMOUNT_INPUT_OPTIONS["max_value"])),
            _set_selling_price,
        ),
    )
    if appraisal_result.appraisal.sale_price_override is not None and price_range:
        reset_label = f"Use the retail price, {basis.format_money(price_range.price)}"
        st.button(widgets.escape_markdown(reset_label), on_click=_set_selling_price, args=[None], type="tertiary")
    if price_range and selling_price and selling_price > price_range.high:
        st.warning(
            widgets.escape_markdown(
                f"That is above the likely range, which ends at {basis.format_money(price_range.high)}."
            )
        )
    if price_range and basis.price_kind != SOLD:
        st.caption("This market's prices are adverts. Allow for any discount that you expect to give.")
    if isinstance(appraisal_result.result, Valuation) and appraisal_result.result.outdated:
        st.caption("This market's prices are too old to base an offer on. Type what you expect it to sell for.")


def _set_selling_price(selling_price: float | None) -> None:
    draft_state.transform_appraisal(lambda current: current.with_sale_price(selling_price))


def _render_deal_terms_inputs(appraisal_result: AppraisalResult) -> None:
    basis, appraisal = appraisal_result.market.basis, appraisal_result.appraisal
    with st.container(horizontal=True):
        st.number_input(
            form_fields.format_currency_label("Preparation", basis),
            0.0,
            **form_fields.AMOUNT_INPUT_OPTIONS,
            **form_fields.bind_widget(
                "preparation",
                appraisal.effective_terms.preparation_cost,
                lambda cost: draft_state.update_appraisal(preparation_cost_override=cost),
            ),
        )
        st.number_input(
            form_fields.format_currency_label("Target profit", basis),
            0.0,
            **form_fields.AMOUNT_INPUT_OPTIONS,
            **form_fields.bind_widget(
                "profit",
                appraisal_result.target_profit,
                lambda profit: draft_state.update_appraisal(target_profit_override=profit),
            ),
        )
    labels = dict(appraisal.terms.list_treatments())
    labels.setdefault(appraisal.vat_treatment, VAT_TREATMENT_LABELS[appraisal.vat_treatment])  # a stored choice
    st.selectbox(
        "VAT on this car",
        list(labels),
        format_func=(VAT_TREATMENT_LABELS | labels).__getitem__,
        help="The margin scheme cannot be used if the seller's invoice shows VAT. The vehicle is then VAT-qualifying."
        if appraisal.terms.margin_scheme
        else "You are not VAT-registered, so you owe no VAT on the sale and cannot reclaim any that the seller adds.",
        **form_fields.bind_widget(
            "vat", appraisal.vat_treatment, lambda vat: draft_state.update_appraisal(vat_treatment_override=vat)
        ),
    )
    if appraisal.vat_treatment == PLUS_VAT and appraisal.terms.margin_scheme:
        st.caption("The selling price above must include VAT. If it is a price before VAT, type it with the VAT added.")
    if appraisal_result.expected_sale_price is not None:
        _render_offer_override_input(appraisal_result)


def _render_deal_breakdown(appraisal_result: AppraisalResult) -> None:
    max_offer, basis = appraisal_result.max_offer, appraisal_result.market.basis
    if appraisal_result.expected_sale_price is None:
        return
    if max_offer is None:
        st.warning("No offer makes your target profit and also covers your costs at the bottom of the range.")
        _render_profit_table(appraisal_result)
        return
    amount = messages.format_offer(max_offer.amount, max_offer.deal.vat_treatment, basis)
    st.metric("Maximum offer", widgets.escape_markdown(amount))
    widgets.render_caption(_format_constraint_explanation(appraisal_result, max_offer))
    _render_profit_table(appraisal_result)
    line_items = max_offer.deal.build_line_items() | {"Maximum offer": max_offer.amount}
    widgets.render_line_items(line_items, basis, "From the retail price to the maximum offer, line by line.")


def _format_constraint_explanation(appraisal_result: AppraisalResult, max_offer: MaxOffer) -> str:
    format_money, resale_range = appraisal_result.market.basis.format_money, appraisal_result.resale_range
    target_profit = format_money(appraisal_result.target_profit)
    if resale_range is None:
        return f"This makes your target profit of {target_profit}. Your own figure has no range, so allow for error."
    if max_offer.constraint is OfferConstraint.TARGET_PROFIT:
        return f"This makes your target profit of {target_profit}, and no loss at the bottom of the range."
    return (
        f"This breaks even at the bottom of the range, {format_money(resale_range.low)}. Paying "
        f"{format_money(max_offer.target_profit_price)} would make your target profit, but risks a loss. "
        "To narrow the range and raise the offer, "
        f"{messages.format_offer_remedies(appraisal_result.offer_remedies)}."
    )


def _render_profit_table(appraisal_result: AppraisalResult) -> None:
    """Render the profit of each offer at the bottom, middle and top of the range."""
    max_offer, resale_range = appraisal_result.max_offer, appraisal_result.resale_range
    format_money = appraisal_result.market.basis.format_money
    offers = {"Opening offer": max_offer.opening_amount, "Maximum offer": max_offer.amount} if max_offer else {}
    if appraisal_result.appraisal.offer_override is not None and appraisal_result.offer is not None:
        offers["Your offer"] = appraisal_result.offer
    if not offers or appraisal_result.expected_sale_price is None:
        return
    sale_prices = {"Retail": appraisal_result.expected_sale_price}
    if resale_range:
        sale_prices = {"Bottom": resale_range.low, **sale_prices, "Top": resale_range.high}
    table = {"Profit if it sells at": [f"{name} {format_money(offer)}" for name, offer in offers.items()]}
    for name, price in sale_prices.items():
        profits = [appraisal_result.build_deal(price, offer).profit for offer in offers.values()]
        table[f"{name} {format_money(price)}"] = list(map(format_money, profits))
    st.table(
        pd.DataFrame(table).map(widgets.escape_markdown).rename(columns=widgets.escape_markdown),
        hide_index=True,
        border="horizontal",
        alt="The profit of each offer across the range.",
    )


def _render_offer_override_input(appraisal_result: AppraisalResult) -> None:
    offer_override = None if appraisal_result.appraisal.offer_override is None else appraisal_result.offer
    st.number_input(
        form_fields.format_currency_label("Offer another amount", appraisal_result.market.basis),
        0.0,
        value=None,
        placeholder="For the offer sheet",
        **form_fields.AMOUNT_INPUT_OPTIONS,
        **form_fields.bind_widget(
            "own_offer",
            None
            if offer_override is None
            else float(min(offer_override, form_fields.AMOUNT_INPUT_OPTIONS["max_value"])),
            lambda amount: draft_state.transform_appraisal(lambda current: current.with_offer(amount)),
        ),
    )
