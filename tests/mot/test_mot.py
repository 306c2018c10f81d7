import os
import random
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from leafsim.mot import client as client_module
from leafsim.mot.analysis import DefectCategory, WarningCode, analyze_history
from leafsim.mot.bulk import BulkLookup
from leafsim.mot.client import MotClient, RateLimiter
from leafsim.mot.credentials import build_credentials
from leafsim.mot.errors import MotError, MotErrorCode
from leafsim.mot.identifiers import extract_vin, parse_registration
from leafsim.mot.records import MotRecord, parse_vehicle
from leafsim.mot.synthetic import generate_history
from leafsim.mot.vehicle import build_vehicle, get_hybrid_engine_fuel
from leafsim.storage.serialization import from_json, to_json
from tests.mot.dvsa_stub import VEHICLES, VIN, DvsaStub, make_test, make_vehicle

TODAY = date(2027, 1, 8)


@pytest.fixture
def stub():
    with DvsaStub() as server:
        yield server


@pytest.fixture
def client(stub):
    return MotClient(stub.credentials, limiter=RateLimiter(1000))


def test_records_round_trip_and_share_one_token(stub, client):
    for identifier in [*VEHICLES, VIN]:
        record = client.fetch_vehicle(identifier.lower(), TODAY)
        assert record.make == stub.vehicles[identifier]["make"]
        assert from_json(to_json(record), MotRecord) == record
    assert stub.token_count == 1


def test_expired_token_is_refreshed(stub, client):
    stub.faults, stub.expires_in = ["expired"], 0
    assert client.fetch_vehicle("ZZ68 ZZA", TODAY).engine_cc == 999
    client.verify_credentials(TODAY)
    assert stub.token_count == 3


@pytest.mark.parametrize(
    ("queue", "fault", "expected"),
    [
        ("faults", "expired", "TOKEN_EXPIRED"),
        ("faults", "quota", "QUOTA_EXCEEDED"),
        ("faults", "burst", "RATE_LIMITED"),
        ("faults", "server", "SERVICE_ERROR"),
        ("faults", "html", "INVALID_RESPONSE"),
        ("faults", "hang", "TIMEOUT"),
        ("faults", "drip", "TIMEOUT"),
        ("faults", "oversized", "RESPONSE_TOO_LARGE"),
        ("faults", "redirect", "REDIRECT_REFUSED"),
        ("token_faults", "redirect", "REDIRECT_REFUSED"),
        ("token_faults", "drip", "TIMEOUT"),
        ("token_faults", "server", "SERVICE_ERROR"),
        ("token_faults", "html", "INVALID_RESPONSE"),
    ],
)
def test_fault_maps_to_error_code(stub, queue, fault, expected):
    setattr(stub, queue, [fault] * 2)
    with pytest.raises(MotError) as error:
        MotClient(stub.credentials, timeout=0.3 if expected == "TIMEOUT" else 10).fetch_vehicle(VIN, TODAY)
    assert error.value.reason.name == expected
    assert "/redirected" not in stub.request_paths


@pytest.mark.parametrize(("field", "expected"), [("client_secret", "CLIENT_REJECTED"), ("api_key", "API_KEY_REJECTED")])
def test_rejected_credential_is_not_disclosed(stub, field, expected):
    credentials = replace(stub.credentials, **{field: "incorrect-value"})
    with pytest.raises(MotError) as error:
        MotClient(credentials).verify_credentials(TODAY)
    assert error.value.reason.name == expected
    assert "incorrect-value" not in repr(credentials) + "".join(traceback.format_exception(error.value))


def wait_for_completion(job):
    job._thread.join(10)
    return job.get_progress()


def test_bulk_retries_rate_limit_and_stops_on_quota(stub, client):
    stub.faults = ["burst", "quota"]
    job = BulkLookup(lambda value: client.fetch_vehicle(value, TODAY), ["?", *VEHICLES], backoff=0)
    progress = wait_for_completion(job)
    assert progress.stop_reason is MotErrorCode.QUOTA_EXCEEDED
    assert progress.results == {"?": MotErrorCode.INVALID_IDENTIFIER}
    assert len(stub.request_paths) == 2


def test_bulk_completes_and_cancels(stub, client):
    def fetch_record(identifier):
        return client.fetch_vehicle(identifier, TODAY)

    assert wait_for_completion(BulkLookup(fetch_record, VEHICLES)).results.keys() == VEHICLES.keys()
    stub.faults = ["burst"]
    job = BulkLookup(fetch_record, VEHICLES, backoff=60)
    job.cancel_job()
    progress = wait_for_completion(job)
    assert not progress.is_running and not progress.results


@pytest.mark.parametrize(
    ("registration", "expected"),
    [
        ("ZZ68ZZA", []),
        ("ZZ25ZZB", []),
        ("ZZ68ZZD", []),
        ("ZZ68ZZC", ["RECALL_UNAVAILABLE"]),
        ("ZZ68ZZE", ["RECALL_OUTSTANDING", "REGISTRATION_CHANGED"]),
        ("ZZ68ZZF", ["ODOMETER_ROLLBACK"]),
    ],
)
def test_history_warnings(registration, expected):
    analysis = analyze_history(parse_vehicle(VEHICLES[registration], TODAY), TODAY)
    assert [warning.code.name for warning in analysis.warnings] == expected


