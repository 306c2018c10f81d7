"""Tests of the amount, distance and engine size parsers."""

import numpy as np
import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from leafsim.vehicles import numbers
from tests.vehicles.helpers import ARBITRARY_TEXT, make_column

LOCALES = st.sampled_from(["en_GB", "en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "pl_PL", "nl_NL", "es_ES", "sv_SE"])


@given(
    st.lists(st.integers(100, 10**9), min_size=1, max_size=20), LOCALES, st.sampled_from(["GBP", "EUR", "PLN", "INR"])
)
def test_parse_amounts_currency_round_trip(minor_amounts, locale, currency):
    prices = [amount / 100 for amount in minor_amounts]
    texts = [format_currency(price, currency, locale=locale) for price in prices]
    assert numbers.parse_amounts(make_column(*texts)).tolist() == prices


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=20), LOCALES, st.sampled_from(["", " km", " mi.", "kms"]))
def test_parse_amounts_distance_round_trip(readings, locale, unit):
    texts = [format_decimal(reading, locale=locale) + unit for reading in readings]
    assert numbers.parse_amounts(make_column(*texts)).tolist() == readings


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "£12.5k": 12_500, "12,5k": 12_500, "2e+05": 200_000, "4,25,000": 425_000, "4.25 Lakh": 425_000, "-£500": -500,
        "(500)": -500, "12.500,-": 12_500, "Rs. 80,000": 80_000, "POA": np.nan, "18 kmpl": np.nan, "£199 pcm": np.nan,
        "12/03/2020": np.nan, "1,2,3": np.nan, "10000-12000": np.nan, "12500.000": 12_500, "#DIV/0!": np.nan,
        "7,230.00 CR": -7_230, "1.2 Cr": 12_000_000,
    }.items(),
)  # fmt: skip
def test_parse_amount_formats(text, expected):
    np.testing.assert_equal(numbers.parse_amount(text), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "1.6": 1.6, "1,6": 1.6, "1598": 1.6, "1.598": 1.6, "1,598": 1.6, "1 598 cm3": 1.6, "999cc": 1.0, "2 litre": 2.0,
        "300.0HP 3.7L V6": 3.7, "Electric": 0.0, "0": 0.0, "V8": np.nan, "1.25": 1.3,
    }.items(),
)  # fmt: skip
def test_parse_engine_size_formats(text, expected):
    np.testing.assert_equal(numbers.parse_engine_size(text), expected)


def test_number_parsers_full_width_characters():
    assert numbers.parse_engine_size("１．３") == 1.3
    assert (numbers.parse_amount("￡９，５００"), numbers.detect_currency("￡９，５００")) == (9_500, "GBP")
    assert numbers.detect_distance_unit("４２０００ ｋｍ") == "km"


@given(ARBITRARY_TEXT)
def test_number_parsers_accept_arbitrary_text(text):
    for parse in (numbers.parse_amount, numbers.parse_measurement, numbers.parse_engine_size):
        assert isinstance(parse(text), float)
