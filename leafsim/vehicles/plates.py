"""The parser of British, Northern Irish and Irish number plates, and the plausibility check of a plate's year."""

import re
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from leafsim.vehicles.basis import KM_PER_MILE

# A vehicle has this key, with `Plate.code` as its value, only while its year depends on a plate.
PLATE_AGE = "plate_age"
SEPTEMBER_OFFSET = 50  # added to the year in the age identifier of a plate from September to February


class PlateFormat(StrEnum):
    """The format of a plate. The values are stored in appraisals and links."""

    CURRENT = "current"  # AB68 CDE, from September 2001
    AGE_IDENTIFIER = "identifier"  # "68 plate": the user states it, so it is not a private plate
    PREFIX = "prefix"  # R123 ABC, 1983 to 2001
    SUFFIX = "suffix"  # ABC 123R, 1963 to 1983
    IRISH = "irish"  # 191-D-12345 from 2013, and 08-D-12345 from 1987
    NORTHERN_IRISH = "ni"  # KEZ 1001
    DATELESS = "dateless"  # ABC 123, 1 AB, and Q plates


_IRISH_COUNTY_CODES = "C[ENW]?|DL?|G|K[EKY]|L[DHKMS]?|M[HNO]|OY|RN|SO|T[NS]?|W[DHWX]?"
IRISH_PLATE_PATTERN = re.compile(rf"\b(\d\d[12]?)[- ]?(?:{_IRISH_COUNTY_CODES})[- ]?[1-9]\d{{0,5}}\b")
_CURRENT_PLATE_PATTERN = re.compile(r"[A-Z]{2}(\d\d)[- ]?[A-Z]{3}")
# The formats that no stock number resembles, so that they identify a column under any header.
DISTINCTIVE_PLATE_PATTERN = re.compile(f"{_CURRENT_PLATE_PATTERN.pattern}|{IRISH_PLATE_PATTERN.pattern}")
_AGE_IDENTIFIER_PATTERN = re.compile(r"['(]?(\d\d[12]?)\)?(?:[ -]?(?:REG|PLATE))?")
_AGE_LETTERS = "ABCDEFGHJKLMNPRSTVWXY"
# Group 1 is the age identifier. The first pattern that matches decides the format.
_PATTERNS_BY_FORMAT = {
    PlateFormat.CURRENT: _CURRENT_PLATE_PATTERN,
    PlateFormat.IRISH: IRISH_PLATE_PATTERN,
    PlateFormat.PREFIX: re.compile(rf"([{_AGE_LETTERS}]) ?[1-9]\d{{0,2}} ?[A-Z]{{3}}"),
    PlateFormat.SUFFIX: re.compile(rf"[A-Z]{{3}} ?[1-9]\d{{0,2}} ?([{_AGE_LETTERS}])"),
    PlateFormat.NORTHERN_IRISH: re.compile(r"()[A-Z]?(?:[A-Z][IZ]|I[A-Z]) ?[1-9]\d{0,3}"),
    PlateFormat.DATELESS: re.compile(
        r"()(?:[A-Z]{1,3} ?[1-9]\d{0,3}|[1-9]\d{0,3} ?[A-Z]{1,3}|Q ?[1-9]\d{0,2} ?[A-Z]{3})"
    ),
}
_MAX_PLATE_LENGTH = 20


class _IssuePeriod(NamedTuple):
    first_year: int
    first_month: int
    spans_two_years: bool


_PERIODS_BY_LETTER = {
    PlateFormat.PREFIX: dict(
        zip(
            _AGE_LETTERS,
            [
                *(_IssuePeriod(year, 8, True) for year in range(1983, 1999)),
                *(_IssuePeriod(year, month, month == 9) for year in (1999, 2000) for month in (3, 9)),
                _IssuePeriod(2001, 3, False),
            ],
            strict=True,
        )
    ),
    PlateFormat.SUFFIX: dict(
        zip(
            _AGE_LETTERS,
            [
                *(_IssuePeriod(year, 1, False) for year in range(1963, 1968)),
                *(_IssuePeriod(year, 8, True) for year in range(1967, 1983)),
            ],
            strict=True,
        )
    ),
}
_FIRST_CURRENT_PERIOD = (2001, 9)
_FIRST_IRISH_YEAR, _FIRST_IRISH_HALF_YEAR = 1987, 2013

