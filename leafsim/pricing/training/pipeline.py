"""The training pipeline: cross-validate, fit the final model to all rows, and calibrate the intervals."""

from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from leafsim.pricing.artifacts import FittedParameters, TrainingArtifacts
from leafsim.pricing.catalogue import Catalogue
from leafsim.pricing.comparable_selection import ComparableSelector
from leafsim.pricing.encoding import AGE, DECIMAL_YEAR, IS_DEALER_ROW, EncodedVehicles, assign_price_kind
from leafsim.pricing.explain.waterfall import convert_log_contributions
from leafsim.pricing.guide_catalogue import merge_catalogues
from leafsim.pricing.model.extra_features import MAX_EXTRA_FEATURES, select_extra_features
from leafsim.pricing.model.price_model import PriceModel, TrainableCore
from leafsim.pricing.model.similarity_trees import fit_similarity_trees
from leafsim.pricing.training import cross_validation
from leafsim.pricing.training.base_market import BaseMarket
from leafsim.pricing.training.cross_validation import K_FOLD_ROW_LIMIT, make_folds
from leafsim.pricing.training.trainer import Trainer, build_leaf_index
from leafsim.pricing.uncertainty.features import Residuals
from leafsim.pricing.uncertainty.intervals import (
    calibrate_intervals,
    calibrate_unseen_model_half_width,
)
from leafsim.pricing.valuation_date import DateRange, uses_uk_price_index
from leafsim.progress import ProgressCallback
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import (
    MAKE,
    PRICE,
    SALE_TYPE,
    select_extra_feature_columns,
    select_present_columns,
)

_MAX_UNDATED_OFFSET_YEARS = 3  # the maximum time from an undated file's newest vehicle to its prices
_EFFECTS_SAMPLE_SIZE = 500


def train_price_model(
    dealer_vehicles: pd.DataFrame, basis: PriceBasis, base: BaseMarket | None, progress: ProgressCallback
) -> TrainingArtifacts:
    """Train and cross-validate a model of `dealer_vehicles`, on top of `base` if given, and return its artifacts.

    `dealer_vehicles` is indexed by id, and has the attributes, PRICE, DECIMAL_YEAR, and any sale date and extra
    features. Raises LeafSimError if there are too few holdout rows to calibrate intervals.
    """
    if base:
        dealer_vehicles = base.align_extra_features(dealer_vehicles)
    guide_catalogue = base.guide_catalogue if base else None
    guide_features = guide_catalogue.extra_features if guide_catalogue else []
    extra_features = select_extra_feature_columns(dealer_vehicles.columns.drop(DECIMAL_YEAR))
    dealer_vehicles = assign_price_kind(dealer_vehicles, basis.price_kind)
    if base and not basis.as_of:
        dealer_vehicles = dealer_vehicles.assign(
            **{DECIMAL_YEAR: dealer_vehicles[DECIMAL_YEAR] + _estimate_year_offset(dealer_vehicles, basis, base)}
        )
    all_vehicles = (
        base.concat_with_dealer_rows(dealer_vehicles, basis.unit)
        if base
        else dealer_vehicles.assign(**{IS_DEALER_ROW: True})
    )
    # The guide is already fitted to its groups, so they are comparables but take no part in training.
    vehicles = all_vehicles.iloc[: len(dealer_vehicles)] if guide_catalogue else all_vehicles
    all_encoded = EncodedVehicles.from_frame(all_vehicles, [*extra_features, *guide_features], basis.unit)
    all_log_prices = np.log(all_vehicles[PRICE].to_numpy(float))
    encoded = all_encoded.take(slice(len(vehicles))) if guide_catalogue else all_encoded
    date_range = DateRange.from_decimal_years(dealer_vehicles[DECIMAL_YEAR].to_numpy())
    base_model = base.core_model.hold_index_until(date_range.end) if base else None
    trainer = Trainer(encoded, all_log_prices[: len(vehicles)], base_model, uses_uk_price_index(basis))

    folds = make_folds(dealer_vehicles[DECIMAL_YEAR].to_numpy(), basis.has_multiple_dates)
    core_models: list[TrainableCore] = []
    for fold_index, holdout_rows in enumerate(folds):
        progress(0.1 + 0.35 * fold_index / len(folds), "Testing on cars that it has not seen")
        core_models.append(trainer.fit_core_model(trainer.get_training_rows(holdout_rows)))
    dealer_weight = trainer.select_blend_weight(core_models, folds)

    progress(0.45, "Training on every car")
    core_model = trainer.fit_core_model(trainer.dealer_rows, dealer_weight).with_mean_contributions(
        encoded.take(_sample_rows(len(dealer_vehicles)))
    )
    core_models = [fold_core.with_dealer_weight(dealer_weight) for fold_core in core_models]
    if len(extra_features) > MAX_EXTRA_FEATURES:
        progress(0.6, "Choosing the most useful details")
        extra_features = select_extra_features(
            encoded.take(trainer.dealer_rows),
            trainer.compute_residuals(core_model, trainer.dealer_rows),
            extra_features,
        )

    progress(0.7, "Setting the likely ranges")
    similarity_trees = fit_similarity_trees(all_encoded, all_log_prices, core_model.foundation.compute_contributions)
    reference_set = trainer.build_reference_set(core_model, extra_features, trainer.dealer_rows, similarity_trees)
    model = reference_set.model
    leaf_index = build_leaf_index(model, all_encoded) if guide_catalogue else reference_set.leaf_index
    selector = ComparableSelector(all_vehicles, all_encoded, leaf_index)
    out_of_fold = cross_validation.predict_out_of_fold(
        core_models, folds, trainer, reference_set, selector, extra_features, vehicles, basis.has_multiple_dates
    )
    cross_validation.validate_holdout_size(out_of_fold, base)
    mean_extra_feature_count = float(
        model.extra_feature_model.count_present_features(encoded.take(trainer.dealer_rows)).mean()
    )
    calibrate = partial(
        calibrate_intervals,
        mean_extra_feature_count=mean_extra_feature_count,
        base=base.interval_model if base else None,
    )
    calibration = calibrate(out_of_fold.uncertainty_features, out_of_fold.residuals)
    if base is None:
        calibration = replace(
            calibration,
            unseen_model_half_width=calibrate_unseen_model_half_width(
                out_of_fold.unseen_model_residuals, len(dealer_vehicles)
            ),
        )
    holdout_table = cross_validation.build_holdout_table(out_of_fold, calibrate, calibration, all_vehicles, basis)

    progress(0.92, "Working out what drives prices")
    features = [*model.extra_feature_model.feature_names, *guide_features]
    features += select_present_columns([SALE_TYPE], vehicles)
    catalogue = Catalogue.from_vehicles(vehicles, list(dict.fromkeys(features)), basis.unit)
    residuals = reference_set.residuals
    if guide_catalogue:
        catalogue = merge_catalogues(catalogue, guide_catalogue)
        groups = slice(len(vehicles), None)
        group_residuals = all_log_prices[groups] - model.root_model.predict(all_encoded.take(groups))
        residuals = Residuals(
            np.concatenate([residuals.without_extras, group_residuals], dtype=np.float32),
            np.concatenate([residuals.with_extras, group_residuals], dtype=np.float32),
        )
    fold_models = out_of_fold.fold_models if len(dealer_vehicles) < K_FOLD_ROW_LIMIT else []
    parameters = FittedParameters(
        date_range,
        model,
        catalogue,
        calibration,
        residuals,
        fold_models,
    )
    return TrainingArtifacts(
        parameters,
        all_vehicles,
        leaf_index,
        holdout_table,
        compute_sample_effects(model, encoded, dealer_vehicles.index),
    )


