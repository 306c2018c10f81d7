"""The rank of an asking price."""

import pytest

from leafsim.pricing.adverts.price_position import PricePosition, compute_price_position


@pytest.mark.parametrize(("price", "rank"), [(50, 1), (100, 1), (101, 2), (250, 3), (301, 4)])
def test_price_position_counts_cheaper_adverts(price, rank):
    assert compute_price_position(price, (100, 200, 300)) == PricePosition(rank, 4)


def test_price_position_requires_three_competitors():
    assert compute_price_position(150, (100, 200)) is None


@pytest.mark.parametrize(("rank", "text"), [(1, "Cheapest"), (2, "2nd"), (12, "12th"), (23, "23rd"), (25, "Dearest")])
def test_price_position_formats_ordinal(rank, text):
    assert str(PricePosition(rank, 25)).split()[0] == text
