"""Test `leafsim.ingest.validation` through the import API."""

import pandas as pd

from leafsim.errors import ErrorCode
from leafsim.ingest import RejectionReason
from tests.factories import (
    expect_ambiguity_error,
    get_key_values,
    import_sales_files,
    import_uploads,
    import_with_answer,
)
from tests.ingest.sample_files import DEALER_CSV, SOLD_VEHICLES, VEHICLES


def test_rejected_rows_have_reason_and_row_number():
    rows = {
        "Ford,Fiesta,2022,30000,Manual,Petrol,1.0,1,2026-05-01": RejectionReason.PLACEHOLDER_PRICE,
        "Ford,Fiesta,2022,999999,Manual,Petrol,1.0,9000,2026-05-01": RejectionReason.INVALID_MILEAGE,
        "Ford,Fiesta,2060,30000,Manual,Petrol,1.0,9000,2026-05-01": RejectionReason.INVALID_YEAR,
        "Ford,Fiesta,2022,30000,Manual,Petrol,1.0,POA,2026-05-01": RejectionReason.MISSING_PRICE,
        "Ford,Fiesta,2022,30,000,Manual,Petrol,1.0,9000,2026-05-01": RejectionReason.EXTRA_CELLS,
        DEALER_CSV.splitlines()[1]: RejectionReason.DUPLICATE,
    }
    valid_lines = [
        "Ferrari,812,2023,3000,Automatic,Petrol,6.5,310000,2026-05-01",
        "BMW,i3,2022,9000,Automatic,Electric,0,19000,2026-05-01",
    ]
    sales = import_uploads(DEALER_CSV + "\n".join([*rows, *valid_lines]))
    assert sales.rejected_rows["Left out because"].tolist() == list(rows.values())
    assert sales.rejected_rows["Row in file"].tolist() == list(range(122, 128))
    assert sales.vehicles.tail(2)[["price", "engine_size"]].to_numpy().tolist() == [[310_000, 6.5], [19_000, 0]]


def test_duplicate_rows_require_equal_registrations():
    sales = import_sales_files(pd.concat([SOLD_VEHICLES, SOLD_VEHICLES[:1], SOLD_VEHICLES[1:2].assign(Reg="ZZ20 ZZZ")]))
    assert len(sales.vehicles) == 61
    assert sales.rejection_counts == {RejectionReason.DUPLICATE: 1}


def test_mass_rejection_raises_until_confirmed():
    table = VEHICLES.assign(price=VEHICLES.price.mask(VEHICLES.index < 25, 1))
    error = expect_ambiguity_error(table)
    assert error.code is ErrorCode.TOO_MANY_REJECTED_ROWS
    assert all(value in str(error) for value in ("25 of 60", RejectionReason.PLACEHOLDER_PRICE, "row 2 "))
    assert get_key_values(import_with_answer(table, error, "Carry on").vehicles) == get_key_values(VEHICLES[25:])


def test_mass_rejection_counts_only_dated_unsold_rows():
    table = SOLD_VEHICLES.assign(Status=["Sold", "Reserved"] * 30)
    assert RejectionReason.NOT_COMPLETED in str(expect_ambiguity_error(table))
    assert get_key_values(
        import_sales_files(table.assign(sale_date=SOLD_VEHICLES.sale_date[::2])).vehicles
    ) == get_key_values(SOLD_VEHICLES[::2])
