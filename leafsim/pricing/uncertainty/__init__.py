"""Prediction uncertainty: its features, conformal prediction intervals and confidence levels."""
