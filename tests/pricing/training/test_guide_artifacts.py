"""The built-in market's advert groups, and its trims, bodies and batteries, alone and under a dealer's sales."""

from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest

from leafsim.dealer import query_params
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.guide import UkGuide, load_advert_groups
from leafsim.ingest import read_tables
from leafsim.presentation.comparable_labels import format_comparable_description, format_source_label
from leafsim.presentation.vehicle_tables import NAME_HEADING, build_comparables_table
from leafsim.pricing import ConfidenceReason, RefusalReason
from tests.factories import FIESTA, import_dataframe, make_csv_upload, make_dealer_sales, train_test_market

QASHQAI = {"make": "Nissan", "model": "Qashqai", "year": 2019, "mileage": 52_000}
FEATURE_CASES = [  # the vehicle, a feature, and a cheaper and a dearer value
    (QASHQAI, "trim", "Visia", "Tekna+"),
    ({"make": "Mini", "model": "Hatch", "year": 2019, "mileage": 30_000}, "body", "Hatchback", "Convertible"),
    ({"make": "MG", "model": "MG4", "year": 2023, "mileage": 20_000}, "battery_kwh", 51.0, 64.0),
]


@pytest.fixture(scope="module")
def groups():
    return load_advert_groups()


@pytest.fixture(scope="module")
def market_on_guide(guide_market):
    """Return a market whose dealer-only model has a positive weight, from sales with no trims."""
    sales = make_dealer_sales(300, seed=3).assign(**{"Body type": ["5dr Hatchback", "Estate", "Saloon"] * 100})
    return train_test_market("mine", import_dataframe(sales), base=guide_market)


def find_model_with_group_count(groups, count):
    sizes = Counter(zip(groups.make, groups.model, strict=True))
    model = next(row for row in UkGuide.load().models.itertuples() if sizes[row.make, row.model] == count)
    return {"make": model.make, "model": model.model, "year": model.last_year, "mileage": 40_000}


def test_guide_market_rows_equal_shipped_groups(guide_market, groups):
    columns = ["make", "model", "year", "mileage", "price", "advert_count"]
    assert guide_market.vehicles[columns].to_numpy().tolist() == groups[columns].to_numpy().tolist()
    assert guide_market.vehicles.advert_date.dt.strftime("%Y-%m-%d").tolist() == groups.advert_date.tolist()


def test_comparables_have_group_count_date_and_price_kind(guide_market):
    valuation = guide_market.value(QASHQAI)
    assert len(valuation.comparables) == 10
    for comparable in valuation.comparables:
        row = guide_market.vehicles.loc[comparable.id]
        assert (comparable.price, comparable.price_date) == (row.price, row.advert_date.date())
        assert comparable.advert_count == row.advert_count >= 5 and comparable.price_kind == "advertised"
        assert format_comparable_description(guide_market, comparable).startswith(f"{row.advert_count} adverts · ")
        waterfall = valuation.adjustment(comparable)
        assert (waterfall.start, waterfall.end) == (comparable.price, comparable.adjusted_price)


def test_comparables_of_equal_similarity_are_newest_first(guide_market):
    vehicles = guide_market.vehicles.sample(150, random_state=0)[["make", "model", "year", "mileage"]]
    date_gaps = [
        (first.price_date - second.price_date).days
        for result in guide_market.estimate_all(vehicles.to_dict("records"), with_comparables=True)
        if result.estimate
        for first, second in zip(result.comparables, result.comparables[1:], strict=False)
        if first.similarity == second.similarity
    ]
    assert min(date_gaps) == 0 < max(date_gaps)


@pytest.mark.parametrize("group_count", [1, 3])
def test_model_with_few_groups_is_not_padded_and_is_low(guide_market, groups, group_count):
    valuation = guide_market.value(find_model_with_group_count(groups, group_count))
    assert [comparable.same_model for comparable in valuation.comparables] == [True] * group_count
    assert (valuation.confidence, valuation.reason_code) == ("Low", ConfidenceReason.FEW_ADVERT_GROUPS)


def test_model_without_groups_marks_other_models(guide_market, groups):
    valuation = guide_market.value(find_model_with_group_count(groups, 0))
    assert valuation.reason_code is ConfidenceReason.FEW_ADVERT_GROUPS
    cells = build_comparables_table(guide_market, valuation)["Car"][1:]
    assert len(cells) == 10 and all(cell.strength == 1 for cell in cells)


def test_catalogue_prices_every_model_of_the_guide(guide_market):
    models = UkGuide.load().models
    vehicles = models[["make", "model"]].assign(year=models.last_year, mileage=40_000).to_dict("records")
    assert [result.car for result in guide_market.estimate_all(vehicles) if not result.estimate] == []


@pytest.mark.parametrize(("make", "model"), [("Ford", "Focus"), ("Ford", "Fiesta"), ("Vauxhall", "Corsa")])
def test_blank_fuel_of_recent_petrol_model_is_imputed_as_petrol(guide_market, make, model):
    assert guide_market.value({"make": make, "model": model, "year": 2023, "mileage": 30_000}).car["fuel"] == "Petrol"


def test_other_battery_lowers_similarity(guide_market):
    mg4 = FEATURE_CASES[2][0]
    closest = guide_market.value(mg4 | {"battery_kwh": 64}).comparables[0]
    assert closest.car["battery_kwh"] == pytest.approx(64, rel=0.08)


