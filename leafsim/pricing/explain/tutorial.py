"""Extract the similarity trees' splits, compare two vehicles' leaves, and fit a small tree to show Shapley values."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import AGE, BY_MODEL, IS_DEALER_ROW
from leafsim.pricing.model.boosting import FeatureKind, TreeFeature
from leafsim.pricing.pricer import Pricer
from leafsim.vehicles.formatting import format_duration, format_label, format_value
from leafsim.vehicles.numbers import convert_distance
from leafsim.vehicles.schema import ENGINE_SIZE, MILEAGE, PRICE, YEAR, Vehicle, select_present_columns

_QUANTILE_SAMPLE_SIZE = 1_000
_MISSING_VALUE_THRESHOLD = -1e30  # CatBoost splits missing from present values at a threshold below this
_MAX_CLOSE_MATCH_SIMILARITY = 0.97  # a close match must differ in a few trees, to illustrate the score
_MIN_CANDIDATES = 3
_TAIL_FRACTION = 0.02
_MODEL_MEAN_QUALITIES = {
    PRICE: "cost most on average",
    AGE: "are oldest on average",
    ENGINE_SIZE: "have the largest engines",
}


class TreeSplit(NamedTuple):
    """Describe one split of an oblivious tree."""

    text: str
    feature_index: int  # column of the trees' feature matrix
    threshold: float  # the split is true above this value


def extract_tree_splits(pricer: Pricer) -> list[list[TreeSplit]]:
    """Return the splits of each similarity tree. They are oblivious: every vehicle is tested on the same splits."""
    ensemble = pricer.model.similarity_trees
    vehicles = pricer.reference_set.vehicles
    feature_sample = pricer.model.build_tree_features(
        vehicles.take(slice(None, None, len(vehicles) // _QUANTILE_SAMPLE_SIZE + 1))
    )

    def describe_split(column: int, threshold: float) -> TreeSplit:
        return TreeSplit(
            _format_split(ensemble.features[column], threshold, feature_sample[:, column], pricer.basis.unit),
            column,
            threshold,
        )

    return [[describe_split(*split) for split in splits] for splits in ensemble.extract_splits()]


def _format_split(feature: TreeFeature, threshold: float, feature_sample: np.ndarray, unit: str) -> str:
    """Return a split as a yes/no question. `feature_sample` gives the quantile of a target-encoded `threshold`."""
    name = format_label(feature.attribute).lower()
    if feature.kind is FeatureKind.ONE_HOT:
        return f"Is the {name} {feature.category}?"
    if threshold < _MISSING_VALUE_THRESHOLD:
        return f"Is the {name} known?"
    fraction_above = float(np.mean(feature_sample > threshold))
    if feature.kind is FeatureKind.MODEL_MEAN:
        quality = _MODEL_MEAN_QUALITIES.get(feature.attribute, f"are most often {feature.category}")
        return f"Is its model among the {np.clip(fraction_above, 0.01, 0.99):.0%} that {quality}?"
    if feature.kind is FeatureKind.TARGET_ENCODED:
        if fraction_above < _TAIL_FRACTION:
            return f"Is its {name} one of the very dearest?"
        if fraction_above > 1 - _TAIL_FRACTION:
            return f"Is its {name} dearer than the very cheapest?"
        return f"Is its {name} among the dearest {fraction_above:.0%}?"
    if feature.attribute == MILEAGE:
        return f"More than {convert_distance(threshold, 'miles', unit):,.0f} {unit}?"
    if feature.attribute == AGE:
        return f"More than {format_duration(threshold)} old?" if threshold > 0 else "Older than brand new?"
    return f"Engine over {threshold:.2f} L?"


def select_example_neighbours(pricer: Pricer, row: int) -> dict[str, int]:
    """Return, by title, the rows of three vehicles of high, medium and low similarity to `row`."""
    vehicles = pricer.reference_set.vehicles
    scores = pricer.artifacts.leaf_index.compute_scores(pricer.model.get_leaf_indices(vehicles.take([row]))[0])
    ranked = np.argsort(-scores, kind="stable")
    ranked = ranked[ranked != row]
    same_model = ranked[vehicles.get_group_keys(BY_MODEL)[ranked] == vehicles.get_group_keys(BY_MODEL)[row]]
    dealer_rows = same_model[
        vehicles[IS_DEALER_ROW][same_model] == 1
    ]  # base rows would add a confusing date difference
    candidates = next(rows for rows in (dealer_rows, same_model, ranked) if len(rows) >= _MIN_CANDIDATES)
    non_duplicates = candidates[scores[candidates] < _MAX_CLOSE_MATCH_SIMILARITY]
    return {
        "A close match": non_duplicates[0] if len(non_duplicates) else candidates[0],
        "A looser match": candidates[len(candidates) * 2 // 3],
        "A different car": ranked[len(ranked) * 19 // 20],
    }


@dataclass(frozen=True)
class LeafComparison:
    """Hold the tree inputs of two market vehicles, and the trees in which they share a leaf."""

    feature_matrix: np.ndarray  # one row per vehicle
    same_leaf: np.ndarray  # for each tree, whether they reached the same leaf

    @classmethod
    def from_rows(cls, pricer: Pricer, first: int, second: int) -> Self:
        """Return the comparison of the training rows `first` and `second`."""
        vehicles = pricer.reference_set.vehicles.take([first, second])
        first_leaves, second_leaves = pricer.model.get_leaf_indices(vehicles)
        return cls(pricer.model.build_tree_features(vehicles), first_leaves == second_leaves)

    def evaluate_split(self, split: TreeSplit) -> list[bool]:
        """Return, for each of the two vehicles, whether its feature exceeds the threshold of `split`."""
        return (self.feature_matrix[:, split.feature_index] > split.threshold).tolist()


_MAX_TRAINING_ROWS = 5_000
_MAX_TREE_DEPTH = 3
_MIN_LEAF_FRACTION = 0.04  # of the training rows


@dataclass(frozen=True)
class ExampleTree:
    """Hold a shallow regression tree fitted to a market, and the feature values of one vehicle."""

    model: Any
    feature_names: list[str]
    feature_values: np.ndarray  # the vehicle's, in the order of `feature_names`

    @classmethod
    def fit(cls, vehicles: pd.DataFrame, vehicle: Vehicle) -> Self:
        """Return a tree fitted to a sample of `vehicles`, on the numeric attributes that `vehicle` has."""
        from sklearn.tree import DecisionTreeRegressor

        names = [
            name
            for name in select_present_columns((YEAR, MILEAGE, ENGINE_SIZE), vehicles)
            if not pd.isna(vehicle[name])
        ]
        sample = vehicles.dropna(subset=names).sample(frac=1, random_state=0).head(_MAX_TRAINING_ROWS)
        model = DecisionTreeRegressor(max_depth=_MAX_TREE_DEPTH, min_samples_leaf=_MIN_LEAF_FRACTION, random_state=0)
        model.fit(sample[names].to_numpy(), sample[PRICE])
        return cls(model, names, np.array([vehicle[name] for name in names], float))

    @property
    def is_leaf(self) -> np.ndarray:
        """Return a mask of the leaf nodes."""
        return self.model.tree_.children_left < 0

    def compute_node_weights(self, known_features: Collection[str]) -> np.ndarray:
        """Return the vehicle's weight at each node. An unknown feature divides it as the training rows divided."""
        tree = self.model.tree_
        weights = np.zeros(tree.node_count)
        weights[0] = 1
        for node in np.flatnonzero(~self.is_leaf):  # parents are numbered before their children
            left, right, feature_index = tree.children_left[node], tree.children_right[node], tree.feature[node]
            if self.feature_names[feature_index] in known_features:
                left_fraction = float(np.float32(self.feature_values[feature_index]) <= tree.threshold[node])
            else:
                left_fraction = tree.n_node_samples[left] / tree.n_node_samples[node]
            weights[left] = weights[node] * left_fraction
            weights[right] = weights[node] * (1 - left_fraction)
        return weights

    def compute_expected_price(self, known_features: Collection[str]) -> float:
        """Return the expected prediction, conditional on `known_features`."""
        prices = self.model.tree_.value.ravel()
        return float(self.compute_node_weights(known_features)[self.is_leaf] @ prices[self.is_leaf])

    def format_split(self, node: int) -> str:
        """Return the split at `node` as a yes/no question."""
        name = self.feature_names[self.model.tree_.feature[node]]
        scale = 10 if name == ENGINE_SIZE else 1
        threshold = np.floor(self.model.tree_.threshold[node] * scale) / scale
        return f"{format_label(name)} over {format_value(name, threshold)}?"

    def compute_marginal_contributions(self) -> pd.DataFrame:
        """Return each feature's marginal contribution (columns) for each permutation of the features (rows)."""
        rows = {}
        for order in permutations(self.feature_names):
            title = ", then ".join(format_label(name).lower() for name in order).capitalize()
            rows[title] = {
                name: self.compute_expected_price(order[: index + 1]) - self.compute_expected_price(order[:index])
                for index, name in enumerate(order)
            }
        return pd.DataFrame(rows).T[self.feature_names]

    def compute_tree_shap(self) -> np.ndarray:
        """Return the vehicle's Shapley values from the `shap` library's TreeSHAP."""
        import shap

        return shap.TreeExplainer(self.model).shap_values(self.feature_values)
