"""Test the selection and order of comparables."""

import numpy as np
import pytest

from leafsim.pricing import ConfidenceReason
from leafsim.pricing.explain.comparables import compute_source_levels
from leafsim.pricing.explain.shapley import ADVERTS_STEP, SELLER_LEVEL_STEP
from tests.conftest import ARTICLE_VEHICLES
from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market
from tests.pricing.valuation_helpers import M4


@pytest.mark.slow
def test_select_comparables_orders_same_model_first(simulated_market):
    rare = simulated_market.value(ARTICLE_VEHICLES["Ampera"])
    assert [comparable.car["model"] == "Ampera" for comparable in rare.comparables] == [True] * 3 + [False] * 7
    assert [comparable.same_model for comparable in rare.comparables] == [True] * 3 + [False] * 7
    assert rare.confidence == "Low" and rare.reason_code is ConfidenceReason.RARE_MODEL


@pytest.mark.slow
def test_select_comparables_matches_brute_force_ranking(simulated_market):
    pricer, valuation = simulated_market.pricer, simulated_market.value(M4, same_model_first=False)
    encoded = simulated_market.catalogue.encode_vehicles([M4], simulated_market.resolve_valuation_date().decimal_year)
    shared = (
        pricer.model.get_leaf_indices(pricer.reference_set.vehicles) == pricer.model.get_leaf_indices(encoded)
    ).mean(axis=1)
    best = np.argsort(-shared, kind="stable")
    assert [comparable.id for comparable in valuation.comparables] == simulated_market.vehicles.index[
        best[:10]
    ].tolist()
    assert valuation.similarity == pytest.approx(shared[best[:50]].mean())
    assert (
        valuation.similarity_scatter.bins["count"].sum() == len(shared) > 20 * len(valuation.similarity_scatter.points)
    )


@pytest.mark.slow
def test_select_comparables_replaces_excluded_id_with_next(simulated_market):
    before = [comparable.id for comparable in simulated_market.value(M4).comparables]
    after = [comparable.id for comparable in simulated_market.value(M4, struck={before[2]}).comparables]
    assert after[:9] == before[:2] + before[3:] and after[9] not in before


@pytest.mark.slow
@pytest.mark.parametrize("trim", [None, "Titanium X"])
def test_table_scatter_and_confidence_use_one_score(guide_market, trim):
    vehicle = FIESTA | {"trim": trim}
    valuation = guide_market.value(vehicle)
    scores = {comparable.id: comparable.similarity for comparable in valuation.comparables}
    assert valuation.similarity_scatter.points.similarity[list(scores)].to_dict() == pytest.approx(scores)
    assert valuation.same_model_similarity == pytest.approx(np.mean(list(scores.values())))
    assert guide_market.estimate_all([vehicle])[0].same_model_similarity == valuation.same_model_similarity


@pytest.mark.slow
def test_similarity_separates_models(simulated_market):
    comparables = simulated_market.value(ARTICLE_VEHICLES["Ampera"], same_model_first=False).comparables
    assert comparables[0].same_model
    assert max(comparable.similarity for comparable in comparables if not comparable.same_model) < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("has_sales", [False, True])
def test_adjusted_price_excludes_source_level_of_advert_groups(guide_market, has_sales):
    market = guide_market
    if has_sales:
        market = train_test_market("mine", import_dataframe(make_dealer_sales(60)), base=guide_market)
    valuation = market.value({"make": "Vauxhall", "model": "Corsa", "year": 2018, "mileage": 60_000})
    groups = [row for row in valuation.comparables if row.is_advert_group and f"{row.price_date:%Y-%m}" == "2023-08"]
    assert groups
    for group in groups:
        waterfall = valuation.adjustment(group)
        amounts = {step.label: step.amount for step in waterfall.steps}
        assert -0.07 < amounts[SELLER_LEVEL_STEP] / np.sqrt(group.price * group.adjusted_price) < -0.03
        assert ADVERTS_STEP not in amounts
        assert group.price + sum(amounts.values()) == group.adjusted_price


def test_compute_source_levels_shrinks_small_months_and_ignores_single_vehicles():
    residuals = np.array([0.1] * 20 + [-0.42] + [0.5])
    decimal_years = np.array([2023.6] * 20 + [2024.2, 2023.6])
    levels = compute_source_levels(residuals, decimal_years, np.arange(22) < 21)
    assert levels == pytest.approx([0.05] * 20 + [-0.02, 0])
