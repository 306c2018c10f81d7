"""Run the sales import pipeline, from loaded sheets to a market's next sources, before any training.

`prepare_import` is the entry point. Its stages are `inherit_options`, `parse_sales` (column mapping, parsing and row
validation) and `merge_sales` (compatibility checks, price outliers, source files, record linkage and the row report).
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from uuid import uuid4

import pandas as pd

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import ImportOptions, RawTable, SalesImport, read_sales
from leafsim.ingest.sales import REJECTION_REASON, drop_unused_values, infer_currency, infer_sales_columns
from leafsim.ingest.validation import RejectionReason, format_rejection_counts
from leafsim.markets import datasets
from leafsim.markets.built_in import get_guide_basis
from leafsim.markets.import_report import ImportReport, build_import_report
from leafsim.markets.import_review import ReviewItem, list_review_items
from leafsim.markets.ledger import Ledger
from leafsim.markets.market import Market
from leafsim.markets.market_data import Provenance
from leafsim.markets.overrules import Overrules
from leafsim.markets.price_outliers import find_price_outliers
from leafsim.markets.source_file import (
    IS_UNSOLD,
    PRICE_DATE,
    SOURCE_NUMBER,
    SourceFile,
    SourceMetadata,
    find_mixed_type_features,
)
from leafsim.markets.training import REQUIRED_TRANSFER_COLUMNS, infer_price_decimal_years
from leafsim.pricing.encoding import DECIMAL_YEAR
from leafsim.vehicles import numbers
from leafsim.vehicles.basis import ADVERTISED, SOLD, PriceBasis
from leafsim.vehicles.formatting import format_label
from leafsim.vehicles.schema import (
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_DATE,
    SOURCE_FILE,
    WITHDRAWN,
    YEAR,
    select_present_columns,
)
from leafsim.vehicles.text import normalize_key

_NEW_MARKET_HINT = "Import it as a separate market."


@dataclass(frozen=True)
class ParsedSales:
    """Hold the result of `parse_sales`, with the inputs that produced it."""

    sales: SalesImport
    options: ImportOptions  # as the user gave them, without inherited or inferred values
    market_version: str | None  # of the target or base market whose model names were used


@dataclass(frozen=True)
class PendingImport:
    """Hold the contents that a market would have after the import."""

    sales: SalesImport
    target: Market | None  # the market to append to, or None for a new market
    base: Market | None  # the market that a new market is built on
    basis: PriceBasis
    provenance: Provenance
    sources: list[SourceFile]
    ledger: Ledger
    report: ImportReport
    outlier_rows: pd.DataFrame  # the rows of `sales` that are in no source, because of their price
    notes: list[str]

    @property
    def new_sources(self) -> list[SourceFile]:
        """Return the sources that this import adds."""
        return self.sources[len(self.target.sources) :] if self.target else self.sources

    @cached_property
    def review_items(self) -> list[ReviewItem]:
        """Return the effects that the user can overrule."""
        source_numbers = [source.metadata.number for source in self.new_sources]
        return list_review_items(source_numbers, self.target.ledger if self.target else None, self.ledger)

    @property
    def has_changes(self) -> bool:
        """Return whether the import creates a market, changes a sale or records an overrule."""
        if not self.target:
            return True
        return self.report.has_changes or self.provenance.overrules != self.target.provenance.overrules


def prepare_import(
    sheets: list[RawTable],
    options: ImportOptions | None = None,
    *,
    target: Market | None = None,
    base: Market | None = None,
    as_of: date | None = None,
    preview: ParsedSales | None = None,
) -> PendingImport:
    """Run every import stage on `sheets` and return the pending import. Nothing is trained or saved.

    `as_of` dates the files whose rows have no dates. `preview` is a `parse_sales` result for the same `sheets` that
    the user has confirmed. It is reused if `options` and the market are unchanged.
    """
    options = options or ImportOptions()
    if preview is None or preview.options != options:
        sales = parse_sales(sheets, options, target=target, base=base).sales
    elif preview.market_version == _get_version(target or base):
        sales = preview.sales
    else:
        # Another market changes how model names are split. It must not change the confirmed currency or unit.
        sales = parse_sales(sheets, options, target=target, base=base, default_basis=preview.sales.basis).sales
    return merge_sales(sales, target=target, base=base, as_of=as_of)


def inherit_options(sheets: list[RawTable], options: ImportOptions, target: Market | None) -> ImportOptions:
    """Return `options` with the gaps filled from the last import into `target`.

    The price kind is inherited only if the columns that determine it have the same headers.
    """
    if not target:
        return options
    previous = target.provenance.import_options
    inherited = options.with_defaults_from(previous, sheets)
    columns = infer_sales_columns(sheets[0], inherited.columns)
    # Sales stay sales without their dates; but adverts that gain a sale date may be sales.
    kind_roles = [PRICE] if previous.price_kind == SOLD else [PRICE, SALE_DATE]
    has_same_headers = all(
        normalize_key(columns.get(role, "")) == normalize_key(previous.columns.get(role, "")) for role in kind_roles
    )
    return inherited if has_same_headers else replace(inherited, price_kind=options.price_kind)


def parse_sales(
    sheets: list[RawTable],
    options: ImportOptions,
    *,
    target: Market | None = None,
    base: Market | None = None,
    default_basis: PriceBasis | None = None,
) -> ParsedSales:
    """Return the validated rows of `sheets`, in the model names of `target` or `base`: "320d" becomes "3 Series".

    `default_basis` supplies a currency or unit that neither `options` nor the file states. It defaults to the market's.
    """
    market = target or base
    # The guide can be the base of any file in GBP, so it is no evidence of the file's currency or unit.
    if not default_basis and market and not market.basis.is_guide:
        default_basis = market.basis
    model_names = market.catalogue.categories.get(MODEL, []) if market else []
    sales = read_sales(sheets, inherit_options(sheets, options, target), default_basis, model_names)
    return ParsedSales(datasets.apply_dataset_basis(sheets, sales), options, _get_version(market))


def merge_sales(
    sales: SalesImport, *, target: Market | None = None, base: Market | None = None, as_of: date | None = None
) -> PendingImport:
    """Link `sales` with the rows of `target`, and return the resulting sources, ledger and row report."""
    if as_of and as_of > date.today():
        raise LeafSimError(
            f"{as_of} is in the future. Give the date that the prices are from.", code=ErrorCode.FUTURE_DATE
        )
    if target:
        _validate_target(sales, target, as_of)
        basis = target.basis
        provenance = replace(target.provenance, import_options=_merge_options(target.provenance.import_options, sales))
    else:
        basis = sales.basis
        provenance = Provenance(sales.options, is_public=datasets.is_public_dataset(sales.basis) and not base)
    if base:
        _validate_base(sales, base)
        provenance = replace(provenance, base_name=base.name, base_basis=base.basis)

    rows = _append_retractions(sales)
    if MILEAGE in rows:
        rows[MILEAGE] = numbers.convert_distance(rows[MILEAGE], sales.basis.unit, basis.unit)
    default_date = sales.basis.as_of or (as_of.isoformat() if as_of else None)
    is_outlier = _find_price_outliers(rows, default_date, basis.unit, target or base)
    existing_sources = target.sources if target else []
    new_sources = _build_sources(rows[~is_outlier], default_date, existing_sources, provenance.import_options)
    if not target and is_outlier[: len(sales.rows)].all():
        reasons = format_rejection_counts(sales.rejection_counts)
        raise LeafSimError(
            f"No row can be used: {reasons}. Check that the right columns were chosen.", code=ErrorCode.NO_USABLE_ROWS
        )

    sources = [*existing_sources, *new_sources]
    ledger = Ledger.from_sources(sources, basis.price_kind, provenance)
    report = build_import_report(
        new_sources,
        target.ledger if target else None,
        ledger,
        rows[is_outlier],
        sales.rejected_rows,
        sales.source_cells,
    )
    notes = [*sales.notes, *_describe_type_conflicts(sources, ledger)]
    sales = replace(sales, source_cells={})  # training does not need the cell text
    return PendingImport(sales, target, base, basis, provenance, sources, ledger, report, rows[is_outlier], notes)


def apply_overrules(
    pending: PendingImport, overrules: Overrules, source_cells: dict[str, pd.DataFrame] | None = None
) -> PendingImport:
    """Return `pending` with `overrules`, from its `review_items`, applied and recorded for later imports.

    `source_cells` are those of the parsed `SalesImport`, for the row report: `pending` does not retain them.
    """
    if not overrules:
        return pending
    provenance = replace(pending.provenance, overrules={**pending.provenance.overrules, **overrules})
    ledger = Ledger.from_sources(pending.sources, pending.basis.price_kind, provenance)
    before = pending.target.ledger if pending.target else None
    report = build_import_report(
        pending.new_sources, before, ledger, pending.outlier_rows, pending.sales.rejected_rows, source_cells or {}
    )
    return replace(pending, provenance=provenance, ledger=ledger, report=report)


def can_build_on_guide(sheets: list[RawTable], options: ImportOptions) -> bool:
    """Return whether the column mapping alone shows that the UK guide can be the base. No row is parsed."""
    if not all(
        set(REQUIRED_TRANSFER_COLUMNS) <= infer_sales_columns(sheet, options.columns).keys() for sheet in sheets
    ):
        return False
    try:
        return infer_currency(sheets, options) == get_guide_basis().currency
    except LeafSimError:  # `parse_sales` raises it again, after any error that takes precedence
        return False


def requires_as_of_date(sales: SalesImport) -> bool:
    """Return whether any file in `sales` has neither sale dates nor a known price date."""
    if sales.basis.as_of:
        return False
    if SALE_DATE not in sales.rows:
        return True
    return not sales.rows[SALE_DATE].notna().groupby(sales.rows[SOURCE_FILE]).any().all()


def find_base_incompatibility(name: str, basis: PriceBasis, provenance: Provenance, sales: SalesImport) -> str | None:
    """Return the reason why the market `name` cannot be the base for `sales`, or None if it can."""
    if provenance.base_name:
        return f"“{name}” has its own base market, “{provenance.base_name}”. Use that, or add these sales to “{name}”."
    if basis.currency != sales.basis.currency:
        currency = sales.basis.currency
        return f"“{name}” is in {basis.currency} and these prices are in {currency}. Choose a market in {currency}."
    missing = [role for role in REQUIRED_TRANSFER_COLUMNS if role not in sales.rows]
    if missing:
        return f"The base market “{name}” needs the {missing[0]} in both. Import these sales with no base market."
    return None


def _get_version(market: Market | None) -> str | None:
    return market.version if market else None


def _merge_options(previous: ImportOptions, sales: SalesImport) -> ImportOptions:
    """Return the options of `sales`, plus the `previous` choices for the columns that its files lack."""
    options = sales.options
    feature_headers = options.extra_feature_headers or []
    present_keys = set(map(normalize_key, [*options.columns.values(), *feature_headers, *sales.excluded_columns]))
    absent_columns = {
        role: header for role, header in previous.columns.items() if normalize_key(header) not in present_keys
    }
    absent_headers = [
        header for header in previous.extra_feature_headers or [] if normalize_key(header) not in present_keys
    ]
    return replace(
        options, columns=absent_columns | options.columns, extra_feature_headers=[*feature_headers, *absent_headers]
    )


def _append_retractions(sales: SalesImport) -> pd.DataFrame:
    """Return the valid rows of `sales`, followed by its retractions as withdrawn rows.

    They are stored even if they match no sale, because the export that contains the sale may be imported later.
    """
    if sales.retractions.empty:
        return sales.rows.copy()
    is_unsold = sales.retractions[REJECTION_REASON] == RejectionReason.NOT_COMPLETED
    retractions = sales.retractions.drop(columns=REJECTION_REASON).assign(**{WITHDRAWN: True, IS_UNSOLD: is_unsold})
    if SALE_DATE in retractions:
        retractions[SALE_DATE] = retractions[SALE_DATE].mask(is_unsold)
    if len(sales.rows):  # a stock list that is uploaded beside the sales may be older than they are
        retractions = retractions[~is_unsold | retractions[SOURCE_FILE].isin(sales.rows[SOURCE_FILE])]
    rows = pd.concat([sales.rows.assign(**{IS_UNSOLD: False}), retractions], ignore_index=True)
    return rows.astype(dict.fromkeys(sales.rows.select_dtypes("category"), "category"))


def _validate_target(sales: SalesImport, market: Market, as_of: date | None) -> None:
    """Raise `LeafSimError` if `sales` cannot be appended to `market`."""
    name = market.title
    if market.is_read_only:
        raise LeafSimError(
            f"“{name}” is public data, and is never altered. Use it as the base market of a new one.",
            f"--on-top-of {market.name}",
            code=ErrorCode.MARKET_READ_ONLY,
        )
    if datasets.is_public_dataset(sales.basis):
        raise LeafSimError(
            f"These are public adverts, which are kept apart from your own. {_NEW_MARKET_HINT}",
            code=ErrorCode.PUBLIC_DATA_MISMATCH,
        )
    if sales.basis.currency != market.basis.currency:
        raise LeafSimError(
            f"“{name}” is {market.basis.currency} and this file is {sales.basis.currency}. {_NEW_MARKET_HINT}",
            code=ErrorCode.CURRENCY_MISMATCH,
        )
    if sales.basis.price_kind != market.basis.price_kind:
        file_kind = (
            "nothing in this file shows that its cars sold"
            if sales.basis.price_kind == ADVERTISED
            else "these are sales"
        )
        hint, advert_option = _NEW_MARKET_HINT, ""
        if sales.basis.price_kind == ADVERTISED:
            hint, advert_option = "Add it as another seller's adverts.", " or --prices advertised --seller NAME"
        raise LeafSimError(
            f"“{name}” holds {market.basis.plural_noun}, and {file_kind}. {hint} Or, if that is wrong, say so.",
            f"--prices {market.basis.price_kind}{advert_option}",
            code=ErrorCode.PRICE_KIND_MISMATCH,
        )
    only_cancellations = sales.rows[WITHDRAWN].all()
    mismatched_roles = [role for role in REQUIRED_TRANSFER_COLUMNS if (role in market.vehicles) != (role in sales.rows)]
    if mismatched_roles and not only_cancellations:
        raise LeafSimError(
            f"Only one of “{name}” and this file has a {mismatched_roles[0]} column. {_NEW_MARKET_HINT}",
            code=ErrorCode.COLUMN_MISMATCH,
        )
    if market.basis.as_of and requires_as_of_date(sales) and not as_of and not only_cancellations:
        raise LeafSimError(
            f"“{name}” is dated, and these cars have no dates. Say when their prices are from.",
            "--as-of DATE",
            code=ErrorCode.DATE_REQUIRED,
        )


def _validate_base(sales: SalesImport, base: Market) -> None:
    """Raise `LeafSimError` if `base` cannot be the base for `sales`."""
    problem = find_base_incompatibility(base.title, base.basis, base.provenance, sales)
    if problem:
        raise LeafSimError(problem, code=ErrorCode.INCOMPATIBLE_BASE)
    missing = [role for role in REQUIRED_TRANSFER_COLUMNS if role not in base.vehicles]
    if missing:
        raise LeafSimError(
            f"The base market “{base.title}” needs the {missing[0]} in both. Import these sales with no base market.",
            code=ErrorCode.INCOMPATIBLE_BASE,
        )


def _find_price_outliers(rows: pd.DataFrame, default_date: str | None, unit: str, market: Market | None) -> pd.Series:
    """Return a mask of the rows whose price is wrong by about a factor of ten."""
    priced = rows[~rows[WITHDRAWN]]
    if priced.empty or not select_present_columns((MAKE, MODEL), priced):
        return pd.Series(False, rows.index)
    price_dates = priced.reindex(columns=[SALE_DATE])[SALE_DATE].astype("datetime64[ms]")
    price_dates = price_dates.fillna(pd.Timestamp(default_date))
    dated = priced[select_present_columns([YEAR], priced)].assign(**{SOURCE_NUMBER: 1, PRICE_DATE: price_dates})
    reference_tables = []
    if market and not market.basis.is_guide:  # `find_price_outliers` itself uses the guide for rare models
        vehicles = market.artifacts.vehicles[~market.artifacts.is_advert_group]
        if MILEAGE in vehicles:
            vehicles = vehicles.assign(
                **{MILEAGE: numbers.convert_distance(vehicles[MILEAGE], market.basis.unit, unit)}
            )
        reference_tables = [vehicles]
    is_outlier = find_price_outliers(
        priced.assign(**{DECIMAL_YEAR: infer_price_decimal_years(dated)}), reference_tables, unit
    )
    return is_outlier.reindex(rows.index, fill_value=False)


def _build_sources(
    rows: pd.DataFrame, default_date: str | None, existing_sources: list[SourceFile], options: ImportOptions
) -> list[SourceFile]:
    """Return one source for each file in `rows`, numbered after `existing_sources`."""
    last_number = max((source.metadata.number for source in existing_sources), default=0)
    import_number = max((source.metadata.import_number for source in existing_sources), default=0) + 1
    sources = []
    for number, (file_name, file_rows) in enumerate(rows.groupby(SOURCE_FILE, sort=False), last_number + 1):
        file_rows = drop_unused_values(file_rows)
        as_of = file_rows[SALE_DATE].max().date().isoformat() if SALE_DATE in file_rows else default_date
        metadata = SourceMetadata(
            number, import_number, str(file_name), date.today().isoformat(), as_of, len(file_rows), options, uuid4().hex
        )
        sources.append(SourceFile.from_rows(metadata, file_rows))
    return sources


def _describe_type_conflicts(sources: list[SourceFile], ledger: Ledger) -> list[str]:
    """Return a note for each extra column that is numeric in one source and text in another."""
    notes = []
    for name in find_mixed_type_features([source.rows for source in sources]):
        type_label = "names" if ledger.rows[name].dtype == "category" else "figures"
        notes.append(
            f"{format_label(name)} holds figures in one file and text in another. All are now read as {type_label}."
        )
    return notes
