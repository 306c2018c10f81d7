"""The pricing page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    download_pdf_text,
    enter_value,
    locate_chart,
    locate_price,
    navigate_to_page,
    read_amount,
    select_option,
    select_row,
)
from tests.conftest import ARTICLE_VEHICLES


def locate_views(page):
    charts = [locate_chart(page, name) for name in ("Scatter of", "Histogram of", "Waterfall: Average car")]
    return [locate_price(page), page.locator(".st-key-comparables table"), *charts]


def capture_views(page):
    return [view.evaluate("view => view.toDataURL?.() ?? view.innerHTML") for view in locate_views(page)]


def test_price_page_updates_all_views_on_vehicle_change(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)
    expect(locate_price(page)).to_have_text(
        guide_market.basis.format_money(guide_market.value(ARTICLE_VEHICLES["M4"]).estimate)
    )
    expect(page.get_by_text(re.compile(r"adverts in \d+ groups, median"))).to_be_visible()
    expect(locate_views(page)[1]).to_contain_text("32866")
    before = capture_views(page)

    select_option(page, "Make", "Ford")
    select_option(page, "Model", "Focus")
    enter_value(page, "Mileage", 41_000)
    expected = guide_market.basis.format_money(
        guide_market.value({"make": "Ford", "model": "Focus", "year": 2016, "mileage": 41_000}).estimate
    )
    expect(locate_price(page)).to_have_text(expected)
    expect(locate_views(page)[1]).to_contain_text("41000")
    expect(locate_views(page)[4]).to_contain_text(expected)
    assert all(new != old for new, old in zip(capture_views(page), before, strict=True))
    expect(page).not_to_have_url(re.compile("fuel"))
    click_control(page, "Confirm")
    expect(page.get_by_text("Assumed")).to_have_count(0)

    navigate_to_page(page, "Accuracy")
    navigate_to_page(page, "Price a car")
    expect(locate_price(page)).to_have_text(expected)
    expect(locate_price(open_page(page.url))).to_have_text(expected)


def test_price_page_suggests_spelling_and_loads_example(server, open_page):
    page = open_page(server.url + M4_QUERY.replace("M4", "MM4"))
    expect(page.get_by_text("No price for this car")).to_be_visible()
    expect(locate_price(page)).to_have_count(0)
    click_control(page, "Use M4")
    expect(page.get_by_role("heading", name="2016 BMW M4")).to_be_visible()
    enter_value(page, "Mileage", "")
    expect(page.get_by_text("The mileage is missing")).to_be_visible()
    click_control(page, "Examples")
    click_control(page, "Electric car")
    expect(page.get_by_role("heading", name="Tesla Model 3")).to_be_visible()


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (M4_QUERY.replace("32866", "9" * 40), "far beyond"),
        (M4_QUERY.replace("2016", "soon"), "cannot be read"),
        (M4_QUERY.replace("BMW", "![x](http://127.0.0.2/x) www.example.com $a$"), "![x](http"),
    ],
)
def test_price_page_reports_invalid_link(server, open_page, link, message):
    main = open_page(server.url + link).get_by_test_id("stMain")
    expect(main).to_contain_text(message)
    expect(main.locator("img, .katex, a[href*=example], [data-testid=stMetric]")).to_have_count(0)


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (M4_QUERY.replace("sample", "../x"), "There is no market called"),
        (M4_QUERY + "&on=Tuesday", "is not a date"),
        (M4_QUERY + "&adjustment=-35", "“-35” was left out"),
    ],
)
def test_price_page_opens_valid_part_of_link(server, open_page, link, message):
    page = open_page(server.url + link)
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.get_by_role("heading", name="2016 BMW M4")).to_be_visible()
    enter_value(page, "Mileage", 33_000)
    expect(page).to_have_url(re.compile("market=sample.*mileage=33000"))


def test_scatter_point_selects_table_row(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)
    comparables = guide_market.value(ARTICLE_VEHICLES["M4"]).comparables
    adjustment = locate_chart(page, "Waterfall: Advertised")

    def expect_selection(rank):
        expect(adjustment).to_contain_text(guide_market.basis.format_money(comparables[rank - 1].adjusted_price))
        expect(page.get_by_text(f"Comparable {rank}", exact=True)).to_be_visible()
        expect(page.locator(".st-key-comparables tbody tr[aria-selected=true]")).to_have_attribute(
            "aria-rowindex", str(rank + 2)
        )

    expect_selection(1)
    for _ in range(2):  # the second click repeats the chart's own selection
        locate_chart(page, "Scatter of").get_by_text("4", exact=True).click()
        expect_selection(4)
        select_row(page, 2, row_height=25)
        expect_selection(2)


def test_comparable_selection_and_exclusion(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)
    second = guide_market.value(ARTICLE_VEHICLES["M4"]).comparables[1]
    select_row(page, 2, row_height=25)
    expect(locate_chart(page, "Waterfall: Advertised")).to_contain_text(
        guide_market.basis.format_money(second.adjusted_price)
    )
    click_control(page, "Exclude this comparable")
    expect(page.get_by_role("button", name="Restore 1 excluded")).to_be_visible()
    expect(locate_views(page)[1]).not_to_contain_text(str(second.adjusted_price))


def test_trim_and_battery_fields_change_price_and_link(server, open_page, guide_market):
    mg4 = {"make": "MG", "model": "MG4", "year": 2023, "mileage": 20_000}
    page = open_page(f"{server.url}?market=sample&make=MG&model=MG4&year=2023&mileage=20000")
    for label, feature, suffix in (("Trim", "trim", ""), ("Battery", "battery_kwh", " kWh")):
        mg4[feature] = guide_market.list_feature_options(mg4, feature)[-1]
        select_option(page, label, f"{mg4[feature]:g}{suffix}" if suffix else mg4[feature])
        expect(locate_price(page)).to_have_text(guide_market.basis.format_money(guide_market.value(mg4).estimate))
    expect(page).to_have_url(re.compile("battery_kwh="))
    expect(locate_chart(page, "Waterfall: Average car")).to_contain_text("kWh battery")


def test_price_page_verdict_offer_adjustment_and_pdf(server, open_page):
    page = open_page(server.url + M4_QUERY)
    estimate = read_amount(locate_price(page))
    click_control(page, "Price position", "tab")
    enter_value(page, "Asking price", estimate * 2)
    expect(page.get_by_text("Well above: 200% of retail")).to_be_visible()

    click_control(page, "What should I pay?", "tab")
    enter_value(page, "Expected selling price", 12_000)
    enter_value(page, "Target profit", 4_600)
    expect(page.get_by_test_id("stMetricValue").last).to_have_text("£6,000")
    expect(page.get_by_test_id("stTable").filter(has_text="VAT")).to_contain_text("£1,000")
    enter_value(page, "Finance settlement", 6_500)
    expect(page.get_by_role("row").filter(has_text="Negative equity")).to_contain_text("£500")
    enter_value(page, "Target profit", 1_234)
    page.get_by_text("My usual figures").click()
    enter_value(page, "Usual profit", 8.5)

    click_control(page, "My adjustments", "tab")
    page.get_by_role("textbox", name="Reason").fill("Kerbed wheels")
    enter_value(page, "Amount", -350)
    expect(page.get_by_text(f"Retail price with your 1 adjustment: £{estimate - 350:,}")).to_be_visible()
    assert read_amount(locate_price(page)) == estimate

    click_control(page, "What should I pay?", "tab")
    expect(page.get_by_role("spinbutton", name="Expected selling")).to_have_value(str(12_000 - 350))

    click_control(page, "What if", "tab")
    expect(page.get_by_text("Another 10,000 miles would take off")).to_be_visible()

    click_control(page, "Share", "tab")
    enter_value(page, "Dealership", "Škoda Łódź")
    text = download_pdf_text(page)
    assert all(part in text for part in ("Škoda Łódź", f"£{estimate:,}", "Kerbed wheels", "UK guide"))
    assert "1,234" not in text and "rofit" not in text
    link = page.get_by_test_id("stCode").inner_text().strip()
    assert link.startswith(server.url + M4_QUERY.replace("Semi-Auto", "Automatic")) and "draft" not in link

    reopened_page = open_page(link)
    expect(reopened_page.get_by_text(f"Retail price with your 1 adjustment: £{estimate - 350:,}")).to_be_visible()
    click_control(reopened_page, "What should I pay?", "tab")
    expect(reopened_page.get_by_role("spinbutton", name="Target profit")).to_have_value(
        str(round(estimate * 8.5 / 100))
    )


def test_refusal_offers_manual_price_and_proxy_model(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)
    enter_value(page, "Year", 1961)
    expect(page.get_by_text("not 1961")).to_be_visible()
    expect(locate_price(page)).to_have_count(0)
    enter_value(page, "Expected selling price", 30_000)
    expect(page.get_by_test_id("stMetricLabel").get_by_text("Maximum offer")).to_be_visible()

    select_option(page, "Year", "2016")
    enter_value(page, "Model", "Zed")
    expect(page.get_by_text("no BMW called “Zed”")).to_be_visible()
    select_option(page, "Price it as a similar model", "BMW Z4")
    proxy_valuation = guide_market.value({"make": "BMW", "model": "Z4", "year": 2016, "mileage": 32_866})
    expect(locate_price(page)).to_have_text(guide_market.basis.format_money(proxy_valuation.estimate))
    expect(page.get_by_text("Priced as a BMW Z4, which you chose").first).to_be_visible()


def test_title_input_fills_form(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)
    enter_value(page, "Type or paste a car", "2019 golf 1.5 tsi match dsg 42k")
    expect(page.get_by_role("heading", name="2019 Volkswagen Golf")).to_be_visible()
    expect(page.get_by_text("42,000 miles · Automatic · Petrol · 1.5 L engine")).to_be_visible()
    enter_value(page, "Type or paste a car", "AB67 CDE")
    expect(page.get_by_role("textbox", name="Plate")).to_have_value("AB67 CDE")
    enter_value(page, "Type or paste a car", "manual")
    expect(page.get_by_text("42,000 miles · Manual · Petrol · 1.5 L engine")).to_be_visible()
    expect(page.get_by_role("heading", name="2019 Volkswagen Golf")).to_be_visible()
    enter_value(page, "Type or paste a car", "2018 focus 60k cat s")
    expect(page.get_by_text("Write-offs and non-runners get no price")).to_be_visible()
    expect(locate_price(page)).to_have_count(0)
