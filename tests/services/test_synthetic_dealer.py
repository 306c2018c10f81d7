"""The synthetic dealership: isolation of its workspace, and the vehicles of the tour."""

import pytest

from leafsim.errors import ErrorCode
from leafsim.pricing.adverts.price_position import compute_price_position
from leafsim.services import Workspace, dealer_service, synthetic_dealer
from leafsim.services.synthetic_dealer import SyntheticWorkspace
from leafsim.services.tour_appraisals import TourVehicle, build_tour_appraisal
from leafsim.storage import market_repository
from tests.assertions import raises_code


@pytest.mark.slow
def test_synthetic_workspace_isolates_markets_and_database(dealer_market, data_directory, copy_guide_market):
    copy_guide_market(data_directory)
    market_repository.save_market(dealer_market)
    first, second = SyntheticWorkspace(), SyntheticWorkspace()
    assert [entry.name for entry in first.list_markets()] == [synthetic_dealer.SYNTHETIC_DEALER_NAME]
    market = first.open_market(synthetic_dealer.SYNTHETIC_DEALER_NAME)
    assert market.basis.is_synthetic and "made-up sales" in str(market)
    with raises_code(ErrorCode.MARKET_NOT_FOUND, "small"):
        first.open_market("small")
    with raises_code(ErrorCode.MARKET_READ_ONLY):
        first.save_market(dealer_market)
    dealer_service.clear_inventory(first, "GBP", dealer_service.get_inventory_snapshot(first, "GBP").version)
    assert not dealer_service.get_inventory_snapshot(first, "GBP").in_stock
    assert dealer_service.get_inventory_snapshot(second, "GBP").in_stock
    assert not dealer_service.get_inventory_snapshot(Workspace(), "GBP").items


@pytest.mark.slow
def test_tour_vehicles_show_what_their_steps_describe(data_directory, copy_guide_market):
    copy_guide_market(data_directory)
    workspace = SyntheticWorkspace()
    market = workspace.open_market(synthetic_dealer.SYNTHETIC_DEALER_NAME)
    appraisals = [build_tour_appraisal(market, vehicle) for vehicle in TourVehicle]
    confident, doubtful, competing = (market.value(appraisal.vehicle) for appraisal in appraisals)
    assert (confident.confidence, doubtful.confidence) == ("High", "Low")
    assert doubtful.high / doubtful.low > (confident.high / confident.low) ** 2
    assert synthetic_dealer.SYNTHETIC_COMPETITOR_NAME in {comparable.seller for comparable in competing.comparables}
    assert compute_price_position(appraisals[-1].asking_price, competing.competing_prices)
    assert dealer_service.load_backtest(workspace, market).empty  # no accuracy is measured on generated sales
