"""Accuracy of vehicle identification from titles, against the columns of real adverts. Prints only aggregates.

uv run python -m benchmarks.titles ../shared/data
"""

import argparse
from pathlib import Path

import pandas as pd

from leafsim import Market
from leafsim.vehicles import names
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles import parse_specs

# Fixed before the first measurement. Never tune the parser on the failures of a reporting source.
DEVELOPMENT_SOURCES = ("bmw-approved", "mini-approved", "honda-approved", "carwow", "seven-independents")
REPORTING_SOURCES = (
    "aa-cars",
    "autotrader-mini-hatch",
    "cinch",
    "ferrari-approved",
    "ford-approved",
    "four-small-sources",
)
ADVERT_COLUMNS = ["source", "year", "make", "model", "derivative", "fuel", "transmission"]


def load_adverts(data_directory, sources):
    """Return the adverts of `sources` that have a derivative, as text."""
    paths = sorted((data_directory / "uk-adverts").glob("*.csv"))
    adverts = pd.concat(pd.read_csv(path, usecols=ADVERT_COLUMNS, dtype=str).fillna("") for path in paths)
    return adverts[adverts["source"].isin(sources) & (adverts["derivative"] != "")].reset_index(drop=True)


def is_same_fuel(actual, expected, is_mild_hybrid):
    """Return whether fuels agree. Some sources file mild and plug-in hybrids as Hybrid."""
    return actual == expected or (expected == "Hybrid" and (is_mild_hybrid or actual == "Plug-in Hybrid"))


def score_advert(market, advert):
    """Return the outcomes for one advert, whose title is parsed without its fuel and transmission columns."""
    title = f"{advert.year} {advert.make} {advert.model} {advert.derivative}"
    stated = market.normalize_vehicle(market.parse_vehicle_text(title).vehicle)
    imputed = market.catalogue.impute_specs(
        stated, market.resolve_valuation_date().decimal_year, parse_specs(advert.make, title)
    ).specs
    from_columns = market.normalize_vehicle({"make": advert.make, "model": advert.model, "trim": advert.derivative})
    fuel = names.lookup_fuel(advert.fuel)
    transmission = names.lookup_transmission(advert.transmission.replace("Semi", ""))
    is_mild_hybrid = parse_specs(advert.make, title).is_mild_hybrid

    has_name = bool(stated["make"] and stated["model"])
    is_wrong_name = has_name and (
        normalize_key(stated["make"]) != normalize_key(from_columns["make"])
        or normalize_key(stated["model"]) not in (normalize_key(from_columns["model"]), normalize_key(advert.model))
    )
    is_wrong_fuel = bool(fuel and stated["fuel"]) and not is_same_fuel(stated["fuel"], fuel, is_mild_hybrid)
    is_wrong_transmission = bool(transmission) and stated["transmission"] not in (None, transmission)
    is_wrong = is_wrong_name or is_wrong_fuel or is_wrong_transmission
    priced = stated | imputed
    has_right_fuel = not fuel or is_same_fuel(priced["fuel"], fuel, is_mild_hybrid)
    return {
        "wrong": is_wrong,
        "identified": has_name and not is_wrong and has_right_fuel,
        "fuel stated": stated["fuel"] is not None,
        "gearbox stated": stated["transmission"] is not None,
        "gearbox right": priced["transmission"] == transmission if transmission else None,
    }


def score_adverts(market, adverts):
    """Return one row of outcomes for each advert."""
    distinct = adverts.drop_duplicates()
    scores = pd.DataFrame(
        [score_advert(market, advert) for advert in distinct.itertuples()], distinct.index, dtype=float
    )
    return adverts.merge(distinct.join(scores), on=ADVERT_COLUMNS)[["source", *scores.columns]]


def summarize_scores(scores):
    """Return the advert count and the rate of each outcome, by source and for all."""
    grouped = pd.concat([scores, scores.assign(source="all")]).groupby("source", sort=False)
    return grouped.size().to_frame("adverts").join(grouped.mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    data_directory = parser.parse_args().data_directory
    market = Market.open("sample")
    for heading, sources in (("Development", DEVELOPMENT_SOURCES), ("Reporting", REPORTING_SOURCES)):
        summary = summarize_scores(score_adverts(market, load_adverts(data_directory, sources)))
        print(heading, summary.to_string(float_format="{:.2%}".format), sep="\n")


if __name__ == "__main__":
    main()
