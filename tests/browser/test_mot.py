"""Plate look-up in the browser. Both the token URL and the API URL point to the loopback stub."""

import pytest
from playwright.sync_api import expect

from leafsim.ingest import UploadedFile
from tests.browser.page_actions import (
    click_control,
    download_pdf_text,
    enter_value,
    locate_field,
    locate_price,
    navigate_to_page,
    upload_file,
)
from tests.mot.dvsa_stub import DvsaStub
from tests.server_helpers import run_dashboard

SEARCH_LABEL = "Type or paste a car"


@pytest.fixture
def stub():
    with DvsaStub() as server:
        yield server


def test_lookup_from_settings_to_offer_sheet_and_lists(stub, data_directory, copy_guide_market, open_page):
    environment = {name: value if name.endswith("_URL") else "" for name, value in stub.environment.items()}
    with run_dashboard(copy_guide_market(data_directory), **environment) as running_server:
        page = open_page(running_server.url)
        enter_value(page, SEARCH_LABEL, "ZZ68 ZZA")
        expect(page.get_by_role("link", name="MOT history on GOV.UK")).to_have_attribute(
            "href", "https://www.check-mot.service.gov.uk/results?registration=ZZ68ZZA"
        )
        expect(locate_price(page)).to_have_count(0)
        assert stub.token_count == 0

        navigate_to_page(page, "Settings")
        enter_value(page, "Tyres and wheels", 130)
        for label, value in {"Client ID": "stub-id", "Client secret": "stub-secret", "API key": "stub-key"}.items():
            page.get_by_label(label, exact=True).fill(value)
        click_control(page, "Test and save")
        expect(page.get_by_text("Look-up is set up")).to_be_visible()
        assert "stub-" not in page.content()

        navigate_to_page(page, "Price a car")
        stub.faults = ["quota"]
        enter_value(page, SEARCH_LABEL, "ZZ68 ZZA")
        expect(page.get_by_text("daily DVSA quota")).to_be_visible()
        enter_value(page, SEARCH_LABEL, "zz68zza")
        expect(page.get_by_role("heading", name="2019 Ford Focus")).to_be_visible()
        expect(locate_field(page, "Mileage")).to_have_value("45,700")
        expect(page.get_by_text("from the MOT trend")).to_be_visible()
        click_control(page, "Deduct £130")
        enter_value(page, "Mileage", "30k")
        expect(page.get_by_text("from the MOT trend")).to_have_count(0)
        expect(page.get_by_text("below the last MOT reading")).to_be_visible()
        click_control(page, "Offer sheet")
        sheet_text = download_pdf_text(page, "Download PDF")
        for expected_text in ("below the last MOT reading", "front tyre worn", "£130", "write-off check"):
            assert expected_text in sheet_text

        page = open_page(running_server.url + "buying")
        vehicle_list = UploadedFile("list.csv", b"Reg,Mileage\nZZ68 ZZA,50000\nZZ68 ZZE,45000\n")
        upload_file(page, vehicle_list)
        click_control(page, "Check the MOT history of 1 car")
        expect(page.get_by_text("2 of 2 cars checked, 1 with warnings")).to_be_visible()
        expect(page.get_by_role("heading", name="A bid for 2 of 2 lots")).to_be_visible()
        navigate_to_page(page, "My stock")
        upload_file(page, vehicle_list)
        click_control(page, "Fill in 2 cars")
        expect(page.get_by_role("button", name="Fill in 2 cars")).to_have_count(0)
        assert [path.rpartition("/")[2] for path in stub.request_paths[1:]] == ["ZZ68ZZA", "ZZ68ZZA", "ZZ68ZZE"]
        assert "stub-" not in running_server.output() and "Traceback" not in running_server.output()


def test_demo_has_no_lookup_and_hides_plate_from_other_visitor(
    stub, data_directory, copy_guide_market, open_page, browser_context
):
    with run_dashboard(copy_guide_market(data_directory), "--demo", **stub.environment) as running_server:
        page = open_page(running_server.url)
        enter_value(page, SEARCH_LABEL, "2019 golf 42k")
        enter_value(page, SEARCH_LABEL, "ZZ68 ZZA")
        url, plate_input = page.url, {"name": "Plate", "exact": True}
        expect(open_page(url).get_by_role("textbox", **plate_input)).to_have_value("ZZ68 ZZA")
        browser_context.clear_cookies()
        expect(open_page(url).get_by_role("textbox", **plate_input)).to_have_value("")
        assert stub.token_count == 0
