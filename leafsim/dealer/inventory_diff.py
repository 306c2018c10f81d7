"""The diff between the stored inventory and a new stock list or purchase: additions, removals and changed amounts."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple

from leafsim.dealer import inventory_matching as matching
from leafsim.dealer.inventory import DamageMark, FactSource, InventoryItem
from leafsim.dealer.inventory_merge import merge_items, record_price_change, update_from_record, with_damage_from
from leafsim.vehicles.formatting import format_vehicle_name, pluralize
from leafsim.vehicles.schema import PREPARATION_COST, PURCHASE_PRICE

ADDED, REMOVED, REPRICED = "Came", "Went", "Changed price"  # stored values
# By field: the change type when a list replaces the amount, and when the dealer's amount takes precedence.
COST_CHANGE_TYPES = {
    PURCHASE_PRICE: ("Changed purchase price", "Your purchase price stands"),
    PREPARATION_COST: ("Changed preparation", "Your preparation stands"),
}
_RELISTING_WINDOW = timedelta(days=45)  # a vehicle listed again after this counts as sold and bought back
_PURCHASE_RECORDING_DELAY = timedelta(days=14)  # the longest that an appraisal is marked bought after the stock date


class InventoryChange(NamedTuple):
    """One addition, removal or difference in an amount."""

    change_type: str
    identifier: str
    vehicle_name: str
    old_price: float | None
    new_price: float | None


@dataclass(frozen=True)
class InventoryDiff:
    """The items and changes that result from applying a stock list."""

    listed_items: list[InventoryItem] = field(default_factory=list)  # on the list, merged with stored values
    unlisted_items: list[InventoryItem] = field(default_factory=list)  # purchased, and not on any list yet
    missing_items: list[InventoryItem] = field(default_factory=list)  # in stock, but absent from the new list
    sold_items: list[InventoryItem] = field(default_factory=list)  # marked as sold by the list, with `left_on` set
    listed_changes: list[InventoryChange] = field(default_factory=list)  # of `listed_items` and `sold_items`

    @property
    def changes(self) -> list[InventoryChange]:
        """Return `listed_changes`, and a removal for each missing item."""
        removals = [_build_change(REMOVED, item, item.asking_price, None) for item in self.missing_items]
        return [*self.listed_changes, *removals]

    @property
    def resulting_items(self) -> list[InventoryItem]:
        """Return the items that are in stock once the diff is applied, and those that it removes."""
        return [*self.items_to_save, *self.unlisted_items]

    @property
    def items_to_save(self) -> list[InventoryItem]:
        """Return the listed and sold items, and the missing items with `left_on` set to today."""
        today = date.today().isoformat()
        return [*self.listed_items, *self.sold_items, *(replace(item, left_on=today) for item in self.missing_items)]

    def with_missing_retained(self) -> InventoryDiff:
        """Return the diff in which only sold items are removed, for a partial list such as one site's."""
        return replace(self, unlisted_items=[*self.unlisted_items, *self.missing_items], missing_items=[])


def summarize_inventory_changes(changes: list[InventoryChange]) -> str:
    """Return a phrase with the count of each type of change."""
    added_count, removed_count, repriced_count = (
        sum(change.change_type == change_type for change in changes) for change_type in (ADDED, REMOVED, REPRICED)
    )
    summary = f"{pluralize(added_count, 'car')} added, {removed_count:,} removed and {repriced_count:,} repriced"
    cost_count = len(changes) - added_count - removed_count - repriced_count
    return f"{summary}; the list differs from the book on {pluralize(cost_count, 'cost')}" if cost_count else summary


def compute_inventory_diff(
    stored_items: list[InventoryItem], list_rows: list[InventoryItem], has_prices: bool = True
) -> InventoryDiff:
    """Return the diff from `stored_items`, which include those that have left, to `list_rows`.

    A row with `left_on` set is marked as sold. If `has_prices` is False, stored asking prices are retained.
    """
    rows = {index: row for index, row in enumerate(list_rows) if not row.left_on}
    cutoff = (date.today() - _RELISTING_WINDOW).isoformat()
    # In order of preference: listed items in stock, purchases, then items that an earlier list may have omitted.
    candidates = sorted(
        (item for item in stored_items if not item.left_on or item.left_on >= cutoff),
        key=lambda item: (item.left_on is not None, not item.is_listed),
    )
    matches = matching.match_items(candidates, rows)
    diff = InventoryDiff()
    unmatched_items = _apply_sold_rows(
        diff, matching.exclude_items(stored_items, matches.values()), [row for row in list_rows if row.left_on]
    )
    new_items = _link_new_items(
        {index: row for index, row in rows.items() if index not in matches}, unmatched_items, stored_items
    )
    for index, row in rows.items():
        stored = matches.get(index)
        item = _apply_row(stored, row, has_prices) if stored else new_items[index]
        diff.listed_items.append(item)
        if stored is None or stored.left_on:
            diff.listed_changes.append(_build_change(ADDED, item, None, item.asking_price))
        elif stored.asking_price != item.asking_price:
            diff.listed_changes.append(_build_change(REPRICED, item, stored.asking_price, item.asking_price))
        if stored:
            diff.listed_changes.extend(_list_cost_changes(stored, row, item))
    for item in unmatched_items:
        (diff.missing_items if item.is_listed else diff.unlisted_items).append(item)
    return diff


