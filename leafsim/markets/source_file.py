"""Store one imported file's rows immutably, and concatenate the rows of several source files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from leafsim.guide import aliases
from leafsim.ingest import ImportOptions
from leafsim.ingest.sales import normalize_vehicles
from leafsim.ingest.validation import MIN_PRICE
from leafsim.vehicles import numbers
from leafsim.vehicles.record_linkage import normalize_identifier
from leafsim.vehicles.schema import (
    CANCELLED,
    ID_COLUMNS,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_DATE,
    SOURCE_FILE,
    WITHDRAWN,
    YEAR,
    select_extra_feature_columns,
)

# Columns that `SourceFile.rows` adds.
SOURCE_NUMBER = "source number"
PRICE_DATE = "priced on"  # the sale date, else the source's date; NaT if neither is known
# True for a withdrawn row that lists its vehicle as in stock. It is stored only if the file has such a row.
IS_UNSOLD = "is unsold"

IDS_PER_SOURCE = 10_000_000  # above the limit on a file's rows
_MIN_NUMERIC_FRACTION = 0.9  # of a column's cells


@dataclass(frozen=True)
class SourceMetadata:
    """Describe a source file without reading its rows."""

    number: int
    import_number: int  # shared by files that were imported, and are undone, together
    file_name: str
    import_date: str  # ISO date
    as_of: str | None  # ISO date of its prices: the latest, if its rows have their own
    row_count: int
    import_options: ImportOptions | None = None  # those that the next import inherits, if this one is the last
    token: str = ""  # random, unlike `number`, which is reused after an undo; "" if imported before market format 3


@dataclass(frozen=True)
class SourceFile:
    """Hold the parsed rows of one imported file. It can be added or removed, but never modified."""

    metadata: SourceMetadata
    parquet_bytes: bytes = field(repr=False)  # deserialized lazily, because pricing does not need the rows

    @classmethod
    def from_rows(cls, metadata: SourceMetadata, rows: pd.DataFrame) -> Self:
        """Return a source file with `rows` serialized as Parquet."""
        return cls(metadata, rows.drop(columns=SOURCE_FILE, errors="ignore").reset_index(drop=True).to_parquet())

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the rows, indexed by row id, with SOURCE_NUMBER and PRICE_DATE added."""
        rows = pd.read_parquet(io.BytesIO(self.parquet_bytes))
        rows.index = self.metadata.number * IDS_PER_SOURCE + np.arange(len(rows))
        rows[SOURCE_NUMBER] = self.metadata.number
        if SALE_DATE in rows and rows[SALE_DATE].notna().any():
            rows[PRICE_DATE] = rows[SALE_DATE].fillna(rows[SALE_DATE].median().normalize())
        else:
            rows[PRICE_DATE] = pd.Timestamp(self.metadata.as_of)
        return rows.astype({PRICE_DATE: "datetime64[ms]"})

    @cached_property
    def row_digests(self) -> pd.Series:
        """Return, by row id, a digest that identifies the row's vehicle and sale date in any file. It is stored."""
        rows = self.rows.reindex(columns=[*ID_COLUMNS, MODEL, YEAR, MILEAGE, SALE_DATE])
        texts = [rows[name].astype(object).map(normalize_identifier, "ignore") for name in (*ID_COLUMNS, MODEL)]
        texts += [rows[name].astype(float).map("{:.0f}".format) for name in (YEAR, MILEAGE)]
        texts.append(pd.to_datetime(rows[SALE_DATE]).dt.strftime("%Y-%m-%d"))
        keys = ("|".join(map(str, values)) for values in zip(*texts, strict=True))
        return pd.Series([blake2b(key.encode(), digest_size=8).hexdigest() for key in keys], rows.index)


def concat_source_rows(sources: Sequence[SourceFile]) -> pd.DataFrame:
    """Return the rows of all `sources` in one table, with consistent column types and spellings."""
    tables = [source.rows.copy() for source in sources]
    for name in find_mixed_type_features(tables):
        _coerce_to_common_type(name, [table for table in tables if name in table])
    rows = pd.concat(tables)
    for name in (IS_UNSOLD, CANCELLED):
        rows[name] = rows[name].eq(True) if name in rows else False
    is_placeholder = rows[WITHDRAWN] & (rows[PRICE] <= MIN_PRICE)  # a cancellation at price 0 states no amount
    if is_placeholder.any():
        rows[PRICE] = rows[PRICE].mask(is_placeholder)
    added_columns = [SOURCE_NUMBER, PRICE_DATE, IS_UNSOLD]
    normalized = normalize_vehicles(rows.drop(columns=added_columns))
    if MAKE in normalized and MODEL in normalized:
        normalized[MODEL] = _merge_model_aliases(normalized)
    return normalized.join(rows[added_columns])


def _merge_model_aliases(rows: pd.DataFrame) -> pd.Series:
    """Return the model column with aliases (Evoque, Range Rover Evoque) replaced by the most frequent one."""
    models = rows[MODEL].copy()
    canonical_names: dict[tuple[str, str], str] = {}
    for make, model in rows.groupby([MAKE, MODEL]).size().sort_values(ascending=False, kind="stable").index:
        full_name = aliases.find_full_model_name(make, model)
        if full_name and canonical_names.setdefault(full_name, model) != model:
            models[(rows[MAKE] == make) & (rows[MODEL] == model)] = canonical_names[full_name]
    return models.cat.remove_unused_categories()


def find_mixed_type_features(tables: Sequence[pd.DataFrame]) -> list[str]:
    """Return the extra features that are numeric in one table and categorical in another."""
    numeric_features, categorical_features = set(), set()
    for table in tables:
        for name in select_extra_feature_columns(table.columns):
            if table[name].dtype == "category":
                categorical_features.add(name)
            else:
                numeric_features.add(name)
    return sorted(numeric_features & categorical_features)


def _coerce_to_common_type(name: str, tables: list[pd.DataFrame]) -> None:
    """Convert column `name` in place: to numbers if its text parses as numbers, else losslessly to categories."""
    categorical_tables = [table for table in tables if table[name].dtype == "category"]
    texts = pd.concat([table[name].dropna().astype("str") for table in categorical_tables])
    if (
        numbers.parse_measurements(texts).notna().mean() >= _MIN_NUMERIC_FRACTION
        and not texts.str.match(r"[^\W\d]").any()
    ):
        for table in categorical_tables:
            table[name] = numbers.parse_measurements(table[name].dropna().astype("str"))
        return
    for table in tables:
        if table[name].dtype != "category":
            table[name] = table[name].map("{:g}".format, na_action="ignore").astype("category")
