"""The column names of a vehicle table. Any undeclared column is an extra feature, such as colour or mpg."""

from collections.abc import Iterable
from typing import Any

# Maps attribute and extra feature names to values. A missing value is None.
type Vehicle = dict[str, Any]

MAKE = "make"
MODEL = "model"
YEAR = "year"
MILEAGE = "mileage"
TRANSMISSION = "transmission"
FUEL = "fuel"
ENGINE_SIZE = "engine_size"
ATTRIBUTES = (MAKE, MODEL, YEAR, MILEAGE, TRANSMISSION, FUEL, ENGINE_SIZE)
# The attributes that distinguish the variants of a model. Missing values are imputed.
SPEC_COLUMNS = (FUEL, TRANSMISSION, ENGINE_SIZE)

PRICE = "price"
SALE_DATE = "sale_date"
SELLER = "seller"  # only in a table of other sellers' adverts
TRIM = "trim"  # an extra feature, although a file's column can be mapped to it
BODY = "body"
BATTERY_KWH = "battery_kwh"
GUIDE_FEATURES = (TRIM, BODY, BATTERY_KWH)  # the extra features that the UK guide prices
# Other feature names for these, which come from column headers such as "Body type" and "Battery size (kWh)".
GUIDE_FEATURE_ALIASES = {
    **dict.fromkeys(("body_type", "body_style", "bodytype", "bodystyle"), BODY),
    **dict.fromkeys(
        ("battery", "battery_size", "battery_capacity", "battery_size_kwh", "battery_capacity_kwh"), BATTERY_KWH
    ),
}

# Metadata: identifiers and values for reports. None of these is a model input.
SOURCE_FILE = "from_file"
SOURCE_ROW = "row_in_file"
STOCK_NUMBER = "stock_number"
REGISTRATION = "registration"
VIN = "vin"
ID_COLUMNS = (STOCK_NUMBER, REGISTRATION, VIN)
DERIVATIVE = "derivative"  # as written, such as "2.0 TDI SE Nav 5dr DSG"
STOCK_DATE = "stock_date"  # the date of entry into stock, or of listing
PURCHASE_PRICE = "purchase_price"
PREPARATION_COST = "preparation"
STOCK_SOURCE = "stock_source"  # where it was bought, such as "Auction" or "Part exchange"
SALE_TYPE = "sale_type"  # as written, such as "Retail" or "Trade"
WITHDRAWN = "withdrawn"  # True for a row that reverses a sale: cancelled, credited or unwound
CANCELLED = "is cancelled"  # True for a withdrawn row that ends the deal whatever its amount; absent if none does
PURCHASE_COLUMNS = (STOCK_DATE, PURCHASE_PRICE, PREPARATION_COST, STOCK_SOURCE)
METADATA_COLUMNS = (
    SOURCE_FILE,
    SOURCE_ROW,
    *ID_COLUMNS,
    DERIVATIVE,
    *PURCHASE_COLUMNS,
    SALE_TYPE,
    WITHDRAWN,
    CANCELLED,
)

DECLARED_COLUMNS = (*ATTRIBUTES, PRICE, SALE_DATE, *METADATA_COLUMNS)


def select_extra_feature_columns(columns: Iterable[str]) -> list[str]:
    """Return the names in `columns` that are not in DECLARED_COLUMNS."""
    return [name for name in columns if name not in DECLARED_COLUMNS]


def select_present_columns(requested: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Return the names in `requested` that are in `columns`, in the order of `requested`."""
    present = set(columns)
    return [name for name in requested if name in present]
