"""One market from the Data page: another seller's adverts, the stock and sales."""

import re

from playwright.sync_api import expect

from tests.advert_factories import make_adverts
from tests.browser.page_actions import click_control, locate_price, open_expander, read_amount, upload_file
from tests.factories import make_csv_upload
from tests.server_helpers import run_dashboard, wait_for_idle

FIESTA_QUERY = "?make=Ford&model=Fiesta&year=2022&mileage=30000&fuel=Petrol"


def choose_file_kind(page, label):
    page.get_by_role("radiogroup", name="What are you adding?").get_by_text(label).click()
    wait_for_idle(page)


def test_data_page_joins_adverts_stock_and_sales_in_one_market(
    data_directory, copy_guide_market, open_page, guide_market
):
    with run_dashboard(copy_guide_market(data_directory)) as running_server:
        page = open_page(running_server.url + "sales")
        upload_file(page, make_csv_upload(make_adverts(guide_market, 40, 1.1), "rival.csv"))
        click_control(page, "Add as another seller's adverts")
        seller_field = page.get_by_role("combobox", name=re.compile(r"^Seller"))
        seller_field.click()
        seller_field.fill("Rival *Motors*")
        page.get_by_role("option").filter(has_text="Rival").click()
        click_control(page, "Add these adverts")
        expect(page.get_by_text("Added 40 adverts from Rival *Motors*")).to_be_visible()

        choose_file_kind(page, "My stock")
        upload_file(page, make_csv_upload(make_adverts(guide_market, 20, 0.8, seed=1), "stock.csv"))
        expect(page.get_by_text("See the 20 cars in stock")).to_be_visible()

        price_page = open_page(running_server.url + FIESTA_QUERY)
        expect(price_page.get_by_text(re.compile(r"your 20 asking prices are \d+% below"))).to_be_visible()
        expect(price_page.get_by_text("Cheapest of 11 similar adverts")).to_be_visible()
        guide_page = open_page(f"{running_server.url}{FIESTA_QUERY}&market=sample")
        assert 0.75 < read_amount(locate_price(price_page)) / read_amount(locate_price(guide_page)) < 0.85

        choose_file_kind(page, "My sales")
        sales = make_adverts(guide_market, 20, 0.76, seed=2).assign(sale_date="2026-12-28")
        upload_file(page, make_csv_upload(sales))
        click_control(page, "Import these cars")
        expect(page.get_by_text(re.compile("Trained “My market” on 20 sales.*40 adverts"))).to_be_visible()
        expect(page.get_by_text(re.compile(r"\d% below your own asking prices"))).to_be_visible()
        expect(page.get_by_role("combobox", name="Market", exact=True)).to_have_count(0)

        upload_file(page, make_csv_upload(sales.assign(price=sales.price * 2), "other.csv"))
        open_expander(page, "Use a separate market")
        page.get_by_role("combobox", name="These cars go into").click()
        page.get_by_role("option", name="A new market").click()
        click_control(page, "Import these cars")
        expect(page.get_by_text("Trained “Separate market”")).to_be_visible()
        for tab in (page, open_page(running_server.url)):
            expect(tab.get_by_role("combobox", name="Market", exact=True)).to_have_value("Market: My market")
        assert "Traceback" not in running_server.output()
