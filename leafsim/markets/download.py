"""An HTTP download with limits on its size and duration. Only a user's request starts one."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

import requests
import urllib3

from leafsim.errors import ErrorCode, LeafSimError

_CHUNK_SIZE_BYTES = 65_536


class DownloadLimits(NamedTuple):
    """The limits of one download."""

    max_bytes: int  # after decompression
    read_timeout_seconds: float  # to connect, and between two reads
    total_timeout_seconds: float


def download_bytes(
    url: str, host_name: str, limits: DownloadLimits, on_progress: Callable[[int], None] = lambda byte_count: None
) -> bytes:
    """Return the body of `url`. Raise `LeafSimError`, naming `host_name`, if the request fails or exceeds `limits`."""
    content = bytearray()
    deadline = time.monotonic() + limits.total_timeout_seconds
    try:
        with requests.get(url, stream=True, timeout=limits.read_timeout_seconds) as response:
            _check_status(response.status_code, host_name)
            # `read1` returns after one socket read, so a slow response cannot postpone the check of the deadline.
            while chunk := response.raw.read1(_CHUNK_SIZE_BYTES, decode_content=True):
                content += chunk
                if len(content) > limits.max_bytes or time.monotonic() > deadline:
                    raise LeafSimError(
                        f"The download from {host_name} was far larger or slower than it should be.",
                        code=ErrorCode.LIMIT_EXCEEDED,
                    )
                on_progress(len(content))
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise LeafSimError(
            f"{host_name} could not be reached, or stopped answering. Check the internet connection.",
            code=ErrorCode.DOWNLOAD_FAILED,
        ) from error
    return bytes(content)


def _check_status(status_code: int, host_name: str) -> None:
    if status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise LeafSimError(f"{host_name} denied access (HTTP {status_code}).", code=ErrorCode.DOWNLOAD_NEEDS_SIGN_IN)
    if status_code >= HTTPStatus.BAD_REQUEST:
        raise LeafSimError(f"{host_name} refused the download (HTTP {status_code}).", code=ErrorCode.DOWNLOAD_REFUSED)
