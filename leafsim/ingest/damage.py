"""Detect the damage reported in each row of a table, from free text in any cell or from a flag column."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from leafsim.ingest.mapping import header_scores
from leafsim.ingest.table import RawTable
from leafsim.vehicles import names
from leafsim.vehicles.damage import (
    DAMAGE_KEYWORD_PATTERN,
    DAMAGE_TERM_PATTERN,
    NO_DAMAGE,
    DamageFinding,
    DamageKind,
    DamageStatus,
    parse_damage,
)
from leafsim.vehicles.text import normalize_key

_REMARK_HEADER = (
    r"remarks?|notes?|comments?|damage|announcements?|declarations?|disclosures?|defects?|faults?|observations?"
    r"|condition (?:report|description|details)|(?:additional|other|further) info\w*|loss type"
)
_PART_EXCHANGE_HEADER = r"px|p x|pex|part ex\w*|trade in"
_UNRELATED_HEADER = r"seller|vendor|buyer|customer|supplier|dealer|salesperson|address|email|tax|ved|licen[cs]e"
_SALVAGE_CATEGORY_HEADER_PATTERN = r"(?:insurance|ins|abi|hpi|damage|salvage|write ?off|loss) cat(?:egory)?"
_GRADE_HEADER = r"grade|nama|^condition$"
_RUNNER_HEADER_PATTERN = r"runner|runs|running$|starts|drives|drive?able|run and drive"
_INVERTED_HEADER = r"no|not|never|free|clear|check|checked"  # under "Write-off check", a Yes means no damage
_SALVAGE_CATEGORIES = {"a", "b", "c", "d", "s", "u", "x"}  # and N, which may also stand for No
_YES = {text for text, meaning in names.BOOLEAN_LABELS.items() if meaning == "Yes"} | {"recorded"}
_NO = {text for text, meaning in names.BOOLEAN_LABELS.items() if meaning == "No"}
_BLANK = {"", "na", "none", "nil", "clear"}
_UNDECIDED = {"tbc", "tba", "unknown", "notknown", "pending", "unchecked", "notchecked"}


def find_salvage_rows(table: RawTable) -> pd.Series:
    """Return a mask of the rows of `table` that report a write-off, a non-runner or serious damage."""
    damaged = [row for row, finding in find_damage(table).items() if finding.status is DamageStatus.DAMAGED]
    return pd.Series(table.cells.index.isin(damaged), table.cells.index)


def find_damage(table: RawTable) -> dict[int, DamageFinding]:
    """Return the most severe finding by row label. Rows that report no damage are omitted."""
    findings: dict[int, DamageFinding] = {}
    for header, column in table.cells.items():
        by_text = _parse_column(str(header), column)
        if not by_text:
            continue
        for row, text in column[column.isin(list(by_text))].items():
            if by_text[text].status > findings.get(row, NO_DAMAGE).status:
                findings[row] = by_text[text]
    return findings


def find_remark_headers(table: RawTable) -> list[str]:
    """Return the headers of the columns that hold remarks on the car."""
    return [header for header in table.cells if _is_remark_header(header)]


def is_grade_u(grade: str) -> bool:
    """Return whether `grade` is NAMA's U, for a car that is uneconomic to repair or cannot be graded."""
    return normalize_key(grade) in ("u", "unclassified", "uunclassified")


def _is_remark_header(header: str) -> bool:
    """Return whether `header` names remarks on this car, and not on a part exchange."""
    return header_scores.has_header_tokens(_REMARK_HEADER, header) and not header_scores.has_header_tokens(
        _PART_EXCHANGE_HEADER, header
    )


def _parse_column(header: str, column: pd.Series) -> dict[str, DamageFinding]:
    """Return the finding for each distinct cell of `column` that reports damage."""
    is_remark = _is_remark_header(header)
    if not is_remark and header_scores.has_header_tokens(f"{_PART_EXCHANGE_HEADER}|{_UNRELATED_HEADER}", header):
        return {}
    texts = column.drop_duplicates().astype("str")
    prefilter = f"{DAMAGE_TERM_PATTERN}|{DAMAGE_KEYWORD_PATTERN}" if is_remark else DAMAGE_TERM_PATTERN
    findings = {text: parse_damage(text, is_remark) for text in texts[texts.str.contains(prefilter, case=False)]}
    if parse_flag := _select_flag_parser(header, texts):
        for text in texts:
            status, kind = parse_flag(text)
            if status > findings.get(text, NO_DAMAGE).status:
                findings[text] = DamageFinding(status, kind, f"{header}: {text.strip()}")
    return {text: finding for text, finding in findings.items() if finding.status}


def _select_flag_parser(header: str, texts: pd.Series) -> Callable[[str], tuple[DamageStatus, DamageKind]] | None:
    """Return a parser for the cells under `header`, or None if it is not a flag column."""
    if header_scores.has_header_tokens(_SALVAGE_CATEGORY_HEADER_PATTERN, header) or _is_unlabelled_category(
        header, texts
    ):
        return partial(_parse_flag, _SALVAGE_CATEGORIES | _YES | {"n"}, DamageKind.CATEGORY)
    if header_scores.has_header_tokens(_GRADE_HEADER, header):
        return lambda text: (DamageStatus(DamageStatus.DAMAGED * is_grade_u(text)), DamageKind.GRADE_U)
    header_words = header_scores.tokenize_header(header)
    subject = " ".join(word for word in header_words if not header_scores.has_header_tokens(_INVERTED_HEADER, word))
    finding = parse_damage(subject, is_remark=True)
    if finding.kind and finding.status is DamageStatus.DAMAGED:
        if header_scores.has_header_tokens(_INVERTED_HEADER, header):
            return partial(_parse_flag, {"fail", "failed"}, finding.kind)
        marks = set(map(normalize_key, texts))
        n_is_category = marks & (_SALVAGE_CATEGORIES - {"x"}) and "y" not in marks
        return partial(_parse_flag, _SALVAGE_CATEGORIES | _YES | ({"n"} if n_is_category else set()), finding.kind)
    if header_scores.has_header_tokens(_RUNNER_HEADER_PATTERN, header):
        is_inverted = header_scores.has_header_tokens("not", header)
        return partial(_parse_flag, _YES if is_inverted else _NO, DamageKind.NON_RUNNER)
    return None


def _is_unlabelled_category(header: str, texts: pd.Series) -> bool:
    """Return whether a column headed only "Category" holds write-off categories: S or N, and blank for the rest."""
    if normalize_key(header) not in ("cat", "category"):
        return False
    marks = set(map(normalize_key, texts))
    return bool(marks & {"s", "n"} and marks & _BLANK) and marks <= _SALVAGE_CATEGORIES | _BLANK | {"n"}


def _parse_flag(damage_marks: set[str], kind: DamageKind, text: str) -> tuple[DamageStatus, DamageKind]:
    """Return the status of one flag cell, with `kind`. A tick counts as a yes."""
    mark = "yes" if text.strip() in ("✓", "✔") else normalize_key(text)
    if mark in damage_marks:
        return DamageStatus.DAMAGED, kind
    return (DamageStatus.UNKNOWN if mark in _UNDECIDED else DamageStatus.NOT_REPORTED), kind
