"""Parsers of amounts, currencies, distances and engine sizes, with any grouping or decimal separator."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from leafsim.vehicles.basis import KM_PER_MILE

KRONER_SYMBOL = "kr"  # shared by four currencies, so it maps to no currency code
_MAX_TEXT_LENGTH = 200  # exceeds any valid number, and bounds the time of regex matching
_SAMPLE_SIZE = 5_000
_NUMBER_PATTERN = r"\d+(?:[.,]\d+|[\s'’]\d{3}(?!\d))*"
_AMOUNT_PATTERN = re.compile(
    rf"(?P<before>\D{{0,12}}?)(?P<digits>{_NUMBER_PATTERN})(?P<power>e[+-]?\d{{1,2}})?(?P<after>[^\d]{{0,20}}3?)"
)
_PLAIN_NUMBER_PATTERN = re.compile(r"\d{1,15}(?:\.\d\d?)?")  # unambiguous, so it needs none of the patterns below
_SUPERSCRIPT_PATTERN = re.compile(r"[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹⁾), ]*")
_ANNOTATION_PATTERN = re.compile(
    r"^(?:sold|(?:reserve not met\W+)?(?:\w+ )?bid)(?: after)?(?: for| to| at)?\s*[:–]?\s*(?:-\s+)?|"  # auction result
    r"(?<=\d) (?:on )?\(?\d\d?/\d\d?/\d{2,4}\)?$|"  # its date
    r"(?<=\d[.,]-)\s*\d(?:, ?\d)*\)?$|"  # footnote mark after ".-"
    r"(?:(?<=\d€)|(?<=\d €)) ?\d\)?$|(?<=[\d€-]) ?(?:\[\d\]|\(\d\)|\*\d)$"  # other footnote marks
)
_JSON_WRAPPER_PATTERN = re.compile(r"""[{}"':]|, |,(?=\D)|value|unit""")  # as in {"value": 1500, "unit": "KM"}
_SUFFIX_MULTIPLIERS = {
    "k": 1e3,
    "tkm": 1e3,
    "tys": 1e3,
    "lakh": 1e5,
    "lakhs": 1e5,
    "lac": 1e5,
    "lacs": 1e5,
    "crore": 1e7,
}
_MAX_CRORE = 100  # after a larger number, "CR" means credit
# The first pattern to match names the currency, so "NZ$" comes before "$".
_CURRENCY_SYMBOL_PATTERNS = {
    "GBP": r"£", "EUR": r"€|\beuros?\b", "CAD": r"\bca?\$", "AUD": r"\bau?\$", "BRL": r"\br\$", "NZD": r"\bnz\$",
    "USD": r"\bus\$", "INR": r"₹|\brs\b|\blakhs?\b|\blacs?\b|\bcrore", "PLN": r"zł|\bzl\b", "CZK": r"kč",
    "HUF": r"\bft\b", "RON": r"\blei\b", "TRY": r"₺|\btl\b",
}  # fmt: skip
_CURRENCY_CODE_PATTERN = re.compile(
    r"\b(?:gbp|eur|usd|cad|aud|nzd|brl|inr|pln|chf|czk|sek|nok|dkk|isk|huf|ron|bgn|try|uah|rub|zar|aed|sar|qar|ils|egp|"
    r"mad|ngn|kes|pkr|lkr|bdt|jpy|cny|hkd|sgd|myr|thb|idr|php|krw|mxn|ars|clp|cop)\b"
)
_KM_PATTERN = re.compile(
    r"(?<![a-z])t?km(?:s|t|stand)?(?![a-z/])|kil[oó]m|chilom|quil[oó]m|laufleistung|przebieg|tellerstand"
)
_MILES_PATTERN = re.compile(r"(?<![a-z])(?:s?mi|miles?|mls)(?![a-z])")
_RATE_UNIT_PATTERN = re.compile(r"kmpl|km/|mpg|/100|\bp/?m\b|pcm|month")
_MIN_ENGINE_CC = 400  # a number without a unit is in cc from this value, and in litres below it


