"""Backup and restore of the book, markets and preferences, while servers run.

A backup takes only the files that this module lists. Sign-ins, credentials, drafts and the built-in market's cache are
never read or replaced.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import IO, NamedTuple
from zipfile import ZipFile

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE, call_with_retry, get_data_directory
from leafsim.storage import backup_archive, market_repository, migrations, user_files
from leafsim.storage.backup_archive import build_invalid_backup_error
from leafsim.storage.database import DATABASE_FILE, Database
from leafsim.storage.market_directory import MANIFEST_FILE, MarketInfo, read_market_info, verify_checksums

REPLACED_DIRECTORY = "replaced"  # in the data directory: what each restore replaced
_PREFERENCES_GLOB = "preferences/[!.]*.json"
_MARKETS_GLOB = "markets/[!.]*/"


class BackupSummary(NamedTuple):
    """The contents of a backup."""

    has_book: bool
    market_count: int
    preferences_count: int
    skipped_paths: list[str]  # unreadable, and so left out; relative to the data directory


class RestoreSummary(NamedTuple):
    """The outcome of a restore."""

    restored: BackupSummary
    undo_archive: Path  # a backup of what was replaced
    unreadable_directory: Path | None  # the replaced files as they were, if `undo_archive` could not hold them all


def write_backup(file: IO[bytes], user: str | None = None) -> BackupSummary:
    """Write a backup to `file`. With `user`, it holds only that user's preferences.

    Raise `LeafSimError` if the book is unreadable. Unreadable markets and preferences are skipped and reported.
    """
    with _translate_os_errors("The backup was not made"), backup_archive.create_archive(file) as archive:
        with market_repository.acquire_write_lock():
            summary = _add_markets_and_preferences(archive, user)
            database = Database(get_data_directory() / DATABASE_FILE)
            has_book = database.exists()
            if has_book:
                _add_book(archive, database.copy_to)
        backup_archive.write_index(archive, has_all_preferences=user is None)
    return summary._replace(has_book=has_book)


def save_backup(path: Path) -> BackupSummary:
    """Write a backup to `path`, readable by its owner only. A failure leaves any earlier file at `path` unchanged."""
    with _translate_os_errors(f"Cannot write {path}"), _open_atomic(path) as file:
        return write_backup(file)


def restore_backup(file: Path | IO[bytes]) -> RestoreSummary:
    """Replace the book, markets and preferences with those in `file`, after saving the current ones.

    Raise `LeafSimError`, with nothing changed, if the archive is invalid or a write fails.
    """
    data_directory = get_data_directory()
    with _translate_os_errors("Nothing was restored"):
        data_directory.mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
        with TemporaryDirectory(prefix=".restore-", dir=data_directory, ignore_cleanup_errors=True) as name:
            staging_directory = Path(name)
            has_all_preferences = backup_archive.extract_archive(file, staging_directory)
            restored = _verify_staged_files(staging_directory)
            with market_repository.acquire_write_lock():
                return RestoreSummary(restored, *_install_staged_files(staging_directory, has_all_preferences))


def _add_markets_and_preferences(archive: ZipFile, user: str | None) -> BackupSummary:
    """Add the readable markets and preferences to `archive`. The caller holds the markets' write lock."""
    data_directory = get_data_directory()
    market_count, preferences_count, skipped_paths = 0, 0, []
    for info in map(verify_checksums, market_repository.list_markets()):
        if info.error_message:
            skipped_paths.append(info.directory)
            continue
        market_count += 1
        for path in _list_market_files(info):
            archive.write(path, path.relative_to(data_directory))
    for path in sorted(data_directory.glob(_PREFERENCES_GLOB)):
        if user is not None and path != user_files.get_preferences_path(user):
            continue
        try:
            user_files.read_preferences(path)
        except LeafSimError:
            skipped_paths.append(path)
            continue
        preferences_count += 1
        archive.writestr(path.relative_to(data_directory).as_posix(), path.read_bytes())
    skipped_names = [path.relative_to(data_directory).as_posix() for path in skipped_paths]
    return BackupSummary(False, market_count, preferences_count, skipped_names)


def _add_book(archive: ZipFile, copy_to: Callable[[Path], None]) -> None:
    with TemporaryDirectory() as directory:
        snapshot_path = Path(directory) / DATABASE_FILE
        copy_to(snapshot_path)
        archive.write(snapshot_path, DATABASE_FILE)


def _list_market_files(info: MarketInfo) -> list[Path]:
    return [info.directory / MANIFEST_FILE, *(info.directory / info.version / name for name in info.checksums)]


