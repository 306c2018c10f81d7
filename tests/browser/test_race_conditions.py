"""Race conditions: user input that arrives before the server's response to the previous input."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.browser.page_actions import M4_QUERY, download_pdf_text, locate_field, locate_price, navigate_to_page
from tests.server_helpers import locate_page_link, wait_for_idle

BLUR_AND_CLICK_SCRIPT = "control => { document.activeElement.blur(); control.click() }"
SERVER_RESPONSE_MS = 500


class DelayedSocket:
    """A WebSocket proxy that can queue the server's page updates, to simulate latency."""

    def attach(self, page):
        self._page, self._queued_messages, self._is_delaying = page, [], False
        page.route_web_socket("**/stream", self._connect)

    def _connect(self, page_socket):
        self._page_socket = page_socket
        page_socket.connect_to_server().on_message(self._forward_message)

    def _forward_message(self, message):
        is_page_update = ForwardMsg.FromString(message).WhichOneof("type") in ("delta", "page_info_changed")
        if self._queued_messages or (self._is_delaying and is_page_update):
            self._queued_messages.append(message)
        else:
            self._page_socket.send(message)

    @contextmanager
    def delay_updates(self):
        """Queue page updates until the block ends. The start-of-run message is still delivered."""
        self._is_delaying = True
        yield
        self._page.wait_for_timeout(300)
        while self._queued_messages:
            self._page_socket.send(self._queued_messages[0])
            del self._queued_messages[0]
        self._is_delaying = False
        wait_for_idle(self._page)


@pytest.fixture
def delayed_socket():
    return DelayedSocket()


def submit_text(page, label, text):
    locate_field(page, label).fill(text)
    page.keyboard.press("Enter")
    page.wait_for_timeout(SERVER_RESPONSE_MS)


def select_without_wait(page, label, option):
    page.get_by_role("combobox", name=label).first.fill(option)
    page.get_by_role("option", name=option, exact=True).click()
    page.wait_for_timeout(SERVER_RESPONSE_MS)


def click_without_wait(page, role, name):
    page.get_by_role(role, name=name, exact=role == "radio").click()
    page.wait_for_timeout(SERVER_RESPONSE_MS)


def test_form_keeps_first_change_during_stale_event(server, open_page, delayed_socket):
    page = open_page(server.url + M4_QUERY, socket_proxy=delayed_socket)
    card = page.get_by_test_id("stElementContainer").filter(has=locate_price(page))
    with delayed_socket.delay_updates():
        submit_text(page, "Mileage", "33k")
        expect(card).to_have_css("opacity", "0.33")  # the stale price is dimmed
        click_without_wait(page, "radio", "Average")
    expect(page.get_by_text("33,000 miles ·")).to_be_visible()
    expect(page.get_by_text("With your 1 adjustment")).to_be_visible()
    expect(card).to_have_css("opacity", "1")

    with delayed_socket.delay_updates():
        select_without_wait(page, "Make", "Ford")
        submit_text(page, "Mileage", "50000")
    expect(page.get_by_role("heading", name="2016 Ford Fiesta")).to_be_visible()
    assert "50,000 miles" in download_pdf_text(page)
    assert "3.0 L" not in download_pdf_text(page)

    submit_text(page, "Plate", "AB16CDE")
    with delayed_socket.delay_updates():
        click_without_wait(page, "button", "New appraisal")
        click_without_wait(page, "tab", "What if")
    expect(page.get_by_text("Enter a plate or describe the car")).to_be_visible()
    expect(locate_field(page, "Mileage")).to_have_value("")

    page.go_back()
    expect(page.get_by_text("50,000 miles ·")).to_be_visible()


def test_filters_keep_first_change_during_stale_event(server, open_page, delayed_socket):
    page = open_page(server.url + "market?market=sample", socket_proxy=delayed_socket)
    with delayed_socket.delay_updates():
        submit_text(page, "Year from", "2020")
        submit_text(page, "Mileage to", "30000")
    page.reload()
    expect(locate_field(page, "Year from")).to_have_value("2020")
    expect(locate_field(page, "Mileage to")).to_have_value("30000")


def test_blur_and_tap_keep_input_and_click(server, open_page):
    page = open_page(server.url + M4_QUERY, 390, 750)
    expect(page.get_by_test_id("stExpander")).to_have_count(3)
    locate_field(page, "Mileage").fill("41000")
    page.get_by_role("button", name="Details").evaluate(BLUR_AND_CLICK_SCRIPT)
    expect(page.get_by_role("combobox", name="Gearbox")).to_be_visible()
    expect(page.get_by_text("41,000 miles ·")).to_be_attached()

    page = open_page(server.url + M4_QUERY)
    locate_field(page, "Plate").fill("AB16CDE")
    locate_page_link(page, "Appraisals").evaluate(BLUR_AND_CLICK_SCRIPT)
    expect(page.get_by_role("heading", name="Your appraisals")).to_be_visible()
    navigate_to_page(page, "Price a car")
    expect(locate_field(page, "Plate")).to_have_value("AB16CDE")


def test_name_field_accepts_unique_prefix(server, open_page):
    page = open_page(server.url + M4_QUERY)
    for label, text in (("Make", "vaux"), ("Model", "ins")):
        locate_field(page, label).fill(text)
        page.keyboard.press("Tab")
        wait_for_idle(page)
    expect(page.get_by_role("heading", name="2016 Vauxhall Insignia")).to_be_visible()
    submit_text(page, "Model", "co")  # Corsa or Combo
    expect(page.get_by_text("No price for this car")).to_be_visible()


def test_mileage_keeps_correction_before_response(server, open_page, delayed_socket):
    page = open_page(server.url + M4_QUERY, socket_proxy=delayed_socket)
    with delayed_socket.delay_updates():
        submit_text(page, "Mileage", "23866")
        submit_text(page, "Mileage", "32,866")
    assert "32,866 miles" in download_pdf_text(page)


@pytest.mark.parametrize("press_ms", [0, 90, 200])
def test_click_applies_after_pending_input(server, open_page, press_ms):
    page = open_page(server.url + M4_QUERY)

    def click_after_typing(role, name, after_typing):
        bounding_box = page.get_by_role(
            role, name=name
        ).bounding_box()  # an open list hides the rest from a screen reader
        label, text = after_typing
        locate_field(page, label).fill(text)
        page.mouse.click(bounding_box["x"] + 10, bounding_box["y"] + 10, delay=press_ms)

    with page.expect_download() as download_info:
        click_after_typing("button", "Valuation (PDF)", after_typing=("Year", "2017"))
    assert "2017bmwm4" in download_info.value.suggested_filename
    wait_for_idle(page)

    click_after_typing("radio", "Below average", after_typing=("Type or paste", "2018 golf 1.5 tsi 61k"))
    expect(page.get_by_text("With your 1 adjustment")).to_be_visible()
    wait_for_idle(page)
    expect(page.get_by_text("61,000 miles ·")).to_be_visible()


@pytest.mark.parametrize(("label", "suffix"), [("Mileage", "k"), ("Type or paste", "k 2019 fiesta")])
def test_rerun_preserves_pending_input(server, open_page, delayed_socket, label, suffix):
    page = open_page(server.url + M4_QUERY, socket_proxy=delayed_socket)
    with delayed_socket.delay_updates():
        select_without_wait(page, "Year", "2018")
        locate_field(page, label).fill("47")
    expect(page.get_by_role("heading", name="2018 BMW M4")).to_be_visible()
    page.keyboard.type(f"{suffix}\n")
    expect(page.get_by_text("47,000 miles ·")).to_be_visible()
