"""User-facing text about valuations, training and imports, shared by the pages, the PDFs and the commands."""

from datetime import date

from leafsim.dealer.appraisal_result import OfferRemedy
from leafsim.dealer.offer import PLUS_VAT, VAT_QUALIFYING, Deal, OfferConstraint
from leafsim.ingest import SalesImport
from leafsim.ingest.validation import RejectionReason, format_rejection_counts
from leafsim.markets import Market
from leafsim.markets.examples import ActualPrice
from leafsim.markets.import_report import CHANGE_OUTCOMES, ImportReport
from leafsim.markets.imports import PendingImport
from leafsim.pricing import Valuation
from leafsim.pricing.model.extra_features import MAX_EXTRA_FEATURES
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import (
    format_labelled_value,
    format_long_date,
    format_value,
    format_vehicle_name,
    pluralize,
)
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.schema import ENGINE_SIZE, MAKE, MILEAGE, MODEL, PRICE, YEAR, Vehicle

RETAIL_PRICE_LABEL = "Retail price"
LOW_CONFIDENCE_WARNING = "Do not rely on this price alone."

OFFER_CONSTRAINT_LABELS = {OfferConstraint.TARGET_PROFIT: "Target profit", OfferConstraint.BREAK_EVEN: "Break-even"}
_OFFER_REMEDY_PHRASES = {
    OfferRemedy.CONFIRM_SPECS: "confirm the assumed details",
    OfferRemedy.ENTER_TRIM: "enter the trim",
    OfferRemedy.ADD_EVIDENCE: "add your sales or local adverts",
}

SALES_CSV_TEMPLATE = "stock_number,make,model,trim,year,mileage,transmission,fuel,engine_size,sale_price,sale_date\r\n"


def format_price_title(valuation: Valuation) -> str:
    """Return the price's label and its valuation date, as a heading."""
    basis, day = valuation.basis, valuation.on
    if day is None:
        return RETAIL_PRICE_LABEL
    if day == date.today():
        return f"{RETAIL_PRICE_LABEL} today"
    if day.isoformat() == basis.as_of:
        return f"{RETAIL_PRICE_LABEL} in {basis.month_label}"
    return f"{RETAIL_PRICE_LABEL} on {format_long_date(day)}"


def format_prediction_error(estimate: float, actual: ActualPrice) -> str:
    """Return how far `estimate` is from the actual price, and whether the model was trained on that vehicle."""
    error = estimate / actual.price - 1
    training = (
        "This advert was held out from training." if actual.is_held_out else "This advert was in the training data."
    )
    return f"The prediction is {abs(error):.1%} {'higher' if error > 0 else 'lower'}. {training}"


def format_valuation_specs(valuation: Valuation) -> str:
    """Return the specs of the vehicle as it was priced."""
    return format_vehicle_specs(valuation.car, valuation.basis.unit)


def format_offer(amount: float, treatment: str, basis: PriceBasis) -> str:
    """Return `amount` as money, with the suffix for its VAT `treatment`."""
    suffixes = {VAT_QUALIFYING: " inc. VAT", PLUS_VAT: " + VAT"}
    return basis.format_money(amount) + suffixes.get(treatment, "")


def format_profit_or_loss(deal: Deal, basis: PriceBasis) -> str:
    """Return "make <amount>" or "lose <amount>", to follow the word "you"."""
    return f"make {basis.format_money(deal.profit)}" if deal.profit >= 0 else f"lose {basis.format_money(-deal.profit)}"


def format_offer_remedies(remedies: list[OfferRemedy]) -> str:
    """Return an imperative clause that lists `remedies` as alternatives."""
    return ", or ".join(_OFFER_REMEDY_PHRASES[remedy] for remedy in remedies)


def format_vehicle_specs(vehicle: Vehicle, unit: str) -> str:
    """Return the known attributes of `vehicle`, other than its make, model and year, on one line."""
    spec_names = [
        name for name, value in vehicle.items() if name not in (MAKE, MODEL, YEAR, PLATE_AGE) and value is not None
    ]
    specs = [
        format_labelled_value(name, vehicle[name], unit) for name in spec_names if name != ENGINE_SIZE or vehicle[name]
    ]
    if vehicle.get(PLATE_AGE) and vehicle.get(YEAR):
        specs.append("Year assumed from the plate")
    return " · ".join(specs)


