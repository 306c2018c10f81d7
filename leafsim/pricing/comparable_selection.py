"""Select the comparables of a batch of vehicles from a market's rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import ADVERT_COUNT, BY_MODEL, DECIMAL_YEAR, IS_DEALER_ROW, EncodedVehicles
from leafsim.pricing.similarity_score import compute_similarity_scores
from leafsim.pricing.valuation import Comparable
from leafsim.similarity import LeafIndex
from leafsim.vehicles.schema import ATTRIBUTES, PRICE, TRIM, select_present_columns

COMPARABLE_COUNT = 10  # rows in the comparables table
AGE_PENALTY_PER_YEAR = 0.03  # subtracted from the score of a group or an advert in selection, so that newer ones win
_GROUP_PENALTY = 0.05  # subtracted from an advert group's score in ranking, so that it yields to single vehicles
_EXTRA_CANDIDATES = 20  # to replace duplicates
_EXTRA_CANDIDATES_FOR_RERANKING = 120  # a more distant row may rank higher for its trim or its date
_RESERVED_DEALER_SLOTS = 3  # for dealer rows, which a large base market would otherwise displace
_NO_ROW = -1


class Selection(NamedTuple):
    """Each vehicle's comparables in display order, as arrays of shape (vehicles, COMPARABLE_COUNT)."""

    rows: np.ndarray  # negative in the slots that a small market cannot fill
    scores: np.ndarray
    is_same_model: np.ndarray

    @property
    def same_model_similarity(self) -> np.ndarray:
        """Return the mean score of each vehicle's comparables of its own model, or 0 if it has none."""
        return (self.scores * self.is_same_model).sum(axis=1) / np.maximum(self.is_same_model.sum(axis=1), 1)


class _CandidateTier(NamedTuple):
    """The rows to select from until a vehicle has `target_count` comparables."""

    build_row_mask: Callable[[np.ndarray], np.ndarray]  # from the mask of the rows of the vehicle's model
    target_count: int


