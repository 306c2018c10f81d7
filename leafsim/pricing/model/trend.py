"""A market's price level over time at constant vehicle age: a local level model with drift.

The level is a random walk, observed through daily mean prices. Its steps have a heavy-tailed Student's t prior, so a
real fall is tracked within weeks while noise is smoothed. The level at each date is estimated from the sales near it,
so old sales do not outweigh recent ones, however many there are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import DECIMAL_YEAR, ROUNDED_AGE, EncodedVehicles
from leafsim.pricing.model.additive import AdditiveModel, Term
from leafsim.pricing.valuation_date import MONTH_IN_YEARS, QUARTER_IN_YEARS, DateRange

# Standard deviations of log price.
_ANNUAL_DRIFT_STD = 0.10
_ANNUAL_RANDOM_WALK_STD = 0.03
_MIN_DAY_EFFECT_STD = 0.01  # one day's sales share a venue and buyers, so the error of their mean has a floor

_STEP_DEGREES_OF_FREEDOM = 1.0  # of the Student's t prior; a lower value accepts a large step sooner
_EM_ITERATIONS = 12  # convergence takes fewer
_MIN_DAY_EFFECT_DAYS = 8
_WINSORIZE_LIMIT_STDS = 3  # residuals are clipped to this many standard deviations
_MAD_TO_STD = 1.4826  # for a normal distribution
_MIN_NOISE_STD = 1e-3

_QUARTER_INDEX = "quarter number"
_QUARTERLY_LEVEL_TERM = Term(DECIMAL_YEAR, (_QUARTER_INDEX,), penalty=0.5)


@dataclass(frozen=True)
class PriceTrend:
    """A piecewise linear log price level: constant beyond its knots, with mean 0 over the training rows."""

    knots: np.ndarray
    levels: np.ndarray

    @classmethod
    def fit(cls, terms: list[Term], vehicles: EncodedVehicles, target: np.ndarray) -> Self:
        """Return the trend in `target`, controlling with `terms` for the mix of vehicles sold on each date."""
        date_range = DateRange.from_decimal_years(vehicles[DECIMAL_YEAR])
        if date_range.end - date_range.start < MONTH_IN_YEARS:
            return cls(np.array([date_range.end]), np.zeros(1))
        # The registration month is unknown, so intercepts by rounded age would be confounded with the calendar.
        smooth_terms = [term for term in terms if ROUNDED_AGE not in term.group_by]
        vehicles = vehicles.with_columns(
            {_QUARTER_INDEX: np.floor((date_range.end - vehicles[DECIMAL_YEAR]) / QUARTER_IN_YEARS)}
        )
        quarterly_model = AdditiveModel.fit([*smooth_terms, _QUARTERLY_LEVEL_TERM], vehicles, target)
        quarterly_level = quarterly_model.compute_contributions(vehicles)[DECIMAL_YEAR]
        observed_level = target - quarterly_model.predict(vehicles) + quarterly_level

        knots = _build_knots(date_range)
        daily_levels = _aggregate_daily_levels(vehicles[DECIMAL_YEAR], observed_level, quarterly_level)
        levels = _fit_random_walk(knots, daily_levels)
        return cls(knots, levels - np.interp(vehicles[DECIMAL_YEAR], knots, levels).mean())

    def __call__(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the level on each vehicle's date."""
        return np.interp(vehicles[DECIMAL_YEAR], self.knots, self.levels)


def _build_knots(date_range: DateRange) -> np.ndarray:
    """Return knot dates: monthly in the last year of `date_range`, which matters most, and quarterly before."""
    years_back = np.concatenate(
        [np.arange(12) * MONTH_IN_YEARS, np.arange(1, date_range.end - date_range.start, QUARTER_IN_YEARS)]
    )
    knots = date_range.end - years_back
    return np.append(date_range.start, np.sort(knots[knots > date_range.start + MONTH_IN_YEARS / 2]))


def _aggregate_daily_levels(
    decimal_years: np.ndarray, observed_level: np.ndarray, quarterly_level: np.ndarray
) -> pd.DataFrame:
    """Return the winsorized mean `level` of each day's sales and its `variance`, indexed by decimal year."""
    noise = observed_level - quarterly_level
    noise_std = max(_MAD_TO_STD * float(np.median(np.abs(noise))), _MIN_NOISE_STD)
    winsorized = quarterly_level + np.clip(noise, -_WINSORIZE_LIMIT_STDS * noise_std, _WINSORIZE_LIMIT_STDS * noise_std)
    sales_by_day = pd.Series(winsorized).groupby(decimal_years)
    levels = sales_by_day.mean()
    sampling_variance = np.var(winsorized - quarterly_level) / sales_by_day.size()

    day_effect_variance = _MIN_DAY_EFFECT_STD**2
    if len(levels) >= _MIN_DAY_EFFECT_DAYS:
        # Method of moments: consecutive days differ by sampling error and a day effect. Days with many sales have
        # little sampling error, and get the most weight.
        difference_variance = (sampling_variance + sampling_variance.shift()).iloc[1:]
        excess_variance = (levels.diff().iloc[1:] ** 2 - difference_variance) / 2
        day_effect_variance = max(
            day_effect_variance,
            float(np.average(excess_variance, weights=1 / (difference_variance + noise_std**2 / 10) ** 2)),
        )
    return pd.DataFrame({"level": levels, "variance": sampling_variance + day_effect_variance})


def _fit_random_walk(knots: np.ndarray, daily_levels: pd.DataFrame) -> np.ndarray:
    """Return the posterior mean level at each of `knots`, with step variances estimated by expectation-maximization.

    The parameters are an initial level, a drift, and the steps that deviate from the drift.
    """
    # Each step is a linear ramp: one between each pair of knots, and one more across the whole last quarter.
    step_starts = np.append(knots[:-1], knots[-1] - QUARTER_IN_YEARS)
    step_ends = np.append(knots[1:], knots[-1])
    prior_step_variance = _ANNUAL_RANDOM_WALK_STD**2 * (step_ends - step_starts)

    def build_design_matrix(decimal_years: np.ndarray) -> np.ndarray:
        decimal_years = np.clip(decimal_years, knots[0], knots[-1])
        ramps = np.clip((decimal_years[:, None] - step_starts) / (step_ends - step_starts), 0, 1)
        return np.column_stack([np.ones(len(decimal_years)), decimal_years - knots[0], ramps])

    design = build_design_matrix(daily_levels.index.to_numpy())
    weighted_transpose = design.T / daily_levels["variance"].to_numpy()
    data_precision = weighted_transpose @ design
    information_vector = weighted_transpose @ daily_levels["level"].to_numpy()

    step_variance = prior_step_variance
    for _ in range(_EM_ITERATIONS):
        prior_precision = np.diag([0, 1 / _ANNUAL_DRIFT_STD**2, *(1 / step_variance)])
        posterior_covariance = np.linalg.inv(data_precision + prior_precision)
        posterior_mean = posterior_covariance @ information_vector
        # Update the latent variances: a step with a large posterior is shrunk less in the next iteration.
        second_moment = (posterior_mean**2 + np.diag(posterior_covariance))[-len(step_starts) :]
        step_variance = (_STEP_DEGREES_OF_FREEDOM * prior_step_variance + second_moment) / (
            _STEP_DEGREES_OF_FREEDOM + 1
        )
    return build_design_matrix(knots) @ posterior_mean
