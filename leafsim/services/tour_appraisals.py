"""The vehicles that the guided tour prices in the synthetic dealership's market."""

from datetime import date
from enum import Enum, auto

from leafsim.dealer.appraisal import Adjustment, Appraisal
from leafsim.markets import Market
from leafsim.pricing import Estimate
from leafsim.pricing.uncertainty.confidence import HIGH
from leafsim.vehicles.schema import ATTRIBUTES, ENGINE_SIZE, FUEL, MAKE, MILEAGE, MODEL, TRANSMISSION, YEAR, Vehicle

_ADJUSTMENT = Adjustment("Kerbed wheels", -180)
_ASKING_PRICE_RATIO = 1.05  # to the estimate; about the synthetic competitor's level
_CANDIDATE_COUNT = 150


class TourVehicle(Enum):
    """What a tour step's vehicle demonstrates."""

    CONFIDENT = auto()
    DOUBTFUL = auto()
    COMPETING = auto()


_VEHICLES: dict[TourVehicle, Vehicle] = {
    TourVehicle.DOUBTFUL: {
        MAKE: "Jaguar",
        MODEL: "XF",
        MILEAGE: 118_000,
        TRANSMISSION: "Automatic",
        FUEL: "Diesel",
        ENGINE_SIZE: 3.0,
    },
    TourVehicle.COMPETING: {
        MAKE: "Ford",
        MODEL: "Fiesta",
        MILEAGE: 38_000,
        TRANSMISSION: "Manual",
        FUEL: "Petrol",
        ENGINE_SIZE: 1.0,
    },
}
_AGES_IN_YEARS = {TourVehicle.DOUBTFUL: 14, TourVehicle.COMPETING: 6}


def build_tour_appraisal(market: Market, tour_vehicle: TourVehicle) -> Appraisal:
    """Return the appraisal of `tour_vehicle`, with the adjustment or asking price that its tour step shows."""
    if tour_vehicle is TourVehicle.CONFIDENT:
        return Appraisal(_find_most_confident_vehicle(market), adjustments=(_ADJUSTMENT,))
    vehicle = _VEHICLES[tour_vehicle] | {YEAR: date.today().year - _AGES_IN_YEARS[tour_vehicle]}
    if tour_vehicle is TourVehicle.COMPETING and (estimate := market.value(vehicle).estimate):
        return Appraisal(vehicle, asking_price=round(estimate * _ASKING_PRICE_RATIO, -2) - 5)
    return Appraisal(vehicle)


def identify_tour_vehicle(appraisal: Appraisal) -> TourVehicle | None:
    """Return the tour vehicle that `appraisal` started as, or None."""
    if _ADJUSTMENT in appraisal.adjustments:
        return TourVehicle.CONFIDENT
    return next((key for key, vehicle in _VEHICLES.items() if vehicle[MODEL] == appraisal.vehicle.get(MODEL)), None)


def _find_most_confident_vehicle(market: Market) -> Vehicle:
    """Return a vehicle like a recent sale, with the narrowest range. The generated sales change with the date."""
    candidates = market.vehicles[list(ATTRIBUTES)].tail(_CANDIDATE_COUNT)
    candidates = candidates.assign(**{MILEAGE: candidates[MILEAGE].round(-3)})
    estimates = [
        result for result in market.estimate_all(candidates.to_dict("records")) if isinstance(result, Estimate)
    ]
    return min(estimates, key=lambda estimate: (estimate.confidence != HIGH, estimate.high / estimate.low)).entered
