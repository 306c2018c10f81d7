"""Test date resolution and extrapolation on synthetic sales."""

from datetime import date, timedelta

import pandas as pd
import pytest

from benchmarks.accuracy import evaluate_predictions
from leafsim import LeafSimError
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult, get_current_price_range
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.ingest import read_tables
from leafsim.presentation.messages import format_price_title
from leafsim.presentation.vehicle_tables import build_comparables_table
from leafsim.pricing import ConfidenceReason
from tests.factories import FIESTA, import_dataframe, make_csv_upload, make_dealer_sales, train_test_market
from tests.pricing.valuation_helpers import CURRENT_SALES, shift_years_back


@pytest.mark.slow
def test_date_range_excludes_single_outlier():
    vehicles = shift_years_back(make_dealer_sales(1_000, days=30), 3)
    vehicles.loc[0, "sale_date"] = pd.Timestamp("2026-12-01")
    assert train_test_market("m", import_dataframe(vehicles)).basis.month_label == "December 2023"


def test_valuation_date_defaults_to_today_and_accepts_date_specs(dealer_market):
    assert dealer_market.value(FIESTA).on == date.today()
    assert dealer_market.value(FIESTA, on="2026-06") == dealer_market.value(FIESTA, on=date(2026, 6, 1))
    assert dealer_market.value(FIESTA, on="market").on == date.fromisoformat(dealer_market.basis.as_of)
    with pytest.raises(LeafSimError, match="not a date"):
        dealer_market.value(FIESTA, on="01/06/2026")


@pytest.mark.slow
def test_extrapolation_widens_interval_and_lowers_confidence():
    market = train_test_market("m", import_dataframe(make_dealer_sales(1_200, days=90)))
    fresh, later, much_later = (
        evaluate_predictions(market, CURRENT_SALES, on=on) for on in ("market", "2027-07", "2028-07")
    )
    assert "High" in set(fresh.confidence) and "High" not in {*later.confidence, *much_later.confidence}
    widths = [(table.high / table.low).median() for table in (fresh, later, much_later)]
    assert widths[0] < widths[1] < widths[2]
    assert 0.75 < later.estimate.sum() / fresh.estimate.sum() < 0.98  # the vehicles have aged


def test_valuation_date_index_adjusts_old_gbp_market():
    old = train_test_market("old", import_dataframe(shift_years_back(make_dealer_sales(300, days=200), 6)))
    valuation = old.value(FIESTA, on="2026-09")
    assert valuation.estimate > 1.1 * old.value(FIESTA | {"year": 2017}, on="2020-09").estimate
    assert valuation.confidence != "High" and valuation.reason_code is ConfidenceReason.EXTRAPOLATED_FORWARD
    table, first = build_comparables_table(old, valuation), valuation.comparables[0]
    assert table["Car"][1].text.startswith(f"{first.car['year']:.0f} Ford") and "2020" in table["Date"][1].text
    assert table["Age then"][1].sort_value == pytest.approx(first.age, abs=0.25)
    assert table["Sold for"][1].text == old.basis.format_money(first.price)


def test_valuation_date_out_of_range_gives_no_verdict():
    vehicles = shift_years_back(make_dealer_sales(300, days=200), 3)
    old = train_test_market("old", import_dataframe(vehicles, currency="EUR", unit="miles"))
    vehicle = FIESTA | {"year": 2020}
    today = AppraisalResult.from_appraisal(old, Appraisal(vehicle, asking_price=9_000))
    assert format_price_title(today.valuation).endswith("in December 2023") and today.valuation.confidence == "Low"
    assert today.valuation.estimate == old.value(vehicle, on="market").estimate
    assert (today.verdict, today.max_offer) == (None, None)
    assert set(price_inventory(old, read_tables([make_csv_upload(vehicles[:9])])).output_columns.verdict) == {""}
    assert AppraisalResult.from_appraisal(old, today.appraisal.with_sale_price(9_000)).max_offer.amount == 7_600
    assert AppraisalResult.from_appraisal(old, Appraisal(vehicle, "market", asking_price=9_000)).verdict


def test_valuation_date_accepts_newest_year_of_every_guide_model(guide_market):
    vehicles = (
        guide_market.vehicles.groupby(["make", "model"], observed=True).year.max().reset_index().assign(mileage=40_000)
    )
    stock = price_inventory(guide_market, read_tables([make_csv_upload(vehicles)]))
    assert stock.output_columns.estimate.notna().all()


def test_market_value_reads_second_positional_argument_as_date(dealer_market):
    valuation = dealer_market.value(FIESTA, "2026-03")
    assert valuation.on == date(2026, 3, 1)
    assert (
        valuation.estimate == dealer_market.value(FIESTA, on="2026-03").estimate != dealer_market.value(FIESTA).estimate
    )


def test_market_value_rejects_boolean_as_date(dealer_market):
    with pytest.raises(TypeError, match="`on`"):
        dealer_market.value(FIESTA, False)


def test_undated_market_ages_from_import_date(simulated_market):
    vehicles = simulated_market.vehicles[:50].drop(columns="price").to_dict("records")
    vehicle = next(result.entered for result in simulated_market.estimate_all(vehicles) if result.confidence == "High")
    import_date = date.fromisoformat(simulated_market.basis.imported_on)
    fresh, aged, outdated = (simulated_market.value(vehicle, import_date + timedelta(days)) for days in (0, 200, 400))
    assert import_date == date.today() and fresh.estimate == aged.estimate == outdated.estimate
    assert [result.confidence for result in (fresh, aged, outdated)] == ["High", "Medium", "Low"]
    assert aged.reason_code == ConfidenceReason.UNDATED_PRICES and aged.high - aged.low > fresh.high - fresh.low
    assert get_current_price_range(aged) and get_current_price_range(outdated) is None
