"""Leaf indices and column alignment for each model library."""

import numpy as np
import pytest
import xgboost
from catboost import CatBoostRegressor, Pool
from lightgbm import LGBMRegressor
from sklearn.base import clone
from xgboost import XGBRegressor

from leafsim import LeafSim
from leafsim.similarity import get_leaf_indices
from tests.similarity.helpers import CATBOOST_OPTIONS, MODELS, X_REVERSED, X, Y, assert_matches_brute_force


def test_catboost_categorical_features():
    categorical_frame = X.assign(f=np.random.default_rng(1).choice(list("xyz"), len(X)))
    model = CatBoostRegressor(iterations=20, cat_features=["f"], **CATBOOST_OPTIONS).fit(
        categorical_frame, Y + (categorical_frame.f == "x")
    )
    leaves = model.calc_leaf_indexes(categorical_frame)
    assert_matches_brute_force(
        LeafSim(model).fit(categorical_frame).most_similar(categorical_frame[:5]), leaves[:5], leaves, 10
    )


def test_catboost_text_features_and_pools():
    rng = np.random.default_rng(2)
    adverts = X.assign(
        words=rng.choice(["red fast car", "slow blue van", "red van"], len(X)),
        kind=rng.choice(list("xyz"), len(X)),
        picture=list(rng.normal(size=(len(X), 3))),
    )
    feature_types = {"text_features": ["words"], "cat_features": ["kind"], "embedding_features": ["picture"]}
    pool = Pool(adverts, Y + 3 * adverts.words.str.contains("red"), **feature_types)
    model = CatBoostRegressor(iterations=10, **CATBOOST_OPTIONS).fit(pool)
    leaves = model.calc_leaf_indexes(pool)
    assert_matches_brute_force(LeafSim(model).fit(pool).most_similar(adverts.iloc[:5, ::-1]), leaves[:5], leaves, 10)
    assert_matches_brute_force(
        LeafSim(model).fit(adverts).most_similar(Pool(adverts[:5], **feature_types)), leaves[:5], leaves, 10
    )


@pytest.mark.filterwarnings("error:X has feature names")
@pytest.mark.parametrize("family", ["catboost", "xgboost", "lightgbm", "forest", "gradient boosting"])
def test_estimator_columns_align_by_name(family):
    model = clone(MODELS[family][0]).fit(X, Y)
    expected = LeafSim(model).fit(X).most_similar(X[:50])
    np.testing.assert_equal(LeafSim(model).fit(X).most_similar(X_REVERSED[:50].assign(extra=1)), expected)
    np.testing.assert_equal(LeafSim(model).fit(X_REVERSED).most_similar(X[:50]), expected)
    with pytest.raises(ValueError, match=r"\['b'\]"):
        LeafSim(model).fit(X.rename(columns={"b": "other"}))


def test_raw_booster_columns_align_by_name():
    for booster in (LGBMRegressor(verbose=-1).fit(X, Y).booster_, XGBRegressor(n_jobs=1).fit(X, Y).get_booster()):
        np.testing.assert_array_equal(get_leaf_indices(booster, X_REVERSED), get_leaf_indices(booster, X))


def test_xgboost_booster_stops_at_best_iteration():
    training_matrix, validation_matrix = xgboost.DMatrix(X[:800], Y[:800]), xgboost.DMatrix(X[800:], Y[800:])
    early_stopping = {"evals": [(validation_matrix, "check")], "early_stopping_rounds": 5, "verbose_eval": False}
    booster = xgboost.train({"eta": 0.9, "nthread": 1}, training_matrix, 200, **early_stopping)
    tree_count = booster.best_iteration + 1
    assert tree_count < booster.num_boosted_rounds()
    training_leaves, query_leaves = (
        booster.predict(rows, pred_leaf=True)[:, :tree_count] for rows in (training_matrix, validation_matrix)
    )
    assert_matches_brute_force(LeafSim(booster).fit(X[:800]).most_similar(X[800:]), query_leaves, training_leaves, 10)
    assert_matches_brute_force(
        LeafSim(booster).fit(training_matrix).most_similar(validation_matrix), query_leaves, training_leaves, 10
    )
