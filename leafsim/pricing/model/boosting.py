"""CatBoost tree ensembles and their features, and the ensemble that is fitted to the additive model's residuals."""

import json
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from catboost import CatBoost, Pool

from leafsim.pricing.encoding import AGE, BY_MODEL, EncodedVehicles, GroupLookup
from leafsim.pricing.model.additive import Contributions
from leafsim.pricing.model.tree_shap import TreeExplainer
from leafsim.similarity import get_leaf_indices
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MILEAGE, MODEL, TRANSMISSION

TARGET_ENCODED_ATTRIBUTES = (MAKE, MODEL, ENGINE_SIZE)  # encoded as their additive contributions
_MAX_ONE_HOT_CATEGORIES = 4  # the most frequent fuels, and gearboxes, get an indicator each
_AGE_MILEAGE_FEATURE_WEIGHT = 2  # in split selection, because the additive model removes most of their signal
_BORDER_COUNT = 64  # split candidates per feature; the default of 254 takes nearly twice as long for no gain
# From this row count, subsampling for each tree is faster and loses almost no accuracy.
_MIN_SUBSAMPLING_ROWS = 50_000
_SUBSAMPLING_PARAMS = {"bootstrap_type": "Bernoulli", "subsample": 0.4}
_MIN_MULTITHREADED_ROWS = 2_000  # below this, thread start-up costs more than it saves


def get_thread_count(row_count: int) -> int:
    """Return CatBoost's `thread_count` for `row_count` rows; -1 means one thread per core."""
    return 1 if row_count < _MIN_MULTITHREADED_ROWS else -1


def build_catboost_params(row_count: int) -> dict[str, Any]:
    """Return the parameters that every ensemble shares, for `row_count` training rows."""
    return {
        "loss_function": "RMSE",
        "thread_count": get_thread_count(row_count),
        "verbose": False,
        "allow_writing_files": False,
    }


class FeatureKind(Enum):
    """The encoding of an attribute as a tree feature."""

    NUMERIC = "value"  # the raw value
    TARGET_ENCODED = "level"  # the attribute's contribution in the additive model
    ONE_HOT = "name"  # an indicator of one category
    MODEL_MEAN = "model mean"  # the mean of the value, or of the indicator, over the rows of the vehicle's model


@dataclass(frozen=True)
class TreeFeature:
    """One column of the trees' feature matrix."""

    attribute: str
    kind: FeatureKind
    category: str = ""
    model_means: GroupLookup | None = None  # for MODEL_MEAN: deviations by make key and by model key, which are summed

    def compute_values(self, vehicles: EncodedVehicles, contributions: Contributions) -> np.ndarray:
        """Return this feature's value for each vehicle."""
        if self.model_means:
            make_keys, model_keys = vehicles.get_group_keys((MAKE,)), vehicles.get_group_keys(BY_MODEL)
            return self.model_means(make_keys) + self.model_means(model_keys)
        if self.kind is FeatureKind.ONE_HOT:
            return vehicles[self.attribute] == vehicles.categories[self.attribute].index(self.category)
        if self.kind is FeatureKind.NUMERIC:
            return vehicles.effective_miles if self.attribute == MILEAGE else vehicles[self.attribute]
        if self.attribute == MODEL:
            return contributions[MODEL] + contributions.get(MAKE, 0)
        return contributions[self.attribute]


@dataclass(frozen=True)
class BoosterParams:
    """The CatBoost hyperparameters that depend on the size of the training set."""

    tree_count: int
    depth: int
    learning_rate: float

    @classmethod
    def from_row_count(cls, row_count: int) -> Self:
        """Return hyperparameters interpolated on log(`row_count`): shallower and slower for fewer rows."""

        def interpolate(value_by_row_count: dict[int, float]) -> float:
            return float(
                np.interp(np.log(row_count), np.log(list(value_by_row_count)), list(value_by_row_count.values()))
            )

        return cls(
            tree_count=round(interpolate({1_000: 150, 50_000: 500})),
            depth=round(interpolate({100: 4, 31_600: 7})),
            learning_rate=interpolate({100: 0.02, 3_160: 0.07, 50_000: 0.1}),
        )


