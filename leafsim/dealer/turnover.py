"""Days to sell and margins by group, from the dealer's sales and unsold inventory."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from leafsim.dealer.inventory import InventoryItem
from leafsim.dealer.offer import PLUS_VAT, VAT_QUALIFYING, DealTerms
from leafsim.markets import Market
from leafsim.markets.source_file import PRICE_DATE
from leafsim.pricing.encoding import compute_age
from leafsim.pricing.valuation_date import convert_timestamps_to_decimal_years
from leafsim.vehicles import schema
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.text import normalize_key

BY_MODEL, BY_AGE, BY_PRICE, BY_SOURCE = GROUPINGS = ("Model", "Age", "Price band", "Source")
SOLD, UNSOLD, DAYS, MARGIN, MARGIN_COUNT = "sold", "unsold", "days", "margin", "with a margin"
MIN_GROUP_SALES = 5  # a median of fewer sales is too noisy to show

_VEHICLE_AGE_BANDS = {"Under 3 years": 3, "3 to 5 years": 5, "5 to 8 years": 8, "8 years or more": np.inf}
_PRICE_BAND_COUNT = 4
_MAX_TIME_TO_SALE = pd.Timedelta(days=730)  # from the start date
_VAT, _IDENTIFIER_KEY, _START_DATE, _SALE_ID = "vat", "key", "since", "sale"
_MARGIN_INPUT_COLUMNS = [schema.PRICE, schema.PURCHASE_PRICE, schema.PREPARATION_COST, _VAT]


def compute_kaplan_meier_median(days: np.ndarray, is_sold: np.ndarray) -> float:
    """Return the Kaplan-Meier median of `days`, with unsold vehicles right-censored, or NaN if survival exceeds 0.5."""
    event_days, event_counts = np.unique(days[is_sold], return_counts=True)
    at_risk_counts = len(days) - np.sort(days).searchsorted(event_days)
    survival = np.cumprod(1 - event_counts / at_risk_counts)
    days_past_median = event_days[survival.round(12) <= 0.5]
    return float(days_past_median[0]) if len(days_past_median) else np.nan


def find_subsequent_sales(
    sales: pd.DataFrame, id_column: str, identifiers: pd.Series, start_dates: pd.Series
) -> pd.Series:
    """Return, for each of `identifiers`, the id of its first sale on or after its start date.

    Sales are matched on `id_column`. An identifier with no sale within _MAX_TIME_TO_SALE is omitted.
    """
    if id_column not in sales:
        return pd.Series(dtype=int)

    def build_key_table(raw_identifiers: pd.Series, dates: pd.Series) -> pd.DataFrame:
        keys = (
            raw_identifiers.astype(object).map(normalize_identifier, na_action="ignore").replace("", None).astype("str")
        )
        return (
            pd.DataFrame({_IDENTIFIER_KEY: keys, _START_DATE: dates.astype("datetime64[ms]")})
            .dropna()
            .sort_values(_START_DATE)
        )

    queries = build_key_table(identifiers, start_dates)
    if queries.empty:
        return pd.Series(dtype=int)
    candidates = build_key_table(sales[id_column], sales[PRICE_DATE]).reset_index(names=_SALE_ID)
    matches = pd.merge_asof(
        queries, candidates, on=_START_DATE, by=_IDENTIFIER_KEY, direction="forward", tolerance=_MAX_TIME_TO_SALE
    )
    return matches[_SALE_ID].set_axis(queries.index).dropna().astype(int)


@dataclass(frozen=True)
class Turnover:
    """The time in stock and the margin of each sold or unsold vehicle."""

    vehicles: pd.DataFrame  # one row per sale or unsold item, with SOLD, DAYS, MARGIN and GROUPINGS

    @classmethod
    def from_market(cls, market: Market, items: list[InventoryItem], terms: DealTerms) -> Self:
        """Return the turnover of the market's sales and of `items`.

        `items` includes removed items, whose purchase details may be missing from the sales files.
        """
        sales, unsold = _join_sales_and_inventory(market.ledger.sales, _build_inventory_table(market, items, terms))
        sales[DAYS] = (sales[schema.SALE_DATE] - sales[schema.STOCK_DATE]).dt.days.where(lambda days: days >= 0)
        sales[MARGIN] = list(
            map(partial(_compute_margin, terms), *(sales[name] for name in _MARGIN_INPUT_COLUMNS), strict=True)
        )
        unsold[PRICE_DATE] = pd.Timestamp.today().normalize()
        unsold[DAYS] = (unsold[PRICE_DATE] - unsold[_START_DATE]).dt.days.clip(lower=0)
        combined = pd.concat([sales.assign(**{SOLD: True}), unsold.assign(**{SOLD: False})], ignore_index=True)

        vehicles = combined[[SOLD, DAYS, MARGIN]].astype({DAYS: float, MARGIN: float})
        names = combined[[schema.MAKE, schema.MODEL]].astype(object).fillna("").astype(str)
        vehicles[BY_MODEL] = (names[schema.MAKE] + " " + names[schema.MODEL]).str.strip()
        ages = compute_age(
            convert_timestamps_to_decimal_years(combined[PRICE_DATE]),
            pd.to_numeric(combined[schema.YEAR], errors="coerce"),
        )
        vehicles[BY_AGE] = pd.cut(
            ages, [-np.inf, *_VEHICLE_AGE_BANDS.values()], right=False, labels=list(_VEHICLE_AGE_BANDS)
        )
        vehicles[BY_PRICE] = _assign_price_bands(combined[schema.PRICE].astype(float), market.basis)
        sources = combined[schema.STOCK_SOURCE].astype(object)
        vehicles[BY_SOURCE] = sources.groupby(sources.map(normalize_key, na_action="ignore")).transform("first")
        return cls(vehicles)

    def summarize_by(self, grouping: str) -> pd.DataFrame:
        """Return one summary row per group of `grouping` that has at least MIN_GROUP_SALES sales."""
        has_enough_sales = self.vehicles.groupby(grouping, observed=True)[SOLD].transform("sum") >= MIN_GROUP_SALES
        groups = {
            name: _summarize_group(group)
            for name, group in self.vehicles[has_enough_sales].groupby(grouping, observed=True)
        }
        table = pd.DataFrame(groups.values(), list(groups), [SOLD, UNSOLD, DAYS, MARGIN, MARGIN_COUNT])
        if grouping in (BY_MODEL, BY_SOURCE):
            return table.sort_values(SOLD, ascending=False, kind="stable")
        return table

    @property
    def median_days(self) -> float:
        """Return the median days to sell of all vehicles, or NaN with too few sales."""
        return _summarize_group(self.vehicles)[DAYS]

    def compute_model_days(self, vehicles: list[schema.Vehicle]) -> list[float]:
        """Return the median days to sell of each vehicle's model, or NaN with too few sales of it."""
        days_by_model = {normalize_key(name): days for name, days in self.summarize_by(BY_MODEL)[DAYS].items()}
        return [days_by_model.get(normalize_key(_format_model_name(vehicle)), np.nan) for vehicle in vehicles]

    def describe_model_turnover(self, vehicle: schema.Vehicle) -> str:
        """Return a sentence on the sales and stock of the vehicle's model, or "" if none was sold."""
        summary = _summarize_group(self.vehicles[self.vehicles[BY_MODEL] == _format_model_name(vehicle)])
        if not summary[SOLD]:
            return ""
        sentence = f"You sold {summary[SOLD]:,} of these"
        if not np.isnan(summary[DAYS]):
            sentence += f", in a median of {pluralize(summary[DAYS], 'day')}"
        if summary[UNSOLD]:
            sentence += f", and have {summary[UNSOLD]:,} in stock"
        return f"{sentence}."


