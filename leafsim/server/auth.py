"""OpenID Connect login, the allow list and server-side login sessions.

Streamlit runs the login flow with Google or Microsoft. Its login and callback responses are modified here to record the
login session, to redirect to the URL that the user first requested, and to report failures.

Streamlit's cookie lasts 30 days and cannot be revoked, so it is valid only while the data directory has a matching
session file: the empty file `sign-ins/<email hash>/<session hash>`, whose mtime is the login time. Servers that share
the directory share the sessions.
"""

import hashlib
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.cookies import SimpleCookie
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.datastructures import URL, QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message

from leafsim.filesystem import get_data_directory
from leafsim.server import microsoft, settings, streamlit_compat
from leafsim.server.http_utils import build_app_path, build_error_page
from leafsim.server.streamlit_compat import OAUTH_CALLBACK_PATH

Claims = Mapping[str, Any]  # the ID token's claims, as in `st.user`
_SECONDS_PER_HOUR = 3600

LOGIN_PATH = "auth/login"
_RETURN_URL_COOKIE_PREFIX = "leafsim_link_"  # followed by the OAuth `state`, so that each tab has its own cookie
_RETURN_URL_TTL_SECONDS = 30 * 60  # allows for a slow two-factor login
_MAX_RETURN_URL_LENGTH = 3000  # a browser drops a cookie over 4,096 bytes
_logger = logging.getLogger(__name__)


def parse_claims(cookies: dict[str, str]) -> Claims:
    """Return the claims in `cookies`, or an empty mapping unless this server signed them."""
    return streamlit_compat.read_user_claims(cookies)


def is_authorized(claims: Claims) -> bool:
    """Return whether the user is on the allow list and has an unexpired login session."""
    return is_on_allow_list(claims) and _is_session_active(_get_session_path(claims))


def is_on_allow_list(claims: Claims) -> bool:
    """Return whether `claims` has a provider-verified email address that matches the allow list."""
    email = _get_email(claims)
    domain = email.partition("@")[2]
    if not (claims.get("is_logged_in") and domain):
        return False

    server_settings = settings.load_settings()
    allow_list, tenant = server_settings.allow_list, server_settings.microsoft_tenant
    # A personal account can use a work address and outlive the employment, so it never matches a domain.
    if tenant:
        is_verified = _parse_boolean_claim(claims.get("xms_edov")) and microsoft.is_from_tenant(claims, tenant)
        is_work_account = not microsoft.is_personal_guest(claims)
    else:
        is_verified = _parse_boolean_claim(claims.get("email_verified"))
        is_work_account = str(claims.get("hd")).lower() == domain
    return is_verified and (email in allow_list or (is_work_account and domain in allow_list))


def create_login_session(claims: Claims) -> None:
    """Create the session file for an allowed user, and delete that user's expired ones. Raise OSError on failure."""
    if not is_on_allow_list(claims):
        return  # otherwise any account at the provider could fill the disk
    session_path = _get_session_path(claims)
    get_data_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    session_path.parent.mkdir(parents=True, exist_ok=True)
    for existing_path in session_path.parent.iterdir():
        if not _is_session_active(existing_path):
            existing_path.unlink(missing_ok=True)
    session_path.touch()


def delete_login_sessions(claims: Claims) -> None:
    """Delete all of the user's login sessions, for every browser and server."""
    with suppress(FileNotFoundError):
        for session_path in _get_session_path(claims).parent.iterdir():
            session_path.unlink(missing_ok=True)


def build_login_url(return_url: str) -> str:
    """Return the URL that starts a login. `return_url` is the path and query to redirect to afterwards."""
    return f"{streamlit_compat.build_login_url()}&{urlencode({'link': return_url})}"


async def handle_login(app: ASGIApp, request: Request) -> Response:
    """Return the redirect to the provider, with a cookie that stores the return URL, or an error page."""
    return_url = request.query_params.get("link", "")
    response = await _collect_response(app, request)
    if response.status_code >= HTTPStatus.BAD_REQUEST:
        return build_error_page(
            HTTPStatus.BAD_GATEWAY,
            "The sign-in service is not answering",
            "Try again in a minute. If it keeps happening, tell whoever runs this dashboard.",
            _build_same_origin_url(return_url),
        )
    state = QueryParams(URL(response.headers["location"]).query).get("state")
    encoded_url = quote(return_url, safe="")
    if state and len(encoded_url) <= _MAX_RETURN_URL_LENGTH:
        response.set_cookie(
            _RETURN_URL_COOKIE_PREFIX + state,
            encoded_url,
            _RETURN_URL_TTL_SECONDS,
            path=build_app_path(OAUTH_CALLBACK_PATH),
            httponly=True,
        )
    return response


