"""List the effects of an import that the user should check, each with the overrule that reverses it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import pandas as pd

from leafsim.markets.ledger import IS_ADD_ON, IS_AUTHORITATIVE, IS_IGNORED, Ledger, compute_line_hashes
from leafsim.markets.overrules import OverruleAction, Overrules
from leafsim.markets.record_linkage import LIKELY_DUPLICATE_OF, SALE_ID
from leafsim.markets.source_file import SOURCE_NUMBER
from leafsim.vehicles.schema import MILEAGE, PRICE, SALE_DATE, WITHDRAWN, select_present_columns

COMPARED_COLUMNS = (PRICE, SALE_DATE, MILEAGE)
_MIN_LARGE_PRICE_CHANGE = 0.1  # relative
_MIN_LARGE_MILEAGE_CHANGE = 5_000
_MIN_LARGE_DATE_CHANGE = pd.Timedelta(days=31)


class ReviewKind(Enum):
    """The default effect of the new rows on a sale, in display order."""

    WITHDRAWAL = auto()  # the sale no longer counts
    LARGE_CORRECTION = auto()  # the sale takes the new values
    LIKELY_DUPLICATE = auto()  # two rows with no shared identifier count as one sale
    ADD_ON = auto()  # a small invoice does not reprice the sale
    OUTDATED = auto()  # a row of an older export does not correct or revive the sale


_OVERRULE_ACTIONS = {
    ReviewKind.WITHDRAWAL: OverruleAction.IGNORE,
    ReviewKind.LARGE_CORRECTION: OverruleAction.IGNORE,
    ReviewKind.LIKELY_DUPLICATE: OverruleAction.SEPARATE,
    ReviewKind.ADD_ON: OverruleAction.APPLY,
    ReviewKind.OUTDATED: OverruleAction.APPLY,
}


@dataclass(frozen=True)
class ReviewItem:
    """Describe one effect of an import on one sale. The values map column names to values, omitting missing ones."""

    kind: ReviewKind
    row_ids: tuple[int, ...]  # the new rows that cause it
    old_values: dict[str, Any]  # empty if the sale had already been withdrawn
    new_values: dict[str, Any]

    @property
    def overrules(self) -> Overrules:
        """Return the overrules that reverse this effect."""
        return dict.fromkeys(self.row_ids, _OVERRULE_ACTIONS[self.kind])


def list_review_items(new_source_numbers: Collection[int], before: Ledger | None, after: Ledger) -> list[ReviewItem]:
    """Return the items for the import of `new_source_numbers`, which changes the ledger `before` into `after`."""
    rows = after.rows[after.rows[SALE_ID].duplicated(keep=False)]
    rows = rows[~rows[IS_IGNORED] & ~rows[SALE_ID].isin(after.removed_sales.index)].sort_index()
    is_new = rows[SOURCE_NUMBER].isin(new_source_numbers)
    is_first_copy = ~compute_line_hashes(rows).duplicated()

    duplicates = rows[is_new & rows[LIKELY_DUPLICATE_OF].notna() & rows[SALE_ID].isin(after.sales.index)]
    items = _build_items(ReviewKind.LIKELY_DUPLICATE, after.rows.loc[duplicates[LIKELY_DUPLICATE_OF]], duplicates)
    add_ons = rows[is_new & is_first_copy & rows[IS_ADD_ON] & rows[SALE_ID].isin(after.sales.index)]
    items += _build_items(ReviewKind.ADD_ON, after.sales.loc[add_ons[SALE_ID]], add_ons)
    if before:
        new_rows = rows[is_new & ~rows[IS_ADD_ON]]
        causes = new_rows[is_first_copy[new_rows.index] | new_rows[WITHDRAWN] | new_rows[IS_AUTHORITATIVE]]
        items += _iter_changes(causes, before, after)
        items += _list_outdated_rows(new_rows.drop(duplicates.index, errors="ignore"), rows[~is_new], before, after)
    return sorted(items, key=lambda item: (item.kind.value, item.row_ids))


def _iter_changes(causes: pd.DataFrame, before: Ledger, after: Ledger) -> Iterator[ReviewItem]:
    """Yield the withdrawals and large corrections of the sales in `before`. `causes` are the new rows to attribute."""
    sale_ids = before.sales.index.intersection(causes[SALE_ID].unique())
    old, new = before.sales.loc[sale_ids], after.sales.reindex(sale_ids)
    is_withdrawn = ~sale_ids.isin(after.sales.index)
    is_large = (new[PRICE] / old[PRICE] - 1).abs() >= _MIN_LARGE_PRICE_CHANGE
    for name, threshold in ((MILEAGE, _MIN_LARGE_MILEAGE_CHANGE), (SALE_DATE, _MIN_LARGE_DATE_CHANGE)):
        if name in old and name in new:
            is_large |= (new[name] - old[name]).abs() >= threshold

    # A new row that only repeats the sale as it stood must not be ignored: that would ignore the original too.
    standing_rows = after.rows.loc[before.rows.index[before.rows[IS_AUTHORITATIVE]]]
    causes = causes[~compute_line_hashes(causes).isin(compute_line_hashes(standing_rows))]
    row_ids_by_sale = causes.groupby(SALE_ID).groups if (is_withdrawn | is_large).any() else {}
    for sale_id in sale_ids[is_withdrawn | is_large].intersection(list(row_ids_by_sale)):
        row_ids = row_ids_by_sale[sale_id]
        if sale_id in after.sales.index:
            kind, new_row = ReviewKind.LARGE_CORRECTION, new.loc[sale_id]
        else:
            kind, new_row = ReviewKind.WITHDRAWAL, causes.loc[row_ids].sort_values(WITHDRAWN, kind="stable").iloc[-1]
        yield ReviewItem(kind, tuple(row_ids.tolist()), _to_values(old.loc[sale_id]), _to_values(new_row))


def _list_outdated_rows(
    new_rows: pd.DataFrame, old_rows: pd.DataFrame, before: Ledger, after: Ledger
) -> list[ReviewItem]:
    """Return an item for each sale whose last new invoice differs from the ledger, and has no effect."""
    is_decisive = new_rows[IS_AUTHORITATIVE] | new_rows[WITHDRAWN]
    invoices = new_rows[~new_rows[SALE_ID].isin(new_rows.loc[is_decisive, SALE_ID])]
    invoices = invoices[invoices[SALE_ID].isin(old_rows[SALE_ID])].drop_duplicates(SALE_ID, keep="last")
    standing = after.rows[after.rows[IS_AUTHORITATIVE]].set_index(SALE_ID).reindex(invoices[SALE_ID])
    standing.index = invoices.index
    columns = select_present_columns(COMPARED_COLUMNS, invoices)
    is_different = ((standing[columns] != invoices[columns]) & invoices[columns].notna()).any(axis=1)
    invoices = invoices[is_different]
    return _build_items(ReviewKind.OUTDATED, before.sales.reindex(invoices[SALE_ID]), invoices)


def _build_items(kind: ReviewKind, old_rows: pd.DataFrame, new_rows: pd.DataFrame) -> list[ReviewItem]:
    """Return one item for each of `new_rows`, paired by position with `old_rows`."""
    return [
        ReviewItem(kind, (row_id,), _to_values(old_row), _to_values(new_row))
        for (_, old_row), (row_id, new_row) in zip(old_rows.iterrows(), new_rows.iterrows(), strict=True)
    ]


def _to_values(row: pd.Series) -> dict[str, Any]:
    return row.dropna().to_dict()
