"""Access to the session's current appraisal draft.

The URL holds the vehicle's attributes and a token, under which the draft store holds the rest.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from leafsim.dealer import query_params
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.draft import Draft
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.markets import Market
from leafsim.markets.examples import DEFAULT_EXAMPLE_TITLE, ExampleVehicle, build_example_vehicles
from leafsim.services import dealer_service, vehicle_lookup
from leafsim.ui import session, url_state
from leafsim.ui.session_state import DraftNote, get_session_state
from leafsim.vehicles.schema import Vehicle

_TOKEN_PARAM = "draft"
_MAX_LINK_WARNINGS = 5


def load_current_draft(market: Market) -> Draft:
    """Return the draft for `market`: from a changed URL, else the session, else the default example vehicle."""
    state = get_session_state()
    parameters = url_state.get_query_params()
    vehicle_parameters = {name: text for name, text in parameters if name != query_params.MARKET_PARAM}
    if vehicle_parameters and vehicle_parameters != state.url.draft_parameters:
        _restore_draft_from_url(market, parameters)
        get_session_state().url.draft_parameters = vehicle_parameters
    if state.draft is None or (state.draft is state.default_draft and state.draft.market_name != market.name):
        default_draft = Draft.from_appraisal(
            market, _apply_default_terms(market, Appraisal(get_example_vehicles(market)[DEFAULT_EXAMPLE_TITLE].vehicle))
        )
        state = get_session_state()
        state.draft = state.default_draft = default_draft
    converted = get_draft().convert_to_market(market)
    converted = replace(converted, appraisal=_apply_default_terms(market, converted.appraisal))
    if converted != get_draft():
        _store_draft(converted)
    state = get_session_state()
    if state.link_warnings:
        state.draft_note = DraftNote(get_draft().token, " ".join(dict.fromkeys(state.link_warnings)), is_warning=True)
        state.link_warnings = []
    return get_draft()


def get_draft() -> Draft:
    """Return the current draft. `load_current_draft` must have run in this session."""
    draft = get_session_state().draft
    assert draft is not None, "load_current_draft has not run in this session"
    return draft


def write_draft_to_url() -> None:
    """Write the current vehicle's attributes and the draft token to the URL."""
    parameters = dict(query_params.encode_vehicle_params(get_current_appraisal())) | get_token_params()
    get_session_state().url.draft_parameters = parameters
    session.write_page_url(list(parameters.items()))


def get_token_params() -> dict[str, str]:
    """Return the draft token as query parameters, or {} if there is no draft.

    Every page's URL carries them, so that a new session can restore the draft. If the session has no draft, this loads
    the one that the URL names.
    """
    draft = get_session_state().draft
    if draft is None:
        draft = _load_stored_draft(st.query_params.get(_TOKEN_PARAM, ""))
        if draft is None:
            return {}
        get_session_state().draft = draft
    return {_TOKEN_PARAM: draft.token}


def get_current_appraisal() -> Appraisal:
    """Return the appraisal of the current draft."""
    return get_draft().appraisal


def transform_appraisal(transform: Callable[[Appraisal], Appraisal]) -> None:
    """Store `transform(appraisal)`, using the latest appraisal because the event may come from a stale page."""
    _store_draft(replace(get_draft(), appraisal=transform(get_current_appraisal())))


def update_appraisal(**changes: Any) -> None:
    """Set the `Appraisal` fields named in `changes`."""
    transform_appraisal(lambda current: replace(current, **changes))


def set_vehicle(vehicle: Vehicle) -> None:
    """Set the draft's vehicle; see `Draft.update_vehicle`."""
    _store_draft(get_draft().update_vehicle(vehicle))


def set_plate(plate: str) -> None:
    """Set the draft's registration plate; see `Draft.update_plate`."""
    _store_draft(get_draft().update_plate(plate))


def needs_same_vehicle_confirmation() -> bool:
    """Return whether a vehicle change cleared the user's inputs, and the user has not yet confirmed that."""
    return get_draft().previous_appraisal is not None


def confirm_same_vehicle(is_same: bool) -> None:
    """Restore the previous appraisal's inputs if `is_same`, or else discard them."""
    draft = get_draft()
    _store_draft(draft.restore_previous_appraisal() if is_same else draft.discard_previous_appraisal())


def start_appraisal(market: Market, appraisal: Appraisal, context_message: str = "") -> None:
    """Start a new draft, even for the same model. `context_message` is displayed above its price."""
    _store_draft(Draft.from_appraisal(market, _apply_default_terms(market, appraisal)))
    set_context_message(context_message)


