"""Select example vehicles for a market."""

from dataclasses import dataclass
from datetime import date

from leafsim.markets.article_examples import ARTICLE_ADVERTS, find_article_price, is_article_market, mask_article_rows
from leafsim.markets.market import Market
from leafsim.pricing import Valuation
from leafsim.pricing.uncertainty.confidence import CONFIDENCE_LEVELS
from leafsim.pricing.valuation_date import MARKET_DATE
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    BODY,
    ENGINE_SIZE,
    FUEL,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    TRANSMISSION,
    TRIM,
    YEAR,
    Vehicle,
    select_present_columns,
)

DEFAULT_EXAMPLE_TITLE = "Everyday car"
_CANDIDATE_MODEL_COUNT = 4


@dataclass(frozen=True)
class ExampleVehicle:
    """Hold an example vehicle and its valuation date, which is None for today."""

    vehicle: Vehicle
    on: str | None = None
    excluded_ids: tuple[int, ...] = ()  # of comparables


@dataclass(frozen=True)
class ActualPrice:
    """Hold the observed price of an example vehicle, and whether the model was trained without it."""

    price: int
    is_held_out: bool


@dataclass(frozen=True)
class _ExampleTemplate:
    """Describe a vehicle by its age instead of its year, so that the example stays current."""

    attributes: Vehicle
    age: int


_GUIDE_EXAMPLE_TEMPLATES = {
    DEFAULT_EXAMPLE_TITLE: _ExampleTemplate(  # a common car, with many recent advert groups of its own trim
        {MAKE: "BMW", MODEL: "3 Series", MILEAGE: 20_000, TRIM: "M Sport", BODY: "Saloon"}
        | {TRANSMISSION: "Automatic", FUEL: "Petrol", ENGINE_SIZE: 2.0},
        age=3,
    ),
    "Family SUV": _ExampleTemplate({MAKE: "Nissan", MODEL: "Qashqai", MILEAGE: 42_000}, age=6),
    "Electric car": _ExampleTemplate({MAKE: "Tesla", MODEL: "Model 3", MILEAGE: 45_000, FUEL: "Electric"}, age=5),
    "Van": _ExampleTemplate({MAKE: "Volkswagen", MODEL: "Transporter", MILEAGE: 70_000}, age=7),
    "Older car": _ExampleTemplate({MAKE: "Toyota", MODEL: "Yaris", MILEAGE: 88_000}, age=13),
}


def find_representative_ids(market: Market, ranks: list[int]) -> list[int]:
    """Return the id of the vehicle nearest its model's median, per frequency rank: 0 is commonest, -1 rarest."""
    vehicles = market.vehicles
    models = vehicles.groupby(select_present_columns((MAKE, MODEL), vehicles)).ngroup()
    models_by_frequency = models.value_counts().index
    numeric_columns = vehicles[select_present_columns((YEAR, MILEAGE, PRICE, ENGINE_SIZE), vehicles)]
    ids = []
    for rank in ranks:
        percentiles = numeric_columns[models == models_by_frequency[rank % len(models_by_frequency)]].rank(pct=True)
        distance_from_median = (percentiles - 0.5).abs().fillna(1).sum(axis=1)
        ids.append(int(distance_from_median.idxmin()))
    return ids


def build_example_vehicles(market: Market) -> dict[str, ExampleVehicle]:
    """Return the example vehicles by title, always including DEFAULT_EXAMPLE_TITLE."""
    if market.basis.is_guide:
        year = date.today().year
        return {
            title: ExampleVehicle(template.attributes | {YEAR: year - template.age})
            for title, template in _GUIDE_EXAMPLE_TEMPLATES.items()
        }

    *common_vehicles, rare_vehicle = (
        _build_same_age_vehicle(market, vehicle_id)
        for vehicle_id in find_representative_ids(market, [*range(_CANDIDATE_MODEL_COUNT), -1])
    )
    confidence_order = [*CONFIDENCE_LEVELS, "None"]
    confidence_ranks = [confidence_order.index(result.confidence) for result in market.estimate_all(common_vehicles)]
    examples = {DEFAULT_EXAMPLE_TITLE: ExampleVehicle(common_vehicles[confidence_ranks.index(min(confidence_ranks))])}
    if is_article_market(market.basis, market.provenance):
        # A market that an earlier release trained has the adverts, which must not be their own comparables.
        own_ids = tuple(market.vehicles.index[mask_article_rows(market.vehicles)].tolist())
        for title, advert in ARTICLE_ADVERTS.items():
            examples[title] = ExampleVehicle({name: advert[name] for name in ATTRIBUTES}, MARKET_DATE, own_ids)
    else:
        examples["Rare car"] = ExampleVehicle(rare_vehicle)
    return examples


def find_actual_price(market: Market, valuation: Valuation) -> ActualPrice | None:
    """Return the advertised price if `valuation` is of an example from the article at the market's date, or None."""
    if not is_article_market(market.basis, market.provenance) or str(valuation.on) != market.basis.as_of:
        return None
    price = find_article_price(valuation.entered)
    return None if price is None else ActualPrice(price, not mask_article_rows(market.vehicles).any())


def _build_same_age_vehicle(market: Market, vehicle_id: int) -> Vehicle:
    """Return the vehicle with `vehicle_id`, with its year advanced by the time since the market's last price."""
    [record] = market.get_vehicles_by_id([vehicle_id])
    vehicle = market.normalize_vehicle({name: record.get(name) for name in ATTRIBUTES})
    if MILEAGE in vehicle:
        vehicle[MILEAGE] = round(vehicle[MILEAGE], -3)
    if YEAR in vehicle:
        vehicle[YEAR] += round(market.resolve_valuation_date().extrapolation_years)
    return vehicle
