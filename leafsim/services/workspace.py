"""The workspace: one user's access to markets, the database, drafts, preferences and background jobs."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from leafsim.cache import Cache, IdentityKey
from leafsim.dealer.draft import Draft
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.preferences import Preferences
from leafsim.dealer.query_params import MarketFilter
from leafsim.dealer.stock_evidence import add_stock
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import get_data_directory
from leafsim.ingest import SalesImport
from leafsim.ingest.limits import DEFAULT_LIMITS
from leafsim.markets import GUIDE_MARKET_NAME, Market, built_in, datasets, index_update
from leafsim.markets.imports import find_base_incompatibility
from leafsim.markets.market_data import Provenance
from leafsim.progress import ProgressCallback, ignore_progress
from leafsim.services import market_cache
from leafsim.services.job_queue import JOB_QUEUE, Job, TaskResult
from leafsim.storage import appraisals, inventory, market_repository, user_files
from leafsim.storage.database import DATABASE_FILE, Database
from leafsim.storage.lot_lists import LotListStore
from leafsim.storage.market_directory import MarketInfo
from leafsim.storage.user_files import FileDraftStore, InMemoryDraftStore

STOCKED_MARKET_KEY = "market with stock"


class SuspendedContext(NamedTuple):
    """The market, appraisal and Market page filter to restore when the tour ends."""

    market_name: str = ""
    draft: Draft | None = None
    default_draft: Draft | None = None
    market_filter: MarketFilter | None = None


class Workspace:
    """The workspace of a local user or a team member. A team shares its markets and its database."""

    is_demo = False
    is_synthetic = False
    limits = DEFAULT_LIMITS

    def __init__(self, user: str = "") -> None:
        """Create the workspace of `user`: an authenticated email address, or "" in local mode."""
        self.user = user
        self.drafts: FileDraftStore | InMemoryDraftStore = FileDraftStore(user)
        self.lot_lists: LotListStore | None = LotListStore(user)  # None if nothing may be written to disk
        self.job: Job | None = None  # the most recent job, until the user dismisses it
        self.database = Database(get_data_directory() / DATABASE_FILE)
        self.context_before_tour: SuspendedContext | None = None  # held here to survive a page reload
        self.cache = Cache()

    def list_markets(self) -> list[MarketInfo]:
        """Return the saved markets visible to this user, newest first. Every market lookup goes through this list."""
        return market_repository.list_markets()

    def list_editable_markets(self) -> list[MarketInfo]:
        """Return the markets that the user may rename or delete."""
        return self.list_markets()

    def list_appendable_markets(self) -> list[MarketInfo]:
        """Return the markets that accept further files: those that are editable, readable and not public."""
        return [
            entry for entry in self.list_editable_markets() if not entry.error_message and not entry.origin.is_public
        ]

    def list_base_market_names(self, sales: SalesImport) -> list[str]:
        """Return the compatible base markets for `sales`: the guide, which covers every make, then largest first."""
        candidates = [MarketInfo(GUIDE_MARKET_NAME, basis=built_in.get_guide_basis(), origin=Provenance())]
        trained_markets = [entry for entry in self.list_markets() if not entry.basis.is_guide]
        candidates += sorted(trained_markets, key=lambda entry: entry.basis.vehicle_count, reverse=True)
        readable = [entry for entry in candidates if not entry.error_message]
        return [
            entry.name
            for entry in readable
            if not find_base_incompatibility(entry.name, entry.basis, entry.origin, sales)
        ]

    def find_market(self, name: str) -> MarketInfo | None:
        """Return the visible market called `name`, or None."""
        return market_repository.find_by_name(name, self.list_markets())

    def find_public_market(self, dataset: datasets.PublicDataset) -> MarketInfo | None:
        """Return the newest readable market trained on `dataset`, or None."""
        public_markets = (entry for entry in self.list_markets() if entry.origin.is_public and not entry.error_message)
        return next((entry for entry in public_markets if datasets.identify_dataset(entry.basis) is dataset), None)

    def get_default_market_name(self) -> str:
        """Return the name of the dealer's market, else of the newest that is not separate, else of the guide."""
        return market_repository.get_default_market_name(self.list_markets())

    def find_dealer_market(self) -> MarketInfo | None:
        """Return the market that takes the dealer's sales, stock and other sellers' adverts, or None."""
        return market_repository.find_dealer_market(self.list_editable_markets())

    def canonicalize_market_name(self, name: str) -> str:
        """Return the stored spelling of `name`, or `name` truncated to MAX_NAME_LENGTH if no market matches."""
        entry = self.find_market(name)
        if entry:
            return entry.name
        return GUIDE_MARKET_NAME if built_in.is_built_in(name) else name[: market_repository.MAX_NAME_LENGTH]

    def generate_market_name(self, stem: str) -> str:
        """Return an unused market name based on `stem`."""
        return market_repository.generate_unique_name(stem, self.list_markets())

    def open_market(self, name: str, progress: ProgressCallback = ignore_progress) -> Market:
        """Return the saved or built-in market called `name`. Raise LeafSimError if there is none."""
        return self.add_dealer_stock(self._open_stored_market(name, progress))

    def add_dealer_stock(self, market: Market) -> Market:
        """Return `market` with the stock as evidence if it is the dealer's market, or the guide until they have one."""
        dealer_market = self.find_dealer_market()
        if market.name != (dealer_market.name if dealer_market else GUIDE_MARKET_NAME):
            return market
        try:
            stock_version = inventory.get_inventory_version(self.database)
            terms = self.get_deal_terms(market)
            cache_key = (IdentityKey(market), stock_version, terms.margin_scheme, terms.vat_rate, date.today())
            return self.cache.get_or_compute(
                STOCKED_MARKET_KEY,
                cache_key,
                lambda: add_stock(
                    market, inventory.load_inventory(self.database, market.basis.currency).in_stock, terms
                ),
            )
        except LeafSimError:  # pricing needs neither the book nor the preferences, and other pages report the error
            return market

    def _open_stored_market(self, name: str, progress: ProgressCallback) -> Market:
        entry = self.find_market(name)
        if entry:
            return market_cache.get_saved_market(entry, progress)
        if built_in.is_built_in(name):
            return market_cache.get_guide_market(progress)
        raise LeafSimError(
            f"There is no market called “{name}” here. Choose another at the top of the page.",
            code=ErrorCode.MARKET_NOT_FOUND,
        )

    def check_can_save(self, name: str, replacing: str | None = None) -> None:
        """Raise LeafSimError if the market could not be saved. Call it before training, to fail early."""
        if replacing is None:
            market_repository.check_name_available(market_repository.validate_market_name(name), self.list_markets())
        market_repository.check_writable()

    def save_market(self, market: Market, replacing: str | None = None) -> None:
        """Save `market`. `replacing` is the version that it was derived from, or None for a new market."""
        market_repository.save_market(market, replacing)

    def rename_market(self, name: str, new_name: str) -> str:
        """Rename the market and the database's references to it, and return the validated new name."""
        old_name = self.canonicalize_market_name(name)
        new_name = market_repository.rename_market(name, new_name)
        appraisals.update_market_name(self.database, old_name, new_name)
        return new_name

    def delete_market(self, name: str) -> None:
        """Evict the market `name` from the cache and delete it."""
        entry = self.find_market(name)
        if entry:
            market_cache.invalidate_market(entry.directory)
            self.cache.discard(STOCKED_MARKET_KEY)
        market_repository.delete_market(name)

    def update_price_index(self) -> index_update.IndexUpdate:
        """Download later months of the official index, for every user of this data directory."""
        return index_update.update_price_index()

    def get_preferences(self) -> Preferences:
        """Return the user's stored preferences."""
        return user_files.load_preferences(self.user)

    def get_deal_terms(self, market: Market) -> DealTerms:
        """Return the user's default deal terms in the currency of `market`."""
        return self.get_preferences().build_deal_terms(market.basis.currency)

    def update_preferences(self, **changes: Any) -> None:
        """Apply `changes` to the stored preferences, which are reloaded because another tab may have changed them."""
        user_files.save_preferences(replace(self.get_preferences(), **changes), self.user)

    @property
    def is_busy(self) -> bool:
        """Return whether this workspace has a queued or executing job."""
        return self.job is not None and self.job.is_running

    def submit_job(
        self,
        title: str,
        task: Callable[[ProgressCallback], TaskResult],
        advice: str = "",
        dataset: datasets.PublicDataset | None = None,
    ) -> Job:
        """Enqueue `task` and return its job. Raise LeafSimError if a job is unfinished or the queue is full."""
        if self.job and self.job.is_running:
            raise LeafSimError(
                f"{self.job.title} has not finished yet. Try again when it has.", code=ErrorCode.JOB_IN_PROGRESS
            )
        job = Job(title, task, advice, dataset)
        JOB_QUEUE.submit_job(job)
        self.job = job
        return job
