"""Test the ridge solvers against dense oracles."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from data.guide_fit import ridge
from leafsim.pricing.model.ridge import DesignBlock, fit_huber_ridge


@given(st.integers(0, 999))
def test_fit_huber_ridge_matches_scikit_learn(seed):
    random = np.random.default_rng(seed)
    blocks = [
        DesignBlock(np.arange(80) % groups, groups, random.normal(1, 0.5, 80), penalty)
        for groups, penalty in ((1, 0.01), (4, 0.5), (12, 6))
    ]
    target = random.standard_t(3, 80)
    # Ridge has one penalty, so each column is scaled to emulate its block's penalty.
    design = np.hstack(
        [
            np.eye(block.group_count)[block.group_indices] * block.covariate[:, None] / block.penalty**0.5
            for block in blocks
        ]
    )
    huber = Ridge(fit_intercept=False).fit(design, target)
    for _ in range(3):
        residuals = np.abs(target - huber.predict(design))
        huber.fit(design, target, np.minimum(1, 2.5 * np.median(residuals) / residuals))
    effects = fit_huber_ridge(blocks, target)
    fitted = sum(effect[block.group_indices] * block.covariate for effect, block in zip(effects, blocks, strict=True))
    np.testing.assert_allclose(fitted, huber.predict(design), atol=1e-6)


@given(st.integers(0, 99))
def test_guide_fit_solve_matches_dense_posterior_mean(seed):
    random = np.random.default_rng(seed)
    groups, target, noise = pd.Series(np.arange(40) % 4), random.normal(size=40), random.uniform(0.1, 2, 40)
    design = np.eye(4)[groups]
    expected = np.linalg.solve(design.T / noise**2 @ design + np.eye(4) / 0.3**2, design.T @ (target / noise**2))
    solution = ridge.solve_ridge({"level": ridge.build_design_block(groups, 0.3)}, target, noise)
    np.testing.assert_allclose(solution.coefficients["level"]["value"], expected, atol=1e-9)
