"""A dealer's sales on a base: a larger market or the UK guide."""

import numpy as np
import pandas as pd
import pytest

from leafsim import Market
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.errors import ErrorCode
from leafsim.presentation.messages import format_blend_summary
from leafsim.presentation.vehicle_tables import build_comparables_table
from leafsim.pricing import ConfidenceReason
from leafsim.storage import market_repository
from tests.assertions import raises_code
from tests.factories import FIESTA, append_and_retrain, import_dataframe, make_dealer_sales, train_test_market

QASHQAI = {"make": "Nissan", "model": "Qashqai", "year": 2021, "mileage": 42_000}


def make_sales_at_guide_prices(guide, count, price_factor):
    vehicles = make_dealer_sales(count * 2, days=40)
    prices = [result.estimate for result in guide.estimate_all(vehicles.to_dict("records"), "2026-12-10")]
    return (
        vehicles.assign(price=np.multiply(np.array(prices, float), price_factor).round())
        .dropna(subset="price")
        .head(count)
    )


def test_guide_base_level_shift_grows_with_sale_count(guide_market):
    price_ratios = []
    for count in (10, 45):
        market = train_test_market(
            "mine", import_dataframe(make_sales_at_guide_prices(guide_market, count, 0.8)), base=guide_market
        )
        valuation = market.value(QASHQAI, on="2026-12-10")
        price_ratios.append(valuation.estimate / guide_market.value(QASHQAI, on="2026-12-10").estimate)
        assert valuation.reason_code is ConfidenceReason.GUIDE_FALLBACK and valuation.confidence != "High"
        assert {comparable.is_dealer_row for comparable in valuation.comparables} == {False}
        assert len(market.artifacts.vehicles) == market.basis.vehicle_count + len(guide_market.vehicles)
    assert 0.79 < price_ratios[1] < price_ratios[0] < 0.93


@pytest.mark.slow
def test_guide_base_accepts_aliases_unseen_models_and_appends(guide_market):
    vehicles = make_sales_at_guide_prices(guide_market, 70, 1).astype({"make": str, "model": str})
    vehicles.loc[vehicles.index[:4], ["make", "model"]] = ["Land Rover", "Evoque"]
    vehicles.loc[vehicles.index[4:8], ["make", "model", "price"]] = ["Omoda", "Five", 21_000]
    market_repository.save_market(train_test_market("mine", import_dataframe(vehicles[:40]), base=guide_market))
    market = append_and_retrain(Market.open("mine"), vehicles[40:])
    evoque = market.value(QASHQAI | {"make": "Land Rover", "model": "Range Rover Evoque"})
    assert sum(comparable.same_model and comparable.is_dealer_row for comparable in evoque.comparables) >= 3
    assert market.value(vehicles.iloc[4]).estimate == pytest.approx(21_000, rel=0.3)


@pytest.mark.slow
def test_guide_base_is_no_worse_than_standalone_model(guide_market):
    """The synthetic sales follow a different model from the guide, so the base can only add error."""
    sales = import_dataframe(make_dealer_sales(841, seed=3))
    standalone_market, transfer_market = (
        train_test_market("alone", sales),
        train_test_market("on top", sales, base=guide_market),
    )
    assert (
        transfer_market.holdout_report.holdout.median_ape
        <= standalone_market.holdout_report.holdout.median_ape + 0.0005
    )
    assert transfer_market.dealer_weight > 0 and "UK guide" in format_blend_summary(transfer_market)
    assert transfer_market.value(QASHQAI).estimate and not standalone_market.value(QASHQAI).estimate


@pytest.mark.slow
def test_market_base_survives_deletion_of_its_source(dealer_market):
    market_repository.save_market(dealer_market)
    vehicles = make_dealer_sales(90, seed=3)
    vehicles = vehicles.assign(price=vehicles.price * 1.3, mileage=(vehicles.mileage * 1.609344).round())
    vehicles = vehicles.astype({"make": str, "model": str})
    vehicles.loc[:5, ["make", "model"]] = ["Kia", "Ceed"]
    market_repository.save_market(
        train_test_market("mine", import_dataframe(vehicles[:60], currency="GBP", unit="km"), base=dealer_market)
    )
    market_repository.delete_market("small")
    market = append_and_retrain(Market.open("mine"), vehicles[60:], currency="GBP", unit="km")
    valuation = market.value(FIESTA | {"mileage": 38_624})
    assert valuation.estimate / dealer_market.value(FIESTA).estimate == pytest.approx(1.3, rel=0.07)
    source_labels = {cell.text for cell in build_comparables_table(market, valuation)["Source"][1:]}
    assert source_labels == {"You sold", "Other sale"}
    adjusted = [comparable.adjusted_price for comparable in valuation.comparables]
    assert np.median(adjusted) == pytest.approx(valuation.estimate, rel=0.1)
    assert market.basis.vehicle_count == 90 and market.value(vehicles.iloc[0]).estimate


def test_market_base_rejects_other_currency(dealer_market):
    with raises_code(ErrorCode.INCOMPATIBLE_BASE, match="EUR"):
        train_test_market("m", import_dataframe(make_dealer_sales(60), currency="EUR"), base=dealer_market)


def test_market_base_imputes_specs_alike_in_training_and_prediction(dealer_market):
    vehicles = dealer_market.vehicles[["make", "model", "year", "mileage"]].head(45)
    vehicles["price"] = [
        result.estimate * 1.2 for result in dealer_market.estimate_all(vehicles.to_dict("records"), "market")
    ]
    market = train_test_market(
        "mine", import_dataframe(vehicles.assign(sale_date=pd.Timestamp(dealer_market.basis.as_of))), base=dealer_market
    )
    results = market.estimate_all(vehicles.to_dict("records"), "market")
    np.testing.assert_allclose([result.estimate for result in results], vehicles.price, rtol=0.03)
    assert market.vehicles.engine_size.isna().all()


def test_unseen_model_gets_offer_from_sale_price_or_proxy_model(dealer_market):
    appraisal = Appraisal(dealer_market.normalize_vehicle(QASHQAI))
    assert AppraisalResult.from_appraisal(dealer_market, appraisal).max_offer is None
    assert AppraisalResult.from_appraisal(dealer_market, appraisal.with_sale_price(12_000)).max_offer.amount == 10_600
    proxy_result = AppraisalResult.from_appraisal(
        dealer_market, Appraisal(appraisal.vehicle, proxy_make="Ford", proxy_model="Focus")
    )
    assert proxy_result.valuation.estimate == dealer_market.value(QASHQAI | {"make": "Ford", "model": "Focus"}).estimate
    assert (proxy_result.title, proxy_result.valuation.confidence) == ("2021 Nissan Qashqai", "Low")
    assert (
        proxy_result.valuation.reason_code is ConfidenceReason.SUBSTITUTE_MODEL
        and "Focus" in proxy_result.valuation.reason
    )
