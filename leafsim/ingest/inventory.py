"""Parse an inventory with the same column inference as a sales import, but without rejecting invalid rows."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from leafsim.errors import AmbiguousInputError
from leafsim.ingest import (
    date_columns,
    extra_features,
    metadata_columns,
    plate_columns,
    row_status,
    units,
    vat,
    vehicle_columns,
)
from leafsim.ingest.damage import find_damage
from leafsim.ingest.limits import translate_memory_error
from leafsim.ingest.mapping import header_scores, infer, status_values
from leafsim.ingest.mapping.infer import ColumnMapping, infer_column_mapping
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, ASKING_PRICE
from leafsim.ingest.options import ImportOptions
from leafsim.ingest.table import RawTable
from leafsim.ingest.validation import MIN_PRICE
from leafsim.vehicles import dates, names, numbers
from leafsim.vehicles import schema as col
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.damage import NO_DAMAGE, DamageFinding, DamageStatus, DamageVerdict
from leafsim.vehicles.plates import PLATE_AGE
from leafsim.vehicles.text import normalize_key

_STATUS_NOTES = {
    status_values.SOLD: " The list marks this car as sold.",
    status_values.UNAVAILABLE: " The list marks this car as not available.",
}


@dataclass(frozen=True)
class InventoryImport:
    """A parsed inventory. Fields from `vehicles` to `metadata` have one entry per vehicle, in table order."""

    tables: list[RawTable]
    vehicles: list[col.Vehicle]
    asking_prices: pd.Series | None  # as listed, so before VAT where `asking_vat` is EXCLUSIVE
    row_vat: pd.Series  # the `VatStatus` in the row's `vat` column or remarks
    asking_vat: pd.Series  # the `VatStatus` of the asking price
    purchase_vat: pd.Series  # the `VatStatus` of the purchase price
    damage: list[DamageFinding]
    stock_dates: pd.Series | None
    has_extra_cells: np.ndarray
    is_sold: np.ndarray  # sold or no longer available, according to the status columns
    row_notes: list[str]  # warnings that do not prevent a valuation
    source_index: pd.MultiIndex  # (index in `tables`, row number); total rows are omitted
    metadata: pd.DataFrame  # file and row; identifiers, derivative and costs if present
    ambiguity: AmbiguousInputError | None  # must be resolved to obtain `asking_prices` or `stock_dates`

    @property
    def display_identifiers(self) -> pd.Series:
        """Return each vehicle's stock number, registration or VIN, or else its row number."""
        labels = self.metadata[col.SOURCE_ROW].map("Row {}".format)
        for identifier_field in reversed(col.select_present_columns(col.ID_COLUMNS, self.metadata)):
            labels = self.metadata[identifier_field].fillna(labels)
        return labels

    @property
    def notes(self) -> list[str]:
        """Return the distinct worksheet selection notes."""
        return list(dict.fromkeys(table.worksheet_note for table in self.tables if table.worksheet_note))


def infer_inventory_columns(table: RawTable, options: ImportOptions, market_options: ImportOptions) -> dict[str, str]:
    """Return the header of each selectable field, inheriting from `market_options` where the headers match."""
    return _infer_inventory_mapping(table, options, market_options).selectable_columns


