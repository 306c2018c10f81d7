"""Test how successive imports add, correct and cancel sales."""

from dataclasses import replace

import pandas as pd
import pytest

from leafsim.ingest import RejectionReason, UploadedFile
from leafsim.markets import imports
from leafsim.markets.import_report import OUTCOME_CORRECTED, OUTCOME_NEW, OUTCOME_WITHDRAWN, ROW_NUMBER_COLUMN
from leafsim.markets.ledger import Ledger
from leafsim.markets.market_data import Provenance
from leafsim.markets.source_file import SourceFile, SourceMetadata
from tests.factories import import_dataframe, import_uploads, make_zip_upload, prepare_append, train_test_market
from tests.markets.helpers import INITIAL_SALES, NEW_SALES, count_outcomes, get_sale_prices

LAST_DATE = pd.Timestamp("2026-12-31")


def parse_deal_lines(lines, number):
    """Return source `number`, with a row of U1000 for each (amount, days after its invoice, status) in `lines`."""
    table = pd.DataFrame(lines, columns=["price", "days", "status"])
    table["sale_date"] = pd.Timestamp("2026-09-01") + pd.to_timedelta(table.pop("days").astype(float), "D")
    table = table.assign(**INITIAL_SALES.iloc[0][["stock_no", "make", "model", "year", "mileage"]])
    sales = import_dataframe(pd.concat([table, NEW_SALES[:3].assign(sale_date=LAST_DATE)[table.columns]]))
    metadata = SourceMetadata(number, number, "sales.csv", "2027-01-08", "2026-12-31", len(lines))
    return SourceFile.from_rows(metadata, imports._append_retractions(sales))


@pytest.fixture(scope="module")
def invoice_source():
    return parse_deal_lines([(10_000, 0, "Sold")], 1)


def test_ledger_links_rows_by_identifier(target_market):
    overlap = INITIAL_SALES[:10].copy()
    overlap.loc[0, "price"] -= 300
    overlap.loc[1, "mileage"] += 450
    overlap.loc[2, "status"] = "Cancelled"
    same_attributes = NEW_SALES[:1].assign(stock_no="U9", reg="ZZ99 ZZZ")
    pending = prepare_append(target_market, pd.concat([overlap, NEW_SALES, same_attributes]))
    assert count_outcomes(pending) == {
        OUTCOME_NEW: 31,
        OUTCOME_CORRECTED: 2,
        OUTCOME_WITHDRAWN: 1,
        RejectionReason.ALREADY_IMPORTED: 7,
    }
    assert len(pending.ledger.sales) == 130
    assert (
        get_sale_prices(pending, "U1000") == [INITIAL_SALES.price[0] - 300] and get_sale_prices(pending, "U1002") == []
    )
    assert pending.report.all_rows[ROW_NUMBER_COLUMN].tolist() == list(range(2, 43))


def test_ledger_withdraws_sale_later_marked_salvage(target_market):
    repeated = pd.concat([INITIAL_SALES[:10], NEW_SALES]).assign(notes="Two keys")
    repeated.loc[[3, 105], "notes"] = "Cat S, repaired"
    pending = prepare_append(target_market, repeated)
    assert count_outcomes(pending) == {
        OUTCOME_NEW: 29,
        OUTCOME_WITHDRAWN: 1,
        RejectionReason.ALREADY_IMPORTED: 9,
        RejectionReason.SALVAGE: 1,
    }
    assert get_sale_prices(pending, "U1003") == get_sale_prices(pending, "U1105") == []
    assert count_outcomes(prepare_append(target_market, repeated.loc[[3]])) == {OUTCOME_WITHDRAWN: 1}


@pytest.mark.parametrize("identifier_columns", [["stock_no"], ["reg"], []])
def test_ledger_links_rows_with_missing_or_reformatted_identifiers(target_market, identifier_columns):
    repeated = INITIAL_SALES[:10].assign(
        reg=INITIAL_SALES.reg.str.lower().str.replace(" ", ""), make=INITIAL_SALES.make.str.upper()
    )
    repeated = repeated.drop(columns=[name for name in ("stock_no", "reg") if name not in identifier_columns])
    repeated.loc[0, "price"] += 200
    assert count_outcomes(prepare_append(target_market, repeated)) == {
        OUTCOME_CORRECTED: 1,
        RejectionReason.ALREADY_IMPORTED: 9,
    }


