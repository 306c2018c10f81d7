"""The precedence of stock facts: how a list row, a purchase or an edit changes a record, and merge and split."""

from dataclasses import replace
from datetime import date
from typing import Any

from leafsim.dealer.inventory import SOURCED_FIELDS, DamageMark, FactSource, InventoryItem
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.pricing.plate_years import confirm_year
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.schema import DERIVATIVE, ID_COLUMNS, YEAR, Vehicle
from leafsim.vehicles.text import normalize_key

_PRECEDENCE = {source: rank for rank, source in enumerate(FactSource)}
_DESCRIPTIVE_FIELDS = (*ID_COLUMNS, DERIVATIVE, "asking_price", "repriced_on", "appraisal_id")


def update_from_record(stored: InventoryItem, newer: InventoryItem) -> InventoryItem:
    """Return `stored` with the facts of `newer`, a later record of the same vehicle.

    A missing value never overwrites a stored one, and nor does a value from a source of lower precedence.
    """
    changes: dict[str, Any] = {
        name: value for name in _DESCRIPTIVE_FIELDS if (value := getattr(newer, name)) is not None
    }
    sources = dict(stored.sources)
    for name in SOURCED_FIELDS:
        value, source = getattr(newer, name), newer.get_source(name)
        if value is not None and (
            getattr(stored, name) is None or _PRECEDENCE[source] >= _PRECEDENCE[stored.get_source(name)]
        ):
            changes[name], sources[name] = value, source
    if newer.vehicle:  # a row with misaligned cells has only identifiers
        vehicle = _merge_vehicles(stored.vehicle, newer.vehicle) if stored.unit == newer.unit else newer.vehicle
        changes |= {"vehicle": vehicle, "unit": newer.unit}
    return replace(
        with_damage_from(stored, newer),
        **changes,
        sources={name: source for name, source in sources.items() if source is not FactSource.LIST},
        import_note=newer.import_note,
        first_seen=min(stored.first_seen, newer.first_seen),
        is_listed=stored.is_listed or newer.is_listed,
        left_on=newer.left_on,
    )


def with_damage_from(item: InventoryItem, other: InventoryItem) -> InventoryItem:
    """Return `item` with the damage mark of `other`, if that takes precedence.

    DAMAGED is cleared only by an overrule, and an overrule lasts until a list reports damage in other words.
    """
    if {item.damage, other.damage} == {DamageMark.DAMAGED, DamageMark.OVERRULED}:
        is_same_report = bool(item.damage_text) and normalize_key(item.damage_text) == normalize_key(other.damage_text)
        takes_precedence = (other.damage is DamageMark.OVERRULED) == is_same_report
    elif item.damage in (DamageMark.DAMAGED, DamageMark.OVERRULED):
        takes_precedence = other.damage is item.damage and bool(other.damage_text)
    else:
        takes_precedence = other.damage is not DamageMark.NONE
    return replace(item, damage=other.damage, damage_text=other.damage_text) if takes_precedence else item


def apply_edits(item: InventoryItem, **values: Any) -> InventoryItem:
    """Return `item` with the dealer's `values`. A changed fact becomes MANUAL, and a cleared one has no source."""
    changes = {name: value for name, value in values.items() if value != getattr(item, name)}
    sources = {name: source for name, source in item.sources.items() if name not in changes}
    sources |= {name: FactSource.MANUAL for name in SOURCED_FIELDS if changes.get(name) is not None}
    return record_price_change(item, replace(item, **changes, sources=sources))


def record_price_change(before: InventoryItem, after: InventoryItem) -> InventoryItem:
    """Return `after`, with `repriced_on` set to today if one asking price has replaced another."""
    if before.asking_price and after.asking_price and before.asking_price != after.asking_price:
        return replace(after, repriced_on=date.today().isoformat())
    return after


def merge_items(first: InventoryItem, second: InventoryItem) -> InventoryItem:
    """Return one record for two of the same vehicle. It has the id of the one that a list showed most recently."""
    if first.currency != second.currency or first.id == second.id:
        raise LeafSimError("Choose two different cars in one currency.", code=ErrorCode.INVALID_MERGE)
    older, newer = sorted(
        (replace(item, merged_from=None, possible_match_id=None) for item in (first, second)),
        key=lambda item: (item.is_listed, item.left_on or date.max.isoformat(), item.id is None, item.id),
    )
    merged = update_from_record(older, newer)
    return replace(merged, id=newer.id or older.id, merged_from=(older, newer))


def split_item(item: InventoryItem) -> tuple[InventoryItem, InventoryItem]:
    """Return the two records of the last merge. Changes made since stay with the first, which has the id of `item`."""
    if item.merged_from is None:
        raise LeafSimError("This car was not merged from two records.", code=ErrorCode.INVALID_MERGE)
    older, newer = item.merged_from
    as_merged = update_from_record(older, newer)
    reverted = {name: value for name, value in vars(newer).items() if getattr(item, name) == getattr(as_merged, name)}
    reverted["vehicle"] = newer.vehicle | {
        name: value for name, value in item.vehicle.items() if value != as_merged.vehicle.get(name)
    }
    sources = {name: (newer if name in reverted else item).get_source(name) for name in SOURCED_FIELDS}
    reverted["sources"] = {name: source for name, source in sources.items() if source is not FactSource.LIST}
    return replace(replace(item, **reverted), id=item.id, merged_from=None), replace(older, id=None)


def _merge_vehicles(stored: Vehicle, listed: Vehicle) -> Vehicle:
    """Return `stored` updated from `listed`. A stated year, from either, takes precedence over a plate's."""
    if PLATE_AGE in listed and PLATE_AGE not in stored and isinstance(stored.get(YEAR), int):
        return confirm_year(stored | listed) | {YEAR: stored[YEAR]}
    return (confirm_year(stored) if YEAR in listed else stored) | listed
