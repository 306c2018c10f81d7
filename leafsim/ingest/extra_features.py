"""Select extra features from the unmapped columns, excluding personal data, identifiers and target leakage."""

import re
from dataclasses import dataclass, field

import pandas as pd

from leafsim.ingest import trade_columns
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.infer import ColumnMapping
from leafsim.ingest.mapping.sampling import sample_nonblank
from leafsim.ingest.mapping.synonyms import SELECTABLE_FIELDS
from leafsim.ingest.table import RawTable
from leafsim.vehicles import dates, names, numbers
from leafsim.vehicles import schema as col
from leafsim.vehicles.text import normalize_key

PERSONAL_DATA_REASON = "may hold people's details, so it is not stored"
POST_SALE_REASON = "is not known until a car has sold, so it cannot predict a price"
IDENTIFIER_REASON = "identifies a car or a row, and says nothing of its worth"
PRICE_LEAKAGE_REASON = "gives the price away"
ADVERT_METADATA_REASON = "describes the advert, not the car"
OTHER_DATE_REASON = "is a date other than the sale's"
LOW_VARIANCE_REASON = "hardly varies, or is nearly empty"
REDUNDANT_REASON = "repeats another column, or was set to none"
UNRECOGNIZED_REASON = "is not known to describe the car, and could be personal or about money"
REPORTING_ONLY_REASON = "is for reports on where cars were bought, and does not affect prices"
NOT_SELECTED_REASON = "was not chosen"

_CONTACT_DETAILS_PATTERN = re.compile(
    r"\S@\S+\.\w|^[+0][\d ()-]{9,}$|^(?:mr|mrs|ms|miss|dr|herr|frau|mme)\.? \w|^[a-z]{1,2}\d\w? \d[a-z]{2}$",
    re.IGNORECASE,
)
_POWER_UNIT_PATTERN = re.compile(r"(?<![a-z])(?:b?hp|ps|cv|ch|pk)$", re.IGNORECASE)  # the units differ by < 2%
_ELAPSED_TIME_PATTERN = re.compile(
    r"(?:\d+|an?) ?(?:min\w*|h(?:ou)?rs?|days?|weeks?)$|.*\bago$|(?:today|yesterday|just now)\b", re.IGNORECASE
)
_SAMPLE_SIZE = 1_000
_MAX_SAFE_CARDINALITY = 12
_MAX_SAFE_MEDIAN = 100
_MAX_CATEGORY_LENGTH = 60  # longer values are treated as free text
_MAX_PRICE_CORRELATION = 0.93  # a higher rank correlation with price indicates target leakage
_MAX_FEATURE_VALUE = 1e9
# Names already used by fields, query parameters or output columns.
_RESERVED_NAMES = {
    *SELECTABLE_FIELDS,
    *col.DECLARED_COLUMNS,
    "market",
    "row",
    "rank",
    "similarity",
    "adjusted_price",
    "advert_count",
    "advert_date",
    "age",
    "miles",
    "when",
}
_RESERVED_NAMES |= {"own", "engine", "gearbox", "km", "from", "on"}


@dataclass
class ExtraColumns:
    """The unmapped columns of an import, split into features and exclusions."""

    features: dict[str, pd.Series] = field(default_factory=dict)  # feature name -> values
    feature_names_by_header: dict[str, str] = field(default_factory=dict)  # header -> feature name
    exclusion_reasons: dict[str, str] = field(default_factory=dict)  # header -> exclusion reason


