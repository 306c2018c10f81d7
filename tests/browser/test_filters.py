"""The filters of the market page."""

import io

import pandas as pd
from playwright.sync_api import expect

from tests.browser.page_actions import click_control, download_file, enter_value, navigate_to_page, select_option


def select_filter_option(page, label, option):
    select_option(page, label, option)
    page.keyboard.press("Escape")


def download_rows(page):
    return pd.read_csv(io.BytesIO(download_file(page, "Download these rows")))


def test_market_filters_persist_and_apply_to_every_tab(server, open_page, guide_market):
    vehicles = guide_market.vehicles
    expected = vehicles[vehicles.make.isin(["Dacia", "Kia"]) & (vehicles.fuel == "Petrol") & (vehicles.year >= 2019)]
    page = open_page(server.url + "market?market=sample&make=dacia")
    count = page.get_by_text(f"{len(expected):,} of {len(vehicles):,}")
    select_filter_option(page, "Fuel", "Petrol")
    select_filter_option(page, "Make", "Kia")
    enter_value(page, "Year from", 2019)
    expect(count).to_be_visible()

    navigate_to_page(page, "Accuracy")
    page.go_back()
    expect(count).to_be_visible()
    page.reload()
    expect(count).to_be_visible()
    for make in ("Dacia", "Kia"):
        expect(page.get_by_title(make).filter(visible=True)).to_be_in_viewport(ratio=1)

    click_control(page, "What drives prices", "tab")
    expect(
        page.get_by_text(
            guide_market.basis.format_money(guide_market.compute_effects(expected.index).abs().mean().max()) + " on"
        )
    ).to_be_visible()
    click_control(page, "The rows", "tab")
    page.reload()
    expect(page.get_by_role("tab", name="The rows")).to_have_attribute("aria-selected", "true")
    page.get_by_role("spinbutton", name="Mileage to").fill("30000")  # not submitted before the click
    assert sorted(download_rows(page).price) == sorted(expected.price[expected.mileage <= 30_000])


def test_market_rows_heading_sorts_all_rows_and_download(server, open_page, guide_market):
    prices = guide_market.vehicles.price[guide_market.vehicles.make == "Ford"]
    page = open_page(server.url + "market?market=sample&make=Ford&tab=The+rows")
    grid = page.get_by_test_id("stDataFrame")
    for is_descending in (False, True, False):
        expected = sorted(prices, reverse=is_descending)
        grid.click(position={"x": 30, "y": 16}, delay=50)  # the price heading, in a canvas
        expect(grid.locator("tbody td").first).to_have_text(guide_market.basis.format_money(expected[0]))
        assert download_rows(page).price.tolist() == expected


def test_market_filter_change_preserves_other_filters(server, open_page):
    page = open_page(server.url + "market?market=sample&model=Golf&compare=Ford+Focus&compare=Volkswagen+Golf")
    click_control(page, "Depreciation", "tab")
    expect(page.get_by_text("The filters leave no Ford Focus")).to_be_visible()
    select_filter_option(page, "Make", "Audi")
    expect(page.get_by_text("No cars match")).to_be_visible()
    assert "model=Golf" in page.url
    click_control(page, "Clear the filters")
    expect(page.get_by_text("Value retained").first).to_contain_text("Ford Focus")
    expect(page.get_by_text("Value retained").first).to_contain_text("Volkswagen Golf")