@dataclass(frozen=True)
class TreeEnsemble:
    """A CatBoost model and its features.

    Every method takes the additive model's `contributions`, which supply the target-encoded features.
    """

    features: list[TreeFeature]
    catboost_model: CatBoost

    def build_feature_matrix(self, vehicles: EncodedVehicles, contributions: Contributions) -> np.ndarray:
        """Return a float32 matrix of shape (vehicles, features)."""
        columns = [feature.compute_values(vehicles, contributions) for feature in self.features]
        return np.array(columns, np.float32).T

    def extract_splits(self) -> list[list[tuple[int, float]]]:
        """Return each tree's (feature index, threshold) pairs, from the lowest bit of its leaf index to the highest."""
        with TemporaryDirectory() as directory:  # CatBoost exposes its splits only in a saved file
            path = Path(directory) / "trees.json"
            self.catboost_model.save_model(str(path), format="json")
            trees = json.loads(path.read_bytes())["oblivious_trees"]
        return [[(split["float_feature_index"], split["border"]) for split in tree["splits"] or []] for tree in trees]

    def get_leaf_indices(self, vehicles: EncodedVehicles, contributions: Contributions) -> np.ndarray:
        """Return the leaf that each vehicle reaches in each tree, with shape (vehicles, trees)."""
        return get_leaf_indices(self.catboost_model, self.build_feature_matrix(vehicles, contributions))


@dataclass(frozen=True)
class ResidualBooster(TreeEnsemble):
    """An ensemble of the additive model's residuals, constrained to be nonincreasing in mileage."""

    @classmethod
    def fit(
        cls, vehicles: EncodedVehicles, contributions: Contributions, target: np.ndarray, params: BoosterParams
    ) -> Self:
        """Select the features, fit the trees to `target` and return the booster."""
        features = select_tree_features(vehicles)
        catboost_params = {
            "iterations": params.tree_count,
            "depth": params.depth,
            "learning_rate": params.learning_rate,
            "monotone_constraints": [-1 if feature.attribute == MILEAGE else 0 for feature in features],
            "model_shrink_rate": 0,  # the default under monotone constraints biases predictions low
            "feature_weights": [
                _AGE_MILEAGE_FEATURE_WEIGHT if feature.attribute in (MILEAGE, AGE) else 1 for feature in features
            ],
            "random_strength": 0,
            "border_count": _BORDER_COUNT,
            **(_SUBSAMPLING_PARAMS if len(vehicles) >= _MIN_SUBSAMPLING_ROWS else {}),
            **build_catboost_params(len(vehicles)),
        }
        booster = cls(features, CatBoost(catboost_params))
        booster.catboost_model.fit(booster.build_feature_matrix(vehicles, contributions), target)
        return booster

    def predict(self, vehicles: EncodedVehicles, contributions: Contributions) -> np.ndarray:
        """Return the predicted residual in log price for each vehicle."""
        thread_count = get_thread_count(len(vehicles))
        pool = Pool(self.build_feature_matrix(vehicles, contributions), thread_count=thread_count)
        return self.catboost_model.predict(pool, prediction_type="RawFormulaVal", thread_count=thread_count)

    def compute_shapley_values(self, vehicles: EncodedVehicles, contributions: Contributions) -> Contributions:
        """Return TreeSHAP values summed by attribute."""
        values = self._explainer.compute_shapley_values(self.get_leaf_indices(vehicles, contributions))
        shapley_values: Contributions = {}
        for feature, feature_values in zip(self.features, values.T, strict=True):
            shapley_values[feature.attribute] = shapley_values.get(feature.attribute, 0) + feature_values
        return shapley_values

    @cached_property
    def _explainer(self) -> TreeExplainer:
        split_features = [[feature_index for feature_index, _ in splits] for splits in self.extract_splits()]
        return TreeExplainer(self.catboost_model, split_features, len(self.features))


def select_tree_features(vehicles: EncodedVehicles) -> list[TreeFeature]:
    """Return the features of the attributes that have values. Indicators are in descending order of frequency."""
    features = [TreeFeature(name, FeatureKind.NUMERIC) for name in (MILEAGE, AGE, ENGINE_SIZE)]
    features += [TreeFeature(name, FeatureKind.TARGET_ENCODED) for name in TARGET_ENCODED_ATTRIBUTES]
    for attribute in (FUEL, TRANSMISSION):
        column = vehicles[attribute]
        codes, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        most_frequent_codes = codes[np.argsort(-counts, kind="stable")[:_MAX_ONE_HOT_CATEGORIES]]
        features += [
            TreeFeature(attribute, FeatureKind.ONE_HOT, vehicles.categories[attribute][int(code)])
            for code in most_frequent_codes
        ]
    return [feature for feature in features if vehicles.has_values(feature.attribute)]
