"""The panel for a vehicle that the market cannot price: the reason and the alternatives."""

import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.markets import GUIDE_MARKET_NAME, Market
from leafsim.pricing import Refusal, RefusalReason
from leafsim.ui import customer_sheet, draft_state, session, widgets
from leafsim.ui.price import offer_panel
from leafsim.ui.session_state import get_widget_value, set_widget_value
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, YEAR, select_present_columns

_EMPTY_FORM_MESSAGE = "Enter a plate or describe the car above, or choose its make, model, year and mileage."


def render_refusal(appraisal_result: AppraisalResult, refusal: Refusal) -> None:
    """Render the reason for `refusal`, its suggested corrections and fallbacks, and a manual offer form."""
    vehicle = appraisal_result.appraisal.vehicle
    if refusal.attribute and vehicle.get(refusal.attribute) is None:
        is_empty = all(value is None for value in vehicle.values())
        st.info(_EMPTY_FORM_MESSAGE if is_empty else widgets.escape_markdown(refusal.note))
        return
    with st.container(border=True):
        st.subheader("No price for this car", anchor=False)
        st.write(widgets.escape_markdown(refusal.note))
        with st.container(horizontal=True):
            for suggestion in refusal.suggestions:
                corrected_vehicle = vehicle | {refusal.attribute: suggestion}
                st.button(
                    f"Use {widgets.escape_markdown(suggestion)}",
                    on_click=draft_state.set_vehicle,
                    args=[corrected_vehicle],
                    type="primary",
                )
            for make, model in refusal.similar_models:
                st.button(
                    widgets.escape_markdown(f"Price as {make} {model}"),
                    on_click=draft_state.update_appraisal,
                    kwargs={"proxy_make": make, "proxy_model": model},
                )
            _render_guide_fallback(appraisal_result)
        is_complete = all(
            vehicle[name] is not None for name in select_present_columns((MAKE, MODEL, YEAR, MILEAGE), vehicle)
        )
        if not is_complete:
            st.caption("Enter the rest of the car to see other ways to price it.")
        elif (
            refusal.attribute in (MAKE, MODEL, YEAR)
            and MODEL in vehicle
            and refusal.reason_code is not RefusalReason.DOUBTFUL_PLATE_YEAR
        ):
            _render_proxy_model_selector(appraisal_result.market)
    st.subheader("Or work out an offer from your own figure", anchor=False)
    offer_panel.render_offer_tab(appraisal_result)
    if appraisal_result.offer is not None:
        with st.container(width=340, horizontal=True, gap="xsmall"):
            offer_panel.render_save_controls(appraisal_result)
            customer_sheet.render_offer_sheet_button(appraisal_result)


def _render_guide_fallback(appraisal_result: AppraisalResult) -> None:
    """Render a button that switches to the UK guide, if the market is in GBP and the guide prices the vehicle."""
    basis, appraisal = appraisal_result.market.basis, appraisal_result.appraisal
    if basis.is_guide or basis.currency != "GBP" or appraisal.is_damaged:
        return
    vehicle = appraisal.vehicle | {MILEAGE: f"{appraisal.vehicle.get(MILEAGE)} {basis.unit}"}
    [result] = session.open_market(GUIDE_MARKET_NAME).estimate_all([vehicle], appraisal.valuation_date)
    if result.estimate:
        label = f"Use the UK guide, which says {basis.format_money(result.estimate)}"
        st.button(
            widgets.escape_markdown(label), on_click=session.select_market, args=[GUIDE_MARKET_NAME], type="primary"
        )


def _render_proxy_model_selector(market: Market) -> None:
    """Render a selector of the market's models, to price the vehicle as one of them."""
    models = {" ".join(filter(None, name)): name for name in market.catalogue.variants.by_model}

    def handle_selection() -> None:
        make, model = models[get_widget_value("like_model")]
        set_widget_value("like_model", None)
        draft_state.update_appraisal(proxy_make=make, proxy_model=model)

    label = "Price it as a similar model"
    st.selectbox(
        label, sorted(models), None, key="like_model", on_change=handle_selection, placeholder="Type a model", width=320
    )
