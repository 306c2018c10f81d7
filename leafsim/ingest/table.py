"""Detect the header row of a `CellGrid` and build a `RawTable`.

Rows are converted to Arrow arrays in batches, so a large file is never fully materialized as Python strings.
"""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from itertools import chain, islice, zip_longest
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from leafsim.ingest.formats.grid import MAX_ROW_WIDTH, CellGrid, Row
from leafsim.ingest.limits import ImportLimits
from leafsim.ingest.mapping import column_scores
from leafsim.ingest.mapping.header_scores import detect_header_fields
from leafsim.vehicles.text import normalize_key

_MIN_CELLS_PER_CATEGORY = 4  # minimum cells per distinct value for categorical storage

_HEADER_SEARCH_ROWS = 30
_MAX_TITLE_WIDTH_FRACTION = 0.6  # a row at or below this fraction of the median width is a title
_BATCH_SIZE_CELLS = 200_000  # bounds the memory held as Python strings
_NUMERIC_CELL_PATTERN = re.compile(r"\W*\d[\d\W]{0,40}")


@dataclass(frozen=True, eq=False)
class RawTable:
    """The unparsed cells of one file or worksheet. Instances compare and hash by identity."""

    name: str
    cells: pd.DataFrame  # string or categorical columns with unique headers, indexed by source row number
    raw_headers: list[str]  # verbatim, so possibly blank or duplicated; empty for a headerless file
    has_extra_cells: pd.Series  # rows wider than the header, whose values may be misaligned
    header_row: int = 0  # 1-based row number; 0 if there is no header row
    worksheet_name: str = ""
    typed_cells: pd.DataFrame | None = None  # an inventory workbook's cells with their original types, for export
    workbook_bytes: bytes | None = None  # the source xlsx, for export with appended columns
    worksheet_note: str = ""  # describes the worksheet selection, if there are several

    @cached_property
    def column_scores(self) -> list[column_scores.ColumnScore]:
        """Return the (column, field) scores in descending order."""
        return column_scores.score_columns(self.cells, has_header=bool(self.raw_headers))

    def find_column(self, header: str) -> str | None:
        """Return the column matching `header`, ignoring case and spacing, or None. "3" also matches "Column 3"."""
        if header in self.cells:
            return header
        keys = (normalize_key(header), normalize_key(f"Column {header}"))
        return next((name for name in self.cells if normalize_key(name) in keys), None)

    def match_rows(self, predicate: Callable[[str], object], prefilter_pattern: str) -> pd.Series:
        """Return a mask of rows in which `predicate` is true for any cell, after normalizing whitespace.

        `predicate` is called only for distinct cells that match `prefilter_pattern`, which Arrow evaluates in bulk.
        """
        is_match = pd.Series(False, self.cells.index)
        for _, column in self.cells.items():
            texts = column.drop_duplicates().astype("str")
            candidates = texts[texts.str.contains(prefilter_pattern, case=False)]
            is_match |= column.isin([text for text in candidates.tolist() if predicate(" ".join(text.split()))])
        return is_match

    def find_unit_column(self, header: str, *other_names: str) -> pd.Series | None:
        """Return the unit or currency column for `header`, such as `mileage.unit` for `mileage.value`, or None."""
        stem = re.sub("(?:value|amount)$", "", normalize_key(header))
        names = [stem + suffix for suffix in ("unit", "units", "currency", "currencycode")]
        unit_header = next(filter(None, map(self.find_column, [*names, *other_names])), None)
        return self.cells[unit_header] if unit_header else None


class _SourceRow(NamedTuple):
    number: int
    texts: Sequence[str]
    values: Row


def extract_table(name: str, grid: CellGrid, limits: ImportLimits, keep_types: bool) -> RawTable | None:
    """Return the table in `grid`, or None if it has no data rows. Raise `LeafSimError` if it exceeds `limits`.

    If `keep_types`, a workbook's original cell values are retained in `typed_cells`.
    """
    source_rows = _iter_nonblank_rows(grid)
    leading_rows = list(islice(source_rows, _HEADER_SEARCH_ROWS))
    if not leading_rows:
        return None
    start, has_header = (0, True) if grid.has_field_names else _find_table_start(leading_rows)
    header = leading_rows[start].texts if has_header else []
    body = (row for row in chain(leading_rows[start:], source_rows) if row.texts != header)  # skips repeated headers

    columns = ColumnBuffer(name, header, limits)
    row_numbers, extra_cell_flags = array("q"), array("b")
    typed_rows: list[Row] = []
    for batch in _iter_batches(body):
        columns.append_rows([row.texts for row in batch])
        row_numbers.extend(row.number for row in batch)
        extra_cell_flags.extend(_has_extra_cells(row, header) for row in batch)
        if keep_types and grid.has_typed_cells:
            typed_rows += [row.values for row in batch]
    if not row_numbers:
        return None

    index = pd.Index(np.asarray(row_numbers))
    cells = pd.DataFrame(columns.build_arrays(), index, copy=False)
    raw_headers = [_get_cell(header, column_index) for column_index in cells]
    unique_headers = _deduplicate_headers(raw_headers)
    typed_values = [[_get_cell(values, column_index) for column_index in cells.columns] for values in typed_rows]
    return RawTable(
        name=name,
        cells=cells.set_axis(unique_headers, axis=1),
        raw_headers=raw_headers if has_header else [],
        has_extra_cells=pd.Series(np.asarray(extra_cell_flags), index, dtype=bool),
        header_row=leading_rows[start].number if has_header else 0,
        worksheet_name=grid.worksheet_name,
        typed_cells=pd.DataFrame(typed_values, index, unique_headers, dtype=object) if typed_values else None,
    )


