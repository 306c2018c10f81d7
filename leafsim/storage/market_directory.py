"""One market's directory: a manifest, and the checksummed files of the version that it names."""

import json
import os
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import call_with_retry, write_atomic
from leafsim.markets.adverts.advert_file import AdvertFile, AdvertFileMetadata, MarketAdverts
from leafsim.markets.market_data import MarketData
from leafsim.markets.source_file import SourceFile, SourceMetadata
from leafsim.pricing.adverts.advert_model import AdvertModel
from leafsim.pricing.adverts.advert_set import AdvertSet
from leafsim.pricing.adverts.evidence import SellerAdverts
from leafsim.pricing.artifacts import FittedParameters, TrainingArtifacts
from leafsim.similarity import LeafIndex
from leafsim.storage.serialization import KEY_TABLES, Manifest, from_dict, from_json, from_row, to_json, to_row

MARKET_FORMAT = 3
MANIFEST_FILE = "manifest.json"
_PARAMETERS_FILE = "learned.json"
_ADVERT_MODEL_FILE, _ADVERT_TABLE_FILE, _ADVERT_LEAVES_FILE = (
    "advert_model.json",
    "adverts.parquet",
    "advert_leaves.npy",
)
_TABLE_NAMES = ("cars", "held_out", "effects")
_CHUNK_BYTES = 4_000_000
_CORRUPTION_ERRORS = (OSError, ValueError, KeyError, TypeError, AttributeError)  # from reading a corrupt file

type ManifestData = dict[str, Any]  # parsed manifest.json


@dataclass(frozen=True)
class MarketInfo(Manifest):
    """A market's manifest and location. `error_message` is set if the market cannot be opened."""

    directory: Path = Path()
    error_message: str = ""


def read_market_info(directory: Path, upgrade_manifest: Callable[[ManifestData], ManifestData]) -> MarketInfo:
    """Return the parsed manifest of `directory`. `upgrade_manifest` converts an older format's keys."""
    name = directory.name
    try:
        data = _read_manifest(directory)
        name = str(data["name"])
        if data["format"] <= MARKET_FORMAT:
            if not data["version"] or not data["files"]:
                raise ValueError("the manifest has no version or no files")
            return MarketInfo(**vars(from_dict(upgrade_manifest(data), Manifest)), directory=directory)
        message = f"“{name}” was saved by a newer LeafSim. Upgrade to open it."
    except _CORRUPTION_ERRORS:
        message = _format_corruption_message(name)
    return MarketInfo(name, saved_at=_get_modification_time(directory), directory=directory, error_message=message)


def verify_checksums(info: MarketInfo) -> MarketInfo:
    """Return `info`, with `error_message` set if any file is missing or fails its checksum."""
    if info.error_message:
        return info
    version_directory = info.directory / info.version
    try:
        if all(_compute_checksum(version_directory / name) == crc for name, crc in info.checksums.items()):
            return info
    except OSError:
        pass
    return replace(info, error_message=_format_corruption_message(info.name))


def read_market(info: MarketInfo, upgrade_parameters: Callable[[ManifestData], ManifestData] = dict) -> MarketData:
    """Return the market that `info` describes. Its checksums must have been verified.

    `upgrade_parameters` converts the parsed learned.json of an older format.
    """
    try:
        artifacts = _read_artifacts(info.directory / info.version, upgrade_parameters)
        return MarketData(
            info.name, info.version, info.basis, info.origin, read_sources(info), artifacts, _read_adverts(info)
        )
    except _CORRUPTION_ERRORS as error:
        raise build_corruption_error(info.name) from error


def read_sources(info: MarketInfo) -> list[SourceFile]:
    """Return the source files of the market that `info` describes."""
    directory = info.directory / info.version
    return [SourceFile(metadata, _get_source_path(directory, metadata).read_bytes()) for metadata in info.sources]


def write_market(market: MarketData, directory: Path, saved_at: str | None = None) -> None:
    """Write a new version. The manifest is replaced last and atomically, so a crash leaves the previous version."""
    version_directory = directory / market.version
    if version_directory.exists():  # a corrupt or partly written copy of the built-in market
        shutil.rmtree(version_directory)
    version_directory.mkdir(parents=True)
    try:
        _write_artifacts(market.artifacts, version_directory)
        for source in market.sources:
            _get_source_path(version_directory, source.metadata).write_bytes(source.parquet_bytes)
        _write_adverts(market.adverts, version_directory)
        for path in version_directory.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        manifest = Manifest(
            name=market.name,
            format=MARKET_FORMAT,
            version=market.version,
            saved_at=saved_at or datetime.now(UTC).isoformat(),
            basis=market.basis,
            origin=market.provenance,
            sources=tuple(source.metadata for source in market.sources),
            advert_files=tuple(file.metadata for file in market.adverts.files),
            checksums={path.name: _compute_checksum(path) for path in sorted(version_directory.iterdir())},
        )
        _write_manifest(directory, manifest)
    except Exception:
        shutil.rmtree(version_directory, ignore_errors=True)
        raise
    remove_other_versions(market.version, directory)


