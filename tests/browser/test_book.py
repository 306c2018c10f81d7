"""The workflow from an appraisal to the inventory and its export."""

import io
import re

import openpyxl
from playwright.sync_api import expect

from leafsim.ingest import UploadedFile
from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    download_file,
    download_pdf_text,
    download_sheet_text,
    enter_value,
    locate_price,
    navigate_to_page,
    read_amount,
    select_option,
    select_row,
    upload_file,
)
from tests.server_helpers import run_dashboard, wait_for_idle

INVENTORY_CSV = (
    "Reg,Make,Model,Year,Mileage,Price\nAB16 CDE,BMW,M4,2016,32900,{}\nCD19 AAA,Ford,Focus,2019,40000,9000\n"
)


def test_appraisal_purchase_inventory_and_export_workflow(browser, open_page, data_directory, copy_guide_market):
    with run_dashboard(copy_guide_market(data_directory)) as server:
        page = open_page(server.url + M4_QUERY)
        estimate = read_amount(locate_price(page))
        page.get_by_text("Average", exact=True).first.dblclick(delay=100)
        click_control(page, "What should I pay?", "tab")
        enter_value(page, "Preparation", 900)
        low_price = int(re.sub(r"\D", "", page.get_by_text("Likely range").first.inner_text().partition(" to ")[0]))
        offer = f"£{low_price - round(estimate * 0.02) - 1_080:,}"  # 900 of preparation, and the VAT on that margin
        expect(page.get_by_role("heading", name=f"Maximum offer {offer}")).to_be_visible()
        page.get_by_role("textbox", name="Plate").fill("ab16 cde")
        sheet = download_sheet_text(page)
        assert (
            "AB16 CDE" in sheet and offer in sheet and sheet.count("Adjusted to your car") == 3 and "£900" not in sheet
        )

        select_option(page, "Year", "2018")
        expect(page.get_by_role("spinbutton", name="Preparation")).to_have_value("400")
        page.get_by_role("button", name="Save", exact=True).dblclick()
        expect(page.get_by_role("button", name="Saved")).to_be_visible()
        navigate_to_page(page, "Appraisals")
        expect(page.get_by_text("2 appraisals")).to_be_visible()
        select_row(page, 0)
        select_row(page, 1)
        expect(page.get_by_text("“2 years older” matters most")).to_be_visible()
        enter_value(page, "Find by plate", "ab16")
        expect(page.get_by_text("1 appraisal.")).to_be_visible()
        page.get_by_test_id("stForm").get_by_role("button", name="Bought").click()
        expect(page.get_by_text(f"Bought for {offer}")).to_be_visible()

        navigate_to_page(page, "My stock")
        upload_file(page, UploadedFile("monday.csv", INVENTORY_CSV.format(1_995).encode()))
        expect(page.get_by_text("It looks like a misprint")).to_be_visible()
        upload_file(page, UploadedFile("friday.csv", INVENTORY_CSV.format(estimate).rpartition("CD19")[0].encode()))
        expect(page.get_by_text("0 cars added, 1 removed and 1 repriced")).to_be_visible()
        click_control(page, "Update my stock")
        page.reload()
        expect(page.get_by_text("1 of 1 car priced")).to_be_visible()

        navigate_to_page(page, "Buying")
        click_control(page, "Try an example list")
        assert "Maximum bid" in download_pdf_text(page, "Print, best first")
        navigate_to_page(page, "Results")
        wait_for_idle(page)
        book = openpyxl.load_workbook(io.BytesIO(download_file(page, "Export my book")))
        assert (book["Appraisals"].max_row, book["Stock"].max_row) == (3, 3)
        assert "Traceback" not in server.output()
