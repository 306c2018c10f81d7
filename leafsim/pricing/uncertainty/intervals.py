"""Prediction intervals and confidence thresholds, calibrated on out-of-fold residuals.

An interval's half-width in log price is the expected absolute error from a gamma regression, scaled by normalized
conformal prediction to cover TARGET_COVERAGE of prices.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from leafsim.pricing.uncertainty.features import Residuals, UncertaintyFeatures

TARGET_COVERAGE = 0.8
MIN_MODEL_SUPPORT = 5
MAX_AGE_EXTRAPOLATION_YEARS = 1.5  # further outside a model's age range, an age counts as unseen

_OLD_VEHICLE_AGE_YEARS = 7.5  # older vehicles are rare and noisy, so they form their own Mondrian category
_MIN_CONFORMAL_GROUP_ROWS = 200
_MIN_ABSOLUTE_ERROR = 1e-3  # a gamma regression needs a positive target
_WINSORIZED_FRACTION = 0.002  # this fraction of the largest errors is clipped
_L2_PENALTY = 60  # in rows
_FOLD_COUNT = 5
_LOG_ERROR_OFFSET = 0.01  # added before the logarithm, to limit the leverage of tiny errors
_EPSILON = 1e-6
_GUIDE_PRIOR_PSEUDOCOUNT = 20  # weight, in rows, of the guide's interval as a prior for the dealer's scale


# Absolute limits on the half-width, which apply whatever its quantile in the market.
MAX_HIGH_CONFIDENCE_HALF_WIDTH = float(np.log(1.15))
MAX_MEDIUM_CONFIDENCE_HALF_WIDTH = float(np.log(1.5))
# The least limit for Medium in a market that uses the guide, whose intervals also cover differences between sellers.
MAX_GUIDE_MEDIUM_HALF_WIDTH = float(np.log(1.35))

# Quantiles of the holdout rows.
_NARROW_INTERVAL_QUANTILE = 0.33  # the maximum fraction that is rated High
_WIDE_INTERVAL_FRACTION = 0.045  # rated Low for width alone; with the other rules, about 5% are Low
_LOW_SIMILARITY_QUANTILE = 0.15
_OUTLIER_SIMILARITY_QUANTILE = 0.01
# An absolute floor: a lower similarity is never rated High, whatever its quantile.
_MIN_CLOSE_MATCH_SIMILARITY = 0.7

# An unseen model is priced from its make only where such cases are common and cross-validate well.
MIN_MAKE_FALLBACK_ROWS = 3
_MIN_UNSEEN_MODEL_FRACTION = 0.05  # of the market's rows
_MIN_UNSEEN_MODEL_ROWS = 25
_MAX_UNSEEN_MODEL_HALF_WIDTH = float(np.log(1.7))

# A dealer's sample is too small to justify narrowing a base market's interval, except by extra features.
_MIN_SCALE_WITHOUT_EXTRAS = 1.0
_MIN_SCALE_WITH_EXTRAS = 0.8


@dataclass(frozen=True)
class IntervalModel:
    """A gamma regression of absolute error on the uncertainty features, with conformal factors by age group."""

    coefficients: np.ndarray
    intercept: float
    predictor_minimums: np.ndarray  # predictors are clipped to their calibration range, to avoid extrapolation
    predictor_maximums: np.ndarray
    median_expected_error: float  # the floor on the expected error of a rare vehicle
    young_factor: float
    old_factor: float
    scale: float = 1.0  # the ratio of a dealer's errors to the base market's

    def __call__(self, features: UncertaintyFeatures) -> np.ndarray:
        """Return each vehicle's half-width in log price."""
        predictors = np.clip(_build_predictor_matrix(features), self.predictor_minimums, self.predictor_maximums)
        return self.scale_expected_error(np.exp(predictors @ self.coefficients + self.intercept), features)

    def scale_expected_error(self, expected_error: np.ndarray, features: UncertaintyFeatures) -> np.ndarray:
        """Return half-widths: `expected_error`, floored for rare vehicles, times the conformal factor and `scale`."""
        factor = np.where(features.age > _OLD_VEHICLE_AGE_YEARS, self.old_factor, self.young_factor)
        return _apply_error_floor(expected_error, self.median_expected_error, features) * factor * self.scale

    def calibrate_scale(self, features: UncertaintyFeatures, residuals: np.ndarray, min_scale: float) -> Self:
        """Return a copy with `scale` calibrated on a dealer's `residuals`, and at least `min_scale`.

        A few hundred sales can estimate the overall size of the errors, but not the regression, which stays the base's.
        """
        unscaled = replace(self, scale=1.0)
        return replace(self, scale=max(compute_conformal_quantile(residuals, unscaled(features)), min_scale))


