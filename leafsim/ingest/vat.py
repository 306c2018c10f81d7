"""Read the VAT status of each price in a table, and convert prices to VAT-inclusive totals."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from leafsim.ingest.damage import find_remark_headers
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.sampling import sample_nonblank
from leafsim.ingest.mapping.synonyms import TITLE, VAT
from leafsim.ingest.table import RawTable
from leafsim.vehicles import numbers
from leafsim.vehicles import schema as col
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.vat import STANDARD_VAT_RATE, VatStatus, compute_vat_factor, parse_vat_mention, parse_vat_status

if TYPE_CHECKING:
    from leafsim.ingest.mapping.infer import ColumnMapping

# In order of preference. "Margin" is absent because it usually holds a profit.
_VAT_HEADERS = header_scores.parse_synonym_keys(
    "vat status, vat type, vat scheme, vat treatment, vat basis, vat qualifying, vat qual, vat q, qualifying, "
    "margin or qualifying, margin qualifying, margin scheme, vat margin, plus vat, +vat, ex vat, subject to vat, "
    "vat included, inc vat, vat applicable, vatable, vat flag, vat indicator, vat y n, vat"
)


def find_vat_header(table: RawTable) -> str | None:
    """Return the header of the column of VAT statuses, or None. A column of VAT amounts does not count."""
    by_key = {normalize_key(header.partition("(")[0]): header for header in reversed(list(table.cells))}
    candidates = (by_key[key] for key in _VAT_HEADERS if key in by_key)
    return next(
        (
            header
            for header in candidates
            if not (numbers.parse_amounts(sample_nonblank(table.cells[header])) > 1).any()
        ),
        None,
    )


def read_vat_column(mapping: ColumnMapping) -> pd.Series:
    """Return each row's `VatStatus` from the `vat` column or, where that is blank, from its title and remarks."""
    cells = mapping.table.cells
    statuses = pd.Series(VatStatus.UNSTATED, cells.index, dtype=object)
    if VAT in mapping:
        parse = partial(parse_vat_status, header=" ".join(header_scores.tokenize_header(mapping.columns[VAT])))
        statuses = numbers.map_unique(mapping[VAT], parse)
    titles = [mapping.columns[field_name] for field_name in (TITLE, col.TRIM, col.MODEL) if field_name in mapping]
    for header in [*titles, *find_remark_headers(mapping.table)]:
        mentions = _read_mentions(cells[header])
        statuses.update(mentions[statuses[mentions.index] == VatStatus.UNSTATED])
    return statuses


def read_price_statuses(mapping: ColumnMapping, field_name: str, row_statuses: pd.Series) -> pd.Series:
    """Return the `VatStatus` of each price in the column of `field_name`.

    The price cell takes precedence, then its header, then `row_statuses`. A margin scheme vehicle has no VAT to add,
    regardless of the header.
    """
    statuses = row_statuses.copy()
    if field_name not in mapping:
        return statuses
    header_status = parse_vat_mention(" ".join(header_scores.tokenize_header(mapping.columns[field_name])))
    if header_status is VatStatus.EXCLUSIVE:
        statuses[statuses != VatStatus.MARGIN] = header_status
    elif header_status is VatStatus.INCLUSIVE:
        statuses[statuses.isin([VatStatus.EXCLUSIVE, VatStatus.UNKNOWN])] = header_status
    statuses.update(_read_mentions(mapping[field_name]))
    return statuses


def add_vat(amounts: pd.Series, statuses: pd.Series, vat_rate: float = STANDARD_VAT_RATE) -> pd.Series:
    """Return `amounts` with VAT at `vat_rate` percent added where the status is EXCLUSIVE."""
    return amounts.mask(statuses == VatStatus.EXCLUSIVE, (amounts * compute_vat_factor(vat_rate)).round(2))


def convert_sales_to_gross(rows: pd.DataFrame, mapping: ColumnMapping) -> pd.DataFrame:
    """Return `rows` with VAT added to each price and purchase price that the table quotes before VAT."""
    row_statuses = read_vat_column(mapping)
    statuses = read_price_statuses(mapping, col.PRICE, row_statuses)
    converted = {col.PRICE: add_vat(rows[col.PRICE], statuses)}
    if col.PURCHASE_PRICE in rows:
        purchase_statuses = read_purchase_statuses(mapping, row_statuses, statuses)
        converted[col.PURCHASE_PRICE] = add_vat(rows[col.PURCHASE_PRICE], purchase_statuses)
    return rows.assign(**converted)


def read_purchase_statuses(mapping: ColumnMapping, row_statuses: pd.Series, price_statuses: pd.Series) -> pd.Series:
    """Return the `VatStatus` of each purchase price. Where nothing states one, it is that of the selling price."""
    defaults = row_statuses.mask(row_statuses.isin([VatStatus.UNSTATED, VatStatus.QUALIFYING]), price_statuses)
    return read_price_statuses(mapping, col.PURCHASE_PRICE, defaults)


def describe_vat_conversion(mappings: list[ColumnMapping]) -> list[str]:
    """Return notes that count the prices converted by `convert_sales_to_gross` and the statuses not understood."""
    statuses = pd.concat([read_price_statuses(mapping, col.PRICE, read_vat_column(mapping)) for mapping in mappings])
    notes = []
    if exclusive_count := int((statuses == VatStatus.EXCLUSIVE).sum()):
        notes.append(
            f"VAT at {STANDARD_VAT_RATE:g}% was added to {pluralize(exclusive_count, 'price')} quoted before VAT, "
            "so that every price is the total that the buyer pays."
        )
    if unknown_count := int((statuses == VatStatus.UNKNOWN).sum()):
        notes.append(f"The VAT status of {pluralize(unknown_count, 'price')} was not understood, so no VAT was added.")
    return notes


def _read_mentions(column: pd.Series) -> pd.Series:
    """Return the `VatStatus` of only those cells of `column` that mention one."""
    texts = column.drop_duplicates().astype("str")
    by_text = {text: parse_vat_mention(text) for text in texts[texts.str.contains(r"v\.?a\.?t", case=False)]}
    stated = [text for text, status in by_text.items() if status is not VatStatus.UNSTATED]
    return numbers.map_unique(column[column.isin(stated)], by_text.__getitem__)
