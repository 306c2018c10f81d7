"""Infer a `ColumnMapping` from user overrides and column scores, and report missing or ambiguous key fields."""

from dataclasses import dataclass

import pandas as pd

from leafsim.errors import AmbiguousInputError, ErrorCode, LeafSimError
from leafsim.ingest.mapping import column_scores, header_scores
from leafsim.ingest.mapping.column_scores import MIN_ACCEPTED_SCORE, MIN_CANDIDATE_SCORE, ColumnScore
from leafsim.ingest.mapping.sampling import ColumnSample, sample_nonblank
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, IDENTIFIER, KEY_FIELDS, SELECTABLE_FIELDS, STATUS, TITLE, VAT
from leafsim.ingest.table import RawTable
from leafsim.ingest.vat import find_vat_header
from leafsim.vehicles import dates, plates
from leafsim.vehicles import schema as col
from leafsim.vehicles.text import normalize_key

_MIN_VALUE_SCORING_ROWS = 5
_REGISTRATION_DATE_TOKENS = r"reg|regd|regist\w+|dor|\w*matric\w+"

_MIN_TITLE_FRACTION_GAP = 0.1  # a smaller difference in the fraction of well-formed titles is left to the header score
_SHARED_COLUMN_FIELDS = ({col.REGISTRATION, col.YEAR}, {ADVERT_DATE, col.STOCK_DATE})
_MAX_LISTED_HEADERS = 40
_MAX_CANDIDATE_HEADERS = 5
_EXPECTED_CONTENT_LABELS = {
    col.PRICE: "figures",
    col.MILEAGE: "odometer readings",
    col.YEAR: "years",
    col.MODEL: "models' names",
}


@dataclass(frozen=True)
class ColumnMapping:
    """The assignment of a table's columns to fields. Indexing by field name returns the column."""

    table: RawTable
    columns: dict[str, str]  # field -> header, including non-selectable fields
    overrides: dict[str, str]  # user-specified field -> header; "" disables the field

    def __contains__(self, field_name: str) -> bool:
        return field_name in self.columns

    def __getitem__(self, field_name: str) -> pd.Series:
        return self.table.cells[self.columns[field_name]]

    @property
    def selectable_columns(self) -> dict[str, str]:
        """Return the field -> header entries for SELECTABLE_FIELDS."""
        selected = {
            field_name: header for field_name, header in self.columns.items() if field_name in SELECTABLE_FIELDS
        }
        for identifier_field in col.select_present_columns(col.ID_COLUMNS, self.columns):
            if self.columns[identifier_field] not in selected.values():
                selected.setdefault(IDENTIFIER, self.columns[identifier_field])
        return selected

    @property
    def status_headers(self) -> list[str]:
        """Return the headers of all status columns, such as a stock status and an invoice status."""
        inferred_headers = [
            score.header
            for score in self.table.column_scores
            if score.field == STATUS and score.total >= MIN_ACCEPTED_SCORE
        ]
        if STATUS not in self.overrides:
            return inferred_headers
        selected_header = self.columns.get(STATUS)
        if selected_header in inferred_headers:
            return inferred_headers
        return [selected_header] if selected_header else []

    @property
    def unmapped_headers(self) -> list[str]:
        """Return the headers that are neither mapped to a field nor status columns."""
        mapped_headers = {*self.columns.values(), *self.status_headers}
        return [header for header in self.table.cells if header not in mapped_headers]


def infer_column_mapping(
    table: RawTable, overrides: dict[str, str], excluded_header: str | None = None
) -> ColumnMapping:
    """Apply `overrides`, then assign the remaining fields greedily by score. `excluded_header` is not a candidate."""
    columns = {
        field_name: matched_header
        for field_name, header in overrides.items()
        if header and (matched_header := table.find_column(header))
    }
    excluded_fields = {field_name for field_name, header in overrides.items() if not header}
    if IDENTIFIER in columns:
        identifier_header = columns.pop(IDENTIFIER)
        columns[_infer_identifier_field(table, identifier_header)] = identifier_header
    if IDENTIFIER in excluded_fields:
        excluded_fields |= set(col.ID_COLUMNS)
    if col.YEAR in columns and columns[col.YEAR] in _find_title_headers(table):
        del columns[col.YEAR]  # the title parser distinguishes a year from a Peugeot 2008
        excluded_fields.add(col.YEAR)
    if VAT not in overrides and (vat_header := find_vat_header(table)) and vat_header not in columns.values():
        columns[VAT] = vat_header

    candidates = [
        score for score in table.column_scores if score.total >= MIN_ACCEPTED_SCORE and score.header != excluded_header
    ]
    while candidates := [score for score in candidates if _is_assignable(score, columns, excluded_fields)]:
        best = candidates[0]
        if _is_ambiguous_tie(best, candidates):
            excluded_fields.add(best.field)
        else:
            columns[best.field] = best.header

    if col.MODEL not in columns and overrides.get(col.MODEL) != "":
        _assign_fallback_model(table, columns, overrides)
    if TITLE in columns and not _is_vehicle_title_column(table, columns[TITLE]):
        del columns[TITLE]
    if col.MODEL in columns and TITLE not in columns and (header := _find_long_model_header(table, columns)):
        columns[TITLE] = header
    if col.YEAR not in overrides and (header := _find_registration_date_header(table, columns, excluded_header)):
        columns[col.YEAR] = header
    if col.YEAR not in {*columns, *excluded_fields} and _has_dated_plates(table, columns):
        columns[col.YEAR] = columns[col.REGISTRATION]
    if len(table.cells) < _MIN_VALUE_SCORING_ROWS:
        columns |= _map_key_fields_by_header(table, columns, excluded_fields)
    return ColumnMapping(table, columns, overrides)


