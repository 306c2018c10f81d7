"""The guided tour of the synthetic dealership."""

import re

from playwright.sync_api import expect

from leafsim.ingest import UploadedFile
from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    download_pdf_text,
    download_sheet_text,
    locate_price,
    navigate_to_page,
    upload_file,
)
from tests.server_helpers import wait_for_idle


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


def test_tour_labels_synthetic_data_and_writes_nothing(server, open_page):
    page = open_page(server.url + M4_QUERY)
    original_price, before = locate_price(page).inner_text(), get_modification_times(server.home)
    page.get_by_role("button", name="five-minute demo").dblclick(delay=120)
    expect(page.get_by_text("1 of 6")).to_be_visible(timeout=90_000)
    wait_for_idle(page)
    expect(page.get_by_text("made-up cars")).to_be_visible()
    expect(locate_price(page)).to_be_in_viewport()
    expect(page.get_by_text("High confidence", exact=True)).to_be_visible()
    assert "Made-up Motors (a demonstration)" in download_sheet_text(page)
    assert "Sold for" not in download_pdf_text(page)

    for expected_text in (
        "Do not rely on this price",
        "similar adverts",
        "Change price",
        "of 24 lots",
        "of a real advert",
    ):
        page.get_by_role("button", name="Next").dblclick(delay=120)
        wait_for_idle(page)
        expect(page.get_by_text(expected_text).last).to_be_visible()
        expect(page.get_by_text("and its cars are made up")).to_be_visible()
        expect(page.locator("input[type=file]")).to_have_count(0)
    page.reload()
    expect(page.get_by_text("6 of 6")).to_be_visible()
    wait_for_idle(page)
    navigate_to_page(page, "Results")
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Export my book").click()
    assert download_info.value.suggested_filename.startswith("made-up-")

    click_control(page, "Remove the demo")
    expect(locate_price(page)).to_have_text(original_price)
    page.mouse.move(0, 0)  # off the demo button, whose tooltip has the same word
    expect(page.get_by_text("Made-up")).to_have_count(0)
    assert get_modification_times(server.home) == before


def test_tour_suspends_market_filter(server, open_page):
    page = open_page(server.url + "market?market=sample&make=Dacia")
    click_control(page, "five-minute demo")
    expect(page.get_by_text("1 of 6")).to_be_visible(timeout=90_000)
    navigate_to_page(page, "The market")
    expect(page.get_by_text(re.compile(r"^(\d+) of \1 made-up sales"))).to_be_visible()
    click_control(page, "Remove the demo")
    navigate_to_page(page, "The market")
    expect(page.get_by_text("Make: all Dacia")).to_be_visible()


def test_tour_example_list_preserves_uploaded_list(server, open_page):
    page = open_page(server.url + "buying?market=sample")
    upload_file(page, UploadedFile("lots.csv", b"Lot,Make,Model,Year,Mileage\n7,Ford,Fiesta,2021,30000\n"))
    click_control(page, "five-minute demo")
    expect(page.get_by_text("1 of 6")).to_be_visible(timeout=90_000)
    navigate_to_page(page, "Buying")
    click_control(page, "Try an example list")
    expect(page.get_by_text("of 24 lots")).to_be_visible()
    click_control(page, "Remove the demo")
    navigate_to_page(page, "Buying")
    expect(page.get_by_text("A bid for 1 of 1 lot")).to_be_visible()
    page.get_by_text("check its columns").click()
    click_control(page, "Remove this list")  # the server is shared, and would restore it for later tests
