"""The stock level model's leave-out predictions, against a refit."""

import numpy as np
import pytest

from leafsim.pricing.adverts.stock_level import StockLevelModel


def test_left_out_prediction_equals_refit_without_those_rows():
    rng = np.random.default_rng(0)
    vehicles = [{"make": f"make {index % 3}", "model": f"model {index % 7}"} for index in range(30)]
    log_prices, residuals = rng.normal(9.5, 0.2, 30), rng.normal(-0.1, 0.05, 30)
    log_prices[:2] = log_prices[2:].mean() + np.array([0.1, -0.1])  # both fits centre the slope on one mean
    full = StockLevelModel(vehicles, log_prices, residuals, np.zeros(30))
    refit = StockLevelModel(vehicles[2:], log_prices[2:], residuals[2:], np.zeros(28))
    assert full.predict(vehicles[:1], log_prices[:1], [[0, 1]]) == pytest.approx(
        refit.predict(vehicles[:1], log_prices[:1], [[]])
    )
