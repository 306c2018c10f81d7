"""The HTTP client for the DVSA MOT History API."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import date
from typing import Any

import requests
import urllib3
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from requests.adapters import HTTPAdapter

from leafsim.mot.credentials import Credentials
from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.mot.identifiers import parse_vin, require_identifier
from leafsim.mot.records import MotRecord, parse_vehicle

SCOPE = "https://tapi.dvsa.gov.uk/.default"
MAX_RESPONSE_BYTES = 2_000_000
_ERROR_PREFIXES = {
    "MOTH-NF-01": MotErrorCode.NOT_FOUND,
    "MOTH-IV": MotErrorCode.INVALID_IDENTIFIER,
    "MOTH-NP": MotErrorCode.INVALID_IDENTIFIER,
    "MOTH-FB-02": MotErrorCode.TOKEN_EXPIRED,
    "MOTH-FB-03": MotErrorCode.API_KEY_REJECTED,
    "MOTH-FB": MotErrorCode.ACCESS_DENIED,
    "MOTH-UA": MotErrorCode.ACCESS_DENIED,
    "MOTH-RL-01": MotErrorCode.QUOTA_EXCEEDED,
    "MOTH-RL": MotErrorCode.RATE_LIMITED,
}


class RateLimiter:
    """Spaces requests evenly across threads. The DVSA allows an average of 15 a second."""

    def __init__(self, requests_per_second: float = 10) -> None:
        self._interval = 1 / requests_per_second
        self._next_time = 0.0
        self._lock = threading.Lock()

    def acquire_slot(self) -> None:
        with self._lock:
            now = time.monotonic()
            start_time = max(now, self._next_time)
            self._next_time = start_time + self._interval
        time.sleep(start_time - now)


class _BoundedAdapter(HTTPAdapter):
    """Rejects redirects, and enforces the size limit and `deadline` while reading the body."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self._deadline = deadline

    def send(self, request: Any, *args: Any, **kwargs: Any) -> requests.Response:
        response = super().send(request, *args, **kwargs)
        with response:
            if 300 <= response.status_code < 400:
                raise MotError(MotErrorCode.REDIRECT_REFUSED)
            body = bytearray()
            while chunk := response.raw.read1(65_536, decode_content=True):
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise MotError(MotErrorCode.RESPONSE_TOO_LARGE)
                if time.monotonic() > self._deadline:
                    raise MotError(MotErrorCode.TIMEOUT)
            response._content = bytes(body)
        return response


class MotClient:
    """A thread-safe client. Share one instance per process: it owns the token cache and the rate limiter."""

    def __init__(self, credentials: Credentials, *, timeout: float = 10, limiter: RateLimiter | None = None) -> None:
        self._credentials = credentials
        self._timeout = timeout
        self._limiter = limiter or RateLimiter()
        self._token = ""
        self._token_expiry = 0.0
        self._token_lock = threading.Lock()

    def fetch_vehicle(self, identifier: str, today: date) -> MotRecord:
        """Fetch the record for a registration or VIN, retrying once on an expired token. Raises MotError."""
        identifier = require_identifier(identifier)
        token = self._get_token()
        try:
            return self._request_vehicle(identifier, token, today)
        except MotError as error:
            if error.reason is not MotErrorCode.TOKEN_EXPIRED:
                raise
        return self._request_vehicle(identifier, self._get_token(rejected_token=token), today)

    def verify_credentials(self, today: date) -> None:
        """Raise MotError unless both the token endpoint and the API accept the credentials."""
        try:
            self.fetch_vehicle("ZZ51ZZZ", today)
        except MotError as error:
            if error.reason is not MotErrorCode.NOT_FOUND:
                raise

    def _get_token(self, rejected_token: str = "") -> str:
        def request_token(session: Any) -> tuple[str, float]:
            token = session.fetch_token(self._credentials.token_url, grant_type="client_credentials")
            return str(token["access_token"]), float(token["expires_in"])

        with self._token_lock:
            now = time.monotonic()
            if self._token == rejected_token or now >= self._token_expiry:
                self._token, lifetime = self._run_request(request_token)
                self._token_expiry = now + lifetime * 0.95
            return self._token

    def _request_vehicle(self, identifier: str, token: str, today: date) -> MotRecord:
        kind = "vin" if parse_vin(identifier) else "registration"
        url = f"{self._credentials.api_url.rstrip('/')}/v1/trade/vehicles/{kind}/{identifier}"

        def add_headers(request: Any) -> Any:
            # Passed as `auth`, so that a .netrc entry cannot replace the Authorization header.
            request.headers.update({"Authorization": f"Bearer {token}", "X-API-Key": self._credentials.api_key})
            return request

        def request_record(session: Any) -> MotRecord:
            response = session.get(url, auth=add_headers)
            data = response.json()
            if response.status_code == 200:
                return parse_vehicle(data, today)
            for prefix, reason in _ERROR_PREFIXES.items():
                if str(data.get("errorCode")).startswith(prefix):
                    raise MotError(reason)
            denied = MotErrorCode.ACCESS_DENIED
            by_status = {401: denied, 403: denied, 429: MotErrorCode.RATE_LIMITED}
            raise MotError(by_status.get(response.status_code, MotErrorCode.SERVICE_ERROR))

        self._limiter.acquire_slot()
        return self._run_request(request_record)

    def _run_request[T](self, operation: Callable[[Any], T]) -> T:
        """Run `operation` in a thread, because a socket timeout bounds neither DNS nor slowly sent headers."""
        future: Future[T] = Future()

        def run_operation() -> None:
            try:
                with OAuth2Session(
                    self._credentials.client_id,
                    self._credentials.client_secret,
                    token_endpoint_auth_method="client_secret_post",
                    scope=SCOPE,
                    default_timeout=self._timeout,
                ) as session:
                    for scheme in ("http://", "https://"):
                        session.mount(scheme, _BoundedAdapter(time.monotonic() + self._timeout))
                    future.set_result(operation(session))
            except Exception as error:
                # Library exceptions can contain credentials, so none is chained.
                future.set_exception(MotError(_classify_exception(error)))

        threading.Thread(target=run_operation, daemon=True).start()
        try:
            return future.result(self._timeout)
        except TimeoutError:
            raise MotError(MotErrorCode.TIMEOUT) from None


def _classify_exception(error: Exception) -> MotErrorCode:
    match error:
        case MotError():
            return error.reason
        case requests.Timeout() | urllib3.exceptions.ReadTimeoutError():
            return MotErrorCode.TIMEOUT
        case requests.HTTPError(response=requests.Response(status_code=status)) if status >= 500:
            return MotErrorCode.SERVICE_ERROR
        case requests.ConnectionError() | urllib3.exceptions.ProtocolError():
            return MotErrorCode.CONNECTION_FAILED
        case AuthlibBaseError():
            return MotErrorCode.CLIENT_REJECTED
    return MotErrorCode.INVALID_RESPONSE
