"""The header of every page: the market selector, tour banner, job status and public dataset downloads."""

from contextlib import nullcontext

import streamlit as st

from leafsim.markets import GUIDE_MARKET_NAME, built_in, datasets
from leafsim.server import streamlit_compat
from leafsim.services import market_tasks
from leafsim.ui import draft_state, form_fields, jobs, session, sign_in, theme, tour, widgets

_PAGES_WITH_URL_STATE = ("", "market")  # these pages write their own URL: the vehicle, or the filters


def render_header(page_path: str) -> streamlit_compat.Container:
    """Render the header for the URL path `page_path`, and return a horizontal container for the page's controls.

    The home page has an empty path, and its controls share a row with the market selector.
    """
    jobs.handle_finished_job()
    selected_name, workspace = session.get_selected_market_name(), session.get_workspace()
    header = st.container(gap="xsmall")
    toolbar = bar = header.container(
        horizontal=True, vertical_alignment="center", border=workspace.is_synthetic, gap="xsmall"
    )
    if not page_path:
        # The toolbar has a flex-basis, which would become its height in a vertical container.
        row = header.container(horizontal=True) if workspace.is_synthetic else bar
        toolbar = row.container(horizontal=True, gap="xsmall", key="toolbar")
    with bar:
        if workspace.is_synthetic:
            tour.render_tour_banner(page_path or "price")
        else:
            _render_market_bar(selected_name, is_home_page=not page_path)
        if sign_in.get_user_email():
            st.button(
                "Sign out",
                on_click=sign_in.sign_out,
                type="tertiary",
                help=widgets.escape_markdown(sign_in.get_user_email()),
            )
        theme.install_viewport_listener()
        form_fields.install_click_scripts()
        if page_path not in _PAGES_WITH_URL_STATE:
            session.write_page_url(list(draft_state.get_token_params().items()))
    with header.container(key="job_status"):
        jobs.render_job_status()
        job = workspace.job
        download_failed = job and job.error_message and job.dataset is datasets.ADVERTS_2022
        if download_failed and st.button("Get the July 2020 listings instead", type="primary"):
            with session.display_errors():
                _open_or_download_dataset(datasets.LISTINGS_2020)
    return toolbar


def _render_market_bar(selected_name: str, is_home_page: bool) -> None:
    """Render the market selector and the button that starts the tour."""
    workspace = session.get_workspace()
    entries = {entry.name: entry for entry in workspace.list_markets()}
    dealer_market = workspace.find_dealer_market()
    dealer_name = dealer_market.name if dealer_market else GUIDE_MARKET_NAME
    has_choice = {selected_name, *entries} != {dealer_name}  # a dealer with one market has nothing to choose
    is_phone = theme.is_phone()
    # On a phone, the home page's search input takes the row.
    menu = theme.create_overflow_menu("More") if is_home_page else None
    with menu or nullcontext():
        if has_choice:
            _render_market_selector(selected_name, [*entries, GUIDE_MARKET_NAME])
        elif not is_home_page:  # the price card names the market
            st.markdown(f"**{widgets.escape_markdown(built_in.get_market_title(selected_name))}**", width="content")
    if not (is_phone or is_home_page):
        entry = entries.get(selected_name)
        # Rendered even if empty, to right-align the buttons.
        widgets.render_caption(
            entry.origin.format_description(entry.basis) if entry and not entry.error_message else ""
        )
    with menu or theme.create_overflow_menu("More"):
        tour.render_tour_button()


def _render_market_selector(selected_name: str, names: list[str]) -> None:
    st.selectbox(
        "Market",
        names,
        format_func=lambda name: f"Market: {built_in.get_market_title(name)}",
        placeholder="Choose a market",
        label_visibility="collapsed",
        width=210,
        **form_fields.bind_widget(
            "market_picker",
            selected_name if selected_name in names else None,
            lambda name: session.select_market(name or selected_name),
        ),
    )


def _render_dataset_button() -> datasets.PublicDataset | None:
    """Render the button for the 2022 adverts, and return that dataset if it was clicked."""
    workspace = session.get_workspace()
    if workspace.is_busy:
        return None
    dataset = datasets.ADVERTS_2022
    label = "Switch to real UK adverts" if workspace.find_public_market(dataset) else "Download real UK adverts"
    help_text = (
        f"{dataset.description}, brought to today's money. "
        "A 40 MB download from Kaggle, and about three minutes to train."
    )
    return dataset if st.button(label, help=help_text, icon=":material/download:", type="tertiary") else None


def _open_or_download_dataset(dataset: datasets.PublicDataset) -> None:
    """Select the market trained on `dataset`, or start a job that downloads and trains it."""
    workspace = session.get_workspace()
    existing_market = workspace.find_public_market(dataset)
    if existing_market:
        jobs.clear_finished_job()
        session.select_market(existing_market.name)
        st.rerun()
    next_step = (
        "Whoever runs this demo can add it with `leafsim learn`."
        if workspace.is_demo
        else "Then drop it on **Data**, as a separate market."
    )
    failure_hint = f"To bring them by hand, download the zip from [Kaggle]({dataset.page_url}). {next_step}"
    jobs.start_job(
        f"Getting the {dataset.basis.month_label} adverts",
        market_tasks.create_download_task(workspace, dataset),
        failure_hint,
        dataset=dataset,
    )


def render_dataset_buttons() -> None:
    """Render the buttons that download the two public datasets."""
    if dataset := _render_dataset_button():
        _open_or_download_dataset(dataset)
    render_2020_dataset_button()


def render_2020_dataset_button() -> None:
    """Render the download button for the smaller 2020 dataset, unless it is installed or a job is running."""
    dataset, workspace = datasets.LISTINGS_2020, session.get_workspace()
    if workspace.find_public_market(dataset) or workspace.is_busy:
        return
    if st.button(
        "Download the 2020 UK listings", help=f"{dataset.description}.", icon=":material/download:", type="tertiary"
    ):
        _open_or_download_dataset(dataset)
