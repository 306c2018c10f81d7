"""Train price models, and compute a vehicle's price, interval, confidence level, comparables and explanation."""

from leafsim.pricing.pricer import Pricer
from leafsim.pricing.valuation import Comparable, ConfidenceReason, Estimate, Refusal, RefusalReason, Valuation

__all__ = ["Comparable", "ConfidenceReason", "Estimate", "Pricer", "Refusal", "RefusalReason", "Valuation"]
