"""Factories of synthetic adverts and stock, priced around the UK guide."""

import numpy as np
import pandas as pd

from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.stock_evidence import add_stock
from leafsim.ingest import ImportOptions, read_tables
from leafsim.markets import operations
from leafsim.markets.adverts.imports import prepare_advert_import
from tests.factories import make_csv_upload

PETROL_MODELS = (("Ford", "Fiesta"), ("Volkswagen", "Golf"), ("Nissan", "Qashqai"), ("Vauxhall", "Corsa"))
ELECTRIC_MODELS = (("Nissan", "Leaf"), ("Tesla", "Model 3"), ("Vauxhall", "Corsa"))
VEHICLE_COLUMNS = ["make", "model", "year", "mileage", "fuel"]


def make_adverts(guide, count, level=1.0, seed=0, models=PETROL_MODELS, fuel="Petrol"):
    """Return adverts at `level` times the guide's prices, with 3% noise."""
    rng = np.random.default_rng(seed)
    adverts = pd.DataFrame([models[index % len(models)] for index in range(count)], columns=["make", "model"])
    adverts = adverts.assign(
        year=rng.integers(2021, 2024, count), mileage=rng.integers(15_000, 45_000, count), fuel=fuel
    )
    estimates = np.array([result.estimate for result in guide.estimate_all(adverts.to_dict("records"))], float)
    return adverts.assign(price=(estimates * level * rng.lognormal(0, 0.03, count)).round().astype(int))


def prepare_adverts(market, adverts, seller="Rival Motors", as_of=None, **options):
    tables = read_tables([make_csv_upload(adverts, "adverts.csv")])
    return prepare_advert_import(tables, ImportOptions(**options), market, seller, as_of)


def add_adverts(market, adverts, seller="Rival Motors", as_of=None, **options):
    return operations.apply_advert_import(prepare_adverts(market, adverts, seller, as_of, **options))


def add_stock_table(market, stock):
    """Return `market` with the rows of `stock` as the dealer's stock."""
    items = [
        InventoryItem(
            {name: row[name] for name in VEHICLE_COLUMNS}, "GBP", "miles", "2027-01-01", asking_price=row["price"]
        )
        for row in stock.to_dict("records")
    ]
    return add_stock(market, items, DealTerms())


def estimate_prices(market, vehicles):
    return np.array([result.estimate for result in market.estimate_all(vehicles[VEHICLE_COLUMNS].to_dict("records"))])
