"""Raising a format number migrates each earlier format through its own steps."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest

from leafsim import LeafSimError, Market
from leafsim.dealer.inventory import DamageMark, FactSource
from leafsim.markets.ledger import Ledger
from leafsim.markets.market_data import Provenance
from leafsim.markets.source_file import PRICE_DATE, SOURCE_NUMBER, SourceFile
from leafsim.storage import appraisals, inventory, market_directory, market_repository, migrations
from leafsim.storage.database import Database
from leafsim.vehicles.schema import ID_COLUMNS
from tests.storage.test_serialization import read_table
from tests.storage.test_snapshot import FIXTURE_DIRECTORY


def read_source_files(name):
    directory = market_repository.find_market(name).directory
    return {path.name: path.read_bytes() for path in directory.rglob("source-*.parquet")}


def test_raising_market_format_keeps_sources_and_stock_numbers(data_directory, monkeypatch):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    original, source_files = Market.open("Full"), read_source_files("Full")
    next_format = market_directory.MARKET_FORMAT + 1
    monkeypatch.setattr(market_directory, "MARKET_FORMAT", next_format)
    Market.open("Full")
    assert market_repository.find_market("Full").format == next_format
    migrated = Market.open("Full")
    assert len(source_files) == 2 and read_source_files("Full") == source_files
    assert migrated.provenance == original.provenance and migrated.provenance.removed_row_ids
    assert migrated.ledger.sales.equals(original.ledger.sales)
    assert {"U1000", "U2019"} <= set(migrated.ledger.sales["stock_number"])


@pytest.mark.parametrize("directory_name", ["all-fields", "format-2"])
def test_format_2_market_on_guide_moves_to_advert_groups(data_directory, guide_market, directory_name):
    shutil.copytree(FIXTURE_DIRECTORY.with_name(directory_name), data_directory)
    info, source_files = market_repository.find_market("On the guide"), read_source_files("On the guide")
    sales = Ledger.from_sources(market_directory.read_sources(info), "sold", info.origin).sales
    assert info.format == 2 and len(sales) == info.basis.vehicle_count

    migrated = Market.open("On the guide")
    reopened = Market.open("On the guide")
    saved = market_repository.find_market("On the guide")
    assert (saved.format, saved.version, saved.saved_at) == (3, migrated.version, info.saved_at)
    assert read_source_files("On the guide") == source_files and reopened.basis == info.basis
    assert reopened.vehicles.price.to_dict() == sales.price.to_dict()
    assert reopened.provenance.base_basis == guide_market.basis
    mg4 = {"make": "MG", "model": "MG4", "year": 2023, "mileage": 20_000, "battery_kwh": 64}
    assert reopened.value(mg4).estimate == migrated.value(mg4).estimate
    assert {(row.price_kind, row.is_advert_group) for row in reopened.value(mg4).comparables} == {("advertised", True)}


def test_format_2_market_on_base_gains_row_price_kinds(data_directory):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    market = Market.open("On a base")
    kinds = market.artifacts.vehicles.groupby("own")["price kind"].unique().map(list).to_dict()
    assert kinds == {True: [market.basis.price_kind], False: [market.provenance.base_basis.price_kind]}


def test_format_2_market_keeps_sales_that_current_rules_would_drop(data_directory):
    """Format 2 counted a sale whose date moved twice, and did not apply a cancellation at price 0."""
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    info = market_repository.find_market("Full")
    [first_source, *_] = market_directory.read_sources(info)
    rows = first_source.rows.drop(columns=[SOURCE_NUMBER, PRICE_DATE])
    rows = rows[~rows.withdrawn & (rows.mileage > 500)][:2].drop(columns=list(ID_COLUMNS), errors="ignore")
    moved, cancelled = rows[:1].assign(sale_date=rows.sale_date + pd.Timedelta(days=2)), rows[1:]
    tables = [rows, pd.concat([moved, cancelled, cancelled.assign(price=0, withdrawn=True)])]
    sources = [
        SourceFile.from_rows(replace(first_source.metadata, number=number, import_number=number), table)
        for number, table in enumerate(tables, 1)
    ]
    stored_sale_ids = pd.Index([10_000_000, 10_000_001, 20_000_000])
    stored_prices = pd.Series([*rows.price, *moved.price], stored_sale_ids)
    assert len(Ledger.from_sources(sources, "sold", Provenance()).sales) == 1

    provenance, _ = migrations._retain_stored_sales(sources, "sold", Provenance(), stored_prices)
    assert Ledger.from_sources(sources, "sold", provenance).sales.index.equals(stored_sale_ids)


def test_failed_write_after_migration_keeps_the_original_files(data_directory, monkeypatch):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    source_files = read_source_files("Full")

    def fail_to_write(*_):
        raise OSError

    monkeypatch.setattr(market_directory, "_write_manifest", fail_to_write)
    assert len(Market.open("Full").sources) == 2
    assert market_repository.find_market("Full").format == 2 and read_source_files("Full") == source_files


def test_format_without_migration_is_refused_and_unchanged(data_directory):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    source_files = read_source_files("Full")
    path = market_repository.find_market("Full").directory / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 0}))
    with pytest.raises(LeafSimError):
        Market.open("Full")
    assert read_source_files("Full") == source_files


def test_every_market_format_has_a_migration():
    assert list(migrations.MARKET_MIGRATIONS) == list(range(1, market_directory.MARKET_FORMAT + 1))


@pytest.mark.parametrize("fails", [False, True])
def test_database_migration_runs_once_and_atomically(data_directory, monkeypatch, fails):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    database = Database(data_directory / "book.sqlite")
    statements = ("UPDATE forecasts SET estimate = estimate + 1", "SELECT missing" if fails else "SELECT 1")
    monkeypatch.setitem(migrations.DATABASE_MIGRATIONS, migrations.get_database_format() + 1, statements)
    for _ in range(2):
        if fails:
            with pytest.raises(LeafSimError):
                appraisals.load_forecasts(database, "Full")
        else:
            assert appraisals.load_forecasts(database, "Full")[0].estimate == 9_001
    assert read_table(database.path, "forecasts")[0]["estimate"] == (9_000 if fails else 9_001)


def test_book_format_1_gains_damage_marks_and_sources(data_directory):
    path = shutil.copytree(FIXTURE_DIRECTORY, data_directory) / "book.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        remark = "The asking price could not be read. The list calls it a write-off or non-runner. No trims."
        connection.execute("UPDATE stock SET remark = ? WHERE id = 1", [remark])
    original_rows = read_table(path, "stock")
    items = inventory.load_inventory(Database(path)).items
    assert [item.damage for item in items] == [DamageMark.DAMAGED] + 3 * [DamageMark.NONE]
    assert [item.get_source("purchase_price") for item in items] == 3 * [FactSource.LIST] + [FactSource.PURCHASE]
    assert items[3].get_source("preparation") is FactSource.APPRAISAL
    original_rows[0]["remark"] = "The asking price could not be read. No trims."
    assert [{name: row[name] for name in original_rows[0]} for row in read_table(path, "stock")] == original_rows
