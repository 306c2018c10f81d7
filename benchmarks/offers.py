"""Measure the default offer on adverts from sellers that the guide's fit has not seen.

uv run python -m benchmarks.offers ../shared/data [--predictions CACHE.parquet]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data.guide_fit.adverts import get_seller_label
from data.guide_fit.cross_validation import PRICE_BANDS, cross_validate
from data.guide_fit.fit import GuideInputs
from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.offer import OfferConstraint, compute_max_offer
from leafsim.dealer.preferences import Preferences
from leafsim.pricing.explain.waterfall import round_prices

PREDICTION_COLUMNS = ["source", "price", "estimate", "half_width"]
MIN_GROUP_ADVERTS = 50
DEFAULT_TERMS = Preferences().build_deal_terms("GBP")
FLAT_TERMS = replace(DEFAULT_TERMS, target_profit=AmountRule.from_amount(1000))


def load_predictions(directory, cache_path):
    """Return the leave-one-source-out predictions, from `cache_path` if it exists, and otherwise write them there."""
    if cache_path and cache_path.exists():
        return pd.read_parquet(cache_path)
    predictions = cross_validate(GuideInputs.from_directory(directory))[PREDICTION_COLUMNS]
    if cache_path:
        predictions.to_parquet(cache_path)
    return predictions


def evaluate_offer(advert):
    """Return the outcome of buying at the default maximum offer, and at a flat margin, and selling at the advert."""
    estimate, low = round_prices(np.exp([advert.estimate, advert.estimate - advert.half_width])).tolist()
    outcome = {}
    offers = {
        "": compute_max_offer(estimate, low, DEFAULT_TERMS),
        "flat_": compute_max_offer(estimate, None, FLAT_TERMS),
    }
    for prefix, offer in offers.items():
        if offer:
            outcome[f"{prefix}is_loss"] = float(replace(offer.deal, sale_price=advert.price).profit < 0)
            outcome[f"{prefix}ratio"] = offer.amount / advert.price
            outcome[f"{prefix}is_break_even"] = float(offer.constraint is OfferConstraint.BREAK_EVEN)
    return outcome


def summarize_outcomes(outcomes):
    """Return the loss rates among the bids made, and the median bids. An advert without a bid counts as a bid of 0."""
    return pd.Series(
        {
            "adverts": len(outcomes),
            "with a bid": outcomes["ratio"].notna().mean(),
            "lose money": outcomes["is_loss"].mean(),
            "median bid": outcomes["ratio"].fillna(0).median(),
            "set by break-even": outcomes["is_break_even"].mean(),
            "flat: lose money": outcomes["flat_is_loss"].mean(),
            "flat: median bid": outcomes["flat_ratio"].fillna(0).median(),
        }
    )


def main():
    """Print the summary overall, by seller and by estimated price."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--predictions", type=Path, help="a Parquet file that caches the cross-validation")
    arguments = parser.parse_args()
    adverts = load_predictions(arguments.directory, arguments.predictions).dropna().reset_index(drop=True)
    outcomes = pd.DataFrame(map(evaluate_offer, adverts.itertuples()))
    sources = adverts["source"].map(lambda source: f"{get_seller_label(source)}, {source[-4:]}")
    bands = pd.cut(np.exp(adverts["estimate"]), [0, *PRICE_BANDS.values()], labels=list(PRICE_BANDS), right=False)
    by_source, by_band = (outcomes.groupby(groups).apply(summarize_outcomes) for groups in (sources, bands))
    by_source = by_source[by_source["adverts"] >= MIN_GROUP_ADVERTS]
    overall = pd.DataFrame({"All adverts": summarize_outcomes(outcomes), "Mean of the sources": by_source.mean()}).T
    for table in (overall, by_source, by_band):
        print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
