"""Test `leafsim.markets.index_update` against a loopback stub of the ONS's time series endpoint."""

import gzip
from datetime import date

import numpy as np
import pandas as pd
import pytest

from leafsim import Market
from leafsim.cli import main
from leafsim.errors import ErrorCode
from leafsim.guide import compute_log_price_level
from leafsim.guide.index_months import extend_official_table
from leafsim.guide.price_index import get_official_months
from leafsim.markets import index_update
from leafsim.markets.download import DownloadLimits
from leafsim.services import Workspace
from leafsim.services.demo_workspace import DemoWorkspace
from tests.assertions import raises_code
from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market
from tests.markets.ons_stub import DECEMBER_2026, build_document, build_series, run_ons_stub


@pytest.fixture
def stub(monkeypatch):
    with run_ons_stub() as response:
        monkeypatch.setenv("LEAFSIM_ONS_URL", response.url)
        yield response


def assert_update_fails(code):
    held = get_official_months()
    with raises_code(code):
        index_update.update_price_index()
    assert get_official_months() == held


def test_update_command_adds_later_months_once(stub):
    level = compute_log_price_level(2027.0, 5, "Petrol")
    stub.body, stub.headers = gzip.compress(stub.body), {"Content-Encoding": "gzip"}
    assert main(["update"]) == 0
    assert np.exp(compute_log_price_level(2027.0, 5, "Petrol") - level) == pytest.approx(0.9, abs=0.001)
    assert index_update.update_price_index() == (0, date(2026, 12, 1), 0)
    assert not index_update.is_index_update_due()


@pytest.mark.parametrize(
    ("build_body", "code"),
    [
        (lambda series: b"<html>Maintenance</html>", ErrorCode.INDEX_MALFORMED),
        (lambda series: b"[" * 500_000, ErrorCode.INDEX_MALFORMED),
        (lambda series: build_document(series, "D7BT"), ErrorCode.INDEX_MALFORMED),
        (lambda series: build_document({}), ErrorCode.INDEX_MISMATCH),
        (
            lambda series: build_document({month: value * 0.9 for month, value in series.items()}),
            ErrorCode.INDEX_MISMATCH,
        ),
        (lambda series: build_document(series | {DECEMBER_2026: 1_060}), ErrorCode.INDEX_IMPLAUSIBLE),
        (lambda series: build_document(series | {DECEMBER_2026: np.nan}), ErrorCode.INDEX_IMPLAUSIBLE),
        (
            lambda series: build_document(series | {DECEMBER_2026 + 1: series[DECEMBER_2026]}),
            ErrorCode.INDEX_IMPLAUSIBLE,
        ),
        (lambda series: b" " * 2_000_001, ErrorCode.LIMIT_EXCEEDED),
    ],
)
def test_update_price_index_invalid_response(stub, build_body, code):
    stub.body = build_body(build_series())
    assert_update_fails(code)


@pytest.mark.parametrize(
    ("changes", "read_timeout", "code"),
    [
        ({"status": 503}, 5, ErrorCode.DOWNLOAD_REFUSED),
        ({"headers": {"Content-Length": 1_000_000}}, 5, ErrorCode.DOWNLOAD_FAILED),
        ({"delay": 0.5}, 0.1, ErrorCode.DOWNLOAD_FAILED),
        ({"delay": 0.02}, 5, ErrorCode.LIMIT_EXCEEDED),
    ],
    ids=["status", "truncated", "read timeout", "total timeout"],
)
def test_update_price_index_transport_failure(stub, monkeypatch, changes, read_timeout, code):
    vars(stub).update(changes)
    total_timeout = 0.2 if code is ErrorCode.LIMIT_EXCEEDED else 30
    monkeypatch.setattr(index_update, "DOWNLOAD_LIMITS", DownloadLimits(2_000_000, read_timeout, total_timeout))
    assert_update_fails(code)


def test_update_price_index_write_failure(stub, data_directory):
    data_directory.write_text("not a directory")
    assert_update_fails(ErrorCode.WRITE_FAILED)


def test_update_price_index_replaces_corrupt_file(stub, data_directory):
    held = get_official_months()
    data_directory.mkdir()
    (data_directory / "price_index.json").write_text('{"year": 20')
    assert get_official_months() == held
    assert index_update.update_price_index().added_month_count > 0


def test_update_price_index_unavailable_in_demo(stub):
    with raises_code(ErrorCode.UNAVAILABLE_IN_DEMO):
        DemoWorkspace().update_price_index()
    assert stub.request_count == 0


def test_extend_official_table_skips_learned_change():
    official = pd.DataFrame({"when": [2026.042], "index": [100.0]})
    months = tuple(enumerate([100.0, 90.0, 80.0, 40.0], 2026 * 12))
    extended = extend_official_table(official, months, flat_until=2026.208)
    assert extended.to_numpy().tolist() == [[2026.042, 100], [2026.208, 100], [2026.292, 50]]


@pytest.mark.slow
def test_cached_markets_follow_update(stub, data_directory, copy_guide_market, guide_market):
    copy_guide_market(data_directory)
    workspace, sales = Workspace(), make_dealer_sales(120)
    sales = import_dataframe(sales[sales.sale_date < "2026-11-01"])
    workspace.save_market(train_test_market("standalone", sales))
    workspace.save_market(train_test_market("on guide", sales, guide_market))
    names = ["sample", "standalone", "on guide"]
    before = np.array([workspace.open_market(name).value(FIESTA).estimate for name in names])
    assert stub.request_count == 0
    assert main(["update"]) == 0
    after = np.array([workspace.open_market(name).value(FIESTA).estimate for name in names])
    assert after / before == pytest.approx([0.9] * 3, abs=0.01)
    assert after.tolist() == [Market.open(name).value(FIESTA).estimate for name in names]


@pytest.mark.slow
def test_market_base_skips_index_change_before_last_sale(stub):
    """The index falls in December. A dealer's trend already includes that, unless the sales end earlier."""
    assert get_official_months()[-1][0] == DECEMBER_2026 - 1
    sales, workspace = make_dealer_sales(60, days=180), Workspace()
    old_sales = make_dealer_sales(150, seed=2)
    base = train_test_market("base", import_dataframe(old_sales[old_sales.sale_date < "2026-07-01"]))
    for name, last_sale_date in {"early": "2026-11-15", "late": "2026-12-31"}.items():
        imported = import_dataframe(sales[sales.sale_date <= last_sale_date])
        workspace.save_market(train_test_market(name, imported, base))
    before = np.array([Market.open(name).value(FIESTA).estimate for name in ("early", "late")])
    index_update.update_price_index()
    after = np.array([Market.open(name).value(FIESTA).estimate for name in ("early", "late")])
    # The dealer's fitted slope on the index adjustment scales the fall of 10% that the early market follows.
    assert 0.85 < after[0] / before[0] < 0.95 and after[1] == before[1]
