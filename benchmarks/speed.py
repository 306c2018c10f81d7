"""The timings in docs/figures.md, each measured in the same run as its baseline.

uv run python -m benchmarks.speed ../shared/data [--only search python cli dealer browser visitors adverts million]
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from numba import njit
from sklearn.metrics import pairwise_distances

from benchmarks import browser, table, visitors
from benchmarks.accuracy import load_clean_sales, split_train_test
from leafsim import LeafSim, Market
from leafsim.pricing.training.cross_validation import build_baseline_features, fit_baseline
from leafsim.similarity import get_leaf_indices
from leafsim.vehicles.schema import ATTRIBUTES
from tests import factories
from tests.factories import add_vehicle_ids, make_dealer_sales
from tests.server_helpers import LEAFSIM_COMMAND, launch_chromium, run_dashboard, wait_for_idle
from tests.simulation import simulate_vehicles


def measure_median_seconds(operation, inputs):
    """Return the median seconds of `operation` over `inputs`, after one warm-up call."""
    operation(inputs[0])
    times = []
    for argument in inputs:
        start_time = time.perf_counter()
        operation(argument)
        times.append(time.perf_counter() - start_time)
    return median(times)


def measure_command(*arguments):
    """Run `leafsim` with `arguments` and return its seconds and peak resident memory in GB."""
    start_time, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(
        [*LEAFSIM_COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start_time, peak_bytes / 1e9


def search_brute_force(model, train, queries):
    """Return the indices of each query's 50 nearest training rows by Hamming distance between leaf indices."""
    distances = pairwise_distances(model.calc_leaf_indexes(queries), model.calc_leaf_indexes(train), metric="hamming")
    return np.argsort(distances, axis=1)[:, :50]


@njit(nogil=True)
def count_shared_leaves(train_leaves, query):
    """Return the number of leaves that each training row shares with `query`, by a vectorized scan of every row."""
    counts = np.empty(len(train_leaves), np.int32)
    for row in range(len(train_leaves)):
        count = np.int32(0)
        for tree in range(len(query)):
            count = np.int32(count + np.int32(train_leaves[row, tree] == query[tree]))
        counts[row] = count
    return counts


