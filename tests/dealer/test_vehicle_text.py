"""Tests of text that is parsed as a change to the current vehicle."""

import pytest

from leafsim.dealer.vehicle_text import parse_text_for_vehicle

FOCUS = {"make": "Ford", "model": "Focus", "year": 2019, "mileage": 30_000}


@pytest.mark.parametrize("text", ["titanium", "Titanium X", "st-line", "zetec automatic", "1.0 titanium 40k"])
def test_parse_text_for_vehicle_trim_changes_current_vehicle(guide_market, text):
    parsed = parse_text_for_vehicle(guide_market, text, FOCUS)
    assert not parsed.has_name
    assert parsed.vehicle["trim"] == guide_market.parse_vehicle_text(f"Ford Focus {text}").vehicle["trim"]


@pytest.mark.parametrize("text", ["fiesta titanium", "ford titanium", "golff", "320d", "cooper s", "leon"])
def test_parse_text_for_vehicle_name_starts_another_vehicle(guide_market, text):
    assert parse_text_for_vehicle(guide_market, text, FOCUS).has_name


@pytest.mark.parametrize(("make", "model", "text"), [("BMW", "3 Series", "m sport"), ("Audi", "A3", "s line")])
def test_parse_text_for_vehicle_prefers_own_trim_to_model_prefix(guide_market, make, model, text):
    assert parse_text_for_vehicle(guide_market, text, {"make": make, "model": model}).vehicle == {"trim": text}


@pytest.mark.parametrize("trim", ["st-line", "r-line", "amg line"])
def test_normalize_vehicle_trim_without_make_is_no_model(guide_market, trim):
    assert guide_market.normalize_vehicle({"model": trim})["make"] is None
