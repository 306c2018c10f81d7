"""Who may back up and restore from the dashboard, and the description of a backup."""

import io
from typing import IO

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.services.workspace import Workspace
from leafsim.storage import backup
from leafsim.storage.backup import BackupSummary, RestoreSummary
from leafsim.vehicles.formatting import pluralize


def can_back_up(workspace: Workspace) -> bool:
    """Return whether the user may download a backup. A demo visitor may not, because it holds the host's data."""
    return not workspace.is_demo


def can_restore(workspace: Workspace) -> bool:
    """Return whether the user may restore. A team member may not, because it would replace colleagues' work."""
    return not workspace.is_demo and not workspace.user


def build_backup(workspace: Workspace) -> tuple[bytes, BackupSummary]:
    """Return a backup and its summary. A team member's omits the preferences of colleagues."""
    if not can_back_up(workspace):
        raise LeafSimError("A demo has no backup.", code=ErrorCode.NOT_PERMITTED)
    buffer = io.BytesIO()
    summary = backup.write_backup(buffer, workspace.user or None)
    return buffer.getvalue(), summary


def restore_backup(workspace: Workspace, file: IO[bytes]) -> RestoreSummary:
    """Restore the backup in `file`. Raise `LeafSimError` unless `can_restore(workspace)`."""
    if not can_restore(workspace):
        raise LeafSimError("Only `leafsim restore`, on the server, restores a backup.", code=ErrorCode.NOT_PERMITTED)
    return backup.restore_backup(file)


def describe_contents(summary: BackupSummary) -> str:
    """Return a phrase that counts the contents of a backup."""
    return (
        f"{'the book' if summary.has_book else 'an empty book'}, {pluralize(summary.market_count, 'market')} "
        f"and {pluralize(summary.preferences_count, 'settings file')}"
    )


def describe_skipped_paths(summary: BackupSummary) -> str:
    """Return a sentence that names what the backup left out, or "" if it is complete."""
    return f"Unreadable, and so left out: {', '.join(summary.skipped_paths)}." if summary.skipped_paths else ""


def describe_restore(summary: RestoreSummary) -> str:
    """Return the sentences that say what was restored, and where the replaced data is."""
    text = f"Restored {describe_contents(summary.restored)}. To undo this, restore {summary.undo_archive}"
    if summary.unreadable_directory:
        text += f"\nThe replaced files that could not be read are in {summary.unreadable_directory}"
    return text
