"""Test `leafsim.vehicles.plates`, and the year parsers on plates. The test date is 2027-01-08."""

from datetime import date
from math import isnan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafsim.vehicles import dates
from leafsim.vehicles.plates import PlateFormat, is_mileage_inconsistent, parse_plate, parse_plate_code


@pytest.mark.parametrize(
    ("text", "plate_format", "year", "spans_two_years"),
    [
        ("AB18 CDE", PlateFormat.CURRENT, 2018, False),
        (" ab68cde ", PlateFormat.CURRENT, 2018, True),
        ("AB51 CDE", PlateFormat.CURRENT, 2001, True),
        ("AB76 CDE", PlateFormat.CURRENT, 2026, True),
        ("68", PlateFormat.AGE_IDENTIFIER, 2018, True),
        ("19-reg", PlateFormat.AGE_IDENTIFIER, 2019, False),
        ("A123 BCD", PlateFormat.PREFIX, 1983, True),
        ("R123 BCD", PlateFormat.PREFIX, 1997, True),
        ("S1 BCD", PlateFormat.PREFIX, 1998, True),
        ("T123 BCD", PlateFormat.PREFIX, 1999, False),
        ("X123 BCD", PlateFormat.PREFIX, 2000, True),
        ("Y123BCD", PlateFormat.PREFIX, 2001, False),
        ("BCD 123A", PlateFormat.SUFFIX, 1963, False),
        ("BCD 123E", PlateFormat.SUFFIX, 1967, False),
        ("BCD 123F", PlateFormat.SUFFIX, 1967, True),
        ("BCD 1Y", PlateFormat.SUFFIX, 1982, True),
        ("191-D-90000", PlateFormat.IRISH, 2019, False),
        ("132 ke 2016", PlateFormat.IRISH, 2013, False),
        ("08-WX-1", PlateFormat.IRISH, 2008, False),
        ("99C12345", PlateFormat.IRISH, 1999, False),
        ("191", PlateFormat.IRISH, 2019, False),
        ("KEZ1001", PlateFormat.NORTHERN_IRISH, None, False),
        ("BIG 2016", PlateFormat.NORTHERN_IRISH, None, False),
        ("ABC 123", PlateFormat.DATELESS, None, False),
        ("1 AB", PlateFormat.DATELESS, None, False),
        ("Q123 ABC", PlateFormat.DATELESS, None, False),
    ],
)
def test_parse_plate_formats(text, plate_format, year, spans_two_years):
    plate = parse_plate(text)
    assert (plate.format, plate.year, plate.spans_two_years) == (plate_format, year, spans_two_years)
    assert parse_plate_code(plate.code) == plate


@pytest.mark.parametrize(
    "text",
    ["", "TBC", "AB27 CDE", "AB77 CDE", "AB01 CDE", "AB50 CDE", "193-D-1", "19-D-1", "081-D-1", "191-XX-1", "2018"],
)
def test_parse_plate_unissued_or_invalid(text):
    assert parse_plate(text) is None


@given(st.dates(date(2001, 9, 1), date(2027, 1, 8)))
def test_parse_plate_covers_registration_year(registered_on):
    issue_year = registered_on.year - (registered_on.month < 3)
    identifier = issue_year % 100 + (0 if 3 <= registered_on.month <= 8 else 50)
    plate = parse_plate(f"AB{identifier:02} CDE")
    assert plate.year <= registered_on.year <= plate.year + plate.spans_two_years


@given(st.text(max_size=30) | st.from_regex(r"(current|irish|prefix|ni)(-[0-9A-Z]{1,3})?", fullmatch=True))
def test_parse_plate_arbitrary_text(text):
    for plate in filter(None, [parse_plate(text), parse_plate_code(text)]):
        assert plate.year is None or 1963 <= plate.year <= 2027


@pytest.mark.parametrize(
    ("text", "mileage", "unit", "expected"),
    [
        ("BO11 XYZ", 30_000, "miles", True),
        ("BO11 XYZ", 50_000, "miles", False),
        ("BO11 XYZ", 50_000, "km", True),
        ("AB25 XYZ", 10, "miles", False),
        ("AB25 XYZ", 140_000, "miles", True),
        ("11 plate", 30_000, "miles", False),
        ("11-D-123", 30_000, "miles", False),
    ],
)
def test_is_mileage_inconsistent_cases(text, mileage, unit, expected):
    assert is_mileage_inconsistent(parse_plate(text), mileage, unit, 2027.0) is expected


@pytest.mark.parametrize("text", ["KEZ 2016", "AB 1999", "191-D-2016", "AB68 CDE", "68", "191", "68 plate"])
def test_parse_written_year_plate(text):
    assert isnan(dates.parse_written_year(text))


@pytest.mark.parametrize("text", ["19 (68)", "19 (19)", "19 (69 reg)", "19/68", "Mar 2019", "MY2019", "Dec 19", "19"])
def test_parse_written_year_abbreviated(text):
    assert dates.parse_written_year(text) == 2019
