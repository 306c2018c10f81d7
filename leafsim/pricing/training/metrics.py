"""Accuracy and interval coverage on the holdout rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from leafsim.pricing.artifacts import TrainingArtifacts
from leafsim.pricing.encoding import AGE, DECIMAL_YEAR, IS_DEALER_ROW, compute_age
from leafsim.pricing.uncertainty.confidence import CONFIDENCE_LEVELS
from leafsim.vehicles.schema import FUEL, MAKE, MODEL, PRICE, SALE_DATE, YEAR, select_present_columns

# Columns of the holdout table, which is indexed by vehicle id.
ESTIMATE = "estimate"
ESTIMATE_WITHOUT_EXTRAS = "plain_estimate"  # with every extra feature missing
BASELINE_ESTIMATE = "recipe"
LOWER_BOUND = "low"
UPPER_BOUND = "high"
CONFIDENCE = "confidence"
SIMILARITY = "similarity"
IS_REPORTED = "reported"  # in a dated market, only the most recent fold counts towards the metrics

# Columns that HoldoutReport adds.
RELATIVE_ERROR = "relative_error"  # estimate / price - 1
IS_COVERED = "is_covered"
SALE_MONTH = "month"

# Columns of a summary by group.
VEHICLE_COUNT = "vehicle_count"
MEDIAN_APE = "median_ape"
BASELINE_MEDIAN_APE = "baseline_median_ape"
COVERAGE = "coverage"

MIN_GROUP_SIZE = 20  # vehicles; the metrics of smaller groups are mostly sampling noise
ACCURATE_ERROR_LIMIT = 0.1

_AGE_BANDS = {
    "Up to 1 year": 1.5,
    "2 to 3 years": 3.5,
    "4 to 5 years": 5.5,
    "6 to 7 years": 7.5,
    "8 to 12 years": 12.5,
    "Older": np.inf,
}
_PRICE_BIN_COUNT = 5
_MAX_SIMILARITY_BIN_COUNT = 10


def compute_accurate_fraction(predictions: pd.DataFrame) -> float:
    """Return the fraction of `predictions` whose absolute RELATIVE_ERROR is at most ACCURATE_ERROR_LIMIT."""
    return float((predictions[RELATIVE_ERROR].abs() <= ACCURATE_ERROR_LIMIT).mean())


def summarize_by_similarity(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the median SIMILARITY, VEHICLE_COUNT and MEDIAN_APE of each quantile bin of at least MIN_GROUP_SIZE."""
    bin_count = np.clip(len(predictions) // (2 * MIN_GROUP_SIZE), 1, _MAX_SIMILARITY_BIN_COUNT)
    similarities = predictions[SIMILARITY]
    bins = np.searchsorted(similarities.quantile(np.arange(1, bin_count) / bin_count), similarities)
    errors = predictions[RELATIVE_ERROR].abs().groupby(bins)
    summary = pd.DataFrame(
        {SIMILARITY: similarities.groupby(bins).median(), VEHICLE_COUNT: errors.size(), MEDIAN_APE: errors.median()}
    )
    return summary[summary[VEHICLE_COUNT] >= MIN_GROUP_SIZE].reset_index(drop=True)


class ErrorMetrics(NamedTuple):
    """Summary statistics of the relative error, as fractions of the actual price."""

    median_ape: float  # median absolute percentage error
    mape: float  # mean absolute percentage error
    bias: float  # median relative error; positive means overpricing

    @classmethod
    def from_relative_errors(cls, relative_errors: np.ndarray | pd.Series) -> Self:
        """Return the metrics of `relative_errors`, each of which is estimate / price - 1."""
        return cls(
            float(np.median(np.abs(relative_errors))),
            float(np.mean(np.abs(relative_errors))),
            float(np.median(relative_errors)),
        )


@dataclass(frozen=True)
class HoldoutReport:
    """A market's error metrics and interval coverage, with the reported holdout rows."""

    predictions: pd.DataFrame  # the holdout rows, with estimate, interval, confidence level and relative error
    holdout: ErrorMetrics
    without_extras: ErrorMetrics
    training: ErrorMetrics
    baseline: ErrorMetrics
    coverage: float

    @classmethod
    def from_artifacts(cls, artifacts: TrainingArtifacts) -> Self:
        """Return the report on the holdout rows that are marked IS_REPORTED."""
        reported = artifacts.holdout_predictions[artifacts.holdout_predictions[IS_REPORTED]]
        holdout_vehicles = artifacts.vehicles.iloc[artifacts.get_row_positions(reported.index)]
        vehicles = holdout_vehicles.drop(columns=reported.columns, errors="ignore").join(reported)
        if YEAR in vehicles:
            vehicles[AGE] = compute_age(vehicles[DECIMAL_YEAR], vehicles[YEAR])
        if SALE_DATE in vehicles:
            vehicles[SALE_MONTH] = vehicles[SALE_DATE].dt.to_period("M")
        vehicles[RELATIVE_ERROR] = vehicles[ESTIMATE] / vehicles[PRICE] - 1
        vehicles[IS_COVERED] = vehicles[PRICE].between(vehicles[LOWER_BOUND], vehicles[UPPER_BOUND])
        return cls(
            vehicles,
            holdout=ErrorMetrics.from_relative_errors(vehicles[RELATIVE_ERROR]),
            without_extras=ErrorMetrics.from_relative_errors(vehicles[ESTIMATE_WITHOUT_EXTRAS] / vehicles[PRICE] - 1),
            training=ErrorMetrics.from_relative_errors(
                np.expm1(-artifacts.parameters.residuals.with_extras[artifacts.vehicles[IS_DEALER_ROW]])
            ),
            baseline=ErrorMetrics.from_relative_errors(vehicles[BASELINE_ESTIMATE] / vehicles[PRICE] - 1),
            coverage=float(vehicles[IS_COVERED].mean()),
        )

    @property
    def coverage_interval(self) -> tuple[float, float]:
        """Return the 95% Wilson score interval for `coverage`."""
        from scipy.stats import binomtest

        interval = binomtest(int(self.predictions[IS_COVERED].sum()), len(self.predictions)).proportion_ci(
            method="wilson"
        )
        return float(interval.low), float(interval.high)

    def list_groupings(self) -> list[str]:
        """Return the columns that `summarize_by_group` can group by."""
        return select_present_columns((CONFIDENCE, FUEL, MAKE, MODEL, AGE, PRICE, SALE_MONTH), self.predictions)

    def summarize_by_group(self, grouping: str) -> pd.DataFrame:
        """Return VEHICLE_COUNT, MEDIAN_APE, BASELINE_MEDIAN_APE and COVERAGE by group. Age and price are binned."""
        groups = self.predictions[grouping]
        if grouping == CONFIDENCE:
            groups = groups.astype(pd.CategoricalDtype(CONFIDENCE_LEVELS))
        elif grouping == MODEL and MAKE in self.predictions:
            groups = self.predictions[MAKE].astype("str") + " " + groups.astype("str")
        elif grouping == AGE:
            groups = pd.cut(groups, [-np.inf, *_AGE_BANDS.values()], labels=list(_AGE_BANDS))
        elif grouping == PRICE:
            groups = pd.qcut(groups, _PRICE_BIN_COUNT, duplicates="drop")
        baseline_errors = self.predictions[BASELINE_ESTIMATE] / self.predictions[PRICE] - 1
        return pd.DataFrame(
            {
                VEHICLE_COUNT: self.predictions.groupby(groups).size(),
                MEDIAN_APE: self.predictions[RELATIVE_ERROR].abs().groupby(groups).median(),
                BASELINE_MEDIAN_APE: baseline_errors.abs().groupby(groups).median(),
                COVERAGE: self.predictions[IS_COVERED].groupby(groups).mean(),
            }
        )

    def get_largest_errors(self, count: int = 20) -> pd.DataFrame:
        """Return the `count` rows with the largest absolute log error, so that half the price ranks with double."""
        return self.predictions.loc[np.log1p(self.predictions[RELATIVE_ERROR]).abs().nlargest(count).index]