_MIN_ANNUAL_MILES, _MAX_ANNUAL_MILES = 2_500, 45_000
_MIN_LOW_MILEAGE_AGE_YEARS = 4  # a younger vehicle may have been a demonstrator or unsold stock


class Plate(NamedTuple):
    """What a plate shows of a vehicle's age. It omits the other characters, so it identifies no vehicle."""

    format: PlateFormat
    age_identifier: str = ""
    year: int | None = None  # in which the identifier was first issued; None if the plate shows no year
    spans_two_years: bool = False  # the identifier was also issued in `year` + 1

    @property
    def code(self) -> str:
        """Return the text that `parse_plate_code` reads, such as "current-68"."""
        return f"{self.format}-{self.age_identifier}".rstrip("-")

    @property
    def is_transferable(self) -> bool:
        """Return whether the plate may have been moved to a newer vehicle, which Ireland does not allow."""
        return self.format not in (PlateFormat.AGE_IDENTIFIER, PlateFormat.IRISH)

    @property
    def is_obsolete_format(self) -> bool:
        """Return whether the format ended by 2001, so that on a vehicle for sale it is usually a private plate."""
        return self.format in _PERIODS_BY_LETTER


def parse_plate(text: str) -> Plate | None:
    """Return the plate or age identifier ("68 plate", "68", "191") that is the whole of `text`.

    Return None for any other text, and for an age identifier that has not been issued.
    """
    text = " ".join(text[: _MAX_PLATE_LENGTH + 1].upper().split())
    if match := _AGE_IDENTIFIER_PATTERN.fullmatch(text):
        return _build_plate(PlateFormat.IRISH if len(match[1]) == 3 else PlateFormat.AGE_IDENTIFIER, match[1])
    for plate_format, pattern in _PATTERNS_BY_FORMAT.items():
        if match := pattern.fullmatch(text):
            return _build_plate(plate_format, match[1])
    return None


def parse_plate_code(code: object) -> Plate | None:
    """Return the plate whose `Plate.code` is `code`, or None for any other value."""
    match = isinstance(code, str) and re.fullmatch(r"([a-z]+)(?:-([0-9]{2,3}|[A-Z]))?", code)
    return _build_plate(PlateFormat(match[1]), match[2] or "") if match and match[1] in PlateFormat else None


def is_mileage_inconsistent(plate: Plate, mileage: float, unit: str, decimal_year: float) -> bool:
    """Return whether `mileage` at `decimal_year` suggests that a transferable `plate` is not the vehicle's original."""
    if plate.year is None or not plate.is_transferable:
        return False
    age = decimal_year - plate.year - 0.5
    miles = mileage / KM_PER_MILE if unit == "km" else mileage
    is_too_low = age >= _MIN_LOW_MILEAGE_AGE_YEARS and miles < _MIN_ANNUAL_MILES * age
    return is_too_low or miles > _MAX_ANNUAL_MILES * (max(age, 0) + 0.5)


def _build_plate(plate_format: PlateFormat, age_identifier: str) -> Plate | None:
    if plate_format in (PlateFormat.NORTHERN_IRISH, PlateFormat.DATELESS):
        return Plate(plate_format)
    period, today = _find_issue_period(plate_format, age_identifier), date.today()
    if period is None or (period.first_year, period.first_month) > (today.year, today.month):
        return None
    spans_two_years = period.spans_two_years and period.first_year < today.year
    return Plate(plate_format, age_identifier, period.first_year, spans_two_years)


def _find_issue_period(plate_format: PlateFormat, age_identifier: str) -> _IssuePeriod | None:
    if plate_format in _PERIODS_BY_LETTER:
        return _PERIODS_BY_LETTER[plate_format].get(age_identifier)
    if not age_identifier.isdigit():
        return None
    number = int(age_identifier[:2])
    if plate_format is PlateFormat.IRISH:
        year = 1900 + number if 1900 + number >= _FIRST_IRISH_YEAR else 2000 + number
        half_year = age_identifier[2:]
        is_valid = half_year in ("1", "2") if year >= _FIRST_IRISH_HALF_YEAR else not half_year
        return _IssuePeriod(year, 7 if half_year == "2" else 1, False) if is_valid else None
    is_september = number > SEPTEMBER_OFFSET
    period = _IssuePeriod(2000 + number - SEPTEMBER_OFFSET * is_september, 9 if is_september else 3, is_september)
    return period if len(age_identifier) == 2 and period[:2] >= _FIRST_CURRENT_PERIOD else None