def parse_extra_columns(
    mappings: list[ColumnMapping], selected_headers: list[str] | None, price: pd.Series
) -> ExtraColumns:
    """Return the extra features of `mappings` and the reason for each excluded column.

    `selected_headers` is the user's selection, or None for the default. `price` is concatenated over all tables.
    """
    tables = [mapping.table for mapping in mappings]
    selected_features = {
        infer_feature_name(table, matched_header)
        for table in tables
        for matched_header in map(table.find_column, selected_headers or [])
        if matched_header
    }
    extra_columns = ExtraColumns()
    for name, headers in _group_headers_by_feature(mappings).items():
        table, header = next(iter(headers.items()))
        column = pd.concat(
            [_get_column_or_blanks(source_table, headers.get(source_table)) for source_table in tables],
            ignore_index=True,
        )
        if name in selected_features:
            reason = POST_SALE_REASON if header_scores.is_post_sale_header(header) else None
        else:
            reason = get_exclusion_reason(table, header, column, price)
            if selected_headers is not None:
                reason = reason or NOT_SELECTED_REASON
        if reason and header == trade_columns.find_trade_header(table, trade_columns.STOCK_SOURCE):
            extra_columns.exclusion_reasons[header] = REPORTING_ONLY_REASON
        elif reason:
            extra_columns.exclusion_reasons[header] = reason
        else:
            extra_columns.features[name] = parse_feature_column(column)
            extra_columns.feature_names_by_header[header] = name
    return extra_columns


def to_feature_name(header: str) -> str:
    """Return `header` in snake case, prefixed with "other_" if that name is reserved."""
    name = header_scores.to_attribute_name(header) or "detail"
    return f"other_{name}" if name in _RESERVED_NAMES else name


def infer_feature_name(table: RawTable, header: str) -> str:
    """Return the feature name for `header`. An engine size column in horsepower is named "power"."""
    if header_scores.is_field_header(col.ENGINE_SIZE, header):
        unit_column = table.find_unit_column(header)
        if (
            sample_nonblank(table.cells[header] if unit_column is None else unit_column)
            .str.contains(_POWER_UNIT_PATTERN)
            .mean()
            > 0.5
        ):
            return "power"
    return to_feature_name(header)


def is_personal_data_column(header: str) -> bool:
    """Return whether `header` suggests personal data."""
    return header_scores.is_personal_data_header(header)


def is_default_feature(header: str, is_numeric: bool) -> bool:
    """Return whether `header` is a feature by default. For a boolean column, `is_numeric` is true."""
    return _get_header_exclusion_reason(header) is None and (
        is_numeric or header_scores.is_vehicle_feature_header(header)
    )


def parse_feature_column(column: pd.Series, numeric: bool | None = None) -> pd.Series:
    """Parse `column` as boolean labels, numbers or text. `numeric` forces the type; None infers it."""
    sample = sample_nonblank(column, _SAMPLE_SIZE)
    if numeric is None and _is_boolean_column(sample):
        return numbers.map_unique(
            column, lambda text: names.BOOLEAN_LABELS.get(normalize_key(text), names.clean_text(text))
        )
    if numeric or (numeric is None and _is_measurement_column(sample)):
        return numbers.parse_measurements(column).where(lambda values: values.abs() < _MAX_FEATURE_VALUE)
    # "None" is a real value of a feature such as service history, but not of a body style.
    is_body_column = sample.map(names.is_body_style).mean() > 0.5
    placeholders = ("notavailable", "other", "none") if is_body_column else ("notavailable",)
    return numbers.map_unique(
        column, lambda text: "" if normalize_key(text) in placeholders else names.clean_text(text)
    )


def _is_boolean_column(texts: pd.Series) -> bool:
    return all(
        normalize_key(text) in names.BOOLEAN_LABELS and not text.startswith(("0.1", "-")) for text in texts.unique()
    )


def _is_measurement_column(texts: pd.Series) -> bool:
    """Return whether `texts` are numbers with one unit, unlike "5dr Hatchback" and "5dr Estate", or "Euro 6"."""
    units = texts.str.replace(_POWER_UNIT_PATTERN, "hp", regex=True).str.replace(r"[\d\W]", "", regex=True).str.lower()
    has_single_unit = units.value_counts(normalize=True).max() >= 0.85
    start_with_letters = texts.str.match(r"[^\W\d_]").mean() > 0.5
    return has_single_unit and not start_with_letters and numbers.parse_measurements(texts).notna().mean() >= 0.9


