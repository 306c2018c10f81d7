"""The process-wide cache of loaded markets. Markets are immutable, so all sessions share them."""

from dataclasses import replace
from pathlib import Path

from leafsim.cache import Cache
from leafsim.filesystem import get_data_directory
from leafsim.markets import Market, built_in
from leafsim.markets.index_update import get_latest_index_month
from leafsim.progress import ProgressCallback
from leafsim.storage import market_repository
from leafsim.storage.market_directory import MarketInfo

_MAX_CACHED_MARKETS = 5

_markets = Cache(max_size=_MAX_CACHED_MARKETS)  # keyed by directory, so a new version replaces the previous one


def get_guide_market(progress: ProgressCallback) -> Market:
    """Return the built-in guide market, loading it on a cache miss."""
    version = (built_in.get_guide_market_version(), built_in.GUIDE_MARKET_NAME)
    return _markets.get_or_compute(
        get_data_directory() / built_in.GUIDE_MARKET_NAME,
        version,
        lambda: Market.from_data(market_repository.open_guide_market(progress)),
    )


def get_saved_market(entry: MarketInfo, progress: ProgressCallback) -> Market:
    """Return the market of `entry` under `entry.name`, which in the demo differs from the stored name."""

    def load_market() -> Market:
        return Market.from_data(replace(market_repository.load_market(entry, progress), name=entry.name))

    return _markets.get_or_compute(entry.directory, (entry.version, entry.name, get_latest_index_month()), load_market)


def invalidate_market(directory: Path) -> None:
    """Evict the market in `directory`. This closes its files, which Windows requires before deleting them."""
    _markets.discard(directory)
