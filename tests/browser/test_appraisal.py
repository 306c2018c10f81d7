"""The current appraisal under double clicks, unsubmitted fields, history navigation and reloads."""

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    download_pdf_text,
    download_sheet_text,
    enter_value,
    locate_price,
    navigate_to_page,
    read_amount,
    select_option,
)
from tests.conftest import ARTICLE_VEHICLES
from tests.server_helpers import wait_for_idle


def add_adjustment(page, reason, amount):
    page.get_by_role("textbox", name="Reason").fill(reason)
    enter_value(page, "Amount", amount)


def locate_adjusted_price(page):
    return page.get_by_text("With your")


@pytest.fixture
def adjusted_page(server, open_page):
    page = open_page(server.url + M4_QUERY)
    click_control(page, "My adjustments", "tab")
    add_adjustment(page, "Dent", -2_000)
    expect(locate_adjusted_price(page)).to_have_text(
        f"Retail price with your 1 adjustment: £{read_amount(locate_price(page)) - 2_000:,}"
    )
    return page


def test_adjustments_persist_across_back_reload_and_new_session(adjusted_page, open_page):
    expected_text = locate_adjusted_price(adjusted_page).inner_text()
    navigate_to_page(adjusted_page, "Accuracy")
    other_page_url = adjusted_page.url
    adjusted_page.go_back()
    expect(locate_adjusted_price(adjusted_page)).to_have_text(expected_text)
    adjusted_page.reload()
    expect(locate_adjusted_price(adjusted_page)).to_have_text(expected_text)
    new_session_page = open_page(other_page_url)  # a suspended phone reconnects as a new session at the same URL
    navigate_to_page(new_session_page, "Price a car")
    expect(locate_adjusted_price(new_session_page)).to_have_text(expected_text)


def test_vehicle_change_resets_adjustments_and_allows_restore(adjusted_page):
    select_option(adjusted_page, "Year", "2018")
    expect(adjusted_page.get_by_text("The details changed")).to_be_visible()
    assert "Dent" not in download_pdf_text(adjusted_page)
    click_control(adjusted_page, "Same car")
    expect(locate_adjusted_price(adjusted_page)).to_be_visible()
    click_control(adjusted_page, "New appraisal")
    expect(adjusted_page.get_by_text("Enter a plate or describe the car")).to_be_visible()
    adjusted_page.go_back()
    expect(locate_adjusted_price(adjusted_page)).to_be_visible()


def test_offer_sheet_blocked_until_same_vehicle_confirmed(adjusted_page):
    downloads = []
    adjusted_page.on("download", lambda download: downloads.append(download))
    enter_value(adjusted_page, "Plate", "AB16 CDE")
    for label, text in (("Mileage", "44000"), ("Plate", "AB16 CDF")):
        adjusted_page.get_by_role("textbox", name=label).fill(text)
        click_control(adjusted_page, "Offer sheet")
        expect(adjusted_page.get_by_text("The details changed")).to_be_visible()
        expect(adjusted_page.get_by_text("Not printed")).to_be_visible()
        click_control(adjusted_page, "Same car")
    assert downloads == []
    sheet = download_sheet_text(adjusted_page)
    assert all(part in sheet for part in ("AB16 CDF", "44,000", "Dent"))


def test_adjustment_buttons_debounce_double_click(adjusted_page):
    add_adjustment(adjusted_page, "Tyre", -80)
    adjusted_page.get_by_role("textbox", name="Reason").fill("Key")
    adjusted_page.get_by_role("spinbutton", name="Amount").fill("-120")
    adjusted_page.get_by_role("button", name="Add adjustment").dblclick(delay=120)
    wait_for_idle(adjusted_page)
    expect(locate_adjusted_price(adjusted_page)).to_contain_text("3 adjustments")
    bounding_box = adjusted_page.get_by_role("button", name="Remove").first.bounding_box()
    for delay_ms in (20, 600):  # before the redraw, and after it
        adjusted_page.mouse.click(bounding_box["x"] + 20, bounding_box["y"] + 10)
        adjusted_page.wait_for_timeout(delay_ms)
    adjusted_page.mouse.click(bounding_box["x"] + 20, bounding_box["y"] + 10)
    wait_for_idle(adjusted_page)
    expect(locate_adjusted_price(adjusted_page)).to_have_text(
        f"Retail price with your 2 adjustments: £{read_amount(locate_price(adjusted_page)) - 200:,}"
    )
    expect(adjusted_page.get_by_role("alert")).to_have_count(0)


def test_valuation_pdf_includes_unsubmitted_input(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)
    page.get_by_role("textbox", name="Mileage").fill("61000")
    pdf_text = download_pdf_text(page)
    assert "61,000 miles" in pdf_text
    assert (
        guide_market.basis.format_money(guide_market.value(ARTICLE_VEHICLES["M4"] | {"mileage": 61_000}).estimate)
        in pdf_text
    )
    click_control(page, "Share", "tab")
    page.get_by_role("textbox", name="Dealership").fill("Typed Just Now")
    assert "Typed Just Now" in download_pdf_text(page, "Valuation (PDF)")
