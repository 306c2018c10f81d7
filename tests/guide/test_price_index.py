"""The shipped price index."""

import numpy as np
import pytest

from leafsim.guide import MIN_INDEX_DECIMAL_YEAR, compute_extrapolation_half_width, compute_log_price_level
from leafsim.guide.price_index import FUELS, parse_decimal_year


def test_price_level_follows_official_series():
    def compute_change(start, end):
        return compute_log_price_level(parse_decimal_year(end), 5, "Petrol") - compute_log_price_level(
            parse_decimal_year(start), 5, "Petrol"
        )

    assert compute_change("2015-01-16", "2018-01-16") == pytest.approx(np.log(94.497 / 103.363), abs=0.002)
    assert compute_change("2040-01-01", "2045-01-01") == 0
    assert np.isfinite(compute_log_price_level(MIN_INDEX_DECIMAL_YEAR, [0, 40, np.nan], ["Diesel", None, "LPG"])).all()


def test_price_level_deviations_by_age_and_fuel():
    young, old = compute_log_price_level(2025, [1, 10], "Petrol") - compute_log_price_level(2020.5, [1, 10], "Petrol")
    assert old > young + 0.1 > 0.2
    assert compute_log_price_level(2025, 3, "Electric") - compute_log_price_level(2022.8, 3, "Electric") < -0.3


@pytest.mark.parametrize("fuel", [*FUELS, None])
def test_extrapolation_half_width_increases_with_time(fuel):
    by_gap = compute_extrapolation_half_width(2020.5, np.linspace(2020.5, 2035, 30), 5, fuel)
    assert by_gap[0] == 0 and (np.diff(by_gap) > 0).all()
    assert compute_extrapolation_half_width(2040, 2041, 5, fuel) > compute_extrapolation_half_width(2023, 2024, 5, fuel)
    assert compute_extrapolation_half_width(2024, 2021, 5, fuel) == compute_extrapolation_half_width(
        2021, 2024, 5, fuel
    )


def test_price_level_includes_november_2026():
    july, november = compute_log_price_level([2026 + 6.5 / 12, 2026 + 10.5 / 12], 5, "Petrol")
    assert november - july == pytest.approx(np.log(106.5 / 109.9), abs=0.001)
