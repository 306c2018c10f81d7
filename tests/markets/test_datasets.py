"""Test the real Kaggle downloads. They need the internet, and run only if LEAFSIM_TEST_DOWNLOADS=1."""

import os

import pytest

from leafsim.markets import datasets
from leafsim.progress import ignore_progress
from leafsim.services import Workspace, market_tasks

pytestmark = pytest.mark.skipif(
    os.environ.get("LEAFSIM_TEST_DOWNLOADS") != "1", reason="set LEAFSIM_TEST_DOWNLOADS=1 to download from Kaggle"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "expected_count", "expected_median"),
    [(datasets.LISTINGS_2020, 97_000, 14_495), (datasets.ADVERTS_2022, 420_000, 15_000)],
    ids=["2020", "2022"],
)
def test_download_dataset_matches_expected_size_and_median(monkeypatch, dataset, expected_count, expected_median):
    monkeypatch.delenv(dataset.url_environment_variable, raising=False)
    workspace = Workspace()
    market = workspace.open_market(market_tasks.create_download_task(workspace, dataset)(ignore_progress).market_name)
    assert market.basis.as_of == dataset.basis.as_of
    assert len(market.vehicles) == pytest.approx(expected_count, rel=0.15)
    assert market.vehicles.price.median() == pytest.approx(expected_median, rel=0.15)