def remove_other_versions(version: str, directory: Path) -> None:
    """Remove every version directory except `version`."""
    for path in directory.iterdir():
        if path.is_dir() and path.name != version:
            shutil.rmtree(path, ignore_errors=True)  # Windows cannot delete open files; the next save retries


def write_market_name(directory: Path, name: str) -> None:
    """Change the name in the manifest, leaving its format and other keys as they are."""
    _write_manifest(directory, _read_manifest(directory) | {"name": name})


def build_corruption_error(name: str) -> LeafSimError:
    """Return the error for a market whose files cannot be read."""
    return LeafSimError(_format_corruption_message(name), code=ErrorCode.STORED_DATA_UNREADABLE)


def _format_corruption_message(name: str) -> str:
    return f"The saved market “{name}” is damaged. Restore it from a backup, or delete it and import its files again."


def _write_artifacts(artifacts: TrainingArtifacts, directory: Path) -> None:
    parts = to_row(artifacts)
    for name in _TABLE_NAMES:
        parts[name].to_parquet(directory / f"{name}.parquet", index=True)
    for name, array in to_row(artifacts.leaf_index).items():
        np.save(directory / f"{name}.npy", array)
    (directory / _PARAMETERS_FILE).write_text(to_json(artifacts.parameters), encoding="utf-8")


def _read_artifacts(directory: Path, upgrade: Callable[[ManifestData], ManifestData]) -> TrainingArtifacts:
    parameters = from_dict(upgrade(json.loads((directory / _PARAMETERS_FILE).read_bytes())), FittedParameters)
    # Arrow's pool retains twice a table's size unless the allocating thread releases it, so read on this thread.
    tables = {name: pd.read_parquet(directory / f"{name}.parquet", use_threads=False) for name in _TABLE_NAMES}
    pyarrow.default_memory_pool().release_unused()
    vehicles = tables["cars"]
    for column, labels in parameters.catalogue.categories.items():  # Parquet may reorder or drop unused categories
        vehicles[column] = vehicles[column].astype("category").cat.set_categories(labels)
    arrays = {
        name: np.asarray(np.load(directory / f"{name}.npy", mmap_mode="r")) for name in KEY_TABLES[LeafIndex].values()
    }
    return from_row({"learned": parameters, "index": from_row(arrays, LeafIndex), **tables}, TrainingArtifacts)


def _write_adverts(adverts: MarketAdverts, directory: Path) -> None:
    for file in adverts.files:
        _get_advert_file_path(directory, file.metadata).write_bytes(file.parquet_bytes)
    if adverts.fitted:
        adverts.fitted.adverts.table.to_parquet(directory / _ADVERT_TABLE_FILE, index=True)
        np.save(directory / _ADVERT_LEAVES_FILE, adverts.fitted.adverts.leaves)
        (directory / _ADVERT_MODEL_FILE).write_text(to_json(adverts.fitted.model), encoding="utf-8")


def _read_adverts(info: MarketInfo) -> MarketAdverts:
    directory = info.directory / info.version
    files = [
        AdvertFile(metadata, _get_advert_file_path(directory, metadata).read_bytes()) for metadata in info.advert_files
    ]
    if _ADVERT_MODEL_FILE not in info.checksums:
        return MarketAdverts(files)
    adverts = AdvertSet(
        pd.read_parquet(directory / _ADVERT_TABLE_FILE, use_threads=False), np.load(directory / _ADVERT_LEAVES_FILE)
    )
    model = from_json((directory / _ADVERT_MODEL_FILE).read_bytes(), AdvertModel)
    return MarketAdverts(files, SellerAdverts(adverts, model))


def _get_advert_file_path(version_directory: Path, metadata: AdvertFileMetadata) -> Path:
    return version_directory / f"adverts-{metadata.number}.parquet"


def _get_source_path(version_directory: Path, metadata: SourceMetadata) -> Path:
    return version_directory / f"source-{metadata.number}.parquet"


def _read_manifest(directory: Path) -> ManifestData:
    path = directory / MANIFEST_FILE
    try:
        return json.loads(path.read_bytes())
    except PermissionError:  # transient on Windows while the file is being replaced
        if not os.access(path, os.R_OK):
            raise
        return json.loads(call_with_retry(path.read_bytes))


def _write_manifest(directory: Path, manifest: Manifest | ManifestData) -> None:
    write_atomic(directory / MANIFEST_FILE, to_json(manifest, indent=1).encode())


def _get_modification_time(directory: Path) -> str:
    """Return the ISO time of the newest version directory, used to sort a market whose manifest is unreadable."""
    try:
        paths = [path for path in directory.iterdir() if path.is_dir()] or [directory]
        return datetime.fromtimestamp(max(path.stat().st_mtime for path in paths), UTC).isoformat()
    except OSError:
        return datetime.now(UTC).isoformat()


def _compute_checksum(path: Path) -> int:
    checksum = 0
    with call_with_retry(lambda: path.open("rb")) as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