def set_context_message(text: str) -> None:
    """Display `text` above the price of the current draft."""
    get_session_state().draft_note = DraftNote(get_draft().token, text)


def is_example_draft() -> bool:
    """Return whether the current draft is the default example vehicle, unchanged."""
    return get_draft() is get_session_state().default_draft


def open_valuation(market: Market, appraisal: Appraisal, context_message: str = "") -> None:
    """Start a new draft for `appraisal`, with any MOT record that needs no request, and switch to the price page."""
    appraisal = vehicle_lookup.attach_available_record(session.get_workspace(), market, appraisal)
    start_appraisal(market, appraisal, context_message)
    st.switch_page("pages/price.py")


def open_saved_appraisal(market: Market, saved: SavedAppraisal) -> None:
    """Open `saved` on the price page. Saving it again on the same day updates the same record."""
    session.select_market(market.name)
    draft = Draft.from_appraisal(market, _apply_default_terms(market, saved.current_appraisal))
    _store_draft(replace(draft, saved_version=saved.version))
    st.switch_page("pages/price.py")


def save_current_appraisal(market: Market) -> bool:
    """Save the appraisal to the database and return True, or display the error and return False."""
    with session.display_errors():
        _store_draft(dealer_service.save_draft_appraisal(session.get_workspace(), market, get_draft()))
        return True
    return False


def is_draft_saved() -> bool:
    """Return whether the current draft is saved, unchanged since, and still in the database."""
    return dealer_service.is_draft_stored(session.get_workspace(), get_draft())


def get_draft_note() -> DraftNote | None:
    """Return the message to display above the current draft's price, or None if it has none."""
    note = get_session_state().draft_note
    return note if note and note.text and note.token == get_draft().token else None


def build_share_url(market: Market, appraisal: Appraisal) -> str:
    """Return an absolute URL that opens `appraisal` in `market`."""
    return f"{(st.context.url or '').rstrip('/')}/?{urlencode(query_params.encode_appraisal_params(market, appraisal))}"


def get_example_vehicles(market: Market) -> dict[str, ExampleVehicle]:
    """Return the market's example vehicles by title, cached per market version and date."""
    return _get_cached_examples(market.version, market.resolve_valuation_date().calendar_date, market)


@st.cache_resource(max_entries=20, show_spinner=False)
def _get_cached_examples(version: str, valuation_date: object, _market: Market) -> dict[str, ExampleVehicle]:
    return build_example_vehicles(_market)


def _apply_default_terms(market: Market, appraisal: Appraisal) -> Appraisal:
    return replace(appraisal, terms=session.get_workspace().get_deal_terms(market))


def _store_draft(draft: Draft) -> None:
    """Store `draft` in the session and the draft store, and mark the URL as outdated."""
    get_session_state().draft = draft
    url_state.invalidate_url()
    with session.display_errors():
        session.get_workspace().drafts.save_draft(draft)


def _load_stored_draft(token: str) -> Draft | None:
    workspace = session.get_workspace()
    draft = workspace.drafts.load_draft(token)
    # A demo's database ends with its session, so the saved record no longer exists.
    if draft and workspace.is_demo and get_session_state().draft is None:
        return replace(draft, saved_version="", saved_appraisal=None)
    return draft


def _restore_draft_from_url(market: Market, parameters: query_params.QueryParams) -> None:
    """Restore the draft from `parameters` after a link, a reload or history navigation."""
    token = dict(parameters).get(_TOKEN_PARAM, "")
    current_draft = get_session_state().draft
    if current_draft and current_draft.token == token and current_draft.appraisal.has_user_inputs:
        return  # history navigation to an earlier state of the same draft
    stored_draft = _load_stored_draft(token)
    if not query_params.has_vehicle_params(market, parameters):
        if stored_draft:
            get_session_state().draft = stored_draft
        return
    linked_appraisal, errors = query_params.parse_appraisal_params(market, parameters)
    get_session_state().link_warnings += map(str, errors[:_MAX_LINK_WARNINGS])
    if stored_draft is None:
        start_appraisal(market, linked_appraisal)
        return
    draft = stored_draft.convert_to_market(market).update_vehicle(linked_appraisal.vehicle)
    _store_draft(replace(draft, appraisal=replace(draft.appraisal, valuation_date=linked_appraisal.valuation_date)))
