"""The generator of synthetic stock lists, for the example uploads and the tour."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from leafsim.ingest.mapping.synonyms import ASKING_PRICE
from leafsim.vehicles.schema import PURCHASE_PRICE, STOCK_DATE

_MILEAGE_FACTOR_RANGE = (0.8, 1.1)


@dataclass(frozen=True)
class StockProfile:
    """The distributions of a synthetic dealer's prices and stock ages."""

    log_markup_mean: float  # of log(asking price / market value)
    log_markup_std: float
    days_in_stock_range: tuple[int, int]  # the upper bound is exclusive
    cost_ratio_range: tuple[float, float]  # of purchase price / market value


def perturb_mileages(mileages: pd.Series, rng: np.random.Generator) -> pd.Series:
    """Return `mileages`, each scaled by a random factor, so that no sampled vehicle copies a real one."""
    return mileages * rng.uniform(*_MILEAGE_FACTOR_RANGE, len(mileages))


def sample_purchase_prices(market_values: pd.Series, profile: StockProfile, rng: np.random.Generator) -> pd.Series:
    """Return a random purchase price for each market value, rounded to 10."""
    return (market_values * rng.uniform(*profile.cost_ratio_range, len(market_values))).round(-1)


def generate_stock(
    vehicles: pd.DataFrame, market_values: pd.Series, profile: StockProfile, today: date, rng: np.random.Generator
) -> pd.DataFrame:
    """Return `vehicles` with a random asking price, stock date and purchase price. The two inputs share an index."""
    stock, row_count = vehicles.copy(), len(vehicles)
    markups = rng.lognormal(profile.log_markup_mean, profile.log_markup_std, row_count)
    stock[ASKING_PRICE] = (market_values * markups).round(-2) - 5  # a list price ends in 95
    days_in_stock = rng.integers(*profile.days_in_stock_range, row_count)
    stock[STOCK_DATE] = pd.Timestamp(today) - pd.to_timedelta(days_in_stock, "D")
    stock[PURCHASE_PRICE] = sample_purchase_prices(market_values, profile, rng)
    return stock
