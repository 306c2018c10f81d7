"""The synthetic stock generator."""

from datetime import date

import numpy as np
import pandas as pd

from leafsim.dealer.synthetic_inventory import StockProfile, generate_stock
from leafsim.ingest.mapping.synonyms import ASKING_PRICE
from leafsim.vehicles.schema import PURCHASE_PRICE, STOCK_DATE


def test_generate_stock_follows_the_profile():
    vehicles, today = pd.DataFrame({"model": ["Golf"] * 500}), date(2026, 3, 1)
    profile = StockProfile(0.1, 0.05, (2, 10), (0.7, 0.8))
    stock = generate_stock(vehicles, pd.Series(10_000.0, vehicles.index), profile, today, np.random.default_rng(0))
    assert abs(np.log(stock[ASKING_PRICE] / 10_000).mean() - 0.1) < 0.01
    assert set(stock[ASKING_PRICE] % 100) == {95}
    assert set((pd.Timestamp(today) - stock[STOCK_DATE]).dt.days) == set(range(2, 10))
    assert stock[PURCHASE_PRICE].between(7_000, 8_000).all()
    assert vehicles.columns.tolist() == ["model"]
