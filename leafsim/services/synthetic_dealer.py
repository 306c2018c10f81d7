"""A synthetic dealership: generators for its sales, inventory and competitor, and their in-memory workspace."""

import threading
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from leafsim.dealer.batch_pricing import PricedInventory, price_inventory
from leafsim.dealer.preferences import Preferences
from leafsim.dealer.synthetic_inventory import StockProfile, generate_stock, perturb_mileages, sample_purchase_prices
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.guide import UkGuide
from leafsim.ingest import ImportOptions, RawTable, UploadedFile, read_tables
from leafsim.ingest.mapping.synonyms import ASKING_PRICE
from leafsim.markets import Market, imports, operations
from leafsim.markets.adverts.imports import prepare_advert_import
from leafsim.progress import ignore_progress
from leafsim.services import dealer_service, market_cache
from leafsim.services.demo_workspace import DemoWorkspace
from leafsim.storage.market_directory import MarketInfo
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    MILEAGE,
    MODEL,
    PREPARATION_COST,
    PRICE,
    PURCHASE_PRICE,
    SALE_DATE,
    STOCK_DATE,
    STOCK_NUMBER,
    YEAR,
)

SYNTHETIC_DEALER_NAME = "Made-up Motors"
SYNTHETIC_COMPETITOR_NAME = "Made-up Rival"

# The keys are the only models that the dealership stocks.
_MEAN_DAYS_TO_SELL = {"Fiesta": 24, "Corsa": 31, "Golf": 27, "Qashqai": 35, "Yaris": 19, "Sportage": 29, "3 Series": 48}
_AGE_RANGE_YEARS = (3, 9)
_SALE_COUNT, _HISTORY_MONTHS = 640, 16
_INVENTORY_SIZE = 28
_SALE_TO_GUIDE_RATIO = 0.97  # sale price / the guide's asking price
_SALE_LOG_PRICE_STD = 0.055
_PROFILE = StockProfile(
    log_markup_mean=0, log_markup_std=0.09, days_in_stock_range=(1, 110), cost_ratio_range=(0.78, 0.9)
)
_PREPARATION_COST_RANGE = (150, 650)
_DAYS_TO_SELL_GAMMA_SHAPE = 3  # concentrated near the mean, with a long right tail

_COMPETITOR_ADVERT_COUNT = 140
_COMPETITOR_PROFILE = replace(_PROFILE, log_markup_mean=0.06, log_markup_std=0.04)

_BUILD_LOCK = threading.Lock()


class _SyntheticDealerData(NamedTuple):
    """The immutable data that all synthetic workspaces share."""

    market: Market
    inventory: PricedInventory


class SyntheticWorkspace(DemoWorkspace):
    """An in-memory workspace with only the synthetic dealership's data. It is discarded when the session leaves it."""

    is_synthetic = True

    def __init__(self, draft_owner: str = "") -> None:
        super().__init__(draft_owner)
        with _BUILD_LOCK:
            dealership = _build_dealer_data(date.today())
        self._markets[SYNTHETIC_DEALER_NAME] = dealership.market
        self._preferences = Preferences(dealership_name=f"{SYNTHETIC_DEALER_NAME} (a demonstration)")
        dealer_service.apply_inventory_update(self, dealer_service.prepare_inventory_update(self, dealership.inventory))

    def list_markets(self) -> list[MarketInfo]:
        return self.list_editable_markets()

    def check_can_save(self, name: str, replacing: str | None = None) -> NoReturn:
        raise LeafSimError(
            "The made-up dealership's sales cannot be changed. Remove it to use your own.",
            code=ErrorCode.MARKET_READ_ONLY,
        )


def generate_sales(guide: Market, today: date) -> pd.DataFrame:
    """Return seeded synthetic sales up to the end of the month before `today`, oldest first."""
    rng = np.random.default_rng(1)
    vehicles = _sample_vehicles(_SALE_COUNT, rng)
    end = pd.Timestamp(today.replace(day=1))
    days = pd.date_range(end - pd.DateOffset(months=_HISTORY_MONTHS), end, inclusive="left")
    vehicles[SALE_DATE] = np.sort(rng.choice(days, _SALE_COUNT))
    market_values = pd.Series(np.nan, vehicles.index)
    for month, month_sales in vehicles.groupby(vehicles[SALE_DATE].dt.to_period("M")):
        market_values[month_sales.index] = _estimate_sale_prices(
            guide, month_sales, month.start_time.date().replace(day=15)
        )
    vehicles[PRICE] = (market_values * rng.lognormal(0, _SALE_LOG_PRICE_STD, _SALE_COUNT)).round(-1)
    days_to_sell = rng.gamma(
        _DAYS_TO_SELL_GAMMA_SHAPE, vehicles[MODEL].map(_MEAN_DAYS_TO_SELL) / _DAYS_TO_SELL_GAMMA_SHAPE
    )
    vehicles[STOCK_DATE] = vehicles[SALE_DATE] - pd.to_timedelta(np.ceil(days_to_sell), "D")
    vehicles[PURCHASE_PRICE] = sample_purchase_prices(market_values, _PROFILE, rng)
    return _add_stock_numbers_and_costs(vehicles, first_stock_number=1, rng=rng).dropna(subset=PRICE)


