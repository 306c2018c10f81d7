"""Queries on the book's appraisals, and on the forecasts made for new sales before training on them."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from sqlite3 import Connection, Row
from typing import NamedTuple

from leafsim.dealer.appraisal import MAX_AMOUNT, Appraisal
from leafsim.dealer.backtest import Forecast
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.saved_appraisal import BOUGHT, OPEN, REPLACED, SavedAppraisal
from leafsim.errors import LeafSimError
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
    upsert_row,
)
from leafsim.storage.inventory import add_purchase, revert_purchase
from leafsim.storage.serialization import from_json, from_row, to_json, to_row
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.schema import TRIM
from leafsim.vehicles.text import normalize_key, tokenize

_MAX_SEARCH_TOKENS = 8


class SearchResult(NamedTuple):
    appraisals: list[SavedAppraisal]  # newest first
    total_count: int  # before the limit was applied
    corrupt_rows: list[CorruptRow]


def save_appraisal(
    database: Database, saved: SavedAppraisal, previous_version: str = "", confirmed_version: str = ""
) -> SavedAppraisal:
    """Store and return `saved`, which becomes the only open offer for its vehicle.

    The row with `previous_version` is the same vehicle unless its plate differs. The row with `confirmed_version` is
    the same vehicle regardless. Such a row is overwritten if it is open and has the date and author of `saved`.
    """
    with database.begin_write() as connection:
        previous, confirmed = (
            _find_by_version(connection, version) for version in (previous_version, confirmed_version)
        )
        plate_keys = ("", normalize_identifier(saved.appraisal.plate))
        if previous and normalize_identifier(previous.appraisal.plate) not in plate_keys:
            previous = None
        earlier_rows = [row for row in (previous, confirmed) if row and row.status == OPEN]
        for row in earlier_rows:
            if (row.saved_on, row.author_email) == (saved.saved_on, saved.author_email):
                saved = replace(saved, id=row.id)
        saved = _write_appraisal(connection, saved)
        if saved.status == OPEN:
            _replace_open_offers(connection, saved, [row.id for row in earlier_rows])
        return saved


def is_appraisal_stored(database: Database, version: str, appraisal: Appraisal) -> bool:
    """Return whether the row saved as `version` still exists, and has not been replaced by a later offer."""
    # A change of status changes the version, so the row is then found by its contents.
    query = "SELECT 1 FROM appraisals WHERE plate_key = ? AND appraisal = ? AND status != ?"
    with database.begin_read() as connection:
        return bool(
            connection.execute("SELECT 1 FROM appraisals WHERE version = ?", [version]).fetchone()
            or connection.execute(
                query, [normalize_identifier(appraisal.plate), to_json(appraisal), REPLACED]
            ).fetchone()
        )


def search_appraisals(database: Database, text: str = "", status: str | None = None, limit: int = -1) -> SearchResult:
    """Return the appraisals whose plate, vehicle or appraiser contains every token of `text`. -1 means no limit."""
    tokens = tokenize(text)[:_MAX_SEARCH_TOKENS]
    conditions = ["status = coalesce(?, status)", *("instr(search, ?)" for _ in tokens)]
    query = f"SELECT id FROM appraisals INDEXED BY appraisals_to_search WHERE {' AND '.join(conditions)}"
    with database.begin_read() as connection:
        ids = sorted((row[0] for row in connection.execute(query, [status, *tokens])), reverse=True)
        rows = connection.execute(
            "SELECT * FROM appraisals WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id DESC",
            [json.dumps(ids if limit < 0 else ids[:limit])],
        )
        appraisals, corrupt_rows = parse_rows("appraisals", rows, _parse_appraisal_row)
        return SearchResult(appraisals, len(ids) - len(corrupt_rows), corrupt_rows)


def find_appraisals_by_plate(database: Database, plates: Iterable[str], currency: str) -> list[SavedAppraisal]:
    """Return the appraisals in `currency` of any of `plates`, oldest first."""
    plate_keys = json.dumps(list(filter(None, map(normalize_identifier, plates))))
    query = "SELECT * FROM appraisals WHERE plate_key IN (SELECT value FROM json_each(?)) AND currency = ? ORDER BY id"
    with database.begin_read() as connection:
        return parse_rows("appraisals", connection.execute(query, [plate_keys, currency]), _parse_appraisal_row)[0]


def set_appraisal_status(
    database: Database, saved: SavedAppraisal, status: str, price_paid: float | None = None
) -> None:
    """Update the status and, in the same transaction, add the vehicle to the inventory or revert its purchase."""
    if status == BOUGHT and not (price_paid is not None and 0 < price_paid <= MAX_AMOUNT):
        raise LeafSimError("Type what you paid for it.")
    decision_date = None if status == OPEN else date.today().isoformat()
    updated = replace(saved, status=status, price_paid=price_paid, decided_on=decision_date)
    with database.begin_write() as connection:
        if not _find_by_version(connection, saved.version):
            row = connection.execute("SELECT status, paid FROM appraisals WHERE id = ?", [saved.id]).fetchone()
            if row and tuple(row) == (status, price_paid):
                return  # already applied, as after a double click
            raise build_conflict_error("This appraisal")
        _write_appraisal(connection, updated)
        if status == OPEN:
            _replace_open_offers(connection, updated)
        if saved.status == BOUGHT:
            revert_purchase(connection, saved.id)
        if price_paid is not None:
            add_purchase(connection, InventoryItem.from_purchase(saved, price_paid))


def delete_appraisal(database: Database, saved: SavedAppraisal) -> None:
    """Delete an appraisal. A purchased vehicle stays in the inventory."""
    with database.begin_write() as connection:
        if not connection.execute("DELETE FROM appraisals WHERE version = ?", [saved.version]).rowcount:
            raise build_conflict_error("This appraisal")


def save_forecasts(database: Database, market_name: str, forecasts: list[Forecast]) -> None:
    """Store `forecasts`, replacing any with the same sale id: a removed source's ids are reused by the next."""
    with database.begin_write() as connection:
        connection.executemany(
            "INSERT OR REPLACE INTO forecasts VALUES (:market, :sale_id, :estimate, :low, :high, :source_token)",
            ({"market": market_name} | to_row(forecast) for forecast in forecasts),
        )


