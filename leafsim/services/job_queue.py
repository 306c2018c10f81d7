"""The queue of background training jobs. One job runs at a time, so that the server stays responsive."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.markets.datasets import PublicDataset
from leafsim.markets.import_report import ImportReport
from leafsim.progress import ProgressCallback

MAX_QUEUED_JOBS = 50

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskResult:
    """The result of a task that created or changed a market."""

    market_name: str
    summary_lines: list[str]
    import_report: ImportReport | None = None  # set if the task imported files
    ignored_columns: dict[str, str] = field(default_factory=dict)  # header -> reason for excluding it from training
    is_new_market: bool = False


@dataclass(eq=False)
class Job:
    """A task with its progress and, when finished, its result or error message."""

    title: str  # such as "Training “My market”"
    task: Callable[[ProgressCallback], TaskResult] | None
    failure_hint: str = ""  # Markdown advice to display on failure
    dataset: PublicDataset | None = None  # the public dataset that it downloads, if any
    id: str = field(default_factory=lambda: uuid4().hex)
    progress_fraction: float = 0.0
    status_message: str = "Starting"
    result: TaskResult | None = None
    error_message: str = ""
    finished_event: threading.Event = field(default_factory=threading.Event)

    @property
    def is_running(self) -> bool:
        """Return whether the job is queued or executing."""
        return not self.finished_event.is_set()

    def run(self) -> None:
        """Run the task and set `result` or `error_message`. An exception from the task does not propagate."""
        assert self.task
        try:
            self.result = self.task(self._update_progress)
        except LeafSimError as error:
            self.error_message = str(error)
        except MemoryError:
            self.error_message = "This computer ran out of memory. Close other programs, or import fewer rows."
        except Exception:
            _logger.exception("%s failed", self.title)
            self.error_message = "Something went wrong, and nothing was changed. The server's log says what."
        finally:
            self.task = None  # releases the uploaded files that the closure references
            self.finished_event.set()

    def _update_progress(self, fraction: float, message: str) -> None:
        self.progress_fraction, self.status_message = max(fraction, self.progress_fraction), message


class JobQueue:
    """A FIFO queue with one worker thread, which exists only while the queue is non-empty."""

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()  # the job at index 0 is executing
        self._lock = threading.Lock()

    def submit_job(self, job: Job) -> None:
        """Enqueue `job`. Raise LeafSimError if MAX_QUEUED_JOBS are already waiting."""
        with self._lock:
            if len(self._jobs) > MAX_QUEUED_JOBS:
                raise LeafSimError(
                    "The server is busy training other markets. Try again in a few minutes.", code=ErrorCode.SERVER_BUSY
                )
            self._jobs.append(job)
            if len(self._jobs) == 1:
                # A daemon thread, so that Ctrl+C does not wait for it. Saving is atomic, so interruption is safe.
                threading.Thread(target=self._run_worker, args=[job], daemon=True).start()

    def count_jobs_ahead(self, job: Job) -> int:
        """Return the number of jobs before `job`, or 0 if it is not in the queue."""
        with self._lock:
            return self._jobs.index(job) if job in self._jobs else 0

    def _run_worker(self, job: Job) -> None:
        while True:
            job.run()
            with self._lock:
                self._jobs.popleft()
                if not self._jobs:
                    return
                job = self._jobs[0]


JOB_QUEUE = JobQueue()
