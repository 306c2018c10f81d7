"""The content of the two customer-facing sheets: a part-exchange offer, and the case for an asking price.

The preview and the PDF render only a `CustomerSheet`, so a value that is not put into it here cannot be disclosed.
"""

from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from leafsim.dealer.appraisal import Adjustment, Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.offer import PLUS_VAT, VAT_QUALIFYING
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.presentation import messages
from leafsim.presentation.comparable_labels import format_comparable_description
from leafsim.presentation.mot_history import format_source, list_printed_warnings
from leafsim.pricing import Comparable
from leafsim.pricing.encoding import DECIMAL_YEAR, PRICE_KIND
from leafsim.pricing.explain.shapley import ADVERTS_STEP, DEALER_LEVEL_STEP, SELLER_LEVEL_STEP
from leafsim.vehicles.basis import SOLD, PriceBasis
from leafsim.vehicles.formatting import format_long_date
from leafsim.vehicles.schema import YEAR

MAX_SHEET_COMPARABLES = 3
_OFFSET_STEP_LABELS = {  # the dashboard's own labels address the dealer
    DEALER_LEVEL_STEP: "Our price level",
    SELLER_LEVEL_STEP: "That seller's price level",
    ADVERTS_STEP: "Current adverts",
}
_RECENT_PRICE_YEARS = 0.5  # for an older price, the label says that ages are compared at its date
_OFFER_DISCLAIMER = (
    "This offer is for the vehicle as described above. It depends on an inspection, a history check and proof of "
    "ownership, and on the mileage and condition being unchanged."
)
_COMPARABLES_DISCLAIMER = (
    "An advertised price is what a seller asked, which may not be what a buyer paid. The amount for each difference, "
    "and the retail price, are estimates from the prices of many cars."
)


class SheetRow(NamedTuple):
    """A label and its amount of money."""

    label: str
    amount: int
    is_total: bool = False  # a price or a balance, as opposed to a signed step

    def format_amount(self, basis: PriceBasis) -> str:
        """Return the amount as money, with an explicit sign for a step."""
        return basis.format_money(self.amount, signed=not self.is_total)


class SheetTable(NamedTuple):
    """A heading and the rows beneath it."""

    heading: str
    rows: list[SheetRow]


@dataclass(frozen=True)
class CustomerSheet:
    """Everything that a sheet displays, in display order."""

    letterhead: str
    title: str
    description: str
    warnings: list[str]  # from the MOT history, and unconfirmed assumptions
    comparables_heading: str
    comparables: list[SheetTable]
    price_steps: SheetTable
    price_label: str
    price_text: str
    conditions: list[str]
    balance: SheetTable
    small_print: str
    basis: PriceBasis


@dataclass(frozen=True)
class SheetOptions:
    """The dealer's choice of what a sheet discloses. The defaults disclose no market price, cost or profit."""

    comparables: tuple[Comparable, ...] = ()
    shows_retail_price: bool = False  # with the deductions from it to the offer
    shows_preparation: bool = False
    shows_profit: bool = False  # with the VAT
    shows_balance: bool = True  # the finance settlement and the cost to change


def list_sheet_comparables(appraisal_result: AppraisalResult) -> list[Comparable]:
    """Return the comparables that a sheet may show, with further adverts if sales fill the valuation's own list."""
    market, appraisal = appraisal_result.market, appraisal_result.appraisal
    if appraisal_result.adjusted_range is None or appraisal.proxy_model:
        return []  # they are outdated, or are adjusted to another model
    comparables = appraisal_result.valuation.comparables
    is_sale = market.artifacts.vehicles[PRICE_KIND] == SOLD
    if len(select_default_comparables(comparables)) == MAX_SHEET_COMPARABLES or is_sale.all() or not is_sale.any():
        return comparables
    excluded_ids = (*appraisal.excluded_comparable_ids, *is_sale.index[is_sale])
    without_sales = AppraisalResult.from_appraisal(market, replace(appraisal, excluded_comparable_ids=excluded_ids))
    adverts = select_default_comparables(without_sales.valuation.comparables)
    return list({comparable.id: comparable for comparable in [*comparables, *adverts]}.values())


def select_default_comparables(comparables: list[Comparable]) -> list[Comparable]:
    """Return the first adverts of the same model. A sale price is private, so it is never a default."""
    return [row for row in comparables if row.same_model and row.price_kind != SOLD][:MAX_SHEET_COMPARABLES]


