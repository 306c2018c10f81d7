"""Classify status values as sold, unsold, withdrawn, unavailable or unknown."""

import re
from functools import lru_cache

import pandas as pd

from leafsim.ingest.mapping.header_scores import tokenize_header
from leafsim.ingest.mapping.sampling import ColumnSample
from leafsim.vehicles import dates, names, numbers
from leafsim.vehicles.text import normalize_key, tokenize

SOLD, UNSOLD, WITHDRAWN = "sold", "unsold", "taken back"
UNAVAILABLE = "unavailable"  # no longer on sale, which does not show that it sold
UNKNOWN = ""
_MAX_STATUS_LENGTH = 120
_MAX_DISTINCT_STATUSES = 30  # maximum cardinality of a status column

_CANCELLED_PATTERN = (
    r"cancel\w*|canx|void|voided|credited|unwound|unwind|refunded|storn\w+|annul\w+|anula\w+|geannuleerd"
)
_CLAUSE_SEPARATOR_PATTERN = re.compile(r"[,;:()/|–]|\s-|-\s|\bbut\b", re.IGNORECASE)
_CLAUSE_PRECEDENCE = (WITHDRAWN, SOLD, UNSOLD, UNAVAILABLE)
# Matches the end of the text that precedes a status word.
_NEGATION_PATTERN = re.compile(
    r"\b(?:not|no|non|un|never|\w+n t|nicht|niet|pas|to be|failed to|ready to) (?:(?:yet|been|be|fully|longer) )*$"
)
# A clause about one of these subjects is not about the sale, as in "Sold, warranty declined".
_OTHER_SUBJECT_PATTERN = re.compile(
    r"\b(?:warranty|gap|insurance|service plan|mot|v5c?|px|part ex\w*|paint protection|deposit refunded)\b"
)
_FAILURE_PATTERN = r"declined|refused|denied|failed|rejected|unsuccessful"
# (pattern, status, status if negated). In each clause, the first rule that matches gives the status.
_STATUS_RULES = (
    (r"sale or return|sold (?:stc|subject)|unsold|uninvoiced", UNSOLD, UNSOLD),
    (
        rf"{_CANCELLED_PATTERN}|^credit$|credit (?:note|memo)|^crn?$|refund|returned|^return$|revers(?:ed|al)|rejected|"
        rf"aborted|(?:fell|fallen) through|(?:backed|pulled) out|gutschrift|^avoir$|^(?:{_FAILURE_PATTERN}|lost|dead)$|"
        rf"(?:finance|credit|loan|deal|sale|payment)(?: \w+)? (?:{_FAILURE_PATTERN}|lost|not (?:approved|accepted))|"
        rf"(?:{_FAILURE_PATTERN}|lost|dead) (?:\w+ )?(?:finance|credit|loan|deal|sale)",
        WITHDRAWN,
        UNKNOWN,
    ),
    (r"sold|invoiced|verkauft|vendue?|vendid[oa]|vendut[oa]|verkocht|sprzedany", SOLD, UNSOLD),
    (r"unavailable|out of stock", UNAVAILABLE, UNKNOWN),
    (r"in ?stock|available|(?:for|on) sale|verfugbar|en stock|disponibi?le", UNSOLD, UNAVAILABLE),
    (r"(?<=reserve )met|(?<=reserve not )met", SOLD, UNSOLD),
)
# The same, for clauses that yield to any of the above: "Sold, not delivered" is a sale.
_WEAK_STATUS_RULES = (
    (r"delivered|handed over", SOLD, UNSOLD),
    (
        r"^stock$|advertised|listed|forecourt|reserved|deposit|pending|provisional\w*|on order|^order(?:ed| taken)?$|"
        r"due in|prep|preparation|workshop|on hold|in (?:transit|progress)|awaiting|quote|pro ?forma|withdrawn|"
        r"incomplete|uncompleted|undelivered|unpaid|uncollected|bid to|(?:high(?:est)?|top|last|current) bid|no bids?|"
        r"passed in|not met|not (?:proceed\w*|going ahead)|bestand|reserviert|voorraad",
        UNSOLD,
        UNSOLD,
    ),
    (r"^sale$|(?<=no )sale|invoice|completed?|paid|closed|collected|finali[sz]ed|winning bid", SOLD, UNSOLD),
)
_PRICE_LABEL_PATTERN = r"sold|bid|not met|no sale|provisional|passed in"
# Statuses that apply only to a sale, and not also to valeting or paperwork.
_SALE_STATUS_PATTERN = re.compile(
    rf"\b(?:{_CANCELLED_PATTERN}|(?:un)?sold|invoiced?|credit note|in ?stock|for sale|deposit \w+|"
    r"verkauft|vend[ui]\w*|verkocht|finance (?:declined|refused)|reserve (?:not )?met|bid to|no sale)\b"
)
# Headers of flag columns, whose values are booleans or dates.
_FLAG_HEADER_PATTERN = re.compile(
    rf"(?:is |date |sale |deal )?(?:{_CANCELLED_PATTERN}|returned|sold|in stock|reserve met)(?: date| on| flag| y n)?"
)


