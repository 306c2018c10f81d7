"""Parse auction and sourcing columns: lot number, grade, guide price, remarks and stock source.

They are matched by header only and stay unmapped in `ColumnMapping`, so a grade can also be an extra feature.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import units
from leafsim.ingest.damage import find_remark_headers
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.table import RawTable
from leafsim.vehicles import names, numbers
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.vat import VatStatus, parse_vat_mention

if TYPE_CHECKING:
    from leafsim.ingest.inventory import InventoryImport

LOT, GRADE, GUIDE_PRICE = LOT_FIELDS = ("lot", "grade", "guide_price")
STOCK_SOURCE = "source"

# In descending priority. "Supplier" and "Bought from" are omitted because they often name a person.
_HEADER_SYNONYMS = {
    LOT: "lot, lot no, lot number, lot num, lot id",
    GRADE: "grade, nama grade, nama, condition grade, auction grade, vehicle grade, cosmetic grade, condition",
    GUIDE_PRICE: "guide price, guide, auction guide, reserve, reserve price, buy now, buy now price, buy it now, "
    "trade price, starting bid, start price, auction estimate, cap clean, cap average, cap, cap value, mmr",
    STOCK_SOURCE: "purchase source, stock source, buying source, vehicle source, acquisition source, purchase channel, "
    "purchase type, bought via, source",
}
_PRICE_PLUS_VAT_PATTERN = re.compile(r"\d,?\d{3}(?:\.\d\d)?[ (]{0,3}(?:\+|plus|ex[a-z.]{0,8}) ?vat", re.I)
_RANGE_SUFFIX_PATTERN = r"\s*(?:[-–]|to)\s*\D{0,4}\d.*"  # the upper bound in "£5,000 - £5,500"


def find_trade_header(table: RawTable, field_name: str) -> str | None:
    """Return the highest-priority header for `field_name`, ignoring any parenthesized suffix, or None."""
    headers_by_key = {normalize_key(header.partition("(")[0]): header for header in reversed(list(table.cells))}
    return next(
        (
            headers_by_key[key]
            for key in header_scores.parse_synonym_keys(_HEADER_SYNONYMS[field_name])
            if key in headers_by_key
        ),
        None,
    )


def get_trade_column(inventory: InventoryImport, field_name: str, overrides: dict[str, str] | None = None) -> pd.Series:
    """Return each vehicle's text for `field_name`, or "". `overrides` maps fields to headers; "" disables a field."""
    override = (overrides or {}).get(field_name)
    if override and not any(table.find_column(override) for table in inventory.tables):
        raise LeafSimError(
            f"There is no column “{override}”. The columns are: {', '.join(inventory.tables[0].cells)}.",
            code=ErrorCode.COLUMN_NOT_FOUND,
        )
    columns = {}
    for table_index, table in enumerate(inventory.tables):
        header = find_trade_header(table, field_name) if override is None else override and table.find_column(override)
        columns[table_index] = table.cells[header].astype("str") if header else pd.Series("", table.cells.index, "str")
    return pd.concat(columns).loc[inventory.source_index].fillna("").map(names.clean_text).reset_index(drop=True)


def parse_guide_prices(inventory: InventoryImport, currency: str, overrides: dict[str, str]) -> pd.Series:
    """Return guide prices, using the lower bound of a range. Fall back to asking prices if there are none."""
    texts = get_trade_column(inventory, GUIDE_PRICE, overrides)
    if _uses_asking_price(inventory, texts, overrides):
        return inventory.asking_prices
    amounts = numbers.parse_amounts(texts.str.replace(_RANGE_SUFFIX_PATTERN, "", regex=True))
    row_currencies = numbers.map_unique(texts, lambda text: numbers.detect_currency(text) or currency)
    return amounts.where(
        (amounts > 1) & ~units.find_currency_mismatches(row_currencies, currency)
    )  # 0 and 1 are placeholders


def read_guide_statuses(inventory: InventoryImport, overrides: dict[str, str]) -> pd.Series:
    """Return the `VatStatus` that each guide price states in its own cell or header."""
    texts = get_trade_column(inventory, GUIDE_PRICE, overrides)
    if _uses_asking_price(inventory, texts, overrides):
        return inventory.asking_vat
    header = overrides.get(GUIDE_PRICE, find_trade_header(inventory.tables[0], GUIDE_PRICE)) or ""
    statuses = numbers.map_unique(texts, parse_vat_mention)
    # A margin car has no VAT to add, whatever the header says.
    follows_header = (statuses == VatStatus.UNSTATED) & (inventory.row_vat != VatStatus.MARGIN)
    return statuses.mask(follows_header, parse_vat_mention(" ".join(header_scores.tokenize_header(header))))


def read_hammer_statuses(inventory: InventoryImport, guide_statuses: pd.Series) -> pd.Series:
    """Return the `VatStatus` of each lot's hammer price. Any price written as "£9,995 + VAT" makes it EXCLUSIVE."""
    values_by_table = {
        table_index: table.match_rows(_PRICE_PLUS_VAT_PATTERN.search, prefilter_pattern="vat")
        for table_index, table in enumerate(inventory.tables)
    }
    is_exclusive = pd.concat(values_by_table).loc[inventory.source_index].reset_index(drop=True)
    statuses = inventory.row_vat
    for price_statuses in (guide_statuses, inventory.asking_vat):
        statuses = statuses.mask(statuses == VatStatus.UNSTATED, price_statuses)
        is_exclusive |= price_statuses == VatStatus.EXCLUSIVE
    return statuses.mask(is_exclusive, VatStatus.EXCLUSIVE)


def read_remarks(inventory: InventoryImport) -> pd.Series:
    """Return the seller's remarks on each car as one text, which is "" where there are none."""
    values_by_table = {}
    for table_index, table in enumerate(inventory.tables):
        remark_headers = find_remark_headers(table)
        rows = table.cells[remark_headers].to_numpy(dtype=object)
        values_by_table[table_index] = pd.Series(
            [_join_remarks(remark_headers, row) for row in rows], table.cells.index, "str"
        )
    return pd.concat(values_by_table).loc[inventory.source_index].reset_index(drop=True)


def _join_remarks(remark_headers: list[str], texts: Iterable[str]) -> str:
    """Return the non-blank `texts` joined. A bare yes or no is prefixed with its header."""
    return " · ".join(
        f"{header}: {text}" if normalize_key(text) in names.BOOLEAN_LABELS else " ".join(text.split())
        for header, text in zip(remark_headers, texts, strict=True)
        if text.strip()
    )


def _uses_asking_price(inventory: InventoryImport, guide_texts: pd.Series, overrides: dict[str, str]) -> bool:
    """Return whether the list has no guide prices, so that the seller's prices replace them."""
    return GUIDE_PRICE not in overrides and inventory.asking_prices is not None and bool((guide_texts == "").all())
