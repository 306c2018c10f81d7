"""Value a table of adverts or stock in a trained market, and fit the models of their prices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from leafsim.pricing.adverts.advert_model import DEALER, AdvertModel, ObservedPrices
from leafsim.pricing.adverts.advert_set import LOG_VALUE, PRICED_FUEL, SELLER_LEVEL, AdvertSet
from leafsim.pricing.adverts.evidence import DealerStock, SellerAdverts
from leafsim.pricing.adverts.stock_level import StockLevelModel, winsorize_residuals
from leafsim.pricing.encoding import DECIMAL_YEAR
from leafsim.pricing.input_validation import ValidatedVehicle
from leafsim.pricing.pricer import Pricer
from leafsim.pricing.valuation_date import MONTH_IN_YEARS
from leafsim.vehicles.schema import FUEL, PRICE, SELLER, Vehicle
from leafsim.vehicles.text import is_blank

MIN_LEVEL_VEHICLES = 5  # to estimate a price level
_MAX_LOG_PRICE_ERROR = np.log(2.5)  # a price further from the market's is a misprint, a deposit or a monthly payment
_MAX_DEALER_ROWS = 20_000  # the latest, which anchor the adverts' effects at the dealer's own prices


class ValuedRows(NamedTuple):
    """The rows that a market can value and whose prices are plausible, with the ids of the others."""

    table: pd.DataFrame  # with the vehicle in the catalogue's names
    vehicles: list[Vehicle]  # as priced, with imputed specs
    market_log_prices: np.ndarray
    leaves: np.ndarray
    refused_ids: pd.Index
    outlier_ids: pd.Index


def value_rows(pricer: Pricer, records: list[Vehicle], details: pd.DataFrame) -> ValuedRows:
    """Return the valuation of `records`, each at its own date. `details` has their ids, PRICE and DECIMAL_YEAR."""
    months = (details[DECIMAL_YEAR] / MONTH_IN_YEARS).round() * MONTH_IN_YEARS  # the validator caches by date
    results = list(map(pricer.validator, records, months.tolist(), strict=True))
    validated = [result for result in results if isinstance(result, ValidatedVehicle)]
    is_valid = np.array([isinstance(result, ValidatedVehicle) for result in results], bool)
    refused_ids, details = details.index[~is_valid], details[is_valid]
    if not validated:
        return ValuedRows(details, [], np.empty(0), np.empty((0, 0)), refused_ids, details.index)

    encoded = pricer.catalogue.encode_vehicles([row.vehicle for row in validated], details[DECIMAL_YEAR].to_numpy())
    contributions = pricer.model.root_model.compute_contributions(encoded)
    log_prices = pricer.model.predict_without_extras(encoded, contributions)
    log_prices = log_prices + pricer.model.extra_feature_model.predict(encoded)
    leaves = pricer.model.get_leaf_indices(encoded, contributions)
    is_plausible = np.abs(np.log(details[PRICE].to_numpy(float)) - log_prices) <= _MAX_LOG_PRICE_ERROR

    table = pd.DataFrame([row.entered for row in validated], details.index, pricer.catalogue.columns)
    for name in table:
        is_text = name in pricer.catalogue.categories
        table[name] = table[name].astype("category") if is_text else pd.to_numeric(table[name], errors="coerce")
    table[PRICED_FUEL] = pd.Categorical([row.vehicle.get(FUEL) for row in validated])
    return ValuedRows(
        table.join(details)[is_plausible],
        [row.vehicle for row, is_used in zip(validated, is_plausible, strict=True) if is_used],
        log_prices[is_plausible],
        leaves[is_plausible],
        refused_ids,
        details.index[~is_plausible],
    )


def fit_seller_adverts(pricer: Pricer, rows: ValuedRows, decimal_year: float) -> SellerAdverts | None:
    """Return `rows` and the model fitted to them as of `decimal_year`, or None if there are no rows."""
    if not rows.vehicles:
        return None
    dealer = _get_dealer_prices(pricer)
    observed = ObservedPrices(
        [*rows.vehicles, *dealer.vehicles],
        [*rows.table[SELLER], *dealer.sellers],
        np.append(np.log(rows.table[PRICE]), dealer.log_prices),
        np.append(rows.market_log_prices, dealer.market_log_prices),
        np.append(rows.table[DECIMAL_YEAR], dealer.decimal_years),
    )
    model, seller_levels = AdvertModel.fit(observed, decimal_year)
    log_values = rows.market_log_prices + model.predict(rows.vehicles, rows.market_log_prices, decimal_year)
    table = rows.table.assign(**{LOG_VALUE: log_values, SELLER_LEVEL: seller_levels[: len(rows.table)]})
    return SellerAdverts(AdvertSet(table, rows.leaves), model)


def fit_dealer_stock(
    rows: ValuedRows, sellers: SellerAdverts | None, decimal_year: float, sets_level: bool
) -> DealerStock | None:
    """Return the stock in `rows`, or None if it is empty. With `sets_level`, its prices set the dealer's level."""
    if not rows.vehicles:
        return None
    offsets = np.zeros(len(rows.vehicles))
    if sellers:
        offsets = sellers.model.predict(rows.vehicles, rows.market_log_prices, decimal_year)
    residuals = np.log(rows.table[PRICE].to_numpy(float)) - rows.market_log_prices
    mean_log_gap, level_model = None, None
    levels = np.zeros(len(residuals))
    if len(residuals) >= MIN_LEVEL_VEHICLES:
        mean_log_gap = float(winsorize_residuals(residuals - offsets).mean())
        levels += mean_log_gap
        if sets_level:
            level_model = StockLevelModel(rows.vehicles, rows.market_log_prices, residuals, offsets)
            levels = level_model.predict(rows.vehicles, rows.market_log_prices, [[]] * len(residuals))
    table = rows.table.assign(**{LOG_VALUE: rows.market_log_prices + offsets, SELLER_LEVEL: levels})
    return DealerStock(AdvertSet(table, rows.leaves), mean_log_gap, level_model)


def _get_dealer_prices(pricer: Pricer) -> ObservedPrices:
    """Return the market's own latest rows, of which the guide has none."""
    row_count = 0 if pricer.basis.is_guide else pricer.basis.vehicle_count
    table = pricer.artifacts.vehicles.iloc[:row_count]
    rows = np.argsort(-table[DECIMAL_YEAR].to_numpy(), kind="stable")[:_MAX_DEALER_ROWS]
    vehicles = [
        {name: None if is_blank(value) else value for name, value in record.items()}
        for record in pricer.get_records(rows)
    ]
    log_prices = np.log(table[PRICE].to_numpy(float)[rows])
    market_log_prices = log_prices - pricer.artifacts.parameters.residuals.with_extras[rows]
    return ObservedPrices(
        vehicles, [DEALER] * len(rows), log_prices, market_log_prices, table[DECIMAL_YEAR].to_numpy()[rows]
    )
