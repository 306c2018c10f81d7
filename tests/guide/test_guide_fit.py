"""The solvers and the fit that produce the guide's tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from data.guide_fit.cross_validation import compute_error_metrics, predict_advert_prices
from data.guide_fit.fit import GuideInputs, fit_guide_tables
from data.guide_fit.registrations import compute_coverage
from data.guide_fit.ridge import ReweightedRidge, build_design_block, solve_ridge
from data.guide_fit.trims import compute_trim_effects, fit_trim_tables


def solve_after_reweighting(blocks, target, noise_std):
    ridge = ReweightedRidge(blocks, np.ones(len(target)))
    ridge.solve(-target, np.ones(len(target)))
    return ridge.solve(target, noise_std)


@pytest.mark.parametrize(("solve", "tolerance"), [(solve_ridge, 1e-9), (solve_after_reweighting, 1e-3)])
def test_ridge_matches_dense_least_squares(solve, tolerance):
    generator = np.random.default_rng(0)
    groups, covariate = pd.Series(generator.choice(list("abc"), 50)), generator.normal(size=50)
    target, noise_std = generator.normal(size=50), generator.uniform(0.5, 2, 50)
    blocks = {"level": build_design_block(groups, 0.3), "slope": build_design_block(groups, 2.0, covariate)}
    coefficients = solve(blocks, target, noise_std).coefficients

    dummies = pd.get_dummies(groups).to_numpy(dtype=float)
    design = np.hstack([dummies, dummies * covariate[:, None]]) / noise_std[:, None]
    penalties = np.diag(1 / np.repeat([0.3, 2.0], 3))
    expected = np.linalg.lstsq(np.vstack([design, penalties]), np.r_[target / noise_std, np.zeros(6)])[0]
    actual = np.r_[coefficients["level"]["value"], coefficients["slope"]["value"]]
    assert actual == pytest.approx(expected, abs=tolerance)


def test_fit_trim_tables_recovers_centred_effects():
    rows = pd.DataFrame({"trim": ["Visia"] * 300 + ["Tekna"] * 100}).assign(
        source="dealer", make="Nissan", model="Qashqai", model_key="Nissan|Qashqai", fuel="Petrol", year=2020.0,
        body=None, battery_kwh=np.nan,
    )  # fmt: skip
    models = rows.groupby("model_key")[["make", "model"]].first()
    residuals = 0.3 + np.where(rows["trim"] == "Tekna", 0.2, 0)
    effects = compute_trim_effects(rows, fit_trim_tables(rows, residuals, np.full(400, 0.05), models), models)
    assert effects[[0, -1]] == pytest.approx([-0.05, 0.15], abs=0.01)
    assert effects.mean() == pytest.approx(0, abs=0.001)


@pytest.mark.slow
def test_fit_guide_tables_holdout_source_and_new_models(public_data_directory, guide):
    inputs = GuideInputs.from_directory(public_data_directory)
    assert compute_coverage(inputs.registrations, guide.models)["priced_family"] >= 0.99

    is_holdout = inputs.sources["source"].isin(["lookers-2024", "cinch-2026"])
    pricer = fit_guide_tables(replace(inputs, sources=inputs.sources[~is_holdout])).build_pricer({})
    predictions = predict_advert_prices(inputs.sources[is_holdout], pricer)
    for adverts in (predictions.query("source == 'lookers-2024'"), predictions.query("model == 'MG4'")):
        metrics = compute_error_metrics(adverts)
        assert metrics["valued"] >= 0.92 and metrics["median_miss"] <= 0.12 and abs(metrics["bias"]) <= 0.06
