"""The dealer's price level, and each other seller's, relative to the market's."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from leafsim.markets.market import Market
from leafsim.pricing.adverts.advert_set import DAYS_ADVERTISED, IS_LISTED, LAST_SEEN, LOG_VALUE, PRICE_CUT_COUNT
from leafsim.pricing.adverts.fitting import MIN_LEVEL_VEHICLES
from leafsim.pricing.valuation_date import to_calendar_date, to_decimal_year
from leafsim.vehicles.schema import PRICE, SELLER


@dataclass(frozen=True)
class DealerLevel:
    """The dealer's prices as fractions above the UK guide's asking prices. A negative one is below."""

    level: float | None  # of the prices that this market predicts; None if it has no guide to compare with
    asking_gap: float | None  # asking over sold prices; None without both sales and stock
    stock_count: int  # the cars whose asking prices were used
    is_from_stock: bool  # the asking prices set `level`, because there are no sales


def get_dealer_level(market: Market) -> DealerLevel | None:
    """Return the dealer's level, or None if neither their sales nor their stock shows one."""
    stock = market.stock
    gap = float(np.expm1(stock.mean_log_gap)) if stock and stock.mean_log_gap is not None else None
    stock_count = len(stock.adverts.table) if stock and gap is not None else 0
    if stock and stock.level_model:
        return DealerLevel(gap, None, stock_count, is_from_stock=True)
    log_level = market.pricer.log_level_over_guide
    if log_level is None and gap is None:
        return None
    return DealerLevel(None if log_level is None else float(np.expm1(log_level)), gap, stock_count, is_from_stock=False)


def summarize_sellers(market: Market) -> pd.DataFrame:
    """Return a row per seller, most adverts first.

    The columns are `current` and `gone` (counts), `cut` (adverts with a price cut), `days` (the median for those gone),
    `last_seen`, and `level`: the median fraction above this market's prices, or NaN for too few adverts.
    """
    if not market.adverts.fitted:
        return pd.DataFrame()
    adverts = market.adverts.fitted.adverts
    table, sellers = adverts.table, adverts.table[SELLER].astype(str)
    residuals = (np.log(table[PRICE]) - table[LOG_VALUE]).groupby(sellers)
    is_current = pd.Series(adverts.is_current(to_decimal_year(date.today())), table.index)
    summary = pd.DataFrame(
        {
            "current": is_current.groupby(sellers).sum(),
            "gone": (~table[IS_LISTED]).groupby(sellers).sum(),
            "cut": (table[PRICE_CUT_COUNT] > 0).groupby(sellers).sum(),
            "days": table[DAYS_ADVERTISED].mask(table[IS_LISTED]).groupby(sellers).median(),
            "last_seen": table[LAST_SEEN].groupby(sellers).max().map(to_calendar_date),
            "level": np.expm1(residuals.median()).where(residuals.size() >= MIN_LEVEL_VEHICLES),
        }
    )
    return summary.loc[sellers.value_counts().index]
