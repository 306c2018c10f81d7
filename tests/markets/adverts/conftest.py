"""Markets for the advert tests."""

from dataclasses import replace

import pytest

from tests.advert_factories import make_adverts
from tests.factories import import_dataframe, train_test_market


@pytest.fixture
def empty_market(guide_market):
    """Return a dealer's market that has nothing but the guide."""
    return replace(guide_market, name="Mine")


@pytest.fixture(scope="package")
def sales_market(guide_market):
    """Return a market of 40 sales, at 10% below the guide."""
    sales = make_adverts(guide_market, 40, 0.9, seed=9).assign(sale_date="2026-12-28")
    return train_test_market("Mine", import_dataframe(sales), base=guide_market)
