"""Compilation of the numba kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from leafsim import similarity


@pytest.mark.slow
def test_compile_kernel_without_writable_cache(tmp_path):
    package_copy = tmp_path / "leafsim" / "similarity"
    shutil.copytree(
        Path(similarity.__file__).parents[1], package_copy.parent, ignore=shutil.ignore_patterns("__pycache__")
    )
    blocking_file = package_copy / "__pycache__"
    blocking_file.touch()  # a file in place of each cache directory blocks writes, even by root
    cache_variables = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocking_file))
    script = (
        "import numpy as np, leafsim.similarity as s; print(s.LeafIndex.from_leaves(np.eye(2, dtype='u1')).tree_count)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | cache_variables, text=True
    )
    assert output.strip() == "2"
