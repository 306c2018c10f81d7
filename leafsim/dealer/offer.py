"""Deal arithmetic: VAT, profit, the maximum offer and the break-even price."""

from dataclasses import dataclass
from enum import Enum, auto
from math import floor

from leafsim.dealer.amount_rule import AmountRule
from leafsim.vehicles.vat import STANDARD_VAT_RATE, VatStatus, compute_vat_factor

# The VAT treatments of one vehicle.
MARGIN_SCHEME = "margin"  # bought with no VAT shown, so it is due on the margin alone
VAT_QUALIFYING = "qualifying"  # bought on a VAT invoice: due on the whole sale, and reclaimed on the purchase
PLUS_VAT = "plus VAT"  # the same, with the purchase price quoted before VAT, as is usual for vans
NO_VAT = "none"  # the dealer is not registered
VAT_TREATMENT_LABELS = {
    MARGIN_SCHEME: "Margin scheme",
    VAT_QUALIFYING: "VAT-qualifying, offer includes VAT",
    PLUS_VAT: "VAT-qualifying, offer plus VAT (vans)",
    NO_VAT: "No VAT: not registered",
}
_UNREGISTERED_TREATMENT_LABELS = {NO_VAT: "No VAT on top of the offer", PLUS_VAT: "Seller adds VAT to the offer"}
# The treatment that a parsed status implies. For any other status the dealer's default applies.
TREATMENT_BY_STATUS = {
    VatStatus.MARGIN: MARGIN_SCHEME,
    VatStatus.QUALIFYING: VAT_QUALIFYING,
    VatStatus.INCLUSIVE: VAT_QUALIFYING,
    VatStatus.EXCLUSIVE: PLUS_VAT,
}

_FLOAT_TOLERANCE_DECIMALS = 6  # so that 10319.9999999 is floored to 10320

# With the default preparation and VAT, this approximates the gap between retail and trade guide values.
DEFAULT_TARGET_PROFIT = AmountRule.from_amount(1000, percent=8)
_NEGOTIATION_FRACTION = 0.04  # of the maximum offer, by which the opening offer is lower
_OPENING_OFFER_STEP = 50


class OfferConstraint(Enum):
    """The constraint that determines a maximum offer."""

    TARGET_PROFIT = auto()  # at the expected sale price
    BREAK_EVEN = auto()  # at the lower bound of the range


@dataclass(frozen=True)
class BuyerFee:
    """An auction's charge to the buyer. HMRC counts it as part of the purchase price."""

    amount: float = 0.0  # with any VAT
    percent: float = 0.0  # of the hammer price, in addition to `amount`


@dataclass(frozen=True)
class DealTerms:
    """A dealer's default costs, target profit and VAT settings."""

    preparation_cost: float = 400.0
    target_profit: AmountRule = DEFAULT_TARGET_PROFIT
    margin_scheme: bool = False  # whether the dealer is registered for VAT
    vat_rate: float = STANDARD_VAT_RATE  # in percent
    buyer_fee: BuyerFee | None = None  # set for an auction lot, whose purchase price is then the hammer price

    @property
    def vat_multiplier(self) -> float:
        """Return the multiplier from a price before VAT to the total."""
        return compute_vat_factor(self.vat_rate)

    def resolve_treatment(self, treatment: str | None) -> str:
        """Return the VAT treatment that applies to this dealer for a vehicle recorded with `treatment`, or with none.

        A dealer who is not registered owes no VAT on any sale, but still pays it on top of a plus-VAT purchase.
        """
        if self.margin_scheme or treatment == PLUS_VAT:
            return treatment or MARGIN_SCHEME
        return NO_VAT

    def list_treatments(self) -> dict[str, str]:
        """Return the label of each VAT treatment that can apply to this dealer."""
        if not self.margin_scheme:
            return _UNREGISTERED_TREATMENT_LABELS
        return {treatment: label for treatment, label in VAT_TREATMENT_LABELS.items() if treatment != NO_VAT}

    def build_deal(self, sale_price: float, purchase_price: float, costs: float, treatment: str | None) -> Deal:
        """Return the deal on these terms. `sale_price` includes VAT; a PLUS_VAT `purchase_price` excludes it."""
        treatment = self.resolve_treatment(treatment)
        fee = self.compute_fee(purchase_price, treatment)
        return Deal(sale_price, purchase_price, costs, self.vat_rate, treatment, self.margin_scheme, fee)

    def compute_fee(self, hammer_price: float, treatment: str) -> float:
        """Return the buyer's fee on the VAT basis of `hammer_price`, or 0 outside an auction."""
        if self.buyer_fee is None:
            return 0
        fixed_fee = self.buyer_fee.amount / (self.vat_multiplier if treatment == PLUS_VAT else 1)
        return fixed_fee + hammer_price * self.buyer_fee.percent / 100

    def compute_gross_price(self, purchase_price: float, treatment: str) -> float:
        """Return `purchase_price` including any VAT that the seller adds."""
        return purchase_price * self.vat_multiplier if treatment == PLUS_VAT else purchase_price


