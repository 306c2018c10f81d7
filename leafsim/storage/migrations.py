"""Versioned steps that bring stored markets and the book to the current formats."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from uuid import uuid4

import numpy as np
import pandas as pd

from leafsim.ingest.extra_features import is_default_feature, is_personal_data_column, to_feature_name
from leafsim.ingest.sales import normalize_vehicles
from leafsim.markets.built_in import build_guide_market
from leafsim.markets.ledger import IS_ADD_ON, IS_AUTHORITATIVE, Ledger
from leafsim.markets.market_data import MarketData, Provenance
from leafsim.markets.overrules import OverruleAction
from leafsim.markets.record_linkage import LIKELY_DUPLICATE_OF, SALE_ID
from leafsim.markets.source_file import SourceFile, SourceMetadata
from leafsim.markets.training import train_market
from leafsim.pricing.encoding import IS_DEALER_ROW, assign_price_kind
from leafsim.pricing.training.base_market import BaseMarket
from leafsim.progress import ProgressCallback
from leafsim.storage import market_directory
from leafsim.storage.market_directory import ManifestData, MarketInfo
from leafsim.vehicles.basis import ADVERTISED, PriceBasis
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    PRICE,
    SALE_DATE,
    SOURCE_ROW,
    WITHDRAWN,
    select_extra_feature_columns,
    select_present_columns,
)

_FORMAT_1_SOURCE_NAME = "Cars from before files were kept apart"
_FORMAT_1_DERIVED_COLUMN_PATTERN = r"^(when|own|assumed .*)$"
_FORMAT_2_INDEX_END_YEAR = 2026.542  # July 2026, the last month of the official index that format 2 was trained on

# The SQL statements that raise the book to each format from the one before. A new book runs them all. A released step
# never changes: a change to the tables, or to the JSON in them, is a new step.
DATABASE_MIGRATIONS: dict[int, tuple[str, ...]] = {
    1: (
        """CREATE TABLE appraisals (
        id INTEGER PRIMARY KEY AUTOINCREMENT, version TEXT NOT NULL UNIQUE,
        saved_on TEXT NOT NULL, who TEXT NOT NULL, title TEXT NOT NULL,
        market TEXT NOT NULL, currency TEXT NOT NULL, unit TEXT NOT NULL,
        priced_on TEXT, estimate INTEGER, low INTEGER, high INTEGER, confidence TEXT NOT NULL,
        offer INTEGER, expires TEXT NOT NULL, status TEXT NOT NULL, paid REAL, decided_on TEXT,
        plate_key TEXT NOT NULL, search TEXT NOT NULL, appraisal TEXT NOT NULL
    )""",
        "CREATE INDEX appraisals_by_plate ON appraisals (plate_key)",
        "CREATE INDEX appraisals_to_search ON appraisals (status, search)",  # covering index for search
        """CREATE TABLE stock (
        id INTEGER PRIMARY KEY AUTOINCREMENT, version TEXT NOT NULL,
        stock_number TEXT, registration TEXT, vin TEXT, derivative TEXT, car TEXT NOT NULL,
        currency TEXT NOT NULL, unit TEXT NOT NULL, asking REAL, purchase_price REAL, preparation REAL,
        stock_source TEXT, vat TEXT, remark TEXT NOT NULL, listed INTEGER NOT NULL,
        first_seen TEXT NOT NULL, stock_date TEXT, left_on TEXT, appraisal_id INTEGER
    )""",
        """CREATE TABLE stocktakes (
        id INTEGER PRIMARY KEY, taken_on TEXT NOT NULL, who TEXT NOT NULL, file TEXT NOT NULL,
        currency TEXT NOT NULL, summary TEXT NOT NULL, movements TEXT NOT NULL
    )""",
        """CREATE TABLE forecasts (
        market TEXT NOT NULL, sale_id INTEGER NOT NULL, estimate INTEGER, low INTEGER, high INTEGER,
        PRIMARY KEY (market, sale_id)
    )""",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ),
    2: (
        "ALTER TABLE forecasts ADD COLUMN source_token TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE stock ADD COLUMN sources TEXT NOT NULL DEFAULT '{}'",
        "ALTER TABLE stock ADD COLUMN damage TEXT NOT NULL DEFAULT 'none'",
        "ALTER TABLE stock ADD COLUMN damage_text TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE stock ADD COLUMN repriced_on TEXT",
        "ALTER TABLE stock ADD COLUMN possible_match_id INTEGER",
        "ALTER TABLE stock ADD COLUMN merged_from TEXT",
        # Format 1 recorded damage as this sentence in `remark`.
        """UPDATE stock SET damage = 'damaged',
        remark = trim(replace(replace(remark, 'The list calls it a write-off or non-runner.', ''), '  ', ' '))
        WHERE instr(remark, 'The list calls it a write-off or non-runner.')""",
        # Format 1 recorded no sources. No list has touched an unlisted item, so its values are the appraisal's or
        # typed; any other value counts as a list's, unless it is the price paid on the item's appraisal.
        """UPDATE stock SET sources = json_object(
        'stock_date', iif(stock_date = first_seen, 'appraisal', 'manual'), 'purchase_price', 'manual',
        'preparation', 'appraisal', 'stock_source', 'appraisal', 'vat', 'appraisal'
    ) WHERE NOT listed""",
        """UPDATE stock SET sources = json_set(sources, '$.purchase_price', 'purchase')
        WHERE purchase_price = (SELECT paid FROM appraisals WHERE appraisals.id = stock.appraisal_id)""",
    ),
}


@dataclass(frozen=True)
class MarketMigration:
    """The steps that apply to a market stored in one format."""

    load_market: Callable[[MarketInfo, ProgressCallback], MarketData]  # reads that format's files into today's classes
    upgrade_manifest: Callable[[ManifestData], ManifestData] = dict  # converts its manifest to the next format's keys


def get_database_format() -> int:
    """Return the book format that this release writes."""
    return max(DATABASE_MIGRATIONS)


def migrate_database(connection: sqlite3.Connection, stored_format: int) -> None:
    """Run the steps after `stored_format`, in the caller's transaction. An empty database has format 0."""
    for target_format in range(stored_format + 1, get_database_format() + 1):
        for statement in DATABASE_MIGRATIONS[target_format]:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {target_format}")


