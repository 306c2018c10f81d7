"""Test the sales import pipeline, through the page and through `leafsim learn`."""

import json
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from leafsim import Market
from leafsim.cli import main
from leafsim.filesystem import APP_ROOT
from leafsim.ingest import ImportOptions, RejectionReason, read_tables
from leafsim.markets import imports
from leafsim.markets.ledger import Ledger
from leafsim.services import market_tasks
from tests.factories import add_vehicle_ids, make_csv_upload, make_dealer_sales


@pytest.fixture
def sales_file(tmp_path):
    """Return a file of 60 sales with one missing price, one price outlier and one model that needs the guide."""
    vehicles = add_vehicle_ids(make_dealer_sales(60)).astype({"make": str, "model": str, "price": object})
    vehicles.loc[0, "price"] = None
    vehicles.loc[1, "price"] *= 100
    vehicles.loc[vehicles.model == "3 Series", "model"] = "320d"
    path = tmp_path / "sales.csv"
    vehicles.to_csv(path, index=False)
    return path


@pytest.fixture
def call_counts(monkeypatch):
    """Return a counter of the calls that parse rows and that build a ledger."""
    counts = Counter()

    def count_calls(owner, name):
        function = getattr(owner, name)

        def wrapper(*args, **kwargs):
            counts[name] += 1
            return function(*args, **kwargs)

        monkeypatch.setattr(owner, name, wrapper)

    count_calls(imports, "read_sales")
    count_calls(Ledger, "__init__")
    return counts


@pytest.fixture
def submitted_imports(monkeypatch):
    """Return a list that receives each `PendingImport` submitted for training."""
    submitted, create_training_task = [], market_tasks.create_training_task

    def record_import(workspace, name, pending, *args, **kwargs):
        submitted.append(pending)
        return create_training_task(workspace, name, pending, *args, **kwargs)

    monkeypatch.setattr(market_tasks, "create_training_task", record_import)
    return submitted


def upload_on_page(path):
    app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=60).run().switch_page("pages/sales.py").run()
    app.file_uploader[0].upload(path.name, path.read_bytes(), "text/csv").run()
    assert not app.exception and not app.error
    return app


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def submit_on_page(app, monkeypatch):
    monkeypatch.setattr("leafsim.ui.jobs.start_job", lambda *args, **kwargs: None)
    find_widget(app.button, "Import these cars").click().run()
    assert not app.exception and not app.error


@pytest.mark.slow
@pytest.mark.parametrize("uses_guide", [True, False])
def test_prepare_import_page_equals_command(
    uses_guide, sales_file, submitted_imports, data_directory, copy_guide_market, monkeypatch
):
    copy_guide_market(data_directory)
    app = upload_on_page(sales_file)
    if not uses_guide:
        find_widget(app.selectbox, "Base market").select_index(0).run()
    submit_on_page(app, monkeypatch)
    base_arguments = ["--on-top-of", "sample"] if uses_guide else []
    assert main(["learn", str(sales_file), "--name", "mine", *base_arguments]) == 0

    page, command = submitted_imports
    pd.testing.assert_frame_equal(page.ledger.sales, command.ledger.sales)
    pd.testing.assert_frame_equal(page.report.all_rows, command.report.all_rows)
    assert (page.basis, page.provenance, page.notes) == (command.basis, command.provenance, command.notes)
    assert (page.base is not None) == uses_guide
    assert page.report.exclusion_counts == {RejectionReason.MISSING_PRICE: 1, RejectionReason.PRICE_OUTLIER: 1}


@pytest.mark.slow
@pytest.mark.parametrize("price_header", ["price", "price (EUR)"])
def test_prepare_import_page_parses_once(
    price_header, sales_file, call_counts, data_directory, copy_guide_market, monkeypatch
):
    copy_guide_market(data_directory)
    pd.read_csv(sales_file).rename(columns={"price": price_header}).to_csv(sales_file, index=False)
    submit_on_page(upload_on_page(sales_file), monkeypatch)
    assert call_counts == {"read_sales": 1, "__init__": 1}


def test_prepare_import_command_parses_once(sales_file, call_counts):
    assert main(["learn", str(sales_file), "--name", "mine"]) == 0
    assert call_counts == {"read_sales": 1, "__init__": 1}
    assert Market.open("mine").basis.vehicle_count == 58


def test_prepare_import_ignores_preview_with_other_options():
    sheets = read_tables([make_csv_upload(make_dealer_sales(60))])
    preview = imports.parse_sales(sheets, ImportOptions())
    assert imports.prepare_import(sheets, ImportOptions(currency="EUR"), preview=preview).basis.currency == "EUR"


def test_prepare_import_keeps_confirmed_unit_when_base_changes(dealer_market):
    sheets = read_tables([make_csv_upload(make_dealer_sales(60))])
    base = replace(dealer_market, basis=replace(dealer_market.basis, unit="km"))
    preview = imports.parse_sales(sheets, ImportOptions())
    assert imports.prepare_import(sheets, base=base).basis.unit == "km"
    assert imports.prepare_import(sheets, base=base, preview=preview).basis.unit == preview.sales.basis.unit == "miles"


def test_learn_json_uses_reason_values_as_keys(sales_file, capsys):
    assert main(["learn", str(sales_file), "--name", "mine", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["left_out"] == {"no price": 1, "price far from those of like cars": 1}


def test_rejection_reason_keeps_released_values():
    released_values = {
        "duplicate of another row", "a total, not a car", "no car in the row", "not a completed sale",
        "nothing shows that it sold", "a write-off or a non-runner", "more cells than the header has",
        "price in another currency", "no price", "no make", "no model", "no year", "no mileage", "placeholder price",
        "impossible sale date", "impossible year", "impossible mileage", "price far from those of like cars",
        "already in this market", "replaced by a later row for the same car", "removed from this market by hand",
    }  # fmt: skip
    assert released_values <= set(RejectionReason)
