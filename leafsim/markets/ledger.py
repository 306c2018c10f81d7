"""Derive a market's active sales from its source rows and the user's decisions, as a pure function of both."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Self

import numpy as np
import pandas as pd

from leafsim.markets.market_data import Provenance
from leafsim.markets.netting import DealLine, net_deal
from leafsim.markets.overrules import OverruleAction, Overrules, select_row_ids
from leafsim.markets.precedence import FILE_END_DATE, FILE_RANK, IS_REPEAT, rank_sale_rows, sort_by_import
from leafsim.markets.record_linkage import LIKELY_DUPLICATE_OF, SALE_ID, link_sale_rows, list_column_values
from leafsim.markets.source_file import IS_UNSOLD, PRICE_DATE, SOURCE_NUMBER, SourceFile, concat_source_rows
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.schema import CANCELLED, MILEAGE, PRICE, SALE_DATE, SOURCE_ROW, WITHDRAWN, select_present_columns

IS_AUTHORITATIVE = "is authoritative"  # True for the row that supplies a sale's values
IS_ADD_ON = "is add-on"  # True for an invoice that is too small to be for the vehicle
IS_IGNORED = "is ignored"  # True for a row that an overrule disables
_CREDIT_TOTAL = "credit total"  # on the authoritative row
_LEDGER_COLUMNS = [
    WITHDRAWN,
    CANCELLED,
    IS_UNSOLD,
    LIKELY_DUPLICATE_OF,
    IS_AUTHORITATIVE,
    IS_ADD_ON,
    IS_IGNORED,
    _CREDIT_TOTAL,
]


@dataclass(frozen=True)
class Ledger:
    """Hold every source row and the sales that the rows resolve to."""

    rows: pd.DataFrame  # of all sources, by row id, in ascending precedence; with SALE_ID and _LEDGER_COLUMNS
    sales: pd.DataFrame  # active sales, by sale id, with prices net of partial credits
    removed_sales: pd.DataFrame  # otherwise active sales that the user removed

    @classmethod
    def from_sources(cls, sources: Sequence[SourceFile], price_kind: str, provenance: Provenance) -> Self:
        """Return the ledger of `sources`, with the removals and overrules of `provenance` applied."""
        are_adverts = price_kind == ADVERTISED
        overrules = provenance.overrules
        rows = sort_by_import(concat_source_rows(sources), sources, are_adverts)
        rows = rows.join(link_sale_rows(rows, are_adverts, select_row_ids(overrules, OverruleAction.SEPARATE)))
        rows = rows.assign(**{IS_IGNORED: _mark_ignored_rows(rows, overrules), IS_ADD_ON: False, _CREDIT_TOTAL: 0.0})
        if are_adverts or rows[SALE_ID].is_unique:
            is_last = ~rows[SALE_ID].mask(rows[IS_IGNORED]).duplicated(keep="last")
            rows[IS_AUTHORITATIVE] = is_last & ~rows[WITHDRAWN] & ~rows[IS_IGNORED]
        else:
            rows = _net_sale_rows(rows, sources, overrules)
        sales = _merge_sale_rows(rows, are_adverts)
        is_removed = sales.index.isin(rows.loc[find_removed_row_ids(sources, provenance), SALE_ID])
        return cls(rows, sales[~is_removed], sales[is_removed])

    def get_row_ids(self, sale_id: int) -> list[int]:
        """Return the ids of all rows linked to `sale_id`."""
        return self.rows.index[self.rows[SALE_ID] == sale_id].tolist()


def find_removed_row_ids(sources: Sequence[SourceFile], provenance: Provenance) -> list[int]:
    """Return the ids of the rows of `sources` that `provenance` marks as removed, by id or by digest."""
    row_ids: list[int] = []
    for source in sources:
        is_removed = source.rows.index.isin(provenance.removed_row_ids)
        if provenance.removed_row_digests:
            is_removed |= source.row_digests.isin(provenance.removed_row_digests).to_numpy()
        row_ids += source.rows.index[is_removed].tolist()
    return row_ids


def compute_line_hashes(rows: pd.DataFrame) -> pd.Series:
    """Return a hash that is equal for the ledger `rows` that state the same thing about the same sale."""
    columns = select_present_columns([SALE_ID, WITHDRAWN, IS_UNSOLD, PRICE, SALE_DATE, MILEAGE], rows)
    return pd.util.hash_pandas_object(rows[columns], index=False)


def _mark_ignored_rows(rows: pd.DataFrame, overrules: Overrules) -> pd.Series:
    """Return a mask of the rows that `overrules` ignores, and of their copies in other files."""
    ignored_row_ids = select_row_ids(overrules, OverruleAction.IGNORE)
    if not ignored_row_ids:
        return pd.Series(False, rows.index)
    hashes = compute_line_hashes(rows)
    return hashes.isin(hashes[rows.index.isin(ignored_row_ids)])


def _net_sale_rows(rows: pd.DataFrame, sources: Sequence[SourceFile], overrules: Overrules) -> pd.DataFrame:
    """Return `rows` in ascending precedence, with IS_AUTHORITATIVE, IS_ADD_ON and _CREDIT_TOTAL set."""
    is_forced = pd.Series(rows.index.isin(select_row_ids(overrules, OverruleAction.APPLY)), rows.index)
    source_rows = rows.drop(columns=[SALE_ID, LIKELY_DUPLICATE_OF])
    ranks = rank_sale_rows(source_rows, rows[SALE_ID], sources, is_forced)
    order = ranks[FILE_RANK].mask(ranks[IS_REPEAT], -1).sort_values(kind="stable").index

    is_linked = rows[SALE_ID].duplicated(keep=False)
    lines = rows.reindex(columns=[SALE_ID, SOURCE_NUMBER, WITHDRAWN, CANCELLED, IS_UNSOLD, PRICE, SALE_DATE])[is_linked]
    lines = lines.assign(occurrence=lines.groupby(list(lines), dropna=False).cumcount(), is_forced=is_forced)
    lines = lines.join(ranks)[~ranks[IS_REPEAT][is_linked] & ~rows[IS_IGNORED][is_linked]]
    lines = lines.sort_values([SALE_ID, FILE_RANK], kind="stable")
    for name in (SALE_DATE, FILE_END_DATE):
        lines[name] = (pd.to_datetime(lines[name]) - pd.Timestamp(0)).dt.days
    columns = [FILE_RANK, FILE_END_DATE, WITHDRAWN, CANCELLED, IS_UNSOLD, "is_forced", PRICE, SALE_DATE, "occurrence"]
    deal_lines = map(DealLine, lines.index, *(list_column_values(lines, name) for name in columns), strict=True)
    balances = [
        net_deal([line for _, line in deal])
        for _, deal in groupby(zip(lines[SALE_ID], deal_lines, strict=True), itemgetter(0))
    ]

    credit_totals = {
        balance.invoice_row_id: balance.credit_total for balance in balances if balance.invoice_row_id is not None
    }
    is_single_invoice = ~is_linked & ~rows[WITHDRAWN] & ~rows[IS_IGNORED]
    rows[IS_AUTHORITATIVE] = is_single_invoice | rows.index.isin(credit_totals)
    rows[_CREDIT_TOTAL] = pd.Series(credit_totals, dtype=float).reindex(rows.index, fill_value=0)
    add_on_row_ids = [row_id for balance in balances for row_id in balance.add_on_row_ids]
    if add_on_row_ids:
        hashes = compute_line_hashes(rows)
        rows[IS_ADD_ON] = hashes.isin(hashes[add_on_row_ids])
    return rows.loc[order]


def _merge_sale_rows(rows: pd.DataFrame, are_adverts: bool) -> pd.DataFrame:
    """Return each sale's authoritative row, with missing values filled from its other rows, sorted by sale id."""
    sales = rows[rows[IS_AUTHORITATIVE]].set_index(SALE_ID)
    is_superseded = ~rows[[IS_AUTHORITATIVE, WITHDRAWN, IS_ADD_ON, IS_IGNORED]].any(axis=1)
    superseded = rows[is_superseded & rows[SALE_ID].isin(sales.index)].groupby(SALE_ID)
    if superseded.ngroups:
        for name, values in superseded.last().items():
            if sales[name].hasnans:
                sales[name] = sales[name].fillna(values)
        if not are_adverts:
            # An undated sale retains the date of its first export.
            first_seen = superseded[PRICE_DATE].min().reindex(sales.index).fillna(sales[PRICE_DATE])
            sales[PRICE_DATE] = sales[SALE_DATE].fillna(first_seen) if SALE_DATE in sales else first_seen
    if sales[_CREDIT_TOTAL].any():
        sales[PRICE] -= sales[_CREDIT_TOTAL]
    sales = sales.drop(columns=_LEDGER_COLUMNS).rename_axis(None)
    return sales.iloc[np.argsort(sales.index)].astype({SOURCE_ROW: int})