def map_unique(column: pd.Series, function: Callable[[str], Any], dtype: Any = object) -> pd.Series:
    """Return `column` mapped through `function`, which is called once per distinct value."""
    codes, texts = pd.factorize(column)
    results = np.fromiter((function(text) for text in texts.tolist()), dtype, len(texts))
    return pd.Series(results[codes], index=column.index, dtype=dtype)


def parse_amount(text: str) -> float:
    """Return a single price or odometer reading, or NaN. An ambiguous separator is a grouping separator."""
    return _parse_number(text, None)


def parse_amounts(column: pd.Series) -> pd.Series:
    """Return a column of prices or odometer readings, with NaN for text that is not a number.

    "12.500" is 12500, unless over 90% of the sampled numbers, and more than 10, imply a decimal point.
    """
    separators = _sample_decimal_separators(column)
    most_common = max(".,", key=separators.count)
    decimal_separator = most_common if separators.count(most_common) > max(0.9 * len(separators), 10) else None
    return map_unique(column, lambda text: _parse_number(text, decimal_separator), float)


def parse_measurement(text: str, decimal_separator: str | None = ".") -> float:
    """Return the number in `text`, which may have a rate unit as in "18.2 kmpl", or NaN."""
    return _parse_number(_RATE_UNIT_PATTERN.sub("", text.lower()), decimal_separator)


def parse_measurements(column: pd.Series) -> pd.Series:
    """Return a column of measurements, such as mpg or power, parsed with its most common decimal separator."""
    separators = _sample_decimal_separators(column)
    decimal_separator = max(".,", key=separators.count) if any(separators) else None
    return map_unique(column, lambda text: parse_measurement(text, decimal_separator), float)


def detect_currency(text: str, dollar_currency: str = "USD") -> str | None:
    """Return the currency code that `text` states, KRONER_SYMBOL, or None. A bare "$" is `dollar_currency`."""
    if text.isdigit():
        return None
    text = re.sub(r"[\d_]", " ", _normalize_text(text))
    if code := _CURRENCY_CODE_PATTERN.search(text):
        return code[0].upper()
    for currency, pattern in _CURRENCY_SYMBOL_PATTERNS.items():
        if re.search(pattern, text):
            return currency
    if "$" in text:
        return dollar_currency
    return KRONER_SYMBOL if re.search(r"\bkr\b|\bkron[eo]r\b", text) else None


def detect_distance_unit(text: str) -> str | None:
    """Return "km" or "miles" if `text` states a unit, and otherwise None."""
    if text.isdigit():
        return None
    text = _normalize_text(text)
    if _KM_PATTERN.search(text):
        return "km"
    return "miles" if _MILES_PATTERN.search(text) else None


def convert_distance(distance: Any, from_unit: str, target_unit: str) -> Any:
    """Return `distance`, a scalar or an array, in `target_unit`. Converted values are rounded to whole units."""
    if from_unit == target_unit:
        return distance
    return np.round(distance * KM_PER_MILE if target_unit == "km" else distance / KM_PER_MILE)


def parse_engine_size(text: str) -> float:
    """Return the litres, to one decimal, in text such as "1.6", "1 598 cm3" or "300HP 3.7L V6", or NaN.

    An electric motor is 0.
    """
    size = _parse_unrounded_engine_size(_normalize_text(text))
    return float(np.floor(size * 10 + 0.5001) / 10)  # round half up, as badges do: 1.25 is 1.3


def _normalize_text(text: str) -> str:
    """Return `text` truncated, stripped, in lower case and NFKC-normalized, which converts full-width characters."""
    return unicodedata.normalize("NFKC", text[:_MAX_TEXT_LENGTH]).strip().lower()


def _match_amount(text: str) -> re.Match[str] | None:
    """Return the match of _AMOUNT_PATTERN on `text` without any JSON wrapper, label or footnote mark, or None."""
    text = _normalize_text(_SUPERSCRIPT_PATTERN.sub("", text[:_MAX_TEXT_LENGTH]))  # NFKC would make them digits
    text = _ANNOTATION_PATTERN.sub("", text)
    if text.startswith("#"):  # a spreadsheet's error, such as #DIV/0!
        return None
    if text.startswith("{"):
        text = " ".join(_JSON_WRAPPER_PATTERN.sub(" ", text).split())
    return _AMOUNT_PATTERN.fullmatch(text)