def format_iso_date(iso: str) -> str:
    """Return the ISO 8601 date `iso` in long form."""
    return format_long_date(date.fromisoformat(iso))


def format_vehicle_with_mileage(vehicle: Vehicle, basis: PriceBasis) -> str:
    """Return the vehicle's name, followed by its mileage if it has one."""
    if MILEAGE not in vehicle:
        return format_vehicle_name(vehicle)
    return f"{format_vehicle_name(vehicle)}, {format_value(MILEAGE, vehicle[MILEAGE], basis.unit)}"


def format_holdout_description(market: Market) -> str:
    """Return a noun phrase for the holdout set, with its size."""
    count = len(market.holdout_report.predictions)
    return (
        f"the {count:,} most recent {market.basis.plural_noun}"
        if market.basis.has_multiple_dates
        else pluralize(count, "car")
    )


def format_coverage(market: Market) -> str:
    """Return a clause that gives the holdout coverage and its confidence interval."""
    lower, upper = market.holdout_report.coverage_interval
    interval_text = f"{lower:.0%} to {upper:.0%}, allowing for chance"
    return f"{market.holdout_report.coverage:.0%} of prices were within the likely range ({interval_text})"


def format_training_summary(market: Market) -> list[str]:
    """Return sentences on the market's size, its holdout accuracy and any blend with a base market."""
    if market.has_only_adverts:
        return [f"“{market.name}” prices from {market}."]
    report = market.holdout_report
    median = market.basis.format_money(market.vehicles[PRICE].median())
    lines = [
        f"Trained “{market.name}” on {market}. "
        f"It has {pluralize(market.basis.vehicle_count, 'car')}, at a median of {median}.",
        f"Tested on {format_holdout_description(market)} that it had not seen, "
        f"its median error was {report.holdout.median_ape:.1%}, "
        f"and {format_coverage(market)}.",
    ]
    if market.provenance.base_name:
        lines.append(format_blend_summary(market))
    return lines


def format_blend_summary(market: Market) -> str:
    """Return a sentence on the selected weights of the dealer model and the base market."""
    base = market.provenance.base_basis
    assert base
    base_label = "the UK guide" if base.is_guide else "the larger market"  # the base may have been renamed
    noun = market.basis.plural_noun
    if not market.dealer_weight:
        return f"Prices come from {base_label} at your price level, because your {noun} alone were no more accurate."
    if market.dealer_weight == 1:
        return (
            f"Your {noun} alone were the most accurate, so they set the price. "
            f"{base_label[0].upper()}{base_label[1:]} prices other models."
        )
    return (
        f"A blend was the most accurate for your {noun}: {market.dealer_weight:.0%} from them alone, "
        f"and {1 - market.dealer_weight:.0%} from {base_label} at your level."
    )


def format_change_counts(report: ImportReport) -> str:
    """Return a sentence with the row count of each import outcome."""
    counts = [f"{report.count_outcome(outcome):,} {outcome}" for outcome in CHANGE_OUTCOMES]
    return f"{', '.join(counts)} and {report.count_outcome(RejectionReason.ALREADY_IMPORTED):,} already there."


def format_exclusion_counts(report: ImportReport) -> str:
    """Return a sentence with the count of rejected rows by reason, excluding those already imported."""
    counts = report.exclusion_counts
    counts.pop(RejectionReason.ALREADY_IMPORTED, None)
    if not counts:
        return "No rows were left out."
    reasons = format_rejection_counts(counts)
    return f"Left out {pluralize(sum(counts.values()), 'row')}: {reasons}."


def format_import_summary(pending: PendingImport) -> list[str]:
    """Return the exclusion counts, preceded by the change counts if `pending` appends to a market."""
    if pending.target:
        return [format_change_counts(pending.report), format_exclusion_counts(pending.report)]
    return [format_exclusion_counts(pending.report)]


def get_ignored_columns(market: Market, sales: SalesImport) -> dict[str, str]:
    """Return the reason for each column's exclusion from training, keyed by header."""
    unused_headers = [
        header
        for header in sales.options.extra_feature_headers or []
        if sales.feature_names_by_header[header] not in market.catalogue.extra_features
    ]
    if len(market.catalogue.extra_features) < MAX_EXTRA_FEATURES:
        return sales.excluded_columns
    return sales.excluded_columns | dict.fromkeys(
        unused_headers, f"is not among the {MAX_EXTRA_FEATURES} most useful details"
    )
