"""The typed state of one browser session. No other module uses `st.session_state`.

`SessionState.draft` owns the current appraisal. Widgets and the URL are inputs to it and projections of it, and the
draft store holds a copy from which a new session restores it.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import streamlit as st

from leafsim.cache import Cache
from leafsim.dealer.appraisal import Adjustment
from leafsim.dealer.draft import Draft
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.query_params import MarketFilter, QueryParams
from leafsim.ingest import UploadedFile
from leafsim.services import DemoWorkspace
from leafsim.services.dealer_service import PendingInventoryUpdate
from leafsim.services.job_queue import Job
from leafsim.services.synthetic_dealer import SyntheticWorkspace
from leafsim.services.workspace import SuspendedContext

_STATE_KEY = "session"
_URL_HISTORY_LENGTH = 20  # more than the number of changes by which a browser can lag


class DraftNote(NamedTuple):
    """The text shown above the price of the draft with this token."""

    token: str
    text: str
    is_warning: bool = False


class AdjustmentRows(NamedTuple):
    """The rows shown for one draft. A removed row keeps its index, or a double click would remove the next one."""

    token: str
    adjustments: tuple[Adjustment, ...]


class AcceptedInventory(NamedTuple):
    """An uploaded stock list that has been written to the database."""

    pending_update: PendingInventoryUpdate
    vehicles: list[InventoryItem]
    market_version: str


@dataclass
class UploadState:
    """The files of one uploader and everything derived from them. A new upload replaces the whole object."""

    files: list[UploadedFile] = field(default_factory=list)
    upload_count: int = 0  # in the keys of dependent widgets, which therefore reset with each upload
    uploader_reset_count: int = 0  # in the uploader's key, since only a new key empties it
    cache: Cache = field(default_factory=Cache)
    accepted_inventory: AcceptedInventory | None = None
    stored_choices: dict[str, Any] | None = None  # as last stored with `files`, or None if those are not stored


@dataclass
class UrlState:
    """The query parameters that the server has read or written."""

    current: QueryParams = field(default_factory=list)
    history: deque[QueryParams] = field(default_factory=lambda: deque(maxlen=_URL_HISTORY_LENGTH))  # each sorted
    is_outdated: bool = False  # the draft has changed since the URL was written
    # What each page last synchronised. A URL that differs is new input: a link, a reload or Back.
    market_name: str = ""
    draft_parameters: dict[str, str] = field(default_factory=dict)
    filter_parameters: QueryParams = field(default_factory=list)


@dataclass(slots=True)
class SessionState:
    """Everything that a session keeps between script runs, apart from widget values."""

    market_name: str = ""  # empty until the first run has selected one
    demo_workspace: DemoWorkspace | None = None
    synthetic_workspace: SyntheticWorkspace | None = None  # set during the tour
    context_before_tour: SuspendedContext | None = None
    tour_step: int = 0

    draft: Draft | None = None
    default_draft: Draft | None = None  # the same object as `draft` until the user changes the example car
    draft_note: DraftNote | None = None
    adjustment_rows: AdjustmentRows | None = None
    adjustment_error: str = ""
    link_warnings: list[str] = field(default_factory=list)  # about a link's unusable parts; not yet in `draft_note`
    selected_comparable: tuple[str, int] | None = None  # the draft's token and the comparable's id
    selection_count: int = 0

    market_filter: MarketFilter | None = None
    url: UrlState = field(default_factory=UrlState)
    uploads: defaultdict[str, UploadState] = field(default_factory=lambda: defaultdict(UploadState))
    cache: Cache = field(default_factory=Cache)  # Streamlit's own caches are shared by all sessions

    awaited_job: Job | None = None
    awaited_upload_key: str = ""  # cleared if `awaited_job` succeeds
    finished_job: Job | None = None

    is_phone: bool | None = None  # None until the browser reports its width
    # By widget key, the text that the browser still holds until the value set by the server reaches it.
    overwritten_widget_values: dict[str, str] = field(default_factory=dict)


def get_session_state() -> SessionState:
    """Return the state of the current session, creating it on first use.

    Streamlit stops a superseded script run when it accesses `st.session_state`. After slow work, call this again
    instead of reusing an earlier result, so that such a run cannot overwrite what a newer run has stored.
    """
    state: SessionState | None = st.session_state.get(_STATE_KEY)
    if state is None:
        state = st.session_state[_STATE_KEY] = SessionState()
    return state


def has_widget_value(key: str) -> bool:
    """Return whether the widget with this key has a value."""
    return key in st.session_state


def get_widget_value(key: str, default: Any = None) -> Any:
    """Return the value of the widget with this key, or `default` if it has none."""
    return st.session_state.get(key, default)


def set_widget_value(key: str, value: object) -> None:
    """Set the value of the widget with this key. Call it in a callback, or before the widget is rendered."""
    st.session_state[key] = value


def get_widget_values(key_prefix: str) -> dict[str, Any]:
    """Return the value of every widget whose key starts with `key_prefix`, by the rest of its key."""
    keys = [key for key in map(str, st.session_state) if key.startswith(key_prefix)]
    return {key.removeprefix(key_prefix): st.session_state[key] for key in keys}


def clear_widget_values(key_prefix: str) -> None:
    """Delete the value of every widget whose key starts with `key_prefix`."""
    for key in [key for key in map(str, st.session_state) if key.startswith(key_prefix)]:
        del st.session_state[key]
