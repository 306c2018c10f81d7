"""The public LeafSim estimator."""

import doctest
import subprocess
import sys

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from leafsim import LeafSim, similarity
from tests.similarity.helpers import MODELS, X_REVERSED, X, Y, assert_matches_brute_force


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("family", MODELS)
def test_most_similar_matches_hamming_distance(family):
    model, target = MODELS[family]
    model.fit(X[:800], target[:800])
    if "lightgbm" in family:
        leaves = model.predict(X, pred_leaf=True)
    else:
        leaves = model.calc_leaf_indexes(X) if "catboost" in family else model.apply(X)
    assert_matches_brute_force(LeafSim(model).fit(X[:800]).most_similar(X[800:], k=12), leaves[800:], leaves[:800], 12)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("family", ["catboost", "xgboost", "lightgbm", "forest", "gradient boosting"])
def test_most_similar_aligns_to_fit_columns_for_unnamed_model(family):
    model = clone(MODELS[family][0]).fit(X.to_numpy(), Y)
    expected = LeafSim(model).fit(X.to_numpy()).most_similar(X.to_numpy()[:50])
    np.testing.assert_equal(LeafSim(model).fit(X).most_similar(X_REVERSED[:50]), expected)


def test_leafsim_rejects_invalid_use():
    forest = ensemble.RandomForestRegressor(2).fit(X, Y)
    with pytest.raises(ValueError, match=r"fit\(X\)"):
        LeafSim(forest).most_similar(X)
    with pytest.raises(ValueError, match=r"^k\b.*\b0\b"):
        LeafSim(forest).fit(X).most_similar(X, k=0)
    with pytest.raises(TypeError, match="LinearRegression"):
        LeafSim(LinearRegression().fit(X, Y)).fit(X)


def test_leafsim_import_loads_no_model_library():
    script = "import sys; from leafsim import LeafSim; print({'xgboost', 'lightgbm', 'catboost'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("module", [similarity.index, similarity.search])
def test_doctests_pass(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed
