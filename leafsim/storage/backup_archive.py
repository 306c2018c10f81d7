"""The backup's zip format: the names that it may hold, its size limits, and verified extraction."""

import json
import re
import shutil
import zipfile
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from zipfile import ZipFile, ZipInfo

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.limits import MB

BACKUP_FORMAT = 1
INDEX_FILE = "backup.json"
MAX_UNPACKED_BYTES = 4_000 * MB
MAX_MEMBER_COUNT = 20_000
_MAX_COMPRESSION_RATIO = 200  # applies above _SMALL_ARCHIVE_BYTES; a book of near-identical rows reaches about 50
_SMALL_ARCHIVE_BYTES = 50 * MB
_MAX_SETTINGS_FILE_BYTES = 5 * MB  # the index, a market's manifest or a preferences file
_NAME = r"[\w-][\w.-]{0,99}"  # one path component: never hidden, "..", or a drive
_SETTINGS_FILE_PATTERN = re.compile(rf"backup\.json|preferences/{_NAME}\.json|markets/{_NAME}/manifest\.json")
_DATA_FILE_PATTERN = re.compile(rf"book\.sqlite|markets/{_NAME}/{_NAME}/{_NAME}")
# RuntimeError is raised for an encrypted member.
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, KeyError, TypeError)


def create_archive(file: IO[bytes]) -> ZipFile:
    """Return a new archive that writes to `file`."""
    return ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False)


def write_index(archive: ZipFile, has_all_preferences: bool) -> None:
    """Add the index of the members written so far. Raise `LeafSimError` if a restore would refuse their size."""
    index = {
        "format": BACKUP_FORMAT,
        "created": datetime.now(UTC).isoformat(),
        "all_preferences": has_all_preferences,
        "files": archive.namelist(),
    }
    archive.writestr(INDEX_FILE, json.dumps(index, indent=1))
    _check_limits(archive.infolist())


def extract_archive(file: Path | IO[bytes], directory: Path) -> bool:
    """Extract the backup in `file` to `directory`, and return whether it holds every user's preferences.

    Raise `LeafSimError` if it is not a backup, is incomplete or corrupt, has a newer format or exceeds a limit.
    """
    try:
        with ZipFile(file) as archive:
            members = archive.infolist()
            _check_limits(members)
            if INDEX_FILE not in archive.namelist():
                raise build_invalid_backup_error(f"it has no {INDEX_FILE}, so `leafsim backup` did not write it")
            for member in members:
                _check_member(member)
            index = json.loads(archive.read(INDEX_FILE))
            if index["format"] > BACKUP_FORMAT:
                raise build_invalid_backup_error("a newer LeafSim wrote it. Upgrade to restore it")
            if sorted([*index["files"], INDEX_FILE]) != sorted(archive.namelist()):
                raise build_invalid_backup_error(f"its files differ from those that {INDEX_FILE} lists")
            _check_free_space(members, directory)
            archive.extractall(directory)  # reads at most each member's declared size, and verifies its CRC-32
            return index["all_preferences"] is True
    except _CORRUPTION_ERRORS as error:
        raise build_invalid_backup_error("it is not a zip file, or it is corrupt") from error


def build_invalid_backup_error(cause: str) -> LeafSimError:
    """Return the error for an archive that is refused because of `cause`."""
    return LeafSimError(f"This backup cannot be restored: {cause}. Nothing was changed.", code=ErrorCode.INVALID_BACKUP)


def _check_limits(members: list[ZipInfo]) -> None:
    unpacked_bytes = sum(member.file_size for member in members)
    packed_bytes = sum(member.compress_size for member in members)
    max_bytes = min(MAX_UNPACKED_BYTES, max(_SMALL_ARCHIVE_BYTES, _MAX_COMPRESSION_RATIO * packed_bytes))
    if len(members) > MAX_MEMBER_COUNT or unpacked_bytes > max_bytes:
        raise LeafSimError(
            f"The backup has {len(members):,} files of {unpacked_bytes // MB:,} MB unpacked. The limits are "
            f"{MAX_MEMBER_COUNT:,} files, {MAX_UNPACKED_BYTES // MB:,} MB, and {_MAX_COMPRESSION_RATIO} times the "
            "zip's size. Nothing was changed.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _check_member(member: ZipInfo) -> None:
    name = member.filename
    if _SETTINGS_FILE_PATTERN.fullmatch(name):
        if member.file_size > _MAX_SETTINGS_FILE_BYTES:
            raise build_invalid_backup_error(f"{name} exceeds {_MAX_SETTINGS_FILE_BYTES // MB} MB")
    elif not _DATA_FILE_PATTERN.fullmatch(name):
        raise build_invalid_backup_error(f"it has a file that no backup holds, {name[:100]!r}")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others decompress without a bound
        raise build_invalid_backup_error(f"{name} has an unsupported compression method")


def _check_free_space(members: list[ZipInfo], directory: Path) -> None:
    required_bytes = sum(member.file_size for member in members)
    if required_bytes > shutil.disk_usage(directory).free:
        raise LeafSimError(
            f"The backup needs {required_bytes // MB + 1:,} MB of free disk space. Nothing was changed.",
            code=ErrorCode.WRITE_FAILED,
        )
