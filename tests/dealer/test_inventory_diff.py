"""Tests of the diff between the stored inventory and a new stock list."""

from dataclasses import replace
from datetime import date

import pytest

from leafsim.dealer.inventory import DamageMark, FactSource
from leafsim.dealer.inventory_diff import ADDED, COST_CHANGE_TYPES, REMOVED, REPRICED
from leafsim.dealer.inventory_merge import apply_edits
from leafsim.dealer.saved_appraisal import BOUGHT, OPEN
from leafsim.dealer.stock_status import StockStatus
from leafsim.errors import ErrorCode
from leafsim.services import Workspace, dealer_service
from leafsim.storage import appraisals, inventory
from leafsim.storage.inventory import load_inventory
from tests.assertions import raises_code
from tests.dealer.helpers import (
    STOCK_HEADER,
    import_stock_csv,
    make_stock_row,
    price_csv,
    save_fiesta_appraisal,
)
from tests.services.helpers import list_appraisals


def load_purchase_prices(workspace):
    return [item.purchase_price for item in load_inventory(workspace.database).in_stock]


def test_inventory_update_adds_removes_and_reprices(dealer_market):
    workspace = Workspace()
    rows = [
        make_stock_row(0, 9_000, purchase_price=7_000),
        make_stock_row(1, 9_100, purchase_price=7_100),
        make_stock_row(2, 9_200),
    ]
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + "".join(rows))
    for plate in ("ab23xxd", "WAITING"):
        saved = save_fiesta_appraisal(workspace, dealer_market, plate)
        appraisals.set_appraisal_status(workspace.database, saved, BOUGHT, 6_500)
    stale_update = dealer_service.prepare_inventory_update(
        workspace, price_csv(dealer_market, STOCK_HEADER + make_stock_row(9, 9_000))
    )

    rows = [
        make_stock_row(0, 8_800),
        make_stock_row(2, 9_200, plate=""),
        make_stock_row(3, 9_300),
        2 * make_stock_row(4, 9_400),
    ]
    assert import_stock_csv(workspace, dealer_market, STOCK_HEADER + "".join(rows)) == [
        (REPRICED, "AB23 XXA", 9_000, 8_800),
        (REPRICED, "AB23 XXD", None, 9_300),
        (ADDED, "AB23 XXE", None, 9_400),
        (REMOVED, "AB23 XXB", 9_100, None),
    ]
    with raises_code(ErrorCode.WRITE_CONFLICT):
        dealer_service.apply_inventory_update(workspace, stale_update)
    items = dealer_service.get_inventory_review(Workspace(), dealer_market).items
    expected = {"AB23 XXA": 7_000, "AB23 XXC": None, "AB23 XXD": 6_500, "WAITING": 6_500, "AB23 XXE": None}
    assert {item.display_identifier: item.purchase_price for item in items} == expected

    # A removed item that is listed again regains its purchase price.
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + make_stock_row(1, 9_100))
    assert load_purchase_prices(workspace) == [7_100, 6_500]


def test_inventory_update_missing_or_reused_identifiers(dealer_market):
    workspace = Workspace()
    text = "Make,Model,Year,Mileage,Price,Status\n" + 2 * "Ford,Focus,2022,30000,9000,In stock\n"
    assert len(import_stock_csv(workspace, dealer_market, text + "Ford,Fiesta,2022,30000,9000,Sold\n")) == 2
    assert import_stock_csv(workspace, dealer_market, text) == []
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + make_stock_row(0, 9_000, purchase_price=7_000))
    import_stock_csv(workspace, dealer_market, STOCK_HEADER + "S0,CD19 AAA,VW,Golf,2019,60000,9000,,,\n")
    assert load_purchase_prices(workspace) == [None]


REMARKS_HEADER = "Reg,Make,Model,Year,Mileage,Price,Cost,Remarks,Status\n"


def import_car(workspace, market, plate="AB23 XXA", mileage=24_000, cost="", remarks="", status="In stock"):
    """Import a list of one Fiesta, asking 7,000, and one Golf. Return the changes."""
    rows = f"{plate},Ford,Fiesta,2023,{mileage},7000,{cost},{remarks},{status}\n"
    rows += "CD19 AAA,VW,Golf,2019,60000,9000,5000,,In stock\n"
    return import_stock_csv(workspace, market, REMARKS_HEADER + rows)


def load_fiestas(workspace):
    return [item for item in load_inventory(workspace.database).items if item.vehicle["model"] == "Fiesta"]


def edit_fiesta(workspace, **values):
    inventory.update_inventory_item(workspace.database, apply_edits(load_fiestas(workspace)[-1], **values))


def buy_fiesta(workspace, market, plate, price=6_500):
    appraisals.set_appraisal_status(workspace.database, save_fiesta_appraisal(workspace, market, plate), BOUGHT, price)


def test_inventory_update_damage_mark_survives_until_overruled(dealer_market):
    workspace, marks = Workspace(), []
    for remarks in ("Cat N", "", "accident damage", None, "", "CAT N", "non runner"):
        if remarks is None:
            edit_fiesta(workspace, damage=DamageMark.OVERRULED)
        else:
            import_car(workspace, dealer_market, remarks=remarks)
        status = dealer_service.get_inventory_review(workspace, dealer_market).table.status[0]
        marks.append(load_fiestas(workspace)[0].damage)
        assert (status == StockStatus.DAMAGED) == (marks[-1] is DamageMark.DAMAGED)
    assert marks == [DamageMark.DAMAGED] * 3 + [DamageMark.OVERRULED] * 3 + [DamageMark.DAMAGED]


