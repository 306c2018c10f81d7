"""Saving, repricing and exporting appraisals."""

import io
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from leafsim.dealer.saved_appraisal import BOUGHT, OPEN, REPLACED
from leafsim.services import DemoWorkspace, Workspace, dealer_service
from leafsim.storage import appraisals, inventory, market_repository
from tests.dealer.helpers import STOCK_HEADER, import_stock_csv, make_stock_row
from tests.factories import FIESTA, import_dataframe, make_dealer_sales, train_test_market
from tests.services.helpers import list_appraisals, save_appraisal


def test_save_draft_appraisal_updates_only_the_same_vehicle(dealer_market):
    workspace = Workspace()
    draft = dealer_service.save_draft_appraisal(workspace, dealer_market, save_appraisal(workspace, dealer_market, ""))
    assert draft.is_saved and len(list_appraisals(workspace)) == 1
    draft = dealer_service.save_draft_appraisal(
        workspace, dealer_market, draft.update_vehicle(draft.appraisal.vehicle | {"year": 2021})
    )
    for plate in ("ab12 cde", "XY19 ZZZ"):
        draft = dealer_service.save_draft_appraisal(
            workspace, dealer_market, replace(draft, appraisal=draft.appraisal.with_plate(plate))
        )
    assert [(record.appraisal.plate, record.title[:4]) for record in list_appraisals(workspace)] == [
        ("XY19 ZZZ", "2021"),
        ("AB12 CDE", "2021"),
        ("", "2023"),
    ]
    expected_counts = {"ab12cde": 1, "12 CDE": 1, "fiesta 2021": 2, "golf": 0, "%'": 3}
    assert {query: len(list_appraisals(workspace, query)) for query in expected_counts} == expected_counts


def test_compute_current_prices_after_market_rename_and_deletion(dealer_market, guide_market):
    workspace = Workspace()
    market_repository.save_market(dealer_market)
    save_appraisal(workspace, dealer_market)
    workspace.rename_market("small", "mine")
    [saved] = list_appraisals(workspace)
    assert (
        dealer_service.compute_current_prices(workspace, [saved], guide_market)
        == [saved.adjusted_price]
        == [dealer_market.value(FIESTA).estimate]
    )
    workspace.delete_market("mine")
    assert list_appraisals(workspace) == [saved]
    assert dealer_service.compute_current_prices(workspace, [saved], guide_market) == [
        guide_market.value(FIESTA).estimate
    ]
    assert dealer_service.compute_current_prices(workspace, [replace(saved, currency="EUR")], guide_market) == [None]


def test_demo_workspace_has_private_in_memory_database(dealer_market, data_directory):
    first, second = DemoWorkspace(), DemoWorkspace()
    save_appraisal(first, dealer_market)
    assert not data_directory.exists()
    save_appraisal(Workspace(), dealer_market, "HOST 1")
    assert [len(list_appraisals(first)), len(list_appraisals(second))] == [1, 0]
    assert "HOST 1" not in str(
        list(openpyxl.load_workbook(io.BytesIO(dealer_service.export_workspace_workbook(first))).active.values)
    )


@pytest.mark.parametrize("plate", ["", "AB12 CDE"])
@pytest.mark.parametrize("saves_before_answer", [False, True])
@pytest.mark.parametrize("is_same_vehicle", [False, True])
def test_save_draft_appraisal_after_correction_leaves_one_open_offer(
    dealer_market, plate, saves_before_answer, is_same_vehicle
):
    workspace = Workspace()
    draft = save_appraisal(workspace, dealer_market, plate)
    draft = (
        draft.update_plate("AB12 CDF") if plate else draft.update_vehicle(draft.appraisal.vehicle | {"mileage": 42_000})
    )
    if saves_before_answer:
        draft = dealer_service.save_draft_appraisal(workspace, dealer_market, draft)
    draft = draft.restore_previous_appraisal() if is_same_vehicle else draft.discard_previous_appraisal()
    dealer_service.save_draft_appraisal(workspace, dealer_market, draft)
    open_offers = [saved.appraisal for saved in list_appraisals(workspace, status=OPEN)]
    assert open_offers[0] == draft.appraisal and len(open_offers) == (1 if is_same_vehicle else 2)