def compute_sample_effects(model: PriceModel, vehicles: EncodedVehicles, dealer_ids: pd.Index) -> pd.DataFrame:
    """Return each attribute's Shapley value in money for a sample of `dealer_ids`, indexed by id."""
    rows = _sample_rows(len(dealer_ids))
    sample = vehicles.take(rows)
    shapley_values = pd.DataFrame(model.compute_shapley_values(sample))
    base_prices = np.exp(model.predict(sample) - shapley_values.sum(axis=1).to_numpy())
    return pd.DataFrame(
        convert_log_contributions(shapley_values.to_numpy().T, base_prices).T,
        index=dealer_ids[rows],
        columns=shapley_values.columns,
    )


def _sample_rows(row_count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(row_count)[:_EFFECTS_SAMPLE_SIZE])


def _estimate_year_offset(dealer_vehicles: pd.DataFrame, basis: PriceBasis, base: BaseMarket) -> int:
    """Return the number of years to add to undated prices so that they best fit the base model.

    They are initially dated in the year of the newest vehicle, which may be too early.
    """
    combined = base.concat_with_dealer_rows(dealer_vehicles, basis.unit)
    vehicles = EncodedVehicles.from_frame(combined[combined[IS_DEALER_ROW]], [], basis.unit)

    def compute_offset_error(offset_years: int) -> float:
        shifted = vehicles.with_columns({name: vehicles[name] + offset_years for name in (DECIMAL_YEAR, AGE)})
        residuals = np.log(dealer_vehicles[PRICE]) - base.core_model.predict(shifted)
        return float((residuals - residuals.groupby(dealer_vehicles[MAKE]).transform("median")).abs().mean())

    years_until_today = date.today().year - int(dealer_vehicles[DECIMAL_YEAR].max())
    return min(range(int(np.clip(years_until_today, 0, _MAX_UNDATED_OFFSET_YEARS)) + 1), key=compute_offset_error)
