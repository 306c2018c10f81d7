"""Matching of model names, as dealers and sites write them, to the guide's spelling."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from leafsim.guide import name_patterns
from leafsim.vehicles.names import lookup_make, split_leading_make
from leafsim.vehicles.text import normalize_key, tokenize

MAX_NAME_LENGTH = 200  # characters; a full_text advert title is shorter
MIN_LENGTH_WITHOUT_MAKE = 2  # a bare "3" or "C" could belong to any make


class NameMatch(NamedTuple):
    """A known model, and the performance badge that follows its name."""

    make: str
    model: str
    badge: str | None  # such as "GTI"

    @property
    def full_model(self) -> str:
        return f"{self.model} {self.badge}" if self.badge else self.model

    @property
    def is_performance_model(self) -> bool:
        """Whether a badge follows the name, as in "Golf 2.0 GTI", or is part of it, as in "Fiesta ST"."""
        name = " ".join(tokenize(self.full_model))
        return bool(self.badge) or any(
            re.search(pattern, name) for pattern in name_patterns.PERFORMANCE_BADGE_PATTERNS.values()
        )


class ModelNameMatcher:
    """A longest-prefix matcher over known models.

    >>> matcher = ModelNameMatcher([("BMW", "3 Series"), ("Toyota", "Corolla")])
    >>> matcher.find_model("bmw", "320d M Sport")
    ('BMW', '3 Series')
    >>> matcher.find_model("Toyota", "Corolla Cross") is None
    True
    """

    def __init__(self, models: Iterable[tuple[str, str]]) -> None:
        self._known_models = set(models)
        self._spellings_by_make: dict[str, dict[str, str]] = {}
        for make, model in sorted(self._known_models):
            spellings = self._spellings_by_make.setdefault(make, {})
            spellings[normalize_key(model)] = model
            spellings.setdefault(normalize_key(model).removeprefix(normalize_key(make)), model)  # Mazda2 is also "2"
            spellings.setdefault(normalize_key(model).removesuffix("class"), model)
        self._make_by_key = {normalize_key(make): make for make in self._spellings_by_make} | name_patterns.MAKE_ALIASES

    def find_model(self, make: str | None, model: str) -> tuple[str, str] | None:
        """Return the known make and model that the arguments name, or None."""
        match = self.match_name(make, model)
        if match and (match.make, match.full_model) in self._known_models:
            return match.make, match.full_model
        return None

    def match_name(self, make: str | None, model: str) -> NameMatch | None:
        """Return the known model that `model` starts with, and any badge, even if that combination is unknown."""
        make, text = (make or "")[:MAX_NAME_LENGTH].strip(), _normalize_model_text(model[:MAX_NAME_LENGTH])
        if normalize_key(make) == "rangerover":
            return self._match_within_make("Land Rover", text) or self._match_within_make(
                "Land Rover", f"range rover {text}".strip()
            )
        if make:
            return self._match_within_make(self._make_by_key.get(normalize_key(lookup_make(make) or make), make), text)
        named_make, _ = split_leading_make(text)
        if named_make:
            return self._match_within_make(named_make, text)
        # A leading trim or engine size implies a Mini's model, but only if the make is given.
        if len(normalize_key(text)) < MIN_LENGTH_WITHOUT_MAKE or text.startswith(name_patterns.VARIANT_PLACEHOLDER):
            return None
        matches = [match for name in self._spellings_by_make if (match := self._match_within_make(name, text))]
        if len(matches) > 1:
            matches = [match for match in matches if match.make not in name_patterns.SPIN_OFF_MAKES]
        return matches[0] if len(matches) == 1 else None

    def match_submodel(self, make: str | None, model: str, trim: str) -> NameMatch | None:
        """Return the performance or body model that `trim` selects within `model`, or None if it selects none."""
        base = self.match_name(make, model)
        # A derivative may repeat the model and extend it: "X3" with "X3 M Competition".
        repeats_model = tokenize(trim)[: len(tokenize(model))] == tokenize(model)
        adjacent = self.match_name(make, trim if repeats_model else f"{model} {trim}")
        if adjacent and adjacent.is_performance_model:
            return adjacent
        if base and base.is_performance_model:
            return None
        if adjacent and repeats_model and not (base and base.model.startswith(adjacent.model)):
            return adjacent
        if base is None:
            return None
        # The placeholder keeps a trim from extending the name: a Discovery in "Sport" trim is no Discovery Sport.
        separated = self.match_name(base.make, f"{base.model} {name_patterns.VARIANT_PLACEHOLDER} {trim}")
        return separated if separated and separated.model.startswith(base.model) and separated != base else None

    def _match_within_make(self, make: str, text: str) -> NameMatch | None:
        spellings = self._spellings_by_make.get(make, {})
        if normalize_key(text) in spellings:
            return NameMatch(make, spellings[normalize_key(text)], None)
        tokens = _expand_abbreviations(make, text).split()
        for length in range(len(tokens), 0, -1):
            model = spellings.get("".join(tokens[:length]))
            if model:
                return _resolve_suffix(make, model, tokens[length:], spellings)
        return None


def _normalize_model_text(model: str) -> str:
    """Return the tokens of `model` without model years, and with VARIANT_PLACEHOLDER for variant descriptions."""
    text = re.sub(r"\(\s*(?:19|20)\d\d[^)]*\)", " ", model.casefold())
    text = " ".join(
        tokenize(re.sub(name_patterns.ENGINE_OR_DOORS_PATTERN, f" {name_patterns.VARIANT_PLACEHOLDER} ", text))
    )
    text = re.sub(r"^(?:all )?new ", "", text)
    return re.sub(name_patterns.COSMETIC_TRIM_PATTERN, name_patterns.VARIANT_PLACEHOLDER, text)


def _expand_abbreviations(make: str, text: str) -> str:
    """Return `text` without a leading `make`, and with that make's abbreviations expanded."""
    repeated_make, rest = split_leading_make(text)
    if repeated_make == make and rest:
        text = rest
    for pattern, replacement in name_patterns.ABBREVIATION_RULES.get(make, []):
        text = re.sub(pattern, replacement, text)
    return text


def _resolve_suffix(make: str, model: str, rest: list[str], spellings: dict[str, str]) -> NameMatch | None:
    """Return the match for `model` followed by the tokens `rest`, or None if they may name another model."""
    body_models = [
        spellings[normalize_key(model) + body]
        for body, pattern in name_patterns.BODY_STYLE_PATTERNS.items()
        if normalize_key(model) + body in spellings and re.search(pattern, " ".join(rest))
    ]
    full_text = " ".join([*tokenize(model), *rest])
    for badge, pattern in name_patterns.PERFORMANCE_BADGE_PATTERNS.items():
        if re.search(pattern, full_text) and not re.search(pattern, " ".join(tokenize(model))):
            return NameMatch(make, body_models[0] if body_models else model, badge)
    if body_models:
        return NameMatch(make, body_models[0], None)
    if rest[:1] in (["electric"], ["ev"]) and "hybrid" not in rest:
        for template in name_patterns.ELECTRIC_NAME_TEMPLATES:
            if electric := spellings.get(template.format(normalize_key(model))):
                return NameMatch(make, electric, None)
    if (
        not rest
        or rest[0] in name_patterns.NEUTRAL_SUFFIXES
        or re.fullmatch(name_patterns.NEUTRAL_CODE_PATTERN, rest[0])
    ):
        return NameMatch(make, model, None)
    if rest[:2] == ["e", "tech"] or rest[:2] == ["e", "power"]:  # a hybrid or electric drive: the fuel tells which
        return NameMatch(make, model, None)
    return None
