"""Leave-one-source-out cross-validation, which calibrates the 80% interval and measures the guide."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from data.guide_fit.adverts import MIN_VALIDATION_DECIMAL_YEAR, PRICE_RANGE, get_seller_label
from data.guide_fit.fit import GuideInputs, fit_guide_tables
from leafsim.pricing import Estimate, Pricer
from leafsim.pricing.training.metrics import SIMILARITY
from leafsim.vehicles.schema import ATTRIBUTES, GUIDE_FEATURES, MAKE, MODEL

TARGET_COVERAGE = 0.8
# Lower bounds on the interval weights. There are few sellers, so the holdouts cannot show that a feature has no effect.
# "any car" is at least what the spread of sellers' own price levels needs.
MIN_INTERVAL_WEIGHTS = {
    "any car": 0.08,
    "cheap": 0.05,
    "dear": 0.03,
    "dear, few recent adverts": 0.03,
    "old": 0.05,
    "electric": 0.03,
    "few adverts": 0.04,
    "few recent adverts": 0.04,
    "newer than seen": 0.04,
    "no trim": 0.04,
}
MIN_GROUP_ADVERTS, MIN_MAKE_ADVERTS = 10, 100
MIN_FULL_WEIGHT_ADVERTS = 200  # a source with fewer valued adverts has proportionally less weight in the calibration
AGE_BANDS = {"Under 3 years": 3, "3 to 6 years": 6, "6 to 10 years": 10, "Over 10 years": np.inf}
PRICE_BANDS = {
    "Under £5,000": 5_000,
    "£5,000 to £10,000": 10_000,
    "£10,000 to £20,000": 20_000,
    "£20,000 to £40,000": 40_000,
    "Over £40,000": np.inf,
}


def cross_validate(inputs: GuideInputs) -> pd.DataFrame:
    """Return `predict_advert_prices` for each source dated MIN_VALIDATION_DECIMAL_YEAR or later, left out in turn.

    A source's intervals use weights calibrated on the other sources only.
    """
    sources = inputs.sources
    is_validated = (sources["when"] >= MIN_VALIDATION_DECIMAL_YEAR) & sources["price"].between(*PRICE_RANGE)
    holdouts = dict(list(sources[is_validated].groupby("source")))
    fits = {name: fit_guide_tables(replace(inputs, sources=sources[sources["source"] != name])) for name in holdouts}
    uncalibrated = pd.concat(predict_advert_prices(holdouts[name], fits[name].build_pricer({})) for name in holdouts)
    tables = []
    for name, adverts in holdouts.items():
        weights = fit_interval_weights(uncalibrated[uncalibrated["source"] != name])
        tables.append(predict_advert_prices(adverts, fits[name].build_pricer(weights)))
    return pd.concat(tables)


def predict_advert_prices(adverts: pd.DataFrame, pricer: Pricer) -> pd.DataFrame:
    """Value `adverts` as they were written, on their own dates, with `pricer`, whose root model must be a guide.

    The result adds the log `estimate`, `half_width`, `similarity` and the error features, all blank for a refusal.
    The make and model of a valued advert are the guide's.
    """
    written = adverts.assign(make=adverts["written_make"], model=adverts["written_model"])
    records = {}
    for day, rows in written.groupby("advert_date"):
        results = pricer.estimate_all(rows[[*ATTRIBUTES, *GUIDE_FEATURES]].to_dict("records"), day)
        for index, result in zip(rows.index, results, strict=True):
            if isinstance(result, Estimate):
                records[index] = result.car | {
                    "estimate": np.log(result.estimate),
                    "half_width": np.log(result.high / result.low) / 2,
                    SIMILARITY: result.same_model_similarity,
                }
    valued = pd.DataFrame.from_dict(records, "index").assign(when=adverts["when"])
    guide = pricer.model.root_model.guide
    assert guide
    features = guide.compute_error_features(to_column_arrays(valued), valued["estimate"].to_numpy())
    names = {name: valued[name].combine_first(adverts[name]) for name in (MAKE, MODEL)}
    return adverts.assign(**names).join(valued[["estimate", "half_width", SIMILARITY]].assign(**features))


def to_column_arrays(vehicles: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return `vehicles` in the form that UkGuide takes."""
    return {name: vehicles[name].to_numpy() for name in vehicles}


