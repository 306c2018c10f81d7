"""TreeSHAP for oblivious trees, against CatBoost's own."""

import numpy as np
import pytest
from catboost import CatBoost, Pool

from leafsim.pricing.model.boosting import TreeEnsemble, build_catboost_params
from leafsim.pricing.model.tree_shap import TreeExplainer


@pytest.mark.parametrize(("row_count", "depth", "value_count"), [(300, 7, 50), (40, 5, 3), (30, 6, 2)])
@pytest.mark.parametrize("explained_count", [1, 20])
def test_tree_explainer_matches_catboost(row_count, depth, value_count, explained_count):
    """Few rows give empty leaves, and few distinct values give trees that are shallower than `depth`."""
    rng = np.random.default_rng(0)
    features = rng.integers(0, value_count, (row_count + explained_count, 4)).astype(np.float32)
    training, explained = np.split(features, [row_count])
    params = {"iterations": 20, "depth": depth, "monotone_constraints": [-1, 0, 0, 0], "model_shrink_rate": 0}
    model = CatBoost(build_catboost_params(row_count) | params)
    model.fit(training, training[:, 1] * training[:, 2] - training[:, 0] + rng.normal(size=row_count))
    split_features = [[feature for feature, _ in splits] for splits in TreeEnsemble([], model).extract_splits()]
    actual = TreeExplainer(model, split_features, 4).compute_shapley_values(model.calc_leaf_indexes(explained))
    np.testing.assert_allclose(actual, model.get_feature_importance(Pool(explained), "ShapValues")[:, :-1], atol=1e-8)
