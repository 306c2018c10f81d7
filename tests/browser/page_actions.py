"""Playwright actions and locators shared by the browser tests."""

import io
import re
from pathlib import Path

from pypdf import PdfReader

from tests.server_helpers import locate_page_link, wait_for_idle

M4_QUERY = "?market=sample&make=BMW&model=M4&year=2016&mileage=32866&transmission=Semi-Auto&fuel=Petrol&engine_size=3.0"


def locate_price(page):
    return page.get_by_test_id("stMetricValue").first


def locate_chart(page, label_prefix):
    return page.locator(f"div[aria-label^='{label_prefix}'] :is(.marks, table)").first


def read_amount(locator):
    return int(re.sub(r"\D", "", locator.inner_text()))


def click_control(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    wait_for_idle(page)


def open_expander(page, text):
    """Open the expander with `text` in its label, and wait for its animation, during which a dropdown would close."""
    page.get_by_text(text).click()
    page.wait_for_function(
        """() => [...document.querySelectorAll("[data-testid=stExpander] details")].every(
            element => !element.getAnimations().length && element.style.overflow != "hidden")"""
    )


def navigate_to_page(page, title):
    locate_page_link(page, title).click()
    wait_for_idle(page)


def locate_field(page, label):
    number, text, choice = (page.get_by_role(role, name=label) for role in ("spinbutton", "textbox", "combobox"))
    return number.or_(text).or_(choice).first


def enter_value(page, label, value):
    field = locate_field(page, label)
    field.fill(str(value))
    field.press("Enter")
    wait_for_idle(page)


def select_option(page, label, option):
    field = page.get_by_role("combobox", name=label).first
    field.click()
    field.fill(option)
    page.get_by_role("option", name=option, exact=True).first.click()
    wait_for_idle(page)


def upload_file(page, file):
    page.locator("input[type=file]").set_input_files(
        {"name": file.name, "mimeType": "text/csv", "buffer": file.content}
    )
    page.get_by_text(re.compile("Check the columns|check its columns")).first.wait_for()
    wait_for_idle(page)


def download_file(page, name):
    with page.expect_download() as download_info:
        page.get_by_role("button", name=name).click()
    return Path(download_info.value.path()).read_bytes()


def download_pdf_text(page, name="PDF"):
    return " ".join(PdfReader(io.BytesIO(download_file(page, name))).pages[0].extract_text().split())


def download_sheet_text(page, name="Offer sheet"):
    """Return the text of the PDF from the preview that the button `name` opens, and close the preview."""
    page.get_by_role("button", name=name).click()
    text = download_pdf_text(page, "Download PDF")
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    wait_for_idle(page)
    return text


def select_row(page, row, row_height=33):
    """Select `row` of the last visible table by pixel position, because the table is a canvas."""
    grid = page.get_by_test_id("stDataFrame").locator("visible=true").last
    grid.scroll_into_view_if_needed()
    grid.click(position={"x": 16, "y": 33 + row_height * (row + 0.5)}, delay=50)
    wait_for_idle(page)


# Returns the visible text whose contrast is below WCAG's 4.5:1, or 3:1 for large text.
_LOW_CONTRAST_SCRIPT = """() => {
    const context = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const computeLuminance = layers => {
        for (const [colour, opacity] of [["white", 1], ...layers]) {
            context.globalAlpha = opacity;
            context.fillStyle = colour;
            context.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...context.getImageData(0, 0, 1, 1).data].map(
            level => level <= 10 ? level / 3294.6 : ((level / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const failures = [];
    for (const element of document.querySelectorAll("body *:not(script, style)")) {
        const text = [...element.childNodes].filter(node => node.nodeType == 3).map(node => node.data).join("").trim();
        if (!text || !element.checkVisibility({opacityProperty: true, visibilityProperty: true})) continue;
        if (element.closest(":disabled, [aria-hidden=true], canvas, svg")) continue;
        if (element.closest("[data-testid=stSliderThumbValue]")) continue;  // it floats clear of its parent's colour
        let backgrounds = [], opacity = 1;
        for (let node = element; node; node = node.parentElement) {
            backgrounds.unshift([getComputedStyle(node).backgroundColor, 1]);
            opacity *= getComputedStyle(node).opacity;
        }
        const style = getComputedStyle(element);
        const luminances = [computeLuminance(backgrounds), computeLuminance([...backgrounds, [style.color, opacity]])];
        const contrast = Math.max(...luminances) / Math.min(...luminances);
        if (contrast < (parseFloat(style.fontSize) >= 24 ? 3 : 4.5)) failures.push(`${text}: ${contrast.toFixed(2)}`);
    }
    return failures;
}"""


def find_low_contrast_text(page):
    return page.evaluate(_LOW_CONTRAST_SCRIPT)
