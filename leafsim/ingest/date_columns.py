"""Parse date columns, and repair those in which a spreadsheet swapped day and month."""

import re

import pandas as pd

from leafsim.vehicles import dates, names, numbers

# The forms in which a date cell reaches a table: an ISO date or a serial number.
_DATE_CELL_PATTERN = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].*)?|\d{5}(?:\.\d+)?")
_TEXT_DATE_PATTERN = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d.*")
_MAX_MONTH = 12
_SWAPPABLE_PROBABILITY = 12 / 30.4  # that a day of the month is also a valid month
_MAX_COINCIDENCE_PROBABILITY = 0.05


def parse_date_column(column: pd.Series, order: str | None) -> pd.Series:
    """Return `column` as timestamps, with NaT for invalid text. `order` applies if the column does not imply one."""
    parsed = dates.parse_dates(column, dates.resolve_date_order(column, order))
    swapped_texts = find_swapped_dates(column)
    if swapped_texts:
        is_swapped = column.isin(swapped_texts) & parsed.notna()
        parsed[is_swapped] = parsed[is_swapped].map(lambda value: value.replace(day=value.month, month=value.day))
    return parsed


def find_swapped_dates(column: pd.Series) -> list[str]:
    """Return the distinct date cells of `column` whose day and month a spreadsheet swapped, or [].

    A spreadsheet with the other date order converts every date whose day is at most 12, wrongly, and leaves the rest
    as text. A column is treated as such if it divides exactly that way, and has too many dates for a coincidence.
    """
    texts = column.unique().tolist()
    text_dates = [match for text in texts if (match := _TEXT_DATE_PATTERN.fullmatch(text.strip()))]
    if not text_dates or any(max(int(match[1]), int(match[2])) <= _MAX_MONTH for match in text_dates):
        return []
    cell_texts = [text for text in texts if _DATE_CELL_PATTERN.fullmatch(text.strip())]
    if not cell_texts or (dates.parse_dates(pd.Series(cell_texts), None).dt.day > _MAX_MONTH).any():
        return []
    probability = _SWAPPABLE_PROBABILITY ** len(cell_texts) * (1 - _SWAPPABLE_PROBABILITY) ** len(text_dates)
    return cell_texts if probability < _MAX_COINCIDENCE_PROBABILITY else []


def describe_swapped_dates(column: pd.Series) -> list[str]:
    """Return a note if `parse_date_column` repairs `column`, or []."""
    if not find_swapped_dates(column):
        return []
    return [
        f"A spreadsheet had swapped the day and month of the dates up to the 12th in “{column.name}”, "
        "so they were swapped back."
    ]


def find_invalid_dates(column: pd.Series, parsed: pd.Series) -> pd.Series:
    """Return a mask of the cells that state a date which does not exist, such as 31/06/2026. 00/00/0000 is a blank."""
    return parsed.isna() & numbers.map_unique(column, lambda text: re.search("[1-9]", names.clean_text(text)), bool)
