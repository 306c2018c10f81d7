"""The stored form of one import of adverts, and of all the adverts in a market."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from leafsim.pricing.adverts.evidence import SellerAdverts

# Columns of `AdvertFile.rows`, in addition to the vehicle's, PRICE and SELLER. Stored markets hold them.
PRICED_ON = "priced on"
LISTED_ON = "listed on"  # the earliest date on which the file shows the advert
SNAPSHOT_DATE = "snapshot date"  # the date on which these were all of the seller's adverts
FILE_NUMBER = "file number"

_IDS_PER_FILE = 10_000_000  # above the limit on a file's rows
_FIRST_ID_BLOCK = 100  # ids are negative, and below those of a base market's rows and of stock


@dataclass(frozen=True)
class AdvertFileMetadata:
    """Describe an import of adverts without reading its rows."""

    number: int
    after_import_number: int  # of the last sales import before it, which orders the two for undo
    file_name: str
    import_date: str  # ISO date
    as_of: str  # ISO date of its latest snapshot
    row_count: int
    sellers: tuple[str, ...]  # most adverts first


@dataclass(frozen=True)
class AdvertFile:
    """Hold the rows of one import of adverts. It can be added or removed, but never modified."""

    metadata: AdvertFileMetadata
    parquet_bytes: bytes = field(repr=False)

    @classmethod
    def from_rows(cls, metadata: AdvertFileMetadata, rows: pd.DataFrame) -> Self:
        """Return a file with `rows` serialized as Parquet."""
        return cls(metadata, rows.reset_index(drop=True).to_parquet())

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Return the rows, indexed by row id, with FILE_NUMBER added."""
        rows = pd.read_parquet(io.BytesIO(self.parquet_bytes))
        rows.index = -((_FIRST_ID_BLOCK + self.metadata.number) * _IDS_PER_FILE + np.arange(len(rows)))
        return rows.assign(**{FILE_NUMBER: self.metadata.number})


@dataclass(frozen=True)
class MarketAdverts:
    """Hold a market's advert files, and what was fitted to them."""

    files: list[AdvertFile] = field(default_factory=list)
    fitted: SellerAdverts | None = None  # None if the market can value none of the adverts
