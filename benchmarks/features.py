"""Timings of the dealer's features in Python, on the command line and in Chromium, for a usual and a large dealer.

uv run python -m benchmarks.features

Each time is a multiple of its interface's baseline from the same run: one valuation in Python, `leafsim markets` on the
command line, and a new mileage in the browser. The DVSA and the ONS are loopback stubs.
"""

import os
import re
import tempfile
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.book import measure_seconds, populate_appraisals
from benchmarks.browser import measure_interaction, measure_reruns, open_page
from benchmarks.speed import measure_command
from benchmarks.table import format_duration
from leafsim import Market
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.dealer.vehicle_text import parse_text_for_vehicle
from leafsim.markets import index_update
from leafsim.presentation import customer_sheets
from leafsim.presentation.pdf_customer_sheet import build_customer_sheet_pdf
from leafsim.presentation.pdf_valuation import build_valuation_pdf
from leafsim.services import Workspace, mot_service
from leafsim.storage import backup, market_repository
from tests.advert_factories import add_adverts, make_adverts
from tests.browser.page_actions import click_control, download_file, locate_field, navigate_to_page, upload_file
from tests.factories import FIESTA, import_dataframe, make_csv_upload, make_dealer_sales, train_test_market
from tests.markets.ons_stub import run_ons_stub
from tests.mot.dvsa_stub import DvsaStub, make_test, make_vehicle
from tests.server_helpers import launch_chromium, run_dashboard, wait_for_idle

USUAL_SALE_COUNT, USUAL_APPRAISAL_COUNT, USUAL_ADVERT_COUNT = 800, 2_000, 200
SCALES = (1, 10)
REPEAT_COUNT = 3  # after one warm-up call
MARKET_NAME = "My market"
BASELINE = "baseline"
SEARCH_LABEL = "Type or paste a car"


