"""Background look-up of a list of vehicles."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date

from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.mot.records import MotRecord

_VEHICLE_ERRORS = {MotErrorCode.NOT_FOUND, MotErrorCode.INVALID_IDENTIFIER}
_TRANSIENT_ERRORS = {MotErrorCode.RATE_LIMITED, MotErrorCode.TIMEOUT, MotErrorCode.SERVICE_ERROR}


@dataclass(frozen=True)
class BulkProgress:
    """A snapshot. `results` is keyed by the identifiers as given; `stop_reason` is the error that ended the job."""

    total_count: int
    results: dict[str, MotRecord | MotErrorCode]
    is_running: bool
    stop_reason: MotErrorCode | None


class BulkLookup:
    """Starts on construction. Retries a transient error twice; stops on any error not specific to one vehicle."""

    def __init__(self, look_up: Callable[[str], MotRecord], identifiers: Iterable[str], backoff: float = 1) -> None:
        self.start_date = date.today()
        self._look_up = look_up
        self._identifiers = list(dict.fromkeys(identifiers))
        self._backoff = backoff
        self._results: dict[str, MotRecord | MotErrorCode] = {}
        self._stop_reason: MotErrorCode | None = None
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run_job, daemon=True)
        self._thread.start()

    def get_progress(self) -> BulkProgress:
        is_running = self._thread.is_alive()
        return BulkProgress(len(self._identifiers), self._results.copy(), is_running, self._stop_reason)

    def cancel_job(self) -> None:
        self._cancelled.set()

    def _run_job(self) -> None:
        for identifier in self._identifiers:
            for attempt in range(3):
                if self._cancelled.wait(self._backoff * attempt):
                    return
                try:
                    self._results[identifier] = self._look_up(identifier)
                    break
                except MotError as error:
                    if error.reason in _VEHICLE_ERRORS:
                        self._results[identifier] = error.reason
                        break
                    if error.reason not in _TRANSIENT_ERRORS or attempt == 2:
                        self._stop_reason = error.reason
                        return
