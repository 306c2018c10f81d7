"""Starting background jobs, and displaying their progress and result on every page."""

import streamlit as st

from leafsim.markets import GUIDE_MARKET_NAME
from leafsim.markets.datasets import PublicDataset
from leafsim.services.job_queue import JOB_QUEUE, Job, TaskResult
from leafsim.services.market_tasks import Task
from leafsim.ui import session, uploads, widgets
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.formatting import pluralize

_POLL_INTERVAL_SECONDS = 0.5


def start_job(
    title: str, task: Task, failure_hint: str = "", upload_key: str = "", dataset: PublicDataset | None = None
) -> None:
    """Submit `task` and rerun. The files under `upload_key` are cleared only on success, to allow a retry."""
    job = session.get_workspace().submit_job(title, task, failure_hint, dataset)
    state = get_session_state()
    state.awaited_job, state.awaited_upload_key = job, upload_key
    st.rerun()


def handle_finished_job() -> None:
    """Report the awaited job, if it has finished. Call before the selected market is read.

    An upload leaves the selection as it is, except that the dealer's first market takes over from the bare guide.
    """
    state = get_session_state()
    job = state.awaited_job
    # During the tour, defer until the synthetic workspace is closed.
    if job is None or job.is_running or session.get_workspace().is_synthetic:
        return
    upload_key = state.awaited_upload_key
    state.finished_job, state.awaited_job, state.awaited_upload_key = job, None, ""
    if job.result:
        dealer_market = session.get_workspace().find_dealer_market()
        is_first_market = job.result.is_new_market and dealer_market and dealer_market.name == job.result.market_name
        if job.dataset or (is_first_market and state.market_name == GUIDE_MARKET_NAME):
            session.select_market(job.result.market_name)
        st.toast(widgets.escape_markdown(f"“{job.result.market_name}” is ready."), icon=":material/check:")
        if upload_key:
            uploads.store_uploads(upload_key, [], clear_uploader=True)


def render_job_status() -> None:
    """Render the progress of the workspace's running job, or the error of its failed job."""
    job = session.get_workspace().job
    if job and job.is_running:
        get_session_state().awaited_job = job  # also covers a new session: a reload or another tab
        _render_job_progress(job)
    elif job and get_session_state().awaited_job:
        st.rerun()  # the job finished during this script run
    elif job and job.error_message:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.error(f"{widgets.escape_markdown(f'{job.title} did not work. {job.error_message}')} {job.failure_hint}")
            st.button("Dismiss", on_click=clear_finished_job)


def get_last_task_result() -> TaskResult | None:
    """Return the result of the last awaited job, or None if it failed or its market was renamed or deleted."""
    job = get_session_state().finished_job
    if job and job.result and session.get_workspace().find_market(job.result.market_name):
        return job.result
    return None


def clear_finished_job() -> None:
    """Remove the workspace's job, unless it is still running."""
    workspace = session.get_workspace()
    if not workspace.is_busy:
        workspace.job = None


@st.fragment(run_every=_POLL_INTERVAL_SECONDS)
def _render_job_progress(job: Job) -> None:
    if not job.is_running:
        st.rerun()
    jobs_ahead = JOB_QUEUE.count_jobs_ahead(job)
    status_message = f"Waiting, with {pluralize(jobs_ahead, 'other')} ahead" if jobs_ahead else job.status_message
    st.progress(
        job.progress_fraction, widgets.escape_markdown(f"{job.title}. {status_message}… You can carry on working.")
    )
