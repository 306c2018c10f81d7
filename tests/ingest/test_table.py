"""Test `leafsim.ingest.table` through the import API."""

from leafsim.ingest import table as ingest_table
from tests.factories import load_raw_tables
from tests.ingest.sample_files import EXPORTED_SALES


def test_extract_table_is_invariant_to_batch_size(monkeypatch):
    table = EXPORTED_SALES.assign(**{"": [""] * 59 + ["late"]})
    expected = load_raw_tables(table)[0].cells
    monkeypatch.setattr(ingest_table, "_BATCH_SIZE_CELLS", 50)
    assert load_raw_tables(table)[0].cells.astype(str).equals(expected.astype(str))
