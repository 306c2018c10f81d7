"""Access control for every HTTP request and WebSocket, including those that bypass the pages' own check."""

import logging
import secrets
from http import HTTPStatus

from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from leafsim.ingest.limits import DEMO_LIMITS
from leafsim.server import auth, connections, settings, streamlit_compat
from leafsim.server.http_utils import build_app_path, build_error_page
from leafsim.server.settings import ServerMode, SettingsError
from leafsim.server.streamlit_compat import INTERNAL_ROUTE_PREFIX, MEDIA_ROUTE, UPLOAD_ROUTE

VISITOR_COOKIE = "leafsim_visitor"  # identifies the browser that owns a demo draft
_MULTIPART_OVERHEAD_FACTOR = 1.1  # allows for the multipart/form-data envelope
_logger = logging.getLogger(__name__)


class AccessMiddleware:
    """ASGI middleware that applies the access check of the server's mode."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._last_settings_error = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return

        connection = HTTPConnection(scope)
        rejection = self._check_access(connection)
        if scope["type"] == "http":
            handler = rejection or await self._resolve_handler(Request(scope, receive))
            await handler(scope, receive, send)
        elif rejection or not streamlit_compat.is_origin_allowed(connection.headers):
            await WebSocketClose()(scope, receive, send)
        else:
            await connections.WebSocketSession(scope, receive, send).serve_app(self.app)

    async def _resolve_handler(self, request: Request) -> ASGIApp:
        """Return the modified response for a login route in team mode or a first demo page, or else the app."""
        if settings.get_server_mode() is ServerMode.TEAM:
            if request.scope["path"] == build_app_path(auth.LOGIN_PATH):
                return await auth.handle_login(self.app, request)
            if request.scope["path"] == build_app_path(auth.OAUTH_CALLBACK_PATH):
                return await auth.handle_oauth_callback(self.app, request)
        is_demo_page = settings.get_server_mode() is ServerMode.DEMO and _is_page_request(request)
        if is_demo_page and VISITOR_COOKIE not in request.cookies:
            return self._serve_with_visitor_cookie
        return self.app

    async def _serve_with_visitor_cookie(self, scope: Scope, receive: Receive, send: Send) -> None:
        cookie = f"{VISITOR_COOKIE}={secrets.token_hex(16)}; Path={build_app_path('')}; HttpOnly; SameSite=Lax"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"set-cookie", cookie.encode())]
            await send(message)

        await self.app(scope, receive, send_with_cookie)

    def _check_access(self, request: HTTPConnection) -> Response | None:
        """Return the response that rejects `request`, or None if it may proceed."""
        try:
            check = _ACCESS_CHECKS[settings.load_settings().mode]
            rejection = check(request)
        except SettingsError as error:
            return self._handle_settings_error(str(error))
        self._last_settings_error = ""
        return rejection

    def _handle_settings_error(self, message: str) -> Response:
        """Log `message` and return a 503 page that does not disclose it."""
        if message != self._last_settings_error:  # log each error once, not on every request
            _logger.error("The dashboard is locked. %s", message)
            self._last_settings_error = message
        advice = "There is a mistake in its settings. Tell whoever runs it: the server's log says what to correct."
        return build_error_page(HTTPStatus.SERVICE_UNAVAILABLE, "This dashboard is locked", advice)


def _check_local_request(request: HTTPConnection) -> Response | None:
    """Return a rejection unless the Host header is a loopback name, which defeats DNS rebinding."""
    if settings.is_loopback(_parse_host_header(request.headers.get("host", ""))):
        return None
    advice = "This dashboard answers only at localhost. See docs/hosting.md to share it."
    return PlainTextResponse(advice, HTTPStatus.BAD_REQUEST)


def _check_team_request(request: HTTPConnection) -> Response | None:
    """Return a rejection for an unauthorized upload or download, or else None."""
    path = request.scope["path"]
    is_static_asset = path.startswith(build_app_path("static/"))  # fonts and icons also match MEDIA_ROUTE
    is_private = (UPLOAD_ROUTE in path or MEDIA_ROUTE in path) and not is_static_asset
    if is_private and not auth.is_authorized(auth.parse_claims(request.cookies)):
        return PlainTextResponse("Sign in first.", HTTPStatus.FORBIDDEN)
    return None


def _check_demo_request(request: HTTPConnection) -> Response | None:
    """Return the response for an oversized upload, an evicted session or a full demo, or else None."""
    if request.scope.get("method") == "PUT":
        content_length = request.headers.get("content-length", "")
        if not content_length.isdecimal() or int(content_length) > DEMO_LIMITS.bytes * _MULTIPART_OVERHEAD_FACTOR:
            return PlainTextResponse("The demo takes only small files.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    if request.scope["path"] == build_app_path(connections.SESSION_EVICTED_PATH):
        advice = "The demo was full and this tab was not in use, so its place went to someone else."
        return build_error_page(HTTPStatus.OK, "Your visit has ended", advice, build_app_path(""), "Start again")
    if _is_page_request(request) and connections.is_demo_full():
        advice = "Too many people are using it just now. Try again in a few minutes."
        return build_error_page(HTTPStatus.SERVICE_UNAVAILABLE, "The demo is full", advice)
    return None


_ACCESS_CHECKS = {
    ServerMode.LOCAL: _check_local_request,
    ServerMode.TEAM: _check_team_request,
    ServerMode.DEMO: _check_demo_request,
}


def _is_page_request(request: HTTPConnection) -> bool:
    """Return whether `request` loads a page, as opposed to a download or a health check."""
    path = request.scope["path"]
    return (
        "text/html" in request.headers.get("accept", "")
        and MEDIA_ROUTE not in path
        and INTERNAL_ROUTE_PREFIX not in path
    )


def _parse_host_header(header: str) -> str:
    """Return the host in `header`, without its port."""
    if header.startswith("["):  # an IPv6 address, as in [::1]:8501
        return header[1:].partition("]")[0]
    return header.partition(":")[0]
