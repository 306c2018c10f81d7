"""The vehicle form: widgets bound to the current appraisal, their options, and resets of dependent fields."""

from datetime import date
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.draft import Draft
from leafsim.markets import Market
from leafsim.pricing.plate_years import confirm_year, get_year_plate
from leafsim.pricing.valuation_date import MARKET_DATE, ValuationDate
from leafsim.server import streamlit_compat
from leafsim.ui import draft_state, form_fields, header, session, theme, widgets
from leafsim.ui.price import vehicle_search
from leafsim.ui.session_state import get_widget_value, set_widget_value
from leafsim.vehicles.formatting import format_assumed_specs, format_label, format_long_date, format_value
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.schema import (
    BATTERY_KWH,
    BODY,
    ENGINE_SIZE,
    FUEL,
    GUIDE_FEATURES,
    MAKE,
    MILEAGE,
    MODEL,
    SPEC_COLUMNS,
    TRANSMISSION,
    TRIM,
    YEAR,
    Vehicle,
    select_present_columns,
)
from leafsim.vehicles.text import normalize_key, tokenize
from leafsim.vehicles.titles import parse_specs
from leafsim.vehicles.titles.specs import ELECTRIC

_MAX_NUMBER_INPUT_VALUE = 10**12  # st.number_input is limited to JavaScript's safe integers
_PRIMARY_FIELDS = (MAKE, MODEL, YEAR, MILEAGE, TRIM, TRANSMISSION, FUEL, ENGINE_SIZE, BODY, BATTERY_KWH)
_NAME_FIELDS = (MAKE, MODEL, YEAR)
_PHONE_MILEAGE_WIDTH = 112  # pixels; with two buttons, fits a 360 px viewport
_MIN_VALUATION_DATE = date(2000, 1, 1)


class RenderedForm(NamedTuple):
    """The result of rendering the form. No field depends on mileage, so a fragment renders it separately."""

    mileage_container: streamlit_compat.Container | None
    cache_key: object

    def is_current(self, market: Market, draft: Draft) -> bool:
        """Return whether the rendered fields still match `market` and `draft`."""
        return self.cache_key == _compute_form_cache_key(market, draft)


def list_primary_fields(vehicle: Vehicle) -> list[str]:
    """Return the fields that are displayed outside "More details".

    A phone shows only the mileage once the vehicle is named, so that the price and offer fit in the first viewport.
    """
    if not theme.is_phone():
        return select_present_columns(_PRIMARY_FIELDS, vehicle)
    is_named = all(vehicle[name] is not None for name in select_present_columns(_NAME_FIELDS, vehicle))
    return select_present_columns((MILEAGE,) if is_named else (*_NAME_FIELDS, MILEAGE), vehicle)


def render_vehicle_field(
    market: Market, appraisal: Appraisal, name: str, value: Any, valuation_date: ValuationDate
) -> None:
    """Render the widget for attribute `name`, bound to `value`."""
    catalogue = market.catalogue
    label = f"Mileage ({market.basis.unit})" if name == MILEAGE else widgets.escape_markdown(format_label(name))
    # On a phone, the unit or the placeholder labels the mileage field.
    widget_options = {"label_visibility": "collapsed"} if theme.is_phone() and name == MILEAGE else {}

    def bind_field(widget_value: Any) -> dict[str, Any]:
        on_change = partial(_handle_field_change, market, name, value)
        return widget_options | form_fields.bind_widget(
            f"car_{name}_field", widget_value, on_change, format_func=partial(format_value, name)
        )

    is_guide_feature = market.is_guide_based and name in GUIDE_FEATURES
    if name in catalogue.categories or name in (YEAR, ENGINE_SIZE) or is_guide_feature:
        options = _list_field_options(market, appraisal, name, valuation_date)
        if value is not None and value not in options:
            options = [value, *options]
        st.selectbox(
            label,
            options,
            index=None if value is None or name in catalogue.extra_features else 0,
            format_func=lambda option: format_value(name, option),
            placeholder=label if name in (MAKE, MODEL, YEAR) else "Not known",
            # Otherwise unlisted text is discarded, and the previous vehicle's price stays on screen.
            accept_new_options=True,
            **bind_field(value),
        )
    elif name == MILEAGE:  # a text input, because a number input would parse "43k" as 43
        text = "" if value is None else format_value(name, value, market.basis.unit if theme.is_phone() else "")
        st.text_input(label, placeholder=format_label(name), autocomplete="off", **bind_field(text))
    else:
        number = value if isinstance(value, int | float) and abs(value) < _MAX_NUMBER_INPUT_VALUE else None
        value_range = catalogue.value_ranges[name]
        placeholder = f"{value_range.minimum:g} to {value_range.maximum:g}"
        st.number_input(label, value=None, step=1.0, format="%g", placeholder=placeholder, **bind_field(number))


