"""A trim, such as "2.0 TDI SE Nav 5dr DSG", as tokens and n-grams for the price model and for similarity.

Stored markets hold hashes of these n-grams, so the tokenization is part of the market format.
"""

import re
from functools import lru_cache
from itertools import pairwise

from leafsim.vehicles.text import tokenize

_MAX_TRIM_TOKENS = 16  # later tokens are advertising copy
_DECIMAL_SEPARATOR_PATTERN = re.compile(r"(?<=\d)[.,](?=\d)")
_DOOR_COUNT_PATTERN = re.compile(r"\b([2-5])[ -]?(?:doors?|dr|d)\b", re.IGNORECASE)


@lru_cache(maxsize=200_000)
def tokenize_trim(trim: str) -> tuple[str, ...]:
    """Return the tokens in order. An engine size stays one token, and every door count is spelled like "5dr"."""
    text = _DOOR_COUNT_PATTERN.sub(r"\1dr", _DECIMAL_SEPARATOR_PATTERN.sub("p", trim))
    return tokenize(text)[:_MAX_TRIM_TOKENS]


def extract_ngrams(trim: str) -> set[str]:
    """Return the unigrams and bigrams of `trim`. Bigrams distinguish "M Sport" from "M" and "Sport"."""
    tokens = tokenize_trim(trim)
    return {*tokens, *(f"{first} {second}" for first, second in pairwise(tokens))}


def compute_jaccard_similarity(subject_trim: str, comparable_trim: str | None) -> float:
    """Return the Jaccard index of the two trims' token sets."""
    first, second = _get_token_set(subject_trim), _get_token_set(comparable_trim or "")
    shared_count = len(first & second)
    return shared_count / max(len(first) + len(second) - shared_count, 1)


@lru_cache(maxsize=50_000)
def _get_token_set(trim: str) -> frozenset[str]:
    return frozenset(tokenize_trim(trim))
