"""Each user's current auction list, with the choices made about it, so that a new session can restore both."""

import json
import time
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import PRIVATE_DIRECTORY_MODE, get_data_directory, write_atomic
from leafsim.ingest import UploadedFile
from leafsim.storage.user_files import hash_user

LOT_LIST_TTL_SECONDS = 7 * 24 * 3600  # since the last change
_MANIFEST_FILE = "list.json"


class LotList(NamedTuple):
    """The uploaded files, and the JSON values of the column, damage and search choices by name."""

    files: list[UploadedFile]
    choices: dict[str, Any]


class LotListStore:
    """One user's list: a manifest, and the content of each file under its SHA-256 digest."""

    def __init__(self, user: str = "") -> None:
        self._directory = get_data_directory() / "lots" / hash_user(user)

    def load_list(self) -> LotList | None:
        """Return the stored list, or None if it is missing, unreadable or expired. An expired list is deleted."""
        manifest_path = self._directory / _MANIFEST_FILE
        try:
            if time.time() - manifest_path.stat().st_mtime > LOT_LIST_TTL_SECONDS:
                self.delete_list()
                return None
            manifest = json.loads(manifest_path.read_bytes())
            files = [UploadedFile(name, (self._directory / digest).read_bytes()) for name, digest in manifest["files"]]
            return LotList(files, dict(manifest["choices"]))
        except OSError, ValueError, KeyError, TypeError:
            return None

    def save_list(self, lot_list: LotList) -> None:
        """Replace the stored list. The manifest is written last, so a failure leaves the previous list whole."""
        entries = [(file.name, sha256(file.content).hexdigest()) for file in lot_list.files]
        try:
            self._directory.mkdir(parents=True, exist_ok=True, mode=PRIVATE_DIRECTORY_MODE)
            for file, (_, digest) in zip(lot_list.files, entries, strict=True):
                if not (self._directory / digest).exists():
                    write_atomic(self._directory / digest, file.content)
            manifest = {"files": entries, "choices": lot_list.choices}
            write_atomic(self._directory / _MANIFEST_FILE, json.dumps(manifest).encode())
        except OSError as error:
            raise LeafSimError(
                f"This list will be lost if the page is reloaded: {error.strerror}. Check the data folder.",
                code=ErrorCode.WRITE_FAILED,
            ) from error
        self._delete_files_except({_MANIFEST_FILE, *(digest for _, digest in entries)})

    def delete_list(self) -> None:
        """Delete the stored list, if there is one."""
        self._delete_files_except(set())

    def _delete_files_except(self, retained_names: set[str]) -> None:
        for path in self._directory.glob("[!.]*"):  # a hidden file is another session's unfinished write
            if path.name not in retained_names:
                with suppress(OSError):
                    path.unlink()
