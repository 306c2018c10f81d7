"""Detect and parse vehicle identifiers: stock numbers, registrations and VINs."""

import re

import pandas as pd

from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.sampling import ColumnSample
from leafsim.vehicles import dates, names, numbers
from leafsim.vehicles.text import normalize_key

VIN_PATTERN = re.compile(r"(?=.*\d)(?=.*[A-Z])[A-HJ-NPR-Z0-9]{17}")
_PLACEHOLDER_PATTERN = re.compile(
    r"tb[acd]|none|nil|new|unreg\w*|no(?:reg|plate|vin|ref)|private|pending|various|0*|x+"
)
_MAX_VEHICLES_PER_IDENTIFIER = 2  # allows for a plate transfer or a mistyped year; more indicates a placeholder
_MIN_CARDINALITY_CHECK_ROWS = 20


def is_identifier_candidate(sample: ColumnSample) -> bool:
    """Return False if the values have low cardinality, are years or dates, or are a row counter."""
    values = sample.texts[[not _is_placeholder(text) for text in sample.texts]]
    if values.empty or (len(values) > _MIN_CARDINALITY_CHECK_ROWS and values.nunique() < 0.1 * len(values)):
        return False
    return sample.compute_fraction(_is_registration_date) < 0.5 and not _is_row_counter(sample)


def _is_registration_date(text: str) -> bool:
    """Return whether `text` is a year or date, such as "2018 (18 reg)", which some files put under "Reg"."""
    if text.isdigit():
        return len(text) == 4 and dates.parse_year(text) >= 1990
    date_match = re.match(r"\d{4} ?\(|\d\d ?(?:reg|plate)|\d+[-/.]\d+(?:[-/.]\d+)?$", text, re.IGNORECASE)
    return bool(date_match) and (dates.is_date(text) or not re.fullmatch(r"[\d/.-]+", text))


def _is_row_counter(sample: ColumnSample) -> bool:
    """Return whether the values are row numbers, which would collide between files if used as identifiers."""
    if sample.compute_fraction(lambda text: re.fullmatch(r"0|[1-9]\d{0,6}", text)) < 0.95:
        return False
    values, rows = sample.amounts, sample.amounts.index
    if values[values.index[0]] <= 1:
        return True
    if header_scores.has_header_tokens(r"stock\w*|stk|ref|reference", sample.header):
        return False
    has_constant_offset = len(values) > 2 and (values - rows).nunique() == 1
    return bool(has_constant_offset or values.max() <= 10 * rows.max())


def _is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER_PATTERN.fullmatch(normalize_key(names.clean_text(text))))


def parse_identifiers(column: pd.Series, vehicles: pd.DataFrame) -> pd.Series:
    """Return the identifiers in `column`, with NA for placeholders. `vehicles` has each row's make, model and year."""
    identifiers = numbers.map_unique(
        column, lambda text: None if _is_placeholder(text) else names.clean_text(text)
    ).astype("str")
    is_duplicate = identifiers.duplicated(keep=False) & identifiers.notna()
    if vehicles.empty or not is_duplicate.any():
        return identifiers
    vehicle_hashes = pd.util.hash_pandas_object(vehicles[is_duplicate], index=False)
    vehicle_counts = vehicle_hashes.groupby(identifiers[is_duplicate]).nunique()
    return identifiers.mask(identifiers.isin(vehicle_counts.index[vehicle_counts > _MAX_VEHICLES_PER_IDENTIFIER]))
