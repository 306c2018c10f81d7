"""Test imports of eight public datasets. Skipped if the data is absent, except in CI."""

import pandas as pd
import pytest

from benchmarks import accuracy

EXPECTED_BY_FILE = {
    "us-auction.csv": (12_400, "USD", "miles"),
    "us-adverts.csv": (31_000, "USD", "miles"),
    "uk-auction.csv": (1_850, "GBP", "miles"),
    "india-adverts.csv": (299_999, "INR", "km"),
    "dutch-corollas.xls": (9_900, "EUR", "km"),
    "french-adverts.csv": (10_990, "EUR", "km"),
    "polish-adverts.csv": (36_900, "PLN", "km"),
    "semicolons.csv": (11_500, "USD", "miles"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED_BY_FILE)
def test_read_sales_public_file_meets_accuracy_thresholds(public_data_directory, name):
    median, currency, unit = EXPECTED_BY_FILE[name]
    sales = accuracy.load_clean_sales(public_data_directory / "other" / name)
    assert sales.vehicles.price.median() == pytest.approx(median, rel=0.04)
    assert (sales.basis.currency, sales.basis.unit) == (currency, unit)
    assert not {"mmr", "vin", "seller", "id"} & set(sales.vehicles)
    seeds = range(5 if len(sales.vehicles) < 500 else 1)  # one split of a small file has under 100 test vehicles
    metrics = pd.DataFrame([accuracy.compute_file_metrics(sales, seed) for seed in seeds]).mean()
    assert metrics["valued"] >= 0.8
    assert metrics["median error"] <= 0.9 * metrics["baseline median error"]
    # The tolerance includes the sampling variance of both the calibration set and the holdout set.
    holdout_count = len(sales.vehicles) / 5 * metrics["valued"]
    assert metrics["range holds"] == pytest.approx(0.8, abs=3 * (0.16 / holdout_count * 1.25) ** 0.5)
