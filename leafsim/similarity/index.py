"""An index of leaf indices for exact top-k search by branch and bound."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from leafsim.similarity import kernels
from leafsim.similarity.kernels import BLOCK_SIZE, MAX_BITMAP_BYTES, ROW_BITS, TREE_CHUNK_SIZE

_NO_ROW = -1
_NO_MATCH_KEY = np.iinfo(np.int64).min  # less than every real key
_QUERIES_PER_TASK = 64  # a smaller task would not cover the cost of dispatching it to a thread
_BLOCKS_PER_BATCH = 256
_MAX_COPY_BYTES = 100_000_000  # a larger leaf matrix is recomputed in batches instead of copied
_FAR_PIVOT_QUANTILE = 1 / 8  # a pivot at this similarity quantile is distant, but not an outlier


class Neighbours(NamedTuple):
    """Row indices and scores, each of shape (queries, k), best first. Ties go to the earlier training row."""

    indices: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class LeafIndex:
    """An index that finds the training rows that share the most leaves with a query.

    Similar rows are stored together in blocks. A bitmap of a block's leaves gives an upper bound on the score of every
    row in it, so a block whose bound is too low is never read.

    >>> index = LeafIndex.from_leaves(np.array([[0, 1], [2, 3], [0, 3]], np.uint8))
    >>> index.find_nearest(np.array([[0, 3]], np.uint8), k=2)
    Neighbours(indices=array([[2, 0]]), scores=array([[1. , 0.5]]))
    """

    blocks: np.ndarray  # (blocks, trees, BLOCK_SIZE): the leaf of the example in each slot
    rows: np.ndarray  # (blocks, BLOCK_SIZE): the training row in each slot, or _NO_ROW for padding
    leaf_bitmaps: np.ndarray  # (trees, at most MAX_BITMAP_BYTES, blocks): a bit per leaf present in a block

    def __post_init__(self) -> None:
        # Memory-mapped arrays are read-only. Matching that flag avoids compiling each kernel for two signatures.
        self.blocks.flags.writeable = False
        self.leaf_bitmaps.flags.writeable = False

    @classmethod
    def from_leaves(
        cls, leaves: np.ndarray, recompute_leaves: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> Self:
        """Return an index of `leaves`, which has shape (training rows, trees), as from `get_leaf_indices`.

        `recompute_leaves` returns the leaves of given rows. With it, a large matrix is never in memory twice.
        """
        leaves = np.ascontiguousarray(leaves)
        row_count, tree_count = leaves.shape
        block_count = ceil(row_count / BLOCK_SIZE)

        rows = np.full((block_count, BLOCK_SIZE), _NO_ROW, np.int32)
        rows.flat[:row_count] = _sort_by_bisection(leaves, np.arange(row_count))
        blocks = np.empty((block_count, tree_count, BLOCK_SIZE), leaves.dtype)
        get_leaves = recompute_leaves if recompute_leaves and leaves.nbytes > _MAX_COPY_BYTES else leaves.__getitem__
        del leaves
        for start in range(0, block_count, _BLOCKS_PER_BATCH):
            batch_rows = rows[start : start + _BLOCKS_PER_BATCH]
            batch_leaves = get_leaves(batch_rows.ravel()).reshape(len(batch_rows), BLOCK_SIZE, tree_count)
            blocks[start : start + _BLOCKS_PER_BATCH] = batch_leaves.transpose(0, 2, 1)
        bitmap_bytes = min(int(blocks.max()) // 8 + 1, MAX_BITMAP_BYTES)
        leaf_bitmaps = np.zeros((tree_count, bitmap_bytes, block_count), np.uint8)
        kernels.fill_leaf_bitmaps(blocks, leaf_bitmaps)
        return cls(blocks, rows, leaf_bitmaps)

    @property
    def tree_count(self) -> int:
        return self.blocks.shape[1]

    def find_nearest(self, leaves: np.ndarray, k: int, row_mask: np.ndarray | None = None) -> Neighbours:
        """Return the `k` nearest training rows in `row_mask` for each row of `leaves`, or all if there are fewer.

        Raises ValueError if `leaves` has the wrong number of trees.
        """
        rows, is_searchable = self.rows.copy(), self.rows != _NO_ROW
        if row_mask is not None:
            is_searchable &= row_mask.take(rows)
            rows |= -(~is_searchable).view(np.int8)  # sets all bits, which is _NO_ROW, faster than a masked assignment
        active_blocks = np.flatnonzero(is_searchable.any(axis=1))
        queries = self._cast_query(leaves)
        # Many rows of a large batch reach the same leaves in every tree, and need only one search.
        query_bytes = queries.view(np.dtype((np.void, queries.itemsize * self.tree_count))).ravel()
        _, first_positions, inverse = np.unique(query_bytes, return_index=True, return_inverse=True)
        queries = queries[first_positions]
        keys = np.full((len(queries), min(k, int(np.count_nonzero(is_searchable)))), _NO_MATCH_KEY)
        if not keys.size:
            return self._decode_keys(keys[inverse])

        def search_batch(start: int) -> None:
            batch = slice(start, start + _QUERIES_PER_TASK)
            self._search_top_k(rows, active_blocks, queries[batch], keys[batch])

        if len(queries) <= _QUERIES_PER_TASK:
            search_batch(0)
        else:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(search_batch, range(0, len(queries), _QUERIES_PER_TASK)))
        return self._decode_keys(keys[inverse])

    def compute_scores(self, leaves: np.ndarray) -> np.ndarray:
        """Return one example's score against every training row, in training order."""
        counts = np.empty(self.rows.shape, np.int32)
        chunk_counts = np.empty(BLOCK_SIZE, np.uint8)
        kernels.count_query_matches(self.blocks, self._cast_query(leaves), chunk_counts, counts)
        is_occupied = self.rows != _NO_ROW
        scores = np.empty(np.count_nonzero(is_occupied))
        scores[self.rows[is_occupied]] = counts[is_occupied] / self.tree_count
        return scores

    def _search_top_k(self, rows: np.ndarray, active_blocks: np.ndarray, queries: np.ndarray, keys: np.ndarray) -> None:
        """Allocate the kernel's scratch buffers, and fill `keys` with the best matches of `queries`."""
        kernels.search_top_k(
            self.blocks,
            self.leaf_bitmaps,
            rows,
            active_blocks,
            queries,
            keys,
            chunk_bounds=np.empty((ceil(self.tree_count / TREE_CHUNK_SIZE), len(rows)), np.uint8),
            bounds=np.empty(len(rows), np.int32),
            bucket_heads=np.empty(self.tree_count + 1, np.int64),
            next_blocks=np.empty(len(rows), np.int64),
            chunk_counts=np.empty(BLOCK_SIZE, np.uint8),
            counts=np.empty(BLOCK_SIZE, np.int32),
        )

    def _decode_keys(self, keys: np.ndarray) -> Neighbours:
        """Return the rows and scores packed in `keys` as (shared trees << ROW_BITS) - row, best first."""
        best_first = -np.sort(-keys, axis=1)
        rows = -best_first & (2**ROW_BITS - 1)
        shared_trees = (best_first + rows) >> ROW_BITS
        return Neighbours(rows, shared_trees / self.tree_count)

    def _cast_query(self, leaves: np.ndarray) -> np.ndarray:
        if leaves.shape[-1] != self.tree_count:
            raise ValueError(f"The stored leaves are for {self.tree_count} trees, not {leaves.shape[-1]}. Fit again.")
        # A leaf that no training row reached may overflow the stored dtype, and must not wrap into a false match.
        fits_dtype = leaves.max(initial=0) <= np.iinfo(self.blocks.dtype).max
        return np.ascontiguousarray(leaves, self.blocks.dtype if fits_dtype else np.uint32)


def _sort_by_bisection(leaves: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `rows` ordered by recursive bisection between two distant pivots, so that neighbours are similar."""
    if len(rows) <= BLOCK_SIZE:
        return rows

    def count_matches(pivot: int) -> np.ndarray:
        counts = np.empty(len(rows), np.int32)
        kernels.count_pivot_matches(leaves, rows, pivot, counts)
        return counts

    first_pivot_matches = count_matches(rows[len(rows) // 2])
    far_rank = int(len(rows) * _FAR_PIVOT_QUANTILE)
    second_pivot_matches = count_matches(rows[np.argpartition(first_pivot_matches, far_rank)[far_rank]])
    ordered = rows[np.argsort(first_pivot_matches - second_pivot_matches, kind="stable")]
    split_position = ceil(len(rows) / 2 / BLOCK_SIZE) * BLOCK_SIZE  # in whole blocks
    return np.concatenate(
        [_sort_by_bisection(leaves, ordered[:split_position]), _sort_by_bisection(leaves, ordered[split_position:])]
    )
