"""Adding another seller's adverts: the seller, the column mapping, the preview and the list of sellers."""

from datetime import date

import pandas as pd
import streamlit as st

from leafsim.cache import IdentityKey
from leafsim.ingest import ImportOptions, RawTable
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, IDENTIFIER, VAT
from leafsim.ingest.sales import infer_sales_columns
from leafsim.ingest.sellers import POOLED_SELLERS
from leafsim.markets import Market
from leafsim.markets.adverts.imports import PendingAdverts, prepare_advert_import
from leafsim.markets.price_levels import summarize_sellers
from leafsim.presentation import advert_messages
from leafsim.presentation.exports import to_csv
from leafsim.services import market_tasks
from leafsim.ui import jobs, session, tables, uploads, widgets
from leafsim.ui.tables import ColumnSpec
from leafsim.vehicles.formatting import format_value
from leafsim.vehicles.schema import ATTRIBUTES, PRICE, SELLER, STOCK_DATE, TRIM

ADVERT_UPLOAD_KEY = "advert_files"
_MAPPABLE_FIELDS = (PRICE, *ATTRIBUTES, TRIM, ADVERT_DATE, STOCK_DATE, IDENTIFIER, VAT)
_MIN_DATE = date(2000, 1, 1)


def render_advert_form(raw_tables: list[RawTable]) -> None:
    """Render the column mapping, the seller and date inputs, the preview and the button that adds the adverts."""
    workspace = session.get_workspace()
    entry = workspace.find_dealer_market()
    version = entry.version if entry else None
    target = uploads.get_or_compute(
        f"{ADVERT_UPLOAD_KEY}.target",
        (version, entry and entry.name),
        lambda: market_tasks.open_advert_target(workspace),
    )
    inferred_columns = uploads.get_or_compute(
        f"{ADVERT_UPLOAD_KEY}.columns", IdentityKey(raw_tables), lambda: infer_sales_columns(raw_tables[0], {})
    )
    columns = uploads.render_column_mapping(raw_tables, inferred_columns, _MAPPABLE_FIELDS, ADVERT_UPLOAD_KEY)
    st.header("Whose adverts are these?", anchor=False)
    with st.container(horizontal=True):
        seller, seller_header = _select_seller(raw_tables[0], target)
        as_of = _select_date(has_dates=bool((inferred_columns | columns).get(ADVERT_DATE)))
    if not seller and not seller_header:
        st.info("Type the seller's trading name, or choose the column that holds it.")
        return

    def prepare(options: ImportOptions) -> PendingAdverts:
        with st.spinner("Pricing the adverts…"):
            return prepare_advert_import(raw_tables, options, target, seller, as_of)

    options = ImportOptions(columns | {SELLER: seller_header})
    cache_key = (IdentityKey(raw_tables), IdentityKey(target), seller, as_of)
    pending = uploads.read_with_prompts(prepare, options, ADVERT_UPLOAD_KEY, "prepared", cache_key)
    if pending is None:
        return
    headline, *details = advert_messages.format_advert_import_summary(pending, is_saved=False)
    widgets.render_headline(headline if pending.has_changes else "Your market already has these adverts.")
    widgets.render_caption(" ".join([*details, *pending.notes]))
    with st.container(horizontal=True):
        if st.button("Add these adverts", type="primary", disabled=not pending.has_changes):
            task = market_tasks.create_advert_task(workspace, pending, version)
            jobs.start_job("Adding the adverts", task, upload_key=ADVERT_UPLOAD_KEY)
        if pending.exclusion_counts:
            title = "Download the rows left out"
            st.download_button(
                title, lambda: to_csv(pending.excluded_rows), "left-out.csv", "text/csv", on_click="ignore"
            )


def render_seller_table(market: Market) -> None:
    """Render a row for each other seller in `market`, if it has any."""
    summary = summarize_sellers(market)
    if summary.empty:
        return
    columns = {
        SELLER: ColumnSpec("Seller"),
        "level": ColumnSpec("Asking prices", _format_level),
        "current": ColumnSpec("For sale", "{:,.0f}".format),
        "gone": ColumnSpec("Gone", "{:,.0f}".format),
        "days": ColumnSpec("Days advertised before going", "{:,.0f}".format),
        "cut": ColumnSpec("With a price cut", "{:,.0f}".format),
        "last_seen": ColumnSpec("Latest file", lambda day: format_value("date", day)),
    }
    table = summary.rename_axis(SELLER).reset_index().assign(last_seen=lambda rows: pd.to_datetime(rows["last_seen"]))
    tables.render_table(table, columns, "The other sellers in your market, with their price levels.")
    reference = "the market's" if market.has_only_adverts else "your selling prices"
    widgets.render_caption(f"Asking prices are compared with {reference}. An advert that has gone may not have sold.")


def _format_level(fraction: float) -> str:
    return advert_messages.format_relative_level(fraction).removesuffix(" with")


def _select_seller(raw_table: RawTable, target: Market) -> tuple[str | None, str]:
    """Render the two ways to name the seller, and return the typed name or None, and the header or ""."""
    known_sellers = {name for file in target.adverts.files for name in file.metadata.sellers} - set(POOLED_SELLERS)
    name_container = st.container(width="content")
    header = st.selectbox(
        "Or the column of sellers",
        ["", *raw_table.cells],
        format_func=lambda header: header or "(none)",
        width=220,
        help="Traders' names are kept. A name that may be a private person's is never stored.",
        **uploads.build_widget_options(ADVERT_UPLOAD_KEY, "seller column"),
    )
    name = name_container.selectbox(
        "Seller",
        sorted(known_sellers),
        None,
        placeholder="Type a trading name",
        accept_new_options=True,
        disabled=bool(header),
        width=260,
        help="This file replaces the seller's last one as what they have for sale.",
        **uploads.build_widget_options(ADVERT_UPLOAD_KEY, "seller name"),
    )
    return None if header else name, header


def _select_date(has_dates: bool) -> date | None:
    """Render the date on which the adverts were for sale. It is blank by default if the rows have their own."""
    return st.date_input(
        "For sale on",
        None if has_dates else date.today(),
        _MIN_DATE,
        date.today(),
        format="DD/MM/YYYY",
        width=170,
        **uploads.build_widget_options(ADVERT_UPLOAD_KEY, "as of", has_dates),
    )