def load_forecasts(database: Database, market_name: str) -> list[Forecast]:
    """Return the forecasts of a market."""
    with database.begin_read() as connection:
        rows = connection.execute(
            "SELECT sale_id, estimate, low, high, source_token FROM forecasts WHERE market = ?", [market_name]
        )
        return [Forecast(*row) for row in rows]


def delete_forecasts(database: Database, market_name: str) -> None:
    """Delete the forecasts of a market. Its appraisals remain."""
    if load_forecasts(database, market_name):
        with database.begin_write() as connection:
            connection.execute("DELETE FROM forecasts WHERE market = ?", [market_name])


def update_market_name(database: Database, old_name: str, new_name: str) -> None:
    """Point the forecasts and appraisals of a renamed market at `new_name`."""
    with database.begin_write() as connection:
        if new_name != old_name:
            connection.execute("DELETE FROM forecasts WHERE market = ?", [new_name])  # left by a deleted market
        connection.execute("UPDATE forecasts SET market = ? WHERE market = ?", [new_name, old_name])
        connection.execute("UPDATE appraisals SET market = ? WHERE market = ?", [new_name, old_name])


def _replace_open_offers(connection: Connection, saved: SavedAppraisal, ids: Iterable[int | None] = ()) -> None:
    """Mark as REPLACED the other open appraisals that have the plate of `saved`, or one of `ids`."""
    plate_key = normalize_identifier(saved.appraisal.plate)
    is_plate = any(map(str.isdigit, plate_key))  # a placeholder such as "TBC" identifies no vehicle
    rows = connection.execute(
        "SELECT id FROM appraisals WHERE plate_key = ? AND currency = ?",
        [plate_key if is_plate else None, saved.currency],
    )
    connection.executemany(
        "UPDATE appraisals SET status = ?, decided_on = ?, version = ? WHERE id = ? AND status = ?",
        [
            (REPLACED, date.today().isoformat(), generate_version(), row_id, OPEN)
            for row_id in {*ids, *(row["id"] for row in rows)} - {saved.id}
        ],
    )


def _find_by_version(connection: Connection, version: str) -> SavedAppraisal | None:
    rows = connection.execute("SELECT * FROM appraisals WHERE version = ?", [version])
    return next(iter(parse_rows("appraisals", rows, _parse_appraisal_row)[0]), None)


def _write_appraisal(connection: Connection, saved: SavedAppraisal) -> SavedAppraisal:
    saved = replace(saved, version=generate_version())
    appraisal = saved.appraisal
    search_terms = [
        appraisal.plate,
        saved.title,
        str(appraisal.vehicle.get(TRIM) or ""),
        saved.author_email.partition("@")[0],
    ]
    derived_columns = {
        "appraisal": to_json(appraisal),
        "plate_key": normalize_identifier(appraisal.plate),
        "search": " ".join(map(normalize_key, search_terms)),
    }
    return replace(saved, id=upsert_row(connection, "appraisals", to_row(saved) | derived_columns))


def _parse_appraisal_row(row: Row) -> SavedAppraisal:
    values = dict(row) | {"appraisal": from_json(row["appraisal"], Appraisal)}
    del values["plate_key"], values["search"]
    saved = from_row(values, SavedAppraisal)
    check_dates(saved.saved_on, saved.priced_on, saved.expires_on, saved.decided_on)
    check_vehicle(saved.appraisal.vehicle)
    check_amounts(saved.estimate, saved.low, saved.high, saved.offer, saved.price_paid)
    check_texts(saved.title, saved.author_email, saved.market_name, saved.confidence, saved.status, saved.currency)
    return saved
