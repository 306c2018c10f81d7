"""Resolve a requested date to one that a market supports, and convert between dates and decimal years."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from leafsim import guide
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.vehicles.basis import PriceBasis

MARKET_DATE = "market"
# A date, a string such as "2026-06-01" or "2026-06", MARKET_DATE, or None for today.
DateSpec = date | str | None

MONTH_IN_YEARS = 1 / 12
QUARTER_IN_YEARS = 1 / 4
DAYS_PER_YEAR = 365.2425
_EPOCH = date(1970, 1, 1)

_MAX_UNINDEXED_YEARS = 1  # the extrapolation limit without a price index
_MAX_FORECAST_YEARS = 5  # the limit after today, with a price index

# Isolated and mistyped dates are excluded from a market's date range. They are few, and lie in sparse months.
_DENSE_MONTH_SALE_COUNT = 12  # or, if smaller, this fraction of the densest month's count:
_DENSE_MONTH_FRACTION = 0.05
_MAX_DATE_OUTLIERS = 25  # at each end; or, if smaller, this fraction of all sales:
_MAX_DATE_OUTLIER_FRACTION = 0.005


def convert_timestamps_to_decimal_years(dates: Any) -> Any:
    """Return a Timestamp, or a Series of them, as decimal years."""
    return _EPOCH.year + (dates - pd.Timestamp(_EPOCH)) / pd.Timedelta(days=DAYS_PER_YEAR)


@lru_cache(maxsize=1_000)  # a page converts the same few dates repeatedly
def to_decimal_year(day: date | str) -> float:
    """Return a date or an ISO date string as a decimal year."""
    return float(convert_timestamps_to_decimal_years(pd.Timestamp(day)))


def to_calendar_date(decimal_year: float) -> date:
    """Return the date nearest to `decimal_year`."""
    return _EPOCH + timedelta(round((decimal_year - _EPOCH.year) * DAYS_PER_YEAR))


def parse_iso_date(text: str) -> date:
    """Return the date in `text`; YYYY-MM means the month's first day. Raise `LeafSimError` if it is invalid."""
    iso_text = text.strip()
    if re.fullmatch(r"\d{4}-\d\d", iso_text):
        iso_text += "-01"
    try:
        return date.fromisoformat(iso_text)
    except ValueError as error:
        raise LeafSimError(
            f"“{text[:40]}” is not a date. Write it as 2026-06-01 or 2026-06.", code=ErrorCode.INVALID_DATE
        ) from error


@dataclass(frozen=True)
class DateRange:
    """Hold the first and last dates of a market's prices, as decimal years."""

    start: float
    end: float

    @classmethod
    def from_decimal_years(cls, decimal_years: np.ndarray) -> DateRange:
        """Return the range of `decimal_years` without its outliers.

        The thresholds are capped, so a dense month of recent sales is included however many older sales there are.
        """
        decimal_years = np.sort(decimal_years)
        trailing_counts = decimal_years.searchsorted(decimal_years, "right") - decimal_years.searchsorted(
            decimal_years - MONTH_IN_YEARS
        )
        leading_counts = decimal_years.searchsorted(
            decimal_years + MONTH_IN_YEARS, "right"
        ) - decimal_years.searchsorted(decimal_years)
        dense_count = min(_DENSE_MONTH_SALE_COUNT, _DENSE_MONTH_FRACTION * trailing_counts.max())
        outlier_count = min(_MAX_DATE_OUTLIERS, int(_MAX_DATE_OUTLIER_FRACTION * len(decimal_years)))
        first = min(decimal_years[leading_counts >= dense_count][0], decimal_years[outlier_count])
        last = max(decimal_years[trailing_counts >= dense_count][-1], decimal_years[-1 - outlier_count])
        return cls(float(first), float(last))

    def clip_dates(self, decimal_years: Any) -> Any:
        """Return `decimal_years` clipped to this range."""
        return np.clip(decimal_years, self.start, self.end)


def uses_uk_price_index(basis: PriceBasis) -> bool:
    """Return whether the UK price index can adjust prices with this `basis` to another date."""
    return (
        basis.currency == "GBP"
        and basis.as_of is not None
        and to_decimal_year(basis.as_of) >= guide.MIN_INDEX_DECIMAL_YEAR
    )


@dataclass(frozen=True)
class ValuationDate:
    """Hold the resolved date of a valuation."""

    calendar_date: date | None  # None if the market is undated; no date adjustment is then applied
    decimal_year: float
    nearest_observed_year: float  # the nearest date for which the market has prices
    is_outdated: bool = False  # the requested date is out of range, so the market's date is used
    # For an undated market: its import date and the later requested date, as decimal years.
    unadjusted_period: DateRange | None = None

    @classmethod
    def from_spec(cls, on: DateSpec, basis: PriceBasis, date_range: DateRange) -> ValuationDate:
        """Return the date that `on` requests, or the market's date if `on` is out of range or the market is undated."""
        market_date = date.fromisoformat(basis.as_of) if basis.as_of else None
        requested_date = _resolve_requested_date(on, market_date)
        if requested_date and basis.imported_on and requested_date.isoformat() > basis.imported_on:
            period = DateRange(to_decimal_year(basis.imported_on), to_decimal_year(requested_date))
            if period.end - period.start > _MAX_UNINDEXED_YEARS:
                return cls(None, date_range.end, date_range.end, is_outdated=True)
            return cls(None, date_range.end, date_range.end, unadjusted_period=period)
        if requested_date is None or market_date is None:
            return cls(market_date, date_range.end, date_range.end)
        decimal_year = to_decimal_year(requested_date)
        nearest_year = float(date_range.clip_dates(decimal_year))
        is_near_observed = abs(decimal_year - nearest_year) <= _MAX_UNINDEXED_YEARS
        is_indexed = (
            uses_uk_price_index(basis)
            and guide.MIN_INDEX_DECIMAL_YEAR <= decimal_year <= to_decimal_year(date.today()) + _MAX_FORECAST_YEARS
        )
        if is_near_observed or is_indexed:
            return cls(requested_date, decimal_year, nearest_year)
        return cls(market_date, date_range.end, date_range.end, is_outdated=True)

    @property
    def extrapolation_years(self) -> float:
        """Return the distance in years from the market's date range, or 0 inside it."""
        return abs(self.decimal_year - self.nearest_observed_year)

    @property
    def unobserved_period(self) -> DateRange:
        """Return the period from the nearest prices to the requested date, over which prices may have moved."""
        return self.unadjusted_period or DateRange(self.nearest_observed_year, self.decimal_year)


def _resolve_requested_date(on: DateSpec, market_date: date | None) -> date | None:
    """Return the date that `on` denotes. Raise `TypeError` or `LeafSimError` if it is not a `DateSpec`."""
    if on is None:
        return date.today()
    if isinstance(on, datetime):
        return on.date()
    if isinstance(on, date):
        return on
    if not isinstance(on, str):
        raise TypeError(f"`on` must be a date, a string or None, not {type(on).__name__}.")
    if on.strip().lower() == MARKET_DATE:
        return market_date
    return parse_iso_date(on)
