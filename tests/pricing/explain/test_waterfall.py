"""Test exact Shapley values and their conversion to amounts."""

from itertools import permutations
from math import factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafsim.pricing.explain.waterfall import Endpoint, Waterfall, compute_exact_shapley, round_prices


@given(st.integers(0, 99), st.integers(1, 4))
def test_compute_exact_shapley_equals_mean_over_permutations(seed, players):
    coalition_values = np.random.default_rng(seed).normal(size=2**players)
    by_order = np.zeros(players)
    for order in permutations(range(players)):
        coalitions = np.cumsum([0, *(2**player for player in order)])
        by_order[list(order)] += np.diff(coalition_values[coalitions]) / factorial(players)
    np.testing.assert_allclose(
        compute_exact_shapley(players, lambda members: coalition_values[members @ 2 ** np.arange(players)]), by_order
    )


@given(st.floats(500, 1e6), st.lists(st.floats(-0.7, 0.7), min_size=1, max_size=9))
def test_waterfall_steps_are_proportional_to_log_contributions(start, shares):
    contributions = {str(index): share for index, share in enumerate([0.1, 0.0, *shares])}
    end = int(round_prices(start * np.exp(sum(contributions.values()))))
    waterfall = Waterfall.from_contributions(
        Endpoint("", start), Endpoint("", end), contributions, {name: name for name in contributions}
    )
    exact_end = start * np.exp(sum(contributions.values()))
    # The logarithmic mean of the two prices, by quadrature: the mean price along the straight path in log price.
    mean_price = np.trapezoid(np.geomspace(start, exact_end, 10_001), dx=1 / 10_000)
    rounding_error = abs(end - exact_end) + 2
    assert waterfall.start == round(start)
    for step in waterfall.steps:
        assert step.amount == pytest.approx(contributions[step.attribute] * mean_price, abs=rounding_error)
    assert next(step.amount for step in waterfall.steps if step.attribute == "1") == 0


def test_round_prices_is_monotonic_with_bounded_error():
    prices = np.geomspace(300, 3e6, 50_000)
    assert (np.diff(round_prices(prices)) >= 0).all() and np.abs(round_prices(prices) / prices - 1).max() <= 0.0025
