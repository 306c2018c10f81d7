"""Tests of text normalization."""

import pytest

from leafsim.vehicles.text import normalize_key


@pytest.mark.parametrize(("first", "second"), [(" ŠKODA ", "skoda"), ("C-Class", "c class")])
def test_normalize_key_ignores_case_accents_and_punctuation(first, second):
    assert normalize_key(first) == normalize_key(second)


def test_normalize_key_retains_plus_sign():
    assert normalize_key("Ka+") != normalize_key("KA")
