"""The similarity score that the table, the scatter plot, the histogram and the confidence level all use.

It is the fraction of shared leaves, adjusted for the trim, body and battery, which the trees do not see.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import IS_DEALER_ROW, EncodedVehicles
from leafsim.vehicles.schema import BATTERY_KWH, BODY, TRIM
from leafsim.vehicles.trims import compute_jaccard_similarity

_TRIM_SCORE_WEIGHT = 0.15
_MISMATCH_SCORE_FACTOR = 0.9  # on the guide, for another body and for another battery
_BATTERY_TOLERANCE = 0.08  # relative; sellers quote either the gross or the usable capacity


def compute_similarity_scores(
    subjects: EncodedVehicles, candidates: EncodedVehicles, rows: np.ndarray, leaf_scores: np.ndarray, is_on_guide: bool
) -> np.ndarray:
    """Return the score of each subject against its `rows` of `candidates`, from the fractions of shared leaves.

    `rows` and `leaf_scores` have shape (subjects, k). Body and battery count only if `is_on_guide`. The trim does not
    count against a dealer's rows if none of them has one.
    """
    scores = leaf_scores
    if is_on_guide:
        has_other_body = np.abs(candidates[BODY][rows] - subjects[BODY][:, None]) > 0  # false if either is NaN
        batteries = candidates[BATTERY_KWH][rows]
        scores = scores * compute_mismatch_factors(has_other_body, batteries, subjects[BATTERY_KWH][:, None])
    if TRIM not in subjects.categories or not subjects.has_values(TRIM):
        return scores
    # The subjects' labels extend those of the candidates. Each distinct pair of trims is compared once.
    labels, has_trim = subjects.categories[TRIM], np.isfinite(subjects[TRIM])
    code_count = len(labels) + 1  # the last code is for a blank trim
    candidate_codes = np.nan_to_num(candidates[TRIM][rows[has_trim]], nan=len(labels)).astype(np.int64)
    pair_keys = subjects[TRIM][has_trim, None].astype(np.int64) * code_count + candidate_codes
    pair_indices, pairs = pd.factorize(pair_keys.ravel())
    trim_scores = [
        compute_jaccard_similarity(labels[subject_code], labels[code] if code < len(labels) else None)
        for subject_code, code in zip((pairs // code_count).tolist(), (pairs % code_count).tolist(), strict=True)
    ]
    blended = scores.copy()
    blended[has_trim] = blend_trim_scores(
        scores[has_trim], np.array(trim_scores)[pair_indices].reshape(pair_keys.shape)
    )
    is_dealer_row = candidates[IS_DEALER_ROW] == 1
    if is_on_guide and np.isnan(candidates[TRIM][is_dealer_row]).all():
        # The confidence thresholds come from these rows' scores, which had no trim term.
        return np.where(is_dealer_row[rows], scores, blended)
    return blended


def compute_mismatch_factors(
    has_other_body: np.ndarray, batteries: np.ndarray, subject_battery: np.ndarray | float
) -> np.ndarray:
    """Return each candidate's score factor for a body or battery that is known to differ from the subject's."""
    has_other_battery = np.abs(batteries - subject_battery) > _BATTERY_TOLERANCE * subject_battery  # false for NaN
    return _MISMATCH_SCORE_FACTOR ** (has_other_body.astype(int) + has_other_battery)


def blend_trim_scores(scores: np.ndarray, trim_scores: np.ndarray | Sequence[float]) -> np.ndarray:
    """Return the weighted mean of `scores` and `trim_scores`, which are Jaccard similarities."""
    return (1 - _TRIM_SCORE_WEIGHT) * scores + _TRIM_SCORE_WEIGHT * np.asarray(trim_scores)
