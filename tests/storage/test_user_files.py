"""Stored preferences."""

from pathlib import Path

import pytest

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.offer import DealTerms
from leafsim.dealer.preferences import Preferences
from leafsim.errors import ErrorCode
from leafsim.services import Workspace
from leafsim.storage import user_files
from tests.assertions import raises_code

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


def test_load_preferences_defaults_to_margin_scheme_for_gbp_only(data_directory):
    assert user_files.load_preferences().build_deal_terms("GBP").margin_scheme
    assert not user_files.load_preferences().build_deal_terms("USD").margin_scheme
    Workspace().update_preferences(target_profit=AmountRule.from_amount(900))
    assert not user_files.load_preferences().build_deal_terms("USD").margin_scheme
    released_json = (STORED_DIRECTORY / "format-1/preferences/local.json").read_text().replace("true", "false")
    (data_directory / "preferences/local.json").write_text(released_json)
    assert user_files.load_preferences().build_deal_terms("GBP") == DealTerms(
        250, AmountRule.from_amount(1_200), False, 20
    )


@pytest.mark.parametrize(
    "content",
    [
        "",
        "{}",
        "[]",
        "null",
        '{"costs": 25',
        '{"costs": NaN}',
        '{"costs": -5}',
        '{"costs": "x"}',
        '{"buying": 3}',
        '{"profit": -5}',
        '{"profit": {"bands": []}}',
        '{"condition_amounts": [0]}',
    ],
)
def test_load_preferences_corrupt_file_raises_and_is_preserved(data_directory, content):
    path = user_files.get_preferences_path("")
    path.parent.mkdir(parents=True)
    path.write_text(content)
    for operation in (user_files.load_preferences, lambda: Workspace().update_preferences(dealership_name="A")):
        with raises_code(ErrorCode.STORED_DATA_UNREADABLE):
            operation()
    user_files.quarantine_preferences()
    assert user_files.load_preferences() == Preferences()
    assert [file.read_text() for file in path.parent.iterdir()] == [content]
