"""Resolve the seller of each advert. A name that may be a private person's is replaced by a label."""

import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.table import RawTable
from leafsim.vehicles.text import normalize_key, tokenize

PRIVATE_SELLER, UNNAMED_SELLER = POOLED_SELLERS = ("Private seller", "Unnamed seller")
MAX_SELLER_NAME_LENGTH = 60

_MIN_TRADER_ADVERTS = 5  # a name with this many vehicles in one import is a trader's
_RESERVED_NAME_KEYS = {"yousold", "yourstock"}  # the labels of the dealer's own comparables
_BUSINESS_WORD_PATTERN = re.compile(
    r"ltd|limited|plc|llp|group|garages?|\w*motor\w*|auto\w*|\w*cars|vehicles|vans|sales|centre|dealer\w*|approved|"
    r"supermarket|showroom|prestige|trading"
)
_PERSONAL_NAME_PATTERN = re.compile(r"^(?:mr|mrs|ms|miss|mx|dr)\b|@|\d[\d ]{8,}", re.IGNORECASE)
_PRIVATE_PATTERN = r"(?i)^\W*(?:private|individual)(?:\W+(?:seller|sale|advert\w*|owner))?\W*$"
_PRIVATE_NAME_PATTERN = re.compile(r"\bprivate\b", re.IGNORECASE)
_TRUE_KEYS = ("true", "yes", "y", "1")


def validate_seller_name(name: str) -> str:
    """Return `name` with its whitespace collapsed. Raise `LeafSimError` if it is blank, too long or reserved."""
    name = " ".join(name.split())
    key = normalize_key(name)
    if not key or key in _RESERVED_NAME_KEYS or len(name) > MAX_SELLER_NAME_LENGTH or not name.isprintable():
        raise LeafSimError(
            f"Give the other seller's trading name, in up to {MAX_SELLER_NAME_LENGTH} letters, digits and spaces.",
            code=ErrorCode.INVALID_ARGUMENT,
        )
    return name


def split_seller_column(table: RawTable, header: str) -> tuple[RawTable, pd.Series]:
    """Return `table` without the column `header`, and that column with PRIVATE_SELLER for private adverts.

    Raise `LeafSimError` if there is no such column.
    """
    column_name = table.find_column(header)
    if column_name is None:
        raise LeafSimError(
            f"There is no column “{header}” in {table.name}. The columns are: {', '.join(table.cells)}.",
            code=ErrorCode.COLUMN_NOT_FOUND,
        )
    names = table.cells[column_name].astype(object).fillna("").mask(_find_private_rows(table), PRIVATE_SELLER)
    return replace(table, cells=table.cells.drop(columns=column_name)), names


def resolve_seller_names(names: pd.Series, known_sellers: Collection[str], trusts_names: bool = False) -> pd.Series:
    """Return one spelling for each seller in `names`, which has a row per distinct advert.

    Unless `trusts_names`, a name that is not known, and shows no sign of a business, becomes a pooled label.
    """
    spellings = {normalize_key(name): name for name in (*known_sellers, *POOLED_SELLERS)}
    advert_counts = names.map(normalize_key).value_counts()

    def resolve_name(text: str) -> str:
        name = " ".join(text.split())[:MAX_SELLER_NAME_LENGTH]
        key = normalize_key(text)
        if key in spellings or trusts_names:
            return spellings.get(key, name)
        if _PRIVATE_NAME_PATTERN.search(name):
            return PRIVATE_SELLER
        is_business = advert_counts[key] >= _MIN_TRADER_ADVERTS or any(
            map(_BUSINESS_WORD_PATTERN.fullmatch, tokenize(name))
        )
        if not key or not is_business or _PERSONAL_NAME_PATTERN.search(name) or key in _RESERVED_NAME_KEYS:
            return UNNAMED_SELLER
        return spellings.setdefault(key, name)

    return names.map({text: resolve_name(text) for text in names.unique()})


def _find_private_rows(table: RawTable) -> pd.Series:
    """Return a mask of the rows that any column marks as a private advert."""
    is_private = table.match_rows(re.compile(_PRIVATE_PATTERN).match, "private|individual")
    for header, column in table.cells.items():
        if "private" in normalize_key(str(header)) and "plate" not in normalize_key(str(header)):
            is_private |= column.astype("str").str.strip().str.casefold().isin(_TRUE_KEYS)
    return is_private
