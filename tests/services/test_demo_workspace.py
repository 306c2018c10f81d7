"""Limits and isolation of demo sessions."""

import gc
from dataclasses import replace

from leafsim.errors import ErrorCode
from leafsim.services import DemoWorkspace, Workspace, demo_workspace
from leafsim.storage import market_repository
from tests.assertions import raises_code


def test_demo_workspace_enforces_session_and_total_market_limits(dealer_market, monkeypatch):
    def save_copy(workspace, name):
        workspace.save_market(replace(dealer_market, name=name, version=f"{id(workspace)} {name}"))

    monkeypatch.setattr(demo_workspace, "MAX_TOTAL_BYTES", 4.5 * demo_workspace._estimate_market_bytes(dealer_market))
    first, second = DemoWorkspace(), DemoWorkspace()
    for name in "abc":
        save_copy(first, name)
    with raises_code(ErrorCode.LIMIT_EXCEEDED):
        save_copy(first, "d")
    save_copy(second, "a")
    with raises_code(ErrorCode.SERVER_BUSY):
        save_copy(second, "b")
    del first
    gc.collect()
    save_copy(second, "b")
    assert [entry.name for entry in second.list_markets()] == ["b", "a"]


def test_demo_workspace_cannot_access_private_markets(dealer_market):
    market_repository.save_market(dealer_market)
    workspace = DemoWorkspace()
    for operation in (
        workspace.open_market,
        workspace.delete_market,
        lambda name: workspace.rename_market(name, "mine"),
    ):
        with raises_code(ErrorCode.MARKET_NOT_FOUND):
            operation("small")
    with raises_code(ErrorCode.MARKET_NOT_FOUND):
        workspace.save_market(dealer_market, replacing=dealer_market.version)
    assert [entry.name for entry in Workspace().list_markets()] == ["small"]
