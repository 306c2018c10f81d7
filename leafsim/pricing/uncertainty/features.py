"""Features that predict the size of a vehicle's pricing error, computed from a market's rows and residuals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leafsim.pricing.comparable_selection import COMPARABLE_COUNT
from leafsim.pricing.encoding import AGE, BY_MODEL, BY_VARIANT, IS_DEALER_ROW, ROUNDED_AGE, EncodedVehicles, GroupLookup
from leafsim.pricing.model.price_model import PriceModel
from leafsim.similarity import LeafIndex
from leafsim.vehicles.schema import FUEL, MAKE, MILEAGE

NEIGHBOUR_COUNT = 50  # nearest neighbours over which similarity and error are averaged
_MODEL_ERROR_PSEUDOCOUNT = 5  # weight, in rows, of the market's MAE as a prior for a model's MAE
_EPSILON = 1e-6

_BY_VARIANT_AND_AGE = (*BY_VARIANT, ROUNDED_AGE)
_BY_MODEL_AND_FUEL = (*BY_MODEL, FUEL)
_BY_DEALER_MAKE = (MAKE, IS_DEALER_ROW)
_COUNT_GROUPINGS = (BY_MODEL, BY_VARIANT, _BY_VARIANT_AND_AGE, _BY_MODEL_AND_FUEL, _BY_DEALER_MAKE)


class UncertaintyFeatures(NamedTuple):
    """Predictors of absolute error. Each field is an array with a value per vehicle, or one vehicle's scalar."""

    model_count: Any
    variant_count: Any
    variant_age_count: Any
    model_fuel_count: Any
    dealer_make_count: Any
    mean_similarity: Any
    same_model_similarity: Any  # mean score of the same-model rows in the comparables table
    max_similarity: Any
    neighbour_mae: Any  # mean absolute residual of the NEIGHBOUR_COUNT nearest rows
    nearest_neighbour_mae: Any
    neighbour_mae_with_extras: Any
    same_model_mae: Any  # mean absolute residual of the same model's rows, shrunk towards the market's
    age_extrapolation_years: Any  # distance outside the age range of the same model's rows
    age: Any
    miles: Any
    has_implausible_mileage: Any
    log_price: Any
    guide_half_width: Any  # half-width of the UK guide's interval if the guide is the root model, else 0

    def take(self, rows: np.ndarray) -> UncertaintyFeatures:
        """Return the features of `rows`."""
        return UncertaintyFeatures(*(column[rows] for column in self))

    def to_rows(self) -> list[UncertaintyFeatures]:
        """Return one instance with scalar fields per vehicle."""
        columns = [column.tolist() for column in self]
        return [UncertaintyFeatures(*values) for values in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Residuals:
    """Actual less predicted log price, with one value per vehicle."""

    without_extras: np.ndarray  # with every extra feature missing
    with_extras: np.ndarray

    def take(self, rows: np.ndarray) -> Residuals:
        """Return the residuals of `rows`."""
        return Residuals(self.without_extras[rows], self.with_extras[rows])

    @classmethod
    def from_model(cls, model: PriceModel, vehicles: EncodedVehicles, log_price: np.ndarray) -> Residuals:
        """Return the residuals of `model` on `vehicles`, as float32."""
        without_extras = log_price - model.predict_without_extras(vehicles)
        return cls(
            without_extras.astype(np.float32),
            (without_extras - model.extra_feature_model.predict(vehicles)).astype(np.float32),
        )


class _GroupStatistics(NamedTuple):
    """Row counts, errors and age ranges of the training rows, by group."""

    counts: dict[tuple[str, ...], GroupLookup]
    total_absolute_error: GroupLookup  # by model, as are `min_age` and `max_age`
    min_age: GroupLookup
    max_age: GroupLookup
    overall_mae: float


@dataclass(frozen=True)
class ReferenceSet:
    """A model with the rows, leaf index and residuals against which new vehicles are compared."""

    model: PriceModel
    vehicles: EncodedVehicles
    leaf_index: LeafIndex
    residuals: Residuals
    training_mask: np.ndarray | None = None  # false for holdout rows, and for the guide's groups in a dealer's market

    def compute_uncertainty_features(
        self, vehicles: EncodedVehicles, leaves: np.ndarray, log_price: np.ndarray, same_model_similarity: np.ndarray
    ) -> UncertaintyFeatures:
        """Return the features of `vehicles`, given their `leaves` and their predicted `log_price` without extras."""
        statistics = self._group_statistics
        neighbours = self.leaf_index.find_nearest(leaves, NEIGHBOUR_COUNT, self.training_mask)
        neighbour_errors = np.abs(self.residuals.without_extras[neighbours.indices])
        counts = {group_by: lookup(vehicles.get_group_keys(group_by)) for group_by, lookup in statistics.counts.items()}
        model_keys = vehicles.get_group_keys(BY_MODEL)
        ages = np.nan_to_num(vehicles[AGE])
        total_error = statistics.total_absolute_error(model_keys) + _MODEL_ERROR_PSEUDOCOUNT * statistics.overall_mae
        years_outside_range = np.maximum(statistics.min_age(model_keys) - ages, ages - statistics.max_age(model_keys))
        return UncertaintyFeatures(
            model_count=counts[BY_MODEL],
            variant_count=counts[BY_VARIANT],
            variant_age_count=counts[_BY_VARIANT_AND_AGE],
            model_fuel_count=counts[_BY_MODEL_AND_FUEL],
            dealer_make_count=counts[_BY_DEALER_MAKE],
            mean_similarity=neighbours.scores.mean(axis=1),
            same_model_similarity=same_model_similarity,
            max_similarity=neighbours.scores[:, 0],
            neighbour_mae=neighbour_errors.mean(axis=1),
            nearest_neighbour_mae=neighbour_errors[:, :COMPARABLE_COUNT].mean(axis=1),
            neighbour_mae_with_extras=np.abs(self.residuals.with_extras[neighbours.indices]).mean(axis=1),
            same_model_mae=total_error / (counts[BY_MODEL] + _MODEL_ERROR_PSEUDOCOUNT),
            age_extrapolation_years=np.maximum(years_outside_range, 0),
            age=ages,
            miles=np.nan_to_num(vehicles[MILEAGE]),
            has_implausible_mileage=vehicles[MILEAGE] < vehicles.effective_miles / 2,
            log_price=log_price,
            guide_half_width=self.model.root_model.compute_half_width(vehicles, log_price),
        )

    @cached_property
    def _group_statistics(self) -> _GroupStatistics:
        rows = slice(None) if self.training_mask is None else self.training_mask
        vehicles = self.vehicles.take(rows)
        absolute_errors = np.abs(self.residuals.without_extras[rows])
        model_keys = vehicles.get_group_keys(BY_MODEL)
        ages = pd.Series(np.nan_to_num(vehicles[AGE])).groupby(model_keys)
        min_ages, max_ages = ages.min(), ages.max()
        return _GroupStatistics(
            counts={
                group_by: GroupLookup.from_sums(vehicles.get_group_keys(group_by)) for group_by in _COUNT_GROUPINGS
            },
            total_absolute_error=GroupLookup.from_sums(model_keys, absolute_errors),
            min_age=GroupLookup(min_ages.index.to_numpy(), min_ages.to_numpy()),
            max_age=GroupLookup(max_ages.index.to_numpy(), max_ages.to_numpy()),
            overall_mae=float(absolute_errors.mean()) + _EPSILON,
        )
