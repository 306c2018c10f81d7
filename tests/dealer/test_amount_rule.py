"""Tests of amounts that depend on a price."""

import json

import pytest

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.preferences import Preferences
from leafsim.errors import ErrorCode
from leafsim.storage.serialization import from_json, to_json
from tests.assertions import raises_code

BANDED_RULE = AmountRule.from_amount(800).add_band().update_band(1, min_amount=1_200, percent=10)


@pytest.mark.parametrize(("price", "expected"), [(0, 800), (9_999, 800), (10_000, 1_200), (20_000, 2_000)])
def test_compute_amount_by_band(price, expected):
    assert BANDED_RULE.compute_amount(price) == expected


def test_update_band_sorts_and_rejects_duplicate_start():
    rule = BANDED_RULE.add_band().update_band(2, min_price=5_000)
    assert [band.min_price for band in rule.bands] == [0, 5_000, 10_000]
    assert rule.remove_band(5_000) == BANDED_RULE
    with raises_code(ErrorCode.INVALID_ARGUMENT):
        rule.update_band(1, min_price=0)


def test_preferences_retain_stored_amounts_and_rules():
    released = from_json(json.dumps({"profit": 1_000.0, "condition_amounts": [0.0, -250.0, -750.0]}), Preferences)
    rules = (released.target_profit, *released.condition_adjustments)
    assert [rule.compute_amount(60_000) for rule in rules] == [1_000, 0, -250, -750]
    assert from_json(to_json(Preferences(target_profit=BANDED_RULE)), Preferences).target_profit == BANDED_RULE
