"""Fit the trees whose leaves define similarity: a CatBoost model of the whole log price.

The price model's own trees see only residuals, in which vehicles of different models look alike.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from catboost import CatBoost

from leafsim.pricing.encoding import AGE, BY_MODEL, EncodedVehicles, GroupLookup
from leafsim.pricing.model.additive import Contributions
from leafsim.pricing.model.boosting import (
    FeatureKind,
    TreeEnsemble,
    TreeFeature,
    build_catboost_params,
    select_tree_features,
)
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MILEAGE, MODEL, PRICE, TRANSMISSION

# These are the same in every market, so that equal scores mean the same in all of them.
_CATBOOST_PARAMS = {
    "iterations": 128,
    "depth": 8,  # the deepest tree whose leaf index fits in a byte
    "learning_rate": 0.15,
    "border_count": 128,
    "rsm": 0.6,  # the fraction of features offered to each split, which decorrelates the trees
    "bootstrap_type": "No",
}
_EMPHASIZED_ATTRIBUTES = (MAKE, MODEL, AGE, MILEAGE)
_EMPHASIZED_FEATURE_WEIGHT = 1.5  # in split selection; also for every MODEL_MEAN feature
_MAX_TRAINING_ROWS = 8_000  # only the splits are used, and more rows do not improve them


def fit_similarity_trees(
    vehicles: EncodedVehicles, log_price: np.ndarray, compute_contributions: Callable[[EncodedVehicles], Contributions]
) -> TreeEnsemble:
    """Return trees fitted to `log_price`. `compute_contributions` is the root model's, for the target encodings."""
    features = select_tree_features(vehicles)
    if vehicles.has_values(MODEL) or vehicles.has_values(MAKE):
        features += _build_model_mean_features(vehicles, log_price, features)
    weights = [
        _EMPHASIZED_FEATURE_WEIGHT if feature.model_means or feature.attribute in _EMPHASIZED_ATTRIBUTES else 1
        for feature in features
    ]
    rows = np.random.default_rng(0).permutation(len(vehicles))[:_MAX_TRAINING_ROWS]
    sample = vehicles.take(rows)
    params = build_catboost_params(len(rows)) | _CATBOOST_PARAMS | {"feature_weights": weights}
    trees = TreeEnsemble(features, CatBoost(params))
    trees.catboost_model.fit(trees.build_feature_matrix(sample, compute_contributions(sample)), log_price[rows])
    return trees


def _build_model_mean_features(
    vehicles: EncodedVehicles, log_price: np.ndarray, features: list[TreeFeature]
) -> list[TreeFeature]:
    """Return features that describe each model by its mean price, age and engine size, and its mix of two specs.

    Many models share a price level, so splits on that alone cannot separate them. Few are alike in all of these.
    """
    columns = {(PRICE, ""): log_price} | {(name, ""): vehicles[name] for name in (AGE, ENGINE_SIZE)}
    for attribute in (FUEL, TRANSMISSION):
        if most_frequent := next((feature for feature in features if feature.attribute == attribute), None):
            columns[attribute, most_frequent.category] = most_frequent.compute_values(vehicles, {})
    return [
        TreeFeature(attribute, FeatureKind.MODEL_MEAN, category, _compute_model_means(vehicles, values))
        for (attribute, category), values in columns.items()
        if np.isfinite(values).any()
    ]


def _compute_model_means(vehicles: EncodedVehicles, values: np.ndarray) -> GroupLookup:
    """Return each make's mean of `values` less the overall mean, and each model's mean less its make's.

    The sum of both lookups therefore falls back to the make for an unseen model, and to 0 for an unseen make.
    """
    deviations = pd.Series(values - np.nanmean(values))
    by_make = deviations.groupby(vehicles.get_group_keys((MAKE,)))
    by_model = (deviations - by_make.transform("mean")).groupby(vehicles.get_group_keys(BY_MODEL))
    means = pd.concat([by_make.mean(), by_model.mean()]).dropna()
    return GroupLookup.from_sums(means.index.to_numpy(), means.to_numpy())
