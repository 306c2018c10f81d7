"""Operations on a workspace's database: saved appraisals, inventory, backtests and the full export."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from leafsim.dealer import backtest
from leafsim.dealer.appraisal_result import AppraisalResult, get_current_price_range
from leafsim.dealer.batch_pricing import PricedInventory, build_damage_refusal
from leafsim.dealer.draft import Draft
from leafsim.dealer.inventory import InventoryItem, build_list_rows
from leafsim.dealer.inventory_diff import InventoryDiff, compute_inventory_diff
from leafsim.dealer.inventory_matching import list_possible_duplicates
from leafsim.dealer.part_exchange import ReplacementVehicle
from leafsim.dealer.repricing import InventoryReview, price_inventory_items
from leafsim.dealer.saved_appraisal import OPEN, SavedAppraisal
from leafsim.dealer.turnover import Turnover
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.markets import GUIDE_MARKET_NAME, Market
from leafsim.markets.index_update import get_latest_index_month
from leafsim.pricing import Estimate, Refusal
from leafsim.pricing.plate_years import check_plate_price
from leafsim.services.workspace import Workspace
from leafsim.storage import appraisals, inventory
from leafsim.vehicles.basis import SOLD
from leafsim.vehicles.formatting import format_vehicle_name
from leafsim.vehicles.schema import REGISTRATION

MAX_INVENTORY_SIZE = 50_000


@dataclass(frozen=True)
class PendingInventoryUpdate:
    """The changes that a stock list would make to the inventory at `base_version`."""

    diff: InventoryDiff
    base_version: str
    file_name: str
    currency: str
    is_first_import: bool  # the inventory has no listed vehicles, so the update removes nothing


def save_draft_appraisal(workspace: Workspace, market: Market, draft: Draft) -> Draft:
    """Save `draft` as an appraisal and return it with the version that the database assigned."""
    record = SavedAppraisal.from_result(
        AppraisalResult.from_appraisal(market, draft.appraisal),
        workspace.user,
        workspace.get_preferences().offer_validity_days,
    )
    saved = appraisals.save_appraisal(workspace.database, record, draft.saved_version, draft.confirmed_version)
    unconfirmed_version = draft.previous_version if draft.previous_appraisal else ""
    return replace(
        draft, saved_version=saved.version, saved_appraisal=draft.appraisal, previous_version=unconfirmed_version
    )


def is_draft_stored(workspace: Workspace, draft: Draft) -> bool:
    """Return whether `draft` is saved and unchanged, and the saved appraisal has not been deleted or replaced."""
    if not draft.is_saved or draft.confirmed_version:
        return False
    with suppress(LeafSimError):  # an unreadable book does not stop a valuation; saving reports it
        return appraisals.is_appraisal_stored(workspace.database, draft.saved_version, draft.appraisal)
    return False


def resolve_appraisal_market(workspace: Workspace, saved: SavedAppraisal, selected_market: Market) -> Market | None:
    """Return the market that `saved` was appraised in, or `selected_market` if that one cannot be opened.

    Return None if the market's currency differs from the appraisal's.
    """
    market = selected_market
    with suppress(LeafSimError):
        market = workspace.open_market(saved.market_name)
    return market if market.basis.currency == saved.currency else None


def compute_current_prices(
    workspace: Workspace, saved_appraisals: list[SavedAppraisal], selected_market: Market
) -> list[float | None]:
    """Return today's price of each appraisal, including the dealer's adjustments, or None where it has no price."""
    indices_by_market = defaultdict(list)
    for index, saved in enumerate(saved_appraisals):
        indices_by_market[saved.market_name, saved.currency].append(index)
    prices: list[float | None] = [None for _ in saved_appraisals]
    for indices in indices_by_market.values():
        market = resolve_appraisal_market(workspace, saved_appraisals[indices[0]], selected_market)
        if market is None:
            continue
        results = market.estimate_all([saved_appraisals[index].current_appraisal.vehicle_to_price for index in indices])
        for index, result in zip(indices, results, strict=True):
            price_range = get_current_price_range(result, saved_appraisals[index].appraisal.total_adjustment)
            prices[index] = price_range.price if price_range else None
    return prices


def get_inventory_snapshot(workspace: Workspace, currency: str) -> inventory.InventorySnapshot:
    """Return the inventory in `currency`, cached until its version changes."""
    cache_key = (currency, inventory.get_inventory_version(workspace.database))
    return workspace.cache.get_or_compute(
        "stock", cache_key, lambda: inventory.load_inventory(workspace.database, currency)
    )


def list_replacement_vehicles(workspace: Workspace, market: Market) -> list[ReplacementVehicle]:
    """Return the vehicles in stock that have an asking price, by description, with prices that include VAT."""
    terms = workspace.get_deal_terms(market)
    vehicles = []
    for item in get_inventory_snapshot(workspace, market.basis.currency).in_stock:
        if item.asking_price:
            identifier = f" ({item.display_identifier})" if item.display_identifier else ""
            price = float(round(item.asking_price * item.get_vat_factor(terms)))
            vehicles.append(ReplacementVehicle(format_vehicle_name(item.vehicle) + identifier, price))
    return sorted(vehicles, key=lambda vehicle: vehicle.description)


def get_inventory_review(workspace: Workspace, market: Market) -> InventoryReview:
    """Return the review of all vehicles in stock, cached until the market, date, inventory or settings change."""
    snapshot = get_inventory_snapshot(workspace, market.basis.currency)
    terms, rule = workspace.get_deal_terms(market), inventory.load_ageing_rule(workspace.database)
    cache_key = (market.pricing_version, get_latest_index_month(), date.today(), snapshot.version, terms, rule)
    return workspace.cache.get_or_compute(
        "forecourt", cache_key, lambda: build_inventory_review(workspace, market, snapshot.items)
    )


def build_inventory_review(workspace: Workspace, market: Market, items: list[InventoryItem]) -> InventoryReview:
    """Return the review of those of `items` that are in stock. The others are only possible duplicates.

    Results are cached by vehicle for the day, so that editing one item does not reprice the others.
    """
    possible_duplicates = list_possible_duplicates(items)
    items = [item for item in items if not item.left_on]
    cached_results: dict[str, Estimate | Refusal] = workspace.cache.get_or_compute(
        "stock prices", (market.pricing_version, get_latest_index_month(), date.today()), dict
    )
    fingerprints = [f"{item.vehicle} {item.unit}" for item in items]
    uncached = {
        fingerprint: item
        for fingerprint, item in zip(fingerprints, items, strict=True)
        if fingerprint not in cached_results
    }
    cached_results.update(zip(uncached, price_inventory_items(market, list(uncached.values())), strict=True))
    results = [
        build_damage_refusal(result) if item.is_damaged else check_plate_price(result, item.asking_price)
        for result, item in zip(map(cached_results.__getitem__, fingerprints), items, strict=True)
    ]
    return InventoryReview(
        market,
        items,
        results,
        workspace.get_deal_terms(market),
        inventory.load_ageing_rule(workspace.database),
        possible_duplicates,
    )


def prepare_inventory_update(workspace: Workspace, priced_inventory: PricedInventory) -> PendingInventoryUpdate:
    """Return the changes that `priced_inventory` would make. Raise LeafSimError above MAX_INVENTORY_SIZE rows."""
    if len(priced_inventory.results) > MAX_INVENTORY_SIZE:
        raise LeafSimError(
            f"My stock holds {MAX_INVENTORY_SIZE:,} cars. Price a longer list with `leafsim price`.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    currency = priced_inventory.market.basis.currency
    snapshot = get_inventory_snapshot(workspace, currency)
    diff = compute_inventory_diff(
        snapshot.items,
        build_list_rows(priced_inventory),
        has_prices=priced_inventory.imported.asking_prices is not None,
    )
    is_first = not any(item.is_listed for item in snapshot.in_stock)
    return PendingInventoryUpdate(diff, snapshot.version, priced_inventory.imported.tables[0].name, currency, is_first)


def apply_inventory_update(workspace: Workspace, update: PendingInventoryUpdate, retain_missing: bool = False) -> None:
    """Save `update`. With `retain_missing`, vehicles that the list omits stay in stock."""
    diff = update.diff.with_missing_retained() if retain_missing else update.diff
    inventory.save_inventory_import(
        workspace.database, diff, update.base_version, update.file_name, update.currency, workspace.user
    )


def clear_inventory(workspace: Workspace, currency: str, base_version: str) -> None:
    """Remove every vehicle from stock, including unlisted purchases, by importing an empty list."""
    diff = InventoryDiff(missing_items=get_inventory_snapshot(workspace, currency).in_stock)
    inventory.save_inventory_import(workspace.database, diff, base_version, "an empty list", currency, workspace.user)


def find_dealer_sales_market(workspace: Workspace, selected_market: Market) -> Market | None:
    """Return `selected_market` if it has sold prices, else the newest such market in its currency, else None."""
    if selected_market.basis.price_kind == SOLD:
        return selected_market
    for entry in sorted(workspace.list_appendable_markets(), key=lambda entry: entry.origin.is_separate):
        if (entry.basis.price_kind, entry.basis.currency) == (SOLD, selected_market.basis.currency):
            return workspace.open_market(entry.name)
    return None


def get_turnover(workspace: Workspace, market: Market) -> Turnover:
    """Return the turnover statistics, cached until the market, date, inventory or deal terms change."""
    snapshot, terms = get_inventory_snapshot(workspace, market.basis.currency), workspace.get_deal_terms(market)
    cache_key = (market.version, get_latest_index_month(), date.today(), snapshot.version, terms)
    return workspace.cache.get_or_compute(
        "turnover", cache_key, lambda: Turnover.from_market(market, snapshot.items, terms)
    )


def load_backtest(workspace: Workspace, market: Market) -> pd.DataFrame:
    """Return the stored forecasts of `market`, joined to its sales."""
    return backtest.join_forecasts_to_sales(appraisals.load_forecasts(workspace.database, market.name), market)


def match_sold_appraisals(workspace: Workspace, market: Market) -> pd.DataFrame:
    """Return the saved appraisals joined, by registration, to the sales of `market`."""
    sales = market.ledger.sales
    plates = sales[REGISTRATION].dropna() if REGISTRATION in sales else []
    matches = appraisals.find_appraisals_by_plate(workspace.database, plates, market.basis.currency)
    return backtest.join_appraisals_to_sales(matches, market)


def export_workspace_workbook(workspace: Workspace, market_name: str | None = None) -> bytes:
    """Return an xlsx file of the database and of the sales in every appendable market.

    Stock is valued in `market_name`, or else in the default market, or the newest one of its currency.
    """
    from leafsim.presentation import exports  # lazy import: the first valuation does not need it

    markets = [workspace.open_market(entry.name) for entry in workspace.list_appendable_markets() if entry.sources]
    search_result, snapshot = (
        appraisals.search_appraisals(workspace.database),
        inventory.load_inventory(workspace.database),
    )
    open_appraisals = [saved for saved in search_result.appraisals if saved.status == OPEN]
    reviews = []
    current_prices: dict[int | None, float | None] = {}
    for currency in {item.currency for item in snapshot.in_stock} | {saved.currency for saved in open_appraisals}:
        if market := _find_market_in_currency(workspace, currency, market_name):
            items = [item for item in snapshot.items if item.currency == currency]
            reviews.append(build_inventory_review(workspace, market, items))
            group = [saved for saved in open_appraisals if saved.currency == currency]
            current_prices |= zip(
                (saved.id for saved in group), compute_current_prices(workspace, group, market), strict=True
            )
    corrupt_rows = [
        *search_result.corrupt_rows,
        *snapshot.corrupt_rows,
        *inventory.list_corrupt_history_rows(workspace.database),
        *inventory.list_corrupt_settings(workspace.database),
    ]
    return exports.build_database_workbook(
        [(saved, current_prices.get(saved.id)) for saved in search_result.appraisals],
        snapshot.items,
        reviews,
        corrupt_rows,
        inventory.list_inventory_imports(workspace.database),
        inventory.load_ageing_rule(workspace.database),
        [(market, appraisals.load_forecasts(workspace.database, market.name)) for market in markets],
    )


def _find_market_in_currency(workspace: Workspace, currency: str, preferred_name: str | None) -> Market | None:
    """Return the first readable market in `currency`: `preferred_name`, the default, the others by age, the guide."""
    saved_names = [entry.name for entry in workspace.list_markets() if entry.basis.currency == currency]
    for name in filter(None, [preferred_name, workspace.get_default_market_name(), *saved_names, GUIDE_MARKET_NAME]):
        with suppress(LeafSimError):
            if (market := workspace.open_market(name)).basis.currency == currency:
                return market
    return None
