"""Test Shapley waterfalls against independent oracles."""

from itertools import combinations, permutations
from math import factorial

import numpy as np
import pandas as pd
import pytest

from leafsim.pricing.explain import tutorial
from tests.pricing.valuation_helpers import M4


@pytest.mark.slow
def test_drivers_start_at_geometric_mean_price(simulated_market, unseen_vehicles):
    """The start is the end minus the steps, so it equals the geometric mean price only if the steps are correct."""
    average = np.exp(np.log(simulated_market.vehicles.price).mean())
    for valuation in map(simulated_market.value, unseen_vehicles.head(15).to_dict("records")):
        assert valuation.drivers.start == pytest.approx(average, rel=0.005)


def test_drivers_mileage_step_matches_repricing_in_additive_model(guide_market):
    """The guide is additive in log price, so the oracle for a step is the price ratio from changing that attribute."""

    def compute_log_shares(valuation):
        drivers = valuation.drivers
        scale = np.log(drivers.end / drivers.start) / (drivers.end - drivers.start)
        return pd.Series({step.attribute: step.amount * scale for step in drivers.steps})

    low_mileage, high_mileage = (guide_market.value(M4 | {"mileage": mileage}) for mileage in (30_000, 120_000))
    differences = compute_log_shares(high_mileage) - compute_log_shares(low_mileage)
    assert differences["mileage"] == pytest.approx(np.log(high_mileage.estimate / low_mileage.estimate), abs=0.01)
    assert differences.drop("mileage").abs().max() < 0.01 < -differences["mileage"]
    assert low_mileage.drivers.start == high_mileage.drivers.start


@pytest.mark.slow
def test_adjustment_steps_match_permutation_oracle(simulated_market):
    """The oracle prices every coalition, and averages the marginal contributions over all permutations."""
    vehicle = {"make": "Ford", "model": "Focus", "year": 2015, "mileage": 70_000} | {
        "fuel": "Diesel",
        "engine_size": 2.0,
    }
    vehicle["transmission"] = "Automatic"
    valuation = simulated_market.value(vehicle)
    comparable = valuation.comparables[-1]
    differing = [name for name in vehicle if comparable.car[name] != vehicle[name]]
    assert len(differing) >= 2

    def predict_log_price(changed):
        return np.log(simulated_market.value(comparable.car | {name: vehicle[name] for name in changed}).estimate)

    orders = list(permutations(differing))
    total_change = predict_log_price(differing) - predict_log_price([])
    assert comparable.adjusted_price == pytest.approx(comparable.price * np.exp(total_change), rel=0.006)
    steps = {step.attribute: step.amount for step in valuation.adjustment(comparable).steps}
    assert set(steps) == set(differing)
    for name in differing:
        gains = [
            predict_log_price(order[: order.index(name) + 1]) - predict_log_price(order[: order.index(name)])
            for order in orders
        ]
        expected = np.mean(gains) * comparable.price * np.exp(total_change / 2)
        assert steps[name] == pytest.approx(expected, rel=0.02, abs=0.006 * comparable.price)


def test_compute_shapley_values_matches_brute_force(dealer_market):
    """The oracle traverses each tree, weighting both branches by training count for an absent feature."""
    core, encoded = dealer_market.pricer.model.core_model, dealer_market.pricer.reference_set.vehicles.take([0])
    subject_contributions = core.compute_contributions(encoded)
    inputs = core.booster.build_feature_matrix(encoded, subject_contributions)[0]
    tree_splits = [[tutorial.TreeSplit("", *split) for split in splits] for splits in core.booster.extract_splits()]
    booster = core.booster.catboost_model
    leaf_offsets = np.cumsum(booster.get_tree_leaf_counts())[:-1]
    values, counts = (
        np.split(booster.get_leaf_values(), leaf_offsets),
        np.split(booster.get_leaf_weights(), leaf_offsets),
    )

    for count, leaf in zip(counts, core.booster.get_leaf_indices(encoded, subject_contributions)[0], strict=True):
        count[leaf] += 1  # in a constrained model, CatBoost adds the explained row to the training counts

    def compute_expectation(splits, value, count, coalition):
        if not count.sum():
            return 0
        if not splits:
            return value[0]
        half = len(value) // 2
        sides = [slice(half), slice(half, None)]
        if splits[-1].feature_index in coalition:
            side = sides[int(inputs[splits[-1].feature_index] > splits[-1].threshold)]
            return compute_expectation(splits[:-1], value[side], count[side], coalition)
        fractions = [count[side].sum() / count.sum() for side in sides]
        return np.dot(
            fractions, [compute_expectation(splits[:-1], value[side], count[side], coalition) for side in sides]
        )

    shapley = np.zeros(len(inputs))
    for tree in zip(tree_splits, values, counts, strict=True):
        players = {split.feature_index for split in tree[0]}
        for player in players:
            for size in range(len(players)):
                weight = factorial(size) * factorial(len(players) - size - 1) / factorial(len(players))
                for others in combinations(players - {player}, size):
                    shapley[player] += weight * (
                        compute_expectation(*tree, {*others, player}) - compute_expectation(*tree, others)
                    )

    contributions = core.additive_model.compute_contributions(dealer_market.pricer.reference_set.vehicles)
    for name, contribution in core.compute_shapley_values(encoded).items():
        splits = zip(core.booster.features, shapley, strict=True)
        from_trees = sum(value for column, value in splits if column.attribute == name)
        assert contribution[0] == pytest.approx(
            from_trees + contributions[name][0] - contributions[name].mean(), abs=1e-7
        )
