"""Assertions that several test modules share."""

import re

import pytest

from leafsim.errors import LeafSimError


def raises_code(code, match=None):
    """Return a context manager that expects a `LeafSimError` with `code`.

    `match` is a regular expression for the column or value that the message must name.
    """
    return pytest.raises(LeafSimError, match=match, check=lambda error: error.code is code)


def extract_numbers(text):
    """Return the unsigned numbers in `text`, in order."""
    return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", text)]
