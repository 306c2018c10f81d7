"""Synthetic vehicles without prices, sampled from each model's variants, years and expected mileage."""

import numpy as np
import pandas as pd

from leafsim.guide.price_index import AGE_KNOTS, FUELS, encode_fuels
from leafsim.guide.tables import Tables

SYNTHETIC_VEHICLE_COUNT = 25_000
MIN_VEHICLES_PER_MODEL = 10
POPULARITY_EXPONENT = 0.75  # below 1, so that rare models are oversampled
# Approximate relative frequency by age. The peak is the end of three-year finance contracts.
SAMPLING_WEIGHT_BY_AGE = {0: 0.4, 3: 1.0, 7: 0.7, 12: 0.3, 18: 0.08, 25: 0.02}
LOG_MILEAGE_STD = 0.4  # standard deviation of log mileage among cars of one age
MILEAGE_RANGE = (10, 220_000)


def simulate_vehicles(tables: Tables, year: int, seed: int) -> pd.DataFrame:
    """Return about SYNTHETIC_VEHICLE_COUNT vehicles registered up to `year`, covering every model."""
    generator = np.random.default_rng(seed)
    models, variants = tables["models"], tables["versions"]

    # The population has one entry per variant and year, ordered by model.
    first = variants["first_year"].to_numpy()
    lengths = np.maximum(np.fmin(variants["last_year"].to_numpy(dtype=float), year) - first + 1, 0).astype(int)
    variant_indices = np.repeat(np.arange(len(variants)), lengths)
    years = first[variant_indices] + _compute_group_offsets(lengths)
    model = variants["model"].to_numpy()[variant_indices]
    age_weights = np.interp(year - years, list(SAMPLING_WEIGHT_BY_AGE), list(SAMPLING_WEIGHT_BY_AGE.values()))
    weight = variants["share"].to_numpy()[variant_indices] * age_weights

    totals = np.bincount(model, weight, len(models))
    popularity = np.where(totals > 0, models["adverts"].to_numpy() ** POPULARITY_EXPONENT, 0)
    min_counts = np.where(totals > 0, MIN_VEHICLES_PER_MODEL, 0)
    counts = min_counts + np.round((SYNTHETIC_VEHICLE_COUNT - min_counts.sum()) * popularity / popularity.sum()).astype(
        int
    )

    # Stratified sampling within each model, so that even ten vehicles follow its mix of years and variants.
    sampled_models = np.repeat(np.arange(len(models)), counts)
    quantiles = (_compute_group_offsets(counts) + generator.uniform(0.01, 0.99, counts.sum())) / counts[sampled_models]
    starts = totals.cumsum() - totals
    sampled = np.searchsorted(weight.cumsum(), starts[sampled_models] + quantiles * totals[sampled_models])

    def take_variant_column(column: str, dtype: type) -> np.ndarray:
        blank = None if dtype is object else np.nan
        return variants[column].to_numpy(dtype=dtype, na_value=blank)[variant_indices[sampled]]

    fuel = take_variant_column("fuel", object)
    return pd.DataFrame(
        {
            "make": models["make"].to_numpy()[sampled_models],
            "model": models["model"].to_numpy()[sampled_models],
            "year": years[sampled],
            "mileage": _sample_mileages(tables, sampled_models, encode_fuels(fuel), year - years[sampled], generator),
            "transmission": take_variant_column("transmission", object),
            "fuel": fuel,
            "engine_size": np.where(fuel == "Electric", 0.0, take_variant_column("engine_size", float)),
        }
    )


def _compute_group_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return each element's offset within its group: 0, 1, 0, 1, 2 for `lengths` of 2 and 3."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def _sample_mileages(
    tables: Tables, model: np.ndarray, fuel: np.ndarray, age: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    model_fuels = tables["model_fuels"]
    factors = np.ones((len(tables["models"]), len(FUELS)))
    factors[model_fuels["model"].to_numpy(), encode_fuels(model_fuels["fuel"])] = model_fuels[
        "mileage_times"
    ].to_numpy()
    expected = np.interp(age, AGE_KNOTS, tables["ages"]["usual_mileage"]) * factors[model, fuel]
    noise = np.exp(generator.normal(-(LOG_MILEAGE_STD**2) / 2, LOG_MILEAGE_STD, len(model)))
    return (expected * noise).clip(*MILEAGE_RANGE).round()
