"""The price index's tables: the official series, the fitted deviations from it, and the rates of drift."""

from pathlib import Path

import numpy as np
import pandas as pd

from data.guide_fit.export import AGE_RAMP_BASIS, DECIMALS, Coefficients, get_group_coefficients
from data.guide_fit.prices import (
    FUEL_DRIFT_STD,
    INDEX_DATES,
    MARKET_WIDE_INDEX_DATES,
    MAX_DRIFT_AGE_YEARS,
    build_ramp_basis,
)
from leafsim.guide.price_index import AGE_COLUMNS, AGE_KNOTS, FUELS
from leafsim.guide.prices import compute_centred_age_decades
from leafsim.guide.tables import Tables, build_parameter_table

# One model's annual drift from others of its age and fuel, as an 80% half-width. It is set so that the 2020 listings,
# adjusted by the index, cover 80% of recent adverts, which benchmarks/guide.py checks.
MODEL_DRIFT = 0.04
DRIFT_PER_YEAR_OF_AGE = 0.03
PLUG_IN_DRIFT_MULTIPLIER = 2.0  # electric and plug-in hybrid prices have moved far more than the rest
Z_SCORE_80 = 1.2816


def read_official_index(directory: Path) -> pd.DataFrame:
    """Return series D7E9, with each month's midpoint as a decimal year."""
    table = pd.read_csv(directory / "reference" / "ons-second-hand-cars.csv")
    months = pd.PeriodIndex(table["month"], freq="M")
    midpoints = months.year + (months.month - 0.5) / 12
    return pd.DataFrame({"when": midpoints, "index": table["index_2015_100"]}).round(DECIMALS)


def build_index_tables(official: pd.DataFrame, coefficients: Coefficients, latest_advert_date: float) -> Tables:
    """Return the tables that PriceIndex reads. `latest_advert_date` is a decimal year."""
    deviations = _build_deviations_table(coefficients)
    parameters = {
        "model": MODEL_DRIFT,
        "no_adverts": Z_SCORE_80 * _estimate_annual_deviation_std(deviations),
        "no_index": np.log(official["index"]).diff(12).abs().quantile(0.8),
        "plug_in_times": PLUG_IN_DRIFT_MULTIPLIER,
        "per_year_of_age": DRIFT_PER_YEAR_OF_AGE,
        "latest_adverts": latest_advert_date,
    }
    tables = {"official": official, "departures": deviations, "doubt": build_parameter_table(parameters)}
    return {name: table.round(DECIMALS) for name, table in tables.items()}


def _build_deviations_table(coefficients: Coefficients) -> pd.DataFrame:
    dates, fuels = pd.Series(INDEX_DATES), list(FUELS)
    decades = compute_centred_age_decades(AGE_KNOTS, MAX_DRIFT_AGE_YEARS)
    deviations = np.zeros((len(dates), len(fuels), len(AGE_KNOTS)))
    for date, ramp in build_ramp_basis(MARKET_WIDE_INDEX_DATES, dates, INDEX_DATES[-1]).items():
        by_age = coefficients[f"age {date}"].loc["all"].to_numpy() @ AGE_RAMP_BASIS
        by_age += coefficients[f"level {date}"].iat[0, 0] + coefficients[f"age slope {date}"].iat[0, 0] * decades
        deviations += ramp.to_numpy()[:, None, None] * by_age
    drift_stds = np.array([FUEL_DRIFT_STD[fuel] for fuel in fuels])[:, None]
    for date, ramp in build_ramp_basis(INDEX_DATES, dates, INDEX_DATES[-1]).items():
        by_fuel = get_group_coefficients(coefficients[f"fuel {date}"], fuels)[:, None]
        by_fuel = by_fuel + np.outer(get_group_coefficients(coefficients[f"fuel age slope {date}"], fuels), decades)
        deviations += ramp.to_numpy()[:, None, None] * by_fuel * drift_stds
    index = pd.MultiIndex.from_product([dates, fuels], names=["when", "fuel"])
    return pd.DataFrame(deviations.reshape(len(index), -1), index, AGE_COLUMNS).reset_index()


def _estimate_annual_deviation_std(deviations: pd.DataFrame) -> float:
    """Return the annual random-walk standard deviation of petrol vehicles up to MAX_DRIFT_AGE_YEARS old."""
    petrol = deviations[deviations["fuel"].eq("Petrol") & deviations["when"].isin(MARKET_WIDE_INDEX_DATES)]
    steps = np.diff(petrol[AGE_COLUMNS].to_numpy()[:, AGE_KNOTS <= MAX_DRIFT_AGE_YEARS], axis=0)
    return float(np.sqrt(np.mean(steps**2 / np.diff(MARKET_WIDE_INDEX_DATES)[:, None])))
