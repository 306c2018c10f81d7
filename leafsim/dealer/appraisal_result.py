"""The values derived from an appraisal in a market: price range, verdict, offer, sensitivity and comparison.

Screens and documents display these values and compute none of their own.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

import numpy as np
import pandas as pd

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.offer import Deal, MaxOffer, OfferConstraint, compute_max_offer
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.markets import Market
from leafsim.pricing import Comparable, ConfidenceReason, Estimate, Refusal, Valuation
from leafsim.pricing.explain import shapley
from leafsim.pricing.explain.shapley import explain_comparable_from_mean
from leafsim.pricing.explain.waterfall import Waterfall, WaterfallStep
from leafsim.pricing.plate_years import check_plate_price
from leafsim.pricing.uncertainty.confidence import LOW
from leafsim.vehicles.formatting import format_assumed_specs, format_vehicle_name
from leafsim.vehicles.schema import MILEAGE, TRIM, YEAR

WELL_BELOW, BELOW, FAIR, ABOVE, WELL_ABOVE = VERDICTS = ("Well below", "Below", "Fair", "Above", "Well above")

_DAMAGED_NOTE = (
    "Write-offs and non-runners get no price. To start from a sound car's, price it as sound and take off your own "
    "amount under My adjustments."
)
_SENSITIVITY_RADIUS_YEARS = 5
_MILEAGE_GRID_SIZE = 31
_MIN_MILEAGE_SPAN = 60_000


class OfferRemedy(Enum):
    """An action that narrows the range, and so raises an offer that its lower bound limits."""

    CONFIRM_SPECS = auto()
    ENTER_TRIM = auto()
    ADD_EVIDENCE = auto()


@dataclass(frozen=True)
class PriceRange:
    """A point estimate with its prediction interval."""

    price: float
    low: float
    high: float

    @classmethod
    def from_estimate(cls, estimate: Estimate, adjustment: float = 0) -> Self | None:
        """Return the range of `estimate` shifted by `adjustment`, or None if the price is then not positive."""
        if estimate.estimate + adjustment <= 0:
            return None
        return cls(estimate.estimate + adjustment, max(estimate.low + adjustment, 0), estimate.high + adjustment)

    @property
    def outer_low(self) -> float:
        """Return the price that is twice as far below `price` as `low` is, on a log scale."""
        return self.low**2 / self.price

    @property
    def outer_high(self) -> float:
        """Return the price that is twice as far above `price` as `high` is, on a log scale."""
        return self.high**2 / self.price

    def classify_asking_price(self, asking_price: float) -> str:
        """Return one of VERDICTS. The thresholds scale with the interval, so ordinary variation is FAIR."""
        if asking_price < self.outer_low:
            return WELL_BELOW
        if asking_price < self.low:
            return BELOW
        if asking_price <= self.high:
            return FAIR
        if asking_price <= self.outer_high:
            return ABOVE
        return WELL_ABOVE


def get_current_price_range(result: Estimate | Refusal, adjustment: float = 0) -> PriceRange | None:
    """Return the range on which a verdict or an offer may be based, or None for a refusal or an outdated market."""
    if isinstance(result, Refusal) or result.outdated:
        return None
    return PriceRange.from_estimate(result, adjustment)


@dataclass(frozen=True)
class AppraisalResult:
    """An appraisal with its valuation, or refusal, in one market."""

    market: Market
    appraisal: Appraisal
    result: Valuation | Refusal

    @classmethod
    def from_appraisal(cls, market: Market, appraisal: Appraisal, same_model_first: bool = True) -> Self:
        """Return the result of valuing `appraisal` in `market`. A proxy model always has low confidence."""
        result = market.value(
            appraisal.vehicle_to_price,
            appraisal.valuation_date,
            same_model_first=same_model_first,
            struck=appraisal.excluded_comparable_ids,
        )
        result = check_plate_price(result, appraisal.asking_price)
        if appraisal.is_damaged:
            result = Refusal(result.entered, _DAMAGED_NOTE, "")
        if appraisal.proxy_model and isinstance(result, Valuation):
            proxy_name = " ".join(filter(None, [appraisal.proxy_make, appraisal.proxy_model]))
            reason = f"Priced as a {proxy_name}, which you chose. The range is that model's."
            result = replace(result, confidence=LOW, reason=reason, reason_code=ConfidenceReason.SUBSTITUTE_MODEL)
        return cls(market, appraisal, result)

    @property
    def valuation(self) -> Valuation:
        """Return `result`, which the caller must know to be a `Valuation`."""
        assert isinstance(self.result, Valuation)
        return self.result

    @property
    def title(self) -> str:
        """Return the vehicle's display name, never that of its proxy model."""
        return format_vehicle_name(self.appraisal.vehicle if self.appraisal.proxy_model else self.result.entered)

    @property
    def adjusted_range(self) -> PriceRange | None:
        """Return the range including adjustments, or None if no offer may be based on it."""
        return get_current_price_range(self.result, self.appraisal.total_adjustment)

    @property
    def adjusted_price_text(self) -> str:
        """Return the adjusted price, formatted for display."""
        price = self.valuation.estimate + self.appraisal.total_adjustment
        return self.market.basis.format_money(price) if price > 0 else "Nothing left"

    @property
    def verdict(self) -> str | None:
        """Return the verdict on the asking price, or None without an asking price or a range."""
        if not self.adjusted_range or not self.appraisal.asking_price:
            return None
        return self.adjusted_range.classify_asking_price(self.appraisal.asking_price)

    @property
    def comparable_prices(self) -> list[int]:
        """Return each comparable's price, adjusted to this vehicle, plus the dealer's adjustments."""
        return [
            comparable.adjusted_price + self.appraisal.total_adjustment for comparable in self.valuation.comparables
        ]

    def explain_comparable_price(self, comparable: Comparable) -> Waterfall:
        """Return the waterfall from the mean vehicle to the observed price of `comparable`."""
        market = self.market
        decimal_year = market.resolve_valuation_date(self.appraisal.valuation_date).decimal_year
        return explain_comparable_from_mean(
            market.pricer.model, market.catalogue, comparable, decimal_year, market.basis.unit
        )

    @property
    def expected_sale_price(self) -> float | None:
        """Return the adjusted sale price override or else the adjusted market price, or None if there is neither."""
        if self.appraisal.sale_price_override is not None:
            return max(self.appraisal.sale_price_override + self.appraisal.total_adjustment, 0)
        return self.adjusted_range.price if self.adjusted_range else None

    @property
    def resale_range(self) -> PriceRange | None:
        """Return the range around `expected_sale_price`, or None if the market gives no current range.

        A sale price override below the market price scales both bounds down. One above it does not raise the lower
        bound, because it is not evidence.
        """
        sale_price, adjustment = self.expected_sale_price, self.appraisal.total_adjustment
        market_range = get_current_price_range(self.result)
        if sale_price is None or market_range is None:
            return None
        scale = min(max(sale_price - adjustment, 0) / market_range.price, 1)
        low, high = (round(bound * scale) + adjustment for bound in (market_range.low, market_range.high))
        return PriceRange(sale_price, min(max(low, 0), sale_price), max(high, sale_price))

    @property
    def target_profit(self) -> float:
        """Return the target profit for this vehicle."""
        return self.appraisal.compute_target_profit(self.result.estimate)

    @property
    def max_offer(self) -> MaxOffer | None:
        """Return the maximum offer, or None without a sale price or if no positive offer meets its constraints."""
        sale_price, resale_range = self.expected_sale_price, self.resale_range
        if sale_price is None:
            return None
        terms = replace(self.appraisal.effective_terms, target_profit=AmountRule.from_amount(self.target_profit))
        low_price = resale_range.low if resale_range else None
        return compute_max_offer(sale_price, low_price, terms, self.appraisal.vat_treatment)

    @property
    def offer_remedies(self) -> list[OfferRemedy]:
        """Return the actions that could raise the maximum offer, or [] unless the range's lower bound limits it."""
        if not self.max_offer or self.max_offer.constraint is not OfferConstraint.BREAK_EVEN:
            return []
        is_applicable = {
            OfferRemedy.CONFIRM_SPECS: bool(format_assumed_specs(self.valuation.imputed_specs)),
            OfferRemedy.ENTER_TRIM: TRIM in self.market.catalogue.extra_features
            and not self.valuation.entered.get(TRIM),
            OfferRemedy.ADD_EVIDENCE: True,
        }
        return [remedy for remedy in OfferRemedy if is_applicable[remedy]]

    @property
    def offer(self) -> int | None:
        """Return the adjusted offer override or else the maximum offer, or None if there is neither."""
        if self.appraisal.offer_override is not None:
            return max(round(self.appraisal.offer_override + self.appraisal.total_adjustment), 0)
        return self.max_offer.amount if self.max_offer else None

    @property
    def offered_deal(self) -> Deal | None:
        """Return the deal at `offer`, or None without an offer or a sale price."""
        if self.expected_sale_price is None or self.offer is None:
            return None
        return self.build_deal(self.expected_sale_price, self.offer)

    def build_deal(self, sale_price: float, purchase_price: float) -> Deal:
        """Return the deal at these prices, with this vehicle's costs and VAT treatment."""
        terms = self.appraisal.effective_terms
        return terms.build_deal(sale_price, purchase_price, terms.preparation_cost, self.appraisal.vat_treatment)

    def with_adjustment(self, name: str, amount: float) -> Appraisal:
        """Return the appraisal with the adjustment. Raise `LeafSimError` if it leaves no positive price."""
        return self._require_positive_price(self.appraisal.with_adjustment(name, amount), amount)

    def with_condition(self, condition: str, rule: AmountRule) -> Appraisal:
        """Return the appraisal with `condition`, valued by `rule`. Raise `LeafSimError` if that leaves no value."""
        amount = rule.compute_amount(self.appraisal.get_unadjusted_price(self.result.estimate) or 0)
        return self._require_positive_price(self.appraisal.with_condition(condition, amount), amount)

    def _require_positive_price(self, updated: Appraisal, amount: float) -> Appraisal:
        base_price = self.result.estimate or self.appraisal.sale_price_override
        if amount < 0 and base_price and base_price + updated.total_adjustment <= 0:
            raise LeafSimError(
                "That would take off more than the car is worth. Check the amount.",
                code=ErrorCode.DEDUCTION_EXCEEDS_VALUE,
            )
        return updated

    def compute_sensitivity(self, attribute: str) -> pd.DataFrame:
        """Return the adjusted price, low and high, indexed by a grid of `attribute` (YEAR or MILEAGE).

        Grid values that the market refuses to price are omitted.
        """
        entered_value = self.valuation.entered[attribute]
        if attribute == YEAR:
            values = np.arange(entered_value - _SENSITIVITY_RADIUS_YEARS, entered_value + _SENSITIVITY_RADIUS_YEARS + 1)
        else:
            assert attribute == MILEAGE, f"attribute must be {YEAR!r} or {MILEAGE!r}, not {attribute!r}"
            grid = np.linspace(0, max(entered_value * 2, _MIN_MILEAGE_SPAN), _MILEAGE_GRID_SIZE).round(-2)
            values = np.union1d(grid.astype(int), [entered_value])
        vehicles = [self.valuation.entered | {attribute: value} for value in values.tolist()]
        imputed_results = self.market.estimate_all(vehicles, self.appraisal.valuation_date)
        fixed_results = imputed_results
        if attribute == YEAR and self.valuation.imputed_specs:
            # Hold the imputed specs fixed: imputing them per year would attribute a larger engine's value to the year.
            fixed_results = self.market.estimate_all(
                [vehicle | self.valuation.imputed_specs for vehicle in vehicles], self.appraisal.valuation_date
            )
        rows = {}
        for value, imputed, fixed in zip(values.tolist(), imputed_results, fixed_results, strict=True):
            if isinstance(imputed, Refusal) or isinstance(fixed, Refusal):
                continue
            price_range = PriceRange.from_estimate(
                _apply_relative_interval(imputed, fixed), self.appraisal.total_adjustment
            )
            if price_range:
                rows[value] = vars(price_range)
        return pd.DataFrame(rows.values(), pd.Index(rows, name=attribute), ["price", "low", "high"])


