"""A hierarchical additive model of log price, fitted by ridge regression with Huber weights.

It models the smooth and the sparse effects: depreciation, and the price level of each make, model and variant. The
penalties give partial pooling: a small group is shrunk towards its parent group.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from leafsim.pricing.encoding import AGE, DECIMAL_YEAR, ROUNDED_AGE, EncodedVehicles, GroupLookup
from leafsim.pricing.valuation_date import DateRange
from leafsim.vehicles.schema import ENGINE_SIZE, MILEAGE, SALE_TYPE

# Covariate names. Stored markets hold them, so the names and their definitions are part of the format. Each covariate
# is near 0 or 1 for a typical vehicle, so that penalties are comparable.
CENTRED_AGE = "years past the usual age"
LOG_AGE = "log age"
SCALED_MILES = "fifty thousands of miles"
LOG_MILES = "log miles"
LOG_MILEAGE_RATIO = "log miles over the usual for the age"
LOG_ENGINE = "log engine"
TRADE_AGE_INTERACTION = "years past the usual age, if sold to the trade"

_REFERENCE_AGE_YEARS = 3
_REFERENCE_ENGINE_LITRES = 1.6
_LOG_MILES_SCALE = 5_000  # depreciation per mile is steepest below this mileage
_REFERENCE_ANNUAL_MILES = 8_000
_MILEAGE_RATIO_OFFSET_MILES = 20_000  # per-group mileage slopes differ most below this mileage
MAX_MILEAGE_RATIO_MILES = 200_000  # above this mileage, all groups share the global slope


INTERCEPT = "overall"  # the attribute of a term that applies to every vehicle
NEGLIGIBLE_PENALTY = 1e-6  # leaves a coefficient effectively unregularized
_MAX_MILEAGE_SLOPE_REDUCTION = 0.9  # every group retains at least 10% of the global mileage slope
_MILEAGE_GRID_SIZE = 201  # one point per 1,000 miles


DECAYED_COHORT_EFFECT = "a generation's level that the base has let fade"  # a column name in stored markets
_COHORT_DECAY_YEARS = 2  # duration of the ramp after the last training date; assumed, not fitted

# Attribute name -> its contribution to log price, with one value per vehicle.
type Contributions = dict[str, np.ndarray]


def _compute_log_mileage_ratio(vehicles: EncodedVehicles) -> np.ndarray:
    """Return the log of each vehicle's mileage over the reference mileage for its age, both offset."""
    miles = np.minimum(vehicles.effective_miles, MAX_MILEAGE_RATIO_MILES)
    reference_miles = np.maximum(vehicles[AGE], 0) * _REFERENCE_ANNUAL_MILES
    return np.log((miles + _MILEAGE_RATIO_OFFSET_MILES) / (reference_miles + _MILEAGE_RATIO_OFFSET_MILES))


COVARIATE_FUNCTIONS: dict[str, Callable[[EncodedVehicles], np.ndarray]] = {
    CENTRED_AGE: lambda vehicles: vehicles[AGE] - _REFERENCE_AGE_YEARS,
    TRADE_AGE_INTERACTION: lambda vehicles: vehicles[SALE_TYPE] * (vehicles[AGE] - _REFERENCE_AGE_YEARS),
    LOG_AGE: lambda vehicles: np.log1p(np.maximum(vehicles[AGE], 0)),
    SCALED_MILES: lambda vehicles: vehicles.effective_miles / 50_000,
    LOG_MILES: lambda vehicles: np.log1p(vehicles.effective_miles / _LOG_MILES_SCALE),
    LOG_MILEAGE_RATIO: _compute_log_mileage_ratio,
    LOG_ENGINE: lambda vehicles: np.log(
        np.where(vehicles[ENGINE_SIZE] > 0, vehicles[ENGINE_SIZE], _REFERENCE_ENGINE_LITRES) / _REFERENCE_ENGINE_LITRES
    ),
}


