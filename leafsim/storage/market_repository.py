"""The markets in the data directory. A file lock serializes writers, so several processes can share it."""

import errno
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from catboost import CatBoostError
from filelock import FileLock

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, call_with_retry, get_data_directory
from leafsim.markets.built_in import GUIDE_MARKET_NAME, build_guide_market, get_guide_market_version, is_built_in
from leafsim.markets.index_update import apply_latest_index
from leafsim.markets.market_data import MarketData
from leafsim.progress import ProgressCallback, ignore_progress
from leafsim.storage import market_directory, migrations
from leafsim.storage.market_directory import MarketInfo, read_market, verify_checksums, write_market
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.text import tokenize

MAX_NAME_LENGTH = 60
_MAX_SLUG_LENGTH = 24
_TOMBSTONE_FILE = "deleted"
_STAGING_PREFIX = ".draft-"


def list_markets() -> list[MarketInfo]:
    """Return the saved markets, newest first, without the built-in one."""
    paths = sorted(_get_markets_directory().glob("[!.]*"))
    directories = [path for path in paths if path.is_dir() and not (path / _TOMBSTONE_FILE).exists()]
    return sorted(map(_read_info, directories), key=lambda info: info.saved_at, reverse=True)


def find_market(name: str) -> MarketInfo | None:
    """Return the saved market called `name`, or None."""
    return find_by_name(name, list_markets())


def find_dealer_market(markets: Iterable[MarketInfo]) -> MarketInfo | None:
    """Return the one of `markets` that takes the dealer's sales, stock and other sellers' adverts, or None.

    It is the first that is not separate and has sales or only sellers' adverts. One on the guide takes precedence.
    """
    candidates = [
        info
        for info in markets
        if not (info.error_message or info.origin.is_separate or info.origin.is_public)
        and (info.basis.is_guide or info.basis.price_kind == SOLD)
    ]
    return max(candidates, key=lambda info: (info.origin.base_basis or info.basis).is_guide, default=None)


def get_default_market_name(markets: list[MarketInfo]) -> str:
    """Return the name of the dealer's market, else of the first of `markets` that is not separate, else the guide's."""
    others = [info for info in markets if not info.origin.is_separate]
    # An unreadable market may be the dealer's, so a newest one is reported and not skipped.
    default = (
        others[0] if others and others[0].error_message else find_dealer_market(others) or next(iter(others), None)
    )
    return default.name if default else GUIDE_MARKET_NAME


def open_market(name: str | None, progress: ProgressCallback = ignore_progress) -> MarketData:
    """Return the market called `name`, or the default if it is None. A corrupt one raises, and is never skipped."""
    if name is None:
        name = get_default_market_name(list_markets())
    if is_built_in(name) and not find_market(name):
        return open_guide_market(progress)
    return load_market(_require_market(name), progress)


def load_market(info: MarketInfo, progress: ProgressCallback = ignore_progress) -> MarketData:
    """Return the market that `info` describes, verified, migrated and with the latest price index."""
    try:
        return apply_latest_index(_read_or_migrate(verify_checksums(info), progress))
    except LeafSimError:
        latest = _read_info(info.directory)
        if latest.version == info.version:
            raise
        return load_market(latest, progress)  # another writer replaced the version during the read


def open_guide_market(progress: ProgressCallback = ignore_progress) -> MarketData:
    """Return the built-in market. Its directory is a cache, rebuilt if missing, corrupt or outdated."""
    directory = get_data_directory() / GUIDE_MARKET_NAME
    info = verify_checksums(_read_info(directory))
    if not info.error_message and (info.format, info.version) == (
        market_directory.MARKET_FORMAT,
        get_guide_market_version(),
    ):
        with suppress(LeafSimError):
            return read_market(info)
    progress(0.3, "Setting up the UK guide")
    market = build_guide_market()
    with suppress(LeafSimError), acquire_write_lock():  # on a full or read-only disk, serve it from memory
        latest = verify_checksums(_read_info(directory))
        if latest.error_message or latest.version != market.version or latest == info:  # else another process saved it
            write_market(market, directory)
    return market


def check_writable() -> None:
    """Raise `LeafSimError` if the markets directory cannot be written. Call this before a long training run."""
    with _translate_write_errors():
        _get_markets_directory().mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
        with TemporaryFile(dir=_get_markets_directory()):
            pass


def save_market(market: MarketData, expected_version: str | None = None) -> None:
    """Save a new market or, given `expected_version`, replace the stored one if it still has that version."""
    name = validate_market_name(market.name)
    with acquire_write_lock():
        _remove_stale_files()
        if expected_version is None:
            check_name_available(name, list_markets())
            staging_directory = _get_markets_directory() / f"{_STAGING_PREFIX}{market.version}"
            write_market(market, staging_directory)
            directory = staging_directory.with_name(_build_directory_name(name, market.version))
            call_with_retry(lambda: staging_directory.rename(directory))
            return
        existing = _require_market(name)
        if existing.version != expected_version:
            raise LeafSimError(
                f"Someone changed “{name}” meanwhile. Nothing was lost: make your change again.",
                code=ErrorCode.WRITE_CONFLICT,
            )
        write_market(market, existing.directory)


def rename_market(name: str, new_name: str) -> str:
    """Rename a market, and return the normalized `new_name`."""
    new_name = validate_market_name(new_name)
    with acquire_write_lock():
        existing = _require_market(name)
        _check_readable(existing)
        check_name_available(new_name, [info for info in list_markets() if info.directory != existing.directory])
        market_directory.write_market_name(existing.directory, new_name)
    return new_name


