"""Widgets for the dealer's default costs and terms. Each change is saved immediately."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from leafsim.dealer.amount_rule import MAX_PRICE_BANDS, AmountRule
from leafsim.dealer.appraisal import CLEAN, CONDITION_LABELS, CONDITIONS
from leafsim.dealer.lot_parsing import CONDITION_GRADES
from leafsim.dealer.preferences import Preferences
from leafsim.ui import form_fields, session
from leafsim.vehicles.basis import PriceBasis

_MAX_OFFER_VALIDITY_DAYS = 90
_FIELD_WIDTH = 150
_RULE_FIELD_WIDTH = 135


def render_offer_preferences(basis: PriceBasis) -> None:
    """Render the default preparation cost, offer validity, target profit, condition adjustments and VAT terms."""
    preferences = session.get_workspace().get_preferences()
    with st.expander("My usual figures, for every car"):
        with st.container(horizontal=True):
            _render_amount_input(
                "Usual preparation", basis, preferences.preparation_cost, partial(_set_preference, "preparation_cost")
            )
            days_binding = form_fields.bind_widget(
                "usual_days", preferences.offer_validity_days, partial(_set_preference, "offer_validity_days")
            )
            st.number_input("An offer lasts (days)", 0, _MAX_OFFER_VALIDITY_DAYS, width=_FIELD_WIDTH, **days_binding)
        _render_target_profit_inputs(basis)
        for condition in CONDITIONS:
            _render_rule_inputs(
                f"{CONDITION_LABELS[condition]} {'adds' if condition == CLEAN else 'takes off'}",
                basis,
                partial(Preferences.get_condition_rule, condition=condition),
                partial(_set_condition_rule, CONDITIONS.index(condition)),
                sign=1 if condition == CLEAN else -1,
            )
        _render_vat_inputs(basis)


def render_bid_preferences(basis: PriceBasis) -> None:
    """Render the default auction fees, transport, profit, preparation by grade and VAT terms."""
    preferences = session.get_workspace().get_preferences()
    buying_costs = preferences.buying_costs
    with st.expander("My fees, transport, preparation and profit"):
        with st.container(horizontal=True):
            _render_amount_input("Buyer's fee", basis, buying_costs.fee, partial(_set_buying_cost, "fee"))
            percent_binding = form_fields.bind_widget(
                "usual_fee_percent", buying_costs.fee_percent, partial(_set_buying_cost, "fee_percent")
            )
            st.number_input(
                "Plus % of the bid", 0.0, 100.0, step=0.5, format="%g", width=_FIELD_WIDTH, **percent_binding
            )
            _render_amount_input("Transport", basis, buying_costs.transport, partial(_set_buying_cost, "transport"))
        _render_target_profit_inputs(basis)
        st.caption("Preparation, from the best grade to the worst.")
        with st.container(horizontal=True):
            for index, grade in enumerate(CONDITION_GRADES):
                _render_amount_input(
                    f"Grade {grade}", basis, buying_costs.preparation_by_grade[index], partial(_set_grade_cost, index)
                )
            _render_amount_input(
                "No grade", basis, preferences.preparation_cost, partial(_set_preference, "preparation_cost")
            )
        _render_vat_inputs(basis)


def _render_target_profit_inputs(basis: PriceBasis) -> None:
    st.caption("Each amount is a percentage of the retail price, with a minimum. For a fixed amount, enter 0%.")
    _render_rule_inputs(
        "Usual profit", basis, lambda preferences: preferences.target_profit, partial(_set_preference, "target_profit")
    )


def _render_rule_inputs(
    label: str,
    basis: PriceBasis,
    get_rule: Callable[[Preferences], AmountRule],
    set_rule: Callable[[AmountRule], None],
    sign: int = 1,
) -> None:
    """Render a row of inputs for each band of a rule. With `sign` -1, a deduction is displayed as a positive number."""

    def transform_rule(transform: Callable[[AmountRule], AmountRule]) -> None:
        with session.display_errors():
            set_rule(transform(get_rule(session.get_workspace().get_preferences())))

    def render_input(text: str, index: int, field: str, value: float, factor: int, **options: Any) -> None:
        binding = form_fields.bind_widget(
            f"usual_{label}_{index}_{field}",
            float(value * factor) + 0.0,  # adding 0.0 converts -0.0 to 0.0
            lambda entered: transform_rule(lambda rule: rule.update_band(index, **{field: entered * factor})),
        )
        st.number_input(text, min(0.0, float(value * factor)), width=_RULE_FIELD_WIDTH, **options, **binding)

    bands, amount_options = get_rule(session.get_workspace().get_preferences()).bands, form_fields.AMOUNT_INPUT_OPTIONS
    for index, band in enumerate(bands):
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            render_input(f"{label} (%)", index, "percent", band.percent, sign, max_value=100.0, step=0.5, format="%g")
            minimum_label = form_fields.format_currency_label("At least", basis)
            render_input(minimum_label, index, "min_amount", band.min_amount, sign, **amount_options)
            if index:
                start_label = form_fields.format_currency_label("For cars from", basis)
                render_input(start_label, index, "min_price", band.min_price, 1, **amount_options)
                remove_band = partial(AmountRule.remove_band, min_price=band.min_price)
                key = f"remove_{label}_{band.min_price}"
                st.button("Remove", key, on_click=transform_rule, args=[remove_band], type="tertiary")
            elif len(bands) < MAX_PRICE_BANDS:
                key = f"add_{label}"
                st.button("Add a price band", key, on_click=transform_rule, args=[AmountRule.add_band], type="tertiary")


def _render_vat_inputs(basis: PriceBasis) -> None:
    terms = session.get_workspace().get_preferences().build_deal_terms(basis.currency)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        rate_binding = form_fields.bind_widget("usual_vat_rate", terms.vat_rate, partial(_set_preference, "vat_rate"))
        st.number_input("VAT rate (%)", 0.0, 100.0, step=0.5, format="%g", width=_FIELD_WIDTH, **rate_binding)
        scheme_binding = form_fields.bind_widget(
            "usual_scheme", terms.margin_scheme, partial(_set_preference, "margin_scheme")
        )
        st.toggle("VAT margin scheme", help="Turn it off only if you are not registered for VAT.", **scheme_binding)


def _render_amount_input(label: str, basis: PriceBasis, value: float, on_change: Callable[[float], None]) -> None:
    binding = form_fields.bind_widget(f"usual_{label}", float(value), on_change)
    st.number_input(
        form_fields.format_currency_label(label, basis),
        0.0,
        width=_FIELD_WIDTH,
        **form_fields.AMOUNT_INPUT_OPTIONS,
        **binding,
    )


def _set_preference(name: str, value: Any) -> None:
    session.update_preferences(**{name: value})


def _set_condition_rule(index: int, rule: AmountRule) -> None:
    rules = session.get_workspace().get_preferences().condition_adjustments
    session.update_preferences(condition_adjustments=_replace_item(rules, index, rule))


def _set_buying_cost(name: str, value: Any) -> None:
    session.update_preferences(
        buying_costs=replace(session.get_workspace().get_preferences().buying_costs, **{name: value})
    )


def _set_grade_cost(index: int, amount: float) -> None:
    _set_buying_cost(
        "preparation_by_grade",
        _replace_item(session.get_workspace().get_preferences().buying_costs.preparation_by_grade, index, amount),
    )


def _replace_item[T](items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])
