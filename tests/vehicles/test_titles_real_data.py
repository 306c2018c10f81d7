"""Identification from titles, on the advert sources that the parser was not developed on."""

import pytest

from benchmarks.titles import DEVELOPMENT_SOURCES, REPORTING_SOURCES, load_adverts, score_adverts


@pytest.mark.slow
def test_reporting_sources_meet_identification_targets(public_data_directory, guide_market):
    assert set(REPORTING_SOURCES).isdisjoint(DEVELOPMENT_SOURCES)
    scores = score_adverts(guide_market, load_adverts(public_data_directory, REPORTING_SOURCES))
    assert len(scores) > 6_000
    assert scores["wrong"].mean() <= 0.01
    assert scores["identified"].mean() >= 0.97
