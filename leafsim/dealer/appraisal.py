"""The immutable inputs of one appraisal, from which every screen, link and document is derived."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.offer import BuyerFee, DealTerms
from leafsim.dealer.part_exchange import PartExchange, ReplacementVehicle
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.mot.records import MotRecord
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.schema import MAKE, MILEAGE, MODEL, SPEC_COLUMNS, YEAR, Vehicle

MAX_ADJUSTMENTS = 12
MAX_REASON_LENGTH = 60
MAX_PLATE_LENGTH = 17  # the length of a VIN
MAX_AMOUNT = 10**10
CLEAN, AVERAGE, BELOW_AVERAGE = CONDITIONS = ("Clean", "Average", "Below")  # stored values
CONDITION_LABELS = {CLEAN: "Clean", AVERAGE: "Average", BELOW_AVERAGE: "Below average"}
# The name of the adjustment that represents each condition.
_CONDITION_ADJUSTMENT_NAMES = {
    CLEAN: "Clean condition",
    AVERAGE: "Average condition",
    BELOW_AVERAGE: "Below-average condition",
}
_MAX_MILEAGE_CORRECTION = 1_000  # one step of the mileage input; a larger change may be another vehicle


class Adjustment(NamedTuple):
    """A signed amount that the dealer adds for something that the data does not record."""

    name: str
    amount: int


@dataclass(frozen=True)
class Appraisal:
    """A vehicle, its valuation date, the deal terms and the dealer's inputs."""

    vehicle: Vehicle  # as entered, with no imputed values
    valuation_date: str | None = None  # an ISO date, "market", or None for today
    terms: DealTerms = field(default_factory=DealTerms)  # the dealer's defaults

    # User inputs that apply only to this vehicle.
    adjustments: tuple[Adjustment, ...] = ()
    excluded_comparable_ids: tuple[int, ...] = ()
    asking_price: float | None = None
    sale_price_override: float | None = None  # the dealer's expected sale price, before adjustments
    proxy_make: str | None = None  # with `proxy_model`, the substitute for a model that the market lacks
    proxy_model: str | None = None
    plate: str = ""
    condition: str = ""  # one of CONDITIONS, or ""; its amount is in `adjustments`
    preparation_cost_override: float | None = None  # overrides `terms.preparation_cost`
    vat_treatment_override: str | None = None  # overrides the default treatment of `terms`
    offer_override: float | None = None  # overrides the maximum offer; before adjustments
    reported_damage: str = ""  # the words that report a write-off or a non-runner; it then has no price
    is_marked_sound: bool = False  # the dealer has overruled `reported_damage`
    target_profit_override: float | None = None  # overrides `terms.target_profit`
    buyer_fee: BuyerFee | None = None  # set for an auction lot, whose offer is then a hammer price
    finance_settlement: float | None = None  # what the customer still owes on this vehicle
    replacement: ReplacementVehicle | None = None
    mot_record: MotRecord | None = None  # of `plate`
    mot_mismatch: str = ""  # the name of the vehicle in `mot_record`, if that is not `vehicle`
    assumed_fields: tuple[str, ...] = ()  # the attributes that a look-up estimated, until changed or confirmed

    @property
    def is_damaged(self) -> bool:
        """Return whether damage is reported and not overruled."""
        return bool(self.reported_damage) and not self.is_marked_sound

    @property
    def effective_terms(self) -> DealTerms:
        """Return `terms` with this vehicle's overrides and buyer's fee."""
        terms = replace(self.terms, buyer_fee=self.buyer_fee)
        if self.preparation_cost_override is not None:
            terms = replace(terms, preparation_cost=self.preparation_cost_override)
        if self.target_profit_override is not None:
            terms = replace(terms, target_profit=AmountRule.from_amount(self.target_profit_override))
        return terms

    @property
    def vat_treatment(self) -> str:
        """Return the VAT treatment that applies to this vehicle."""
        return self.terms.resolve_treatment(self.vat_treatment_override)

    @property
    def total_adjustment(self) -> int:
        """Return the sum of the adjustments."""
        return sum(adjustment.amount for adjustment in self.adjustments)

    @property
    def has_user_inputs(self) -> bool:
        """Return whether any input that applies only to this vehicle is set."""
        return self != self.reset_for_vehicle(self.vehicle)

    @property
    def vehicle_to_price(self) -> Vehicle:
        """Return `vehicle`, with the proxy make and model if they are set."""
        if self.proxy_model is None:
            return self.vehicle
        return self.vehicle | {MAKE: self.proxy_make, MODEL: self.proxy_model}

    def get_unadjusted_price(self, estimate: int | None) -> float | None:
        """Return the sale price override or else `estimate`: the retail price before adjustments."""
        return estimate if self.sale_price_override is None else self.sale_price_override

    def compute_target_profit(self, estimate: int | None) -> float:
        """Return the target profit on the price before adjustments, so that each moves the offer by its own amount."""
        return self.effective_terms.target_profit.compute_amount(self.get_unadjusted_price(estimate) or 0)

    def build_part_exchange(self, offer: int) -> PartExchange:
        """Return `offer` set against the finance settlement and the replacement vehicle."""
        allowance = round(self.terms.compute_gross_price(offer, self.vat_treatment))
        return PartExchange(allowance, round(self.finance_settlement or 0), self.replacement)

    def reset_for_vehicle(self, vehicle: Vehicle) -> Appraisal:
        """Return an appraisal of `vehicle` with only the valuation date, terms and assumptions of this one."""
        return Appraisal(
            vehicle, self.valuation_date, self.terms, assumed_fields=self.with_vehicle(vehicle).assumed_fields
        )

    def with_vehicle(self, vehicle: Vehicle) -> Appraisal:
        """Return a copy with `vehicle`. An attribute whose value changes is no longer assumed."""
        assumed_fields = tuple(name for name in self.assumed_fields if vehicle.get(name) == self.vehicle.get(name))
        return replace(self, vehicle=vehicle, assumed_fields=assumed_fields)

    def confirm_field(self, name: str) -> Appraisal:
        """Return a copy in which the attribute `name` is no longer assumed."""
        return replace(self, assumed_fields=tuple(other for other in self.assumed_fields if other != name))

    def is_same_vehicle(self, vehicle: Vehicle) -> bool:
        """Return whether `vehicle` corrects or completes this appraisal's vehicle, rather than being another one."""
        # A look-up has identified the vehicle, so a change to its specs or mileage is a correction.
        is_identified = self.mot_record is not None
        for name in (MAKE, MODEL, YEAR, *(() if is_identified else SPEC_COLUMNS)):
            if _are_both_set(self.vehicle.get(name), vehicle.get(name)) and self.vehicle[name] != vehicle[name]:
                return False
        if is_identified or MILEAGE in self.assumed_fields:
            return True
        old_mileage, new_mileage = self.vehicle.get(MILEAGE), vehicle.get(MILEAGE)
        if isinstance(old_mileage, int) and isinstance(new_mileage, int):
            return abs(old_mileage - new_mileage) <= _MAX_MILEAGE_CORRECTION
        # Clearing the mileage counts as a change of vehicle, because any value could be entered next.
        return old_mileage is None or old_mileage == new_mileage

    def with_adjustment(self, name: str, amount: float) -> Appraisal:
        """Return a copy with the adjustment appended. An exact duplicate, as from a double click, is ignored.

        Raise `LeafSimError` if `name` is blank, `amount` is out of range, or there are already MAX_ADJUSTMENTS.
        """
        name = " ".join(name.split())[:MAX_REASON_LENGTH]
        if not name or not 1 <= abs(amount) <= MAX_AMOUNT:
            raise LeafSimError("Give both a reason and an amount.", code=ErrorCode.INVALID_ADJUSTMENT)
        adjustment = Adjustment(name, round(amount))
        if adjustment in self.adjustments:
            return self
        if len(self.adjustments) >= MAX_ADJUSTMENTS:
            raise LeafSimError(
                f"A valuation holds {MAX_ADJUSTMENTS} adjustments. Remove or combine some.",
                code=ErrorCode.TOO_MANY_ADJUSTMENTS,
            )
        return replace(self, adjustments=(*self.adjustments, adjustment))

    def drop_adjustment(self, adjustment: Adjustment) -> Appraisal:
        """Return a copy without `adjustment`, and without the condition that it represents, if any."""
        condition = "" if adjustment.name == _CONDITION_ADJUSTMENT_NAMES.get(self.condition) else self.condition
        remaining = tuple(existing for existing in self.adjustments if existing != adjustment)
        return replace(self, adjustments=remaining, condition=condition)

    def with_condition(self, condition: str, amount: float = 0) -> Appraisal:
        """Return a copy whose condition and its adjustment are replaced. "" means not assessed."""
        remaining = tuple(
            existing for existing in self.adjustments if existing.name not in _CONDITION_ADJUSTMENT_NAMES.values()
        )
        updated = replace(self, adjustments=remaining, condition=condition)
        return updated.with_adjustment(_CONDITION_ADJUSTMENT_NAMES[condition], amount) if round(amount) else updated

    def with_plate(self, plate: str) -> Appraisal:
        """Return a copy with `plate` in upper case, truncated to MAX_PLATE_LENGTH, and no other plate's MOT record."""
        updated = replace(self, plate=" ".join(plate.upper().split())[:MAX_PLATE_LENGTH])
        is_same_plate = normalize_identifier(plate) == normalize_identifier(self.plate)
        return updated if is_same_plate else replace(updated, mot_record=None, mot_mismatch="")

    def with_offer(self, offer: float | None) -> Appraisal:
        """Return a copy whose offer is `offer`. It is stored net of adjustments, so later ones change it."""
        return replace(self, offer_override=None if offer is None else offer - self.total_adjustment)

    def with_sale_price(self, price: float | None) -> Appraisal:
        """Return a copy whose expected sale price is `price`, which includes the current adjustments.

        It is stored net of adjustments, so a later deduction always lowers the offer.
        """
        return replace(self, sale_price_override=None if price is None else price - self.total_adjustment)


def attach_mileage_unit(vehicle: Vehicle, unit: str) -> Vehicle:
    """Return `vehicle` with a numeric mileage as text with `unit`, which a market in another unit can convert."""
    if isinstance(vehicle.get(MILEAGE), int | float):
        return vehicle | {MILEAGE: f"{vehicle[MILEAGE]:.0f} {unit}"}
    return vehicle


def _are_both_set(first: object, second: object) -> bool:
    return first is not None and second is not None
