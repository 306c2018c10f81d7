"""Transfer learning from a base market to a dealer's sales.

The base model is fixed, and an additive offset model is fitted to its residuals on the dealer's rows. The result is
blended with a model fitted to the dealer's rows alone, at a weight selected by cross-validation.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from leafsim.pricing.encoding import AGE, BY_ENGINE, BY_MODEL, DECIMAL_YEAR, IS_DEALER_ROW, EncodedVehicles
from leafsim.pricing.model.additive import (
    CENTRED_AGE,
    DECAYED_COHORT_EFFECT,
    INTERCEPT,
    NEGLIGIBLE_PENALTY,
    AdditiveModel,
    Contributions,
    FittedTerm,
    Term,
    apply_cohort_decay,
    sum_contributions,
)
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.market_model import TRADE_TERMS, MarketModel, build_recency_terms, select_applicable_terms
from leafsim.pricing.model.protocol import FoundationModel
from leafsim.pricing.model.trend import PriceTrend
from leafsim.pricing.valuation_date import DateRange
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, GUIDE_FEATURES, MAKE, MODEL

_DEALER_WEIGHT_GRID = np.array([0.25, 0.5, 0.75, 1.0])
_MIN_T_STATISTIC = 2.0  # of a paired test against the base: about 2.5%, one-sided


MIN_STANDALONE_ROWS = 50  # the minimum for a dealer-only model

_IS_UNSEEN_MODEL = "model that the base lacks"
_CENTRED_INDEX_ADJUSTMENT = "carried further than the usual car"

_SHARED_TERMS = [
    Term(AGE, covariate=CENTRED_AGE, penalty=150),
    Term(FUEL, (FUEL,), penalty=15),
    Term(ENGINE_SIZE, BY_ENGINE, penalty=20),
    # The base has no information on a model that it lacks, so these terms are only lightly penalized.
    Term(MODEL, BY_MODEL, covariate=_IS_UNSEEN_MODEL, penalty=0.3),
    Term(MAKE, (MAKE,), covariate=_IS_UNSEEN_MODEL, penalty=0.5),
    *TRADE_TERMS,
]
_MARKET_BASE_TERMS = [
    Term(INTERCEPT, penalty=NEGLIGIBLE_PENALTY),
    Term(MAKE, (MAKE,), penalty=1.5),
    Term(MODEL, BY_MODEL, penalty=12),
    # The index adjusts an old base by age and fuel. This slope lets the dealer's sales correct that adjustment.
    Term(AGE, covariate=_CENTRED_INDEX_ADJUSTMENT, penalty=0.02),
    # This slope restores the base's cohort effects where the dealer's sales show that they still apply.
    Term(AGE, covariate=DECAYED_COHORT_EFFECT, penalty=0.02),
    *_SHARED_TERMS,
]
# The guide is closer to a dealer's overall level than a market is, but less accurate for each model.
_GUIDE_BASE_TERMS = [
    Term(INTERCEPT, penalty=2),
    Term(MAKE, (MAKE,), penalty=10),
    Term(MODEL, BY_MODEL, penalty=4),
    *_SHARED_TERMS,
]


class BlendResiduals(NamedTuple):
    """One fold's out-of-fold residuals (actual less predicted log price) under each of the two models."""

    adjusted_base: np.ndarray
    dealer_only: np.ndarray


@dataclass(frozen=True)
class DealerAdjustment:
    """The parameters of a `TransferModel` that are fitted to the dealer's rows."""

    offset_model: AdditiveModel  # of the base model's residuals on the dealer's rows
    trend: PriceTrend  # of those residuals over time
    mean_index_adjustment: float  # the base model's index adjustment, averaged over the dealer's rows
    dealer_model: MarketModel | None  # fitted to the dealer's rows alone
    dealer_weight: float  # the blend weight of `dealer_model`, for the vehicle models in its training rows

    @classmethod
    def fit(
        cls,
        base: FoundationModel,
        vehicles: EncodedVehicles,
        log_price: np.ndarray,
        dealer_model: MarketModel | None,
        dealer_weight: float,
    ) -> Self:
        """Fit a trend and an offset model to the residuals of `base`, and return them with `dealer_model`."""
        mean_index_adjustment = float(base.compute_index_adjustment(vehicles).mean())
        vehicles = _add_base_covariates(base, vehicles, mean_index_adjustment)
        terms = select_applicable_terms(_GUIDE_BASE_TERMS if base.is_pretrained else _MARKET_BASE_TERMS, vehicles)
        residuals = log_price - base.predict(vehicles)
        trend = PriceTrend.fit(terms, vehicles, residuals)
        terms = apply_cohort_decay(
            terms + select_applicable_terms(build_recency_terms(vehicles), vehicles),
            DateRange.from_decimal_years(vehicles[DECIMAL_YEAR]),
        )
        offset_model = AdditiveModel.fit(terms, vehicles, residuals - trend(vehicles))
        return cls(offset_model, trend, mean_index_adjustment, dealer_model, dealer_weight)

    def attach_base(self, base: MarketModel | GuideModel) -> TransferModel:
        """Return the whole model that this part forms with `base`."""
        return TransferModel(base, self)


