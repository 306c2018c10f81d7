"""The WebSocket origin check, the demo's visitor cookie and the upload limits."""

import asyncio
import re
import tomllib
from unittest.mock import Mock

import pytest
from starlette.responses import HTMLResponse
from streamlit import net_util
from streamlit.testing.v1.util import patch_config_options
from streamlit.web.server.starlette import starlette_websocket

from leafsim.filesystem import APP_ROOT
from leafsim.ingest.limits import DEFAULT_LIMITS, MB
from leafsim.server.middleware import VISITOR_COOKIE, AccessMiddleware
from tests.server.helpers import TEAM_TOML

DEMO_TOML = "[access]\ndemo = true"


def call_middleware(app, scope_type, **headers):
    """Return the ASGI messages that the middleware sends. No socket is opened."""
    messages = []

    async def record_message(message):
        messages.append(message)

    encoded_headers = [(name.encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": scope_type, "path": "/", "method": "GET", "headers": encoded_headers}
    asyncio.run(AccessMiddleware(app)(scope, None, record_message))
    return messages


@pytest.mark.parametrize("secrets", ["", TEAM_TOML, DEMO_TOML], ids=["local", "team", "demo"])
@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("http://localhost:8501", "websocket.accept"),
        ("http://127.0.0.1:9000", "websocket.accept"),
        ("https://listed.example", "websocket.accept"),
        ("https://other.example", "websocket.close"),
        ("http://localhost.other.example:8501", "websocket.close"),
        ("null", "websocket.close"),
        ("http://[", "websocket.close"),
        ("", "websocket.close"),
    ],
)
def test_websocket_origin_check_makes_no_address_lookup(secrets_path, monkeypatch, secrets, origin, expected):
    secrets_path.write_text(secrets)
    address_lookup = Mock(return_value=None)
    monkeypatch.setattr(net_util, "get_external_ip", address_lookup)
    monkeypatch.setattr(net_util, "get_internal_ip", address_lookup)

    async def run_streamlit_check(scope, receive, send):
        is_allowed = starlette_websocket._is_origin_allowed(origin, "localhost:8501")
        await send({"type": "websocket.accept" if is_allowed else "websocket.close"})

    with patch_config_options({"server.corsAllowedOrigins": ["https://listed.example"]}):
        messages = call_middleware(run_streamlit_check, "websocket", host="localhost:8501", origin=origin)
    assert [message["type"] for message in messages] == [expected]
    address_lookup.assert_not_called()


@pytest.mark.parametrize(
    ("secrets", "cookie", "expected"),
    [(DEMO_TOML, "", True), (DEMO_TOML, f"{VISITOR_COOKIE}=a", False), ("", "", False)],
)
def test_visitor_cookie_is_set_once_and_only_in_demo_mode(secrets_path, secrets, cookie, expected):
    secrets_path.write_text(secrets)
    start, _ = call_middleware(HTMLResponse(""), "http", host="localhost", accept="text/html", cookie=cookie)
    assert (b"set-cookie" in dict(start["headers"])) is expected


def test_server_and_proxy_accept_the_largest_offered_upload():
    config = tomllib.loads((APP_ROOT / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    proxy_limit = re.search(r"client_max_body_size (\d+)m", (APP_ROOT / "docs/hosting.md").read_text(encoding="utf-8"))
    assert int(proxy_limit[1]) == config["server"]["maxUploadSize"] > DEFAULT_LIMITS.bytes // MB
