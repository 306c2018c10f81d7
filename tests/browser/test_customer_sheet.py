"""The previews of the customer's sheets, and the PDFs that they download."""

import re

from playwright.sync_api import expect

from tests.browser.page_actions import M4_QUERY, click_control, download_pdf_text, download_sheet_text, enter_value
from tests.server_helpers import wait_for_idle


def find_amounts(text):
    return sorted(re.findall(r"£[\d,]*\d", text))


def test_sheets_print_previewed_choices(server, open_page):
    page = open_page(server.url + M4_QUERY)
    click_control(page, "What should I pay?", "tab")
    enter_value(page, "Preparation", 437)
    click_control(page, "Offer sheet")
    preview = page.get_by_label("Preview of the sheet")
    expect(preview.get_by_text("Adjusted to your car")).to_have_count(3)
    expect(preview).not_to_contain_text("£437")
    page.get_by_text("My preparation cost").click()
    expect(preview).to_contain_text("£437")
    opening_choice = page.get_by_role("dialog").get_by_text("Opening offer")
    [opening_offer] = find_amounts(opening_choice.inner_text())
    opening_choice.click()
    expect(preview).to_contain_text(opening_offer)
    wait_for_idle(page)
    assert find_amounts(download_pdf_text(page, "Download PDF")) == find_amounts(preview.inner_text())
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    expect(page.get_by_role("heading", name=f"Your offer {opening_offer}")).to_be_visible()
    expect(page.get_by_role("button", name="Saved")).to_be_visible()
    assert "£437" not in download_sheet_text(page)

    click_control(page, "Price position", "tab")
    enter_value(page, "Asking price", 29_995)
    text = download_sheet_text(page, "Price sheet")
    assert "£29,995" in text and text.count("Adjusted to this car") == 3 and "£437" not in text
