"""Tests of the subcommands, run in process."""

import json
from typing import NamedTuple

import pandas as pd
import pytest

from leafsim import Market
from leafsim.cli import main, run_command
from leafsim.cli.parser import build_parser
from leafsim.errors import ErrorCode
from leafsim.storage import market_repository
from tests.advert_factories import make_adverts
from tests.assertions import raises_code
from tests.factories import (
    make_dealer_sales,
)


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line in a temporary directory that contains sales.csv."""
    monkeypatch.chdir(tmp_path)
    make_dealer_sales(120).to_csv("sales.csv", index=False)
    return lambda command_line: CommandResult(main(command_line.split()), *capsys.readouterr())


def assert_command_fails(run_cli, command_line, code):
    """Assert that the command raises `code`, and that `main` reports the error on stderr with exit code 1."""
    with raises_code(code) as error_info:
        run_command(build_parser().parse_args(command_line.split()))
    result = run_cli(command_line)
    assert (result.exit_code, result.stdout) == (1, "")
    assert str(error_info.value) in result.stderr
    return result


@pytest.mark.slow
def test_learn_markets_and_price_end_to_end(run_cli):
    result = run_cli("learn sales.csv --name mine --json")
    sales = pd.read_csv("sales.csv")
    assert result.exit_code == 0
    assert "Training" in result.stderr
    expected_summary = {"cars": 120, "median_price": sales.price.median(), "left_out": {}}
    assert json.loads(result.stdout).items() >= expected_summary.items()
    assert "mine\t120 sales" in run_cli("markets").stdout

    assert run_cli("price sales.csv --out out.csv --comparables comps.csv").exit_code == 0
    priced, comparables = pd.read_csv("out.csv"), pd.read_csv("comps.csv")
    assert list(priced) == [*sales, "estimate", "low", "high", "confidence", "similarity", "note", "verdict"]
    pd.testing.assert_frame_equal(priced[list(sales)], sales)
    valuation = Market.open("mine").value(sales.iloc[3])
    expected_values = [valuation.estimate, valuation.low, valuation.high, valuation.confidence]
    assert priced.loc[3, "estimate":"confidence"].tolist() == expected_values
    row_comparables = comparables[comparables.row == 4]
    assert row_comparables["rank"].tolist() == list(range(1, 11))
    expected_prices = [comparable.adjusted_price for comparable in valuation.comparables]
    assert row_comparables.adjusted_price.tolist() == expected_prices


@pytest.mark.slow
def test_learn_existing_market_add_undo_and_replace(run_cli, dealer_market):
    market_repository.save_market(dealer_market)
    result = assert_command_fails(run_cli, "learn sales.csv --name small", ErrorCode.MARKET_EXISTS)
    assert "--add or --replace" in result.stderr
    assert run_cli("learn sales.csv --name small --add").exit_code == 0
    assert Market.open("small").basis.vehicle_count == 520
    assert "sales.csv" in run_cli("undo small").stdout
    assert Market.open("small").vehicles.equals(dealer_market.vehicles)
    assert_command_fails(run_cli, "undo small", ErrorCode.MARKET_WOULD_BE_EMPTY)
    assert run_cli("learn sales.csv --name small --replace").exit_code == 0
    assert Market.open("small").basis.vehicle_count == 120


@pytest.mark.slow
def test_learn_as_of_and_price_on(run_cli):
    make_dealer_sales(120).drop(columns="sale_date").to_csv("undated.csv", index=False)
    assert json.loads(run_cli("learn undated.csv --name m --as-of 2026-06 --json").stdout)["as_of"] == "2026-06-01"
    assert (
        "--as-of" in assert_command_fails(run_cli, "learn undated.csv --name m --add", ErrorCode.DATE_REQUIRED).stderr
    )
    totals = {}
    for valuation_date in ("market", "2026-06-01", "2027-06"):
        assert run_cli(f"price undated.csv --out out.csv --on {valuation_date}").exit_code == 0
        totals[valuation_date] = pd.read_csv("out.csv").estimate.sum()
    assert totals["market"] == totals["2026-06-01"] > 1.05 * totals["2027-06"]


@pytest.mark.slow
def test_learn_ambiguous_date_order_names_option(run_cli):
    make_dealer_sales(120).assign(sale_date=["03/04/2026", "05/06/2026"] * 60).to_csv("ambiguous.csv", index=False)
    result = assert_command_fails(run_cli, "learn ambiguous.csv --name m", ErrorCode.AMBIGUOUS_DATE_ORDER)
    assert "--date-order day-first" in result.stderr
    result = run_cli("learn ambiguous.csv --name m --date-order day-first --json")
    assert json.loads(result.stdout)["as_of"] == "2026-06-05"


@pytest.mark.parametrize(
    ("command_line", "code", "named_value"),
    [
        ("learn missing.csv --name m", ErrorCode.FILE_UNREADABLE, "missing.csv"),
        ("learn sales.csv --name m --column price", ErrorCode.INVALID_ARGUMENT, "ROLE=HEADER"),
        ("learn sales.csv --name m --column cost=price", ErrorCode.UNKNOWN_FIELD, "cost"),
        ("learn sales.csv --name m --column price=Wonga", ErrorCode.COLUMN_NOT_FOUND, "Wonga"),
        ("learn sales.csv --name m --currency pounds", ErrorCode.INVALID_CURRENCY, "pounds"),
        ("learn sales.csv --name m --as-of June", ErrorCode.INVALID_DATE, "June"),
        ("learn sales.csv --name m --as-of 2999-01", ErrorCode.FUTURE_DATE, "2999"),
        ("undo sample", ErrorCode.MARKET_READ_ONLY, "guide"),
        ("price sales.csv --out sales.csv", ErrorCode.OUTPUT_PATH_CONFLICT, "sales.csv"),
        ("price sales.csv --out out.pdf", ErrorCode.UNSUPPORTED_OUTPUT_FORMAT, "out.pdf"),
        ("price sales.csv --out nowhere/out.csv", ErrorCode.OUTPUT_DIRECTORY_NOT_FOUND, "nowhere"),
        ("price sales.csv --out out.csv --market nope", ErrorCode.MARKET_NOT_FOUND, "nope"),
        ("price sales.csv --out out.csv --costs 5", ErrorCode.INVALID_ARGUMENT, "--bid"),
        ("price sales.csv --out out.csv --bid --profit nan", ErrorCode.INVALID_ARGUMENT, "--profit"),
    ],
)
def test_main_invalid_arguments(run_cli, command_line, code, named_value):
    assert named_value.lower() in assert_command_fails(run_cli, command_line, code).stderr.lower()


@pytest.mark.slow
def test_learn_adds_sellers_adverts_before_and_after_sales(run_cli, data_directory, copy_guide_market, guide_market):
    copy_guide_market(data_directory)
    adverts = make_adverts(guide_market, 24)
    adverts.to_csv("rival.csv", index=False)
    adverts[:12].assign(dealer="Hill Motors").to_csv("site.csv", index=False)
    adverts[:15].assign(sale_date="2026-12-28").to_csv("sold.csv", index=False)
    assert run_cli("learn rival.csv --name mine --seller Rival").exit_code == 0
    assert_command_fails(run_cli, "learn rival.csv --name mine --add", ErrorCode.PRICE_KIND_MISMATCH)
    assert json.loads(run_cli("learn sold.csv --name mine --add --json").stdout)["cars"] == 15
    result = run_cli("learn site.csv --name mine --add --prices advertised --column seller=dealer --json")
    summary = json.loads(result.stdout)
    assert (summary["cars"], summary["adverts"], summary["sellers"]) == (15, 36, ["Hill Motors"])

    assert run_cli("learn rival.csv --name later --on-top-of sample").exit_code == 0
    assert run_cli("price rival.csv --out out.csv --comparables comparables.csv").exit_code == 0
    comparables = pd.read_csv("comparables.csv")
    named = comparables.dropna(subset="seller")
    assert (set(named.seller), set(named.price_is), set(named.market)) == (
        {"Rival", "Hill Motors"},
        {"advertised"},
        {"mine"},
    )
    assert named.sale_date.isna().all() and named.advert_date.notna().all()

    assert run_cli("undo mine").exit_code == run_cli("undo mine").exit_code == 0
    market = Market.open("mine")
    assert market.has_only_adverts and [file.metadata.sellers for file in market.adverts.files] == [("Rival",)]
