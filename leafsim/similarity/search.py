"""The public LeafSim estimator: fit it to the training rows, then query for the most similar."""

from typing import Any, Self

from leafsim.similarity.adapters import align_columns, get_column_names, get_feature_names, get_leaf_indices
from leafsim.similarity.index import LeafIndex, Neighbours


class LeafSim:
    """Explain a tree ensemble's predictions with its training examples.

    The score of two examples is the share of trees in which they reach the same leaf.

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X, y = [[1], [2], [8], [9]], [0, 0, 1, 1]
    >>> LeafSim(DecisionTreeRegressor().fit(X, y)).fit(X).most_similar([[7]], k=3)
    Neighbours(indices=array([[2, 3, 0]]), scores=array([[1., 1., 0.]]))
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self._index: LeafIndex | None = None
        self._columns: list[Any] = []

    def fit(self, X: Any) -> Self:
        """Index the leaves that the rows of `X` reach, and return self."""
        self._index = LeafIndex.from_leaves(get_leaf_indices(self.model, X))
        # Saved because a model fitted to an unnamed array cannot align data frame columns itself.
        self._columns = get_column_names(align_columns(X, get_feature_names(self.model)))
        return self

    def most_similar(self, X_new: Any, k: int = 10) -> Neighbours:
        """Return the positions in `X` and the scores of the `k` rows most similar to each row of `X_new`.

        Returns all of `X` if it has fewer than `k` rows. Raises ValueError before `fit`, or if `k` is less than 1.
        """
        if self._index is None:
            raise ValueError("No rows are stored yet. Call fit(X) with the training rows first.")
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        leaves = get_leaf_indices(self.model, align_columns(X_new, self._columns))
        return self._index.find_nearest(leaves, k)
