"""The test suite runs on a fixed date."""

import subprocess
import sys
import time
from datetime import date, datetime

import pandas as pd


def test_date_is_fixed_in_process_and_in_subprocesses():
    assert date.today() == datetime.now().date() == pd.Timestamp.now().date() == date(2027, 1, 8)
    script = "import datetime; print(datetime.date.today())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "2027-01-08"


def test_unix_time_agrees_with_file_modification_times(tmp_path):
    (tmp_path / "file").touch()
    assert abs(time.time() - (tmp_path / "file").stat().st_mtime) < 60
