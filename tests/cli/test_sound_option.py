"""Test `leafsim price --sound`."""

import pandas as pd
import pytest

from leafsim.cli import run_command
from leafsim.cli.parser import build_parser
from leafsim.errors import ErrorCode
from tests.assertions import raises_code

LOTS_CSV = """Lot,Make,Model,Year,Mileage,Grade,Remarks
11,Ford,Fiesta,2021,24000,3,
12,Ford,Fiesta,2021,24000,3,Cat S
13,Ford,Fiesta,2021,24000,3,Flood damage
14,Ford,Fiesta,2021,24000,U,
"""


@pytest.fixture
def price_lots(tmp_path, monkeypatch, data_directory, copy_guide_market):
    copy_guide_market(data_directory)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lots.csv").write_text(LOTS_CSV, encoding="utf-8")

    def run_price_command(options):
        run_command(build_parser().parse_args(f"price lots.csv --bid --out bids.csv {options}".split()))
        return pd.read_csv("bids.csv")["max_bid"]

    return run_price_command


def test_price_sound_overrules_only_named_lots(price_lots):
    bids = price_lots("--sound 12 --sound 14")
    assert bids.notna().tolist() == [True, True, False, True]
    assert bids[1] == bids[0] > bids[3]


def test_price_sound_unknown_lot(price_lots, tmp_path):
    with raises_code(ErrorCode.INVALID_ARGUMENT):
        price_lots("--sound 99")
    assert not (tmp_path / "bids.csv").exists()
