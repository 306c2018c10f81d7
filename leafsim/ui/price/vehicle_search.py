"""The one input that takes a plate, a VIN or a title."""

from functools import partial

import streamlit as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.vehicle_text import parse_text_for_vehicle
from leafsim.markets import Market
from leafsim.mot.identifiers import extract_vin
from leafsim.services import vehicle_lookup
from leafsim.services.vehicle_lookup import LookupResult
from leafsim.ui import draft_state, form_fields, session
from leafsim.vehicles.free_text import ParsedVehicle
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.schema import MAKE, MODEL
from leafsim.vehicles.titles import MAX_TITLE_LENGTH


def render_search_input(market: Market) -> None:
    """Render the input, which is emptied after each entry."""
    st.text_input(
        "Type or paste a car, its registration or its VIN",
        placeholder="Enter a plate or a car: 2019 golf 1.5 dsg 42k",
        label_visibility="collapsed",
        icon=":material/search:",
        autocomplete="off",
        **form_fields.bind_widget("typed_car", "", partial(_handle_text, market)),
    )


def _handle_text(market: Market, text: str) -> None:
    """Start a new appraisal if `text` describes another vehicle, or else merge it into the current one."""
    vin, title_text = extract_vin(text[:MAX_TITLE_LENGTH])
    current = draft_state.get_current_appraisal()
    parsed = parse_text_for_vehicle(market, title_text, current.vehicle)
    is_plate_only = not (current.vehicle.get(MAKE) or current.vehicle.get(MODEL))
    identifier = parsed.plate or vin
    result = vehicle_lookup.look_up_vehicle(session.get_workspace(), market, identifier) if identifier else None
    is_new = parsed.has_name or (result is not None and _is_other_vehicle(market, current, identifier, result))
    if is_new:
        if is_plate_only and current.plate and not identifier:  # the title completes the plate entered before it
            new_appraisal = Appraisal(parsed.apply_to(current.vehicle), current.valuation_date, plate=current.plate)
        else:
            new_appraisal = Appraisal(parsed.vehicle, current.valuation_date)
        draft_state.start_appraisal(market, new_appraisal)
    elif parsed.vehicle:
        draft_state.set_vehicle(market.normalize_vehicle(parsed.apply_to(current.vehicle)))
    if result:
        draft_state.set_plate(identifier if parsed.plate or not result.record else result.record.registration or vin)
        draft_state.transform_appraisal(lambda appraisal: vehicle_lookup.apply_lookup(market, appraisal, result))
        draft_state.set_context_message(_describe_result(identifier, parsed, result, is_new))
    if parsed.reported_damage:
        draft_state.update_appraisal(reported_damage=parsed.reported_damage, is_marked_sound=False)


def _is_other_vehicle(market: Market, current: Appraisal, identifier: str, result: LookupResult) -> bool:
    plates = ["", identifier, (result.record.registration if result.record else None) or ""]
    has_other_plate = normalize_identifier(current.plate) not in map(normalize_identifier, plates)
    return draft_state.is_example_draft() or has_other_plate or vehicle_lookup.is_other_vehicle(market, current, result)


def _describe_result(identifier: str, parsed: ParsedVehicle, result: LookupResult, is_new: bool) -> str:
    sentences = [result.error_message]
    if result.dealer_vehicle:
        sentences.append(f"{identifier} is in {result.dealer_vehicle.source}.")
    elif not (result.record or parsed.has_name):
        if not result.error_message:
            sentences.append(f"{identifier} is not in your appraisals, stock or sales.")
        sentences.append("Enter the car by hand." if is_new else "The plate was added to the car on screen.")
    return " ".join(filter(None, sentences))
