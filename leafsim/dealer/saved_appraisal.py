"""The stored form of an appraisal: its inputs, and its results on the day it was saved."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

from leafsim.dealer.appraisal import Appraisal, attach_mileage_unit
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import Vehicle

OPEN, BOUGHT, LOST = APPRAISAL_STATUSES = ("Open", "Bought", "Lost")
REPLACED = "Replaced"  # set automatically, when a later offer for the same vehicle is saved


@dataclass(frozen=True)
class SavedAppraisal:
    """A saved appraisal, readable without its market. Dates are ISO strings."""

    saved_on: str
    author_email: str  # "" when there is no sign-in
    title: str
    appraisal: Appraisal
    market_name: str
    currency: str
    unit: str
    priced_on: str | None
    estimate: int | None  # None if the appraisal rests only on the dealer's overrides
    low: int | None
    high: int | None
    confidence: str
    offer: int | None
    expires_on: str
    status: str = OPEN
    price_paid: float | None = None
    decided_on: str | None = None
    id: int | None = None  # assigned by the database
    version: str = ""  # changes on each write, for optimistic locking

    @classmethod
    def from_result(cls, appraisal_result: AppraisalResult, author_email: str, offer_validity_days: int) -> Self:
        """Return the record to save today. Raise `LeafSimError` if there is neither an estimate nor an offer."""
        result, basis = appraisal_result.result, appraisal_result.market.basis
        if result.estimate is None and appraisal_result.offer is None:
            raise LeafSimError(
                "There is nothing to save yet. Type what you expect the car to sell for.",
                code=ErrorCode.NOTHING_TO_SAVE,
            )
        valuation_date = None if result.estimate is None else appraisal_result.valuation.on
        return cls(
            saved_on=date.today().isoformat(),
            author_email=author_email,
            title=appraisal_result.title,
            appraisal=appraisal_result.appraisal,
            market_name=appraisal_result.market.name,
            currency=basis.currency,
            unit=basis.unit,
            priced_on=valuation_date.isoformat() if valuation_date else None,
            estimate=result.estimate,
            low=result.low,
            high=result.high,
            confidence=result.confidence,
            offer=appraisal_result.offer,
            expires_on=compute_expiry_date(offer_validity_days).isoformat(),
        )

    @property
    def basis(self) -> PriceBasis:
        """Return a basis with the saved currency and unit, for formatting."""
        return PriceBasis(self.currency, self.unit)

    @property
    def adjusted_price(self) -> int | None:
        """Return the saved estimate plus adjustments, or None without an estimate."""
        return None if self.estimate is None else self.estimate + self.appraisal.total_adjustment

    @property
    def vehicle(self) -> Vehicle:
        """Return the vehicle with its mileage unit attached."""
        return attach_mileage_unit(self.appraisal.vehicle, self.unit)

    @property
    def current_appraisal(self) -> Appraisal:
        """Return the appraisal for revaluation today. An offer override from an earlier day is cleared."""
        appraisal = replace(self.appraisal, vehicle=self.vehicle, valuation_date=None)
        if self.saved_on == date.today().isoformat():
            return appraisal
        return replace(appraisal, offer_override=None)

    @property
    def effective_status(self) -> str:
        """Return `status`, or "Expired" for an open offer past its expiry date."""
        has_expired = self.status == OPEN and self.expires_on < date.today().isoformat()
        return "Expired" if has_expired else self.status


def compute_expiry_date(validity_days: int) -> date:
    """Return the last valid day of an offer that is made today."""
    return date.today() + timedelta(validity_days)
