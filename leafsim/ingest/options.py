"""Import options: validation, inheritance from a previous import, and inference of unspecified values."""

from dataclasses import dataclass, field, replace
from math import isfinite

import pandas as pd

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import date_columns, row_status, units
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.infer import ColumnMapping, infer_column_mapping
from leafsim.ingest.mapping.sampling import sample_nonblank
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, SELECTABLE_FIELDS
from leafsim.ingest.table import RawTable
from leafsim.vehicles import dates
from leafsim.vehicles import schema as col
from leafsim.vehicles.basis import PriceBasis

_MILES_CURRENCIES = ("GBP", "USD")
_DATE_FIELDS = (col.SALE_DATE, ADVERT_DATE, col.STOCK_DATE)


@dataclass(frozen=True)
class ImportOptions:
    """Options for one import. An unspecified value is inferred, or raises `AmbiguousInputError`."""

    columns: dict[str, str] = field(default_factory=dict)  # field -> header; "" disables the field
    extra_feature_headers: list[str] | None = None  # headers of the extra feature columns; None infers them
    currency: str | None = None
    unit: str | None = None
    price_kind: str | None = None
    date_order: str | None = None  # fallback for ambiguous dates
    mileage_thousands_header: str | None = None  # header of a mileage column known to be in thousands
    split_model_column: bool = False  # the model column also contains the trim
    price_scale: float | None = None  # price multiplier: 1,000 for prices in thousands
    skip_bad_rows: bool = False  # continue even if one reason rejects a large fraction of the rows

    def with_defaults_from(self, previous: ImportOptions, tables: list[RawTable]) -> ImportOptions:
        """Return a copy with unspecified values inherited from `previous`, where they apply to `tables`."""
        columns = self._select_inherited_columns(previous, tables) | self.columns
        feature_headers = self.extra_feature_headers
        if feature_headers is None and previous.extra_feature_headers is not None:
            present_headers = [
                header
                for header in previous.extra_feature_headers
                if any(table.find_column(header) for table in tables)
            ]
            feature_headers = [
                header for header in present_headers if not header_scores.is_personal_data_header(header)
            ]

        mapping = infer_column_mapping(tables[0], columns)
        is_listing = row_status.is_listing_table(mapping) or (
            col.PRICE not in mapping and bool(_find_asking_price_headers(tables[0]))
        )
        has_scaled_prices = col.PRICE in mapping and units.has_scaled_prices(mapping[col.PRICE])
        return replace(
            self,
            columns=columns,
            extra_feature_headers=feature_headers,
            price_kind=self.price_kind
            or (None if is_listing and previous.price_kind == "sold" else previous.price_kind),
            date_order=self.date_order or previous.date_order,
            mileage_thousands_header=previous.mileage_thousands_header,
            split_model_column=self.split_model_column or previous.split_model_column,
            price_scale=self.price_scale or (previous.price_scale if has_scaled_prices else None),
        )

    def _select_inherited_columns(self, previous: ImportOptions, tables: list[RawTable]) -> dict[str, str]:
        def is_inheritable(header: str) -> bool:
            columns = [table.cells[matched_header] for table in tables if (matched_header := table.find_column(header))]
            return header not in self.columns.values() and any(len(sample_nonblank(column)) for column in columns)

        columns = {
            field_name: header
            for field_name, header in previous.columns.items()
            if not header or is_inheritable(header)
        }
        if col.YEAR in columns and columns[col.YEAR] == infer_column_mapping(tables[0], {}).columns.get(
            col.REGISTRATION
        ):
            del columns[col.YEAR]  # the plate was a fallback, and this table may have a registration date
        if tables[0].raw_headers:
            return columns
        # In a headerless table, value-based inference takes precedence over inherited positions.
        inferred_columns = infer_column_mapping(tables[0], self.columns).selectable_columns
        return {
            field_name: header
            for field_name, header in columns.items()
            if not header or (field_name not in inferred_columns and header not in inferred_columns.values())
        }

    def validate_for_tables(self, tables: list[RawTable]) -> None:
        """Raise `LeafSimError` for an unknown field, a header absent from `tables`, or an invalid `price_scale`."""
        unknown_fields = [field_name for field_name in self.columns if field_name not in SELECTABLE_FIELDS]
        if unknown_fields:
            raise LeafSimError(
                f"“{unknown_fields[0]}” is not a role. The roles are: {', '.join(SELECTABLE_FIELDS)}, "
                f"and {col.SELLER} when adding adverts.",
                code=ErrorCode.UNKNOWN_FIELD,
            )
        requested_headers = filter(None, [*self.columns.values(), *(self.extra_feature_headers or [])])
        missing_headers = [
            header for header in requested_headers if not any(table.find_column(header) for table in tables)
        ]
        if missing_headers:
            raise LeafSimError(
                f"There is no column “{missing_headers[0]}”. The columns are: {', '.join(tables[0].cells)}.",
                code=ErrorCode.COLUMN_NOT_FOUND,
            )
        if self.price_scale is not None and not (isfinite(self.price_scale) and self.price_scale > 0):
            raise LeafSimError(
                "The price scale must be above 0: 1000 for prices in thousands, or 100000 for lakh.",
                code=ErrorCode.INVALID_PRICE_SCALE,
            )


