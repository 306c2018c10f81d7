"""Tokenisation and comparison keys for names, and the test for a blank value."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

_ASCII_TRANSLATION = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ı": "i"})


@lru_cache(maxsize=100_000)
def tokenize(text: str) -> tuple[str, ...]:
    """Return the words of `text` without case, accents or punctuation. "+" is retained, as Ka+ differs from Ka."""
    decomposed = unicodedata.normalize("NFKD", text.casefold()).translate(_ASCII_TRANSLATION)
    unaccented = "".join(character for character in decomposed if not unicodedata.combining(character))
    return tuple(re.findall(r"(?:[^\W_]|\+)+", unaccented))


def normalize_key(text: str) -> str:
    """Return the comparison key of `text`: its tokens, concatenated."""
    return "".join(tokenize(text))


def is_blank(value: Any) -> bool:
    """Return whether `value` is None, NaN, NaT, or an empty or whitespace-only string."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or value != value  # NaN and NaT are unequal to themselves
