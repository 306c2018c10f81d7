"""Where a model name ends in a title, and the words of a derivative that make it another model."""

import re
from collections.abc import Sequence, Set
from functools import lru_cache

from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles.tokens import Token, TokenKind, join_keys, tokenize_title

_MAX_MODEL_TOKENS = 6
# A model name is one token, unless that token is a prefix or the next token is a suffix.
_PREFIX_KEYS = frozenset({
    "grand", "grande", "gran", "range", "land", "santa", "model", "serie", "seria", "series", "classe", "clase",
    "klasa", "new", "town", "crown", "monte", "space", "amg", "rs", "id", "tourneo", "wagon", "urban", "flying", "for",
    "eq", "electrified", "ora", "alpina",
})  # fmt: skip
_SUFFIX_KEYS = frozenset({
    "series", "serie", "class", "klasse", "picasso", "cruiser", "evoque", "velar", "aircross", "cactus", "allspace",
    "tepee", "countryman", "clubman", "verso", "type", "tron", "etron", "mache", "gene", "cross", "van", "cmax",
    "spacetourer", "crossback", "pace",
})  # fmt: skip
_SUFFIXED_TRIM_KEYS = frozenset(["pandacross", "500xcross", "500lcross", "tipocross"])  # here the suffix is a trim
_NUMBERED_FAMILY_KEYS = frozenset(["ioniq", "atto", "sealion", "tiggo"])  # the number is part of the name: Ioniq 6
_COMPOUND_MODEL_KEYS = frozenset({
    "rangeroversport", "discoverysport", "shogunsport", "pajerosport", "broncosport", "silverado1500", "silverado2500",
    "sierra1500", "sierra2500", "aygox", "c4x", "c5x", "ec4x", "sealu", "dolphinsurf", "etrongt", "rsetrongt", "golfsv",
    "zafiratourer", "goplus", "combolife", "vivarolife", "proacecity", "sx4scross", "mustangmache", "pumagene",
    "golfplus", "golfsportsvan", "priusplus", "kaplus", "bmax", "cmax", "smax", "dmax", "grandcmax", "focuscmax",
    "transitconnect", "transitcustom", "transitcourier", "tourneoconnect", "grandtourneoconnect", "caddymaxi",
    "caddylife", "alteaxl", "tivolixlv", "korandosports", "c3pluriel", "almeratino", "shogunpinin", "astragtc",
    "scenicxmod", "500x", "500l", "mg4urban", "evitara", "egolf", "eniro", "x3m", "x4m", "x5m", "x6m",
})  # fmt: skip
# Trims whose first word could end a model name: a "TT S line" is no TTS.
_TRIM_PHRASE_KEYS = frozenset({
    "sline", "stline", "rline", "rsline", "nline", "gtline", "xline", "vxline", "amgline", "msport", "rsport", "fsport",
    "grsport", "rdesign", "rdynamic", "nconnecta", "xplay", "xtrend", "xclusiv", "xclusive", "xcite", "xpress",
    "xpression", "xplore", "xpure", "xstyle", "xwave", "xshift", "stronic", "etech", "epower", "ehybrid", "ehdi",
    "typer", "types", "crosscountry", "crossturismo",
})  # fmt: skip
# Words that make a model of its own wherever they stand in the derivative: (pattern of the base model's key, name).
_QUALIFIERS = {
    "grancoupe": (r"\dseries|m\d", "Gran Coupe"),
    "granturismo": (r"\dseries", "Gran Turismo"),
    "activetourer": (r"2series", "Active Tourer"),
    "grantourer": (r"2series", "Gran Tourer"),
    "etron": (r"s?q[468]|[as]6", "e-tron"),
    "allroad": (r"a[46]", "Allroad"),
    "allspace": (r"tiguan", "Allspace"),
    "crosscountry": (r"(?:[sv]|ex)\d0", "Cross Country"),
    "stepway": (r"sandero|logan(?:mcv)?", "Stepway"),
    "gene": (r"puma", "Gen-E"),
    "mache": (r"mustang", "Mach-E"),
}
# The key of a family, and the badge keys that are performance models of their own. The digits must agree.
_PERFORMANCE_BADGES = {r"(\d)series": ("m{}",), r"a(\d)": ("s{}", "rs{}"), r"q(\d)": ("sq{}", "rsq{}")}
_SERIES_BADGE_PATTERN = re.compile(r"m?([1-8])\d\d[a-z]{1,2}")
_LETTER_FAMILY_MAKES = ("", "Mercedes-Benz", "Lexus", "Infiniti")  # GLA200 is a GLA, and NX300h an NX
_CLASS_BADGE_PATTERN = re.compile(r"([a-z]{1,3})(?:\d{3}[a-z]*)?")


