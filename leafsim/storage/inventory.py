"""Queries on the book's inventory, its import history and the ageing rule."""

import json
from dataclasses import replace
from datetime import date
from sqlite3 import Connection, Row
from typing import Any, NamedTuple

from leafsim.dealer.inventory import DamageMark, FactSource, InventoryItem
from leafsim.dealer.inventory_diff import InventoryChange, InventoryDiff, apply_purchase, summarize_inventory_changes
from leafsim.dealer.inventory_merge import merge_items, split_item
from leafsim.dealer.offer import VAT_TREATMENT_LABELS
from leafsim.dealer.stock_status import AgeingRule, AgeingStep
from leafsim.storage.database import (
    CorruptRow,
    Database,
    build_conflict_error,
    check_amounts,
    check_dates,
    check_texts,
    check_vehicle,
    generate_version,
    parse_rows,
    read_setting,
    upsert_row,
    write_setting,
)
from leafsim.storage.serialization import from_row, to_row
from leafsim.vehicles.schema import PURCHASE_PRICE

_VERSION_SETTING = "stock version"
_AGEING_RULE_SETTING = "ageing rule"
_JSON_COLUMNS = ("car", "sources", "merged_from")


class InventorySnapshot(NamedTuple):
    items: list[InventoryItem]  # including those that have left stock
    version: str  # changes whenever any item does
    corrupt_rows: list[CorruptRow]

    @property
    def in_stock(self) -> list[InventoryItem]:
        return [item for item in self.items if not item.left_on]


class InventoryImportRecord(NamedTuple):
    """One accepted stock list."""

    imported_on: str
    user: str
    file_name: str
    summary: str
    changes: list[InventoryChange]


def get_inventory_version(database: Database) -> str:
    """Return the version of the whole inventory."""
    with database.begin_read() as connection:
        return read_setting(connection, _VERSION_SETTING)


def load_inventory(database: Database, currency: str | None = None) -> InventorySnapshot:
    """Return the inventory in `currency`, or in all currencies if it is None."""
    with database.begin_read() as connection:
        items, corrupt_rows = _select_items(connection, "currency = coalesce(?, currency)", currency)
        return InventorySnapshot(items, read_setting(connection, _VERSION_SETTING), corrupt_rows)


def save_inventory_import(
    database: Database, diff: InventoryDiff, expected_version: str, file_name: str, currency: str, user: str
) -> None:
    """Apply and log `diff`, provided that the inventory still has `expected_version`."""
    with database.begin_write() as connection:
        if read_setting(connection, _VERSION_SETTING) != expected_version:
            raise build_conflict_error("Your stock")
        _write_items(connection, diff.items_to_save)
        row = {
            "taken_on": date.today().isoformat(),
            "who": user,
            "file": file_name,
            "currency": currency,
            "summary": summarize_inventory_changes(diff.changes),
            "movements": json.dumps(diff.changes),
        }
        upsert_row(connection, "stocktakes", row)


def list_inventory_imports(
    database: Database, currency: str | None = None, limit: int = -1
) -> list[InventoryImportRecord]:
    """Return the accepted stock lists, newest first. -1 means no limit."""
    query = "SELECT * FROM stocktakes WHERE currency = coalesce(?, currency) ORDER BY id DESC LIMIT ?"
    with database.begin_read() as connection:
        return parse_rows("stocktakes", connection.execute(query, [currency, limit]), _parse_import_row)[0]


def list_corrupt_history_rows(database: Database) -> list[CorruptRow]:
    """Return the import records that cannot be read."""
    with database.begin_read() as connection:
        return parse_rows("stocktakes", connection.execute("SELECT * FROM stocktakes"), _parse_import_row)[1]


def update_inventory_item(database: Database, item: InventoryItem) -> None:
    """Store an edited copy of an item, provided that the stored row still has `item.version`."""
    with database.begin_write() as connection:
        stored_items, _ = _select_items(connection, "id = ?", item.id)
        if [replace(stored, version=item.version) for stored in stored_items] == [item]:
            return  # already applied, as after a double click
        _check_version(connection, item)
        _write_items(connection, [item])


def merge_inventory_items(database: Database, first: InventoryItem, second: InventoryItem) -> None:
    """Replace two stored items with their merge, provided that neither has changed."""
    with database.begin_write() as connection:
        for item in (first, second):
            _check_version(connection, item)
        merged = merge_items(first, second)
        connection.execute("DELETE FROM stock WHERE id IN (?, ?)", [first.id, second.id])
        connection.execute(
            "UPDATE stock SET possible_match_id = ?, version = ? WHERE possible_match_id IN (?, ?)",
            [merged.id, generate_version(), first.id, second.id],
        )
        _write_items(connection, [merged])


def split_inventory_item(database: Database, item: InventoryItem) -> None:
    """Replace a merged item with its two records, provided that it has not changed."""
    with database.begin_write() as connection:
        _check_version(connection, item)
        _write_items(connection, list(split_item(item)))


