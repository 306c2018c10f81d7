"""Detect order-of-magnitude price errors against the imported file, the target or base market, and the UK guide."""

import numpy as np
import pandas as pd

from leafsim.guide import UkGuide
from leafsim.pricing.encoding import DECIMAL_YEAR, compute_age
from leafsim.vehicles import numbers
from leafsim.vehicles.schema import (
    ENGINE_SIZE,
    FUEL,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    TRANSMISSION,
    YEAR,
    select_present_columns,
)
from leafsim.vehicles.text import normalize_key

OUTLIER_PRICE_RATIO = 6.5  # a digit error is a factor of 10; condition and trim rarely approach it
_OUTLIER_MAD_MULTIPLIER = 8  # median absolute deviations; the threshold if prices are widely dispersed

_MIN_PEER_COUNT = 4  # rows, for a median that is robust to one outlier
_INITIAL_ANNUAL_DEPRECIATION = 0.13  # in log price; the starting value for median polish
_MAX_DEPRECIATION_AGE_YEARS = 18
_MIN_ROWS_PER_AGE = 8  # with fewer, the age effect would absorb the outlier
_MEDIAN_POLISH_ITERATIONS = 4
_LARGE_ENGINE_RATIO = 1.5  # times the group median; a supercar has its own model name or a large engine
_CLASSIC_AGE_YEARS = 30
_GUIDE_OFFSET_SAMPLE_SIZE = 300
_DEFAULT_ANNUAL_MILES = 8_000


def find_price_outliers(new_rows: pd.DataFrame, reference_tables: list[pd.DataFrame], unit: str) -> pd.Series:
    """Return a mask of the `new_rows` whose price is many times too high or too low.

    Every table must have DECIMAL_YEAR, and distances in `unit`.
    """
    columns = select_present_columns((MAKE, MODEL, YEAR, MILEAGE, ENGINE_SIZE, PRICE, DECIMAL_YEAR), new_rows)
    vehicles = pd.concat(
        [_normalize_name_columns(table.reindex(columns=columns)) for table in (new_rows, *reference_tables)],
        ignore_index=True,
    )
    ages = (
        compute_age(vehicles[DECIMAL_YEAR], vehicles[YEAR]).round()
        if YEAR in vehicles
        else pd.Series(0.0, vehicles.index)
    )
    model = vehicles.groupby(select_present_columns((MAKE, MODEL), vehicles), dropna=False).ngroup()
    adjusted_log_price = _remove_age_effect(np.log(vehicles[PRICE]), ages, model)

    residuals = adjusted_log_price - adjusted_log_price.groupby(model).transform("median")
    is_rare_model = model.groupby(model).transform("size") < _MIN_PEER_COUNT
    threshold = np.log(OUTLIER_PRICE_RATIO)
    if not is_rare_model.all():
        threshold = max(threshold, _OUTLIER_MAD_MULTIPLIER * residuals[~is_rare_model].abs().median())
    allows_high_price = _has_large_engine(vehicles, model) | (ages > _CLASSIC_AGE_YEARS) | (MODEL not in vehicles)

    is_candidate = is_rare_model & (vehicles.index < len(new_rows))
    if is_candidate.any():
        residuals[is_rare_model] = _compute_rare_model_residuals(
            vehicles, adjusted_log_price, model, is_candidate, threshold, unit
        )
    is_outlier = (residuals < -threshold) | ((residuals > threshold) & ~allows_high_price)
    return pd.Series(is_outlier.to_numpy()[: len(new_rows)], new_rows.index)


def _normalize_name_columns(vehicles: pd.DataFrame) -> pd.DataFrame:
    """Return `vehicles` with make and model as comparison keys, so that they match across tables."""
    normalized_columns = {
        name: vehicles[name].map(normalize_key, na_action="ignore").astype(object)
        for name in select_present_columns((MAKE, MODEL), vehicles)
    }
    return vehicles.assign(**normalized_columns)


def _remove_age_effect(log_price: pd.Series, ages: pd.Series, model: pd.Series) -> pd.Series:
    """Return `log_price` without the age effect. Model and age are confounded, so median polish separates them."""
    adjusted_log_price = log_price + _INITIAL_ANNUAL_DEPRECIATION * ages.clip(0, _MAX_DEPRECIATION_AGE_YEARS).fillna(0)
    has_peers = model.groupby(model).transform("size") >= _MIN_PEER_COUNT
    for _ in range(_MEDIAN_POLISH_ITERATIONS):
        by_age = (adjusted_log_price - adjusted_log_price.groupby(model).transform("median"))[has_peers].groupby(ages)
        corrections = by_age.median()[by_age.size() >= _MIN_ROWS_PER_AGE]
        if len(corrections):
            adjusted_log_price -= np.nan_to_num(np.interp(ages, corrections.index, corrections))
    return adjusted_log_price


