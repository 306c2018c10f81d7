"""Training data, models and the brute-force oracle for the similarity tests."""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.metrics import pairwise_distances
from xgboost import XGBClassifier, XGBRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(900, 5)), columns=["a", "b", "c", "two words", "e"])
Y = X.a * X.b + X.c + RNG.normal(size=900) / 5
CLASSES = pd.qcut(Y, 3, labels=False)
CATBOOST_OPTIONS = {"verbose": False, "allow_writing_files": False}
MODELS = {
    "catboost": (CatBoostRegressor(iterations=30, **CATBOOST_OPTIONS), Y),
    "deep catboost": (CatBoostRegressor(iterations=5, depth=10, **CATBOOST_OPTIONS), Y),
    "catboost classes": (CatBoostClassifier(iterations=30, **CATBOOST_OPTIONS), CLASSES),
    "xgboost": (XGBRegressor(n_estimators=30, n_jobs=1), Y),
    "xgboost classes": (XGBClassifier(n_estimators=10, n_jobs=1), CLASSES),
    "lightgbm": (LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1), Y),
    "lightgbm classes": (LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), CLASSES),
    "forest": (ensemble.RandomForestRegressor(20, random_state=0), Y),
    "forest classes": (ensemble.ExtraTreesClassifier(20, random_state=0), CLASSES),
    "gradient boosting": (ensemble.GradientBoostingRegressor(n_estimators=20), Y),
}
X_REVERSED = X.iloc[:, ::-1]


def assert_matches_brute_force(neighbours, query_leaves, training_leaves, k):
    scores = 1 - pairwise_distances(query_leaves, training_leaves, metric="hamming")
    expected_indices = np.argsort(-scores.round(9), axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(neighbours.indices, expected_indices)
    np.testing.assert_allclose(neighbours.scores, np.take_along_axis(scores, expected_indices, 1), atol=1e-12)