def upgrade_manifest(data: ManifestData) -> ManifestData:
    """Return `data` with the current format's keys. Its "format" value still describes the files on disk."""
    for stored_format in range(data["format"], market_directory.MARKET_FORMAT):
        data = MARKET_MIGRATIONS[stored_format].upgrade_manifest(data)
    return data


def migrate_market(info: MarketInfo, progress: ProgressCallback) -> MarketData:
    """Return an older format's market under a new version, so that saving it cannot overwrite the original files."""
    try:
        market = MARKET_MIGRATIONS[info.format].load_market(info, progress)
    except OSError as error:
        raise market_directory.build_corruption_error(info.name) from error
    return replace(market, version=uuid4().hex[:12])


def _upgrade_format_1_manifest(data: ManifestData) -> ManifestData:
    """Drop the counts of rejected rows, which later formats do not store."""
    return data | {"origin": {key: value for key, value in data["origin"].items() if key != "left_out"}}


def _load_format_1(info: MarketInfo, progress: ProgressCallback) -> MarketData:
    """Return a market retrained from cars.parquet, which becomes its one source. Format 1 stored no source files."""
    stored = pd.read_parquet(info.directory / info.version / "cars.parquet")
    dealer_rows = stored[stored["own"]].drop(columns=stored.filter(regex=_FORMAT_1_DERIVED_COLUMN_PATTERN).columns)

    # Format 1 accepted personal data and sale outcomes as features. Drop the first; keep the second, but not as inputs.
    personal = [name for name in select_extra_feature_columns(dealer_rows.columns) if is_personal_data_column(name)]
    dealer_rows = dealer_rows.drop(columns=personal)
    extra_columns = select_extra_feature_columns(dealer_rows.columns)
    excluded = [
        name for name in extra_columns if not is_default_feature(name, _is_numeric_or_boolean(dealer_rows[name]))
    ]
    options = info.origin.import_options
    headers = [
        header
        for header in options.extra_feature_headers or []
        if to_feature_name(header) not in (*personal, *excluded)
    ]
    provenance = replace(
        info.origin,
        import_options=replace(options, extra_feature_headers=headers),
        unused_extra_features=tuple(excluded),
    )

    report_progress = _prefix_progress(progress, info)
    base = None
    if provenance.base_basis:
        base_rows = stored.loc[~stored["own"], select_present_columns((*ATTRIBUTES, PRICE, SALE_DATE), stored)]
        basis = replace(provenance.base_basis, unit=info.basis.unit)  # base distances were stored in this market's unit
        base_market = train_market(
            "", [_build_source(base_rows, basis, info)], basis, Provenance(), None, report_progress
        )
        base = BaseMarket.from_artifacts(base_market.artifacts, basis.unit)
    sources = [_build_source(dealer_rows, info.basis, info)]
    return train_market(info.name, sources, info.basis, provenance, base, report_progress)


