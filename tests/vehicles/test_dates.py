"""Tests of the date and year parsers."""

from datetime import date

import pandas as pd
import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from leafsim.errors import ErrorCode
from leafsim.vehicles import dates
from tests.assertions import raises_code
from tests.vehicles.helpers import ARBITRARY_TEXT, make_column

DATES = st.dates(date(1995, 1, 1), date(2026, 12, 31))


@given(
    DATES,
    st.sampled_from(["en_GB", "en_US", "de_DE", "fr_FR", "es_ES", "it_IT", "nl_NL", "pl_PL"]),
    st.sampled_from(["short", "medium", "long"]),
)
def test_parse_dates_locale_round_trip(day, locale, style):
    texts = make_column(*(format_date(value, style, locale) for value in (day, date(2020, 3, 25))))
    assert dates.parse_dates(texts, dates.resolve_date_order(texts))[0].date() == day
    assert dates.parse_year(texts[0]) == day.year


@pytest.mark.parametrize(
    "text",
    [
        "Tue Dec 16 2014 12:30:00 GMT-0800 (PST)",
        "2014-12-16T23:30:00+01:00",
        "20141216",
        "41989",
        "16-Dec-14",
        "16th December 2014",
        "16DEC2014",
        "16DEC14",
        "16DEC2014:09:30:00",
        "16. Dez 2014",
        "1418688000000",
    ],
)
def test_parse_dates_other_formats(text):
    assert dates.parse_dates(make_column(text), None)[0] == pd.Timestamp("2014-12-16")


@pytest.mark.parametrize("text", ["13. Mrz 2026", "13. Mär 2026", "13 mars 2026", "Mar13 2026"])
def test_parse_dates_march_abbreviations(text):
    assert dates.parse_dates(make_column(text), None)[0] == pd.Timestamp("2026-03-13")


@pytest.mark.parametrize("text", ["2018 (18 reg)", "AB18 CDE", "ab68cde", "68 plate", "18/68", "2018.0"])
def test_parse_year_uk_plate_formats(text):
    assert dates.parse_year(text) == 2018


def test_resolve_date_order_ambiguous_column():
    with raises_code(ErrorCode.AMBIGUOUS_DATE_ORDER, match=r"03/04/2026.*April.*March"):
        dates.resolve_date_order(make_column("03/04/2026", "05/06/2026"))
    assert dates.resolve_date_order(make_column("03/04/2026"), dates.MONTH_FIRST) == dates.MONTH_FIRST


@given(ARBITRARY_TEXT)
def test_date_parsers_accept_arbitrary_text(text):
    assert isinstance(dates.parse_year(text), float)
    assert dates.parse_dates(make_column(text), None).shape == (1,)
