"""Classify tables as sales or listings, and rows as sold, unsold, withdrawn or totals."""

import re

import pandas as pd

from leafsim.ingest.mapping import header_scores, status_values
from leafsim.ingest.mapping.infer import ColumnMapping, infer_column_mapping
from leafsim.ingest.mapping.synonyms import ASKING_PRICE, DISCOUNTED_PRICE, STATUS
from leafsim.vehicles import names, numbers
from leafsim.vehicles import schema as col
from leafsim.vehicles.text import normalize_key

# Headers that occur in website feeds but not in sales ledgers.
_FEED_HEADER_PATTERN = r"availability|state of vehicle|store code|images?|imagelist|photos?|pictures?|link|url|vdp"
_DISCOUNT_HEADER_KEYS = header_scores.parse_synonym_keys(
    "sale price, sale price value, sale price amount, special price, discounted price"
)
_COMPLETED_SALE_PATTERN = (
    r"sold|hammer|invoiced?|inv|final"  # "Sale price" and "Selling price" also occur in inventories
)
_CREDIT_STATUS_PATTERN = r"(?i)\b(?:credit(?:ed)?|refund(?:ed)?|crn?|gutschrift|avoir)\b"
_TOTAL_LABEL_PATTERN = re.compile(
    r"\W*(?:(?:grand|sub|\w+)[ -]?)?(?:totals?|totale|totaal|summe|gesamt|razem|sum|averages?|avg)\b", re.IGNORECASE
)


def is_sales_table_name(name: str) -> bool:
    """Return whether a file or worksheet `name` indicates sold vehicles."""
    return header_scores.has_header_tokens(
        r"(?<!not )sold|(?<!for )(?<!on )sales?|invoiced|verkauft?e?|vendus|ventes|verkocht", name
    )


def is_inventory_table_name(name: str) -> bool:
    """Return whether a file or worksheet `name` indicates inventory and not sales."""
    pattern = r"stock|stocklist|instock|inventory|forecourt|unsold|not sold|(?:for|on) sale|available|bestand|voorraad"
    return header_scores.has_header_tokens(pattern, name) and not is_sales_table_name(name)


def classify_row_statuses(mapping: ColumnMapping) -> pd.Series:
    """Return each row's status. If its cells conflict, the precedence is WITHDRAWN, UNSOLD, SOLD."""
    columns = [status_values.parse_status_column(mapping.table.cells[header]) for header in mapping.status_headers]
    if col.PRICE in mapping and mapping.overrides.get(STATUS) != "":
        columns.append(status_values.parse_price_labels(mapping[col.PRICE]))
    statuses = pd.Series(status_values.UNKNOWN, mapping.table.cells.index, dtype=object)
    for status in (status_values.UNAVAILABLE, status_values.SOLD, status_values.UNSOLD, status_values.WITHDRAWN):
        for column in columns:
            statuses[column == status] = status
    return statuses


def find_cancelled_rows(mapping: ColumnMapping, is_withdrawn: pd.Series) -> pd.Series:
    """Return a mask of the `is_withdrawn` rows whose status ends the deal, unlike a credit, which may be partial."""
    is_cancelled = pd.Series(False, is_withdrawn.index)
    for header in mapping.status_headers if is_withdrawn.any() else []:
        texts = mapping.table.cells.loc[is_withdrawn, header].astype("str")
        statuses = status_values.parse_status_column(texts.str.replace(_CREDIT_STATUS_PATTERN, "", regex=True))
        is_cancelled[is_withdrawn] |= statuses == status_values.WITHDRAWN
    return is_cancelled


def has_sale_dates(mapping: ColumnMapping) -> bool:
    """Return whether a sale date column is mapped, and its header is not one that adverts also have, such as "Date"."""
    header = mapping.columns.get(col.SALE_DATE)
    return header is not None and not (
        header_scores.is_generic_date_header(header)
        or header_scores.is_closing_date_header(header)
        or header_scores.is_advert_date_header(header)
    )


