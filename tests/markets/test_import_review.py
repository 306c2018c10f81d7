"""Test the review items of an import, and that their overrules reverse them and outlast later imports."""

import pandas as pd
import pytest

from leafsim.markets import imports, operations
from leafsim.markets.import_review import ReviewKind
from tests.factories import prepare_append
from tests.markets.helpers import INITIAL_SALES, NEW_SALES, commit_import, get_sale_prices

pytestmark = pytest.mark.usefixtures("skip_training")

SALE = INITIAL_SALES.sort_values("sale_date")[:1]
STOCK_NUMBER, PRICE = SALE.stock_no.item(), SALE.price.item()
MOVED_SALE = SALE.assign(stock_no=None, reg=None, sale_date=SALE.sale_date + pd.Timedelta(days=2))


def get_prices(market):
    return market.ledger.sales.query("mileage == @SALE.mileage.item()").price.tolist()


def overrule_all(pending):
    overrules = {row_id: action for item in pending.review_items for row_id, action in item.overrules.items()}
    return imports.apply_overrules(pending, overrules)


@pytest.mark.parametrize(
    ("row", "kind", "default_prices", "overruled_prices"),
    [
        (SALE.assign(status="Cancelled", price=0), ReviewKind.WITHDRAWAL, [], [PRICE]),
        (SALE.assign(status="In stock", sale_date=pd.NaT), ReviewKind.WITHDRAWAL, [], [PRICE]),
        (SALE.assign(price=PRICE + 5_000), ReviewKind.LARGE_CORRECTION, [PRICE + 5_000], [PRICE]),
        (SALE.assign(price=PRICE // 3), ReviewKind.ADD_ON, [PRICE], [PRICE // 3]),
        (MOVED_SALE, ReviewKind.LIKELY_DUPLICATE, [PRICE], [PRICE, PRICE]),
    ],
)
def test_overrule_reverses_item_and_outlasts_its_file(target_market, row, kind, default_prices, overruled_prices):
    pending = prepare_append(
        target_market, pd.concat([row, NEW_SALES[:15].assign(sale_date=pd.Timestamp("2027-01-02"))])
    )
    [item] = pending.review_items
    assert (item.kind, item.old_values["price"]) == (kind, PRICE)
    assert get_prices(pending) == default_prices

    market = commit_import(overrule_all(pending))
    assert get_prices(market) == overruled_prices
    assert operations.undo_last_import(market).provenance.overrules == {}

    later_sales = NEW_SALES[15:].assign(sale_date=pd.Timestamp("2027-01-05"))
    repeated = prepare_append(market, pd.concat([row, later_sales]))
    assert repeated.review_items == []
    market = commit_import(repeated)
    assert get_prices(market) == overruled_prices
    market = operations.remove_source_files(market, [2])
    assert get_prices(market) == overruled_prices

    [row_id] = market.provenance.overrules
    assert get_prices(operations.clear_overrules(market, market.ledger.rows["sale id"][row_id])) == default_prices


@pytest.mark.parametrize("amendment", [SALE.assign(price=PRICE - 100), SALE.assign(status="Cancelled")])
def test_overrule_applies_outdated_row(target_market, amendment):
    market = commit_import(prepare_append(target_market, amendment))
    pending = prepare_append(market, INITIAL_SALES)
    assert [item.kind for item in pending.review_items] == [ReviewKind.OUTDATED] and not pending.has_changes
    overruled = overrule_all(pending)
    assert overruled.has_changes and get_sale_prices(overruled, STOCK_NUMBER) == [PRICE]


def test_review_items_omit_small_corrections_and_repeats(target_market):
    assert prepare_append(target_market, INITIAL_SALES.assign(price=INITIAL_SALES.price - 50)).review_items == []
    assert prepare_append(target_market, INITIAL_SALES).review_items == []
