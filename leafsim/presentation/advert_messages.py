"""Sentences on sellers' adverts: the dealer's price level, a price position, and the result of an import."""

from leafsim.ingest.validation import format_rejection_counts
from leafsim.markets import Market
from leafsim.markets.adverts.imports import PendingAdverts
from leafsim.markets.price_levels import get_dealer_level
from leafsim.pricing import Estimate
from leafsim.pricing.adverts.price_position import compute_price_position
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.formatting import pluralize

_MAX_NAMED_SELLERS = 3


def format_dealer_level(market: Market) -> str:
    """Return how the dealer's prices compare with the market's, or "" if nothing shows it."""
    level = get_dealer_level(market)
    if level is None:
        return ""
    if level.is_from_stock:
        return (
            f"Your price level: your {level.stock_count:,} asking prices are "
            f"{format_relative_level(level.level or 0)} the market's."
        )
    comparisons = []
    if level.level is not None:
        comparisons.append(f"{format_relative_level(level.level)} the market's asking prices")
    if level.asking_gap is not None:
        comparisons.append(f"{format_relative_level(1 / (1 + level.asking_gap) - 1)} your own asking prices")
    subject = "you sell" if market.basis.price_kind == SOLD else "these adverts are"
    return f"Your price level: {subject} {', and '.join(comparisons)}."


def format_price_position(market: Market, estimate: Estimate, asking_price: float | None = None) -> str:
    """Return the rank of `asking_price` among current, similar adverts, or "" if there are too few.

    Without `asking_price`, the estimate is ranked, plus the dealer's usual gap from sold to asking prices.
    """
    level = get_dealer_level(market)
    if not asking_price:
        asking_price = estimate.estimate
        if level and level.asking_gap:
            asking_price = round(asking_price * (1 + level.asking_gap), -1)
    position = compute_price_position(asking_price, estimate.competing_prices)
    if position is None:
        return ""
    return f"{position} similar adverts, if advertised at {market.basis.format_money(asking_price)}."


def format_relative_level(fraction: float) -> str:
    """Return "8% above", "8% below" or "level with"."""
    percent = round(100 * fraction)
    return f"{abs(percent)}% {'above' if percent > 0 else 'below'}" if percent else "level with"


def format_seller_names(sellers: tuple[str, ...]) -> str:
    """Return the first few of `sellers`, and the number of others."""
    other_count = len(sellers) - _MAX_NAMED_SELLERS
    others = f" and {pluralize(other_count, 'other seller')}" if other_count > 0 else ""
    return ", ".join(sellers[:_MAX_NAMED_SELLERS]) + others


def format_advert_import_summary(pending: PendingAdverts, is_saved: bool) -> list[str]:
    """Return sentences on what `pending` changes, and on the rows that it leaves out."""
    changes = pending.changes
    adverts = pluralize(changes.new + changes.repriced + changes.unchanged, "advert")
    source = f"{adverts} from {format_seller_names(pending.metadata.sellers)}"
    headline = f"Added {source} to “{pending.target.name}”" if is_saved else f"{source} can be used"
    if changes.repriced or changes.unchanged or changes.gone:
        headline += (
            f": {changes.new:,} new, {changes.repriced:,} repriced and {changes.unchanged:,} unchanged. "
            f"{changes.gone:,} from their last file {'has' if changes.gone == 1 else 'have'} gone"
        )
    exclusions = format_rejection_counts(pending.exclusion_counts)
    return [f"{headline}.", *([f"Left out: {exclusions}."] if pending.exclusion_counts else [])]
