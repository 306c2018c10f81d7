"""Define the fixtures that the pricing tests share."""

import pytest

from tests.simulation import simulate_vehicles


@pytest.fixture(scope="session")
def unseen_vehicles():
    """Return shuffled simulated vehicles that `simulated_market` was not trained on."""
    return simulate_vehicles(6_000, seed=5).sample(frac=1, random_state=0)
