"""Test `leafsim.ingest.mapping.identifiers` through the import API."""

from tests.factories import import_sales_files
from tests.ingest.sample_files import SOLD_VEHICLES, VEHICLES


def test_parse_identifiers_ignores_placeholders_and_row_counters():
    plates = SOLD_VEHICLES.Reg.mask(SOLD_VEHICLES.index < 6, ["TBC", "N/A", "", "STOCK", "STOCK", "STOCK"] * 10)
    rows = import_sales_files(
        SOLD_VEHICLES.assign(Reg=plates, **{"Stock No": SOLD_VEHICLES.index + 1, "id": SOLD_VEHICLES.index + 500})
    ).rows
    assert rows.registration.isna().tolist() == [True] * 6 + [False] * 54
    assert rows.registration.dtype == "str"
    assert "stock_number" not in rows


def test_identifier_override_selects_or_disables_column():
    table = VEHICLES.assign(Kennung=VEHICLES.index.map("K-{}".format))
    assert import_sales_files(table, columns={"reference": "Kennung"}).rows.stock_number[7] == "K-7"
    assert not {"stock_number", "registration"} & set(import_sales_files(SOLD_VEHICLES, columns={"reference": ""}).rows)
