"""The book's SQLite database. Each change is one transaction, so it is atomic under a crash or a full disk."""

import secrets
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from datetime import date
from functools import partial
from math import isfinite
from pathlib import Path
from sqlite3 import Connection, Row
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from filelock import FileLock

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE
from leafsim.storage.migrations import get_database_format, migrate_database

DATABASE_FILE = "book.sqlite"
_APPLICATION_ID = int.from_bytes(b"LEAF")  # distinguishes the book from other SQLite files
_BUSY_TIMEOUT_SECONDS = 20
_VERSION_BYTES = 8
_MAX_IN_MEMORY_PAGES = 500  # 4 kB each: a few thousand vehicles
_PRIMARY_CODE_MASK = 0xFF  # extracts the primary result code from an extended one
# What parsing a row with corrupt values can raise.
_ROW_ERRORS = (ValueError, TypeError, KeyError, IndexError, AttributeError, LeafSimError)


class CorruptRow(NamedTuple):
    """A stored row that cannot be parsed. It is skipped, and never changed or deleted."""

    table: str
    values: dict[str, Any]


class Database:
    """The book on disk. It uses a rollback journal, not a write-ahead log, so that at rest it is one file."""

    full_message = (
        "The disk is full, so this was not saved. All that was saved before is safe. Free some space, and try again."
    )

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Yield a connection to a consistent snapshot. A book that does not exist reads as empty."""
        with self._translate_errors(), self._open_connection(writable=False) as connection, connection:
            connection.execute("BEGIN")
            if _read_format(connection) < get_database_format():
                connection.rollback()
                connection.execute("BEGIN IMMEDIATE")
                _upgrade_schema(connection)
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Yield a connection that holds the write lock, and commit when the block ends."""
        with self._translate_errors(), self._open_connection(writable=True) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            _upgrade_schema(connection)
            yield connection

    def exists(self) -> bool:
        """Return whether the book's file exists. Unlike `Path.exists`, a broken link counts and a denial raises."""
        try:
            self.path.lstat()
        except FileNotFoundError, NotADirectoryError:
            return False
        return True

    def copy_to(self, path: Path) -> None:
        """Write a verified, consistent copy of the book to `path`, without migrating it."""
        with self._translate_errors(), self._open_connection(writable=False) as connection, connection:
            connection.execute("BEGIN")
            _read_format(connection)  # takes the read lock, for which `Connection.backup` would wait without a timeout
            _copy_and_verify(connection, path)

    @contextmanager
    def lock_exclusively(self) -> Iterator[LockedDatabase]:
        """Yield the book, created if it is missing, under a lock that is held across transactions."""
        with ExitStack() as stack:
            with self._translate_errors():
                connection = stack.enter_context(self._open_connection(writable=True))
                with connection:
                    connection.execute("BEGIN EXCLUSIVE")
                    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
                    _read_format(connection)
            yield LockedDatabase(self, connection)

    def migrate_and_verify(self) -> None:
        """Migrate the book, and raise `LeafSimError` if a page is corrupt or a column is missing."""
        with self.begin_write() as connection, closing(_connect_to_new_book(":memory:")) as new_book:
            _check_integrity(connection)
            if not _list_columns(new_book) <= _list_columns(connection):
                raise _build_corruption_error("damaged")

    def _open_connection(self, writable: bool) -> AbstractContextManager[Connection]:
        if not self.exists():
            if not writable:
                return closing(_connect_to_new_book(":memory:"))
            self._create_file()
        if not self.path.exists():  # SQLite would create the target of a broken link
            raise _build_corruption_error("a link to a missing file")
        connection = _connect(self.path)
        if writable:
            connection.execute("PRAGMA synchronous = EXTRA")  # a commit survives power loss
            connection.execute("PRAGMA fullfsync = ON")  # on macOS too
            connection.execute("PRAGMA secure_delete = ON")
        return closing(connection)

    def _create_file(self) -> None:
        """Create the book atomically, so that an empty file is always a corrupt book and never a new one."""
        directory = self.path.parent
        directory.mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
        with FileLock(directory / ".book.lock"), TemporaryDirectory(prefix=".book-", dir=directory) as temp_directory:
            if self.exists():
                return  # another writer created it first
            temp_path = Path(temp_directory) / DATABASE_FILE
            temp_path.touch(PRIVATE_FILE_MODE)
            _connect_to_new_book(temp_path).close()
            # The journal of a book that was moved aside would be replayed into this one.
            self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
            temp_path.replace(self.path)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"The book cannot be accessed: {error.strerror}. Check the data folder."
            raise LeafSimError(message, code=ErrorCode.WRITE_FAILED) from error
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK:
                case sqlite3.SQLITE_FULL:
                    code, message = ErrorCode.WRITE_FAILED, self.full_message
                case sqlite3.SQLITE_BUSY:
                    code = ErrorCode.WRITE_CONFLICT
                    message = "Another program is holding the book, so nothing was changed. Try again."
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    raise _build_corruption_error("damaged") from error
                case _:
                    code = ErrorCode.STORED_DATA_UNREADABLE
                    message = (
                        f"The book cannot be read ({error}). Check the permissions of {DATABASE_FILE} in the data "
                        "folder, and that its disk has room."
                    )
            raise LeafSimError(message, code=code) from error


