"""Exact path-dependent TreeSHAP for an ensemble of oblivious trees.

The values equal CatBoost's `ShapValues`. CatBoost tabulates every leaf of every tree on each call, which takes many
times as long as this does for one row. Level `d` of a tree is bit `d` of its leaf index, and the root is the highest.
"""

from math import comb

import numpy as np
from catboost import CatBoost

from leafsim.similarity.kernels import compile_helper, compile_kernel


class TreeExplainer:
    """Compute each feature's Shapley value in the prediction of a CatBoost model."""

    def __init__(self, model: CatBoost, split_features: list[list[int]], feature_count: int) -> None:
        """`split_features` has, for each tree, the feature index of each level."""
        self._leaf_values, self._leaf_counts = model.get_leaf_values(), model.get_leaf_weights()
        self._depths = np.array([len(features) for features in split_features])
        self._level_masks = np.zeros((len(split_features), feature_count), np.int64)  # the levels that use each feature
        for tree, features in enumerate(split_features):
            for level, feature in enumerate(features):
                self._level_masks[tree, feature] |= 1 << level
        # By the number of players, and the size of the coalition that a player joins.
        sizes = range(self._depths.max() + 1)
        self._shapley_weights = np.array(
            [[1 / (count * comb(count - 1, size)) if size < count else 0.0 for size in sizes] for count in sizes]
        )

    def compute_shapley_values(self, leaves: np.ndarray) -> np.ndarray:
        """Return values of shape (rows, features), for the rows that reach `leaves`, of shape (rows, trees)."""
        values = np.zeros((len(leaves), self._level_masks.shape[1]))
        leaf_count = 2 ** int(self._depths.max())
        _add_shapley_values(
            self._leaf_values,
            self._leaf_counts,
            self._depths,
            self._level_masks,
            self._shapley_weights,
            np.ascontiguousarray(leaves, np.int64),
            values,
            np.empty((3, 2 * leaf_count)),
            np.zeros((2, leaf_count), np.int64),
        )
        return values


@compile_kernel
def _add_shapley_values(
    leaf_values: np.ndarray,
    leaf_counts: np.ndarray,
    depths: np.ndarray,
    level_masks: np.ndarray,
    shapley_weights: np.ndarray,
    leaves: np.ndarray,
    values: np.ndarray,
    float_buffers: np.ndarray,
    integer_buffers: np.ndarray,
) -> None:
    """Add every tree's Shapley values to `values`. A tree's players are the features that it splits on."""
    node_counts, expectations, fractions = float_buffers[0], float_buffers[1], float_buffers[2]
    coalition_masks, coalition_sizes = integer_buffers[0], integer_buffers[1]
    first_leaf = 0
    for tree in range(len(depths)):
        # Nodes are in heap order: node n has the children 2n and 2n + 1, and the leaves start at `leaf_count`.
        leaf_count = 1 << depths[tree]
        for leaf in range(leaf_count):
            node_counts[leaf_count + leaf] = leaf_counts[first_leaf + leaf]
        for row in range(len(leaves)):  # as CatBoost does, so that no row's own leaf is empty
            node_counts[leaf_count + leaves[row, tree]] += 1
        for node in range(leaf_count - 1, 0, -1):
            node_counts[node] = node_counts[2 * node] + node_counts[2 * node + 1]
            fractions[node] = node_counts[2 * node + 1] / max(node_counts[node], 1.0)

        player_count = 0
        for feature in range(level_masks.shape[1]):
            if level_masks[tree, feature]:
                for coalition in range(1 << player_count):
                    joined = coalition | 1 << player_count
                    coalition_masks[joined] = coalition_masks[coalition] | level_masks[tree, feature]
                    coalition_sizes[joined] = coalition_sizes[coalition] + 1
                player_count += 1

        for row in range(len(leaves)):
            for leaf in range(leaf_count):
                expectations[leaf] = leaf_values[first_leaf + leaf] * (node_counts[leaf_count + leaf] > 0)
            _compute_expectations(expectations, fractions, depths[tree], leaves[row, tree])
            player = 0
            for feature in range(level_masks.shape[1]):
                level_mask = level_masks[tree, feature]
                if level_mask:
                    total = 0.0
                    for coalition in range(1 << player_count):
                        if (coalition >> player) & 1 == 0:
                            mask = coalition_masks[coalition]
                            gain = expectations[mask | level_mask] - expectations[mask]
                            total += shapley_weights[player_count, coalition_sizes[coalition]] * gain
                    values[row, feature] += total
                    player += 1
        first_leaf += leaf_count


@compile_helper
def _compute_expectations(expectations: np.ndarray, fractions: np.ndarray, depth: int, leaf: int) -> None:
    """Turn the leaf values in `expectations` into the expected value for each bit mask of known levels, in place.

    At a known level, the row takes the branch towards `leaf`. At any other, `fractions` of it takes the second branch.
    """
    for level in range(depth):
        stride, node_count = 1 << level, 1 << (depth - level - 1)
        takes_second = (leaf >> level) & 1
        for node in range(node_count):
            fraction = fractions[node_count + node]
            for index in range(2 * node * stride, (2 * node + 1) * stride):
                first, second = expectations[index], expectations[index + stride]
                expectations[index] = first + fraction * (second - first)
                expectations[index + stride] = first + takes_second * (second - first)
