"""The `leafsim lookup` command."""

import argparse
import json
from typing import Any

from leafsim.guide import UkGuide
from leafsim.mot.analysis import analyze_history
from leafsim.mot.records import MotRecord
from leafsim.mot.vehicle import build_vehicle, get_first_registration_date, get_hybrid_engine_fuel
from leafsim.presentation.mot_history import format_source
from leafsim.services import Workspace, mot_service
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MODEL, TRIM, YEAR
from leafsim.vehicles.text import normalize_key


def run_lookup_command(options: argparse.Namespace) -> None:
    """Print the vehicle and MOT warnings of `options.registration`, as text or JSON."""
    record = mot_service.look_up_record(Workspace(), " ".join(options.registration))
    summary = _build_summary(record)
    if options.json:
        print(json.dumps(summary))
        return
    warnings = summary.pop("warnings")
    for name, value in summary.items():
        print(f"{name:<18}{'unknown' if value is None else value}")
    print(*(f"Warning: {warning}" for warning in warnings), format_source(record), sep="\n")


def _build_summary(record: MotRecord) -> dict[str, Any]:
    models_by_key = {normalize_key(model): model for model in UkGuide.load().models[MODEL]}
    vehicle, analysis = build_vehicle(record, models_by_key.keys()), analyze_history(record, record.retrieved_on)
    vehicle[MODEL] = models_by_key.get(normalize_key(vehicle.get(MODEL, "")), vehicle.get(MODEL))
    first_registered = get_first_registration_date(record)
    warnings = [warning.message for warning in analysis.warnings]
    if get_hybrid_engine_fuel(record):
        warnings.append("The DVSA does not say whether this is a mild, full or plug-in hybrid.")
    return {name: vehicle.get(name) for name in (MAKE, MODEL, TRIM, YEAR, FUEL, ENGINE_SIZE)} | {
        "first_registered": first_registered.isoformat() if first_registered else None,
        "last_mileage": analysis.last_mileage,
        "mot_expiry": analysis.mot_expiry.isoformat() if analysis.mot_expiry else None,
        "warnings": warnings,
    }
