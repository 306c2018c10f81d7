"""Tests of equity and the cost to change."""

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.offer import PLUS_VAT, BuyerFee
from leafsim.dealer.part_exchange import PartExchange, ReplacementVehicle
from leafsim.services import Workspace, dealer_service
from leafsim.storage.serialization import from_json, to_json
from tests.dealer.helpers import STOCK_HEADER, import_stock_csv, make_stock_row
from tests.factories import FIESTA

REPLACEMENT = ReplacementVehicle("2023 Ford Fiesta (AB23 XXA)", 15_000)


def test_part_exchange_adds_negative_equity_to_balance():
    part_exchange = PartExchange(8_000, 9_500, REPLACEMENT)
    assert (part_exchange.equity, part_exchange.cost_to_change, part_exchange.balance_due) == (-1_500, 7_000, 16_500)
    assert list(part_exchange.build_line_items().values()) == [15_000, -8_000, 7_000, 9_500, 16_500]
    assert PartExchange(8_000).build_line_items() == {}


def test_build_part_exchange_includes_vat_on_plus_vat_offer():
    appraisal = Appraisal(FIESTA, vat_treatment_override=PLUS_VAT, finance_settlement=2_000)
    assert appraisal.build_part_exchange(5_000).equity == 4_000


def test_appraisal_round_trips_with_part_exchange():
    appraisal = Appraisal(
        FIESTA, finance_settlement=2_000, replacement=REPLACEMENT, buyer_fee=BuyerFee(300, 2), target_profit_override=0
    )
    assert from_json(to_json(appraisal), Appraisal) == appraisal


def test_list_replacement_vehicles_omits_unpriced_stock(dealer_market):
    workspace = Workspace()
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + make_stock_row(0, 15_000) + make_stock_row(1, "POA"))
    assert dealer_service.list_replacement_vehicles(workspace, dealer_market) == [REPLACEMENT]