def explain_price_difference(first: AppraisalResult, second: AppraisalResult, names: tuple[str, str]) -> Waterfall:
    """Return the waterfall from the adjusted price of `first` to that of `second`, which must share a market.

    The steps are Shapley values with `first` as the baseline, plus the difference in adjustments.
    """
    market, start, end = first.market, first.valuation, second.valuation
    decimal_year = market.resolve_valuation_date(first.appraisal.valuation_date).decimal_year
    baseline = Comparable(
        id=0,
        car=start.car,
        price=start.estimate,
        adjusted_price=end.estimate,
        similarity=0,
        same_model=False,
        is_dealer_row=True,
        years_earlier=0,
        age=start.age,
    )
    # Encoding both in one call gives two unseen categories distinct codes.
    encoded = market.catalogue.encode_vehicles([start.car, end.car], decimal_year)
    encoded_start, encoded_end = encoded.take([0]), encoded.take([1])
    waterfall = shapley.explain_from_comparable(
        market.pricer.model, encoded_end, encoded_start, end, baseline, market.basis.unit
    )

    steps = list(waterfall.steps)
    adjustments = second.appraisal.total_adjustment - first.appraisal.total_adjustment
    if adjustments:
        steps.append(WaterfallStep("adjustments", "Your adjustments", adjustments))
    return replace(
        waterfall,
        start_label=names[0],
        start=start.estimate + first.appraisal.total_adjustment,
        steps=sorted(steps, key=lambda step: abs(step.amount), reverse=True),
        end_label=names[1],
        end=end.estimate + second.appraisal.total_adjustment,
    )


def _apply_relative_interval(imputed: Estimate, fixed: Estimate) -> Estimate:
    """Return `fixed` with the relative interval of `imputed`, which is wider because the specs are uncertain."""
    scale = fixed.estimate / imputed.estimate
    return replace(fixed, low=round(imputed.low * scale), high=round(imputed.high * scale))