def build_offer_sheet(
    saved: SavedAppraisal, dealership: str, options: SheetOptions, appraisal_result: AppraisalResult | None = None
) -> CustomerSheet:
    """Return the sheet for the offer in `saved`. The comparables and the retail price need `appraisal_result`."""
    assert saved.offer is not None, "saved.offer must be set"
    appraisal, basis = saved.appraisal, saved.basis
    part_exchange = appraisal.build_part_exchange(saved.offer)
    if appraisal_result and options.shows_retail_price and appraisal_result.offered_deal:
        rows = _build_deductions(appraisal_result, part_exchange.allowance, options)
        bridge = _build_bridge(options, rows[0].amount, appraisal.sale_price_override is not None)
        steps = SheetTable("From the market to our offer", [*bridge, *rows])
    else:
        adjustment_rows = [SheetRow(*adjustment) for adjustment in _scale_adjustments_for_vat(appraisal)]
        steps = SheetTable("Already allowed for in this offer", adjustment_rows)
    conditions = [f"Valid until {messages.format_iso_date(saved.expires_on)}"]
    if appraisal.vat_treatment in (VAT_QUALIFYING, PLUS_VAT):
        conditions.append(f"Against your invoice, showing VAT at {appraisal.terms.vat_rate:g}%.")
    balance_items = part_exchange.build_line_items() if options.shows_balance else {}
    comparables = _build_comparable_tables(appraisal_result, options, "your car") if appraisal_result else []
    return CustomerSheet(
        letterhead=dealership or "Offer for your vehicle",
        title=" · ".join(filter(None, [appraisal.plate, saved.title])),
        description=_describe_vehicle(appraisal, saved.unit, appraisal_result if comparables else None),
        warnings=list_printed_warnings(appraisal, saved.unit),
        comparables_heading="Comparable cars, adjusted to match yours",
        comparables=comparables,
        price_steps=steps,
        price_label=f"Our offer on {messages.format_iso_date(saved.saved_on)}",
        price_text=messages.format_offer(saved.offer, appraisal.vat_treatment, basis),
        conditions=conditions,
        balance=SheetTable(
            "Changing your car" if part_exchange.replacement else "Your finance",
            [SheetRow(label, amount, is_total=True) for label, amount in balance_items.items()],
        ),
        small_print=_build_small_print(appraisal, _OFFER_DISCLAIMER, _COMPARABLES_DISCLAIMER if comparables else ""),
        basis=basis,
    )


def build_asking_price_sheet(
    appraisal_result: AppraisalResult, dealership: str, options: SheetOptions
) -> CustomerSheet:
    """Return the sheet that sets the appraisal's asking price, which must be set, against the market."""
    appraisal, basis = appraisal_result.appraisal, appraisal_result.market.basis
    price_range = appraisal_result.adjusted_range
    assert appraisal.asking_price and price_range, "the appraisal needs an asking price and a current range"
    asking_price, rows, conditions = round(appraisal.asking_price), [], []
    if options.shows_retail_price:
        difference = asking_price - round(price_range.price)
        rows = [SheetRow("Retail price of a car like this", appraisal_result.valuation.estimate, is_total=True)]
        rows += [SheetRow(*adjustment) for adjustment in appraisal.adjustments]
        if difference:
            rows.append(SheetRow(f"Our price is {'higher' if difference > 0 else 'lower'} by", difference))
        rows = [*_build_bridge(options, rows[0].amount), *rows, SheetRow("Our price", asking_price, is_total=True)]
        low, high = map(basis.format_money, (price_range.low, price_range.high))
        conditions = [f"About 8 in 10 such cars are priced from {low} to {high}"]
    return CustomerSheet(
        letterhead=dealership or "How our price compares",
        title=" · ".join(filter(None, [appraisal.plate, appraisal_result.title])),
        description=_describe_vehicle(appraisal, basis.unit, appraisal_result),
        warnings=list_printed_warnings(appraisal, basis.unit),
        comparables_heading="Comparable cars, adjusted to match this one",
        comparables=_build_comparable_tables(appraisal_result, options, "this car"),
        price_steps=SheetTable("From the market to our price", rows),
        price_label=f"Our price on {format_long_date(date.today())}",
        price_text=messages.format_offer(
            asking_price, VAT_QUALIFYING if appraisal.vat_treatment == PLUS_VAT else appraisal.vat_treatment, basis
        ),
        conditions=conditions,
        balance=SheetTable("", []),
        small_print=_build_small_print(appraisal, _COMPARABLES_DISCLAIMER),
        basis=basis,
    )


def _build_small_print(appraisal: Appraisal, *disclaimers: str) -> str:
    mot_source = format_source(appraisal.mot_record) if appraisal.mot_record else ""
    return " ".join(filter(None, [*disclaimers, mot_source]))


