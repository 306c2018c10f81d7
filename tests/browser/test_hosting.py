"""The local, team and demo server modes. Every server listens on loopback only."""

import os
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import requests
from playwright.sync_api import expect

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.preferences import Preferences
from leafsim.filesystem import APP_ROOT
from leafsim.ingest.sales import UK_BASIS
from leafsim.storage import market_repository, user_files
from tests.browser.page_actions import click_control, enter_value, navigate_to_page, select_option, upload_file
from tests.factories import make_csv_upload, make_dealer_sales
from tests.server_helpers import (
    LEAFSIM_COMMAND,
    STREAMLIT_COMMAND,
    find_free_port,
    run_dashboard,
    run_server,
    write_secrets,
)


def get_listening_addresses(server):
    return [
        connection.laddr.ip
        for connection in psutil.Process(server.pid).net_connections()
        if connection.status == "LISTEN"
    ]


def test_local_mode_accepts_only_loopback_hosts(server):
    assert get_listening_addresses(server) == ["127.0.0.1"]
    hosts = {"localhost:1": 200, "[::1]:1": 200, "example.com": 400, "localhost.example.com": 400}
    assert {host: requests.get(server.url, headers={"Host": host}).status_code for host in hosts} == hosts


# Loading app.py is what `streamlit run` does before it serves anything; done alone, it opens no port.
@pytest.mark.parametrize("command", [[*LEAFSIM_COMMAND, "--address", "0.0.0.0"], [sys.executable, "-c", "import app"]])
def test_startup_rejects_public_address_without_auth(command, tmp_path):
    # The port is invalid, so this test cannot bind a public address even if the check regresses.
    environment_overrides = {
        "STREAMLIT_SERVER_ADDRESS": "0.0.0.0",
        "STREAMLIT_SERVER_PORT": "99999",
        "PYTHONPATH": str(APP_ROOT),
    }
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | environment_overrides, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1 and "sign-in is not set up" in result.stderr and "Traceback" not in result.stderr


def test_startup_rejects_malformed_secrets(tmp_path):
    write_secrets(tmp_path, '[access]\nallowed = ["a@team.example" "b@team.example"]')
    command = [*LEAFSIM_COMMAND, "--port", str(find_free_port())]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "secrets.toml cannot be read" in result.stderr and "line 2" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a second loopback address")
def test_demo_mode_binds_configured_address(data_directory, tmp_path):
    secrets = write_secrets(tmp_path, "[access]\ndemo = true")
    secrets.with_name("config.toml").write_text('[server]\naddress = "127.0.0.2"')
    with run_server(STREAMLIT_COMMAND, data_directory, cwd=tmp_path, address="127.0.0.2") as running_server:
        assert get_listening_addresses(running_server) == ["127.0.0.2"]


def test_demo_mode_hides_private_markets_and_writes_nothing(
    data_directory, copy_guide_market, dealer_market, open_page
):
    copy_guide_market(data_directory)
    market_repository.save_market(dealer_market)
    market_repository.save_market(
        replace(
            dealer_market,
            name="host's name",
            version="public",
            provenance=replace(dealer_market.provenance, is_public=True),
            basis=replace(UK_BASIS, vehicle_count=400),
        )
    )
    user_files.save_preferences(Preferences(target_profit=AmountRule.from_amount(4321)))
    before = {path: path.read_bytes() for path in data_directory.rglob("*") if path.is_file()}
    with run_dashboard(data_directory, "--demo") as running_server:
        page = open_page(running_server.url + "?market=small")
        expect(page.get_by_text("There is no market called")).to_be_visible()
        page.get_by_role("combobox", name="Market").click()
        expect(page.get_by_role("option")).to_have_text(["Market: uk", "Market: UK guide"])

        page = open_page(running_server.url)
        click_control(page, "What should I pay?", "tab")
        expect(page.get_by_role("spinbutton", name="Target profit")).not_to_have_value("4321")
        page.get_by_text("My usual figures").click()
        enter_value(page, "Usual profit", 7)
        navigate_to_page(page, "Data")
        upload_file(page, make_csv_upload(make_dealer_sales(80)))
        click_control(page, "Import these cars")
        expect(page.get_by_text("It has 80 cars")).to_be_visible()
        navigate_to_page(page, "Price a car")
        select_option(page, "Market", "Market: My market")  # an upload does not change the selection
        expect(page.get_by_text("Based on 80 sales")).to_be_visible()
        expect(open_page(page.url).get_by_text("There is no market called")).to_be_visible()
        assert requests.put(running_server.url + "_stcore/upload_file/a/b", data=bytes(2_300_000)).status_code == 413
    assert {path: path.read_bytes() for path in data_directory.rglob("*") if path.is_file()} == before


def test_servers_share_data_directory(data_directory, dealer_market, open_page):
    market_repository.save_market(dealer_market)
    with run_dashboard(data_directory) as first, run_server(STREAMLIT_COMMAND, data_directory) as second:
        assert get_listening_addresses(second) == ["127.0.0.1"]
        reader_page, writer_page = open_page(second.url), open_page(first.url + "sales")
        expect(reader_page.get_by_text("Based on 400 sales")).to_be_visible()
        upload_file(writer_page, make_csv_upload(make_dealer_sales(60, seed=9)))
        click_control(writer_page, "Add these cars")
        expect(writer_page.get_by_text("It has 460 cars")).to_be_visible()
        enter_value(reader_page, "Mileage", 12_000)
        expect(reader_page.get_by_text("Based on 460 sales")).to_be_visible()
