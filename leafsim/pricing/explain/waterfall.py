"""Compute exact Shapley values, and convert log-price contributions to integer amounts that sum to the price change."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import NamedTuple, Self

import numpy as np

_EPSILON = 1e-12


class Endpoint(NamedTuple):
    """Hold the label and price at one end of a waterfall."""

    label: str
    amount: float


class WaterfallStep(NamedTuple):
    """Hold one attribute's contribution, in currency units."""

    attribute: str
    label: str
    amount: int


@dataclass(frozen=True)
class Waterfall:
    """Decompose `end - start` into steps that sum to it exactly."""

    start_label: str
    start: int
    steps: list[WaterfallStep]  # largest first
    end_label: str
    end: int

    @classmethod
    def from_contributions(
        cls, start: Endpoint, end: Endpoint, contributions: dict[str, float], labels: dict[str, str]
    ) -> Self:
        """Return the waterfall for log-price `contributions`. `labels` has the display text for the same keys."""
        amounts = convert_log_contributions(np.array(list(contributions.values())), start.amount)
        # Distribute the endpoints' rounding error in proportion to magnitude, so that a step of 0 stays 0.
        magnitudes = np.abs(amounts)
        if magnitudes.any():
            rounding_error = round(end.amount) - round(start.amount) - amounts.sum()
            amounts += rounding_error * magnitudes / magnitudes.sum()
        # Rounding the running total, not each step, keeps the sum exact.
        rounded_amounts = np.diff(np.round(np.cumsum(amounts)), prepend=0).astype(int).tolist()
        steps = [
            WaterfallStep(name, labels[name], amount)
            for name, amount in zip(contributions, rounded_amounts, strict=True)
        ]
        steps.sort(key=lambda step: abs(step.amount), reverse=True)
        return cls(start.label, round(end.amount) - sum(rounded_amounts), steps, end.label, round(end.amount))


def convert_log_contributions(contributions: np.ndarray, start: float | np.ndarray) -> np.ndarray:
    """Return log-price `contributions` (attributes on axis 0) in currency units.

    The scale is the logarithmic mean (end - start) / (ln end - ln start), which preserves signs and additivity.
    """
    log_ratio = contributions.sum(axis=0)
    log_ratio = np.where(log_ratio == 0, _EPSILON, log_ratio)
    return contributions * start * np.expm1(log_ratio) / log_ratio


def compute_exact_shapley(player_count: int, value_function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the Shapley values by enumerating every coalition.

    `value_function` maps a boolean array of shape (coalition count, `player_count`) to one value per coalition.
    """
    # Bit i of a coalition's bitmask is set if it contains player i.
    bitmasks = np.arange(2**player_count)
    bits = 2 ** np.arange(player_count)
    coalitions = (bitmasks[:, None] & bits) != 0
    coalition_values = value_function(coalitions)
    sizes = coalitions.sum(axis=1)
    weight_by_size = np.array([1 / (player_count * comb(player_count - 1, size)) for size in range(player_count)])
    shapley_values = np.zeros(player_count)
    for player in range(player_count):
        excluding_player = bitmasks[~coalitions[:, player]]
        marginal_contributions = coalition_values[excluding_player + bits[player]] - coalition_values[excluding_player]
        shapley_values[player] = weight_by_size[sizes[excluding_player]] @ marginal_contributions
    return shapley_values


def round_prices(price: np.ndarray) -> np.ndarray:
    """Return `price` rounded to a step that grows with it: 10 at 9,000, 50 at 30,000 and 100 at 60,000."""
    decade = 10 ** np.floor(np.log10(np.maximum(price, 1)))
    step = np.where(price < 5 * decade, decade / 200, decade / 100)
    step = np.maximum(step, 1)
    return (np.round(price / step) * step).astype(np.int64)
