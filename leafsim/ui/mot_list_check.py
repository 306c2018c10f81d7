"""The MOT check of a stock or auction list: its start button, progress and findings."""

import pandas as pd
import streamlit as st

from leafsim.cache import IdentityKey
from leafsim.dealer import mot_lists
from leafsim.dealer.batch_pricing import PricedInventory
from leafsim.dealer.mot_lists import ListedVehicle, MotFinding
from leafsim.dealer.repricing import InventoryReview
from leafsim.markets import Market
from leafsim.mot.bulk import BulkLookup
from leafsim.presentation.mot_history import SCOPE_NOTE
from leafsim.services import list_lookup, mot_service
from leafsim.ui import session, uploads, widgets
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.formatting import pluralize

_POLL_INTERVAL_SECONDS = 0.5


def check_auction_list(inventory: PricedInventory, upload_key: str) -> PricedInventory:
    """Render the check of an uploaded list, and return the list with the findings applied."""
    if not mot_service.is_lookup_configured(session.get_workspace()):
        return inventory
    vehicles = uploads.get_or_compute(
        f"{upload_key}.mot_vehicles", IdentityKey(inventory), lambda: mot_lists.list_imported_vehicles(inventory)
    )
    findings = _render_list_check(inventory.market, vehicles, upload_key)
    return uploads.get_or_compute(
        f"{upload_key}.mot_inventory",
        (IdentityKey(inventory), findings),
        lambda: mot_lists.apply_findings(inventory, findings),
    )


def check_stock(review: InventoryReview) -> None:
    """Render the check of the stored stock, with a button that stores the attributes that it found."""
    workspace = session.get_workspace()
    if not mot_service.is_lookup_configured(workspace):
        return
    vehicles = get_session_state().cache.get_or_compute(
        "MOT stock vehicles", IdentityKey(review.items), lambda: mot_lists.list_stock_vehicles(review.items)
    )
    filled_items = mot_lists.fill_stock_items(review.items, _render_list_check(review.market, vehicles, "stock"))
    if filled_items and st.button(f"Fill in {pluralize(len(filled_items), 'car')} from the DVSA's records"):
        with session.display_errors():
            list_lookup.save_filled_items(workspace, filled_items)
            st.rerun()


def _render_list_check(market: Market, vehicles: list[ListedVehicle], list_name: str) -> dict[int, MotFinding]:
    """Render the button, progress and findings for `vehicles`, and return the findings by row."""
    workspace = session.get_workspace()
    identifiers = list(dict.fromkeys(vehicle.identifier for vehicle in vehicles if vehicle.identifier))
    if not identifiers:
        return {}
    job = list_lookup.get_job(workspace)
    progress = job.get_progress() if job else None  # read before the results, so that none is missed
    results = list_lookup.get_results(workspace, list_name, identifiers)
    findings = get_session_state().cache.get_or_compute(
        f"MOT findings of {list_name}",
        (market.version, vehicles, IdentityKey(results)),
        lambda: mot_lists.check_vehicles(market, vehicles, results),
    )
    unchecked_count = len(identifiers) - len(results)
    with st.container(gap="xsmall"):
        if job and progress and progress.is_running:
            _render_progress(job)
            return findings
        if unchecked_count and progress and progress.stop_reason:
            st.error(widgets.escape_markdown(f"The MOT check stopped. {progress.stop_reason.value}"))
        label = f"Check the MOT history of {pluralize(unchecked_count, 'car')}"
        help_text = "Sends each plate or VIN to the DVSA, and fills in what the list leaves blank."
        if unchecked_count and st.button(label, icon=":material/search:", help=help_text, key=f"mot_{list_name}"):
            with session.display_errors():
                list_lookup.start_job(workspace, [value for value in identifiers if value not in results])
                st.rerun()
        if findings:
            _render_findings(list(findings.values()), len(vehicles))
    return findings


@st.fragment(run_every=_POLL_INTERVAL_SECONDS)
def _render_progress(job: BulkLookup) -> None:
    progress = job.get_progress()
    if not progress.is_running:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(
            len(progress.results) / progress.total_count,
            f"Checking MOT histories: {len(progress.results):,} of {progress.total_count:,}. You can carry on working.",
        )
        st.button("Stop", on_click=job.cancel_job, size="small")


def _render_findings(findings: list[MotFinding], row_count: int) -> None:
    warning_count = sum(bool(finding.warnings) for finding in findings)
    label = f"MOT check: {len(findings):,} of {pluralize(row_count, 'car')} checked, {warning_count:,} with warnings"
    rows = [
        (finding, warning)
        for finding in sorted(findings, key=lambda finding: not finding.warnings)
        for warning in finding.warnings or ("",)
    ]
    ranked = [finding for finding, _ in rows]
    table = pd.DataFrame(
        {
            "Plate": [finding.identifier for finding in ranked],
            "Car": [finding.title for finding in ranked],
            "Warning": [warning for _, warning in rows],
            "MOT due": [finding.mot_expiry for finding in ranked],
            "Last MOT miles": pd.array([finding.last_mileage for finding in ranked], "Int64"),
            "Advisories": pd.array([finding.defect_count for finding in ranked], "Int64"),
        }
    )
    with st.expander(label, icon=":material/warning:" if warning_count else ":material/check:"):
        st.dataframe(
            table,
            hide_index=True,
            placeholder="–",
            column_config={
                "Warning": st.column_config.TextColumn(width=560),
                "MOT due": st.column_config.DateColumn(format="D MMM YYYY"),
                "Last MOT miles": st.column_config.NumberColumn(format="localized"),
            },
            alt="Each car's MOT findings, with a row for each warning.",
        )
        widgets.render_caption(f"From the DVSA's records today. {SCOPE_NOTE}")