def render_mileage_field(form: RenderedForm, market: Market, draft: Draft) -> None:
    """Render the mileage input in the container that `form` reserved for it."""
    appraisal = draft.appraisal
    if form.mileage_container is None:
        return
    try:
        with form.mileage_container:
            render_vehicle_field(
                market,
                appraisal,
                MILEAGE,
                appraisal.vehicle[MILEAGE],
                market.resolve_valuation_date(appraisal.valuation_date),
            )
    except streamlit_compat.InvalidLayoutContextError:  # a full rerun has superseded this fragment run
        st.rerun()


def render_vehicle_form(market: Market, draft: Draft, toolbar: streamlit_compat.Container) -> RenderedForm:
    """Render the form, with imputed specs in the blank fields, and return its mileage container and cache key.

    The search input and the menus go in `toolbar`, a horizontal container.
    """
    appraisal, catalogue = draft.appraisal, market.catalogue
    valuation_date = market.resolve_valuation_date(appraisal.valuation_date)
    imputed_specs = catalogue.impute_specs(appraisal.vehicle_to_price, valuation_date.decimal_year).specs
    displayed_vehicle = _drop_inapplicable_fields(market, appraisal, appraisal.vehicle | imputed_specs)
    primary_fields = list_primary_fields(displayed_vehicle)
    optional_values = {
        name: displayed_vehicle[name]
        for name in catalogue.columns
        if name in displayed_vehicle and name not in primary_fields
    }
    mileage_container, is_phone = None, theme.is_phone()
    with toolbar:
        vehicle_search.render_search_input(market)
    with st.container(gap="xsmall"):
        field_row = st.container(
            horizontal=True, gap="xsmall", vertical_alignment="bottom", key=None if is_phone else "vehicle_fields"
        )
        with field_row:
            for name in primary_fields:
                if name == MILEAGE:
                    mileage_container = st.container(width=_PHONE_MILEAGE_WIDTH if is_phone else "stretch")
                else:
                    render_vehicle_field(market, appraisal, name, displayed_vehicle[name], valuation_date)
        with field_row if is_phone else toolbar:
            st.button(
                "New appraisal",
                on_click=draft_state.start_appraisal,
                args=[market, Appraisal({})],
                icon=None if is_phone else ":material/add:",
            )
            _render_details_menu(market, appraisal, optional_values, valuation_date)
            if not is_phone:
                _render_examples_menu(market, draft)
        _render_plate_year_prompt(appraisal.vehicle)
        if draft.previous_appraisal:
            _render_same_vehicle_prompt()
        if note := draft_state.get_draft_note():
            (st.warning if note.is_warning else st.info)(widgets.escape_markdown(note.text))
    return RenderedForm(mileage_container, _compute_form_cache_key(market, draft))


def render_assumed_specs(market: Market, imputed_specs: Vehicle) -> None:
    """Render the imputed specs with a button that confirms them. Render nothing if none is in doubt."""
    if text := format_assumed_specs(imputed_specs):
        with st.container(horizontal=True, gap="xxsmall", vertical_alignment="center"):
            st.markdown(f":orange-badge[Assumed] :small[{widgets.escape_markdown(text)}]", width="stretch")
            st.button("Confirm", on_click=_accept_imputed_specs, args=[market], size="small")


