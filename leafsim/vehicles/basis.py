"""The currency, distance unit, kind and date of a market's prices."""

from dataclasses import dataclass
from datetime import date
from functools import cache

from babel.numbers import format_decimal, get_currency_symbol

SOLD, ADVERTISED = PRICE_KINDS = ("sold", "advertised")
DISTANCE_UNITS = ("miles", "km")
KM_PER_MILE = 1.609344
_MIN_ROUNDED_COUNT = 10_000  # from this vehicle count, the displayed count is rounded down to thousands


@cache
def _get_currency_prefix(currency: str) -> str:
    """Return the symbol of `currency`, followed by a space if it ends with a letter."""
    symbol = get_currency_symbol(currency, locale="en")
    return f"{symbol} " if symbol[-1].isalpha() else symbol


@dataclass(frozen=True)
class PriceBasis:
    """The currency, unit, kind and date of a market's prices, from which display labels are derived."""

    currency: str = "GBP"
    unit: str = "miles"
    price_kind: str = ADVERTISED
    as_of: str | None = None  # ISO date of the latest prices, when known
    vehicle_count: int = 0
    region: str = ""
    has_multiple_dates: bool = False  # the prices are from more than one date
    is_synthetic: bool = False  # True for the demo dealership's generated sales
    is_guide: bool = False  # True for the built-in market, whose rows are groups of adverts
    imported_on: str | None = None  # ISO date that bounds the prices' date from above; set only if `as_of` is None

    @property
    def currency_symbol(self) -> str:
        """Return the prefix of formatted amounts."""
        return _get_currency_prefix(self.currency)

    def format_money(self, amount: float, signed: bool = False) -> str:
        """Return `amount` in whole units with the currency symbol. With `signed`, a positive amount has "+"."""
        rounded = round(amount)
        digits = f"{abs(rounded):,}"
        if self.currency == "INR":
            digits = format_decimal(abs(rounded), locale="en_IN")
        if rounded < 0:
            return f"−{self.currency_symbol}{digits}"
        if signed and rounded > 0:
            return f"+{self.currency_symbol}{digits}"
        return f"{self.currency_symbol}{digits}"

    @property
    def singular_noun(self) -> str:
        """Return the noun for one row of the market."""
        if self.is_synthetic:
            return "made-up sale"
        if self.is_guide:
            return "advert group"
        return {SOLD: "sale", ADVERTISED: "advert"}[self.price_kind]

    @property
    def plural_noun(self) -> str:
        """Return the plural of `singular_noun`."""
        return f"{self.singular_noun}s"

    @property
    def price_label(self) -> str:
        """Return the label of a row's price."""
        if self.is_synthetic:
            return "Made-up price"
        return {SOLD: "Sold for", ADVERTISED: "Advertised"}[self.price_kind]

    @property
    def month_label(self) -> str:
        """Return the month and year of `as_of`, or the bound that `imported_on` sets, or "" if both are unknown."""
        if self.as_of:
            return f"{date.fromisoformat(self.as_of):%B %Y}"
        return f"{date.fromisoformat(self.imported_on):%B %Y} or earlier" if self.imported_on else ""

    def __str__(self) -> str:
        if self.is_guide:
            return f"the UK guide, fitted to adverts up to {self.month_label}"
        count = self.vehicle_count // 1000 * 1000 if self.vehicle_count >= _MIN_ROUNDED_COUNT else self.vehicle_count
        description = " ".join(filter(None, [f"{count:,}", self.region, self.plural_noun]))
        if not self.as_of:
            return f"{description}, date not known"
        return (
            f"{description}, as of {self.month_label}"
            if self.has_multiple_dates
            else f"{description}, {self.month_label}"
        )
