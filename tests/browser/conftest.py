"""Fixtures for Chromium, the dashboard server and pages."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.server_helpers import CHROMIUM_PATH, HEADLESS_SHELL_PATH, launch_chromium, run_dashboard, wait_for_idle

CLOSED_PORT_URL = "http://127.0.0.1:1/"
# The browser takes most of these tests' time.
LOW_OVERHEAD_CHROMIUM_FLAGS = (
    "--process-per-site",
    "--disable-gpu",
    "--force-prefers-reduced-motion",
    "--disable-threaded-animation",
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not (HEADLESS_SHELL_PATH or CHROMIUM_PATH) and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH; install it, or set CHROMIUM to a Chromium-based browser")
    with launch_chromium(HEADLESS_SHELL_PATH or CHROMIUM_PATH, *LOW_OVERHEAD_CHROMIUM_FLAGS) as chromium:
        yield chromium


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory, copy_guide_market):
    """Yield a local-mode dashboard whose download URLs point to a closed loopback port."""
    data_directory = copy_guide_market(tmp_path_factory.mktemp("served"))
    with run_dashboard(
        data_directory, cwd=data_directory, LEAFSIM_UK_URL=CLOSED_PORT_URL, LEAFSIM_UK_2020_URL=CLOSED_PORT_URL
    ) as running_server:
        yield running_server
        assert "Traceback" not in running_server.output()


@pytest.fixture
def uv_path():
    return os.environ.get("UV") or shutil.which("uv") or pytest.skip("uv is not installed")


@pytest.fixture(scope="package")
def browser_context(browser, server):
    """Yield a context whose tabs share an HTTP cache. Each tab is still a new Streamlit session."""
    context = browser.new_context()
    context.new_page().goto(server.url + "_stcore/health")  # keeps the renderer process and its compiled scripts alive
    yield context
    context.close()


@pytest.fixture
def open_page(browser_context):
    """Yield a function that opens a URL in a new session, and assert that every request went to loopback."""
    pages, requests = [], []

    def open_link(url, width=1400, height=1300, color_scheme="light", socket_proxy=None):
        page = browser_context.new_page()
        pages.append(page)
        if socket_proxy:
            socket_proxy.attach(page)
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=color_scheme)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.get_by_test_id("stElementContainer").first.wait_for()
        wait_for_idle(page)
        return page

    yield open_link
    for page in pages:
        page.close()
    browser_context.clear_cookies()
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []
