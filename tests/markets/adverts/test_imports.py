"""Importing sellers' adverts: their history, their sellers' names, and their separation from the sales."""

import re
from datetime import date

import pandas as pd
import pytest

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import RejectionReason
from leafsim.ingest.sellers import PRIVATE_SELLER, UNNAMED_SELLER
from leafsim.markets import Market, operations
from leafsim.markets.adverts.imports import AdvertChanges
from leafsim.pricing.adverts.advert_set import DAYS_ADVERTISED, FIRST_PRICE, IS_LISTED, PRICE_CUT_COUNT
from leafsim.storage import market_repository
from tests.advert_factories import add_adverts, estimate_prices, make_adverts, prepare_adverts
from tests.factories import FIESTA

DECEMBER_1, DECEMBER_15, DECEMBER_29 = (date(2026, 12, day) for day in (1, 15, 29))


def get_advert_table(market):
    return market.adverts.fitted.adverts.table


@pytest.mark.parametrize("has_references", [False, True])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_advert_history_tracks_cuts_and_gone_adverts_in_any_file_order(empty_market, has_references, order):
    adverts = make_adverts(empty_market, 12)
    if has_references:
        adverts["stock no"] = [f"R{number}" for number in range(12)]
    cut = adverts.assign(price=adverts.price - 300 * (adverts.index < 2))
    relisted = cut.assign(mileage=cut.mileage + 40 * has_references)
    files = [(adverts[:10], DECEMBER_1), (cut[:10], DECEMBER_15), (relisted[1:], DECEMBER_29)]
    market = empty_market
    for index in order:
        market = add_adverts(market, files[index][0], as_of=files[index][1])

    table = get_advert_table(market).set_index(FIRST_PRICE).loc[adverts.price]
    assert table[IS_LISTED].tolist() == [False] + [True] * 11
    assert table.price.tolist() == cut.price.tolist()
    assert table[PRICE_CUT_COUNT].tolist() == [1, 1] + [0] * 10
    assert table[DAYS_ADVERTISED].tolist() == [14] + [28] * 9 + [0, 0]


def test_prepare_advert_import_counts_changes_for_one_seller_only(empty_market):
    adverts = make_adverts(empty_market, 12)
    market = add_adverts(add_adverts(empty_market, adverts[:10], as_of=DECEMBER_1), adverts[:4], "Other Cars")
    newer = adverts.assign(price=adverts.price - 100 * (adverts.index == 5))[3:]
    pending = prepare_adverts(market, newer, "rival  MOTORS")
    assert pending.changes == AdvertChanges(new=2, repriced=1, unchanged=6, gone=3)
    assert pending.metadata.sellers == ("Rival Motors",)


def test_prepare_advert_import_reports_unusable_rows(empty_market):
    adverts = make_adverts(empty_market, 12)
    adverts.loc[0, "model"], adverts.loc[1, "price"] = "Nonesuch", 1_200
    pending = prepare_adverts(empty_market, adverts)
    assert pending.exclusion_counts == {RejectionReason.NOT_VALUED: 1, RejectionReason.PRICE_OUTLIER: 1}
    assert pending.excluded_rows["Row in file"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({}, ErrorCode.NO_NEW_ROWS),
        ({"currency": "EUR"}, ErrorCode.CURRENCY_MISMATCH),
        ({"seller": " "}, ErrorCode.INVALID_ARGUMENT),
        ({"seller": "You sold"}, ErrorCode.INVALID_ARGUMENT),
        ({"seller": None, "columns": {"seller": "absent"}}, ErrorCode.COLUMN_NOT_FOUND),
        ({"as_of": date(2030, 1, 1)}, ErrorCode.FUTURE_DATE),
    ],
)
def test_advert_import_rejects_invalid_request(empty_market, arguments, code):
    adverts = make_adverts(empty_market, 8)
    market = add_adverts(empty_market, adverts)
    with pytest.raises(LeafSimError) as error_info:
        add_adverts(market, adverts, **arguments)
    assert error_info.value.code is code


def test_saved_market_holds_no_private_name_or_plate(empty_market, data_directory):
    names = ["Arnold Clark"] * 5 + ["Hill Motors", "Jane Quixote", "Mr Zed Carson", "Yann Autoson", "Xavier Private"]
    adverts = make_adverts(empty_market, 10).assign(
        vendor=names,
        kind=["Trade"] * 8 + ["Private", ""],
        contact="Wilma Wyvern",
        reg=[f"AB21 CD{letter}" for letter in "ABCDEFGHJK"],
    )
    market = add_adverts(empty_market, adverts, None, columns={"seller": "vendor"})
    expected = [*names[:6], UNNAMED_SELLER, UNNAMED_SELLER, PRIVATE_SELLER, PRIVATE_SELLER]
    assert get_advert_table(market).seller.tolist() == expected

    market_repository.save_market(market)
    paths = [*data_directory.rglob("advert*.parquet"), *data_directory.rglob("*.json")]
    stored = " ".join(
        pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text() for path in paths
    )
    assert "Hill Motors" in stored
    plate_prefixes = ("AB21 CD", "AB21CD", "ab21cd")
    assert [
        text for text in ("Quixote", "Carson", "Autoson", "Xavier", "Wyvern", *plate_prefixes) if text in stored
    ] == []
    without_arrays = re.sub(r"[A-Za-z0-9+/]{200,}", "", stored)  # four characters can occur by chance in base64
    assert "AB21" not in without_arrays


def test_adverts_stay_out_of_sales_and_survive_saving(sales_market, guide_market):
    adverts = make_adverts(guide_market, 40, 1.1).assign(status="Sold", sold_date="2026-12-30")
    market_repository.save_market(added := add_adverts(sales_market, adverts))
    market = Market.open()
    pd.testing.assert_frame_equal(market.ledger.sales, sales_market.ledger.sales)
    assert (len(market.vehicles), market.holdout_report.holdout) == (40, sales_market.holdout_report.holdout)
    assert estimate_prices(market, adverts).tolist() == estimate_prices(added, adverts).tolist()
    comparables = [comparable for comparable in market.value(FIESTA).comparables if comparable.seller]
    assert {(row.price_kind, row.is_dealer_row, pd.isna(row.car["sale_date"])) for row in comparables} == {
        ("advertised", False, True)
    }


def test_undo_takes_back_adverts_before_earlier_sales(sales_market, guide_market):
    adverts = make_adverts(guide_market, 20)
    first = add_adverts(sales_market, adverts, as_of=DECEMBER_1)
    undone = operations.undo_last_import(add_adverts(first, adverts[10:]))
    pd.testing.assert_frame_equal(get_advert_table(undone), get_advert_table(first))
    without_adverts = operations.undo_last_import(undone)
    assert (without_adverts.adverts.fitted, without_adverts.sources) == (None, sales_market.sources)