def apply_purchase(stored_items: list[InventoryItem], purchase: InventoryItem) -> InventoryItem:
    """Return the item to store for `purchase`. Only a shared identifier merges it with an item in stock."""
    for item in stored_items:
        if item.appraisal_id == purchase.appraisal_id:  # reopened and bought again, as when correcting the price
            sources = item.sources | {PURCHASE_PRICE: FactSource.PURCHASE}
            return replace(item, purchase_price=purchase.purchase_price, sources=sources)
    in_stock = [item for item in stored_items if not item.left_on]
    listed = [item for item in in_stock if item.is_listed and item.appraisal_id is None]
    if match := matching.match_by_identifier(listed, {0: purchase}).get(0):
        return merge_items(match, purchase)
    return _link_new_items({0: purchase}, in_stock, stored_items)[0]


def _apply_row(stored: InventoryItem, row: InventoryItem, has_prices: bool) -> InventoryItem:
    """Return `stored` updated from its `row`. The first row of a purchase is a merge, so that it can be split."""
    item = update_from_record(stored, row) if stored.is_listed else merge_items(stored, row)
    if has_prices and row.vehicle:
        item = replace(item, asking_price=row.asking_price)  # a blank price clears the stored one
    return record_price_change(stored, replace(item, possible_match_id=stored.possible_match_id))


def _apply_sold_rows(
    diff: InventoryDiff, stored_items: list[InventoryItem], sold_rows: list[InventoryItem]
) -> list[InventoryItem]:
    """Add to `diff` the `stored_items` that `sold_rows` remove from stock, and return those still in stock."""
    rows = dict(enumerate(sold_rows))
    # A list may repeat old sales, so a row goes to a departed item before it goes to a purchase.
    candidates = sorted(stored_items, key=lambda item: (not item.is_listed, item.left_on is not None))
    matches = matching.match_items(candidates, rows, _is_sale_of)
    for index, stored in matches.items():
        if not stored.left_on:
            item = _apply_row(stored, rows[index], has_prices=False)
            diff.sold_items.append(item)
            diff.listed_changes.append(_build_change(REMOVED, item, stored.asking_price, None))
            diff.listed_changes.extend(_list_cost_changes(stored, rows[index], item))
    in_stock = [item for item in matching.exclude_items(stored_items, matches.values()) if not item.left_on]
    possible_matches = matching.find_possible_matches(
        [item for item in in_stock if not item.is_listed],
        {index: row for index, row in rows.items() if index not in matches},
    )
    diff.sold_items.extend(replace(rows[index], possible_match_id=item.id) for index, item in possible_matches.items())
    return in_stock


def _is_sale_of(sold_row: InventoryItem, stored: InventoryItem) -> bool:
    """Return whether `sold_row` is certainly this stay of `stored`, and not an earlier one or an alike vehicle."""
    evidence = matching.compare_items(stored, sold_row)
    if stored.is_listed:
        return not evidence.conflict_count if stored.left_on else evidence.is_match()
    earliest_date = (date.fromisoformat(stored.first_seen) - _PURCHASE_RECORDING_DELAY).isoformat()
    is_recent = sold_row.stock_date is None or sold_row.stock_date >= earliest_date
    return is_recent and evidence.shared_identifier_count > 0 and not evidence.conflict_count


def _link_new_items(
    new_items: dict[int, InventoryItem], candidates: list[InventoryItem], stored_items: list[InventoryItem]
) -> dict[int, InventoryItem]:
    """Return `new_items`, each with its possible match in `candidates` and any damage mark of an earlier stay."""
    linked_items = dict(new_items)
    for index, match in matching.find_possible_matches(candidates, new_items).items():
        linked_items[index] = replace(linked_items[index], possible_match_id=match.id)
    # Stock numbers are reused, so only a registration or a VIN identifies an earlier stay.
    marked_items = [
        replace(item, stock_number=None) for item in reversed(stored_items) if item.damage is not DamageMark.NONE
    ]
    for index, earlier in matching.match_by_identifier(marked_items, new_items).items():
        linked_items[index] = with_damage_from(linked_items[index], earlier)
    return linked_items


def _list_cost_changes(stored: InventoryItem, row: InventoryItem, item: InventoryItem) -> list[InventoryChange]:
    """Return a change for each cost on which `row` contradicts `stored`. `item` is the result of applying the row."""
    changes = []
    for name, (replaced_type, retained_type) in COST_CHANGE_TYPES.items():
        stored_cost, row_cost = getattr(stored, name), getattr(row, name)
        if None not in (stored_cost, row_cost) and stored_cost != row_cost:
            change_type = replaced_type if getattr(item, name) == row_cost else retained_type
            changes.append(_build_change(change_type, item, stored_cost, row_cost))
    return changes


def _build_change(
    change_type: str, item: InventoryItem, old_price: float | None, new_price: float | None
) -> InventoryChange:
    return InventoryChange(
        change_type, item.display_identifier, format_vehicle_name(item.vehicle), old_price, new_price
    )