def _has_large_engine(vehicles: pd.DataFrame, groups: pd.Series) -> pd.Series:
    """Return a mask of the vehicles whose engine exceeds _LARGE_ENGINE_RATIO times their group's median."""
    if ENGINE_SIZE not in vehicles:
        return pd.Series(False, vehicles.index)
    return vehicles[ENGINE_SIZE] > _LARGE_ENGINE_RATIO * vehicles[ENGINE_SIZE].groupby(groups).transform("median")


def _compute_rare_model_residuals(
    vehicles: pd.DataFrame,
    adjusted_log_price: pd.Series,
    model: pd.Series,
    is_candidate: pd.Series,
    threshold: float,
    unit: str,
) -> pd.Series:
    """Return residuals for models too rare for a robust median: from the guide, else the make, else 0."""
    make = vehicles[MAKE] if MAKE in vehicles else pd.Series("", vehicles.index)
    make_residuals = adjusted_log_price - adjusted_log_price.groupby(make).transform("median")
    make_residuals = make_residuals.where(make.groupby(make).transform("size") >= _MIN_PEER_COUNT)
    guide_residuals = _compute_guide_residuals(vehicles, is_candidate, unit)

    # For a model with two or three rows, the row nearest the reference is the anchor for the others.
    reference_residuals = guide_residuals.fillna(make_residuals).fillna(
        adjusted_log_price - adjusted_log_price.median()
    )
    anchor_ids = reference_residuals.abs().groupby(model).transform("idxmin")
    anchor_residuals = adjusted_log_price - adjusted_log_price[anchor_ids].to_numpy()
    is_singleton = model.groupby(model).transform("size") == 1

    # A singleton that the guide lacks is compared with its make only if its engine size is typical.
    has_typical_engine = pd.Series(False, vehicles.index)
    if ENGINE_SIZE in vehicles:
        has_typical_engine = (vehicles[ENGINE_SIZE] > 0) & ~_has_large_engine(vehicles, make)
    singleton_residuals = guide_residuals.fillna(
        make_residuals.where(has_typical_engine & (make_residuals > threshold))
    )
    return singleton_residuals.where(is_singleton, anchor_residuals).fillna(0)


def _compute_guide_residuals(vehicles: pd.DataFrame, is_candidate: pd.Series, unit: str) -> pd.Series:
    """Return log price minus the guide's, or NaN. Centring on the median cancels the currency and dealer level."""
    residuals = pd.Series(np.nan, vehicles.index)
    if not {MAKE, MODEL, YEAR} <= set(vehicles):
        return residuals
    guide = UkGuide.load()
    offset_sample_ids = vehicles.sample(min(len(vehicles), _GUIDE_OFFSET_SAMPLE_SIZE), random_state=0).index
    queried = vehicles.loc[offset_sample_ids.union(vehicles.index[is_candidate])].dropna(subset=[MAKE, MODEL, YEAR])
    names = pd.Series(
        [guide.find_model_name(*pair) for pair in zip(queried[MAKE], queried[MODEL], strict=True)],
        queried.index,
        object,
    )
    names = names.dropna()
    if len(names) < _MIN_PEER_COUNT:
        return residuals
    queried = queried.loc[names.index]
    miles = _DEFAULT_ANNUAL_MILES * compute_age(queried[DECIMAL_YEAR], queried[YEAR]).clip(lower=0)
    if MILEAGE in queried:
        miles = numbers.convert_distance(queried[MILEAGE], unit, "miles").fillna(miles)
    missing_column = np.full(len(queried), None)
    guide_inputs = {
        MAKE: np.array([make for make, _ in names], object),
        MODEL: np.array([model for _, model in names], object),
        YEAR: queried[YEAR].to_numpy(float),
        MILEAGE: miles.to_numpy(float),
        ENGINE_SIZE: queried.reindex(columns=[ENGINE_SIZE])[ENGINE_SIZE].to_numpy(float),
        DECIMAL_YEAR: queried[DECIMAL_YEAR].to_numpy(float),
        FUEL: missing_column,
        TRANSMISSION: missing_column,
    }
    residuals[queried.index] = np.log(queried[PRICE]) - sum(guide.compute_effects(guide_inputs).values())
    return residuals - residuals[offset_sample_ids].median()
