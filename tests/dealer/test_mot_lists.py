"""Filling and checking stock and auction lists from MOT records."""

from datetime import date
from io import BytesIO

import pytest
from pypdf import PdfReader

from leafsim.dealer import mot_lists
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.dealer.bids import BidList, BuyingCosts
from leafsim.dealer.inventory import build_inventory_items
from leafsim.dealer.offer import DealTerms
from leafsim.errors import LeafSimError
from leafsim.ingest import UploadedFile, read_tables
from leafsim.mot.errors import MotErrorCode
from leafsim.mot.records import parse_vehicle
from leafsim.presentation.pdf_sheets import build_bid_sheet
from tests.mot.dvsa_stub import VEHICLES, VIN

FOCUS = {"make": "Ford", "model": "Focus", "trim": "Zetec", "year": 2019, "fuel": "Petrol", "engine_size": 1.0}
RESULTS = {plate: parse_vehicle(data, date.today()) for plate, data in VEHICLES.items()}
RESULTS |= {VIN: RESULTS["ZZ68ZZA"], "ZZ68ZZY": MotErrorCode.NOT_FOUND}


def price_csv(market, text, can_look_up=True):
    tables = read_tables([UploadedFile("list.csv", text.encode())], purpose="stock")
    return price_inventory(market, tables, can_look_up=can_look_up)


def check_list(inventory):
    findings = mot_lists.check_vehicles(inventory.market, mot_lists.list_imported_vehicles(inventory), RESULTS)
    return mot_lists.apply_findings(inventory, findings)


@pytest.mark.parametrize(
    "text",
    [
        "Lot,Reg,Mileage\n1,ZZ68 ZZA,50000\n",
        "Registration;Odometer\nzz68zza;50 000\n",
        f"VIN,Miles\n{VIN},50000\n",
        "Reg,Make,Model,Mileage\nZZ68 ZZA,Ford,Focus,50000\n",
    ],
)
def test_filled_row_is_priced_like_a_complete_one(guide_market, text):
    [result] = check_list(price_csv(guide_market, text)).results
    assert result.estimate == guide_market.value(FOCUS | {"mileage": 50_000}).estimate


def test_list_of_plates_needs_lookup(guide_market):
    with pytest.raises(LeafSimError):
        price_csv(guide_market, "Lot,Reg,Mileage\n1,ZZ68 ZZA,50000\n", can_look_up=False)


def test_assumed_mileage_and_warnings_reach_appraisal_and_bid_sheet(guide_market):
    inventory = check_list(price_csv(guide_market, "Registration\nZZ68 ZZA\nZZ68 ZZF\nZZ68 ZZY\n"))
    assert [result.estimate is not None for result in inventory.results] == [True, False, False]
    assert inventory.build_appraisal(0).assumed_fields == ("mileage",)
    bids = BidList(inventory, DealTerms(), BuyingCosts(), {})
    text = " ".join(PdfReader(BytesIO(build_bid_sheet(bids))).pages[0].extract_text().split())
    for row in range(3):
        [sentence] = inventory.mot_warnings[row]
        assert sentence in text and sentence in inventory.describe_row(row)


def test_fill_stock_items_stores_only_recorded_blanks(guide_market):
    text = "Reg,Make,Model,Mileage\nZZ68 ZZA,,,\nZZ68 ZZD,Volkswagen,Golf,60000\nZZ25 ZZB,,,9000\n"
    items = build_inventory_items(price_csv(guide_market, text))
    findings = mot_lists.check_vehicles(guide_market, mot_lists.list_stock_vehicles(items), RESULTS)
    focus, sportage = mot_lists.fill_stock_items(items, findings)
    assert focus.vehicle == FOCUS
    assert sportage.vehicle == {"make": "Kia", "model": "Sportage", "year": 2025, "mileage": 9_000}
    assert len(findings[1].warnings) == 1
