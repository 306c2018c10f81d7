"""The contract between the adapter and the installed Streamlit."""

import ast
import asyncio
import inspect
import json
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
import streamlit as st
from starlette.datastructures import Headers
from streamlit import auth_util, config
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime import app_session
from streamlit.runtime.scriptrunner_utils import script_run_context
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options
from streamlit.web import bootstrap
from streamlit.web.server.starlette import starlette_routes
from streamlit.web.server.starlette.starlette_app_utils import create_signed_value

from leafsim.filesystem import APP_ROOT
from leafsim.server import streamlit_compat

ORIGIN, COOKIE_SECRET, COOKIE_NAME = "https://cars.example.com", "0123456789abcdef" * 4, "_streamlit_user"


@pytest.fixture
def auth_secrets(monkeypatch):
    auth = {"redirect_uri": f"{ORIGIN}/oauth2callback", "cookie_secret": COOKIE_SECRET}
    monkeypatch.setattr(st.secrets, "_secrets", {"auth": auth})


def create_user_cookies(secret=COOKIE_SECRET, origin=ORIGIN):
    payload = json.dumps({"origin": origin, "is_logged_in": True, "email": "anna@team.example"})
    return {COOKIE_NAME: create_signed_value(secret, COOKIE_NAME, payload).decode()}


def find_internal_uses(source):
    """Return the line numbers that import a Streamlit submodule or read a private attribute under `st`."""
    line_numbers = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module=str(module)) if module.partition(".")[0] == "streamlit":
                line_numbers.append(node.lineno)
            case ast.Import(names=names) if any(alias.name.startswith("streamlit.") for alias in names):
                line_numbers.append(node.lineno)
            case ast.Attribute(attr=name) if name.startswith("_") and ast.unparse(node).startswith("st."):
                line_numbers.append(node.lineno)
    return line_numbers


@pytest.mark.parametrize("source", ["from streamlit import config", "import streamlit.runtime", "st.secrets._secrets"])
def test_find_internal_uses_detects_each_form(source):
    assert find_internal_uses(f"import streamlit as st\n{source}") == [2]


def test_streamlit_internals_are_used_only_by_the_adapter():
    paths = [APP_ROOT / "app.py", *APP_ROOT.glob("pages/*.py"), *APP_ROOT.glob("leafsim/**/*.py")]
    assert [path.name for path in paths if find_internal_uses(path.read_bytes())] == ["streamlit_compat.py"]


@pytest.mark.slow
def test_set_main_script_path_selects_the_config_file(tmp_path):
    """Run in a new process, to check also that importing the adapter reads no option."""
    config_file = tmp_path / "app" / ".streamlit" / "config.toml"
    config_file.parent.mkdir(parents=True)
    config_file.write_text("[server]\nmaxMessageSize = 123\n")
    script = f"""
from pathlib import Path
from leafsim.server import streamlit_compat as compat
compat.set_main_script_path({str(tmp_path / "app" / "app.py")!r})
expected = Path({str(config_file)!r}).resolve()
assert compat.get_option("server.maxMessageSize") == 123
assert compat.get_option_source("server.maxMessageSize") == expected
assert compat.list_config_files()[-1].resolve() == expected
assert not compat.is_started_by_streamlit_run()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_is_started_by_streamlit_run_matches_the_bootstrap_mode(monkeypatch):
    source = inspect.getsource(bootstrap)
    assert '= "starlette-app"' in source
    assert "config._server_mode = server_mode" in source
    monkeypatch.setattr(config, "_server_mode", "starlette-app")
    assert streamlit_compat.is_started_by_streamlit_run()


def test_parse_secrets_file_missing_valid_and_invalid(tmp_path):
    path = tmp_path / "secrets.toml"
    assert streamlit_compat.parse_secrets_file(str(path)) == {}
    path.write_text("[access]\ndemo = true")
    assert streamlit_compat.parse_secrets_file(str(path)) == {"access": {"demo": True}}
    path.write_text("[access")
    with pytest.raises(streamlit_compat.SecretsParseError):
        streamlit_compat.parse_secrets_file(str(path))


@pytest.mark.parametrize(("prefix", "expected"), [("", "/media/"), ("cars", "/cars/media/")])
def test_build_url_path_applies_the_prefix(prefix, expected):
    with patch_config_options({"server.baseUrlPath": prefix}):
        assert streamlit_compat.build_url_path("media/") == expected


def test_route_constants_match_the_server_routes():
    [upload_route] = {route.path for route in starlette_routes.create_upload_routes(None, None, "")}
    [media_route] = {route.path for route in starlette_routes.create_media_routes(None, "")}
    assert upload_route.startswith(streamlit_compat.UPLOAD_ROUTE)
    assert upload_route.startswith(streamlit_compat.INTERNAL_ROUTE_PREFIX)
    assert media_route.startswith(streamlit_compat.MEDIA_ROUTE)


def test_build_login_url_names_the_default_provider(auth_secrets):
    url = urlsplit(streamlit_compat.build_login_url())
    assert url.path == "/auth/login"
    assert auth_util.decode_provider_token(parse_qs(url.query)["provider"][0])["provider"] == "default"


def test_read_user_claims_valid_cookie(auth_secrets):
    assert streamlit_compat.get_auth_origin() == ORIGIN
    expected = {"is_logged_in": True, "email": "anna@team.example"}
    assert streamlit_compat.read_user_claims(create_user_cookies()) == expected


def test_read_user_claims_rejects_another_secret_or_origin(auth_secrets):
    for cookies in ({}, create_user_cookies(secret="other"), create_user_cookies(origin="https://other.example")):
        assert streamlit_compat.read_user_claims(cookies) == {}


@pytest.mark.parametrize(("header", "session_id"), [("streamlit, xsrf", None), ("streamlit, xsrf, abc", "abc")])
def test_parse_handshake_new_and_resumed_session(header, session_id):
    assert streamlit_compat.parse_handshake(Headers({"sec-websocket-protocol": header})) == ("streamlit", session_id)


def test_serialize_redirect_round_trip():
    assert ForwardMsg.FromString(streamlit_compat.serialize_redirect("/next")).auth_redirect.url == "/next"


def test_script_run_functions_use_the_run_context(monkeypatch):
    messages = []
    monkeypatch.setattr(script_run_context.ScriptRunContext, "enqueue", lambda _, message: messages.append(message))
    script = """
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from leafsim.server import streamlit_compat as compat
before = compat.is_history_navigation()
get_script_run_ctx().is_history_navigation = True
compat.redirect_browser("/next")
st.session_state.observed = before, compat.is_history_navigation(), isinstance(st.container(), compat.Container)
"""
    assert AppTest.from_string(script, default_timeout=60).run().session_state.observed == (False, True, True)
    assert [message.auth_redirect.url for message in messages if message.HasField("auth_redirect")] == ["/next"]


def test_patch_session_event_loops_replaces_the_names_that_sessions_call(monkeypatch):
    source = inspect.getsource(app_session.AppSession)
    assert "asyncio.new_event_loop()" in source
    assert "_close_script_event_loop(" in source
    for name in ("asyncio", "_close_script_event_loop"):
        monkeypatch.setattr(app_session, name, getattr(app_session, name))  # restored at teardown
    streamlit_compat.patch_session_event_loops()
    loop = app_session.asyncio.new_event_loop()
    assert type(loop) is asyncio.BaseEventLoop
    app_session._close_script_event_loop(loop)
    assert loop.is_closed()
    assert asyncio.new_event_loop is not asyncio.BaseEventLoop
