"""The inventory item, and its construction from a stock list or a purchased appraisal."""

from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from math import ceil
from typing import Any, Self

import pandas as pd

from leafsim.dealer.batch_pricing import EXTRA_CELLS_NOTE, UNKNOWN_VAT_NOTE, PricedInventory
from leafsim.dealer.offer import PLUS_VAT, TREATMENT_BY_STATUS, DealTerms, compute_break_even
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.ingest.inventory import describe_damage
from leafsim.ingest.vat import add_vat
from leafsim.vehicles import schema
from leafsim.vehicles.damage import DamageStatus
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.text import is_blank
from leafsim.vehicles.vat import VatStatus, compute_vat_factor

APPRAISAL_SOURCE = "Appraised here"  # the `stock_source` of a vehicle purchased from an appraisal
SOURCED_FIELDS = (*schema.PURCHASE_COLUMNS, "vat")  # the fields whose `FactSource` is recorded


class FactSource(StrEnum):
    """The origin of a stock fact, in ascending precedence. The values are stored."""

    APPRAISAL = "appraisal"  # an estimate or a default, such as the preparation allowed for in the offer
    LIST = "list"
    PURCHASE = "purchase"  # the price typed when the appraisal was marked as bought
    MANUAL = "manual"  # typed on My stock


class DamageMark(StrEnum):
    """What is known of a vehicle's write-off or serious damage. The values are stored."""

    NONE = "none"
    UNCLEAR = "unclear"  # a list mentions damage without establishing that it is serious
    DAMAGED = "damaged"
    OVERRULED = "overruled"  # the dealer has marked it as sound


_MARK_BY_STATUS = {
    DamageStatus.NOT_REPORTED: DamageMark.NONE,
    DamageStatus.UNKNOWN: DamageMark.UNCLEAR,
    DamageStatus.DAMAGED: DamageMark.DAMAGED,
}


@dataclass(frozen=True)
class InventoryItem:
    """One vehicle that is or was in stock. Dates are ISO strings, and a missing value is None."""

    vehicle: schema.Vehicle
    currency: str
    unit: str
    first_seen: str
    stock_number: str | None = None
    registration: str | None = None
    vin: str | None = None
    derivative: str | None = None
    asking_price: float | None = None
    stock_date: str | None = None
    purchase_price: float | None = None
    preparation: float | None = None
    stock_source: str | None = None
    vat: str | None = None  # the VAT treatment; None for the dealer's default
    import_note: str = ""  # the latest list's parse warnings
    is_listed: bool = True  # False for a purchased vehicle that no stock list has included yet
    left_on: str | None = None
    appraisal_id: int | None = None
    sources: dict[str, FactSource] = field(default_factory=dict)  # by field; an absent one is FactSource.LIST
    damage: DamageMark = DamageMark.NONE
    damage_text: str = ""  # the list's words that set `damage`, if known
    repriced_on: str | None = None  # the last change of `asking_price`
    possible_match_id: int | None = None  # an earlier item that may be this vehicle, until the dealer decides
    merged_from: tuple[InventoryItem, InventoryItem] | None = None  # the (older, newer) records of the last merge
    id: int | None = None  # assigned by the database
    version: str = ""

    @classmethod
    def from_purchase(cls, saved: SavedAppraisal, price_paid: float) -> Self:
        """Return the unlisted item for an appraised vehicle that was bought today for `price_paid`."""
        appraisal, today = saved.appraisal, date.today().isoformat()
        reported_mark = DamageMark.OVERRULED if appraisal.is_marked_sound else DamageMark.DAMAGED
        return cls(
            vehicle=appraisal.vehicle,
            currency=saved.currency,
            unit=saved.unit,
            first_seen=today,
            registration=appraisal.plate or None,
            derivative=appraisal.vehicle.get(schema.TRIM),
            stock_date=today,
            purchase_price=price_paid
            + round(appraisal.effective_terms.compute_fee(price_paid, appraisal.vat_treatment), 2),
            preparation=appraisal.effective_terms.preparation_cost,
            stock_source=APPRAISAL_SOURCE,
            vat=appraisal.vat_treatment_override,
            damage=reported_mark if appraisal.reported_damage else DamageMark.NONE,
            damage_text=appraisal.reported_damage,
            is_listed=False,
            appraisal_id=saved.id,
            sources=dict.fromkeys(SOURCED_FIELDS, FactSource.APPRAISAL) | {schema.PURCHASE_PRICE: FactSource.PURCHASE},
        )

    def get_source(self, field_name: str) -> FactSource:
        """Return the source of one of SOURCED_FIELDS."""
        return self.sources.get(field_name, FactSource.LIST)

    @property
    def is_damaged(self) -> bool:
        """Return whether the vehicle is a write-off or non-runner, to which no market price applies."""
        return self.damage is DamageMark.DAMAGED

    @property
    def note(self) -> str:
        """Return `import_note`, followed by a description of any damage mark."""
        quote = f" A list said “{self.damage_text}”." if self.damage_text else ""
        damage_note = {
            DamageMark.NONE: "",
            DamageMark.UNCLEAR: f"Check its condition.{quote}",
            DamageMark.DAMAGED: f"It is marked as a write-off or non-runner.{quote}",
            DamageMark.OVERRULED: f"You marked it as sound.{quote}",
        }[self.damage]
        return f"{self.import_note} {damage_note}".strip()

    @property
    def identifiers(self) -> dict[str, str]:
        """Return the normalized value of each identifier that is present, by column name."""
        raw_identifiers = {column: getattr(self, column) for column in schema.ID_COLUMNS}
        return {column: normalize_identifier(text) for column, text in raw_identifiers.items() if text}

    @property
    def display_identifier(self) -> str:
        """Return the registration, stock number or VIN, in that order of preference, or ""."""
        return self.registration or self.stock_number or self.vin or ""

    @property
    def in_stock_since(self) -> str:
        """Return the stock date or else the date of the first import."""
        return self.stock_date or self.first_seen

    @property
    def days_in_stock(self) -> int:
        """Return the days from `in_stock_since` to `left_on` or today, and at least 0."""
        end_date = date.fromisoformat(self.left_on) if self.left_on else date.today()
        return max((end_date - date.fromisoformat(self.in_stock_since)).days, 0)

    @property
    def total_cost(self) -> float | None:
        """Return the purchase price plus preparation, or None without a purchase price."""
        return None if self.purchase_price is None else self.purchase_price + (self.preparation or 0)

    def compute_margin(self, price: float | None, terms: DealTerms) -> float | None:
        """Return `price` less the purchase price, preparation and VAT, or None if either price is missing."""
        if price is None or self.purchase_price is None:
            return None
        sale_price = price * self.get_vat_factor(terms)
        return terms.build_deal(sale_price, self.purchase_price, self.preparation or 0, self.vat).profit

    def compute_break_even_price(self, terms: DealTerms) -> int | None:
        """Return the lowest whole asking price that makes no loss, or None without a purchase price."""
        if self.purchase_price is None:
            return None
        sale_price = compute_break_even(self.purchase_price, self.preparation or 0, terms, self.vat)
        return ceil(round(sale_price / self.get_vat_factor(terms), 2))

    def get_vat_factor(self, terms: DealTerms) -> float:
        """Return the multiplier from `asking_price` to the buyer's total. Only a registered dealer adds VAT."""
        return terms.vat_multiplier if self.vat == PLUS_VAT and terms.margin_scheme else 1


