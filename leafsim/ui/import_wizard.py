"""The sales import wizard: target market, column mapping, import options, preview, training and result."""

from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from leafsim.cache import IdentityKey
from leafsim.dealer.query_params import MARKET_PARAM
from leafsim.ingest import ImportOptions, RawTable, SalesImport, extra_features
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, IDENTIFIER, STATUS, VAT
from leafsim.ingest.sales import infer_sales_columns
from leafsim.markets import GUIDE_MARKET_NAME, Market, datasets, imports
from leafsim.markets.built_in import get_market_title
from leafsim.markets.import_report import ImportReport
from leafsim.markets.imports import ParsedSales, PendingImport
from leafsim.presentation import messages
from leafsim.presentation.exports import to_csv
from leafsim.services import market_tasks
from leafsim.storage.market_repository import MAX_NAME_LENGTH
from leafsim.ui import import_review, jobs, session, uploads, widgets
from leafsim.vehicles.basis import ADVERTISED, DISTANCE_UNITS, PRICE_KINDS, SOLD
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    MAKE,
    MILEAGE,
    MODEL,
    PREPARATION_COST,
    PRICE,
    PURCHASE_PRICE,
    SALE_DATE,
    SALE_TYPE,
    STOCK_DATE,
    TRIM,
    YEAR,
)

SALES_UPLOAD_KEY = "sales_files"
_MAPPABLE_FIELDS = (
    PRICE,
    *ATTRIBUTES,
    TRIM,
    SALE_DATE,
    ADVERT_DATE,
    IDENTIFIER,
    STATUS,
    SALE_TYPE,
    STOCK_DATE,
    PURCHASE_PRICE,
    PREPARATION_COST,
    VAT,
)
_IDENTIFYING_FIELDS = (PRICE, MAKE, MODEL, YEAR, MILEAGE, SALE_DATE)  # any other column may be absent from one export
_CURRENCIES = (
    "GBP", "EUR", "USD", "PLN", "CHF", "SEK", "NOK", "DKK", "CZK", "HUF", "RON", "CAD", "AUD", "NZD", "ZAR", "INR",
)  # fmt: skip
_PRICE_KIND_LABELS = {SOLD: "sold for", ADVERTISED: "advertised at"}
_NEW_MARKET_OPTION = "A new market"
_SEPARATE_MARKET_NAME = "Separate market"


_MIN_DEFAULT_BASE_SIZE_RATIO = 20  # base rows per imported row; a smaller base is listed but not preselected
_MIN_AS_OF_DATE = date(1990, 1, 1)


def select_target_market(raw_tables: list[RawTable]) -> Market | None:
    """Render the target selector, and return the market to append to, or None for a new market.

    The default is the dealer's market, unless the file has the headers of exactly one other market and not of theirs.
    """
    workspace = session.get_workspace()
    entries, dealer_market = workspace.list_appendable_markets(), workspace.find_dealer_market()
    if not entries:
        return None
    options = [None, *(entry.name for entry in entries)]
    matching_names = [entry.name for entry in entries if _has_same_headers(raw_tables[0], entry.origin.import_options)]
    dealer_name = dealer_market.name if dealer_market else None
    default_name = matching_names[0] if len(matching_names) == 1 else dealer_name
    selected = st.expander("Use a separate market", expanded=default_name != dealer_name).selectbox(
        "These cars go into",
        options,
        options.index(default_name),
        format_func=lambda name: f"“{name}”, with its earlier cars" if name else _NEW_MARKET_OPTION,
        placeholder=_NEW_MARKET_OPTION,
        width=340,
        **uploads.build_widget_options(SALES_UPLOAD_KEY, "destination"),
    )
    return session.open_market(selected) if selected else None


def render_import_options(raw_tables: list[RawTable], target: Market | None) -> ParsedSales | None:
    """Render the column mapping and options, and return the parsed sales, or None while a prompt is unanswered."""
    cache_key = (IdentityKey(raw_tables), target and target.version)
    inherited_options = uploads.get_or_compute(
        f"{SALES_UPLOAD_KEY}.inherited", cache_key, lambda: imports.inherit_options(raw_tables, ImportOptions(), target)
    )
    inferred_columns = uploads.get_or_compute(
        f"{SALES_UPLOAD_KEY}.columns", cache_key, lambda: infer_sales_columns(raw_tables[0], inherited_options.columns)
    )
    column_overrides = uploads.render_column_mapping(raw_tables, inferred_columns, _MAPPABLE_FIELDS, SALES_UPLOAD_KEY)

    def parse(options: ImportOptions) -> ParsedSales:
        # The guide is the default base in the next step, which reuses this result unless the user picks another.
        uses_guide = not target and imports.can_build_on_guide(raw_tables, options)
        base = session.open_market(GUIDE_MARKET_NAME) if uses_guide else None
        with st.spinner("Checking the rows…"):
            return imports.parse_sales(raw_tables, options, target=target, base=base)

    parsed = uploads.read_with_prompts(
        parse, ImportOptions(columns=column_overrides), SALES_UPLOAD_KEY, "guessed", cache_key
    )
    if parsed is None:
        return None
    option_overrides = _render_option_overrides(parsed.sales)
    if not option_overrides:
        return parsed
    return uploads.read_with_prompts(
        parse, replace(parsed.options, **option_overrides), SALES_UPLOAD_KEY, "confirmed", cache_key
    )


