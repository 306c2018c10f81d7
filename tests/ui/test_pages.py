"""Rendering of every page and tab, and the callbacks that name model fields in strings."""

import pytest
from streamlit.testing.v1 import AppTest

from leafsim.filesystem import APP_ROOT
from leafsim.storage import market_repository
from tests.factories import import_dataframe, make_dealer_sales, train_test_market

pytestmark = pytest.mark.slow

# By page: the widget key of its tabs, and their labels.
TABS_BY_PAGE = {
    "price": (
        "tool",
        ["Why this price", "Price position", "What should I pay?", "My adjustments", "What if", "Share"],
    ),
    "market": ("tab", ["The cars", "Depreciation", "What drives prices", "The rows"]),
}


def run_app():
    """Return the app after its first run, on the home page."""
    return AppTest.from_file(APP_ROOT / "app.py", default_timeout=60).run()


def click_button(app, label_text):
    """Click the first button whose label contains `label_text`, and rerun."""
    next(button for button in app.button if label_text in button.label).click().run()


@pytest.mark.parametrize(
    "columns",
    [[], ["make", "year"], ["model", "mileage", "sale_date", "*odd* $name$", "airco"]],
    ids=["guide", "minimal_columns", "extra_features"],
)
def test_pages_render_without_errors(columns, data_directory, copy_guide_market):
    copy_guide_market(data_directory)
    sales = make_dealer_sales(60).assign(**{"*odd* $name$": ["<b>a</b>", "", "c"] * 20, "airco": [0, 1] * 30})
    if columns:
        sales_import = import_dataframe(sales[[*columns, "price"]], extra_feature_headers=columns[3:])
        market_repository.save_market(train_test_market("minimal", sales_import))
    app = run_app()
    assert app.metric[0].value.startswith("£")
    page_paths = sorted(APP_ROOT.glob("pages/*.py"))
    assert TABS_BY_PAGE.keys() < {path.stem for path in page_paths}
    for path in page_paths:
        tabs_key, tab_labels = TABS_BY_PAGE.get(path.stem, ("none", [None]))
        for tab_label in tab_labels:
            app.session_state[tabs_key] = tab_label
            app.switch_page(f"pages/{path.name}").run()
            assert not app.exception and not app.error, (path.name, tab_label)
    click_button(app.switch_page("pages/stock.py").run(), "example")
    assert app.metric[0].label == "Total retail price"


def test_sales_page_offers_delete_for_corrupt_market(dealer_market):
    market_repository.save_market(dealer_market)
    next(market_repository.find_market("small").directory.rglob("learned.json")).write_text("{}")
    app = run_app()
    assert "damaged" in app.error[0].value and not app.metric
    assert "Delete" in [button.label for button in app.switch_page("pages/sales.py").run().button]


def test_price_page_restores_excluded_comparables(dealer_market):
    market_repository.save_market(dealer_market)
    app = run_app()
    click_button(app, "Exclude")
    assert len(app.session_state["session"].draft.appraisal.excluded_comparable_ids) == 1
    click_button(app, "Restore 1")
    assert not app.exception
    assert app.session_state["session"].draft.appraisal.excluded_comparable_ids == ()


def test_price_page_date_menu_sets_valuation_date(dealer_market):
    market_repository.save_market(dealer_market)
    app = run_app()
    for label_text, expected_date in (("market's date", "market"), ("today", None)):
        menu_key = f"more_details_{app.session_state['session'].draft.appraisal.valuation_date}"
        app.session_state[menu_key] = True
        click_button(app.run(), label_text)
        assert not app.exception
        assert app.session_state["session"].draft.appraisal.valuation_date == expected_date


def test_stock_page_lists_price_changes_of_second_upload(dealer_market):
    market_repository.save_market(dealer_market)
    app = run_app().switch_page("pages/stock.py").run()
    for asking_price in (9000, 8500):
        content = f"reg,make,model,year,mileage,asking price\nAB19 CDE,Ford,Fiesta,2021,30000,{asking_price}\n"
        app.file_uploader[0].upload("stock.csv", content.encode(), "text/csv").run()
        assert not app.exception and not app.error
    [changes] = [table.value for table in app.dataframe if "In the book" in table.value]
    assert changes[["In the book", "On the list"]].to_numpy().tolist() == [[9000, 8500]]
