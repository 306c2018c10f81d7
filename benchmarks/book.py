"""Page timings with 50,000 appraisals and 5,000 vehicles in stock. The baseline is Accuracy with an empty database.

uv run python -m benchmarks.book
"""

import os
import tempfile
import time
from dataclasses import replace
from datetime import date
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks import table
from benchmarks.browser import measure_interaction, measure_reruns, open_page
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.ingest import read_tables
from leafsim.services import Workspace, dealer_service
from leafsim.storage import appraisals, market_repository
from leafsim.vehicles.schema import ATTRIBUTES
from tests.factories import (
    FIESTA,
    add_vehicle_ids,
    import_dataframe,
    make_csv_upload,
    make_dealer_sales,
    train_test_market,
)
from tests.server_helpers import launch_chromium, locate_page_link, run_dashboard, wait_for_idle

APPRAISAL_COUNT, INVENTORY_SIZE, SALE_COUNT = 50_000, 5_000, 4_000
PAGE_TITLES = ("Appraisals", "My stock", "Buying", "Results", "Data", "The market", "Accuracy", "Price a car")
LOT_COUNTS = (500, 5_000)  # a large auction, and ten times that
_REPEAT_COUNT = 4  # the first load has cold caches


def _add_stock_dates_and_costs(vehicles, end_date):
    days = pd.to_timedelta(np.random.default_rng(1).integers(1, 120, len(vehicles)), "D")
    return vehicles.assign(**{"Date in": end_date - days, "Purchase price": (vehicles.price * 0.85).round()})


def populate_appraisals(workspace, market, plates, count=APPRAISAL_COUNT):
    """Save `count` appraisals of vehicles from `market`. The first ones have `plates`."""
    saved = SavedAppraisal.from_result(AppraisalResult.from_appraisal(market, Appraisal(FIESTA)), "", 7)
    vehicles = market.vehicles[list(ATTRIBUTES)].sample(count, replace=True, random_state=1).to_dict("records")
    with workspace.database.begin_write() as connection:  # one transaction for speed; the app uses one per save
        for index, vehicle in enumerate(vehicles):
            plate = plates[index] if index < len(plates) else f"X{index}"
            appraisal = Appraisal(vehicle, plate=plate).with_adjustment("Tyres", -200)
            appraisals._write_appraisal(connection, replace(saved, appraisal=appraisal, saved_on="2025-01-01"))


def measure_seconds(operation):
    """Return the seconds of one call of `operation`."""
    start_time = time.perf_counter()
    operation()
    return time.perf_counter() - start_time


def _measure_page_loads(browser, data_directory, titles):
    """Return (first, median of later) load seconds by page title, and the seconds from a mileage edit to the price."""
    load_seconds = {title: [] for title in titles}
    with run_dashboard(data_directory) as server:
        page = open_page(browser, server.url)
        wait_for_idle(page)
        for title in titles * _REPEAT_COUNT:
            link = locate_page_link(page, title)
            load_seconds[title].append(measure_interaction(page, link.click)["all"] / 1000)
        [(price_seconds, _)] = measure_reruns([page])
        page.close()
    return {title: (times[0], median(times[1:])) for title, times in load_seconds.items()}, price_seconds


def _measure_bid_uploads(browser, data_directory, lots):
    """Return the seconds from upload to bids for each of LOT_COUNTS, after a warm-up upload of 10 lots."""
    seconds_by_size = {}
    with run_dashboard(data_directory) as server:
        for size in (10, *LOT_COUNTS):
            page = browser.new_page()
            page.goto(server.url + "buying")
            page.get_by_test_id("stFileUploader").wait_for()
            wait_for_idle(page)
            file = {"name": "lots.csv", "mimeType": "text/csv", "buffer": make_csv_upload(lots.head(size)).content}
            start_time = time.perf_counter()
            page.locator("input[type=file]").set_input_files(file)
            page.get_by_test_id("stDataFrame").filter(visible=True).wait_for()
            seconds_by_size[size] = time.perf_counter() - start_time
            page.close()
    return {size: seconds_by_size[size] for size in LOT_COUNTS}


def run_database_benchmark(data_directory):
    """Return rows of (label, seconds, baseline seconds), and a note. `data_directory` must be LEAFSIM_HOME."""
    sales = add_vehicle_ids(make_dealer_sales(SALE_COUNT))
    market = train_test_market("book", import_dataframe(_add_stock_dates_and_costs(sales, sales.sale_date)))
    market_repository.save_market(market)
    stock = make_dealer_sales(INVENTORY_SIZE, seed=2, days=1).drop(columns="sale_date")
    stock = _add_stock_dates_and_costs(stock, pd.Timestamp(date.today())).assign(
        stock_no=[f"S{n}" for n in range(INVENTORY_SIZE)]
    )
    workspace = Workspace()

    def import_inventory():
        priced_inventory = price_inventory(market, read_tables([make_csv_upload(stock)], purpose="stock"))
        dealer_service.apply_inventory_update(
            workspace, dealer_service.prepare_inventory_update(workspace, priced_inventory)
        )

    with launch_chromium() as browser:
        empty_loads, price_before = _measure_page_loads(browser, data_directory, ("Accuracy", "Price a car"))
        populate_appraisals(workspace, market, sales.reg.tolist())
        import_seconds = measure_seconds(import_inventory)
        full_loads, price_after = _measure_page_loads(browser, data_directory, PAGE_TITLES)
        bid_seconds = _measure_bid_uploads(browser, data_directory, stock[[*ATTRIBUTES, "price"]])

    cold_baseline, warm_baseline = empty_loads["Accuracy"]
    rows = [
        (f"full book: open {title}", warm_seconds, warm_baseline) for title, (_, warm_seconds) in full_loads.items()
    ]
    rows += [(f"full book: first open {title}", full_loads[title][0], cold_baseline) for title in PAGE_TITLES[:4]]
    rows += [(f"full book: bids for a list of {size:,} lots", seconds, None) for size, seconds in bid_seconds.items()]
    rows += [
        ("full book: new mileage to new price", price_after, price_before),
        (f"full book: read, price and keep a list of {INVENTORY_SIZE:,} cars", import_seconds, None),
        ("full book: export it", measure_seconds(lambda: dealer_service.export_workspace_workbook(workspace)), None),
    ]
    return rows, f"The full book is {workspace.database.path.stat().st_size / 1e6:.0f} MB."


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data_directory:
        os.environ["LEAFSIM_HOME"] = data_directory
        rows, note = run_database_benchmark(Path(data_directory))
    print(table.TABLE_HEADER)
    for label, seconds, baseline_seconds in rows:
        print(table.format_timing_row(label, seconds, baseline_seconds))
    print("", note, sep="\n")


if __name__ == "__main__":
    main()