def render_training_form(
    raw_tables: list[RawTable], preview: ParsedSales, target: Market | None, advert_market: Market | None
) -> None:
    """Render the name, base market and date inputs, the import preview and the button that starts training.

    `advert_market` is a market with only adverts, to which these are the first sales.
    """
    sales = preview.sales
    workspace = session.get_workspace()
    name, base_name, as_of = "", None, None
    is_separate = workspace.find_dealer_market() is not None or sales.basis.price_kind != SOLD
    if advert_market:
        name, base_name = advert_market.name, GUIDE_MARKET_NAME
    elif not target:
        with st.expander("Name and base market", expanded=is_separate), st.container(horizontal=True):
            dataset = datasets.identify_dataset(sales.basis)
            stem = _SEPARATE_MARKET_NAME if is_separate else market_tasks.DEALER_MARKET_NAME
            default_name = workspace.generate_market_name(dataset.market_name if dataset else stem)
            name = st.text_input(
                "Name",
                default_name,
                max_chars=MAX_NAME_LENGTH,
                width=260,
                **uploads.build_widget_options(SALES_UPLOAD_KEY, "name"),
            )
            base_name = None if dataset else _select_base_market(sales)
    if imports.requires_as_of_date(sales):
        as_of = _select_as_of_date()
    if imports.requires_as_of_date(sales) and not as_of:
        if target and target.basis.as_of:
            st.info("These cars have no dates. Say when their prices are from, so that they count for the right month.")
            return
        st.warning("These cars have no dates. Say when their prices are from, or they can never be brought up to date.")

    def prepare() -> PendingImport:
        base = session.open_market(base_name) if base_name else None
        with st.spinner("Checking for duplicates and mistyped prices…"):
            return imports.prepare_import(
                raw_tables, preview.options, target=target, base=base, as_of=as_of, preview=preview
            )

    version = (target and target.version, base_name, as_of)
    pending = uploads.get_or_compute(f"{SALES_UPLOAD_KEY}.addition", (IdentityKey(sales), version), prepare)
    summary_container = st.container()
    pending = _review_import(pending, sales, (version, preview.options))
    with summary_container:
        _render_import_preview(pending)
    if st.button("Add these cars" if target else "Import these cars", type="primary", disabled=not pending.has_changes):
        title = f"Adding to “{target.name}”" if target else f"Training “{name}”"
        task = market_tasks.create_training_task(
            workspace, name, pending, advert_market=advert_market, is_separate=is_separate and not target
        )
        jobs.start_job(title, task, upload_key=SALES_UPLOAD_KEY)


def render_training_result() -> None:
    """Render the summary and reports of the last training job, if there is one."""
    task_result = jobs.get_last_task_result()
    if not task_result:
        return
    st.success("\n\n".join(map(widgets.escape_markdown, task_result.summary_lines)))
    _render_ignored_columns(task_result.ignored_columns)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link(
            "pages/price.py",
            label="Price a car with it",
            icon=":material/arrow_forward:",
            query_params={MARKET_PARAM: task_result.market_name},
        )
        if task_result.import_report:
            _render_report_downloads(task_result.import_report)


def _has_same_headers(raw_table: RawTable, previous_options: ImportOptions) -> bool:
    headers = list(filter(None, map(previous_options.columns.get, _IDENTIFYING_FIELDS)))
    return bool(headers) and all(raw_table.find_column(header) for header in headers)


