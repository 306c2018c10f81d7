"""The months of the official index that `leafsim update` stored in the data directory."""

import json
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from pathlib import Path

import numpy as np
import pandas as pd

from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, get_data_directory, write_atomic

# Consecutive (month, index) pairs, oldest first. A month is counted from January of year 0.
type IndexMonths = tuple[tuple[int, float], ...]

_FILE_NAME = "price_index.json"
_DECIMALS = 3  # as in the shipped table


def to_month_number(decimal_year: float) -> int:
    """Return the month that contains `decimal_year`, counted from January of year 0."""
    return int(decimal_year * 12)


def load_index_months() -> IndexMonths:
    """Return the stored months, or () if the file is missing or corrupt. The next update replaces a corrupt file."""
    path = get_data_directory() / _FILE_NAME
    with suppress(OSError, ValueError, TypeError, KeyError):
        status = path.stat()
        return _read_index_months(path, (status.st_mtime_ns, status.st_size))
    return ()


def save_index_months(months: IndexMonths) -> None:
    """Store `months` atomically. Raise `OSError` on failure."""
    directory = get_data_directory()
    directory.mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
    year, month_index = divmod(months[0][0], 12)
    content = {"year": year, "month": month_index + 1, "values": [value for _, value in months]}
    write_atomic(directory / _FILE_NAME, json.dumps(content).encode())


def convert_table_to_months(official: pd.DataFrame) -> IndexMonths:
    """Return the rows of an "official" table as months."""
    return tuple(zip(map(to_month_number, official["when"]), official["index"].tolist(), strict=True))


def extend_official_table(official: pd.DataFrame, months: IndexMonths, flat_until: float = 0) -> pd.DataFrame:
    """Return `official` followed by the later of `months`, chain-linked to its last row. Return it as is if none is.

    The level is held flat up to the decimal year `flat_until`, for a model that has already learned the change
    up to that date from a dealer's sales.
    """
    last_date, last_value = official["when"].iloc[-1], official["index"].iloc[-1]
    dates = np.round([(month + 0.5) / 12 for month, _ in months], _DECIMALS)
    values = np.array([value for _, value in months])
    link_date = max(last_date, flat_until)
    is_later = dates > link_date
    if not is_later.any():
        return official
    later_values = values[is_later] * last_value / np.interp(link_date, dates, values)
    rows = [(link_date, last_value)] if link_date > last_date else []
    rows += zip(dates[is_later], later_values.round(_DECIMALS), strict=True)
    return pd.concat([official, pd.DataFrame(rows, columns=["when", "index"])], ignore_index=True)


@lru_cache(maxsize=1)
def _read_index_months(path: Path, file_state: tuple[int, int]) -> IndexMonths:
    content = json.loads(path.read_bytes())
    months = tuple(enumerate(map(float, content["values"]), content["year"] * 12 + content["month"] - 1))
    return months if all(isfinite(value) and value > 0 for _, value in months) else ()
