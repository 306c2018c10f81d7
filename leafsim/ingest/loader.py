"""Load files and zip archives as tables, and select the worksheets that contain sales or inventory.

The format is detected from the content, because extensions such as .xls are unreliable.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import row_status
from leafsim.ingest.formats import delimited, excel, markup, structured
from leafsim.ingest.formats.grid import ZIP_ERRORS, CellGrid, build_corrupt_file_error
from leafsim.ingest.limits import DEFAULT_LIMITS, ImportLimits, translate_memory_error
from leafsim.ingest.mapping.header_scores import detect_header_fields
from leafsim.ingest.mapping.infer import infer_column_mapping
from leafsim.ingest.mapping.synonyms import ASKING_PRICE
from leafsim.ingest.table import RawTable, extract_table
from leafsim.vehicles.schema import PRICE, SALE_DATE
from leafsim.vehicles.text import normalize_key

SALES_PURPOSE, INVENTORY_PURPOSE = "sales", "stock"
_MIN_VEHICLE_TABLE_FIELDS = 3
_MIN_HEADER_OVERLAP = 0.75  # monthly worksheets may differ by a few columns

_WORKBOOK_EXTENSIONS = ("xlsx", "xlsm", "xls", "ods")
_TABLE_EXTENSIONS = ("csv", "tsv", *_WORKBOOK_EXTENSIONS, "parquet")
_FALLBACK_EXTENSIONS = (
    "txt",
    "json",
    "jsonl",
    "xml",
    "html",
    "htm",
)  # read from a zip only if it has no member with one of _TABLE_EXTENSIONS
SUPPORTED_EXTENSIONS = (*_TABLE_EXTENSIONS, *_FALLBACK_EXTENSIONS, "zip")

_ZIP_SIGNATURE, _XLS_SIGNATURE, _PARQUET_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_JSON_START_PATTERN = re.compile(r'\{\s*["}]|\[\s*[{\[\]]')
_HTML_PATTERN = re.compile(r"<(?:!doctype html|html|body)[\s>]|<tr[\s>]", re.IGNORECASE)


class UploadedFile(NamedTuple):
    """The name and content of an input file."""

    name: str
    content: bytes

    @classmethod
    def from_path(cls, path: str | Path) -> Self:
        """Read `path`. Raise `LeafSimError` if it is unreadable or exceeds `DEFAULT_LIMITS.bytes`."""
        path = Path(path)
        try:
            DEFAULT_LIMITS.check_limit("bytes", path.stat().st_size, path.name)
            with translate_memory_error():
                return cls(path.name, path.read_bytes())
        except OSError as error:
            raise LeafSimError(
                f"Cannot read {path}: {error.strerror}. Check the file's name and folder.",
                code=ErrorCode.FILE_UNREADABLE,
            ) from error

    @property
    def extension(self) -> str:
        """Return the lowercase extension, without the dot."""
        return _get_extension(self.name)


@translate_memory_error()
def read_tables(
    uploads: Iterable[UploadedFile],
    worksheet_name: str | None = None,
    limits: ImportLimits = DEFAULT_LIMITS,
    purpose: str = SALES_PURPOSE,
) -> list[RawTable]:
    """Return the vehicle tables in `uploads`. Raise `LeafSimError` if there are none or `limits` is exceeded.

    From a workbook, read `worksheet_name` if given, or else the worksheets that match `purpose` ("sales" or "stock").
    """
    uploads = list(uploads)
    limits.check_limit("bytes", sum(len(upload.content) for upload in uploads), "The upload")
    tables: list[RawTable] = []
    for file in _deduplicate_names(_expand_archives(uploads, limits)):
        tables += _read_file_tables(file, worksheet_name, limits, purpose)
        limits.check_limit("rows", sum(len(table.cells) for table in tables), "The upload")
        limits.check_limit("cells", sum(table.cells.size for table in tables), "The upload")
    if not tables:
        raise LeafSimError(
            f"No rows of cars were found in {uploads[0].name}. Choose a file with one car in each row.",
            code=ErrorCode.NO_ROWS,
        )
    return _deduplicate_table_names(tables)


def list_worksheet_names(file: UploadedFile, limits: ImportLimits = DEFAULT_LIMITS) -> list[str]:
    """Return the visible worksheet names, or [] if `file` is not a readable workbook. `read_tables` reports errors."""
    if file.extension not in _WORKBOOK_EXTENSIONS:
        return []
    try:
        with translate_memory_error():
            limits.check_limit("unpacked_bytes", _get_uncompressed_size(file), file.name)
            return [
                grid.worksheet_name for grid in _read_grids(file, limits) if grid.worksheet_name and not grid.is_hidden
            ]
    except LeafSimError:
        return []


def select_worksheets(file_name: str, grids: list[CellGrid], worksheet_name: str | None) -> list[CellGrid]:
    """Return the grid named `worksheet_name`, or all visible grids if it is None or the file has no worksheets."""
    worksheet_names = [grid.worksheet_name for grid in grids if grid.worksheet_name]
    if worksheet_name is None or not worksheet_names:
        return [grid for grid in grids if not grid.is_hidden]
    matching_grids = [grid for grid in grids if grid.worksheet_name.casefold() == worksheet_name.casefold()]
    if not matching_grids:
        raise LeafSimError(
            f"{file_name} has no sheet “{worksheet_name}”. It has: {', '.join(worksheet_names)}.",
            code=ErrorCode.WORKSHEET_NOT_FOUND,
        )
    return matching_grids


def select_vehicle_tables(tables: list[RawTable], purpose: str) -> list[RawTable]:
    """Return the table that best matches `purpose`, and any other candidates with similar headers."""
    if len(tables) < 2:
        return tables
    field_counts = {
        table: min(len(detect_header_fields(table.raw_headers)), _MIN_VEHICLE_TABLE_FIELDS) for table in tables
    }
    purposes = {
        table: _infer_table_purpose(table) for table in tables if field_counts[table] == max(field_counts.values())
    }
    matching_tables = [table for table in purposes if purposes[table] == purpose]
    unclassified_tables = [table for table in purposes if purposes[table] is None]
    # A worksheet of service records or specifications repeats the vehicles' columns, without their prices.
    candidates = (
        list(filter(_has_prices, matching_tables))
        or matching_tables
        or list(filter(_has_prices, unclassified_tables))
        or (list(filter(_has_prices, purposes)) if purpose == SALES_PURPOSE else [])
        or unclassified_tables
        or list(purposes)
    )
    best = max(candidates, key=lambda table: len(table.cells))
    return [table for table in candidates if table is best or _has_similar_headers(table, best)]


def describe_worksheet_selection(file_name: str, grids: list[CellGrid], selected_tables: list[RawTable]) -> str:
    """Return a note listing the selected and skipped worksheets, or "" if there are fewer than two."""
    if len(grids) < 2:
        return ""
    worksheet_names = [table.worksheet_name for table in selected_tables]
    skipped_labels = [
        f"“{grid.worksheet_name}” (hidden)" if grid.is_hidden else f"“{grid.worksheet_name}”"
        for grid in grids
        if grid.worksheet_name not in worksheet_names
    ]
    message = f"From {file_name}, read {', '.join(f'“{name}”' for name in worksheet_names)}"
    return f"{message}, and not {', '.join(skipped_labels)}." if skipped_labels else f"{message}."


def _deduplicate_table_names(tables: list[RawTable]) -> list[RawTable]:
    """Return `tables` with a number after each repeated name, because rows are assigned to source files by name."""
    tables_by_name: dict[str, RawTable] = {}
    for table in tables:
        name, copy_number = table.name, 1
        while name in tables_by_name:
            copy_number += 1
            name = f"{table.name} ({copy_number})"
        tables_by_name[name] = table if name == table.name else replace(table, name=name)
    return list(tables_by_name.values())


def _infer_table_purpose(table: RawTable) -> str | None:
    """Return SALES_PURPOSE, INVENTORY_PURPOSE or None, from the worksheet name or else the rows."""
    if row_status.is_sales_table_name(table.worksheet_name):
        return SALES_PURPOSE
    if row_status.is_inventory_table_name(table.worksheet_name):
        return INVENTORY_PURPOSE
    mapping = infer_column_mapping(table, {})
    if row_status.is_listing_table(mapping):
        return INVENTORY_PURPOSE
    if row_status.has_sales_evidence(mapping):
        return SALES_PURPOSE
    has_unused_sale_date_header = SALE_DATE not in mapping.columns and SALE_DATE in detect_header_fields(
        table.raw_headers
    )
    return INVENTORY_PURPOSE if has_unused_sale_date_header else None


def _has_prices(table: RawTable) -> bool:
    mapping = infer_column_mapping(table, {})
    return PRICE in mapping or ASKING_PRICE in mapping


def _has_similar_headers(table: RawTable, reference: RawTable) -> bool:
    header_keys, reference_keys = (
        set(map(normalize_key, table.raw_headers)),
        set(map(normalize_key, reference.raw_headers)),
    )
    return bool(reference_keys) and len(header_keys & reference_keys) >= _MIN_HEADER_OVERLAP * len(reference_keys)


def _read_file_tables(
    file: UploadedFile, worksheet_name: str | None, limits: ImportLimits, purpose: str
) -> list[RawTable]:
    grids = _read_grids(file, limits)
    candidates: list[RawTable] = []
    for grid in select_worksheets(file.name, grids, worksheet_name):
        name = f"{file.name} ({grid.worksheet_name})" if len(grids) > 1 else file.name
        if table := extract_table(name, grid, limits, keep_types=purpose == INVENTORY_PURPOSE):
            candidates.append(table)
        limits.check_limit("cells", sum(candidate.cells.size for candidate in candidates), file.name)
    tables = select_vehicle_tables(candidates, purpose)
    note = describe_worksheet_selection(file.name, grids, tables)
    workbook = file.content if file.extension == "xlsx" and file.content.startswith(_ZIP_SIGNATURE) else None
    return [replace(table, worksheet_note=note, workbook_bytes=workbook) for table in tables]


def _read_grids(file: UploadedFile, limits: ImportLimits) -> list[CellGrid]:
    name, content = file
    if content.startswith(_ZIP_SIGNATURE):
        return excel.read_zipped_workbook(name, content, limits)
    if content.startswith(_XLS_SIGNATURE):
        return excel.read_xls(name, content)
    if content.startswith(_PARQUET_SIGNATURE):
        return structured.read_parquet(name, content, limits)

    encoding = delimited.detect_encoding(name, content)
    prefix = delimited.open_text_stream(content, encoding).read(delimited.SNIFF_LENGTH).lstrip()
    if prefix.startswith("<") and _HTML_PATTERN.search(prefix.partition("<![CDATA[")[0]):
        return markup.read_html_tables(name, content.decode(encoding), limits)
    if prefix.startswith("<") and markup.EXCEL_XML_NAMESPACE in prefix:
        return markup.read_excel_xml(name, content, limits)
    if prefix.startswith("<"):
        return structured.read_xml(name, content, limits)
    if file.extension in ("json", "jsonl") or _JSON_START_PATTERN.match(prefix):
        return structured.read_json(name, content.decode(encoding), limits)
    if file.extension in _WORKBOOK_EXTENSIONS and not set(prefix) & set(delimited.DELIMITERS):
        raise build_corrupt_file_error(name)
    return delimited.read_delimited(name, content, encoding, limits)


def _expand_archives(uploads: list[UploadedFile], limits: ImportLimits) -> Iterator[UploadedFile]:
    """Yield `uploads` with each zip replaced by its members. Zipped workbooks also count towards `unpacked_bytes`."""
    uncompressed_size = 0
    for upload in uploads:
        uncompressed_size += _get_uncompressed_size(upload)
        limits.check_limit("unpacked_bytes", uncompressed_size, upload.name)
        if upload.extension != "zip":
            yield upload
            continue
        for file in _iter_zip_files(upload, limits):
            uncompressed_size += _get_uncompressed_size(file)
            limits.check_limit("unpacked_bytes", uncompressed_size, upload.name)
            yield file


def _deduplicate_names(files: Iterable[UploadedFile]) -> Iterator[UploadedFile]:
    """Yield `files`, numbering any repeated name, because reports identify a row by file name and row number."""
    used_names: set[str] = set()
    for file in files:
        path, name, number = PurePosixPath(file.name), file.name, 1
        while name in used_names:
            number += 1
            name = f"{path.stem} {number}{path.suffix}"
        used_names.add(name)
        yield file._replace(name=name)


def _iter_zip_files(upload: UploadedFile, limits: ImportLimits) -> Iterator[UploadedFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
            members = _list_zip_members(archive, _TABLE_EXTENSIONS) or _list_zip_members(archive, _FALLBACK_EXTENSIONS)
            limits.check_limit("files", len(members), upload.name)
            for member in members:
                with archive.open(member) as stream:
                    yield UploadedFile(PurePosixPath(member.filename).name, stream.read(member.file_size))
    except ZIP_ERRORS as error:
        raise LeafSimError(
            f"{upload.name} is damaged or has a password. Unzip it and choose the files.", code=ErrorCode.FILE_CORRUPT
        ) from error


def _list_zip_members(archive: zipfile.ZipFile, extensions: tuple[str, ...]) -> list[zipfile.ZipInfo]:
    """Return the members with one of `extensions`, excluding macOS metadata and Office lock files."""
    return [
        member
        for member in archive.infolist()
        if _get_extension(member.filename) in extensions
        and not PurePosixPath(member.filename).name.startswith((".", "~"))
    ]


def _get_extension(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _get_uncompressed_size(file: UploadedFile) -> int:
    """Return the total uncompressed size in bytes, or 0 if `file` is not a valid zip."""
    try:
        with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
            return sum(member.file_size for member in archive.infolist())
    except ZIP_ERRORS:
        return 0
