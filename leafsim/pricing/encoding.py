"""Encode vehicles as NumPy arrays. For one vehicle these cost microseconds, where a DataFrame costs milliseconds."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leafsim.similarity.kernels import compile_helper, compile_kernel
from leafsim.vehicles.basis import KM_PER_MILE, PRICE_KINDS
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    ENGINE_SIZE,
    FUEL,
    MAKE,
    MILEAGE,
    MODEL,
    SALE_TYPE,
    SPEC_COLUMNS,
    TRANSMISSION,
    YEAR,
)

DECIMAL_YEAR = "when"  # the date of a price, as a decimal year
IS_DEALER_ROW = "own"  # True for the market's own rows, False for rows from a base market
PRICE_KIND = "price kind"  # one of PRICE_KINDS
ADVERT_COUNT = "advert count"  # the size of an advert group; NaN, or no column, for a single vehicle
AGE = "age"  # in years at DECIMAL_YEAR; models take the age as input, never the year
ROUNDED_AGE = "age in whole years"  # only for grouping

# Grouping columns, from coarse to fine.
BY_MODEL = (MAKE, MODEL)
BY_ENGINE = (*BY_MODEL, FUEL, ENGINE_SIZE)
BY_VARIANT = (*BY_ENGINE, TRANSMISSION)

_MIN_ANNUAL_MILES = 1_500
_MAX_MILEAGE_FLOOR_YEARS = 6  # the floor stops rising here, because a classic may no longer be driven
_MAX_SCALAR_DECODE_ROWS = 100  # up to this, a Python loop is faster than the overhead of `pd.factorize`
_MAX_CACHED_ROWS = 60_000  # admits a batch's age grid, and bounds the memory that a large market retains
_CODE_DTYPE = np.float32  # represents integers exactly up to 2**24, in half the memory of float64

# Stored markets contain group keys, so these constants are part of the stored format.
_MISSING_VALUE_SENTINEL = -1e15
_QUANTIZATION_SCALE = 100
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / golden ratio (Fibonacci hashing)
_HASH_SHIFT_BITS = np.uint64(29)


def get_imputed_column_name(spec: str) -> str:
    """Return the name of the column of imputed values for `spec`. They are model inputs, and never displayed."""
    return f"assumed {spec}"


def assign_price_kind(vehicles: pd.DataFrame, price_kind: str | np.ndarray) -> pd.DataFrame:
    """Return `vehicles` with the PRICE_KIND column, from one `price_kind` or one per row."""
    return vehicles.assign(**{PRICE_KIND: pd.Series(price_kind, vehicles.index, pd.CategoricalDtype(PRICE_KINDS))})


def combine_hashes(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a hash of each (key, value) pair. Inputs and output are uint64."""
    product = (keys + values + np.uint64(1)) * _HASH_MULTIPLIER
    return product ^ (product >> _HASH_SHIFT_BITS)


_combine_scalar_hashes = compile_helper(combine_hashes)


@compile_kernel
def _hash_column(keys: np.ndarray, column: np.ndarray, new_keys: np.ndarray) -> None:
    """Fill `new_keys` with the hash of each of `keys` and the quantized value in `column`."""
    for row in range(len(keys)):
        value = _MISSING_VALUE_SENTINEL if column[row] != column[row] else np.rint(column[row] * _QUANTIZATION_SCALE)
        new_keys[row] = _combine_scalar_hashes(keys[row], np.uint64(np.int64(value)))


@compile_kernel
def _look_up_values(sorted_keys: np.ndarray, values: np.ndarray, keys: np.ndarray, results: np.ndarray) -> None:
    """Set `results` to the value of each of `keys` that is in `sorted_keys`, which must not be empty."""
    position = 0
    for row in range(len(keys)):
        if row == 0 or keys[row] != keys[row - 1]:  # an age grid repeats most keys
            position, size = 0, len(sorted_keys)
            while size > 1:  # a branchless binary search
                half = size >> 1
                position += half * (sorted_keys[position + half] <= keys[row])
                size -= half
        if sorted_keys[position] == keys[row]:
            results[row] = values[position]


def compute_age(decimal_year: Any, year: Any) -> Any:
    """Return the age in years at `decimal_year`, assuming registration in the middle of `year`."""
    return decimal_year - year - 0.5


