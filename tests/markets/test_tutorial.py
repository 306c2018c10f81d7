"""Test that the tutorial data agrees with the model."""

import re

import numpy as np
import pytest

from leafsim.markets.tutorial import TutorialData
from leafsim.presentation.tutorial_charts import compute_leaf_contributions


def test_tutorial_data_matches_model(dealer_market):
    tutorial_data = TutorialData.from_market(dealer_market)
    tree_splits, example_tree, pair = (
        tutorial_data.tree_splits,
        tutorial_data.example_tree,
        tutorial_data.neighbours["A looser match"].leaf_comparison,
    )
    assert compute_leaf_contributions(example_tree, []).sum() == round(example_tree.model.tree_.value[0].item())
    texts = " ".join(split.text for tree in tree_splits for split in tree)
    assert not re.search(r"\b(100|0)%|-\d", texts)
    assert [
        all(len(set(pair.evaluate_split(split))) == 1 for split in tree) for tree in tree_splits
    ] == pair.same_leaf.tolist()
    np.testing.assert_allclose(
        example_tree.compute_marginal_contributions().mean(), example_tree.compute_tree_shap(), atol=1e-6
    )
    assert example_tree.compute_expected_price(example_tree.feature_names) == pytest.approx(
        example_tree.model.predict([example_tree.feature_values])[0]
    )
