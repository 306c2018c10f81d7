"""A whole title split into make, model, trim, specs, year, plate and mileage, in any usual order."""

import re
from collections.abc import Iterable, Sequence, Set
from datetime import date
from functools import cache, lru_cache
from string import digits
from typing import NamedTuple

from leafsim.vehicles.names import is_colour, lookup_make
from leafsim.vehicles.text import normalize_key, tokenize
from leafsim.vehicles.titles import models
from leafsim.vehicles.titles.specs import Specs, find_badges, read_specs
from leafsim.vehicles.titles.tokens import MAX_TITLE_LENGTH, Span, Token, TokenKind, join_keys, tokenize_title

_MIN_YEAR = 1920
_MAX_MAKE_TOKENS = 3
_DERIVATIVE_TOKEN_KINDS = (TokenKind.LITRES, TokenKind.DOORS)
_YEAR_LIKE_MODELS = {"2008": "Peugeot", "2002": "BMW", "2000": "Rover"}
# Words that adverts and people put before a vehicle's name.
_FILLER_KEYS = frozenset({
    "used", "approved", "nearly", "brand", "new", "allnew", "all", "preowned", "certified", "sold", "reserved", "the",
    "year", "reg", "plate", "mileage", "with", "in", "on", "and",
})  # fmt: skip
# Makes that are also trims or ordinary words. They count as the make only at the start of the name.
_AMBIGUOUS_MAKE_KEYS = frozenset({
    "seat", "smart", "mini", "alpine", "cupra", "abarth", "maybach", "rover", "land", "ram", "ds", "mb", "alpina",
    "genesis", "mercury", "austin", "morgan",
})  # fmt: skip
_CURRENT_PLATE_PATTERN = re.compile(r"[a-hj-pr-y]{2}(?:0[2-9]|[1-35-8]\d)[a-hj-pr-z]{3}")
_NORTHERN_IRISH_PLATE_PATTERN = re.compile(r"[a-z](?:[a-z]z|i[a-z]|[a-z]i)[1-9]\d{3}")
# Names with the form of a plate's first half, as in "XC60 AWD" and "GT86 Pro".
_PLATE_LIKE_MODEL_PATTERN = re.compile(
    r"xc[4679]0|e[cx][3469]0|es90|[cm]x[3-8]0|gv[678]0|g[rt]86|(?:[cgms]l|gt)[356]\d|db1\d"
)


class ParsedTitle(NamedTuple):
    """The parts of a title. A part that the title does not state is empty or None."""

    make: str
    model: str
    trim: str  # the derivative as written, including the words that `specs` were read from
    specs: Specs
    year: int | None  # a written year, never one that is derived from a plate
    plate: str
    age_identifier: str  # the two digits of "68 plate" or "2018 (68)"
    mileage: str  # as written, with its unit


def parse_title(text: str, known_models: Set[str] = frozenset(), make: str = "") -> ParsedTitle:
    """Parse the first MAX_TITLE_LENGTH characters of `text`.

    `known_models` holds the normalized keys of the model names to keep whole. `make` is the make when another column
    or field gives it; `text` may then repeat it.
    """
    return _TitleParser(text, known_models, make).parse()


def parse_titles(entries: Iterable[tuple[str, str]], known_models: Set[str]) -> list[ParsedTitle]:
    """Return `parse_title` of each (make, text). Texts that differ only in a leading year are parsed once."""
    parse = cache(lambda make, text: parse_title(text, known_models, make))
    titles = []
    for make, text in entries:
        year, _, rest = text.partition(" ")
        if len(year) == 4 and rest[:1].isalpha() and year not in _YEAR_LIKE_MODELS and _is_year(year):
            title = parse(make, rest)
            if title.year is None:
                titles.append(title._replace(year=int(year)))
                continue
        titles.append(parse(make, text))
    return titles


def split_make(text: str, make: str = "") -> tuple[str, str]:
    """Return the make and the rest of `text`, for a model name that must stay whole. `make` is as in `parse_title`."""
    return _TitleParser(text, frozenset(), make).split_make()


def is_derivative(text: str) -> bool:
    """Return whether `text` has the form of "2.0 TDI SE Nav 5dr": words, and an engine size or a door count."""
    kinds = {token.kind for token in tokenize_title(text)[0]}
    return len(text.split()) > 2 and TokenKind.WORD in kinds and not kinds.isdisjoint(_DERIVATIVE_TOKEN_KINDS)


