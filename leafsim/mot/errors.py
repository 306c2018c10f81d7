"""Look-up errors. Messages are constants, so they cannot contain a credential or text from a response."""

from enum import Enum

from leafsim.errors import LeafSimError


class MotErrorCode(Enum):
    """The cause of a `MotError`. Each value is the message shown to the user."""

    NOT_CONFIGURED = "Look-up needs DVSA credentials. Enter them in the dashboard's Settings, or set LEAFSIM_DVSA_*."
    TOKEN_HOST_REFUSED = "The token URL must start with https://login.microsoftonline.com/, as in the DVSA's email."
    CREDENTIALS_INCOMPLETE = "The client ID, client secret, API key and token URL are all required, in ASCII."
    CREDENTIALS_UNREADABLE = "The saved DVSA credentials cannot be read. Enter them again in Settings."
    WRITE_FAILED = "The DVSA credentials could not be changed. Check the data directory's permissions and free space."
    INVALID_URL = "The token URL and the API URL must be valid https:// URLs."
    INVALID_IDENTIFIER = "That is not a valid registration or VIN."
    NOT_FOUND = "The DVSA has no record of that vehicle. Check the registration or VIN."
    CLIENT_REJECTED = "The client ID, client secret or token URL was rejected. A secret expires after two years."
    API_KEY_REJECTED = "The DVSA rejected the API key. A key that is unused for 90 days is revoked."
    TOKEN_EXPIRED = "The DVSA rejected a new access token as expired. Try again later."
    ACCESS_DENIED = "The DVSA denied access with these credentials."
    QUOTA_EXCEEDED = "The daily DVSA quota is exhausted. Try again in 24 hours."
    RATE_LIMITED = "The DVSA rate limit was exceeded. Try again in a few seconds."
    TIMEOUT = "The request to the DVSA timed out. Try again."
    CONNECTION_FAILED = "The connection to the DVSA failed. Check the internet connection and the token URL."
    REDIRECT_REFUSED = "The server sent a redirect, which was not followed. Check the token URL and the API URL."
    RESPONSE_TOO_LARGE = "The DVSA response exceeds the size limit of 2 MB."
    INVALID_RESPONSE = "The response is not in the DVSA's format. A firewall may have blocked the request."
    SERVICE_ERROR = "The DVSA service returned an error. Try again later."


class MotError(LeafSimError):
    """A failed look-up. Branch on `reason`."""

    def __init__(self, reason: MotErrorCode) -> None:
        super().__init__(reason.value)
        self.reason = reason
