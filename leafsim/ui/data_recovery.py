"""The backup and restore dialogs, and the notices for stored data that cannot be read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

import streamlit as st

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.services import backup_service
from leafsim.storage import user_files
from leafsim.storage.database import CorruptRow
from leafsim.ui import session, sign_in, widgets
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.formatting import pluralize


def render_backup_buttons() -> None:
    """Render the buttons that the user has the right to use. Call inside a horizontal container."""
    help_text = "One file with the book, your markets and your settings."
    if backup_service.can_back_up(session.get_workspace()) and st.button(
        "Back up", help=help_text, icon=":material/backup:"
    ):
        _open_backup_dialog()
    _render_restore_button("restore")


def render_corrupt_row_warning(corrupt_rows: Sequence[CorruptRow]) -> None:
    """Render a warning if any of the page's records could not be read."""
    if corrupt_rows:
        st.warning(
            f"{pluralize(len(corrupt_rows), 'damaged record')} in the book cannot be shown. "
            "**Export my book** lists what is left of each, under “Unreadable rows”."
        )


@contextmanager
def offer_recovery() -> Iterator[None]:
    """Catch an error about unreadable stored data, and display it with the buttons that resolve it."""
    try:
        yield
    except LeafSimError as error:
        if error.code is not ErrorCode.STORED_DATA_UNREADABLE:
            raise
        st.error(widgets.escape_markdown(error))
        with st.container(horizontal=True):
            _render_restore_button("recover")
            if isinstance(error, user_files.CorruptPreferencesError) and st.button(
                "Start again from the default figures", help="The damaged file is kept beside the new one."
            ):
                user_files.quarantine_preferences(session.get_workspace().user)
                st.rerun()


def _render_restore_button(key: str) -> None:
    if backup_service.can_restore(session.get_workspace()) and st.button("Restore", key=key, icon=":material/history:"):
        _open_restore_dialog()


@st.dialog("Back up")
def _open_backup_dialog() -> None:
    if not sign_in.is_user_authorized():  # a dialog reruns without the page's check
        st.rerun()
    with session.display_errors():
        with st.spinner("Copying…"):
            content, summary = backup_service.build_backup(session.get_workspace())
        st.write(f"It holds {backup_service.describe_contents(summary)}, with your costs. Keep it on another disk.")
        if summary.skipped_paths:
            st.warning(widgets.escape_markdown(backup_service.describe_skipped_paths(summary)))
        file_name = f"leafsim-backup-{date.today()}.zip"
        st.download_button(
            "Download the backup", content, file_name, "application/zip", on_click="ignore", type="primary"
        )


@st.dialog("Restore a backup", on_dismiss="rerun")
def _open_restore_dialog() -> None:
    placeholder = st.empty()
    with placeholder.container():
        st.write("This replaces your book, markets and settings. The present ones are first saved in the data folder.")
        file = st.file_uploader("Backup file", "zip")
        is_confirmed = st.button("Restore this backup", type="primary", disabled=file is None)
    if not (is_confirmed and file):
        return
    with session.display_errors():
        with st.spinner("Restoring…"):
            summary = backup_service.restore_backup(session.get_workspace(), file)
        get_session_state().uploads.clear()
        if not session.get_workspace().find_market(get_session_state().market_name):
            session.select_market(None)
        lines = backup_service.describe_restore(summary).splitlines()
        placeholder.success("\n\n".join(map(widgets.escape_markdown, lines)))
