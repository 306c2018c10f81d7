"""Test valuations on the simulated market and on a small dealer market."""

import numpy as np
import pytest

from benchmarks.accuracy import compute_group_coverage, compute_mileage_violation_rate, evaluate_predictions
from leafsim.guide import UkGuide
from leafsim.pricing import ConfidenceReason, RefusalReason
from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market
from tests.pricing.valuation_helpers import M4
from tests.simulation import simulate_vehicles


def apply_mileage_loss(vehicles, loss_by_model):
    """Return `vehicles` with an extra log-price loss per 50,000 miles for the models in `loss_by_model`."""
    losses = vehicles.model.astype(str).map(loss_by_model).fillna(0)
    return vehicles.assign(price=(vehicles.price * np.exp(-losses * vehicles.mileage / 50_000)).round())


@pytest.fixture(scope="module")
def two_model_sales():
    return make_dealer_sales(8_000).query("model in ('Corsa', 'Fiesta')").drop(columns="sale_date")


@pytest.mark.slow
def test_value_interval_has_80_percent_coverage(simulated_market, unseen_vehicles):
    table = evaluate_predictions(simulated_market, unseen_vehicles)
    assert len(table) >= 0.99 * len(unseen_vehicles)
    assert 0.78 <= table.is_covered.mean() <= 0.82
    assert compute_group_coverage(table).min() >= 0.73
    assert table.groupby("confidence").relative_error.mean()[["High", "Medium", "Low"]].is_monotonic_increasing


@pytest.mark.slow
def test_price_is_nonincreasing_in_mileage(simulated_market, unseen_vehicles, dealer_market):
    assert compute_mileage_violation_rate(simulated_market, unseen_vehicles.head(60)) == 0
    assert compute_mileage_violation_rate(dealer_market, dealer_market.vehicles.head(60)) == 0


def test_price_is_nonincreasing_in_mileage_despite_positive_training_slope():
    vehicles = make_dealer_sales(150)
    market = train_test_market("odd", import_dataframe(vehicles.assign(price=vehicles.price + vehicles.mileage // 3)))
    assert compute_mileage_violation_rate(market, market.vehicles.head(30)) == 0


@pytest.mark.slow
def test_mileage_slope_is_fitted_per_model(two_model_sales):
    def compute_mileage_losses(vehicles):
        market = train_test_market("worn", import_dataframe(vehicles))
        pair = [FIESTA | {"make": "Vauxhall", "model": "Corsa"}, FIESTA]
        low, high = (
            market.estimate_all([vehicle | {"mileage": miles} for vehicle in pair]) for miles in (15_000, 40_000)
        )
        return np.log(
            [low_mileage.estimate / high_mileage.estimate for low_mileage, high_mileage in zip(low, high, strict=True)]
        )

    extra_loss = compute_mileage_losses(apply_mileage_loss(two_model_sales, {"Corsa": 0.3})) - compute_mileage_losses(
        two_model_sales
    )
    assert extra_loss == pytest.approx([0.15, 0], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("with_trims", [False, True])
def test_price_is_nonincreasing_in_mileage_despite_positive_slope_of_one_model(two_model_sales, with_trims):
    vehicles = apply_mileage_loss(two_model_sales, {"Corsa": -0.4})
    if with_trims:
        vehicles["trim"] = np.random.default_rng(0).choice(["SE", "Sport", None], len(vehicles))
    market = train_test_market("odd", import_dataframe(vehicles))
    corsas = market.vehicles.query("model == 'Corsa'").head(40)
    assert compute_mileage_violation_rate(market, corsas.assign(trim="SE") if with_trims else corsas) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason_code", "attribute", "suggestions"),
    [
        ({"make": "BWM"}, RefusalReason.UNKNOWN_CATEGORY, "make", ["BMW"]),
        ({"model": "MM4"}, RefusalReason.UNKNOWN_CATEGORY, "model", ["M4"]),
        ({"model": "M44"}, RefusalReason.UNKNOWN_CATEGORY, "model", []),  # other digits denote another model
        ({"model": "Fiesta"}, RefusalReason.MAKE_MISMATCH, "make", ["Ford"]),
        ({"model": None}, RefusalReason.MISSING_VALUE, "model", []),
        ({"year": 2021}, RefusalReason.OUT_OF_RANGE, "year", []),
        ({"year": 1950}, RefusalReason.OUT_OF_RANGE, "year", []),
        ({"year": "soon"}, RefusalReason.NOT_A_NUMBER, "year", []),
        ({"mileage": -1}, RefusalReason.NEGATIVE_VALUE, "mileage", []),
        ({"mileage": 900_000}, RefusalReason.OUT_OF_RANGE, "mileage", []),
        ({"mileage": float("nan")}, RefusalReason.MISSING_VALUE, "mileage", []),
        ({"mileage": float("inf")}, RefusalReason.NOT_A_NUMBER, "mileage", []),
        ({"fuel": "Steam"}, RefusalReason.UNKNOWN_CATEGORY, "fuel", []),
        ({"engine_size": 30}, RefusalReason.OUT_OF_RANGE, "engine_size", []),
    ],
)
def test_market_value_refuses_invalid_vehicle(simulated_market, change, reason_code, attribute, suggestions):
    refusal = simulated_market.value(M4 | change)
    assert (refusal.estimate, refusal.confidence) == (None, "None")
    assert (refusal.reason_code, refusal.attribute) == (reason_code, attribute)
    assert list(refusal.suggestions[:1]) == suggestions


@pytest.mark.slow
def test_refusal_note_names_value_and_limit(simulated_market):
    assert "to 2020, not 2021" in simulated_market.value(M4 | {"year": 2021}).note
    assert "Did you mean BMW" in simulated_market.value(M4 | {"make": "BWM"}).note


@pytest.mark.slow
def test_value_ignores_case_whitespace_and_accents(simulated_market):
    baseline = simulated_market.value({"make": "Škoda", "model": "Yeti Outdoor", "year": 2016, "mileage": 30_000})
    assert baseline.estimate and baseline == simulated_market.value(
        {"make": " SKODA", "model": "yéti  outdoor", "year": "2016", "mileage": "30,000"}
    )


@pytest.mark.slow
def test_value_applies_mileage_floor_to_old_vehicle(simulated_market):
    zero_mileage, low_mileage = (simulated_market.value(M4 | {"mileage": mileage}) for mileage in (0, 4_000))
    assert zero_mileage.estimate == low_mileage.estimate and zero_mileage.confidence == "Low"
    assert zero_mileage.reason_code is ConfidenceReason.IMPLAUSIBLE_MILEAGE


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"fuel": "Diesel"}, {"engine_size": 1.0}, {"year": 2001}])
def test_confidence_is_not_high_for_unseen_combination(simulated_market, change):
    assert simulated_market.value(M4 | change).confidence in ("Medium", "Low")


