"""A loopback stub of the DVSA token endpoint and MOT History API. All vehicles are fictitious."""

import json
import threading
from contextlib import suppress
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from leafsim.mot.credentials import Credentials

VIN = "ZZZ00000000000001"


def make_test(day, odometer, unit="MI", **overrides):
    return {
        "completedDate": f"{day}T09:30:00.000Z",
        "testResult": "PASSED",
        "expiryDate": f"{int(day[:4]) + 1}{day[4:]}",
        "odometerValue": None if odometer is None else str(odometer),
        "odometerUnit": None if odometer is None else unit,
        "odometerResultType": "UNREADABLE" if odometer is None else "READ",
        "motTestNumber": "000000000001",
        "dataSource": "DVSA",
        "defects": [],
    } | overrides


def make_vehicle(registration, tests, recall="Unknown"):
    return {
        "registration": registration,
        "make": "FORD",
        "model": "FOCUS ZETEC",
        "fuelType": "Petrol",
        "primaryColour": "Blue",
        "firstUsedDate": "2019-01-21",
        "registrationDate": "2019-01-21",
        "engineSize": "999",
        "hasOutstandingRecall": recall,
        "motTests": tests,
    }


_ADVISORY = {"text": "Nearside front tyre worn close to the limit", "type": "ADVISORY", "dangerous": False}
_FAILURE = {
    "testResult": "FAILED",
    "expiryDate": None,
    "defects": [{"text": "Offside headlamp not working", "type": "MAJOR", "dangerous": False}],
}
VEHICLES = {
    vehicle["registration"]: vehicle
    for vehicle in [
        make_vehicle(
            "ZZ68ZZA",
            [
                make_test("2026-06-15", 40000, defects=[_ADVISORY]),
                make_test("2025-06-15", None, **_FAILURE),
                make_test("2024-06-15", 20000),
            ],
        ),
        {
            "registration": "ZZ25ZZB",
            "make": "KIA",
            "model": "SPORTAGE",
            "manufactureYear": "2025",
            "fuelType": "Hybrid Electric (Clean)",
            "registrationDate": "2025-04-03",
            "motTestDueDate": "2028-04-02",
            "hasOutstandingRecall": "Unknown",
        },
        make_vehicle("ZZ68ZZC", [], "Unavailable"),
        make_vehicle("ZZ68ZZD", [make_test("2026-06-15", 40000), make_test("2025-06-15", 50000, "KM")], "No"),
        make_vehicle("ZZZ1234", [make_test("2026-06-15", 40000, dataSource="DVA NI", defects=None)]),
        make_vehicle("ZZ68ZZE", [make_test("2026-06-15", 40000, registrationAtTimeOfTest="ZZ1")], "Yes"),
        make_vehicle("ZZ68ZZF", [make_test("2026-06-15", 40000), make_test("2025-06-15", 70000)]),
    ]
}
_ERRORS = {"expired": (403, "FB-02"), "quota": (429, "RL-01"), "burst": (429, "RL-02"), "server": (500, "UN-01")}


class DvsaStub(ThreadingHTTPServer):
    """A context manager. Each entry of `faults` or `token_faults` applies to one request.

    Faults: expired, quota, burst, server, html, hang, drip, oversized, redirect.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        url = f"http://127.0.0.1:{self.server_port}"
        self.credentials = Credentials("stub-id", "stub-secret", "stub-key", f"{url}/tenant/oauth2/v2.0/token", url)
        self.environment = {f"LEAFSIM_DVSA_{name.upper()}": value for name, value in asdict(self.credentials).items()}
        self.vehicles = VEHICLES | {VIN: VEHICLES["ZZ68ZZA"]}
        self.faults, self.token_faults, self.request_paths = [], [], []
        self.token_count = 0
        self.expires_in = 1199
        self.stopped = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send_body(self, status, body):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if status == 307:
            self.send_header("Location", "/redirected")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content)

    def send_api_error(self, status, code):
        self.send_body(status, {"errorCode": f"MOTH-{code}", "errorMessage": "Stub error", "requestId": "0"})

    def send_fault(self, fault):
        if fault in _ERRORS:
            self.send_api_error(*_ERRORS[fault])
        elif fault == "hang":
            self.server.stopped.wait()
        elif fault == "drip":
            self.send_response(200)
            self.end_headers()
            with suppress(ConnectionError):
                while not self.server.stopped.wait(0.02):
                    self.wfile.write(b" ")
        else:
            responses = {"html": (403, b"<p>Blocked"), "oversized": (200, b" " * 3_000_000), "redirect": (307, b"")}
            self.send_body(*responses[fault])

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        expected = {
            "grant_type": "client_credentials",
            "client_id": "stub-id",
            "client_secret": "stub-secret",
            "scope": "https://tapi.dvsa.gov.uk/.default",
        }
        if self.server.token_faults:
            self.send_fault(self.server.token_faults.pop(0))
        elif form != expected:
            self.send_body(401, {"error": "invalid_client", "error_description": f"Rejected: {form}"})
        else:
            self.server.token_count += 1
            token = f"token-{self.server.token_count}"
            self.send_body(200, {"token_type": "Bearer", "expires_in": self.server.expires_in, "access_token": token})

    def do_GET(self):
        self.server.request_paths.append(self.path)
        prefix, _, identifier = self.path.rpartition("/")
        if self.server.faults:
            self.send_fault(self.server.faults.pop(0))
        elif not self.headers.get("Authorization", "").startswith("Bearer token-"):
            self.send_api_error(403, "FB-04")
        elif self.headers["X-API-Key"] != "stub-key":
            self.send_api_error(403, "FB-03")
        elif prefix != "/v1/trade/vehicles/" + ("vin" if len(identifier) == 17 else "registration"):
            self.send_api_error(404, "NF-02")
        elif identifier in self.server.vehicles:
            self.send_body(200, self.server.vehicles[identifier])
        else:
            self.send_api_error(404, "NF-01")
