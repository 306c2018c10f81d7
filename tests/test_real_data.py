"""Accuracy on the public data. These tests skip where it is absent, except in CI."""

from functools import partial

import pandas as pd
import pytest

from benchmarks import accuracy
from benchmarks.accuracy import evaluate_predictions
from leafsim.ingest import UploadedFile
from leafsim.pricing import ConfidenceReason
from leafsim.vehicles import names
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import ATTRIBUTES
from tests.conftest import ARTICLE_VEHICLES
from tests.factories import import_uploads, train_test_market

pytestmark = pytest.mark.slow

BASIC_COLUMNS = [*ATTRIBUTES, "price"]


def test_uk_listings_import_from_zip_and_files(public_data_directory):
    uk_sales = import_uploads(UploadedFile.from_path(public_data_directory / "uk-archive.zip"))
    assert uk_sales.rejection_counts["duplicate of another row"] == 1_475
    assert len(uk_sales.vehicles) + len(uk_sales.rejected_rows) == 99_187
    assert {"Hyundai", "Mercedes-Benz", "Volkswagen"} < set(
        uk_sales.vehicles.make
    ) and uk_sales.vehicles.make.nunique() == 9
    assert (uk_sales.vehicles.fuel == "Electric").sum() == 6
    assert (uk_sales.basis.price_kind, uk_sales.basis.month_label) == ("advertised", "July 2020")
    assert import_uploads(
        *map(UploadedFile.from_path, sorted((public_data_directory / "uk").iterdir()))
    ).vehicles.equals(uk_sales.vehicles)


@pytest.mark.parametrize(("columns", "max_mape"), [(BASIC_COLUMNS, 0.075), ([*BASIC_COLUMNS, "mpg", "tax"], 0.065)])
def test_uk_market_error_coverage_and_confidence(uk_market, uk_holdout, columns, max_mape):
    table = evaluate_predictions(uk_market, uk_holdout[columns])
    assert len(table) >= 0.99 * len(uk_holdout)
    assert table.relative_error.mean() <= max_mape
    assert 0.78 <= table.is_covered.mean() <= 0.82
    assert accuracy.compute_group_coverage(table).min() >= 0.73
    shares, errors = table.confidence.value_counts(normalize=True), table.groupby("confidence").relative_error.mean()
    assert shares["High"] >= 0.2 and shares["Low"] >= 0.03 and errors["Low"] >= 2 * errors["High"]


def test_uk_market_price_is_nonincreasing_in_mileage(uk_market, uk_holdout):
    assert accuracy.compute_mileage_violation_rate(uk_market, uk_holdout.sample(100, random_state=0)) == 0


def test_uk_market_comparable_price_gap(uk_market, uk_holdout):
    same_model_fraction, raw_gap, adjusted_gap, _ = accuracy.compute_comparable_metrics(
        uk_market, uk_holdout[BASIC_COLUMNS][::2]
    ).values()
    assert same_model_fraction >= 0.99 and adjusted_gap < raw_gap <= 0.116


def test_uk_market_plain_ranking(uk_market, uk_holdout):
    metrics = accuracy.compute_plain_ranking_metrics(uk_market, uk_holdout)
    assert metrics["top ten of the same model"] >= 0.95 and metrics["the same, for rare models"] >= 0.7
    assert metrics["price gap"] <= 0.116
    assert accuracy.compute_best_other_model_score(uk_market, ARTICLE_VEHICLES["Ampera"]) < 0.6


def test_guide_market_plain_ranking(guide_market, uk_holdout):
    vehicles = accuracy.simulate_dealer_sales(uk_holdout.sample(2_000, random_state=0), 0)
    assert accuracy.compute_plain_ranking_metrics(guide_market, vehicles)["top ten of the same model"] >= 0.7


def test_uk_market_article_vehicles(uk_market):
    m4, ampera = (uk_market.value(car, on="market") for car in ARTICLE_VEHICLES.values())
    assert m4.estimate == pytest.approx(30_485, rel=0.08)
    assert [comparable.car["model"] for comparable in m4.comparables] == ["M4"] * 10
    assert 32_866 not in [comparable.car["mileage"] for comparable in m4.comparables]
    assert ampera.confidence == "Low" and ampera.reason_code is ConfidenceReason.RARE_MODEL


@pytest.fixture
def recent_adverts(public_data_directory):
    return pd.read_csv(public_data_directory / "uk-recent" / "adverts-2024-25.csv", parse_dates=["advert_date"])


def test_guide_market_recent_adverts(guide_market, recent_adverts):
    """Check the path from a file. These adverts are training data; benchmarks/guide.py holds each source out."""
    table = accuracy.evaluate_adverts(guide_market, recent_adverts)
    assert len(table) >= 0.92 * len(recent_adverts) and table.relative_error.median() <= 0.12
    assert abs((table.estimate / table.price).median() - 1) <= 0.06
    assert 0.75 <= table.is_covered.mean() <= 0.9 and "High" not in set(table.confidence)


def test_uk_market_index_adjustment_on_recent_adverts(uk_market, recent_adverts):
    known_make_adverts = recent_adverts[
        recent_adverts.make.map(partial(names.canonicalize_name, "make")).isin(uk_market.catalogue.categories["make"])
    ]
    table = accuracy.evaluate_adverts(uk_market, known_make_adverts)
    assert len(table) >= 0.85 * len(known_make_adverts) and table.relative_error.median() <= 0.12
    assert abs((table.estimate / table.price).median() - 1) <= 0.06
    assert 0.75 <= table.is_covered.mean() <= 0.9 and "High" not in set(table.confidence)
    assert table.year.max() >= 2023


def test_transfer_model_300_sales_on_uk_market(uk_market, uk_sales, uk_holdout):
    vehicles = accuracy.simulate_dealer_sales(uk_holdout.sample(2_300, random_state=0), 0)
    dealer_sales = accuracy.replace_vehicles(uk_sales, vehicles.head(300), basis=PriceBasis(price_kind="sold"))
    dealer = train_test_market("dealer", dealer_sales, base=uk_market)
    table = evaluate_predictions(dealer, vehicles.tail(2_000))
    widths = (table.high / table.low).groupby(table.confidence).median()
    assert widths["High"] < widths["Medium"] < widths["Low"]
    valuation = dealer.value(ARTICLE_VEHICLES["M4"] | {"year": 2022}, on="2026-07-04")
    same_age = next(comparable for comparable in valuation.comparables if comparable.car["year"] == 2016)
    steps = {step.attribute: step.amount for step in valuation.adjustment(same_age).steps}
    assert abs(steps.get("year", 0)) < 0.002 * same_age.price and steps["when"] > 0.1 * same_age.price
    assert len(table) >= 1_980
    assert table.relative_error.mean() <= min(
        0.08, accuracy.compute_baseline_errors(dealer_sales.vehicles, table).mean() / 2
    )
