"""Define the fixtures that the import tests share."""

from dataclasses import replace

import pytest

from leafsim.markets import operations
from tests.factories import import_dataframe, train_test_market
from tests.markets.helpers import INITIAL_SALES


@pytest.fixture(scope="session")
def target_market():
    """Return a market trained on INITIAL_SALES."""
    return train_test_market("m", import_dataframe(INITIAL_SALES))


@pytest.fixture
def skip_training(monkeypatch):
    """Make every operation change only the sources, the provenance and therefore the ledger of a market."""

    def replace_sources(market, sources, provenance, progress, ledger=None):
        updated_market = replace(market, sources=sources, provenance=provenance)
        if ledger:
            vars(updated_market)["ledger"] = ledger  # fills the cached property
        return updated_market

    monkeypatch.setattr(operations, "_retrain_market", replace_sources)
    monkeypatch.setattr(operations, "validate_training_data", lambda *args: None)
