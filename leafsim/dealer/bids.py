"""The maximum bid for each lot of an auction or trade list."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leafsim.dealer import lot_parsing
from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import get_current_price_range
from leafsim.dealer.batch_pricing import CONFIDENCE, ESTIMATE, MAX_BID, NOTE, PricedInventory
from leafsim.dealer.offer import PLUS_VAT, TREATMENT_BY_STATUS, BuyerFee, DealTerms, OfferConstraint, compute_max_offer
from leafsim.dealer.turnover import Turnover
from leafsim.ingest import trade_columns
from leafsim.ingest.damage import is_grade_u
from leafsim.pricing import Refusal, RefusalReason
from leafsim.pricing.plate_years import check_plate_price
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_vehicle_name
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.schema import DERIVATIVE, MILEAGE, REGISTRATION
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.vat import VatStatus

# Columns of `BidList.lots`, in addition to those of `batch_pricing`.
LOT, VEHICLE, GRADE = "lot", "car", "grade"
PREPARATION_COST, VAT, GUIDE_PRICE, HEADROOM = "preparation", "vat", "guide", "room"
REMARKS, VAT_STATUS, DAMAGE = "remarks", "vat_status", "damage"  # DAMAGE holds the words that triggered a finding
IS_YEAR_ASSUMED, IS_YEAR_DOUBTFUL = "is_year_assumed", "is_year_doubtful"  # from a plate
CONSTRAINT, LIKELY_PROFIT, DAYS_TO_SELL = "constraint", "likely_profit", "days_to_sell"
IS_EXCLUDED = "is_excluded"  # the lot has no bid for a reason that its valuation would not know
CONSTRAINT_NOTES = {
    OfferConstraint.TARGET_PROFIT: "The bid makes your target profit.",
    OfferConstraint.BREAK_EVEN: "The bid breaks even at the bottom of the range.",
}

_MIN_DAYS_TO_SELL = 7  # a shorter median would dominate the ranking by profit per day
_MIN_GUIDE_PRICE_RATIO = 0.4  # of the estimate; a lower guide price suggests unreported damage


@dataclass(frozen=True)
class BuyingCosts:
    """The costs of buying one lot, in addition to its hammer price."""

    fee: float = 300.0  # the buyer's fee on each lot, with any VAT
    fee_percent: float = 0.0  # of the hammer price, in addition to `fee`
    transport: float = 150.0
    preparation_by_grade: tuple[float, ...] = (150.0, 300.0, 500.0, 850.0, 1400.0)  # best grade first

    @classmethod
    def from_flat_cost(cls, flat_cost: float) -> BuyingCosts:
        """Return costs of `flat_cost` per lot for every grade. The caller sets `DealTerms.preparation_cost` to 0."""
        return cls(
            fee=0,
            fee_percent=0,
            transport=flat_cost,
            preparation_by_grade=tuple(0 for _ in lot_parsing.CONDITION_GRADES),
        )

    @property
    def buyer_fee(self) -> BuyerFee:
        """Return the fixed and proportional parts of the buyer's fee."""
        return BuyerFee(self.fee, self.fee_percent)


def get_lot_numbers(inventory: PricedInventory, lot_columns: dict[str, str]) -> pd.Series:
    """Return each lot's number or, where it has none, its identifier."""
    lot_numbers = trade_columns.get_trade_column(inventory.imported, trade_columns.LOT, lot_columns)
    return lot_numbers.where(lot_numbers != "", inventory.imported.display_identifiers)


def match_lot_number(lot_numbers: pd.Series, query: str) -> pd.Series:
    """Return whether each of `lot_numbers` equals `query`, ignoring case, punctuation, "Lot" and leading zeros."""

    def normalize_lot_number(text: str) -> str:
        key = normalize_key(text).removeprefix("lot").removeprefix("no")
        return key.lstrip("0") or key

    query_key = normalize_lot_number(query)
    return (lot_numbers.map(normalize_lot_number) == query_key) & bool(query_key)


