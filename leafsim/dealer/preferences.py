"""The per-user defaults that persist between sessions."""

from dataclasses import dataclass, field

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal import CONDITIONS
from leafsim.dealer.bids import BuyingCosts
from leafsim.dealer.offer import DEFAULT_TARGET_PROFIT, DealTerms
from leafsim.mot.analysis import DefectCategory

_DEFAULT_CONDITION_ADJUSTMENTS = (
    AmountRule.from_amount(0),
    AmountRule.from_amount(-250, percent=-2),
    AmountRule.from_amount(-750, percent=-6),
)


@dataclass(frozen=True)
class Preferences:
    """A user's default deal terms, condition adjustments and buying costs."""

    preparation_cost: float = DealTerms.preparation_cost
    target_profit: AmountRule = DEFAULT_TARGET_PROFIT
    margin_scheme: bool | None = None  # None means True for GBP and False otherwise
    vat_rate: float = DealTerms.vat_rate
    dealership_name: str = ""
    offer_validity_days: int = 7
    condition_adjustments: tuple[AmountRule, ...] = _DEFAULT_CONDITION_ADJUSTMENTS  # in the order of CONDITIONS
    buying_costs: BuyingCosts = field(default_factory=BuyingCosts)
    # In the order of DefectCategory. The defaults are starting points, not measured repair costs.
    advisory_deductions: tuple[float, ...] = (100.0, 150.0, 200.0, 50.0, 100.0, 250.0, 250.0, 50.0)

    def build_deal_terms(self, currency: str) -> DealTerms:
        """Return the deal terms for a market in `currency`."""
        margin_scheme = currency == "GBP" if self.margin_scheme is None else self.margin_scheme
        return DealTerms(self.preparation_cost, self.target_profit, margin_scheme, self.vat_rate)

    def get_condition_rule(self, condition: str) -> AmountRule:
        """Return the rule for the adjustment of `condition`, which is one of CONDITIONS."""
        return self.condition_adjustments[CONDITIONS.index(condition)]

    def get_advisory_deduction(self, category: DefectCategory) -> float:
        """Return the amount to deduct for one MOT defect in `category`."""
        return abs(self.advisory_deductions[list(DefectCategory).index(category)])