def _describe_vehicle(appraisal: Appraisal, unit: str, appraisal_result: AppraisalResult | None) -> str:
    """Return the entered specs, followed by those that the valuation in `appraisal_result` imputed."""
    description = messages.format_vehicle_specs(appraisal.vehicle, unit)
    if appraisal_result and (imputed_specs := appraisal_result.valuation.imputed_specs):
        return f"{description} (assumed: {messages.format_vehicle_specs(imputed_specs, unit)})".strip()
    return description


def _build_bridge(options: SheetOptions, retail_price: int, is_overridden: bool = False) -> list[SheetRow]:
    """Return the rows from the comparables' mean adjusted price to `retail_price`, or [] without comparables."""
    prices = [comparable.adjusted_price for comparable in options.comparables[:MAX_SHEET_COMPARABLES]]
    if not prices:
        return []
    mean_price = round(sum(prices) / len(prices))
    label = "Our own assessment" if is_overridden else "Adjustment for the wider market"
    return [
        SheetRow("Average of the adjusted prices above", mean_price, is_total=True),
        SheetRow(label, retail_price - mean_price),
    ]


def _build_comparable_tables(
    appraisal_result: AppraisalResult, options: SheetOptions, subject_name: str
) -> list[SheetTable]:
    """Return a table for each chosen comparable, from its observed price to its adjusted price."""
    market, tables = appraisal_result.market, []
    for comparable in options.comparables[:MAX_SHEET_COMPARABLES]:
        waterfall = appraisal_result.valuation.adjustment(comparable)
        price_label = "Sold" if comparable.price_kind == SOLD else "Advertised"
        if comparable.is_advert_group:
            price_label = "Average advert"
        if comparable.price_date:
            price_label += f", {comparable.price_date:%b %Y}"
        if market.basis.is_synthetic and comparable.is_dealer_row:
            price_label += " (made-up)"
        labels = {step.attribute: step.label for step in waterfall.steps}
        # For a row of a base market, the date's step includes the dealer's price level.
        labels[DECIMAL_YEAR] = "Market movement"
        if not comparable.is_dealer_row and not comparable.advert:
            labels[DECIMAL_YEAR] = "Market and local price changes"
        labels |= _OFFSET_STEP_LABELS
        if YEAR in labels and comparable.years_earlier > _RECENT_PRICE_YEARS:
            labels[YEAR] += " than it was"
        rows = [SheetRow(price_label, waterfall.start, is_total=True)]
        rows += [SheetRow(labels[step.attribute], step.amount) for step in waterfall.steps if step.amount]
        rows.append(SheetRow(f"Adjusted to {subject_name}", waterfall.end, is_total=True))
        tables.append(SheetTable(format_comparable_description(market, comparable), rows))
    return tables


def _build_deductions(appraisal_result: AppraisalResult, gross_offer: int, options: SheetOptions) -> list[SheetRow]:
    """Return rows that sum from the retail price to `gross_offer`. One row combines all that `options` withholds."""
    appraisal, deal = appraisal_result.appraisal, appraisal_result.offered_deal
    assert deal
    retail_label = "Retail price of a car like yours" if appraisal.sale_price_override is None else "Our retail price"
    rows = [SheetRow(retail_label, round(deal.sale_price) - appraisal.total_adjustment, is_total=True)]
    rows += [SheetRow(*adjustment) for adjustment in appraisal.adjustments]
    if options.shows_preparation and deal.costs:
        rows.append(SheetRow("Preparing it for sale", -round(deal.costs)))
    shows_profit = options.shows_profit and deal.profit > 0
    if shows_profit:
        rows.append(SheetRow("Our margin, if it sells at that price", -round(deal.profit)))
    remainder = gross_offer - sum(row.amount for row in rows)
    if remainder > 0:
        rows.append(SheetRow("Extra allowance", remainder))
    elif remainder:
        label = "Reselling it: costs, risk and margin"
        if shows_profit:
            label = "VAT and fees" if options.shows_preparation else "Costs of reselling it"
        rows.append(SheetRow(label, remainder))
    offer_label = "Our offer, including VAT" if appraisal.vat_treatment == PLUS_VAT else "Our offer"
    return [*rows, SheetRow(offer_label, gross_offer, is_total=True)]


def _scale_adjustments_for_vat(appraisal: Appraisal) -> list[Adjustment]:
    """Return the adjustments, which include VAT, net of VAT if the offer is a computed plus-VAT amount."""
    if appraisal.vat_treatment != PLUS_VAT or appraisal.offer_override is not None:
        return list(appraisal.adjustments)
    return [Adjustment(name, round(amount / appraisal.terms.vat_multiplier)) for name, amount in appraisal.adjustments]
