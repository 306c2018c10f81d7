"""Charts and tables for the "How it works" page."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from leafsim.presentation import palette
from leafsim.presentation.chart_base import Chart, build_plotly_chart
from leafsim.pricing.explain.tutorial import ExampleTree, LeafComparison, TreeSplit
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_label

_TREES_PER_ROW = 25


def build_leaf_match_chart(comparison: LeafComparison, selected_tree: int) -> Chart:
    """Return a grid with one marker per tree that shows whether the two vehicles share a leaf."""
    rows, columns = np.divmod(np.arange(len(comparison.same_leaf)), _TREES_PER_ROW)
    marker = {
        "size": 10,
        "symbol": np.where(comparison.same_leaf, "square", "x"),
        "color": np.where(comparison.same_leaf, palette.BLUE, palette.RED),
    }
    hover = [
        f"Tree {number}: {'same leaf' if is_same else 'different leaves'}"
        for number, is_same in enumerate(comparison.same_leaf, 1)
    ]
    highlight = {"size": 18, "symbol": "square-open", "color": palette.AMBER, "line": {"width": 3}}
    traces: list[dict[str, Any]] = [
        {"x": columns, "y": rows, "mode": "markers", "marker": marker, "hovertext": hover, "hoverinfo": "text"},
        {
            "x": [columns[selected_tree]],
            "y": [rows[selected_tree]],
            "mode": "markers",
            "marker": highlight,
            "hoverinfo": "skip",
        },
    ]
    figure = build_plotly_chart(
        traces, 50 + 15 * int(rows[-1]), xaxis={"visible": False}, yaxis={"visible": False, "range": [rows[-1] + 1, -1]}
    )
    same_leaf = comparison.same_leaf
    title = f"Similarity {same_leaf.mean():.0%}: the same leaf in {same_leaf.sum()} of {len(same_leaf)} trees"
    return Chart(
        title,
        figure,
        f"One mark for each tree. {title}.",
        "Each mark is a tree: a square for the same leaf, a cross for different ones.",
    )


def compute_leaf_contributions(example: ExampleTree, known_features: Collection[str]) -> np.ndarray:
    """Return each node's contribution to the price, 0 for a split. Cumulative rounding preserves the total."""
    exact = np.where(
        example.is_leaf, example.compute_node_weights(known_features) * example.model.tree_.value.ravel(), 0
    )
    return np.diff(np.round(np.cumsum(exact)), prepend=0)


def build_toy_tree_chart(example: ExampleTree, known_features: Collection[str], basis: PriceBasis) -> Chart:
    """Return a diagram of the tree, laid out from left to right to fit a phone."""
    tree, weights, amounts = (
        example.model.tree_,
        example.compute_node_weights(known_features),
        compute_leaf_contributions(example, known_features),
    )
    depths = tree.compute_node_depths()
    heights = np.cumsum(example.is_leaf).astype(float)
    branches: list[dict[str, Any]] = []
    annotations = []
    for node in reversed(range(tree.node_count)):  # children first: a parent's height is the mean of theirs
        if example.is_leaf[node]:
            text = f"Average {basis.format_money(tree.value[node].item())}<br>adds {basis.format_money(amounts[node])}"
        else:
            text = example.format_split(node).replace(" over", "<br>over")
            children = [tree.children_left[node], tree.children_right[node]]
            heights[node] = heights[children].mean()
            for child in children:
                line = {"color": palette.BLUE if weights[child] else palette.GREY, "width": 1 + 9 * weights[child]}
                endpoints = {"x": depths[[node, child]], "y": heights[[node, child]]}
                branches.append(endpoints | {"mode": "lines", "line": line, "hoverinfo": "skip"})
        annotations.append(
            {
                "x": depths[node],
                "y": heights[node],
                "text": text,
                "showarrow": False,
                "borderpad": 3,
                "bgcolor": palette.blend_with_background(palette.BLUE if weights[node] else palette.GREY, 0.25),
                "font": {"color": palette.TEXT_COLOUR, "size": 12},
            }
        )
    figure = build_plotly_chart(
        branches,
        380,
        annotations=annotations,
        xaxis={"visible": False, "range": [0.5, depths.max() + 0.6]},
        yaxis={"visible": False, "range": [0.4, example.is_leaf.sum() + 0.6]},
    )
    title = f"This tree predicts {basis.format_money(amounts.sum())}"
    caption = "Yes goes up and no goes down. The thicker the branch, the more its leaf counts."
    return Chart(title, figure, f"A tree of three levels. {title}.", caption)


def build_split_outcomes_table(comparison: LeafComparison, splits: list[TreeSplit]) -> pd.DataFrame:
    """Return the outcome of each of `splits` for both vehicles."""
    rows = []
    for split in splits:
        first, second = ("Yes" if outcome else "No" for outcome in comparison.evaluate_split(split))
        rows.append([split.text, first, second if first == second else f"{second} (differs)"])
    return pd.DataFrame(rows, columns=["The tree asks", "Car A", "Car B"])


def build_shapley_permutations_table(example: ExampleTree, basis: PriceBasis) -> pd.DataFrame:
    """Return the marginal contributions for each feature permutation, their mean, and the TreeSHAP values."""
    contributions = example.compute_marginal_contributions()
    contributions.loc["Average: the SHAP value"] = contributions.mean()
    contributions.loc["Check: the SHAP library"] = example.compute_tree_shap()
    return contributions.map(basis.format_money, signed=True).rename(columns=format_label).reset_index(names="Order")
