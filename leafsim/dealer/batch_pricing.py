"""Batch pricing of an uploaded vehicle list, and example lists. The input cells are never modified."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import get_current_price_range
from leafsim.dealer.lot_parsing import CONDITION_GRADES
from leafsim.dealer.synthetic_inventory import StockProfile, generate_stock, perturb_mileages
from leafsim.guide import UkGuide
from leafsim.ingest import ImportOptions, RawTable, trade_columns
from leafsim.ingest.inventory import InventoryImport, read_inventory
from leafsim.ingest.mapping.synonyms import ASKING_PRICE, IDENTIFIER
from leafsim.ingest.vat import add_vat
from leafsim.markets import Market
from leafsim.markets.price_outliers import OUTLIER_PRICE_RATIO
from leafsim.pricing import Estimate, Refusal
from leafsim.pricing.plate_years import check_plate_price
from leafsim.pricing.uncertainty.confidence import LOW as LOW_CONFIDENCE
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.damage import DamageStatus, overrule_damage
from leafsim.vehicles.formatting import format_long_date
from leafsim.vehicles.schema import (
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    PURCHASE_PRICE,
    STOCK_DATE,
    YEAR,
    select_present_columns,
)
from leafsim.vehicles.vat import STANDARD_VAT_RATE, VatStatus

# The output columns that are appended to the input columns.
ESTIMATE, LOW, HIGH, CONFIDENCE, SIMILARITY = "estimate", "low", "high", "confidence", "similarity"
NOTE, VERDICT, DAYS_IN_STOCK = "note", "verdict", "days_in_stock"
TRADE_PRICE, MAX_BID = "trade", "max_bid"

_EXAMPLE_PROFILE = StockProfile(
    log_markup_mean=0.02, log_markup_std=0.14, days_in_stock_range=(2, 120), cost_ratio_range=(0.76, 0.94)
)

EXTRA_CELLS_NOTE = "This row has more cells than the header. Check for a stray separator."
_IMPLAUSIBLE_PRICE_NOTE = "The asking price looks like a misprint, so it was not judged."
UNKNOWN_VAT_NOTE = "Its VAT status was not understood, so the price is taken to include any VAT."
_OUTDATED_MARKET_NOTE = "So the asking price was not judged."


@dataclass(frozen=True)
class PricedInventory:
    """An imported vehicle list with one estimate or refusal per row."""

    market: Market
    imported: InventoryImport
    estimates: list[Estimate | Refusal]  # before damage verdicts are applied
    valuation_date: str | None
    bids: pd.DataFrame | None = None  # MAX_BID, and a NOTE that includes the notes on the bid
    vat_rate: float = STANDARD_VAT_RATE  # in percent
    sound_rows: frozenset[int] = frozenset()  # the rows whose reported damage the dealer has overruled
    # By row, from an MOT check: its warnings and assumptions as sentences, and the attributes that it estimated.
    mot_warnings: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    assumed_fields: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def results(self) -> list[Estimate | Refusal]:
        """Return `estimates`, with a refusal for each damaged vehicle and each plate that its price contradicts."""
        results = map(check_plate_price, self.estimates, self._gross_asking_prices, strict=True)
        return [build_damage_refusal(result) if self.is_damaged(row) else result for row, result in enumerate(results)]

    def is_damaged(self, row: int) -> bool:
        """Return whether the list reports serious damage for `row`, and the dealer has not overruled it."""
        return self.imported.damage[row].status is DamageStatus.DAMAGED and row not in self.sound_rows

    def mark_sound(self, rows: Collection[int]) -> PricedInventory:
        """Return this list with the damage verdict on each of `rows` overruled."""
        row_notes = [overrule_damage(note) if row in rows else note for row, note in enumerate(self.imported.row_notes)]
        return replace(
            self, imported=replace(self.imported, row_notes=row_notes), sound_rows=self.sound_rows.union(rows)
        )

    def describe_row(self, row: int, vat_note: str = "") -> str:
        """Return the note for `row`, with `vat_note` after its import note."""
        import_note = f"{self.imported.row_notes[row]} {vat_note}".strip()
        return format_result_note(
            self.results[row], import_note, self._implausible_price_mask[row], self.imported.asking_prices is not None
        )

    def build_appraisal(self, row: int) -> Appraisal:
        """Return an appraisal of the vehicle in `row`, with its asking price."""
        asking_price = self.asking_prices[row]
        return Appraisal(
            self.results[row].entered,
            self.valuation_date,
            asking_price=None if pd.isna(asking_price) else float(asking_price),
            reported_damage=self.imported.damage[row].trigger if self.is_damaged(row) else "",
            assumed_fields=self.assumed_fields.get(row, ()),
        )

    @property
    def summary_lines(self) -> list[str]:
        """Return the lines that state the valuation date and the market."""
        calendar_date = self.market.resolve_valuation_date(self.valuation_date).calendar_date
        date_line = (
            f"Priced as of {format_long_date(calendar_date)}."
            if calendar_date
            else "The market's prices are not dated."
        )
        return [date_line, f"Based on {self.market}."]

    @cached_property
    def asking_prices(self) -> pd.Series:
        """Return asking prices including VAT. Placeholders and outliers are NaN, as they would dominate totals."""
        return self._gross_asking_prices.mask(self._implausible_price_mask)

    @cached_property
    def output_columns(self) -> pd.DataFrame:
        """Return the columns to append to the input, with one row per vehicle."""
        dtypes = {ESTIMATE: "Int64", LOW: "Int64", HIGH: "Int64", CONFIDENCE: "str", SIMILARITY: float}
        table = pd.DataFrame({name: [getattr(result, name) for result in self.results] for name in dtypes})
        table = table.astype(dtypes).round({SIMILARITY: 4})
        table[NOTE] = list(map(self.describe_row, range(len(table)), self._describe_vat(), strict=True))
        trade_prices = [result.trade for result in self.results]
        if any(trade_prices):
            table[TRADE_PRICE] = pd.Series(trade_prices, dtype="Int64")
        if self.imported.asking_prices is not None:
            table[VERDICT] = list(map(_compute_verdict, self.results, self.asking_prices, strict=True))
        if self.imported.stock_dates is not None:
            days_in_stock = (pd.Timestamp(date.today()) - self.imported.stock_dates).dt.days
            table[DAYS_IN_STOCK] = days_in_stock.where(days_in_stock >= 0).astype("Int64")
        if self.bids is not None:
            table[NOTE], table[MAX_BID] = self.bids[NOTE], self.bids[MAX_BID].astype("Int64")
        return table

    def build_comparables_table(self) -> pd.DataFrame:
        """Return one row per comparable, keyed by the vehicle's 1-based row number and the comparable's rank."""
        base_name = self.market.provenance.base_name
        rows = []
        for row_number, result in enumerate(self.results, 1):
            for rank, comparable in enumerate(result.comparables if isinstance(result, Estimate) else [], 1):
                row = [
                    row_number,
                    rank,
                    *comparable.car.values(),
                    comparable.price,
                    comparable.adjusted_price,
                    round(comparable.similarity, 4),
                ]
                market_name = self.market.name if comparable.is_dealer_row or comparable.advert else base_name
                advert_date = comparable.price_date if comparable.price_kind == ADVERTISED else None
                rows.append(
                    [
                        *row,
                        comparable.price_kind,
                        market_name,
                        comparable.advert_count,
                        advert_date,
                        comparable.seller,
                        comparable.same_model,
                    ]
                )
        columns = [
            "row",
            "rank",
            *self.market.record_columns,
            PRICE,
            "adjusted_price",
            SIMILARITY,
            "price_is",
            "market",
            "advert_count",
            "advert_date",
            "seller",
            "same_model",
        ]
        table = pd.DataFrame(rows, columns=columns).astype({"advert_count": "Int64"})
        return table if base_name else table.drop(columns="market")

    def _describe_vat(self) -> list[str]:
        """Return a note for each asking price that was converted or has an unknown VAT status, and "" for the rest."""
        notes = [""] * len(self.results)
        for row, (status, total) in enumerate(zip(self.imported.asking_vat, self._gross_asking_prices, strict=True)):
            if status is VatStatus.EXCLUSIVE and total > 0:
                notes[row] = (
                    f"The asking price is before VAT, so it was judged as {self.market.basis.format_money(total)}."
                )
            elif status is VatStatus.UNKNOWN and total > 0:
                notes[row] = UNKNOWN_VAT_NOTE
        return notes

    @cached_property
    def _gross_asking_prices(self) -> pd.Series:
        """Return the asking prices as the totals that a buyer pays."""
        listed_prices = pd.Series(self.imported.asking_prices, range(len(self.estimates)), dtype=float)
        return add_vat(listed_prices, self.imported.asking_vat, self.vat_rate)

    @cached_property
    def _implausible_price_mask(self) -> pd.Series:
        estimates = [result.estimate for result in self.results]
        return pd.Series(
            map(is_implausible_asking_price, self._gross_asking_prices, estimates, strict=True), dtype=bool
        )


def is_implausible_asking_price(asking_price: float | None, estimate: int | None) -> bool:
    """Return whether `asking_price` differs from `estimate` by a factor above OUTLIER_PRICE_RATIO."""
    if not asking_price or not estimate:
        return False
    return asking_price > estimate * OUTLIER_PRICE_RATIO or asking_price < estimate / OUTLIER_PRICE_RATIO


def format_result_note(
    result: Estimate | Refusal, import_note: str, is_implausible_price: bool, has_asking_price: bool
) -> str:
    """Return the note for one vehicle: the confidence reason, the result's note, `import_note` and price warnings."""
    sentences = [result.note, import_note]
    if isinstance(result, Estimate):
        sentences.insert(0, result.reason)
        if result.outdated and has_asking_price:
            sentences.insert(1, _OUTDATED_MARKET_NOTE)
    if is_implausible_price:
        sentences.append(_IMPLAUSIBLE_PRICE_NOTE)
    return " ".join(filter(None, sentences))


