"""Shift the calendar of a test process by `TEST_CLOCK_OFFSET_SECONDS`.

tests/conftest.py sets that variable and puts this directory on PYTHONPATH, so Python runs this file at the start of
every server and command that a test launches. All of them then share one ticking clock.
"""

import os
import time

import time_machine

if not time_machine.escape_hatch.is_travelling():
    time_machine.travel(time.time() + float(os.environ["TEST_CLOCK_OFFSET_SECONDS"]), tick=True).start()
    # Only `date` and `datetime` are shifted. `time.time()` is compared with file modification times, token expiry
    # times and the browser's clock, none of which can be shifted, so it stays real.
    time.time = time_machine.escape_hatch.time.time
