"""The numba kernels of `LeafIndex`, which documents the layout of `blocks`, `rows` and `leaf_bitmaps`.

Kernels start no threads and release the GIL, so any thread may call them. Compilation delays the first start, so it is
minimized: kernels fill caller-allocated arrays and call no NumPy function, no C wrapper is generated, and helpers have
no Python wrapper.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

BLOCK_SIZE = 128  # examples per block; smaller blocks prune better, but their bounds cost more to compute
MAX_BITMAP_BYTES = 32  # a bit for each of 256 leaves; higher leaves share bits, which only loosens the bound
ROW_BITS = 32  # a match's key is (shared trees << ROW_BITS) - row, so more trees win, then the earlier row
TREE_CHUNK_SIZE = 64  # trees per chunk; chunk counters are uint8, which gives the most SIMD lanes
_NO_BLOCK = -1

type JitFunction = Callable[..., Any]
_KERNEL_JIT_OPTIONS: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
_HELPER_JIT_OPTIONS: dict[str, Any] = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}


def compile_kernel(function: JitFunction) -> JitFunction:
    """Return `function` compiled for calls from Python, cached on disk if a cache directory is writable."""
    try:
        return njit(function, cache=True, **_KERNEL_JIT_OPTIONS)
    except RuntimeError:  # no cache directory is writable, as in a read-only container
        return njit(function, **_KERNEL_JIT_OPTIONS)


def compile_helper(function: JitFunction) -> JitFunction:
    """Return `function` compiled for calls from kernels only."""
    return njit(function, **_HELPER_JIT_OPTIONS)


@compile_kernel
def count_pivot_matches(leaves: np.ndarray, rows: np.ndarray, pivot: int, counts: np.ndarray) -> None:
    """Fill `counts` with the number of trees in which each of `rows` has the same leaf as the row `pivot`."""
    for position in range(len(rows)):
        row = rows[position]
        match_count = np.int32(0)
        for tree in range(leaves.shape[1]):
            # Cast to int32, which gives more SIMD lanes than numba's default of int64.
            match_count = np.int32(match_count + np.int32(leaves[row, tree] == leaves[pivot, tree]))
        counts[position] = match_count


@compile_kernel
def fill_leaf_bitmaps(blocks: np.ndarray, leaf_bitmaps: np.ndarray) -> None:
    """Set the bit in `leaf_bitmaps` of each leaf that occurs in each block."""
    for block in range(blocks.shape[0]):
        for tree in range(blocks.shape[1]):
            for slot in range(BLOCK_SIZE):
                leaf = blocks[block, tree, slot]
                leaf_bitmaps[tree, leaf // 8 % MAX_BITMAP_BYTES, block] |= 1 << (leaf % 8)


@compile_kernel
def count_query_matches(blocks: np.ndarray, query: np.ndarray, chunk_counts: np.ndarray, counts: np.ndarray) -> None:
    """Fill `counts` (blocks, BLOCK_SIZE) with the number of leaves that each stored example shares with `query`."""
    for block in range(len(blocks)):
        for slot in range(BLOCK_SIZE):
            counts[block, slot] = 0
        for start in range(0, len(query), TREE_CHUNK_SIZE):
            _count_chunk_matches(blocks[block], query, start, chunk_counts, counts[block])


@compile_kernel
def search_top_k(
    blocks: np.ndarray,
    leaf_bitmaps: np.ndarray,
    rows: np.ndarray,
    active_blocks: np.ndarray,
    queries: np.ndarray,
    heaps: np.ndarray,
    chunk_bounds: np.ndarray,
    bounds: np.ndarray,
    bucket_heads: np.ndarray,
    next_blocks: np.ndarray,
    chunk_counts: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill each row of `heaps` with the keys of that query's best matches, as a min-heap.

    Only `active_blocks` are searched, and slots with a negative row are skipped. The arrays after `heaps` are scratch
    buffers.
    """
    for query_index in range(len(queries)):
        query, heap = queries[query_index], heaps[query_index]
        _compute_upper_bounds(leaf_bitmaps, query, chunk_bounds, bounds)

        # Bucket sort the blocks by bound, into linked lists from `bucket_heads` through `next_blocks`.
        for bound in range(len(bucket_heads)):
            bucket_heads[bound] = _NO_BLOCK
        for position in range(len(active_blocks)):
            block = active_blocks[position]
            next_blocks[block] = bucket_heads[bounds[block]]
            bucket_heads[bounds[block]] = block

        # Visit blocks in descending order of bound, until no bound exceeds the heap's minimum.
        bound = len(query)
        while bound >= 0 and (bound << ROW_BITS) > heap[0]:
            block = bucket_heads[bound]
            if block == _NO_BLOCK:
                bound -= 1
                continue
            bucket_heads[bound] = next_blocks[block]

            # Exit early once the remaining chunks cannot raise the block's best count above the heap's minimum.
            for slot in range(BLOCK_SIZE):
                counts[slot] = 0
            remaining_bound, refined_bound = bound, bound
            for chunk in range(len(chunk_bounds)):
                max_count = _count_chunk_matches(blocks[block], query, chunk * TREE_CHUNK_SIZE, chunk_counts, counts)
                remaining_bound -= chunk_bounds[chunk, block]
                refined_bound = max_count + remaining_bound
                if (refined_bound << ROW_BITS) <= heap[0]:
                    break
            if (refined_bound << ROW_BITS) <= heap[0]:
                continue

            for slot in range(BLOCK_SIZE):
                row = rows[block, slot]
                key = (counts[slot] << ROW_BITS) - row
                if key > heap[0] and row >= 0:
                    _replace_heap_minimum(heap, key)


