"""Trim, body and battery effects: the features that a derivative yields, and their centred effects on log price."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from leafsim.guide.price_index import FUELS
from leafsim.guide.tables import Tables
from leafsim.vehicles.text import normalize_key, tokenize
from leafsim.vehicles.titles import parse_specs
from leafsim.vehicles.titles.specs import find_badges
from leafsim.vehicles.titles.tokens import Token, TokenKind, parse_token_number, tokenize_title

BODY, BATTERY_KWH = "body", "battery_kwh"
TRIM_EFFECTS = ("trim", BODY, BATTERY_KWH)
# Each component is centred separately, so that a trim without an engine badge is priced with the usual badge.
EFFECT_BY_COMPONENT = {"grade": "trim", "badge": "trim", "power": "trim", "body": BODY, "battery": BATTERY_KWH}
NUMERIC_COMPONENTS = ("power", "battery")  # these have one term, LOG_VALUE_TERM
LOG_VALUE_TERM = "log"
GLOBAL_SCOPE = ""  # the other scopes of a coefficient are a make, and "make|model"
ALL_WHEEL_DRIVE = "awd"
MAX_COMPONENT_EFFECT = 0.4  # log price; bounds the effect of a mistyped battery or power

_MAX_GRADE_WORDS = 8
_OPTION_OR_NOISE_PATTERN = re.compile(
    r"\[[^\]]*\]?|\(?\bs/s\b\)?|\beuro ?\d\w*|\S*(?:\.\.\.|…)|\b\d+ ?kwch?\b|\bbluemotion tech\w*|(?<=si )evo\b", re.I
)
_ENGINE_BADGE_PATTERN = re.compile(r"(?:[sxe]drive)?(?:[a-z]{0,3}(\d{2,3}(?:[deih]|de|ah)?)(?:\+)?)")
_ALL_WHEEL_DRIVE_PATTERN = re.compile(r"xdrive.*|quattro|4matic\+?|4motion|awd|4wd|4x4|all4|allgrip|e?4orce")
_WORD_REPLACEMENTS = {
    "msport": "m sport", "gtline": "gt line", "sline": "s line", "rline": "r line", "stline": "st line",
    "lr": "long range", "ed": "edition", "navi": "nav", "navigation": "nav", "prem": "premium",
}  # fmt: skip
_STOP_WORD_TEXT = """
    with and door doors dr series class new stop start ss isg sdrive edrive fwd 2wd ulez dpf fap kw kwh ps bhp
    bluemotion bmt blueefficiency ecoflex ecotec t
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_GRADE_BADGES = {("Mini", key) for key in ("one", "cooper", "s", "se")}  # Mini's names for both an engine and a trim


class ParsedTrim(NamedTuple):
    """The parts of a derivative that affect price, apart from its fuel, transmission and engine size."""

    grade_words: tuple[str, ...]  # the equipment level, as in ("m", "sport")
    is_all_wheel_drive: bool
    engine_badge: str | None  # as in "20d" for a BMW 320d or an xDrive20d
    power_kw: float | None
    body: str | None
    battery_kwh: float | None


type TrimFeatures = dict[str, dict[str, float]]  # component -> term -> covariate


