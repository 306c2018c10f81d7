"""The years that a table's number plates imply, for the rows that state no year."""

from collections.abc import Set
from datetime import date

import pandas as pd

from leafsim.ingest.mapping.infer import ColumnMapping
from leafsim.ingest.mapping.synonyms import TITLE
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.plates import Plate, PlateFormat, is_mileage_inconsistent, parse_plate
from leafsim.vehicles.schema import MILEAGE, MODEL, REGISTRATION, SALE_DATE, YEAR, select_present_columns
from leafsim.vehicles.titles import parse_title

_TWENTIETH_CENTURY_YEAR_PATTERN = r"'?[89]\d"


def find_year_plates(mapping: ColumnMapping, vehicles: pd.DataFrame, known_models: Set[str]) -> dict[int, Plate]:
    """Return, by row label, the plate of each of `vehicles` that has no year.

    The sources, in order, are the year, registration, title and model columns. A table with no year column has such
    plates only if most of its rows do.
    """
    if mapping.overrides.get(YEAR) == "":
        return {}
    rows = vehicles.index[vehicles[YEAR].isna()] if YEAR in vehicles else vehicles.index
    plates: dict[int, Plate] = {}
    for field_name in select_present_columns((YEAR, REGISTRATION, TITLE, MODEL), mapping.columns):
        texts = mapping[field_name].loc[rows.difference(list(plates))]
        distinct_texts = texts.unique().tolist()
        if field_name in (TITLE, MODEL):
            plate_by_text = {text: _parse_title_plate(text, known_models) for text in distinct_texts}
        else:
            plate_by_text = {text: parse_plate(text) for text in distinct_texts}
        if field_name == YEAR and len(texts) and mapping[YEAR].str.fullmatch(_TWENTIETH_CENTURY_YEAR_PATTERN).any():
            # Beside "85" and "97", "68" is as likely to be 1968.
            plate_by_text |= {text: None for text in distinct_texts if len(text.strip("' ")) == 2}
        plates |= {row: plate for row, text in texts.items() if (plate := plate_by_text[text])}
    dated_count = sum(plate.year is not None for plate in plates.values())
    return plates if YEAR in vehicles or dated_count > len(vehicles) / 2 else {}


def fill_plate_years(vehicles: pd.DataFrame, plates: dict[int, Plate]) -> pd.DataFrame:
    """Return `vehicles` with the year of each of `plates`, which is NaN for a dateless plate."""
    if not plates:
        return vehicles
    years = pd.Series({row: plate.year for row, plate in plates.items()}, dtype=float).reindex(vehicles.index)
    return vehicles.assign(**{YEAR: vehicles[YEAR].fillna(years) if YEAR in vehicles else years})


def find_doubtful_rows(sales: pd.DataFrame, plates: dict[int, Plate], unit: str) -> list[int]:
    """Return the labels of the `sales` whose plate is obsolete, or disagrees with the mileage at the sale date."""
    rows = sales.loc[list(plates)].reindex(columns=[MILEAGE, SALE_DATE])
    sale_dates = pd.to_datetime(rows[SALE_DATE]).fillna(pd.Timestamp(date.today()))
    decimal_years = sale_dates.dt.year + sale_dates.dt.day_of_year / 366
    return [
        row
        for (row, plate), mileage, decimal_year in zip(plates.items(), rows[MILEAGE], decimal_years, strict=True)
        if plate.is_obsolete_format or is_mileage_inconsistent(plate, mileage, unit, decimal_year)
    ]


def describe_plate_years(row_count: int) -> list[str]:
    """Return a note that `row_count` years are assumed from plates, or [] if it is 0."""
    if not row_count:
        return []
    return [
        f"Assumed the year from the number plate for {pluralize(row_count, 'row')}. "
        "A column of registration dates is more accurate."
    ]


def _parse_title_plate(text: str, known_models: Set[str]) -> Plate | None:
    title = parse_title(text, known_models)
    plate = parse_plate(title.age_identifier or title.plate)
    return plate if plate and plate.format is not PlateFormat.DATELESS else None
