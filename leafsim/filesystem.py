"""The application and data directories, and atomic file writes."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from glob import escape
from pathlib import Path

from platformdirs import user_data_path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
# app.py, pages/, data/ and the theme are inside the package in a wheel, and in its parent directory in a checkout.
APP_ROOT = _PACKAGE_DIRECTORY / "_app" if (_PACKAGE_DIRECTORY / "_app").is_dir() else _PACKAGE_DIRECTORY.parent

PRIVATE_DIRECTORY_MODE = 0o700
PRIVATE_FILE_MODE = 0o600

_RETRY_DELAYS_SECONDS = (0.02, 0.1, 0.3, 0.6, 1, 2)  # a virus scanner locks a new file for about 1 s
_TEMP_SUFFIX_BYTES = 6


def get_data_directory() -> Path:
    """Return LEAFSIM_HOME, or else the platform's user data directory."""
    return Path(os.environ.get("LEAFSIM_HOME") or user_data_path("leafsim", appauthor=False)).expanduser()


def call_with_retry[T](operation: Callable[[], T], retry_on: tuple[type[OSError], ...] = (PermissionError,)) -> T:
    """Return the result of `operation`, retrying on `retry_on` after each of _RETRY_DELAYS_SECONDS.

    The last attempt's exception propagates. On Windows, a file that another process has open cannot be moved.
    """
    for delay in _RETRY_DELAYS_SECONDS:
        try:
            return operation()
        except retry_on:
            time.sleep(delay)
    return operation()


def write_atomic(path: Path, content: bytes) -> None:
    """Replace `path` atomically, so that a crash leaves the old content or the new.

    Symbolic links and permissions are preserved. Raise `OSError` on failure.
    """
    target = path.resolve()
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        target.write_bytes(content)
        return
    # FileNotFoundError occurs if a concurrent writer of `target` deletes this temporary file as stale.
    call_with_retry(lambda: _replace_via_temp_file(target, content), (PermissionError, FileNotFoundError))
    suffix_pattern = "[0-9a-f]" * 2 * _TEMP_SUFFIX_BYTES
    # Delete the temporary files of killed processes.
    for stale_path in target.parent.glob(f".{escape(target.name)}.{suffix_pattern}"):
        with suppress(OSError):
            stale_path.unlink()


def _replace_via_temp_file(target: Path, content: bytes) -> None:
    temp_path = target.with_name(f".{target.name}.{os.urandom(_TEMP_SUFFIX_BYTES).hex()}")
    try:
        with temp_path.open("wb") as file:
            if target.exists():
                shutil.copymode(target, temp_path)  # before any content is written
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temp_path.replace(target)
    finally:
        with suppress(OSError):
            temp_path.unlink(missing_ok=True)
