"""Tests of the article's two examples in the 2020 listings market."""

import pandas as pd

from leafsim.markets.article_examples import ARTICLE_ADVERTS, mask_article_rows
from leafsim.markets.examples import ActualPrice, build_example_vehicles, find_actual_price


def test_mask_article_rows_matches_duplicates_but_not_another_price():
    m4, ampera = ARTICLE_ADVERTS.values()
    vehicles = pd.DataFrame([m4, m4 | {"price": 31_000}, ampera, m4])
    assert mask_article_rows(vehicles).tolist() == [True, False, True, True]


def test_article_examples_are_held_out_with_actual_price(uk_market, uk_sales):
    assert mask_article_rows(uk_sales.vehicles).sum() >= len(ARTICLE_ADVERTS)
    examples = build_example_vehicles(uk_market)
    for title, advert in ARTICLE_ADVERTS.items():
        valuation = uk_market.value(examples[title].vehicle, examples[title].on)
        assert find_actual_price(uk_market, valuation) == ActualPrice(advert["price"], is_held_out=True)
        assert advert["mileage"] not in [comparable.car["mileage"] for comparable in valuation.comparables]
        assert find_actual_price(uk_market, uk_market.value(examples[title].vehicle)) is None