@dataclass(frozen=True)
class BidList:
    """A priced list of lots, with the terms and costs that determine their bids."""

    inventory: PricedInventory
    terms: DealTerms
    costs: BuyingCosts
    lot_columns: dict[str, str]  # the header chosen for each of `trade_columns.LOT_FIELDS`
    excluded_rows: frozenset[int] = frozenset()  # lots that the dealer marked as damaged
    turnover: Turnover | None = None  # of the dealer's own sales

    @cached_property
    def lots(self) -> pd.DataFrame:
        """Return one row per lot, in input order."""
        imported = self.inventory.imported
        grades = trade_columns.get_trade_column(imported, trade_columns.GRADE, self.lot_columns)
        guide_statuses = trade_columns.read_guide_statuses(imported, self.lot_columns)
        statuses = trade_columns.read_hammer_statuses(imported, guide_statuses)
        guide_prices = trade_columns.parse_guide_prices(
            imported, self.inventory.market.basis.currency, self.lot_columns
        )
        table = pd.DataFrame(map(self._build_lot_row, range(len(grades)), grades, statuses, guide_prices, strict=True))
        table = table.astype({ESTIMATE: float, MAX_BID: float})
        table[LOT] = get_lot_numbers(self.inventory, self.lot_columns)
        table[REMARKS] = trade_columns.read_remarks(imported)
        table[[REGISTRATION, DERIVATIVE]] = imported.metadata.reindex(columns=[REGISTRATION, DERIVATIVE])
        table[MILEAGE] = pd.to_numeric(table[MILEAGE], errors="coerce")
        # The guide is shown on the same VAT basis as the bid.
        needs_net_guide = (table[VAT] == PLUS_VAT) & (guide_statuses == VatStatus.INCLUSIVE)
        table[GUIDE_PRICE] = guide_prices.mask(needs_net_guide, (guide_prices / self.terms.vat_multiplier).round())
        table[HEADROOM] = table[MAX_BID] - table[GUIDE_PRICE]
        is_guide_implausible = table[GUIDE_PRICE] < table[ESTIMATE] * _MIN_GUIDE_PRICE_RATIO
        table.loc[is_guide_implausible, NOTE] = "The guide price is far below retail. Check for damage. " + table[NOTE]
        likely_prices = table[GUIDE_PRICE].mask(is_guide_implausible).fillna(table[MAX_BID])
        table[LIKELY_PROFIT] = [
            self.terms_with_fee.build_deal(estimate, price, preparation + self.costs.transport, treatment).profit
            for estimate, price, preparation, treatment in zip(
                table[ESTIMATE], likely_prices, table[PREPARATION_COST], table[VAT], strict=True
            )
        ]
        table[LIKELY_PROFIT] = table[LIKELY_PROFIT].where(table[MAX_BID].notna()).round()
        vehicles = [result.entered for result in self.inventory.results]
        table[DAYS_TO_SELL] = self.turnover.compute_model_days(vehicles) if self.turnover else np.nan
        return table

    @cached_property
    def terms_with_fee(self) -> DealTerms:
        """Return `terms` with the buyer's fee."""
        return replace(self.terms, buyer_fee=self.costs.buyer_fee)

    @cached_property
    def ranked_lots(self) -> pd.DataFrame:
        """Return `lots` by descending likely profit, per day to sell if the dealer's sales give any lot's days.

        The groups are, in order: guide price within the bid, no guide price, guide price above the bid, and no bid.
        """
        lots = self.lots
        scores = lots[LIKELY_PROFIT]
        if self.turnover and lots[DAYS_TO_SELL].notna().any():
            # The overall median is NaN until half of all vehicles have sold.
            days = lots[DAYS_TO_SELL].fillna(self.turnover.median_days).fillna(lots[DAYS_TO_SELL].max())
            scores = scores.mask(scores > 0, scores / days.clip(lower=_MIN_DAYS_TO_SELL))
        sort_keys = pd.DataFrame(
            {
                "has_bid": lots[MAX_BID].notna(),
                "has_headroom": lots[HEADROOM] >= 0,
                "lacks_guide": lots[GUIDE_PRICE].isna(),
                "score": scores,
            }
        )
        return lots.loc[sort_keys.sort_values(list(sort_keys), ascending=False, kind="stable").index]

    @property
    def inventory_with_bids(self) -> PricedInventory:
        """Return `inventory` with the bid columns, for export."""
        return replace(self.inventory, bids=self.lots[[MAX_BID, NOTE]])

    def build_appraisal(self, row: int) -> Appraisal:
        """Return an appraisal of the lot in `row`, whose maximum offer is the lot's maximum bid."""
        lot = self.lots.loc[row]
        plate = lot[REGISTRATION] if pd.notna(lot[REGISTRATION]) else ""
        costs = float(lot[PREPARATION_COST] + self.costs.transport)
        appraisal = self.inventory.build_appraisal(row)
        # A price that contradicts the plate's year is kept, so that the appraisal questions the year too.
        lot_price = float(lot[GUIDE_PRICE]) if pd.notna(lot[GUIDE_PRICE]) else appraisal.asking_price
        return replace(
            appraisal,
            asking_price=lot_price if lot[IS_YEAR_DOUBTFUL] else None,
            plate=plate,
            preparation_cost_override=costs,
            vat_treatment_override=lot[VAT],
            terms=self.terms,
            buyer_fee=self.costs.buyer_fee,
        )

    def format_cost_assumptions(self, basis: PriceBasis) -> str:
        """Return sentences that list the costs, profit and VAT that each bid allows for."""
        costs, terms, format_money = self.costs, self.terms, basis.format_money
        vat = f"VAT at {terms.vat_rate:g}%" if terms.margin_scheme else "no VAT"
        transport = format_money(costs.transport)
        rule = (
            f"It makes a profit of {terms.target_profit.format_description(basis)}, "
            "and is lower where that would risk a loss at the bottom of the likely range."
        )
        if not terms.preparation_cost and costs == BuyingCosts.from_flat_cost(costs.transport):
            return f"Each bid allows for {transport} of costs and {vat}. {rule}"
        fee = format_money(costs.fee) + (f" and {costs.fee_percent:g}%" if costs.fee_percent else "")
        return (
            f"Each bid allows for a fee of {fee}, {transport} transport, preparation by grade "
            f"({format_money(terms.preparation_cost)} with no grade) and {vat}. {rule}"
        )

    def _build_lot_row(self, row: int, grade_text: str, vat_status: VatStatus, guide_price: float) -> dict[str, Any]:
        """Return the values of one lot's row, including its maximum bid and notes."""
        listed_result = self.inventory.results[row]
        result = check_plate_price(listed_result, guide_price)
        notes = [self.inventory.describe_row(row) if result is listed_result else result.note]
        grade = lot_parsing.parse_condition_grade(grade_text, self.inventory.market.basis.currency)
        preparation = self.costs.preparation_by_grade[grade - 1] if grade else self.terms.preparation_cost
        if grade_text and not grade:
            notes.insert(0, "Its grade is not one of 1 to 5, so the bid allows for your usual preparation.")

        # A plus-VAT bid is the lower one, so it is safe whichever status is true.
        is_vat_unknown = vat_status is VatStatus.UNKNOWN
        treatment = self.terms.resolve_treatment(PLUS_VAT if is_vat_unknown else TREATMENT_BY_STATUS.get(vat_status))
        price_range = get_current_price_range(result)
        is_excluded = isinstance(result, Refusal) and (
            result is not listed_result or result.reason_code is RefusalReason.EXCLUDED
        )
        if self.inventory.is_damaged(row):
            is_excluded = False  # its appraisal records the damage, so its valuation is refused too
        if row in self.excluded_rows:
            price_range, is_excluded = None, True
            notes.insert(0, "You marked it as damaged.")
        elif price_range and is_grade_u(grade_text) and row not in self.inventory.sound_rows:
            # The import did not detect it, as the grade column was mapped manually.
            price_range, is_excluded = None, True
            notes.insert(0, "Grade U gets no bid.")
        terms = replace(self.terms_with_fee, preparation_cost=preparation + self.costs.transport)
        bid = compute_max_offer(price_range.price, price_range.low, terms, treatment) if price_range else None
        if bid:
            notes.insert(0, CONSTRAINT_NOTES[bid.constraint])
        if price_range and not bid:
            notes.insert(0, "No bid would make your profit and break even at the bottom of the range.")
        elif bid and is_vat_unknown:
            notes.insert(0, "Its VAT status was not understood, so the bid allows for VAT on top. Ask the seller.")
        elif bid and treatment == PLUS_VAT:
            notes.insert(0, "The bid is before VAT.")
        return {
            VEHICLE: format_vehicle_name(result.entered),
            MILEAGE: result.entered.get(MILEAGE),
            GRADE: grade_text,
            ESTIMATE: result.estimate,
            CONFIDENCE: result.confidence if result.estimate else "No price",
            PREPARATION_COST: preparation,
            VAT: treatment,
            VAT_STATUS: vat_status,
            DAMAGE: self.inventory.imported.damage[row].trigger,
            IS_YEAR_ASSUMED: PLATE_AGE in result.entered,
            IS_YEAR_DOUBTFUL: result.reason_code is RefusalReason.DOUBTFUL_PLATE_YEAR,
            MAX_BID: bid.amount if bid else None,
            CONSTRAINT: bid.constraint if bid else None,
            IS_EXCLUDED: is_excluded,
            NOTE: " ".join(notes).strip(),
        }
