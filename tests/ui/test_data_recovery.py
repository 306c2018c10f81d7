"""The pages' handling of deleted and unreadable stored data."""

import pytest

from leafsim.services import Workspace
from leafsim.storage import appraisals, user_files
from tests.dealer.helpers import STOCK_HEADER, import_stock_csv, make_stock_row
from tests.services.helpers import list_appraisals, save_appraisal
from tests.ui.test_pages import run_app

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def install_guide(data_directory, copy_guide_market):
    copy_guide_market(data_directory)


def test_save_button_resets_after_appraisal_is_deleted():
    app = run_app()
    unsaved_label = app.button(key="save").label
    assert app.button(key="save").click().run().button(key="save").label != unsaved_label
    appraisals.delete_appraisal(Workspace().database, *list_appraisals(Workspace()))
    assert app.run().button(key="save").label == unsaved_label


def test_corrupt_preferences_block_the_offer_until_reset():
    Workspace().update_preferences(dealership_name="A")
    user_files.get_preferences_path("").write_text("{")
    app = run_app()
    assert app.error and not app.metric
    user_files.quarantine_preferences()  # AppTest reruns a page without app.py, which renders the button for this
    app = run_app()
    assert app.metric and not app.error


def test_pages_warn_of_corrupt_rows(guide_market):
    workspace = Workspace()
    import_stock_csv(workspace, guide_market, STOCK_HEADER + make_stock_row(0, 9_000) + make_stock_row(1, 9_000))
    for plate in ("AB12 CDE", "XY19 ZZZ"):
        save_appraisal(workspace, guide_market, plate)
    with workspace.database.begin_write() as connection:
        connection.execute("UPDATE stock SET car = '{' WHERE id = 1")
        connection.execute("UPDATE appraisals SET appraisal = '{' WHERE id = 1")
    app = run_app()
    for page in ("stock", "appraisals"):
        app.switch_page(f"pages/{page}.py").run()
        assert (len(app.exception), len(app.warning), len(app.dataframe[0].value)) == (0, 1, 1)