class ComparableSelector:
    """Score a market's rows against vehicles, and select their comparables."""

    def __init__(self, table: pd.DataFrame, vehicles: EncodedVehicles, leaf_index: LeafIndex) -> None:
        """Take the market's rows as a `table`, as encoded `vehicles` and as a `leaf_index`."""
        self._vehicles = vehicles
        self._leaf_index = leaf_index
        self._model_keys = vehicles.get_group_keys(BY_MODEL)
        self._is_dealer_row = vehicles[IS_DEALER_ROW] == 1
        self._has_base_rows = not self._is_dealer_row.all()
        self._is_group = table[ADVERT_COUNT].notna().to_numpy() if ADVERT_COUNT in table else np.zeros(len(table), bool)
        self._has_groups = bool(self._is_group.any())
        # Rows whose displayed columns are equal count as one.
        displayed_columns = select_present_columns((*ATTRIBUTES, PRICE, DECIMAL_YEAR), table)
        self._fingerprints = pd.util.hash_pandas_object(table[displayed_columns], index=False).to_numpy()

    def score_all_rows(self, subject: EncodedVehicles, leaves: np.ndarray) -> np.ndarray:
        """Return the score of every row against one vehicle, whose leaf indices are `leaves`."""
        leaf_scores = self._leaf_index.compute_scores(leaves)[None]
        rows = np.arange(len(self._vehicles))[None]
        return compute_similarity_scores(subject, self._vehicles, rows, leaf_scores, self._has_groups)[0]

    def select(
        self,
        subjects: EncodedVehicles,
        leaves: np.ndarray,
        same_model_first: bool = True,
        excluded_rows: np.ndarray | None = None,
    ) -> Selection:
        """Return the comparables of `subjects`, without `excluded_rows` and their duplicates."""
        is_allowed = None
        if excluded_rows is not None and len(excluded_rows):
            is_allowed = ~np.isin(self._fingerprints, self._fingerprints[excluded_rows])
        model_keys = subjects.get_group_keys(BY_MODEL)
        rows = np.full((len(subjects), COMPARABLE_COUNT), _NO_ROW)
        scores = np.zeros(rows.shape)
        for tier in self._iter_tiers(same_model_first):
            unfilled = np.flatnonzero(rows[:, tier.target_count - 1] == _NO_ROW)
            if not len(unfilled):
                break
            candidates = self._find_candidates(
                subjects.take(unfilled), model_keys[unfilled], leaves[unfilled], tier, is_allowed
            )
            rows[unfilled, : tier.target_count], scores[unfilled, : tier.target_count] = self._take_distinct(
                np.hstack([rows[unfilled], candidates[0]]), np.hstack([scores[unfilled], candidates[1]]), tier
            )

        is_same_model = (self._model_keys[rows] == model_keys[:, None]) & (rows != _NO_ROW)
        ranking_scores = scores - _GROUP_PENALTY * self._is_group[rows]
        is_other_model = ~is_same_model & same_model_first
        sort_keys = (rows, self._compute_penalties(subjects, rows), -ranking_scores, is_other_model, rows == _NO_ROW)
        order = np.arange(len(rows))[:, None], np.lexsort(sort_keys)
        return Selection(rows[order], scores[order], is_same_model[order])

    def _iter_tiers(self, same_model_first: bool) -> Iterator[_CandidateTier]:
        """Yield the tiers in priority order: dealer rows of the model, all rows of the model, then other models."""
        if not same_model_first:
            yield _CandidateTier(np.ones_like, COMPARABLE_COUNT)
            return
        if self._has_base_rows:
            yield _CandidateTier(lambda same_model: same_model & self._is_dealer_row, _RESERVED_DEALER_SLOTS)
        yield _CandidateTier(lambda same_model: same_model, COMPARABLE_COUNT)
        # A market with advert groups lists other models only for a model that has no row.
        yield _CandidateTier(
            lambda same_model: ~same_model & (not self._has_groups or not same_model.any()), COMPARABLE_COUNT
        )

    def _find_candidates(
        self,
        subjects: EncodedVehicles,
        model_keys: np.ndarray,
        leaves: np.ndarray,
        tier: _CandidateTier,
        is_allowed: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and scores of each subject's nearest rows in `tier`, by descending score less penalty."""
        is_reranked = self._has_groups or (TRIM in subjects.categories and subjects.has_values(TRIM))
        count = tier.target_count + (_EXTRA_CANDIDATES_FOR_RERANKING if is_reranked else _EXTRA_CANDIDATES)
        rows, scores = np.full((len(subjects), count), _NO_ROW), np.zeros((len(subjects), count))
        for model_key in np.unique(model_keys):
            indices = np.flatnonzero(model_keys == model_key)
            row_mask = tier.build_row_mask(self._model_keys == model_key)
            neighbours = self._leaf_index.find_nearest(
                leaves[indices], count, row_mask if is_allowed is None else row_mask & is_allowed
            )
            found_count = neighbours.indices.shape[1]
            rows[indices, :found_count], scores[indices, :found_count] = neighbours
        if not is_reranked:
            return rows, scores
        scores = compute_similarity_scores(subjects, self._vehicles, rows, scores, self._has_groups)
        order = np.argsort(self._compute_penalties(subjects, rows) - scores, kind="stable")
        return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)

    def _take_distinct(self, rows: np.ndarray, scores: np.ndarray, tier: _CandidateTier) -> tuple[np.ndarray, ...]:
        """Return the rows and scores of each subject's first `tier.target_count` rows with distinct fingerprints."""
        subject_indices = np.arange(len(rows))[:, None]
        is_skipped = rows == _NO_ROW
        fingerprints = self._fingerprints[rows] * ~is_skipped
        order = np.argsort(fingerprints, kind="stable")
        sorted_fingerprints = fingerprints[subject_indices, order]
        is_skipped[subject_indices, order[:, 1:]] |= sorted_fingerprints[:, 1:] == sorted_fingerprints[:, :-1]
        selected = subject_indices, np.argsort(is_skipped, kind="stable")[:, : tier.target_count]
        return np.where(is_skipped[selected], _NO_ROW, rows[selected]), scores[selected]

    def _compute_penalties(self, subjects: EncodedVehicles, rows: np.ndarray) -> np.ndarray:
        """Return the amount that selection subtracts from the score of each of `rows`: 0 except for a group."""
        years_apart = np.abs(subjects[DECIMAL_YEAR][:, None] - self._vehicles[DECIMAL_YEAR][rows])
        return self._is_group[rows] * (_GROUP_PENALTY + AGE_PENALTY_PER_YEAR * years_apart)


def merge_advert_comparables(
    market_comparables: list[Comparable], adverts: list[Comparable], same_model_first: bool
) -> list[Comparable]:
    """Return the best of `market_comparables` and `adverts`, which are of the subject's model, in display order."""
    if not adverts:
        return market_comparables

    def get_rank(comparable: Comparable) -> float:
        return _GROUP_PENALTY * comparable.is_advert_group - comparable.similarity

    def get_selection_rank(comparable: Comparable) -> float:
        return get_rank(comparable) + AGE_PENALTY_PER_YEAR * abs(comparable.years_earlier)

    candidates = [comparable for comparable in market_comparables if comparable.same_model or not same_model_first]
    dealer_ids = [row.id for row in candidates if row.is_dealer_row and row.same_model and not row.is_advert_group]
    reserved_ids = dealer_ids[:_RESERVED_DEALER_SLOTS]
    ranked = sorted([*candidates, *adverts], key=lambda row: (row.id not in reserved_ids, get_selection_rank(row)))
    return sorted(ranked[:COMPARABLE_COUNT], key=get_rank)
