"""Write models.csv: rounded parameters for each model in the UK listings. It holds no source row.

uv run python -m tests.simulation.derive_models path/to/uk-archive.zip
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from leafsim.ingest import UploadedFile, read_sales, read_tables
from tests.simulation import MAX_YEAR, build_design_matrix

MIN_VEHICLES_PER_MODEL = 3
RIDGE_PENALTIES = np.array([1e-6, 30, 60, 1, 5, 5, 2, 10])  # one per design matrix column


def fit_model_parameters(vehicles: pd.DataFrame, market_slopes: np.ndarray) -> dict[str, object]:
    design_matrix, log_price = build_design_matrix(vehicles), np.log(vehicles["price"])
    gram_matrix = design_matrix.T @ design_matrix + np.diag(RIDGE_PENALTIES)
    slopes = market_slopes + np.linalg.solve(gram_matrix, design_matrix.T @ (log_price - design_matrix @ market_slopes))
    slopes[2] = min(slopes[2], -0.02)
    age = MAX_YEAR - vehicles["year"]
    usable = vehicles[(vehicles["fuel"] != "Other") & (vehicles["transmission"] != "Other")]
    variant_counts = (
        usable.groupby(["fuel", "transmission", "engine_size"]).size().sort_values(ascending=False, kind="stable")
    )
    variant_counts = variant_counts[
        (variant_counts >= 0.015 * variant_counts.sum()) | (variant_counts.index.get_level_values("fuel") == "Electric")
    ]
    shares = np.maximum((100 * variant_counts / variant_counts.sum()).round(), 1)
    residuals = log_price - design_matrix @ slopes
    within_group_std = (
        residuals.groupby([vehicles["year"], vehicles["fuel"], vehicles["engine_size"]])
        .transform("std")
        .fillna(0.09)
        .median()
    )
    return {
        "share": float(f"{len(vehicles):.2g}"),
        "mean_age": round(age.mean(), 1),
        "age_spread": round(max(age.std(), 0.6), 1),
        "miles_a_year": round(vehicles["mileage"].sum() / np.maximum(age - 0.2, 0.25).sum(), -2),
        **dict(zip(design_matrix, slopes.round(3), strict=True)),
        "scatter": round(np.clip(within_group_std / 0.09, 0.6, 1.8), 1),
        "versions": " ".join(
            f"{fuel}/{transmission}/{size}/{share:.0f}" for (fuel, transmission, size), share in shares.items()
        ),
    }


def main(archive: str) -> None:
    vehicles = read_sales(read_tables([UploadedFile.from_path(archive)])).vehicles.dropna(subset="engine_size")
    vehicles = vehicles[~vehicles["model"].astype(str).str.isdigit()]
    models = [vehicles["make"], vehicles["model"]]
    design_matrix, log_price = build_design_matrix(vehicles), np.log(vehicles["price"])
    demeaned = [table - table.groupby(models).transform("mean") for table in (design_matrix, log_price)]
    market_slopes = np.linalg.lstsq(demeaned[0], demeaned[1])[0]
    rows = [
        {"make": make, "model": model, **fit_model_parameters(group, market_slopes)}
        for (make, model), group in vehicles.groupby(models)
        if len(group) >= MIN_VEHICLES_PER_MODEL
    ]
    pd.DataFrame(rows).to_csv(Path(__file__).with_name("models.csv"), index=False, lineterminator="\n")


if __name__ == "__main__":
    main(sys.argv[1])