def _drop_inapplicable_fields(market: Market, appraisal: Appraisal, vehicle: Vehicle) -> Vehicle:
    """Return `vehicle` without an electric car's engine, or a blank body or battery unknown to the guide."""
    if vehicle.get(FUEL) == ELECTRIC and not vehicle.get(ENGINE_SIZE):
        vehicle = {name: value for name, value in vehicle.items() if name != ENGINE_SIZE}
    if not market.is_guide_based:
        return vehicle
    return {
        name: value
        for name, value in vehicle.items()
        if name not in (BODY, BATTERY_KWH)
        or value is not None
        or market.list_feature_options(appraisal.vehicle_to_price, name)
    }


def _list_field_options(market: Market, appraisal: Appraisal, name: str, valuation_date: ValuationDate) -> list[Any]:
    catalogue = market.catalogue
    if name == MAKE:
        return catalogue.variants.makes
    if name == MODEL:
        return catalogue.variants.list_models(appraisal.vehicle.get(MAKE))
    if name == YEAR:
        return list(reversed(catalogue.get_supported_years(valuation_date.decimal_year)))
    if name == ENGINE_SIZE:
        return sorted(catalogue.variants.list_spec_values(appraisal.vehicle_to_price, name))
    if name in SPEC_COLUMNS:
        observed_values = catalogue.variants.list_spec_values(appraisal.vehicle_to_price, name)
        return list(dict.fromkeys([*observed_values, *catalogue.categories[name]]))
    if name == TRIM or (name in GUIDE_FEATURES and market.is_guide_based):
        return market.list_feature_options(appraisal.vehicle_to_price, name)
    return catalogue.categories[name]


def _handle_field_change(market: Market, name: str, displayed_value: Any, new_value: Any) -> None:
    previous_vehicle = draft_state.get_current_appraisal().vehicle
    if previous_vehicle.get(name) is None and new_value == displayed_value:
        return  # an interrupted rerun can report every field; an imputed value must not count as user input
    vehicle = market.normalize_vehicle(
        previous_vehicle | {name: _expand_name_prefix(market, previous_vehicle, name, new_value)}
    )
    if vehicle != previous_vehicle:
        draft_state.set_vehicle(market.normalize_vehicle(_reset_dependent_fields(market, vehicle, name)))


def _expand_name_prefix(market: Market, vehicle: Vehicle, name: str, text: Any) -> Any:
    """Return the only make or model that starts with `text`, or else `text`.

    Only alphabetic text is expanded, because digits are complete model names: "2" is not a prefix of "208".
    """
    if name not in (MAKE, MODEL) or not text or not text.isalpha():
        return text
    variants = market.catalogue.variants
    names = variants.makes if name == MAKE else variants.list_models(vehicle.get(MAKE))
    matches = [candidate for candidate in names if normalize_key(candidate).startswith(normalize_key(text))]
    # A whole word is not a prefix: "Discovery" must not expand to "Discovery Sport".
    if len(matches) != 1 or normalize_key(text) in tokenize(matches[0]):
        return text
    return matches[0]


def _reset_dependent_fields(market: Market, vehicle: Vehicle, changed_field: str) -> Vehicle:
    """Return `vehicle` with the attributes that `changed_field` invalidates cleared or reset."""
    variants = market.catalogue.variants
    if changed_field in (MAKE, MODEL):
        vehicle = {name: vehicle.get(name) for name in (MAKE, MODEL, YEAR, PLATE_AGE, MILEAGE)}
    if changed_field == MAKE and vehicle[MODEL] not in variants.list_models(vehicle[MAKE]):
        vehicle[MODEL] = variants.get_most_frequent_model(vehicle[MAKE])
    if changed_field == TRIM and vehicle[TRIM]:  # the specs in the trim text are extracted again
        stated = parse_specs(vehicle.get(MAKE) or "", vehicle[TRIM])
        vehicle = vehicle | dict.fromkeys(stated.to_columns())
        if market.is_guide_based:
            vehicle |= {name: None for name, value in ((BODY, stated.body), (BATTERY_KWH, stated.battery_kwh)) if value}
    if changed_field == FUEL and not variants.has_matching_variant(vehicle):
        vehicle = vehicle | {ENGINE_SIZE: None, TRANSMISSION: None}
    return vehicle


