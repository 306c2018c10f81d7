"""Timings in Chromium of the dashboard, a naive baseline page and an empty page."""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from leafsim.filesystem import APP_ROOT
from tests.server_helpers import launch_chromium, locate_page_link, run_dashboard, run_server, wait_for_idle

BENCHMARK_DIRECTORY = Path(__file__).parent
M4_QUERY = "?market=uk&make=BMW&model=M4&year=2016&mileage=32866&transmission=Semi-Auto&fuel=Petrol&engine_size=3.0"
PAGE_TITLES = ("My stock", "Data", "The market", "Accuracy", "How it works", "Price a car")
REPEAT_COUNT = 5  # loads of each page, after one warm-up load

# Records the milliseconds from the next input event to the paint of the new price, and to that of the last mutation.
_PAINT_TIMING_SCRIPT = """() => {
    const main = document.querySelector('[data-testid=stMain]');
    const price = () => document.querySelector('[data-testid=stMetricValue]')?.textContent;
    const before = price(), times = window.times = {};
    window.observer?.disconnect();
    for (const name of ['keydown', 'pointerdown'])
        addEventListener(name, () => times.start ??= performance.now(), {capture: true, once: true});
    const afterPaint = save => requestAnimationFrame(() => setTimeout(() => save(performance.now() - times.start)));
    window.observer = new MutationObserver(changes => {
        // Ignore the table's accessibility tree, inside its canvas, which updates on a timer after the paint.
        const inCanvas = ({target}) => target.tagName == 'CANVAS' || target.parentElement?.closest('canvas');
        if (changes.every(inCanvas)) return;
        if (price() != before) afterPaint(time => times.price ??= time);
        afterPaint(time => times.all = time);
    });
    window.observer.observe(main, {subtree: true, childList: true, characterData: true, attributeFilter: ['d', 'src']});
}"""


def measure_interaction(page, action):
    """Run `action`; return the milliseconds until the new price ("price") and the last change ("all") are painted."""
    page.evaluate(_PAINT_TIMING_SCRIPT)
    action()
    wait_for_idle(page)
    page.wait_for_function("performance.now() - times.start - times.all > 600", polling=200)
    return page.evaluate("times")


def open_page(browser, url):
    """Open `url` and return the page once it shows a price."""
    page = browser.new_page(viewport={"width": 1440, "height": 1200})
    page.goto(url)
    page.get_by_test_id("stMetricValue").first.wait_for(timeout=180_000)
    return page


def measure_reruns(pages):
    """Return, for each of `pages`, the median seconds from a mileage edit to the new price and to the complete page.

    The pages take turns, so that a change in the machine's speed affects them equally.
    """
    runs = [[] for _ in pages]
    for mileage in range(11_000, 66_000, 2_500):
        for page, page_runs in zip(pages, runs, strict=True):
            field = page.get_by_label("Mileage").first
            field.fill(str(mileage))
            page_runs.append(measure_interaction(page, partial(field.press, "Enter")))
    return [
        tuple(median(run.get(name, run["all"]) for run in page_runs[2:]) / 1000 for name in ("price", "all"))
        for page_runs in runs
    ]


def _measure_navigation(page):
    """Return each page's median warm load in seconds, and its maximum WebSocket payload in bytes."""
    frame_sizes, seconds, sizes = [], defaultdict(list), {}
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frame_sizes.append(len(frame))))
    page.reload()
    wait_for_idle(page)
    for title in PAGE_TITLES * (1 + REPEAT_COUNT):
        frame_sizes.clear()
        link = locate_page_link(page, title)
        seconds[title].append(measure_interaction(page, link.click)["all"] / 1000)
        sizes[title] = max(sizes.get(title, 0), sum(frame_sizes))
    return {title: median(times[1:]) for title, times in seconds.items()}, sizes


def _measure_cold_start(browser):
    """Return the seconds to the first price with no data directory and no Numba cache."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        start_time = time.perf_counter()
        with run_dashboard(Path(directory) / "home", NUMBA_CACHE_DIR=str(Path(directory) / "numba")) as server:
            open_page(browser, server.url).close()
            return time.perf_counter() - start_time


def run_browser_benchmark(data_directory, vehicles_path):
    """Return rows of (label, seconds, baseline seconds), and a note."""
    streamlit = [sys.executable, "-m", "streamlit", "run", "--server.port={port}", "--server.address=127.0.0.1"]
    streamlit.append("--browser.gatherUsageStats=false")
    # Streamlit also reads the configuration in its working directory, so the empty page gets the product's settings.
    empty_page_command = [*streamlit, BENCHMARK_DIRECTORY / "empty_page.py"]
    servers = {
        "product": (lambda: run_dashboard(data_directory), M4_QUERY),
        "obvious": (
            lambda: run_server(
                [*streamlit, BENCHMARK_DIRECTORY / "obvious_page.py", "--", vehicles_path],
                data_directory,
                cwd=data_directory,
            ),
            "",
        ),
        "empty": (
            lambda: run_server(empty_page_command, data_directory, cwd=APP_ROOT),
            "",
        ),
    }
    startup_seconds, pages = {}, {}
    with launch_chromium() as browser:
        with ExitStack() as stack:
            for name, (start_server, query) in servers.items():
                start_time = time.perf_counter()
                pages[name] = stack.enter_context(open_page(browser, stack.enter_context(start_server()).url + query))
                startup_seconds[name] = time.perf_counter() - start_time
                wait_for_idle(pages[name])
            rerun_seconds = dict(zip(pages, measure_reruns(list(pages.values())), strict=True))
            seconds, sizes = _measure_navigation(pages["product"])
        cold_start_seconds = _measure_cold_start(browser)
    rows = [
        ("browser: the very first start, to a price", cold_start_seconds, None),
        ("browser: command to first price", startup_seconds["product"], startup_seconds["obvious"]),
        ("browser: new mileage to new price", rerun_seconds["product"][0], rerun_seconds["obvious"][0]),
        ("browser: new mileage to all five views", rerun_seconds["product"][1], rerun_seconds["obvious"][1]),
        ("browser: the same on an empty page", rerun_seconds["empty"][1], None),
        *((f"browser: open {title}", load_seconds, None) for title, load_seconds in seconds.items()),
    ]
    return rows, f"The most that a page sent was {max(sizes.values()) / 1000:.0f} kB ({max(sizes, key=sizes.get)})."
