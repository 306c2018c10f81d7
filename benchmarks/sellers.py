"""The figures for sellers' adverts in docs/figures.md: the gain from a seller's own prices, and the time at scale.

uv run python -m benchmarks.sellers ../shared/data [--only levels speed] [--baseline CHECKOUT]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import table
from data.guide_fit.adverts import PRICE_RANGE
from data.guide_fit.cross_validation import predict_advert_prices
from data.guide_fit.fit import GuideInputs, fit_guide_tables
from leafsim.pricing.adverts.stock_level import StockLevelModel
from leafsim.vehicles.schema import ATTRIBUTES

SELLER_SOURCES = ("bmw-approved-2026", "cinch-2026", "honda-approved-2026", "lookers-2024", "mini-approved-2026")
KNOWN_PRICE_COUNTS = (10, 30, 100)
DRAW_COUNT, MAX_TEST_ADVERTS = 40, 500
ADVERT_COUNT, SALE_COUNT, MONTH_SALE_COUNT = 50_000, 5_000, 200
REPOSITORY_DIRECTORY = Path(__file__).parents[1]
VALUATION_SCRIPT = """
import statistics, time, pandas, leafsim
market, times = leafsim.Market.open("mine"), []
for vehicle in pandas.read_csv("subjects.csv").to_dict("records"):
    start = time.process_time()
    if (valuation := market.value(vehicle)).estimate and valuation.drivers:
        times.append(time.process_time() - start)
print(statistics.median(times))
"""


def predict_unseen_seller(inputs, source):
    """Return the adverts of `source` with their log `estimate` from a guide that was fitted without them."""
    is_source = inputs.sources["source"] == source
    pricer = fit_guide_tables(replace(inputs, sources=inputs.sources[~is_source])).build_pricer({})
    adverts = inputs.sources[is_source & inputs.sources["price"].between(*PRICE_RANGE)]
    return predict_advert_prices(adverts, pricer).dropna(subset="estimate")


def evaluate_seller_level(adverts):
    """Return the median absolute error with no known price, and with each of KNOWN_PRICE_COUNTS, over random draws."""
    vehicles = np.array(adverts[["make", "model", "fuel"]].to_dict("records"))
    estimates = adverts["estimate"].to_numpy()
    residuals = np.log(adverts["price"].to_numpy(float)) - estimates
    errors = {0: np.median(np.abs(np.expm1(-residuals)))}
    rng = np.random.default_rng(0)
    for count in KNOWN_PRICE_COUNTS:
        draws = []
        for _ in range(DRAW_COUNT):
            known, test = np.split(rng.permutation(len(adverts))[: count + MAX_TEST_ADVERTS], [count])
            model = StockLevelModel(vehicles[known], estimates[known], residuals[known], np.zeros(count))
            levels = model.predict(vehicles[test], estimates[test], [[]] * len(test))
            draws.append(np.median(np.abs(np.expm1(levels - residuals[test]))))
        errors[count] = np.mean(draws)
    return errors


def print_level_table(data_directory):
    inputs = GuideInputs.from_directory(data_directory)
    print("| seller | adverts | none known |", " | ".join(f"{count} known" for count in KNOWN_PRICE_COUNTS), "|")
    print("|---" * (len(KNOWN_PRICE_COUNTS) + 3) + "|")
    for source in SELLER_SOURCES:
        adverts = predict_unseen_seller(inputs, source)
        errors = " | ".join(f"{error:.1%}" for error in evaluate_seller_level(adverts).values())
        print(f"| {source} | {len(adverts):,} | {errors} |", flush=True)


def write_speed_files(data_directory, directory):
    """Write real adverts as 50,000 adverts and 5,000 sales, and as one file of 55,000 sales."""
    paths = [
        *(data_directory / "uk-adverts").glob("2026-*.csv"),
        data_directory / "uk-adverts/2023-exchange-and-mart.csv",
    ]
    recent, earlier = pd.concat(map(pd.read_csv, sorted(paths[:-1]))), pd.read_csv(paths[-1])
    rows = pd.concat([recent, earlier.sample(ADVERT_COUNT + SALE_COUNT - len(recent), random_state=0)])
    rows = rows.sample(frac=1, random_state=0)
    sales = rows.drop(columns="source").rename(columns={"advert_date": "sale_date"})
    sales.to_csv(directory / "all.csv", index=False)
    sales[: SALE_COUNT - MONTH_SALE_COUNT].to_csv(directory / "sales.csv", index=False)
    sales[SALE_COUNT - MONTH_SALE_COUNT : SALE_COUNT].to_csv(directory / "month.csv", index=False)
    rows[SALE_COUNT:].to_csv(directory / "adverts.csv", index=False)
    rows[list(ATTRIBUTES)].tail(100).to_csv(directory / "subjects.csv", index=False)


def run_python(checkout, directory, *arguments):
    """Run Python on the code in `checkout`, with its own data directory, and return its CPU seconds and output."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "LEAFSIM_HOME": str(directory / f"home-{checkout.name}")}
    start = os.times()
    result = subprocess.run(
        [sys.executable, *arguments], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system, result.stdout


def print_speed_table(data_directory, baseline_checkout):
    """Print the CPU times. The baseline holds all 55,000 rows as sales, and retrains on all of them for any file."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        directory = Path(name)
        write_speed_files(data_directory, directory)

        def measure_training(checkout, *arguments):
            run_python(checkout, directory, "-c", "import leafsim; leafsim.Market.open('sample')")
            return run_python(checkout, directory, "-m", "leafsim", "learn", *arguments, "--name", "mine")[0]

        def measure_valuation(checkout):
            return float(run_python(checkout, directory, "-c", VALUATION_SCRIPT)[1])

        baseline_seconds = baseline_valuation_seconds = None
        if baseline_checkout:
            baseline_seconds = measure_training(baseline_checkout, "all.csv", "--on-top-of", "sample")
            baseline_valuation_seconds = measure_valuation(baseline_checkout)
        measure_training(REPOSITORY_DIRECTORY, "sales.csv", "--on-top-of", "sample")
        advert_options = ["--add", "--prices", "advertised", "--column", "seller=source"]
        rows = [
            (
                "add 50,000 adverts to 4,800 sales",
                measure_training(REPOSITORY_DIRECTORY, "adverts.csv", *advert_options),
                baseline_seconds,
            ),
            ("add 200 sales to both", measure_training(REPOSITORY_DIRECTORY, "month.csv", "--add"), baseline_seconds),
            ("a whole valuation", measure_valuation(REPOSITORY_DIRECTORY), baseline_valuation_seconds),
        ]
        print(table.TABLE_HEADER, *(table.format_timing_row(*row) for row in rows), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=["levels", "speed"], default=["levels", "speed"])
    parser.add_argument("--baseline", type=Path, help="a checkout of the release to compare the times with")
    options = parser.parse_args()
    if "levels" in options.only:
        print_level_table(options.data.resolve())
    if "speed" in options.only:
        print_speed_table(options.data.resolve(), options.baseline and options.baseline.resolve())


if __name__ == "__main__":
    main()
