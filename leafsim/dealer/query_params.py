"""URL query parameters for appraisals and market filters.

A URL never contains costs, profit, the offer or the sale price override.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import NamedTuple, Self
from urllib.parse import parse_qsl

import pandas as pd

from leafsim.dealer.appraisal import MAX_AMOUNT, MAX_REASON_LENGTH, Appraisal
from leafsim.errors import LeafSimError
from leafsim.markets import Market
from leafsim.vehicles import numbers
from leafsim.vehicles.schema import ATTRIBUTES, FUEL, MAKE, MILEAGE, MODEL, TRANSMISSION, YEAR, select_present_columns
from leafsim.vehicles.text import normalize_key

MARKET_PARAM = "market"
DATE_PARAM = "on"
_ADJUSTMENT_PARAM = "adjustment"  # "-350 Kerbed wheels"; may be repeated
_EXCLUDED_COMPARABLE_PARAM = "struck"  # may be repeated
_ASKING_PRICE_PARAM = "asking"
_PROXY_MAKE_PARAM, _PROXY_MODEL_PARAM = "like_make", "like_model"
_DAMAGE_PARAM = "damage"  # the words that report it, unless overruled
_ASSUMED_PARAM = "assumed"  # "mileage,fuel"
_MAX_ID_DIGITS = 15

CATEGORY_FILTER_COLUMNS = (MAKE, MODEL, FUEL, TRANSMISSION)
RANGE_FILTER_COLUMNS = (YEAR, MILEAGE)
LOWER_BOUND, UPPER_BOUND = "from", "to"
MAX_BOUND = 10**9
_COMPARE_PARAM = "compare"


type QueryParams = list[tuple[str, str]]


class ParsedLink(NamedTuple):
    """The valid parts of a link, and an error for each part that was omitted."""

    appraisal: Appraisal
    errors: list[LeafSimError]


def repair_query_params(parameters: Iterable[tuple[str, str]]) -> QueryParams:
    """Return `parameters` with separators restored where a mail or chat client encoded `&` as `&amp;` or `%26`."""
    repaired = []
    for name, text in parameters:
        name = name.removeprefix("amp;")
        if name in (MARKET_PARAM, *ATTRIBUTES) and "&" in text and "=" in text.partition("&")[2]:
            text, _, embedded_query = text.partition("&")
            repaired += [(name, text), *repair_query_params(parse_qsl(embedded_query))]
        else:
            repaired.append((name, text))
    return repaired


def encode_vehicle_params(appraisal: Appraisal) -> QueryParams:
    """Return the parameters for the vehicle as entered and the valuation date."""
    parameters = [(name, str(value)) for name, value in appraisal.vehicle.items() if value is not None]
    if appraisal.valuation_date:
        parameters.append((DATE_PARAM, appraisal.valuation_date))
    if appraisal.assumed_fields:
        parameters.append((_ASSUMED_PARAM, ",".join(appraisal.assumed_fields)))
    return parameters


def encode_appraisal_params(market: Market, appraisal: Appraisal) -> QueryParams:
    """Return the parameters that reproduce the price card and the valuation PDF."""
    parameters = [(MARKET_PARAM, market.name), *encode_vehicle_params(appraisal)]
    parameters += [(_ADJUSTMENT_PARAM, f"{amount} {name}") for name, amount in appraisal.adjustments]
    parameters += [
        (_EXCLUDED_COMPARABLE_PARAM, str(comparable_id)) for comparable_id in appraisal.excluded_comparable_ids
    ]
    optional = {_PROXY_MAKE_PARAM: appraisal.proxy_make, _PROXY_MODEL_PARAM: appraisal.proxy_model}
    if appraisal.is_damaged:
        optional[_DAMAGE_PARAM] = appraisal.reported_damage
    if appraisal.asking_price:
        optional[_ASKING_PRICE_PARAM] = f"{appraisal.asking_price:.15g}"
    return parameters + [(name, text) for name, text in optional.items() if text]


def has_vehicle_params(market: Market, parameters: QueryParams) -> bool:
    """Return whether `parameters` include an attribute or an extra feature of `market`."""
    return any(name in (*ATTRIBUTES, *market.catalogue.extra_features) for name, _ in parameters)


def parse_appraisal_params(market: Market, parameters: QueryParams) -> ParsedLink:
    """Return the appraisal that `parameters` encode, without any invalid date or adjustment."""
    values_by_name, errors = dict(parameters), []
    valuation_date = values_by_name.get(DATE_PARAM) or None
    try:
        market.resolve_valuation_date(valuation_date)
    except LeafSimError as error:
        errors.append(LeafSimError(f"This link's date was left out, so the price is today's. {error}", code=error.code))
        valuation_date = None
    asking_price = numbers.parse_amount(values_by_name.get(_ASKING_PRICE_PARAM, ""))
    appraisal = Appraisal(
        market.normalize_vehicle(values_by_name),
        valuation_date=valuation_date,
        asking_price=asking_price if 1 <= asking_price <= MAX_AMOUNT else None,
        assumed_fields=tuple(
            select_present_columns((FUEL, MILEAGE), values_by_name.get(_ASSUMED_PARAM, "").split(","))
        ),
        proxy_make=values_by_name.get(_PROXY_MAKE_PARAM),
        proxy_model=values_by_name.get(_PROXY_MODEL_PARAM),
        reported_damage=values_by_name.get(_DAMAGE_PARAM, "")[:MAX_REASON_LENGTH],
    )
    for name, text in parameters:
        if name == _ADJUSTMENT_PARAM:
            amount, _, reason = text.strip().partition(" ")
            try:
                appraisal = appraisal.with_adjustment(reason, numbers.parse_amount(amount))
            except LeafSimError as error:
                message = f"This link's adjustment “{text[:80]}” was left out of the offer. {error}"
                errors.append(LeafSimError(message, code=error.code))
        elif name == _EXCLUDED_COMPARABLE_PARAM:
            with suppress(ValueError):  # safe to ignore: excluding a comparable changes no price
                appraisal = replace(
                    appraisal, excluded_comparable_ids=(*appraisal.excluded_comparable_ids, int(text[:_MAX_ID_DIGITS]))
                )
    return ParsedLink(appraisal, errors)


@dataclass(frozen=True)
class MarketFilter:
    """A selection of a market's vehicles by category and range."""

    categories: dict[str, list[str]] = field(default_factory=dict)  # the allowed values of each attribute
    bounds: dict[tuple[str, str], int] = field(default_factory=dict)  # by (attribute, LOWER_BOUND or UPPER_BOUND)
    compared_models: list[str] = field(default_factory=list)  # "make model" names; independent of the filters

    @classmethod
    def from_query_params(cls, parameters: QueryParams, vehicles: pd.DataFrame) -> Self:
        """Return the filter that `parameters` encode, with categories spelled as in `vehicles`.

        An unknown category is retained, so that the page shows why nothing matches. An invalid bound is ignored.
        """
        categories = {}
        for name in select_present_columns(CATEGORY_FILTER_COLUMNS, vehicles):
            spellings = {normalize_key(category): category for category in vehicles[name].cat.categories}
            selected = [spellings.get(normalize_key(text), text) for key, text in parameters if key == name and text]
            categories[name] = list(dict.fromkeys(selected))
        bounds = {}
        for name in select_present_columns(RANGE_FILTER_COLUMNS, vehicles):
            for side in (LOWER_BOUND, UPPER_BOUND):
                bound = numbers.parse_amount(dict(parameters).get(f"{name}_{side}", ""))
                if isfinite(bound) and 0 <= bound <= MAX_BOUND:
                    bounds[name, side] = round(bound)
        compared_models = dict.fromkeys(text for key, text in parameters if key == _COMPARE_PARAM and text)
        return cls(categories, bounds, list(compared_models))

    @property
    def query_params(self) -> QueryParams:
        """Return the parameters that encode this filter."""
        parameters = [(name, text) for name, texts in self.categories.items() for text in texts]
        parameters += [(f"{name}_{side}", str(bound)) for (name, side), bound in self.bounds.items()]
        return parameters + [(_COMPARE_PARAM, model) for model in self.compared_models]

    def filter_vehicles(self, vehicles: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `vehicles` that satisfy every category and bound."""
        mask = pd.Series(True, vehicles.index)
        for name, values in self.categories.items():
            if values:
                mask &= vehicles[name].isin(values)
        for (name, side), bound in self.bounds.items():
            mask &= vehicles[name] >= bound if side == LOWER_BOUND else vehicles[name] <= bound
        return vehicles if mask.all() else vehicles[mask]
