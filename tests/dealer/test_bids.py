"""Tests of the maximum bids for a list of lots."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from leafsim.cli import main
from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.bids import BidList, BuyingCosts
from leafsim.dealer.draft import Draft
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.dealer.turnover import BY_MODEL, DAYS, MARGIN, SOLD, Turnover
from leafsim.presentation.pdf_sheets import build_bid_sheet
from leafsim.presentation.table_search import search_lots
from leafsim.services import Workspace
from leafsim.storage import market_repository
from tests.dealer.helpers import (
    LOTS_CSV,
    extract_pdf_text,
    price_csv,
)
from tests.factories import (
    FIESTA,
)

TERMS = DealTerms(margin_scheme=True)


def build_bids(market, text, **options):
    return BidList(price_csv(market, text), TERMS, BuyingCosts(fee_percent=2.5), {}, **options)


@pytest.mark.parametrize("market_fixture", ["dealer_market", "guide_market"])
def test_build_appraisal_offer_equals_bid(request, market_fixture):
    market = request.getfixturevalue(market_fixture)
    bids = build_bids(market, LOTS_CSV)
    for row in range(3):
        result = AppraisalResult.from_appraisal(
            market, Draft.from_appraisal(market, bids.build_appraisal(row)).appraisal
        )
        assert (result.offer, result.max_offer.constraint) == (bids.lots.max_bid[row], bids.lots.constraint[row])
        assert (
            round(result.build_deal(result.expected_sale_price, bids.lots.guide[row]).profit)
            == bids.lots.likely_profit[row]
        )
    assert AppraisalResult.from_appraisal(market, bids.build_appraisal(3)).offer is None
    assert build_bids(market, LOTS_CSV, excluded_rows={1}).lots.is_excluded.tolist() == [
        False,
        True,
        False,
        False,
        False,
    ]


def test_from_purchase_adds_buyer_fee_to_hammer_price(dealer_market):
    result = AppraisalResult.from_appraisal(dealer_market, build_bids(dealer_market, LOTS_CSV).build_appraisal(0))
    assert InventoryItem.from_purchase(SavedAppraisal.from_result(result, "", 7), 4_000).purchase_price == 4_400


def test_ranked_lots_by_likely_profit_then_per_day(guide_market):
    golf, fiesta = (guide_market.value(FIESTA | name).estimate for name in ({"make": "VW", "model": "Golf"}, {}))
    text = f"""Lot,Make,Model,Year,Mileage,Guide price
1,Ford,Fiesta,2023,24000,{fiesta}
2,Ford,Fiesta,2023,24000,{fiesta - 5_500}
3,VW,Golf,2023,24000,{golf - 6_500}
4,Ford,Fiesta,2023,24000,500
"""
    assert build_bids(guide_market, text).ranked_lots.lot.tolist() == ["3", "2", "4", "1"]
    sales = {BY_MODEL: ["Ford Fiesta"] * 5 + ["Volkswagen Golf"] * 5, DAYS: [20.0] * 5 + [40.0] * 5}
    bids = build_bids(guide_market, text, turnover=Turnover(pd.DataFrame(sales | {SOLD: True, MARGIN: np.nan})))
    assert bids.lots.days_to_sell.tolist() == [20, 20, 40, 20]
    assert bids.ranked_lots.lot.tolist()[0] == "2"


@pytest.mark.parametrize(
    ("query", "expected_lots"), [("23", ["023"]), ("Lot 23", ["023"]), ("#123", ["123"]), ("golf", ["123"])]
)
def test_search_lots_prefers_exact_lot_number(dealer_market, query, expected_lots):
    text = "Lot,Make,Model,Year,Mileage\n123,VW,Golf,2023,24000\n023,Ford,Fiesta,2023,24000\n"
    assert search_lots(build_bids(dealer_market, text).lots, query).lot.tolist() == expected_lots


def test_lots_damage_verdict_ignores_note_text(dealer_market):
    inventory = price_csv(dealer_market, LOTS_CSV.replace("24000,5", "24000,U"))
    inventory = replace(inventory, imported=replace(inventory.imported, row_notes=[""] * 5))
    for sound_rows, expected_rows in (((), [1, 2]), ((0, 3), [0, 1, 2, 3])):
        lots = BidList(inventory.mark_sound(sound_rows), TERMS, BuyingCosts(), {}).lots
        assert lots.index[lots.max_bid.notna()].tolist() == expected_rows


def test_bid_list_consistent_with_pdf_and_command(dealer_market, tmp_path, monkeypatch):
    market_repository.save_market(dealer_market)
    workspace, estimate = Workspace(), dealer_market.value(FIESTA).estimate
    workspace.update_preferences(target_profit=AmountRule.from_amount(3_000))  # high enough to set every bid
    bids = BidList(price_csv(dealer_market, LOTS_CSV), workspace.get_deal_terms(dealer_market), BuyingCosts(), {})
    expected_bids = [estimate - 4_550 * 1.2 - 300, estimate - 3_300 * 1.2 - 300, (estimate - 300) // 1.2 - 3_550]
    np.testing.assert_allclose(bids.lots.max_bid, [*expected_bids, np.nan, np.nan], atol=1)
    assert bids.ranked_lots.lot.tolist()[-3:] == ["13", "14", "15"]
    assert bids.lots.guide[0] == 6_000
    pdf_text = extract_pdf_text(build_bid_sheet(bids))
    assert all(dealer_market.basis.format_money(bid) in pdf_text for bid in bids.lots.max_bid[:3])

    monkeypatch.chdir(tmp_path)
    (tmp_path / "lots.csv").write_text(LOTS_CSV, encoding="utf-8")
    command = ["price", "lots.csv", "--out", "out.csv", "--bid"]
    assert main(command) == 0
    np.testing.assert_array_equal(pd.read_csv("out.csv").max_bid, bids.lots.max_bid)
    assert main([*command, "--costs", "500", "--profit", "2500"]) == 0
    assert pd.read_csv("out.csv").max_bid[0] == estimate - 3_600
    assert main([*command, "--costs", "500", "--profit", "0"]) == 0
    assert pd.read_csv("out.csv").max_bid[0] == dealer_market.value(FIESTA).low - 600
    assert not workspace.database.path.exists()
