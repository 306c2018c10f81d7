"""The progress callback of long-running tasks."""

from collections.abc import Callable

# Called with the completed fraction, from 0 to 1, and a description of the current stage.
type ProgressCallback = Callable[[float, str], object]


def ignore_progress(fraction: float, message: str) -> None:
    """Discard a progress report."""
