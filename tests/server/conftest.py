"""Fixtures for the server tests."""

import pytest
from streamlit.testing.v1.util import patch_config_options

from leafsim.server import settings


@pytest.fixture
def secrets_path(tmp_path, monkeypatch):
    """Return the secrets.toml path of a server on loopback, where invalid settings must not select local mode."""
    path = tmp_path / "secrets.toml"
    monkeypatch.delenv("LEAFSIM_DEMO", raising=False)
    monkeypatch.setattr(settings, "_startup_mode", None)
    with patch_config_options({"secrets.files": [str(path)], "server.address": "127.0.0.1"}):
        yield path