@lru_cache(maxsize=10_000)
def classify_status(status: str) -> str:
    """Return SOLD, UNSOLD, WITHDRAWN, UNAVAILABLE or UNKNOWN. Each clause of `status` has its own negation."""
    clauses = [" ".join(tokenize(text)) for text in _CLAUSE_SEPARATOR_PATTERN.split(status[:_MAX_STATUS_LENGTH])]
    if len(clauses) > 1:
        clauses = [clause for clause in clauses if not _OTHER_SUBJECT_PATTERN.search(clause)]
    if len(clauses) == 2 and clauses[1] in ("no", "n", "false"):  # as in "Sold: no"
        clauses = [f"not {clauses[0]}"]
    for rules in (_STATUS_RULES, _WEAK_STATUS_RULES):
        statuses = {_classify_clause(clause, rules) for clause in clauses}
        if result := next((candidate for candidate in _CLAUSE_PRECEDENCE if candidate in statuses), UNKNOWN):
            return UNSOLD if result == SOLD and any(map(_is_provisional_clause, clauses)) else result
    return UNKNOWN


def _is_provisional_clause(clause: str) -> bool:
    return bool(re.search(r"^(?:stc|subject to)\b|\b(?:provisional\w*|not (?:yet )?(?:invoiced|completed?))\b", clause))


def _classify_clause(clause: str, rules: tuple[tuple[str, str, str], ...]) -> str:
    for pattern, status, negated_status in rules:
        if match := re.search(rf"\b(?:{pattern})\b", clause):
            is_negated = _NEGATION_PATTERN.search(clause[: match.start()])
            if result := negated_status if is_negated else status:
                return result
    return UNKNOWN


def parse_price_labels(column: pd.Series) -> pd.Series:
    """Return the status that each price cell states beside its amount, as in "Sold for $6,730" and "Bid to $5,000".

    SOLD is returned only if most prices are labelled, because a list of adverts may mark a few vehicles as sold.
    """
    has_label = column.str.contains(_PRICE_LABEL_PATTERN, case=False)
    statuses = pd.Series(UNKNOWN, column.index, object)
    if not has_label.any():
        return statuses
    statuses[has_label] = numbers.map_unique(column[has_label], lambda text: classify_status(re.sub(r"\d", "", text)))
    is_result_column = (has_label & column.str.contains(r"\d")).sum() > column.str.contains(r"\d").sum() / 2
    return statuses if is_result_column else statuses.mask(statuses == SOLD, UNKNOWN)


def is_sale_specific_status(status: str) -> bool:
    """Return whether `status` can apply only to a sale, unlike "Pending" or "Completed"."""
    return bool(_SALE_STATUS_PATTERN.search(" ".join(tokenize(names.clean_text(status)))))


def list_status_values(sample: ColumnSample) -> list[str]:
    """Return the distinct values of a low-cardinality text column, or []. A sample could omit a rare status."""
    if len(sample.value_counts) > _MAX_DISTINCT_STATUSES or sample.alphabetic_fraction == 0:
        return []
    return sample.column.unique()[: 10 * _MAX_DISTINCT_STATUSES].tolist()


def is_status_flag_column(sample: ColumnSample) -> bool:
    """Return whether the header names a status and most values are flags, as in "Cancelled?" with Y and N."""
    flag_status = _classify_flag_header(sample.header)
    return bool(flag_status) and sample.compute_fraction(lambda text: _parse_flag_value(flag_status, text)) > 0.5


def parse_status_column(column: pd.Series) -> pd.Series:
    """Return the status of each cell of `column`."""
    flag_status = _classify_flag_header(str(column.name))
    return numbers.map_unique(column, lambda text: _classify_status_cell(flag_status, text))


def _classify_flag_header(header: str) -> str:
    """Return the status implied by a true value under a flag header such as "Cancelled?", or "" for other headers."""
    normalized_text = " ".join(tokenize_header(header))
    return classify_status(normalized_text) if _FLAG_HEADER_PATTERN.fullmatch(normalized_text) else ""


def _parse_flag_value(flag_status: str, text: str) -> str | None:
    if normalize_key(text) == "x" or (flag_status == WITHDRAWN and dates.is_date(text)):
        return "Yes"
    return names.BOOLEAN_LABELS.get(normalize_key(text))


def _classify_status_cell(flag_status: str, text: str) -> str:
    flag_value = _parse_flag_value(flag_status, text) if flag_status else None
    if flag_value == "Yes":
        return flag_status
    if flag_status == SOLD and (flag_value == "No" or not text.strip()):
        return UNSOLD
    return classify_status(text)