def _format_model_name(vehicle: schema.Vehicle) -> str:
    return " ".join(filter(None, [vehicle.get(schema.MAKE), vehicle.get(schema.MODEL)]))


def _compute_margin(
    terms: DealTerms, sale_price: float, purchase_price: float, preparation_cost: float, vat_treatment: object
) -> float:
    """Return the profit of one sale, or NaN without a positive purchase price."""
    if not purchase_price > 0:
        return np.nan
    return terms.build_deal(
        sale_price,
        purchase_price,
        np.nan_to_num(preparation_cost),
        vat_treatment if isinstance(vat_treatment, str) else None,
    ).profit


def _summarize_group(vehicles: pd.DataFrame) -> dict[str, float]:
    """Return the counts and medians of one group. A median of fewer than MIN_GROUP_SALES sales is NaN."""
    with_duration = vehicles.dropna(subset=DAYS)
    has_enough_durations = with_duration[SOLD].sum() >= MIN_GROUP_SALES
    margins = vehicles[MARGIN].dropna()
    return {
        SOLD: int(vehicles[SOLD].sum()),
        UNSOLD: int((~vehicles[SOLD]).sum()),
        DAYS: compute_kaplan_meier_median(with_duration[DAYS].to_numpy(), with_duration[SOLD].to_numpy())
        if has_enough_durations
        else np.nan,
        MARGIN: margins.median() if len(margins) >= MIN_GROUP_SALES else np.nan,
        MARGIN_COUNT: len(margins),
    }