def find_unknown_statuses(mapping: ColumnMapping, statuses: pd.Series) -> pd.Series:
    """Return a mask of the rows whose status is written but UNKNOWN, in a column where most are SOLD."""
    is_unknown = pd.Series(False, statuses.index)
    for header in mapping.status_headers:
        column = mapping.table.cells[header]
        is_written = numbers.map_unique(column, names.clean_text, bool)
        is_sold = status_values.parse_status_column(column) == status_values.SOLD
        if is_sold.sum() > is_written.sum() / 2:
            is_unknown |= is_written & (statuses == status_values.UNKNOWN)
    return is_unknown


def is_listing_table(mapping: ColumnMapping) -> bool:
    """Return whether the table lists unsold vehicles, even if its price header is "Sale price"."""
    table = mapping.table
    if header_scores.has_header_tokens(_COMPLETED_SALE_PATTERN, mapping.columns.get(col.PRICE, "")):
        return False
    statuses = classify_row_statuses(mapping)
    if has_sale_dates(mapping):
        return bool((statuses == status_values.UNSOLD).all())
    if any(header_scores.has_header_tokens(_FEED_HEADER_PATTERN, header) for header in table.cells):
        return (statuses == status_values.SOLD).mean() < 0.5
    is_listing = (
        is_inventory_table_name(table.worksheet_name)
        or is_inventory_table_name(table.name)
        or (statuses == status_values.UNSOLD).mean() > 0.5
    )
    return bool(is_listing and not (statuses == status_values.SOLD).any())


def has_sales_evidence(mapping: ColumnMapping) -> bool:
    """Return whether the price header, sale dates or statuses indicate completed sales."""
    price_header = mapping.columns.get(col.PRICE, "")
    if header_scores.is_asking_price_header(price_header) or is_listing_table(mapping):
        return False
    has_sale_status = classify_row_statuses(mapping).isin([status_values.SOLD, status_values.WITHDRAWN]).any()
    return bool(header_scores.is_sold_price_header(price_header) or has_sale_dates(mapping) or has_sale_status)


def map_discount_column(mapping: ColumnMapping) -> ColumnMapping:
    """Map a listing's "sale price" column to DISCOUNTED_PRICE if the table has another price column."""
    discount_header = next(
        (header for header in mapping.table.cells if normalize_key(header) in _DISCOUNT_HEADER_KEYS), None
    )
    if not discount_header or discount_header in mapping.overrides.values():
        return mapping
    remaining_mapping = infer_column_mapping(mapping.table, mapping.overrides, excluded_header=discount_header)
    if col.PRICE not in remaining_mapping and ASKING_PRICE not in remaining_mapping:
        return mapping
    return ColumnMapping(
        mapping.table, remaining_mapping.columns | {DISCOUNTED_PRICE: discount_header}, mapping.overrides
    )


def find_total_rows(mapping: ColumnMapping) -> pd.Series:
    """Return a mask of aggregate rows: those with a label such as "Total" and a blank make, model or year.

    In a table without a make or model, a registration or VIN without a digit counts as such a blank.
    """
    cells = mapping.table.cells
    is_total = pd.Series(False, cells.index)
    is_incomplete = pd.Series(False, cells.index)
    for field_name in col.select_present_columns([col.MAKE, col.MODEL, col.YEAR], mapping.columns):
        is_incomplete |= numbers.map_unique(mapping[field_name], lambda text: not text.strip(), bool)
    if col.MAKE not in mapping and col.MODEL not in mapping:
        for field_name in col.select_present_columns([col.REGISTRATION, col.VIN], mapping.columns):
            is_incomplete |= numbers.map_unique(mapping[field_name], lambda text: not re.search(r"\d", text), bool)
    if is_incomplete.any():
        for _, column in cells[is_incomplete].items():
            is_total[is_incomplete] |= numbers.map_unique(column, _is_total_label, bool)
    return is_total


def _is_total_label(text: str) -> bool:
    return bool(_TOTAL_LABEL_PATTERN.match(text[:60])) and "loss" not in text.lower()
