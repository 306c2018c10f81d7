"""Adapters that get leaf indices from CatBoost, LightGBM, XGBoost and scikit-learn models.

No model library is imported here: the caller that built the model has already imported it. Data frame columns are
reordered to match the model, because some libraries match columns by position.
"""

import sys
from typing import Any

import numpy as np

_MIN_MULTITHREADED_ROWS = 500  # below this, starting CatBoost's threads costs more than it saves
_MIN_DATAFRAME_ROWS = 10  # below this, CatBoost reads an array twice as fast as a data frame


_BATCH_SIZE = 10_000  # the libraries return 4 or 8 bytes per leaf, so downcast one batch at a time


def get_leaf_indices(model: Any, X: Any) -> np.ndarray:
    """Return leaf indices of shape (examples, trees), in the smallest unsigned dtype that holds them.

    `X` is an array, a list of rows, a data frame with its columns in any order, or the library's Pool or DMatrix.
    Raises TypeError for any other type, and ValueError if `X` is empty, is not two-dimensional or lacks a column.
    """
    if detect_library(X):
        return _cast_to_smallest_dtype(predict_raw_leaves(model, X), X.num_row())

    if isinstance(X, list):
        X = np.array(X, dtype=object if detect_library(model) == "catboost" else float)
    if not hasattr(X, "shape"):
        raise TypeError(f"X must be an array or a data frame, not {type(X).__name__}.")
    if len(X.shape) != 2 or X.shape[0] == 0:
        raise ValueError(f"X must have shape (examples, features) with at least one example, not {X.shape}.")
    if get_column_names(X):
        X = align_columns(X, get_feature_names(model))

    if X.shape[0] <= _BATCH_SIZE:
        return _cast_to_smallest_dtype(predict_raw_leaves(model, X), X.shape[0])
    row_indexer = getattr(X, "iloc", X)
    tree_count = get_leaf_indices(model, row_indexer[:1]).shape[1]
    leaves = np.empty((X.shape[0], tree_count), np.uint8)
    for start in range(0, X.shape[0], _BATCH_SIZE):
        batch = get_leaf_indices(model, row_indexer[start : start + _BATCH_SIZE])
        leaves = leaves.astype(np.promote_types(leaves.dtype, batch.dtype), copy=False)
        leaves[start : start + len(batch)] = batch
    return leaves


def get_column_names(X: Any) -> list[Any]:
    """Return the column names of a data frame, or an empty list for any other input."""
    return list(getattr(X, "columns", []))


def align_columns(X: Any, expected_columns: list[Any]) -> Any:
    """Return the `expected_columns` of `X` in that order, or `X` unchanged if either side has no names.

    Raises ValueError if a named column is missing.
    """
    columns = get_column_names(X)
    if not columns or not expected_columns or columns == expected_columns:
        return X

    by_normalized_name = {_normalize_column_name(name): name for name in columns}
    by_name = {str(name): name for name in columns}
    matched_columns = [
        by_name.get(str(name), by_normalized_name.get(_normalize_column_name(name))) for name in expected_columns
    ]
    missing = [name for name, column in zip(expected_columns, matched_columns, strict=True) if column is None]
    if not missing:
        return X[matched_columns]
    if _are_positional_names(columns) or _are_positional_names(expected_columns):
        return X
    raise ValueError(f"X lacks the columns {missing}. It needs all of {expected_columns}, in any order.")


def detect_library(instance: Any) -> str | None:
    """Return the library that defines a model, Pool or DMatrix; None for scikit-learn and anything else."""
    libraries = {ancestor.__module__.partition(".")[0] for ancestor in type(instance).__mro__}
    for name in ("catboost", "lightgbm", "xgboost"):
        if name in libraries:
            return name
    return None


def get_feature_names(model: Any) -> list[str]:
    """Return the model's training column names in order, or an empty list if it has none."""
    library = detect_library(model)
    if library == "catboost":
        return model.feature_names_ or []
    if library == "lightgbm":
        names = getattr(model, "booster_", model).feature_name()
        default_names = [f"Column_{position}" for position in range(len(names))]
        return [] if names == default_names else names
    if library == "xgboost" and not hasattr(model, "apply"):
        return model.feature_names or []
    return [str(name) for name in getattr(model, "feature_names_in_", [])]


def predict_raw_leaves(model: Any, X: Any) -> Any:
    """Return the library's leaf predictions: a row per example, in a library-specific shape and dtype.

    Raises TypeError if `model` cannot report leaves.
    """
    library = detect_library(model)
    if library == "catboost":
        return _predict_catboost_leaves(model, X)
    if library == "lightgbm":
        return model.predict(X, pred_leaf=True)
    if library == "xgboost" and not hasattr(model, "apply"):
        return _predict_xgboost_booster_leaves(model, X)
    if not hasattr(model, "apply"):
        raise TypeError(
            f"{type(model).__name__} does not report leaves. "
            "Pass a fitted CatBoost, XGBoost or LightGBM model, or a scikit-learn forest."
        )
    is_gradient_boosting = isinstance(getattr(model, "estimators_", None), np.ndarray)
    if is_gradient_boosting and hasattr(X, "columns"):
        X = np.asarray(X)  # its trees were fitted without feature names, and warn if given any
    return model.apply(X)


def _normalize_column_name(name: Any) -> str:
    return str(name).replace(" ", "_")  # as LightGBM stores a name


def _are_positional_names(names: list[Any]) -> bool:
    """Return whether `names` are 0, 1, 2..., the default column names of pandas and CatBoost."""
    return all(str(name) == str(position) for position, name in enumerate(names))


def _predict_catboost_leaves(model: Any, X: Any) -> np.ndarray:
    thread_count = 1 if X.shape[0] < _MIN_MULTITHREADED_ROWS else -1
    if hasattr(X, "columns") and X.shape[0] < _MIN_DATAFRAME_ROWS:
        X = X.to_numpy(object)  # its columns are already in the model's order
    if detect_library(X) != "catboost":
        X = sys.modules["catboost"].Pool(
            X,
            cat_features=model.get_cat_feature_indices(),
            text_features=model.get_text_feature_indices(),
            embedding_features=model.get_embedding_feature_indices(),
            thread_count=thread_count,
        )
    return model.calc_leaf_indexes(X, thread_count=thread_count)


def _predict_xgboost_booster_leaves(booster: Any, X: Any) -> np.ndarray:
    if detect_library(X) != "xgboost":
        X = sys.modules["xgboost"].DMatrix(X, enable_categorical=True)
    # After early stopping, a booster still holds the trees that came after its best round.
    last_round = getattr(booster, "best_iteration", booster.num_boosted_rounds() - 1)
    return booster.predict(X, pred_leaf=True, iteration_range=(0, last_round + 1))


def _cast_to_smallest_dtype(raw_leaves: Any, row_count: int) -> np.ndarray:
    leaves = np.asarray(raw_leaves).reshape(row_count, -1)  # a multiclass model may have a tree per class
    return leaves.astype(np.min_scalar_type(int(leaves.max())))