def fit_interval_weights(predictions: pd.DataFrame) -> dict[str, float]:
    """Return the weights that minimize the pinball loss at TARGET_COVERAGE, with equal weight for each source."""
    valued = predictions.dropna(subset="estimate")
    errors = (valued["estimate"] - np.log(valued["price"])).abs().to_numpy()
    source_sizes = valued.groupby("source")["source"].transform("size").to_numpy()
    row_weights = 1 / np.maximum(source_sizes, MIN_FULL_WEIGHT_ADVERTS)
    squared_features = valued[list(MIN_INTERVAL_WEIGHTS)].to_numpy() ** 2

    def compute_pinball_loss(weights: np.ndarray) -> float:
        excess = errors - np.sqrt(squared_features @ weights**2)
        return float(row_weights @ np.maximum(TARGET_COVERAGE * excess, (TARGET_COVERAGE - 1) * excess))

    minimums = np.array(list(MIN_INTERVAL_WEIGHTS.values()))
    result = minimize(compute_pinball_loss, minimums + 0.03, method="L-BFGS-B", bounds=[(low, 0.5) for low in minimums])
    return dict(zip(MIN_INTERVAL_WEIGHTS, result.x.round(3).tolist(), strict=True))


def compute_error_metrics(adverts: pd.DataFrame) -> dict[str, float]:
    """Return metrics relative to the advertised price. The bias is the median signed error: positive is too high."""
    valued = adverts.dropna(subset="estimate")
    log_errors = valued["estimate"] - np.log(valued["price"])
    errors = np.expm1(log_errors)
    return {
        "adverts": len(adverts),
        "valued": len(valued) / len(adverts),
        "median_miss": errors.abs().median(),
        "mean_miss": errors.abs().mean(),
        "bias": errors.median(),
        "in_range": (log_errors.abs() <= valued["half_width"]).mean(),
        "upper_half": np.expm1(valued["half_width"]).median(),
    }


def build_validation_table(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `compute_error_metrics` overall and by segment, source, age, fuel, price and make."""
    makes = predictions["make"]
    groupings = {
        "overall": pd.Series("All adverts", index=predictions.index),
        "segment": _assign_segments(predictions),
        "source": predictions["source"].map(lambda source: f"{get_seller_label(source)}, {source[-4:]}"),
        "age": _assign_bands(predictions["age"], AGE_BANDS),
        "fuel": predictions["fuel"],
        "price": _assign_bands(predictions["price"], PRICE_BANDS),
        "make": makes.where(makes.groupby(makes).transform("size") >= MIN_MAKE_ADVERTS),
    }
    records = [
        {"by": by, "group": group, **compute_error_metrics(adverts)}
        for by, groups in groupings.items()
        for group, adverts in predictions.groupby(groups, observed=True)
        if len(adverts) >= MIN_GROUP_ADVERTS
    ]
    return pd.DataFrame(records).round(3)


def _assign_segments(adverts: pd.DataFrame) -> pd.Series:
    source = adverts["source"]
    conditions = {
        "BMW approved used": source.str.startswith("bmw-approved"),
        "Other approved used": source.str.contains("approved"),
        "Electric": adverts["fuel"].eq("Electric"),
        "Mini Hatch": source.str.contains("mini-hatch"),
        "Mainstream petrol and diesel": adverts["fuel"].isin(["Petrol", "Diesel"]),
    }
    return pd.Series(np.select(list(conditions.values()), list(conditions), "Other"), adverts.index)


def _assign_bands(values: pd.Series, bands: dict[str, float]) -> pd.Series:
    return pd.cut(values, [-np.inf, *bands.values()], labels=list(bands), right=False)
