"""An amount that depends on a vehicle's price: fixed, a percentage with a minimum, or either of those by price band."""

from dataclasses import dataclass, replace
from typing import Self

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.vehicles.basis import PriceBasis

MAX_PRICE_BANDS = 8
_NEW_BAND_WIDTH = 10_000


@dataclass(frozen=True)
class PriceBand:
    """The amount for prices from `min_price` up to the next band. A deduction has negative values."""

    min_price: float
    min_amount: float
    percent: float = 0.0  # of the price


@dataclass(frozen=True)
class AmountRule:
    """Price bands in ascending order of `min_price`. The first starts at 0."""

    bands: tuple[PriceBand, ...]

    @classmethod
    def from_amount(cls, min_amount: float, percent: float = 0.0) -> Self:
        """Return the rule with one band, which is a fixed amount if `percent` is 0."""
        return cls((PriceBand(0.0, float(min_amount), float(percent)),))

    @property
    def fixed_amount(self) -> float | None:
        """Return the amount if the rule is one band with no percentage, or else None."""
        return self.bands[0].min_amount if len(self.bands) == 1 and not self.bands[0].percent else None

    def compute_amount(self, price: float) -> float:
        """Return the minimum or the rounded percentage of the band of `price`, whichever has the greater magnitude."""
        band = next((band for band in reversed(self.bands) if band.min_price <= price), self.bands[0])
        return max(band.min_amount, float(round(price * band.percent / 100)), key=abs)

    def add_band(self) -> AmountRule:
        """Return the rule with a copy of its last band at a higher price, or unchanged at MAX_PRICE_BANDS."""
        last_band = self.bands[-1]
        new_band = replace(last_band, min_price=last_band.min_price + _NEW_BAND_WIDTH)
        return AmountRule((*self.bands, new_band)[:MAX_PRICE_BANDS])

    def remove_band(self, min_price: float) -> AmountRule:
        """Return the rule without the band that starts at `min_price`. The first band is never removed."""
        return AmountRule((self.bands[0], *(band for band in self.bands[1:] if band.min_price != min_price)))

    def update_band(self, index: int, **changes: float) -> AmountRule:
        """Return the sorted rule with `changes` to band `index`. Raise `LeafSimError` for a duplicate `min_price`."""
        bands = [replace(band, **changes) if position == index else band for position, band in enumerate(self.bands)]
        if len({band.min_price for band in bands}) < len(bands):
            raise LeafSimError("Another price band starts at that price.", code=ErrorCode.INVALID_ARGUMENT)
        return AmountRule(tuple(sorted(bands, key=lambda band: band.min_price)))

    def format_description(self, basis: PriceBasis) -> str:
        """Return a phrase such as "£1,000" or "8% of retail (at least £1,000)", with a clause for each further band."""
        clauses = []
        for band in self.bands:
            clause = basis.format_money(band.min_amount)
            if band.percent:
                clause = f"{band.percent:g}% of retail" + (f" (at least {clause})" if band.min_amount else "")
            clauses.append(f"{clause} from {basis.format_money(band.min_price)}" if band.min_price else clause)
        return ", or ".join(clauses)
