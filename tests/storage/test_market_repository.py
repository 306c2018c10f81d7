"""Test saving and opening markets, including crashes, corruption and released formats."""

import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from leafsim import LeafSimError, Market
from leafsim.cli import main
from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.preferences import Preferences
from leafsim.errors import ErrorCode
from leafsim.markets import operations
from leafsim.storage import market_directory, market_repository, user_files
from tests.assertions import raises_code
from tests.factories import (
    FIESTA,
    add_vehicle_ids,
    append_and_retrain,
    import_dataframe,
    make_dealer_sales,
    train_test_market,
)

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


def list_market_names():
    return [info.name for info in market_repository.list_markets()]


def read_stored_text(directory):
    """Return all text stored under `directory`. Parquet is decoded, because its compressed bytes are unsearchable."""
    tables = [pd.read_parquet(path).to_csv() for path in directory.rglob("*.parquet")]
    assert tables
    return " ".join([*tables, *(path.read_text(encoding="utf-8") for path in directory.rglob("*.json"))])


# mock.patch raises AttributeError for a missing target, so a renamed function cannot leave this test patching nothing.
CRASH_SCRIPT = """
import dataclasses, os, sys
from unittest import mock
from leafsim import Market
from leafsim.storage.market_repository import save_market

market = Market.open("small")
mock.patch("leafsim.storage.market_repository._remove_stale_files").start()
mock.patch(sys.argv[1], lambda *_, **__: os._exit(9)).start()
save_market(dataclasses.replace(market, version="new"), "old")
"""


CLEANUP_STEP = "leafsim.storage.market_directory.remove_other_versions"


def test_save_market_round_trips_valuation(dealer_market):
    market_repository.save_market(dealer_market)
    opened = Market.open("SMALL")
    assert opened.value(FIESTA) == dealer_market.value(FIESTA)
    assert opened.value(FIESTA).drivers == dealer_market.value(FIESTA).drivers
    assert opened.vehicles.equals(dealer_market.vehicles) and opened.provenance == dealer_market.provenance
    assert Market.open().name == "small"


@pytest.mark.slow
def test_open_market_migrates_format_1_with_same_rows_and_prices(data_directory):
    fixture_directory = STORED_DIRECTORY / "format-1"
    shutil.copytree(fixture_directory, data_directory)
    order = list_market_names()
    for name, estimates in json.loads((fixture_directory / "estimates.json").read_text()).items():
        info = market_repository.find_market(name)
        stored = pd.read_parquet(info.directory / info.version / "cars.parquet").query("own")
        market = Market.open(name)
        columns = list(market.vehicles)
        pd.testing.assert_frame_equal(
            market.vehicles.astype(object).reset_index(drop=True), stored[columns].astype(object), check_dtype=False
        )
        assert market.basis.as_of == info.basis.as_of and market.provenance.base_name == info.origin.base_name
        current_estimates = [
            result.estimate for result in market.estimate_all(market.vehicles.to_dict("records"), "market")
        ]
        assert np.median(np.abs(np.divide(current_estimates, estimates) - 1)) <= 0.03
        assert (
            market_repository.find_market(name).format == market_directory.MARKET_FORMAT
            and Market.open(name).version == market.version
        )
    assert list_market_names() == order
    assert Market.open("base").catalogue.extra_features == ["colour", "mpg"]
    assert user_files.load_preferences() == Preferences(250, AmountRule.from_amount(1200), True, 20, "Forecourt")


@pytest.mark.slow
def test_open_market_drops_personal_and_outcome_features_of_format_1(data_directory):
    shutil.copytree(STORED_DIRECTORY / "format-1", data_directory)
    market = Market.open("Undated")
    assert market.catalogue.extra_features == ["colour"]
    assert "Advisor A" not in read_stored_text(market_repository.find_market("Undated").directory)
    new_sales = (
        make_dealer_sales(20, seed=8)
        .drop(columns="sale_date")
        .assign(**{"Sales Advisor": "Advisor A", "Colour": "Red"})
    )
    assert append_and_retrain(market, new_sales).catalogue.extra_features == ["colour"]