@dataclass(frozen=True)
class EncodedVehicles:
    """Hold one float per vehicle and column: a numeric value, an index into `categories`, or NaN if missing.

    The columns are the attributes (with AGE instead of YEAR), DECIMAL_YEAR, IS_DEALER_ROW, SALE_TYPE (1 for a trade
    sale) and any extra features. Distances are in miles, so that a market in kilometres can have a base in miles.
    """

    columns: dict[str, np.ndarray]
    categories: Mapping[str, list[str]]
    _group_key_cache: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict, init=False, repr=False)
    _derived_column_cache: dict[Hashable, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_frame(cls, vehicles: pd.DataFrame, extra_features: Sequence[str], unit: str) -> Self:
        """Return `vehicles` encoded. It must have DECIMAL_YEAR, IS_DEALER_ROW and categorical text columns."""
        missing_column = np.broadcast_to(np.nan, len(vehicles))  # a zero-stride view, with no allocation
        columns = dict.fromkeys((*ATTRIBUTES, SALE_TYPE), missing_column)
        categories = {}
        for name in (*ATTRIBUTES, SALE_TYPE, *extra_features, DECIMAL_YEAR, IS_DEALER_ROW):
            if name not in vehicles:
                continue
            column = vehicles[name]
            if column.dtype == "category":
                categories[name] = column.cat.categories.tolist()
                columns[name] = column.cat.codes.where(column.notna()).to_numpy(_CODE_DTYPE)
            else:
                columns[name] = column.to_numpy(_CODE_DTYPE if name == IS_DEALER_ROW else float)
        for name in SPEC_COLUMNS:
            if get_imputed_column_name(name) in vehicles:
                columns[name] = np.where(
                    np.isnan(columns[name]), vehicles[get_imputed_column_name(name)], columns[name]
                )
        return cls.from_columns(columns, categories, unit)

    @classmethod
    def from_columns(cls, columns: dict[str, np.ndarray], categories: Mapping[str, list[str]], unit: str) -> Self:
        """Return `columns` encoded, converting YEAR to AGE and the mileage from `unit` to miles."""
        columns = dict(columns)
        columns[AGE] = compute_age(columns[DECIMAL_YEAR], columns.pop(YEAR))
        if unit == "km":
            columns[MILEAGE] = columns[MILEAGE] / KM_PER_MILE
        return cls(columns, categories)

    def __len__(self) -> int:
        return len(self.columns[DECIMAL_YEAR])

    def __getitem__(self, name: str) -> np.ndarray:
        if name == ROUNDED_AGE:
            return self.columns[AGE].round()
        return self.columns[name]

    def has_values(self, name: str) -> bool:
        """Return whether the column `name` has any finite value."""
        return bool(np.isfinite(self[name]).any())

    def take(self, rows: Any) -> EncodedVehicles:
        """Return the vehicles at `rows`, which is any NumPy index."""
        return EncodedVehicles({name: column[rows] for name, column in self.columns.items()}, self.categories)

    def concatenate(self, other: EncodedVehicles) -> EncodedVehicles:
        """Return these vehicles followed by `other`, which must have the same columns and category codes."""
        columns = {name: np.concatenate([column, other.columns[name]]) for name, column in self.columns.items()}
        return EncodedVehicles(columns, self.categories)

    def with_columns(self, replacements: Mapping[str, np.ndarray]) -> EncodedVehicles:
        """Return a shallow copy with the columns in `replacements` added or replaced."""
        return EncodedVehicles({**self.columns, **replacements}, self.categories)

    def decode_column(self, column: str) -> np.ndarray:
        """Return the labels of a categorical column, with None for a missing value."""
        labels = self.categories.get(column, [])
        if len(self) <= _MAX_SCALAR_DECODE_ROWS:
            return np.array([labels[int(code)] if code >= 0 else None for code in self[column].tolist()], dtype=object)
        indices, codes = pd.factorize(self[column])  # the index of NaN is -1
        return np.array([*(labels[int(code)] for code in codes), None], dtype=object)[indices]

    @cached_property
    def effective_miles(self) -> np.ndarray:
        """Return the mileage with an age-dependent floor, so that an old vehicle with 0 miles is not priced as new."""
        years_in_use = np.minimum(np.fmax(self[AGE] - 1, 0), _MAX_MILEAGE_FLOOR_YEARS)  # 0 for a missing age
        return np.maximum(self[MILEAGE], _MIN_ANNUAL_MILES * years_in_use)

    def get_derived_column(self, key: Hashable, compute: Callable[[Self], np.ndarray]) -> np.ndarray:
        """Return `compute(self)`, cached under `key` unless there are over _MAX_CACHED_ROWS. Do not modify it."""
        if (column := self._derived_column_cache.get(key)) is None:
            column = compute(self)
            if len(column) <= _MAX_CACHED_ROWS:
                self._derived_column_cache[key] = column
        return column

    def get_group_keys(self, column_names: tuple[str, ...]) -> np.ndarray:
        """Return a uint64 key per vehicle, shared by the vehicles that have equal values in `column_names`."""
        if not column_names:
            return np.zeros(len(self), np.uint64)
        if column_names not in self._group_key_cache:
            keys = np.empty(len(self), np.uint64)
            # The copy is contiguous and writable, so the kernel is compiled for one signature.
            _hash_column(self.get_group_keys(column_names[:-1]), self[column_names[-1]].astype(float), keys)
            self._group_key_cache[column_names] = keys
        return self._group_key_cache[column_names]


@dataclass(frozen=True)
class GroupLookup:
    """Map group keys to values, returning 0 for an unseen key."""

    group_keys: np.ndarray  # sorted
    values: np.ndarray

    def __post_init__(self) -> None:
        # pandas returns read-only arrays. Matching that flag avoids compiling the kernel for several signatures.
        self.group_keys.flags.writeable = self.values.flags.writeable = False

    @classmethod
    def from_sums(cls, keys: np.ndarray, values: np.ndarray | None = None) -> Self:
        """Return a lookup of the sum of `values` per key, or of the row count if `values` is None."""
        positions, unique_keys = pd.factorize(keys, sort=True)
        return cls(unique_keys, np.bincount(positions, values).astype(float))

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        return self._look_up(keys, default=0.0)

    def contains_keys(self, keys: np.ndarray) -> np.ndarray:
        """Return a mask of the `keys` that are in the lookup."""
        return ~np.isnan(self._look_up(keys, default=np.nan))

    def _look_up(self, keys: np.ndarray, default: float) -> np.ndarray:
        results = np.empty(len(keys))
        results.fill(default)
        if len(self.group_keys):
            _look_up_values(self.group_keys, self.values, keys, results)
        return results
