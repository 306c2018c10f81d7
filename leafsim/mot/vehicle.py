"""Conversion of the DVSA's description of a vehicle to LeafSim's attributes."""

from collections.abc import Set
from datetime import date

from leafsim.mot.records import MotRecord
from leafsim.vehicles.names import canonicalize_name
from leafsim.vehicles.numbers import parse_engine_size
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MODEL, TRIM, YEAR, Vehicle
from leafsim.vehicles.text import is_blank, normalize_key
from leafsim.vehicles.titles import ParsedTitle, parse_title

# The DVSA records mild, full and plug-in hybrids alike. Each value is the fuel of such a vehicle's engine.
_ENGINE_FUELS_BY_HYBRID_KEY = {"hybridelectricclean": "Petrol", "electricdiesel": "Diesel"}
_LPG_KEYS = ("gas", "gasbifuel", "gasdiesel")  # in a dealer's file, "gas" means petrol


def get_first_registration_date(record: MotRecord) -> date | None:
    """Return the date of first use, which for an import precedes the UK registration, or else that registration."""
    return record.first_used or record.registered


def get_hybrid_engine_fuel(record: MotRecord) -> str | None:
    """Return the engine's fuel if `record` is a hybrid whose model text does not state its kind, or else None."""
    specs = _parse_model_text(record, frozenset()).specs
    if specs.is_mild_hybrid or specs.fuel in ("Hybrid", "Plug-in Hybrid"):
        return None
    return _ENGINE_FUELS_BY_HYBRID_KEY.get(normalize_key(record.fuel or ""))


def build_vehicle(record: MotRecord, known_models: Set[str] = frozenset()) -> Vehicle:
    """Return the attributes that `record` states. `known_models` is as in `parse_title`."""
    title = _parse_model_text(record, known_models)
    first_date = get_first_registration_date(record) or record.manufactured
    recorded_values = {
        MAKE: title.make,
        MODEL: title.model,
        TRIM: title.trim,
        YEAR: first_date.year if first_date else record.manufacture_year,
        FUEL: _resolve_fuel(record, title),
        ENGINE_SIZE: parse_engine_size(f"{record.engine_cc} cc") if record.engine_cc else None,
    }
    return title.specs.to_columns() | {name: value for name, value in recorded_values.items() if not is_blank(value)}


def _parse_model_text(record: MotRecord, known_models: Set[str]) -> ParsedTitle:
    return parse_title(record.model or "", known_models, record.make or "")


def _resolve_fuel(record: MotRecord, title: ParsedTitle) -> str:
    fuel_key = normalize_key(record.fuel or "")
    if engine_fuel := _ENGINE_FUELS_BY_HYBRID_KEY.get(fuel_key):
        if title.specs.is_mild_hybrid:
            return engine_fuel
        return "Plug-in Hybrid" if title.specs.fuel == "Plug-in Hybrid" else "Hybrid"
    return "LPG" if fuel_key in _LPG_KEYS else canonicalize_name(FUEL, record.fuel or "")
