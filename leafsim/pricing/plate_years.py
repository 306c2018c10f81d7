"""A year that is assumed from a number plate: its resolution, its note, its interval and the reasons to refuse it."""

from collections.abc import Callable, Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from leafsim.pricing.encoding import AGE, EncodedVehicles
from leafsim.pricing.valuation import Estimate, Refusal, RefusalReason
from leafsim.vehicles.formatting import format_value
from leafsim.vehicles.plates import (
    PLATE_AGE,
    Plate,
    PlateFormat,
    is_mileage_inconsistent,
    parse_plate,
    parse_plate_code,
)
from leafsim.vehicles.schema import MILEAGE, REGISTRATION, YEAR, Vehicle

# The standard deviation of the error in a plate's year. It is an allowance for undetected private plates, not a fit.
_YEAR_ERROR_STD = 0.5
_NEXT_YEAR_PROBABILITY = 0.2  # that a vehicle with a September plate was registered in January or February
_MIN_ANNUAL_DEPRECIATION = 0.05  # in log price; a tree model can be flat between two adjacent years
_MIN_PRICE_RATIO = 0.4  # of the estimate; a trade price is above this


class YearUncertainty(NamedTuple):
    """The effect of assumed years on a batch's intervals, in log price. Both are 0 where the year is stated."""

    std: np.ndarray
    next_year_premium: np.ndarray  # the least distance to the upper bound, for a plate that spans two years


def get_year_plate(vehicle: Mapping[str, Any]) -> Plate | None:
    """Return the plate on which the year of the normalized `vehicle` depends, or None."""
    return parse_plate_code(vehicle.get(PLATE_AGE))


def confirm_year(vehicle: Vehicle) -> Vehicle:
    """Return `vehicle` with its year as a stated fact."""
    return {name: value for name, value in vehicle.items() if name != PLATE_AGE}


def resolve_plate_year(entered: Mapping[str, Any], year: Any) -> Vehicle:
    """Return YEAR and PLATE_AGE if the year of `entered` depends on a plate, or else {}.

    `year` is its normalized written year: an int, None if it is blank, or the text if that is not a written year.
    A PLATE_AGE of another year is dropped, because the user has since changed the year.
    """
    plate = get_year_plate(entered)
    if isinstance(year, str):
        plate = parse_plate(year)
    elif year is None and isinstance(entered.get(REGISTRATION), str):
        plate = parse_plate(entered[REGISTRATION])
    elif plate and plate.year != year:
        plate = None
    return {YEAR: plate.year, PLATE_AGE: plate.code} if plate else {}


def describe_plate_year(plate: Plate) -> str:
    """Return the sentence that states the year assumed from `plate`, which must have one."""
    assert plate.year is not None
    alternative = f", which was also issued in {plate.year + 1}" if plate.spans_two_years else ""
    return f"Assumed {plate.year} from the {plate.age_identifier} plate{alternative}."


def check_plate_year(vehicle: Vehicle, unit: str, decimal_year: float) -> Refusal | None:
    """Return a refusal if the year depends on a plate that has none, is obsolete or disagrees with the mileage."""
    plate = get_year_plate(vehicle)
    if plate is None:
        return None
    if plate.year is None:
        kind = (
            "Northern Irish plate, which is dateless"
            if plate.format is PlateFormat.NORTHERN_IRISH
            else "dateless plate"
        )
        note = f"This is a {kind}. Enter the year to get a price."
        return Refusal(vehicle, note, YEAR, reason_code=RefusalReason.DATELESS_PLATE)
    mileage = vehicle.get(MILEAGE)
    if isinstance(mileage, int) and mileage >= 0 and is_mileage_inconsistent(plate, mileage, unit, decimal_year):
        return _build_implausible_year_refusal(
            vehicle, plate, f"{format_value(MILEAGE, mileage, unit)} is unusual at that age"
        )
    if plate.is_obsolete_format:
        return _build_implausible_year_refusal(vehicle, plate, "plates of that style are often moved to newer cars")
    return None


def check_plate_price[T: Estimate](result: T | Refusal, price: float | None) -> T | Refusal:
    """Return a refusal if the year depends on a transferable plate and `price` is far from `result`, else `result`.

    `price` is an asking or guide price. The upper limit is twice as far above the estimate as `high`, on a log scale.
    """
    if isinstance(result, Refusal) or result.outdated or not price or not isfinite(price):
        return result
    plate = get_year_plate(result.entered)
    if plate is None or not plate.is_transferable:
        return result
    if result.estimate * _MIN_PRICE_RATIO <= price <= result.high**2 / result.estimate:
        return result
    direction = "high" if price > result.estimate else "low"
    return _build_implausible_year_refusal(result.entered, plate, f"its price is too {direction} for that age")


def compute_year_uncertainty(
    entered: Sequence[Vehicle], vehicles: EncodedVehicles, predict: Callable[[EncodedVehicles], np.ndarray]
) -> YearUncertainty:
    """Return the uncertainty of each of `entered`, from the change in `predict` when it is one year newer."""
    uncertainty = YearUncertainty(np.zeros(len(entered)), np.zeros(len(entered)))
    plates = {row: plate for row, vehicle in enumerate(entered) if (plate := get_year_plate(vehicle))}
    if plates:
        rows, spans_two_years = list(plates), np.array([plate.spans_two_years for plate in plates.values()])
        assumed = vehicles.take(rows)
        newer = assumed.with_columns({AGE: assumed[AGE] - 1})
        depreciation = np.fmax(predict(newer) - predict(assumed), _MIN_ANNUAL_DEPRECIATION)
        uncertainty.std[rows] = depreciation * np.sqrt(_YEAR_ERROR_STD**2 + _NEXT_YEAR_PROBABILITY * spans_two_years)
        uncertainty.next_year_premium[rows] = depreciation * spans_two_years
    return uncertainty


def _build_implausible_year_refusal(vehicle: Vehicle, plate: Plate, evidence: str) -> Refusal:
    note = f"The plate says {plate.year}, but {evidence}. It may be a private plate: enter or confirm the year."
    return Refusal(vehicle, note, YEAR, reason_code=RefusalReason.DOUBTFUL_PLATE_YEAR)
