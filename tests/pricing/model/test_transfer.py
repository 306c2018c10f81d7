"""Selection of the dealer-only model's weight, on synthetic out-of-fold residuals."""

import numpy as np
import pytest

from leafsim.pricing.model.transfer import BlendResiduals, select_dealer_weight

SEEDS = range(300)
WEIGHTS = np.linspace(0, 1, 5)


def generate_residuals(seed, base_std, dealer_std, row_count=300):
    """Return both models' residuals: heavy-tailed noise that they share, plus each model's independent error."""
    rng = np.random.default_rng(seed)
    noise = 0.06 * rng.standard_t(4, row_count)
    return BlendResiduals(noise + rng.normal(0, base_std, row_count), noise + rng.normal(0, dealer_std, row_count))


def split_into_folds(residuals):
    return [BlendResiduals(*fold) for fold in np.array_split(np.array(residuals), 5, axis=1)]


def select_weights(base_std, dealer_std, row_count=300):
    samples = (generate_residuals(seed, base_std, dealer_std, row_count) for seed in SEEDS)
    return np.array([select_dealer_weight(split_into_folds(residuals)) for residuals in samples])


@pytest.mark.parametrize("row_count", [65, 300, 1_000])
def test_select_dealer_weight_is_zero_when_dealer_model_only_adds_noise(row_count):
    weights = select_weights(0, 0.1, row_count)
    assert (weights == 0).mean() >= 0.97
    assert weights.max() <= 0.5


def test_select_dealer_weight_is_high_when_dealer_model_is_better():
    assert select_weights(0.2, 0.03).min() >= 0.75


@pytest.mark.parametrize(("base_std", "dealer_std"), [(0.03, 0.12), (0.05, 0.08), (0.08, 0.08), (0.12, 0.05)])
def test_select_dealer_weight_is_near_optimal_on_independent_sample(base_std, dealer_std):
    population = generate_residuals(len(SEEDS), base_std, dealer_std, 200_000)
    errors = {
        weight: np.abs(weight * population.dealer_only + (1 - weight) * population.adjusted_base).mean()
        for weight in WEIGHTS
    }
    regret = np.array([errors[weight] for weight in select_weights(base_std, dealer_std)]) / min(errors.values()) - 1
    assert regret.mean() < 0.02
    assert regret.max() < 0.1


def test_select_dealer_weight_ignores_favourable_latest_fold():
    folds = split_into_folds(generate_residuals(0, 0, 0.15))
    latest = BlendResiduals(folds[0].adjusted_base, 0.9 * folds[0].adjusted_base)
    assert select_dealer_weight([latest, *folds[1:]]) == 0


def test_select_dealer_weight_ignores_one_mistyped_price():
    residuals = generate_residuals(0, 0.2, 0.03)
    expected = select_dealer_weight([residuals])
    for column in residuals:
        column[0] -= np.log(100)
    assert select_dealer_weight([residuals]) == expected > 0


def test_select_dealer_weight_is_zero_for_identical_models():
    residuals = generate_residuals(0, 0, 0)
    assert select_dealer_weight([residuals]) == 0