def _detect_decimal_separator(digits: str) -> str | None:
    """Return the decimal separator that `digits` implies, or None if it has no separator or is ambiguous."""
    separators = re.findall(r"[.,]", digits)
    if not separators:
        return None
    if len(separators) > 1 and len(set(separators)) == 1:  # a repeated separator is the grouping separator
        return "," if separators[0] == "." else "."
    integer_part, _, fraction = digits.rpartition(separators[-1])
    is_ambiguous = len(fraction) == 3 and integer_part.isdigit() and len(integer_part) <= 3 and integer_part[0] != "0"
    return None if is_ambiguous else separators[-1]


def _sample_decimal_separators(column: pd.Series) -> list[str | None]:
    """Return the implied decimal separator of each distinct number with a point or comma in the first rows."""
    texts = column[column != ""].head(_SAMPLE_SIZE).unique().tolist()
    digit_strings = [match["digits"] for match in map(_match_amount, texts) if match]
    return [_detect_decimal_separator(digits) for digits in digit_strings if "." in digits or "," in digits]


def _parse_digits(digits: str, decimal_separator: str | None) -> float:
    """Return the value of `digits`, or NaN unless it is grouped in thousands or lakhs. This rejects dates and lists."""
    integer_part, _, fraction = digits.partition(decimal_separator) if decimal_separator else (digits, "", "")
    groups = re.split(r"\D", integer_part)
    has_valid_grouping = len(groups) == 1 or (len(groups[-1]) == 3 and all(len(group) >= 2 for group in groups[1:]))
    if not has_valid_grouping or (fraction and not fraction.isdigit()):
        return np.nan
    return float(f"{''.join(groups)}.{fraction or 0}")


def _parse_number(text: str, default_decimal_separator: str | None) -> float:
    """Return the number in `text`, or NaN. `default_decimal_separator` resolves an ambiguous one such as 1.234."""
    if _PLAIN_NUMBER_PATTERN.fullmatch(text):
        return float(text)
    match = _match_amount(text)
    if not match or _RATE_UNIT_PATTERN.search(match["after"]):
        return np.nan
    suffix = next(iter(re.findall(r"^\s*([a-z]+)", match["after"])), "")
    if match["power"] or suffix in _SUFFIX_MULTIPLIERS:
        default_decimal_separator = "."
    value = _parse_digits(match["digits"], _detect_decimal_separator(match["digits"]) or default_decimal_separator)
    value *= float(f"1{match['power'] or ''}") * _SUFFIX_MULTIPLIERS.get(suffix, 1)
    if suffix == "cr":
        return value * _SUFFIX_MULTIPLIERS["crore"] if value < _MAX_CRORE else -value
    is_negative = re.search(r"[-−(]", match["before"]) or re.match(r"\s*-(?!-)", match["after"])
    return round(-value if is_negative else value, 6)


def _parse_unrounded_engine_size(text: str) -> float:
    if match := re.search(r"(?<![\d.,])(\d[\s.,]?\d{3}|\d{3})\s*(?:cc|cm)", text):
        return float(re.sub(r"\D", "", match[1])) / 1000
    if match := re.search(r"(?<![\d.,])(\d[.,]\d)(?![\d.,]|\s*(?:hp|kw))", text):
        return float(match[1].replace(",", "."))
    if match := re.search(r"(?<![\d.,])(\d(?:[.,]\d+)?)\s*(?:l|ltr|lit(?:re|er)s?)\b", text):
        return float(match[1].replace(",", "."))
    if re.fullmatch(rf"-?{_NUMBER_PATTERN}", text):
        size = _parse_number(text if _detect_decimal_separator(text) else text.replace(",", "."), ".")
        return size / 1000 if size >= _MIN_ENGINE_CC else size
    return 0.0 if "electric" in text and "gas" not in text else np.nan
