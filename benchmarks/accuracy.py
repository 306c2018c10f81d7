"""The accuracy metrics in docs/figures.md, measured on vehicles excluded from training and calibration.

uv run python -m benchmarks.accuracy ../shared/data [--seed N] [--only uk|files|dealer|similarity]
"""

import argparse
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from leafsim import Market
from leafsim.dealer.batch_pricing import price_inventory
from leafsim.ingest import UploadedFile, read_tables
from leafsim.ingest.sales import normalize_vehicles
from leafsim.markets import imports, operations
from leafsim.markets.source_file import PRICE_DATE, SOURCE_NUMBER
from leafsim.pricing import ConfidenceReason
from leafsim.pricing.encoding import BY_MODEL, GroupLookup
from leafsim.pricing.input_validation import ValidatedVehicle
from leafsim.pricing.training.cross_validation import build_baseline_features, fit_baseline
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.schema import ATTRIBUTES, METADATA_COLUMNS, SOURCE_FILE, SOURCE_ROW, WITHDRAWN

RARE_MODEL_ROW_COUNT = 150
CLOSE_MATCH_SCORE = 0.8
AMPERA = {
    "make": "Vauxhall",
    "model": "Ampera",
    "year": 2015,
    "mileage": 34_461,
    "transmission": "Automatic",
    "fuel": "Electric",
    "engine_size": 1.4,
}


def replace_vehicles(sales, vehicles, **changes):
    """Return the import `sales` with `vehicles` as its rows."""
    rows = normalize_vehicles(vehicles.reset_index(drop=True)).assign(
        **{SOURCE_FILE: "cars", SOURCE_ROW: range(len(vehicles)), WITHDRAWN: False}
    )
    return replace(sales, rows=rows, **changes)


def load_clean_sales(path):
    """Return the import of the file at `path`, without duplicates or price outliers, as a market stores it."""
    pending = imports.prepare_import(read_tables([UploadedFile.from_path(path)]))
    return replace_vehicles(
        pending.sales,
        pending.ledger.sales.drop(columns=[*METADATA_COLUMNS, SOURCE_NUMBER, PRICE_DATE], errors="ignore"),
    )


def train_benchmark_market(name, sales, base=None):
    """Return a market trained on `sales`, without saving it."""
    return operations.apply_import(name, imports.merge_sales(sales, base=base))


def split_train_test(sales, seed):
    """Return a random 80% of `sales` as an import, and the other 20% as a DataFrame."""
    train = sales.vehicles.sample(frac=0.8, random_state=seed)
    return replace_vehicles(sales, train), sales.vehicles.drop(train.index)


def evaluate_predictions(market, vehicles, with_comparables=False, on="market"):
    """Return the vehicles that were priced, with their estimates and errors."""
    results = market.estimate_all(vehicles.drop(columns="price").to_dict("records"), on, with_comparables)
    names = ["estimate", "low", "high", "confidence", "reason_code", "comparables"]
    table = vehicles.assign(**{name: [getattr(result, name, None) for result in results] for name in names})
    table = table.dropna(subset="estimate")
    return _add_error_columns(table)


def evaluate_at_sale_dates(market, vehicles):
    """Return `evaluate_predictions` with each vehicle priced at its sale date, if it has one."""
    if "sale_date" not in vehicles:
        return evaluate_predictions(market, vehicles)
    return pd.concat(
        evaluate_predictions(market, day_sales, on=day.date()) for day, day_sales in vehicles.groupby("sale_date")
    )


def evaluate_adverts(market, adverts):
    """Return the errors on `adverts`, each imported as a stock list and priced at its advert date."""
    tables = []
    for day, day_adverts in adverts.groupby("advert_date"):
        file = UploadedFile(
            "adverts.csv", day_adverts.drop(columns=["source", "advert_date"]).to_csv(index=False).encode()
        )
        results = price_inventory(
            market, read_tables([file], purpose="stock"), on=day.date().isoformat()
        ).output_columns
        tables.append(day_adverts.join(results.set_axis(day_adverts.index)))
    table = pd.concat(tables).dropna(subset="estimate").astype({"estimate": float, "low": float, "high": float})
    return _add_error_columns(table)


