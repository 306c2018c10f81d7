"""Parsers of years and dates. The order of day and month is resolved once per column."""

import re
from datetime import date, timedelta
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from babel.dates import get_month_names

from leafsim.errors import AmbiguousInputError, ErrorCode
from leafsim.vehicles.numbers import map_unique
from leafsim.vehicles.plates import IRISH_PLATE_PATTERN, SEPTEMBER_OFFSET, parse_plate
from leafsim.vehicles.text import normalize_key, tokenize

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_YEAR_PATTERN = r"(?:19|20)\d\d"
_YEAR_FIRST_PATTERN = re.compile(rf"({_YEAR_PATTERN})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?|(\d\d)(\d\d))(?!\d)")
_YEAR_LAST_PATTERN = re.compile(rf"(\d\d?)[-/. ]+(\d\d?)[-/. ]+({_YEAR_PATTERN}|\d\d)(?![\d:])")
_MONTH_YEAR_PATTERN = re.compile(rf"(\d\d?)[-/.]({_YEAR_PATTERN})$")
_EXCEL_SERIAL_PATTERN = re.compile(r"(3[3-9]\d{3}|[45]\d{4})(?:[.,]\d+)?$")  # serial days, for dates from 1990
_UNIX_TIMESTAMP_PATTERN = re.compile(r"(1\d{9})(?:\d{3})?$")  # seconds or milliseconds, for dates from 2001
_MONTH_LOCALES = ("sv", "da", "nb", "pl", "pt", "nl", "it", "es", "fr", "de_AT", "de", "en_GB", "en")
_EXTRA_MONTH_ABBREVIATIONS = {"mrz": 3, "mar": 3, "fev": 2}  # as Windows and Excel abbreviate them
_YEAR_LABELS = {"my", "yr", "reg", "ez", "bj", "ca", "yom", "dor"}  # "MY 2016" is a year, and "KEZ 2016" is a plate
_MAX_TEXT_LENGTH = 100


class AmbiguousDateOrderError(AmbiguousInputError):
    """A column's dates are valid both day first and month first."""

    def __init__(self, message: str) -> None:
        option = f"--date-order {DAY_FIRST} or --date-order {MONTH_FIRST}"
        answers: dict[str, object] = {"Day first (31/12)": DAY_FIRST, "Month first (12/31)": MONTH_FIRST}
        super().__init__(message, option, "date_order", answers, code=ErrorCode.AMBIGUOUS_DATE_ORDER)


def is_date(text: str) -> bool:
    """Return whether `text` is a date in either order."""
    return _parse_date_any_order(text) is not None


def detect_date_order(column: pd.Series) -> str | None:
    """Return the order that unambiguous dates such as 25/03/2026 support by more than 10 to 1, or None."""
    parsed = _parse_in_both_orders(column).values()
    day_first_count = sum(1 for day_first, month_first in parsed if day_first and not month_first)
    month_first_count = sum(1 for day_first, month_first in parsed if month_first and not day_first)
    if day_first_count > 10 * month_first_count:
        return DAY_FIRST
    return MONTH_FIRST if month_first_count > 10 * day_first_count else None


def resolve_date_order(column: pd.Series, fallback: str | None = None) -> str | None:
    """Return the detected order, else `fallback`, else None if the order changes no date.

    Raise `AmbiguousDateOrderError` if the order is unknown and changes a date.
    """
    if order := detect_date_order(column) or fallback:
        return order
    parsed = _parse_in_both_orders(column)
    ambiguous_texts = [
        text
        for text, (day_first, month_first) in parsed.items()
        if day_first and month_first and day_first != month_first
    ]
    if not ambiguous_texts:
        return None
    day_first, month_first = parsed[ambiguous_texts[0]]
    raise AmbiguousDateOrderError(
        f"Is “{ambiguous_texts[0]}” in the column “{column.name}” in {day_first:%B} or in {month_first:%B}? "
        "Say whether the day or the month comes first."
    )


def parse_dates(column: pd.Series, order: str | None) -> pd.Series:
    """Return `column` as timestamps, with NaT for invalid text. If `order` is None, day first is tried first."""
    parse = (lambda text: _parse_date(text, order)) if order else _parse_date_any_order
    return map_unique(column, lambda text: np.datetime64(parse(text) or "NaT", "ms"), "datetime64[ms]")


def parse_year(text: str) -> float:
    """Return the year that `text` states, or else the year of the plate that it is, or NaN."""
    year = parse_written_year(text)
    plate = parse_plate(text) if np.isnan(year) else None
    return float(plate.year) if plate and plate.year else year


