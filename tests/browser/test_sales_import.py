"""Adding, removing and undoing sales files on the sales page."""

import io

import pandas as pd
from playwright.sync_api import expect

from leafsim.storage import market_repository
from tests.browser.page_actions import (
    click_control,
    download_file,
    enter_value,
    navigate_to_page,
    select_row,
    upload_file,
)
from tests.factories import add_vehicle_ids, import_dataframe, make_csv_upload, make_dealer_sales, train_test_market
from tests.server_helpers import run_dashboard


def test_sales_append_preview_remove_undo_and_restore(data_directory, copy_guide_market, open_page):
    vehicles = add_vehicle_ids(make_dealer_sales(60))
    overlap = vehicles[:5].copy()
    overlap.loc[0, "price"] -= 200
    overlap.loc[1, "status"] = "Cancelled"
    with run_dashboard(copy_guide_market(data_directory)) as running_server:
        page = open_page(running_server.url + "sales")
        upload_file(page, make_csv_upload(vehicles[:40], "november.csv"))
        page.get_by_text("Name and base market").click()
        expect(page.get_by_role("combobox", name="Base market")).to_have_value("UK guide")
        click_control(page, "Import these cars")
        navigate_to_page(page, "Price a car")
        expect(page.get_by_text("Based on 40 sales")).to_be_visible()

        navigate_to_page(page, "Data")
        upload_file(page, make_csv_upload(vehicles[40:].drop(columns="sale_date"), "undated.csv"))
        expect(page.get_by_text("Say when their prices are from")).to_be_visible()
        expect(page.get_by_role("button", name="Add these cars")).to_have_count(0)
        click_control(page, "Start again")

        upload_file(page, make_csv_upload(pd.concat([overlap, vehicles[40:]]), "december.csv"))
        expect(page.get_by_text("20 new, 1 corrected, 1 withdrawn and 3 already there")).to_be_visible()
        rows = pd.read_csv(io.BytesIO(download_file(page, "each row")))
        assert rows["What happened"].tolist()[:3] == ["corrected", "withdrawn", "already in this market"]
        assert len(rows) == 25 and rows.earlier_price[0] == vehicles.price[0]
        click_control(page, "Add these cars")
        expect(page.get_by_text("It has 59 cars")).to_be_visible()

        page.get_by_text("Its files and sales").click()
        enter_value(page, "Find one sale", vehicles.reg[7].lower())
        select_row(page, 0, row_height=28)
        click_control(page, "Remove this sale")
        click_control(page, "Remove it")
        expect(page.get_by_text("It has 58 cars")).to_be_visible()
        click_control(page, "Undo the last addition")
        click_control(page, "Undo it")
        expect(page.get_by_text("It has 39 cars")).to_be_visible()
        click_control(page, "Put it back")
        expect(page.get_by_text("It has 40 cars")).to_be_visible()
        assert "Traceback" not in running_server.output()


def test_sales_review_stores_and_clears_overrule(data_directory, copy_guide_market, open_page):
    copy_guide_market(data_directory)
    vehicles = add_vehicle_ids(make_dealer_sales(80)).sort_values("sale_date", ignore_index=True)
    market_repository.save_market(train_test_market("Mine", import_dataframe(vehicles[:70])))
    cancellations = vehicles[:12].assign(status="Cancelled", price=0)
    correction = vehicles[12:13].assign(price=vehicles.price + 4_000)
    with run_dashboard(data_directory) as running_server:
        page = open_page(running_server.url + "sales")
        upload_file(page, make_csv_upload(pd.concat([cancellations, correction, vehicles[70:]]), "december.csv"))
        expect(page.get_by_text("10 new, 1 corrected, 12 withdrawn")).to_be_visible()
        expect(page.get_by_text(f"New: £{correction.price.item():,}")).to_be_visible()
        page.get_by_text("Keep it").first.click()
        expect(page.get_by_text("10 new, 1 corrected, 11 withdrawn")).to_be_visible()
        click_control(page, "Page 2")
        expect(page.get_by_text("Keep it")).to_have_count(2)
        click_control(page, "Add these cars")
        expect(page.get_by_text("It has 69 cars")).to_be_visible()

        page.get_by_text("Its files and sales").click()
        click_control(page, "Clear this choice")
        expect(page.get_by_text("It has 68 cars")).to_be_visible()
        assert "Traceback" not in running_server.output()
