"""The common output type and errors of the format readers."""

import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from leafsim.errors import ErrorCode, LeafSimError

Row = Sequence[Any]
MAX_ROW_WIDTH = 16_384  # Excel's column limit
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)  # raised for invalid archives


@dataclass(frozen=True)
class CellGrid:
    """The rows of a file or worksheet. `rows` may be a lazy, single-use iterator."""

    rows: Iterable[Row]
    worksheet_name: str = ""
    is_hidden: bool = False
    has_typed_cells: bool = False  # cells may be numbers and dates as well as strings
    has_field_names: bool = False  # the first row contains field names; records are numbered from 1


def build_corrupt_file_error(file_name: str) -> LeafSimError:
    """Return the FILE_CORRUPT error for a corrupt or encrypted file."""
    return LeafSimError(
        f"{file_name} is damaged or has a password. Save it again as xlsx or CSV.", code=ErrorCode.FILE_CORRUPT
    )