def search_cached_leaves(model, train_leaves, queries):
    """Return the indices of each query's 50 nearest rows of `train_leaves`, with a thread per core for a batch."""

    def find_nearest(query):
        distances = -count_shared_leaves(train_leaves, query)
        nearest = np.argpartition(distances, 50)[:50]
        return nearest[np.argsort(distances[nearest])]

    query_leaves = get_leaf_indices(model, queries)
    if len(query_leaves) == 1:
        return [find_nearest(query_leaves[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(find_nearest, query_leaves))


def measure_valuation_seconds(market, vehicles):
    """Return the median seconds of one valuation, including its Shapley values."""
    return measure_median_seconds(
        lambda vehicle: market.value(vehicle).drivers, vehicles[list(ATTRIBUTES)].to_dict("records")
    )


class BenchmarkSuite:
    """The timing sections. Each `measure_<section>` returns rows of (label, seconds, baseline seconds), and a note."""

    def __init__(self, public_data_directory, data_directory):
        self.archive_path, self.data_directory = public_data_directory / "uk-archive.zip", data_directory
        self.sales = load_clean_sales(self.archive_path)
        self.vehicles = self.sales.vehicles

    @cached_property
    def training_seconds(self):
        """Train the market "uk" on first access, and return the seconds that it took."""
        return measure_command("learn", self.archive_path, "--name", "uk")[0]

    def measure_search(self):
        """Time the leaf similarity search against a compiled scan of cached leaves, and the article's brute force."""
        train, test = split_train_test(self.sales, 0)
        model = fit_baseline(train.vehicles, tree_count=500)
        train_features, queries = (
            build_baseline_features(train.vehicles),
            build_baseline_features(test.sample(frac=1, random_state=0)),
        )
        search, rows = LeafSim(model).fit(train_features), []
        baselines = {
            "a compiled scan": partial(search_cached_leaves, model, get_leaf_indices(model, train_features)),
            "the article's search": partial(search_brute_force, model, train_features),
        }
        for size, repeats in ((1, 15), (300, 2)):
            batches = [queries.iloc[start : start + size] for start in range(0, size * repeats, size)]
            seconds = measure_median_seconds(lambda batch: search.most_similar(batch, 50), batches)
            for name, baseline in baselines.items():
                label = f"python: top 50 for {size} of the held-out cars, 500 trees, against {name}"
                rows.append((label, seconds, measure_median_seconds(baseline, batches)))
        return rows, ""

    def measure_python(self):
        """Time one valuation through the Python API."""
        assert self.training_seconds
        seconds = measure_valuation_seconds(Market.open("uk"), self.vehicles.sample(60, random_state=1))
        return [("python: a whole valuation", seconds, None)], ""

    def measure_cli(self):
        """Time the `learn` and `price` commands."""
        rows = [("command: learn the UK listings", self.training_seconds, None)]
        file, output_stem = self.data_directory / "cars.csv", self.data_directory / "out"
        self.vehicles.sample(500, random_state=2).to_csv(file, index=False)
        rows.append(("command: learn 500 cars", measure_command("learn", file, "--name", "small")[0], None))
        for size in (30, 10_000, 100_000):
            self.vehicles.sample(size, replace=True, random_state=3).to_csv(file, index=False)
            price_arguments = ["price", file, "--market", "uk", "--out"]
            rows.append(
                (f"command: price {size:,} cars", measure_command(*price_arguments, f"{output_stem}.csv")[0], None)
            )
            workbook_seconds = measure_command(
                *price_arguments, f"{output_stem}.xlsx", "--comparables", f"{output_stem}.csv"
            )[0]
            rows.append(("command: the same to a workbook, with comparables", workbook_seconds, None))
        return rows, ""

    def measure_dealer(self):
        """Time training on the UK guide with 800 and 8,000 sales, and appending a month to each."""
        Market.open("sample")
        rows = []
        for size in (800, 8_000):
            vehicles = add_vehicle_ids(make_dealer_sales(size, days=730).sort_values("sale_date"))
            month_size = size // 24
            vehicles[:-month_size].to_csv(self.data_directory / "book.csv", index=False)
            vehicles[-2 * month_size :].to_csv(self.data_directory / "month.csv", index=False)
            name_arguments = ["--name", f"book {size}"]
            seconds = measure_command(
                "learn", self.data_directory / "book.csv", *name_arguments, "--on-top-of", "sample"
            )[0]
            rows.append((f"command: learn {size:,} sales on the UK guide", seconds, None))
            rows.append(
                (
                    "command: add a month to them",
                    measure_command("learn", self.data_directory / "month.csv", *name_arguments, "--add")[0],
                    None,
                )
            )
        return rows, ""

    def measure_adverts(self):
        """Time training and one valuation on a synthetic file in the form and size of the 2022 adverts."""
        (self.data_directory / "2022.zip").write_bytes(factories.make_2022_adverts_upload(442_000).content)
        seconds, peak = measure_command("learn", self.data_directory / "2022.zip", "--name", "2022")
        market = Market.open("2022")
        valuation_seconds = measure_valuation_seconds(market, market.vehicles.sample(30, random_state=1))
        rows = [
            ("the 2022 stand-in: learn", seconds, None),
            ("the 2022 stand-in: a whole valuation", valuation_seconds, None),
        ]
        model_count = len(market.catalogue.variants.by_model)
        size = f"{market.basis.vehicle_count:,} cars of {model_count:,} models"
        return rows, f"The 2022 stand-in ({size}) took {peak:.1f} GB to learn."

    def measure_browser(self):
        """Time the pages in Chromium."""
        assert self.training_seconds
        self.vehicles.to_parquet(self.data_directory / "cars.parquet")
        return browser.run_browser_benchmark(self.data_directory, self.data_directory / "cars.parquet")

    def measure_visitors(self):
        """Time responses under concurrent sessions."""
        assert self.training_seconds
        return visitors.run_load_benchmark(self.data_directory, self.archive_path)

    def measure_million(self):
        """Time training and one valuation on a million simulated vehicles, and measure the memory use."""
        vehicles = simulate_vehicles(1_000_000, seed=1)
        vehicles.to_csv(self.data_directory / "million.csv", index=False)
        seconds, peak = measure_command("learn", self.data_directory / "million.csv", "--name", "million")
        with run_dashboard(self.data_directory) as server, launch_chromium() as chrome:
            page = chrome.new_page()
            for path in ("", "market", "accuracy", "how_it_works"):
                page.goto(f"{server.url}{path}?market=million")
                page.locator(".js-plotly-plot, .vega-embed").first.wait_for(timeout=120_000)
                wait_for_idle(page)
            serving_gb = psutil.Process(server.pid).memory_info().rss / 1e9
        valuation_seconds = measure_valuation_seconds(Market.open("million"), vehicles.sample(30, random_state=1))
        rows = [
            ("a million cars: learn", seconds, None),
            ("a million cars: a whole valuation", valuation_seconds, None),
        ]
        return rows, f"A million cars took {peak:.1f} GB to learn and {serving_gb:.2f} GB to serve."


def main():
    sections = ["search", "python", "cli", "dealer", "browser", "visitors", "adverts", "million"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data_directory:
        os.environ["LEAFSIM_HOME"] = data_directory
        suite, notes = BenchmarkSuite(options.data.resolve(), Path(data_directory)), []
        print(table.TABLE_HEADER)
        for section in options.only:
            rows, note = getattr(suite, f"measure_{section}")()
            notes.append(note)
            for label, seconds, baseline_seconds in rows:
                print(table.format_timing_row(label, seconds, baseline_seconds), flush=True)
        print("", *filter(None, notes), sep="\n")


if __name__ == "__main__":
    main()
