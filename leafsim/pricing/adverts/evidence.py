"""The adverts and stock that a market holds, and their effect on a valuation."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from leafsim.pricing.adverts.advert_model import AdvertModel
from leafsim.pricing.adverts.advert_set import AdvertSet
from leafsim.pricing.adverts.stock_level import StockLevelModel
from leafsim.pricing.comparable_selection import merge_advert_comparables
from leafsim.pricing.valuation import Comparable
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, YEAR, Vehicle

_IDENTITY_COLUMNS = (MAKE, MODEL, YEAR, MILEAGE)  # a vehicle that equals a stock car in these is taken to be that car


@dataclass(frozen=True)
class SellerAdverts:
    """Other sellers' adverts, and the model fitted to them."""

    adverts: AdvertSet
    model: AdvertModel


@dataclass(frozen=True, eq=False)
class DealerStock:
    """The dealer's advertised stock, and what its asking prices show."""

    adverts: AdvertSet
    mean_log_gap: float | None  # asking price over the market's price; None if there are too few cars
    level_model: StockLevelModel | None  # None unless the asking prices set the dealer's level

    def find_own_rows(self, vehicle: Mapping[str, Any]) -> list[int]:
        """Return the rows of `adverts` that are `vehicle` itself."""
        return self._rows_by_identity.get(tuple(map(vehicle.get, _IDENTITY_COLUMNS)), [])

    @cached_property
    def _rows_by_identity(self) -> dict[tuple[Any, ...], list[int]]:
        rows = defaultdict(list)
        for row, record in enumerate(self.adverts.table.to_dict("records")):
            rows[tuple(map(record.get, _IDENTITY_COLUMNS))].append(row)
        return dict(rows)


class PriceOffsets(NamedTuple):
    """Additions to the market's log price, with one value per vehicle."""

    adverts: np.ndarray  # from other sellers' adverts
    dealer_level: np.ndarray  # from the dealer's asking prices

    @property
    def total(self) -> np.ndarray:
        return self.adverts + self.dealer_level


class Subject(NamedTuple):
    """One vehicle to value, with the market's prediction for it."""

    vehicle: Vehicle
    leaves: np.ndarray
    market_log_price: float
    advert_offset: float
    dealer_level: float
    decimal_year: float


@dataclass(frozen=True)
class AdvertEvidence:
    """The single adverts of a market. Without any, it changes no valuation."""

    sellers: SellerAdverts | None = None
    stock: DealerStock | None = None

    def compute_offsets(
        self, vehicles: Sequence[Vehicle], market_log_prices: np.ndarray, decimal_year: float
    ) -> PriceOffsets:
        """Return the offsets of `vehicles`. A stock car's own asking price has no part in its level."""
        advert_offsets = dealer_levels = np.zeros(len(vehicles))
        if self.sellers:
            advert_offsets = self.sellers.model.predict(vehicles, market_log_prices, decimal_year)
        if self.stock and self.stock.level_model:
            own_rows = [self.stock.find_own_rows(vehicle) for vehicle in vehicles]
            dealer_levels = self.stock.level_model.predict(vehicles, market_log_prices, own_rows)
        return PriceOffsets(advert_offsets, dealer_levels)

    def add_comparables(
        self,
        subject: Subject,
        market_comparables: list[Comparable],
        record_columns: Sequence[str],
        same_model_first: bool,
        excluded_ids: Collection[int],
    ) -> list[Comparable]:
        """Return `market_comparables` adjusted for the offsets, and merged with the most similar adverts."""
        if not self.sellers and not self.stock:
            return market_comparables
        log_price = subject.market_log_price + subject.advert_offset + subject.dealer_level
        query = (subject.vehicle, subject.leaves, log_price, subject.decimal_year, record_columns)
        adverts = self.sellers.adverts.find_comparables(*query, excluded_ids) if self.sellers else []
        if self.stock:
            own_ids = self.stock.adverts.table.index.to_numpy()[self.stock.find_own_rows(subject.vehicle)]
            adverts += self.stock.adverts.find_comparables(*query, [*excluded_ids, *own_ids])
        return merge_advert_comparables(self._apply_offsets(subject, market_comparables), adverts, same_model_first)

    def find_competing_prices(self, subject: Subject) -> tuple[int, ...]:
        """Return the sorted, adjusted prices of other sellers' current adverts for similar vehicles."""
        if not self.sellers:
            return ()
        log_value = subject.market_log_price + subject.advert_offset
        return self.sellers.adverts.find_competing_prices(
            subject.vehicle, subject.leaves, log_value, subject.decimal_year
        )

    def get_records(self, ids: Collection[int], record_columns: Sequence[str]) -> dict[int, Vehicle]:
        """Return the records of the adverts and stock cars with `ids`, by id."""
        records: dict[int, Vehicle] = {}
        for part in (self.sellers, self.stock):
            records |= part.adverts.get_records(ids, record_columns) if part else {}
        return records

    def _apply_offsets(self, subject: Subject, comparables: list[Comparable]) -> list[Comparable]:
        """Return `comparables` with the subject's offsets added. A dealer row's own advert offset is subtracted."""
        log_factors = np.full(len(comparables), subject.advert_offset + subject.dealer_level)
        if self.sellers and comparables:
            log_adjustments = np.log([comparable.adjusted_price / comparable.price for comparable in comparables])
            own_offsets = self.sellers.model.predict(
                [comparable.car for comparable in comparables],
                subject.market_log_price - log_adjustments,
                subject.decimal_year,
            )
            log_factors -= own_offsets * [row.is_dealer_row and not row.is_advert_group for row in comparables]
        return [
            comparable._replace(adjusted_price=round(comparable.adjusted_price * factor))
            for comparable, factor in zip(comparables, np.exp(log_factors).tolist(), strict=True)
        ]


NO_ADVERT_EVIDENCE = AdvertEvidence()
