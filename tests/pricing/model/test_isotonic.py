"""The isotonic correction in age."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from leafsim.pricing.encoding import AGE, DECIMAL_YEAR, EncodedVehicles
from leafsim.pricing.model import isotonic


@given(
    st.lists(
        st.integers(-100, 100), min_size=isotonic.MIN_CLASSIC_AGE_YEARS + 1, max_size=isotonic.MIN_CLASSIC_AGE_YEARS + 1
    )
)
def test_isotonic_correction_matches_scipy(hundredths):
    log_prices = np.array(hundredths) / 100
    size = len(log_prices)
    ages = np.arange(size) - 0.75
    vehicles = EncodedVehicles({AGE: ages, DECIMAL_YEAR: np.zeros(size)}, {})
    grid = isotonic.AgeGrid(vehicles)
    corrections = grid.compute_corrections(np.interp(grid.vehicles[AGE], ages, log_prices))
    expected = isotonic_regression(log_prices, increasing=False).x
    np.testing.assert_allclose(log_prices + corrections, expected, atol=1e-9)
