"""Display text for attributes, values, counts and dates, shared by all screens and exports."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from leafsim.vehicles.text import is_blank

_ATTRIBUTE_LABELS = {
    "transmission": "Gearbox",
    "engine_size": "Engine",
    "battery_kwh": "Battery",
    "stock_date": "In stock since",
}
_UNLABELLED_ATTRIBUTES = {"make", "model", "mileage", "fuel", "transmission", "body"}
_SUFFIX_LABELLED_ATTRIBUTES = {"trim", "battery_kwh"}  # "M Sport trim", "64 kWh battery"
_ACRONYMS = {"mpg", "hp", "bhp", "kw", "abs", "co2", "vin", "vat"}


def format_label(attribute: str) -> str:
    """Return the display label of a column name."""
    if attribute in _ATTRIBUTE_LABELS:
        return _ATTRIBUTE_LABELS[attribute]
    text = " ".join(word.upper() if word in _ACRONYMS else word for word in attribute.split("_"))
    return text[:1].upper() + text[1:]


def format_vehicle_name(vehicle: Mapping[str, Any]) -> str:
    """Return "year make model", omitting missing values."""
    parts = [format_value(name, vehicle[name]) for name in ("year", "make", "model") if not is_blank(vehicle.get(name))]
    return " ".join(parts)


def format_value(attribute: str, value: Any, unit: str = "") -> str:
    """Return the display text of an attribute's value, or a dash if it is missing."""
    if is_blank(value):
        return "–"
    if isinstance(value, str):
        return value
    if isinstance(value, date):
        return f"{value.day} {value:%b %Y}"
    if attribute == "mileage":
        return f"{value:,.0f} {unit}".strip()
    if attribute == "engine_size":
        return f"{value:.1f} L" if value else "None"
    return f"{value:.10g} kWh" if attribute == "battery_kwh" else f"{value:.10g}"


def format_assumed_specs(specs: dict[str, Any]) -> str:
    """Return `specs` as text such as "Petrol, Manual, 1.0 L". An electric car's engine and gearbox are omitted."""
    implied = ("engine_size", "transmission") if specs.get("engine_size") == 0 else ()
    return ", ".join(format_value(name, value) for name, value in specs.items() if name not in implied)


def format_labelled_value(attribute: str, value: Any, unit: str) -> str:
    """Return the display text of a value, with its label where the value alone would be unclear."""
    if is_blank(value):
        return f"{format_label(attribute)} not known"
    if attribute == "engine_size":
        return f"{format_value(attribute, value)} engine" if value else "No engine"
    text = format_value(attribute, value, unit)
    if attribute in _UNLABELLED_ATTRIBUTES:
        return text
    label = format_label(attribute)
    return f"{text} {label.lower()}" if attribute in _SUFFIX_LABELLED_ATTRIBUTES else f"{label} {text}"


def pluralize(number: float, noun: str) -> str:
    """Return `number` followed by `noun`, with "s" appended unless `number` is 1."""
    return f"1 {noun}" if number == 1 else f"{number:,.0f} {noun}s"


def format_duration(years: float) -> str:
    """Return `years` as text in days, months or years, the last rounded to a half."""
    months = round(years * 12)
    if months < 1:
        return pluralize(max(round(years * 365), 1), "day")
    if months < 12:
        return pluralize(months, "month")
    rounded_years = round(years * 2) / 2
    return "1 year" if rounded_years == 1 else f"{rounded_years:g} years"


def format_long_date(day: date) -> str:
    """Return `day` as text such as "3 March 2026"."""
    return f"{day.day} {day:%B %Y}"
