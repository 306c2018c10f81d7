"""Rule-based classification of a valuation's confidence level, with a reason code and a sentence for the dealer."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leafsim import guide
from leafsim.pricing.catalogue import ModelKey, get_model_key
from leafsim.pricing.comparable_selection import COMPARABLE_COUNT
from leafsim.pricing.encoding import ADVERT_COUNT
from leafsim.pricing.uncertainty.features import UncertaintyFeatures
from leafsim.pricing.uncertainty.intervals import (
    MAX_AGE_EXTRAPOLATION_YEARS,
    MAX_MEDIUM_CONFIDENCE_HALF_WIDTH,
    MIN_MODEL_SUPPORT,
    ConfidenceThresholds,
)
from leafsim.pricing.valuation import ConfidenceReason
from leafsim.pricing.valuation_date import MONTH_IN_YEARS, ValuationDate
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.schema import FUEL, MAKE, MODEL

HIGH, MEDIUM, LOW = "High", "Medium", "Low"
CONFIDENCE_LEVELS = (HIGH, MEDIUM, LOW)

_WELL_SAMPLED_MODEL_COUNT = 30  # from this many rows of a model, an unseen fuel or age is rated Low
# A market that is updated monthly, with some delay, stays within this.
_MAX_UNPENALIZED_EXTRAPOLATION_YEARS = 3 * MONTH_IN_YEARS


class ConfidenceRating(NamedTuple):
    """One of CONFIDENCE_LEVELS, with its reason as a code and as display text."""

    confidence: str
    reason_code: ConfidenceReason
    reason: str


class HalfWidthComponents(NamedTuple):
    """One vehicle's displayed prediction interval and its components, each as a half-width in log price."""

    total: float
    model_error: float
    imputation: float = 0.0
    extrapolation: float = 0.0

    @property
    def is_imputation_significant(self) -> bool:
        """Return whether the imputed specs widen the interval noticeably."""
        return self.imputation > self.model_error / 2


_IMPLAUSIBLE_MILEAGE_RATING = ConfidenceRating(
    LOW, ConfidenceReason.IMPLAUSIBLE_MILEAGE, "Hardly any cars of this age have so low a mileage. Check the figure."
)


