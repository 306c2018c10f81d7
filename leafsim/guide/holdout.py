"""The shipped summary of the guide's leave-one-source-out predictions: statistics over five or more real adverts."""

from functools import cache
from typing import NamedTuple

import pandas as pd

from leafsim.filesystem import APP_ROOT
from leafsim.guide.tables import deserialize_tables, parse_parameter_table

HOLDOUT_SUMMARY_PATH = APP_ROOT / "data" / "uk_holdout_summary.json"


class HoldoutSummary(NamedTuple):
    """Aggregates of the adverts that were priced by a guide fitted without their source."""

    price_groups: pd.DataFrame  # make, model, year, vehicle_count, and the mean price and estimate
    similarity_bins: pd.DataFrame  # similarity (the median), vehicle_count and median_ape, in ascending similarity
    accurate_fraction: float  # of single adverts, whose absolute relative error is within ACCURATE_ERROR_LIMIT


@cache
def load_holdout_summary() -> HoldoutSummary:
    """Return the summary that `data.guide_fit` wrote."""
    tables = deserialize_tables(HOLDOUT_SUMMARY_PATH.read_text(encoding="utf-8"))
    accurate_fraction = parse_parameter_table(tables["about"])["accurate_fraction"]
    return HoldoutSummary(tables["price_groups"], tables["similarity_bins"], accurate_fraction)
