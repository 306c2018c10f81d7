"""Exactness and memory use of the leaf index."""

import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leafsim.similarity import LeafIndex
from tests.similarity.helpers import assert_matches_brute_force


@given(
    st.integers(0, 999),
    st.integers(1, 700),
    st.sampled_from([1, 7, 300]),
    st.sampled_from([2, 5, 600]),
    st.integers(1, 60),
)
def test_find_nearest_is_exact_and_breaks_ties_by_row(seed, row_count, tree_count, leaf_count, k):
    rng = np.random.default_rng(seed)
    clusters = rng.integers(0, leaf_count, (6, tree_count))[rng.integers(0, 6, row_count + 3)]
    leaves = np.where(rng.random(clusters.shape) < 0.1, rng.integers(0, leaf_count, clusters.shape), clusters)
    leaves = leaves.astype(np.min_scalar_type(leaf_count))
    index = LeafIndex.from_leaves(leaves[3:])
    assert_matches_brute_force(index.find_nearest(leaves[:3], k), leaves[:3], leaves[3:], k)
    np.testing.assert_allclose(index.compute_scores(leaves[0]), (leaves[3:] == leaves[0]).mean(axis=1))
    row_mask = rng.random(row_count) < 0.3
    expected = [row for row in index.find_nearest(leaves[:1], row_count).indices[0] if row_mask[row]][:k]
    assert index.find_nearest(leaves[:1], k, row_mask).indices[0].tolist() == expected


def test_find_nearest_does_not_wrap_overflowing_leaf():
    index = LeafIndex.from_leaves(np.array([[4, 1]], np.uint8))
    assert index.find_nearest(np.array([[260, 1]], np.uint16), 1).scores.tolist() == [[0.5]]


def test_find_nearest_allocates_no_full_score_matrix():
    leaves = np.random.default_rng(0).integers(0, 64, (20_000, 20)).astype(np.uint8)
    index = LeafIndex.from_leaves(leaves)
    index.find_nearest(leaves[:1], 10)
    tracemalloc.start()
    index.find_nearest(leaves[:2_000], 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000 * 20_000 / 10
    assert index.blocks.itemsize == 1


def test_from_leaves_with_recomputation_builds_same_index(monkeypatch):
    leaves = np.random.default_rng(0).integers(0, 9, (700, 70), np.uint8)
    expected = LeafIndex.from_leaves(leaves)
    monkeypatch.setattr("leafsim.similarity.index._MAX_COPY_BYTES", 0)
    monkeypatch.setattr("leafsim.similarity.index._BLOCKS_PER_BATCH", 2)
    recomputed = LeafIndex.from_leaves(leaves.copy(), lambda rows: leaves[rows])
    assert all(
        np.array_equal(getattr(expected, name), getattr(recomputed, name))
        for name in ("blocks", "rows", "leaf_bitmaps")
    )