def test_ledger_counts_resale_as_new_sale():
    earlier = INITIAL_SALES.assign(
        sale_date=INITIAL_SALES.sale_date - pd.DateOffset(years=1), year=INITIAL_SALES.year - 1
    )
    resales = earlier[:3].assign(
        sale_date=INITIAL_SALES.sale_date, mileage=INITIAL_SALES.mileage + 900, price=INITIAL_SALES.price * 0.9
    )
    resales.loc[2, "status"] = "Cancelled"  # cancels the resale, not the first sale
    pending = prepare_append(train_test_market("m", import_dataframe(earlier)), resales)
    assert (
        count_outcomes(pending) == {OUTCOME_NEW: 2, RejectionReason.NOT_COMPLETED: 1}
        and len(pending.ledger.sales) == 102
    )


def test_ledger_counts_reused_stock_number_as_new_sale(target_market):
    others = NEW_SALES.drop(columns="reg").assign(stock_no=INITIAL_SALES.stock_no[:30].tolist())
    assert count_outcomes(prepare_append(target_market, others)) == {OUTCOME_NEW: 30}


def test_ledger_credit_note_cancels_only_matching_invoice(target_market):
    credits = INITIAL_SALES[:2].assign(
        price=-INITIAL_SALES.price, sale_date=pd.Timestamp("2026-12-31"), status="Credit note"
    )
    repeated = INITIAL_SALES[:1].assign(price=INITIAL_SALES.price - 500)
    pending = prepare_append(target_market, pd.concat([NEW_SALES, repeated, credits]))
    assert (
        get_sale_prices(pending, "U1000") == [INITIAL_SALES.price[0] - 500] and get_sale_prices(pending, "U1001") == []
    )


def test_ledger_uses_latest_price_of_repeated_advert():
    original_adverts = INITIAL_SALES.drop(columns=["sale_date", "status", "reg"]).assign(
        **{"date listed": "2025-03-01"}
    )
    reduced_adverts = [
        original_adverts.assign(price=original_adverts.price - 100 * n, **{"date listed": f"2025-03-{n + 1}5"})
        for n in (1, 0)
    ]
    sales = imports.merge_sales(import_dataframe(pd.concat([*reduced_adverts, original_adverts]))).ledger.sales
    assert sorted(sales.price) == sorted(original_adverts.price - 100)


def test_ledger_preserves_raw_derivative():
    derivative = "2.0 TDI SE Nav 5dr DSG"
    assert (
        imports.merge_sales(import_dataframe(INITIAL_SALES.assign(derivative=derivative)))
        .ledger.sales.derivative.eq(derivative)
        .all()
    )


def test_ledger_preserves_values_of_mixed_type_column():
    graded = train_test_market("m", import_dataframe(INITIAL_SALES.assign(grade=[1, 2, 3, 4] * 25)))
    pending = prepare_append(graded, NEW_SALES.assign(grade=["Good", "Fair"] * 15))
    assert pending.ledger.sales.grade.astype(str).tolist() == ["1", "2", "3", "4"] * 25 + ["Good", "Fair"] * 15
    assert any("Grade holds figures in one file" in note for note in pending.notes)