class LockedDatabase:
    """The book under an exclusive lock, which blocks every other reader and writer."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self._database, self._connection = database, connection

    def copy_to(self, path: Path) -> None:
        """Write a verified copy of the book to `path`."""
        with self._database._translate_errors():
            _copy_and_verify(self._connection, path)

    def copy_from(self, path: Path) -> None:
        """Replace the whole book with the one at `path`, in one transaction."""
        with self._database._translate_errors(), closing(_connect(path)) as source:
            source.backup(self._connection)


class InMemoryDatabase(Database):
    """The book of one demo session, discarded with the session."""

    full_message = "The demo's book is full, so this was not saved. Use a shorter list, or delete some appraisals."

    def __init__(self) -> None:
        super().__init__(Path("memory"))
        self._connection = _connect_to_new_book(":memory:")
        self._connection.execute(f"PRAGMA max_page_count = {_MAX_IN_MEMORY_PAGES}")
        self._lock = threading.Lock()
        weakref.finalize(self, self._connection.close)

    @contextmanager
    def _open_connection(self, writable: bool) -> Iterator[Connection]:
        with self._lock:
            yield self._connection


def generate_version() -> str:
    """Return a random row version for optimistic locking."""
    return secrets.token_hex(_VERSION_BYTES)


def upsert_row(connection: Connection, table: str, row: dict[str, Any]) -> int:
    """Insert or replace `row`, and return its id. `table` and the column names must not come from user input."""
    placeholders = ", ".join(f":{column}" for column in row)
    cursor = connection.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({placeholders})", row)
    assert cursor.lastrowid
    return cursor.lastrowid


def parse_rows[T](table: str, rows: Iterable[Row], parse_row: Callable[[Row], T]) -> tuple[list[T], list[CorruptRow]]:
    """Return the parsed `rows` of `table`, and those that `parse_row` rejects, so that one cannot hide the rest."""
    parsed, corrupt_rows = [], []
    for row in rows:
        try:
            parsed.append(parse_row(row))
        except _ROW_ERRORS:
            corrupt_rows.append(CorruptRow(table, dict(row)))
    return parsed, corrupt_rows


def check_dates(*values: str | None) -> None:
    """Raise `ValueError` or `TypeError` unless each of `values` is None or an ISO date."""
    for value in values:
        if value is not None:
            date.fromisoformat(value)


def check_amounts(*values: float | None) -> None:
    """Raise `ValueError` or `TypeError` unless each of `values` is None or a finite number."""
    for value in values:
        if value is not None and not isfinite(value):
            raise ValueError(f"{value} is not finite")


def check_texts(*values: str | None) -> None:
    """Raise `TypeError` unless each of `values` is None or a string."""
    for value in values:
        if value is not None and not isinstance(value, str):
            raise TypeError(f"expected text, not {type(value).__name__}")


def check_vehicle(vehicle: dict[str, Any]) -> None:
    """Raise `TypeError` or `AttributeError` unless `vehicle` is a mapping of scalars."""
    for name, value in vehicle.items():
        if isinstance(value, list | dict):
            raise TypeError(f"{name} is not a scalar")


def read_setting(connection: Connection, name: str) -> str:
    """Return the value of a setting, or "" if it is unset."""
    row = connection.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row["value"] if row else ""


def write_setting(connection: Connection, name: str, value: str) -> None:
    """Insert or replace a setting."""
    upsert_row(connection, "settings", {"name": name, "value": value})


def build_conflict_error(subject: str) -> LeafSimError:
    """Return the error for a write that started from a stale version of `subject`."""
    return LeafSimError(
        f"{subject} was changed by someone else just now, so yours was not saved. Look, and try again.",
        code=ErrorCode.WRITE_CONFLICT,
    )


def _build_corruption_error(condition: str) -> LeafSimError:
    return LeafSimError(
        f"The book, {DATABASE_FILE} in the data folder, is {condition}. Restore a backup, or move the file aside to "
        "start a new book.",
        code=ErrorCode.STORED_DATA_UNREADABLE,
    )


def _copy_and_verify(source: Connection, path: Path) -> None:
    with closing(_connect(path)) as copy:
        source.backup(copy)
        _check_integrity(copy)


def _check_integrity(connection: Connection) -> None:
    if connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise _build_corruption_error("damaged")


def _list_columns(connection: Connection) -> set[tuple[str, str]]:
    """Return the (table, column) pairs of the schema."""
    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    return set(map(tuple, connection.execute(query)))


def _connect_to_new_book(path: Path | str) -> Connection:
    """Return a connection to a new book with the current schema, created at `path`."""
    connection = _connect(path)
    try:
        with connection:
            connection.execute("BEGIN")
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            migrate_database(connection, 0)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _connect(path: Path | str) -> Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    connection.text_factory = partial(str, errors="replace")  # by default, one invalid byte fails the whole query
    return connection


def _read_format(connection: Connection) -> int:
    """Return the stored format. Raise `LeafSimError` for an empty, foreign or newer database."""
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise _build_corruption_error("empty")  # a new book has its tables before it has its name
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise LeafSimError(
            "The book's file in the data folder is another program's. Move it aside.",
            code=ErrorCode.STORED_DATA_UNREADABLE,
        )
    stored_format = connection.execute("PRAGMA user_version").fetchone()[0]
    if stored_format > get_database_format():
        raise LeafSimError(
            "The book was written by a newer LeafSim, and has been left as it is. Upgrade to open it.",
            code=ErrorCode.STORED_DATA_UNREADABLE,
        )
    return stored_format


def _upgrade_schema(connection: Connection) -> None:
    migrate_database(connection, _read_format(connection))
