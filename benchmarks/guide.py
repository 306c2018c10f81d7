"""Measure the figures in docs/uk-guide.md that the fit does not print.

uv run python -m benchmarks.guide ../shared/data [--listings MARKET]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

from data.guide_fit.adverts import LISTINGS_2020_SOURCE, SOURCE_DATES
from data.guide_fit.cross_validation import compute_error_metrics, predict_advert_prices, to_column_arrays
from data.guide_fit.fit import GuideInputs, fit_guide_tables
from leafsim import Market, Valuation
from leafsim.guide import UkGuide, load_advert_groups
from leafsim.guide.guide import GUIDE_PATH
from leafsim.guide.price_index import (
    PriceIndex,
    compute_extrapolation_half_width,
    compute_log_price_level,
    encode_fuels,
    parse_decimal_year,
)
from leafsim.guide.tables import deserialize_tables, parse_parameter_table
from leafsim.pricing.valuation_date import to_calendar_date

LISTINGS_DECIMAL_YEAR = parse_decimal_year(SOURCE_DATES[LISTINGS_2020_SOURCE])
BMW_SOURCE = "bmw-approved-2026"
EXTRAPOLATION_SOURCES = ["aacars-2025", "cazoo-2024", "lookers-2024", "seven-independents-2026"]


def measure_guide_timings():
    """Return the median time in milliseconds of each of the guide's operations."""
    guide = UkGuide.load()
    vehicles = guide.generate_synthetic_vehicles(2026).assign(when=2026.5)
    one_vehicle, all_vehicles = to_column_arrays(vehicles[:1].assign(trim="Sport")), to_column_arrays(vehicles)
    text = guide.to_json()
    operations = {
        "load": lambda: UkGuide.from_json(text),
        "load groups": load_advert_groups,
        "name": lambda: guide.find_model_name("Mercedes", "C220d AMG Line"),
        "effects of one vehicle": lambda: guide.compute_effects(one_vehicle),
        "half-width of one vehicle": lambda: guide.compute_half_width(one_vehicle, np.array([9.0])),
        "effects of 25,000 vehicles": lambda: guide.compute_effects(all_vehicles),
    }
    return pd.Series({name: 1000 * np.median(repeat(run, number=1, repeat=15)) for name, run in operations.items()})


def evaluate_bmw_split(inputs):
    """Return metrics for a random fifth of BMW's approved stock, from a fit that has the other four fifths.

    There is no second BMW seller to leave out. The holdout shares its seller with training rows, so this is optimistic.
    """
    sources = inputs.sources
    holdout = sources[sources["source"] == BMW_SOURCE].sample(frac=0.2, random_state=0)
    weights = parse_parameter_table(deserialize_tables(GUIDE_PATH.read_text(encoding="utf-8"))["range"])
    pricer = fit_guide_tables(replace(inputs, sources=sources.drop(holdout.index))).build_pricer(weights)
    return compute_error_metrics(predict_advert_prices(holdout, pricer))


def predict_at_advert_date(market, advert):
    """Return the log price and half-width that `market` gives, or NaN for a refusal."""
    vehicle = advert[["make", "model", "year", "mileage", "transmission", "fuel", "engine_size"]].dropna().to_dict()
    result = market.value(vehicle, on=to_calendar_date(advert["when"]))
    if not isinstance(result, Valuation):
        return pd.Series({"estimate": np.nan, "half_width": np.nan})
    return pd.Series({"estimate": np.log(result.estimate), "half_width": np.log(result.high / result.low) / 2})


def evaluate_extrapolation(market, inputs):
    """Return metrics for EXTRAPOLATION_SOURCES, priced by a market of the 2020 listings and adjusted by the index."""
    guide, sources = UkGuide.load(), inputs.sources
    names = market.vehicles.groupby(["make", "model"], observed=True).size().sort_values().index
    spellings = {guide.find_model_name(make, model): model for make, model in names}  # the most frequent comes last
    is_holdout = sources["source"].isin(EXTRAPOLATION_SOURCES)
    adverts = sources[is_holdout & sources["make"].isin(market.vehicles["make"].unique())].dropna(subset="model")
    adverts = adverts.assign(
        model=[spellings.get(name, name[1]) for name in zip(adverts["make"], adverts["model"], strict=True)]
    )
    results = adverts.apply(lambda advert: predict_at_advert_date(market, advert), axis=1)

    # The shipped index was fitted to these adverts, so its adjustment is replaced by that of one that was not.
    index = PriceIndex(fit_guide_tables(replace(inputs, sources=sources[~is_holdout])).index_tables)
    start, end, age, fuels = (
        LISTINGS_DECIMAL_YEAR,
        adverts["when"].to_numpy(),
        adverts["age"].to_numpy(),
        adverts["fuel"],
    )
    codes = encode_fuels(fuels)
    shipped_adjustment = compute_log_price_level(end, age, fuels) - compute_log_price_level(start, age, fuels)
    holdout_adjustment = index.compute_log_level(end, age, codes) - index.compute_log_level(start, age, codes)
    variance = np.maximum(results["half_width"] ** 2 - compute_extrapolation_half_width(start, end, age, fuels) ** 2, 0)
    return compute_error_metrics(
        adverts.assign(
            estimate=results["estimate"] - shipped_adjustment + holdout_adjustment,
            half_width=np.sqrt(variance + index.compute_extrapolation_half_width(start, end, age, codes) ** 2),
        )
    )


def main():
    """Print the timings and the metrics."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--listings", help="a saved market of the 2020 listings, to measure its index adjustment")
    arguments = parser.parse_args()
    print("Milliseconds", measure_guide_timings().round(2).to_string(), sep="\n")
    inputs = GuideInputs.from_directory(arguments.directory)
    print("\nA fifth of BMW's approved stock", pd.Series(evaluate_bmw_split(inputs)).round(3).to_string(), sep="\n")
    if arguments.listings:
        metrics = evaluate_extrapolation(Market.open(arguments.listings), inputs)
        print("\nThe 2020 listings, adjusted by the index", pd.Series(metrics).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