def test_inventory_update_damage_mark_follows_plate_to_later_stay(dealer_market):
    workspace = Workspace()
    import_car(workspace, dealer_market, cost=5_000, remarks="Cat N")
    edit_fiesta(workspace, left_on="2026-01-01")
    import_car(workspace, dealer_market, mileage=31_000)
    assert [(item.is_damaged, item.purchase_price) for item in load_fiestas(workspace)] == [(True, 5_000), (True, None)]


def test_inventory_update_typed_cost_has_precedence_and_differences_are_reported(dealer_market):
    workspace, (replaced_type, retained_type) = Workspace(), COST_CHANGE_TYPES["purchase_price"]
    import_car(workspace, dealer_market, cost=5_000)
    assert import_car(workspace, dealer_market, cost=5_100) == [(replaced_type, "AB23 XXA", 5_000, 5_100)]
    edit_fiesta(workspace, purchase_price=5_600, asking_price=7_000)
    assert import_car(workspace, dealer_market, cost=5_100) == [(retained_type, "AB23 XXA", 5_600, 5_100)]
    [item] = load_fiestas(workspace)
    assert (item.purchase_price, item.get_source("purchase_price")) == (5_600, FactSource.MANUAL)
    edit_fiesta(workspace, purchase_price=None)
    import_car(workspace, dealer_market, cost=5_100)
    assert load_fiestas(workspace)[0].purchase_price == 5_100


def test_add_purchase_without_plate_asks_and_retains_alike_cost(dealer_market):
    workspace = Workspace()
    import_car(workspace, dealer_market, cost=5_000)
    buy_fiesta(workspace, dealer_market, "")
    review = dealer_service.get_inventory_review(workspace, dealer_market)
    assert [item.purchase_price for pair in review.possible_duplicates for item in pair] == [5_000, 6_500]
    assert (review.table.status == StockStatus.POSSIBLE_DUPLICATE).sum() == 2
    edit_fiesta(workspace, possible_match_id=None)
    import_car(workspace, dealer_market, cost=5_000)
    assert [item.purchase_price for item in load_fiestas(workspace)] == [5_000, 6_500]
    assert dealer_service.get_inventory_review(workspace, dealer_market).possible_duplicates == []


def test_merge_and_split_purchase_listed_with_more_miles(dealer_market):
    workspace = Workspace()
    buy_fiesta(workspace, dealer_market, "")
    import_car(workspace, dealer_market, mileage=24_012, cost=5_000)
    [pair] = dealer_service.get_inventory_review(workspace, dealer_market).possible_duplicates
    inventory.merge_inventory_items(workspace.database, *pair)
    with raises_code(ErrorCode.WRITE_CONFLICT):
        inventory.merge_inventory_items(workspace.database, *pair)
    import_car(workspace, dealer_market, mileage=24_020)
    edit_fiesta(workspace, preparation=123)
    [merged] = load_fiestas(workspace)
    assert (merged.registration, merged.purchase_price, merged.asking_price) == ("AB23 XXA", 6_500, 7_000)

    inventory.split_inventory_item(workspace.database, merged)
    listed, purchase = load_fiestas(workspace)
    assert (listed.purchase_price, listed.preparation, listed.vehicle["mileage"]) == (5_000, 123, 24_020)
    assert (listed.appraisal_id, listed.sources) == (None, {"preparation": FactSource.MANUAL})
    assert replace(purchase, id=pair[0].id, version=pair[0].version) == pair[0]


@pytest.mark.parametrize("plate", ["AB23 XXA", ""])
def test_inventory_update_first_mention_as_sold_removes_purchase(dealer_market, plate):
    workspace = Workspace()
    buy_fiesta(workspace, dealer_market, plate)
    for _ in range(2):  # a list may repeat a sale
        import_car(workspace, dealer_market, mileage=24_012, status="Sold")
    pairs = dealer_service.get_inventory_review(workspace, dealer_market).possible_duplicates
    assert len(pairs) == (not plate)
    for pair in pairs:
        inventory.merge_inventory_items(workspace.database, *pair)
    assert [(item.left_on, item.purchase_price) for item in load_fiestas(workspace)] == [(str(date.today()), 6_500)]


def test_inventory_update_earlier_sale_does_not_remove_buyback(dealer_market):
    workspace = Workspace()
    import_car(workspace, dealer_market)
    import_car(workspace, dealer_market, status="Sold")
    buy_fiesta(workspace, dealer_market, "AB23 XXA")
    import_car(workspace, dealer_market, status="Sold")
    assert [item.left_on is None for item in load_fiestas(workspace)] == [False, True]


def test_reopen_retains_departed_purchase(dealer_market):
    workspace = Workspace()
    buy_fiesta(workspace, dealer_market, "AB23 XXA")
    edit_fiesta(workspace, left_on="2027-01-08", preparation=321)
    appraisals.set_appraisal_status(workspace.database, list_appraisals(workspace)[0], OPEN)
    assert [(item.left_on, item.total_cost) for item in load_fiestas(workspace)] == [("2027-01-08", 6_821)]
    appraisals.set_appraisal_status(workspace.database, list_appraisals(workspace)[0], BOUGHT, 6_000)
    assert [(item.left_on, item.total_cost) for item in load_fiestas(workspace)] == [("2027-01-08", 6_321)]