@pytest.mark.parametrize(
    ("files", "expected_prices"),
    [
        pytest.param([[(0, 0, "Cancelled")]], [], id="cancellation at price 0"),
        pytest.param([[(10_000, 0, "Sold"), (0, 0, "Cancelled")]], [], id="invoice and cancellation"),
        pytest.param([[(-500, 3, "Cancelled")]], [], id="cancellation with a returned deposit"),
        pytest.param([[(10_000, None, "In stock")]], [], id="back in stock"),
        pytest.param([[(-150, 3, "Sold")]], [9_850], id="goodwill credit"),
        pytest.param([[(150, 3, "Credit note")]], [9_850], id="unsigned credit note"),
        pytest.param([[(-150, 3, "Sold")], [(-150, 3, "Sold"), (-50, 4, "Sold")]], [9_800], id="repeated credit"),
        pytest.param([[(-150, 3, "Sold")], [(9_850, 0, "Sold")]], [9_850], id="price restated net"),
        pytest.param([[(-150, 3, "Sold")], [(-9_850, 5, "Sold")]], [], id="balance credited"),
        pytest.param([[(2_495, 3, "Sold")]], [10_000], id="warranty invoice"),
        pytest.param([[(2_495, 3, "Sold"), (-2_495, 5, "Sold")]], [10_000], id="warranty credited"),
        pytest.param([[(2_495, 3, "Sold")], [(-10_000, 5, "Sold")]], [], id="warranty outlasts the sale"),
        pytest.param([[(-10_000, 3, "Sold"), (10_000, 3, "Sold")]], [10_000], id="reissued invoice"),
        pytest.param([[(-10_000, 3, "Sold")], [(9_000, 20, "Sold")]], [9_000], id="resale"),
        pytest.param([[(10_000, 2, "Sold")], [(10_000, 2, "Cancelled")]], [], id="moved, then cancelled"),
    ],
)
def test_ledger_nets_deal_and_ignores_reimported_file(invoice_source, files, expected_prices):
    sources = [invoice_source, *(parse_deal_lines(lines, number) for number, lines in enumerate(files, 2))]
    next_number = len(sources) + 1
    reimported = replace(
        invoice_source, metadata=replace(invoice_source.metadata, number=next_number, import_number=next_number)
    )
    for ledger_sources in (sources, [*sources, reimported]):
        sales = Ledger.from_sources(ledger_sources, "sold", Provenance()).sales
        assert sales.price[sales.stock_number == "U1000"].tolist() == expected_prices


def test_ledger_keeps_sale_of_vehicle_bought_back(target_market):
    bought_back = INITIAL_SALES[:1].assign(stock_no="U9999", status="In stock", sale_date=pd.NaT)
    pending = prepare_append(target_market, pd.concat([bought_back, NEW_SALES]))
    assert count_outcomes(pending) == {OUTCOME_NEW: 30, RejectionReason.NOT_COMPLETED: 1}


def test_ledger_counts_supplied_costs_as_corrections(target_market):
    pending = prepare_append(target_market, INITIAL_SALES.assign(**{"Purchase price": INITIAL_SALES.price - 1_500}))
    assert count_outcomes(pending) == {OUTCOME_CORRECTED: 100}
    assert (pending.ledger.sales.price - pending.ledger.sales.purchase_price).eq(1_500).all()


def test_ledger_links_files_with_same_name_in_zip():
    sales = INITIAL_SALES.drop(columns=["stock_no", "reg"])
    files = {"october/sales.csv": sales[:70].to_csv(index=False), "november/sales.csv": sales[40:].to_csv(index=False)}
    pending = imports.merge_sales(import_uploads(make_zip_upload("exports.zip", files)))
    assert len(pending.sources) == 2 and sorted(pending.ledger.sales.price) == sorted(sales.price)


@pytest.mark.parametrize("months", [("one", "two"), ("two", "one"), ("one", "two", "one")])
def test_ledger_resolves_case_44_in_any_order(target_market, public_data_directory, months):
    paths = [public_data_directory / "cases" / f"44-month-{month}.csv" for month in months]
    exports = [import_uploads(UploadedFile.from_path(path)) for path in paths]
    pending = imports.merge_sales(exports[0])
    for export in exports[1:]:
        pending = imports.merge_sales(export, target=replace(target_market, sources=pending.sources))
    assert len(pending.ledger.sales) == 88
    prices = [get_sale_prices(pending, f"U4401000{index}") for index in range(5)]
    assert prices == [[], [15_700], [12_370], [11_770], []]