def test_open_market_reads_format_2_with_same_values_and_sources(data_directory):
    fixture_directory = STORED_DIRECTORY / "format-2"
    shutil.copytree(fixture_directory, data_directory)
    for name, (vehicle, expected_values, files) in json.loads(
        (fixture_directory / "expected.json").read_text()
    ).items():
        market = Market.open(name)
        valuation = market.value(vehicle, on="market")
        *expected_prices, expected_sale_count = expected_values
        assert len(market.ledger.sales) == expected_sale_count
        if market.is_guide_based:  # retrained on the current guide
            assert expected_prices[1] < valuation.estimate < expected_prices[2]
        else:
            assert [valuation.estimate, valuation.low, valuation.high] == expected_prices
        assert [source.metadata.file_name for source in market.sources] == files
        assert len(valuation.comparables) == 10 and valuation.drivers.steps
    assert operations.undo_last_import(Market.open("base")).basis.vehicle_count == 54


def test_save_market_replaces_only_expected_version(dealer_market):
    market_repository.save_market(dealer_market)
    other = replace(dealer_market, name="Small", version="other")
    with raises_code(ErrorCode.MARKET_EXISTS):
        market_repository.save_market(other)
    with raises_code(ErrorCode.WRITE_CONFLICT):
        market_repository.save_market(other, expected_version="an earlier version")
    market_repository.save_market(other, expected_version=dealer_market.version)
    assert Market.open("small").version == "other"
    assert len(list(market_repository.find_market("small").directory.iterdir())) == 2


@pytest.mark.parametrize("name", ["../up", "..", "a\\b", "", "sample", "x" * 61, "a\0b"])
def test_save_market_rejects_invalid_name(dealer_market, name):
    with raises_code(ErrorCode.INVALID_MARKET_NAME):
        market_repository.save_market(replace(dealer_market, name=name))


@pytest.mark.parametrize("name", ["CON", "C: drive?", "Łódź 2026", "東京"])
def test_save_market_confines_special_names_to_data_directory(dealer_market, data_directory, name):
    market_repository.save_market(replace(dealer_market, name=name))
    assert Market.open(name).name == name
    assert market_repository.find_market(name).directory.parent == data_directory / "markets"


def test_rename_market_and_delete_market_update_listing(dealer_market, data_directory):
    market_repository.save_market(dealer_market)
    market_repository.rename_market("small", "Forecourt")
    assert list_market_names() == ["Forecourt"] and Market.open("forecourt").value(FIESTA).estimate
    market_repository.delete_market("Forecourt")
    assert list_market_names() == [] and not list(data_directory.rglob("*.parquet"))


def test_save_market_serializes_concurrent_writers(dealer_market):
    def save(number):
        try:
            return market_repository.save_market(replace(dealer_market, name=f"m{number % 3}", version=f"{number}" * 8))
        except LeafSimError:
            return "refused"

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(save, range(6))).count("refused") == 3
    assert [Market.open(name).basis.vehicle_count for name in list_market_names()] == [
        dealer_market.basis.vehicle_count
    ] * 3


def test_save_market_preserves_previous_version_on_full_disk(dealer_market, monkeypatch):
    market_repository.save_market(dealer_market)
    for allowed in range(9):
        remaining_calls = iter(range(allowed))

        def fail_fsync(_, remaining_calls=remaining_calls):
            if next(remaining_calls, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fail_fsync)
        with raises_code(ErrorCode.WRITE_FAILED, match="No space left"):
            market_repository.save_market(replace(dealer_market, version="new"), expected_version=dealer_market.version)
        assert Market.open("small").version == dealer_market.version


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "expected_version"), [("os.fsync", "old"), ("os.replace", "old"), (CLEANUP_STEP, "new")]
)
def test_save_market_is_atomic_under_crash(dealer_market, step, expected_version):
    market_repository.save_market(replace(dealer_market, version="old"))
    assert subprocess.run([sys.executable, "-c", CRASH_SCRIPT, step]).returncode == 9
    assert Market.open("small").version == expected_version
    market_repository.save_market(replace(dealer_market, version="later"), expected_version)
    assert Market.open("small").value(FIESTA) == dealer_market.value(FIESTA)