def test_mileage_trend_and_defects():
    analysis = analyze_history(parse_vehicle(VEHICLES["ZZ68ZZA"], TODAY), TODAY, 39000)
    assert analysis.suggested_mileage == 45700  # 10,000 miles a year for 207 days.
    assert [warning.code for warning in analysis.warnings] == [WarningCode.MILEAGE_BELOW_LAST_MOT]
    assert list(analysis.open_defects) == [DefectCategory.TYRES]
    assert len(analysis.recent_failures) == 1


def test_mixed_units_and_retests_are_not_rollbacks():
    generator = random.Random(1)
    for _ in range(200):
        miles, tests = 0, []
        for year in range(2020, 2027):
            miles += generator.randrange(1, 15000)
            unit, factor = generator.choice([("MI", 1), ("KM", 1.609344)])
            tests.append(make_test(f"{year}-06-15", miles * 10, completedDate=f"{year}-06-15T08:00:00Z"))
            tests.append(make_test(f"{year}-06-15", round(miles * factor), unit))
        generator.shuffle(tests)
        assert not analyze_history(parse_vehicle(make_vehicle("ZZ68ZZA", tests), TODAY), TODAY).warnings


def test_synthetic_histories_are_deterministic_and_consistent():
    generator = random.Random(2)
    for index in range(200):
        mileage = generator.randrange(150000)
        arguments = (f"ZZ{index + 1}", TODAY - timedelta(days=generator.randrange(6000)), mileage, TODAY)
        record = generate_history(*arguments)
        assert record.is_synthetic and from_json(to_json(record), MotRecord) == generate_history(*arguments)
        codes = {warning.code for warning in analyze_history(record, TODAY, mileage).warnings}
        assert codes <= {WarningCode.RECALL_OUTSTANDING}


def test_registration_parsing():
    assert [parse_registration(text) for text in (" zz68 zza", "zzz-1234", "Z 1")] == ["ZZ68ZZA", "ZZZ1234", "Z1"]
    assert not any(map(parse_registration, ("Ford Focus", "../x", "68 plate", "(68)", "191-D-12345", "")))


def test_extract_vin_leaves_title():
    assert extract_vin(f"{VIN.lower()} 42k") == (VIN, "  42k")
    assert extract_vin("1" * 17)[0] == extract_vin("A" * 17)[0] == ""


def test_rate_limiter_spaces_concurrent_requests(monkeypatch):
    delays, limiter = [], RateLimiter()
    monkeypatch.setattr(client_module, "time", SimpleNamespace(monotonic=lambda: 100.0, sleep=delays.append))
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda _: limiter.acquire_slot(), range(20)))
    assert sorted(delays) == pytest.approx([index / 10 for index in range(20)])


@pytest.mark.parametrize("field", ["token_url", "api_url"])
@pytest.mark.parametrize(
    "url",
    ["http://dvsa.example", "http://localhost.example", "https://a@dvsa.example", "https://", "https://[", "dvsa"],
)
def test_credentials_reject_insecure_url(field, url):
    values = dict.fromkeys(("client_id", "client_secret", "api_key", "token_url", "api_url"), "http://127.0.0.1")
    with pytest.raises(MotError) as error:
        build_credentials(values | {field: url}, {})
    assert error.value.reason is MotErrorCode.INVALID_URL


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([make_test("2026-01-08", 100)], []),
        ([make_test("2026-01-07", 100)], ["MOT_EXPIRED"]),
        ([make_test("2026-06-15", 100), make_test("2026-12-01", 900, testResult="FAILED")], ["LAST_TEST_FAILED"]),
        ([make_test("2026-06-14", 100, testResult="FAILED"), make_test("2026-06-15", 100)], []),
    ],
)
def test_expiry_and_failure_warnings(tests, expected):
    analysis = analyze_history(parse_vehicle(make_vehicle("ZZ68ZZA", tests), TODAY), TODAY)
    assert [warning.code.name for warning in analysis.warnings] == expected


@pytest.mark.parametrize(
    ("make", "model", "fuel", "expected", "is_fuel_ambiguous"),
    [
        ("FORD", "FOCUS ZETEC", "Petrol", {"make": "Ford", "fuel": "Petrol", "engine_size": 1.0, "year": 2019}, False),
        ("FORD", "KUGA ST-LINE PHEV", "Hybrid Electric (Clean)", {"fuel": "Plug-in Hybrid"}, False),
        ("FORD", "PUMA TITANIUM MHEV", "Hybrid Electric (Clean)", {"fuel": "Petrol"}, False),
        ("VOLVO", "XC60", "Electric Diesel", {"fuel": "Hybrid"}, True),
        ("DACIA", "DUSTER", "Gas", {"fuel": "LPG"}, False),
    ],
)
def test_build_vehicle_maps_dvsa_text(make, model, fuel, expected, is_fuel_ambiguous):
    record = parse_vehicle(make_vehicle("ZZ68ZZA", []) | {"make": make, "model": model, "fuelType": fuel}, TODAY)
    assert build_vehicle(record).items() >= expected.items()
    assert bool(get_hybrid_engine_fuel(record)) is is_fuel_ambiguous


@pytest.mark.skipif(not os.environ.get("DVSA_LIVE_REGISTRATION"), reason="needs DVSA_LIVE_REGISTRATION and credentials")
def test_live_service():
    client = MotClient(build_credentials({}, os.environ))
    assert client.fetch_vehicle(os.environ["DVSA_LIVE_REGISTRATION"], TODAY).make