class ColumnBuffer:
    """Arrow chunks by column index. Columns with no header and no values are not allocated."""

    def __init__(self, name: str, header: Sequence[str], limits: ImportLimits) -> None:
        self.table_name = name
        self.limits = limits
        self.row_count = 0
        self.chunks: dict[int, list[pa.Array]] = {index: [] for index, text in enumerate(header) if text.strip()}

    def append_rows(self, rows: list[Sequence[str]]) -> None:
        """Append `rows`, padding short ones with "". Raise `LeafSimError` if a limit is exceeded."""
        columns = list(zip_longest(*rows, fillvalue=""))
        new_indices = [
            index for index, texts in enumerate(columns) if index not in self.chunks and "".join(texts).strip()
        ]
        width, height = len(self.chunks) + len(new_indices), self.row_count + len(rows)
        self.limits.check_limit("columns", width, self.table_name)
        self.limits.check_limit("rows", height, self.table_name)
        self.limits.check_limit("cells", width * height, self.table_name)

        self.chunks |= {index: [_encode_chunk([""] * self.row_count)] for index in new_indices}
        for index, chunks in self.chunks.items():
            chunks.append(_encode_chunk(columns[index] if index < len(columns) else [""] * len(rows)))
        self.row_count = height

    def build_arrays(self) -> dict[int, pd.api.extensions.ExtensionArray]:
        """Return one array per column index, and empty the buffer."""
        arrays = {index: _concat_chunks(self.chunks.pop(index)) for index in sorted(self.chunks)}
        pa.default_memory_pool().release_unused()
        return arrays


def _encode_chunk(texts: Sequence[str]) -> pa.Array:
    return pa.array(texts, pa.large_string()).dictionary_encode()


def _concat_chunks(chunks: list[pa.Array]) -> pd.api.extensions.ExtensionArray:
    combined = pa.chunked_array(chunks).combine_chunks()
    if len(combined.dictionary) * _MIN_CELLS_PER_CATEGORY > len(combined):
        return pd.array(combined.dictionary_decode(), "str")
    return pd.Categorical.from_codes(combined.indices.to_numpy(), pd.Index(pd.array(combined.dictionary, "str")))


def _iter_nonblank_rows(grid: CellGrid) -> Iterator[_SourceRow]:
    for row_number, values in enumerate(grid.rows, 0 if grid.has_field_names else 1):
        if not any(values):
            continue
        texts = list(map(_format_cell, values)) if grid.has_typed_cells else values
        if "".join(texts).strip():
            yield _SourceRow(row_number, texts, values)


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date) else str(value)


def _find_table_start(leading_rows: list[_SourceRow]) -> tuple[int, bool]:
    """Return the index in `leading_rows` of the table's first row, and whether that row is a header."""
    nonblank_cells = [[text for text in row.texts[:MAX_ROW_WIDTH] if text.strip()] for row in leading_rows]
    field_counts = [len(detect_header_fields(texts)) for texts in nonblank_cells]
    if max(field_counts) >= 2:
        return field_counts.index(max(field_counts)), True
    median_width = median(map(len, nonblank_cells))
    start_index = next(
        index for index, texts in enumerate(nonblank_cells) if len(texts) > median_width * _MAX_TITLE_WIDTH_FRACTION
    )
    return start_index, not any(map(_NUMERIC_CELL_PATTERN.fullmatch, nonblank_cells[start_index]))


def _iter_batches(source_rows: Iterable[_SourceRow]) -> Iterator[list[_SourceRow]]:
    batch: list[_SourceRow] = []
    width = 0
    for row in source_rows:
        width = max(width, len(row.texts))
        if batch and width * len(batch) > _BATCH_SIZE_CELLS:
            yield batch
            batch, width = [], len(row.texts)
        batch.append(row)
    if batch:
        yield batch


def _has_extra_cells(row: _SourceRow, header: Sequence[str]) -> bool:
    return 0 < len(header) < len(row.texts) and any(text.strip() for text in row.texts[len(header) :])


def _get_cell(row: Row, index: int) -> Any:
    return row[index] if index < len(row) else ""


def _deduplicate_headers(headers: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, header in enumerate(headers, 1):
        name = stem = " ".join(header.split()) or f"Column {position}"
        while seen[name]:
            seen[stem] += 1
            name = f"{stem} ({seen[stem]})"
        seen[name] += 1
        names.append(name)
    return names