@pytest.mark.parametrize("file", ["manifest.json", "blocks.npy", "learned.json", "cars.parquet", "source-1.parquet"])
def test_open_market_reports_corruption_of_only_that_market(dealer_market, file):
    market_repository.save_market(replace(dealer_market, name="good", version="good"))
    market_repository.save_market(dealer_market)
    path = next(market_repository.find_market("small").directory.rglob(file))
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    [broken] = set(list_market_names()) - {"good"}
    with raises_code(ErrorCode.STORED_DATA_UNREADABLE):
        Market.open(broken)
    assert Market.open("good").value(FIESTA).estimate
    market_repository.delete_market(broken)
    assert list_market_names() == ["good"]


def test_open_market_rejects_newer_format(dealer_market):
    market_repository.save_market(dealer_market)
    (market_repository.find_market("small").directory / "manifest.json").write_text('{"format": 99, "name": "small"}')
    with raises_code(ErrorCode.STORED_DATA_UNREADABLE, match="newer LeafSim"):
        Market.open("small")


def test_save_market_omits_personal_data(data_directory):
    vehicles = add_vehicle_ids(make_dealer_sales(60)).assign(Buyer="Private Buyer", Phone="07700 900123")
    vehicles.loc[0, "price"] = 1
    market_repository.save_market(train_test_market("m", import_dataframe(vehicles)))
    stored = read_stored_text(data_directory)
    assert vehicles.reg[1] in stored and "Private Buyer" not in stored and "900123" not in stored


def test_cli_reports_corrupt_newest_market(dealer_market, tmp_path, capsys):
    market_repository.save_market(replace(dealer_market, name="older", version="older"))
    market_repository.save_market(dealer_market)
    (market_repository.find_market("small").directory / "manifest.json").write_text("{")
    next(market_repository.find_market("older").directory.rglob("cars.parquet")).write_bytes(b"PAR1")
    make_dealer_sales(5).to_csv(tmp_path / "stock.csv", index=False)
    assert main(["price", str(tmp_path / "stock.csv"), "--out", str(tmp_path / "out.csv")]) == 1
    assert "“small-" in capsys.readouterr().err and not (tmp_path / "out.csv").exists()
    main(["markets"])
    assert capsys.readouterr().out.count("is damaged") == 2


def test_save_market_does_not_reread_manifest(dealer_market, monkeypatch):
    market_repository.save_market(dealer_market)
    write = market_directory._write_manifest

    def write_then_fail_reads(*arguments):
        write(*arguments)
        patch.setattr(Path, "read_bytes", lambda _: os.close(-1))

    with monkeypatch.context() as patch:
        patch.setattr(market_directory, "_write_manifest", write_then_fail_reads)
        market_repository.save_market(replace(dealer_market, version="new"), expected_version=dealer_market.version)
    assert Market.open("small").version == "new"


@pytest.mark.parametrize("step", ["rename", "replace"])
def test_save_market_retries_transient_move_failure(dealer_market, monkeypatch, step):
    move, pending_errors = getattr(os, step), [PermissionError(errno.EACCES, "In use")] * 2

    def fail_then_move(*arguments):
        if pending_errors:
            raise pending_errors.pop()
        move(*arguments)

    monkeypatch.setattr(os, step, fail_then_move)
    market_repository.save_market(dealer_market)
    assert not pending_errors and Market.open("small").version == dealer_market.version


def test_check_writable_fails_before_training(data_directory, tmp_path, capsys):
    data_directory.write_text("a file at the path of the data directory")
    make_dealer_sales(60).to_csv(tmp_path / "sales.csv", index=False)
    assert main(["learn", str(tmp_path / "sales.csv"), "--name", "m"]) == 1
    assert capsys.readouterr().err.startswith("Could not write to the data folder")
