"""Model fitting on a subset of a market's rows, shared by the cross-validation folds and the final model."""

import numpy as np

from leafsim.pricing.encoding import IS_DEALER_ROW, EncodedVehicles
from leafsim.pricing.model.boosting import TreeEnsemble
from leafsim.pricing.model.extra_features import ExtraFeatureModel
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.market_model import MarketModel
from leafsim.pricing.model.price_model import PriceModel, TrainableCore
from leafsim.pricing.model.protocol import LogPriceModel
from leafsim.pricing.model.transfer import (
    MIN_STANDALONE_ROWS,
    BlendResiduals,
    DealerAdjustment,
    TransferModel,
    select_dealer_weight,
    sum_guide_feature_effects,
)
from leafsim.pricing.uncertainty.features import ReferenceSet, Residuals
from leafsim.similarity import LeafIndex


class Trainer:
    """Fits models to subsets of `vehicles`. Rows are positions in `vehicles`, where the dealer's rows come first."""

    def __init__(
        self,
        vehicles: EncodedVehicles,
        log_price: np.ndarray,
        base: MarketModel | GuideModel | None,
        uses_uk_index: bool,
    ) -> None:
        self.vehicles = vehicles
        self.log_price = log_price
        self.dealer_rows = np.flatnonzero(vehicles[IS_DEALER_ROW])
        self._base_model = base
        self._uses_uk_index = uses_uk_index

    def get_training_rows(self, holdout_rows: np.ndarray) -> np.ndarray:
        """Return the dealer's rows that are not in `holdout_rows`."""
        return np.setdiff1d(self.dealer_rows, holdout_rows)

    def fit_core_model(self, rows: np.ndarray, dealer_weight: float = 1.0) -> TrainableCore:
        """Return a core model fitted to `rows`: a TransferModel if there is a base, else a MarketModel."""
        vehicles, log_price = self.vehicles.take(rows), self.log_price[rows]
        if self._base_model is None:
            return MarketModel.fit(vehicles, log_price, self._uses_uk_index)
        dealer_model = None
        if dealer_weight and len(rows) >= MIN_STANDALONE_ROWS:
            offset = sum_guide_feature_effects(self._base_model.compute_contributions(vehicles))
            dealer_model = MarketModel.fit(vehicles, log_price - offset, self._uses_uk_index)
        return TransferModel(
            self._base_model, DealerAdjustment.fit(self._base_model, vehicles, log_price, dealer_model, dealer_weight)
        )

    def compute_residuals(self, core_model: LogPriceModel, rows: np.ndarray) -> np.ndarray:
        """Return the actual less the predicted log price of `rows`."""
        return self.log_price[rows] - core_model.predict(self.vehicles.take(rows))

    def select_blend_weight(self, core_models: list[TrainableCore], folds: list[np.ndarray]) -> float:
        """Return the dealer weight selected on out-of-fold residuals; 0 unless every fold has a blend to test."""
        if self._base_model is None or not all(core_model.dealer_weight for core_model in core_models):
            return 0.0
        fold_residuals = []
        for core_model, holdout_rows in zip(core_models, folds, strict=True):
            fold_residuals.append(
                BlendResiduals(
                    self.compute_residuals(core_model.with_dealer_weight(0), holdout_rows),
                    self.compute_residuals(core_model.with_dealer_weight(1), holdout_rows),
                )
            )
        return select_dealer_weight(fold_residuals)

    def build_reference_set(
        self,
        core_model: TrainableCore,
        extra_features: list[str],
        rows: np.ndarray,
        similarity_trees: TreeEnsemble,
        leaf_index: LeafIndex | None = None,
    ) -> ReferenceSet:
        """Fit `extra_features` to `rows`, and return the complete model with `rows` and any base rows as evidence.

        A fold passes the final model's `leaf_index`. Without one, it is built.
        """
        model = PriceModel(
            core_model,
            ExtraFeatureModel.fit(
                self.vehicles.take(rows),
                self.compute_residuals(core_model, rows),
                extra_features,
                core_model.level_terms,
            ),
            similarity_trees,
        )
        training_mask = self.vehicles[IS_DEALER_ROW] == 0
        training_mask[rows] = True
        return ReferenceSet(
            model,
            self.vehicles,
            leaf_index or build_leaf_index(model, self.vehicles),
            Residuals.from_model(model, self.vehicles, self.log_price),
            training_mask,
        )


def build_leaf_index(model: PriceModel, vehicles: EncodedVehicles) -> LeafIndex:
    """Return the index of the leaves that `vehicles` reach in the similarity trees of `model`."""
    return LeafIndex.from_leaves(
        model.get_leaf_indices(vehicles), lambda rows: model.get_leaf_indices(vehicles.take(rows))
    )
