"""Test `leafsim.ingest.metadata_columns` through the import API."""

import pandas as pd

from leafsim.vehicles.schema import CANCELLED, METADATA_COLUMNS
from tests.factories import import_inventory_file, import_sales_files
from tests.ingest.sample_files import INVENTORY, SOLD_VEHICLES, VEHICLES


def test_parse_metadata_is_retained_and_excluded_from_features():
    table = SOLD_VEHICLES.assign(
        VIN=SOLD_VEHICLES.index.map("WF0XXGCBBX{:07}".format),
        Derivative="1.0 T EcoBoost ZETEC 5dr",
        Cost=SOLD_VEHICLES.price - 900,
        Prep=150,
        Source=["Auction", "Part exchange"] * 30,
        **{
            "Sale Type": ["Retail", "Trade"] * 30,
            "Days In Stock": 30,
            "Stock No": SOLD_VEHICLES.index.map("{:05}".format),
        },
    )
    sales = import_sales_files(table)
    assert sales.rows.loc[1, [name for name in METADATA_COLUMNS if name != CANCELLED]].tolist() == [
        *("cars.csv", 3, "00001", SOLD_VEHICLES.Reg[1], "WF0XXGCBBX0000001", "1.0 T EcoBoost ZETEC 5dr"),
        *(
            SOLD_VEHICLES.sale_date[1] - pd.Timedelta(days=30),
            SOLD_VEHICLES.price[1] - 900,
            150,
            "Part exchange",
            "Trade",
            False,
        ),
    ]
    assert sales.options.extra_feature_headers == []
    assert not set(sales.vehicles) & set(METADATA_COLUMNS)


def test_parse_stock_dates_from_day_count():
    stock_dates = import_inventory_file(INVENTORY.assign(**{"Days In Stock": range(12)})).stock_dates
    assert (pd.Timestamp.today() - stock_dates).dt.days.tolist() == list(range(12))
    assert (
        "stock_date" not in import_sales_files(VEHICLES.assign(**{"Days In Stock": 30})).rows
    )  # a day count needs a sale date
