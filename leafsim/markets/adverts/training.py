"""Fit a market's advert files to its trained model. Any change to either repeats the fit."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

import pandas as pd

from leafsim.markets.adverts.advert_file import AdvertFile, MarketAdverts
from leafsim.markets.adverts.history import DETAIL_COLUMNS, AdvertHistory, build_advert_history
from leafsim.markets.market import Market
from leafsim.pricing.adverts.fitting import fit_seller_adverts, value_rows
from leafsim.pricing.valuation_date import to_decimal_year
from leafsim.vehicles.schema import GUIDE_FEATURE_ALIASES, TRIM, select_present_columns


class AdvertFit(NamedTuple):
    """The fitted adverts, and the ids of those that were not used."""

    adverts: MarketAdverts
    refused_ids: pd.Index  # the market cannot value the vehicle
    outlier_ids: pd.Index


def fit_market_adverts(market: Market, files: list[AdvertFile], history: AdvertHistory) -> AdvertFit:
    """Return `history`, which is that of `files`, valued and fitted in `market` as of today."""
    adverts = history.adverts
    columns = select_present_columns(dict.fromkeys([*market.catalogue.columns, TRIM, *GUIDE_FEATURE_ALIASES]), adverts)
    values = [adverts[name].tolist() for name in columns]
    records = [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
    rows = value_rows(market.pricer, records, adverts[list(DETAIL_COLUMNS)])
    fitted = fit_seller_adverts(market.pricer, rows, to_decimal_year(date.today()))
    return AdvertFit(MarketAdverts(files, fitted), rows.refused_ids, rows.outlier_ids)


def attach_advert_files(market: Market, files: list[AdvertFile]) -> Market:
    """Return `market` with `files` as its only adverts."""
    if not files:
        return replace(market, adverts=MarketAdverts()) if market.adverts.files else market
    return replace(market, adverts=fit_market_adverts(market, files, build_advert_history(files)).adverts)
