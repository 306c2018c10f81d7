"""Test appending to a market, undo and removal."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from leafsim.dealer import backtest
from leafsim.errors import ErrorCode
from leafsim.ingest import RejectionReason
from leafsim.markets import operations
from tests.assertions import raises_code
from tests.factories import (
    FIESTA,
    append_and_retrain,
    import_dataframe,
    make_dealer_sales,
    prepare_append,
    train_test_market,
)
from tests.markets.helpers import INITIAL_SALES, NEW_SALES, commit_import, count_outcomes, get_sale_prices


def test_apply_import_requires_date_for_dated_market(dealer_market):
    with raises_code(ErrorCode.DATE_REQUIRED):
        append_and_retrain(dealer_market, make_dealer_sales(30, seed=4).drop(columns="sale_date"))


def test_apply_import_rejects_unchanged_file_and_other_currency(target_market):
    with raises_code(ErrorCode.NO_NEW_ROWS):
        append_and_retrain(target_market, INITIAL_SALES)
    with raises_code(ErrorCode.CURRENCY_MISMATCH, match=r"GBP.*EUR"):
        prepare_append(target_market, NEW_SALES, currency="EUR", unit="miles")


@pytest.mark.slow
def test_operations_undo_remove_and_restore_from_sources(target_market):
    amended = pd.concat(
        [
            INITIAL_SALES[:1].assign(price=INITIAL_SALES.price + 900),
            INITIAL_SALES[1:2].assign(status="Cancelled"),
            NEW_SALES,
        ]
    )
    appended = append_and_retrain(target_market, amended, name="next.csv")
    assert [source.metadata.file_name for source in appended.sources] == ["sales.csv", "next.csv"]
    assert (
        appended.vehicles.index[0] == target_market.vehicles.index[0]
        and appended.vehicles.price.iloc[0] == INITIAL_SALES.price[0] + 900
    )

    undone = operations.undo_last_import(appended)
    assert undone.vehicles.equals(target_market.vehicles) and undone.value(FIESTA) == target_market.value(FIESTA)
    with raises_code(ErrorCode.TOO_FEW_ROWS):
        operations.remove_source_files(appended, [1])

    sale = target_market.vehicles.index[5]
    reduced = operations.remove_sale(target_market, sale)
    assert reduced.vehicles.index.tolist() == target_market.vehicles.index.drop(sale).tolist()
    assert count_outcomes(prepare_append(reduced, INITIAL_SALES[4:6])) == {
        RejectionReason.ALREADY_IMPORTED: 1,
        RejectionReason.REMOVED_BY_USER: 1,
    }
    assert operations.restore_sale(reduced, sale).vehicles.equals(target_market.vehicles)


def test_operations_reject_read_only_market(target_market, guide_market):
    for public in (replace(target_market, provenance=replace(target_market.provenance, is_public=True)), guide_market):
        with raises_code(ErrorCode.MARKET_READ_ONLY):
            prepare_append(public, NEW_SALES)
        with raises_code(ErrorCode.MARKET_READ_ONLY):
            operations.undo_last_import(public)


def test_merge_sales_rejects_other_price_kind(target_market):
    adverts = INITIAL_SALES.drop(columns=["sale_date", "status"])
    with raises_code(ErrorCode.PRICE_KIND_MISMATCH, match=r"adverts.*sales"):
        prepare_append(train_test_market("adverts", import_dataframe(adverts)), NEW_SALES)
    with raises_code(ErrorCode.PRICE_KIND_MISMATCH):
        prepare_append(target_market, adverts.rename(columns={"price": "Asking price"}), as_of=date(2026, 12, 1))


def test_remove_source_files_keeps_sale_removed(target_market, skip_training):
    market = operations.remove_sale(target_market, target_market.ledger.sales.index[0])
    overlapping = commit_import(prepare_append(market, pd.concat([INITIAL_SALES[:1], NEW_SALES])))
    assert get_sale_prices(operations.remove_source_files(overlapping, [1]), "U1000") == []

    disjoint = operations.remove_source_files(commit_import(prepare_append(market, NEW_SALES)), [1])
    reimported = commit_import(prepare_append(disjoint, INITIAL_SALES))
    [sale_id] = reimported.ledger.removed_sales.index
    assert get_sale_prices(operations.restore_sale(reimported, sale_id), "U1000") == [INITIAL_SALES.price[0]]


def test_undo_last_import_restores_import_options(target_market, skip_training):
    day_first = NEW_SALES[:5].assign(sale_date="25/10/2026")
    market = commit_import(prepare_append(target_market, day_first))
    market = commit_import(prepare_append(market, NEW_SALES[5:10].assign(sale_date="10/25/2026")))
    november = NEW_SALES[10:22].assign(sale_date=[f"{day:02}/11/2026" for day in range(1, 13)])
    pending = prepare_append(operations.undo_last_import(market), november)
    assert pending.sales.rows.sale_date.dt.month.tolist() == [11] * 12


def test_merge_sales_inherits_column_that_one_file_lacks(target_market, skip_training):
    colours = ["Red", "Blue"] * 5
    first = prepare_append(target_market, NEW_SALES[:10].assign(colour=colours), extra_feature_headers=["colour"])
    market = commit_import(prepare_append(commit_import(first), NEW_SALES[10:20]))
    assert prepare_append(market, NEW_SALES[20:].assign(colour=colours)).sales.rows.colour.tolist() == colours


def test_forecasts_never_join_file_that_reuses_sale_ids(target_market, skip_training):
    pending = prepare_append(target_market, NEW_SALES[:15])
    forecasts = backtest.compute_forecasts(target_market, pending.ledger.sales, pending.sources)
    market = commit_import(pending)
    assert len(backtest.join_forecasts_to_sales(forecasts, market)) == 15

    # The forecasts of this import are not saved, as if the process were killed after saving the market.
    market = commit_import(prepare_append(operations.undo_last_import(market), NEW_SALES[15:]))
    assert market.ledger.sales.index.equals(pending.ledger.sales.index)
    assert backtest.join_forecasts_to_sales(forecasts, market).empty
