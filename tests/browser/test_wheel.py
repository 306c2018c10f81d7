"""The built wheel."""

import os
import subprocess
import sys
import zipfile

from playwright.sync_api import expect

from leafsim.filesystem import APP_ROOT
from tests.browser.page_actions import locate_price
from tests.conftest import CLOCK_DIRECTORY
from tests.server_helpers import run_dashboard


def test_wheel_runs_outside_repository_with_theme(uv_path, tmp_path, data_directory, copy_guide_market, open_page):
    subprocess.run([uv_path, "build", "--quiet", "--wheel", "--out-dir", tmp_path, APP_ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    app_directory = tmp_path / "site" / "leafsim" / "_app"
    assert {page.name for page in app_directory.glob("pages/*.py")} == {
        page.name for page in APP_ROOT.glob("pages/*.py")
    }
    assert [path.name for path in (app_directory / ".streamlit").iterdir()] == ["config.toml"]
    environment_overrides = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(CLOCK_DIRECTORY)])}
    print_root_command = [sys.executable, "-c", "from leafsim.filesystem import APP_ROOT; print(APP_ROOT)"]
    assert subprocess.check_output(
        print_root_command, cwd=tmp_path, env=os.environ | environment_overrides, text=True
    ).strip() == str(app_directory.resolve())
    with run_dashboard(copy_guide_market(data_directory), cwd=tmp_path, **environment_overrides) as running_server:
        expect(locate_price(open_page(running_server.url))).to_have_css("font-weight", "700")
