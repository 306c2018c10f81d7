"""Vehicles and helpers shared by the guide's tests."""

import pandas as pd

from data.guide_fit.cross_validation import to_column_arrays

QASHQAI = {
    "make": "Nissan",
    "model": "Qashqai",
    "year": 2019,
    "mileage": 45_000,
    "fuel": "Petrol",
    "transmission": "Manual",
    "engine_size": 1.3,
    "when": 2025.2,
}


def build_qashqai(**overrides):
    return to_column_arrays(pd.DataFrame([QASHQAI | overrides]))


def compute_log_price(guide, vehicles):
    return sum(guide.compute_effects(vehicles).values())
