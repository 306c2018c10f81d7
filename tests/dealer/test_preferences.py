"""Tests of the per-user defaults."""

from leafsim.dealer.preferences import Preferences
from leafsim.storage import user_files


def test_load_preferences_per_user_with_case_insensitive_email():
    user_files.save_preferences(Preferences(dealership_name="Łódź Cars", preparation_cost=250.0), "a@example.com")
    assert user_files.load_preferences("A@example.com").preparation_cost == 250
    assert user_files.load_preferences() == Preferences()
