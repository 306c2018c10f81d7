"""The shipped table of advert groups: statistics over five or more real adverts that are alike."""

import pandas as pd

from leafsim.filesystem import APP_ROOT

ADVERT_GROUPS_PATH = APP_ROOT / "data" / "uk_advert_groups.csv"

# A transmission, engine size, trim, body, battery or seller is blank unless the group's adverts share it.
ADVERT_GROUP_DTYPES = {
    "make": "str",
    "model": "str",
    "year": "int64",
    "mileage": "int64",  # the rounded mean, in miles
    "fuel": "str",
    "transmission": "str",
    "engine_size": "float64",
    "trim": "str",
    "body": "str",
    "battery_kwh": "float64",
    "price": "int64",  # the rounded mean asking price, in pounds
    "advert_count": "int64",
    "advert_date": "str",  # ISO; the 15th of the median month
    "seller": "str",
}


def load_advert_groups() -> pd.DataFrame:
    """Return one row per group, with the columns of ADVERT_GROUP_DTYPES and the guide's spelling of each model."""
    return pd.read_csv(ADVERT_GROUPS_PATH, dtype=ADVERT_GROUP_DTYPES, keep_default_na=False, na_values=[""])
