"""The DVSA credentials file and the one-day cache of MOT records. Neither is part of a backup or an export."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE, get_data_directory, write_atomic
from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.mot.records import MotRecord
from leafsim.storage.serialization import from_dict, to_json

# `Credentials` attribute -> stored key. The API URL is never stored.
_CREDENTIAL_KEYS = {
    "client_id": "client_id",
    "client_secret": "client_secret",
    "api_key": "api_key",
    "token_url": "token_url",
}


def get_credentials_path() -> Path:
    """Return the path of the credentials file, which all users of the data directory share."""
    return get_data_directory() / "dvsa" / "credentials.json"


def load_credential_values() -> dict[str, str]:
    """Return the saved values by `Credentials` attribute, or {}. Raise `MotError` if the file is unreadable."""
    try:
        data = json.loads(get_credentials_path().read_bytes())
        return {name: str(data[key]) for name, key in _CREDENTIAL_KEYS.items() if key in data}
    except FileNotFoundError, NotADirectoryError:
        return {}
    except OSError, ValueError, TypeError:
        raise MotError(MotErrorCode.CREDENTIALS_UNREADABLE) from None


def save_credential_values(values: Mapping[str, str]) -> None:
    """Replace the credentials file, with access for its owner only. Raise `MotError` on failure."""
    path = get_credentials_path()
    try:
        _create_private_directories(path.parent)
        path.parent.chmod(PRIVATE_DIRECTORY_MODE)  # protects the file until its own mode is set
        write_atomic(path, json.dumps({_CREDENTIAL_KEYS[name]: value for name, value in values.items()}).encode())
        path.chmod(PRIVATE_FILE_MODE)
    except OSError:
        raise MotError(MotErrorCode.WRITE_FAILED) from None


def delete_credential_values() -> None:
    """Delete the credentials file if it exists. Raise `MotError` on failure."""
    try:
        get_credentials_path().unlink(missing_ok=True)
    except OSError:
        raise MotError(MotErrorCode.WRITE_FAILED) from None


def load_cached_result(identifier: str, today: date) -> MotRecord | MotErrorCode | None:
    """Return today's record or NOT_FOUND for the canonical `identifier`, or None for a missing or corrupt entry."""
    try:
        data = json.loads(_get_cache_path(identifier, today).read_bytes())
        return MotErrorCode.NOT_FOUND if data is None else from_dict(data, MotRecord)
    except OSError, ValueError, KeyError, TypeError:
        return None


def save_cached_record(identifier: str, today: date, record: MotRecord | None) -> None:
    """Cache `record`, or None for "not found". The first write of a day evicts earlier days. Errors are ignored."""
    path = _get_cache_path(identifier, today)
    with suppress(OSError):
        if not path.parent.exists():
            _create_private_directories(path.parent.parent.parent)
            path.parent.mkdir(parents=True, exist_ok=True)
            for directory in path.parent.parent.iterdir():
                if directory.name < path.parent.name:
                    shutil.rmtree(directory, ignore_errors=True)
        path.write_text(to_json(record), encoding="utf-8")


def _get_cache_path(identifier: str, today: date) -> Path:
    # The prefix avoids Windows device names: "COM1" is a valid dateless registration.
    return get_data_directory() / "dvsa" / "cache" / today.isoformat() / f"vehicle-{identifier}.json"


def _create_private_directories(dvsa_directory: Path) -> None:
    for directory in (get_data_directory(), dvsa_directory):
        directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
