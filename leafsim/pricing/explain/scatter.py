"""Sample and bin a market's prices by their similarity to one vehicle."""

import numpy as np
import pandas as pd

from leafsim.pricing.artifacts import TrainingArtifacts
from leafsim.pricing.comparable_selection import ComparableSelector
from leafsim.pricing.encoding import DECIMAL_YEAR, IS_DEALER_ROW, EncodedVehicles
from leafsim.pricing.uncertainty.features import ReferenceSet
from leafsim.pricing.valuation import Comparable, SimilarityScatter
from leafsim.pricing.valuation_date import MONTH_IN_YEARS
from leafsim.vehicles.schema import PRICE

_SIMILARITY_BIN_COUNT = 40
_NEAREST_POINT_COUNT = 50
_SAMPLED_POINT_COUNT = 100
_MIN_LOG_LEVEL_SHIFT = 0.02  # a smaller shift would not be visible on the chart


class ScatterSampler:
    """Build the `SimilarityScatter` of any vehicle against one market."""

    def __init__(self, reference_set: ReferenceSet, selector: ComparableSelector, artifacts: TrainingArtifacts) -> None:
        self._selector = selector
        self._reference_set = reference_set
        self._artifacts = artifacts
        self._prices = artifacts.vehicles[PRICE].to_numpy(float)
        # A period is one month of either dealer or base rows. Its prices share a level.
        period_keys = reference_set.vehicles.with_columns(
            {DECIMAL_YEAR: np.round(reference_set.vehicles[DECIMAL_YEAR] / MONTH_IN_YEARS)}
        ).get_group_keys((DECIMAL_YEAR, IS_DEALER_ROW))
        _, self._first_row_by_period, period_by_row = np.unique(period_keys, return_index=True, return_inverse=True)
        self._period_by_row = period_by_row.astype(np.min_scalar_type(len(self._first_row_by_period)))
        self._uniform_draws = np.random.default_rng(0).random(len(self._prices), np.float32)

    def __call__(
        self, subject: EncodedVehicles, leaves: np.ndarray, comparables: list[Comparable]
    ) -> SimilarityScatter:
        """Return the scatter for `subject`, whose leaf indices are `leaves`. It includes all `comparables`."""
        scores = self._selector.score_all_rows(subject, leaves)
        adverts = [comparable for comparable in comparables if comparable.advert]  # these are not training rows
        comparables = [comparable for comparable in comparables if not comparable.advert]
        comparable_rows = self._artifacts.get_row_positions([comparable.id for comparable in comparables])
        level_shifts = self._compute_level_shifts(subject)
        is_level_adjusted = bool(np.abs(level_shifts).max() > _MIN_LOG_LEVEL_SHIFT)
        prices = self._prices * np.exp(level_shifts)[self._period_by_row] if is_level_adjusted else self._prices

        bin_indices = np.rint(scores * _SIMILARITY_BIN_COUNT).astype(np.intp)
        bin_counts = np.bincount(bin_indices)
        rows = np.union1d(self._sample_points(scores, bin_indices, bin_counts), comparable_rows)
        points = pd.DataFrame(
            {"similarity": scores[rows], "price": prices[rows]}, index=self._artifacts.vehicles.index[rows]
        )
        if adverts:
            advert_points = {advert.id: (advert.similarity, advert.price) for advert in adverts}
            points = pd.concat([points, pd.DataFrame.from_dict(advert_points, "index", columns=points.columns)])
        return SimilarityScatter(points, _summarize_bins(bin_indices, bin_counts, prices), is_level_adjusted)

    def _compute_level_shifts(self, subject: EncodedVehicles) -> np.ndarray:
        """Return, per period, the log price of `subject` now minus its log price in that period at the same age."""
        period_vehicles = self._reference_set.vehicles.take(self._first_row_by_period)
        copies = subject.take(np.zeros(len(period_vehicles) + 1, int))
        period_columns = {
            name: np.append(period_vehicles[name], subject[name]) for name in (DECIMAL_YEAR, IS_DEALER_ROW)
        }
        *period_log_prices, current_log_price = self._reference_set.model.predict_without_extras(
            copies.with_columns(period_columns)
        )
        return current_log_price - np.array(period_log_prices)

    def _sample_points(self, scores: np.ndarray, bin_indices: np.ndarray, bin_counts: np.ndarray) -> np.ndarray:
        """Return the rows of the nearest neighbours and of a sample stratified by similarity bin."""
        # Equal allocation per bin, so that sparse bins are as visible as dense ones.
        inclusion_probability = _SAMPLED_POINT_COUNT / np.count_nonzero(bin_counts) / np.maximum(bin_counts, 1)
        sampled_rows = np.flatnonzero(self._uniform_draws < inclusion_probability[bin_indices])
        # Sort only the top bins: sorting a million scores would cost more than the valuation.
        tail_counts = np.cumsum(bin_counts[::-1])[::-1]
        lowest_bin = np.flatnonzero(tail_counts >= min(_NEAREST_POINT_COUNT, len(bin_indices)))[-1]
        top_rows = np.flatnonzero(bin_indices >= lowest_bin)
        return np.union1d(sampled_rows, top_rows[np.argsort(-scores[top_rows], kind="stable")[:_NEAREST_POINT_COUNT]])


def _summarize_bins(bin_indices: np.ndarray, bin_counts: np.ndarray, prices: np.ndarray) -> pd.DataFrame:
    """Return the mean price, the mean ± one standard deviation and the row count of each non-empty bin."""
    nonempty_bins = np.flatnonzero(bin_counts)
    mean = np.bincount(bin_indices, prices)[nonempty_bins] / bin_counts[nonempty_bins]
    mean_square = np.bincount(bin_indices, prices**2)[nonempty_bins] / bin_counts[nonempty_bins]
    std = np.sqrt(np.maximum(mean_square - mean**2, 0))
    return pd.DataFrame(
        {
            "similarity": nonempty_bins / _SIMILARITY_BIN_COUNT,
            "mean": mean,
            "low": np.maximum(mean - std, 0),
            "high": mean + std,
            "count": bin_counts[nonempty_bins],
        }
    )