def filter_known_models(table):
    """Return the rows whose model is in the training data."""
    return table[table.reason_code != ConfidenceReason.UNSEEN_MODEL]


def compute_baseline_errors(train, test):
    """Return the absolute percentage errors on `test` of the baseline fitted to `train`."""
    return (fit_baseline(train).predict(build_baseline_features(test)) / test.price - 1).abs()


def compute_group_coverage(table):
    """Return the interval coverage of each group with at least 200 vehicles."""
    groupings = {
        "make": table.make,
        "fuel": table.fuel,
        "price fifth": pd.qcut(table.price, 5),
        "years": pd.cut(table.year, [0, 2012, 2014, 2016, 2018, 2030]),
        "confidence": table.confidence,
    }
    groups = pd.concat({name: table.groupby(by).is_covered.agg(["size", "mean"]) for name, by in groupings.items()})
    return groups[groups["size"] >= 200]["mean"]


def compute_mileage_violation_rate(market, vehicles):
    """Return the fraction of `vehicles` whose price increases with mileage anywhere on a grid."""
    mileages = range(0, 200_001, 2_500)
    grid = [vehicle | {"mileage": mileage} for vehicle in vehicles.to_dict("records") for mileage in mileages]
    prices = np.array([result.estimate or 0 for result in market.estimate_all(grid, "market")]).reshape(
        len(vehicles), -1
    )
    return (np.diff(prices) > 0).any(axis=1).mean()


def compute_year_violation_rate(market, vehicles, on="market"):
    """Return the fraction of `vehicles` that, at some age under 20, lose over 1% by being a year newer."""
    max_year = int(market.resolve_valuation_date(on).decimal_year)
    grid = [vehicle | {"year": max_year - age} for vehicle in vehicles.to_dict("records") for age in range(20)]
    prices = np.array([result.estimate for result in market.estimate_all(grid, on)], float).reshape(len(vehicles), -1)
    return (prices[:, :-1] < 0.99 * prices[:, 1:]).any(axis=1).mean()


def compute_naive_comparables_error(train, test):
    """Return the mean relative price difference of the ten same-model neighbours by engine, year, then mileage."""
    by_model = dict(list(train.groupby(["make", "model"])))
    errors = []
    for vehicle in test.itertuples():
        same_model = by_model[vehicle.make, vehicle.model]
        distances = [(same_model[name] - getattr(vehicle, name)).abs() for name in ("mileage", "year", "engine_size")]
        nearest = np.lexsort(distances)[:10]
        errors.append(np.abs(same_model.price.to_numpy()[nearest] / vehicle.price - 1).mean())
    return np.mean(errors)


def compute_comparable_metrics(market, test):
    """Return the comparables' same-model rate and relative price differences, for models with 10 or more vehicles."""
    counts = market.vehicles.groupby(["make", "model"]).size()
    common = test[[counts.get(pair, 0) >= 10 for pair in zip(test.make, test.model, strict=True)]]
    table = evaluate_predictions(market, common, with_comparables=True)
    pairs = [(vehicle.price, comparable) for vehicle in table.itertuples() for comparable in vehicle.comparables]
    return {
        "comparables of the same model": np.mean([comparable.same_model for _, comparable in pairs]),
        "comparables' prices from the car's own": np.mean(
            [abs(comparable.price / price - 1) for price, comparable in pairs]
        ),
        "the same, adjusted": np.mean([abs(comparable.adjusted_price / price - 1) for price, comparable in pairs]),
        "the same, plain filter": compute_naive_comparables_error(market.vehicles, common),
    }


