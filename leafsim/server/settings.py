"""The server's mode and access settings. Parsing fails closed: an ambiguous setting raises SettingsError."""

import ipaddress
import os
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any

from leafsim.errors import LeafSimError
from leafsim.server import microsoft, streamlit_compat

DEMO_ENV_VAR = "LEAFSIM_DEMO"
_TRUE_VALUES, _FALSE_VALUES = ("1", "true", "yes"), ("", "0", "false", "no")
_AUTH_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")
_ACCESS_KEYS = ("allowed", "sign_in_hours", "demo", "demo_visits")
_EMAIL_OR_DOMAIN_PATTERN = re.compile(r"([^@\s,;*]*@)?[^@\s,;*]+")


class ServerMode(Enum):
    """Who may connect: this computer, the authenticated users on the allow list, or anyone."""

    LOCAL = "local"
    TEAM = "team"
    DEMO = "demo"


class SettingsError(LeafSimError):
    """Invalid server settings. The message is for the operator, and is never shown in a browser."""


@dataclass(frozen=True)
class ServerSettings:
    """The validated settings from secrets.toml and the environment."""

    mode: ServerMode
    allow_list: frozenset[str] = frozenset()  # email addresses, and domains without the "@"
    sign_in_hours: float = 8  # the lifetime of a login session: one working day
    max_demo_sessions: float = 50  # approximately the capacity of two cores
    microsoft_tenant: str = ""  # from [auth] server_metadata_url; "" for another provider


_startup_mode: ServerMode | None = None


def get_server_mode() -> ServerMode:
    """Return the mode locked at startup or, before that, the configured mode."""
    return _startup_mode or load_settings().mode


def lock_server_mode() -> None:
    """Fix the mode until the process exits, so that deleting or emptying secrets.toml cannot disable the login."""
    global _startup_mode
    _startup_mode = load_settings().mode


def load_settings() -> ServerSettings:
    """Return the settings, read from disk on each call so that a change to the allow list applies immediately.

    Raise SettingsError if they are invalid, or if their mode differs from the locked mode.
    """
    settings = _parse_settings(_read_secrets())
    if _startup_mode not in (None, settings.mode):
        raise SettingsError(
            f"This server started in {get_server_mode().value} mode, but its settings now say {settings.mode.value}. "
            "Put them back, or restart it."
        )
    return settings


def is_loopback(host: str | None) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    if (host or "").lower() == "localhost":
        return True
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _read_secrets() -> dict[str, Any]:
    """Return the merged secrets files. `st.secrets` treats an invalid file as missing, and detects changes late."""
    secrets: dict[str, Any] = {}
    for path in streamlit_compat.get_option("secrets.files"):
        try:
            content = streamlit_compat.parse_secrets_file(path)
        except streamlit_compat.SecretsParseError as error:
            reason = error.__cause__ or error
            raise SettingsError(f"{path} cannot be read: {reason}. Correct it, and save it as plain UTF-8.") from error
        except UnicodeError as error:
            raise SettingsError(f"{path} cannot be read. Save it as plain UTF-8.") from error
        except OSError as error:
            raise SettingsError(f"{path} cannot be read: {error.strerror}.") from error
        secrets.update(content)
    return secrets


def _parse_settings(secrets: dict[str, Any]) -> ServerSettings:
    _reject_misplaced_keys(secrets)
    access = _get_section(secrets, "access")
    unknown_keys = [key for key in access if key not in _ACCESS_KEYS]
    if unknown_keys:
        raise SettingsError(f"[access] has no setting “{unknown_keys[0]}”. Its settings are {', '.join(_ACCESS_KEYS)}.")

    if _is_demo_enabled(secrets):
        return ServerSettings(
            ServerMode.DEMO,
            max_demo_sessions=_get_positive_number(access, "demo_visits", ServerSettings.max_demo_sessions),
        )
    # Either section enables the login even on loopback, because a reverse proxy may forward to it.
    if "access" not in secrets and "auth" not in secrets and is_loopback(streamlit_compat.get_option("server.address")):
        return ServerSettings(ServerMode.LOCAL)

    allow_list = _parse_allow_list(access)
    missing_keys = [f"[auth] {key}" for key in _AUTH_KEYS if not _get_section(secrets, "auth").get(key)]
    if not allow_list:
        missing_keys.append("[access] allowed")
    if missing_keys:
        raise SettingsError(
            "Other computers could reach your markets, and sign-in is not set up.\n"
            f"Add {', '.join(missing_keys)} to .streamlit/secrets.toml, as docs/hosting.md shows.\n"
            "To use it on this computer alone, leave out the address, [auth] and [access]. "
            "For a public demo, pass --demo."
        )
    _validate_redirect_uri(str(secrets["auth"]["redirect_uri"]))
    return ServerSettings(
        ServerMode.TEAM,
        allow_list,
        _get_positive_number(access, "sign_in_hours", ServerSettings.sign_in_hours),
        microsoft_tenant=_parse_microsoft_tenant(str(secrets["auth"]["server_metadata_url"])),
    )