class TrimEffectModel:
    """Additive effects of the terms in `extract_trim_features`, less their mean for the model, fuel and year."""

    def __init__(self, tables: Tables) -> None:
        """Index the tables. The fit omits "trim_offsets" while it computes them with `sum_coefficients`."""
        self._coefficients: dict[tuple[str, str], dict[str, float]] = {}
        self._offsets: dict[tuple[int, int], dict[str, tuple[int, list[float]]]] = defaultdict(dict)
        self._names = list(zip(tables["models"]["make"], tables["models"]["model"], strict=True))
        for scope, component, coefficients in tables["trim_terms"].to_numpy():
            self._coefficients[scope, component] = coefficients
        if "trim_offsets" in tables:
            for model_index, fuel, component, first_year, offsets in tables["trim_offsets"].to_numpy():
                self._offsets[model_index, FUELS.index(fuel)][component] = (first_year, offsets)

    def compute_effects(
        self, vehicles: Mapping[str, np.ndarray], model_indices: np.ndarray, fuel_codes: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the effect on log price of each of TRIM_EFFECTS. An absent, blank or unknown value adds zero."""
        row_count = len(model_indices)
        effects = {name: np.zeros(row_count) for name in TRIM_EFFECTS}
        if not any(name in vehicles for name in TRIM_EFFECTS):
            return effects
        columns = [vehicles.get(name, [None] * row_count) for name in TRIM_EFFECTS]
        rows = zip(model_indices.tolist(), fuel_codes.tolist(), vehicles["year"], *columns, strict=True)
        for row, (model_index, fuel_code, year, trim, body, battery_kwh) in enumerate(rows):
            offsets = self._offsets.get((model_index, fuel_code))
            if not offsets or np.isnan(year):
                continue
            make, model = self._names[model_index]
            features = extract_trim_features(make, model, FUELS[fuel_code], trim, body, battery_kwh)
            for component, total in self.sum_coefficients(make, model, features).items():
                if component in offsets:
                    first_year, by_year = offsets[component]
                    effect = total - by_year[min(max(round(year) - first_year, 0), len(by_year) - 1)]
                    effect = min(max(effect, -MAX_COMPONENT_EFFECT), MAX_COMPONENT_EFFECT)
                    effects[EFFECT_BY_COMPONENT[component]][row] += effect
        return effects

    def is_known_trim(self, model_index: int, fuel_code: int, trim: str | None) -> bool:
        """Return whether `trim` has a fitted term. Its effect may still be zero, if it is the model's usual trim."""
        make, model = self._names[model_index]
        totals = self.sum_coefficients(
            make, model, extract_trim_features(make, model, FUELS[fuel_code], trim, None, None)
        )
        offsets = self._offsets.get((model_index, fuel_code), {})
        return any(EFFECT_BY_COMPONENT[component] == "trim" and component in offsets for component in totals)

    def sum_coefficients(self, make: str, model: str, features: TrimFeatures) -> dict[str, float]:
        """Return the uncentred effect of each component of `features` that has at least one fitted term."""
        totals = {}
        for component, terms in features.items():
            by_scope = [self._coefficients.get((scope, component), {}) for scope in list_scopes(make, model)]
            # Sellers disagree on body names (an SUV is often an "Estate"), so only a model's own bodies count.
            if component == "body" and not terms.keys() & {"Convertible", *by_scope[-1]}:
                continue
            products = [table[term] * value for table in by_scope for term, value in terms.items() if term in table]
            if products:
                totals[component] = sum(products)
        return totals


def list_scopes(make: str, model: str) -> tuple[str, str, str]:
    """Return the scopes whose coefficients add up for a model, from the broadest to the narrowest."""
    return GLOBAL_SCOPE, make, f"{make}|{model}"


def extract_trim_features(
    make: str, model: str, fuel: str, trim: str | None, body: str | None, battery_kwh: float | None
) -> TrimFeatures:
    """Return the terms of each component that the arguments state. `trim` supplies a blank body or battery."""
    features: TrimFeatures = {}
    body = body if isinstance(body, str) else None
    battery_kwh = battery_kwh if battery_kwh and battery_kwh > 0 else None
    if isinstance(trim, str):
        parsed = parse_trim(make, model, trim)
        body, battery_kwh = body or parsed.body, battery_kwh or parsed.battery_kwh
        terms = [*parsed.grade_words, *map(" ".join, pairwise(parsed.grade_words))]
        if parsed.is_all_wheel_drive:
            terms.append(ALL_WHEEL_DRIVE)
        if terms:
            features["grade"] = dict.fromkeys(terms, 1.0)
        if parsed.engine_badge:
            features["badge"] = {parsed.engine_badge: 1.0}
        if parsed.power_kw and fuel == "Electric":
            features["power"] = {LOG_VALUE_TERM: log(parsed.power_kw)}
    if body:
        features["body"] = {body: 1.0}
    if battery_kwh and fuel == "Electric":
        features["battery"] = {LOG_VALUE_TERM: log(battery_kwh)}
    return features


@lru_cache(maxsize=100_000)
def parse_trim(make: str, model: str, trim: str) -> ParsedTrim:
    """Split `trim`, a trim name or a whole derivative, into its parts. Words of `make` and `model` are dropped."""
    tokens, _ = tokenize_title(_OPTION_OR_NOISE_PATTERN.sub(" ", trim))
    spec_indices = {index for badge in find_badges(make, tokens) for index in range(badge.start, badge.end)}
    model_words = {*tokenize(model), normalize_key(model), *tokenize(make)}
    grade_words: list[str] = []
    engine_badge = power_kw = None
    for index, token in enumerate(tokens):
        if token.kind is TokenKind.POWER and token.key.endswith("kw"):
            power_kw = power_kw or parse_token_number(token)
        if token.kind is not TokenKind.WORD or (token.key in model_words and not _is_m_sport(tokens, index)):
            continue
        if match := _ENGINE_BADGE_PATTERN.fullmatch(token.key):
            # A BMW's first digit is its series: a 320d and an xDrive20d have the same engine.
            engine_badge = engine_badge or (re.sub(r"^\d(?=\d\d[dei]?$)", "", match[1]) if make == "BMW" else match[1])
        elif (index not in spec_indices or (make, token.key) in _GRADE_BADGES) and not _is_all_wheel_drive(token):
            grade_words += _split_grade_words(token.text)
    specs = parse_specs(make, trim)
    return ParsedTrim(
        tuple(dict.fromkeys(grade_words))[:_MAX_GRADE_WORDS],
        any(map(_is_all_wheel_drive, tokens)),
        engine_badge,
        power_kw,
        specs.body,
        specs.battery_kwh,
    )


def _is_m_sport(tokens: list[Token], index: int) -> bool:
    """Return whether the token starts "M Sport", which is a trim even on a model whose name has an M."""
    return [token.key for token in tokens[index : index + 2]] == ["m", "sport"]


def _is_all_wheel_drive(token: Token) -> bool:
    return bool(_ALL_WHEEL_DRIVE_PATTERN.fullmatch(token.key))


def _split_grade_words(text: str) -> list[str]:
    words = tokenize(text.replace("+", " plus "))
    return [part for word in words if word not in _STOP_WORDS for part in _WORD_REPLACEMENTS.get(word, word).split()]
