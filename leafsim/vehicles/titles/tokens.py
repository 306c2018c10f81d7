"""The lexer for vehicle titles. A number and its unit form one token, so that "58 kWh" is never read as a model."""

import re
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import lru_cache
from typing import NamedTuple

from leafsim.vehicles.text import normalize_key

MAX_TITLE_LENGTH = 300


class TokenKind(StrEnum):
    PRICE = auto()
    BATTERY = auto()
    POWER = auto()
    DISPLACEMENT = auto()
    MILEAGE = auto()
    DOORS = auto()
    COUNT = auto()
    AGE_IDENTIFIER = auto()
    YEAR_RANGE = auto()
    LITRES = auto()
    WORD = auto()


class Token(NamedTuple):
    kind: TokenKind
    text: str
    key: str  # normalize_key(text); for any kind but WORD it starts with ":", so that it never spells a name
    shape: str  # `key` with "#" for each digit


# In order of precedence. Each starts with a digit or a currency symbol.
_NUMERIC_PATTERNS = {
    TokenKind.PRICE: r"[£$€] ?\d+(?:[,.]\d+)*k?",
    TokenKind.BATTERY: r"\d{1,3}(?:[.,]\d+)?[ -]?kw/?h\b",
    TokenKind.POWER: r"\d{1,4}(?:\.\d+)?(?:kw|ps|b?hp|cv)\b|\d{2,4}(?:\.\d)? (?:kw|ps|b?hp)\b",
    TokenKind.DISPLACEMENT: r"(?:\d[,.]?)?\d{3}(?:cc| ?cm[3³])\b|(?:\d,?\d{3}|[6-9]\d\d)(?<!1007) cc\b",
    TokenKind.MILEAGE: r"(?:\d{1,3}(?:[,. ]000|[,.]\d{3})|\d+(?:\.\d)?) ?(?:k ?)?(?:miles|mls|mi|kms?)\b"
    r"|\d{1,3}(?:\.\d)?k\b|\d{1,3},\d{3}\b|\d{5,6}\b",
    TokenKind.DOORS: r"[2-5](?:[ -]?(?:drs?|doors?)|d)\b",
    TokenKind.COUNT: r"\d\d?[ -]?(?:seat(?:s|er)?|speed|spd|owners?)\b",
    TokenKind.AGE_IDENTIFIER: r"\d\d[ -]?(?:reg|plate)\b|(?<=\()[0-25-7]\d(?=\))|(?<=\d{4}/)\d\d\b",
    TokenKind.YEAR_RANGE: r"(?:19|20)\d\d ?[-–] ?(?:(?:19|20)\d\d\b|(?=\))|on(?:wards)?\b)",
    TokenKind.LITRES: r"[0-8][.,]\d\d?(?![\d.,]\d|\d| ?kw)(?: ?(?:litres?|liters?|ltr)\b|l\b)?"
    r"|\d ?(?:litres?|liters?|ltr)\b",
}
_TOKEN_PATTERN = re.compile(
    r"(?=[\d£$€])(?:{})|(?P<word>[\w#+][^\s,;/|()\[\]{{}}*]*)".format(
        "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _NUMERIC_PATTERNS.items())
    ),
    re.IGNORECASE,
)
_NUMBER_PATTERN = re.compile(r"\d+(?:[.,]\d+)?")
_DIGITS_TO_SHAPE = str.maketrans("0123456789", "#" * 10)

type Span = tuple[int, int]


def tokenize_title(text: str) -> tuple[list[Token], list[Span]]:
    """Return the tokens of the first MAX_TITLE_LENGTH characters of `text`, and the character span of each."""
    matches = list(_TOKEN_PATTERN.finditer(text, 0, MAX_TITLE_LENGTH))
    return [_build_token(match.lastgroup, match[0]) for match in matches], [match.span() for match in matches]


@lru_cache(maxsize=50_000)
def _build_token(group_name: str, text: str) -> Token:
    kind = TokenKind(group_name)
    key = normalize_key(text) if kind is TokenKind.WORD else f":{normalize_key(text)}"
    return Token(kind, text, key, compute_shape(key))


def compute_shape(key: str) -> str:
    """Return `key` with "#" for each digit: "320d" and "118d" both have the shape "###d"."""
    return key.translate(_DIGITS_TO_SHAPE)


def join_keys(tokens: Sequence[Token]) -> str:
    """Return one key for consecutive tokens, so that "S Tronic", "S-Tronic" and "Stronic" compare equal."""
    return "".join([token.key for token in tokens])


def parse_token_number(token: Token) -> float:
    """Return the first number in a token of a numeric kind. A comma is read as a decimal separator."""
    return float(_NUMBER_PATTERN.findall(token.text)[0].replace(",", "."))
