"""The price and offer cards of the price page."""

from contextlib import suppress

import streamlit as st

from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.errors import LeafSimError
from leafsim.markets.examples import find_actual_price
from leafsim.markets.index_update import is_index_update_due
from leafsim.presentation import advert_messages, messages
from leafsim.presentation.evidence_age import describe_evidence_age
from leafsim.presentation.valuation_charts import build_range_bar_html
from leafsim.pricing.uncertainty.confidence import HIGH, LOW, MEDIUM
from leafsim.pricing.valuation_date import uses_uk_price_index
from leafsim.services import dealer_service
from leafsim.ui import customer_sheet, session, widgets
from leafsim.ui.price import offer_panel, vehicle_form
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.text import normalize_key

_CONFIDENCE_COLOURS = {HIGH: "green", MEDIUM: "orange", LOW: "red"}


def render_price_card(appraisal_result: AppraisalResult) -> None:
    """Render the estimate card and the offer card."""
    with st.container(border=True, gap="xxsmall", key="price_card"):
        _render_estimate(appraisal_result)
    with st.container(border=True, gap="xsmall", key="offer_card"):
        _render_offer_card(appraisal_result)


def render_price_basis(appraisal_result: AppraisalResult) -> None:
    """Render the valuation's note, and the source and age of the market's prices."""
    market = appraisal_result.market
    widgets.render_caption(
        f"{appraisal_result.valuation.note} Based on {market}. {describe_evidence_age(market.basis)}"
    )
    if uses_uk_price_index(market.basis) and is_index_update_due() and not session.get_workspace().is_demo:
        st.page_link("pages/sales.py", label="Update the index in Data", icon=":material/refresh:")


def render_model_turnover(appraisal_result: AppraisalResult) -> None:
    """Render the dealer's own sales record for this model, if there is one."""
    workspace = session.get_workspace()
    with suppress(LeafSimError):  # the pages that depend on the database and the sales report these errors
        sales_market = dealer_service.find_dealer_sales_market(workspace, appraisal_result.market)
        if sales_market:
            sentence = dealer_service.get_turnover(workspace, sales_market).describe_model_turnover(
                sales_market.normalize_vehicle(appraisal_result.appraisal.vehicle)
            )
            if sentence:
                st.markdown(f":material/history: **{widgets.escape_markdown(sentence)}**")


def render_valuation_pdf_button(appraisal_result: AppraisalResult, label: str) -> None:
    """Render the valuation PDF button. Unlike `st.download_button`, it builds the file after pending edits apply."""
    if not st.button(
        label,
        help="For your own use: it shows the retail price and the comparables.",
        icon=":material/download:",
        size="small",
    ):
        return
    from leafsim.presentation.pdf_valuation import build_valuation_pdf  # lazy import: keeps startup fast

    pdf = build_valuation_pdf(appraisal_result, session.get_workspace().get_preferences().dealership_name)
    widgets.start_download(f"valuation-{normalize_key(appraisal_result.title)}.pdf", pdf, "application/pdf")


def _render_estimate(appraisal_result: AppraisalResult) -> None:
    valuation, format_money = appraisal_result.valuation, appraisal_result.market.basis.format_money
    st.subheader(widgets.escape_markdown(appraisal_result.title), anchor=False)
    widgets.render_caption(messages.format_valuation_specs(valuation))
    st.metric(messages.format_price_title(valuation), widgets.escape_markdown(format_money(valuation.estimate)))
    if actual := find_actual_price(appraisal_result.market, valuation):
        st.markdown(f"Actual price **{widgets.escape_markdown(format_money(actual.price))}**")
        widgets.render_caption(messages.format_prediction_error(valuation.estimate, actual))
    st.html(build_range_bar_html(valuation))
    low, high = (widgets.escape_markdown(format_money(bound)) for bound in (valuation.low, valuation.high))
    st.markdown(
        f"Likely range **{low} to {high}**",
        help="About 8 in 10 cars like this one are priced within their range.",
    )
    if valuation.trade and valuation.trade != valuation.estimate:
        st.markdown(
            f"Trade price **{widgets.escape_markdown(format_money(valuation.trade))}**",
            help="From how far this market's trade disposals fell below its retail sales.",
        )
    market, asking_price = appraisal_result.market, appraisal_result.appraisal.asking_price
    if position_text := advert_messages.format_price_position(market, valuation, asking_price):
        st.markdown(
            widgets.escape_markdown(position_text),
            help="Among other sellers' current adverts, each adjusted for its age, mileage and specification.",
        )
    if level_text := advert_messages.format_dealer_level(market):
        widgets.render_caption(level_text)
    confidence_text = f":{_CONFIDENCE_COLOURS[valuation.confidence]}-badge[{valuation.confidence} confidence]"
    confidence_text += f" {widgets.escape_markdown(valuation.reason)}"
    if valuation.confidence == LOW:
        confidence_text += f" :red[**{messages.LOW_CONFIDENCE_WARNING}**]"
    st.markdown(confidence_text)
    vehicle_form.render_assumed_specs(market, valuation.imputed_specs)


def _render_offer_card(appraisal_result: AppraisalResult) -> None:
    offer_panel.render_offer_heading(appraisal_result)
    # Rendered above the conditional lines, so that it does not shift between two taps.
    offer_panel.render_condition_selector(appraisal_result)
    offer_panel.render_deal_summary(appraisal_result)
    adjustments = appraisal_result.appraisal.adjustments
    with st.empty():
        if adjustments:
            adjusted_price_text = widgets.escape_markdown(appraisal_result.adjusted_price_text)
            st.markdown(
                f"Retail price with your {pluralize(len(adjustments), 'adjustment')}: **{adjusted_price_text}**"
            )
    with st.container(horizontal=True, gap="xsmall"):
        offer_panel.render_save_controls(appraisal_result)
    with st.container(horizontal=True, gap="xsmall"):
        customer_sheet.render_offer_sheet_button(appraisal_result)
        render_valuation_pdf_button(appraisal_result, "Valuation (PDF)")