async def handle_oauth_callback(app: ASGIApp, request: Request) -> Response:
    """Record the login session and return a redirect to the return URL, or return an error page."""
    response = await _collect_response(app, request)
    if not request.query_params:
        return response  # the provider also redirects here after logout

    cookie_name = _find_return_url_cookie(request)
    return_url = _build_same_origin_url(unquote(request.cookies.get(cookie_name, "")))
    error_page = _finish_login(request, response, return_url)
    if error_page:
        return error_page
    response.headers["location"] = return_url
    if cookie_name in request.cookies:
        response.delete_cookie(cookie_name, path=build_app_path(OAUTH_CALLBACK_PATH))
    return response


def _get_session_path(claims: Claims) -> Path:
    session_key = f"{claims.get('nonce')} {claims.get('iat')}"  # the nonce is unique to each login
    return get_data_directory() / "sign-ins" / _hash_to_file_name(_get_email(claims)) / _hash_to_file_name(session_key)


def _is_session_active(session_path: Path) -> bool:
    try:
        age_seconds = time.time() - session_path.stat().st_mtime
    except OSError:
        return False
    return age_seconds < settings.load_settings().sign_in_hours * _SECONDS_PER_HOUR


def _get_email(claims: Claims) -> str:
    return str(claims.get("email") or "").lower()


def _parse_boolean_claim(claim: object) -> bool:
    return str(claim).lower() in ("true", "1")  # providers send it as a boolean, a number or text


def _hash_to_file_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _finish_login(request: Request, response: Response, return_url: str) -> Response | None:
    """Record the login session that `response` sets. Return None on success, or else an error page."""
    claims = parse_claims(_parse_response_cookies(response))
    if claims:
        try:
            create_login_session(claims)
        except OSError as error:
            _logger.error("A sign-in could not be recorded: %s", error)
            advice = "The dashboard cannot write to its data folder. Tell whoever runs it."
            return build_error_page(HTTPStatus.INTERNAL_SERVER_ERROR, "You could not be signed in", advice, return_url)
        return None
    if "error" in request.query_params:
        advice = "It was cancelled, or your account may not use this dashboard. Try again, or ask whoever runs it."
        return build_error_page(HTTPStatus.FORBIDDEN, "The sign-in was refused", advice, return_url)
    if is_authorized(parse_claims(request.cookies)):
        return None  # an authorized user replayed the callback with the Back button
    advice = (
        "It took too long, or the sign-in service did not confirm it. "
        "If it keeps happening, tell whoever runs this dashboard."
    )
    return build_error_page(HTTPStatus.BAD_GATEWAY, "The sign-in did not finish", advice, return_url)


def _find_return_url_cookie(request: Request) -> str:
    """Return the name of the return URL's cookie, or "". An error response may omit `state`: use the newest then."""
    prefix = _RETURN_URL_COOKIE_PREFIX + request.query_params.get("state", "")
    names = [name for name in request.cookies if name.startswith(prefix)]
    return names[-1] if names else ""


def _build_same_origin_url(path: str) -> str:
    """Return `path` prefixed with this server's origin, which prevents an open redirect."""
    if not (path.startswith("/") and path.isascii() and path.isprintable()):
        path = build_app_path("")
    return f"{streamlit_compat.get_auth_origin()}{path}"


def _parse_response_cookies(response: Response) -> dict[str, str]:
    cookies = SimpleCookie()
    for header in response.headers.getlist("set-cookie"):
        cookies.load(header)
    return {name: cookie.value for name, cookie in cookies.items() if cookie.value}


async def _collect_response(app: ASGIApp, request: Request) -> Response:
    """Call `app` and return its response buffered, so that the caller can modify it."""
    response = Response()

    async def buffer_message(message: Message) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            response.raw_headers = list(message["headers"])
        else:
            response.body = bytes(response.body) + message.get("body", b"")

    await app(request.scope, request.receive, buffer_message)
    return response
