"""Fuel, transmission, engine, battery and body, read from the tokens of a title or derivative."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import floor
from string import digits
from typing import NamedTuple

from leafsim.vehicles.names import lookup_make
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, TRANSMISSION, Vehicle
from leafsim.vehicles.titles import badges
from leafsim.vehicles.titles.badges import Marker
from leafsim.vehicles.titles.tokens import Token, TokenKind, compute_shape, parse_token_number, tokenize_title

PETROL, DIESEL, HYBRID, PLUG_IN_HYBRID, ELECTRIC = "Petrol", "Diesel", "Hybrid", "Plug-in Hybrid", "Electric"
AUTOMATIC, MANUAL = "Automatic", "Manual"

_MIN_PLUG_IN_BATTERY_KWH = 4.0  # the battery of a full hybrid holds about 1 to 2 kWh
_MIN_ELECTRIC_BATTERY_KWH = 14.0
_MIN_ENGINE_LITRES, _MAX_ENGINE_LITRES = 0.6, 8.4
_MIN_NUMBERED_BADGE_LENGTH = 3  # letters of a badge that may be joined to a number, as in "dCi110" and "7DCT"
_MIN_DERIVATIVE_TOKENS = 3  # besides badges: a model, a trim, and an engine size or door count
_ENGINE_MARKERS = frozenset({Marker.PETROL, Marker.DIESEL, Marker.PETROL_ENGINE, Marker.DIESEL_ENGINE, Marker.ENGINE})
_COMBUSTION_WORD_MARKERS = frozenset({Marker.PETROL, Marker.DIESEL, Marker.HYBRID, Marker.PLUG_IN})
_HYBRID_FUELS = frozenset({HYBRID, PLUG_IN_HYBRID})
_COMBUSTION_FUELS = _HYBRID_FUELS | {PETROL, DIESEL}


class Specs(NamedTuple):
    """What a text states about a vehicle. None means that the text does not say."""

    fuel: str | None = None  # a mild hybrid is PETROL or DIESEL
    transmission: str | None = None
    engine_size: float | None = None  # litres; None for an electric vehicle
    battery_kwh: float | None = None
    body: str | None = None
    door_count: int | None = None
    is_mild_hybrid: bool = False
    is_probably_manual: bool = False  # a full derivative without an automatic marker; never a fact
    compatible_fuels: frozenset[str] = frozenset()  # the values that imputation may choose; empty for any
    compatible_engine_sizes: frozenset[float] = frozenset()

    def to_columns(self) -> Vehicle:
        """Return the stated fuel, transmission and engine size by column name."""
        values = {FUEL: self.fuel, TRANSMISSION: self.transmission, ENGINE_SIZE: self.engine_size}
        return {name: value for name, value in values.items() if value is not None}


class Badge(NamedTuple):
    start: int  # token indices
    end: int
    key: str
    markers: frozenset[Marker]


class _BadgeTable(NamedTuple):
    markers: dict[str, frozenset[Marker]]  # by key or shape
    shape_prefixes: frozenset[str]
    engine_sizes: dict[str, frozenset[float]]


@lru_cache(maxsize=200_000)
def parse_specs(make: str, text: str) -> Specs:
    """Return the specs that `text`, a model name followed by a derivative, states. `make` may be empty."""
    return read_specs(lookup_make(make) or "", tokenize_title(text)[0])


def read_specs(make: str, tokens: Sequence[Token]) -> Specs:
    """Return the specs that `tokens` state. `make` is a canonical make, or empty if it is unknown."""
    found = list(find_badges(make, tokens))
    markers = {marker for badge in found for marker in badge.markers}
    if make in badges.MARKERS_BY_MAKE:
        markers.add(badges.MARKERS_BY_MAKE[make])
    measured = {token.kind: token for token in reversed(tokens)}  # the first token of each kind
    battery_kwh = parse_token_number(measured[TokenKind.BATTERY]) if TokenKind.BATTERY in measured else None
    door_count = int(parse_token_number(measured[TokenKind.DOORS])) if TokenKind.DOORS in measured else None
    engine_size = _read_engine_size(measured)
    has_stated_size = engine_size is not None

    is_mild = Marker.MILD_HYBRID in markers or {Marker.HYBRID, Marker.MILD_IF_HYBRID} <= markers
    fuel, compatible_fuels = _resolve_fuel(markers, has_stated_size, battery_kwh, is_mild)
    transmission = _resolve_transmission(markers, fuel)

    engine_sizes: frozenset[float] = frozenset()
    if fuel == ELECTRIC:
        engine_size = None
    elif not has_stated_size:
        sizes_by_badge = _build_badge_table(make).engine_sizes
        engine_sizes = next((sizes_by_badge[badge.key] for badge in found if badge.key in sizes_by_badge), engine_sizes)
        if len(engine_sizes) == 1:
            [engine_size] = engine_sizes

    # Trade derivatives, which abbreviate doors as "5dr", mark every automatic. Makers' own names ("5-Door") do not.
    has_trade_door_count = door_count is not None and "door" not in measured[TokenKind.DOORS].key
    is_full_derivative = (
        (has_trade_door_count or has_stated_size)
        and len(tokens) - sum(badge.end - badge.start for badge in found) >= _MIN_DERIVATIVE_TOKENS
        and not tokens[-1].text.endswith(("..", "…"))
    )
    bodies = [marker.value for badge in found for marker in badge.markers if marker in badges.BODY_BADGES]
    return Specs(
        fuel=fuel,
        transmission=transmission,
        engine_size=engine_size,
        battery_kwh=battery_kwh,
        body=bodies[-1] if bodies else None,
        door_count=door_count,
        is_mild_hybrid=is_mild and fuel not in (PLUG_IN_HYBRID, ELECTRIC),
        is_probably_manual=is_full_derivative and transmission is None and fuel != HYBRID,
        compatible_fuels=compatible_fuels,
        compatible_engine_sizes=engine_sizes,
    )


def find_badges(make: str, tokens: Sequence[Token]) -> Iterator[Badge]:
    """Yield the badges in `tokens` from left to right, taking the longest match at each index."""
    markers_by_key, shape_prefixes, _ = _build_badge_table(make)
    start, token_count = 0, len(tokens)
    while start < token_count:
        badge = None
        key = shape = ""
        for index in range(start, token_count):
            shape += tokens[index].shape
            if shape not in shape_prefixes:
                break
            key += tokens[index].key
            if markers := markers_by_key.get(key) or markers_by_key.get(shape):
                badge = Badge(start, index + 1, key, markers)
        if badge is None:
            key = tokens[start].key
            if key in badges.ENGINE_SUFFIX_MARKERS and start and tokens[start - 1].kind is TokenKind.LITRES:
                badge = Badge(start, start + 1, key, frozenset({badges.ENGINE_SUFFIX_MARKERS[key]}))
            elif len(letters := key.strip(digits)) >= _MIN_NUMBERED_BADGE_LENGTH and letters in markers_by_key:
                badge = Badge(start, start + 1, letters, markers_by_key[letters])
        if badge is None:
            start += 1
        else:
            yield badge
            start = badge.end


@lru_cache(maxsize=256)
def _build_badge_table(make: str) -> _BadgeTable:
    make = badges.BADGE_SHARING_MAKES.get(make, make)
    markers: dict[str, frozenset[Marker]] = {}
    for table in (badges.COMMON_BADGES, badges.BADGES_BY_MAKE.get(make, {})):
        for marker, entries in table.items():
            for entry in entries.split():
                markers[entry] = markers.get(entry, frozenset()) | {marker}
    prefixes = frozenset(compute_shape(entry[:end]) for entry in markers for end in range(1, len(entry) + 1))
    engine_sizes = {
        entry: frozenset(sizes)
        for sizes, entries in badges.ENGINE_SIZES_BY_MAKE.get(make, {}).items()
        for entry in entries.split()
    }
    return _BadgeTable(markers, prefixes, engine_sizes)


def _read_engine_size(measured: dict[TokenKind, Token]) -> float | None:
    """Return the stated size in litres, rounded half up to one decimal as on a badge: a 1.25 is a 1.3."""
    if TokenKind.LITRES in measured:
        litres = parse_token_number(measured[TokenKind.LITRES])
    elif TokenKind.DISPLACEMENT in measured:
        litres = int(measured[TokenKind.DISPLACEMENT].key[1:].partition("c")[0]) / 1000
    else:
        return None
    return floor(litres * 10 + 0.5001) / 10 if _MIN_ENGINE_LITRES <= litres <= _MAX_ENGINE_LITRES else None


def _resolve_fuel(
    markers: set[Marker], has_engine_size: bool, battery_kwh: float | None, is_mild: bool
) -> tuple[str | None, frozenset[str]]:
    """Return the fuel that the evidence states, or None, and every fuel that it is compatible with."""
    if Marker.ELECTRIC_MODEL in markers and not has_engine_size and markers.isdisjoint(_COMBUSTION_WORD_MARKERS):
        return ELECTRIC, frozenset({ELECTRIC})
    has_engine = has_engine_size or is_mild or Marker.HYBRID in markers or not markers.isdisjoint(_ENGINE_MARKERS)
    has_large_battery = battery_kwh is not None and battery_kwh >= _MIN_PLUG_IN_BATTERY_KWH
    if Marker.PLUG_IN in markers or (has_engine and (has_large_battery or Marker.RECHARGEABLE in markers)):
        return PLUG_IN_HYBRID, frozenset({PLUG_IN_HYBRID})
    if not has_engine:
        if Marker.ELECTRIC in markers or (battery_kwh or 0) >= _MIN_ELECTRIC_BATTERY_KWH:
            return ELECTRIC, frozenset({ELECTRIC})
        if Marker.RECHARGEABLE in markers or has_large_battery:
            return None, frozenset({ELECTRIC, PLUG_IN_HYBRID})
        if Marker.ELECTRIFIED in markers:
            return None, _HYBRID_FUELS | {ELECTRIC}
    if not is_mild and (battery_kwh or Marker.HYBRID in markers or Marker.ELECTRIFIED in markers):
        return HYBRID, _HYBRID_FUELS
    if Marker.POSSIBLE_HYBRID in markers and markers.isdisjoint((Marker.PETROL, Marker.DIESEL, Marker.DIESEL_ENGINE)):
        return None, _HYBRID_FUELS | {PETROL}

    for petrol, diesel in ((Marker.PETROL, Marker.DIESEL), (Marker.PETROL_ENGINE, Marker.DIESEL_ENGINE)):
        if petrol in markers and diesel in markers:
            return None, _COMBUSTION_FUELS
        if petrol in markers or diesel in markers:
            fuel = PETROL if petrol in markers else DIESEL
            return fuel, _HYBRID_FUELS | {fuel}
    if Marker.PETROL_BY_DEFAULT in markers or (is_mild and Marker.MILD_IF_HYBRID in markers):
        return PETROL, _COMBUSTION_FUELS
    if is_mild:
        return None, frozenset({PETROL, DIESEL, HYBRID})
    return None, _COMBUSTION_FUELS if has_engine else frozenset()


def _resolve_transmission(markers: set[Marker], fuel: str | None) -> str | None:
    """Return the transmission. An automatic marker outranks "manual", as in "automated manual DSG"."""
    if Marker.AUTOMATIC in markers or fuel in (ELECTRIC, PLUG_IN_HYBRID):
        return AUTOMATIC
    return MANUAL if Marker.MANUAL in markers else None
