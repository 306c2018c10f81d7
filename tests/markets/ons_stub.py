"""A loopback stub of the ONS's time series endpoint."""

import calendar
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from leafsim.guide.price_index import get_official_months

DECEMBER_2026 = 2026 * 12 + 11  # the last complete month on the test date


def build_document(values, series_id="D7E9"):
    """Return the ONS's JSON for `values`, a mapping of month number to index."""
    months = []
    for number, value in values.items():
        year, month = number // 12, calendar.month_name[number % 12 + 1]
        label = f"{year} {month[:3].upper()}"
        months.append(
            {"date": label, "value": f"{value:.1f}", "label": label, "year": str(year), "month": month, "quarter": ""}
        )
    return json.dumps({"years": [], "quarters": [], "months": months, "description": {"cdid": series_id}}).encode()


def build_series(ratio=0.9):
    """Return the months held, then each month up to DECEMBER_2026 at `ratio` times the last of them."""
    held = get_official_months()
    return dict(held) | dict.fromkeys(range(held[-1][0] + 1, DECEMBER_2026 + 1), held[-1][1] * ratio)


@contextmanager
def run_ons_stub():
    """Yield the mutable response of a loopback server, with its `url`."""
    response = SimpleNamespace(body=build_document(build_series()), status=200, headers={}, delay=0, request_count=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response.request_count += 1
            self.send_response(response.status)
            for name, value in ({"Content-Length": len(response.body)} | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            chunk_size = 10 if response.delay else len(response.body)
            with suppress(OSError):
                for start in range(0, len(response.body), chunk_size):
                    time.sleep(response.delay)
                    self.wfile.write(response.body[start : start + chunk_size])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        response.url = f"http://127.0.0.1:{server.server_port}/data"
        yield response
        server.shutdown()
