"""The sales, inventory and analysis pages, and the dataset download."""

import io
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

from leafsim import LeafSimError
from leafsim.markets import datasets
from leafsim.markets.datasets import ADVERTS_2022
from leafsim.storage import market_repository
from tests import factories
from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    download_file,
    enter_value,
    locate_price,
    navigate_to_page,
    read_amount,
    select_option,
    select_row,
    upload_file,
)
from tests.factories import make_csv_upload, make_dealer_sales
from tests.server_helpers import run_dashboard


def test_sales_page_imports_appends_renames_and_deletes_market(server, open_page):
    vehicles = make_dealer_sales(160).assign(sale_date=["03/04/2026", "05/06/2026"] * 80, Customer="Private")
    vehicles.loc[4, "price"] = 1
    vehicles = vehicles.assign(price=vehicles.price.map("${:,}".format)).rename(columns={"price": "Wonga"})
    page = open_page(server.url + "sales?market=sample")
    upload_file(page, make_csv_upload(vehicles[:120], sep=";"))
    expect(page.get_by_text("holds the price?")).to_be_visible()
    select_option(page, "Price", "Wonga")
    page.get_by_text("Day first").click()
    expect(page.get_by_text("119 cars can be used")).to_be_visible()
    expect(page.get_by_text("may hold people's details")).to_be_visible()
    click_control(page, "Import these cars")
    expect(page.get_by_text("Trained “My market” on 119 sales, as of June 2026")).to_be_visible()
    rejected_rows = pd.read_csv(io.BytesIO(download_file(page, "rows left out")))
    assert rejected_rows[["Row in file", "Left out because"]].to_numpy().tolist() == [[6, "placeholder price"]]

    upload_file(page, make_csv_upload(vehicles[100:], sep=";"))
    click_control(page, "Add these cars")
    expect(page.get_by_text("It has 159 cars")).to_be_visible()
    navigate_to_page(page, "Price a car")
    expect(locate_price(page)).to_contain_text("$")
    assert "\\" not in locate_price(page).inner_text()

    navigate_to_page(page, "Data")
    click_control(page, "Rename")
    enter_value(page, "New name", "Forecourt")
    expect(page).to_have_url(re.compile("market=Forecourt"))
    click_control(page, "Delete")
    click_control(page, "Delete permanently")
    expect(page).to_have_url(re.compile("market=sample"))


def test_inventory_page_prices_exports_and_opens_vehicle(server, open_page, guide_market):
    vehicles = pd.DataFrame(
        {
            "Ref": ["007", "=1+1"],
            "Make": "Ford",
            "Model": ["Focus", "Nonesuch"],
            "Year": 2017,
            "Miles": 30_000,
        }
    )
    estimate = guide_market.value({"make": "Ford", "model": "Focus", "year": 2017, "mileage": 30_000}).estimate
    vehicles["Price"] = 2 * estimate
    page = open_page(server.url + "stock?market=sample")
    click_control(page, "Try an example list")
    expect(page.get_by_text("24 of 24 cars priced")).to_be_visible()
    upload_file(page, make_csv_upload(vehicles))
    expect(page.get_by_text("1 of 2 cars priced")).to_be_visible()
    totals = [guide_market.basis.format_money(total) for total in (estimate, estimate, 0)]
    expect(page.get_by_test_id("stMetricValue")).to_have_text(totals)
    table = pd.read_csv(io.BytesIO(download_file(page, "as CSV")), dtype=str)
    assert (table.Ref.tolist(), table.verdict[0], table.estimate[0]) == (["007", "'=1+1"], "Well above", str(estimate))
    sheet = openpyxl.load_workbook(io.BytesIO(download_file(page, "Download as Excel"))).active
    assert [sheet["A2"].value, sheet["A3"].data_type, sheet["G2"].value] == ["007", "s", estimate]
    select_row(page, 0)
    click_control(page, "Open its valuation")
    expect(page.get_by_role("heading", name="2017 Ford Focus", exact=True)).to_be_visible()
    expect(locate_price(page)).to_have_text(totals[0])
    navigate_to_page(page, "My stock")
    page.reload()
    expect(page.get_by_text("1 of 2 cars priced")).to_be_visible()


