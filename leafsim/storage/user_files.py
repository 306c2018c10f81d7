"""Each user's preferences and draft appraisals. `user` is a signed-in email address, or "" in local mode."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NoReturn

from leafsim.cache import Cache
from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal import MAX_AMOUNT
from leafsim.dealer.draft import TOKEN_BYTES, Draft
from leafsim.dealer.preferences import Preferences
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, get_data_directory, write_atomic
from leafsim.storage.serialization import UnknownKeyError, from_dict, from_json, to_json

_TOKEN_PATTERN = re.compile(rf"[0-9a-f]{{{2 * TOKEN_BYTES}}}")
_DRAFT_TTL_SECONDS = 30 * 24 * 3600  # since the last change
_MAX_IN_MEMORY_DRAFTS = 5_000


class CorruptPreferencesError(LeafSimError):
    """A preferences file exists but cannot be read. Falling back to the defaults would silently change every offer."""


def load_preferences(user: str = "") -> Preferences:
    """Return the user's preferences, or the defaults if none were saved. See `read_preferences`."""
    return read_preferences(get_preferences_path(user))


def read_preferences(path: Path) -> Preferences:
    """Return the preferences in `path`, or the defaults if it is missing. Raise `CorruptPreferencesError` otherwise."""
    try:
        data = json.loads(path.read_bytes(), parse_constant=_reject_constant)
        if not data or not isinstance(data, dict):
            raise ValueError("it holds no settings")
        preferences = from_dict(data, Preferences)
        _check_preferences(preferences, Preferences())
    except FileNotFoundError, NotADirectoryError:
        return Preferences()
    except (OSError, ValueError, TypeError, AttributeError, KeyError, OverflowError) as error:
        cause = f"{error}; a newer LeafSim may have written it" if isinstance(error, UnknownKeyError) else "damaged"
        raise CorruptPreferencesError(
            f"Your usual figures cannot be read from preferences/{path.name} in the data folder "
            f"({getattr(error, 'strerror', None) or cause}), so no offer can be worked out. "
            "Restore a backup, or correct or delete that file.",
            code=ErrorCode.STORED_DATA_UNREADABLE,
        ) from error
    return preferences


def quarantine_preferences(user: str = "") -> None:
    """Rename the user's preferences file if it is corrupt, so that the defaults apply and its contents survive."""
    path = get_preferences_path(user)
    try:
        read_preferences(path)
    except CorruptPreferencesError:
        with _translate_write_errors():
            path.rename(path.with_suffix(f".damaged-{time.time_ns()}"))


def save_preferences(preferences: Preferences, user: str = "") -> None:
    """Replace the user's preferences atomically."""
    with _translate_write_errors():
        _write_json(get_preferences_path(user), preferences)


def get_preferences_path(user: str) -> Path:
    """Return the path of the user's preferences file."""
    return get_data_directory() / "preferences" / f"{hash_user(user)}.json"


class FileDraftStore:
    """One user's drafts, shared by all servers that use the data directory."""

    def __init__(self, user: str = "") -> None:
        self._directory = get_data_directory() / "drafts" / hash_user(user)

    def load_draft(self, token: str) -> Draft | None:
        """Return the draft with `token`, or None if it is missing or unreadable."""
        if not _TOKEN_PATTERN.fullmatch(token):
            return None
        try:
            return from_json((self._directory / token).read_bytes(), Draft)
        except OSError, ValueError, KeyError, TypeError:
            return None

    def save_draft(self, draft: Draft) -> None:
        """Store `draft`, unless it is new and the URL already encodes all of it."""
        path = self._directory / draft.token
        is_new = not path.exists()
        if is_new and not (draft.appraisal.has_user_inputs or draft.previous_appraisal or draft.saved_version):
            return
        try:
            _write_json(path, draft)
        except OSError as error:
            raise LeafSimError(
                f"Your adjustments will be lost if this page is reloaded: {error.strerror}. Check the data folder.",
                code=ErrorCode.WRITE_FAILED,
            ) from error
        if is_new:
            self._remove_expired_drafts()

    def _remove_expired_drafts(self) -> None:
        for path in self._directory.iterdir():
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _DRAFT_TTL_SECONDS:
                    path.unlink()


class InMemoryDraftStore:
    """One owner's demo drafts, which outlive a session but are never written to disk."""

    _drafts = Cache(max_size=_MAX_IN_MEMORY_DRAFTS)  # of all owners

    def __init__(self, owner: str = "") -> None:
        self._owner = owner

    def load_draft(self, token: str) -> Draft | None:
        """Return the draft with `token`, or None."""
        return self._drafts.get((self._owner, token))

    def save_draft(self, draft: Draft) -> None:
        """Store `draft`, evicting the least recently used one if the store is full."""
        self._drafts.put((self._owner, draft.token), draft)


def _write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
    write_atomic(path, to_json(value).encode())


def hash_user(user: str) -> str:
    """Return a file name for `user` that does not reveal the email address."""
    return sha256(user.casefold().encode()).hexdigest()[:24] if user else "local"


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a finite number")


def _check_preferences(settings: Any, defaults: Any) -> None:
    """Raise `ValueError` if an amount is negative, or a tuple of amounts lacks an entry that `defaults` has."""
    for name, value in vars(settings).items():
        default = getattr(defaults, name)
        if isinstance(value, AmountRule):
            if not all(0 <= number <= MAX_AMOUNT for band in value.bands for number in vars(band).values()):
                raise ValueError(f"{name} is out of range: {value}")
        elif is_dataclass(value) and is_dataclass(default):
            _check_preferences(value, default)
        elif isinstance(default, tuple):
            if len(value) != len(default):
                raise ValueError(f"{name} has {len(value)} entries, not {len(default)}")
        elif isinstance(value, float | int) and not 0 <= value <= MAX_AMOUNT:
            raise ValueError(f"{name} is out of range: {value}")


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LeafSimError(
            f"Your figures could not be remembered: {error.strerror}. Check the data folder.",
            code=ErrorCode.WRITE_FAILED,
        ) from error