def _is_assignable(score: ColumnScore, columns: dict[str, str], excluded_fields: set[str]) -> bool:
    """Return whether the field and column of `score` are unassigned, or are a pair in _SHARED_COLUMN_FIELDS."""
    if score.field in columns or score.field in excluded_fields:
        return False
    field_names = {field_name for field_name, header in columns.items() if header == score.header}
    return not field_names or field_names | {score.field} in _SHARED_COLUMN_FIELDS


def _find_title_headers(table: RawTable) -> list[str]:
    """Return the headers of the columns whose values start with a make and a model, the highest score first."""
    return [
        score.header
        for score in table.column_scores
        if score.field == TITLE and score.value_score == column_scores.CERTAIN_SCORE
    ]


def _assign_fallback_model(table: RawTable, columns: dict[str, str], overrides: dict[str, str]) -> None:
    """Map the model to the best title column, or else to a column such as "Model/Variant". Update `columns`."""
    if TITLE in columns:
        title_fractions = {
            header: ColumnSample(table.cells[header]).compute_fraction(column_scores.has_make_and_model)
            for header in [columns[TITLE], *_find_title_headers(table)]
            if header == columns[TITLE] or header not in columns.values()
        }
        best_header = max(title_fractions, key=title_fractions.__getitem__)
        is_better = title_fractions[best_header] > title_fractions[columns[TITLE]] + _MIN_TITLE_FRACTION_GAP
        columns[col.MODEL] = best_header if is_better else columns.pop(TITLE)
    elif col.TRIM not in overrides and any(
        (score.field, score.header) == (col.MODEL, columns.get(col.TRIM)) and score.total >= MIN_ACCEPTED_SCORE
        for score in table.column_scores
    ):
        columns[col.MODEL] = columns.pop(col.TRIM)


def _find_long_model_header(table: RawTable, columns: dict[str, str]) -> str | None:
    """Return the header of an unmapped column that extends the model, as CAP's "FOCUS DIESEL HATCHBACK" does."""
    for score in table.column_scores:
        if score.field == col.MODEL and score.header_score and score.header not in columns.values():
            texts = sample_nonblank(table.cells[score.header]).map(normalize_key)
            models = table.cells[columns[col.MODEL]].loc[texts.index].astype("str").map(normalize_key)
            match_count = sum(
                text != model and text.startswith(model) for text, model in zip(texts, models, strict=True)
            )
            if match_count > column_scores.MAJORITY_FRACTION * len(texts):
                return score.header
    return None


def _is_ambiguous_tie(best: ColumnScore, candidates: list[ColumnScore]) -> bool:
    """Return whether `best` is tied for a key field or the sale date, and its header is not a synonym."""
    tied_scores = [score for score in candidates if score.field == best.field and score.total == best.total]
    return (
        len(tied_scores) > 1
        and best.header_score < header_scores.SYNONYM_SCORE
        and best.field in (*KEY_FIELDS, col.SALE_DATE)
    )


def _infer_identifier_field(table: RawTable, header: str) -> str:
    scores = (score for score in table.column_scores if score.header == header and score.total >= MIN_ACCEPTED_SCORE)
    return next((score.field for score in scores if score.field in col.ID_COLUMNS), col.STOCK_NUMBER)


def _is_vehicle_title_column(table: RawTable, header: str) -> bool:
    """Return whether the column contains vehicle titles. A "Description" column may contain unrelated notes."""
    scores = (score for score in table.column_scores if (score.field, score.header) == (TITLE, header))
    return next(scores).value_score >= column_scores.LIKELY_SCORE


def _find_registration_date_header(table: RawTable, columns: dict[str, str], excluded_header: str | None) -> str | None:
    """Return an unmapped column of registration dates, unless the mapped year column already has written years.

    Its values alone score too low if they span only a year or two, because sale dates do too.
    """

    def has_written_years(header: str) -> bool:
        texts = sample_nonblank(table.cells[header])
        is_written = [len(text) > 2 and dates.parse_written_year(text) > 0 for text in texts]  # "19" may be a plate
        return sum(is_written) > column_scores.MAJORITY_FRACTION * len(texts)

    year_header = columns.get(col.YEAR)
    if year_header and not header_scores.has_header_tokens("plate|reg|registration", year_header):
        return None
    if year_header and has_written_years(year_header):
        return None
    headers = (
        score.header
        for score in table.column_scores
        if score.field == col.YEAR and score.header not in (*columns.values(), excluded_header)
        if header_scores.has_header_tokens(_REGISTRATION_DATE_TOKENS, score.header)
    )
    return next(filter(has_written_years, headers), None)


