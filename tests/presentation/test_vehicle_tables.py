"""Tests of the tables of comparables."""

from leafsim.presentation.vehicle_tables import build_comparables_table
from tests.factories import (
    FIESTA,
)


def test_build_comparables_table_shows_difference_as_text_and_tint(dealer_market):
    valuation = dealer_market.value(FIESTA)
    cells = build_comparables_table(dealer_market, valuation)["Miles"][1:]
    differences = [abs(comparable.car["mileage"] - 24_000) for comparable in valuation.comparables]
    assert len(differences) == 10
    pairs = sorted(zip(differences, cells, strict=True))
    assert all(f"{difference:,.0f})" in cell.text for difference, cell in pairs)
    strengths = [cell.strength for _, cell in pairs]
    assert strengths == sorted(strengths)
