"""DVSA credentials, and cached look-ups of MOT records. A demo workspace never contacts the DVSA."""

import os
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.mot.credentials import CREDENTIAL_NAMES, Credentials, build_credentials, read_environment_values
from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.mot.identifiers import require_identifier
from leafsim.mot.records import MotRecord
from leafsim.services.workspace import Workspace
from leafsim.storage import mot_files

if TYPE_CHECKING:
    from leafsim.mot.client import MotClient

_TOKEN_HOST = "login.microsoftonline.com"


def is_lookup_configured(workspace: Workspace) -> bool:
    """Return whether `workspace` has credentials. Invalid ones count, so that a look-up reports their error."""
    try:
        return not workspace.is_demo and _load_credentials() is not None
    except MotError:
        return True


def list_editable_credentials() -> list[str]:
    """Return the names of the credentials that the environment does not set."""
    return [name for name in CREDENTIAL_NAMES if name not in read_environment_values(os.environ)]


def has_saved_credentials() -> bool:
    """Return whether the credentials file exists."""
    return mot_files.get_credentials_path().exists()


def save_credentials(workspace: Workspace, values: Mapping[str, str]) -> None:
    """Test `values` against the DVSA, and save them only if they are accepted. Raise `LeafSimError` otherwise."""
    _reject_demo(workspace)
    credentials = build_credentials(values, os.environ)
    if credentials is None:
        raise MotError(MotErrorCode.CREDENTIALS_INCOMPLETE)
    # The secret is sent to this URL, so only the operator's environment may name another host.
    if "token_url" in list_editable_credentials() and urlsplit(credentials.token_url).netloc != _TOKEN_HOST:
        raise MotError(MotErrorCode.TOKEN_HOST_REFUSED)
    _get_client(credentials).verify_credentials(date.today())
    mot_files.save_credential_values({name: getattr(credentials, name) for name in list_editable_credentials()})


def verify_credentials(workspace: Workspace) -> None:
    """Raise `LeafSimError` unless the DVSA accepts the current credentials."""
    _get_workspace_client(workspace).verify_credentials(date.today())


def delete_credentials(workspace: Workspace) -> None:
    """Delete the saved credentials."""
    _reject_demo(workspace)
    mot_files.delete_credential_values()


def look_up_record(workspace: Workspace, text: str) -> MotRecord:
    """Return today's record for a registration or VIN, from the cache or the DVSA. Raise `LeafSimError` on failure."""
    client, identifier, today = _get_workspace_client(workspace), require_identifier(text), date.today()
    cached_result = mot_files.load_cached_result(identifier, today)
    if isinstance(cached_result, MotErrorCode):
        raise MotError(cached_result)
    if cached_result:
        return cached_result
    try:
        record = client.fetch_vehicle(identifier, today)
    except MotError as error:
        if error.reason is MotErrorCode.NOT_FOUND:
            mot_files.save_cached_record(identifier, today, None)
        raise
    mot_files.save_cached_record(identifier, today, record)
    return record


def _load_credentials() -> Credentials | None:
    return build_credentials(mot_files.load_credential_values() if list_editable_credentials() else {}, os.environ)


def _get_workspace_client(workspace: Workspace) -> MotClient:
    _reject_demo(workspace)
    credentials = _load_credentials()
    if credentials is None:
        raise MotError(MotErrorCode.NOT_CONFIGURED)
    return _get_client(credentials)


@lru_cache(maxsize=2)
def _get_client(credentials: Credentials) -> MotClient:
    from leafsim.mot.client import MotClient  # lazy import: the first valuation does not need Authlib

    return MotClient(credentials)


def _reject_demo(workspace: Workspace) -> None:
    if workspace.is_demo:
        raise LeafSimError("The demo has no registration look-up.", code=ErrorCode.UNAVAILABLE_IN_DEMO)
