"""Test `leafsim.ingest.limits` through the import API."""

import pytest

from leafsim.errors import ErrorCode
from leafsim.ingest import read_tables
from leafsim.ingest import table as ingest_table
from leafsim.ingest.limits import ImportLimits
from tests.assertions import raises_code
from tests.factories import load_raw_tables, make_zip_upload
from tests.ingest.sample_files import DEALER_CSV, EXPORTED_SALES, EXPORTS


@pytest.mark.parametrize("limit", ["bytes", "unpacked_bytes", "rows", "columns", "cells"])
def test_import_limits_each_limit_is_enforced(limit):
    with raises_code(ErrorCode.LIMIT_EXCEEDED):
        read_tables([make_zip_upload("a.zip", {"a.csv": DEALER_CSV})], limits=ImportLimits(**{limit: 5}))


@pytest.mark.parametrize("limit", [{"rows": 59}, {"columns": 7}, {"cells": 400}], ids=str)
@pytest.mark.parametrize("file_format", EXPORTS)
def test_import_limits_apply_to_every_format(file_format, limit):
    with raises_code(ErrorCode.LIMIT_EXCEEDED):
        load_raw_tables(EXPORTS[file_format](), limits=ImportLimits(**limit))


def test_translate_memory_error_raises_out_of_memory(monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr(ingest_table.ColumnBuffer, "append_rows", raise_memory_error)
    with raises_code(ErrorCode.OUT_OF_MEMORY):
        load_raw_tables(EXPORTED_SALES)
