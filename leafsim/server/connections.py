"""WebSocket sessions, one for each browser tab: the demo's session limit, and revocation of access.

Widget callbacks and fragments bypass the pages' authorization check, so access is checked here: before each incoming
message, and every _ACCESS_CHECK_INTERVAL_SECONDS while the tab is idle.
"""

import asyncio
import time

from starlette.requests import HTTPConnection
from starlette.status import WS_1000_NORMAL_CLOSURE
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from leafsim.server import auth, settings, streamlit_compat
from leafsim.server.http_utils import build_app_path
from leafsim.server.settings import ServerMode, SettingsError

SESSION_EVICTED_PATH = "visit-ended"  # the page shown to an idle session evicted from a full demo
_RELOAD_URL = ""  # the empty relative URL resolves to the current page
_LIFECYCLE_MESSAGE_TYPES = ("websocket.connect", "websocket.disconnect")
_ACCESS_CHECK_INTERVAL_SECONDS = 2
_IDLE_TIMEOUT_SECONDS = 10 * 60  # without it, abandoned tabs would fill the demo permanently
_open_sessions: set[WebSocketSession] = set()


def is_demo_full() -> bool:
    """Return whether the server is in demo mode and has `max_demo_sessions` open sessions."""
    return (
        settings.get_server_mode() is ServerMode.DEMO
        and len(_open_sessions) >= settings.load_settings().max_demo_sessions
    )


class WebSocketSession:
    """An ASGI WebSocket connection that is redirected and closed when it loses access."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._connection = HTTPConnection(scope)
        self._receive, self._send = receive, send
        self._claims = (
            auth.parse_claims(self._connection.cookies) if settings.get_server_mode() is ServerMode.TEAM else {}
        )
        self._was_authorized = self._is_authorized()
        self._last_activity_time = time.monotonic()

    async def serve_app(self, app: ASGIApp) -> None:
        """Run `app` on this connection, or make the tab reload if the connection is refused."""
        subprotocol, resumed_session_id = streamlit_compat.parse_handshake(self._connection.headers)
        # A reconnecting tab asks to resume its session, whose widget callbacks would still run.
        if is_demo_full() or (resumed_session_id and not self._was_authorized):
            await WebSocket(self._connection.scope, self._receive, self._send).accept(subprotocol)
            await self._send_redirect(_RELOAD_URL)
            return
        _open_sessions.add(self)
        try:
            await app(self._connection.scope, self._receive_with_access_check, self._send)
        finally:
            _open_sessions.discard(self)

    async def _receive_with_access_check(self) -> Message:
        """Return the next ASGI message, or a disconnect message once the session has lost access."""
        receive_task = asyncio.ensure_future(self._receive())
        try:
            while True:
                await asyncio.wait([receive_task], timeout=_ACCESS_CHECK_INTERVAL_SECONDS)
                if receive_task.done():
                    self._last_activity_time = time.monotonic()
                    if receive_task.result()["type"] in _LIFECYCLE_MESSAGE_TYPES:
                        return receive_task.result()
                redirect_url = self._get_redirect_url()
                if redirect_url is not None:
                    await self._send_redirect(redirect_url)
                    return {"type": "websocket.disconnect", "code": WS_1000_NORMAL_CLOSURE}
                if receive_task.done():
                    return receive_task.result()
        finally:
            receive_task.cancel()

    def _get_redirect_url(self) -> str | None:
        """Return the URL to redirect this tab to, or None if the session may continue."""
        try:
            if is_demo_full() and time.monotonic() - self._last_activity_time > _IDLE_TIMEOUT_SECONDS:
                return build_app_path(SESSION_EVICTED_PATH)
        except SettingsError:
            return _RELOAD_URL
        if self._is_authorized():
            self._was_authorized = True
            return None
        # A session that was never authorized renders only the login page, so it stays open.
        return _RELOAD_URL if self._was_authorized else None

    def _is_authorized(self) -> bool:
        try:
            return settings.load_settings().mode is not ServerMode.TEAM or auth.is_authorized(self._claims)
        except SettingsError:
            return False

    async def _send_redirect(self, url: str) -> None:
        await self._send({"type": "websocket.send", "bytes": streamlit_compat.serialize_redirect(url)})