class _TitleParser:
    """Each `_extract` method removes the tokens that it recognizes. The tokens that remain are the trim."""

    def __init__(self, text: str, known_models: Set[str], make: str) -> None:
        self._text = text[:MAX_TITLE_LENGTH].replace("_", " ")
        self._known_models = known_models
        self._make = lookup_make(make) or make
        self._tokens, self._spans = tokenize_title(self._text)
        self._removed_spans: list[Span] = []

    def parse(self) -> ParsedTitle:
        mileage, age_identifier = self._extract_numbers()
        plate = self._extract_plate()
        year = self._extract_year(is_dated=bool(plate or age_identifier))
        self._remove_leading_filler()
        age_identifier = age_identifier or self._extract_leading_age_identifier(year)
        name_index = self._extract_make()
        specs = read_specs(self._make, self._tokens)
        model, trim = self._split_model_and_trim(name_index)
        return ParsedTitle(self._make, model, trim, specs, year, plate, age_identifier, mileage)

    def split_make(self) -> tuple[str, str]:
        if len(self._tokens) > 1 and _match_make(self._tokens[1:])[0]:
            self._extract_year(is_dated=False)
        self._extract_make()
        return self._make, self._format_remainder(set()) if self._removed_spans else self._text

    def _remove(self, start: int, count: int = 1) -> str:
        """Remove `count` tokens from index `start`, and return their text."""
        spans = self._spans[start : start + count]
        self._removed_spans += spans
        del self._tokens[start : start + count], self._spans[start : start + count]
        return " ".join(self._text[spans[0][0] : spans[-1][1]].split())

    def _extract_numbers(self) -> tuple[str, str]:
        """Return the first mileage and the first age identifier. Prices and ranges of model years are discarded."""
        mileage = age_identifier = ""
        for index in reversed(range(len(self._tokens))):
            kind = self._tokens[index].kind
            if kind is TokenKind.WORD:
                continue
            if kind is TokenKind.MILEAGE:
                mileage = self._remove(index)
            elif kind is TokenKind.AGE_IDENTIFIER:
                age_identifier = self._remove(index)[:2]
            elif kind is TokenKind.PRICE or kind is TokenKind.YEAR_RANGE:
                self._remove(index)
        return mileage, age_identifier

    def _extract_plate(self) -> str:
        for index, token in enumerate(self._tokens):
            length = len(token.key)
            if length in (3, 4, 7) and (token.shape[2:4] == "##" or "z" in token.key or "i" in token.key):
                candidate = self._tokens[index : index + (1 if length == 7 else 2)]
                if self._is_plate(candidate):
                    return self._remove(index, len(candidate)).upper()
        return ""

    def _is_plate(self, tokens: Sequence[Token]) -> bool:
        key = join_keys(tokens)
        if _CURRENT_PLATE_PATTERN.fullmatch(key):
            return not (_PLATE_LIKE_MODEL_PATTERN.match(key) or key[:4] in self._known_models)
        return bool(_NORTHERN_IRISH_PLATE_PATTERN.fullmatch(key)) and not (
            key[:3] in self._known_models or any(find_badges("", tokens)) or _is_year(tokens[-1].text)  # "Mii 2019"
        )

    def _extract_year(self, is_dated: bool) -> int | None:
        """Return the first year that is not a model name, as the second number of "2019 Peugeot 2008" is."""
        tokens = self._tokens
        indices = [index for index, token in enumerate(tokens) if token.shape == "####" and _is_year(token.text)]
        for index in indices:
            make = _YEAR_LIKE_MODELS.get(tokens[index].key)
            if make is None or not self._is_year_like_model(index, make, is_dated or len(indices) > 1):
                return int(self._remove(index))
        return None

    def _is_year_like_model(self, index: int, make: str, has_other_date: bool) -> bool:
        before, after = self._tokens[:index], self._tokens[index + 1 :]
        if after and (_match_make(after)[0] or models.count_known_model_tokens(after, self._known_models)):
            return False
        if before and lookup_make(before[-1].key):
            is_followed_by_model = bool(after) and after[0].shape.startswith("###") and not _is_year(after[0].text)
            return lookup_make(before[-1].key) == make and not is_followed_by_model
        if any(token.kind is TokenKind.WORD and not token.key.isdigit() for token in before):
            return False
        if self._make:
            return self._make == make
        return has_other_date or self._tokens[index].key in self._known_models

    def _remove_leading_filler(self) -> None:
        while len(self._tokens) > 1 and _is_filler(self._tokens[0].key) and not self._count_known_tokens(0):
            self._remove(0)

    def _extract_leading_age_identifier(self, year: int | None) -> str:
        """Return the two digits that start "68 Golf", or "71 Kia Sportage" after the year 2021."""
        if len(self._tokens) < 2 or self._tokens[0].shape != "##" or self._make:
            return ""
        precedes_name = _match_make(self._tokens[1:])[0] or self._count_known_tokens(1)
        agrees_with_year = year is not None and year % 100 - int(self._tokens[0].key) % 50 in (0, 1)
        if precedes_name or agrees_with_year or not (year or self._count_known_tokens(0)):
            return self._remove(0)
        return ""

    def _count_known_tokens(self, index: int) -> int:
        return models.count_known_model_tokens(self._tokens[index:], self._known_models) if self._known_models else 0

    def _extract_make(self) -> int:
        """Set the make and remove its tokens. Return the token index at which the model name is expected."""
        if self._make:
            self._remove_repeated_make(0)
            return 0
        is_name_start = True
        for index, token in enumerate(self._tokens):
            if token.kind is not TokenKind.WORD:
                continue
            make, count = _match_make(self._tokens[index:])
            if make and (is_name_start or count > 1 or token.key not in _AMBIGUOUS_MAKE_KEYS):
                self._make = make
                if count:
                    self._remove(index, count)
                    self._remove_repeated_make(index)
                return index
            is_name_start = is_name_start and (_is_filler(token.key) or any(find_badges("", [token])))
        return 0

    def _remove_repeated_make(self, index: int) -> None:
        """Remove the make from "MG MG ZS", or the rest of it when the make column holds only its first word."""
        tokens = self._tokens[index:]
        if not tokens:
            return
        make, count = _match_make(tokens)
        if make == self._make:
            if 0 < count < len(tokens):
                self._remove(index, count)
        elif tokens[0].key in tokenize(self._make)[1:]:
            self._remove(index)
        elif tokens[0].key and (whole_make := lookup_make(self._make + tokens[0].key)):
            self._make = whole_make
            self._remove(index)
        elif len(tokens) > 1 and tokens[0].key == normalize_key(self._make):
            self._remove(index, 2 if tokens[1].key == "motors" else 1)

    def _find_model_index(self, name_index: int) -> int | None:
        """Return the index of the model's first token: `name_index`, unless specs or a colour stand there."""
        tokens = self._tokens
        if self._make and self._count_known_tokens(name_index):
            return name_index
        spec_indices = {
            index
            for badge in find_badges("", tokens)
            if not tokens[badge.start].shape.startswith("###")  # "320d" may stand for the model
            for index in range(badge.start, badge.end)
        }
        if self._make and name_index in spec_indices and read_specs("", [tokens[name_index]]).body:
            return name_index  # Mini Convertible, Hyundai Coupe
        candidates = (
            index
            for index in (*range(name_index, len(tokens)), *range(name_index))
            if tokens[index].kind is TokenKind.WORD and index not in spec_indices and not _is_filler(tokens[index].key)
        )
        first = next(candidates, None)
        if first is None or (self._make and first == name_index == 0) or self._count_known_tokens(first):
            return first
        # A short or numeric name further on is more probably a trim, as in "Sportage 2" and "Zetec S".
        distinctive = (index for index in candidates if len(tokens[index].key) > 3 and tokens[index].key.isalpha())
        return next((index for index in distinctive if self._count_known_tokens(index)), first)

    def _split_model_and_trim(self, name_index: int) -> tuple[str, str]:
        index = self._find_model_index(name_index)
        if index is None:
            return "", self._format_remainder(set())
        count = models.count_model_tokens(self._tokens[index:], self._known_models)
        following = self._tokens[index + count :]
        if following and following[0].key == self._tokens[index].key:  # the derivative repeats the name
            repeated_count = models.count_model_tokens(following, self._known_models)
            if repeated_count > count:  # and extends it, as in "Ioniq Ioniq 6"
                self._remove(index, count)
                count = repeated_count
        name_words = {token.text for token in self._tokens[index : index + count]}
        model = self._remove(index, count)
        trim = self._format_remainder(name_words)
        is_known = normalize_key(model) in self._known_models
        if not is_known and (family := models.find_model_family(model, self._known_models, self._make)):
            model, trim = family, f"{model} {trim}".strip()
        return models.resolve_qualified_model(models.resolve_performance_model(model, trim), trim), trim

    def _format_remainder(self, excluded_words: Set[str]) -> str:
        """Return the text without removed tokens, displacements, `excluded_words` and bare punctuation."""
        spans = self._removed_spans + [
            span for token, span in zip(self._tokens, self._spans, strict=True) if token.kind is TokenKind.DISPLACEMENT
        ]
        pieces, position = [], 0
        for start, end in sorted(spans):
            pieces.append(self._text[position:start])
            position = end
        words = [word.strip(",") for word in " ".join([*pieces, self._text[position:]]).split()]
        return " ".join([word for word in words if word not in excluded_words and tokenize(word)])


@lru_cache(maxsize=50_000)
def _is_filler(key: str) -> bool:
    return not key or key in _FILLER_KEYS or is_colour(key)


def _is_year(text: str) -> bool:
    return text.isdecimal() and _MIN_YEAR <= int(text) <= date.today().year + 1


def _match_make(tokens: Sequence[Token]) -> tuple[str, int]:
    """Return the make that `tokens` start with, or "", and its token count: 0 if the model name contains it."""
    return _match_make_keys(*[token.key for token in tokens[:_MAX_MAKE_TOKENS]])


@lru_cache(maxsize=50_000)
def _match_make_keys(*keys: str) -> tuple[str, int]:
    if "".join(keys[:2]).startswith("rangerover"):
        return "Land Rover", 0
    for count in range(len(keys), 0, -1):
        if keys[count - 1].isalpha() and (make := lookup_make("".join(keys[:count]))):
            return make, count
    if keys and keys[0][-1:].isdigit() and (make := lookup_make(keys[0].rstrip(digits))):  # Mazda2, MG4, DS3
        return make, 0
    return "", 0
