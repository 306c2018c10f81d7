"""The record linker that sales and stock share."""

import pytest

from leafsim.vehicles.record_linkage import (
    MAX_CANDIDATES,
    RecordLinker,
    VehicleRecord,
    compare_records,
    normalize_identifier,
)

RECORD = VehicleRecord({"stock_number": "401", "registration": "ab12cde"}, "fiesta", 2019, 30_000)


@pytest.mark.parametrize(("first", "second"), [("00401", "401"), ("AB12 CDE", "ab12cde")])
def test_normalize_identifier_ignores_formatting(first, second):
    assert normalize_identifier(first) == normalize_identifier(second)


@pytest.mark.parametrize(
    ("changes", "expected_counts", "is_match"),
    [
        ({}, (2, 0), True),
        ({"model": None, "year": None, "mileage": None}, (2, 0), True),
        ({"identifiers": {"stock_number": "401", "registration": "xy70zzz"}}, (1, 1), True),
        ({"identifiers": {"stock_number": "401"}, "model": "golf", "year": 2015}, (1, 2), False),
        ({"identifiers": {"stock_number": "402"}}, (0, 1), False),
        ({"identifiers": {}, "mileage": 31_000}, (0, 0), True),
        ({"identifiers": {}, "mileage": 31_001}, (0, 1), False),
    ],
)
def test_compare_records_counts_evidence(changes, expected_counts, is_match):
    evidence = compare_records(RECORD, RECORD._replace(**changes), mileage_tolerance=1_000)
    assert evidence == expected_counts
    assert evidence.is_match() == is_match


def test_find_match_prefers_first_key_then_latest_candidate():
    linker = RecordLinker()
    for candidate, blocking_key in [("older", "vin"), ("newer", "vin"), ("newest", "attributes")]:
        linker.add_candidate(candidate, [blocking_key])
    assert linker.find_match(["vin", "attributes"], lambda candidate: True) == "newer"
    assert linker.find_match(["registration"], lambda candidate: True) is None


def test_find_match_limits_comparisons_and_skips_excluded_candidates():
    excluded, compared = set(range(50, 100)), []
    linker = RecordLinker(excluded.__contains__)
    for candidate in range(100):
        linker.add_candidate(candidate, ["key"])
    assert linker.find_match(["key"], compared.append) is None
    assert compared == list(range(49, 49 - MAX_CANDIDATES, -1))