def test_analysis_pages_respond_to_controls(server, open_page, guide_market):
    page = open_page(server.url + "market?market=sample")
    select_option(page, "Make", "Audi")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Make: all Audi")).to_be_visible()
    click_control(page, "Depreciation", "tab")
    expect(page.get_by_text("Value retained")).to_have_count(2)
    click_control(page, "The rows", "tab")
    rows = pd.read_csv(io.BytesIO(download_file(page, "Download these rows")))
    assert sorted(rows.price) == sorted(guide_market.vehicles.price[guide_market.vehicles.make == "Audi"])
    click_control(page, "What drives prices", "tab")
    expect(page.get_by_text("moves prices most")).to_be_visible()

    navigate_to_page(page, "Accuracy")
    expect(page.get_by_role("heading", name="of a real advert")).to_be_visible()
    expect(page.get_by_text("Error against similarity")).to_be_visible()
    page.get_by_text("Age", exact=True).click()
    expect(page.get_by_text("Median error by age")).to_be_visible()

    navigate_to_page(page, "How it works")
    total = page.get_by_text("This tree predicts")
    before = total.inner_text()
    page.get_by_text(re.compile(r"^Year \d+$")).click()
    expect(total).not_to_have_text(before)
    average, library = (row.locator("td").all_inner_texts()[1:] for row in page.locator("tr").all()[-2:])
    assert average == library


@pytest.fixture
def download_stub_url(tmp_path):
    """Yield the URL of a loopback HTTP server that serves `tmp_path` as a stub for Kaggle."""
    http_server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=http_server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{http_server.server_port}/"
    http_server.shutdown()


def test_dataset_download_stores_no_seller_names(
    download_stub_url, tmp_path, data_directory, copy_guide_market, open_page
):
    (tmp_path / "2022.zip").write_bytes(factories.make_2022_adverts_upload(1_500).content)
    with run_dashboard(
        copy_guide_market(data_directory), LEAFSIM_UK_URL=download_stub_url + "2022.zip"
    ) as running_server:
        page = open_page(running_server.url)
        click_control(page, "Examples")
        click_control(page, "Download real UK adverts")
        expect(page.get_by_text(re.compile("Based on .* UK adverts, October 2022"))).to_be_visible(timeout=120_000)
        expect(page.get_by_text("Retail price today")).to_be_visible()
        expect(page.get_by_text("All are from Oct 2022")).to_be_visible()
    assert not any(
        "Motors" in pd.read_parquet(path).to_csv() for path in (data_directory / "markets").rglob("*.parquet")
    )


def test_dataset_download_rejects_biased_prices_and_offers_fallback(
    public_data_directory, download_stub_url, tmp_path, data_directory, copy_guide_market, open_page
):
    (tmp_path / "2022.zip").write_bytes(factories.make_2022_adverts_upload(600, price_factor=1.6).content)
    (tmp_path / "2020.zip").write_bytes((public_data_directory / "uk-archive.zip").read_bytes())
    links = {"LEAFSIM_UK_URL": download_stub_url + "2022.zip", "LEAFSIM_UK_2020_URL": download_stub_url + "2020.zip"}
    with run_dashboard(copy_guide_market(data_directory), **links) as running_server:
        page = open_page(running_server.url)
        click_control(page, "Examples")
        click_control(page, "Download real UK adverts")
        expect(page.get_by_role("alert")).to_contain_text("were not kept", timeout=120_000)
        click_control(page, "Get the July 2020 listings instead")
        navigate_to_page(page, "Accuracy")
        page.reload()
        expect(page.get_by_text("Getting the July 2020 adverts")).to_be_visible()
    assert market_repository.list_markets() == []


def test_uk_listings_price_today_and_on_market_date(uk_market, data_directory, copy_guide_market, open_page):
    copy_guide_market(data_directory)
    market_repository.save_market(uk_market)
    with run_dashboard(data_directory) as running_server:
        page = open_page(running_server.url + "accuracy")
        expect(page.get_by_role("heading", name="Half of prices were within")).to_be_visible()
        select_row(page, 0)
        expect(page.get_by_text("As a test car, it was priced at")).to_be_visible()

        page = open_page(running_server.url + M4_QUERY.replace("sample", "uk"))
        expect(page.get_by_text("Retail price today")).to_be_visible()
        click_control(page, "More details")
        click_control(page, "market's date, July 2020")
        expect(page.get_by_text("Retail price in July 2020")).to_be_visible()
        expect(page).to_have_url(re.compile("on=market"))
        assert read_amount(locate_price(page)) == pytest.approx(30_485, rel=0.08)
        select_option(page, "Year", "2018")
        enter_value(page, "Make", "Nissan")
        enter_value(page, "Model", "Qashqai")
        click_control(page, "Use the UK guide")
        expect(page.get_by_role("heading", name="2018 Nissan Qashqai")).to_be_visible()


def test_dataset_download_reports_failure_cause(server, open_page, download_stub_url, monkeypatch):
    page = open_page(server.url + "?market=sample")
    click_control(page, "Examples")
    click_control(page, "Download real UK adverts")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.get_by_role("alert")).to_contain_text("by hand")
    click_control(page, "Dismiss")
    for path, message in {"missing.zip": "HTTP 404", "": "web page in place of the zip"}.items():
        monkeypatch.setenv("LEAFSIM_UK_URL", download_stub_url + path)
        with pytest.raises(LeafSimError, match=message):
            datasets.download_dataset(ADVERTS_2022, print)
