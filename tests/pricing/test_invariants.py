"""Invariants of valuations and chart titles, each checked against an independent calculation."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy import compute_year_violation_rate, evaluate_predictions
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.ingest import read_tables
from leafsim.presentation import valuation_charts
from leafsim.presentation.vehicle_tables import build_comparables_table, format_comparables_summary
from leafsim.presentation.waterfall_charts import describe_largest_step
from leafsim.pricing import ConfidenceReason
from tests.assertions import extract_numbers
from tests.factories import FIESTA, import_dataframe, make_csv_upload, make_dealer_sales, train_test_market


def add_price_noise(vehicles, noise_std=0.25):
    return vehicles.assign(
        price=(vehicles.price * np.random.default_rng(0).lognormal(0, noise_std, len(vehicles))).round()
    )


@pytest.fixture(scope="module")
def noisy_market(guide_market):
    return train_test_market(
        "noisy", import_dataframe(add_price_noise(make_dealer_sales(250, seed=7))), base=guide_market
    )


@pytest.fixture(params=["dealer_market", "noisy_market", "simulated_market"])
def market(request):
    return request.getfixturevalue(request.param)


def test_price_is_nonincreasing_in_age(market):
    assert compute_year_violation_rate(market, market.vehicles.dropna().sample(60, random_state=0), on=None) == 0


@pytest.mark.slow
def test_price_is_robust_to_singleton_outlier():
    vehicles = make_dealer_sales(300, days=30)
    old_vehicle = vehicles.query("model == 'Golf'")[:1].assign(
        year=2012, mileage=120_000, engine_size=2.3, fuel="Petrol"
    )
    peer = old_vehicle.assign(year=2013, engine_size=1.6, price=3_000)
    clean_market, outlier_market = (
        train_test_market("m", import_dataframe(pd.concat([vehicles, peer, extra_rows])))
        for extra_rows in (None, old_vehicle.assign(price=14_000))
    )
    assert len(outlier_market.vehicles) == 302
    assert outlier_market.value(old_vehicle.iloc[0]).estimate < 1.3 * clean_market.value(old_vehicle.iloc[0]).estimate


@pytest.mark.slow
def test_price_separates_trade_from_retail_sales(dealer_market):
    vehicles = make_dealer_sales(400)
    is_trade = np.arange(400) % 3 == 0
    vehicles = vehicles.assign(
        sale_type=np.where(is_trade, "Auction", "Retail"), price=vehicles.price * np.where(is_trade, 0.75, 1)
    )
    market = train_test_market("m", import_dataframe(vehicles.round({"price": 0})))
    valuation = market.value(FIESTA)
    assert valuation.estimate == pytest.approx(dealer_market.value(FIESTA).estimate, rel=0.03)
    assert valuation.trade == pytest.approx(0.75 * valuation.estimate, rel=0.03)
    assert market.value(FIESTA | {"sale_type": "trade"}).estimate == pytest.approx(valuation.trade, rel=0.01)
    assert dealer_market.value(FIESTA).trade is None
    inventory = read_tables([make_csv_upload(pd.DataFrame([FIESTA]))])
    assert price_inventory(market, inventory).output_columns.trade.tolist() == [valuation.trade]
    assert "trade" not in price_inventory(dealer_market, inventory).output_columns

    trade_labels = [cell.text == "Trade" for cell in build_comparables_table(market, valuation)["Source"][1:]]
    assert trade_labels == [comparable.car["sale_type"] == "Trade" for comparable in valuation.comparables] and any(
        trade_labels
    )
    disposal = valuation.comparables[trade_labels.index(True)]
    steps = {step.attribute: step.amount for step in valuation.adjustment(disposal).steps}
    assert steps["sale_type"] == pytest.approx(disposal.price / 3, rel=0.25)


@pytest.mark.slow
def test_adjusted_price_uses_fold_model_without_comparable():
    """The fold model excludes the comparable, so its adjusted price is proportional to its own price."""
    vehicles = make_dealer_sales(120)
    original_market = train_test_market("m", import_dataframe(vehicles))
    comparable = original_market.value(FIESTA).comparables[0]
    vehicles.loc[original_market.vehicles.index.get_loc(comparable.id), "price"] = round(comparable.price * 1.5)
    [changed_comparable] = [
        candidate
        for candidate in train_test_market("m", import_dataframe(vehicles)).value(FIESTA, struck=()).comparables
        if candidate.id == comparable.id
    ]
    assert changed_comparable.adjusted_price / comparable.adjusted_price == pytest.approx(1.5, rel=0.001)


def test_comparables_summary_counts_only_same_model(simulated_market):
    valuation = simulated_market.value({"make": "Vauxhall", "model": "Ampera", "year": 2015, "mileage": 34_000})
    same_model_values = [
        comparable.adjusted_price for comparable in valuation.comparables if comparable.car["model"] == "Ampera"
    ]
    assert extract_numbers(format_comparables_summary(valuation)) == [
        3,
        np.median(same_model_values),
        min(same_model_values),
        max(same_model_values),
    ]


def test_coverage_is_measured_outside_calibration_rows():
    """The latest sales are much noisier than the rest, which an interval calibrated on them would hide."""
    vehicles = make_dealer_sales(300).sort_values("sale_date")
    report = train_test_market(
        "m", import_dataframe(pd.concat([vehicles[:240], add_price_noise(vehicles[240:], 0.3)]))
    ).holdout_report
    lower, upper = report.coverage_interval
    assert len(report.predictions) == 60 and lower < report.coverage < 0.55 and 0.2 < upper - lower < 0.26


@pytest.mark.slow
def test_high_confidence_agrees_with_comparables_table(dealer_market, simulated_market):
    for market in (dealer_market, simulated_market):
        vehicles = market.vehicles.sample(40, random_state=1)
        records = pd.concat([vehicles, vehicles.assign(year=vehicles.year - 4)]).to_dict("records")
        results = [market.value(vehicle, on="market") for vehicle in records]
        valuations = [result for result in results if result.estimate]
        assert len(valuations) >= len(vehicles)
        assert "High" in {valuation.confidence for valuation in valuations}
        for valuation in valuations:
            same_model_values = [comparable.similarity for comparable in valuation.comparables if comparable.same_model]
            assert valuation.same_model_similarity == pytest.approx(np.mean(same_model_values), abs=0.01)
            assert valuation.confidence != "High" or (
                len(same_model_values) == 10 and np.mean(same_model_values) >= 0.69
            )


def test_waterfall_starts_at_dealer_geometric_mean(guide_market):
    cheap_sales = make_dealer_sales(400, days=30).nsmallest(120, "price")
    market = train_test_market("mine", import_dataframe(cheap_sales), base=guide_market)
    for model in ({}, {"make": "Porsche", "model": "Macan"}):
        start = market.value(FIESTA | model, on="market").drivers.start
        assert start == pytest.approx(np.exp(np.log(cheap_sales.price).mean()), rel=0.05)


@pytest.mark.slow
def test_unseen_model_in_sparse_market_is_priced_at_low_confidence(guide_market):
    """Most models have one row, at the guide's price with noise, so cross-validation has many unseen models."""
    vehicles = add_price_noise(
        guide_market.vehicles.query("2012 < year < 2023").groupby(["make", "model"]).head(1), 0.1
    )
    vehicles = pd.concat([vehicles, add_price_noise(guide_market.vehicles.query("model == 'Corsa'")[:60], 0.1)])
    unseen_vehicles = vehicles.query("model in ['Mustang', 'Ka', 'Kuga']")
    market = train_test_market("sparse", import_dataframe(vehicles.drop(unseen_vehicles.index)))
    table = evaluate_predictions(market, unseen_vehicles).sort_values("price")
    assert set(table.confidence) == {"Low"}
    assert {market.value(vehicle).reason_code for vehicle in unseen_vehicles.to_dict("records")} == {
        ConfidenceReason.UNSEEN_MODEL
    }
    assert len(table) == 3 and table.estimate.is_monotonic_increasing and table.is_covered.any()
    assert market.value(unseen_vehicles.iloc[0].to_dict() | {"model": "Feista"}).suggestions[0] == "Fiesta"
    assert market.value(unseen_vehicles.iloc[0].to_dict() | {"make": "Zastava"}).estimate is None


