"""Train a market from its source files. Every import, undo and removal changes the sources and retrains."""

from dataclasses import replace
from datetime import date
from uuid import uuid4

import pandas as pd
import pyarrow

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.sales import normalize_vehicles
from leafsim.markets.article_examples import is_article_market, mask_article_rows
from leafsim.markets.built_in import GUIDE_MARKET_NAME
from leafsim.markets.ledger import Ledger
from leafsim.markets.market_data import MarketData, Provenance
from leafsim.markets.source_file import IDS_PER_SOURCE, PRICE_DATE, SOURCE_NUMBER, SourceFile
from leafsim.pricing.encoding import DECIMAL_YEAR
from leafsim.pricing.model.transfer import MIN_STANDALONE_ROWS
from leafsim.pricing.training.base_market import BaseMarket
from leafsim.pricing.training.pipeline import train_price_model
from leafsim.pricing.valuation_date import DateRange, convert_timestamps_to_decimal_years, to_calendar_date
from leafsim.progress import ProgressCallback
from leafsim.vehicles import names
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.schema import (
    MAKE,
    METADATA_COLUMNS,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_TYPE,
    YEAR,
    select_present_columns,
)

MIN_ROWS_WITH_BASE = 30
MIN_ROWS_WITH_GUIDE = 10
REQUIRED_TRANSFER_COLUMNS = (MAKE, MODEL, YEAR, MILEAGE)
_MIN_RETAIL_SALES = 10
_MIN_DISTINCT_PRICES = 5


def train_market(
    name: str,
    sources: list[SourceFile],
    basis: PriceBasis,
    provenance: Provenance,
    base: BaseMarket | None,
    progress: ProgressCallback,
    ledger: Ledger | None = None,
) -> MarketData:
    """Return a new market version trained on `sources`. Raise `LeafSimError` if the data is insufficient.

    `basis` supplies the currency, unit, price kind and region; the dates and row count come from `sources`. `ledger` is
    the ledger of `sources`, if the caller has already built it.
    """
    progress(0.05, "Putting the files together")
    sales = (ledger or Ledger.from_sources(sources, basis.price_kind, provenance)).sales
    if is_article_market(basis, provenance):
        sales = sales[~mask_article_rows(sales)]
    validate_training_data(sales, basis, provenance.base_basis)
    decimal_years = infer_price_decimal_years(sales)
    unused_columns = select_present_columns(
        [*METADATA_COLUMNS, SOURCE_NUMBER, PRICE_DATE, *provenance.unused_extra_features], sales
    )
    vehicles = normalize_vehicles(sales.drop(columns=unused_columns)).assign(**{DECIMAL_YEAR: decimal_years})

    if SALE_TYPE in sales:
        vehicles = _assign_sale_types(vehicles, sales[SALE_TYPE])

    as_of = None
    if sales[PRICE_DATE].notna().any():
        as_of = to_calendar_date(DateRange.from_decimal_years(decimal_years.to_numpy()).end).isoformat()
    # The source that first contained a sale bounds its date, so importing the same sales again does not renew them.
    first_source_numbers = set((sales.index // IDS_PER_SOURCE).unique())
    imported_on = max(
        source.metadata.import_date for source in sources if source.metadata.number in first_source_numbers
    )
    basis = replace(
        basis,
        imported_on=None if as_of else imported_on,
        vehicle_count=len(vehicles),
        as_of=as_of,
        has_multiple_dates=bool(as_of) and decimal_years.nunique() > 1,
    )
    del sales
    pyarrow.default_memory_pool().release_unused()  # or Arrow retains the parser's memory during the training peak
    return MarketData(
        name, uuid4().hex[:12], basis, provenance, sources, train_price_model(vehicles, basis, base, progress)
    )


def _assign_sale_types(vehicles: pd.DataFrame, raw_sale_types: pd.Series) -> pd.DataFrame:
    """Return `vehicles`, with SALE_TYPE only if there are enough retail and trade sales to estimate its effect."""
    sale_types = (
        raw_sale_types.fillna("").map(names.classify_sale_type).astype(pd.CategoricalDtype([names.RETAIL, names.TRADE]))
    )
    counts = sale_types.value_counts()
    if counts[names.RETAIL] < _MIN_RETAIL_SALES or not counts[names.TRADE]:
        return vehicles
    return vehicles.assign(**{SALE_TYPE: sale_types})


def infer_price_decimal_years(vehicles: pd.DataFrame) -> pd.Series:
    """Return each price date as a decimal year.

    An undated file is dated to the year of its newest vehicle, so that importing it does not change the ages in other
    files.
    """
    decimal_years = convert_timestamps_to_decimal_years(vehicles[PRICE_DATE]).astype(float)
    undated = decimal_years.isna()
    if not undated.any():
        return decimal_years
    years = vehicles.loc[undated, YEAR] if YEAR in vehicles else pd.Series(date.today().year, vehicles.index[undated])
    # A later file is never dated before an earlier one, even if its vehicles are older.
    newest_year_by_source = years.groupby(vehicles[SOURCE_NUMBER]).max().cummax()
    inferred_years = vehicles[SOURCE_NUMBER].map(newest_year_by_source) + 0.5
    return decimal_years.fillna(inferred_years.clip(upper=decimal_years.max()))


def validate_training_data(
    vehicles: pd.DataFrame, basis: PriceBasis, base_basis: PriceBasis | None, exclusion_summary: str = ""
) -> None:
    """Raise `LeafSimError` if `vehicles` are too few or too uniform. The message quotes `exclusion_summary`."""
    min_rows, alternative = MIN_STANDALONE_ROWS, f", or {MIN_ROWS_WITH_BASE} with a base market"
    option = ""
    if base_basis:
        min_rows, alternative = MIN_ROWS_WITH_GUIDE if base_basis.is_guide else MIN_ROWS_WITH_BASE, ""
    elif basis.currency == "GBP" and set(REQUIRED_TRANSFER_COLUMNS) <= set(vehicles):
        alternative = f", or {MIN_ROWS_WITH_GUIDE} with the UK guide as the base market"
        option = f"--on-top-of {GUIDE_MARKET_NAME}" if len(vehicles) >= MIN_ROWS_WITH_GUIDE else ""
    if len(vehicles) < min_rows:
        exclusion_note = f" (left out: {exclusion_summary})" if exclusion_summary else ""
        raise LeafSimError(
            f"{pluralize(len(vehicles), 'usable car')} are too few for a reliable price{exclusion_note}. "
            f"At least {min_rows} are needed{alternative}.",
            option,
            code=ErrorCode.TOO_FEW_ROWS,
        )
    has_year_or_mileage_variance = (vehicles[select_present_columns((YEAR, MILEAGE), vehicles)].nunique() > 1).any()
    if (
        vehicles[PRICE].nunique() < _MIN_DISTINCT_PRICES
        or not has_year_or_mileage_variance
        or not select_present_columns((MAKE, MODEL), vehicles)
    ):
        raise LeafSimError(
            "The cars' prices, ages or names hardly differ. Check that the right columns were chosen.",
            code=ErrorCode.INSUFFICIENT_VARIANCE,
        )
