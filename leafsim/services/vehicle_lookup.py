"""Identification of a vehicle by its plate or VIN, from the DVSA and from the dealer's own records."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from leafsim.dealer import mot_check
from leafsim.dealer.appraisal import Appraisal, attach_mileage_unit
from leafsim.errors import LeafSimError
from leafsim.markets import Market
from leafsim.mot.identifiers import parse_identifier
from leafsim.mot.records import MotRecord
from leafsim.mot.synthetic import generate_history
from leafsim.services import dealer_service, mot_service
from leafsim.services.workspace import Workspace
from leafsim.storage import appraisals, mot_files
from leafsim.vehicles.formatting import format_long_date, format_vehicle_name
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.schema import MILEAGE, REGISTRATION, VIN, YEAR, Vehicle, select_present_columns


class DealerVehicle(NamedTuple):
    """A vehicle from the dealer's appraisals, stock or sales."""

    vehicle: Vehicle
    source: str  # such as "your stock"


class LookupResult(NamedTuple):
    """What is known about one plate or VIN."""

    record: MotRecord | None
    dealer_vehicle: DealerVehicle | None
    error_message: str  # why a source could not be read, or ""


def look_up_vehicle(workspace: Workspace, market: Market, identifier: str) -> LookupResult:
    """Return the DVSA's record of `identifier`, if there are credentials, and the dealer's own."""
    record, dealer_vehicle, error_message = None, None, ""
    try:
        dealer_vehicle = next(_find_dealer_vehicles(workspace, market, identifier), None)
    except LeafSimError as error:
        error_message = str(error)
    if parse_identifier(identifier) and mot_service.is_lookup_configured(workspace):
        try:
            record = mot_service.look_up_record(workspace, identifier)
        except LeafSimError as error:
            error_message = str(error)
    if record and dealer_vehicle:  # the plate may have been transferred since
        recorded_vehicle = mot_check.build_market_vehicle(market, record)
        if not mot_check.is_matching_vehicle(dealer_vehicle.vehicle, recorded_vehicle):
            dealer_vehicle = None
    return LookupResult(record, dealer_vehicle, error_message)


def is_other_vehicle(market: Market, appraisal: Appraisal, result: LookupResult) -> bool:
    """Return whether `result` describes another vehicle than `appraisal` does."""
    if result.record:
        found_vehicle = mot_check.build_market_vehicle(market, result.record)
    else:
        found_vehicle = result.dealer_vehicle.vehicle if result.dealer_vehicle else {}
    return not mot_check.is_matching_vehicle(appraisal.vehicle, found_vehicle)


def apply_lookup(market: Market, appraisal: Appraisal, result: LookupResult) -> Appraisal:
    """Return `appraisal` with its blanks filled from `result`. A mileage from either source is an assumption."""
    if result.dealer_vehicle and not is_other_vehicle(market, appraisal, result):
        source = result.dealer_vehicle.vehicle
        if result.record:  # the MOT trend estimates today's mileage, and the dealer's own reading is out of date
            source = source | {MILEAGE: None}
        elif appraisal.vehicle.get(MILEAGE) is None and source.get(MILEAGE) is not None:
            appraisal = replace(appraisal, assumed_fields=(*appraisal.assumed_fields, MILEAGE))
        vehicle = mot_check.fill_blank_attributes(appraisal.vehicle, source)
        appraisal = replace(appraisal, vehicle=market.normalize_vehicle(vehicle))
    return mot_check.attach_record(market, appraisal, result.record) if result.record else appraisal


def attach_available_record(workspace: Workspace, market: Market, appraisal: Appraisal) -> Appraisal:
    """Return `appraisal` with today's cached record or, in the synthetic workspace, a synthetic one. Send nothing."""
    if workspace.is_synthetic:
        record = generate_synthetic_record(appraisal.vehicle)
        return replace(appraisal, mot_record=record) if record else appraisal
    identifier = None if workspace.is_demo else parse_identifier(appraisal.plate)
    result = mot_files.load_cached_result(identifier, date.today()) if identifier else None
    return mot_check.attach_record(market, appraisal, result) if isinstance(result, MotRecord) else appraisal


def generate_synthetic_record(vehicle: Vehicle) -> MotRecord | None:
    """Return a synthetic history that is seeded by `vehicle`, or None unless it has a valid year and mileage."""
    year, mileage, today = vehicle.get(YEAR), vehicle.get(MILEAGE), date.today()
    if not (isinstance(year, int) and isinstance(mileage, int) and 1900 < year <= today.year):
        return None
    seed = f"{format_vehicle_name(vehicle)} {mileage}"
    return generate_history(seed, min(date(year, 1 + mileage // 10 % 12, 14), today), mileage, today)


def _find_dealer_vehicles(workspace: Workspace, market: Market, identifier: str) -> Iterator[DealerVehicle]:
    """Yield the vehicles with `identifier`: those in stock, then appraisals, sales and earlier stock, newest first."""
    key, currency = normalize_identifier(identifier), market.basis.currency

    def build_match(vehicle: Vehicle, unit: str, source: str) -> DealerVehicle:
        return DealerVehicle(market.normalize_vehicle(attach_mileage_unit(vehicle, unit)), source)

    items = [
        item
        for item in reversed(dealer_service.get_inventory_snapshot(workspace, currency).items)
        if key in (normalize_identifier(item.registration or ""), normalize_identifier(item.vin or ""))
    ]
    yield from (build_match(item.vehicle, item.unit, "your stock") for item in items if not item.left_on)
    for saved in reversed(appraisals.find_appraisals_by_plate(workspace.database, [identifier], currency)):
        source = f"your appraisal of {format_long_date(date.fromisoformat(saved.saved_on))}"
        yield build_match(saved.appraisal.vehicle, saved.unit, source)
    if sales_market := dealer_service.find_dealer_sales_market(workspace, market):
        sales = sales_market.ledger.sales
        for column in select_present_columns((REGISTRATION, VIN), sales):
            identifiers = sales[column].dropna().astype(str)
            is_match = identifiers.str.replace(r"[\s-]", "", regex=True).str.lower() == key
            for sale in reversed(sales.loc[identifiers.index[is_match]].to_dict("records")):
                yield build_match({str(name): sale[name] for name in sale}, sales_market.basis.unit, "your sales")
    yield from (build_match(item.vehicle, item.unit, "your earlier stock") for item in items if item.left_on)
