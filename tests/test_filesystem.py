"""Test atomic writes."""

import os
import subprocess
import sys

import pytest

from leafsim import filesystem


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and symlinks")
def test_write_atomic_preserves_mode_and_symlink_and_removes_stale_files(tmp_path):
    real, link = tmp_path / "real [1].csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    crash_script = (
        f"import os; from leafsim.filesystem import *; os.fsync = os._exit; write_atomic(Path({str(real)!r}), b'x')"
    )
    subprocess.run([sys.executable, "-c", crash_script])
    assert len(list(tmp_path.glob(".real*"))) == 1
    filesystem.write_atomic(link, b"new")
    assert link.is_symlink() and real.read_bytes() == b"new" and real.stat().st_mode & 0o777 == 0o600
    assert sorted(tmp_path.iterdir()) == [link, real]