def _is_numeric_or_boolean(column: pd.Series) -> bool:
    return column.dtype != "category" or set(column.dropna()) <= {"Yes", "No"}


def _build_source(vehicles: pd.DataFrame, basis: PriceBasis, info: MarketInfo) -> SourceFile:
    rows = normalize_vehicles(vehicles).assign(**{SOURCE_ROW: range(1, len(vehicles) + 1), WITHDRAWN: False})
    metadata = SourceMetadata(
        number=1,
        import_number=1,
        file_name=_FORMAT_1_SOURCE_NAME,
        import_date=info.saved_at[:10],
        as_of=basis.as_of,
        row_count=len(rows),
    )
    return SourceFile.from_rows(metadata, rows)


def _upgrade_format_2_manifest(data: ManifestData) -> ManifestData:
    """Replace the price kind that marked the guide with the `guide` key, and add the import's options and date."""

    def upgrade_basis(basis: ManifestData | None) -> ManifestData | None:
        return basis | {"kind": ADVERTISED, "guide": True} if basis and basis["kind"] == "simulated" else basis

    origin = data["origin"] | {"base_basis": upgrade_basis(data["origin"].get("base_basis"))}
    basis = upgrade_basis(data["basis"]) or {}
    # Format 2 stored only the last import's options.
    sources = data.get("sources", [])
    last_import = max((source["addition"] for source in sources), default=0)
    sources = [
        source | {"choices": origin["choices"]} if source["addition"] == last_import else source for source in sources
    ]
    if not basis.get("as_of"):
        basis = basis | {"imported_on": max((source["added"] for source in sources), default=data["saved"][:10])}
    return data | {"basis": basis, "origin": origin, "sources": sources}


def _upgrade_format_2_parameters(data: ManifestData) -> ManifestData:
    """Add the similarity trees and a base's flat index period to learned.json, so that no valuation changes.

    The intervals were calibrated on scores from the residual trees, so those define similarity until the next training.
    """
    core = data["model"]["core"]
    root = core.get("base", core)
    data["model"]["similarity_trees"] = root["trees"]
    start, end = max(_FORMAT_2_INDEX_END_YEAR, root["span"]["last"]), data["span"]["last"]
    if end > start:
        root["flat_index_period"] = {"first": start, "last": end}
    return data


