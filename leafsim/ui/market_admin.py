"""Market administration: list, rename and delete markets, and remove or restore their source files and sales."""

from collections.abc import Callable
from datetime import date
from functools import partial

import pandas as pd
import streamlit as st

from leafsim.markets import Market, operations
from leafsim.markets.built_in import get_market_title
from leafsim.markets.overrules import OverruleAction
from leafsim.markets.record_linkage import SALE_ID
from leafsim.presentation import vehicle_tables
from leafsim.presentation.advert_messages import format_seller_names
from leafsim.presentation.messages import format_vehicle_with_mileage
from leafsim.services import market_tasks
from leafsim.services.market_tasks import Task
from leafsim.storage.market_directory import MarketInfo
from leafsim.storage.market_repository import MAX_NAME_LENGTH
from leafsim.ui import import_review, jobs, session, widgets
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.formatting import format_long_date, pluralize
from leafsim.vehicles.schema import PRICE, WITHDRAWN

_MAX_DISPLAYED_SALES = 50
_OVERRULE_LABELS = {
    OverruleAction.IGNORE: "Correction not applied",
    OverruleAction.APPLY: "Kept as it was entered",
    OverruleAction.SEPARATE: "Counted separately",
}


def render_market_contents(market: Market) -> None:
    """Render the advert and source files, sales search and removed sales of `market`."""
    _render_advert_files(market)
    if not market.sources:
        return
    _render_source_files(market)
    _render_sales_search(market)
    _render_removed_sales(market)
    _render_overrules(market)


def render_dealer_market() -> bool:
    """Render the dealer's market with its rename, delete and contents controls, and return whether they have one."""
    entry = session.get_workspace().find_dealer_market()
    if entry:
        st.header("Your market", anchor=False)
        with st.container(border=True):
            _render_market_entry(entry)
    return entry is not None


def render_separate_markets() -> None:
    """Render each editable market other than the dealer's."""
    workspace = session.get_workspace()
    dealer_market = workspace.find_dealer_market()
    entries = [entry for entry in workspace.list_editable_markets() if entry != dealer_market]
    if entries:
        st.header("Separate markets", anchor=False)
        st.caption("For analysis and other currencies. Choose one at the top of any page to price with it.")
    for entry in entries:
        with st.container(border=True):
            _render_market_entry(entry)


def _render_advert_files(market: Market) -> None:
    workspace = session.get_workspace()
    for metadata in reversed([file.metadata for file in market.adverts.files]):
        description = (
            f"{pluralize(metadata.row_count, 'advert')} from {format_seller_names(metadata.sellers)}, "
            f"for sale on {_format_iso_date(metadata.as_of)}."
        )
        _render_file_row(
            market,
            metadata.file_name,
            description,
            f"adverts_{metadata.number}",
            partial(market_tasks.create_remove_adverts_task, workspace, market, metadata.number),
        )


