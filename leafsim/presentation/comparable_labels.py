"""Text that says what a comparable is. Every table, list and PDF takes it from here, so no advert is called a sale."""

from leafsim.markets import Market
from leafsim.presentation.messages import format_vehicle_with_mileage
from leafsim.pricing import Comparable
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.formatting import format_value, pluralize
from leafsim.vehicles.names import TRADE
from leafsim.vehicles.schema import BATTERY_KWH, ENGINE_SIZE, MAKE, MILEAGE, MODEL, SALE_TYPE, TRIM, YEAR, Vehicle
from leafsim.vehicles.text import is_blank


def format_source_label(market: Market, comparable: Comparable) -> str:
    """Return what `comparable` is, such as "14 adverts" or "You sold", or "" if all of the market's rows are alike."""
    if comparable.advert:
        return comparable.advert.seller
    if comparable.advert_count and comparable.is_advert_group:
        return pluralize(comparable.advert_count, "advert")
    if comparable.car.get(SALE_TYPE) == TRADE:
        return TRADE
    base = market.provenance.base_basis
    if base is None and not market.adverts.fitted and not market.stock:
        return ""
    if comparable.is_dealer_row and comparable.price_kind == SOLD and not market.basis.is_synthetic:
        return "You sold"
    if comparable.is_dealer_row or base is None:
        return f"Your {market.basis.singular_noun}"
    return f"{base.region or 'Other'} {'sale' if comparable.price_kind == SOLD else 'advert'}"


def format_advert_status(comparable: Comparable) -> str:
    """Return an advert's history, as in "For sale 21 days, 1 price cut", or "" for another comparable."""
    advert = comparable.advert
    if not advert:
        return ""
    days = pluralize(advert.days_advertised, "day")
    if advert.is_current:
        status = f"For sale {days}" if advert.days_advertised else "For sale"
    elif advert.is_listed:
        status = "Old advert"
    else:
        status = f"Gone, seen for {days}" if advert.days_advertised else "Gone"
    return f"{status}, {pluralize(advert.price_cut_count, 'price cut')}" if advert.price_cut_count else status


def format_full_name(vehicle: Vehicle, with_make: bool = True) -> str:
    """Return the year, make, model, engine or battery, and trim, as in "2021 Nissan Qashqai 1.3 Tekna"."""
    parts = {
        name: format_value(name, vehicle[name]).removesuffix(" L" if name == ENGINE_SIZE else "")
        for name in (YEAR, MAKE, MODEL, ENGINE_SIZE, BATTERY_KWH, TRIM)
        if not is_blank(vehicle.get(name)) and vehicle[name] and (with_make or name != MAKE)
    }
    if parts.get(ENGINE_SIZE, "") in parts.get(TRIM, ""):  # a derivative, such as "1.5 TSI Match"
        parts.pop(ENGINE_SIZE, None)
    return " ".join(parts.values())


def format_comparable_description(market: Market, comparable: Comparable) -> str:
    """Return the vehicle and mileage; for a group, as in "14 adverts · 2021 Qashqai 1.3 Tekna · about 40,000 miles"."""
    vehicle = comparable.car
    if not comparable.is_advert_group:
        return format_vehicle_with_mileage(vehicle, market.basis)
    name = format_full_name(vehicle, with_make=not comparable.same_model)
    mileage = format_value(MILEAGE, vehicle[MILEAGE], market.basis.unit)
    return f"{format_source_label(market, comparable)} · {name} · about {mileage}"
