"""File upload components: the uploader, table preview, column mapping and ambiguity prompts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from leafsim.errors import AmbiguousInputError, LeafSimError
from leafsim.ingest import ImportOptions, RawTable, UploadedFile, read_tables
from leafsim.ingest.limits import MB
from leafsim.ingest.loader import SUPPORTED_EXTENSIONS, list_worksheet_names
from leafsim.server import streamlit_compat
from leafsim.ui import session, widgets
from leafsim.ui.session_state import (
    UploadState,
    clear_widget_values,
    get_session_state,
    get_widget_value,
    has_widget_value,
    set_widget_value,
)
from leafsim.vehicles.formatting import format_label

_PREVIEW_ROWS = 5
_MAX_PROMPTS = 10
SYNTHETIC_UPLOAD_KEY = "synthetic_files"  # a separate key, so that the tour's example does not replace a real upload


def get_or_compute[T](name: str, cache_key: object, compute: Callable[[], T]) -> T:
    """Return `compute()`, cached until `cache_key` or the upload changes. `name` is "<upload_key>.<step>"."""
    upload_key, _, step = name.partition(".")
    return get_session_state().uploads[upload_key].cache.get_or_compute(step, cache_key, compute)


def render_file_uploader(label: str, upload_key: str) -> list[UploadedFile]:
    """Render the uploader, and return its last files. Unlike the widget's value, they persist across pages."""
    if session.get_workspace().is_synthetic:  # a real upload would be discarded with the synthetic workspace
        st.caption("Remove the demo to drop in your own files.")
        return get_session_state().uploads[upload_key].files if upload_key == SYNTHETIC_UPLOAD_KEY else []
    key = f"{upload_key}_{get_session_state().uploads[upload_key].uploader_reset_count}"

    def handle_upload() -> None:
        store_uploads(upload_key, [UploadedFile(file.name, file.getvalue()) for file in get_widget_value(key)])

    # The upload route enforces only this option, and counts the multipart envelope too.
    server_limit_mb = max(streamlit_compat.get_option("server.maxUploadSize") - 1, 1)
    st.file_uploader(
        label,
        SUPPORTED_EXTENSIONS,
        True,
        key=key,
        on_change=handle_upload,
        max_upload_size=min(session.get_workspace().limits.bytes // MB, server_limit_mb),
    )
    return get_session_state().uploads[upload_key].files


def store_uploads(upload_key: str, files: list[UploadedFile], clear_uploader: bool = False) -> None:
    """Replace the files under `upload_key`, and discard the cache and widget values derived from the old ones."""
    clear_widget_values(f"{upload_key}.")
    uploads = get_session_state().uploads
    uploads[upload_key] = UploadState(
        files, uploads[upload_key].upload_count + 1, uploads[upload_key].uploader_reset_count
    )
    if clear_uploader:
        reset_uploader(upload_key)


def reset_uploader(upload_key: str) -> None:
    """Empty the uploader by changing its key, so that the next upload replaces the files instead of appending."""
    get_session_state().uploads[upload_key].uploader_reset_count += 1


def build_widget_options(upload_key: str, *dependencies: object) -> dict[str, Any]:
    """Return the keyword arguments for a widget that resets when the upload or `dependencies` change."""
    return {
        "key": f"{get_widget_key_prefix(upload_key)}{dependencies}",
        "persist_state": "session",
    }


def get_widget_key_prefix(upload_key: str) -> str:
    """Return the prefix of the keys from `build_widget_options` for the current upload."""
    return f"{upload_key}.{get_session_state().uploads[upload_key].upload_count}."


def load_uploaded_tables(files: list[UploadedFile], upload_key: str, purpose: str) -> list[RawTable]:
    """Return the cached tables of `files`, with a selector for a workbook that has several worksheets.

    Raises LeafSimError if a file is unreadable or exceeds the workspace's limits.
    """
    worksheet_names = get_or_compute(
        f"{upload_key}.names",
        True,
        lambda: list_worksheet_names(files[0], session.get_workspace().limits) if len(files) == 1 else [],
    )
    worksheet_name = None
    if len(worksheet_names) > 1:
        worksheet_name = st.selectbox(
            "Sheet",
            worksheet_names,
            None,
            placeholder="Chosen automatically",
            width=280,
            **build_widget_options(upload_key, "sheet"),
        )
    with st.spinner("Reading…"):
        return get_or_compute(
            f"{upload_key}.sheets",
            [worksheet_name],
            lambda: read_tables(files, worksheet_name, session.get_workspace().limits, purpose),
        )


def render_table_preview(raw_tables: list[RawTable]) -> None:
    """Render the total row count and the first rows of the first table."""
    suffix = f", and {len(raw_tables) - 1} more" if len(raw_tables) > 1 else ""
    row_count = sum(len(raw_table.cells) for raw_table in raw_tables)
    widgets.render_caption(f"{row_count:,} rows in {raw_tables[0].name}{suffix}. The first few:")
    st.dataframe(
        raw_tables[0].cells.head(_PREVIEW_ROWS), hide_index=True, row_height=28, alt="The first rows of your file."
    )


def render_column_mapping(
    raw_tables: list[RawTable], inferred_columns: dict[str, str], fields: Sequence[str], upload_key: str
) -> dict[str, str]:
    """Render a column selector per field, and return the user's overrides as {field: header}.

    Other fields are omitted, so that each file infers its own. Raises LeafSimError if a header is selected twice.
    """
    options = list(
        dict.fromkeys(["", *(header for raw_table in raw_tables for header in raw_table.cells)])
    )  # "" is no column
    column_overrides = {}
    with st.container(horizontal=True):
        for field in fields:
            inferred_header = inferred_columns.get(field, "")
            widget_options = build_widget_options(upload_key, field, inferred_header)
            if not has_widget_value(widget_options["key"]):  # a default index would conflict with a restored value
                set_widget_value(widget_options["key"], inferred_header)
            selected = st.selectbox(
                format_label(field), options, format_func=lambda header: header or "(none)", width=160, **widget_options
            )
            if selected != inferred_header:
                column_overrides[field] = selected
    headers = [header for header in column_overrides.values() if header]
    if len(set(headers)) < len(headers):
        raise LeafSimError("One column is chosen twice. Choose “(none)” for one of the two.")
    return column_overrides


def read_with_prompts[T](
    read: Callable[[ImportOptions], T], options: ImportOptions, upload_key: str, step: str, cache_key: object
) -> T | None:
    """Return `read(options)`, prompting for each AmbiguousInputError, or None while a prompt is unanswered.

    Each attempt is cached under `step` until `options` or `cache_key` change. Raises LeafSimError after _MAX_PROMPTS
    attempts.
    """

    def try_read(read_options: ImportOptions) -> T | AmbiguousInputError:
        try:
            return read(read_options)
        except AmbiguousInputError as ambiguity:
            return ambiguity

    for attempt in range(_MAX_PROMPTS):
        result = get_or_compute(f"{upload_key}.{step} {attempt}", (cache_key, options), partial(try_read, options))
        if not isinstance(result, AmbiguousInputError):
            return result
        updated_options = render_ambiguity_prompt(result, options, upload_key, step)
        if updated_options is None:
            return None
        options = updated_options
    raise LeafSimError("This file cannot be read with these answers. Check them, or save it again as CSV.")


def render_ambiguity_prompt(
    ambiguity: AmbiguousInputError, options: ImportOptions, upload_key: str, step: str
) -> ImportOptions | None:
    """Render the question of `ambiguity`, and return `options` with the answer applied, or None if unanswered."""
    label = widgets.escape_markdown(ambiguity)
    selected = st.radio(
        label,
        list(ambiguity.answers),
        None,
        widgets.escape_markdown,
        horizontal=True,
        **build_widget_options(upload_key, step, label),
    )
    if selected is None:
        return None
    answer: Any = ambiguity.answers[selected]
    return replace(options, **{ambiguity.option_field: answer})
