"""The model fitted to one market's rows: a price trend, an additive model and boosted trees on its residuals.

A vehicle model that is absent from the training rows gets its make's level, plus a prior from the UK guide.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from leafsim.guide import UkGuide, compute_log_price_level
from leafsim.guide.price_index import compute_official_log_level, get_latest_official_year
from leafsim.pricing.encoding import (
    AGE,
    BY_ENGINE,
    BY_MODEL,
    BY_VARIANT,
    DECIMAL_YEAR,
    ROUNDED_AGE,
    EncodedVehicles,
    GroupLookup,
)
from leafsim.pricing.model.additive import (
    CENTRED_AGE,
    INTERCEPT,
    LOG_AGE,
    LOG_ENGINE,
    LOG_MILEAGE_RATIO,
    LOG_MILES,
    NEGLIGIBLE_PENALTY,
    SCALED_MILES,
    TRADE_AGE_INTERACTION,
    AdditiveModel,
    Contributions,
    FittedTerm,
    Term,
    apply_cohort_decay,
    compute_decayed_cohort_effect,
    sum_contributions,
)
from leafsim.pricing.model.boosting import TARGET_ENCODED_ATTRIBUTES, BoosterParams, ResidualBooster
from leafsim.pricing.model.isotonic import MIN_CLASSIC_AGE_YEARS
from leafsim.pricing.model.protocol import FoundationModel
from leafsim.pricing.model.trend import PriceTrend
from leafsim.pricing.valuation_date import DateRange
from leafsim.vehicles.schema import ENGINE_SIZE, FUEL, MAKE, MILEAGE, MODEL, SALE_TYPE, TRANSMISSION, YEAR

# Guide levels are compared for this mid-age vehicle, on a date for which the guide has many adverts.
_REFERENCE_VEHICLE = {
    YEAR: 2015,
    DECIMAL_YEAR: 2022.8,
    MILEAGE: 60_000,
    ENGINE_SIZE: np.nan,
    FUEL: None,
    TRANSMISSION: None,
}
_PRIOR_WEIGHT_WITH_ENGINE = 0.5  # a known engine size already explains the rest of a model's level


# The discount of trade prices from retail prices, which grows with age.
TRADE_TERMS = [
    Term(SALE_TYPE, covariate=SALE_TYPE, penalty=0.2),
    Term(SALE_TYPE, covariate=TRADE_AGE_INTERACTION, penalty=60),
]

_DEFAULT_AGE_YEARS = 6
_UNBOUNDED_AGE = 99
_MARKET_TERMS = [
    Term(INTERCEPT, penalty=NEGLIGIBLE_PENALTY),
    Term(MAKE, (MAKE,), penalty=0.5),
    Term(MODEL, BY_MODEL, penalty=0.4),
    Term(AGE, covariate=CENTRED_AGE, penalty=0.5),
    Term(AGE, covariate=LOG_AGE, penalty=0.3),
    Term(AGE, covariate=CENTRED_AGE, covariate_range=(5, _UNBOUNDED_AGE), penalty=10),
    Term(AGE, covariate=CENTRED_AGE, covariate_range=(15, _UNBOUNDED_AGE), penalty=10),
    Term(AGE, (MAKE,), covariate=CENTRED_AGE, penalty=100),
    Term(AGE, BY_MODEL, covariate=CENTRED_AGE, penalty=50),
    Term(AGE, BY_MODEL, covariate=LOG_AGE, penalty=3),
    Term(AGE, BY_ENGINE, covariate=CENTRED_AGE, penalty=100),
    Term(AGE, (*BY_MODEL, ROUNDED_AGE), penalty=5),
    Term(AGE, (*BY_VARIANT, ROUNDED_AGE), penalty=8),
    Term(MILEAGE, covariate=SCALED_MILES, covariate_range=(0, 4), penalty=0.05),
    Term(MILEAGE, covariate=SCALED_MILES, covariate_range=(4, 20), penalty=5),
    Term(MILEAGE, covariate=LOG_MILES, penalty=0.5),
    # Mileage slopes vary by age, model and variant.
    Term(MILEAGE, (ROUNDED_AGE,), covariate=LOG_MILEAGE_RATIO, penalty=3),
    Term(MILEAGE, (*BY_MODEL, ROUNDED_AGE), covariate=LOG_MILEAGE_RATIO, penalty=2.5),
    Term(MILEAGE, (*BY_VARIANT, ROUNDED_AGE), covariate=LOG_MILEAGE_RATIO, penalty=4.5),
    Term(FUEL, (FUEL,), penalty=1),
    Term(FUEL, (*BY_MODEL, FUEL), penalty=6),
    Term(TRANSMISSION, (TRANSMISSION,), penalty=1),
    Term(TRANSMISSION, (*BY_MODEL, TRANSMISSION), penalty=5),
    Term(ENGINE_SIZE, covariate=LOG_ENGINE, penalty=0.1),
    Term(ENGINE_SIZE, BY_ENGINE, penalty=2),
    *TRADE_TERMS,
]

# Few enough parameters that no single row has much leverage.
_LOW_VARIANCE_TERMS = [
    Term(INTERCEPT, penalty=NEGLIGIBLE_PENALTY),
    Term(MAKE, (MAKE,), penalty=0.5),
    Term(MODEL, BY_MODEL, penalty=0.1),
    Term(AGE, covariate=CENTRED_AGE, covariate_range=(-5, 15), penalty=0.5),
    Term(MILEAGE, covariate=SCALED_MILES, covariate_range=(0, 4), penalty=0.05),
    Term(ENGINE_SIZE, covariate=LOG_ENGINE, penalty=0.1),
    *TRADE_TERMS,
]

_OLD_SALE_YEARS = 2  # relative prices of groups drift apart over this period
_RECENT_SALE_YEARS = 0.5
_MIN_OLD_SALES = 30
_AGE_BAND, _AGE_BAND_YEARS = "era", 4
_MIN_OUTLIER_RESIDUAL = float(np.log(2))
_OUTLIER_SHRINKAGE_FACTOR = 0.25  # of the outlier limit: the vehicle may be special, so some residual remains
_RESIDUAL_CLIP_MADS = 8  # in median absolute residuals; the trees' target is winsorized at this limit


@dataclass(frozen=True)
class UnseenModelPrior:
    """A prior for the price level of an unseen model: its guide level relative to the mean for its make."""

    make_levels: dict[str, float]  # the guide's mean level for the models of each make that the market has

    @classmethod
    def from_vehicles(cls, vehicles: EncodedVehicles) -> Self:
        """Return the prior for a market that contains `vehicles`."""
        _, first_rows = np.unique(vehicles.get_group_keys(BY_MODEL), return_index=True)
        models = vehicles.take(first_rows)
        return cls(
            pd.Series(compute_guide_levels(models)).groupby(models.decode_column(MAKE)).mean().dropna().to_dict()
        )

    def __call__(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return each vehicle's offset from its make's level in log price; 0 where the guide has no level."""
        make_levels = np.array([self.make_levels.get(make, np.nan) for make in vehicles.decode_column(MAKE)])
        weight = np.where(np.isfinite(vehicles[ENGINE_SIZE]), _PRIOR_WEIGHT_WITH_ENGINE, 1)
        return np.nan_to_num(compute_guide_levels(vehicles) - make_levels) * weight


