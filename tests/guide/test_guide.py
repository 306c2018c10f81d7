"""The shipped guide: its prices, intervals, serialization and synthetic vehicles."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from data.guide_fit.cross_validation import to_column_arrays
from leafsim import LeafSimError
from leafsim.guide import UkGuide
from tests.guide.vehicles import build_qashqai, compute_log_price


def test_models_production_years(guide):
    last_year = guide.models.set_index("model")["last_year"]
    assert set(last_year[["Qashqai", "Sportage", "Transit Custom", "Model 3", "Sprinter"]]) == {date.today().year}
    assert last_year["Vectra"] <= 2010
    assert last_year["Mondeo"] <= 2023
    assert guide.models.set_index("model").loc["Capri", "first_year"] == 2024


def test_compute_effects_unknown_model(guide):
    with pytest.raises(LeafSimError, match="no Nissan Zork"):
        guide.compute_effects(build_qashqai(model="Zork"))


@pytest.mark.parametrize("when", [2014.0, 2020.5, 2022.8, 2026.99, 2035.3])
def test_price_is_nonincreasing_in_age_and_mileage(guide, synthetic_vehicles, when):
    vehicles = synthetic_vehicles.drop_duplicates(["make", "model", "fuel", "transmission"]).assign(when=when)
    by_year = [compute_log_price(guide, to_column_arrays(vehicles.assign(year=int(when) - age))) for age in range(21)]
    by_miles = [
        compute_log_price(guide, to_column_arrays(vehicles.assign(mileage=miles)))
        for miles in range(0, 300_001, 20_000)
    ]
    assert np.diff(by_year, axis=0).max() <= 1e-12
    assert np.diff(by_miles, axis=0).max() <= 0


def test_price_is_independent_of_batch(guide, synthetic_vehicles):
    vehicles = synthetic_vehicles.sample(30, random_state=0).assign(when=np.linspace(2026, 2031, 30))
    alone = [
        compute_log_price(guide, to_column_arrays(vehicles[index : index + 1]))[0] for index in range(len(vehicles))
    ]
    assert compute_log_price(guide, to_column_arrays(vehicles)) == pytest.approx(alone)


@pytest.mark.parametrize(
    ("name", "value"),
    [("fuel", None), ("fuel", "LPG"), ("transmission", None), ("transmission", "Other"), ("engine_size", np.nan)],
)
def test_compute_effects_blank_or_unknown_spec(guide, name, value):
    assert guide.compute_effects(build_qashqai(**{name: value}))[name] == 0


def test_json_round_trip(guide, synthetic_vehicles):
    copy, vehicles = UkGuide.from_json(guide.to_json()), to_column_arrays(synthetic_vehicles[::50])
    assert (copy.version, copy.latest_advert_date) == (guide.version, guide.latest_advert_date)
    assert np.array_equal(compute_log_price(copy, vehicles), compute_log_price(guide, vehicles))

    changed = json.loads(guide.to_json())
    changed["official"]["rows"][-1][1] *= 1.1
    other = UkGuide.from_json(json.dumps(changed))
    assert other.version != guide.version
    assert compute_log_price(other, build_qashqai(when=2040)) - compute_log_price(
        guide, build_qashqai(when=2040)
    ) == pytest.approx(np.log(1.1))


def test_half_width_increases_with_error_features(guide):
    def compute_width(price=12_000, **overrides):
        return guide.compute_half_width(build_qashqai(**overrides), np.log([price]))[0]

    widths = [
        compute_width(price=3_000),
        compute_width(year=2010),
        compute_width(model="Cube"),
        compute_width(when=2028.2, year=2022),
    ]
    assert min(widths) > compute_width() + 0.01
    assert compute_width(trim="Tekna") < compute_width()


def test_synthetic_vehicles_cover_every_model(guide, synthetic_vehicles):
    coverage = synthetic_vehicles.groupby(["make", "model"])["year"].agg(["size", "min", "max"])
    models = guide.models.join(coverage, on=["make", "model"])
    assert 24_000 < len(synthetic_vehicles) < 26_000
    assert (models["size"] >= 10).all()
    assert (models["min"] >= models["first_year"]).all()
    assert (models["max"] <= models["last_year"].clip(upper=2026)).all()
    assert np.isfinite(compute_log_price(guide, to_column_arrays(synthetic_vehicles))).all()


def test_synthetic_vehicles_are_plausible_and_seeded(guide, synthetic_vehicles):
    assert set(synthetic_vehicles.loc[synthetic_vehicles["make"] == "Tesla", "fuel"]) == {"Electric"}
    assert set(synthetic_vehicles.loc[synthetic_vehicles["fuel"] == "Electric", "transmission"]) == {"Automatic"}
    assert set(synthetic_vehicles.loc[synthetic_vehicles["model"] == "Aygo", "engine_size"].dropna()) == {1.0}
    assert 30_000 < synthetic_vehicles.loc[synthetic_vehicles["year"] == 2021, "mileage"].median() < 50_000
    assert guide.generate_synthetic_vehicles(2026).equals(synthetic_vehicles.drop(columns="when"))
    assert not guide.generate_synthetic_vehicles(2026, seed=1).equals(guide.generate_synthetic_vehicles(2026))


def test_validation_metrics_valued_fraction(guide):
    # Carwow is the only source of many electric models, so its own holdout does not measure the shipped coverage.
    valued = pd.concat(guide.validation_metrics.values()).set_index("group")["valued"]
    assert min(valued["Mainstream petrol and diesel"], valued["Cinch, 2026"]) >= 0.97


def test_validation_metrics_overall(guide):
    metrics = guide.validation_metrics
    overall = metrics["overall"].iloc[0]
    assert list(metrics) == ["overall", "segment", "source", "age", "fuel", "price", "make"]
    assert metrics["source"]["adverts"].sum() == overall["adverts"]
    assert overall["valued"] >= 0.92 and overall["median_miss"] <= 0.12 and abs(overall["bias"]) <= 0.06
    assert 0.75 <= overall["in_range"] <= 0.85


@pytest.mark.parametrize(
    ("segment", "max_error", "max_upper_half"), [("Mainstream petrol and diesel", 0.11, 0.25), ("Electric", 0.06, 0.18)]
)
def test_validation_metrics_segment_targets(guide, segment, max_error, max_upper_half):
    metrics = guide.validation_metrics["segment"].set_index("group").loc[segment]
    assert metrics["median_miss"] <= max_error
    assert metrics["upper_half"] <= max_upper_half
    assert 0.70 <= metrics["in_range"] <= 0.95
