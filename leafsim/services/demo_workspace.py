"""The workspace of one session of the public demo."""

import threading
from dataclasses import replace
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from leafsim.dealer.preferences import Preferences
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.limits import DEMO_LIMITS, MB
from leafsim.markets import Market, datasets
from leafsim.progress import ProgressCallback
from leafsim.services.workspace import STOCKED_MARKET_KEY, Workspace
from leafsim.storage import appraisals, market_repository
from leafsim.storage.database import InMemoryDatabase
from leafsim.storage.market_directory import MarketInfo
from leafsim.storage.user_files import InMemoryDraftStore

MAX_MARKETS_PER_SESSION = 3
MAX_TOTAL_BYTES = 1_000 * MB  # for the markets of all sessions together
_MARKET_OVERHEAD_BYTES = 5 * MB  # the model, and the tables whose size is independent of the vehicle count
_BYTES_PER_VEHICLE = 400  # excluding the leaf index
_BYTES_PER_ADVERT = 1_000  # including its leaves

_LIVE_MARKETS: WeakValueDictionary[str, Market] = WeakValueDictionary()  # an entry is collected with its session
_LIVE_MARKETS_LOCK = threading.Lock()


class DemoWorkspace(Workspace):
    """A workspace that reads only the public markets, and holds its own data in memory, private to the session."""

    is_demo = True
    limits = DEMO_LIMITS

    def __init__(self, draft_owner: str = "") -> None:
        """Create an empty workspace that shares drafts only with others of the same `draft_owner`."""
        super().__init__()
        self.drafts = InMemoryDraftStore(draft_owner)
        self.lot_lists = None
        self.database = InMemoryDatabase()
        self._markets: dict[str, Market] = {}
        self._preferences = Preferences()

    def list_markets(self) -> list[MarketInfo]:
        # Public markets are listed under their dataset's name, because the host's name for one may be private.
        public_markets = {}
        for entry in reversed(market_repository.list_markets()):
            dataset = datasets.identify_dataset(entry.basis)
            if entry.origin.is_public and dataset:
                public_markets[dataset.market_name] = replace(entry, name=dataset.market_name)
        return [*self.list_editable_markets(), *public_markets.values()]

    def list_editable_markets(self) -> list[MarketInfo]:
        newest_first = reversed(list(self._markets.values()))
        return [
            MarketInfo(
                market.name,
                version=market.version,
                basis=market.basis,
                origin=market.provenance,
                sources=tuple(source.metadata for source in market.sources),
                advert_files=tuple(file.metadata for file in market.adverts.files),
            )
            for market in newest_first
        ]

    def _open_stored_market(self, name: str, progress: ProgressCallback) -> Market:
        return self._markets.get(name) or super()._open_stored_market(name, progress)

    def check_can_save(self, name: str, replacing: str | None = None) -> None:
        if replacing is None:
            market_repository.check_name_available(market_repository.validate_market_name(name), self.list_markets())
            if len(self._markets) >= MAX_MARKETS_PER_SESSION:
                raise LeafSimError(
                    f"The demo holds {MAX_MARKETS_PER_SESSION} markets for each visit. Delete one first.",
                    code=ErrorCode.LIMIT_EXCEEDED,
                )
        elif name not in self._markets:
            raise LeafSimError(f"“{name}” is not one of this visit's own markets.", code=ErrorCode.MARKET_NOT_FOUND)

    def save_market(self, market: Market, replacing: str | None = None) -> None:
        self.check_can_save(market.name, replacing)
        with _LIVE_MARKETS_LOCK:
            other_markets = [live for live in _LIVE_MARKETS.values() if live.version != replacing]
            if sum(map(_estimate_market_bytes, [market, *other_markets])) > MAX_TOTAL_BYTES:
                raise LeafSimError(
                    "The demo is full of other visitors' markets. Try again in a few minutes.",
                    code=ErrorCode.SERVER_BUSY,
                )
            _LIVE_MARKETS[market.version] = market
        self._markets[market.name] = market

    def rename_market(self, name: str, new_name: str) -> str:
        new_name = market_repository.validate_market_name(new_name)
        market_repository.check_name_available(new_name, [entry for entry in self.list_markets() if entry.name != name])
        renamed = replace(self._pop_market(name), name=new_name)
        with _LIVE_MARKETS_LOCK:
            self._markets[new_name] = _LIVE_MARKETS[renamed.version] = renamed
        appraisals.update_market_name(self.database, name, new_name)
        return new_name

    def delete_market(self, name: str) -> None:
        self._pop_market(name)

    def update_price_index(self) -> NoReturn:
        raise LeafSimError("The demo cannot update the price index.", code=ErrorCode.UNAVAILABLE_IN_DEMO)

    def get_preferences(self) -> Preferences:
        return self._preferences

    def update_preferences(self, **changes: Any) -> None:
        self._preferences = replace(self._preferences, **changes)

    def _pop_market(self, name: str) -> Market:
        """Remove and return the session's market `name`. Raise LeafSimError if it has none."""
        if name not in self._markets:
            raise LeafSimError(f"“{name}” is not one of this visit's own markets.", code=ErrorCode.MARKET_NOT_FOUND)
        self.cache.discard(STOCKED_MARKET_KEY)
        return self._markets.pop(name)


def _estimate_market_bytes(market: Market) -> int:
    return (
        _MARKET_OVERHEAD_BYTES
        + market.artifacts.leaf_index.blocks.nbytes
        + _BYTES_PER_VEHICLE * len(market.artifacts.vehicles)
        + _BYTES_PER_ADVERT * sum(file.metadata.row_count for file in market.adverts.files)
    )
