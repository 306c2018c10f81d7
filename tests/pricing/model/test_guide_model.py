"""Valuations from the UK guide alone."""

from datetime import date

from benchmarks.accuracy import evaluate_predictions
from leafsim.pricing import RefusalReason

QASHQAI = {"make": "Nissan", "model": "Qashqai", "year": 2021, "mileage": 42_000}


def test_guide_is_never_high_and_prices_new_vehicles(guide_market):
    vehicles = guide_market.vehicles.sample(300, random_state=0)
    assert set(evaluate_predictions(guide_market, vehicles, on=None).confidence) == {"Medium", "Low"}
    assert guide_market.value(QASHQAI | {"year": date.today().year, "mileage": 500}).estimate


def test_guide_interval_widens_with_age_few_adverts_and_horizon(guide_market):
    def compute_width_ratio(vehicle, on="2026-06"):
        valuation = guide_market.value(vehicle, on=on)
        return valuation.high / valuation.low

    assert compute_width_ratio(QASHQAI) < compute_width_ratio(QASHQAI | {"year": 2010, "mileage": 120_000})
    qashqai_2018 = QASHQAI | {"year": 2018, "fuel": "Petrol", "transmission": "Manual", "engine_size": 1.2}
    assert compute_width_ratio(qashqai_2018) < compute_width_ratio(qashqai_2018 | {"model": "Pulsar"})
    assert compute_width_ratio(QASHQAI) < compute_width_ratio(QASHQAI | {"year": 2024}, on="2029-06")


def test_guide_refuses_year_outside_production(guide_market):
    refusal = guide_market.value({"make": "Tesla", "model": "Model 3", "year": 2009, "mileage": 9})
    assert refusal.reason_code is RefusalReason.OUTSIDE_PRODUCTION_YEARS