def test_waterfall_title_reports_largest_step(market):
    valuation = market.value(FIESTA | {"year": 2019})
    largest_step = max(abs(step.amount) for step in valuation.drivers.steps)
    assert extract_numbers(describe_largest_step(valuation.drivers, market.basis))[-1] == largest_step


def test_similarity_scatter_caption_reports_comparable_price_range(simulated_market):
    valuation = simulated_market.value(FIESTA | {"year": 2019})
    assert not valuation.similarity_scatter.is_level_adjusted
    prices = [comparable.price for comparable in valuation.comparables]
    caption = valuation_charts.build_similarity_scatter_chart(simulated_market, valuation).caption
    assert extract_numbers(caption) == [min(prices), max(prices)]


def test_similarity_histogram_caption_reports_percentile_rank(market):
    for vehicle in market.vehicles.sample(5, random_state=0).to_dict("records"):
        valuation = market.value(vehicle, on="market")
        caption = valuation_charts.build_similarity_histogram(market, valuation).caption
        similarity, percentage = extract_numbers(caption)[:2]
        rank = (market.artifacts.holdout_predictions.similarity < valuation.same_model_similarity).mean()
        assert similarity == round(100 * valuation.same_model_similarity)
        assert percentage == pytest.approx(100 * max(rank, 1 - rank), abs=1)
