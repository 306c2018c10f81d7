"""Piecewise-linear interpolation between knots, constant beyond them."""

import numpy as np


def locate_knot_intervals(knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the knot below each value, and the value's fractional position towards the next knot."""
    position = np.interp(values, knots, np.arange(len(knots)))
    lower = np.fmin(position, len(knots) - 2).astype(int)
    return lower, position - lower


def interpolate_curves(
    curves: np.ndarray, curve_indices: np.ndarray, knots: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Evaluate row `curve_indices` of `curves`, curve_indices has one column per knot, at each of `values`."""
    lower, fraction = locate_knot_intervals(knots, values)
    return curves[curve_indices, lower] * (1 - fraction) + curves[curve_indices, lower + 1] * fraction
