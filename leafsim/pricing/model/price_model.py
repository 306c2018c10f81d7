"""The complete price model: a core model of the seven attributes and the date, plus the extra features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafsim.pricing.encoding import AGE, DECIMAL_YEAR, EncodedVehicles
from leafsim.pricing.model import isotonic
from leafsim.pricing.model.additive import INTERCEPT, Contributions, sum_contributions
from leafsim.pricing.model.boosting import TreeEnsemble
from leafsim.pricing.model.extra_features import ExtraFeatureModel
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.market_model import MarketModel
from leafsim.pricing.model.transfer import DealerAdjustment, TransferModel
from leafsim.vehicles.schema import YEAR

type CoreModel = MarketModel | GuideModel | TransferModel  # the implementations of `LogPriceModel`
type TrainableCore = MarketModel | TransferModel  # those that are fitted to a market's rows, and so cross-validated


class LogPrices(NamedTuple):
    """The stages of a prediction, with one log price per vehicle in each."""

    without_extras: np.ndarray  # with every extra feature missing
    with_extras: np.ndarray
    final: np.ndarray  # after the isotonic correction in age


@dataclass(frozen=True)
class PriceModel:
    """A core model and an extra-feature model, whose log prices are summed, and the trees that define similarity.

    Where a method takes `contributions`, it is `root_model.compute_contributions(vehicles)`, if already computed.
    """

    core_model: CoreModel
    extra_feature_model: ExtraFeatureModel
    similarity_trees: TreeEnsemble

    @property
    def root_model(self) -> MarketModel | GuideModel:
        """Return the base model if there is one, else the core model."""
        return self.core_model.foundation

    def predict_without_extras(
        self, vehicles: EncodedVehicles, contributions: Contributions | None = None
    ) -> np.ndarray:
        """Return the log price with every extra feature missing."""
        return self.core_model.predict(vehicles, contributions)

    def predict(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the log price with extra features, before the isotonic correction."""
        return self.predict_without_extras(vehicles) + self.extra_feature_model.predict(vehicles)

    def predict_stages(self, vehicles: EncodedVehicles, contributions: Contributions | None = None) -> LogPrices:
        """Return the log price without extra features, with them, and after the isotonic correction."""
        grid = None if self.core_model.is_monotonic_in_age else isotonic.AgeGrid(vehicles)
        inputs = grid.vehicles if grid else vehicles
        without_extras = self.predict_without_extras(inputs, None if grid else contributions)
        with_extras = without_extras + self.extra_feature_model.predict(inputs)
        corrections = grid.compute_corrections(with_extras) if grid else 0
        rows = slice(len(vehicles))
        return LogPrices(without_extras[rows], with_extras[rows], with_extras[rows] + corrections)

    def build_tree_features(self, vehicles: EncodedVehicles) -> np.ndarray:
        """Return the feature matrix of the similarity trees."""
        return self.similarity_trees.build_feature_matrix(vehicles, self.root_model.compute_contributions(vehicles))

    def get_leaf_indices(self, vehicles: EncodedVehicles, contributions: Contributions | None = None) -> np.ndarray:
        """Return the leaves that `vehicles` reach in the similarity trees, with shape (vehicles, trees)."""
        return self.similarity_trees.get_leaf_indices(
            vehicles, contributions or self.root_model.compute_contributions(vehicles)
        )

    def compute_shapley_values(
        self, vehicles: EncodedVehicles, contributions: Contributions | None = None
    ) -> Contributions:
        """Return the Shapley value of each attribute and extra feature, relative to the same date's average vehicle."""
        shapley_values = sum_contributions(
            self.core_model.compute_shapley_values(vehicles, contributions),
            self.extra_feature_model.compute_contributions(vehicles),
        )
        return {
            YEAR if name == AGE else name: values
            for name, values in shapley_values.items()
            if name not in (INTERCEPT, DECIMAL_YEAR)
        }


@dataclass(frozen=True)
class FoldModel:
    """A cross-validation model fitted without `holdout_rows`. It omits the base model, which all folds share."""

    holdout_rows: np.ndarray
    dealer_component: MarketModel | DealerAdjustment
    extra_feature_model: ExtraFeatureModel

    def to_price_model(self, final_model: PriceModel) -> PriceModel:
        """Return this fold's complete model, using the base and the similarity trees of `final_model`."""
        core_model = self.dealer_component.attach_base(final_model.root_model)
        return PriceModel(core_model, self.extra_feature_model, final_model.similarity_trees)
