"""The artifacts of the built-in market: the pretrained UK guide, with its advert groups as the rows."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from leafsim.guide import UkGuide
from leafsim.pricing.artifacts import FittedParameters, TrainingArtifacts
from leafsim.pricing.catalogue import Catalogue
from leafsim.pricing.comparable_selection import ComparableSelector
from leafsim.pricing.encoding import (
    ADVERT_COUNT,
    DECIMAL_YEAR,
    IS_DEALER_ROW,
    EncodedVehicles,
    assign_price_kind,
)
from leafsim.pricing.guide_catalogue import build_guide_catalogue
from leafsim.pricing.model.extra_features import ExtraFeatureModel
from leafsim.pricing.model.guide_model import GuideModel
from leafsim.pricing.model.price_model import PriceModel
from leafsim.pricing.model.similarity_trees import fit_similarity_trees
from leafsim.pricing.training.metrics import SIMILARITY
from leafsim.pricing.training.pipeline import compute_sample_effects
from leafsim.pricing.uncertainty.features import Residuals
from leafsim.pricing.uncertainty.intervals import (
    MAX_GUIDE_MEDIUM_HALF_WIDTH,
    ConfidenceThresholds,
    GuideIntervalModel,
    IntervalCalibration,
)
from leafsim.pricing.valuation_date import DateRange, convert_timestamps_to_decimal_years, to_decimal_year
from leafsim.similarity import LeafIndex
from leafsim.vehicles.basis import ADVERTISED
from leafsim.vehicles.schema import ATTRIBUTES, ENGINE_SIZE, FUEL, GUIDE_FEATURES, MILEAGE, PRICE, YEAR
from leafsim.vehicles.titles.specs import ELECTRIC

_SIMILARITY_SAMPLE_SIZE = 600
# Links and appraisals from release 0.2.0 name excluded comparables by ids below this. They must not exclude a group.
_FIRST_GROUP_ID = 100_000


def build_guide_artifacts(guide: UkGuide, groups: pd.DataFrame, day: date) -> TrainingArtifacts:
    """Return the artifacts of `guide`, with `groups` as the rows and the catalogue as of `day`."""
    catalogue = build_guide_catalogue(guide, groups, to_decimal_year(day))
    vehicles = _convert_groups(groups, catalogue)
    encoded = EncodedVehicles.from_frame(vehicles, GUIDE_FEATURES, catalogue.unit)
    core_model = GuideModel.fit(guide, encoded)
    contributions = core_model.compute_contributions(encoded)
    observed_log_price = np.log(vehicles[PRICE].to_numpy())
    similarity_trees = fit_similarity_trees(encoded, observed_log_price, core_model.compute_contributions)
    model = PriceModel(core_model, ExtraFeatureModel.fit(encoded, np.zeros(len(vehicles)), []), similarity_trees)
    log_price = model.predict_without_extras(encoded, contributions)
    residuals = (observed_log_price - log_price).astype(np.float32)

    leaves = model.get_leaf_indices(encoded, contributions)
    leaf_index = LeafIndex.from_leaves(leaves)
    sample_rows = np.random.default_rng(0).permutation(len(vehicles))[:_SIMILARITY_SAMPLE_SIZE]
    selection = ComparableSelector(vehicles, encoded, leaf_index).select(
        encoded.take(sample_rows), leaves[sample_rows], excluded_rows=sample_rows
    )
    similarities = selection.same_model_similarity
    thresholds = ConfidenceThresholds.from_holdout(
        core_model.compute_half_width(encoded.take(sample_rows), log_price[sample_rows]), similarities
    )
    thresholds = replace(thresholds, wide_half_width=MAX_GUIDE_MEDIUM_HALF_WIDTH)

    last_advert_year = to_decimal_year(guide.latest_advert_date)
    parameters = FittedParameters(
        DateRange(last_advert_year, last_advert_year),
        model,
        catalogue,
        IntervalCalibration(GuideIntervalModel(), GuideIntervalModel(), 0.0, thresholds),
        Residuals(residuals, residuals),
        fold_models=[],
    )
    holdout_table = pd.DataFrame({SIMILARITY: similarities}, index=vehicles.index[sample_rows])
    return TrainingArtifacts(
        parameters, vehicles, leaf_index, holdout_table, compute_sample_effects(model, encoded, vehicles.index)
    )


def _convert_groups(groups: pd.DataFrame, catalogue: Catalogue) -> pd.DataFrame:
    """Return `groups` with the columns of `TrainingArtifacts.vehicles` and the category codes of `catalogue`."""
    dtypes = {name: pd.CategoricalDtype(labels) for name, labels in catalogue.categories.items()}
    vehicles = groups[[*ATTRIBUTES, *GUIDE_FEATURES, PRICE]].astype(
        dtypes | dict.fromkeys((YEAR, MILEAGE, PRICE), float)
    )
    vehicles.loc[vehicles[FUEL] == ELECTRIC, ENGINE_SIZE] = 0.0
    vehicles[DECIMAL_YEAR] = convert_timestamps_to_decimal_years(pd.to_datetime(groups["advert_date"]))
    vehicles[ADVERT_COUNT] = groups["advert_count"].astype(np.float32)
    vehicles[IS_DEALER_ROW] = True
    return assign_price_kind(vehicles, ADVERTISED).set_axis(_FIRST_GROUP_ID + np.arange(len(vehicles)))
