"""Stored markets reproduce the valuations of the release that wrote them; guide-based ones, of the current guide."""

import json
import shutil
from pathlib import Path

import pytest

from leafsim import Market
from leafsim.guide import price_index
from leafsim.guide.tables import deserialize_tables
from tests.storage.snapshot import serialize_valuation

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "stored" / "all-fields"
CASES = [json.loads(line) for line in (FIXTURE_DIRECTORY / "snapshot.jsonl").read_text().splitlines()]

# Release 0.2.0 rated these Medium because it ignored imputed specs, which widen their ranges past the market's limit.
CORRECTED_CONFIDENCE = {("Full", "Golf"): "Low", ("On a base", "Golf"): "Low"}
# Release 0.2.0 did not age an undated market, so its valuations for this date are now those of the import date.
AGED_DATE = "2027-09-01"


def use_released_price_index(monkeypatch):
    """Replace the price index, which gains months and is refitted, with the one that the snapshot was taken on."""
    tables = deserialize_tables(FIXTURE_DIRECTORY.with_name("price-index-0.2.0.json").read_text(encoding="utf-8"))
    released_index = price_index.PriceIndex(tables)
    monkeypatch.setattr(price_index, "_load_price_index", lambda: released_index)


@pytest.mark.parametrize("market_name", dict.fromkeys(case["market"] for case in CASES))
def test_valuations_match_snapshot(data_directory, request, monkeypatch, market_name):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    market = request.getfixturevalue("guide_market") if market_name == "sample" else Market.open(market_name)
    if not market.is_guide_based:
        use_released_price_index(monkeypatch)
    for case in CASES:
        if case["market"] == market_name:
            expected = dict(case["expected"])
            if confidence := CORRECTED_CONFIDENCE.get((market_name, case["car"]["model"])):
                expected["confidence"] = confidence
            options = case["options"]
            if not market.basis.as_of and options.get("on") == AGED_DATE:
                assert getattr(market.value(case["car"], **options), "confidence", None) != "High"
                options = options | {"on": market.basis.imported_on}
            assert serialize_valuation(market.value(case["car"], **options)) == expected, case["car"]