def _compute_form_cache_key(market: Market, draft: Draft) -> object:
    appraisal = draft.appraisal
    vehicle = appraisal.vehicle_to_price | {MILEAGE: None}
    return market.name, market.version, vehicle, appraisal.valuation_date, draft.token, draft.previous_appraisal


def _render_details_menu(
    market: Market, appraisal: Appraisal, optional_values: Vehicle, valuation_date: ValuationDate
) -> None:
    """Render the menu of the fields in `optional_values` and the valuation date."""
    if not (optional_values or valuation_date.calendar_date):
        return
    menu = _create_lazy_popover(
        "Details" if theme.is_phone() else "More details", f"more_details_{appraisal.valuation_date}"
    )
    if menu.open:
        with menu:
            for name, value in optional_values.items():
                render_vehicle_field(market, appraisal, name, value, valuation_date)
            if valuation_date.calendar_date:
                _render_date_controls(market, appraisal, valuation_date.calendar_date)


def _render_plate_year_prompt(vehicle: Vehicle) -> None:
    plate = get_year_plate(vehicle)
    if plate and plate.year:
        with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
            st.markdown(f":orange-badge[Assumed] {plate.year}, from the plate", width="content")
            st.button("Confirm year", on_click=_accept_plate_year, size="small", help="Check it against the V5C.")


def _accept_plate_year() -> None:
    draft_state.set_vehicle(confirm_year(draft_state.get_current_appraisal().vehicle))


def _render_same_vehicle_prompt() -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(":orange-badge[New appraisal] The details changed, so your adjustments and prices were cleared.")
        st.button("Same car: bring them back", on_click=draft_state.confirm_same_vehicle, args=[True], type="primary")
        st.button("It is another car", on_click=draft_state.confirm_same_vehicle, args=[False])


def _create_lazy_popover(label: str, key: str) -> Any:
    """Return a popover that tracks `open`, so that callers can skip its content. A new `key` closes it."""
    return st.popover(label, key=key, on_change="rerun")


def _render_examples_menu(market: Market, draft: Draft) -> None:
    menu = _create_lazy_popover("Examples", f"examples_{draft.token}")
    if not menu.open:
        return
    with menu, st.container(gap="xxsmall"), session.display_errors():
        for title, example in draft_state.get_example_vehicles(market).items():
            appraisal = Appraisal(example.vehicle, example.on, excluded_comparable_ids=example.excluded_ids)
            st.button(title, on_click=draft_state.start_appraisal, args=[market, appraisal], type="tertiary")
        if market.basis.is_guide:
            st.caption("Example markets of single adverts")
            header.render_dataset_buttons()


def _render_date_controls(market: Market, appraisal: Appraisal, calendar_date: date) -> None:
    st.date_input(
        f"Valuation date: {format_long_date(calendar_date)}",
        None,
        _MIN_VALUATION_DATE,
        format="DD/MM/YYYY",
        key="date_field",
        on_change=_handle_date_change,
    )
    shortcuts = {"Price it today": None, f"Price it at the market's date, {market.basis.month_label}": MARKET_DATE}
    for label, value in shortcuts.items():
        if value != appraisal.valuation_date:
            st.button(label, on_click=draft_state.update_appraisal, kwargs={"valuation_date": value}, type="tertiary")


def _handle_date_change() -> None:
    calendar_date = get_widget_value("date_field")
    set_widget_value("date_field", None)
    if calendar_date:
        draft_state.update_appraisal(valuation_date=calendar_date.isoformat())


def _accept_imputed_specs(market: Market) -> None:
    appraisal = draft_state.get_current_appraisal()
    imputed_specs = market.catalogue.impute_specs(
        appraisal.vehicle_to_price, market.resolve_valuation_date(appraisal.valuation_date).decimal_year
    ).specs
    draft_state.set_vehicle(appraisal.vehicle | imputed_specs)
