"""Provide `Market`, the public interface to a set of priced vehicles, its model and its measured accuracy."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import fields
from functools import cached_property
from typing import Any

import pandas as pd

from leafsim.markets.built_in import GUIDE_MARKET_NAME, get_market_title
from leafsim.markets.ledger import Ledger
from leafsim.markets.market_data import MarketData
from leafsim.pricing import Estimate, Pricer, Refusal, Valuation
from leafsim.pricing.adverts.evidence import AdvertEvidence, DealerStock
from leafsim.pricing.catalogue import Catalogue
from leafsim.pricing.encoding import ADVERT_COUNT, DECIMAL_YEAR
from leafsim.pricing.training.metrics import HoldoutReport
from leafsim.pricing.training.pipeline import compute_sample_effects
from leafsim.pricing.valuation_date import DateSpec, ValuationDate, to_calendar_date
from leafsim.progress import ProgressCallback, ignore_progress
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.free_text import ParsedVehicle, parse_vehicle_text
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    BATTERY_KWH,
    BODY,
    GUIDE_FEATURES,
    MAKE,
    MODEL,
    PRICE,
    SALE_DATE,
    TRIM,
    Vehicle,
    select_present_columns,
)
from leafsim.vehicles.text import normalize_key


def compute_feature_importance(effects: pd.DataFrame) -> pd.Series:
    """Return the mean absolute effect of each attribute, in descending order."""
    return effects.abs().mean().sort_values(ascending=False, kind="stable")


class Market(MarketData):
    """Value vehicles against one market.

    `on` is a `date`, "2026-06-01" or "2026-06", "market" for the market's date, or None for today.
    """

    @classmethod
    def from_data(cls, data: MarketData) -> Market:
        """Return a `Market` that shares the fields of `data`."""
        return cls(**{field.name: getattr(data, field.name) for field in fields(MarketData)})

    @classmethod
    def open(cls, name: str | None = None, progress: ProgressCallback = ignore_progress) -> Market:
        """Return the market `name`; by default the dealer's, else the newest saved one, else `sample`.

        Raise `LeafSimError` if the market is missing or unreadable.
        """
        from leafsim.storage.market_repository import open_market  # deferred: storage imports this module

        return cls.from_data(open_market(name, progress))

    def value(
        self,
        car: Mapping[str, Any],
        on: DateSpec = None,
        *,
        same_model_first: bool = True,
        struck: Collection[int] = (),
    ) -> Valuation | Refusal:
        """Return the valuation of `car`, a mapping of attribute names to values, or a `Refusal`.

        `struck` holds the ids of comparables to exclude.
        """
        return self.pricer.value_vehicle(car, on, same_model_first, struck, self.advert_evidence)

    def estimate_all(
        self, cars: Sequence[Mapping[str, Any]], on: DateSpec = None, with_comparables: bool = False
    ) -> list[Estimate | Refusal]:
        """Return an `Estimate` or a `Refusal` for each of `cars`, with the same numbers that `value` returns."""
        return self.pricer.estimate_all(cars, on, with_comparables, self.advert_evidence)

    def resolve_valuation_date(self, on: DateSpec = None) -> ValuationDate:
        """Return the date at which this market values a request for `on`."""
        return self.pricer.resolve_valuation_date(on)

    def normalize_vehicle(self, vehicle: Mapping[str, Any]) -> Vehicle:
        """Return `vehicle` in this market's spellings and units, with None for each missing attribute or feature."""
        return self.pricer.validator.normalizer.normalize_vehicle(vehicle)

    def parse_vehicle_text(self, text: str) -> ParsedVehicle:
        """Return the vehicle that one line of `text` describes, using this market's model names."""
        return parse_vehicle_text(text, {normalize_key(model) for model in self.catalogue.categories.get(MODEL, [])})

    def list_feature_options(self, vehicle: Mapping[str, Any], feature: str) -> list[Any]:
        """Return the values of `feature`, one of GUIDE_FEATURES, that the model of `vehicle` is known to have.

        BODY and BATTERY_KWH require a market that is guide-based.
        """
        values: list[Any] = self.catalogue.list_trims(vehicle) if feature == TRIM else []
        if feature != TRIM and not self.basis.is_guide and feature in self.vehicles:
            is_same_model = self.vehicles[MODEL] == vehicle.get(MODEL)
            values = sorted(self.vehicles.loc[is_same_model, feature].dropna().unique().tolist())
        if guide := self.artifacts.parameters.model.root_model.guide:
            options = guide.list_options(vehicle.get(MAKE) or "", vehicle.get(MODEL) or "")
            by_feature: dict[str, list[Any]] = {
                TRIM: options.trims,
                BODY: options.bodies,
                BATTERY_KWH: options.batteries_kwh,
            }
            values += by_feature[feature]
        return list(dict.fromkeys(values))

    def get_vehicles_by_id(self, ids: Collection[int]) -> list[Vehicle]:
        """Return the records of the rows, adverts and stock cars with `ids`, in order, omitting unknown ids."""
        rows = self.artifacts.get_row_positions(ids)
        records = dict(zip(self.artifacts.vehicles.index[rows], self.pricer.get_records(rows), strict=True))
        if len(rows) < len(ids):
            records |= self.advert_evidence.get_records(ids, self.record_columns)
        return [records[vehicle_id] for vehicle_id in ids if vehicle_id in records]

    def with_stock(self, stock: DealerStock | None) -> Market:
        """Return a copy that also uses `stock` as evidence, and shares this market's cached values."""
        market = copy(self)
        vars(market).update(stock=stock, pricer=self.pricer)
        return market

    @property
    def advert_evidence(self) -> AdvertEvidence:
        return AdvertEvidence(self.adverts.fitted, self.stock)

    @property
    def pricing_version(self) -> tuple[str, object]:
        """Return a cache key that changes whenever the estimates may: with `version`, or the stock's price level."""
        return self.version, self.stock and self.stock.level_model

    @property
    def has_only_adverts(self) -> bool:
        """Return whether this is a saved market that adds sellers' adverts to the guide, and has no sales."""
        return self.basis.is_guide and self.name != GUIDE_MARKET_NAME

    @property
    def record_columns(self) -> list[str]:
        """Return the columns that describe a comparable."""
        return self.pricer.record_columns

    @property
    def title(self) -> str:
        return get_market_title(self.name)

    @property
    def catalogue(self) -> Catalogue:
        return self.artifacts.parameters.catalogue

    @property
    def is_guide_based(self) -> bool:
        """Return whether the market is the UK guide or has it as its base."""
        return self.artifacts.parameters.model.root_model.is_pretrained

    @property
    def is_read_only(self) -> bool:
        """Return whether the market is built in or public data, whose source files cannot be changed."""
        return (self.basis.is_guide and not self.has_only_adverts) or self.provenance.is_public

    @property
    def dealer_weight(self) -> float:
        """Return the blend weight of the model trained on dealer rows alone."""
        return self.artifacts.parameters.model.core_model.dealer_weight

    @cached_property
    def pricer(self) -> Pricer:
        return Pricer(self.artifacts, self.basis, self.provenance.base_basis)

    @cached_property
    def vehicles(self) -> pd.DataFrame:
        """Return the dealer rows, indexed by id, without any rows from a base market.

        The guide's rows are advert groups, and also have `advert_count` and `advert_date`.
        """
        dealer_rows = self.artifacts.vehicles.iloc[: self.basis.vehicle_count]
        vehicles = dealer_rows[
            select_present_columns([*ATTRIBUTES, PRICE, SALE_DATE, *self.catalogue.extra_features], dealer_rows)
        ]
        if not self.basis.is_guide:
            return vehicles.drop(columns=self._blank_guide_features)
        decimal_years = dealer_rows[DECIMAL_YEAR]
        dates = {year: pd.Timestamp(to_calendar_date(year)) for year in decimal_years.unique()}
        return vehicles.assign(advert_count=dealer_rows[ADVERT_COUNT].astype(int), advert_date=decimal_years.map(dates))

    @cached_property
    def _blank_guide_features(self) -> list[str]:
        """Return the guide's features for which no dealer row has a value. They are inputs, but not dealer data."""
        dealer_rows = self.artifacts.vehicles.iloc[: self.basis.vehicle_count]
        return [name for name in GUIDE_FEATURES if self.is_guide_based and dealer_rows[name].isna().all()]

    def get_price_date(self, vehicle_id: int) -> str | None:
        """Return the ISO date of the price of a dealer row, or None if the market is undated."""
        return (
            to_calendar_date(self.artifacts.vehicles.loc[vehicle_id, DECIMAL_YEAR]).isoformat()
            if self.basis.as_of
            else None
        )

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.from_sources(self.sources, self.basis.price_kind, self.provenance)

    @cached_property
    def holdout_report(self) -> HoldoutReport:
        """Return the out-of-fold accuracy. The guide is pretrained, so use `UkGuide.validation_metrics` for it."""
        return HoldoutReport.from_artifacts(self.artifacts)

    @cached_property
    def feature_importance(self) -> pd.Series:
        return compute_feature_importance(self.artifacts.effects.drop(columns=self._blank_guide_features))

    def compute_effects(self, ids: pd.Index) -> pd.DataFrame:
        """Return each attribute's contribution to the price, by id, for a sample of the dealer rows with `ids`."""
        if len(ids) == len(self.vehicles):
            return self.artifacts.effects.drop(columns=self._blank_guide_features)
        encoded = self.pricer.reference_set.vehicles.take(self.artifacts.get_row_positions(ids))
        return compute_sample_effects(self.pricer.model, encoded, ids).drop(columns=self._blank_guide_features)

    def __str__(self) -> str:
        description = self.provenance.format_description(self.basis)
        if not self.adverts.fitted:
            return description
        return f"{description}, with {pluralize(len(self.adverts.fitted.adverts.table), 'advert')} that you added"
