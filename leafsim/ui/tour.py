"""The guided tour: its steps, and the banner that marks the synthetic dealership on every page."""

from functools import partial
from typing import NamedTuple

import streamlit as st

from leafsim.dealer.batch_pricing import generate_example_lots
from leafsim.services import synthetic_dealer
from leafsim.services.tour_appraisals import TourVehicle, build_tour_appraisal, identify_tour_vehicle
from leafsim.ui import draft_state, list_upload, session, uploads
from leafsim.ui.session_state import get_session_state, set_widget_value


class _TourStep(NamedTuple):
    """One tour step: the page's file stem, the banner's text, and on the price page the vehicle and the open tab."""

    page: str
    title: str
    text: str
    vehicle: TourVehicle | None = None
    tab: str = "Why this price"


_TOUR_STEPS = [
    _TourStep(
        "price",
        "A confident price",
        "You have sold many cars like this part-exchange, so the likely range is narrow. Try changing its condition.",
        TourVehicle.CONFIDENT,
    ),
    _TourStep(
        "price",
        "A doubtful price",
        "You have never sold an old Jaguar, and it has few comparables, so the likely range is wide. The maximum "
        "offer still covers your costs at the bottom of that range.",
        TourVehicle.DOUBTFUL,
    ),
    _TourStep(
        "price",
        "A competitor",
        f"{synthetic_dealer.SYNTHETIC_COMPETITOR_NAME} has Fiestas for sale. Change your asking price under "
        "“Price position” to see where it ranks.",
        TourVehicle.COMPETING,
        "Price position",
    ),
    _TourStep("stock", "Your stock", "Each car has one status. “Do today” lists the cars to reprice, with the reason."),
    _TourStep(
        "buying",
        "An auction bid",
        "Each lot shows the maximum bid after fees, preparation, VAT and your profit. Tick one to see its comparables.",
    ),
    _TourStep(
        "accuracy", "Real accuracy", "These figures are from real adverts. Remove the demo to test your own sales."
    ),
]


def render_tour_button() -> None:
    """Render the button that enters the synthetic workspace and starts the tour."""
    help_text = "Opens a made-up dealership. Your own data is not changed."
    if st.button(
        "Take the five-minute demo", key="tour_start", help=help_text, icon=":material/play_circle:", type="tertiary"
    ):
        with st.spinner("Setting up a made-up dealership…"):
            session.select_market(synthetic_dealer.SYNTHETIC_DEALER_NAME)
        _navigate_to_step(0)


def render_tour_banner(page: str) -> None:
    """Render the demo notice, the tour step for `page` and the navigation buttons."""
    step_index = _get_step_index(page)
    text = (
        f":orange-badge[Demo] **{synthetic_dealer.SYNTHETIC_DEALER_NAME}** and its cars are made up. "
        "Nothing here is saved."
    )
    if step_index is not None:
        step = _TOUR_STEPS[step_index]
        text += f"  \n**{step_index + 1} of {len(_TOUR_STEPS)}. {step.title}.** {step.text}"
    st.markdown(text, width="stretch")

    if step_index is None:
        label, target_index = "Back to the demo", get_session_state().tour_step
    elif step_index + 1 < len(_TOUR_STEPS):
        label, target_index = f"Next: {_TOUR_STEPS[step_index + 1].title.lower()}", step_index + 1
    else:
        label, target_index = "Start the demo again", 0
    is_last_step = step_index == len(_TOUR_STEPS) - 1
    # ignore_double_click.js applies to every key that starts with "tour_".
    if st.button(label, key=f"tour_step_{target_index}", size="small", type="secondary" if is_last_step else "primary"):
        _navigate_to_step(target_index)
    if st.button("Remove the demo", key="tour_remove", size="small"):
        session.close_synthetic_workspace()
        st.switch_page("pages/price.py")


def _get_step_index(page: str) -> int | None:
    """Return the index of the step on `page`, or None. On the price page it is the step of the loaded vehicle."""
    for step_index, step in enumerate(_TOUR_STEPS):
        if step.page == page and (step.vehicle is None or _is_vehicle_loaded(step.vehicle)):
            return step_index
    return None


def _is_vehicle_loaded(vehicle: TourVehicle) -> bool:
    draft_state.get_token_params()  # restores the draft after a reload
    draft = get_session_state().draft
    return draft is not None and identify_tour_vehicle(draft.appraisal) is vehicle


def _navigate_to_step(step_index: int) -> None:
    step, market = _TOUR_STEPS[step_index], session.open_market()
    if step.vehicle and not _is_vehicle_loaded(step.vehicle):
        draft_state.start_appraisal(market, build_tour_appraisal(market, step.vehicle))
    if step.page == "buying":
        list_upload.store_example_upload(uploads.SYNTHETIC_UPLOAD_KEY, partial(generate_example_lots, market))
    get_session_state().tour_step = step_index
    set_widget_value("tool", step.tab)
    st.switch_page(f"pages/{step.page}.py")
