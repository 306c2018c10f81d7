"""Pricing and similarity by the n-grams of a trim."""

import numpy as np
import pytest

from benchmarks.accuracy import evaluate_predictions
from leafsim.presentation.vehicle_tables import build_comparables_table
from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market

PRICE_FACTORS = {"Style": 0.9, "SE": 1.0, "Sport": 1.12, "Nav": 1.03, "Plus": 1.05, "Edition": 1.0}


def add_trims(vehicles, seed=0):
    rng = np.random.default_rng(seed)
    token_lists = [
        [rng.choice(["Style", "SE", "Sport"]), *rng.permutation(["Nav", "Plus", "Edition"])[: rng.integers(3)]]
        for _ in vehicles.index
    ]
    trims = [
        f"{litres} {' '.join(tokens)} 5dr" for litres, tokens in zip(vehicles.engine_size, token_lists, strict=True)
    ]
    return vehicles.assign(
        trim=trims,
        price=(
            vehicles.price * [np.prod([PRICE_FACTORS[token] for token in tokens]) for tokens in token_lists]
        ).round(),
    )


@pytest.fixture(scope="module")
def trim_market():
    return train_test_market("trimmed", import_dataframe(add_trims(make_dealer_sales(700, days=60))))


def test_unseen_trim_is_priced_by_ngrams(trim_market):
    plain, premium = (
        trim_market.value(FIESTA | {"trim": trim}) for trim in ("1.0 Style 3dr", "1.0 sport plus NAV 3 door")
    )
    assert "so the price ignores it" not in plain.note + premium.note
    assert premium.estimate / plain.estimate == pytest.approx(1.12 * 1.05 * 1.03 / 0.9, rel=0.07)
    assert [step.attribute for step in premium.drivers.steps].count("trim") == 1
    assert "so the price ignores it" in trim_market.value(FIESTA | {"trim": "Xyzzy"}).note
    unseen = add_trims(make_dealer_sales(400, seed=9, days=30), 9)
    assert (
        evaluate_predictions(trim_market, unseen).relative_error.mean()
        < 0.8 * evaluate_predictions(trim_market, unseen.drop(columns="trim")).relative_error.mean()
    )


def test_trim_fills_specs_and_affects_similarity(trim_market):
    valuation = trim_market.value(FIESTA | {"model": "Focus", "trim": "1.5 TDCi Sport Auto 5dr"})
    assert [valuation.entered[name] for name in ("engine_size", "fuel", "transmission")] == [1.5, "Diesel", "Automatic"]

    def count_sport_comparables(trim):
        comparables = trim_market.value(FIESTA | {"trim": trim}).comparables
        return sum("Sport" in comparable.car["trim"] for comparable in comparables)

    assert count_sport_comparables("1.0 Sport 5dr") > count_sport_comparables("1.0 Style 5dr")
    assert "Trim" in build_comparables_table(trim_market, valuation)


@pytest.mark.parametrize(
    ("make", "model"), [("Land Rover", "Defender 110"), ("Land Rover", "Defender 90"), ("Vauxhall", "Vivaro")]
)
def test_value_accepts_recent_year_of_model_that_registration_table_stopped_naming(guide_market, make, model):
    prices = [
        guide_market.value({"make": make, "model": model, "year": year, "mileage": 20_000}).estimate
        for year in (2022, 2025)
    ]
    assert prices[0] < prices[1] < 1.6 * prices[0]


def test_value_separates_amg_engines(guide_market):
    c43, c63 = (
        guide_market.value({"make": "Mercedes", "model": model, "year": 2019, "mileage": 40_000})
        for model in ("C43", "C63")
    )
    assert (c43.car["engine_size"], c63.car["engine_size"]) == (3.0, 4.0)
    assert c63.estimate > 1.15 * c43.estimate
