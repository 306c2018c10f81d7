"""Sentences on the age of a market's prices and of the official index."""

from datetime import date

from leafsim.markets.index_update import IndexUpdate, get_latest_index_month
from leafsim.pricing.valuation_date import DAYS_PER_YEAR, uses_uk_price_index
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import format_duration, pluralize


def describe_evidence_age(basis: PriceBasis) -> str:
    """Return the age of the latest price and the latest month of any index in use, or "" for an undated market."""
    if not basis.as_of:
        return ""
    if basis.is_guide:  # str(basis) already names the month of the guide's latest adverts
        return describe_index_age()
    days = (date.today() - date.fromisoformat(basis.as_of)).days
    age = f"{format_duration(days / DAYS_PER_YEAR)} old" if days > 0 else "from today"
    sentence = f"The market's newest price is {age}."
    return f"{sentence} {describe_index_age()}" if uses_uk_price_index(basis) else sentence


def describe_index_age() -> str:
    """Return the sentence that names the latest month of the official index."""
    return f"The official price index runs to {get_latest_index_month():%B %Y}."


def describe_index_update(update: IndexUpdate) -> str:
    """Return the summary of a successful update."""
    if not update.added_month_count:
        return f"The index is up to date: it runs to {update.latest_month:%B %Y}."
    direction = "fell" if update.change < 0 else "rose"
    return (
        f"Added {pluralize(update.added_month_count, 'month')}, to {update.latest_month:%B %Y}. "
        f"Used-car prices {direction} {abs(update.change):.1%} in that time."
    )