@pytest.mark.slow
def test_confidence_low_similarity_is_never_high(simulated_market, unseen_vehicles):
    valuations = [
        valuation
        for valuation in map(simulated_market.value, unseen_vehicles.head(80).to_dict("records"))
        if valuation.estimate
    ]
    thresholds = simulated_market.artifacts.parameters.calibration.thresholds
    poorly_matched = [
        valuation for valuation in valuations if valuation.same_model_similarity < thresholds.low_similarity
    ]
    assert poorly_matched and all(valuation.confidence != "High" for valuation in poorly_matched)


@pytest.mark.slow
def test_estimate_all_equals_value(simulated_market, unseen_vehicles):
    vehicles = unseen_vehicles.head(25).to_dict("records")
    for vehicle, batch_estimate in zip(
        vehicles, simulated_market.estimate_all(vehicles, with_comparables=True), strict=True
    ):
        single = simulated_market.value(vehicle)
        assert {name: getattr(single, name) for name in vars(batch_estimate)} == vars(batch_estimate)


def test_market_value_computes_guide_effects_once_per_set_of_vehicles(guide_market, monkeypatch):
    row_counts = []
    compute_effects = UkGuide.compute_effects

    def record_call(guide, vehicles):
        row_counts.append(len(vehicles["make"]))
        return compute_effects(guide, vehicles)

    monkeypatch.setattr(UkGuide, "compute_effects", record_call)
    valuation = guide_market.value(M4)
    assert valuation.drivers.steps
    assert row_counts == [1, len(valuation.comparables)]


def test_extra_feature_changes_price_only_when_specified():
    vehicles = make_dealer_sales(400)
    condition = np.random.default_rng(0).choice(["Good", "Rough"], len(vehicles))
    vehicles = vehicles.assign(price=(vehicles.price * np.where(condition == "Good", 1.1, 0.8)).round())
    detailed, baseline = (
        train_test_market("a", import_dataframe(vehicles.assign(condition=condition))),
        train_test_market("b", import_dataframe(vehicles)),
    )
    assert detailed.value(FIESTA).estimate == baseline.value(FIESTA).estimate
    good, rough = (detailed.value(FIESTA | {"condition": state}).estimate for state in ("good", "rough"))
    assert good > 1.15 * rough
    assert "so the price ignores it" in detailed.value(FIESTA | {"condition": "Sparkling"}).note


@pytest.mark.parametrize("columns", [["make", "year"], ["model", "mileage"]])
def test_value_works_with_minimum_rows_and_columns(columns):
    vehicles = make_dealer_sales(50)[[*columns, "price"]]
    market = train_test_market("least", import_dataframe(vehicles))
    valuation = market.value(vehicles.iloc[0])
    assert valuation.low < valuation.estimate < valuation.high and len(valuation.comparables) == 10
    assert {step.attribute for step in valuation.drivers.steps} == set(columns)


@pytest.mark.slow
def test_confidence_is_not_high_without_mileage_column():
    vehicles = simulate_vehicles(3_000).query("mileage < 6_000")
    with_mileage = evaluate_predictions(train_test_market("whole", import_dataframe(vehicles)), vehicles).confidence
    without_mileage = evaluate_predictions(
        train_test_market("blind", import_dataframe(vehicles.drop(columns="mileage"))), vehicles
    ).confidence
    assert "High" in set(with_mileage) and "High" not in set(without_mileage)


@pytest.mark.slow
def test_refusal_suggests_no_spelling_for_real_make(simulated_market):
    refusal = simulated_market.value(M4 | {"make": "Honda", "model": "Jazz"})
    assert not refusal.suggestions and "Hyundai" not in refusal.note
