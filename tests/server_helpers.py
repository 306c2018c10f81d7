"""Server and Chromium helpers for the browser tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
from playwright.sync_api import sync_playwright

from leafsim.filesystem import APP_ROOT

LEAFSIM_COMMAND = [sys.executable, "-m", "leafsim"]
STREAMLIT_COMMAND = [sys.executable, "-m", "streamlit", "run", APP_ROOT / "app.py", "--server.port={port}"]
_STARTUP_TIMEOUT_SECONDS = 90
_BROWSER_EXECUTABLES = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
CHROMIUM_PATH = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _BROWSER_EXECUTABLES)), None)
# Chromium without its browser UI, which is slow to start.
HEADLESS_SHELL_PATH = os.environ.get("CHROMIUM") or shutil.which("chromium-headless-shell")


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write_secrets(directory, text):
    """Write `text` as the secrets.toml of a server started in `directory`, and return its path."""
    file = directory / ".streamlit" / "secrets.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


@contextmanager
def run_server(
    command,
    data_directory,
    port=None,
    cwd=None,
    health_path="_stcore/health",
    address="127.0.0.1",
    **environment_overrides,
):
    """Run `command`, with {port} filled in, until the block ends or its `stop` is called.

    It is ready when the path `health_path` responds or, if that is None, when its port is open.
    """
    port = port or find_free_port()
    url = f"http://{address}:{port}/"
    environment = (
        os.environ | {"LEAFSIM_HOME": str(data_directory), "STREAMLIT_SERVER_HEADLESS": "true"} | environment_overrides
    )
    with tempfile.TemporaryFile("a+b") as log:
        arguments = [str(part).replace("{port}", str(port)) for part in command]
        process = subprocess.Popen(arguments, env=environment, cwd=cwd, stdout=log, stderr=log)

        def read_output():
            log.seek(0)
            return log.read().decode(errors="replace")

        def is_ready():
            try:
                if health_path is None:
                    socket.create_connection((address, port), timeout=5).close()
                else:
                    urllib.request.urlopen(url + health_path, timeout=5).close()
            except OSError:
                return False
            return True

        try:
            deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
            while not is_ready():
                assert process.poll() is None and time.monotonic() < deadline, read_output()
                time.sleep(0.05)
            yield SimpleNamespace(
                url=url,
                home=data_directory,
                port=port,
                pid=process.pid,
                output=read_output,
                stop=lambda: _stop_process_tree(process),
            )
        finally:
            _stop_process_tree(process)


def _stop_process_tree(process):
    if process.poll() is not None:
        return
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.kill()
    process.wait()


def run_dashboard(data_directory, *options, **environment_overrides):
    return run_server([*LEAFSIM_COMMAND, "--port", "{port}", *options], data_directory, **environment_overrides)


@contextmanager
def launch_chromium(executable_path=CHROMIUM_PATH, *options):
    offline_flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=[*offline_flags, *options])
        yield browser
        browser.close()


def wait_for_idle(page):
    """Wait until the Streamlit script has finished running."""
    page.wait_for_timeout(250)
    page.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]", timeout=120_000)


def locate_page_link(page, title):
    """Return the navigation link to `title`, after opening its menu if it is an analysis page."""
    link = page.locator("a[data-testid^=stTopNav]").filter(has_text=title, visible=True).first
    if title in ("Results", "The market", "Accuracy", "How it works"):
        page.get_by_test_id("stTopNavSection").filter(visible=True).click()
        link.wait_for()
    return link
