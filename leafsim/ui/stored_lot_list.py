"""Synchronisation of the Buying page's upload and choices with storage, so that they survive a reload."""

from leafsim.storage.lot_lists import LotList
from leafsim.ui import session, uploads
from leafsim.ui.session_state import get_session_state, get_widget_values, set_widget_value


def restore_lot_list(upload_key: str) -> None:
    """Restore the stored list and its widget values, if this session has had no upload under `upload_key`."""
    store = session.get_workspace().lot_lists
    if store is None or get_session_state().uploads[upload_key].upload_count:
        return
    lot_list = store.load_list()
    if lot_list is None:
        return
    uploads.store_uploads(upload_key, lot_list.files)
    get_session_state().uploads[upload_key].stored_choices = lot_list.choices
    for name, value in lot_list.choices.items():
        set_widget_value(uploads.get_widget_key_prefix(upload_key) + name, value)


def store_lot_list(upload_key: str) -> None:
    """Store the upload and its widget values if either has changed, or delete the list if the user removed it."""
    store, upload = session.get_workspace().lot_lists, get_session_state().uploads[upload_key]
    choices = get_widget_values(uploads.get_widget_key_prefix(upload_key))
    if store is None or not upload.upload_count or choices == upload.stored_choices:
        return
    with session.display_errors():
        if upload.files:
            store.save_list(LotList(upload.files, choices))
        else:
            store.delete_list()
        upload.stored_choices = choices
