"""Parse a line of text in the context of the vehicle that is being appraised."""

from leafsim.markets import Market
from leafsim.vehicles.free_text import ParsedVehicle
from leafsim.vehicles.schema import MAKE, MODEL, TRIM, Vehicle
from leafsim.vehicles.text import normalize_key, tokenize


def parse_text_for_vehicle(market: Market, text: str, current: Vehicle) -> ParsedVehicle:
    """Return the parsed `text`. A trim without a make or model, such as "titanium", is a change to `current`."""
    parsed = market.parse_vehicle_text(text)
    if not current.get(MODEL) or MAKE in parsed.vehicle:
        return parsed
    completed = market.parse_vehicle_text(f"{current.get(MAKE) or ''} {current[MODEL]} {text}").vehicle
    if TRIM not in completed or not _is_trim(market, completed[TRIM], parsed.vehicle, current):
        return parsed
    return parsed._replace(vehicle={name: value for name, value in completed.items() if name not in (MAKE, MODEL)})


def _is_trim(market: Market, trim: str, parsed_vehicle: Vehicle, current: Vehicle) -> bool:
    """Return whether text that parses as `parsed_vehicle` by itself is better read as the `trim` of `current`."""
    categories, current_trims = market.catalogue.categories, market.list_feature_options(current, TRIM)
    model = parsed_vehicle.get(MODEL)
    if normalize_key(trim) in map(normalize_key, current_trims):
        return normalize_key(trim) not in map(normalize_key, categories[MODEL])
    if model is None or market.normalize_vehicle(parsed_vehicle)[MODEL] in categories[MODEL]:
        return False
    trims = (*categories.get(TRIM, []), *current_trims)
    return set(tokenize(model)) <= {token for known_trim in trims for token in tokenize(known_trim)}
