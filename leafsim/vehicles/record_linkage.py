"""Record linkage: decide whether two records, of sales or of stock, describe the same vehicle."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from leafsim.vehicles.text import normalize_key

MAX_CANDIDATES = 20  # compared per blocking key, which keeps linkage linear on a file of near-identical vehicles


class VehicleRecord(NamedTuple):
    """The fields that identify a vehicle. A missing value is None."""

    identifiers: Mapping[str, str]  # column name to `normalize_identifier` of the stock number, registration or VIN
    model: Hashable
    year: Hashable
    mileage: float | None


class MatchEvidence(NamedTuple):
    """The counts of agreeing and conflicting fields in two records."""

    shared_identifier_count: int
    conflict_count: int  # identifiers, model, year and mileage

    def is_match(self, extra_conflict_count: int = 0) -> bool:
        """Return whether the records are one vehicle, given `extra_conflict_count` further conflicts.

        Stock numbers are reused and registrations are transferred, so each shared identifier outweighs one conflict.
        """
        return self.conflict_count + extra_conflict_count <= self.shared_identifier_count


def normalize_identifier(identifier: str) -> str:
    """Return the comparison key of an identifier. It has no leading zeros, as spreadsheets turn 00401 into 401."""
    return normalize_key(identifier).lstrip("0")


def values_conflict(first: Any, second: Any) -> bool:
    """Return whether both values are present and unequal."""
    return first is not None and second is not None and first != second


def compare_records(first: VehicleRecord, second: VehicleRecord, mileage_tolerance: float) -> MatchEvidence:
    """Return the evidence that two records are one vehicle. Mileages conflict only beyond `mileage_tolerance`."""
    common_columns = first.identifiers.keys() & second.identifiers.keys()
    shared_count = sum(first.identifiers[column] == second.identifiers[column] for column in common_columns)
    conflict_count = len(common_columns) - shared_count
    conflict_count += values_conflict(first.model, second.model) + values_conflict(first.year, second.year)
    if first.mileage is not None and second.mileage is not None:
        conflict_count += abs(first.mileage - second.mileage) > mileage_tolerance
    return MatchEvidence(shared_count, conflict_count)


class RecordLinker[T]:
    """A blocking index: a record is compared only with the latest candidates that share one of its blocking keys.

    Candidates for which `is_excluded` returns True are never matched. Exclusion must be permanent.
    """

    def __init__(self, is_excluded: Callable[[T], bool] = lambda candidate: False) -> None:
        self._is_excluded = is_excluded
        self._blocks: dict[Hashable, deque[T]] = defaultdict(deque)  # latest first

    def add_candidate(self, candidate: T, blocking_keys: Iterable[Hashable]) -> None:
        """Index `candidate` under each of `blocking_keys`, unless it is among that key's latest candidates."""
        for blocking_key in blocking_keys:
            block = self._blocks[blocking_key]
            if not any(candidate is other for other in islice(block, MAX_CANDIDATES)):
                block.appendleft(candidate)

    def find_match(self, blocking_keys: Iterable[Hashable], is_match: Callable[[T], bool]) -> T | None:
        """Return the first candidate that `is_match` accepts, by order of key and then latest first, or None."""
        for blocking_key in blocking_keys:
            block = self._blocks[blocking_key]
            while block and self._is_excluded(block[0]):
                block.popleft()
            for candidate in islice(block, MAX_CANDIDATES):
                if not self._is_excluded(candidate) and is_match(candidate):
                    return candidate
        return None
