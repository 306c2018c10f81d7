"""The use of MOT records in a stock or auction list: filling blank attributes, and each vehicle's findings."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from leafsim.dealer.appraisal import Appraisal, attach_mileage_unit
from leafsim.dealer.batch_pricing import PricedInventory
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.mot_check import ASSUMPTION_NOTES, analyze_appraisal, attach_record, build_market_vehicle
from leafsim.markets import Market
from leafsim.mot.errors import MotErrorCode
from leafsim.mot.identifiers import parse_identifier
from leafsim.mot.records import MotRecord
from leafsim.vehicles.formatting import format_vehicle_name
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.schema import REGISTRATION, VIN, YEAR, Vehicle

type LookupResults = Mapping[str, MotRecord | MotErrorCode]  # by canonical identifier


class ListedVehicle(NamedTuple):
    """A row of a list. `identifier` is its canonical registration or VIN, or None if it has neither."""

    identifier: str | None
    vehicle: Vehicle


class MotFinding(NamedTuple):
    """The result of checking one row."""

    identifier: str
    title: str
    vehicle: Vehicle  # with its blanks filled
    warnings: tuple[str, ...]
    assumed_fields: tuple[str, ...] = ()
    recorded_fields: tuple[str, ...] = ()  # the attributes of `vehicle` that the record states
    mot_expiry: date | None = None
    last_mileage: int | None = None
    defect_count: int | None = None  # at the latest test


def select_identifier(registration: object, vin: object) -> str | None:
    """Return the canonical registration if it is valid, or else the VIN, or else None."""
    identifiers = (parse_identifier(value) for value in (registration, vin) if isinstance(value, str))
    return next(filter(None, identifiers), None)


def list_imported_vehicles(inventory: PricedInventory) -> list[ListedVehicle]:
    """Return the identifier and vehicle of each row. A row with misaligned cells has no identifier."""
    imported = inventory.imported
    identifiers = imported.metadata.reindex(columns=[REGISTRATION, VIN]).itertuples(index=False)
    return [
        ListedVehicle(None if has_extra_cells else select_identifier(*values), estimate.entered)
        for values, estimate, has_extra_cells in zip(
            identifiers, inventory.estimates, imported.has_extra_cells, strict=True
        )
    ]


def list_stock_vehicles(items: list[InventoryItem]) -> list[ListedVehicle]:
    """Return the identifier and vehicle of each of `items`."""
    return [
        ListedVehicle(select_identifier(item.registration, item.vin), attach_mileage_unit(item.vehicle, item.unit))
        for item in items
    ]


def check_vehicles(market: Market, vehicles: list[ListedVehicle], results: LookupResults) -> dict[int, MotFinding]:
    """Return, by row, the finding for each of `vehicles` that has a result."""
    findings = {}
    for row, (identifier, vehicle) in enumerate(vehicles):
        result = results.get(identifier or "")
        if identifier is None or result is None:
            continue
        if isinstance(result, MotErrorCode):
            findings[row] = MotFinding(identifier, format_vehicle_name(vehicle), vehicle, (result.value,))
            continue
        appraisal = attach_record(market, Appraisal(vehicle), result)
        analysis = analyze_appraisal(appraisal, market.basis.unit)
        assert analysis is not None
        recorded_vehicle = {} if appraisal.mot_mismatch else build_market_vehicle(market, result)
        stated_fields = [name for name, value in recorded_vehicle.items() if value is not None]
        findings[row] = MotFinding(
            identifier,
            format_vehicle_name(appraisal.vehicle),
            appraisal.vehicle,
            tuple(warning.message for warning in analysis.warnings),
            appraisal.assumed_fields,
            tuple(name for name in stated_fields if name not in appraisal.assumed_fields),
            analysis.mot_expiry or result.first_test_due,
            analysis.last_mileage,
            sum(map(len, analysis.open_defects.values())) if result.tests and result.tests[-1].lists_defects else None,
        )
    return findings


def apply_findings(inventory: PricedInventory, findings: Mapping[int, MotFinding]) -> PricedInventory:
    """Return `inventory` with the filled rows repriced, and each warning and assumption in its row's note."""
    if not findings:
        return inventory
    estimates, row_notes = list(inventory.estimates), list(inventory.imported.row_notes)
    filled_rows = [row for row, finding in findings.items() if finding.vehicle != estimates[row].entered]
    filled_vehicles = [findings[row].vehicle for row in filled_rows]
    for row, estimate in zip(
        filled_rows, inventory.market.estimate_all(filled_vehicles, inventory.valuation_date), strict=True
    ):
        estimates[row] = estimate
    sentences_by_row = {}
    for row, finding in findings.items():
        sentences = (*finding.warnings, *map(ASSUMPTION_NOTES.__getitem__, finding.assumed_fields))
        row_notes[row] = " ".join([row_notes[row], *sentences]).strip()
        sentences_by_row[row] = sentences
    return replace(
        inventory,
        imported=replace(inventory.imported, row_notes=row_notes),
        estimates=estimates,
        mot_warnings=sentences_by_row,
        assumed_fields={row: finding.assumed_fields for row, finding in findings.items()},
    )


def fill_stock_items(items: list[InventoryItem], findings: Mapping[int, MotFinding]) -> list[InventoryItem]:
    """Return the `items` that `findings` change, with their blanks filled. The book gets no assumed value."""
    filled_items = []
    for row, finding in findings.items():
        vehicle = items[row].vehicle
        if PLATE_AGE in vehicle and finding.vehicle.get(YEAR) and not finding.vehicle.get(PLATE_AGE):
            vehicle = {name: value for name, value in vehicle.items() if name not in (PLATE_AGE, YEAR)}
        recorded_values = {
            name: value
            for name, value in finding.vehicle.items()
            if name in finding.recorded_fields and vehicle.get(name) is None
        }
        if recorded_values:
            filled_items.append(replace(items[row], vehicle=vehicle | recorded_values))
    return filled_items
