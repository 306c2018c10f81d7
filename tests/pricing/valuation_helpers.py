"""Define the vehicles and helpers that the valuation tests share."""

import pandas as pd

from tests.conftest import ARTICLE_VEHICLES
from tests.factories import make_dealer_sales

M4 = ARTICLE_VEHICLES["M4"]


CURRENT_SALES = make_dealer_sales(600, seed=50, days=2)


def shift_years_back(vehicles, years, price_factor=1.0):
    """Return `vehicles` sold `years` earlier at the same ages, with prices multiplied by `price_factor`."""
    sold = vehicles.sale_date - pd.DateOffset(years=years)
    return vehicles.assign(year=vehicles.year - years, sale_date=sold, price=(vehicles.price * price_factor).round())


def compute_bias(table):
    """Return the median relative error of the estimates in `table`."""
    return (table.estimate / table.price).median() - 1
