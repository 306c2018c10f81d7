"""Build the UK guide as a market, named `sample` in URLs, commands and code."""

from dataclasses import replace
from datetime import date

from leafsim.guide import UkGuide, load_advert_groups
from leafsim.markets.market_data import MarketData, Provenance
from leafsim.pricing.training.guide_artifacts import build_guide_artifacts
from leafsim.vehicles.basis import ADVERTISED, PriceBasis

GUIDE_MARKET_NAME = "sample"
GUIDE_TITLE = "UK guide"


def is_built_in(name: str) -> bool:
    """Return whether `name` is the built-in market's name or title, ignoring case."""
    return name.strip().casefold() in (GUIDE_MARKET_NAME, GUIDE_TITLE.casefold())


def get_market_title(name: str) -> str:
    """Return the display name of the market `name`."""
    return GUIDE_TITLE if name == GUIDE_MARKET_NAME else name


def get_guide_market_version() -> str:
    """Return a version that changes yearly, because the catalogue's production years extend to the current year."""
    return f"{UkGuide.load().version}-{date.today():%Y}"


def get_guide_basis() -> PriceBasis:
    """Return the built-in market's price basis, without its vehicle count."""
    return PriceBasis(
        "GBP",
        "miles",
        ADVERTISED,
        UkGuide.load().latest_advert_date,
        region="UK",
        has_multiple_dates=True,
        is_guide=True,
    )


def build_guide_market() -> MarketData:
    """Return the built-in market for today's date."""
    artifacts = build_guide_artifacts(UkGuide.load(), load_advert_groups(), date.today())
    basis = replace(get_guide_basis(), vehicle_count=len(artifacts.vehicles))
    return MarketData(GUIDE_MARKET_NAME, get_guide_market_version(), basis, Provenance(), [], artifacts)
