"""Define the valuation results. The page, the PDF and the CLI only display them, so all three agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from leafsim.pricing.explain.waterfall import Waterfall
from leafsim.vehicles.basis import ADVERTISED, PriceBasis
from leafsim.vehicles.schema import Vehicle

OWN_STOCK = "Your stock"  # the seller of a comparable from the dealer's stock


class ConfidenceReason(StrEnum):
    """Identify the cause of a confidence level. Logic tests this code; `Estimate.reason` is display text."""

    GUIDE_PRICE = auto()
    FEW_ADVERT_GROUPS = auto()
    GUIDE_FALLBACK = auto()  # the dealer has few or no sales of the model
    UNSEEN_MODEL = auto()
    RARE_MODEL = auto()
    UNSEEN_FUEL = auto()
    UNSEEN_AGE = auto()
    UNSEEN_VARIANT = auto()
    IMPLAUSIBLE_MILEAGE = auto()
    VERY_LOW_SIMILARITY = auto()
    LOW_SIMILARITY = auto()
    WIDE_INTERVAL = auto()
    MODERATE_INTERVAL = auto()
    MISSING_COLUMNS = auto()
    IMPUTED_VARIANT = auto()
    FEW_COMPARABLES = auto()
    NO_DEALER_SALES_OF_MAKE = auto()
    DATE_OUT_OF_RANGE = auto()
    EXTRAPOLATED_BACKWARD = auto()
    UNDATED_PRICES = auto()
    EXTRAPOLATED_FORWARD = auto()
    SUBSTITUTE_MODEL = auto()  # priced as another model, which the user chose
    WELL_SUPPORTED = auto()


class RefusalReason(StrEnum):
    """Identify the cause of a refusal. Logic tests this code; `Refusal.note` is display text."""

    MISSING_VALUE = auto()
    UNKNOWN_CATEGORY = auto()
    MAKE_MISMATCH = auto()
    TOO_FEW_ADVERTS = auto()  # the model is on UK roads, but the guide cannot price it
    NOT_A_NUMBER = auto()
    NEGATIVE_VALUE = auto()
    OUT_OF_RANGE = auto()
    OUTSIDE_PRODUCTION_YEARS = auto()
    DATELESS_PLATE = auto()  # the only evidence of the year is a plate that shows none
    DOUBTFUL_PLATE_YEAR = auto()  # the year is from a plate that may be a private one
    EXCLUDED = auto()  # by the caller and not by validation, such as a write-off in a stock list


class AdvertDetails(NamedTuple):
    """Describe a comparable that is another seller's advert, or a car in the dealer's stock."""

    seller: str  # OWN_STOCK for the dealer's
    seller_level: float  # the seller's expected log price, less the market's
    is_listed: bool  # in its seller's latest file
    is_current: bool  # listed, in a file that is recent
    days_advertised: int
    price_cut_count: int
    first_price: float


class Comparable(NamedTuple):
    """Describe a vehicle or advert group that is similar to the subject vehicle, with its adjusted price."""

    id: int  # stable across imports; negative for a row from a base market, an advert or a stock car
    car: Vehicle
    price: float  # observed, at its own date
    adjusted_price: int  # adjusted to the subject vehicle and the valuation date
    similarity: float
    same_model: bool
    is_dealer_row: bool  # False for a row from a base market, and for one with `advert` details
    years_earlier: float  # valuation date minus price date
    age: float  # at its price date; 0 in a market with no year column
    price_kind: str = ADVERTISED  # one of PRICE_KINDS
    price_date: date | None = None  # None if its market is undated
    advert_count: int | None = None  # 1 for a single advert, and None for a sale
    advert: AdvertDetails | None = None

    @property
    def seller(self) -> str | None:
        """Return the name of another seller, OWN_STOCK, or None for a row that the market was trained on."""
        return self.advert.seller if self.advert else None

    @property
    def is_advert_group(self) -> bool:
        """Return whether `price` and the mileage are means over several adverts."""
        return (self.advert_count or 0) > 1


class SimilarityScatter(NamedTuple):
    """Hold price against similarity for the whole market, at the price level of the valuation date."""

    points: pd.DataFrame  # similarity and price, by id, of the comparables, the nearest rows and a sample of the rest
    bins: pd.DataFrame  # similarity, mean, low, high and count, over all rows
    is_level_adjusted: bool  # whether the prices were shifted to the level of the valuation date


@dataclass(frozen=True)
class Estimate:
    """Hold the price, interval, confidence level and comparables of a vehicle, without chart data."""

    entered: Vehicle  # the normalized input. Reuse this and not `car`, which includes imputed values.
    car: Vehicle  # as priced, including `imputed_specs`
    imputed_specs: Vehicle
    estimate: int
    low: int
    high: int
    confidence: str
    reason: str
    reason_code: ConfidenceReason
    note: str
    on: date | None  # the date of the price; None if the market's date is unknown
    outdated: bool  # the requested date is out of range, so `on` is the market's date
    age: float  # at `on`; 0 in a market with no year column
    similarity: float  # mean fraction of leaves shared with the 50 nearest neighbours
    same_model_similarity: float  # mean score of the market's same-model comparables; an input to `confidence`
    trade: int | None  # the trade price, if the market has enough trade sales
    comparables: list[Comparable]
    # Of other sellers' current adverts for similar vehicles, adjusted to this one and sorted.
    competing_prices: tuple[int, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Valuation(Estimate):
    """Extend `Estimate` with chart data, which is computed lazily so that it never delays the price."""

    basis: PriceBasis
    similarity_percentile_rank: float  # fraction of holdout vehicles with a lower `same_model_similarity`
    _build_scatter: Callable[[], SimilarityScatter] = field(repr=False, compare=False)
    _explain_from_mean: Callable[[], Waterfall] = field(repr=False, compare=False)
    _explain_from_comparable: Callable[[Comparable], Waterfall] = field(repr=False, compare=False)

    @cached_property
    def similarity_scatter(self) -> SimilarityScatter:
        """Return price against similarity to this vehicle."""
        return self._build_scatter()

    @cached_property
    def drivers(self) -> Waterfall:
        """Return the waterfall from the market's mean vehicle to this one."""
        return self._explain_from_mean()

    def adjustment(self, comparable: Comparable) -> Waterfall:
        """Return the waterfall from the observed price of `comparable` to its adjusted price."""
        return self._explain_from_comparable(comparable)


@dataclass(frozen=True)
class Refusal:
    """Replace a `Valuation` when the market cannot price the vehicle."""

    car: Vehicle
    note: str
    attribute: str  # the attribute that caused the refusal
    suggestions: Sequence[str] = ()  # fuzzy matches for its value
    estimate: None = None
    low: None = None
    high: None = None
    similarity: None = None
    trade: None = None
    confidence: str = "None"
    reason_code: RefusalReason = field(default=RefusalReason.EXCLUDED, kw_only=True)
    similar_models: Sequence[tuple[str, str]] = field(default=(), kw_only=True)  # (make, model), for TOO_FEW_ADVERTS

    @property
    def entered(self) -> Vehicle:
        """Return the input vehicle, as `Estimate.entered` does."""
        return self.car
