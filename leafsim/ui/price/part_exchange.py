"""The inputs and results for a finance settlement and the cost to change to a vehicle in stock."""

from dataclasses import replace

import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.part_exchange import ReplacementVehicle
from leafsim.services import dealer_service
from leafsim.ui import draft_state, form_fields, session, widgets


def render_part_exchange(appraisal_result: AppraisalResult) -> None:
    """Render the finance settlement and replacement vehicle inputs beside the customer's balance."""
    appraisal, basis = appraisal_result.appraisal, appraisal_result.market.basis
    input_column, result_column = st.container(border=True).columns(2, gap="medium")
    with input_column:
        st.number_input(
            form_fields.format_currency_label("Finance settlement", basis),
            0.0,
            value=None,
            placeholder="What the customer still owes",
            **form_fields.AMOUNT_INPUT_OPTIONS,
            **form_fields.bind_widget(
                "settlement",
                appraisal.finance_settlement,
                lambda amount: draft_state.update_appraisal(finance_settlement=amount or None),
            ),
        )
        with session.display_errors():
            _render_replacement_inputs(appraisal_result)
    with result_column:
        offer = appraisal_result.offer
        line_items = {} if offer is None else appraisal.build_part_exchange(offer).build_line_items()
        if line_items:
            widgets.render_line_items(line_items, basis, "The customer's balance, line by line.")
        else:
            st.caption("Enter a settlement to see the customer's equity, or choose a car to see the cost to change.")


def _render_replacement_inputs(appraisal_result: AppraisalResult) -> None:
    market, selected = appraisal_result.market, appraisal_result.appraisal.replacement
    vehicles = dealer_service.list_replacement_vehicles(session.get_workspace(), market)

    def format_option(vehicle: ReplacementVehicle) -> str:
        return f"{vehicle.description}, {market.basis.format_money(vehicle.price)}"

    # The quoted vehicle stays listed after it is repriced or sold.
    options = {format_option(vehicle): vehicle for vehicle in ([selected] if selected else []) + vehicles}
    st.selectbox(
        "Changing to",
        list(options),
        None,
        placeholder="Choose a car in stock" if options else "Add your stock list on My stock",
        disabled=not options,
        **form_fields.bind_widget(
            "replacement",
            format_option(selected) if selected else None,
            lambda label: draft_state.update_appraisal(replacement=options.get(label)),
        ),
    )
    if selected:
        st.number_input(
            form_fields.format_currency_label("Its agreed price", market.basis),
            0.0,
            **form_fields.AMOUNT_INPUT_OPTIONS,
            **form_fields.bind_widget(
                "replacement_price",
                float(min(selected.price, form_fields.AMOUNT_INPUT_OPTIONS["max_value"])),
                lambda price: draft_state.update_appraisal(replacement=replace(selected, price=price)),
            ),
        )
