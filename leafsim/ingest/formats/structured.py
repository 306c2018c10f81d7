"""Read JSON, XML and Parquet records. Nested fields are flattened to dotted names, as in a Facebook CSV feed."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from math import isnan
from typing import Any
from xml.parsers.expat import ExpatError

import pyarrow as pa
import pyarrow.parquet as pq
import xmltodict

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest.formats.grid import CellGrid, Row
from leafsim.ingest.limits import ImportLimits
from leafsim.ingest.mapping.header_scores import detect_header_fields
from leafsim.ingest.mapping.synonyms import ASKING_PRICE, KEY_FIELDS
from leafsim.vehicles.numbers import parse_amount
from leafsim.vehicles.schema import MAKE

type Record = dict[str, Any]
_MAX_NESTING_DEPTH = 20  # typical feeds have a depth of 5 or 6
_RECORD_SAMPLE_SIZE = 20
_MAX_NUMBER_FORMS = 3
_BATCH_SIZE_CELLS = 100_000


def read_json(file_name: str, text: str, limits: ImportLimits) -> list[CellGrid]:
    """Read JSON or JSON Lines, preserving numbers as strings."""
    limits.check_limit("cells", text.count("{") + text.count("[") + text.count('":'), file_name)
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: "", strict=False).decode
    try:
        try:
            document = decode(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            document = [decode(line) for line in text.split("\n") if line.strip()]
    except json.JSONDecodeError as error:
        raise LeafSimError(
            f"{file_name} is not valid JSON ({error}). Export it again.", code=ErrorCode.FILE_CORRUPT
        ) from error
    except RecursionError as error:
        raise _build_nesting_error(file_name) from error
    return _build_grids(file_name, document, limits)


def read_xml(file_name: str, content: bytes, limits: ImportLimits) -> list[CellGrid]:
    """Return a grid of the vehicle records. Raise `LeafSimError` if the XML is malformed or exceeds `limits`."""

    def strip_namespace_prefix(_path: Any, field: str, value: Any) -> tuple[str, Any]:
        return field.rpartition(":")[2], value  # Google feeds use g:price, g:mileage, etc.

    limits.check_limit("cells", content.count(b"</") + content.count(b"/>"), file_name)
    try:
        document = xmltodict.parse(
            content.lstrip(), attr_prefix="", cdata_key="value", postprocessor=strip_namespace_prefix
        )
    except (ExpatError, ValueError, LookupError) as error:
        raise LeafSimError(
            f"{file_name} is not valid XML ({error}). Export it again.", code=ErrorCode.FILE_CORRUPT
        ) from error
    return _build_grids(file_name, document, limits)


def _build_nesting_error(file_name: str) -> LeafSimError:
    return LeafSimError(
        f"{file_name} is over the limit of {_MAX_NESTING_DEPTH} levels of nesting. Export it as CSV.",
        code=ErrorCode.LIMIT_EXCEEDED,
    )


def _build_grids(file_name: str, document: Any, limits: ImportLimits) -> list[CellGrid]:
    records_by_path = _group_records_by_path(file_name, document)
    if not records_by_path:
        return []
    records = records_by_path[max(records_by_path, key=lambda path: _score_record_group(path, records_by_path[path]))]
    limits.check_limit("rows", len(records), file_name)
    flat_records = [dict(_flatten_record(record)) for record in records]
    header = list(dict.fromkeys(field for record in flat_records for field in record))
    limits.check_limit("columns", len(header), file_name)

    def iter_rows() -> Iterator[Row]:
        yield header
        for record in flat_records:
            yield [record.get(field, "") for field in header]

    return [CellGrid(iter_rows(), has_field_names=True)]


def _group_records_by_path(file_name: str, document: Any) -> dict[tuple[str, ...], list[Record]]:
    """Return every object in `document`, grouped by key path."""
    records_by_path: dict[tuple[str, ...], list[Record]] = defaultdict(list)

    def collect_records(value: Any, path: tuple[str, ...], depth: int) -> None:
        if depth > _MAX_NESTING_DEPTH:
            raise _build_nesting_error(file_name)
        if isinstance(value, list):
            for item in value:
                collect_records(item, path, depth + 1)
        elif isinstance(value, dict):
            records_by_path[path].append(value)
            for field, child in value.items():
                collect_records(child, (*path, field), depth + 1)

    collect_records(document, (), 0)
    return records_by_path


def _score_record_group(path: tuple[str, ...], records: list[Record]) -> tuple[int, int, int]:
    """Return the sort key (vehicle field count, record count, signed depth); the maximum is the vehicle list.

    On a tie, a single outer record is an envelope, so the inner one ranks higher. Multiple outer records rank higher
    than their children, because they add fields.
    """
    fields = {field for record in records[:_RECORD_SAMPLE_SIZE] for field in _iter_field_names(record)}
    depth = len(path) if len(records) == 1 else -len(path)
    return len(detect_header_fields(fields) & {MAKE, ASKING_PRICE, *KEY_FIELDS}), len(records), depth


def _iter_field_names(record: Record) -> Iterator[str]:
    """Yield the keys of `record` recursively, without descending into lists of records."""
    for field, value in record.items():
        yield field
        child = _convert_name_value_pairs(value)
        if isinstance(child, dict):
            yield from _iter_field_names(child)


def _convert_name_value_pairs(value: Any) -> Any:
    """Convert a list of pairs such as <field name="make">Ford</field> to a dict. Return other values unchanged."""
    if isinstance(value, list) and value and all(isinstance(item, dict) and "name" in item for item in value):
        are_pairs = all(item.keys() <= {"name", "value"} for item in value)
        return {str(item["name"]): item.get("value") for item in value} if are_pairs else value
    return value


def _flatten_record(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield (dotted path, text) pairs. For a list of records, such as images, only the first is used."""
    value = _convert_name_value_pairs(value)
    if isinstance(value, dict):
        for field, child in value.items():
            yield from _flatten_record(child, f"{path}.{field}" if path else field)
    elif not isinstance(value, list):
        yield path, "" if value is None else str(value)
    elif value and isinstance(value[0], dict):
        yield from _flatten_record(value[0], path)
    else:
        yield path, _join_scalars(value)