@dataclass(frozen=True)
class TransferModel:
    """A `LogPriceModel` that adjusts a `FoundationModel` to a dealer's sales."""

    is_pretrained: ClassVar[bool] = False
    is_monotonic_in_age: ClassVar[bool] = False

    base_model: MarketModel | GuideModel
    adjustment: DealerAdjustment
    # The base model's mean Shapley values over the dealer's rows, so that a waterfall starts at their average.
    mean_base_contributions: dict[str, float] = field(default_factory=dict)

    @property
    def foundation(self) -> MarketModel | GuideModel:
        return self.base_model

    @property
    def dealer_weight(self) -> float:
        return self.adjustment.dealer_weight if self.adjustment.dealer_model else 0.0

    @property
    def level_terms(self) -> list[FittedTerm]:
        """Return no terms: the price level of each group of vehicles belongs to the base."""
        return []

    def detach_base(self) -> DealerAdjustment:
        """Return the part of a fold's model that is stored. All folds share the base."""
        return self.adjustment

    def with_dealer_weight(self, dealer_weight: float) -> TransferModel:
        """Return a copy with this blend weight. A weight of 0 discards the dealer-only model."""
        dealer_model = self.adjustment.dealer_model if dealer_weight else None
        return replace(
            self, adjustment=replace(self.adjustment, dealer_model=dealer_model, dealer_weight=dealer_weight)
        )

    def with_mean_contributions(self, vehicles: EncodedVehicles) -> TransferModel:
        """Return a copy whose base Shapley values are centred on their means over `vehicles`."""
        return replace(
            self,
            mean_base_contributions={
                name: float(values.mean())
                for name, values in self.base_model.compute_shapley_values(vehicles).items()
                if name not in GUIDE_FEATURES  # these are relative to a blank value
            },
        )

    def predict(self, vehicles: EncodedVehicles, contributions: Contributions | None = None) -> np.ndarray:
        """Return each vehicle's log price. Rows of the base market get the base model's prediction unadjusted."""
        adjustment = self.adjustment
        contributions = contributions or self.base_model.compute_contributions(vehicles)
        offset = adjustment.offset_model.predict(
            _add_base_covariates(self.base_model, vehicles, adjustment.mean_index_adjustment)
        ) + adjustment.trend(vehicles)
        adjusted_base = self.base_model.predict(vehicles, contributions) + vehicles[IS_DEALER_ROW] * offset
        if not adjustment.dealer_model:
            return adjusted_base
        weights = self._compute_dealer_weights(adjustment.dealer_model, vehicles)
        dealer_only = adjustment.dealer_model.predict(vehicles) + sum_guide_feature_effects(contributions)
        return adjusted_base + weights * (dealer_only - adjusted_base)

    def compute_shapley_values(
        self, vehicles: EncodedVehicles, contributions: Contributions | None = None
    ) -> Contributions:
        """Return each attribute's Shapley value in log price, blended with the same weights as the prediction."""
        adjustment = self.adjustment
        base_values = self.base_model.compute_shapley_values(vehicles, contributions)
        centred_base_values = {
            name: values - self.mean_base_contributions.get(name, 0) for name, values in base_values.items()
        }
        offset_contributions = adjustment.offset_model.compute_contributions(
            _add_base_covariates(self.base_model, vehicles, adjustment.mean_index_adjustment)
        )
        adjusted_base = sum_contributions(
            centred_base_values, adjustment.offset_model.compute_shapley_values(offset_contributions)
        )
        if not adjustment.dealer_model:
            return adjusted_base
        weights = self._compute_dealer_weights(adjustment.dealer_model, vehicles)
        return sum_contributions(
            {
                name: values if name in GUIDE_FEATURES else values * (1 - weights)
                for name, values in adjusted_base.items()
            },
            {
                name: values * weights
                for name, values in adjustment.dealer_model.compute_shapley_values(vehicles).items()
            },
        )

    def _compute_dealer_weights(self, dealer_model: MarketModel, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the blend weight of each vehicle: 0 for base rows, and for models that the dealer has not sold."""
        return self.adjustment.dealer_weight * vehicles[IS_DEALER_ROW] * dealer_model.is_known_model(vehicles)


def sum_guide_feature_effects(base_contributions: Contributions) -> np.ndarray | float:
    """Return the effect of trim, body and battery on log price, which is 0 unless the base is the guide.

    The dealer-only model is fitted with this as a fixed offset, so the effect applies in full at any blend weight.
    """
    return sum((base_contributions[name] for name in GUIDE_FEATURES if name in base_contributions), 0.0)


def select_dealer_weight(folds: list[BlendResiduals]) -> float:
    """Return the weight with the lowest mean absolute residual among those that beat the base significantly, else 0.

    All folds are pooled. Errors are in log price, where a mistyped price has no more influence on the paired
    difference than any other sale.
    """
    base_residuals = np.concatenate([fold.adjusted_base for fold in folds])
    dealer_residuals = np.concatenate([fold.dealer_only for fold in folds])
    blended_residuals = base_residuals + np.outer(_DEALER_WEIGHT_GRID, dealer_residuals - base_residuals)
    gains = np.abs(base_residuals) - np.abs(blended_residuals)
    mean_gains = gains.mean(axis=1)
    standard_errors = gains.std(axis=1, ddof=1) / np.sqrt(len(base_residuals))
    is_significant = mean_gains > _MIN_T_STATISTIC * standard_errors
    if not is_significant.any():
        return 0.0
    return float(_DEALER_WEIGHT_GRID[is_significant][mean_gains[is_significant].argmax()])


def _add_base_covariates(
    base: FoundationModel, vehicles: EncodedVehicles, mean_index_adjustment: float
) -> EncodedVehicles:
    """Return `vehicles` with the covariate columns that the offset model derives from `base`."""
    covariates = {
        _IS_UNSEEN_MODEL: 1.0 - base.is_known_model(vehicles),
        _CENTRED_INDEX_ADJUSTMENT: base.compute_index_adjustment(vehicles) - mean_index_adjustment,
        DECAYED_COHORT_EFFECT: base.compute_cohort_decay(vehicles),
    }
    return vehicles.with_columns(covariates)
