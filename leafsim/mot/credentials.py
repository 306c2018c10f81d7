"""DVSA credentials: validation and environment overrides."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

from leafsim.mot.errors import MotError, MotErrorCode

CREDENTIAL_NAMES = ("client_id", "client_secret", "api_key", "token_url")  # those without a default


@dataclass(frozen=True, repr=False)
class Credentials:
    """The values that the DVSA issues. The repr includes none of them."""

    client_id: str
    client_secret: str
    api_key: str
    token_url: str
    api_url: str = "https://history.mot.api.gov.uk"

    def __post_init__(self) -> None:
        for name, raw_value in asdict(self).items():
            value = raw_value.strip()
            if not (value and value.isascii() and value.isprintable()):
                raise MotError(MotErrorCode.CREDENTIALS_INCOMPLETE)
            object.__setattr__(self, name, value)
        if not (_is_secure_url(self.token_url) and _is_secure_url(self.api_url)):
            raise MotError(MotErrorCode.INVALID_URL)


def _is_secure_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_loopback = parts.scheme == "http" and parts.hostname in {"127.0.0.1", "localhost"}
    return bool(parts.hostname) and "@" not in parts.netloc and (parts.scheme == "https" or is_loopback)


def read_environment_values(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the value of each LEAFSIM_DVSA_* variable that is set, by `Credentials` attribute."""
    names = (*CREDENTIAL_NAMES, "api_url")
    return {name: value for name in names if (value := environment.get(f"LEAFSIM_DVSA_{name.upper()}"))}


def build_credentials(saved_values: Mapping[str, str], environment: Mapping[str, str]) -> Credentials | None:
    """Return `saved_values` with the overrides in `environment`, or None if only URLs are set. Raise `MotError`."""
    values = {**saved_values, **read_environment_values(environment)}
    if not values.keys() - {"api_url", "token_url"}:
        return None
    return Credentials(**(dict.fromkeys(CREDENTIAL_NAMES, "") | values))