@pytest.mark.parametrize(("vehicle", "feature", "cheaper", "dearer"), FEATURE_CASES)
def test_feature_moves_price_through_python_link_and_file(guide_market, vehicle, feature, cheaper, dearer):
    low, high = (guide_market.value(vehicle | {feature: value}) for value in (cheaper, dearer))
    assert low.estimate < high.estimate
    [low_step], [high_step] = (
        [step.amount for step in valuation.drivers.steps if step.attribute == feature] for valuation in (low, high)
    )
    assert low_step < high_step

    link = query_params.encode_appraisal_params(guide_market, Appraisal(high.entered))
    assert (
        guide_market.value(query_params.parse_appraisal_params(guide_market, link).appraisal.vehicle).estimate
        == high.estimate
    )
    header = {"trim": "Trim", "body": "Body style", "battery_kwh": "Battery (kWh)"}[feature]
    upload = make_csv_upload(pd.DataFrame([vehicle | {header: value} for value in (cheaper, dearer)]))
    results = price_inventory(guide_market, read_tables([upload], purpose="stock")).results
    assert [result.estimate for result in results] == [low.estimate, high.estimate]


def test_blank_trim_lies_between_cheapest_and_dearest(guide_market):
    trims = guide_market.list_feature_options(QASHQAI, "trim")
    estimates = [result.estimate for result in guide_market.estimate_all([QASHQAI | {"trim": trim} for trim in trims])]
    blank = guide_market.value(QASHQAI)
    assert min(estimates) < blank.estimate < max(estimates)
    assert "trim" not in {step.attribute for step in blank.drivers.steps}


def test_group_trim_within_entered_derivative_is_not_marked_different(guide_market):
    vehicle = {"make": "BMW", "model": "3 Series", "year": 2021, "mileage": 40_000, "trim": "320d M Sport Touring"}
    cells = build_comparables_table(guide_market, guide_market.value(vehicle))["Trim"]
    assert ("M Sport", 0) in {(cell.text, cell.strength) for cell in cells}


def test_unknown_trim_is_reported_and_not_used(guide_market):
    valuation = guide_market.value(QASHQAI | {"trim": "Xyzzy"})
    assert valuation.car["trim"] is None and "Xyzzy" in valuation.note
    assert valuation.estimate == guide_market.value(QASHQAI).estimate


def test_unpriced_model_is_refused_with_priced_alternatives(guide_market):
    make, model, _ = UkGuide.load()._list_rows("unpriced_models")[0]
    refusal = guide_market.value({"make": make, "model": model, "year": 2020, "mileage": 20_000})
    assert refusal.reason_code is RefusalReason.TOO_FEW_ADVERTS and not refusal.suggestions
    assert refusal.similar_models and set(refusal.similar_models) <= guide_market.catalogue.variants.by_model.keys()


def test_dealer_comparables_mix_sales_and_labelled_groups(market_on_guide):
    upload = make_csv_upload(pd.DataFrame([FIESTA, QASHQAI]))
    inventory = price_inventory(market_on_guide, read_tables([upload], purpose="stock"), with_comparables=True)
    table = inventory.build_comparables_table()
    assert set(table.price_is) == {"sold", "advertised"} and set(table[table.row == 2].price_is) == {"advertised"}
    assert table.advert_count.isna().equals(table.price_is == "sold") and table.advert_count.min() >= 5
    assert max(table.advert_date.dropna()) < date.today()
    for comparable in (comparable for result in inventory.results for comparable in result.comparables):
        expected = "You sold" if comparable.is_dealer_row else f"{comparable.advert_count} adverts"
        assert format_source_label(market_on_guide, comparable) == expected


def test_guide_trim_effect_is_independent_of_dealer_weight(market_on_guide, guide_market):
    def compute_log_gap(market):
        vehicle = FIESTA | {"fuel": "Petrol", "transmission": "Manual", "engine_size": 1.0}
        return np.log(market.value(vehicle | {"trim": "Vignale"}).estimate / market.value(vehicle).estimate)

    tolerance = 0.012
    assert market_on_guide.dealer_weight * compute_log_gap(guide_market) > tolerance  # so a diluted effect would fail
    assert compute_log_gap(market_on_guide) == pytest.approx(compute_log_gap(guide_market), abs=tolerance)


def test_dealer_table_omits_guide_features_that_it_lacks(market_on_guide):
    assert {"trim", "battery_kwh"}.isdisjoint({*market_on_guide.vehicles, *market_on_guide.feature_importance.index})
    assert set(market_on_guide.compute_effects(market_on_guide.vehicles.index[:20])) <= set(market_on_guide.vehicles)
    valuation = market_on_guide.value(FEATURE_CASES[2][0] | {"battery_kwh": 60})  # no comparable has this capacity
    assert "60 kWh" in build_comparables_table(market_on_guide, valuation)[NAME_HEADING][0].text


def test_dealer_body_column_joins_guide_body(market_on_guide):
    assert "body_type" not in market_on_guide.catalogue.columns
    assert set(market_on_guide.vehicles.body) == {"Hatchback", "Estate", "Saloon"}
    assert market_on_guide.value(FIESTA | {"body_type": "5dr hatchback"}).car["body"] == "Hatchback"


def test_subject_trim_does_not_lower_similarity_to_sales_without_trims(market_on_guide):
    vehicle = FIESTA | {"fuel": "Petrol", "transmission": "Manual", "engine_size": 1.0}
    blank, titanium = (
        {row.id: row.similarity for row in market_on_guide.value(subject).comparables if row.is_dealer_row}
        for subject in (vehicle, vehicle | {"trim": "Titanium"})
    )
    shared_ids = blank.keys() & titanium.keys()
    assert shared_ids and [blank[row_id] for row_id in shared_ids] == [titanium[row_id] for row_id in shared_ids]
