"""The inventory review: a table of the vehicles in stock, each with its retail price, margin and status."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leafsim.dealer.appraisal import Appraisal, attach_mileage_unit
from leafsim.dealer.appraisal_result import PriceRange, get_current_price_range
from leafsim.dealer.batch_pricing import (
    CONFIDENCE,
    DAYS_IN_STOCK,
    ESTIMATE,
    NOTE,
    format_result_note,
    is_implausible_asking_price,
)
from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.stock_status import AgeingRule, StockEvidence, StockStatus, assess_stock_item
from leafsim.markets import Market
from leafsim.pricing import Estimate, Refusal
from leafsim.pricing.adverts.price_position import compute_price_position
from leafsim.pricing.uncertainty.confidence import LOW
from leafsim.vehicles.formatting import format_vehicle_name
from leafsim.vehicles.schema import DERIVATIVE, MILEAGE, PURCHASE_PRICE, REGISTRATION, STOCK_NUMBER, TRIM

# Columns of `InventoryReview.table`, in addition to those of `batch_pricing`.
VEHICLE, ASKING_PRICE, PRICE_TO_MARKET = "car", "asking", "share of market"
PRICE_GAP, OVERPRICED_AMOUNT, UNDERPRICED_AMOUNT = "gap", "over", "under"
PRICE_POSITION = "price position"  # display text, as in "4th cheapest of 12"
COST, MARGIN, STATUS, SUGGESTED_PRICE, REASON = "cost", "margin", "status", "suggested", "reason"

_BEFORE_VAT_NOTE = "Its asking, retail and suggested prices are before VAT."
_PRIORITY_DOUBLING_DAYS = 60  # at this stock age, a price change has twice the weight in the sort order
_LONG_OVERDUE_FACTOR = 2  # multiplies the days of the rule's last step
_STOCK_AGE_BANDS = {"Up to 30 days": 30, "31 to 60": 60, "61 to 90": 90, "91 to 180": 180, "Over 180": np.inf}


def price_inventory_items(market: Market, items: list[InventoryItem]) -> list[Estimate | Refusal]:
    """Return today's estimate or refusal for each of `items`."""
    return market.estimate_all([attach_mileage_unit(item.vehicle, item.unit) for item in items])