@translate_memory_error()
def read_inventory(
    tables: list[RawTable],
    options: ImportOptions,
    market_options: ImportOptions,
    basis: PriceBasis,
    attributes: list[str],
    is_numeric_by_feature: dict[str, bool],
    known_models: list[str],
    can_look_up: bool = False,
) -> InventoryImport:
    """Return the vehicles in `tables`. Raise `LeafSimError` if a required field in `attributes` has no column.

    `market_options` supplies defaults for `options`. `is_numeric_by_feature` lists the market's extra features and
    their types. With `can_look_up`, a table that has registrations or VINs needs no other column.
    """
    options.validate_for_tables(tables)
    ambiguities: list[AmbiguousInputError] = []
    vehicles_by_table, extras_by_table = {}, {}
    for table_index, table in enumerate(tables):
        mapping = _infer_inventory_mapping(table, options, market_options)
        parse_options = replace(options.with_defaults_from(market_options, [table]), split_model_column=True)
        vehicles = vehicle_columns.parse_vehicles(
            mapping, basis.unit, parse_options, set(map(normalize_key, known_models))
        )
        plates = plate_columns.find_year_plates(mapping, vehicles, set(map(normalize_key, known_models)))
        vehicles = plate_columns.fill_plate_years(vehicles, plates)
        if not (can_look_up and (col.REGISTRATION in mapping or col.VIN in mapping)):
            _check_required_attributes(mapping, vehicles, attributes)

        extras = metadata_columns.parse_metadata(mapping, vehicles, parse_options.price_scale)
        extras[col.SOURCE_FILE] = table.name
        extras["has_extra_cells"] = table.has_extra_cells
        extras["is_sold"] = row_status.classify_row_statuses(mapping).isin(_STATUS_NOTES)
        findings = find_damage(table)
        extras["damage"] = pd.Series([findings.get(row, NO_DAMAGE) for row in vehicles.index], vehicles.index, object)
        extras["note"] = _build_row_notes(mapping, vehicles, is_numeric_by_feature) + extras["damage"].map(
            describe_damage
        )
        extras["row_vat"] = vat.read_vat_column(mapping)
        extras["asking_vat"] = vat.read_price_statuses(mapping, ASKING_PRICE, extras["row_vat"])
        extras["purchase_vat"] = vat.read_purchase_statuses(mapping, extras["row_vat"], extras["asking_vat"])
        if ASKING_PRICE in mapping:
            inherited_scale = market_options.price_scale if units.has_scaled_prices(mapping[ASKING_PRICE]) else None
            try:
                extras["asking_price"], notes = _parse_asking_prices(
                    mapping, basis.currency, options.price_scale or inherited_scale
                )
                extras["note"] = notes + extras["note"]
            except AmbiguousInputError as error:
                ambiguities.append(error)
        if col.STOCK_DATE in mapping:
            try:
                extras["parsed_stock_date"] = _parse_inventory_dates(mapping, parse_options.date_order)
            except AmbiguousInputError as error:
                ambiguities.append(error)

        is_vehicle = ~row_status.find_total_rows(mapping)
        vehicles = _add_extra_features(mapping, vehicles, is_numeric_by_feature)
        if plates:
            vehicles[PLATE_AGE] = pd.Series({row: plate.code for row, plate in plates.items()})
            vehicles.loc[[row for row, plate in plates.items() if plate.year is None], col.YEAR] = np.nan
        vehicles_by_table[table_index] = vehicles[is_vehicle]
        extras_by_table[table_index] = extras[is_vehicle]

    vehicles = pd.concat(vehicles_by_table)
    extras = pd.concat(extras_by_table, ignore_index=True)
    return InventoryImport(
        tables=tables,
        vehicles=vehicles.to_dict("records"),
        asking_prices=extras.get("asking_price"),
        row_vat=extras["row_vat"],
        asking_vat=extras["asking_vat"],
        purchase_vat=extras["purchase_vat"],
        damage=extras["damage"].tolist(),
        stock_dates=extras.get("parsed_stock_date"),
        has_extra_cells=extras["has_extra_cells"].to_numpy(),
        is_sold=extras["is_sold"].to_numpy(),
        row_notes=extras["note"].str.strip().tolist(),
        source_index=vehicles.index,
        metadata=extras[col.select_present_columns(col.METADATA_COLUMNS, extras)],
        ambiguity=next(iter(ambiguities), None),
    )


def describe_damage(finding: DamageFinding) -> str:
    """Return the sentences that quote the trigger of `finding`, with a leading space, or "" for no damage."""
    if finding.status is DamageStatus.DAMAGED:
        return f" {DamageVerdict.DAMAGED} The list says “{finding.trigger}”."
    return f" Check its condition: the list says “{finding.trigger}”." if finding.status else ""