def compute_plain_ranking_metrics(market, test, on="market"):
    """Return the metrics of the ten highest scores for each of `test`, without "same model first"."""
    pricer, decimal_year = market.pricer, market.resolve_valuation_date(on).decimal_year
    results = [pricer.validator(vehicle, decimal_year) for vehicle in test[list(ATTRIBUTES)].to_dict("records")]
    is_valid = [isinstance(result, ValidatedVehicle) for result in results]
    subjects = market.catalogue.encode_vehicles(
        [result.vehicle for result in compress(results, is_valid)], decimal_year
    )
    selection = pricer.comparable_selector.select(subjects, pricer.model.get_leaf_indices(subjects), False)
    row_counts = GroupLookup.from_sums(pricer.reference_set.vehicles.get_group_keys(BY_MODEL))(
        subjects.get_group_keys(BY_MODEL)
    )
    price_ratios = market.artifacts.vehicles.price.to_numpy()[selection.rows] / test.price[is_valid].to_numpy()[:, None]
    is_close = selection.scores >= CLOSE_MATCH_SCORE
    quartiles = np.quantile(selection.scores.mean(axis=1), [0.25, 0.5, 0.75])
    return {
        "top ten of the same model": selection.is_same_model.mean(),
        "the same, for rare models": selection.is_same_model[row_counts < RARE_MODEL_ROW_COUNT].mean(),
        "the most that those could be": np.minimum(row_counts[row_counts < RARE_MODEL_ROW_COUNT], 10).mean() / 10,
        "price gap": np.abs(price_ratios - 1).mean(),
        "close matches of the same model": selection.is_same_model[is_close].mean(),
        "price gap of close matches": np.abs(price_ratios[is_close] - 1).mean(),
        **{f"mean score of the ten, quartile {number}": score for number, score in enumerate(quartiles, 1)},
    }


def compute_best_other_model_score(market, vehicle):
    """Return the highest score against `vehicle` of a row of another model."""
    comparables = market.value(vehicle, on="market", same_model_first=False).comparables
    return max(comparable.similarity for comparable in comparables if not comparable.same_model)


def compute_similarity_metrics(sales, seed):
    """Return the plain ranking's metrics in the UK listings, the built-in market and two dealers' markets."""
    is_ampera = (sales.vehicles.model == AMPERA["model"]) & (sales.vehicles.mileage == AMPERA["mileage"])
    train, test = split_train_test(replace_vehicles(sales, sales.vehicles[~is_ampera]), seed)
    market, guide = train_benchmark_market("uk", train), Market.open("sample")
    vehicles = simulate_dealer_sales(test.sample(4_000, random_state=seed), seed)
    dealer_sales = replace_vehicles(sales, vehicles.head(1_000), basis=PriceBasis(price_kind="sold"))
    metrics = {
        "UK listings": compute_plain_ranking_metrics(market, test)
        | {"the Ampera's best other model": compute_best_other_model_score(market, AMPERA)},
        "built-in": compute_plain_ranking_metrics(guide, vehicles.tail(3_000)),
    }
    for name, base in {"1,000 sales": None, "the same, on the built-in": guide}.items():
        dealer_market = train_benchmark_market("dealer", dealer_sales, base)
        metrics[name] = compute_plain_ranking_metrics(dealer_market, vehicles.tail(3_000))
    return pd.DataFrame(metrics)


def compute_uk_metrics(sales, seed):
    """Return the accuracy, coverage and monotonicity metrics on one split of the UK listings."""
    train, test = split_train_test(sales, seed)
    core_columns = [*ATTRIBUTES, "price"]
    market, core_market = (
        train_benchmark_market("uk", train),
        train_benchmark_market("seven", replace_vehicles(train, train.vehicles[core_columns])),
    )
    metrics = {"MAPE, the article's model": compute_baseline_errors(train.vehicles, test).mean()}
    metrics["MAPE, mpg and tax left blank"] = evaluate_predictions(market, test[core_columns]).relative_error.mean()
    for name, table in {
        "seven attributes": evaluate_predictions(core_market, test),
        "with mpg and tax": evaluate_predictions(market, test),
    }.items():
        groups, errors_by_level = compute_group_coverage(table), table.groupby("confidence").relative_error
        metrics |= {
            f"{name}: valued": len(table) / len(test),
            f"{name}: MAPE": table.relative_error.mean(),
            f"{name}: range holds": table.is_covered.mean(),
            f"{name}: in the worst group, {groups.idxmin()}": groups.min(),
            **{f"{name}: share {level}": size / len(table) for level, size in errors_by_level.size().items()},
            **{f"{name}: MAPE when {level}": error for level, error in errors_by_level.mean().items()},
        }
    metrics["price rises with mileage somewhere"] = compute_mileage_violation_rate(market, test.head(300))
    metrics["price falls with a newer year somewhere"] = compute_year_violation_rate(market, test.dropna().head(1_000))
    return metrics | compute_comparable_metrics(market, test[core_columns])