@dataclass(frozen=True)
class InventoryReview:
    """The items in stock, with their estimates and the dealer's terms and ageing rule."""

    market: Market
    items: list[InventoryItem]
    results: list[Estimate | Refusal]
    terms: DealTerms
    ageing_rule: AgeingRule
    possible_duplicates: list[tuple[InventoryItem, InventoryItem]]  # (earlier, later); either may have left stock

    def build_appraisal(self, row: int) -> Appraisal:
        """Return an appraisal of `items[row]`. Its asking price includes VAT, and is None if implausible."""
        item, result = self.items[row], self.results[row]
        gross_price = item.asking_price and item.asking_price * item.get_vat_factor(self.terms)
        asking_price = None if is_implausible_asking_price(gross_price, result.estimate) else gross_price
        return Appraisal(
            result.entered,
            asking_price=asking_price,
            plate=item.registration or "",
            vat_treatment_override=item.vat,
            reported_damage=(item.damage_text or "write-off or non-runner") if item.is_damaged else "",
        )

    def describe_status(self, row: int) -> str:
        """Return the status of `items[row]` with its reason and note, for display beside its valuation."""
        status, reason = self.table.loc[row, [STATUS, REASON]]
        return f"My stock: {status}{'' if status.endswith('?') else '.'} {reason} {self.items[row].note}".strip()

    @cached_property
    def table(self) -> pd.DataFrame:
        """Return one row per item, indexed by position in `items` and sorted by priority.

        Implausible prices come first, then missing prices, cuts from above the range and the other suggestions, each
        with long overdue items and the largest age-weighted changes first. Fair prices come last.
        """
        table = pd.DataFrame(map(self._build_row, self.items, self.results, strict=True))
        numeric_columns = [
            MILEAGE,
            ESTIMATE,
            ASKING_PRICE,
            PRICE_TO_MARKET,
            PRICE_GAP,
            PURCHASE_PRICE,
            COST,
            MARGIN,
            SUGGESTED_PRICE,
        ]
        table[numeric_columns] = table[numeric_columns].apply(pd.to_numeric, errors="coerce").astype(float)
        table[OVERPRICED_AMOUNT] = table[PRICE_GAP].where(table[STATUS] == StockStatus.REDUCE, 0)
        table[UNDERPRICED_AMOUNT] = table[PRICE_GAP].abs().where(table[STATUS] == StockStatus.RAISE, 0)

        price_change = (table[ASKING_PRICE] - table[SUGGESTED_PRICE]).abs().fillna(0)
        long_overdue_days = _LONG_OVERDUE_FACTOR * self.ageing_rule.steps[-1].days
        sort_keys = pd.DataFrame(
            {
                "is_implausible": table[STATUS] == StockStatus.CHECK_PRICE,
                "is_unpriced": table[STATUS] == StockStatus.SET_PRICE,
                "has_suggestion": table[SUGGESTED_PRICE].notna(),
                "is_above_range": table[STATUS] == StockStatus.REDUCE,
                "is_not_fair": table[STATUS] != StockStatus.FAIR,
                "long_overdue_days": table[DAYS_IN_STOCK].where(table[DAYS_IN_STOCK] >= long_overdue_days, 0),
                "weighted_price_change": price_change * (1 + table[DAYS_IN_STOCK] / _PRIORITY_DOUBLING_DAYS),
                "days": table[DAYS_IN_STOCK],
            }
        )
        return table.loc[sort_keys.sort_values(list(sort_keys), ascending=False, kind="stable").index]

    @property
    def action_rows(self) -> pd.DataFrame:
        """Return the rows of `table` that need a new price."""
        lacks_valid_price = self.table[STATUS].isin([StockStatus.CHECK_PRICE, StockStatus.SET_PRICE])
        return self.table[lacks_valid_price | self.table[SUGGESTED_PRICE].notna()]

    @cached_property
    def capital_by_age_band(self) -> pd.DataFrame:
        """Return, per stock age band, the item count, the total known cost and the total estimate of the rest."""
        review = self.table
        band = pd.cut(review[DAYS_IN_STOCK], [-1, *_STOCK_AGE_BANDS.values()], labels=list(_STOCK_AGE_BANDS))
        amounts = pd.DataFrame({VEHICLE: 1, COST: review[COST], ESTIMATE: review[ESTIMATE].where(review[COST].isna())})
        return amounts.groupby(band, observed=False).sum()

    @cached_property
    def _possible_match_ids(self) -> set[int | None]:
        return {earlier.id for earlier, _ in self.possible_duplicates}

    def _build_row(self, item: InventoryItem, result: Estimate | Refusal) -> dict[str, Any]:
        """Return the values of one item's row of `table`."""
        price_range = self._get_price_range(item, result)
        vat_factor = item.get_vat_factor(self.terms)
        estimate = result.estimate and round(result.estimate / vat_factor)
        vat_note = _BEFORE_VAT_NOTE if vat_factor != 1 else ""
        is_implausible = is_implausible_asking_price(item.asking_price, estimate)
        asking_price = None if is_implausible else item.asking_price
        days_in_stock = item.days_in_stock
        assessment = assess_stock_item(
            StockEvidence(
                item,
                days_in_stock,
                price_range,
                _describe_uncertainty(item, result),
                item.compute_break_even_price(self.terms),
                item.possible_match_id in self._possible_match_ids or item.id in self._possible_match_ids,
                self.ageing_rule,
                self.market.basis,
            )
        )
        row: dict[str, Any] = {
            REGISTRATION: item.registration,
            STOCK_NUMBER: item.stock_number or (None if item.registration else item.vin),
            VEHICLE: format_vehicle_name(result.entered),
            DERIVATIVE: item.derivative,
            MILEAGE: result.entered.get(MILEAGE),
            DAYS_IN_STOCK: days_in_stock,
            ASKING_PRICE: item.asking_price,
            ESTIMATE: estimate,
            PRICE_TO_MARKET: None,
            PRICE_GAP: None,
            PRICE_POSITION: "",
            CONFIDENCE: "" if estimate is None else result.confidence,
            PURCHASE_PRICE: item.purchase_price,
            COST: item.total_cost,
            MARGIN: item.compute_margin(asking_price, self.terms),
            STATUS: assessment.status.value,
            SUGGESTED_PRICE: assessment.suggested_price,
            REASON: assessment.reason and f"{assessment.reason} {vat_note}".strip(),
            NOTE: format_result_note(result, f"{item.note} {vat_note}".strip(), is_implausible, has_asking_price=True),
        }
        if isinstance(result, Estimate) and asking_price:
            row[PRICE_POSITION] = str(compute_price_position(asking_price * vat_factor, result.competing_prices) or "")
        if price_range and asking_price:
            row |= {
                PRICE_TO_MARKET: asking_price / price_range.price,
                PRICE_GAP: asking_price - price_range.price,
            }
        return row

    def _get_price_range(self, item: InventoryItem, result: Estimate | Refusal) -> PriceRange | None:
        """Return the market's range on the VAT basis of the item's asking price, or None if there is none."""
        price_range = get_current_price_range(result)
        vat_factor = item.get_vat_factor(self.terms)
        return price_range and PriceRange(
            **{name: round(amount / vat_factor) for name, amount in vars(price_range).items()}
        )


def _describe_uncertainty(item: InventoryItem, result: Estimate | Refusal) -> str:
    """Return why `result` cannot support a change of price, or "" if it can."""
    if isinstance(result, Refusal):
        return ""
    if (item.derivative or item.vehicle.get(TRIM)) and not result.car.get(TRIM):
        return "The retail price ignores this car's trim, so no new price is suggested."
    if result.confidence == LOW:
        return "The retail price has low confidence, so no new price is suggested."
    return ""
