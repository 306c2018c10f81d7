"""A workspace whose market has sellers' adverts: the stock review, the export, the PDF and the default market."""

import io
from dataclasses import replace

import pandas as pd
import pytest

from leafsim.dealer.appraisal import Appraisal
from leafsim.dealer.appraisal_result import AppraisalResult
from leafsim.dealer.batch_pricing import ESTIMATE, price_inventory
from leafsim.dealer.repricing import PRICE_POSITION
from leafsim.presentation.pdf_valuation import build_valuation_pdf
from leafsim.services import Workspace, dealer_service, market_tasks
from tests.advert_factories import add_adverts, make_adverts
from tests.dealer.helpers import extract_pdf_text
from tests.factories import FIESTA, load_raw_tables


@pytest.fixture
def workspace(data_directory, copy_guide_market, guide_market):
    copy_guide_market(data_directory)
    workspace = Workspace()
    workspace.save_market(add_adverts(market_tasks.open_advert_target(workspace), make_adverts(guide_market, 60)))
    return workspace


def review_uploaded_stock(workspace, stock):
    name = workspace.get_default_market_name()
    priced = price_inventory(workspace.open_market(name), load_raw_tables(stock, purpose="stock"))
    dealer_service.apply_inventory_update(workspace, dealer_service.prepare_inventory_update(workspace, priced))
    return dealer_service.get_inventory_review(workspace, workspace.open_market(name)).table.sort_index()


def test_inventory_review_follows_stock_level_and_ranks_each_car(workspace, guide_market):
    cheap, dear = (review_uploaded_stock(workspace, make_adverts(guide_market, 12, level)) for level in (0.8, 1.2))
    assert (dear[ESTIMATE] / cheap[ESTIMATE]).tolist() == pytest.approx([1.5] * 12, abs=0.05)
    assert {text.split()[0] for text in cheap[PRICE_POSITION] if text} == {"Cheapest"}
    assert {text.split()[0] for text in dear[PRICE_POSITION] if text} == {"Dearest"}


def test_export_and_pdf_present_no_advert_as_sale(workspace):
    market = workspace.open_market(market_tasks.DEALER_MARKET_NAME)
    assert dealer_service.find_dealer_sales_market(workspace, market) is None
    workbook = pd.read_excel(
        io.BytesIO(dealer_service.export_workspace_workbook(workspace)), sheet_name=None, engine="openpyxl"
    )
    assert all(table.empty for name, table in workbook.items() if name == "Sales")
    text = extract_pdf_text(build_valuation_pdf(AppraisalResult.from_appraisal(market, Appraisal(FIESTA)), ""))
    assert "Rival Motors" in text and "sold" not in text.casefold()


def test_default_market_is_unchanged_by_newer_market(workspace, dealer_market):
    workspace.save_market(replace(dealer_market, name="Newer"))
    assert workspace.get_default_market_name() == market_tasks.DEALER_MARKET_NAME