def _find_asking_price_headers(table: RawTable) -> list[str]:
    return [header for header in table.cells if header_scores.is_asking_price_header(header)]


def resolve_options(
    mappings: list[ColumnMapping], options: ImportOptions, default_basis: PriceBasis | None
) -> tuple[ImportOptions, list[str], list[str]]:
    """Return (`options` with all values resolved, notes on assumed values, notes on conversions)."""
    assumptions: list[str] = []
    notes: list[str] = []
    unit = _find_stated_unit(mappings, options)
    currency = resolve_currency(mappings, options, default_basis, assumptions)
    if not unit:
        default_unit = "miles" if currency in _MILES_CURRENCIES else "km"
        unit = default_basis.unit if default_basis else default_unit
        if any(col.MILEAGE in mapping for mapping in mappings):
            assumptions.append(f"Assumed that distances are in {unit}.")

    price_kind = options.price_kind
    if not price_kind and any(map(row_status.has_sales_evidence, mappings)):
        price_kind = "sold"
        assumptions += _describe_assumed_sale_dates(mappings)
    elif not price_kind:
        price_kind = "advertised"
        assumptions.append("Assumed that these are advertised prices, as nothing shows that the cars sold.")

    thousands_header = options.mileage_thousands_header
    for mapping in mappings:
        name = mapping.table.name
        for header in dict.fromkeys(filter(None, map(mapping.columns.get, _DATE_FIELDS))):
            notes += date_columns.describe_swapped_dates(mapping.table.cells[header])
        if units.is_mileage_in_thousands(mapping, options.mileage_thousands_header):
            thousands_header = mapping.columns[col.MILEAGE]
            notes.append(f"The mileages in {name} are all small, so they were read as thousands.")
        if col.MILEAGE in mapping and units.is_mileage_in_swedish_miles(mapping):
            notes.append(f"The mileages in {name} were read as Swedish miles, of 10 km each.")

    inferred_columns = {
        field_name: header
        for mapping in reversed(mappings)
        for field_name, header in mapping.selectable_columns.items()
    }
    resolved_options = replace(
        options,
        columns=options.columns | inferred_columns,
        currency=currency,
        unit=unit,
        price_kind=price_kind,
        date_order=_resolve_import_date_order(mappings, options.date_order),
        mileage_thousands_header=thousands_header,
    )
    return resolved_options, assumptions, notes


def _describe_assumed_sale_dates(mappings: list[ColumnMapping]) -> list[str]:
    """Return a note if the only evidence of sales is a sale date column whose header does not name a sale, or []."""
    headers = []
    for mapping in filter(row_status.has_sales_evidence, mappings):
        header = mapping.columns.get(col.SALE_DATE)
        if not header or header_scores.score_header(col.SALE_DATE, header):
            return []
        other_columns = {name: other for name, other in mapping.columns.items() if name != col.SALE_DATE}
        if row_status.has_sales_evidence(replace(mapping, columns=other_columns)):
            return []
        headers.append(header)
    return [
        f"Assumed that these cars sold, as “{headers[0]}” is read as the sale date. "
        "If it dates the adverts, choose it as the advert date."
    ]


def _find_stated_unit(mappings: list[ColumnMapping], options: ImportOptions) -> str | None:
    return options.unit or next(filter(None, map(units.detect_mileage_unit, mappings)), None)


def resolve_currency(
    mappings: list[ColumnMapping], options: ImportOptions, default_basis: PriceBasis | None, assumptions: list[str]
) -> str:
    """Return the chosen, stated or assumed currency code. Append a note to `assumptions` if it is assumed."""
    if options.currency:
        return units.validate_currency_code(options.currency)
    scale, unit = options.price_scale, _find_stated_unit(mappings, options)
    expected = default_basis.currency if default_basis else None
    mappings_with_price = [mapping for mapping in mappings if col.PRICE in mapping]
    for mapping in mappings_with_price:
        if stated_currency := units.detect_table_currency(mapping, col.PRICE, scale, expected):
            if (
                stated_currency == "USD"
                and unit == "km"
                and sample_nonblank(mapping[col.PRICE]).str.contains("$", regex=False).any()
            ):
                assumptions.append("Assumed that “$” means US dollars.")
            return units.validate_currency_code(stated_currency)
    assumed_currency = (
        units.infer_default_currency(mappings_with_price[0], col.PRICE, scale, unit, expected)
        if mappings_with_price
        else expected or "GBP"
    )
    assumptions.append(f"Assumed that prices are in {assumed_currency}.")
    return assumed_currency


def _resolve_import_date_order(mappings: list[ColumnMapping], date_order: str | None) -> str | None:
    """Return the date order implied by the sale dates, or else `date_order`, or else by the other date columns."""
    sale_date_columns = [
        mapping[field_name]
        for mapping in mappings
        for field_name in col.select_present_columns([col.SALE_DATE, ADVERT_DATE], mapping.columns)
    ]
    other_date_columns = [
        mapping[field_name]
        for mapping in mappings
        for field_name in col.select_present_columns([col.STOCK_DATE, col.YEAR], mapping.columns)
    ]
    fallback = date_order or next(filter(None, map(dates.detect_date_order, other_date_columns)), None)
    if not sale_date_columns:
        return fallback
    return dates.resolve_date_order(pd.concat(sale_date_columns).rename(sale_date_columns[0].name), fallback)
