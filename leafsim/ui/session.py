"""The workspace and selected market of the current session."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import streamlit as st

from leafsim import server
from leafsim.dealer import query_params
from leafsim.errors import LeafSimError
from leafsim.filesystem import get_data_directory
from leafsim.markets import Market, built_in
from leafsim.server.middleware import VISITOR_COOKIE
from leafsim.services import DemoWorkspace, Workspace, synthetic_dealer
from leafsim.services.synthetic_dealer import SyntheticWorkspace
from leafsim.services.workspace import SuspendedContext
from leafsim.ui import sign_in, url_state, widgets
from leafsim.ui.session_state import get_session_state


def get_workspace() -> Workspace:
    """Return the synthetic workspace during the tour, or else the user's workspace."""
    return get_session_state().synthetic_workspace or _get_user_workspace()


def _get_user_workspace() -> Workspace:
    if server.get_server_mode() is not server.ServerMode.DEMO:
        return _get_cached_workspace(sign_in.get_user_email().casefold(), get_data_directory())
    state = get_session_state()
    if state.demo_workspace is None:
        state.demo_workspace = DemoWorkspace(_get_draft_owner())
    return state.demo_workspace


def _get_draft_owner() -> str:
    """Return the user's email address or, in the public demo, an ID of the browser that a copied URL does not carry."""
    if server.get_server_mode() is not server.ServerMode.DEMO:
        return sign_in.get_user_email().casefold()
    return st.context.cookies.get(VISITOR_COOKIE) or uuid4().hex


@cache
def _get_cached_workspace(user: str, data_directory: Path) -> Workspace:
    """Return the workspace shared by all sessions of `user`, so that each displays the running job.

    `data_directory` is only part of the cache key.
    """
    return Workspace(user)


def update_preferences(**changes: Any) -> None:
    """Save `changes` to the user's preferences, and display any error."""
    with display_errors():
        get_workspace().update_preferences(**changes)


def get_selected_market_name() -> str:
    """Return the market name from a changed URL, else the session, else the workspace's default."""
    state = get_session_state()
    requested_name = dict(url_state.get_query_params()).get(query_params.MARKET_PARAM)
    if requested_name and requested_name != state.url.market_name:
        select_market(get_workspace().canonicalize_market_name(requested_name))
        # Otherwise, if the market cannot be opened and the URL is not rewritten, it would override each later choice.
        get_session_state().url.market_name = requested_name
    elif not state.market_name:
        select_market(None)
    return state.market_name


def replace_missing_market() -> None:
    """Select the default market, and queue a warning, if the selected market does not exist."""
    name, workspace = get_selected_market_name(), get_workspace()
    if built_in.is_built_in(name) or workspace.find_market(name):
        return
    default_title = built_in.get_market_title(workspace.get_default_market_name())
    warning = f"There is no market called “{name[:80]}”, so this price is from “{default_title}”."
    get_session_state().link_warnings.append(warning)
    select_market(None)


def write_page_url(parameters: query_params.QueryParams) -> None:
    """Write the selected market and `parameters` to the URL. Call it last in its container; it may add an element."""
    state = get_session_state()
    state.url.market_name = state.market_name
    url_state.write_query_params([(query_params.MARKET_PARAM, state.market_name), *parameters])


def select_market(name: str | None) -> None:
    """Select the market `name`, or the default for None.

    Selecting the synthetic dealer enters the synthetic workspace, and selecting any other market closes it.
    """
    is_synthetic = name == synthetic_dealer.SYNTHETIC_DEALER_NAME and not _get_user_workspace().find_market(
        synthetic_dealer.SYNTHETIC_DEALER_NAME
    )
    is_in_tour = get_session_state().synthetic_workspace is not None
    if is_synthetic and not is_in_tour:
        _enter_synthetic_workspace(SyntheticWorkspace(_get_draft_owner()))
    elif is_in_tour and not is_synthetic:
        close_synthetic_workspace()
    get_session_state().market_name = name or get_workspace().get_default_market_name()


def _enter_synthetic_workspace(synthetic_workspace: SyntheticWorkspace) -> None:
    """Suspend the current market, appraisal and filter, and switch to `synthetic_workspace`."""
    user_workspace, state = _get_user_workspace(), get_session_state()
    if state.market_name or state.draft:  # after a reload the session is new, and the earlier context still applies
        user_workspace.context_before_tour = SuspendedContext(
            state.market_name, state.draft, state.default_draft, state.market_filter
        )
    state.context_before_tour = user_workspace.context_before_tour
    state.synthetic_workspace, state.market_name = synthetic_workspace, synthetic_dealer.SYNTHETIC_DEALER_NAME
    state.draft = state.default_draft = state.market_filter = None


def close_synthetic_workspace() -> None:
    """Close the synthetic workspace, and restore the suspended market, draft and filter."""
    state = get_session_state()
    context = state.context_before_tour or SuspendedContext()
    state.synthetic_workspace = state.context_before_tour = None
    state.market_name, state.draft, state.default_draft, state.market_filter = context
    if not (built_in.is_built_in(state.market_name) or get_workspace().find_market(state.market_name)):
        get_session_state().market_name = get_workspace().get_default_market_name()


def open_market(name: str | None = None) -> Market:
    """Return the market `name` (default: the selected one) with a progress bar. Raises LeafSimError if unreadable."""
    with widgets.render_progress_bar() as progress:
        return get_workspace().open_market(name or get_session_state().market_name, progress)


@contextmanager
def display_errors() -> Iterator[None]:
    """Catch a LeafSimError raised in the block, and display it with `st.error`."""
    try:
        yield
    except LeafSimError as error:
        st.error(widgets.escape_markdown(error))
