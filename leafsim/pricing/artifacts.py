"""Define the output of training a market."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from leafsim.pricing.catalogue import Catalogue
from leafsim.pricing.encoding import ADVERT_COUNT
from leafsim.pricing.model.price_model import FoldModel, PriceModel
from leafsim.pricing.uncertainty.features import Residuals
from leafsim.pricing.uncertainty.intervals import IntervalCalibration
from leafsim.pricing.valuation_date import DateRange
from leafsim.similarity import LeafIndex


@dataclass(frozen=True)
class FittedParameters:
    """Hold the non-tabular training output, which a stored market serializes as JSON."""

    date_range: DateRange
    model: PriceModel
    catalogue: Catalogue
    calibration: IntervalCalibration
    residuals: Residuals  # one per training vehicle
    fold_models: list[FoldModel]  # for adjusting comparables; empty if too many rows for full cross-validation


@dataclass(frozen=True)
class TrainingArtifacts:
    """Hold the fitted parameters, the training vehicles and the tables derived from them."""

    parameters: FittedParameters
    # Indexed by id, dealer rows first. Columns: attributes, price, sale date (if any), extra features, DECIMAL_YEAR,
    # IS_DEALER_ROW, PRICE_KIND, ADVERT_COUNT (if any row is a group) and imputed specs.
    vehicles: pd.DataFrame
    leaf_index: LeafIndex  # over the rows of `vehicles`
    holdout_predictions: pd.DataFrame  # out-of-fold; training/metrics.py defines the columns
    effects: pd.DataFrame  # each attribute's contribution to the price, for a sample of the vehicles, by id

    def get_row_positions(self, ids: Collection[int]) -> np.ndarray:
        """Return the positions of `ids` in `vehicles`, omitting any id that is no longer present."""
        if not len(ids):
            return np.empty(0, int)
        all_ids, requested_ids = self.vehicles.index.to_numpy(), np.array(list(ids))
        sorted_positions = all_ids.searchsorted(requested_ids, sorter=self._id_sort_order)
        rows = self._id_sort_order[np.minimum(sorted_positions, len(all_ids) - 1)]
        return rows[all_ids[rows] == requested_ids]

    @cached_property
    def is_advert_group(self) -> np.ndarray:
        """Return a mask of the rows of `vehicles` that are groups of adverts."""
        if ADVERT_COUNT not in self.vehicles:
            return np.zeros(len(self.vehicles), bool)
        return self.vehicles[ADVERT_COUNT].notna().to_numpy()

    @cached_property
    def _id_sort_order(self) -> np.ndarray:
        """Return the argsort of the ids, which takes a quarter of the memory of a pandas index hash table."""
        return np.argsort(self.vehicles.index.to_numpy(), kind="stable")
