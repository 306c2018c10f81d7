"""Test `leafsim.ingest.damage` through the import API."""

import pytest

from leafsim.ingest import RejectionReason
from tests.factories import import_sales_files
from tests.ingest.sample_files import SOLD_VEHICLES


@pytest.mark.parametrize(
    ("header", "undamaged_text", "salvage_text"),
    [("Notes", "Never a write-off", "CAT\u00a0S repaired"), ("Insurance category", "", "N"), ("Runner", "Yes", "No")],
)
def test_find_salvage_rows_are_rejected(header, undamaged_text, salvage_text):
    damaged = SOLD_VEHICLES.index % 10 == 0
    sales = import_sales_files(
        SOLD_VEHICLES.assign(**{header: [salvage_text if is_damaged else undamaged_text for is_damaged in damaged]})
    )
    assert sales.rejection_counts == {RejectionReason.SALVAGE: 6}
    assert sales.vehicles.price.tolist() == SOLD_VEHICLES.price[~damaged].tolist()
