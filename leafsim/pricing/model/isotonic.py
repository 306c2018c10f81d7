"""An isotonic correction that makes log price nonincreasing in age.

No single component of the model is monotonic in age, so the whole prediction is evaluated on a grid of ages and
projected by isotonic regression.
"""

import numpy as np

from leafsim.pricing.encoding import AGE, EncodedVehicles

MIN_CLASSIC_AGE_YEARS = 21  # from this age, price may really rise with age
_AGE_GRID = np.arange(-1, MIN_CLASSIC_AGE_YEARS)
_MONOTONICITY_TOLERANCE = 1e-3  # in log price


class AgeGrid:
    """A batch of vehicles, followed by a copy of each at every age, so that one prediction covers both."""

    def __init__(self, vehicles: EncodedVehicles) -> None:
        self._vehicle_count = len(vehicles)
        whole_years = np.floor(vehicles[AGE])
        self._rows = np.flatnonzero((whole_years >= _AGE_GRID[0]) & (whole_years <= _AGE_GRID[-1]))
        self._grid_indices = (whole_years[self._rows] - _AGE_GRID[0]).astype(int)
        # All registration years of a vehicle share one age grid, because their ages differ by whole numbers.
        ages = (vehicles[AGE] - whole_years)[self._rows, None] + _AGE_GRID
        source_rows = np.append(np.arange(len(vehicles)), np.repeat(self._rows, len(_AGE_GRID)))
        self.vehicles = vehicles.take(source_rows).with_columns({AGE: np.append(vehicles[AGE], ages)})

    def compute_corrections(self, log_prices: np.ndarray) -> np.ndarray:
        """Return the amount to add to each of the batch's log prices, given `log_prices` for all of `vehicles`."""
        corrections = np.zeros(self._vehicle_count)
        curves = log_prices[self._vehicle_count :].reshape(-1, len(_AGE_GRID))
        is_violated = (np.diff(curves, axis=1) > _MONOTONICITY_TOLERANCE).any(axis=1)
        corrections[self._rows[is_violated]] = _compute_corrections(
            curves[is_violated], self._grid_indices[is_violated]
        )
        return corrections


def _compute_corrections(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the nonincreasing least-squares fit to each row of `values`, less the value, at that row's index.

    The fit is the minimum over starts of the maximum over ends of the mean of a run that includes the index.
    """
    corrections = np.empty(len(values))
    for index in np.unique(indices).tolist():
        group = indices == index
        sums = np.cumulative_sum(values[group].T - values[group, index], axis=0, include_initial=True)
        starts, ends = np.arange(index + 1)[:, None], np.arange(index + 1, len(sums))
        corrections[group] = ((sums[ends] - sums[starts]) / (ends - starts)[:, :, None]).max(axis=1).min(axis=0)
    return corrections
