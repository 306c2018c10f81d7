"""Eviction of idle WebSocket sessions in demo mode."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from leafsim.server import ServerMode, connections, settings


@pytest.mark.parametrize(("max_sessions", "expected_redirects"), [(1, ["/visit-ended"]), (2, [])])
def test_websocket_session_evicts_idle_tab_only_when_demo_is_full(monkeypatch, max_sessions, expected_redirects):
    monkeypatch.setattr(
        settings, "load_settings", lambda: settings.ServerSettings(ServerMode.DEMO, max_demo_sessions=max_sessions)
    )
    monkeypatch.setattr(connections, "_IDLE_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(connections, "_ACCESS_CHECK_INTERVAL_SECONDS", 0.01)
    redirects = []

    async def receive_after_idling():
        await asyncio.sleep(0.3)
        return {"type": "websocket.disconnect"}

    async def send(message):
        redirects.append(ForwardMsg.FromString(message["bytes"]).auth_redirect.url)

    async def run_app(scope, receive, send):
        await receive()

    session = connections.WebSocketSession({"type": "websocket", "headers": []}, receive_after_idling, send)
    with ThreadPoolExecutor(1) as executor:  # Playwright may be running an event loop in the main thread
        executor.submit(asyncio.run, session.serve_app(run_app)).result()
    assert redirects == expected_redirects
    assert not connections.is_demo_full()
