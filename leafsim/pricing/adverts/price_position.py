"""The rank of an asking price among competing adverts."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

MIN_COMPETING_ADVERTS = 3


class PricePosition(NamedTuple):
    """A rank from 1, the cheapest, among `advert_count` adverts that include the vehicle's own."""

    rank: int
    advert_count: int

    def __str__(self) -> str:
        if self.rank == 1:
            return f"Cheapest of {self.advert_count}"
        if self.rank == self.advert_count:
            return f"Dearest of {self.advert_count}"
        suffix = "th" if self.rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(self.rank % 10, "th")
        return f"{self.rank}{suffix} cheapest of {self.advert_count}"


def compute_price_position(asking_price: float | None, competing_prices: Sequence[int]) -> PricePosition | None:
    """Return the position among the sorted `competing_prices`, or None without a price or enough of them."""
    if not asking_price or len(competing_prices) < MIN_COMPETING_ADVERTS:
        return None
    return PricePosition(bisect_left(competing_prices, asking_price) + 1, len(competing_prices) + 1)