@dataclass(frozen=True)
class GuideIntervalModel:
    """The UK guide's pretrained interval, scaled to a dealer's residuals on the models that they sell."""

    dealer_scale: float = 1.0

    def __call__(self, features: UncertaintyFeatures) -> np.ndarray:
        """Return each vehicle's half-width in log price."""
        # Narrow the interval only in so far as the dealer has sold this model.
        support = np.minimum(features.model_count / MIN_MODEL_SUPPORT, 1)
        scale = np.maximum(self.dealer_scale**support, self.dealer_scale)
        return features.guide_half_width * scale

    def calibrate_scale(self, features: UncertaintyFeatures, residuals: np.ndarray, min_scale: float) -> Self:
        """Return a copy with `dealer_scale` calibrated on `residuals`, and shrunk towards 1.

        `min_scale` is ignored: the guide is coarse, so a dealer's interval may rightly be much narrower.
        """
        dealer_weight = len(residuals) / (len(residuals) + _GUIDE_PRIOR_PSEUDOCOUNT)
        return replace(
            self, dealer_scale=compute_conformal_quantile(residuals, features.guide_half_width) ** dealer_weight
        )


class IntervalFit(NamedTuple):
    """An interval model with its half-widths on the calibration rows."""

    interval_model: IntervalModel | GuideIntervalModel
    holdout_half_widths: np.ndarray  # one per calibration row


@dataclass(frozen=True)
class ConfidenceThresholds:
    """A market's thresholds on half-width and same-model similarity, which separate the confidence levels."""

    narrow_half_width: float
    wide_half_width: float
    low_similarity: float
    outlier_similarity: float

    @classmethod
    def from_holdout(cls, half_widths: np.ndarray, similarities: np.ndarray) -> ConfidenceThresholds:
        """Return thresholds at quantiles of the holdout rows' values, bounded by the absolute limits."""
        return cls(
            narrow_half_width=min(
                float(np.quantile(half_widths, _NARROW_INTERVAL_QUANTILE)), MAX_HIGH_CONFIDENCE_HALF_WIDTH
            ),
            wide_half_width=min(
                float(np.quantile(half_widths, 1 - _WIDE_INTERVAL_FRACTION)), MAX_MEDIUM_CONFIDENCE_HALF_WIDTH
            ),
            low_similarity=max(float(np.quantile(similarities, _LOW_SIMILARITY_QUANTILE)), _MIN_CLOSE_MATCH_SIMILARITY),
            outlier_similarity=float(np.quantile(similarities, _OUTLIER_SIMILARITY_QUANTILE)),
        )


@dataclass(frozen=True)
class IntervalCalibration:
    """A market's interval models, without and with extra features, and its confidence thresholds."""

    without_extras: IntervalModel | GuideIntervalModel
    with_extras: IntervalModel | GuideIntervalModel
    mean_extra_feature_count: float  # over the dealer's rows
    thresholds: ConfidenceThresholds
    # None if an unseen model is not priced
    unseen_model_half_width: float | None = None

    def interpolate_half_width(
        self, features: UncertaintyFeatures, half_widths_without_extras: np.ndarray, extra_feature_counts: np.ndarray
    ) -> np.ndarray:
        """Return half-widths interpolated between the two interval models by the number of extra features present."""
        if not self.mean_extra_feature_count:
            return half_widths_without_extras
        fraction_present = np.minimum(extra_feature_counts / self.mean_extra_feature_count, 1)
        return half_widths_without_extras + fraction_present * (self.with_extras(features) - half_widths_without_extras)


def fit_interval_model(features: UncertaintyFeatures, residuals: np.ndarray) -> IntervalFit:
    """Fit the gamma regression and its conformal factors to out-of-fold `residuals`, and return the fit."""
    from sklearn.linear_model import GammaRegressor
    from sklearn.model_selection import KFold, cross_val_predict
    from threadpoolctl import threadpool_limits

    predictors = _build_predictor_matrix(features)
    means = predictors.mean(axis=0)
    stds = predictors.std(axis=0) + _EPSILON
    standardized = (predictors - means) / stds
    absolute_errors = np.abs(residuals)
    absolute_errors = np.clip(
        absolute_errors,
        _MIN_ABSOLUTE_ERROR,
        np.quantile(absolute_errors, 1 - _WINSORIZED_FRACTION) + _MIN_ABSOLUTE_ERROR,
    )
    regression = GammaRegressor(alpha=_L2_PENALTY / len(residuals), solver="newton-cholesky")

    with threadpool_limits(1):  # on a problem this small, BLAS and OpenMP threads only contend
        # Calibrate the conformal factors on out-of-fold expected errors.
        out_of_fold_errors = cross_val_predict(
            regression, standardized, absolute_errors, cv=KFold(_FOLD_COUNT, shuffle=True, random_state=0)
        )
        regression.fit(standardized, absolute_errors)
    median_error = float(np.median(out_of_fold_errors))
    expected_error = _apply_error_floor(out_of_fold_errors, median_error, features)
    is_old = features.age > _OLD_VEHICLE_AGE_YEARS
    if min(is_old.sum(), (~is_old).sum()) >= _MIN_CONFORMAL_GROUP_ROWS:
        young_factor = compute_conformal_quantile(residuals[~is_old], expected_error[~is_old])
        old_factor = compute_conformal_quantile(residuals[is_old], expected_error[is_old])
    else:
        young_factor = old_factor = compute_conformal_quantile(residuals, expected_error)

    coefficients = regression.coef_ / stds
    intercept = float(regression.intercept_ - coefficients @ means)
    minimums, maximums = predictors.min(axis=0), predictors.max(axis=0)
    model = IntervalModel(coefficients, intercept, minimums, maximums, median_error, young_factor, old_factor)
    return IntervalFit(model, model.scale_expected_error(out_of_fold_errors, features))