def get_exclusion_reason(table: RawTable, header: str, column: pd.Series, price: pd.Series) -> str | None:
    """Return why `column` is excluded by default, or None. `column` and `price` may span multiple tables."""
    sample = sample_nonblank(column, _SAMPLE_SIZE)
    if sample.empty:
        return LOW_VARIANCE_REASON
    if sample.str.contains(_CONTACT_DETAILS_PATTERN).mean() > 0.05:
        return PERSONAL_DATA_REASON
    if reason := _get_header_exclusion_reason(header):
        return reason
    if sample.str.match(_ELAPSED_TIME_PATTERN).mean() > 0.5 and not header_scores.has_header_tokens(
        r"warrant\w+|guarantee|charg\w+|mot", header
    ):
        return ADVERT_METADATA_REASON
    nonblank_count = (column != "").sum()
    if nonblank_count < max(10, 0.02 * len(column)) or column.value_counts().iloc[0] > 0.99 * len(column):
        return LOW_VARIANCE_REASON
    if (sample.map(dates.is_date) & ~sample.str.fullmatch(r"[\d.,]+")).mean() > 0.4:
        return OTHER_DATE_REASON
    if _is_redundant_column(table, header):
        return REDUNDANT_REASON
    if _is_boolean_column(sample):
        return None
    if _is_measurement_column(sample):
        return _get_numeric_exclusion_reason(header, sample, price)
    if sample.nunique() > 0.5 * len(sample) or sample.str.len().median() > _MAX_CATEGORY_LENGTH:
        return IDENTIFIER_REASON
    has_known_values = max(sample.map(names.is_body_style).mean(), sample.map(names.is_colour).mean()) > 0.6
    return None if has_known_values or header_scores.is_vehicle_feature_header(header) else UNRECOGNIZED_REASON


def _get_header_exclusion_reason(header: str) -> str | None:
    if header_scores.is_personal_data_header(header):
        return PERSONAL_DATA_REASON
    if header_scores.is_price_leakage_header(header):
        return PRICE_LEAKAGE_REASON
    if header_scores.is_post_sale_header(header):
        return POST_SALE_REASON
    if header_scores.is_advert_metadata_header(header):
        return ADVERT_METADATA_REASON
    return IDENTIFIER_REASON if header_scores.is_identifier_header(header) else None


def _is_redundant_column(table: RawTable, header: str) -> bool:
    is_unit_column = header_scores.has_header_tokens("units?$|currency", header)
    return is_unit_column or any(score.header == header and score.is_conclusive for score in table.column_scores)


def _get_numeric_exclusion_reason(header: str, sample: pd.Series, price: pd.Series) -> str | None:
    values = numbers.parse_measurements(sample).dropna()
    if values.is_unique and (values.is_monotonic_increasing or values.is_monotonic_decreasing):
        return IDENTIFIER_REASON
    values = values[values != 0]  # 0 often encodes a missing value
    is_price_correlated = (
        values.nunique() > 20 and values.rank().corr(price[values.index].rank()) > _MAX_PRICE_CORRELATION
    )
    is_money = sample.map(numbers.detect_currency).notna().mean() > 0.5 and not header_scores.has_header_tokens(
        "tax", header
    )
    if is_price_correlated or is_money:
        return PRICE_LEAKAGE_REASON
    # Unlabelled phone numbers and monetary amounts have both high cardinality and high magnitude.
    is_low_risk = values.nunique() <= _MAX_SAFE_CARDINALITY or values.abs().median() < _MAX_SAFE_MEDIAN
    is_power = sample.str.contains(_POWER_UNIT_PATTERN).mean() > 0.5
    return None if is_low_risk or is_power or header_scores.is_vehicle_feature_header(header) else UNRECOGNIZED_REASON


def _group_headers_by_feature(mappings: list[ColumnMapping]) -> dict[str, dict[RawTable, str]]:
    """Return {feature name: {table: header}} for the unmapped columns."""
    headers_by_feature: dict[str, dict[RawTable, str]] = {}
    for mapping in mappings:
        for header in mapping.unmapped_headers:
            headers_by_feature.setdefault(infer_feature_name(mapping.table, header), {}).setdefault(
                mapping.table, header
            )
    return headers_by_feature


def _get_column_or_blanks(table: RawTable, header: str | None) -> pd.Series:
    return table.cells[header] if header else pd.Series("", table.cells.index, dtype="str")
