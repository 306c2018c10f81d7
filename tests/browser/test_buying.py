"""The Buying page across a reload on a phone, and the valuation that a lot opens."""

import io

import pandas as pd
from playwright.sync_api import expect

from leafsim.ingest import UploadedFile
from tests.browser.page_actions import (
    click_control,
    download_file,
    enter_value,
    open_expander,
    select_option,
    select_row,
    upload_file,
)
from tests.dealer.helpers import LOTS_CSV
from tests.server_helpers import wait_for_idle


def test_buying_restores_list_and_choices_and_opens_matching_valuation(server, open_page):
    page = open_page(server.url + "buying?market=sample")
    upload_file(page, UploadedFile("lots.csv", LOTS_CSV.encode()))
    open_expander(page, "Damage: reported on")
    select_option(page, "Damaged: no bid", "11: 2023 Ford Fiesta")
    page.keyboard.press("Escape")
    expect(page.get_by_role("listitem").filter(has_text="You marked it as damaged")).to_contain_text("11 · 2023 Ford")
    open_expander(page, "Check the lot, grade and guide")
    select_option(page, "Grade", "(none)")
    expected_bid = int(pd.read_csv(io.BytesIO(download_file(page, "Download as CSV"))).max_bid[1])

    page.set_viewport_size({"width": 390, "height": 750})
    page.reload()
    expect(page.get_by_text("A bid for 2 of 5 lots")).to_be_in_viewport()
    wait_for_idle(page)
    enter_value(page, "Find a lot", "Lot 12")
    open_expander(page, "Damage: reported on")
    expect(page.get_by_test_id("stMultiSelect").last).to_contain_text("11: 2023 Ford Fiesta")
    select_row(page, 0)
    expect(page.get_by_role("heading", name=f"Maximum bid £{expected_bid:,}")).to_be_visible()

    page.go_back()
    open_expander(page, "check its columns")
    click_control(page, "Remove this list")
    page.reload()
    expect(page.get_by_role("button", name="Try an example list")).to_be_visible()
