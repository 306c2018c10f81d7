"""The identifiers that the DVSA accepts: UK registrations and VINs."""

import re
from urllib.parse import urlencode

from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.vehicles.plates import PlateFormat, parse_plate

_VIN_PATTERN = re.compile(r"\b(?=[A-Z]*[0-9])(?=[0-9]*[A-Z])[A-HJ-NPR-Z0-9]{17}\b", re.IGNORECASE | re.ASCII)


def parse_registration(text: str) -> str | None:
    """Return `text` in upper case without separators if it is a UK registration, or else None."""
    value = re.sub(r"[\s-]", "", text).upper()
    plate = parse_plate(value) if value.isascii() and value.isalnum() else None
    return value if plate and plate.format not in (PlateFormat.AGE_IDENTIFIER, PlateFormat.IRISH) else None


def parse_vin(text: str) -> str | None:
    """Return `text` in upper case if it is a VIN, or else None."""
    return text.strip().upper() if _VIN_PATTERN.fullmatch(text.strip()) else None


def extract_vin(text: str) -> tuple[str, str]:
    """Return the first VIN in `text`, or "", and the rest of `text`."""
    match = _VIN_PATTERN.search(text)
    return (match[0].upper(), f"{text[: match.start()]} {text[match.end() :]}") if match else ("", text)


def parse_identifier(text: str) -> str | None:
    """Return the canonical VIN or registration that is the whole of `text`, or None."""
    return parse_vin(text) or parse_registration(text)


def require_identifier(text: str) -> str:
    """Return `parse_identifier(text)`, or raise INVALID_IDENTIFIER."""
    if identifier := parse_identifier(text):
        return identifier
    raise MotError(MotErrorCode.INVALID_IDENTIFIER)


def build_public_url(registration: str) -> str:
    """Return the URL of the government's public MOT history page for the canonical `registration`."""
    return "https://www.check-mot.service.gov.uk/results?" + urlencode({"registration": registration})