def delete_market(name: str) -> None:
    """Delete a market. A tombstone hides it at once, because Windows cannot remove files that are still open."""
    with acquire_write_lock():
        (_require_market(name).directory / _TOMBSTONE_FILE).touch()
        _remove_stale_files()


def validate_market_name(name: str) -> str:
    """Return `name` with its whitespace collapsed. Raise `LeafSimError` if it is invalid or reserved."""
    name = " ".join(name.split())
    has_slashes = "/" in name or "\\" in name
    if not tokenize(name) or len(name) > MAX_NAME_LENGTH or not name.isprintable() or has_slashes:
        raise LeafSimError(
            f"Give the market a name of up to {MAX_NAME_LENGTH} letters, digits and spaces, with no slashes.",
            code=ErrorCode.INVALID_MARKET_NAME,
        )
    if is_built_in(name):
        raise LeafSimError(
            f"“{name}” is the built-in market's name. Choose another.", code=ErrorCode.INVALID_MARKET_NAME
        )
    return name


def find_by_name(name: str, markets: Iterable[MarketInfo]) -> MarketInfo | None:
    """Return the item of `markets` called `name`, ignoring case, or None."""
    return next((info for info in markets if info.name.casefold() == name.strip().casefold()), None)


def check_name_available(name: str, markets: Iterable[MarketInfo]) -> None:
    """Raise `LeafSimError` if one of `markets` is called `name`."""
    if existing := find_by_name(name, markets):
        raise LeafSimError(
            f"There is already a market called “{existing.name}”. Choose another name.",
            "--add or --replace",
            code=ErrorCode.MARKET_EXISTS,
        )


def generate_unique_name(stem: str, markets: list[MarketInfo]) -> str:
    """Return `stem`, with a numeric suffix if one of `markets` already has that name."""
    name, suffix = stem, 1
    while find_by_name(name, markets):
        suffix += 1
        name = f"{stem} {suffix}"
    return name


def _build_directory_name(name: str, version: str) -> str:
    """Return an ASCII slug and a version prefix, so that no user text reaches a path unfiltered."""
    slug = "-".join(tokenize(name)).encode("ascii", "ignore").decode()[:_MAX_SLUG_LENGTH].strip("-")
    return f"{slug or 'market'}-{version[:6]}"


def _read_info(directory: Path) -> MarketInfo:
    return market_directory.read_market_info(directory, migrations.upgrade_manifest)


def _check_readable(info: MarketInfo) -> None:
    if info.error_message:
        raise LeafSimError(info.error_message, code=ErrorCode.STORED_DATA_UNREADABLE)


def _read_or_migrate(info: MarketInfo, progress: ProgressCallback) -> MarketData:
    _check_readable(info)
    if info.format == market_directory.MARKET_FORMAT:
        return read_market(info)
    market = migrations.migrate_market(info, progress)
    with suppress(LeafSimError), acquire_write_lock():  # if the write fails, the next open migrates it again
        if _read_info(info.directory) == info:
            write_market(market, info.directory, info.saved_at)
    latest = _read_info(info.directory)
    # If another process migrated it first, later changes must start from that version.
    return market if latest.version in (market.version, info.version) else load_market(latest, progress)


def _get_markets_directory() -> Path:
    return get_data_directory() / "markets"


def _require_market(name: str) -> MarketInfo:
    markets = list_markets()
    if match := find_by_name(name, markets):
        return match
    names = ", ".join([*(info.name for info in markets if not info.error_message), GUIDE_MARKET_NAME])
    # A market with a corrupt manifest has no readable name, so it may be the one requested.
    errors = "".join(f" {info.error_message}" for info in markets if info.error_message)
    raise LeafSimError(
        f"There is no market called “{name}”. Choose one of: {names}.{errors}", code=ErrorCode.MARKET_NOT_FOUND
    )


@contextmanager
def acquire_write_lock() -> Iterator[None]:
    """Hold the lock that serializes every change to a market, across processes."""
    with _translate_write_errors():
        _get_markets_directory().mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
        with FileLock(_get_markets_directory() / ".lock"):
            yield


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, CatBoostError) as error:
        cause = getattr(error, "strerror", None) or "the write failed"
        remedy = "Free some space"
        if isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EROFS:
            remedy = "Check that it is not read-only or held by another program"
        raise LeafSimError(
            f"Could not write to the data folder: {cause}. Saved markets are unharmed. "
            f"{remedy}, or set LEAFSIM_HOME to another folder.",
            code=ErrorCode.WRITE_FAILED,
        ) from error


def _remove_stale_files() -> None:
    """Remove deleted markets, and the staging directories and incomplete versions left by a crash."""
    for staging_directory in _get_markets_directory().glob(f"{_STAGING_PREFIX}*"):
        shutil.rmtree(staging_directory, ignore_errors=True)
    for tombstone in _get_markets_directory().glob(f"*/{_TOMBSTONE_FILE}"):
        with suppress(OSError):  # the tombstone is removed last, so a partly removed market stays hidden
            for path in set(tombstone.parent.iterdir()) - {tombstone}:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            shutil.rmtree(tombstone.parent)
    for info in list_markets():
        if not info.error_message and (info.directory / info.version).is_dir():
            market_directory.remove_other_versions(info.version, info.directory)
