"""One typed or pasted line, such as "2019 golf 1.5 tsi match dsg 42k", as a vehicle or as a change to one."""

import re
from collections.abc import Set
from typing import NamedTuple

from leafsim.vehicles.damage import DamageStatus, parse_damage
from leafsim.vehicles.plates import PLATE_AGE, PlateFormat, parse_plate
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, TRIM, YEAR, Vehicle
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles import MAX_TITLE_LENGTH, parse_title

_MIN_DATELESS_LENGTH = 6
_Z_PLATE_PATTERN = re.compile(r"\b[A-Z]{2}Z (?:19|20)\d\d\b", re.IGNORECASE)  # Northern Irish, with year-like digits
# A prefix or suffix plate counts only at the start, because later on "D180 HSE" is a trim.
_EMBEDDED_PLATE_PATTERN = re.compile(
    rf"\b\d{{2,3}}-[A-Z]{{1,2}}-\d{{1,6}}\b|{_Z_PLATE_PATTERN.pattern}"
    r"|^(?:[A-Z]\d{1,3} ?[A-Z]{3}|[A-Z]{3} ?\d{1,3}[A-JL-Y])\b",
    re.IGNORECASE,
)
_NON_BADGE_NUMBER_PATTERN = re.compile(r"[A-Za-z]\d\d[1-46-9] ?[A-Za-z]{3}$")  # an engine badge ends in 0 or 5


class ParsedVehicle(NamedTuple):
    """The contents of one line of text."""

    vehicle: Vehicle  # only the attributes that the line gives
    plate: str
    reported_damage: str  # the words that report a write-off or a non-runner, or ""
    is_year_from_plate: bool = False  # from a whole plate; "68 plate" asks for that year

    @property
    def has_name(self) -> bool:
        """Return whether the line names a make or model, and so describes another vehicle."""
        return MAKE in self.vehicle or MODEL in self.vehicle

    def apply_to(self, current: Vehicle) -> Vehicle:
        """Return `current` with this line's attributes. A plate supplies the year only if `current` has none."""
        if self.is_year_from_plate and current.get(YEAR) is not None:
            return current | {name: value for name, value in self.vehicle.items() if name not in (YEAR, PLATE_AGE)}
        if YEAR in self.vehicle:
            current = {name: value for name, value in current.items() if name != PLATE_AGE}
        return current | self.vehicle


def parse_vehicle_text(text: str, known_models: Set[str]) -> ParsedVehicle:
    """Parse `text` as a title. `known_models` holds the normalized keys of the market's models."""
    text = text[:MAX_TITLE_LENGTH]
    damage = parse_damage(text)
    reported_damage = damage.trigger if damage.status is DamageStatus.DAMAGED else ""
    plate_text, title_text = _extract_plate(text.replace(reported_damage, "", 1), known_models)
    title = parse_title(title_text, known_models)
    plate_text = plate_text or title.plate
    values = {MAKE: title.make, MODEL: title.model, MILEAGE: title.mileage, **title.specs.to_columns()}
    if title.make or title.model:  # otherwise "automatic" would replace the trim of the vehicle on screen
        values[TRIM] = title.trim
    plate = None if title.year else parse_plate(title.age_identifier or plate_text)
    values |= {YEAR: plate.year, PLATE_AGE: plate.code} if plate else {YEAR: title.year}
    return ParsedVehicle(
        vehicle={name: value for name, value in values.items() if value},
        plate=plate_text,
        reported_damage=reported_damage,
        is_year_from_plate=bool(plate and not title.age_identifier),
    )


def _extract_plate(text: str, known_models: Set[str]) -> tuple[str, str]:
    """Return a plate that `parse_title` does not extract, or "", and the rest of `text`."""
    if _is_whole_plate(text.strip(), known_models):
        return text.strip().upper(), ""
    for match in _EMBEDDED_PLATE_PATTERN.finditer(text):
        plate, remainder = parse_plate(match[0]), f"{text[: match.start()]} {text[match.end() :]}"
        if plate and plate.format is PlateFormat.IRISH:
            return match[0].upper(), remainder
        # Otherwise the match may be the model itself, as in "RCZ 2012" and "A3 TDI".
        names_model = normalize_key(parse_title(remainder, known_models).model) in known_models
        if plate and names_model and not _is_vehicle_name(match[0], known_models):
            return match[0].upper(), remainder
    return "", text


def _is_whole_plate(text: str, known_models: Set[str]) -> bool:
    plate = parse_plate(text)
    if plate is None or plate.format is PlateFormat.AGE_IDENTIFIER or text.isdigit():
        return False
    if plate.year is None and (" " not in text or len(normalize_key(text)) < _MIN_DATELESS_LENGTH):
        return False  # it cannot be told from a model that the market lacks, such as "MG4" or "EX 30"
    title = parse_title(text, known_models)
    if plate.format is not PlateFormat.IRISH and (title.mileage or (title.year and not _Z_PLATE_PATTERN.match(text))):
        return False
    return not _is_vehicle_name(text, known_models)


def _is_vehicle_name(text: str, known_models: Set[str]) -> bool:
    """Return whether `text` names a make, a spec or a known model, as the plate-like "C220 CDI" does."""
    if "-" in text or _NON_BADGE_NUMBER_PATTERN.match(text):
        return False
    title = parse_title(text, known_models)
    return bool(title.make or title.specs.to_columns() or normalize_key(title.model) in known_models)