def _render_option_overrides(sales: SalesImport) -> dict[str, Any]:
    """Show the inferred options, and return all of them as displayed if the user changed any, or else {}."""
    inferred_options = sales.options
    displayed_options: dict[str, Any] = {}
    with st.container(horizontal=True, gap="large"):
        currencies = list(dict.fromkeys([inferred_options.currency, *_CURRENCIES]))
        displayed_options["currency"] = st.selectbox(
            "Currency",
            currencies,
            accept_new_options=True,
            width=160,
            **uploads.build_widget_options(SALES_UPLOAD_KEY, inferred_options.currency),
        )
        displayed_options["unit"] = st.radio(
            "Distances are in",
            DISTANCE_UNITS,
            DISTANCE_UNITS.index(inferred_options.unit),
            horizontal=True,
            **uploads.build_widget_options(SALES_UPLOAD_KEY, inferred_options.unit),
        )
        displayed_options["price_kind"] = st.radio(
            "The prices are what the cars were",
            PRICE_KINDS,
            PRICE_KINDS.index(inferred_options.price_kind),
            _PRICE_KIND_LABELS.__getitem__,
            horizontal=True,
            **uploads.build_widget_options(SALES_UPLOAD_KEY, inferred_options.price_kind),
        )
    default_headers = inferred_options.extra_feature_headers or []
    mandatory_reasons = (
        extra_features.PERSONAL_DATA_REASON,
        extra_features.POST_SALE_REASON,
        extra_features.REPORTING_ONLY_REASON,
    )
    available_headers = [
        *default_headers,
        *(header for header, reason in sales.excluded_columns.items() if reason not in mandatory_reasons),
    ]
    if available_headers:
        displayed_options["extra_feature_headers"] = st.multiselect(
            "Other columns that affect the price",
            available_headers,
            default_headers,
            **uploads.build_widget_options(SALES_UPLOAD_KEY, "details", default_headers),
        )
    return (
        displayed_options
        if any(value != getattr(inferred_options, name) for name, value in displayed_options.items())
        else {}
    )


def _select_base_market(sales: SalesImport) -> str | None:
    """Render the base market selector, and return the selected name, or None for no base."""
    workspace = session.get_workspace()
    base_names = workspace.list_base_market_names(sales)
    if not base_names:
        return None
    default_base = workspace.find_market(base_names[0])
    uses_base_by_default = base_names[0] == GUIDE_MARKET_NAME or (
        default_base is not None and default_base.basis.vehicle_count > _MIN_DEFAULT_BASE_SIZE_RATIO * len(sales.rows)
    )
    selected = st.selectbox(
        "Base market",
        ["", *base_names],  # "" is no base market
        1 if uses_base_by_default else 0,
        format_func=lambda name: get_market_title(name) if name else "None: my sales alone",
        width=260,
        help="Prices the models that you have not sold, and steadies the rest. Your sales set the price level.",
        **uploads.build_widget_options(SALES_UPLOAD_KEY, "base", base_names),
    )
    return selected or None


def _select_as_of_date() -> date | None:
    return st.date_input(
        "These prices are from",
        None,
        _MIN_AS_OF_DATE,
        date.today(),
        format="DD/MM/YYYY",
        width=200,
        **uploads.build_widget_options(SALES_UPLOAD_KEY, "as of"),
    )


def _review_import(pending: PendingImport, sales: SalesImport, version: object) -> PendingImport:
    """Render the review of `pending`, and return `pending` with the user's overrules applied."""
    overruled_items = import_review.render_review(pending.review_items, pending.basis, SALES_UPLOAD_KEY, version)
    overrules = {row_id: action for item in overruled_items for row_id, action in item.overrules.items()}
    return uploads.get_or_compute(
        f"{SALES_UPLOAD_KEY}.overruled",
        (IdentityKey(pending), overrules),
        lambda: imports.apply_overrules(pending, overrules, sales.source_cells),
    )


def _render_import_preview(pending: PendingImport) -> None:
    vehicles = pending.ledger.sales
    if pending.target:
        widgets.render_headline(
            f"{messages.format_change_counts(pending.report)} "
            f"“{pending.target.name}” would have {pluralize(len(vehicles), 'car')}."
        )
    elif len(vehicles):
        median_price = pending.basis.format_money(vehicles[PRICE].median())
        widgets.render_headline(f"{pluralize(len(vehicles), 'car')} can be used, at a median of {median_price}.")
    widgets.render_caption(" ".join([messages.format_exclusion_counts(pending.report), *pending.notes]))
    _render_ignored_columns(pending.sales.excluded_columns)
    _render_report_downloads(pending.report)


def _render_ignored_columns(ignored_columns: dict[str, str]) -> None:
    if ignored_columns:
        widgets.render_caption(
            "Columns not used: " + " ".join(f"“{header}” {reason}." for header, reason in ignored_columns.items())
        )


def _render_report_downloads(report: ImportReport) -> None:
    with st.container(horizontal=True, width="content"):
        title = "Download what happens to each row"
        st.download_button(title, lambda: to_csv(report.all_rows), "every-row.csv", "text/csv", on_click="ignore")
        if report.exclusion_counts:
            title = "Download the rows left out"
            st.download_button(
                title, lambda: to_csv(report.excluded_rows), "left-out.csv", "text/csv", on_click="ignore"
            )
