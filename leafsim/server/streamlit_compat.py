"""The adapter for Streamlit's undocumented API. Every other module uses only the public `st` namespace.

tests/server/test_streamlit_compat.py checks each function against the installed Streamlit. Run it before upgrading.
"""

import asyncio
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from streamlit import auth_util, config, url_util, user_info
from streamlit.delta_generator import DeltaGenerator as Container
from streamlit.errors import StreamlitInvalidLayoutContextError as InvalidLayoutContextError
from streamlit.errors import StreamlitSecretNotFoundError as SecretsParseError
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime import app_session
from streamlit.runtime.scriptrunner_utils import script_run_context
from streamlit.web.server.starlette import starlette_websocket

__all__ = ["Container", "InvalidLayoutContextError", "SecretsParseError"]  # the re-exported types

UPLOAD_ROUTE, MEDIA_ROUTE, INTERNAL_ROUTE_PREFIX = "/_stcore/upload_file", "/media/", "/_stcore/"
OAUTH_CALLBACK_PATH = "oauth2callback"


class WebSocketHandshake(NamedTuple):
    """The subprotocol and the session to resume, as requested by the browser."""

    subprotocol: str | None
    resumed_session_id: str | None


# Configuration


def get_option(name: str) -> Any:
    """Return the value of the configuration option `name`."""
    return config.get_option(name)


def get_option_source(name: str) -> Path:
    """Return the resolved path of the file that sets option `name`. It names no real file if no file sets it."""
    return Path(config.get_where_defined(name)).resolve()


def list_config_files() -> list[Path]:
    """Return every path at which Streamlit looks for config.toml, in increasing priority."""
    return [Path(file) for file in config.get_config_files("config.toml")]


def set_main_script_path(script_path: str) -> None:
    """Make Streamlit read the .streamlit directory beside `script_path`. Call it before any option is read."""
    config._main_script_path = script_path


def is_started_by_streamlit_run() -> bool:
    """Return whether `streamlit run` started this server."""
    return config._server_mode == "starlette-app"


def parse_secrets_file(path: str) -> dict[str, Any]:
    """Return the secrets at `path`, uncached: empty if it is missing. Raise SecretsParseError for invalid TOML."""
    secrets, _was_found = st.secrets._parse_file_path(path)
    return dict(secrets)


def build_url_path(route: str) -> str:
    """Return the absolute URL path of `route` under `server.baseUrlPath`."""
    return url_util.make_url_path(get_option("server.baseUrlPath"), route)


# Authentication


def get_auth_origin() -> str:
    """Return the scheme and host of `[auth] redirect_uri`, or "" if it is not set."""
    return auth_util.get_origin_from_redirect_uri() or ""


def build_login_url() -> str:
    """Return the URL, with a query string, that starts a login with the default provider."""
    return user_info.generate_login_redirect_url("default")


def read_user_claims(cookies: dict[str, str]) -> dict[str, Any]:
    """Return the claims in the user cookie, or an empty dict unless its signature and origin are this server's."""
    payload = starlette_websocket._get_signed_cookie_with_chunks(cookies, starlette_websocket.USER_COOKIE_NAME)
    return starlette_websocket._parse_decoded_user_cookie(payload, get_auth_origin()) if payload else {}


# Sessions


def parse_handshake(headers: Headers) -> WebSocketHandshake:
    """Return the values that the browser sends in the Sec-WebSocket-Protocol header."""
    subprotocol, _xsrf_token, session_id = starlette_websocket._parse_subprotocols(headers)
    return WebSocketHandshake(subprotocol, session_id)


def is_origin_allowed(headers: Headers) -> bool:
    """Return whether Streamlit accepts a WebSocket's Origin header without looking up this machine's IP addresses.

    For any other origin, Streamlit would request the public address from an outside service.
    """
    origin = headers.get("origin")
    if origin is None or not get_option("server.enableCORS"):
        return True
    allowed_urls = ["localhost", "127.0.0.1", *get_option("server.corsAllowedOrigins")]
    if config.is_manually_set("browser.serverAddress"):
        allowed_urls.append(get_option("browser.serverAddress"))
    allowed_hostnames = {url_util.get_hostname(url.strip()) for url in allowed_urls} - {None}
    try:
        return urlsplit(origin).netloc == headers.get("host") or url_util.get_hostname(origin) in allowed_hostnames
    except ValueError:
        return False


def serialize_redirect(url: str) -> bytes:
    """Return the WebSocket payload that makes a browser tab load `url`."""
    return _build_redirect(url).SerializeToString()


def redirect_browser(url: str) -> None:
    """Make the browser tab of the current script run load `url`."""
    script_run_context.enqueue_message(_build_redirect(url))


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward button triggered the current script run."""
    context = script_run_context.get_script_run_ctx()
    return context is not None and context.is_history_navigation


def patch_session_event_loops() -> None:
    """Give each session an event loop that opens no file descriptors.

    A default loop holds three until long after its session ends. The pages run no asynchronous code, so their loop is
    never started and the base class is sufficient.
    """
    patched_asyncio = SimpleNamespace(**vars(asyncio) | {"new_event_loop": asyncio.BaseEventLoop})
    vars(app_session).update(asyncio=patched_asyncio, _close_script_event_loop=asyncio.BaseEventLoop.close)


def _build_redirect(url: str) -> ForwardMsg:
    message = ForwardMsg()
    message.auth_redirect.url = url
    return message
