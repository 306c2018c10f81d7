"""Synthetic vehicles, drawn from the per-model parameters in models.csv."""

from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from leafsim.ingest.sales import normalize_vehicles

MAX_YEAR = 2020
_MIN_VEHICLES_PER_MODEL = 3
_VARIANT_COLUMNS = ["fuel", "transmission", "engine_size"]
_LOG_PRICE_STD, _LOG_PRICE_STD_PER_YEAR = 0.055, 0.008  # of log price, among cars alike in every attribute


def build_design_matrix(vehicles: pd.DataFrame) -> pd.DataFrame:
    """Return the covariate of each per-model log-price parameter."""
    age = MAX_YEAR - vehicles["year"]
    return pd.DataFrame(
        {
            "log_price": 1.0,
            "per_year": age - 3,
            "per_10k_miles": vehicles["mileage"] / 10_000 - 2,
            "per_litre": vehicles["engine_size"].where(vehicles["engine_size"] > 0, 1.6) - 1.6,
            "if_not_manual": vehicles["transmission"] != "Manual",
            "if_diesel": vehicles["fuel"] == "Diesel",
            "if_electrified": vehicles["fuel"].isin(["Hybrid", "Electric"]),
            "if_nearly_new": np.exp(-vehicles["mileage"] / 8_000),
        }
    ).astype(float)


def simulate_vehicles(count: int = 30_000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    models = pd.read_csv(Path(__file__).with_name("models.csv"), dtype={"model": str})
    sizes = np.maximum(np.round(models["share"] / models["share"].sum() * count), _MIN_VEHICLES_PER_MODEL).astype(int)
    parameters = models.loc[models.index.repeat(sizes)].reset_index(drop=True)

    variants = [_sample_variants(text, size, rng) for text, size in zip(models["versions"], sizes, strict=True)]
    vehicles = parameters[["make", "model"]].join(pd.DataFrame(chain(*variants), columns=_VARIANT_COLUMNS))
    shape = ((parameters["mean_age"] + 0.5) / parameters["age_spread"]) ** 2
    age = np.minimum(np.floor(rng.gamma(shape, (parameters["mean_age"] + 0.5) / shape)), 22)
    vehicles["year"] = MAX_YEAR - age
    annual_miles = parameters["miles_a_year"] * rng.gamma(4, 1 / 4, len(vehicles))
    vehicles["mileage"] = np.round(np.minimum(annual_miles * np.maximum(age - 0.2, 0.25), 250_000) + 5)

    design_matrix = build_design_matrix(vehicles)
    log_price = (design_matrix * parameters[design_matrix.columns]).sum(axis=1)
    noise = rng.normal(0, _LOG_PRICE_STD + _LOG_PRICE_STD_PER_YEAR * age) * parameters["scatter"]
    vehicles["price"] = np.maximum(np.round(np.exp(log_price + noise), -1), 300)
    return normalize_vehicles(vehicles.drop_duplicates(ignore_index=True))


def _sample_variants(text: str, size: int, rng: np.random.Generator) -> list[tuple]:
    """Return `size` variants from the fuel/gearbox/litres/weight entries of `text`, each at least once."""
    fields = [variant.split("/") for variant in text.split()]
    variants = [(fuel, gearbox, float(litres)) for fuel, gearbox, litres, _ in fields]
    weights = np.array([float(weight) for *_, weight in fields])
    sampled_indices = rng.choice(len(variants), size, p=weights / weights.sum())
    return [variants[index] for index in np.append(np.arange(len(variants)), sampled_indices)[:size]]
