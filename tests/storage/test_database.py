"""Concurrency, durability and compatibility of the SQLite database."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import openpyxl

from leafsim.cli import main
from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.inventory_diff import ADDED
from leafsim.dealer.offer import VAT_QUALIFYING, DealTerms
from leafsim.dealer.saved_appraisal import BOUGHT, LOST, OPEN
from leafsim.dealer.stock_status import AgeingRule, AgeingStep
from leafsim.errors import ErrorCode
from leafsim.services import DemoWorkspace, Workspace, dealer_service
from leafsim.storage import appraisals, database, inventory, market_repository
from tests.assertions import raises_code
from tests.factories import FIESTA
from tests.services.helpers import list_appraisals, save_appraisal

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


def test_database_is_shared_by_a_team_and_rejects_stale_writes(dealer_market):
    ann, bob = Workspace("ann@example.com"), Workspace("bob@example.com")
    draft = save_appraisal(ann, dealer_market)
    [ann_copy], [bob_copy] = list_appraisals(ann), list_appraisals(bob, "ann")
    assert bob_copy.author_email == "ann@example.com"
    for _ in range(2):  # idempotent, as a double click requires
        appraisals.set_appraisal_status(bob.database, bob_copy, BOUGHT, 7_000)
    for stale_write in (
        lambda: appraisals.set_appraisal_status(ann.database, ann_copy, LOST),
        lambda: appraisals.delete_appraisal(ann.database, ann_copy),
    ):
        with raises_code(ErrorCode.WRITE_CONFLICT):
            stale_write()
    dealer_service.save_draft_appraisal(ann, dealer_market, draft)
    assert [record.status for record in list_appraisals(ann)] == [OPEN, BOUGHT]

    [item] = inventory.load_inventory(ann.database).in_stock
    assert (item.registration, item.purchase_price, item.days_in_stock) == ("AB12 CDE", 7_000, 0)
    inventory.update_inventory_item(bob.database, replace(item, asking_price=9_000))
    with raises_code(ErrorCode.WRITE_CONFLICT):
        inventory.update_inventory_item(ann.database, replace(item, asking_price=8_000))
    inventory.save_ageing_rule(bob.database, AgeingRule((AgeingStep(10, 99),)), AgeingRule())
    with raises_code(ErrorCode.WRITE_CONFLICT):
        inventory.save_ageing_rule(ann.database, AgeingRule((AgeingStep(20, 99),)), AgeingRule())

    appraisals.set_appraisal_status(bob.database, list_appraisals(bob, status=BOUGHT)[0], OPEN)
    assert inventory.load_inventory(ann.database).items == []


def test_database_creation_with_concurrent_writers(dealer_market):
    demo_workspace = DemoWorkspace()
    save_appraisal(demo_workspace, dealer_market)
    [saved] = list_appraisals(demo_workspace)
    with ThreadPoolExecutor(8) as executor:
        list(
            executor.map(
                lambda author: appraisals.save_appraisal(
                    Workspace().database, replace(saved, id=None, author_email=author)
                ),
                "abcdefgh" * 3,
            )
        )
    assert sorted(record.author_email for record in list_appraisals(Workspace())) == sorted("abcdefgh" * 3)


def test_database_rolls_back_after_crash_or_full_disk(dealer_market, monkeypatch):
    workspace = Workspace()
    save_appraisal(workspace, dealer_market)
    before, size = list_appraisals(workspace), workspace.database.path.stat().st_size
    crash_script = """import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")
connection.execute("UPDATE appraisals SET title = hex(randomblob(500000))")
os._exit(9)"""
    subprocess.run([sys.executable, "-c", crash_script, workspace.database.path])
    assert workspace.database.path.stat().st_size > size  # the process exited mid-transaction
    assert list_appraisals(workspace) == before

    def connect_with_page_limit(path, connect=database._connect):
        connection = connect(path)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    monkeypatch.setattr(database, "_connect", connect_with_page_limit)
    with raises_code(ErrorCode.WRITE_FAILED):
        appraisals.save_appraisal(workspace.database, replace(before[0], id=None, title="x" * 100_000))
    assert list_appraisals(workspace) == before


def test_database_rejects_newer_or_corrupt_file_without_modifying_it(dealer_market):
    workspace = Workspace()
    save_appraisal(workspace, dealer_market)
    with closing(sqlite3.connect(workspace.database.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    newer_content, corrupt_content = workspace.database.path.read_bytes(), b"not a book" * 99
    for content, expected_pattern in (
        (newer_content, "newer"),
        (corrupt_content, database.DATABASE_FILE),
        (b"", "empty"),
    ):
        workspace.database.path.write_bytes(content)
        with raises_code(ErrorCode.STORED_DATA_UNREADABLE, expected_pattern):
            save_appraisal(workspace, dealer_market)
        with raises_code(ErrorCode.STORED_DATA_UNREADABLE, expected_pattern):
            list_appraisals(workspace)
        assert workspace.database.path.read_bytes() == content


def test_database_broken_link_is_not_an_empty_book(data_directory, tmp_path):
    data_directory.mkdir()
    Workspace().database.path.symlink_to(tmp_path / "unplugged.sqlite")
    with raises_code(ErrorCode.STORED_DATA_UNREADABLE):
        list_appraisals(Workspace())


def test_database_format_1_fixture_loads_and_exports(data_directory, dealer_market, tmp_path):
    shutil.copytree(STORED_DIRECTORY / "book-1", data_directory)
    # The stored forecast refers to a source of market format 2, which has no token.
    sources = [replace(source, metadata=replace(source.metadata, token="")) for source in dealer_market.sources]
    market_repository.save_market(replace(dealer_market, sources=sources))
    stored_database = Workspace().database
    lost, bought = list_appraisals(Workspace())
    assert (bought.author_email, bought.adjusted_price, bought.offer, bought.price_paid) == (
        "ann@example.com",
        9_750,
        7_950,
        7_900,
    )
    assert bought.appraisal == Appraisal(
        FIESTA,
        terms=DealTerms(400, AmountRule.from_amount(1_000), True, 20),
        plate="AB12 CDE",
        preparation_cost_override=500,
        vat_treatment_override=VAT_QUALIFYING,
    ).with_condition("Average", -250)
    assert (lost.status, lost.appraisal.plate) == (LOST, "=1+1")
    assert [
        (item.display_identifier, item.asking_price, item.total_cost)
        for item in inventory.load_inventory(stored_database).items
    ] == [
        ("AB12 CDE", None, 8_400),
        ("007", 8_995, 7_000),
    ]
    assert inventory.load_ageing_rule(stored_database).steps[0] == (20, 101)
    assert inventory.list_inventory_imports(stored_database)[0].changes[0].change_type == ADDED
    assert appraisals.load_forecasts(stored_database, "small") == [(10_000_000, 9_000, 8_000, 10_000, "")]

    assert main(["export", "--out", str(tmp_path / "book.xlsx")]) == 0
    sheets = openpyxl.load_workbook(tmp_path / "book.xlsx")
    row_counts = {sheet.title: sheet.max_row - 1 for sheet in sheets}
    assert row_counts == {
        "Appraisals": 2,
        "Stock": 2,
        "Stock changes": 1,
        "Ageing rule": 4,
        "Sales": 400,
        "Track record": 1,
    }
    assert (sheets["Appraisals"]["B2"].value, sheets["Appraisals"]["B2"].data_type) == ("=1+1", "s")
