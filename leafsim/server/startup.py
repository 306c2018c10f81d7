"""Process setup before the first request: settings validation, the bind address and resource limits."""

import ctypes
import gc
import os
import platform
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pyarrow

from leafsim.filesystem import APP_ROOT
from leafsim.server import settings, streamlit_compat
from leafsim.server.http_utils import build_app_path
from leafsim.server.settings import ServerMode, SettingsError

_APP_CONFIG_PATH = APP_ROOT / ".streamlit" / "config.toml"
_ALL_INTERFACES = "0.0.0.0"  # Streamlit's default, which hosting platforms that set no address rely on
_OPEN_FILE_LIMIT = 4096  # a browser opens up to seven connections, and the default soft limit on macOS is 256
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MMAP_THRESHOLD_BYTES = 4 * 2**20  # NumPy requests huge pages from this size, so new mappings are cheap
_TRIM_THRESHOLD_BYTES = 16 * 2**20  # covers one script run on a typical market


def prepare_startup() -> None:
    """Raise SystemExit if the settings are invalid. In demo mode, restart on the hosting platform's bind address."""
    try:
        mode = settings.load_settings().mode
    except SettingsError as error:
        raise SystemExit(f"Not starting. {error}") from None
    if mode is ServerMode.DEMO and _is_bind_address_overridden():
        _replace_process(get_host_bind_address())


@asynccontextmanager
async def run_lifespan(app: object) -> AsyncIterator[None]:
    """Lock the mode and tune the process. This is the ASGI lifespan, entered once when the port is open."""
    settings.lock_server_mode()
    streamlit_compat.patch_session_event_loops()
    _raise_open_file_limit()
    _configure_allocator()
    _print_url_and_open_browser()
    gc.freeze()  # imported objects are never freed, so exclude them from garbage collection
    yield


def get_host_bind_address() -> str:
    """Return the address that Streamlit would bind to without the app's own config.toml."""
    address = _ALL_INTERFACES
    for file in streamlit_compat.list_config_files():
        if file.is_file() and not file.samefile(_APP_CONFIG_PATH):
            server = tomllib.loads(file.read_text(encoding="utf-8")).get("server", {})
            address = server.get("address") or address
    return address


def _is_bind_address_overridden() -> bool:
    """Return whether the app's config.toml, which outranks a hosting platform's, binds `streamlit run` to loopback."""
    is_streamlit_run = streamlit_compat.is_started_by_streamlit_run()
    is_set_by_app_config = streamlit_compat.get_option_source("server.address") == _APP_CONFIG_PATH
    is_loopback = settings.is_loopback(streamlit_compat.get_option("server.address"))
    # Windows has no exec that replaces the process.
    return is_streamlit_run and is_set_by_app_config and is_loopback and os.name == "posix"


def _replace_process(address: str) -> None:
    """Re-execute the server bound to `address`, because `streamlit run` binds its port before it loads app.py."""
    max_descriptor = max(int(file.name) for file in Path("/dev/fd").iterdir())
    os.closerange(sys.stderr.fileno() + 1, max_descriptor + 1)  # the new process must not inherit the socket
    arguments = [sys.executable, *sys.orig_argv[1:]]
    os.execve(sys.executable, arguments, os.environ | {"STREAMLIT_SERVER_ADDRESS": address})


def _raise_open_file_limit() -> None:
    if sys.platform == "win32":
        return
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    requested_limit = _OPEN_FILE_LIMIT if hard_limit == resource.RLIM_INFINITY else min(_OPEN_FILE_LIMIT, hard_limit)
    if 0 < soft_limit < requested_limit:
        with suppress(OSError, ValueError):  # a sandbox may forbid it; the limit is optional
            resource.setrlimit(resource.RLIMIT_NOFILE, (requested_limit, hard_limit))


def _configure_allocator() -> None:
    """Make glibc return large freed arrays to the OS. By default it retains them in a separate arena per thread."""
    if platform.libc_ver()[0] != "glibc":
        return
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
    set_option(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # Arrow's default allocator retains its own pool


def _print_url_and_open_browser() -> None:
    address = streamlit_compat.get_option("server.address") or _ALL_INTERFACES
    host = f"[{address}]" if ":" in address else address
    url = f"http://{host}:{streamlit_compat.get_option('server.port')}{build_app_path('')}"
    print(f"The dashboard is at {url}. Press Ctrl+C to stop it.", flush=True)
    if settings.get_server_mode() is ServerMode.LOCAL and not streamlit_compat.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