def add_purchase(connection: Connection, purchase: InventoryItem) -> None:
    """Store a purchased vehicle; see `apply_purchase`."""
    stored_items, _ = _select_items(connection, "currency = ?", purchase.currency)
    _write_items(connection, [apply_purchase(stored_items, purchase)])


def revert_purchase(connection: Connection, appraisal_id: int | None) -> None:
    """Remove the item that an appraisal added, unless a list has shown it or it has left stock.

    An item that stays retains the price paid, but only as an estimate that the next list can correct.
    """
    connection.execute("DELETE FROM stock WHERE appraisal_id = ? AND NOT listed AND left_on IS NULL", [appraisal_id])
    items = [
        replace(item, sources=item.sources | {PURCHASE_PRICE: FactSource.APPRAISAL})
        for item in _select_items(connection, "appraisal_id = ?", appraisal_id)[0]
        if item.get_source(PURCHASE_PRICE) is FactSource.PURCHASE
    ]
    _write_items(connection, items)


def load_ageing_rule(database: Database) -> AgeingRule:
    """Return the stored ageing rule, or the default one if none is stored or it is corrupt."""
    with database.begin_read() as connection:
        return _read_ageing_rule(connection)


def list_corrupt_settings(database: Database) -> list[CorruptRow]:
    """Return the row of the ageing rule if it cannot be read."""
    with database.begin_read() as connection:
        return _select_ageing_rule(connection)[1]


def save_ageing_rule(database: Database, rule: AgeingRule, expected_rule: AgeingRule) -> None:
    """Store `rule`, provided that the stored rule is still `expected_rule`."""
    with database.begin_write() as connection:
        if _read_ageing_rule(connection) not in (expected_rule, rule):
            raise build_conflict_error("The ageing rule")
        write_setting(connection, _AGEING_RULE_SETTING, json.dumps(rule.steps))


def _read_ageing_rule(connection: Connection) -> AgeingRule:
    return next(iter(_select_ageing_rule(connection)[0]), AgeingRule())


def _select_ageing_rule(connection: Connection) -> tuple[list[AgeingRule], list[CorruptRow]]:
    def parse_rule(row: Row) -> AgeingRule:
        return AgeingRule(tuple(AgeingStep(int(days), float(percent)) for days, percent in json.loads(row["value"])))

    rows = connection.execute("SELECT * FROM settings WHERE name = ?", [_AGEING_RULE_SETTING])
    return parse_rows("settings", rows, parse_rule)


def _check_version(connection: Connection, item: InventoryItem) -> None:
    if not connection.execute("SELECT 1 FROM stock WHERE id = ? AND version = ?", [item.id, item.version]).fetchone():
        raise build_conflict_error("This car")


def _select_items(
    connection: Connection, condition: str, parameter: object
) -> tuple[list[InventoryItem], list[CorruptRow]]:
    rows = connection.execute(f"SELECT * FROM stock WHERE {condition} ORDER BY id", [parameter])
    return parse_rows("stock", rows, _parse_item_row)


def _write_items(connection: Connection, items: list[InventoryItem]) -> None:
    version = generate_version()
    for item in items:
        row = to_row(item) | {"version": version}
        row |= {name: json.dumps(row[name], default=to_row) for name in _JSON_COLUMNS if row[name] is not None}
        upsert_row(connection, "stock", row)
    write_setting(connection, _VERSION_SETTING, version)


def _parse_item_row(row: Row) -> InventoryItem:
    return _build_item(dict(row) | {name: json.loads(row[name]) for name in _JSON_COLUMNS if row[name] is not None})


def _build_item(values: dict[str, Any]) -> InventoryItem:
    """Return the item with `values`, by stored key. Raise `ValueError` or `TypeError` if one is invalid."""
    converted = {
        "listed": bool(values["listed"]),
        "damage": DamageMark(values["damage"]),
        "sources": {name: FactSource(source) for name, source in values["sources"].items()},
    }
    if values["merged_from"] is not None:
        older, newer = map(_build_item, values["merged_from"])
        converted["merged_from"] = (older, newer)
    item = from_row(values | converted, InventoryItem)
    check_dates(item.first_seen, item.stock_date, item.left_on, item.repriced_on)
    check_amounts(item.asking_price, item.purchase_price, item.preparation)
    check_texts(item.stock_number, item.registration, item.vin, item.derivative, item.import_note, item.damage_text)
    check_vehicle(item.vehicle)
    if item.vat is not None and item.vat not in VAT_TREATMENT_LABELS:
        raise ValueError(f"stock row {item.id} has an unknown VAT treatment: {item.vat!r}")
    return item


def _parse_import_row(row: Row) -> InventoryImportRecord:
    changes = [InventoryChange(*values) for values in json.loads(row["movements"])]
    check_dates(row["taken_on"])
    check_amounts(*(amount for change in changes for amount in (change.old_price, change.new_price)))
    return InventoryImportRecord(row["taken_on"], row["who"], row["file"], row["summary"], changes)