@dataclass(frozen=True)
class ConfidenceClassifier:
    """An ordered list of rules that rates the valuations of one market on one date."""

    thresholds: ConfidenceThresholds
    basis: PriceBasis
    valuation_date: ValuationDate | None  # None for a holdout row, which is valued on its own date
    missing_attributes: list[str]  # those of model, year and mileage for which the market has no column
    group_counts: Mapping[ModelKey, int]  # from `count_advert_groups`

    def __call__(
        self, vehicle: Mapping[str, Any], features: UncertaintyFeatures, half_widths: HalfWidthComponents
    ) -> ConfidenceRating:
        """Return one vehicle's rating. Low similarity is never rated High, consistent with the similarity histogram.

        Every rule on width compares `half_widths.total` with limits that all vehicles share.
        """
        if self.basis.is_guide or (features.guide_half_width and features.model_count < MIN_MODEL_SUPPORT):
            return self._classify_guide_estimate(vehicle, features, half_widths)
        rating = self._classify_by_support(vehicle, features, half_widths)
        is_date_the_cause = rating.reason_code is ConfidenceReason.WIDE_INTERVAL and (
            np.hypot(half_widths.model_error, half_widths.imputation) <= self.thresholds.wide_half_width
        )
        if rating.confidence == LOW and not is_date_the_cause:
            return rating
        return self._classify_by_date(half_widths) or rating

    @cached_property
    def max_medium_half_width(self) -> float:
        """Return the half-width above which every valuation is Low.

        The market's limit grows by the least that extrapolation adds to any vehicle's interval, so a later date never
        raises a vehicle's level.
        """
        limit, date = self.thresholds.wide_half_width, self.valuation_date
        if date is None or self.basis.is_guide or not date.extrapolation_years:
            return limit
        extrapolation = guide.compute_extrapolation_half_width(date.nearest_observed_year, date.decimal_year, 0, None)
        return min(float(np.hypot(limit, extrapolation)), MAX_MEDIUM_CONFIDENCE_HALF_WIDTH)

    def _classify_guide_estimate(
        self, vehicle: Mapping[str, Any], features: UncertaintyFeatures, half_widths: HalfWidthComponents
    ) -> ConfidenceRating:
        """Return Medium or Low, never High, because the guide's prices are other sellers' asking prices."""
        if features.has_implausible_mileage:
            return _IMPLAUSIBLE_MILEAGE_RATING
        name, group_count = vehicle[MODEL], self.group_counts.get(get_model_key(vehicle), 0)
        groups_text = f"{pluralize(group_count, 'group')} of {name} adverts"
        reason_code, reason = ConfidenceReason.GUIDE_PRICE, f"Based on asking prices in {groups_text}."
        sale_count = 0
        if not self.basis.is_guide:
            sale_count = int(features.model_count)
            reason_code, reason = ConfidenceReason.GUIDE_FALLBACK, self._format_fallback_reason(name, sale_count)
        if group_count + sale_count < MIN_MODEL_SUPPORT:
            evidence = f"only {groups_text}" if group_count else f"too few {name} adverts to show any"
            prefix = "" if self.basis.is_guide else f"{reason} "
            return ConfidenceRating(LOW, ConfidenceReason.FEW_ADVERT_GROUPS, f"{prefix}The UK guide has {evidence}.")
        if half_widths.total > self.max_medium_half_width:
            return ConfidenceRating(LOW, reason_code, f"{reason} {_format_wide_interval_cause(half_widths)}")
        return ConfidenceRating(MEDIUM, reason_code, reason)

    def _format_fallback_reason(self, model: str, sale_count: int) -> str:
        noun = self.basis.plural_noun
        if not sale_count:
            return f"Your {noun} include no {model}. This is the UK guide's price, adjusted to your price level."
        return (
            f"Your {noun} include only {_format_model_count(sale_count, model)}, so the price relies on the UK guide."
        )

    def _classify_by_support(
        self, vehicle: Mapping[str, Any], features: UncertaintyFeatures, half_widths: HalfWidthComponents
    ) -> ConfidenceRating:
        """Return the rating of the first rule that matches on row counts, similarity and interval width."""
        name = vehicle.get(MODEL) or vehicle[MAKE]
        count = int(features.model_count)
        is_wide = half_widths.total > self.max_medium_half_width
        low_if_wide = LOW if is_wide else MEDIUM
        # On the guide, the counts are of the dealer's rows, and the market's advert groups may have what those lack.
        lacks = f"Your {self.basis.plural_noun} include no" if features.guide_half_width else "This market has no"

        if not count:
            reason = f"This market has no {name}. The price is worked out from other {vehicle[MAKE]} models."
            return ConfidenceRating(LOW, ConfidenceReason.UNSEEN_MODEL, reason)
        if count < MIN_MODEL_SUPPORT:
            is_dispersed = count > 1 and features.same_model_mae > self.thresholds.narrow_half_width
            suffix = ", and their prices differ widely." if is_dispersed else "."
            return ConfidenceRating(
                LOW, ConfidenceReason.RARE_MODEL, f"Only {_format_model_count(count, name)} in this market{suffix}"
            )
        if vehicle.get(FUEL) and not features.model_fuel_count:
            confidence = LOW if count >= _WELL_SAMPLED_MODEL_COUNT else low_if_wide
            reason = f"{lacks} {name} with {vehicle[FUEL]} as its fuel."
            return ConfidenceRating(confidence, ConfidenceReason.UNSEEN_FUEL, reason)
        if features.age_extrapolation_years > MAX_AGE_EXTRAPOLATION_YEARS:
            confidence = LOW if count >= _WELL_SAMPLED_MODEL_COUNT else low_if_wide
            return ConfidenceRating(confidence, ConfidenceReason.UNSEEN_AGE, f"{lacks} {name} of about this age.")
        if features.has_implausible_mileage:
            return _IMPLAUSIBLE_MILEAGE_RATING
        if features.same_model_similarity < self.thresholds.outlier_similarity:
            return ConfidenceRating(
                LOW, ConfidenceReason.VERY_LOW_SIMILARITY, "Hardly any cars in this market are like this one."
            )
        if not features.variant_count:
            reason = f"{lacks} {name} with this engine, fuel and gearbox."
            return ConfidenceRating(low_if_wide, ConfidenceReason.UNSEEN_VARIANT, reason)
        if features.same_model_similarity < self.thresholds.low_similarity:
            suffix = "prices of such cars differ widely" if is_wide else "the price relies on less similar cars"
            reason = f"Few cars closely match this one, and {suffix}."
            return ConfidenceRating(low_if_wide, ConfidenceReason.LOW_SIMILARITY, reason)
        if is_wide:
            reason = f"There are similar cars. {_format_wide_interval_cause(half_widths)}"
            return ConfidenceRating(LOW, ConfidenceReason.WIDE_INTERVAL, reason)
        if self.missing_attributes:
            reason = f"This market takes no account of the {' or the '.join(self.missing_attributes)}."
            return ConfidenceRating(MEDIUM, ConfidenceReason.MISSING_COLUMNS, reason)
        if half_widths.is_imputation_significant:
            reason = "Some details were assumed, and they affect the price."
            return ConfidenceRating(MEDIUM, ConfidenceReason.IMPUTED_VARIANT, reason)
        if count < COMPARABLE_COUNT:
            reason = f"There are similar cars, but only {count} of this model."
            return ConfidenceRating(MEDIUM, ConfidenceReason.FEW_COMPARABLES, reason)
        if not features.dealer_make_count:
            reason = f"Your own sales include no {vehicle.get(MAKE) or name}, so the price relies on your other makes."
            return ConfidenceRating(MEDIUM, ConfidenceReason.NO_DEALER_SALES_OF_MAKE, reason)
        if half_widths.total > self.thresholds.narrow_half_width:
            reason = "There are similar cars, but their prices vary somewhat."
            return ConfidenceRating(MEDIUM, ConfidenceReason.MODERATE_INTERVAL, reason)
        reason = "There are plenty of similar cars, and their prices are consistent."
        return ConfidenceRating(HIGH, ConfidenceReason.WELL_SUPPORTED, reason)

    def _classify_by_date(self, half_widths: HalfWidthComponents) -> ConfidenceRating | None:
        """Return a lower rating if the valuation date is far outside the market's dates, else None."""
        if self.valuation_date is None:
            return None
        noun, month = self.basis.plural_noun, self.basis.month_label
        if self.valuation_date.is_outdated:
            reason = f"These {noun} are from {month}, too far from the valuation date."
            return ConfidenceRating(LOW, ConfidenceReason.DATE_OUT_OF_RANGE, reason)
        period = self.valuation_date.unobserved_period
        if abs(period.end - period.start) <= _MAX_UNPENALIZED_EXTRAPOLATION_YEARS:
            return None
        confidence = LOW if half_widths.total > self.max_medium_half_width else MEDIUM
        if self.valuation_date.unadjusted_period:
            reason = f"These {noun} are from {month}. They have no dates, so the price is not brought forward."
            return ConfidenceRating(confidence, ConfidenceReason.UNDATED_PRICES, reason)
        if self.valuation_date.decimal_year < self.valuation_date.nearest_observed_year:
            reason = f"This market has no {noun} from so early a date."
            return ConfidenceRating(confidence, ConfidenceReason.EXTRAPOLATED_BACKWARD, reason)
        reason = f"The latest {noun} here are from {month}, so the price is brought forward."
        return ConfidenceRating(confidence, ConfidenceReason.EXTRAPOLATED_FORWARD, reason)


def count_advert_groups(vehicles: pd.DataFrame) -> Counter[ModelKey]:
    """Return the number of advert groups of each model among the rows of a market."""
    if ADVERT_COUNT not in vehicles:
        return Counter()
    return Counter(vehicles[vehicles[ADVERT_COUNT].notna()].groupby([MAKE, MODEL]).size().to_dict())


def _format_wide_interval_cause(half_widths: HalfWidthComponents) -> str:
    if half_widths.is_imputation_significant:
        return "Some details were assumed, and they greatly affect the price."
    return "Prices of such cars differ widely."


def _format_model_count(count: int, model: str) -> str:
    """Return the count with the model's plural: "3 Fiestas", but "3 Focus cars" and "3 A4 cars"."""
    has_regular_plural = model[-1].isalpha() and model[-1] not in "sxz"
    return pluralize(count, model if has_regular_plural else f"{model} car")