@dataclass(frozen=True)
class Term:
    """The specification of one term: a coefficient per group, multiplied by a covariate."""

    attribute: str  # the attribute to which explanations credit this term
    group_by: tuple[str, ...] = ()  # one coefficient per combination of these columns
    penalty: float = 1.0  # L2 penalty; about the group size at which a coefficient is shrunk by half
    covariate: str = ""  # a column or a key of COVARIATE_FUNCTIONS for a slope; empty for an intercept
    covariate_range: tuple[float, float] | None = None  # the covariate is clipped to this range
    ramp_up_dates: tuple[float, float] | None = None  # weight 0 before the first date, 1 from the second
    ramp_down_dates: tuple[float, float] | None = None  # weight 1 before the first date, 0 from the second

    def compute_covariate(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the value that multiplies the coefficient for each vehicle; 0 where the input is missing."""
        key = self.covariate or (self.attribute,), self.covariate_range, self.ramp_up_dates, self.ramp_down_dates
        return vehicles.get_derived_column(key, self._evaluate_covariate)

    def _evaluate_covariate(self, vehicles: EncodedVehicles) -> np.ndarray:
        if self.covariate in COVARIATE_FUNCTIONS:
            values = COVARIATE_FUNCTIONS[self.covariate](vehicles)
        elif self.covariate:
            values = vehicles[self.covariate]
        elif self.attribute == INTERCEPT:
            values = np.ones(len(vehicles))
        else:
            values = np.isfinite(vehicles[self.attribute]).astype(float)
        if self.covariate_range:
            start, end = self.covariate_range
            values = np.minimum(np.maximum(values, start), end) - start  # less overhead than np.clip
        if self.ramp_up_dates:
            values = values * np.interp(vehicles[DECIMAL_YEAR], self.ramp_up_dates, (0, 1))
        if self.ramp_down_dates:
            values = values * np.interp(vehicles[DECIMAL_YEAR], self.ramp_down_dates, (1, 0))
        return np.where(np.isnan(values), 0.0, values)

    @property
    def is_global_mileage_slope(self) -> bool:
        """Return whether this is a mileage slope that all vehicles share."""
        return self.attribute == MILEAGE and not self.group_by

    def has_positive_mileage_slope(self, coefficients: np.ndarray) -> bool:
        """Return whether this is a global mileage slope whose `coefficients` would make price rise with mileage."""
        return self.is_global_mileage_slope and coefficients.max() > 0


@dataclass(frozen=True)
class FittedTerm:
    """A term with its fitted coefficient for each group."""

    term: Term
    coefficients: GroupLookup
    mean: float  # mean contribution over the training rows

    def __call__(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the term's contribution to each vehicle's log price; 0 for an unseen group."""
        if not self.term.group_by:  # a single coefficient needs no lookup
            return self.coefficients.values[0] * self.term.compute_covariate(vehicles)
        return self.coefficients(vehicles.get_group_keys(self.term.group_by)) * self.term.compute_covariate(vehicles)


@dataclass(frozen=True)
class AdditiveModel:
    """A sum of fitted terms."""

    terms: list[FittedTerm]

    @classmethod
    def fit(cls, terms: list[Term], vehicles: EncodedVehicles, target: np.ndarray) -> Self:
        """Fit `terms` to `target` and return the model.

        A global mileage slope that comes out positive is dropped, and the remaining terms are fitted again.
        """
        # Imported here because scipy is slow to import, and prediction does not need it.
        from leafsim.pricing.model.ridge import DesignBlock, fit_huber_ridge

        blocks = []
        keys_by_term = []
        for term in terms:
            group_indices, group_keys = pd.factorize(vehicles.get_group_keys(term.group_by), sort=True)
            blocks.append(DesignBlock(group_indices, len(group_keys), term.compute_covariate(vehicles), term.penalty))
            keys_by_term.append(group_keys)

        solution = fit_huber_ridge(blocks, target)
        fitted_terms = []
        for term, group_keys, coefficients in zip(terms, keys_by_term, solution, strict=True):
            if term.has_positive_mileage_slope(coefficients):
                return cls.fit([other for other in terms if other != term], vehicles, target)
            fitted_terms.append(FittedTerm(term, GroupLookup(group_keys, coefficients), mean=0.0))

        centred_terms = []
        for fitted, block in zip(clip_mileage_slopes(fitted_terms, vehicles), blocks, strict=True):
            mean = float(np.mean(fitted.coefficients.values[block.group_indices] * block.covariate))
            centred_terms.append(replace(fitted, mean=mean))
        return cls(centred_terms)

    def refit_terms(
        self, terms: list[Term], vehicles: EncodedVehicles, target: np.ndarray, frozen_attributes: tuple[str, ...]
    ) -> AdditiveModel:
        """Return a model of `terms` fitted to `target`, with this model's terms for `frozen_attributes` held fixed."""
        frozen_terms = [fitted for fitted in self.terms if fitted.term.attribute in frozen_attributes]
        free_terms = [term for term in terms if term.attribute not in frozen_attributes]
        return AdditiveModel(
            frozen_terms
            + AdditiveModel.fit(free_terms, vehicles, target - AdditiveModel(frozen_terms).predict(vehicles)).terms
        )

    def compute_contributions(self, vehicles: EncodedVehicles) -> Contributions:
        """Return the prediction split by attribute."""
        contributions: Contributions = {}
        for fitted in self.terms:
            attribute, values = fitted.term.attribute, fitted(vehicles)
            contributions[attribute] = contributions[attribute] + values if attribute in contributions else values
        return contributions

    def predict(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the sum of all terms for each vehicle."""
        return sum((fitted(vehicles) for fitted in self.terms), np.zeros(len(vehicles)))

    def compute_shapley_values(self, contributions: Contributions) -> Contributions:
        """Return `contributions` less their training means, which are the exact Shapley values of a sum."""
        means: dict[str, float] = defaultdict(float)
        for fitted in self.terms:
            means[fitted.term.attribute] += fitted.mean
        return {name: contribution - means[name] for name, contribution in contributions.items()}


def clip_mileage_slopes(fitted_terms: list[FittedTerm], vehicles: EncodedVehicles) -> list[FittedTerm]:
    """Return `fitted_terms` with the per-group mileage slopes capped, so that price never rises with mileage.

    The per-group terms must be nested, and ordered from the broadest grouping to the narrowest.
    """
    if not any(fitted.term.covariate == LOG_MILEAGE_RATIO for fitted in fitted_terms):
        return fitted_terms
    remaining_reduction = np.full(
        len(vehicles), _MAX_MILEAGE_SLOPE_REDUCTION * _compute_min_mileage_slope(fitted_terms)
    )
    capped_terms = []
    for fitted in fitted_terms:
        if fitted.term.covariate != LOG_MILEAGE_RATIO:
            capped_terms.append(fitted)
            continue
        group_keys = fitted.coefficients.group_keys
        group_indices = group_keys.searchsorted(vehicles.get_group_keys(fitted.term.group_by))
        max_slopes = np.zeros(len(group_keys))
        max_slopes[group_indices] = remaining_reduction
        slopes = np.minimum(fitted.coefficients.values, max_slopes)
        remaining_reduction -= slopes[group_indices]
        capped_terms.append(replace(fitted, coefficients=GroupLookup(group_keys, slopes)))
    return capped_terms


def sum_contributions(*summands: Contributions) -> Contributions:
    """Return the sum of `summands` by attribute."""
    total: Contributions = {}
    for summand in summands:
        for name, values in summand.items():
            total[name] = total.get(name, 0) + values
    return total


def apply_cohort_decay(terms: list[Term], date_range: DateRange) -> list[Term]:
    """Return `terms` with the per-age intercepts ramped down to 0 after the end of `date_range`.

    A model's intercept at one age mostly reflects one generation (a cohort), and a few years later another generation
    is that age. Mileage slopes do not decay: on real adverts of four years later, decaying them gained no accuracy.
    """
    ramp_dates = (date_range.end, date_range.end + _COHORT_DECAY_YEARS)
    return [replace(term, ramp_down_dates=ramp_dates) if _is_cohort_term(term) else term for term in terms]


def compute_decayed_cohort_effect(model: AdditiveModel, date_range: DateRange, vehicles: EncodedVehicles) -> np.ndarray:
    """Return the amount that cohort decay has removed from each vehicle's log price."""
    cohort_model = AdditiveModel([fitted for fitted in model.terms if fitted.term.ramp_down_dates])
    before_decay = vehicles.with_columns({DECIMAL_YEAR: date_range.clip_dates(vehicles[DECIMAL_YEAR])})
    return cohort_model.predict(before_decay) - cohort_model.predict(vehicles)


def _compute_min_mileage_slope(fitted_terms: list[FittedTerm]) -> float:
    """Return the smallest rate at which the global terms lower log price, per unit of LOG_MILEAGE_RATIO."""
    miles = np.linspace(0, MAX_MILEAGE_RATIO_MILES, _MILEAGE_GRID_SIZE)
    mileage_grid = EncodedVehicles({MILEAGE: miles, AGE: np.zeros_like(miles), DECIMAL_YEAR: np.zeros_like(miles)}, {})
    global_model = AdditiveModel([fitted for fitted in fitted_terms if fitted.term.is_global_mileage_slope])
    return float(
        np.min(
            -np.diff(global_model.predict(mileage_grid)) / np.diff(COVARIATE_FUNCTIONS[LOG_MILEAGE_RATIO](mileage_grid))
        )
    )


def _is_cohort_term(term: Term) -> bool:
    if term.covariate:
        return term.covariate == DECAYED_COHORT_EFFECT
    return ROUNDED_AGE in term.group_by
