"""Cross-validation: the folds, the out-of-fold predictions, and the baseline model that they are compared with."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.pricing.comparable_selection import ComparableSelector
from leafsim.pricing.model.boosting import get_thread_count
from leafsim.pricing.model.market_model import compute_guide_levels
from leafsim.pricing.model.price_model import FoldModel, TrainableCore
from leafsim.pricing.pricer import find_missing_key_attributes
from leafsim.pricing.training import metrics
from leafsim.pricing.training.base_market import BaseMarket
from leafsim.pricing.training.trainer import Trainer
from leafsim.pricing.uncertainty.confidence import ConfidenceClassifier, HalfWidthComponents, count_advert_groups
from leafsim.pricing.uncertainty.features import ReferenceSet, Residuals, UncertaintyFeatures
from leafsim.pricing.uncertainty.intervals import MIN_MAKE_FALLBACK_ROWS, IntervalCalibration
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import ATTRIBUTES, ENGINE_SIZE, FUEL, MAKE, MODEL, PRICE, select_present_columns

K_FOLD_ROW_LIMIT = 15_000  # below this, every row is held out exactly once
_FOLD_COUNT = 5
_LARGE_DATED_ROW_COUNT = 1_000  # above this, the latest fold is a tenth: large enough, and more recent than a fifth

# From K_FOLD_ROW_LIMIT rows, only one or two folds are fitted.
_MIN_SINGLE_FOLD_ROWS = 9_000
_MAX_HOLDOUT_ROWS = 18_000
_LATEST_FOLD_DIVISOR = 14  # the latest fold holds 1/14 of the rows
# A fifth has enough old and rare vehicles for calibration, and leaves a model nearly as accurate as the final one.
_RANDOM_FOLD_DIVISOR = 5


_MIN_HOLDOUT_ROWS = 25  # for calibration; the guide's pretrained interval allows fewer
_MIN_HOLDOUT_ROWS_WITH_GUIDE = 8
_MAX_BASELINE_ROWS = 100_000  # the baseline gains no accuracy from more rows
_CALIBRATION_SPLIT_COUNT = 2  # the number of evaluation masks when most rows are reported


class OutOfFoldPredictions(NamedTuple):
    """The pooled results of all folds. Each array has one value per holdout row, except where noted."""

    rows: np.ndarray
    uncertainty_features: UncertaintyFeatures
    residuals: Residuals
    baseline_predictions: np.ndarray
    is_reported: np.ndarray
    fold_models: list[FoldModel]
    # Of the holdout rows that are not in `rows`: the fold's training rows had their make but not their model.
    unseen_model_residuals: np.ndarray


def make_folds(decimal_years: np.ndarray, is_dated: bool) -> list[np.ndarray]:
    """Return the holdout row positions of each fold. If `is_dated`, the first fold holds the most recent rows."""
    row_count = len(decimal_years)
    rng = np.random.default_rng(0)
    order = rng.permutation(row_count)
    if is_dated:
        order = order[np.argsort(-decimal_years[order], kind="stable")]

    if row_count >= K_FOLD_ROW_LIMIT:
        return _make_partial_folds(order, is_dated, rng)

    first_size = row_count // _FOLD_COUNT
    if is_dated and row_count > _LARGE_DATED_ROW_COUNT:
        first_size = row_count // (2 * _FOLD_COUNT)
    remaining_rows = rng.permutation(order[first_size:])
    return [order[:first_size], *np.array_split(remaining_rows, _FOLD_COUNT - 1)]


def build_baseline_features(vehicles: pd.DataFrame) -> pd.DataFrame:
    """Return the baseline's feature columns, with missing categories as empty strings."""
    features = vehicles[select_present_columns(ATTRIBUTES, vehicles)]
    return features.assign(
        **{name: features[name].astype("str").fillna("") for name in _list_categorical_columns(features)}
    )


