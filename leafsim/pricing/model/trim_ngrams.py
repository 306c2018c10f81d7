"""A bag-of-n-grams ridge model of the trim text, with coefficients at the global, make and model levels.

The core model is fitted without the trim, so its group levels absorb part of the trim effect (omitted-variable bias).
They are refitted jointly with the n-grams, and a vehicle that has a trim gets the refitted levels.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import BY_MODEL, EncodedVehicles, GroupLookup, combine_hashes
from leafsim.pricing.model.additive import AdditiveModel, FittedTerm, clip_mileage_slopes
from leafsim.vehicles.schema import MAKE, MILEAGE, TRIM
from leafsim.vehicles.trims import extract_ngrams

if TYPE_CHECKING:
    from scipy import sparse

# The L2 penalty on an n-gram's coefficient: globally, within a make and within a model.
_PENALTY_BY_GROUPING = {(): 12.0, (MAKE,): 20.0, BY_MODEL: 20.0}
_MAX_TRAINING_ROWS = 100_000
_MIN_NGRAM_FREQUENCY = 2  # within a group; an n-gram that occurs once would only fit noise


_EMPTY_HASHES = np.empty(0, np.uint64)


class _NgramOccurrences(NamedTuple):
    """One entry per n-gram of each vehicle's trim."""

    rows: np.ndarray
    ngram_hashes: np.ndarray  # uint64

    @classmethod
    def from_vehicles(cls, vehicles: EncodedVehicles) -> _NgramOccurrences:
        hashes = [_EMPTY_HASHES if trim is None else _hash_ngrams(trim) for trim in vehicles.decode_column(TRIM)]
        rows = np.repeat(np.arange(len(vehicles)), [len(vehicle_hashes) for vehicle_hashes in hashes])
        return cls(rows, np.concatenate(hashes))

    def get_group_keys(self, vehicles: EncodedVehicles, group_by: tuple[str, ...]) -> np.ndarray:
        """Return a key for each occurrence that identifies its n-gram and its vehicle's `group_by` values."""
        return combine_hashes(vehicles.get_group_keys(group_by)[self.rows], self.ngram_hashes)


@dataclass(frozen=True)
class TrimNgramModel:
    """The effect of the trim text on log price."""

    coefficients: list[GroupLookup]  # one per key of _PENALTY_BY_GROUPING
    level_correction: AdditiveModel  # the refitted level terms less the original ones

    @classmethod
    def fit(cls, vehicles: EncodedVehicles, residuals: np.ndarray, level_terms: list[FittedTerm]) -> Self:
        """Fit the n-grams to `residuals`, jointly refitting the core model's `level_terms`, and return the model.

        Every one of `vehicles` must have a trim.
        """
        from scipy import sparse

        from leafsim.pricing.model.ridge import fit_huber_ridge_cg

        if len(vehicles) > _MAX_TRAINING_ROWS:
            # At this size the levels absorb little of the trim effect, and more rows would only cost memory.
            sample_rows = np.random.default_rng(0).permutation(len(vehicles))[:_MAX_TRAINING_ROWS]
            vehicles, residuals, level_terms = vehicles.take(sample_rows), residuals[sample_rows], []

        occurrences = _NgramOccurrences.from_vehicles(vehicles)
        blocks, penalties, keys_by_block, initial_coefficients = [], [], [], []
        for group_by, penalty in _PENALTY_BY_GROUPING.items():
            occurrence_groups, group_keys = pd.factorize(occurrences.get_group_keys(vehicles, group_by), sort=True)
            block = _build_sparse_block(
                occurrences.rows, occurrence_groups, np.ones(len(occurrences.rows)), (len(vehicles), len(group_keys))
            )
            frequent_columns = np.flatnonzero(
                np.bincount(occurrence_groups, minlength=len(group_keys)) >= _MIN_NGRAM_FREQUENCY
            )
            blocks.append(block[:, frequent_columns])
            penalties.append(np.full(len(frequent_columns), penalty))
            keys_by_block.append(group_keys[frequent_columns])
            initial_coefficients.append(np.zeros(len(frequent_columns)))
        for fitted in level_terms:
            group_indices, group_keys = pd.factorize(vehicles.get_group_keys(fitted.term.group_by), sort=True)
            blocks.append(
                _build_sparse_block(
                    np.arange(len(vehicles)),
                    group_indices,
                    fitted.term.compute_covariate(vehicles),
                    (len(vehicles), len(group_keys)),
                )
            )
            penalties.append(np.full(len(group_keys), fitted.term.penalty))
            keys_by_block.append(group_keys)
            initial_coefficients.append(fitted.coefficients(group_keys))

        target = residuals + AdditiveModel(level_terms).predict(vehicles)
        design = sparse.hstack(blocks, "csr")
        solution = fit_huber_ridge_cg(design, target, np.concatenate(penalties), np.concatenate(initial_coefficients))
        coefficients = np.split(solution, np.cumsum([len(group_keys) for group_keys in keys_by_block])[:-1])
        lookups = [
            GroupLookup(group_keys, values) for group_keys, values in zip(keys_by_block, coefficients, strict=True)
        ]
        refitted_terms = []
        for fitted, refitted in zip(level_terms, lookups[len(_PENALTY_BY_GROUPING) :], strict=True):
            if fitted.term.has_positive_mileage_slope(refitted.values):
                return cls.fit(vehicles, residuals, [other for other in level_terms if other is not fitted])
            refitted_terms.append(replace(fitted, coefficients=refitted))
        deltas = list(map(_compute_term_delta, level_terms, clip_mileage_slopes(refitted_terms, vehicles), strict=True))
        return cls(lookups[: len(_PENALTY_BY_GROUPING)], AdditiveModel(deltas))

    def __call__(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the trim's contribution to each vehicle's log price; 0 where the trim is missing."""
        # Evaluate each distinct (make, model, trim) once.
        _, first_rows, inverse_indices = np.unique(
            vehicles.get_group_keys((*BY_MODEL, TRIM)), return_index=True, return_inverse=True
        )
        distinct_vehicles = vehicles.take(first_rows)
        occurrences = _NgramOccurrences.from_vehicles(distinct_vehicles)
        ngram_effects = np.zeros(len(distinct_vehicles))
        for group_by, lookup in zip(_PENALTY_BY_GROUPING, self.coefficients, strict=True):
            ngram_effects += np.bincount(
                occurrences.rows,
                lookup(occurrences.get_group_keys(distinct_vehicles, group_by)),
                len(distinct_vehicles),
            )
        return ngram_effects[inverse_indices] + self.level_correction.predict(vehicles) * np.isfinite(vehicles[TRIM])


@lru_cache(maxsize=100_000)
def _hash_ngrams(trim: str) -> np.ndarray:
    """Return a 64-bit hash of each n-gram of `trim`. Stored markets hold these, so the hash is part of the format."""
    digests = b"".join(blake2b(ngram.encode(), digest_size=8).digest() for ngram in sorted(extract_ngrams(trim)))
    return np.frombuffer(digests, "<u8")


def _compute_term_delta(original: FittedTerm, refitted: FittedTerm) -> FittedTerm:
    """Return a term that equals `refitted` less `original`.

    A group with no trims retains its intercept but not its mileage slope, whose cap depended on the original slopes.
    """
    group_keys = (
        original.coefficients.group_keys if original.term.attribute == MILEAGE else refitted.coefficients.group_keys
    )
    return FittedTerm(
        original.term,
        GroupLookup(group_keys, refitted.coefficients(group_keys) - original.coefficients(group_keys)),
        mean=0.0,
    )


def _build_sparse_block(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    from scipy import sparse

    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)
