"""Read delimited text, such as CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from charset_normalizer import from_bytes

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.formats.grid import CellGrid, Row
from leafsim.ingest.limits import DEFAULT_LIMITS, MB, ImportLimits
from leafsim.ingest.mapping.header_scores import detect_header_fields

DELIMITERS = "\t;,|"
SNIFF_LENGTH = 60_000  # characters read to detect the format and delimiter
_MAX_CELL_LENGTH = 10 * MB
_MAX_NUL_FRACTION = 0.001  # legacy text exports contain a few NUL bytes; binary files contain many
_ROW_SAMPLE_SIZE = 200
_HEADER_SEARCH_ROWS = 5
_MAX_TITLE_LINES = 100  # non-data lines allowed above the row limit
_ASCII_RUN_PATTERN = re.compile(rb"[\x01-\x7f]{16,}")  # identical in UTF-8 and cp1252

csv.field_size_limit(_MAX_CELL_LENGTH)


def detect_encoding(file_name: str, content: bytes) -> str:
    """Return the encoding of `content` (UTF-8, UTF-16 or cp1252). Raise `LeafSimError` if it is not text."""
    condensed = _ASCII_RUN_PATTERN.sub(b" plain ", content)  # avoids decoding a copy of the whole file
    matches = from_bytes(condensed, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    best_match = min(
        matches, key=lambda match: match.encoding == "cp1252", default=None
    )  # best() misdecodes a single €
    if (
        best_match is None
        or str(best_match).count("\0") > _MAX_NUL_FRACTION * len(content)
        or content.startswith(b"%PDF")
    ):
        raise LeafSimError(
            f"{file_name} is not a table that can be read. Save it as CSV (UTF-8) or xlsx.",
            code=ErrorCode.UNSUPPORTED_FORMAT,
        )
    return "utf_8_sig" if best_match.encoding == "utf_8" else best_match.encoding


def open_text_stream(content: bytes, encoding: str) -> io.TextIOWrapper:
    """Return a decoding stream over `content`, without newline translation."""
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def read_delimited(file_name: str, content: bytes, encoding: str, limits: ImportLimits) -> list[CellGrid]:
    """Return one lazy grid of the rows in `content`, detecting the delimiter."""
    delimiter = _detect_delimiter(open_text_stream(content, encoding).read(SNIFF_LENGTH))
    # These approximate counts reject oversized files early. Exact counts are checked during parsing.
    line_count = max(content.count(b"\n"), content.count(b"\r"))
    if line_count > DEFAULT_LIMITS.rows + _MAX_TITLE_LINES:
        limits.check_limit("rows", line_count, file_name)
    if (delimiter_count := content.count(delimiter.encode())) > DEFAULT_LIMITS.cells:
        limits.check_limit("cells", delimiter_count, file_name)
    return [CellGrid(_iter_rows(file_name, open_text_stream(content, encoding), delimiter))]


def _detect_delimiter(prefix: str) -> str:
    """Return the delimiter that yields the most header fields, or else the most rows of equal width.

    csv.Sniffer fails on title rows, decimal commas and free text.
    """

    def score_delimiter(delimiter: str) -> tuple[int, int, int]:
        reader = csv.reader(io.StringIO(prefix, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [row for row in islice(reader, _ROW_SAMPLE_SIZE) if len(row) > 1]
        field_count = max(
            (len(detect_header_fields(row[: DEFAULT_LIMITS.columns])) for row in rows[:_HEADER_SEARCH_ROWS]), default=0
        )
        width, row_count = max(Counter(map(len, rows)).items(), key=lambda pair: (pair[1], pair[0]), default=(0, 0))
        return field_count if field_count > 1 else 0, row_count, width

    return max(DELIMITERS, key=score_delimiter)


def _iter_rows(file_name: str, stream: io.TextIOWrapper, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    row_number = lines_read = width = 0
    try:
        for row_number, row in enumerate(reader, 1):
            is_multiline = reader.line_num > lines_read + 1
            if is_multiline and _has_unclosed_quote(row, delimiter, width):
                raise LeafSimError(
                    f'{file_name} has a quotation mark (") left open near row {row_number}. Remove it and try again.',
                    code=ErrorCode.UNCLOSED_QUOTE,
                )
            lines_read = reader.line_num
            width = len(row) or width
            yield row
    except csv.Error as error:
        raise LeafSimError(
            f"{file_name} has a cell of over {_MAX_CELL_LENGTH:,} characters in row {row_number + 1}. "
            "Shorten it and try again.",
            code=ErrorCode.LIMIT_EXCEEDED,
        ) from error


def _has_unclosed_quote(row: Row, delimiter: str, width: int) -> bool:
    """Return whether a multiline cell contains whole rows. In free text, whitespace follows each delimiter."""
    delimiter_pattern = re.escape(delimiter) + (r"(?!\s)" if len(row) == width else "")
    min_delimiter_count = max(width - 1, 3)
    multiline_cells = [cell for cell in row if "\n" in cell or "\r" in cell]
    return any(len(re.findall(delimiter_pattern, cell)) >= min_delimiter_count for cell in multiline_cells)
