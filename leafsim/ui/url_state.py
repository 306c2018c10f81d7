"""Reading and writing the URL's query parameters, and detecting events sent from an outdated URL."""

from urllib.parse import urlencode

import streamlit as st

from leafsim.dealer import query_params
from leafsim.server import streamlit_compat
from leafsim.ui import widgets
from leafsim.ui.session_state import get_session_state


def get_query_params() -> query_params.QueryParams:
    """Return the current query parameters, ignoring a browser URL that the server has already superseded."""
    browser_parameters = _read_browser_query_params()
    if not browser_parameters:
        return []
    if not _is_superseded_url():
        _record_url(browser_parameters)
    return query_params.repair_query_params(get_session_state().url.current)


def is_stale_event() -> bool:
    """Return whether the browser sent this event before it received the response to the previous one.

    Such an event carries the old URL and widget values, and applying them would undo the previous event.
    """
    return get_session_state().url.is_outdated or _is_superseded_url()


def invalidate_url() -> None:
    """Mark the URL as outdated after a state change, since the run may be interrupted before `write_query_params`."""
    get_session_state().url.is_outdated = True


def write_query_params(parameters: query_params.QueryParams) -> None:
    """Write `parameters` to the URL. Call it last in its container, so that an added script shifts no element."""
    _record_url(parameters)
    get_session_state().url.is_outdated = False
    if not st.query_params:
        # After a page switch, Streamlit would push a second history entry, and Back would need two clicks.
        widgets.run_script(f'history.replaceState({{}}, "", "?{urlencode(parameters)}" + location.hash);')
    elif sorted(_read_browser_query_params()) != sorted(parameters):
        st.query_params.from_dict({name: [value for key, value in parameters if key == name] for name, _ in parameters})


def _read_browser_query_params() -> query_params.QueryParams:
    return [(name, value) for name in st.query_params for value in st.query_params.get_all(name)]


def _is_superseded_url() -> bool:
    """Return whether the browser sent an earlier URL of this session, other than by history navigation."""
    browser_parameters, url = sorted(_read_browser_query_params()), get_session_state().url
    was_replaced = browser_parameters in url.history and browser_parameters != sorted(url.current)
    return was_replaced and not streamlit_compat.is_history_navigation()


def _record_url(parameters: query_params.QueryParams) -> None:
    url = get_session_state().url
    url.current = parameters
    if sorted(parameters) not in url.history:
        url.history.append(sorted(parameters))