def _validate_redirect_uri(redirect_uri: str) -> None:
    """Raise SettingsError unless `redirect_uri` is an absolute URL of this server's OAuth callback route."""
    expected_path = streamlit_compat.build_url_path(streamlit_compat.OAUTH_CALLBACK_PATH)
    if not re.fullmatch(rf"https?://[^/?#\s]+{re.escape(expected_path)}", redirect_uri):
        raise SettingsError(
            f"[auth] redirect_uri must be this dashboard's https:// or http:// host followed by {expected_path}, "
            f"not “{redirect_uri}”. Register the same URL with the provider."
        )


def _parse_microsoft_tenant(metadata_url: str) -> str:
    try:
        tenant = microsoft.parse_tenant(metadata_url)
    except ValueError as error:
        raise SettingsError(f"[auth] server_metadata_url is not a valid URL: {error}.") from error
    if tenant in microsoft.SHARED_TENANTS:
        raise SettingsError(
            f"[auth] server_metadata_url has the tenant “{tenant}”, which admits accounts from outside your "
            "organisation. Replace it with the Directory (tenant) ID of your app registration."
        )
    return tenant


def _reject_misplaced_keys(secrets: dict[str, Any]) -> None:
    """Raise SettingsError for an [access] key outside [access]. Other keys may belong to another app."""
    keys_elsewhere = set(secrets)
    for name, section in secrets.items():
        if name != "access" and isinstance(section, dict):
            keys_elsewhere.update(section)
    misplaced = [key for key in _ACCESS_KEYS if key in keys_elsewhere]
    if misplaced:
        raise SettingsError(f"In secrets.toml, “{misplaced[0]}” belongs under [access]. Check that line's spelling.")


def _get_section(secrets: dict[str, Any], name: str) -> dict[str, Any]:
    section = secrets.get(name, {})
    if not isinstance(section, dict):
        raise SettingsError(f"In secrets.toml, {name} must be a section that starts with the line [{name}].")
    return section


def _is_demo_enabled(secrets: dict[str, Any]) -> bool:
    values_by_source = {
        DEMO_ENV_VAR: os.environ.get(DEMO_ENV_VAR, ""),
        f"{DEMO_ENV_VAR} in secrets.toml": secrets.get(DEMO_ENV_VAR, ""),  # some hosting platforms set variables there
        "[access] demo": _get_section(secrets, "access").get("demo", ""),
    }
    invalid_sources = [
        name for name, value in values_by_source.items() if str(value).lower() not in (*_TRUE_VALUES, *_FALSE_VALUES)
    ]
    if invalid_sources:
        raise SettingsError(
            f"{invalid_sources[0]} must be true or false, not “{values_by_source[invalid_sources[0]]}”."
        )
    return any(str(value).lower() in _TRUE_VALUES for value in values_by_source.values())


def _parse_allow_list(access: dict[str, Any]) -> frozenset[str]:
    raw_entries = access.get("allowed", [])
    if not isinstance(raw_entries, list):
        raw_entries = [raw_entries]
    entries = [str(entry).strip().lower() for entry in raw_entries if entry != ""]
    invalid_entries = [entry for entry in entries if "." not in entry or not _EMAIL_OR_DOMAIN_PATTERN.fullmatch(entry)]
    if invalid_entries:
        raise SettingsError(
            f"“{invalid_entries[0]}” in [access] allowed is not one address or domain. "
            'Write the list as ["@example.com", "accountant@example.org"].'
        )
    return frozenset(entry.removeprefix("@") for entry in entries)


def _get_positive_number(access: dict[str, Any], key: str, default: float) -> float:
    value = access.get(key, default)
    if type(value) not in (int, float) or not value > 0:
        raise SettingsError(f"[access] {key} must be a number above 0, with no quotes, not “{value}”.")
    return value
