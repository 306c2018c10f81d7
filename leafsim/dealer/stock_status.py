"""The one status of a vehicle in stock, and the price step that its range, its cost and the ageing rule support."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

from leafsim.dealer.appraisal_result import PriceRange
from leafsim.dealer.inventory import InventoryItem
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.vehicles.basis import PriceBasis

MAX_STEP_FRACTION = 0.05  # of the asking price
_MIN_STEP_FRACTION = 0.01
_MIN_REPRICING_INTERVAL = timedelta(days=7)
# A dropped first digit at least halves a price, and an extra one more than trebles it.
_MIN_PLAUSIBLE_PRICE_RATIO, _MAX_PLAUSIBLE_PRICE_RATIO = 0.5, 3
_LIST_PRICE_STEP, _LIST_PRICE_OFFSET = 50, 5  # prices end in 45 or 95
_MIN_ROUNDED_LIST_PRICE = 2_000  # below this, rounding would be most of a step


class StockStatus(StrEnum):
    """The status of a vehicle in stock. The values are labels, and are not stored."""

    POSSIBLE_DUPLICATE = "Same car?"
    CHECK_PRICE = "Check the price"
    SET_PRICE = "Set a price"
    REDUCE = "Reduce"
    RAISE = "Raise"
    OVERAGE = "Overage"
    BELOW_BREAK_EVEN = "At a loss"
    NO_HEADROOM = "No headroom"
    UNCERTAIN = "Uncertain"
    REPRICED = "Just repriced"
    BELOW_MARKET = "Below market"
    FAIR = "Fair"
    DAMAGED = "Damaged"
    NOT_VALUED = "No retail price"


class AgeingStep(NamedTuple):
    """A target for the asking price from a given stock age."""

    days: int  # the days in stock from which the step applies
    percent: float  # the target asking price, as a percentage of the retail price


@dataclass(frozen=True)
class AgeingRule:
    """A markdown schedule. Days must strictly increase and percentages must not, or `LeafSimError` is raised."""

    steps: tuple[AgeingStep, ...] = (AgeingStep(30, 102), AgeingStep(45, 100), AgeingStep(60, 97), AgeingStep(90, 94))

    def __post_init__(self) -> None:
        if not self.steps or any(
            next_step.days <= step.days or next_step.percent > step.percent for step, next_step in pairwise(self.steps)
        ):
            raise LeafSimError(
                "Each step needs more days than the one before, and a share that is no higher.",
                code=ErrorCode.INVALID_AGEING_RULE,
            )

    @property
    def is_default(self) -> bool:
        """Return whether the dealer has left the steps unchanged."""
        return self.steps == AgeingRule.steps

    def find_step(self, days: int) -> AgeingStep | None:
        """Return the last step that applies at `days` in stock, or None."""
        return next((step for step in reversed(self.steps) if days >= step.days), None)

    def is_overdue(self, days: int) -> bool:
        """Return whether `days` has reached the last step."""
        return days >= self.steps[-1].days


class Assessment(NamedTuple):
    """A status, with its reason and any suggested asking price."""

    status: StockStatus
    reason: str
    suggested_price: int | None = None


class StockEvidence(NamedTuple):
    """What is known about one vehicle in stock. All amounts are on the VAT basis of its asking price."""

    item: InventoryItem
    days_in_stock: int
    price_range: PriceRange | None  # None if the market gives no current price
    uncertainty: str  # why `price_range` cannot support a price change, or "" if it can
    break_even: int | None
    is_possible_duplicate: bool
    rule: AgeingRule
    basis: PriceBasis


def assess_stock_item(evidence: StockEvidence) -> Assessment:
    """Return the status of a vehicle. Every screen and export takes it from here.

    REDUCE means above the range, RAISE and BELOW_MARKET below it, and FAIR within it, as in a valuation's verdict.
    """
    item, price_range, format_money = evidence.item, evidence.price_range, evidence.basis.format_money
    if evidence.is_possible_duplicate:
        return Assessment(StockStatus.POSSIBLE_DUPLICATE, "Another record may be this car, with its cost and history.")
    if item.is_damaged:
        return Assessment(StockStatus.DAMAGED, "")  # the item's note quotes the report
    if price_range is None:
        return _assess_age_and_cost(evidence) or Assessment(StockStatus.NOT_VALUED, "")
    if item.asking_price is None:
        suggested_price = None if evidence.uncertainty else _compute_first_price(evidence, price_range)
        reason = (
            f"It has no asking price, and the retail price is {format_money(price_range.price)}. {evidence.uncertainty}"
        )
        return Assessment(StockStatus.SET_PRICE, reason.strip(), suggested_price)
    if not _MIN_PLAUSIBLE_PRICE_RATIO <= item.asking_price / price_range.price <= _MAX_PLAUSIBLE_PRICE_RATIO:
        reason = f"It looks like a misprint: the retail price is {format_money(price_range.price)}."
        return Assessment(StockStatus.CHECK_PRICE, reason)
    return _assess_asking_price(evidence, item.asking_price, price_range)


def _assess_asking_price(evidence: StockEvidence, asking_price: float, price_range: PriceRange) -> Assessment:
    item, format_money = evidence.item, evidence.basis.format_money
    step = evidence.rule.find_step(evidence.days_in_stock)
    is_above, is_below = asking_price > price_range.high, asking_price < price_range.low
    position = (
        f"It is {'above' if is_above else 'below' if is_below else 'within'} the likely range of "
        f"{format_money(price_range.low)} to {format_money(price_range.high)}."
    )
    # A step supports a cut only if the asking price would exceed it even at the top of the range.
    exceeds_step = step is not None and asking_price > price_range.high * step.percent / 100
    is_cut_due = is_above or exceeds_step
    is_rise_due = is_below and step is None

    if evidence.uncertainty and (is_cut_due or is_below):
        reason = f"{position} {evidence.uncertainty}"
        return _assess_age_and_cost(evidence, reason) or Assessment(StockStatus.UNCERTAIN, reason)
    if (is_cut_due or is_rise_due) and _is_recently_repriced(item):
        return Assessment(StockStatus.REPRICED, f"{position} Its price changed within the last week.")
    if is_cut_due:
        return _suggest_cut(evidence, asking_price, price_range, position)
    if is_rise_due:
        new_price = _round_down_list_price(min(price_range.price, asking_price * (1 + MAX_STEP_FRACTION)))
        if new_price > asking_price:
            return Assessment(StockStatus.RAISE, f"{position} It has not been in stock for long.", new_price)
    return _assess_age_and_cost(evidence, position) or Assessment(
        StockStatus.BELOW_MARKET if is_below else StockStatus.FAIR, position
    )


def _suggest_cut(evidence: StockEvidence, asking_price: float, price_range: PriceRange, position: str) -> Assessment:
    """Return one step towards the top of the range or the rule's target. The step stops at break-even."""
    days, rule, break_even = evidence.days_in_stock, evidence.rule, evidence.break_even or 0
    step = rule.find_step(days)
    is_above, target = asking_price > price_range.high, price_range.high
    if step:  # within the range, only the part of the step that holds at the top of the range is supported
        target = min(target, (price_range.price if is_above else price_range.high) * step.percent / 100)
    new_price = max(
        _round_down_list_price(min(target, asking_price * (1 - _MIN_STEP_FRACTION))),
        _round_up_list_price(max(asking_price * (1 - MAX_STEP_FRACTION), break_even)),
    )
    if new_price > asking_price * (1 - _MIN_STEP_FRACTION):
        reason = f"{position} A cut would go below break-even, which is {evidence.basis.format_money(break_even)}."
        if break_even > asking_price:
            reason = position
        return _assess_age_and_cost(evidence, reason) or Assessment(StockStatus.NO_HEADROOM, reason)
    reason = position
    if step:
        rule_name = "the default ageing rule" if rule.is_default else "your ageing rule"
        reason += f" At {days:,} days in stock, {rule_name} aims for {step.percent:g}% of the retail price."
    if new_price > target:
        is_at_floor = break_even > asking_price * (1 - MAX_STEP_FRACTION)
        reason += (
            " This cut stops at break-even." if is_at_floor else f" Each cut is limited to {MAX_STEP_FRACTION:.0%}."
        )
    status = StockStatus.REDUCE if is_above else StockStatus.OVERAGE
    return Assessment(status, reason, new_price)


