"""The use of an MOT record in an appraisal: filling blank attributes, warnings and advisory deductions."""

from dataclasses import replace

from leafsim.dealer.appraisal import MAX_REASON_LENGTH, Adjustment, Appraisal
from leafsim.markets import Market
from leafsim.mot.analysis import HistoryAnalysis, HistoryWarning, WarningCode, analyze_history
from leafsim.mot.records import Defect, MotRecord
from leafsim.mot.vehicle import build_vehicle, get_hybrid_engine_fuel
from leafsim.vehicles.formatting import format_vehicle_name
from leafsim.vehicles.numbers import convert_distance
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.schema import FUEL, MAKE, MILEAGE, MODEL, YEAR, Vehicle
from leafsim.vehicles.text import is_blank, normalize_key

ASSUMPTION_NOTES = {
    MILEAGE: "The mileage is assumed, and has not been read from the odometer.",
    FUEL: "The fuel is assumed: the DVSA records mild, full and plug-in hybrids alike.",
}
_MAX_YEAR_DIFFERENCE = 1  # a list may give the model year or the year of manufacture


def build_market_vehicle(market: Market, record: MotRecord) -> Vehicle:
    """Return the vehicle of `record` in the spellings of `market`.

    A hybrid of unstated kind gets the first of full, mild and plug-in hybrid that the model has with that engine.
    A diesel is tried as a mild hybrid first.
    """
    known_models = {normalize_key(model) for model in market.catalogue.categories.get(MODEL, [])}
    vehicle = market.normalize_vehicle(build_vehicle(record, known_models))
    if FUEL in vehicle and (engine_fuel := get_hybrid_engine_fuel(record)):
        fuels = ("Diesel", "Hybrid") if engine_fuel == "Diesel" else ("Hybrid", engine_fuel, "Plug-in Hybrid")
        candidates = (fuel for fuel in fuels if market.catalogue.variants.has_matching_variant(vehicle | {FUEL: fuel}))
        vehicle[FUEL] = next(candidates, vehicle[FUEL])
    return vehicle


def is_matching_vehicle(vehicle: Vehicle, recorded_vehicle: Vehicle) -> bool:
    """Return whether the make, model and year of two vehicles agree wherever both state them.

    A model agrees with its submodel, as Focus does with Focus ST. A year that is assumed from a plate is ignored.
    """
    for name in (MAKE, MODEL):
        first, second = (
            "" if is_blank(values.get(name)) else normalize_key(str(values[name]))
            for values in (vehicle, recorded_vehicle)
        )
        if first not in second and second not in first:
            return False
    year, recorded_year = vehicle.get(YEAR), recorded_vehicle.get(YEAR)
    if not is_blank(vehicle.get(PLATE_AGE)) or not (isinstance(year, int) and isinstance(recorded_year, int)):
        return True
    return abs(year - recorded_year) <= _MAX_YEAR_DIFFERENCE


def fill_blank_attributes(vehicle: Vehicle, source: Vehicle) -> Vehicle:
    """Return `vehicle` with its blanks, and any year that is assumed from a plate, taken from `source`."""
    values = {name: value for name, value in vehicle.items() if not is_blank(value)}
    if PLATE_AGE in values and source.get(YEAR):
        values = {name: value for name, value in values.items() if name not in (PLATE_AGE, YEAR)}
    return source | values


def attach_record(market: Market, appraisal: Appraisal, record: MotRecord) -> Appraisal:
    """Return `appraisal` with `record`, which fills its blank attributes unless it describes another vehicle."""
    recorded_vehicle, vehicle = build_market_vehicle(market, record), market.normalize_vehicle(appraisal.vehicle)
    if not is_matching_vehicle(vehicle, recorded_vehicle):
        return replace(appraisal, mot_record=record, mot_mismatch=format_vehicle_name(recorded_vehicle))
    assumed_fields = list(appraisal.assumed_fields)
    if FUEL in vehicle and vehicle[FUEL] is None and get_hybrid_engine_fuel(record):
        assumed_fields.append(FUEL)
    suggested_miles = analyze_history(record, record.retrieved_on).suggested_mileage
    if MILEAGE in vehicle and vehicle[MILEAGE] is None and suggested_miles:
        recorded_vehicle[MILEAGE] = int(convert_distance(suggested_miles, "miles", market.basis.unit))
        assumed_fields.append(MILEAGE)
    return replace(
        appraisal,
        vehicle=market.normalize_vehicle(fill_blank_attributes(vehicle, recorded_vehicle)),
        mot_record=record,
        mot_mismatch="",
        assumed_fields=tuple(assumed_fields),
    )


def analyze_appraisal(appraisal: Appraisal, unit: str) -> HistoryAnalysis | None:
    """Return the analysis of the appraisal's record on the day it was retrieved, or None if it has no record."""
    record, mileage = appraisal.mot_record, appraisal.vehicle.get(MILEAGE)
    if record is None:
        return None
    miles = float(convert_distance(mileage, unit, "miles")) if isinstance(mileage, int | float) else None
    analysis = analyze_history(record, record.retrieved_on, miles)
    if not appraisal.mot_mismatch:
        return analysis
    mismatch = HistoryWarning(WarningCode.VEHICLE_MISMATCH, f"The DVSA has this plate on a {appraisal.mot_mismatch}.")
    return replace(analysis, warnings=(mismatch, *analysis.warnings))


def get_deduction_name(defect: Defect) -> str:
    """Return the name of the adjustment for `defect`, as `Appraisal.with_adjustment` stores it."""
    name = " ".join(f"MOT: {defect.text}".split())
    return name if len(name) <= MAX_REASON_LENGTH else f"{name[: MAX_REASON_LENGTH - 1].rpartition(' ')[0]}…"


def find_deduction(appraisal: Appraisal, defect: Defect) -> Adjustment | None:
    """Return the adjustment that `appraisal` has for `defect`, or None."""
    name = get_deduction_name(defect)
    return next((adjustment for adjustment in appraisal.adjustments if adjustment.name == name), None)
