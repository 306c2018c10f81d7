"""Define the interface through which pricing uses any model, so that no caller tests a model's class.

Stored dataclasses annotate their fields with unions of the implementing classes, which deserialization needs.
"""

from typing import Protocol, Self

import numpy as np

from leafsim.guide import UkGuide
from leafsim.pricing.encoding import EncodedVehicles
from leafsim.pricing.model.additive import Contributions


class LogPriceModel(Protocol):
    """A model of log price from a vehicle's attributes and the date.

    Where a method takes `contributions`, it is `foundation.compute_contributions(vehicles)`, if already computed.
    """

    @property
    def foundation(self) -> FoundationModel:
        """Return the base model if there is one, else this model."""

    @property
    def dealer_weight(self) -> float:
        """Return the blend weight, from 0 to 1, of the model fitted to the market's own rows alone."""

    @property
    def is_pretrained(self) -> bool:
        """Return whether the parameters and intervals were fitted elsewhere, and hold on any date without rows."""

    @property
    def is_monotonic_in_age(self) -> bool:
        """Return whether predictions never rise with age, so that they need no isotonic correction."""

    def predict(self, vehicles: EncodedVehicles, contributions: Contributions | None = None) -> np.ndarray:
        """Return the log price of each of `vehicles`."""

    def compute_shapley_values(
        self, vehicles: EncodedVehicles, contributions: Contributions | None = None
    ) -> Contributions:
        """Return each attribute's Shapley value in log price, relative to the average vehicle."""


class FoundationModel(LogPriceModel, Protocol):
    """A self-contained model, which can also serve as the base of a dealer's market."""

    @property
    def guide(self) -> UkGuide | None:
        """Return the guide that supplies model aliases and production years, if there is one."""

    def compute_contributions(self, vehicles: EncodedVehicles) -> Contributions:
        """Return the additive effects on log price, by attribute."""

    def is_known_model(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return a mask of the `vehicles` whose make and model have fitted parameters."""

    def compute_half_width(self, vehicles: EncodedVehicles, log_price: np.ndarray) -> np.ndarray:
        """Return the half-width of the pretrained 80% interval in log price, or zeros if there is none."""

    def compute_index_adjustment(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the index adjustment that extrapolates log price beyond the dates of the training rows."""

    def hold_index_until(self, last_sale_year: float) -> Self:
        """Return this model as the base of a dealer's sales, whose trend covers the dates up to `last_sale_year`."""

    def compute_cohort_decay(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the part of the age effects that has decayed since the dates of the training rows."""
