"""A load test of 20 sessions on loopback. They use Streamlit's protocol directly, so no browser competes for CPU."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import websockets
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from leafsim.ingest import UploadedFile
from tests.browser.page_actions import upload_file
from tests.server_helpers import launch_chromium, run_dashboard

SESSION_COUNT, REQUEST_INTERVAL_SECONDS, DURATION_SECONDS = 20, 5, 120
MODELS = [("Ford", "Fiesta"), ("BMW", "M4"), ("Audi", "A3"), ("Volkswagen", "Golf"), ("Toyota", "Yaris")]


async def _request_valuation(socket, make, model, mileage):
    """Request a valuation and return whether the response is a complete page for this session's vehicle."""
    request = BackMsg()
    request.rerun_script.query_string = f"market=uk&make={make}&model={model}&year=2017&mileage={mileage}"
    request.rerun_script.is_history_navigation = True  # required to change a session's query parameters
    await socket.send(request.SerializeToString())
    elements = []
    while (message := ForwardMsg.FromString(await socket.recv())).WhichOneof("type") != "script_finished":
        elements.append(message.delta.new_element)
    kinds = {element.WhichOneof("type") for element in elements}
    mileages = [element.markdown.body.replace("\\", "") for element in elements if "miles ·" in element.markdown.body]
    is_complete = {"metric", "dataframe", "vega_lite_chart"} <= kinds and not {"exception", "alert"} & kinds
    return is_complete and len(mileages) == 1 and mileages[0].startswith(f"{mileage:,} miles")


async def _simulate_session(port, session_index, seconds, responses):
    rng = random.Random(session_index)
    async with websockets.connect(f"ws://127.0.0.1:{port}/_stcore/stream", max_size=None) as socket:
        await asyncio.sleep(rng.uniform(0, REQUEST_INTERVAL_SECONDS) * bool(session_index))
        for _ in range(seconds // REQUEST_INTERVAL_SECONDS):
            start_time = time.perf_counter()
            is_valid = await _request_valuation(
                socket, *rng.choice(MODELS), rng.randrange(5, 90) * 1000 + session_index
            )
            responses.append((time.perf_counter() - start_time, is_valid))
            await asyncio.sleep(max(REQUEST_INTERVAL_SECONDS - responses[-1][0], 0))


def _run_concurrent_sessions(port, session_count, seconds):
    """Return the 95th percentile of latency in seconds, and the count of invalid responses."""

    async def run_sessions():
        await asyncio.gather(
            *(_simulate_session(port, session_index, seconds, responses) for session_index in range(session_count))
        )

    responses = []
    asyncio.run(run_sessions())
    return np.quantile([latency for latency, _ in responses], 0.95), sum(not is_valid for _, is_valid in responses)


def run_load_benchmark(data_directory, archive):
    """Return rows of (label, seconds, baseline seconds), and a note."""
    with run_dashboard(data_directory) as server:
        process = psutil.Process(server.pid)
        _run_concurrent_sessions(server.port, 1, REQUEST_INTERVAL_SECONDS)
        memory_mb, results = [], []
        for _ in range(2):
            results.append(_run_concurrent_sessions(server.port, SESSION_COUNT, DURATION_SECONDS // 2))
            memory_mb.append(process.memory_info().rss / 1e6)
        with launch_chromium() as browser, ThreadPoolExecutor(1) as executor:
            page = browser.new_page()
            page.goto(server.url + "sales")
            upload_file(page, UploadedFile.from_path(archive))
            page.get_by_role("button", name="Import these cars").click(timeout=120_000)
            results.append(executor.submit(_run_concurrent_sessions, server.port, SESSION_COUNT, 30).result())
    rows = [
        ("20 visitors: 95% answered within", max(results[0][0], results[1][0]), None),
        ("20 visitors: the same while one more learns the UK listings", results[2][0], None),
    ]
    invalid_count = sum(count for _, count in results)
    memory_text = f"{memory_mb[0]:.0f} MB after one minute, {memory_mb[1]:.0f} MB after two"
    return rows, f"Visitors: {invalid_count} faulty answers; {memory_text}."
