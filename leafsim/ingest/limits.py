"""Size limits for one import."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from leafsim.errors import ErrorCode, LeafSimError

MB = 1_000_000


@dataclass(frozen=True)
class ImportLimits:
    """Inclusive upper bounds on the size of one import."""

    bytes: int = 500 * MB
    unpacked_bytes: int = 500 * MB
    rows: int = 2_000_000
    columns: int = 300
    cells: int = 60_000_000
    files: int = 200

    def check_limit(self, limit_name: str, amount: int, file_name: str) -> None:
        """Raise `LeafSimError` naming `file_name` if `amount` exceeds the field `limit_name`."""
        limit = getattr(self, limit_name)
        if amount <= limit:
            return
        size_labels = {"bytes": f"{limit // MB} MB", "unpacked_bytes": f"{limit // MB} MB unpacked"}
        limit_label = size_labels.get(limit_name, f"{limit:,} {limit_name}")
        raise LeafSimError(
            f"{file_name} is over the limit of {limit_label}. Export fewer rows or columns, and try again.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


DEFAULT_LIMITS = ImportLimits()
DEMO_LIMITS = ImportLimits(bytes=2 * MB, unpacked_bytes=20 * MB, rows=5_000, cells=500_000, files=20)


@contextmanager
def translate_memory_error() -> Iterator[None]:
    """Convert `MemoryError`, which a file within the limits can still cause, to `LeafSimError`."""
    try:
        yield
    except MemoryError:
        raise LeafSimError(
            "This computer has too little free memory to read so much. "
            "Close other programs, or export fewer rows or columns, and try again.",
            code=ErrorCode.OUT_OF_MEMORY,
        ) from None