def build_damage_refusal(result: Estimate | Refusal) -> Refusal:
    """Return the refusal that replaces `result` for a damaged vehicle."""
    return Refusal(result.entered, "Only sound cars get a price.", "")


def strip_confidence_reason(note: str, result: Estimate | Refusal) -> str:
    """Return `note` without the confidence reason unless confidence is low, so that warnings stand out in a table."""
    if isinstance(result, Refusal) or result.confidence == LOW_CONFIDENCE:
        return note
    return " ".join(note.replace(result.reason, "").split())


def price_inventory(
    market: Market,
    tables: list[RawTable],
    options: ImportOptions | None = None,
    on: str | None = None,
    with_comparables: bool = False,
    vat_rate: float = STANDARD_VAT_RATE,
    can_look_up: bool = False,
) -> PricedInventory:
    """Return the vehicles of `tables`, priced in `market` at the date `on`.

    A row with more cells than the header is refused. Raise `LeafSimError` if the tables cannot be imported.
    `can_look_up` is as in `read_inventory`.
    """
    catalogue = market.catalogue
    imported = read_inventory(
        tables,
        options or ImportOptions(),
        market_options=market.provenance.import_options,
        basis=market.basis,
        attributes=catalogue.attributes,
        is_numeric_by_feature={name: name not in catalogue.categories for name in catalogue.extra_features},
        known_models=catalogue.categories.get(MODEL, []),
        can_look_up=can_look_up,
    )
    estimates = market.estimate_all(imported.vehicles, on, with_comparables)
    for row in np.flatnonzero(imported.has_extra_cells):
        estimates[row] = Refusal(estimates[row].entered, EXTRA_CELLS_NOTE, "")
    return PricedInventory(market, imported, estimates, on, vat_rate=vat_rate)


