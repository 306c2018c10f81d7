"""Selection and locking of the server's mode."""

import pytest

from leafsim import server
from leafsim.server import ServerMode, settings
from leafsim.server.settings import SettingsError
from tests.server.helpers import AUTH_TOML, TEAM_TOML


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ("", ServerMode.LOCAL),
        ('[another_app]\nkey = "value"', ServerMode.LOCAL),
        (TEAM_TOML, ServerMode.TEAM),
        (AUTH_TOML + '[access]\nallowed = "team.example"', ServerMode.TEAM),
        ("[access]\ndemo = true", ServerMode.DEMO),
        ('[access]\ndemo = "true"', ServerMode.DEMO),
        ("LEAFSIM_DEMO = true", ServerMode.DEMO),
    ],
)
def test_get_server_mode_valid_settings(secrets_path, text, mode):
    secrets_path.write_text(text)
    assert server.get_server_mode() is mode


@pytest.mark.parametrize(("text", "mode"), [(TEAM_TOML, ServerMode.TEAM), ("[access]\ndemo = true", ServerMode.DEMO)])
def test_lock_server_mode_survives_deletion_of_secrets_file(secrets_path, text, mode):
    secrets_path.write_text(text)
    settings.lock_server_mode()
    secrets_path.unlink()
    assert server.get_server_mode() is mode
    with pytest.raises(SettingsError, match=f"{mode.value} .*local"):
        settings.load_settings()


@pytest.mark.parametrize("tenant", ["common", "Consumers", "organizations", "9188040d-6c67-4c5b-b112-36a304b66dad"])
def test_load_settings_rejects_shared_microsoft_tenant(secrets_path, tenant):
    secrets_path.write_text(TEAM_TOML.replace("provider.example.com/", f"login.microsoftonline.com/{tenant}/v2.0/"))
    with pytest.raises(SettingsError, match="server_metadata_url"):
        settings.load_settings()


@pytest.mark.parametrize(
    ("correct", "misspelt"),
    [
        ("oauth2callback", "oauthcallback"),
        ("callback", "callback/"),
        ("/oauth2", "/a/oauth2"),
        ("https://cars", "cars"),
    ],
)
def test_load_settings_rejects_misspelt_redirect_uri(secrets_path, correct, misspelt):
    secrets_path.write_text(TEAM_TOML.replace(correct, misspelt))
    with pytest.raises(SettingsError, match="redirect_uri"):
        settings.load_settings()