def _load_format_2(info: MarketInfo, progress: ProgressCallback) -> MarketData:
    """Return the market with each row's price kind added, retrained if its base is the guide or its sales changed."""
    sources = market_directory.read_sources(info)
    provenance, has_changed_sales = info.origin, False
    if sources and not provenance.is_public:
        stored = pd.read_parquet(info.directory / info.version / "cars.parquet", columns=[PRICE, IS_DEALER_ROW])
        stored_prices = stored.loc[stored[IS_DEALER_ROW], PRICE]
        provenance, ledger = _retain_stored_sales(sources, info.basis.price_kind, provenance, stored_prices)
        prices = ledger.sales[PRICE]
        has_changed_sales = not (prices.index.equals(stored_prices.index) and np.allclose(prices, stored_prices))

    base_basis = provenance.base_basis
    if base_basis and base_basis.is_guide:
        guide = build_guide_market()
        return train_market(
            info.name,
            sources,
            info.basis,
            replace(provenance, base_basis=guide.basis),
            BaseMarket.from_artifacts(guide.artifacts, guide.basis.unit),
            _prefix_progress(progress, info),
        )
    market = market_directory.read_market(info, _upgrade_format_2_parameters)
    vehicles = market.artifacts.vehicles
    price_kinds = np.where(vehicles[IS_DEALER_ROW], info.basis.price_kind, (base_basis or info.basis).price_kind)
    artifacts = replace(market.artifacts, vehicles=assign_price_kind(vehicles, price_kinds))
    if not has_changed_sales:
        return replace(market, provenance=provenance, artifacts=artifacts)
    base = BaseMarket.from_artifacts(artifacts, info.basis.unit) if base_basis else None
    return train_market(info.name, sources, info.basis, provenance, base, _prefix_progress(progress, info))


def _retain_stored_sales(
    sources: list[SourceFile], price_kind: str, provenance: Provenance, stored_prices: pd.Series
) -> tuple[Provenance, Ledger]:
    """Return `provenance` with the overrules that keep the sales and corrections of `stored_prices`, and its ledger.

    Format 2 linked and withdrew fewer sales, and applied every later row. A migration has no review in which the user
    could object to the current rules.
    """
    stored_sale_ids = stored_prices.index
    ledger = Ledger.from_sources(sources, price_kind, provenance)
    rows = ledger.rows
    is_merged = rows.index.isin(stored_sale_ids) & (rows[SALE_ID] != rows.index)
    overrules = dict.fromkeys(
        rows.index[is_merged | rows[LIKELY_DUPLICATE_OF].notna()].tolist(), OverruleAction.SEPARATE
    )
    if overrules:
        ledger = Ledger.from_sources(sources, price_kind, replace(provenance, overrules=overrules))
        rows = ledger.rows
    is_reversal = rows[WITHDRAWN] & rows[SALE_ID].isin(stored_sale_ids.difference(ledger.sales.index))
    overrules |= dict.fromkeys(rows.index[is_reversal].tolist(), OverruleAction.IGNORE)
    has_stored_price = np.isclose(rows[PRICE], rows[SALE_ID].map(stored_prices))
    is_repriced = ~rows[SALE_ID].isin(rows.loc[has_stored_price & rows[IS_AUTHORITATIVE], SALE_ID])
    is_correction = has_stored_price & is_repriced & ~rows[WITHDRAWN] & ~rows[IS_ADD_ON]
    corrections = rows[is_correction & rows[SALE_ID].isin(ledger.sales.index)].drop_duplicates(SALE_ID, keep="last")
    overrules = dict.fromkeys(corrections.index.tolist(), OverruleAction.APPLY) | overrules
    provenance = replace(provenance, overrules=overrules)
    needs_rebuild = is_reversal.any() or not corrections.empty
    return provenance, Ledger.from_sources(sources, price_kind, provenance) if needs_rebuild else ledger


def _load_format_3(info: MarketInfo, progress: ProgressCallback) -> MarketData:
    return market_directory.read_market(info)


def _prefix_progress(progress: ProgressCallback, info: MarketInfo) -> ProgressCallback:
    return lambda fraction, message: progress(fraction, f"Updating “{info.name}”, just this once. {message}")


# One entry for each format, by format number.
MARKET_MIGRATIONS = {
    1: MarketMigration(_load_format_1, _upgrade_format_1_manifest),
    2: MarketMigration(_load_format_2, _upgrade_format_2_manifest),
    3: MarketMigration(_load_format_3),
}