def _build_inventory_table(market: Market, items: list[InventoryItem], terms: DealTerms) -> pd.DataFrame:
    """Return `items` as a table with the column names of sales and the market's spelling of makes and models."""
    name_pairs = [tuple(item.vehicle.get(name) for name in (schema.MAKE, schema.MODEL)) for item in items]
    normalized_by_pair = {
        pair: market.normalize_vehicle({schema.MAKE: pair[0], schema.MODEL: pair[1]}) for pair in set(name_pairs)
    }
    table = pd.DataFrame(map(vars, items), columns=[*schema.ID_COLUMNS, *schema.PURCHASE_COLUMNS, _VAT, "left_on"])
    for name in (schema.MAKE, schema.MODEL):
        table[name] = [normalized_by_pair[pair].get(name) for pair in name_pairs]
    table[schema.YEAR] = [item.vehicle.get(schema.YEAR) for item in items]
    table[schema.PRICE] = [item.asking_price and item.asking_price * item.get_vat_factor(terms) for item in items]
    # A sale's prices include VAT, so a PLUS_VAT item is converted to VAT_QUALIFYING at its gross purchase price.
    is_plus_vat = table[_VAT] == PLUS_VAT
    purchase_prices = table[schema.PURCHASE_PRICE].astype(float)
    table[schema.PURCHASE_PRICE] = purchase_prices.mask(is_plus_vat, purchase_prices * terms.vat_multiplier)
    table[_VAT] = table[_VAT].astype(object).mask(is_plus_vat, VAT_QUALIFYING)
    table[_START_DATE] = [item.in_stock_since for item in items]
    date_dtypes = dict.fromkeys([schema.STOCK_DATE, _START_DATE], "datetime64[ms]")
    return table.astype(
        date_dtypes | dict.fromkeys([schema.PURCHASE_PRICE, schema.PREPARATION_COST, schema.PRICE], "float")
    )


def _join_sales_and_inventory(sales: pd.DataFrame, inventory: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `sales` with missing purchase details filled from `inventory`, and the items neither sold nor removed."""
    sale_ids = pd.concat(
        [
            find_subsequent_sales(sales, id_column, inventory[id_column], inventory[_START_DATE])
            for id_column in reversed(schema.ID_COLUMNS)
        ]
    )
    sale_ids = sale_ids[~sale_ids.index.duplicated()].drop_duplicates(keep="last")
    matched_items = inventory.loc[sale_ids.index].set_axis(sale_ids.to_numpy())

    columns = [
        schema.MAKE,
        schema.MODEL,
        schema.YEAR,
        schema.PRICE,
        schema.SALE_DATE,
        PRICE_DATE,
        *schema.PURCHASE_COLUMNS,
        _VAT,
    ]
    date_dtypes = dict.fromkeys([schema.SALE_DATE, schema.STOCK_DATE], "datetime64[ms]")
    sales = sales.reindex(columns=columns).astype(date_dtypes | {schema.STOCK_SOURCE: object, _VAT: object})
    for name in [*schema.PURCHASE_COLUMNS, _VAT]:
        sales[name] = sales[name].fillna(matched_items[name])
    return sales, inventory[inventory["left_on"].isna()].drop(sale_ids.index, errors="ignore")


def _assign_price_bands(prices: pd.Series, basis: PriceBasis) -> pd.Series:
    """Return the quantile band of each price, with edges rounded to two significant digits."""
    quantiles = prices.quantile(np.arange(1, _PRICE_BAND_COUNT) / _PRICE_BAND_COUNT)
    edges = sorted({float(f"{edge:.2g}") for edge in quantiles})
    labels = [f"Under {basis.format_money(edges[0])}", *(f"From {basis.format_money(edge)}" for edge in edges)]
    return pd.cut(prices, [0, *edges, np.inf], right=False, labels=labels)