def _render_file_row(
    market: Market, file_name: str, description: str, key: str, create_task: Callable[[], Task] | None
) -> None:
    """Render one file with its remove button, which is disabled without `create_task`."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{widgets.escape_markdown(file_name)}**: {widgets.escape_markdown(description)}", width="stretch"
        )
        is_disabled = create_task is None or session.get_workspace().is_busy
        if (
            st.button("Remove this file", key=f"{key}_{market.version}", disabled=is_disabled, size="small")
            and create_task
        ):
            message = f"The rows of {file_name} will be taken out. To bring them back, you will need the file."
            _open_confirmation_dialog(message, "Remove the file", market, create_task)


def _render_source_files(market: Market) -> None:
    workspace = session.get_workspace()
    for source in reversed(market.sources):
        metadata = source.metadata
        date_text = f"prices up to {_format_iso_date(metadata.as_of)}" if metadata.as_of else "date not known"
        description = (
            f"{pluralize(metadata.row_count, 'row')}, {date_text}. Added {_format_iso_date(metadata.import_date)}."
        )
        create_task = partial(market_tasks.create_remove_file_task, workspace, market, metadata.number)
        is_removable = len(market.sources) > 1 or (market.adverts.files and market.is_guide_based)
        _render_file_row(
            market, metadata.file_name, description, f"file_{metadata.number}", create_task if is_removable else None
        )
    last_sources = operations.get_last_import_sources(market)
    if len(last_sources) < len(market.sources) and not operations.find_advert_file_to_undo(market):
        label = "Undo the last addition"
        if st.button(label, key=f"undo_{market.version}", icon=":material/undo:", disabled=workspace.is_busy):
            file_names = ", ".join(source.metadata.file_name for source in last_sources)
            message = (
                f"“{market.name}” will be as it was before {file_names}. "
                "Sales that this corrected or withdrew come back."
            )
            _open_confirmation_dialog(
                message, "Undo it", market, lambda: market_tasks.create_undo_task(workspace, market)
            )


def _render_sales_search(market: Market) -> None:
    workspace, basis = session.get_workspace(), market.basis
    label = f"Find one {basis.singular_noun}"
    query = st.text_input(label, placeholder="Stock number, plate or model", key=f"find_{market.name}", width=320)
    matches = vehicle_tables.search_sales(market.ledger.sales, query)
    if matches.empty:
        st.caption("Nothing matches that.")
        return
    displayed_sales = matches.head(_MAX_DISPLAYED_SALES)
    table = vehicle_tables.build_sales_table(market, displayed_sales)
    # The key changes with the rows, so that a selection cannot move to another sale.
    row_index = widgets.select_table_row(
        table, f"sales_{market.version}_{query}", f"The market's {basis.plural_noun}.", height=230, row_height=28
    )
    if row_index is None:
        widgets.render_caption(f"The latest {len(displayed_sales):,} of {len(matches):,}. Tick one to remove it.")
        return
    sale = displayed_sales.iloc[row_index]
    if st.button(f"Remove this {basis.singular_noun}", disabled=workspace.is_busy, key=f"remove_sale_{market.version}"):
        message = f"The {_format_sale(market, sale)} will no longer count, even if a later file repeats it."
        _open_confirmation_dialog(
            message,
            "Remove it",
            market,
            lambda: market_tasks.create_remove_sale_task(workspace, market, int(displayed_sales.index[row_index])),
        )


def _render_removed_sales(market: Market) -> None:
    workspace = session.get_workspace()
    for sale_id, sale in market.ledger.removed_sales.iterrows():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(widgets.escape_markdown(f"Removed: {_format_sale(market, sale)}"), width="stretch")
            if st.button(
                "Put it back", key=f"back_{market.version}_{sale_id}", disabled=workspace.is_busy, size="small"
            ):
                jobs.start_job(
                    f"Updating “{market.name}”", market_tasks.create_restore_sale_task(workspace, market, sale_id)
                )


def _render_overrules(market: Market) -> None:
    workspace, ledger, overrules = session.get_workspace(), market.ledger, market.provenance.overrules
    overruled_rows = ledger.rows.loc[sorted(overrules)].drop_duplicates(SALE_ID, keep="last")
    for row_id, row in overruled_rows[overruled_rows[SALE_ID].isin(ledger.sales.index)].iterrows():
        sale_id = int(row[SALE_ID])
        values = ledger.sales.loc[sale_id].dropna().to_dict()
        label = "Withdrawal or credit not applied" if row[WITHDRAWN] else _OVERRULE_LABELS[overrules[row_id]]
        description = (
            f"{import_review.format_sale_title(values)} · {import_review.format_sale_values(values, market.basis)}"
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(widgets.escape_markdown(f"{label}: {description}"), width="stretch")
            key = f"overrule_{market.version}_{sale_id}"
            if st.button("Clear this choice", key=key, disabled=workspace.is_busy, size="small"):
                jobs.start_job(
                    f"Updating “{market.name}”", market_tasks.create_clear_overrules_task(workspace, market, sale_id)
                )


@st.dialog("Are you sure?")
def _open_confirmation_dialog(message: str, button_label: str, market: Market, create_task: Callable[[], Task]) -> None:
    """Show `message`, and on confirmation start the job that `create_task` returns."""
    st.write(widgets.escape_markdown(message))
    if widgets.confirm_action(button_label):
        with session.display_errors():
            jobs.start_job(f"Updating “{market.name}”", create_task())


def _format_sale(market: Market, sale: pd.Series) -> str:
    return f"{format_vehicle_with_mileage(sale.to_dict(), market.basis)}, at {market.basis.format_money(sale[PRICE])}"


def _format_iso_date(iso_date: str) -> str:
    return format_long_date(date.fromisoformat(iso_date))


def _render_market_entry(entry: MarketInfo) -> None:
    key = f"{entry.directory}{entry.name}"
    description = str(entry.basis)
    if entry.origin.base_basis:
        base_basis = entry.origin.base_basis
        description += (
            f", plus the {get_market_title(entry.origin.base_name or '')}"
            if base_basis.is_guide
            else f", plus {base_basis}"
        )
    if entry.advert_files:
        description += f", with {pluralize(len(entry.advert_files), 'file')} of other sellers' adverts"
    description = description[0].upper() + description[1:]
    is_busy = session.get_workspace().is_busy
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{widgets.escape_markdown(entry.name)}**  \n"
            f"{widgets.escape_markdown(entry.error_message or description)}",
            width="stretch",
        )
        if st.button("Rename", key=f"rename_{key}", disabled=bool(entry.error_message) or is_busy):
            _open_rename_dialog(entry.name)
        if st.button("Delete", key=f"delete_{key}", disabled=is_busy):
            _open_delete_dialog(entry.name)
    if entry.error_message or entry.origin.is_public:
        return
    title = f"Its files and {entry.basis.plural_noun}" if entry.sources else "Its files"
    expander = st.expander(title, key=f"inside_{key}", on_change="rerun")
    if expander.open:
        with expander, session.display_errors():
            render_market_contents(session.open_market(entry.name))


@st.dialog("Rename this market")
def _open_rename_dialog(name: str) -> None:
    with st.form("rename", border=False):
        new_name = st.text_input("New name", name, max_chars=MAX_NAME_LENGTH)
        st.caption("Links that use the old name will stop working.")
        if st.form_submit_button("Save the name", type="primary"):
            with session.display_errors():
                new_name = session.get_workspace().rename_market(name, new_name)
                if get_session_state().market_name == name:
                    session.select_market(new_name)
                st.rerun()


@st.dialog("Delete this market?")
def _open_delete_dialog(name: str) -> None:
    st.write(
        f"**{widgets.escape_markdown(name)}** and its cars will be deleted permanently. "
        "Markets that use it as a base keep working, and your saved appraisals stay."
    )
    if widgets.confirm_action("Delete permanently"):
        with session.display_errors():
            session.get_workspace().delete_market(name)
            if get_session_state().market_name == name:
                session.select_market(None)
            st.rerun()
