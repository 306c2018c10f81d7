"""Training: from priced vehicles to a fitted, cross-validated and calibrated model."""
