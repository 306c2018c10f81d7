"""Download and validate later months of the official used-car index, and apply them to stored markets."""

import json
import os
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.guide.index_months import IndexMonths, save_index_months
from leafsim.guide.price_index import get_official_months
from leafsim.markets.download import DownloadLimits, download_bytes
from leafsim.markets.market_data import MarketData
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.transfer import TransferModel

SERIES_ID = "D7E9"  # CPI index 07.1.1.2, second-hand cars, 2015 = 100
SERIES_URL = "https://www.ons.gov.uk/economy/inflationandpriceindices/timeseries/d7e9/mm23/data"
URL_ENVIRONMENT_VARIABLE = "LEAFSIM_ONS_URL"  # overrides SERIES_URL
DOWNLOAD_LIMITS = DownloadLimits(max_bytes=2_000_000, read_timeout_seconds=15, total_timeout_seconds=30)

_MONTH_ABBREVIATIONS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_COMPARED_MONTH_COUNT = 24
_MAX_REVISION = 0.01  # relative; the published series has one decimal place, and is rarely revised
_MAX_MONTHLY_CHANGE = 0.15  # relative; about twice the largest since 2014
_PUBLICATION_DAY = 25  # a month's index is published by about this day of the next month


class IndexUpdate(NamedTuple):
    """The outcome of a successful update."""

    added_month_count: int
    latest_month: date  # its first day
    change: float  # relative, from the month that was the latest before


def get_latest_index_month() -> date:
    """Return the first day of the latest month of the index in use."""
    return _to_date(get_official_months()[-1][0])


def is_index_update_due() -> bool:
    """Return whether a later month than the latest one held should have been published."""
    today = date.today()
    return get_official_months()[-1][0] < _to_month_number(today) - (1 if today.day >= _PUBLICATION_DAY else 2)


def update_price_index() -> IndexUpdate:
    """Download the series, store its later months and return the outcome.

    Raise `LeafSimError` if the download, the validation or the write fails. The index in use is then unchanged.
    """
    held = get_official_months()
    try:
        content = download_bytes(os.environ.get(URL_ENVIRONMENT_VARIABLE, SERIES_URL), "The ONS", DOWNLOAD_LIMITS)
        later = _select_later_months(held, parse_series(content))
        if later:
            _save_months((*held, *later))
    except LeafSimError as error:
        message = f"{error} The index to {_to_date(held[-1][0]):%B %Y} stays in use."
        raise LeafSimError(message, code=error.code) from error
    latest_month, latest_value = (later or held)[-1]
    return IndexUpdate(len(later), _to_date(latest_month), latest_value / held[-1][1] - 1)


def parse_series(content: bytes) -> dict[int, float]:
    """Return the index by month number from the ONS's time series JSON. Raise `LeafSimError` for anything else."""
    try:
        document = json.loads(content)
        series_id = document["description"]["cdid"].upper()
        values = {}
        for entry in document["months"]:
            year, month = entry["date"].upper().split()  # "2026 NOV"
            if entry["value"] != "":
                values[int(year) * 12 + _MONTH_ABBREVIATIONS.index(month)] = float(entry["value"])
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise LeafSimError(
            "The ONS sent something other than a time series.", code=ErrorCode.INDEX_MALFORMED
        ) from error
    if series_id != SERIES_ID:
        raise LeafSimError(f"The ONS sent another series in place of {SERIES_ID}.", code=ErrorCode.INDEX_MALFORMED)
    return values


def apply_latest_index(market: MarketData) -> MarketData:
    """Return `market` with later index months added to its stored copy of the guide, if it has one.

    Only the change after its last sale is applied, because its trend already includes any earlier change.
    """
    parameters = market.artifacts.parameters
    core_model = parameters.model.core_model
    if isinstance(core_model, GuideModel):  # a market that has only adverts
        core_model = replace(core_model, guide=core_model.guide.extend_index(get_official_months(), 0))
        parameters = replace(parameters, model=replace(parameters.model, core_model=core_model))
        return replace(market, artifacts=replace(market.artifacts, parameters=parameters))
    if not isinstance(core_model, TransferModel) or not isinstance(core_model.base_model, GuideModel):
        return market
    guide = core_model.base_model.guide.extend_index(get_official_months(), parameters.date_range.end)
    if guide is core_model.base_model.guide:
        return market
    core_model = replace(core_model, base_model=replace(core_model.base_model, guide=guide))
    parameters = replace(parameters, model=replace(parameters.model, core_model=core_model))
    return replace(market, artifacts=replace(market.artifacts, parameters=parameters))


def _select_later_months(held: IndexMonths, downloaded: dict[int, float]) -> IndexMonths:
    """Return the months of `downloaded` after `held`. Raise `LeafSimError` if it disagrees or is implausible."""
    last_month = max(downloaded, default=0)
    compared = [(month, value) for month, value in held[-_COMPARED_MONTH_COUNT:] if month <= last_month]
    if not compared or not all(abs(downloaded.get(month, 0) / value - 1) <= _MAX_REVISION for month, value in compared):
        raise LeafSimError(
            "The ONS's figures do not match the months already held, so the series may have been rebased.",
            code=ErrorCode.INDEX_MISMATCH,
        )
    later = tuple(sorted(item for item in downloaded.items() if item[0] > held[-1][0]))
    is_continuous = all(
        next_month == month + 1 and abs(next_value / value - 1) <= _MAX_MONTHLY_CHANGE
        for (month, value), (next_month, next_value) in pairwise((held[-1], *later))
    )
    if not is_continuous or (later and last_month >= _to_month_number(date.today())):
        raise LeafSimError(
            "The ONS's new figures have a gap, a jump or a month that has not ended.",
            code=ErrorCode.INDEX_IMPLAUSIBLE,
        )
    return later


def _save_months(months: IndexMonths) -> None:
    try:
        save_index_months(months)
    except OSError as error:
        raise LeafSimError(f"The index could not be saved: {error.strerror}.", code=ErrorCode.WRITE_FAILED) from error


def _to_month_number(day: date) -> int:
    return day.year * 12 + day.month - 1


def _to_date(month_number: int) -> date:
    return date(month_number // 12, month_number % 12 + 1, 1)