@dataclass(frozen=True)
class Deal:
    """The purchase and resale of one vehicle."""

    sale_price: float  # the buyer's total, including VAT
    purchase_price: float
    costs: float
    vat_rate: float = 0  # in percent
    vat_treatment: str = MARGIN_SCHEME
    is_vat_registered: bool = True
    fee: float = 0  # the buyer's fee, on the VAT basis of `purchase_price`

    @property
    def vat_amount(self) -> float:
        """Return the net VAT that the dealer bears. `costs` do not reduce it."""
        total_price = self.purchase_price + self.fee
        if self.vat_treatment == PLUS_VAT and not self.is_vat_registered:
            return total_price * self.vat_rate / 100  # paid to the seller, and never reclaimed
        taxable_by_treatment = {
            MARGIN_SCHEME: max(self.sale_price - total_price, 0),  # a loss incurs no VAT and no refund
            VAT_QUALIFYING: self.sale_price - total_price,
            PLUS_VAT: self.sale_price,
            NO_VAT: 0,
        }
        return taxable_by_treatment[self.vat_treatment] * self.vat_rate / (100 + self.vat_rate)

    @property
    def profit(self) -> float:
        """Return the sale price less the purchase price, fee, costs and VAT."""
        return self.sale_price - self.purchase_price - self.fee - self.costs - self.vat_amount

    def build_line_items(self) -> dict[str, int]:
        """Return the signed whole amounts, by label, that lead from the sale price to the offer.

        The profit line absorbs the rounding error, so the amounts sum exactly to the rounded purchase price.
        """
        line_items = {"Retail price": round(self.sale_price), "Preparation": -round(self.costs)}
        if self.fee:
            line_items["Buyer's fee"] = -round(self.fee)
        vat_label = f"VAT at {self.vat_rate:g}%"
        if self.vat_treatment == MARGIN_SCHEME:
            line_items[f"{vat_label} on the margin"] = -round(self.vat_amount)
        elif self.vat_treatment == PLUS_VAT and not self.is_vat_registered:
            line_items[f"{vat_label} paid to the seller"] = -round(self.vat_amount)
        elif self.vat_treatment in (VAT_QUALIFYING, PLUS_VAT):
            output_vat = round(self.sale_price * self.vat_rate / (100 + self.vat_rate))
            line_items[f"{vat_label} in the retail price"] = -output_vat
            if self.vat_treatment == VAT_QUALIFYING:
                line_items["VAT reclaimed on the purchase"] = output_vat - round(self.vat_amount)
        line_items["Your profit"] = round(self.purchase_price) - sum(line_items.values())
        return line_items


@dataclass(frozen=True)
class MaxOffer:
    """The deal at the most to pay, and the constraint that determined it."""

    deal: Deal  # with a sale at the expected price
    constraint: OfferConstraint
    target_profit_price: int  # the most to pay under OfferConstraint.TARGET_PROFIT alone

    @property
    def amount(self) -> int:
        """Return the most to pay."""
        return round(self.deal.purchase_price)

    @property
    def opening_amount(self) -> int:
        """Return a round figure below `amount`, which leaves room to negotiate."""
        opening = self.amount * (1 - _NEGOTIATION_FRACTION)
        return round_down_amount(opening / _OPENING_OFFER_STEP) * _OPENING_OFFER_STEP or round_down_amount(opening)


def compute_max_offer(
    sale_price: float, low_price: float | None, terms: DealTerms, treatment: str | None = None
) -> MaxOffer | None:
    """Return the highest whole offer that makes the target profit at `sale_price` and no loss at `low_price`.

    `low_price` is the lower bound of the range, or None if there is no range. Return None if no positive offer meets
    both constraints.
    """
    treatment = terms.resolve_treatment(treatment)
    target_profit = terms.target_profit.compute_amount(sale_price)
    prices = {OfferConstraint.TARGET_PROFIT: _solve_purchase_price(sale_price, target_profit, terms, treatment)}
    if low_price is not None:
        prices[OfferConstraint.BREAK_EVEN] = _solve_purchase_price(low_price, 0, terms, treatment)
    constraint = min(prices, key=prices.__getitem__)
    if prices[constraint] <= 0:
        return None
    deal = terms.build_deal(sale_price, prices[constraint], terms.preparation_cost, treatment)
    return MaxOffer(deal, constraint, prices[OfferConstraint.TARGET_PROFIT])


def _solve_purchase_price(sale_price: float, profit: float, terms: DealTerms, treatment: str) -> int:
    """Return the highest whole purchase price that leaves `profit` after the fee, costs and VAT. It may be negative."""
    required_margin = terms.preparation_cost + profit
    if treatment == NO_VAT:
        total_price = sale_price - required_margin
    elif not terms.margin_scheme:
        total_price = (sale_price - required_margin) / terms.vat_multiplier
    elif treatment == PLUS_VAT:
        total_price = sale_price / terms.vat_multiplier - required_margin
    else:
        total_price = sale_price - required_margin * terms.vat_multiplier
    fee_percent = terms.buyer_fee.percent if terms.buyer_fee else 0
    return round_down_amount((total_price - terms.compute_fee(0, treatment)) / (1 + fee_percent / 100))


def compute_break_even(purchase_price: float, costs: float, terms: DealTerms, treatment: str | None) -> float:
    """Return the buyer's total at which the deal makes no profit and no loss."""
    treatment = terms.resolve_treatment(treatment)
    gross_purchase = terms.compute_gross_price(purchase_price, treatment)
    owes_vat = terms.margin_scheme and treatment != NO_VAT
    # The margin that covers `costs` is itself subject to VAT.
    return gross_purchase + costs * (terms.vat_multiplier if owes_vat else 1)


def round_down_amount(amount: float) -> int:
    """Return the floor of `amount`, ignoring floating-point error."""
    return floor(round(amount, _FLOAT_TOLERANCE_DECIMALS))
