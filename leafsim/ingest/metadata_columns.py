"""Parse row metadata: identifiers and reporting fields, none of which is a model input."""

import pandas as pd

from leafsim.ingest import date_columns, trade_columns, units
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.identifiers import parse_identifiers
from leafsim.ingest.mapping.infer import ColumnMapping
from leafsim.ingest.mapping.synonyms import TITLE
from leafsim.vehicles import names, numbers
from leafsim.vehicles import schema as col

_MAX_TEXT_LENGTH = 200
_MAX_DISTINCT_SOURCES = 30  # higher cardinality suggests seller names, which may be personal data
_MAX_DAYS_IN_STOCK = 3_650


def parse_metadata(mapping: ColumnMapping, vehicles: pd.DataFrame, price_scale: float | None) -> pd.DataFrame:
    """Return the table's metadata columns, except for the source file, stock date and withdrawn flag."""
    metadata = pd.DataFrame({col.SOURCE_ROW: vehicles.index}, vehicles.index)
    identity = vehicles[col.select_present_columns([col.MAKE, col.MODEL, col.YEAR], vehicles)]
    for identifier_field in col.select_present_columns(col.ID_COLUMNS, mapping.columns):
        metadata[identifier_field] = parse_identifiers(mapping[identifier_field], identity)
    if derivative_field := _select_derivative_field(mapping, vehicles):
        metadata[col.DERIVATIVE] = _clean_text_column(mapping[derivative_field])
    for field_name in col.select_present_columns([col.PURCHASE_PRICE, col.PREPARATION_COST], mapping.columns):
        metadata[field_name] = units.parse_costs(mapping, field_name, price_scale)
    if col.SALE_TYPE in mapping:
        metadata[col.SALE_TYPE] = _clean_text_column(mapping[col.SALE_TYPE])
    if source_header := trade_columns.find_trade_header(mapping.table, trade_columns.STOCK_SOURCE):
        sources = _clean_text_column(mapping.table.cells[source_header])
        if sources.nunique() <= _MAX_DISTINCT_SOURCES:
            metadata[col.STOCK_SOURCE] = sources
    return metadata


def parse_stock_dates(mapping: ColumnMapping, order: str | None, end_date: pd.Series | pd.Timestamp) -> pd.Series:
    """Return each vehicle's stock date. A count of days is subtracted from `end_date` (the sale date or today)."""
    column = mapping[col.STOCK_DATE]
    days = numbers.parse_amounts(column)
    if header_scores.is_day_count_header(str(column.name)) or days.median() < _MAX_DAYS_IN_STOCK:
        duration = pd.to_timedelta(days.where(days.between(0, _MAX_DAYS_IN_STOCK)).round(), unit="D")
        return (end_date - duration).astype("datetime64[ms]")
    return date_columns.parse_date_column(column, order)


def _select_derivative_field(mapping: ColumnMapping, vehicles: pd.DataFrame) -> str | None:
    """Return the field with the most specific description of the derivative, or None."""
    if col.TRIM in mapping:
        return col.TRIM
    if mapping.overrides.get(col.TRIM) == "":
        return None
    if TITLE in mapping:
        return TITLE
    model_contains_trim = col.TRIM in vehicles and (vehicles[col.TRIM] != "").any()
    return col.MODEL if model_contains_trim else None


def _clean_text_column(column: pd.Series) -> pd.Series:
    blank = numbers.map_unique(column, lambda text: not names.clean_text(text), bool)
    return column.astype("str").str.strip().str.slice(0, _MAX_TEXT_LENGTH).mask(blank)