def build_inventory_items(inventory: PricedInventory) -> list[InventoryItem]:
    """Return the deduplicated items of a stock list, excluding the rows that it marks as sold."""
    return [item for item in build_list_rows(inventory) if not item.left_on]


def build_list_rows(inventory: PricedInventory) -> list[InventoryItem]:
    """Return the deduplicated items of a stock list. Those that it marks as sold have `left_on` set to today."""
    imported, basis = inventory.imported, inventory.market.basis
    today = date.today().isoformat()
    metadata_columns = [
        *schema.ID_COLUMNS,
        schema.DERIVATIVE,
        schema.PURCHASE_PRICE,
        schema.PREPARATION_COST,
        schema.STOCK_SOURCE,
    ]
    records = imported.metadata[schema.select_present_columns(metadata_columns, imported.metadata)].assign(
        asking_price=imported.asking_prices,
        stock_date=None if imported.stock_dates is None else imported.stock_dates.dt.strftime("%Y-%m-%d"),
        vat=imported.asking_vat.map(TREATMENT_BY_STATUS),
    )
    if schema.PURCHASE_PRICE in records:  # convert it to the VAT basis of the asking price
        gross_prices = add_vat(records[schema.PURCHASE_PRICE], imported.purchase_vat, inventory.vat_rate)
        net_prices = (gross_prices / compute_vat_factor(inventory.vat_rate)).round(2)
        records[schema.PURCHASE_PRICE] = gross_prices.mask(imported.asking_vat == VatStatus.EXCLUSIVE, net_prices)
    items = []
    for row, record in enumerate(records.to_dict("records")):
        left_on = today if imported.is_sold[row] else None
        fields = _drop_blank_values(record)
        if not fields.get(schema.PURCHASE_PRICE):
            fields.pop(schema.PURCHASE_PRICE, None)  # an export writes 0 for "not entered"
        if imported.has_extra_cells[row]:  # the cells are misaligned, so only the identifiers are used
            identifiers = {
                column: fields[column] for column in schema.select_present_columns(schema.ID_COLUMNS, fields)
            }
            items.append(
                InventoryItem(
                    {}, basis.currency, basis.unit, today, import_note=EXTRA_CELLS_NOTE, left_on=left_on, **identifiers
                )
            )
            continue
        # Attributes that this market does not use are stored too, as another market may use them.
        vehicle = _drop_blank_values(imported.vehicles[row]) | _drop_blank_values(inventory.results[row].entered)
        vat_note = UNKNOWN_VAT_NOTE if imported.asking_vat[row] is VatStatus.UNKNOWN else ""
        finding = imported.damage[row]
        row_note = imported.row_notes[row].replace(describe_damage(finding).strip(), "").strip()
        fields |= {
            "import_note": f"{row_note} {vat_note}".strip(),
            "damage": _MARK_BY_STATUS[finding.status],
            "damage_text": finding.trigger,
            "left_on": left_on,
        }
        items.append(InventoryItem(vehicle, basis.currency, basis.unit, today, **fields))
    return _deduplicate_items(items)


def _deduplicate_items(items: list[InventoryItem]) -> list[InventoryItem]:
    """Return the last item for each combination of identifiers, model and year. Overlapping exports repeat rows."""
    items_by_key: dict[object, InventoryItem] = {}
    for index, item in enumerate(items):
        key = (*item.identifiers.items(), item.vehicle.get(schema.MODEL), item.vehicle.get(schema.YEAR))
        if item.identifiers and (earlier := items_by_key.get(key)):
            if item.left_on and not earlier.left_on:
                continue  # the sale is of an earlier stay
            if earlier.is_damaged and not item.is_damaged:
                item = replace(item, damage=earlier.damage, damage_text=earlier.damage_text)
        items_by_key[key if item.identifiers else index] = item
    return list(items_by_key.values())


def _drop_blank_values(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not pd.NA and not is_blank(value)}
