"""Fixtures for the shipped guide."""

import pytest

from leafsim.guide import UkGuide


@pytest.fixture(scope="session")
def guide():
    return UkGuide.load()


@pytest.fixture(scope="session")
def synthetic_vehicles(guide):
    return guide.generate_synthetic_vehicles(2026).assign(when=2026.5)
