"""A workspace's market lists."""

from dataclasses import replace

from leafsim.services import Workspace
from leafsim.storage import market_repository


def test_list_appendable_markets_excludes_public_markets(dealer_market):
    market_repository.save_market(dealer_market)
    market_repository.save_market(
        replace(
            dealer_market, name="uk", version="public", provenance=replace(dealer_market.provenance, is_public=True)
        )
    )
    assert [entry.name for entry in Workspace().list_appendable_markets()] == ["small"]