def _assess_age_and_cost(evidence: StockEvidence, context: str = "") -> Assessment | None:
    """Return the status that needs no retail price, with `context` after its reason, or None if there is none."""
    item, break_even = evidence.item, evidence.break_even
    loss_reason = ""
    if item.asking_price and break_even and item.asking_price < break_even:
        loss_reason = f"The asking price is below break-even, which is {evidence.basis.format_money(break_even)}."
    if evidence.rule.is_overdue(evidence.days_in_stock):
        age_reason = f"{evidence.days_in_stock:,} days in stock: check its advert, or trade it."
        return Assessment(StockStatus.OVERAGE, " ".join(filter(None, [age_reason, loss_reason, context])))
    return Assessment(StockStatus.BELOW_BREAK_EVEN, f"{loss_reason} {context}".strip()) if loss_reason else None


def _compute_first_price(evidence: StockEvidence, price_range: PriceRange) -> int | None:
    """Return the retail price, raised to break-even, or None if break-even is above the range."""
    break_even_price = _round_up_list_price(evidence.break_even or 0)
    if break_even_price > price_range.high:
        return None
    return max(_round_down_list_price(price_range.price), break_even_price)


def _is_recently_repriced(item: InventoryItem) -> bool:
    return item.repriced_on is not None and item.repriced_on > (date.today() - _MIN_REPRICING_INTERVAL).isoformat()


def _round_down_list_price(price: float) -> int:
    """Return `price` rounded down to end in 45 or 95, or to a whole amount below _MIN_ROUNDED_LIST_PRICE."""
    if price < _MIN_ROUNDED_LIST_PRICE:
        return floor(price)
    return floor((price + _LIST_PRICE_OFFSET) / _LIST_PRICE_STEP) * _LIST_PRICE_STEP - _LIST_PRICE_OFFSET


def _round_up_list_price(price: float) -> int:
    """Return `price` rounded up to end in 45 or 95, or to a whole amount below _MIN_ROUNDED_LIST_PRICE."""
    if price < _MIN_ROUNDED_LIST_PRICE:
        return ceil(price)
    return ceil((price + _LIST_PRICE_OFFSET) / _LIST_PRICE_STEP) * _LIST_PRICE_STEP - _LIST_PRICE_OFFSET
