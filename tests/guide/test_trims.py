"""Parsing of trims, and the shipped trim, body and battery effects."""

import numpy as np
import pandas as pd
import pytest

from leafsim.guide.trims import TRIM_EFFECTS, TrimEffectModel, parse_trim
from tests.guide.vehicles import build_qashqai, compute_log_price

MG4 = {"make": "MG", "model": "MG4", "year": 2023, "fuel": "Electric", "engine_size": np.nan, "when": 2026.8}


@pytest.mark.parametrize(
    ("make", "model", "trim", "grade_words", "engine_badge"),
    [
        ("Nissan", "Qashqai", "1.3 DIG-T Tekna+ Euro 6 (s/s) 5dr", ("tekna", "plus"), None),
        ("BMW", "3 Series", "320d MHT M Sport 4dr Step Auto [Pro Pack]", ("m", "sport"), "20d"),
        ("BMW", "X3", "X3 xDrive20d MSport", ("m", "sport"), "20d"),
        ("Kia", "Sportage", "1.6 GDi 2 5dr", ("2",), None),
        ("MG", "MG4", "150kW SE EV Long Range 64kWh 5dr Auto", ("se", "long", "range"), None),
    ],
)
def test_parse_trim_drops_spec_tokens(make, model, trim, grade_words, engine_badge):
    parsed = parse_trim(make, model, trim)
    assert (parsed.grade_words, parsed.engine_badge) == (grade_words, engine_badge)


@pytest.mark.parametrize(
    ("name", "value"),
    [("trim", None), ("trim", ""), ("trim", "Zork"), ("body", "Estate"), ("battery_kwh", np.nan), ("battery_kwh", 60)],
)
def test_compute_effects_blank_unknown_or_inapplicable_value(guide, name, value):
    effects = guide.compute_effects(build_qashqai(**{name: value}))
    assert [effects[effect][0] for effect in TRIM_EFFECTS] == [0, 0, 0]


def test_trim_effect_orders_grades_around_blank(guide):
    visia, blank, tekna = (compute_log_price(guide, build_qashqai(trim=trim))[0] for trim in ("Visia", None, "Tekna+"))
    assert visia < blank - 0.02 < blank + 0.02 < tekna


def test_trim_effect_same_for_name_and_derivative(guide):
    derivative = build_qashqai(trim="1.3 DIG-T N-Connecta Euro 6 (s/s) 5dr")
    assert compute_log_price(guide, derivative) == compute_log_price(guide, build_qashqai(trim="n connecta"))


def test_battery_effect_from_column_or_trim(guide):
    def compute_battery_effect(**overrides):
        return guide.compute_effects(build_qashqai(**MG4, **overrides))["battery_kwh"][0]

    assert compute_battery_effect(battery_kwh=51) < 0 < compute_battery_effect(battery_kwh=77)
    assert compute_battery_effect(trim="SE 51kWh") == compute_battery_effect(battery_kwh=51)


def test_body_effect_convertible_premium(guide):
    bmw = {"make": "BMW", "model": "4 Series", "engine_size": 2.0}
    coupe, convertible = (guide.compute_effects(build_qashqai(**bmw, body=body)) for body in ("Coupe", "Convertible"))
    assert coupe["body"] < 0 < convertible["body"]


def test_list_options(guide):
    assert {"N-Connecta", "Tekna"} <= set(guide.list_options("Nissan", "Qashqai").trims)
    assert guide.list_options("Nissan", "Qashqai").bodies == []
    assert {"Saloon", "Estate"} <= set(guide.list_options("BMW", "3 Series").bodies)
    assert {51, 64} <= set(guide.list_options("MG", "MG4").batteries_kwh)
    assert guide.list_options("Nissan", "Zork") == ([], [], [])


def test_is_known_trim_includes_usual_trim_with_zero_effect():
    tables = {
        "models": pd.DataFrame({"make": ["BMW"], "model": ["3 Series"]}),
        "trim_terms": pd.DataFrame([["BMW", "grade", {"m sport": 0.05}]]),
        "trim_offsets": pd.DataFrame([[0, "Petrol", "grade", 2024, [0.05]]]),
    }
    model, indices = TrimEffectModel(tables), np.zeros(1, int)
    assert model.compute_effects({"year": [2024], "trim": ["M Sport"]}, indices, indices)["trim"] == [0]
    assert [model.is_known_trim(0, 0, trim) for trim in ("M Sport", "Zork", None)] == [True, False, False]
