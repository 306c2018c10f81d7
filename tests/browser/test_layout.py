"""Layout, contrast and keyboard access on laptop and phone viewports."""

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    enter_value,
    find_low_contrast_text,
    locate_chart,
    locate_field,
    locate_price,
    navigate_to_page,
    select_option,
    select_row,
)
from tests.server_helpers import locate_page_link, wait_for_idle

QASHQAI = "?market=sample&make=Nissan&model=Qashqai&year=2021&mileage=42000"


def locate_offer(page):
    return page.get_by_role("heading", name="Maximum offer")


def test_laptop_layout_fits_viewport(server, open_page):
    page = open_page(server.url + QASHQAI, 1366, 768)
    for view in (locate_price(page), locate_offer(page), page.get_by_test_id("stDataFrame")):
        expect(view).to_be_in_viewport(ratio=1)
    for label_prefix in ("Waterfall: Average car", "Scatter of price", "Histogram"):
        expect(locate_chart(page, label_prefix)).to_be_in_viewport(ratio=0.25)

    page = open_page(server.url + "?market=sample", 1280, 800)
    waterfalls = page.get_by_role("figure", name="Waterfall: Average car")
    expect(waterfalls).to_have_count(2)
    # Both are read at once, because the table above them may still be loading.
    subject_top, comparable_top = waterfalls.evaluate_all("all => all.map(one => one.getBoundingClientRect().top)")
    assert subject_top == comparable_top
    assert len({locate_field(page, label).bounding_box()["y"] for label in ("Make", "Trim", "Body")}) == 1


def test_phone_layout_shows_price_and_offer_first(server, open_page, guide_market):
    page = open_page(server.url + QASHQAI, 390, 750)
    comparable_cards = page.get_by_test_id("stExpander")
    expect(comparable_cards).to_have_count(3)
    for view in (locate_price(page), locate_offer(page)):
        expect(view).to_be_in_viewport(ratio=1)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")

    third = guide_market.value({"make": "Nissan", "model": "Qashqai", "year": 2021, "mileage": 42_000}).comparables[2]
    expect(comparable_cards.nth(2)).to_contain_text(f"{third.car['mileage']:,.0f}")
    comparable_cards.nth(2).click()
    expect(locate_chart(comparable_cards.nth(2), "Waterfall: Advertised")).to_contain_text(
        guide_market.basis.format_money(third.price)
    )

    click_control(page, "Details")
    select_option(page, "Gearbox", "Automatic")
    expect(page.get_by_text("42,000 miles · Automatic")).to_be_attached()
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.get_by_test_id("stDataFrame")).to_be_visible()


def test_comparables_sort_numerically(server, open_page, guide_market):
    golf = {"make": "Volkswagen", "model": "Golf", "year": 2018}

    def has_prices_around_10k(mileage):
        valuation = guide_market.value(golf | {"mileage": mileage})
        prices = [comparable.adjusted_price for comparable in valuation.comparables]
        return min(prices) < min(10_000, valuation.estimate) and max(prices) >= 10_000

    mileage_near_10k = next(filter(has_prices_around_10k, range(5_000, 120_000, 2_500)))
    page = open_page(f"{server.url}?market=sample&make=Volkswagen&model=Golf&year=2018&mileage={mileage_near_10k}")
    grid = page.get_by_test_id("stDataFrame")
    amounts = grid.locator("td[aria-colindex='5']")  # the adjusted prices
    expect(amounts).to_have_count(11)
    before = list(map(int, amounts.all_text_contents()))
    assert min(before) < 10_000 <= max(before)
    for width_fraction in (0.42, 0.46, 0.5, 0.54, 0.58):  # the canvas does not expose the position of their heading
        grid.click(position={"x": grid.bounding_box()["width"] * width_fraction, "y": 16}, delay=50)
        page.wait_for_timeout(700)  # the grid updates its accessibility tree after a delay
        if amounts.first.text_content() == str(min(before)):
            break
    expect(amounts).to_have_text(list(map(str, sorted(before))))
    select_row(page, 0, row_height=25)
    expect(locate_chart(page, "Waterfall: Advertised")).to_contain_text(guide_market.basis.format_money(min(before)))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_contrast_meets_wcag(server, open_page, scheme):
    page = open_page(server.url + M4_QUERY, color_scheme=scheme)
    page.get_by_text("Average", exact=True).click()
    expect(page.get_by_text("With your")).to_be_visible()
    wait_for_idle(page)
    assert find_low_contrast_text(page) == []
    navigate_to_page(page, "The market")
    select_option(page, "Make", "Kia")
    assert find_low_contrast_text(page) == []


def test_keyboard_navigation_reaches_offer(server, open_page, guide_market):
    page = open_page(server.url + M4_QUERY)

    def focus_by_tab_key(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element == document.activeElement"):
                return
        pytest.fail(f"40 Tab presses did not focus {target}")

    focus_by_tab_key(page.get_by_role("textbox", name="Type or paste"))
    page.keyboard.type("2019 fiesta 30k\n")
    expect(page.get_by_role("heading", name="2019 Ford Fiesta")).to_be_visible()
    wait_for_idle(page)
    mileage = page.get_by_role("textbox", name="Mileage")
    focus_by_tab_key(mileage)
    page.keyboard.type("51000\n")
    expect(locate_price(page)).to_have_text(
        guide_market.basis.format_money(
            guide_market.value({"make": "Ford", "model": "Fiesta", "year": 2019, "mileage": 51_000}).estimate
        )
    )
    expect(mileage).to_be_focused()
    wait_for_idle(page)
    focus_by_tab_key(page.get_by_role("radio", name="Clean"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    expect(page.get_by_text("With your 1 adjustment")).to_be_visible()


def test_mileage_field_parses_units_and_separators(server, open_page):
    page = open_page(server.url + M4_QUERY)
    for text, expected_text in {"43k": "43,000", "51 500 miles": "51,500", "100000km": "62,137"}.items():
        enter_value(page, "Mileage", text)
        expect(page.get_by_text(f"{expected_text} miles ·")).to_be_visible()
        expect(locate_field(page, "Mileage")).to_have_value(expected_text)
    enter_value(page, "Mileage", "*low*")
    expect(page.get_by_text("“*low*” cannot be read as the mileage")).to_be_visible()
    expect(locate_price(page)).to_have_count(0)


def test_mileage_field_persists_unsubmitted_value_per_tab(server, open_page):
    page = open_page(server.url + M4_QUERY)
    page.get_by_role("textbox", name="Mileage").fill("70000")
    locate_page_link(page, "Appraisals").click()
    expect(page.get_by_role("heading", name="Your appraisals")).to_be_visible()
    navigate_to_page(page, "Price a car")
    expect(page.get_by_text("70,000 miles ·")).to_be_visible()

    second = open_page(page.url)
    enter_value(second, "Type or paste a car", "2019 fiesta 30k")
    expect(second.get_by_role("heading", name="2019 Ford Fiesta")).to_be_visible()
    enter_value(page, "Mileage", 71_000)
    expect(page.get_by_text("71,000 miles ·")).to_be_visible()
    expect(page.get_by_role("heading", name="2016 BMW M4")).to_be_visible()