def generate_example_inventory(market: Market, count: int = 24) -> pd.DataFrame:
    """Return a synthetic stock list of `count` vehicles of common models, with random mileages and prices."""
    rng = np.random.default_rng(1)
    # The guide's own rows are groups from past years, whose mileages are too low for their age today.
    population = (
        UkGuide.load().generate_synthetic_vehicles(date.today().year) if market.basis.is_guide else market.vehicles
    )
    model_numbers = population.groupby(select_present_columns((MAKE, MODEL), population)).ngroup()
    model_counts = model_numbers.map(model_numbers.value_counts())
    common_vehicles = population[model_counts >= model_counts.median()]
    vehicles = common_vehicles.sample(count, replace=len(common_vehicles) < count, random_state=1)
    vehicles = vehicles[market.catalogue.attributes].reset_index(drop=True)
    if MILEAGE in vehicles:
        vehicles[MILEAGE] = perturb_mileages(vehicles[MILEAGE], rng).round(-1)
    if YEAR in vehicles and not market.basis.is_guide:
        vehicles[YEAR] += round(market.resolve_valuation_date().extrapolation_years)
    estimates = np.array([result.estimate for result in market.estimate_all(vehicles.to_dict("records"))], float)
    vehicles.insert(0, IDENTIFIER, [f"EX{number:03}" for number in range(1, count + 1)])
    return generate_stock(vehicles, pd.Series(estimates), _EXAMPLE_PROFILE, date.today(), rng)


def generate_example_lots(market: Market) -> pd.DataFrame:
    """Return a synthetic auction list of the vehicles of `generate_example_inventory`."""
    vehicles = generate_example_inventory(market).drop(columns=[ASKING_PRICE, STOCK_DATE])
    vehicles = vehicles.rename(columns={IDENTIFIER: trade_columns.LOT, PURCHASE_PRICE: trade_columns.GUIDE_PRICE})
    vehicles[trade_columns.GUIDE_PRICE] = (vehicles[trade_columns.GUIDE_PRICE] * 0.9).round(-2)
    vehicles[trade_columns.GRADE] = np.random.default_rng(1).choice(CONDITION_GRADES, len(vehicles))
    return vehicles


def _compute_verdict(result: Estimate | Refusal, asking_price: float) -> str:
    """Return the verdict on `asking_price`, or "" without a current range or a positive price."""
    price_range = get_current_price_range(result)
    return price_range.classify_asking_price(asking_price) if price_range and asking_price > 0 else ""