def compute_conformal_quantile(residuals: np.ndarray, expected_error: np.ndarray) -> float:
    """Return the conformal TARGET_COVERAGE quantile of |residuals| / expected_error, at least _MIN_ABSOLUTE_ERROR."""
    from crepes import ConformalRegressor

    conformal = ConformalRegressor().fit(residuals, sigmas=expected_error)
    [[_, upper]] = conformal.predict_int(np.zeros(1), np.ones(1), confidence=TARGET_COVERAGE)
    return max(float(upper), _MIN_ABSOLUTE_ERROR)


def calibrate_intervals(
    features: UncertaintyFeatures,
    residuals: Residuals,
    mean_extra_feature_count: float,
    base: IntervalModel | GuideIntervalModel | None,
) -> IntervalCalibration:
    """Fit interval models to out-of-fold `residuals`, or rescale `base` if given, and return the calibration."""

    def fit_stage(stage_residuals: np.ndarray, min_scale: float) -> IntervalFit:
        if base is None:
            return fit_interval_model(features, stage_residuals)
        model = base.calibrate_scale(features, stage_residuals, min_scale)
        return IntervalFit(model, model(features))

    fit_without_extras = fit_stage(residuals.without_extras, _MIN_SCALE_WITHOUT_EXTRAS)
    fit_with_extras = (
        fit_stage(residuals.with_extras, _MIN_SCALE_WITH_EXTRAS) if mean_extra_feature_count else fit_without_extras
    )
    thresholds = ConfidenceThresholds.from_holdout(
        fit_without_extras.holdout_half_widths, features.same_model_similarity
    )
    if mean_extra_feature_count:
        # One limit rates vehicles with and without extra features, so it is a quantile of both kinds of interval.
        half_widths = np.concatenate([fit_without_extras.holdout_half_widths, fit_with_extras.holdout_half_widths])
        pooled = ConfidenceThresholds.from_holdout(half_widths, features.same_model_similarity)
        thresholds = replace(thresholds, wide_half_width=pooled.wide_half_width)
    if isinstance(base, GuideIntervalModel):
        thresholds = replace(thresholds, wide_half_width=max(thresholds.wide_half_width, MAX_GUIDE_MEDIUM_HALF_WIDTH))
    return IntervalCalibration(
        fit_without_extras.interval_model, fit_with_extras.interval_model, mean_extra_feature_count, thresholds
    )


def calibrate_unseen_model_half_width(residuals: np.ndarray, row_count: int) -> float | None:
    """Return the half-width for an unseen model, or None if such models are too rare or too inaccurate to price.

    `residuals` are those of the holdout rows whose model was absent from their fold's training rows.
    """
    if len(residuals) < max(_MIN_UNSEEN_MODEL_ROWS, _MIN_UNSEEN_MODEL_FRACTION * row_count):
        return None
    half_width = compute_conformal_quantile(residuals, np.ones(len(residuals)))
    return half_width if half_width <= _MAX_UNSEEN_MODEL_HALF_WIDTH else None


def _build_predictor_matrix(features: UncertaintyFeatures) -> np.ndarray:
    """Return the regression's design matrix. Stored coefficients make the column order part of the format."""
    errors = [
        features.neighbour_mae,
        features.nearest_neighbour_mae,
        features.neighbour_mae_with_extras,
        features.same_model_mae,
    ]
    counts = [
        features.model_count,
        features.variant_count,
        features.variant_age_count,
        features.dealer_make_count,
    ]
    ages = np.maximum(features.age, 0)
    return np.column_stack(
        [
            *(np.log(error + _LOG_ERROR_OFFSET) for error in errors),
            *(1 / np.sqrt(1 + count) for count in counts),
            ages,
            np.log1p(ages),
            np.sqrt(features.miles),
            np.log1p(features.age_extrapolation_years),
            features.log_price,
            features.log_price**2,
            features.mean_similarity,
            features.max_similarity,
        ]
    )


def _apply_error_floor(expected_error: np.ndarray, median_error: float, features: UncertaintyFeatures) -> np.ndarray:
    """Return `expected_error`, raised to `median_error` for rare vehicles.

    The price model overfits small groups, so their small training residuals understate the error.
    """
    is_rare = features.model_count < MIN_MODEL_SUPPORT
    is_rare |= features.variant_count == 0
    is_rare |= features.age_extrapolation_years > MAX_AGE_EXTRAPOLATION_YEARS
    return np.where(is_rare, np.maximum(expected_error, median_error), expected_error)
