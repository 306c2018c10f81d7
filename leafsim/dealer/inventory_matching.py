"""The matching of stock records: certain matches, which are applied, and possible ones, which the dealer decides."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from leafsim.dealer.inventory import InventoryItem
from leafsim.vehicles.record_linkage import MAX_CANDIDATES, MatchEvidence, RecordLinker, VehicleRecord, compare_records
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, YEAR
from leafsim.vehicles.text import normalize_key

_MILEAGE_TOLERANCE = 2_000  # allows for test drives and use as a demonstrator

type MatchTest = Callable[[InventoryItem, InventoryItem], bool]  # (new item, stored item)


def compare_items(first: InventoryItem, second: InventoryItem) -> MatchEvidence:
    """Return the evidence that two records are one vehicle."""
    return compare_records(_build_record(first), _build_record(second), _MILEAGE_TOLERANCE)


def is_match(first: InventoryItem, second: InventoryItem) -> bool:
    """Return whether the shared identifiers of two records outweigh their conflicts."""
    return compare_items(first, second).is_match()


def match_by_identifier(
    stored_items: list[InventoryItem], new_items: dict[int, InventoryItem], accepts: MatchTest = is_match
) -> dict[int, InventoryItem]:
    """Return, by key of `new_items`, a distinct stored item that shares an identifier. Earlier ones are preferred."""
    return _match_by_keys(stored_items, new_items, lambda item: list(item.identifiers.items()), accepts)


def match_items(
    stored_items: list[InventoryItem], new_items: dict[int, InventoryItem], accepts: MatchTest = is_match
) -> dict[int, InventoryItem]:
    """Return the matches of `match_by_identifier`, and for the rest those with equal make, model, year and mileage."""
    matches = match_by_identifier(stored_items, new_items, accepts)
    return matches | _match_by_keys(
        exclude_items(stored_items, matches.values()),
        {key: item for key, item in new_items.items() if key not in matches},
        lambda item: [(_get_name_key(item), item.vehicle.get(MILEAGE))],
        accepts,
    )


def find_possible_matches(
    stored_items: list[InventoryItem], new_items: dict[int, InventoryItem]
) -> dict[int, InventoryItem]:
    """Return, by key of `new_items`, the distinct stored item of its model and year with the nearest mileage.

    No identifier may conflict, and the mileages must be within _MILEAGE_TOLERANCE or unknown.
    """
    blocks = defaultdict(list)
    for item in sorted(stored_items if new_items else [], key=_get_mileage):
        blocks[_get_name_key(item)].append(item)
    matches = {}
    for key, item in new_items.items():
        block = blocks[_get_name_key(item)] if item.vehicle else []
        center = bisect_left(block, _get_mileage(item), key=_get_mileage)
        window = range(max(center - MAX_CANDIDATES, 0), min(center + MAX_CANDIDATES, len(block)))
        for index in sorted(window, key=lambda index: abs(_get_mileage(block[index]) - _get_mileage(item))):
            if not compare_items(block[index], item).conflict_count:
                matches[key] = block.pop(index)
                break
    return matches


def exclude_items(items: list[InventoryItem], excluded: Iterable[InventoryItem]) -> list[InventoryItem]:
    """Return the stored `items` whose ids are not among those of `excluded`."""
    excluded_ids = {item.id for item in excluded}
    return [item for item in items if item.id not in excluded_ids]


def list_possible_duplicates(items: list[InventoryItem]) -> list[tuple[InventoryItem, InventoryItem]]:
    """Return the undecided (earlier, later) pairs of `items` of which at least one is in stock."""
    items_by_id = {item.id: item for item in items}
    pairs = [(items_by_id.get(item.possible_match_id), item) for item in items if item.possible_match_id]
    return [(earlier, later) for earlier, later in pairs if earlier and not (earlier.left_on and later.left_on)]


def list_merge_candidates(item: InventoryItem, items: list[InventoryItem]) -> list[InventoryItem]:
    """Return the others of `items` that were in stock when `item` arrived or since, the most alike first."""
    candidates = [
        other for other in items if other.id != item.id and (not other.left_on or other.left_on >= item.first_seen)
    ]
    name_key, mileage = _get_name_key(item), _get_mileage(item)
    return sorted(candidates, key=lambda other: (_get_name_key(other) != name_key, abs(_get_mileage(other) - mileage)))


def _match_by_keys(
    stored_items: list[InventoryItem],
    new_items: dict[int, InventoryItem],
    get_blocking_keys: Callable[[InventoryItem], list[Any]],
    accepts: MatchTest,
) -> dict[int, InventoryItem]:
    matches: dict[int, InventoryItem] = {}
    matched_ids: set[int | None] = set()
    linker = RecordLinker[InventoryItem](is_excluded=lambda item: item.id in matched_ids)
    for item in reversed(stored_items if new_items else []):  # the linker tries the latest candidate first
        linker.add_candidate(item, get_blocking_keys(item))
    for key, new_item in new_items.items():
        match = linker.find_match(get_blocking_keys(new_item), partial(accepts, new_item))
        if match:
            matches[key] = match
            matched_ids.add(match.id)
    return matches


def _get_name_key(item: InventoryItem) -> tuple[str, ...]:
    return tuple(normalize_key(str(item.vehicle.get(part))) for part in (MAKE, MODEL, YEAR))


def _get_mileage(item: InventoryItem) -> int:
    """Return the mileage as a sort key, which is 0 if it is missing or could not be parsed."""
    mileage = item.vehicle.get(MILEAGE)
    return mileage if isinstance(mileage, int) else 0


def _build_record(item: InventoryItem) -> VehicleRecord:
    """Return the linkage fields of `item`. A mileage that could not be parsed counts as missing."""
    model, year = (normalize_key(str(item.vehicle[name])) if item.vehicle.get(name) else None for name in (MODEL, YEAR))
    mileage = item.vehicle.get(MILEAGE)
    return VehicleRecord(item.identifiers, model, year, mileage if isinstance(mileage, int) else None)