def fit_baseline(vehicles: pd.DataFrame, tree_count: int = 50) -> CatBoostRegressor:
    """Return the LeafSim article's model: default CatBoost, fitted to the raw price on the seven attributes."""
    features = build_baseline_features(vehicles)
    model = CatBoostRegressor(
        iterations=tree_count,
        thread_count=get_thread_count(len(vehicles)),
        cat_features=_list_categorical_columns(features),
        verbose=False,
        allow_writing_files=False,
    )
    return model.fit(features, vehicles[PRICE])


def predict_out_of_fold(
    core_models: list[TrainableCore],
    folds: list[np.ndarray],
    trainer: Trainer,
    final_set: ReferenceSet,
    selector: ComparableSelector,
    extra_features: list[str],
    vehicles: pd.DataFrame,
    is_dated: bool,
) -> OutOfFoldPredictions:
    """Complete each fold's model with `extra_features`, and return the results on its holdout rows.

    All folds share the similarity trees and the leaf index of `final_set`, which take no part in a price.
    """
    fold_tables, fold_models, unseen_model_residuals = [], [], []
    for fold_index, (core_model, holdout_rows) in enumerate(zip(core_models, folds, strict=True)):
        training_rows = trainer.get_training_rows(holdout_rows)
        reference_set = trainer.build_reference_set(
            core_model, extra_features, training_rows, final_set.model.similarity_trees, final_set.leaf_index
        )
        fold_models.append(FoldModel(holdout_rows, core_model.detach_base(), reference_set.model.extra_feature_model))
        holdout = trainer.vehicles.take(holdout_rows)
        leaves = final_set.model.get_leaf_indices(holdout)
        features = reference_set.compute_uncertainty_features(
            holdout,
            leaves,
            reference_set.model.predict_without_extras(holdout),
            selector.select(holdout, leaves, excluded_rows=holdout_rows).same_model_similarity,
        )
        fold_table = pd.DataFrame(features._asdict(), index=holdout_rows)
        fold_table["residual_without_extras"] = reference_set.residuals.without_extras[holdout_rows]
        fold_table["residual_with_extras"] = reference_set.residuals.with_extras[holdout_rows]
        fold_table["reported"] = fold_index == 0 or not is_dated
        baseline = fit_baseline(vehicles.iloc[training_rows[:: len(training_rows) // _MAX_BASELINE_ROWS + 1]])
        fold_table["baseline"] = baseline.predict(build_baseline_features(vehicles.iloc[holdout_rows]))
        # Pricing would refuse an unseen model, so exclude those rows from calibration and from the metrics.
        is_known = features.model_count > 0
        if core_model.foundation.is_pretrained:
            is_known |= core_model.foundation.is_known_model(holdout)
        fold_tables.append(fold_table[is_known])
        has_size_signal = np.isfinite(holdout[ENGINE_SIZE]) | np.isfinite(compute_guide_levels(holdout))
        unseen_model_residuals.append(
            fold_table.loc[
                ~is_known & has_size_signal & (features.dealer_make_count >= MIN_MAKE_FALLBACK_ROWS),
                "residual_without_extras",
            ]
        )
    table = pd.concat(fold_tables)
    if not table["reported"].any():
        table["reported"] = True
    return OutOfFoldPredictions(
        rows=table.index.to_numpy(),
        uncertainty_features=UncertaintyFeatures(*(table[name].to_numpy() for name in UncertaintyFeatures._fields)),
        residuals=Residuals(
            table["residual_without_extras"].to_numpy(float), table["residual_with_extras"].to_numpy(float)
        ),
        baseline_predictions=table["baseline"].to_numpy(),
        is_reported=table["reported"].to_numpy(),
        fold_models=fold_models,
        unseen_model_residuals=np.concatenate(unseen_model_residuals),
    )


def validate_holdout_size(out_of_fold: OutOfFoldPredictions, base: BaseMarket | None) -> None:
    """Raise LeafSimError if there are too few holdout rows to calibrate intervals."""
    min_rows = _MIN_HOLDOUT_ROWS_WITH_GUIDE if base and base.core_model.is_pretrained else _MIN_HOLDOUT_ROWS
    if len(out_of_fold.rows) < min_rows:
        raise LeafSimError(
            f"Only {len(out_of_fold.rows)} cars share a model with another, and {min_rows} are needed to test the "
            "prices. Add more sales, or choose a base market.",
            code=ErrorCode.TOO_FEW_HOLDOUT_ROWS,
        )


def build_holdout_table(
    out_of_fold: OutOfFoldPredictions,
    calibrate: Callable[[UncertaintyFeatures, Residuals], IntervalCalibration],
    calibration: IntervalCalibration,
    vehicles: pd.DataFrame,
    basis: PriceBasis,
) -> pd.DataFrame:
    """Return the estimate, interval and confidence level of each holdout row, indexed by vehicle id.

    A reported row's interval is calibrated on the other rows, so it is independent of that row's price.
    """
    half_widths = calibration.with_extras(out_of_fold.uncertainty_features)
    for mask in _make_evaluation_masks(out_of_fold):
        split_calibration = calibrate(out_of_fold.uncertainty_features.take(~mask), out_of_fold.residuals.take(~mask))
        half_widths[mask] = split_calibration.with_extras(out_of_fold.uncertainty_features.take(mask))

    holdout = vehicles.iloc[out_of_fold.rows]
    prices = holdout[PRICE].to_numpy(float)
    estimates = prices * np.exp(-out_of_fold.residuals.with_extras)
    classifier = ConfidenceClassifier(
        calibration.thresholds,
        basis,
        None,
        find_missing_key_attributes(vehicles.columns),
        count_advert_groups(vehicles),
    )
    name_columns = holdout[select_present_columns((MAKE, MODEL, FUEL), holdout)].astype(object)
    records = name_columns.where(name_columns.notna(), None).to_dict("records")
    confidence_levels = [
        classifier(vehicle, features, HalfWidthComponents(half_width, half_width)).confidence
        for vehicle, features, half_width in zip(
            records, out_of_fold.uncertainty_features.to_rows(), half_widths, strict=True
        )
    ]
    return pd.DataFrame(
        {
            metrics.ESTIMATE: estimates,
            metrics.ESTIMATE_WITHOUT_EXTRAS: prices * np.exp(-out_of_fold.residuals.without_extras),
            metrics.BASELINE_ESTIMATE: out_of_fold.baseline_predictions,
            metrics.LOWER_BOUND: estimates * np.exp(-half_widths),
            metrics.UPPER_BOUND: estimates * np.exp(half_widths),
            metrics.CONFIDENCE: confidence_levels,
            metrics.SIMILARITY: out_of_fold.uncertainty_features.same_model_similarity,
            metrics.IS_REPORTED: out_of_fold.is_reported,
        },
        index=holdout.index,
    )


def _make_partial_folds(order: np.ndarray, is_dated: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """Return one or two folds that cover only part of a large market; the first is a prefix of `order`."""
    first_size = min(len(order) // (_LATEST_FOLD_DIVISOR if is_dated else _RANDOM_FOLD_DIVISOR), _MAX_HOLDOUT_ROWS)
    first_fold, remaining_rows = np.split(order, [first_size])
    if first_size >= _MIN_SINGLE_FOLD_ROWS:
        return [first_fold]
    return [first_fold, rng.permutation(remaining_rows)[: len(order) // _RANDOM_FOLD_DIVISOR]]


def _make_evaluation_masks(out_of_fold: OutOfFoldPredictions) -> list[np.ndarray]:
    """Return masks of the rows to evaluate together, each with intervals calibrated on its complement.

    If at most half of the rows are reported (the latest sales), they form the only mask.
    """
    if out_of_fold.is_reported.mean() <= 1 / 2:
        return [out_of_fold.is_reported]
    split_indices = np.arange(len(out_of_fold.rows)) % _CALIBRATION_SPLIT_COUNT
    return [split_indices == split_index for split_index in range(_CALIBRATION_SPLIT_COUNT)]


def _list_categorical_columns(features: pd.DataFrame) -> list[str]:
    return list(features.select_dtypes(exclude="number"))
