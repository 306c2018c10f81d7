"""Load tests on loopback. Most sessions use Streamlit's WebSocket protocol directly, without a browser."""

import sys

import psutil
import pytest
import requests
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from tests.browser.page_actions import enter_value, locate_price
from tests.server_helpers import LEAFSIM_COMMAND, run_dashboard, run_server, write_secrets

MACOS_FILE_LIMIT = 256


def open_session(server):
    return connect(f"ws://127.0.0.1:{server.port}/_stcore/stream", max_size=None)


def is_price_rendered(websocket):
    websocket.send(BackMsg(rerun_script={"query_string": ""}).SerializeToString())
    element_types = set()
    while True:
        message = ForwardMsg.FromString(websocket.recv(timeout=120))
        if message.HasField("script_finished"):
            return "metric" in element_types and "exception" not in element_types
        element_types.add(message.delta.new_element.WhichOneof("type"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_server_releases_file_descriptors_after_many_sessions(data_directory, copy_guide_market):
    command = ["sh", "-c", f'ulimit -n {MACOS_FILE_LIMIT} && exec "$@"', "sh", *LEAFSIM_COMMAND, "--port", "{port}"]
    with run_server(command, copy_guide_market(data_directory)) as running_server:
        for number in range(1000):
            with open_session(running_server) as websocket:
                if number % 100 == 99:
                    assert is_price_rendered(websocket)
        assert psutil.Process(running_server.pid).num_fds() < MACOS_FILE_LIMIT / 4
        assert "Traceback" not in running_server.output()


def test_demo_session_limit_rejects_new_and_serves_existing(
    data_directory, copy_guide_market, tmp_path, open_page, browser
):
    write_secrets(tmp_path, "[access]\ndemo = true\ndemo_visits = 2")
    with (
        run_dashboard(copy_guide_market(data_directory), cwd=tmp_path) as running_server,
        browser.new_page() as rejected_page,
    ):
        admitted_page = open_page(running_server.url)
        with open_session(running_server):
            assert rejected_page.goto(running_server.url).status == 503
            expect(rejected_page.get_by_role("heading", name="The demo is full")).to_be_visible()
            with open_session(running_server) as third:
                assert ForwardMsg.FromString(third.recv(timeout=30)).HasField("auth_redirect")
            assert requests.get(running_server.url + "_stcore/health").ok
            before = locate_price(admitted_page).inner_text()
            enter_value(admitted_page, "Mileage", 91_000)
            expect(locate_price(admitted_page)).not_to_have_text(before)
        rejected_page.get_by_role("link", name="Try again").click()
        expect(locate_price(rejected_page)).to_be_visible()
