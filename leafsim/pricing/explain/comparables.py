"""Adjust the prices of a vehicle's comparables to it.

A model trained on a comparable has fitted part of its residual, which biases the adjusted price towards the model's own
estimate. So a comparable is adjusted by the fold model that held it out, if the market has one.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from leafsim.pricing.artifacts import TrainingArtifacts
from leafsim.pricing.comparable_selection import Selection
from leafsim.pricing.encoding import (
    ADVERT_COUNT,
    AGE,
    DECIMAL_YEAR,
    IS_DEALER_ROW,
    PRICE_KIND,
    EncodedVehicles,
)
from leafsim.pricing.model.price_model import PriceModel
from leafsim.pricing.valuation import Comparable
from leafsim.pricing.valuation_date import to_calendar_date
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.schema import GUIDE_FEATURES, PRICE, Vehicle

_FINAL_MODEL_INDEX = 0  # in `ComparableAdjuster._models`; the fold models follow
_SOURCE_LEVEL_PSEUDOCOUNT = 20  # groups; the level of a month with this many is shrunk by half


def compute_source_levels(residuals: np.ndarray, decimal_years: np.ndarray, is_group: np.ndarray) -> np.ndarray:
    """Return, for each advert group, the shrunk median of `residuals` over the groups of its month; 0 for other rows.

    Each month's groups come from one or two sources, whose own price level the guide discards. Left in, it would move
    every adjusted price from that month the same way. A level per model would force agreement with the guide.
    """
    by_month = pd.Series(residuals[is_group], dtype=float).groupby(decimal_years[is_group])
    counts, levels = by_month.transform("size"), np.zeros(len(residuals))
    levels[is_group] = by_month.transform("median") * counts / (counts + _SOURCE_LEVEL_PSEUDOCOUNT)
    return levels


class ComparableAdjuster:
    """Adjust comparables' prices to the attributes and date of a subject vehicle."""

    def __init__(
        self,
        artifacts: TrainingArtifacts,
        vehicles: EncodedVehicles,
        get_records: Callable[[np.ndarray], list[Vehicle]],
        is_dated: Mapping[bool, bool],
    ) -> None:
        """Take the encoded training `vehicles`, and `get_records`, which returns the records at given rows.

        `is_dated` maps a row's IS_DEALER_ROW to whether its DECIMAL_YEAR is a known date, and not an estimate.
        """
        self._is_dated = is_dated
        self._artifacts = artifacts
        self._vehicles = vehicles
        self._get_records = get_records
        self._group_sizes = np.asarray(artifacts.vehicles.get(ADVERT_COUNT, ()))
        self._ids = artifacts.vehicles.index.to_numpy()
        self._prices = artifacts.vehicles[PRICE].to_numpy(float)
        self._price_kind_labels = artifacts.vehicles[PRICE_KIND].cat.categories.tolist()
        self._price_kind_codes = artifacts.vehicles[PRICE_KIND].cat.codes.to_numpy()
        self.source_levels = compute_source_levels(
            artifacts.parameters.residuals.with_extras, vehicles[DECIMAL_YEAR], artifacts.is_advert_group
        )
        final_model = artifacts.parameters.model
        self._models = [final_model]
        self._model_index_by_row = np.full(len(vehicles), _FINAL_MODEL_INDEX, np.int8)
        for fold_model in artifacts.parameters.fold_models:
            self._model_index_by_row[fold_model.holdout_rows] = len(self._models)
            self._models.append(fold_model.to_price_model(final_model))

    def get_adjustment_model(self, row: int, same_model: bool) -> PriceModel:
        """Return the model that adjusts the comparable at `row`."""
        return self._models[self._get_model_indices(np.array([row]), np.array([same_model]))[0]]

    def mask_unspecified_features(self, subjects: EncodedVehicles, rows: np.ndarray) -> EncodedVehicles:
        """Return the training `rows`, with NaN for each extra feature that `subjects` lack, to skip its adjustment.

        The guide's features are never masked: a blank one means the model's usual mix, to which a row is adjusted.
        """
        candidates, final_model = self._vehicles.take(rows), self._models[_FINAL_MODEL_INDEX]
        unmasked = GUIDE_FEATURES if final_model.root_model.guide else ()
        extra_features = [name for name in final_model.extra_feature_model.feature_names if name not in unmasked]
        masked_columns = {name: np.where(np.isnan(subjects[name]), np.nan, candidates[name]) for name in extra_features}
        # The subject's trim may be a new category.
        return EncodedVehicles(candidates.columns | masked_columns, subjects.categories)

    def build_comparables(
        self, vehicles: EncodedVehicles, log_price: np.ndarray, selection: Selection
    ) -> list[list[Comparable]]:
        """Return each vehicle's `selection` with adjusted prices. `log_price` is the final model's prediction."""
        comparables: list[list[Comparable]] = [[] for _ in selection.rows]
        subject_indices, slots = np.nonzero(selection.rows >= 0)
        if not len(slots):
            return comparables
        rows, scores, is_same_model = (array[subject_indices, slots] for array in selection)
        subjects = vehicles.take(subject_indices)
        candidates = self.mask_unspecified_features(subjects, rows)

        model_indices = self._get_model_indices(rows, is_same_model)
        log_adjustments = np.zeros(len(rows))
        for model_index in np.unique(model_indices):
            model, uses_model = self._models[model_index], model_indices == model_index
            model_candidates = candidates.take(uses_model)
            if model_index == _FINAL_MODEL_INDEX:
                log_adjustments[uses_model] = log_price[subject_indices[uses_model]] - model.predict(model_candidates)
                continue
            # One call predicts both, because its fixed cost dominates a single valuation.
            unique_subjects, inverse = np.unique(subject_indices[uses_model], return_inverse=True)
            log_prices = model.predict(vehicles.take(unique_subjects).concatenate(model_candidates))
            log_adjustments[uses_model] = log_prices[inverse] - log_prices[len(unique_subjects) :]

        prices = self._prices[rows]
        adjusted_prices = np.round(prices * np.exp(log_adjustments - self.source_levels[rows])).astype(int).tolist()
        ids = self._ids[rows].tolist()
        is_dealer_row = (candidates[IS_DEALER_ROW] == 1).tolist()
        years_earlier = (subjects[DECIMAL_YEAR] - candidates[DECIMAL_YEAR]).tolist()
        ages = np.nan_to_num(candidates[AGE]).tolist()
        decimal_years = candidates[DECIMAL_YEAR].tolist()
        price_kinds = [self._price_kind_labels[code] for code in self._price_kind_codes[rows].tolist()]
        advert_counts = [1 if price_kind == ADVERTISED else None for price_kind in price_kinds]
        for index in np.flatnonzero(self._artifacts.is_advert_group[rows]).tolist():
            advert_counts[index] = int(self._group_sizes[rows[index]])
        columns = subject_indices.tolist(), scores.tolist(), is_same_model.tolist(), self._get_records(rows)
        for index, (subject_index, score, same_model, record) in enumerate(zip(*columns, strict=True)):
            comparables[subject_index].append(
                Comparable(
                    id=ids[index],
                    car=record,
                    price=float(prices[index]),
                    adjusted_price=adjusted_prices[index],
                    similarity=score,
                    same_model=same_model,
                    is_dealer_row=is_dealer_row[index],
                    years_earlier=years_earlier[index],
                    age=ages[index],
                    price_kind=price_kinds[index],
                    price_date=to_calendar_date(decimal_years[index]) if self._is_dated[is_dealer_row[index]] else None,
                    advert_count=advert_counts[index],
                )
            )
        return comparables

    def _get_model_indices(self, rows: np.ndarray, same_model: np.ndarray) -> np.ndarray:
        """Return the model index per row. A comparable of another model uses the final one: a fold may lack either."""
        return np.where(same_model, self._model_index_by_row[rows], _FINAL_MODEL_INDEX)
