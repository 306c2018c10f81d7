"""Ridge regression on named blocks of coefficients, each with its own Gaussian prior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from leafsim.pricing.model.ridge import solve_ridge_direct


@dataclass(frozen=True)
class DesignBlock:
    """Columns of a design matrix: one for each combination of `groups` and `columns`."""

    groups: pd.Index
    columns: pd.Index
    matrix: sparse.csr_array  # already multiplied by `prior_std`, so that every block has a unit penalty
    prior_std: float


@dataclass(frozen=True)
class RidgeSolution:
    """The posterior mean of each block's coefficients, with one row per group, and the fitted values."""

    coefficients: dict[str, pd.DataFrame]
    fitted_values: np.ndarray

    def predict(self, blocks: dict[str, DesignBlock]) -> np.ndarray:
        """Return the contribution of `blocks`, a subset of those fitted, to `fitted_values`."""
        scaled = [self.coefficients[name].to_numpy().ravel() / block.prior_std for name, block in blocks.items()]
        return _stack_blocks(blocks) @ np.concatenate(scaled)


def build_design_block(groups: pd.Series, prior_std: float, covariates: pd.DataFrame | ArrayLike = 1.0) -> DesignBlock:
    """Return a block with one coefficient per group and covariate. A row whose group is missing is all zeros."""
    if not isinstance(covariates, pd.DataFrame):
        covariates = pd.DataFrame({"value": covariates}, index=groups.index)
    codes, names = pd.factorize(groups, sort=True)
    values = covariates.to_numpy(dtype=float)
    rows, columns = np.nonzero((values != 0) & (codes >= 0)[:, None])
    coordinates = rows.astype("i4"), (codes[rows] * values.shape[1] + columns).astype("i4")
    shape = (len(groups), len(names) * values.shape[1])
    matrix = sparse.csr_array((values[rows, columns] * prior_std, coordinates), shape=shape)
    return DesignBlock(names, covariates.columns, matrix, prior_std)


def solve_ridge(blocks: dict[str, DesignBlock], target: np.ndarray, noise_std: np.ndarray) -> RidgeSolution:
    """Return the posterior mean, given the standard deviation of each row of `target`."""
    design = _stack_blocks(blocks)
    scaled = solve_ridge_direct(design, target, np.ones(design.shape[1]), 1 / noise_std**2)
    return RidgeSolution(_split_coefficients(blocks, scaled), design @ scaled)


class ReweightedRidge:
    """Solves one design repeatedly with similar weights, by warm-started conjugate gradients.

    The normal matrix is factorized once, for the initial `noise_std`, and then serves as the preconditioner.
    """

    def __init__(self, blocks: dict[str, DesignBlock], noise_std: np.ndarray) -> None:
        self._blocks = blocks
        design = _stack_blocks(blocks)
        normal_matrix = (sparse.diags_array(noise_std**-2) @ design).T.tocsr() @ design
        normal_matrix += sparse.eye_array(design.shape[1])
        # As in solve_ridge_direct, but the shared columns form a dense block, which SuperLU's default panels suit.
        self._order = np.argsort(np.diff(normal_matrix.indptr), kind="stable")
        ordered = normal_matrix[self._order][:, self._order].tocsc()
        factors = splu(ordered, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        self._preconditioner = LinearOperator(ordered.shape, factors.solve, dtype=float)
        self._design = design[:, self._order]
        self._scaled = np.zeros(design.shape[1])

    def solve(self, target: np.ndarray, noise_std: np.ndarray, tolerance: float = 1e-4) -> RidgeSolution:
        """Return the same result as `solve_ridge`. Raise ArithmeticError if the iteration does not converge."""
        design, weights = self._design, noise_std**-2
        normal_operator = LinearOperator(
            self._preconditioner.shape, lambda values: (weights * (design @ values)) @ design + values, dtype=float
        )
        residual = (weights * target) @ design - normal_operator @ self._scaled
        # The first solve is exact in one step, so `tolerance` only bounds the error of each later correction.
        correction, status = cg(normal_operator, residual, M=self._preconditioner, rtol=tolerance)
        if status:
            raise ArithmeticError(f"Conjugate gradients did not converge: status={status}")
        self._scaled = self._scaled + correction
        coefficients = _split_coefficients(self._blocks, self._scaled[np.argsort(self._order)])
        return RidgeSolution(coefficients, design @ self._scaled)


def _stack_blocks(blocks: dict[str, DesignBlock]) -> sparse.csr_array:
    return sparse.hstack([block.matrix for block in blocks.values()], format="csr")


def _split_coefficients(blocks: dict[str, DesignBlock], scaled: np.ndarray) -> dict[str, pd.DataFrame]:
    ends = np.cumsum([block.matrix.shape[1] for block in blocks.values()])
    return {
        name: pd.DataFrame(values.reshape(-1, len(block.columns)) * block.prior_std, block.groups, block.columns)
        for (name, block), values in zip(blocks.items(), np.split(scaled, ends[:-1]), strict=True)
    }
