"""The MOT history of the current appraisal: its warnings and assumptions, and the card beside the price."""

from datetime import date

import streamlit as st

from leafsim.dealer import mot_check
from leafsim.dealer.appraisal import Appraisal
from leafsim.errors import LeafSimError
from leafsim.markets import Market
from leafsim.mot.analysis import DefectCategory, HistoryAnalysis, WarningCode
from leafsim.mot.identifiers import build_public_url, parse_identifier, parse_registration
from leafsim.mot.records import Defect, MotRecord
from leafsim.presentation import mot_history
from leafsim.services import mot_service, vehicle_lookup
from leafsim.ui import draft_state, session, widgets
from leafsim.vehicles.formatting import format_long_date, format_value, pluralize
from leafsim.vehicles.schema import FUEL, MILEAGE

_PART_WIDTH = 255  # pixels
_MINOR_WARNINGS = (WarningCode.RECALL_UNAVAILABLE, WarningCode.REGISTRATION_CHANGED)


def render_mot_alerts(market: Market, appraisal: Appraisal) -> None:
    """Render the MOT warnings and each assumed attribute, which belong above the price. Render nothing if none."""
    analysis = mot_check.analyze_appraisal(appraisal, market.basis.unit)
    warnings = analysis.warnings if analysis else ()
    if not (warnings or appraisal.assumed_fields):
        return
    with st.container(gap="xxsmall", key="mot_alerts"):
        for warning in warnings:
            colour = "orange" if warning.code in _MINOR_WARNINGS else "red"
            st.markdown(f":{colour}-badge[:material/warning: MOT] **{widgets.escape_markdown(warning.message)}**")
        for name in appraisal.assumed_fields:
            _render_assumption(market, appraisal, name)


def render_mot_card(market: Market, appraisal: Appraisal) -> None:
    """Render the MOT history or, without one, the way to get it. Render nothing if there is neither."""
    record, analysis = appraisal.mot_record, mot_check.analyze_appraisal(appraisal, market.basis.unit)
    if record is None or analysis is None:
        _render_lookup_controls(market, appraisal)
        return
    # The three parts wrap, so the card fits a wide or a narrow container.
    with st.container(border=True, horizontal=True, key="mot_card"):
        with st.container(gap="xxsmall", width=_PART_WIDTH):
            badge = " :orange-badge[Made up]" if record.is_synthetic else ""
            st.markdown(f"**{mot_history.format_expiry(record, analysis)}**{badge}")
            widgets.render_caption(mot_history.format_source(record))
            if (record.retrieved_on < date.today() or appraisal.mot_mismatch) and not record.is_synthetic:
                _render_lookup_controls(market, appraisal)
        if analysis.mileage_series:
            with st.container(gap=None, width=_PART_WIDTH):
                chart = mot_history.build_mileage_chart(analysis)
                widgets.render_caption(f"Last MOT: {chart.title}")
                st.vega_lite_chart(chart.figure, width="stretch", key="mot_mileage", alt=chart.alt_text)
        with st.container(gap="xsmall"):
            defects = [(category, defect) for category, group in analysis.open_defects.items() for defect in group]
            for index, (category, defect) in enumerate(defects):
                _render_defect(market, appraisal, category, defect, f"mot_defect_{index}")
            if record.tests and not defects:
                is_northern_irish = not record.tests[-1].lists_defects
                st.caption(
                    "Northern Irish tests list no advisories." if is_northern_irish else "No advisories last time."
                )
            _render_failures(analysis)


def _render_assumption(market: Market, appraisal: Appraisal, name: str) -> None:
    reasons = {
        MILEAGE: "from the MOT trend" if appraisal.mot_record else "from an earlier record",
        FUEL: "as the DVSA records mild, full and plug-in hybrids alike",
    }
    text = f"{format_value(name, appraisal.vehicle.get(name), market.basis.unit)}, {reasons[name]}"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(f":orange-badge[Assumed] {widgets.escape_markdown(text)}", width="content")
        st.button(
            f"Confirm {name}",
            on_click=draft_state.transform_appraisal,
            args=[lambda current: current.confirm_field(name)],
            size="small",
            help="If it differs, change it in the form.",
        )


def _render_defect(market: Market, appraisal: Appraisal, category: DefectCategory, defect: Defect, key: str) -> None:
    """Render one defect of the latest test, with a button that adds or removes its deduction."""
    deduction = mot_check.find_deduction(appraisal, defect)
    amount = round(session.get_workspace().get_preferences().get_advisory_deduction(category))
    is_serious = defect.dangerous or defect.type in ("DANGEROUS", "MAJOR", "FAIL")
    badge = f":red-badge[{'Dangerous' if defect.dangerous else 'Failure'}] " if is_serious else ""

    def add_deduction(current: Appraisal) -> Appraisal:
        return current.with_adjustment(mot_check.get_deduction_name(defect), -amount)

    def handle_click() -> None:
        with session.display_errors():
            draft_state.transform_appraisal(
                (lambda current: current.drop_adjustment(deduction)) if deduction else add_deduction
            )

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.markdown(f"{badge}:small[{widgets.escape_markdown(defect.text)}]", width="stretch")
        if deduction or amount:
            label = "Undo" if deduction else widgets.escape_markdown(f"Deduct {market.basis.format_money(amount)}")
            # Each state has its own key, so that a double click does not undo the first click.
            st.button(label, key=f"{key}_{deduction is None}", on_click=handle_click, size="small")


def _render_failures(analysis: HistoryAnalysis) -> None:
    if not analysis.recent_failures:
        return
    with st.expander(f"{pluralize(len(analysis.recent_failures), 'failed test')} in two years", type="compact"):
        for test in reversed(analysis.recent_failures):
            reasons = "; ".join(defect.text for defect in test.defects if defect.type != "ADVISORY")
            widgets.render_caption(f"{format_long_date(test.completed_at.date())}: {reasons or 'no reason recorded'}")


def _render_lookup_controls(market: Market, appraisal: Appraisal) -> None:
    workspace = session.get_workspace()
    if workspace.is_synthetic:
        record = vehicle_lookup.generate_synthetic_record(appraisal.vehicle)
        if record:
            st.button("Show a made-up MOT history", on_click=_store_synthetic_record, args=[record], size="small")
    elif parse_identifier(appraisal.plate) and mot_service.is_lookup_configured(workspace):
        label = "Check again" if appraisal.mot_record else "Check MOT history"
        st.button(label, on_click=_look_up_current_plate, args=[market], icon=":material/search:", size="small")
    elif registration := parse_registration(appraisal.plate):
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            st.link_button("MOT history on GOV.UK", build_public_url(registration), icon=":material/open_in_new:")
            if not workspace.is_demo:
                st.page_link("pages/settings.py", label="Set up plate look-up", icon=":material/settings:")


def _store_synthetic_record(record: MotRecord) -> None:
    draft_state.update_appraisal(mot_record=record)


def _look_up_current_plate(market: Market) -> None:
    try:
        record = mot_service.look_up_record(session.get_workspace(), draft_state.get_current_appraisal().plate)
    except LeafSimError as error:
        draft_state.set_context_message(str(error))
        return
    draft_state.set_context_message("")
    draft_state.transform_appraisal(lambda current: mot_check.attach_record(market, current, record))