def _has_dated_plates(table: RawTable, columns: dict[str, str]) -> bool:
    if col.REGISTRATION not in columns:
        return False
    parsed = [plates.parse_plate(text) for text in sample_nonblank(table.cells[columns[col.REGISTRATION]])]
    return sum(bool(plate and plate.year) for plate in parsed) > len(parsed) / 2


def _map_key_fields_by_header(table: RawTable, columns: dict[str, str], excluded_fields: set[str]) -> dict[str, str]:
    """Map key fields by header alone, so that one invalid cell in a small table does not exclude its column."""
    return {
        field_name: header
        for field_name in KEY_FIELDS
        for header in table.cells
        if field_name not in {*columns, *excluded_fields}
        and header not in columns.values()
        and header_scores.is_field_header(field_name, header)
        if (table.cells[header] != "").any()
    }


def raise_if_field_ambiguous(mapping: ColumnMapping, field_name: str) -> None:
    """Raise if optional `field_name` is unmapped but has a candidate column, or a header with invalid values."""
    if field_name in mapping or mapping.overrides.get(field_name) == "":
        return
    if _find_candidate_headers(mapping, field_name) or _describe_content_mismatch(mapping, field_name):
        raise _build_column_error(mapping, field_name, is_optional=True)


def build_missing_column_error(mapping: ColumnMapping, *field_names: str) -> LeafSimError:
    """Return the error for a table that has none of `field_names` and requires one."""
    return _build_column_error(mapping, field_names[0], is_optional=False, field_label=" or ".join(field_names))


def _build_column_error(
    mapping: ColumnMapping, field_name: str, is_optional: bool, field_label: str = ""
) -> LeafSimError:
    table = mapping.table
    candidate_headers = _find_candidate_headers(mapping, field_name)
    message = (
        _describe_content_mismatch(mapping, field_name)
        + f"Which column of {table.name} holds the {field_label or field_name}? "
    )
    if candidate_headers:
        message += f"It could be {' or '.join(f'“{header}”' for header in candidate_headers)}."
    else:
        message += f"Choose one of: {', '.join(list(table.cells)[:_MAX_LISTED_HEADERS])}."

    option = f"--column {field_name}=HEADER"
    if table.worksheet_note and not is_optional:
        message += f" {table.worksheet_note}"
        option += ", or --sheet NAME"
    answers: dict[str, object] = {header: _build_overrides(mapping, field_name, header) for header in candidate_headers}
    if is_optional:
        option += f", or --column {field_name}= for none"
        answers[f"None: take no account of the {field_name}"] = _build_overrides(mapping, field_name, "")
    return (
        AmbiguousInputError(message, option, "columns", answers, code=ErrorCode.COLUMN_REQUIRED)
        if answers
        else LeafSimError(message, option, code=ErrorCode.COLUMN_REQUIRED)
    )


def _build_overrides(mapping: ColumnMapping, field_name: str, header: str) -> dict[str, str]:
    other_overrides = {
        other_field: other_header
        for other_field, other_header in mapping.overrides.items()
        if not other_header or other_header != header
    }
    return other_overrides | {field_name: header}


def _find_candidate_headers(mapping: ColumnMapping, field_name: str) -> list[str]:
    available_headers = [
        header
        for header in mapping.unmapped_headers
        if not header_scores.is_identifier_header(header) or field_name == col.YEAR
    ]
    if header_scores.is_generic_date_header(mapping.columns.get(col.SALE_DATE, "")):
        available_headers.append(mapping.columns[col.SALE_DATE])  # a generic "Date" may be the registration date
    if field_name == col.MODEL and col.TRIM in mapping:
        available_headers.append(mapping.columns[col.TRIM])  # a derivative may start with the model
    scores = (
        score
        for score in mapping.table.column_scores
        if score.field == field_name and score.value_score >= MIN_CANDIDATE_SCORE
    )
    return [score.header for score in scores if score.header in available_headers][:_MAX_CANDIDATE_HEADERS]


def _describe_content_mismatch(mapping: ColumnMapping, field_name: str) -> str:
    """Return a sentence on a column whose header matches `field_name` but whose values do not, or ""."""
    if field_name not in _EXPECTED_CONTENT_LABELS or mapping.overrides.get(field_name) == "":
        return ""
    for header in mapping.unmapped_headers:
        is_price = field_name == col.PRICE and header_scores.is_asking_price_header(header)
        if is_price or (
            header_scores.is_field_header(field_name, header)
            and not header_scores.is_field_header(col.REGISTRATION, header)
        ):
            cells = sample_nonblank(mapping.table.cells[header])
            if cells.empty:
                return f"“{header}” is empty. "
            content_label = _EXPECTED_CONTENT_LABELS[field_name]
            return f"“{header}” holds no {content_label}, but cells such as “{cells.iloc[0][:40]}”. "
    return ""
