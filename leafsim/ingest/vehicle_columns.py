"""Parsing of one table's cells into vehicle attributes, for both sales files and stock lists."""

from collections.abc import Set
from functools import partial

import pandas as pd

from leafsim.ingest import units
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.infer import ColumnMapping
from leafsim.ingest.mapping.synonyms import TITLE
from leafsim.ingest.options import ImportOptions
from leafsim.ingest.vehicle_titles import parse_title_columns
from leafsim.vehicles import dates, names, numbers
from leafsim.vehicles.numbers import map_unique
from leafsim.vehicles.plates import parse_plate
from leafsim.vehicles.schema import (
    ENGINE_SIZE,
    FUEL,
    MAKE,
    MILEAGE,
    MODEL,
    REGISTRATION,
    TRANSMISSION,
    TRIM,
    YEAR,
    select_present_columns,
)
from leafsim.vehicles.text import normalize_key

_TEXT_FIELDS = (MAKE, MODEL, TRIM, TRANSMISSION, FUEL)
# The values that feeds require where an attribute is unknown, such as Facebook's OTHER, NONE and NOT_AVAILABLE.
_PLACEHOLDER_KEYS = {"other", "none", "notavailable", "notapplicable", "notspecified", "unspecified", "unlisted"}


def parse_vehicles(mapping: ColumnMapping, unit: str, options: ImportOptions, known_models: Set[str]) -> pd.DataFrame:
    """Return the attributes that the table has, and any trim. An unparsable number is NaN, and blank text is "".

    A plate gives no year here: see `plate_columns`.
    Mileages are converted to `unit`. `known_models` holds the normalized keys of the target market's models.
    """
    vehicles = pd.DataFrame(index=mapping.table.cells.index)
    for field in select_present_columns(_TEXT_FIELDS, mapping.columns):
        vehicles[field] = map_unique(mapping[field], partial(_parse_name, field))
    if YEAR in mapping:
        vehicles[YEAR] = map_unique(mapping[YEAR], dates.parse_written_year, float)
        if mapping.columns[YEAR] == mapping.columns.get(REGISTRATION):  # "2018 AB" is a dateless plate
            vehicles[YEAR] = vehicles[YEAR].mask(map_unique(mapping[YEAR], lambda text: bool(parse_plate(text)), bool))
    if ENGINE_SIZE in mapping:
        vehicles[ENGINE_SIZE] = map_unique(mapping[ENGINE_SIZE], numbers.parse_engine_size, float)
    if MILEAGE in mapping:
        is_in_thousands = units.is_mileage_in_thousands(mapping, options.mileage_thousands_header)
        vehicles[MILEAGE] = units.parse_mileages(mapping, unit, options.unit, is_in_thousands)
    if MODEL in mapping:
        is_description = header_scores.is_description_header(mapping.columns[MODEL]) and TRIM not in mapping
        parse_title_columns(
            vehicles,
            mapping[TITLE].str.replace("_", " ") if TITLE in mapping else None,
            known_models,
            split_models=options.split_model_column or is_description,
            excluded_columns={field for field, header in mapping.overrides.items() if header == ""},
        )
    if MAKE not in vehicles and (make := names.infer_make_from_file_name(mapping.table.name)):
        vehicles[MAKE] = make
    return vehicles


def _parse_name(field: str, text: str) -> str:
    """Return the canonical name in `text`, or "" for a placeholder. An underscore is a space, as in "Ford_Fiesta"."""
    return "" if normalize_key(text) in _PLACEHOLDER_KEYS else names.canonicalize_name(field, text.replace("_", " "))