def compute_file_metrics(sales, seed):
    """Return the accuracy and coverage metrics on one split of `sales`."""
    train, test = split_train_test(sales, seed)
    table = evaluate_at_sale_dates(train_benchmark_market("file", train), test)
    known_models = filter_known_models(table)
    return {
        "valued": len(table) / len(test),
        "of a model that it has": len(known_models) / len(test),
        "MAPE on those": known_models.relative_error.mean(),
        "median error": known_models.relative_error.median(),
        "baseline median error": compute_baseline_errors(train.vehicles, known_models).median(),
        "median error on the rest": table.relative_error.drop(known_models.index).median(),
        "range holds": table.is_covered.mean(),
    }


def simulate_dealer_sales(vehicles, seed):
    """Return 2020 adverts as 2026 sales: six years newer, with a price factor of 1.15 to 1.35 for each make."""
    rng = np.random.default_rng(seed)
    levels = {make: rng.uniform(1.15, 1.35) for make in sorted(vehicles.make.unique())}
    sale_dates = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 240, len(vehicles)), "D")
    prices = (vehicles.price * vehicles.make.map(levels).astype(float)).round()
    return vehicles[list(ATTRIBUTES)].assign(year=vehicles.year + 6, price=prices, sale_date=sale_dates)


def compute_dealer_metrics(sales, seed):
    """Return the metrics of 300 simulated sales: on the UK listings, on the guide, and with no base market."""
    train, test = split_train_test(sales, seed)
    vehicles = simulate_dealer_sales(test.sample(3300, random_state=seed), seed)
    dealer_sales = replace_vehicles(sales, vehicles.head(300), basis=PriceBasis(price_kind="sold"))
    table = evaluate_predictions(
        train_benchmark_market("dealer", dealer_sales, base=train_benchmark_market("uk", train)), vehicles.tail(3000)
    )
    standalone = evaluate_predictions(train_benchmark_market("alone", dealer_sales), vehicles.tail(3000))
    return {
        "300 sales on top of the listings: valued": len(table) / 3000,
        "MAPE": table.relative_error.mean(),
        "range holds": table.is_covered.mean(),
        "MAPE, the 300 alone, on the models that they have": filter_known_models(standalone).relative_error.mean(),
        "the same, with those priced from their make": standalone.relative_error.mean(),
        "MAPE, the article's model on the 300": compute_baseline_errors(dealer_sales.vehicles, table).mean(),
        "MAPE, the 300 on the UK guide": evaluate_predictions(
            train_benchmark_market("guided", dealer_sales, Market.open("sample")), vehicles.tail(3000)
        ).relative_error.mean(),
    }


def _add_error_columns(table):
    """Return `table` with each row's absolute percentage error, and whether its range covers the price."""
    return table.assign(
        relative_error=(table.estimate / table.price - 1).abs(), is_covered=table.price.between(table.low, table.high)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["uk", "files", "dealer", "similarity"])
    options = parser.parse_args()
    format_percent = "{:.2%}".format
    for name, compute_metrics in {"uk": compute_uk_metrics, "dealer": compute_dealer_metrics}.items():
        if options.only in (None, name):
            sales = load_clean_sales(options.data / "uk-archive.zip")
            print(pd.Series(compute_metrics(sales, options.seed)).to_string(float_format=format_percent), end="\n\n")
    if options.only in (None, "similarity"):
        metrics = compute_similarity_metrics(load_clean_sales(options.data / "uk-archive.zip"), options.seed)
        print(metrics.to_string(float_format=format_percent, na_rep=""), end="\n\n")
    if options.only in (None, "files"):
        seeds = range(options.seed, options.seed + 5)  # one split of a small file has high variance
        paths = [
            *sorted((options.data / "other").iterdir()),
            options.data / "uk-recent" / "adverts-2020-derivatives.csv",
        ]
        metrics_by_file = {}
        for path in paths:
            sales = load_clean_sales(path)
            metrics_by_file[path.name] = pd.DataFrame(compute_file_metrics(sales, seed) for seed in seeds).mean()
        print(pd.DataFrame(metrics_by_file).T.to_string(float_format=format_percent))


if __name__ == "__main__":
    main()
