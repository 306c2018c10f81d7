"""Backtesting: compare forecasts and saved appraisals with the sale prices observed afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafsim.dealer.appraisal_result import get_current_price_range
from leafsim.dealer.batch_pricing import ESTIMATE, HIGH, LOW
from leafsim.dealer.saved_appraisal import SavedAppraisal
from leafsim.dealer.turnover import find_subsequent_sales
from leafsim.markets import Market
from leafsim.markets.record_linkage import SALE_ID
from leafsim.markets.source_file import IDS_PER_SOURCE, PRICE_DATE, SourceFile
from leafsim.vehicles.schema import ATTRIBUTES, ID_COLUMNS, PRICE, REGISTRATION, WITHDRAWN, select_present_columns

# Columns of the monthly metrics.
VEHICLE_COUNT = "vehicle_count"
VALUED_COUNT = "valued_count"
MEDIAN_ERROR = "median_ape"
BIAS = "bias"
COVERAGE = "coverage"
HAS_DRIFT = "has_drift"

MIN_MONTHLY_SALES = 5
_RECENT_MONTHS = 2
_MIN_DRIFT = 0.02  # relative; a smaller drift changes no decision
_SIGNIFICANCE_LEVEL = 0.05  # the false positive rate of the drift test


class Forecast(NamedTuple):
    """The prediction for one sale. The amounts are None if the market gave no current price."""

    sale_id: int
    estimate: int | None
    low: int | None
    high: int | None
    source_token: str  # of the source file that `sale_id` refers to; another file can take the same ids


def compute_forecasts(previous_market: Market, sales: pd.DataFrame, sources: Sequence[SourceFile]) -> list[Forecast]:
    """Return the forecast of `previous_market` for each of `sales` that it lacks, at that sale's own date.

    `sales` are those of the ledger of `sources`.
    """
    previous_rows = previous_market.ledger.rows
    unseen_sales = sales[~sales.index.isin(previous_rows.loc[~previous_rows[WITHDRAWN], SALE_ID])]
    tokens = _map_source_tokens(sources)
    forecasts = []
    for price_date, daily_sales in unseen_sales.groupby(PRICE_DATE, dropna=False):
        vehicles = daily_sales[select_present_columns(previous_market.catalogue.columns, unseen_sales)].to_dict(
            "records"
        )
        results = previous_market.estimate_all(vehicles, None if pd.isna(price_date) else price_date.date())
        for sale_id, result in zip(daily_sales.index.tolist(), results, strict=True):
            token = tokens[sale_id // IDS_PER_SOURCE]
            if get_current_price_range(result):
                forecasts.append(Forecast(sale_id, result.estimate, result.low, result.high, token))
            else:
                forecasts.append(Forecast(sale_id, None, None, None, token))
    return forecasts


def join_forecasts_to_sales(forecasts: list[Forecast], market: Market) -> pd.DataFrame:
    """Return the current version of each sale in `market` that has a forecast, joined to that forecast."""
    tokens = _map_source_tokens(market.sources)
    current = [
        forecast for forecast in forecasts if tokens.get(forecast.sale_id // IDS_PER_SOURCE) == forecast.source_token
    ]
    table = pd.DataFrame(current, columns=Forecast._fields).set_index("sale_id")[[ESTIMATE, LOW, HIGH]].astype(float)
    sales = market.ledger.sales
    return sales[select_present_columns([PRICE_DATE, *ID_COLUMNS, *ATTRIBUTES, PRICE], sales)].join(table, how="inner")


def compute_monthly_metrics(forecast_sales: pd.DataFrame) -> pd.DataFrame:
    """Return accuracy metrics indexed by the first day of each month.

    BIAS is the median of price / estimate - 1. The metrics are NaN below MIN_MONTHLY_SALES valued sales.
    """
    metrics_by_month = {}
    for month, monthly_sales in forecast_sales.groupby(forecast_sales[PRICE_DATE].dt.to_period("M")):
        valued = monthly_sales.dropna(subset=ESTIMATE)
        row: dict[str, float] = {VEHICLE_COUNT: len(monthly_sales), VALUED_COUNT: len(valued), HAS_DRIFT: False}
        if len(valued) >= MIN_MONTHLY_SALES:
            relative_residuals = valued[PRICE] / valued[ESTIMATE] - 1
            row[MEDIAN_ERROR] = (valued[ESTIMATE] / valued[PRICE] - 1).abs().median()
            row[BIAS] = relative_residuals.median()
            row[COVERAGE] = valued[PRICE].between(valued[LOW], valued[HIGH]).mean()
            row[HAS_DRIFT] = _is_significant_drift(relative_residuals)
        metrics_by_month[month.start_time] = row
    return pd.DataFrame(
        metrics_by_month.values(),
        list(metrics_by_month),
        [VEHICLE_COUNT, VALUED_COUNT, MEDIAN_ERROR, BIAS, COVERAGE, HAS_DRIFT],
    )


def describe_market_drift(monthly_metrics: pd.DataFrame) -> str:
    """Return a summary of a recent drift or else of the latest month, or "" if no month has enough sales."""
    scored_months = monthly_metrics.dropna(subset=BIAS)
    if scored_months.empty:
        return ""
    recent_drifts = scored_months.tail(_RECENT_MONTHS).query(HAS_DRIFT)
    candidates = scored_months if recent_drifts.empty else recent_drifts
    month, latest = candidates.index[-1], candidates.iloc[-1]
    prefix = f"In {month:%B %Y}, {latest[VALUED_COUNT]:,.0f} cars"
    if not latest[HAS_DRIFT]:
        return f"{prefix} were priced with a median error of {latest[MEDIAN_ERROR]:.1%}. There is no clear market move."
    direction = "above" if latest[BIAS] > 0 else "below"
    return f"The market has moved. {prefix} sold for {abs(latest[BIAS]):.1%} {direction} their predicted prices."


def join_appraisals_to_sales(appraisals: list[SavedAppraisal], market: Market) -> pd.DataFrame:
    """Return each appraisal whose plate was later sold, with its estimate and the sale price, latest sale first."""
    table = pd.DataFrame(
        {
            REGISTRATION: [saved.appraisal.plate for saved in appraisals],
            "title": [saved.title for saved in appraisals],
            "saved_on": pd.to_datetime([saved.saved_on for saved in appraisals]),
            ESTIMATE: np.array([saved.adjusted_price for saved in appraisals], float),
            "paid": np.array([saved.price_paid for saved in appraisals], float),
        }
    )
    sales = market.ledger.sales
    sale_ids = find_subsequent_sales(sales, REGISTRATION, table[REGISTRATION], table["saved_on"])
    table = table.loc[sale_ids.index].join(sales.loc[sale_ids, [PRICE_DATE, PRICE]].set_axis(sale_ids.index))
    table[BIAS] = table[PRICE] / table[ESTIMATE] - 1
    return table.sort_values(PRICE_DATE, ascending=False, kind="stable")


def _map_source_tokens(sources: Sequence[SourceFile]) -> dict[int, str]:
    return {source.metadata.number: source.metadata.token for source in sources}


def _is_significant_drift(relative_residuals: pd.Series) -> bool:
    """Return whether the median residual reaches _MIN_DRIFT and passes the outlier-robust Wilcoxon signed-rank test."""
    from scipy.stats import wilcoxon  # imported lazily, to keep it out of the startup time

    return bool(
        abs(relative_residuals.median()) >= _MIN_DRIFT
        and wilcoxon(np.log1p(relative_residuals)).pvalue < _SIGNIFICANCE_LEVEL
    )
