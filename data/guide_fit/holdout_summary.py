"""Aggregate the leave-one-source-out predictions for the Accuracy page, by model and year and by similarity."""

import numpy as np
import pandas as pd

from data.guide_fit.adverts import MIN_ADVERTS
from data.guide_fit.groups import PRICE_STEP
from leafsim.guide.tables import Tables, build_parameter_table
from leafsim.pricing.training.metrics import (
    ESTIMATE,
    RELATIVE_ERROR,
    VEHICLE_COUNT,
    compute_accurate_fraction,
    summarize_by_similarity,
)
from leafsim.vehicles.schema import MAKE, MODEL, PRICE, YEAR


def build_holdout_tables(predictions: pd.DataFrame) -> Tables:
    """Return the tables of a HoldoutSummary. `predictions` is the result of `cross_validate`."""
    valued = predictions.dropna(subset=ESTIMATE)
    valued = valued.assign(**{ESTIMATE: np.exp(valued[ESTIMATE]), YEAR: valued[YEAR].astype(int)})
    valued = valued.assign(**{RELATIVE_ERROR: valued[ESTIMATE] / valued[PRICE] - 1})
    by_model_year = valued.groupby([MAKE, MODEL, YEAR])
    groups = (by_model_year[[PRICE, ESTIMATE]].mean() / PRICE_STEP).round().astype(int) * PRICE_STEP
    groups[VEHICLE_COUNT] = by_model_year.size()
    return {
        "about": build_parameter_table({"accurate_fraction": round(compute_accurate_fraction(valued), 3)}),
        "similarity_bins": summarize_by_similarity(valued).round(3),
        "price_groups": groups[groups[VEHICLE_COUNT] >= MIN_ADVERTS].reset_index(),
    }