def count_known_model_tokens(tokens: Sequence[Token], known_models: Set[str]) -> int:
    """Return the length of the longest prefix of `tokens` whose key is in `known_models`, or 0."""
    key, count = "", 0
    for index, token in enumerate(tokens[:_MAX_MODEL_TOKENS]):
        key += token.key
        if key in known_models and token.key and not (index and _starts_trim_phrase(tokens, index)):
            count = index + 1
    return count


def count_model_tokens(tokens: Sequence[Token], known_models: Set[str]) -> int:
    """Return how many leading tokens are the model name.

    A name that continues past a known model is kept whole, so that an Ioniq 6 is never read as an Ioniq.
    """
    count = 1
    while count < len(tokens) and (length := _count_continuation_tokens(tokens, count)):
        count += length
    return max(count, count_known_model_tokens(tokens, known_models))


def _count_continuation_tokens(tokens: Sequence[Token], count: int) -> int:
    """Return how many tokens after the first `count` continue the model name: 0, 1 or 2."""
    name, following = tokens[:count], tokens[count]
    if following.kind is not TokenKind.WORD:
        return 0
    if following.key == name[-1].key:  # the derivative repeats the model
        return 0
    if all(token.key in _PREFIX_KEYS for token in name):
        return 1
    if _starts_trim_phrase(tokens, count):
        return 0
    key = join_keys(name)
    if key + following.key in _SUFFIXED_TRIM_KEYS:
        return 0
    if following.key in _SUFFIX_KEYS or key + following.key in _COMPOUND_MODEL_KEYS:
        return 1
    takes_number = key in _NUMBERED_FAMILY_KEYS or (count == 1 and len(key) <= 2 and key.isalpha())  # CX 5
    if takes_number and following.shape in ("#", "##"):
        return 1
    pair = join_keys(tokens[count : count + 2])
    return 2 if pair == "etron" or key + pair in _COMPOUND_MODEL_KEYS else 0


def _starts_trim_phrase(tokens: Sequence[Token], index: int) -> bool:
    return join_keys(tokens[index : index + 2]) in _TRIM_PHRASE_KEYS


def find_model_family(model: str, known_models: Set[str], make: str = "") -> str | None:
    """Return the known family of a badge that is used as a model name: "3 Series" for 320d, "C Class" for C220d."""
    key = normalize_key(model)
    families = []
    if make in ("", "BMW") and (series := _SERIES_BADGE_PATTERN.fullmatch(key)):
        families = [f"{series[1]} Series"]
    elif letters := _CLASS_BADGE_PATTERN.fullmatch(key):
        if make in ("", "Mercedes-Benz"):
            families.append(f"{letters[1].upper()} Class")
        if make in _LETTER_FAMILY_MAKES:
            families.append(letters[1].upper())
    return next((family for family in families if normalize_key(family) in known_models), None)


def resolve_performance_model(model: str, trim: str) -> str:
    """Return "M4" for a "4 Series" whose `trim` is "M4 2dr DCT"; otherwise `model`."""
    badge_keys = _list_performance_badges(model)
    found = badge_keys and _find_phrase(trim, badge_keys)
    return found.upper() if found else model


def resolve_qualified_model(model: str, trim: str) -> str:
    """Return "2 Series Gran Coupe" for a "2 Series" whose `trim` is "218i Sport Gran Coupe"; otherwise `model`."""
    qualifier_keys = _list_qualifiers(model)
    found = qualifier_keys and _find_phrase(trim, qualifier_keys)
    return f"{model} {_QUALIFIERS[found][1]}" if found else model


@lru_cache(maxsize=10_000)
def _list_performance_badges(model: str) -> frozenset[str]:
    for pattern, templates in _PERFORMANCE_BADGES.items():
        if family := re.fullmatch(pattern, normalize_key(model)):
            return frozenset(template.format(family[1]) for template in templates)
    return frozenset()


@lru_cache(maxsize=10_000)
def _list_qualifiers(model: str) -> frozenset[str]:
    return frozenset(key for key, (pattern, _) in _QUALIFIERS.items() if re.fullmatch(pattern, normalize_key(model)))


def _find_phrase(text: str, keys: Set[str]) -> str | None:
    """Return the first of `keys` that one token or two consecutive tokens of `text` spell."""
    tokens, _ = tokenize_title(text)
    for index, token in enumerate(tokens):
        if token.key in keys:
            return token.key
        if len(token.key) + len(pair := join_keys(tokens[index : index + 2])) > 3 and pair in keys:  # not "S 3"
            return pair
    return None
