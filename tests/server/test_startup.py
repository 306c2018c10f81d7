"""Validation of the settings at startup, and the bind address."""

import pytest
from streamlit import config

from leafsim import server
from leafsim.filesystem import APP_ROOT
from leafsim.server import startup
from tests.server.helpers import AUTH_TOML, TEAM_TOML


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        (TEAM_TOML.replace('", "', '" "'), "line 9"),
        ("[access]", r"\[access\] allowed"),
        (AUTH_TOML, r"\[access\] allowed"),
        (AUTH_TOML + "[access]\nallowed = []", r"\[access\] allowed"),
        (TEAM_TOML.replace("client_id", "clientid"), r"\[auth\] client_id"),
        (TEAM_TOML.replace('", "', ", "), "“@team.example, one@other.example”"),
        (TEAM_TOML.replace("@team", "*@team"), r"“\*@team.example”"),
        (TEAM_TOML + 'sign_in_hours = "8"', "sign_in_hours .*“8”"),
        (TEAM_TOML + "sign_in_hours = 0", "sign_in_hours .*“0”"),
        ("[access]\ndemo = True", "line 2"),
        ("[access]\ndeom = true", "“deom”"),
        ('[access]\ndemo = "ture"', r"\[access\] demo .*“ture”"),
        ("[acess]\ndemo = true", r"“demo” .*\[access\]"),
        ("demo = true", r"“demo” .*\[access\]"),
        ('access = ["@team.example"]', r"access .*\[access\]"),
    ],
)
def test_prepare_startup_exits_naming_the_invalid_setting(secrets_path, text, expected_pattern):
    secrets_path.write_text(text)
    with pytest.raises(SystemExit, match=expected_pattern):
        server.prepare_startup()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_prepare_startup_exits_on_unsupported_encoding(secrets_path, encoding):
    secrets_path.write_text(TEAM_TOML, encoding=encoding)
    with pytest.raises(SystemExit, match=r"secrets\.toml .*UTF-8"):
        server.prepare_startup()


def test_prepare_startup_exits_when_secrets_path_is_a_directory(secrets_path):
    secrets_path.mkdir()  # Docker creates a directory when the file to mount is missing
    with pytest.raises(SystemExit, match=r"secrets\.toml"):
        server.prepare_startup()


def test_prepare_startup_exits_on_invalid_demo_variable(secrets_path, monkeypatch):
    monkeypatch.setenv("LEAFSIM_DEMO", "ture")
    with pytest.raises(SystemExit, match=r"LEAFSIM_DEMO .*“ture”"):
        server.prepare_startup()


def test_get_host_bind_address_defaults_to_all_interfaces(monkeypatch, tmp_path):
    files = [tmp_path / "config.toml", APP_ROOT / ".streamlit" / "config.toml"]
    monkeypatch.setattr(config, "get_config_files", lambda _: files)
    assert startup.get_host_bind_address() == "0.0.0.0"
