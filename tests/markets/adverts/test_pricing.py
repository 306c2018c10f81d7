"""The effect of sellers' adverts and the dealer's stock on prices, comparables and price positions."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from leafsim.markets.price_levels import get_dealer_level, summarize_sellers
from leafsim.presentation.comparable_labels import format_source_label
from leafsim.presentation.valuation_charts import build_similarity_scatter_chart
from leafsim.presentation.vehicle_tables import build_comparables_table, get_price_heading
from leafsim.pricing.valuation import OWN_STOCK
from tests.advert_factories import (
    ELECTRIC_MODELS,
    VEHICLE_COLUMNS,
    add_adverts,
    add_stock_table,
    estimate_prices,
    make_adverts,
)

PETROL_FIESTA = {"make": "Ford", "model": "Fiesta", "year": 2022, "mileage": 30_000, "fuel": "Petrol"}


@pytest.mark.parametrize("market_fixture", ["empty_market", "sales_market"])
def test_electric_adverts_move_petrol_prices_by_at_most_two_percent(request, guide_market, market_fixture):
    petrol = make_adverts(guide_market, 40)
    electric = make_adverts(guide_market, 300, 0.7, models=ELECTRIC_MODELS, fuel="Electric")
    electric.loc[electric.model == "Leaf", "price"] *= 2
    stock = pd.concat([petrol[:10], electric[:10]])
    before = add_adverts(request.getfixturevalue(market_fixture), petrol)
    after = add_adverts(before, pd.concat([petrol, electric]))
    before, after = (add_stock_table(market, stock) for market in (before, after))
    assert np.abs(estimate_prices(after, petrol) / estimate_prices(before, petrol) - 1).max() <= 0.02
    assert np.abs(estimate_prices(after, electric) / estimate_prices(before, electric) - 1).max() > 0.05


def test_seller_level_is_separated_from_model_prices(empty_market):
    market = empty_market
    for seed, level in enumerate((0.8, 1.2)):
        adverts = make_adverts(empty_market, 80, level, seed)
        market = add_adverts(market, adverts, f"Seller {seed}")
        assert estimate_prices(market, adverts) == pytest.approx(estimate_prices(empty_market, adverts), rel=0.04)
    assert summarize_sellers(market).level.sort_index().tolist() == pytest.approx([-0.2, 0.2], abs=0.03)


def test_model_that_every_seller_prices_higher_rises_less_with_old_adverts(empty_market):
    ratios = []
    for as_of in (date(2027, 1, 5), date(2023, 12, 1)):
        market = empty_market
        for seed in range(4):
            adverts = make_adverts(empty_market, 24, seed=seed)
            adverts["price"] = (adverts.price * np.where(adverts.model == "Fiesta", 1.2, 1)).round()
            market = add_adverts(market, adverts, f"Seller {seed}", as_of)
        ratios.append(market.value(PETROL_FIESTA).estimate / empty_market.value(PETROL_FIESTA).estimate)
    assert ratios[0] > 1.08
    assert abs(ratios[1] - 1) < 0.03


def test_stock_sets_level_without_each_cars_own_price(empty_market):
    stock, others = (make_adverts(empty_market, 30, 0.8, seed) for seed in (1, 2))
    market = add_stock_table(empty_market, stock)
    assert get_dealer_level(market).level == pytest.approx(-0.2, abs=0.02)
    assert estimate_prices(market, others) / estimate_prices(empty_market, others) == pytest.approx(0.8, abs=0.04)

    repriced = add_stock_table(empty_market, stock.assign(price=stock.price * np.where(stock.index == 0, 1.2, 1)))
    before, after = estimate_prices(market, stock), estimate_prices(repriced, stock)
    assert after[0] == before[0] and after[1:].sum() > before[1:].sum()
    own_vehicle = stock[VEHICLE_COLUMNS].iloc[0].to_dict()
    stock_mileages = [row.car["mileage"] for row in market.value(own_vehicle).comparables if row.seller == OWN_STOCK]
    assert stock_mileages and own_vehicle["mileage"] not in stock_mileages


def test_stock_beside_sales_gives_asking_gap_and_leaves_prices(sales_market, guide_market):
    stock = make_adverts(guide_market, 30, 0.9 * 1.05)
    market = add_stock_table(sales_market, stock)
    level = get_dealer_level(market)
    assert (level.level, level.asking_gap) == pytest.approx((-0.1, 0.05), abs=0.02)
    assert estimate_prices(market, stock).tolist() == estimate_prices(sales_market, stock).tolist()


def test_comparables_are_labelled_adjusted_and_explained(sales_market, guide_market):
    twins = pd.DataFrame([PETROL_FIESTA | {"mileage": mileage} for mileage in (29_900, 30_100)])
    twins["price"] = estimate_prices(guide_market, twins)
    adverts = pd.concat([make_adverts(guide_market, 12, 1.2), twins[:1].assign(price=twins.price * 1.2)])
    market = add_stock_table(add_adverts(sales_market, adverts), twins[1:].assign(price=twins.price * 0.9))
    valuation = market.value(PETROL_FIESTA)

    labels = {format_source_label(market, row) for row in valuation.comparables if not row.is_advert_group}
    assert labels == {"You sold", "Your stock", "Rival Motors"}
    assert get_price_heading(market) in build_comparables_table(market, valuation).keys() - {"Sold for"}
    assert build_similarity_scatter_chart(market, valuation)
    assert (
        market.estimate_all([PETROL_FIESTA], with_comparables=True)[0].comparables[0].id == valuation.comparables[0].id
    )
    for comparable in filter(lambda row: row.seller, valuation.comparables):
        assert comparable.adjusted_price == pytest.approx(valuation.estimate, rel=0.1)
        waterfall = valuation.adjustment(comparable)
        assert (waterfall.start, waterfall.end) == (round(comparable.price), comparable.adjusted_price)
        assert comparable.id not in [row.id for row in market.value(PETROL_FIESTA, struck=[comparable.id]).comparables]


def test_single_vehicles_rank_ahead_of_about_as_similar_groups(empty_market):
    comparables = add_adverts(empty_market, make_adverts(empty_market, 16)).value(PETROL_FIESTA).comparables
    assert {row.is_advert_group for row in comparables} == {False, True}
    for index, group in enumerate(comparables):
        later_adverts = [row for row in comparables[index:] if row.seller]
        assert not group.is_advert_group or all(
            row.similarity <= group.similarity - 0.05 + 1e-9 for row in later_adverts
        )


def test_competing_prices_are_current_similar_adverts_at_their_sellers_level(empty_market):
    prices = [9_000, 10_000, 11_000, 12_000, 13_000]
    adverts = pd.DataFrame(
        [PETROL_FIESTA | {"mileage": 30_001 + index, "price": price} for index, price in enumerate(prices)]
    )
    dissimilar = pd.DataFrame(
        [PETROL_FIESTA | change | {"price": 9_500} for change in ({"year": 2018}, {"model": "Focus"})]
    )
    market = add_adverts(empty_market, adverts, as_of=date(2026, 12, 30))
    market = add_adverts(market, pd.concat([adverts[1:], dissimilar]))
    assert market.value(PETROL_FIESTA).competing_prices == pytest.approx(prices[1:], abs=5)
    assert market.value(PETROL_FIESTA, "2027-06-01").competing_prices == ()


def test_other_models_are_marked_in_comparables_table(dealer_market):
    valuation = dealer_market.value(
        {"make": "Ford", "model": "Fiesta", "year": 2022, "mileage": 30_000},
        same_model_first=False,
        struck=dealer_market.vehicles.index[dealer_market.vehicles.model == "Fiesta"][2:],
    )
    tags = [cell.text for cell in build_comparables_table(dealer_market, valuation)["Car"][1:]]
    assert [tag.endswith("(other model)") for tag in tags] == [not row.same_model for row in valuation.comparables]
    assert not all(row.same_model for row in valuation.comparables)