def _verify_staged_files(directory: Path) -> BackupSummary:
    """Return the summary of an extracted backup. Raise `LeafSimError` unless this release can open all of it."""
    market_directories = list(directory.glob(_MARKETS_GLOB))
    for market_directory in market_directories:
        info = read_market_info(market_directory, migrations.upgrade_manifest)
        staged_files = {path for path in market_directory.rglob("*") if path.is_file()}
        # The names are compared first, so that a manifest cannot name a path outside its directory.
        if info.error_message or set(_list_market_files(info)) != staged_files or verify_checksums(info).error_message:
            raise build_invalid_backup_error(f"the market “{info.name}” is corrupt, or is from a newer LeafSim")
    preferences_paths = list(directory.glob(_PREFERENCES_GLOB))
    database = Database(directory / DATABASE_FILE)
    has_book = database.exists()
    try:
        for path in preferences_paths:
            user_files.read_preferences(path)
        database.migrate_and_verify()  # creates an empty book if the backup has none
    except LeafSimError as error:
        if error.code is not ErrorCode.STORED_DATA_UNREADABLE:
            raise
        raise build_invalid_backup_error("its book or settings are corrupt, or are from a newer LeafSim") from error
    return BackupSummary(has_book, len(market_directories), len(preferences_paths), [])


def _install_staged_files(staging_directory: Path, has_all_preferences: bool) -> tuple[Path, Path | None]:
    """Swap in the staged files, and return the `undo_archive` and `unreadable_directory` of `RestoreSummary`.

    The undo archive is on disk before anything moves. The book changes last, in one transaction, and a failure before
    that reverts the moves.
    """
    data_directory = get_data_directory()
    (data_directory / REPLACED_DIRECTORY).mkdir(exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
    prefix = f"{datetime.now():%Y-%m-%d-%H%M%S}-"
    replaced_directory = Path(mkdtemp(prefix=prefix, dir=data_directory / REPLACED_DIRECTORY))
    undo_archive, database = replaced_directory.with_suffix(".zip"), Database(data_directory / DATABASE_FILE)
    incoming_paths = [*staging_directory.glob(_MARKETS_GLOB), *staging_directory.glob(_PREFERENCES_GLOB)]
    outgoing_paths = [info.directory for info in market_repository.list_markets()] + [
        path
        for path in data_directory.glob(_PREFERENCES_GLOB)
        if has_all_preferences or staging_directory / path.relative_to(data_directory) in incoming_paths
    ]
    with ExitStack() as book_lock, ExitStack() as rollback:
        with _open_atomic(undo_archive) as file, backup_archive.create_archive(file) as archive:
            has_unreadable_files = bool(_add_markets_and_preferences(archive, user=None).skipped_paths)
            try:  # locked from this snapshot until it is replaced, so that no commit falls between the two
                locked_book = book_lock.enter_context(database.lock_exclusively())
                _add_book(archive, locked_book.copy_to)
            except LeafSimError as error:
                if error.code is not ErrorCode.STORED_DATA_UNREADABLE:
                    raise
                book_lock.close()
                locked_book, has_unreadable_files = None, True
                outgoing_paths += data_directory.glob(f"{DATABASE_FILE}*")  # its journal would corrupt the new book
                incoming_paths.append(staging_directory / DATABASE_FILE)
            backup_archive.write_index(archive, has_all_preferences=True)
        for path in outgoing_paths:
            _move_revertibly(path, replaced_directory / path.relative_to(data_directory), rollback)
        for path in incoming_paths:
            _move_revertibly(path, data_directory / path.relative_to(staging_directory), rollback)
        if locked_book:
            locked_book.copy_from(staging_directory / DATABASE_FILE)
        rollback.pop_all()
    database.path.chmod(PRIVATE_FILE_MODE)
    if has_unreadable_files:
        return undo_archive, replaced_directory
    shutil.rmtree(replaced_directory, ignore_errors=True)
    return undo_archive, None


def _move_revertibly(source: Path, target: Path, rollback: ExitStack) -> None:
    target.parent.mkdir(exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
    call_with_retry(lambda: source.rename(target))
    rollback.callback(target.rename, source)


@contextmanager
def _open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Yield a private temporary file that replaces `path` if the block succeeds."""
    target = path.resolve()
    with TemporaryDirectory(prefix=".backup-", dir=target.parent) as directory:
        temp_path = Path(directory) / target.name
        temp_path.touch(PRIVATE_FILE_MODE)
        with temp_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        call_with_retry(lambda: temp_path.replace(target))


@contextmanager
def _translate_os_errors(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        location = f" ({error.filename})" if error.filename else ""
        raise LeafSimError(f"{outcome}: {error.strerror or error}{location}.", code=ErrorCode.WRITE_FAILED) from error