class FeatureBenchmark:
    """One dealer's data in `directory`. Each `measure_<interface>` returns seconds by feature, with BASELINE."""

    def __init__(self, directory, scale, dvsa_stub):
        self.home, self.backup_path, self.adverts_path = (directory / name for name in ("home", "b.zip", "adverts.csv"))
        os.environ["LEAFSIM_HOME"] = str(self.home)
        self.dvsa_stub, self.serial_numbers, self.workspace = dvsa_stub, count(), Workspace()
        guide = Market.open("sample")
        sales = import_dataframe(make_dealer_sales(USUAL_SALE_COUNT * scale, days=730))
        self.market = train_test_market(MARKET_NAME, sales, base=guide)
        market_repository.save_market(self.market)
        populate_appraisals(self.workspace, self.market, [], USUAL_APPRAISAL_COUNT * scale)
        self.adverts = make_adverts(guide, USUAL_ADVERT_COUNT * scale)
        self.adverts.to_csv(self.adverts_path, index=False)

    def register_plate(self):
        """Return a plate that the stub knows and that no cache holds."""
        first, second = divmod(next(self.serial_numbers), 24)
        plate = "ZZ68Z" + "".join("ABCDEFGHJKLMNOPRSTUVWXYZ"[index] for index in (first, second))
        self.dvsa_stub.vehicles[plate] = make_vehicle(plate, [make_test("2026-06-15", 40_000 + 1_000 * second)])
        return plate

    def build_title(self):
        return f"2019 Volkswagen Golf 1.5 TSI Match DSG {30 + next(self.serial_numbers)}k"

    def measure_python(self):
        market = self.market

        def appraise_vehicle():
            return AppraisalResult.from_appraisal(market, Appraisal(FIESTA))

        def build_offer_pdf():
            result = appraise_vehicle()
            comparables = customer_sheets.select_default_comparables(customer_sheets.list_sheet_comparables(result))
            options = customer_sheets.SheetOptions(tuple(comparables), shows_retail_price=True)
            saved = SavedAppraisal.from_result(result, "", 7)
            build_customer_sheet_pdf(customer_sheets.build_offer_sheet(saved, "", options, result))

        operations = {
            BASELINE: lambda: market.value(FIESTA).drivers,
            "price a title": lambda: market.value(parse_text_for_vehicle(market, self.build_title(), {}).vehicle),
            "look up a plate": lambda: mot_service.look_up_record(self.workspace, self.register_plate()),
            "offer sheet": build_offer_pdf,
            "valuation PDF": lambda: build_valuation_pdf(appraise_vehicle(), ""),
            "back up": lambda: backup.save_backup(self.backup_path),
            "restore": lambda: backup.restore_backup(self.backup_path),
            "add a seller's adverts": lambda: add_adverts(market, self.adverts),
            "update the index": index_update.update_price_index,
        }
        return {name: repeat_measurement(measure_seconds, operation) for name, operation in operations.items()}

    def measure_cli(self):
        advert_options = ["--name", MARKET_NAME, "--add", "--prices", "advertised", "--seller", "Rival Motors"]
        commands = {
            BASELINE: lambda: ["markets"],
            "look up a plate": lambda: ["lookup", self.register_plate()],
            "back up": lambda: ["backup", "--out", self.backup_path],
            "restore": lambda: ["restore", self.backup_path],
            "update the index": lambda: ["update"],
        }
        seconds = {
            name: repeat_measurement(lambda build_arguments: measure_command(*build_arguments())[0], command)
            for name, command in commands.items()
        }
        return seconds | {"add a seller's adverts": measure_command("learn", self.adverts_path, *advert_options)[0]}

    def measure_browser(self):
        with run_dashboard(self.home) as server, launch_chromium() as browser:
            page = open_page(browser, server.url)
            wait_for_idle(page)
            search_field = locate_field(page, SEARCH_LABEL)

            def measure_entry(build_text):
                search_field.fill(build_text())
                return measure_interaction(page, lambda: search_field.press("Enter"))["all"] / 1000

            def measure_click(label, expected_text):
                """Return the seconds from a click on the button `label` until `expected_text` shows."""
                wait_for_idle(page)

                def click_and_wait():
                    page.get_by_role("button", name=label).first.click()
                    # A locator would poll at intervals of up to half a second.
                    page.wait_for_function("text => document.body.textContent.includes(text)", arg=expected_text)

                return measure_seconds(click_and_wait)

            def measure_download(label):
                wait_for_idle(page)
                return measure_seconds(lambda: download_file(page, label))

            seconds = {
                BASELINE: measure_reruns([page])[0][1],
                "look up a plate": repeat_measurement(measure_entry, self.register_plate),
                "price a title": repeat_measurement(measure_entry, self.build_title),
                "valuation PDF": repeat_measurement(measure_download, "Valuation (PDF)"),
                "offer sheet": measure_click("Offer sheet", "Download PDF") + measure_download("Download PDF"),
            }
            page.goto(server.url + "settings")
            seconds["back up"] = measure_click("Back up", "Download the backup")
            page.reload()
            click_control(page, "Restore")
            page.locator("input[type=file]").set_input_files(self.backup_path)
            seconds["restore"] = measure_click("Restore this backup", "Restored")
            page.reload()
            navigate_to_page(page, "Data")
            seconds["update the index"] = measure_click("Update the index", "is up to date")
            page.get_by_role("radiogroup").get_by_text("Another seller's adverts").click()
            wait_for_idle(page)
            upload_file(page, make_csv_upload(self.adverts))
            seller_field = page.get_by_role("combobox", name=re.compile("^Seller"))
            seller_field.click()
            seller_field.fill("Other Motors")
            page.get_by_role("option").filter(has_text="Other Motors").click()
            seconds["add a seller's adverts"] = measure_click(
                "Add these adverts", f"Added {len(self.adverts):,} adverts"
            )
        return seconds


def repeat_measurement(measure, argument):
    """Return the median of REPEAT_COUNT results of `measure(argument)`, after one warm-up call."""
    return median([measure(argument) for _ in range(REPEAT_COUNT + 1)][1:])


def format_cell(seconds, feature):
    """Return the time of `feature` with its multiple of the baseline, or "" if the interface lacks the feature."""
    if feature not in seconds:
        return ""
    return f"{format_duration(seconds[feature])} ({seconds[feature] / seconds[BASELINE]:.1f}×)"


def main():
    with DvsaStub() as dvsa_stub, run_ons_stub() as ons_stub:
        os.environ |= dvsa_stub.environment | {index_update.URL_ENVIRONMENT_VARIABLE: ons_stub.url}
        for scale in SCALES:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
                benchmark = FeatureBenchmark(Path(directory), scale, dvsa_stub)
                columns = [benchmark.measure_python(), benchmark.measure_cli(), benchmark.measure_browser()]
            print(f"\n| {scale} times the usual size | Python | command line | browser |\n|---|---|---|---|")
            for feature in columns[0]:
                print("|", " | ".join([feature, *(format_cell(seconds, feature) for seconds in columns)]), "|")


if __name__ == "__main__":
    main()