@dataclass(frozen=True)
class MarketModel:
    """A `FoundationModel` fitted to a market's own rows."""

    dealer_weight: ClassVar[float] = 1.0
    is_pretrained: ClassVar[bool] = False
    is_monotonic_in_age: ClassVar[bool] = False
    guide: ClassVar[None] = None

    trend: PriceTrend
    additive_model: AdditiveModel
    booster: ResidualBooster
    unseen_model_prior: UnseenModelPrior
    date_range: DateRange
    uses_uk_index: bool  # beyond `date_range`; if false, the price level is held constant
    # As a base: from the official index's last month when the dealer's model was trained, to the dealer's last sale.
    # The dealer's trend includes the change in this period, so months that are published later must not add it again.
    flat_index_period: DateRange | None = None

    @classmethod
    def fit(cls, vehicles: EncodedVehicles, log_price: np.ndarray, uses_uk_index: bool) -> Self:
        """Fit the trend, the additive model and the trees to `log_price`, and return the model."""
        terms = select_applicable_terms(_MARKET_TERMS, vehicles)
        trend = PriceTrend.fit(terms, vehicles, log_price)
        detrended = _shrink_singleton_outliers(vehicles, log_price - trend(vehicles))
        date_range = DateRange.from_decimal_years(vehicles[DECIMAL_YEAR])
        terms = apply_cohort_decay(terms + select_applicable_terms(build_recency_terms(vehicles), vehicles), date_range)

        # Fit the trees before the per-group mileage slopes, so that they still split on mileage.
        initial_model = AdditiveModel.fit(
            [term for term in terms if term.covariate != LOG_MILEAGE_RATIO], vehicles, detrended
        )
        contributions = initial_model.compute_contributions(vehicles)
        residuals = detrended - sum(contributions.values())
        clip_limit = _RESIDUAL_CLIP_MADS * np.median(np.abs(residuals))
        booster = ResidualBooster.fit(
            vehicles,
            contributions,
            np.clip(residuals, -clip_limit, clip_limit),
            BoosterParams.from_row_count(len(vehicles)),
        )
        additive_model = initial_model.refit_terms(
            terms,
            vehicles,
            detrended - booster.predict(vehicles, contributions),
            frozen_attributes=TARGET_ENCODED_ATTRIBUTES,
        )
        return cls(trend, additive_model, booster, UnseenModelPrior.from_vehicles(vehicles), date_range, uses_uk_index)

    @property
    def foundation(self) -> MarketModel:
        return self

    @property
    def level_terms(self) -> list[FittedTerm]:
        """Return the fitted terms that hold the price level of each group of vehicles."""
        return self.additive_model.terms

    def detach_base(self) -> MarketModel:
        """Return the part of a fold's model that is stored: all of it, as there is no base."""
        return self

    def attach_base(self, base: FoundationModel) -> MarketModel:
        """Return this model unchanged: it is the inverse of `detach_base`."""
        return self

    def with_dealer_weight(self, dealer_weight: float) -> MarketModel:
        """Return this model unchanged, as there is no base to blend with."""
        return self

    def with_mean_contributions(self, vehicles: EncodedVehicles) -> MarketModel:
        """Return this model unchanged: its Shapley values are already centred on its own rows."""
        return self

    def compute_contributions(self, vehicles: EncodedVehicles) -> Contributions:
        """Return the additive model's effects on log price, by attribute."""
        return self.additive_model.compute_contributions(vehicles)

    def predict(self, vehicles: EncodedVehicles, contributions: Contributions | None = None) -> np.ndarray:
        """Return each vehicle's log price on its date."""
        contributions = contributions or self.compute_contributions(vehicles)
        vehicle_effect = (
            sum(contributions.values())
            + self.booster.predict(vehicles, contributions)
            + self._compute_unseen_model_offsets(vehicles)
        )
        return vehicle_effect + self.trend(vehicles) + self.compute_index_adjustment(vehicles)

    def compute_index_adjustment(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the index adjustment that extrapolates log price beyond `date_range`; 0 without the UK index."""
        if not self.uses_uk_index:
            return np.zeros(len(vehicles))
        change = compute_uk_index_change(vehicles, self.date_range.clip_dates(vehicles[DECIMAL_YEAR]))
        if period := self.flat_index_period:
            end_levels = compute_official_log_level(period.clip_dates(vehicles[DECIMAL_YEAR]))
            change -= end_levels - compute_official_log_level(period.start)
        return change

    def hold_index_until(self, last_sale_year: float) -> Self:
        """Return a copy whose official index is flat from its current last month to `last_sale_year`."""
        start = max(get_latest_official_year(), self.date_range.end)
        return replace(self, flat_index_period=DateRange(start, last_sale_year) if last_sale_year > start else None)

    def compute_cohort_decay(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the amount that cohort decay has removed from each vehicle's log price."""
        return compute_decayed_cohort_effect(self.additive_model, self.date_range, vehicles)

    def compute_half_width(self, vehicles: EncodedVehicles, log_price: np.ndarray) -> np.ndarray:
        """Return zeros, as this model has no pretrained interval."""
        return np.zeros(len(vehicles))

    def compute_shapley_values(
        self, vehicles: EncodedVehicles, contributions: Contributions | None = None
    ) -> Contributions:
        """Return each attribute's Shapley value in log price, relative to the average training row."""
        contributions = contributions or self.compute_contributions(vehicles)
        shapley_values = sum_contributions(
            self.additive_model.compute_shapley_values(contributions),
            self.booster.compute_shapley_values(vehicles, contributions),
        )
        if MODEL not in shapley_values:
            return shapley_values
        return sum_contributions(shapley_values, {MODEL: self._compute_unseen_model_offsets(vehicles)})

    def _compute_unseen_model_offsets(self, vehicles: EncodedVehicles) -> np.ndarray:
        is_unseen = ~self.is_known_model(vehicles)
        offsets = np.zeros(len(vehicles))
        if is_unseen.any():
            offsets[is_unseen] = self.unseen_model_prior(vehicles.take(is_unseen))
        return offsets

    def is_known_model(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return a mask of the `vehicles` whose model is in the training rows; by make if none has a model."""
        attribute = MODEL if vehicles.has_values(MODEL) else MAKE
        level_term = next(fitted for fitted in self.additive_model.terms if fitted.term.attribute == attribute)
        return level_term.coefficients.contains_keys(vehicles.get_group_keys(level_term.term.group_by))


@lru_cache(maxsize=20_000)
def compute_guide_level(make: str | None, model: str | None) -> float:
    """Return the guide's log price for the reference vehicle of this model, or NaN if the guide lacks the model."""
    guide = UkGuide.load()
    name = guide.find_model_name(make, model) if make and model else None
    if not name:
        return np.nan
    vehicle = _REFERENCE_VEHICLE | {MAKE: name[0], MODEL: name[1]}
    effects = guide.compute_effects({column: np.array([value]) for column, value in vehicle.items()})
    return float(sum(effect[0] for effect in effects.values()))


def compute_guide_levels(vehicles: EncodedVehicles) -> np.ndarray:
    """Return `compute_guide_level` for each vehicle."""
    return np.array(
        list(map(compute_guide_level, vehicles.decode_column(MAKE), vehicles.decode_column(MODEL), strict=True))
    )


def build_recency_terms(vehicles: EncodedVehicles) -> list[Term]:
    """Return terms that let recent sales set a group's level regardless of the number of old sales.

    The list is empty if fewer than _MIN_OLD_SALES sales precede the last date by over _OLD_SALE_YEARS.
    """
    last_date = DateRange.from_decimal_years(vehicles[DECIMAL_YEAR]).end
    ramp_dates = (last_date - _OLD_SALE_YEARS, last_date - _RECENT_SALE_YEARS)
    if np.sum(vehicles[DECIMAL_YEAR] < last_date - _OLD_SALE_YEARS) < _MIN_OLD_SALES:
        return []
    return [
        Term(MAKE, (MAKE,), penalty=4, ramp_up_dates=ramp_dates),
        Term(MODEL, BY_MODEL, penalty=4, ramp_up_dates=ramp_dates),
        Term(FUEL, (FUEL,), penalty=1, ramp_up_dates=ramp_dates),
        Term(AGE, covariate=CENTRED_AGE, penalty=25, ramp_up_dates=ramp_dates),
    ]


def select_applicable_terms(terms: list[Term], vehicles: EncodedVehicles) -> list[Term]:
    """Return the intercept terms, and those whose attribute has a value in at least one of `vehicles`."""
    return [term for term in terms if term.attribute == INTERCEPT or vehicles.has_values(term.attribute)]


def compute_uk_index_change(vehicles: EncodedVehicles, start_dates: np.ndarray) -> np.ndarray:
    """Return the log change in the UK price index from `start_dates` to each vehicle's date, by age and fuel."""
    if np.array_equal(start_dates, vehicles[DECIMAL_YEAR]):
        return np.zeros(len(vehicles))
    dates = np.array([start_dates, vehicles[DECIMAL_YEAR]])
    if (dates == dates[:, :1]).all():  # as in a batch valuation; one column then broadcasts, which is faster
        dates = dates[:, :1]
    start_levels, end_levels = compute_log_price_level(dates, impute_ages(vehicles), vehicles.decode_column(FUEL))
    return end_levels - start_levels


def impute_ages(vehicles: EncodedVehicles) -> np.ndarray:
    """Return each vehicle's age, with _DEFAULT_AGE_YEARS where the year is missing."""
    return np.where(np.isnan(vehicles[AGE]), _DEFAULT_AGE_YEARS, vehicles[AGE])


def _shrink_singleton_outliers(vehicles: EncodedVehicles, log_price: np.ndarray) -> np.ndarray:
    """Return `log_price` with singleton outliers shrunk towards a low-variance fit.

    A vehicle that is alone in its (engine, age band) group would otherwise determine its own prediction.
    """
    if not vehicles.has_values(AGE):
        return log_price
    expected = AdditiveModel.fit(select_applicable_terms(_LOW_VARIANCE_TERMS, vehicles), vehicles, log_price).predict(
        vehicles
    )
    residuals = log_price - expected
    banded = vehicles.with_columns({_AGE_BAND: np.floor(vehicles[AGE] / _AGE_BAND_YEARS)})
    group_keys = banded.get_group_keys((*BY_ENGINE, _AGE_BAND))
    is_singleton = GroupLookup.from_sums(group_keys)(group_keys) == 1
    is_singleton &= vehicles[AGE] < MIN_CLASSIC_AGE_YEARS
    limit = max(_MIN_OUTLIER_RESIDUAL, _RESIDUAL_CLIP_MADS * float(np.median(np.abs(residuals))))
    return np.where(
        is_singleton & (np.abs(residuals) > limit),
        expected + np.sign(residuals) * limit * _OUTLIER_SHRINKAGE_FACTOR,
        log_price,
    )
