"""Test that reported damage reaches the pricing page, and that the dealer can overrule it there."""

from dataclasses import replace

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.query_params import encode_appraisal_params, parse_appraisal_params
from leafsim.services import Workspace, dealer_service
from tests.dealer.helpers import import_stock_csv, price_csv
from tests.factories import FIESTA

DAMAGED_CSV = "Stock no,Make,Model,Year,Mileage,Remarks\nS1,Ford,Fiesta,2023,24000,Tidy but Cat S\n"


def compute_offer(market, appraisal):
    return AppraisalResult.from_appraisal(market, appraisal).offer


def test_damaged_lot_has_no_offer_until_marked_sound(dealer_market):
    inventory = price_csv(dealer_market, DAMAGED_CSV)
    appraisal, sound_offer = inventory.build_appraisal(0), compute_offer(dealer_market, Appraisal(FIESTA))
    assert (appraisal.reported_damage, compute_offer(dealer_market, appraisal)) == ("Cat S", None)
    assert compute_offer(dealer_market, replace(appraisal, is_marked_sound=True)) == sound_offer
    assert compute_offer(dealer_market, inventory.mark_sound([0]).build_appraisal(0)) == sound_offer


def test_damaged_stock_item_opens_as_damaged(dealer_market):
    workspace = Workspace()
    import_stock_csv(workspace, dealer_market, DAMAGED_CSV)
    assert dealer_service.get_inventory_review(workspace, dealer_market).build_appraisal(0).is_damaged


def test_link_keeps_reported_damage(dealer_market):
    parameters = encode_appraisal_params(dealer_market, Appraisal(FIESTA, reported_damage="Cat S"))
    assert parse_appraisal_params(dealer_market, parameters).appraisal.is_damaged


def test_parse_vehicle_text_separates_damage(dealer_market):
    damaged, sound = map(dealer_market.parse_vehicle_text, ["2023 fiesta cat s 24k", "2023 fiesta 24k"])
    assert (damaged.vehicle, damaged.reported_damage) == (sound.vehicle, "cat s")
