"""The dealer's price level as their asking prices show it: a small ridge model with exact leave-out predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leafsim.pricing.adverts.advert_model import is_electric
from leafsim.vehicles.schema import MAKE, MODEL

_MAX_RESIDUAL_DEVIATION = 0.25  # in log price from the median; residuals are winsorized to it
_MAX_SLOPE = 0.5  # on log price; above -1, price stays monotonic in age and mileage
_MAX_LOG_PRICE_DEVIATION = 1.0  # from the stock's mean; the slope is not extrapolated further
# Each penalty is (0.08 / prior standard deviation)**2, where 0.08 is the noise of one log price.
_INTERCEPT_PENALTY, _SLOPE_PENALTY, _GROUP_PENALTY = 0.45, 0.6, 5.0
_INTERCEPT_COLUMN, _SLOPE_COLUMN, _FIRST_GROUP_COLUMN = range(3)


def winsorize_residuals(residuals: np.ndarray) -> np.ndarray:
    """Return `residuals` clipped to within _MAX_RESIDUAL_DEVIATION of their median."""
    median = np.median(residuals)
    return np.clip(residuals, median - _MAX_RESIDUAL_DEVIATION, median + _MAX_RESIDUAL_DEVIATION)


class StockLevelModel:
    """A model of the dealer's log asking price less the market's, by powertrain, make, model and price."""

    def __init__(
        self,
        vehicles: Sequence[Mapping[str, Any]],
        market_log_prices: np.ndarray,
        residuals: np.ndarray,
        advert_offsets: np.ndarray,
    ) -> None:
        """Fit the stock's `residuals` from `market_log_prices`, less the `advert_offsets` of other sellers' adverts.

        Each powertrain has its own fit, without the other's offsets, so that electric adverts move no petrol price.
        """
        keys = dict.fromkeys(key for vehicle in vehicles for key in _list_group_keys(vehicle))
        self._columns = {key: column for column, key in enumerate(keys, _FIRST_GROUP_COLUMN)}
        self._mean_log_price = float(market_log_prices.mean())
        self._design = self._build_design_matrix(vehicles, market_log_prices)
        penalties = np.diag([_INTERCEPT_PENALTY, _SLOPE_PENALTY, *[_GROUP_PENALTY] * len(keys)])
        self._gain = np.linalg.solve(self._design.T @ self._design + penalties, self._design.T)
        is_electric_row = np.array([is_electric(vehicle) for vehicle in vehicles])
        self._targets = {
            electric: winsorize_residuals(residuals - advert_offsets * (is_electric_row == electric))
            for electric in (False, True)
        }
        self._coefficients = {electric: self._gain @ target for electric, target in self._targets.items()}

    def predict(
        self,
        vehicles: Sequence[Mapping[str, Any]],
        market_log_prices: np.ndarray,
        left_out_rows: Sequence[Sequence[int]],
    ) -> np.ndarray:
        """Return each vehicle's level in log price, as if its `left_out_rows` of the stock had not been fitted."""
        levels = np.zeros(len(vehicles))
        design = self._build_design_matrix(vehicles, market_log_prices)
        for index, (vehicle, rows) in enumerate(zip(vehicles, map(list, left_out_rows), strict=True)):
            coefficients = self._coefficients[is_electric(vehicle)].copy()
            if rows:  # the Woodbury identity removes rows without a refit
                errors = self._targets[is_electric(vehicle)][rows] - self._design[rows] @ coefficients
                leverage = self._design[rows] @ self._gain[:, rows]
                coefficients -= self._gain[:, rows] @ np.linalg.solve(np.eye(len(rows)) - leverage, errors)
            coefficients[_SLOPE_COLUMN] = min(max(coefficients[_SLOPE_COLUMN], -_MAX_SLOPE), _MAX_SLOPE)
            levels[index] = design[index] @ coefficients
        return levels

    def _build_design_matrix(self, vehicles: Sequence[Mapping[str, Any]], log_prices: np.ndarray) -> np.ndarray:
        design = np.zeros((len(vehicles), _FIRST_GROUP_COLUMN + len(self._columns)))
        design[:, _INTERCEPT_COLUMN] = 1
        design[:, _SLOPE_COLUMN] = np.clip(
            log_prices - self._mean_log_price, -_MAX_LOG_PRICE_DEVIATION, _MAX_LOG_PRICE_DEVIATION
        )
        for index, vehicle in enumerate(vehicles):
            design[index, [self._columns[key] for key in _list_group_keys(vehicle) if key in self._columns]] = 1
        return design


def _list_group_keys(vehicle: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    path = (is_electric(vehicle), vehicle.get(MAKE), vehicle.get(MODEL))
    return [path[:length] for length in range(1, len(path) + 1)]