def test_save_draft_appraisal_replaces_open_offer_for_the_plate(dealer_market):
    ann, bob = Workspace("ann@example.com"), Workspace("bob@example.com")
    draft = save_appraisal(ann, dealer_market)
    save_appraisal(bob, dealer_market, "ab12cde", mileage=42_000)
    assert [saved.status for saved in list_appraisals(ann)] == [OPEN, REPLACED]
    assert not dealer_service.is_draft_stored(ann, draft)
    for _ in range(2):
        save_appraisal(ann, dealer_market, "TBC")
    assert len(list_appraisals(ann, "TBC", OPEN)) == 2


def test_is_draft_stored_until_deleted(dealer_market):
    workspace = Workspace()
    draft = save_appraisal(workspace, dealer_market)
    appraisals.set_appraisal_status(workspace.database, list_appraisals(workspace)[0], BOUGHT, 6_000)
    assert dealer_service.is_draft_stored(workspace, draft)
    appraisals.delete_appraisal(workspace.database, list_appraisals(workspace)[0])
    assert not dealer_service.is_draft_stored(workspace, draft)


@pytest.fixture
def stocked_workspace(dealer_market):
    workspace, estimate = Workspace(), dealer_market.value(FIESTA).estimate
    market_repository.save_market(dealer_market)
    rows = [make_stock_row(0, estimate, 3, 6_000), make_stock_row(1, round(estimate * 1.4), 50, 6_500)]
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + "".join(rows))
    for plate in ("AB12 CDE", "XY19 ZZZ"):
        save_appraisal(workspace, dealer_market, plate)
    return workspace


def read_export(workspace):
    return pd.read_excel(io.BytesIO(dealer_service.export_workspace_workbook(workspace)), None, engine="openpyxl")


def test_export_workspace_workbook_ignores_newer_separate_market(stocked_workspace, dealer_market):
    expected = read_export(stocked_workspace)["Stock"]["Market price"].tolist()
    sales = make_dealer_sales(60)
    other = train_test_market("other", import_dataframe(sales.assign(price=sales.price * 2)))
    market_repository.save_market(replace(other, provenance=replace(other.provenance, is_separate=True)))
    assert read_export(stocked_workspace)["Stock"]["Market price"].tolist() == expected


def test_export_workspace_workbook_agrees_with_review(stocked_workspace, dealer_market):
    table = dealer_service.get_inventory_review(stocked_workspace, dealer_market).table.sort_index().round(2)
    sheets = read_export(stocked_workspace)
    exported = sheets["Stock"][["Market price", "Days in stock", "Margin", "Status", "Suggested price"]]
    expected = table[["estimate", "days_in_stock", "margin", "status", "suggested"]]
    assert exported.fillna(0).to_numpy().tolist() == expected.fillna(0).to_numpy().tolist()
    assert table.suggested.count() == 1
    assert sheets["Appraisals"]["Price now"].tolist() == table.estimate.tolist()


@pytest.mark.parametrize(
    "update",
    [
        "stock SET car = '{' WHERE id = 1",
        "stock SET car = '[]' WHERE id = 1",
        """stock SET car = '{"mileage": {}}' WHERE id = 1""",
        "stock SET car = CAST(x'ff' AS TEXT) WHERE id = 1",
        "stock SET first_seen = 'soon' WHERE id = 1",
        "stock SET asking = 'POA' WHERE id = 1",
        "stock SET vat = 'other' WHERE id = 1",
        "stock SET registration = x'00ff' WHERE id = 1",
        "appraisals SET appraisal = 'null' WHERE id = 1",
        "appraisals SET saved_on = '' WHERE id = 1",
        "stocktakes SET movements = '[[1]]'",
        "settings SET name = 'ageing rule'",
    ],
)
def test_corrupt_row_is_reported_and_hides_no_other(stocked_workspace, dealer_market, update):
    with stocked_workspace.database.begin_write() as connection:
        connection.execute(f"UPDATE {update}")
    table_name, workspace = update.split()[0], Workspace()
    assert len(dealer_service.get_inventory_review(workspace, dealer_market).table) == 2 - (table_name == "stock")
    assert len(list_appraisals(workspace)) == 2 - (table_name == "appraisals")
    assert len(inventory.list_inventory_imports(workspace.database)) == 1 - (table_name == "stocktakes")
    assert set(read_export(workspace)["Unreadable rows"]["Table"]) == {table_name}