def generate_inventory(guide: Market, today: date) -> pd.DataFrame:
    """Return a seeded synthetic stock list as of `today`."""
    rng = np.random.default_rng(2)
    vehicles = _sample_vehicles(_INVENTORY_SIZE, rng)
    vehicles = generate_stock(vehicles, _estimate_sale_prices(guide, vehicles, today), _PROFILE, today, rng)
    return _add_stock_numbers_and_costs(vehicles, first_stock_number=_SALE_COUNT + 1, rng=rng).dropna(
        subset=ASKING_PRICE
    )


def generate_competitor_adverts(guide: Market, today: date) -> pd.DataFrame:
    """Return the seeded synthetic adverts of a competitor as of `today`."""
    rng = np.random.default_rng(3)
    vehicles = _sample_vehicles(_COMPETITOR_ADVERT_COUNT, rng)
    adverts = generate_stock(vehicles, _estimate_sale_prices(guide, vehicles, today), _COMPETITOR_PROFILE, today, rng)
    return adverts.drop(columns=PURCHASE_PRICE).dropna(subset=ASKING_PRICE)


def _sample_vehicles(count: int, rng: np.random.Generator) -> pd.DataFrame:
    examples = UkGuide.load().generate_synthetic_vehicles(date.today().year)[list(ATTRIBUTES)].dropna()
    ages = date.today().year - examples[YEAR]
    eligible = examples[examples[MODEL].isin(list(_MEAN_DAYS_TO_SELL)) & ages.between(*_AGE_RANGE_YEARS)]
    vehicles = eligible.sample(count, replace=True, random_state=rng, ignore_index=True).astype({MODEL: str, YEAR: int})
    vehicles[MILEAGE] = perturb_mileages(vehicles[MILEAGE], rng).astype(int)
    return vehicles


def _estimate_sale_prices(guide: Market, vehicles: pd.DataFrame, day: date) -> pd.Series:
    results = guide.estimate_all(vehicles[list(ATTRIBUTES)].to_dict("records"), day)
    return pd.Series([result.estimate for result in results], vehicles.index, float) * _SALE_TO_GUIDE_RATIO


def _add_stock_numbers_and_costs(
    vehicles: pd.DataFrame, first_stock_number: int, rng: np.random.Generator
) -> pd.DataFrame:
    # No registrations are generated, because any of them might belong to a real vehicle.
    vehicles[STOCK_NUMBER] = [
        f"DEMO{number}" for number in range(first_stock_number, first_stock_number + len(vehicles))
    ]
    vehicles[PREPARATION_COST] = rng.uniform(*_PREPARATION_COST_RANGE, len(vehicles)).round(-1)
    return vehicles


@lru_cache(maxsize=1)
def _build_dealer_data(today: date) -> _SyntheticDealerData:
    """Return the dealership's data, imported and trained through the same pipeline as a real dealer's files."""
    guide = market_cache.get_guide_market(ignore_progress)
    sales = generate_sales(guide, today)
    options = ImportOptions(currency="GBP", unit="miles", price_kind=SOLD)
    parsed = imports.parse_sales(_to_raw_tables(sales, "sales"), options, base=guide).sales
    parsed = replace(parsed, basis=replace(parsed.basis, is_synthetic=True))
    market = operations.apply_import(SYNTHETIC_DEALER_NAME, imports.merge_sales(parsed, base=guide))

    adverts = _to_raw_tables(generate_competitor_adverts(guide, today), "adverts")
    pending = prepare_advert_import(adverts, ImportOptions(currency="GBP"), market, SYNTHETIC_COMPETITOR_NAME, today)
    market = operations.apply_advert_import(pending)

    inventory = price_inventory(market, _to_raw_tables(generate_inventory(guide, today), "stock", purpose="stock"))
    return _SyntheticDealerData(market, inventory)


def _to_raw_tables(vehicles: pd.DataFrame, name: str, purpose: str = "sales") -> list[RawTable]:
    """Return `vehicles` as parsed from an uploaded CSV file."""
    return read_tables([UploadedFile(f"made-up {name}.csv", vehicles.to_csv(index=False).encode())], purpose=purpose)