def _join_scalars(values: list[Any]) -> str:
    """Return `values` as one text. Of several forms of one number, such as [52463, "52 463 km"], use the longest."""
    texts = [str(value) for value in values if value not in (None, "")]
    amounts = set(map(parse_amount, texts)) if len(texts) <= _MAX_NUMBER_FORMS else set()
    return max(texts, key=len) if len(amounts) == 1 and not isnan(*amounts) else ", ".join(texts)


def read_parquet(file_name: str, content: bytes, limits: ImportLimits) -> list[CellGrid]:
    """Return one lazy grid. Iteration raises `LeafSimError` if the file is corrupt or exceeds `limits`."""
    return [CellGrid(_iter_parquet_rows(file_name, content, limits), has_field_names=True)]


def _iter_parquet_rows(file_name: str, content: bytes, limits: ImportLimits) -> Iterator[Row]:
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        metadata = file.metadata
        limits.check_limit("rows", metadata.num_rows, file_name)
        limits.check_limit("columns", metadata.num_columns, file_name)
        limits.check_limit("cells", metadata.num_rows * metadata.num_columns, file_name)
        uncompressed_size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.check_limit("unpacked_bytes", uncompressed_size, file_name)
        yield _flatten_to_scalar_columns(file.schema_arrow.empty_table()).column_names
        decoded_size = 0  # dictionary encoding makes the stored size an underestimate
        for batch in file.iter_batches(_BATCH_SIZE_CELLS // max(metadata.num_columns, 1)):
            texts = [
                column.cast(pa.string()).fill_null("") for column in _flatten_to_scalar_columns(pa.table(batch)).columns
            ]
            decoded_size += sum(column.nbytes - 4 * len(column) for column in texts)  # excludes the 4-byte offsets
            limits.check_limit("unpacked_bytes", decoded_size, file_name)
            yield from zip(*(column.to_pylist() for column in texts), strict=True)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise LeafSimError(
            f"{file_name} is a damaged Parquet file. Export it again.", code=ErrorCode.FILE_CORRUPT
        ) from error


def _flatten_to_scalar_columns(table: pa.Table) -> pa.Table:
    """Return `table` with structs flattened, and other nested and binary columns dropped."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    indexed_types = enumerate(table.schema.types)
    return table.select(
        [
            index
            for index, data_type in indexed_types
            if not (pa.types.is_nested(data_type) or pa.types.is_binary(data_type))
        ]
    )