def _infer_inventory_mapping(table: RawTable, options: ImportOptions, market_options: ImportOptions) -> ColumnMapping:
    """Return the mapping of `table`, with a price as the asking price and a generic "Date" as the stock date."""
    overrides = options.columns
    mapping = row_status.map_discount_column(
        infer_column_mapping(table, options.with_defaults_from(market_options, [table]).columns)
    )
    columns = dict(mapping.columns)

    price_header = columns.pop(col.PRICE, None)
    # If there is also a price column, "List price" is the price when new.
    has_asking_price = ASKING_PRICE in columns and normalize_key(columns[ASKING_PRICE]) != "listprice"
    if price_header and ASKING_PRICE not in overrides and (col.PRICE in overrides or not has_asking_price):
        columns[ASKING_PRICE] = price_header

    date_header = columns.pop(col.SALE_DATE, None)
    if date_header and header_scores.is_generic_date_header(date_header) and col.STOCK_DATE not in overrides:
        columns.setdefault(col.STOCK_DATE, date_header)
    if overrides.get(ADVERT_DATE) and ADVERT_DATE in columns and col.STOCK_DATE not in overrides:
        columns.setdefault(col.STOCK_DATE, columns[ADVERT_DATE])
    return replace(mapping, columns=columns)


def _check_required_attributes(mapping: ColumnMapping, vehicles: pd.DataFrame, attributes: list[str]) -> None:
    required_fields = col.select_present_columns([col.MODEL, col.MAKE, col.YEAR, col.MILEAGE], attributes)
    if col.MODEL in vehicles and col.MAKE in required_fields:
        required_fields.remove(col.MAKE)  # the market infers the make from the model
    missing_fields = [field_name for field_name in required_fields if field_name not in vehicles]
    if missing_fields:
        raise infer.build_missing_column_error(mapping, missing_fields[0])


def _add_extra_features(
    mapping: ColumnMapping, vehicles: pd.DataFrame, is_numeric_by_feature: dict[str, bool]
) -> pd.DataFrame:
    vehicles = vehicles.copy()
    for header in mapping.unmapped_headers:
        name = extra_features.infer_feature_name(mapping.table, header)
        if name not in is_numeric_by_feature:
            name = col.GUIDE_FEATURE_ALIASES.get(name, name)
        if name in is_numeric_by_feature:
            vehicles[name] = extra_features.parse_feature_column(
                mapping.table.cells[header], is_numeric_by_feature[name]
            )
    for field_name in col.select_present_columns([col.YEAR, col.MILEAGE], mapping.columns):
        # Preserve unparseable text so that the validation error can quote it.
        vehicles[field_name] = vehicles[field_name].astype(object).fillna(mapping[field_name].astype(object))
    return vehicles


def _build_row_notes(
    mapping: ColumnMapping, vehicles: pd.DataFrame, is_numeric_by_feature: dict[str, bool]
) -> pd.Series:
    notes = row_status.classify_row_statuses(mapping).map(_STATUS_NOTES).fillna("").astype(object)
    if col.STOCK_DATE in mapping:
        is_swapped = mapping[col.STOCK_DATE].isin(date_columns.find_swapped_dates(mapping[col.STOCK_DATE]))
        notes[is_swapped] += " A spreadsheet had swapped the day and month of its date, so they were swapped back."
    if col.MODEL in mapping and col.TRIM not in mapping and col.TRIM not in is_numeric_by_feature:
        notes[vehicles[col.TRIM] != ""] += " Priced as the model: this market has no trims."
    return notes


def _parse_asking_prices(mapping: ColumnMapping, currency: str, scale: float | None) -> tuple[pd.Series, pd.Series]:
    """Return (asking prices, notes). An invalid or foreign-currency price is NaN and has a note."""
    amounts = units.parse_prices(mapping, ASKING_PRICE, scale)
    is_foreign_currency = units.find_currency_mismatches(
        units.detect_row_currencies(mapping, ASKING_PRICE, currency), currency
    )
    amounts = amounts.where(~is_foreign_currency & (amounts > MIN_PRICE))
    is_nonblank = numbers.map_unique(mapping[ASKING_PRICE], names.clean_text) != ""
    notes = pd.Series("", amounts.index, dtype=object)
    notes[is_nonblank & amounts.isna()] = "The asking price could not be read."
    notes[is_nonblank & is_foreign_currency] = f"The asking price is not in {currency}, so it was not judged."
    return amounts, notes


def _parse_inventory_dates(mapping: ColumnMapping, order: str | None) -> pd.Series:
    if order is None and col.YEAR in mapping:
        order = dates.detect_date_order(mapping[col.YEAR])
    return metadata_columns.parse_stock_dates(mapping, order, pd.Timestamp(date.today()))
