"""Sparse ridge regression, made robust to outliers by iteratively reweighted least squares (IRLS) on Huber loss."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

# in median absolute residuals; beyond it, a row's weight is inversely proportional to its residual
_HUBER_THRESHOLD = 2.5
# In a small sample an outlier masks itself by shifting its group's coefficient, so IRLS needs more iterations.
_SMALL_SAMPLE_ROWS = 2_000
_SMALL_SAMPLE_IRLS_ITERATIONS = 3
_CG_RELATIVE_TOLERANCE = 1e-3  # relative to the residual of the initial coefficients
_MAX_CG_ITERATIONS = 300
_EPSILON = 1e-9  # prevents division by zero when the fit is exact


class DesignBlock(NamedTuple):
    """One term's columns of the design matrix: one per group, holding `covariate` in that group's rows."""

    group_indices: np.ndarray
    group_count: int
    covariate: np.ndarray
    penalty: float


def fit_huber_ridge(
    blocks: list[DesignBlock], target: np.ndarray, weights: np.ndarray | None = None
) -> list[np.ndarray]:
    """Fit `target` with a direct solver and optional row `weights`, and return each block's coefficients by group."""
    weights = np.ones(len(target)) if weights is None else weights
    block_sizes = [block.group_count for block in blocks]
    block_offsets = np.cumsum([0, *block_sizes[:-1]])
    design = _build_design_matrix(blocks, block_offsets)
    penalties = np.repeat([float(block.penalty) for block in blocks], block_sizes)

    coefficients = solve_ridge_direct(design, target, penalties, weights)
    iteration_count = _SMALL_SAMPLE_IRLS_ITERATIONS if len(target) < _SMALL_SAMPLE_ROWS else 1
    for _ in range(iteration_count):
        coefficients = solve_ridge_direct(
            design, target, penalties, weights * _compute_huber_weights(target - design @ coefficients)
        )
    return np.split(coefficients, block_offsets[1:])


def fit_huber_ridge_cg(
    design: sparse.csr_array, target: np.ndarray, penalties: np.ndarray, initial_coefficients: np.ndarray
) -> np.ndarray:
    """Fit `target` by conjugate gradients from `initial_coefficients`, and return the coefficients.

    Use this for columns that do not nest, on which a direct factorization suffers fill-in.
    """
    coefficients = _solve_ridge_cg(design, target, penalties, np.ones(len(target)), initial_coefficients)
    return _solve_ridge_cg(
        design, target, penalties, _compute_huber_weights(target - design @ coefficients), coefficients
    )


def solve_ridge_direct(
    design: sparse.csr_array, target: np.ndarray, penalties: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the coefficients b that minimise sum(weights * (target - design @ b)**2) + sum(penalties * b**2)."""
    weighted_transpose = (sparse.diags_array(weights) @ design).T.tocsr()
    normal_matrix = weighted_transpose @ design + sparse.diags_array(penalties)
    # Groups nest, so eliminating the sparsest columns first avoids fill-in, whatever the number of groups.
    order = np.argsort(np.diff(normal_matrix.indptr), kind="stable")
    # The normal matrix is positive definite, so it needs no pivoting, which would undo that ordering.
    # Its columns are too sparse to benefit from supernodes or panels.
    solver = splu(
        normal_matrix[order][:, order].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1
    )
    coefficients = np.empty(len(order))
    coefficients[order] = solver.solve((weighted_transpose @ target)[order])
    return coefficients


def _compute_huber_weights(residuals: np.ndarray) -> np.ndarray:
    """Return min(1, _HUBER_THRESHOLD * median(|residuals|) / |residuals|)."""
    absolute_errors = np.abs(residuals) + _EPSILON
    return np.minimum(1, _HUBER_THRESHOLD * np.median(absolute_errors) / absolute_errors)


def _solve_ridge_cg(
    design: sparse.csr_array,
    target: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    initial_coefficients: np.ndarray,
) -> np.ndarray:
    """Return the solution of the weighted normal equations, by conjugate gradients with a Jacobi preconditioner."""

    def apply_normal_matrix(coefficients: np.ndarray) -> np.ndarray:
        return (weights * (design @ coefficients)) @ design + penalties * coefficients

    normal_matrix = LinearOperator((len(penalties), len(penalties)), apply_normal_matrix, dtype=float)
    preconditioner = sparse.diags_array(1 / (weights @ design.power(2) + penalties))
    initial_residual = (weights * target) @ design - apply_normal_matrix(initial_coefficients)
    update, _ = cg(
        normal_matrix, initial_residual, M=preconditioner, rtol=_CG_RELATIVE_TOLERANCE, maxiter=_MAX_CG_ITERATIONS
    )
    return initial_coefficients + update


def _build_design_matrix(blocks: list[DesignBlock], block_offsets: np.ndarray) -> sparse.csr_array:
    """Return a sparse matrix with a row per vehicle and one entry per block, from the columns at `block_offsets`."""
    columns = np.column_stack(
        [(block.group_indices + offset).astype(np.int32) for block, offset in zip(blocks, block_offsets, strict=True)]
    )
    values = np.column_stack([block.covariate for block in blocks])
    row_offsets = np.arange(0, values.size + 1, len(blocks), dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), row_offsets))