@compile_helper
def _compute_upper_bounds(
    leaf_bitmaps: np.ndarray, query: np.ndarray, chunk_bounds: np.ndarray, bounds: np.ndarray
) -> None:
    """Count the trees in which each block contains the query's leaf: an upper bound for every example in it.

    Fills `chunk_bounds` (chunks, blocks) with the count for each chunk of trees, and `bounds` with their sum.
    """
    for block in range(len(bounds)):
        bounds[block] = 0
    for chunk in range(len(chunk_bounds)):
        chunk_bound = chunk_bounds[chunk]
        for block in range(len(chunk_bound)):
            chunk_bound[block] = 0
        for tree in range(chunk * TREE_CHUNK_SIZE, min((chunk + 1) * TREE_CHUNK_SIZE, len(query))):
            leaf = query[tree]
            byte = leaf // 8 % MAX_BITMAP_BYTES
            if byte >= leaf_bitmaps.shape[1]:  # a higher leaf than any that is stored
                continue
            bits = leaf_bitmaps[tree, byte]
            bit = np.uint8(1 << (leaf % 8))
            for block in range(len(chunk_bound)):
                chunk_bound[block] += np.uint8(np.uint8(bits[block] & bit) != 0)
        for block in range(len(bounds)):
            bounds[block] += chunk_bound[block]


@compile_helper
def _count_chunk_matches(
    block: np.ndarray, query: np.ndarray, start: int, chunk_counts: np.ndarray, counts: np.ndarray
) -> int:
    """Add the matches in the chunk of trees from `start` to `counts`, and return the maximum count."""
    for slot in range(BLOCK_SIZE):
        chunk_counts[slot] = 0
    for tree in range(start, min(start + TREE_CHUNK_SIZE, len(query))):
        leaf, stored_leaves = query[tree], block[tree]
        for slot in range(BLOCK_SIZE):
            chunk_counts[slot] += np.uint8(stored_leaves[slot] == leaf)
    max_count = np.int32(0)
    for slot in range(len(counts)):
        count = np.int32(counts[slot] + chunk_counts[slot])
        counts[slot] = count
        max_count = max(max_count, count)
    return int(max_count)


@compile_helper
def _replace_heap_minimum(heap: np.ndarray, key: int) -> None:
    """Replace the root of the min-heap `heap` with `key`, and sift it down."""
    parent, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = key
