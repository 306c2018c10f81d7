"""Test years that are assumed from plates, in Python, links, typed text, lists and the inventory."""

import pytest

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.bids import MAX_BID, BidList, BuyingCosts
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.query_params import encode_appraisal_params, parse_appraisal_params
from leafsim.pricing import RefusalReason
from leafsim.pricing.plate_years import confirm_year, describe_plate_year, get_year_plate
from leafsim.services import Workspace, dealer_service
from leafsim.vehicles.plates import PLATE_AGE
from tests.dealer.helpers import import_stock_csv, price_csv

GOLF = {"make": "Volkswagen", "model": "Golf", "mileage": 40_000}
PRIVATE_PLATE_GOLF = GOLF | {"mileage": 22_000, "registration": "BO11 XYZ"}


@pytest.mark.parametrize(
    "values",
    [{"year": "AB68 CDE"}, {"registration": "ab68cde"}, {"year": 68}, {"year": "18 plate"}, {"year": "181-D-2016"}],
)
def test_value_plate_year_is_noted_and_widens_range(guide_market, values):
    stated, assumed = guide_market.value(GOLF | {"year": 2018}), guide_market.value(GOLF | values)
    assert (assumed.car, assumed.estimate) == (stated.car, stated.estimate)
    assert assumed.low <= stated.low and assumed.high - assumed.low > stated.high - stated.low
    assert describe_plate_year(get_year_plate(assumed.entered)) in assumed.note
    [repriced] = guide_market.estimate_all([assumed.entered])
    assert (repriced.low, repriced.high, repriced.note) == (assumed.low, assumed.high, assumed.note)


def test_value_september_plate_covers_next_year(dealer_market):
    march, september, next_year = (dealer_market.value(GOLF | {"year": year}) for year in ("23 reg", "73 reg", 2024))
    assert september.high > march.high
    assert september.high >= next_year.estimate


@pytest.mark.parametrize("values", [{"registration": "AB68 CDE"}, {PLATE_AGE: "current-68"}, {PLATE_AGE: "invalid"}])
def test_value_stated_year_takes_precedence(guide_market, values):
    actual, expected = guide_market.estimate_all([GOLF | {"year": 2019} | values, GOLF | {"year": 2019}])
    assert actual == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"year": "KEZ 2016"}, RefusalReason.DATELESS_PLATE),
        ({"registration": "2018 AB"}, RefusalReason.DATELESS_PLATE),
        ({"registration": "JO03 XYZ"}, RefusalReason.DOUBTFUL_PLATE_YEAR),
        ({"registration": "P4 ULS", "mileage": 120_000}, RefusalReason.DOUBTFUL_PLATE_YEAR),
        ({"registration": "AB27 CDE"}, RefusalReason.MISSING_VALUE),
    ],
)
def test_value_unusable_plate(guide_market, values, expected):
    refusal = guide_market.value(GOLF | values)
    assert refusal.reason_code is expected
    assert guide_market.value(refusal.entered).reason_code is expected


def test_appraisal_private_plate_has_no_offer_until_confirmed(guide_market):
    vehicle = guide_market.normalize_vehicle(PRIVATE_PLATE_GOLF)
    assert AppraisalResult.from_appraisal(guide_market, Appraisal(vehicle)).offer is None
    assert AppraisalResult.from_appraisal(guide_market, Appraisal(confirm_year(vehicle))).offer > 0


def test_link_keeps_assumption_without_plate(guide_market):
    appraisal = Appraisal(guide_market.normalize_vehicle(PRIVATE_PLATE_GOLF))
    parameters = encode_appraisal_params(guide_market, appraisal)
    assert parse_appraisal_params(guide_market, parameters).appraisal == appraisal
    assert "XYZ" not in str(parameters)


@pytest.mark.parametrize(
    ("text", "plate", "code"),
    [
        ("AB68 CDE golf 40k", "AB68 CDE", "current-68"),
        ("68 plate golf 40k", "", "identifier-68"),
        ("golf 191-d-2016 40k", "191-D-2016", "irish-191"),
        ("K123 BCD", "K123 BCD", "prefix-K"),
        ("R123 BCD", "R123 BCD", "prefix-R"),
        ("P4 ULS golf 40k", "P4 ULS", "prefix-P"),
        ("KEZ 2016 focus 40k", "KEZ 2016", "ni"),
        ("KEZ 2016", "KEZ 2016", "ni"),
        ("Peugeot RCZ 2012", "", None),
        ("Golf GTI 2016", "", None),
        ("A3 TDI 2016", "", None),
        ("Kia 2016", "", None),
        ("ABC 123", "ABC 123", "dateless"),
        ("2019 golf AB68 CDE", "AB68 CDE", None),
        ("C220 CDI", "", None),
        ("XC 60", "", None),
    ],
)
def test_parse_vehicle_text_plates(guide_market, text, plate, code):
    parsed = guide_market.parse_vehicle_text(text)
    assert (parsed.plate, parsed.vehicle.get(PLATE_AGE)) == (plate, code)


@pytest.mark.parametrize("price_header", ["Price", "Guide price"])
def test_bid_list_questions_private_plates(guide_market, price_header):
    rows = ["AB21 XYZ,22000,15000", "JO03 XYZ,22000,", "BO11 XYZ,60000,17500", "XYZ 1234,40000,9000"]
    text = f"Make,Model,Reg,Mileage,{price_header}\n" + "".join(f"Volkswagen,Golf,{row}\n" for row in rows)
    bids = BidList(price_csv(guide_market, text), DealTerms(), BuyingCosts(), {})
    assert bids.lots[MAX_BID].notna().tolist() == [True, False, False, False]
    assert AppraisalResult.from_appraisal(guide_market, bids.build_appraisal(2)).offer is None


def test_price_inventory_abbreviated_years(guide_market):
    text = "Make,Model,Year,Mileage\n" + "".join(
        f"Ford,Fiesta,{year},40000\n" for year in ["2018", "2017", "2020", "68", "19 (68)", "191"]
    )
    entered = [result.entered for result in price_csv(guide_market, text).results[3:]]
    assert [(vehicle["year"], PLATE_AGE in vehicle) for vehicle in entered] == [
        (2018, True),
        (2019, False),
        (2019, True),
    ]


def test_inventory_stated_year_replaces_plate_year(guide_market):
    workspace = Workspace()

    def import_row(year, price):
        text = f"Reg,Make,Model,Year,Mileage,Price\nBO11 XYZ,Volkswagen,Golf,{year},60000,{price}\n"
        import_stock_csv(workspace, guide_market, text)
        [result] = dealer_service.get_inventory_review(workspace, guide_market).results
        return result.entered["year"], PLATE_AGE in result.entered, result.estimate is not None

    assert import_row("", 17_500) == (2011, True, False)
    assert import_row("", 4_000) == (2011, True, True)
    assert import_row(2021, 17_500) == (2021, False, True)
    assert import_row("", 17_500) == (2021, False, True)
