"""The Appraisals page: search saved appraisals, compare saved and current prices, and record outcomes."""

import streamlit as st

from leafsim.dealer.saved_appraisal import APPRAISAL_STATUSES
from leafsim.services import dealer_service
from leafsim.storage import appraisals
from leafsim.ui import data_recovery, results_page, saved_appraisals, session, tables, widgets
from leafsim.vehicles.formatting import pluralize

COMPARISON_SIZE = 2

workspace, market = session.get_workspace(), session.open_market()
st.title("Your appraisals", anchor=False)
if workspace.is_demo and not workspace.is_synthetic:
    st.caption("In this demo your book is private to this visit. Reloading the page clears it.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    query = st.text_input("Find by plate or model", key="appraisal_search", persist_state="session", width=280)
    status = st.segmented_control("Status", APPRAISAL_STATUSES, label_visibility="collapsed", key="appraisal_status")
    results_page.render_export_button()
    data_recovery.render_backup_buttons()

search_result = appraisals.search_appraisals(workspace.database, query, status, tables.MAX_DISPLAYED_ROWS)
data_recovery.render_corrupt_row_warning(search_result.corrupt_rows)
if not search_result.appraisals:
    if query or status:
        st.info("No appraisal matches. Try part of the plate, or the model alone.")
    else:
        st.info("You have no appraisals yet. Price a car, and press **Save** under the offer.")
        st.page_link("pages/price.py", label="Price a car", icon=":material/arrow_forward:")
    st.stop()

displayed = search_result.appraisals
current_prices = dealer_service.compute_current_prices(workspace, displayed, market)
count_prefix = f"The newest {len(displayed)} of " if search_result.total_count > len(displayed) else ""
widgets.render_caption(
    f"{count_prefix}{pluralize(search_result.total_count, 'appraisal')}. "
    "Tick one to mark it bought or lost, or two to compare them."
)
selected_indices = saved_appraisals.render_appraisal_table(displayed, current_prices) or (
    [0] if len(displayed) == 1 else []
)
if len(selected_indices) > COMPARISON_SIZE:
    st.info("Tick just two to compare them.")
elif selected_indices:
    for column, index in zip(st.columns(len(selected_indices), gap="small"), selected_indices, strict=True):
        with column:
            saved_appraisals.render_appraisal_details(displayed[index], current_prices[index], market)
    if len(selected_indices) == COMPARISON_SIZE:
        saved_appraisals.render_appraisal_comparison(
            displayed[selected_indices[0]], displayed[selected_indices[1]], market
        )