def parse_written_year(text: str) -> float:
    """Return the year in "2016", "Jun 2008 (08)", "19 (68)", "02-2008" or a full date. Return NaN for a plate."""
    text = text[:_MAX_TEXT_LENGTH].strip()
    if _is_plate_with_year_like_digits(text):
        return np.nan
    ungrouped = re.sub(r"^([12])[,.\s](\d{3})(?!\d)", r"\1\2", text)  # 2,016
    if match := re.search(rf"(?<!\d)({_YEAR_PATTERN})(?!\d)", ungrouped):
        return float(match[1])
    if match := re.fullmatch(r"(?:(\d\d?)[-/.]|')?(\d\d)", re.sub(r" ?\((\d\d)(?i: ?reg| ?plate)?\)$", r"/\1", text)):
        return _parse_two_digit_year(match[1], match[2])
    day = _parse_date_any_order(text)
    return float(day.year) if day else np.nan


def _is_plate_with_year_like_digits(text: str) -> bool:
    """Return whether `text` is a plate such as "KEZ 2016" or "191-D-2016", and not a month or a label with a year."""
    if match := re.fullmatch(r"([A-Za-z]{1,3}) ?\d{1,4}", text):
        return match[1].lower() not in _YEAR_LABELS and match[1].lower() not in _build_month_lookup()
    return bool(IRISH_PLATE_PATTERN.fullmatch(text.upper()))


def _parse_in_both_orders(column: pd.Series) -> dict[str, tuple[date | None, date | None]]:
    """Return the (day first, month first) parse of each distinct numeric date that ends with the year."""
    texts = [text for text in column.unique().tolist() if _YEAR_LAST_PATTERN.match(text.strip())]
    return {text: (_parse_date(text, DAY_FIRST), _parse_date(text, MONTH_FIRST)) for text in texts}


@cache
def _build_month_lookup() -> dict[str, int]:
    """Return the month number for each normalized name and abbreviation in _MONTH_LOCALES."""
    return _EXTRA_MONTH_ABBREVIATIONS | {
        normalize_key(name): number
        for locale in _MONTH_LOCALES
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, locale=locale).items()
    }


def _expand_year(digits: str) -> int:
    """Return the four-digit year. A two-digit year is 20xx up to next year, and otherwise 19xx."""
    year = int(digits)
    if year > 99:
        return year
    return 2000 + year if 2000 + year <= date.today().year + 1 else 1900 + year


def _parse_named_month_date(text: str) -> date | None:
    """Return the date in text such as "16th December 2014", "13. Mrz 2026" or "13JAN2026", or None.

    Any time is ignored. Raise `ValueError` if the day is out of range.
    """
    text = re.sub(r"(?:(?<=\d{4}):)?(?<!\d)\d\d?:\d\d.*|\(.*", "", text)
    parts = tokenize(re.sub(r"(?<=\d)([^\W\d_]{3,})(?=\d)|^([^\W\d_]{3,})(?=\d)", r" \1\2 ", text))
    numbers = [match[1] for part in parts if (match := re.fullmatch(r"(\d\d?|\d{4})(?:st|nd|rd|th|er)?", part))]
    if len(numbers) not in (1, 2):
        return None
    *day, year = sorted(numbers, key=lambda number: len(number) == 4)
    if len(year) == 1:  # "3 Series"
        return None
    months = [_build_month_lookup()[part] for part in parts if part in _build_month_lookup()]
    if not months:
        return None
    return date(_expand_year(year), months[-1], int(day[0]) if day else 1)


def _parse_date(text: str, order: str) -> date | None:
    """Return the date in `text`, or None. `order` applies to numeric dates that end with the year."""
    text = text[:_MAX_TEXT_LENGTH].strip()
    try:
        if match := _YEAR_FIRST_PATTERN.match(text):
            return date(int(match[1]), int(match[2] or match[4]), int(match[3] or match[5] or 1))
        if match := _YEAR_LAST_PATTERN.match(text):
            day, month = (match[1], match[2]) if order == DAY_FIRST else (match[2], match[1])
            return date(_expand_year(match[3]), int(month), int(day))
        if match := _MONTH_YEAR_PATTERN.match(text):
            return date(int(match[2]), int(match[1]), 1)
        if match := _EXCEL_SERIAL_PATTERN.match(text):
            return date(1899, 12, 30) + timedelta(int(match[1]))
        if match := _UNIX_TIMESTAMP_PATTERN.match(text):
            return date(1970, 1, 1) + timedelta(seconds=int(match[1]))
        return None if text.isdigit() else _parse_named_month_date(text)
    except ValueError:  # the day or month is out of range
        return None


@lru_cache(maxsize=10_000)
def _parse_date_any_order(text: str) -> date | None:
    return _parse_date(text, DAY_FIRST) or _parse_date(text, MONTH_FIRST)


def _parse_two_digit_year(prefix: str | None, digits: str) -> float:
    """Return the year in "19", a month and year ("03/19") or a year and UK plate ("19/69"), or NaN if ambiguous."""
    if prefix and int(digits) - int(prefix) in (SEPTEMBER_OFFSET - 1, SEPTEMBER_OFFSET) and _expand_year(prefix) > 2000:
        return 2000.0 + int(prefix)
    if SEPTEMBER_OFFSET < int(digits) < 80:  # an age identifier, and not a written year
        return np.nan
    return float(_expand_year(digits))
