"""The home page: the vehicle form, price, offer, comparables and analysis tabs."""

import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.pricing import Refusal
from leafsim.ui import draft_state, header, session, sign_in, theme, widgets
from leafsim.ui.price import (
    comparables,
    damage_prompt,
    explanation,
    mot_panel,
    offer_panel,
    price_card,
    refusal_panel,
    tabs,
    vehicle_form,
)

CARD_WIDTH = 290
TAB_RENDERERS = {
    "Why this price": explanation.render_explanation_tab,
    "Price position": tabs.render_asking_price_tab,
    "What should I pay?": offer_panel.render_offer_tab,
    "My adjustments": tabs.render_adjustments_tab,
    "What if": tabs.render_sensitivity_tab,
    "Share": tabs.render_share_tab,
}


@st.fragment
def render_valuation(form: vehicle_form.RenderedForm) -> None:
    """Render the valuation or refusal as a fragment, so that its widgets and the mileage rerun only this part."""
    if not sign_in.is_user_authorized():
        st.rerun()
    with session.display_errors():
        market = session.open_market()
        draft = draft_state.load_current_draft(market)
        if not form.is_current(market, draft):
            st.rerun()
        appraisal_result = AppraisalResult.from_appraisal(market, draft.appraisal, comparables.is_same_model_first())
        vehicle_form.render_mileage_field(form, market, draft)
        damage_prompt.render_damage_prompt(draft.appraisal)
        mot_panel.render_mot_alerts(market, draft.appraisal)
        if isinstance(appraisal_result.result, Refusal):
            refusal_panel.render_refusal(appraisal_result, appraisal_result.result)
            mot_panel.render_mot_card(market, draft.appraisal)
        else:
            render_price(appraisal_result)
        draft_state.write_draft_to_url()


def render_price(appraisal_result: AppraisalResult) -> None:
    """Render the price card beside the comparables and tabs, or above them on a phone."""
    is_wide = not theme.is_phone()
    with st.container(horizontal=is_wide):
        price_container = st.container(width=CARD_WIDTH if is_wide else "stretch")
        evidence_container = st.container(gap="xxsmall")
    with price_container:
        price_card.render_price_card(appraisal_result)
        if is_wide:
            price_card.render_price_basis(appraisal_result)
    with evidence_container:
        with st.container():  # always present, so that the comparables keep their position and are not remounted
            mot_panel.render_mot_card(appraisal_result.market, appraisal_result.appraisal)
        comparables.render_comparables(appraisal_result)
        if not is_wide:
            price_card.render_price_basis(appraisal_result)
        widgets.render_lazy_tabs(TAB_RENDERERS, "tool", appraisal_result)
    with price_container:  # rendered last, so that its database query delays nothing else
        price_card.render_model_turnover(appraisal_result)


session.replace_missing_market()
toolbar = header.render_header("")
market = session.open_market()
render_valuation(vehicle_form.render_vehicle_form(market, draft_state.load_current_draft(market), toolbar))
