"""Shared fixtures. Training is slow, so each market is trained once per run and shared between xdist workers."""

import gc
import os
import runpy
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from benchmarks import accuracy
from leafsim import Market
from leafsim.storage import market_repository
from tests.factories import import_dataframe, make_dealer_sales, train_test_market
from tests.simulation import simulate_vehicles

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # as in leafsim.cli: every collection traverses all imported libraries

START_TIME = datetime(2027, 1, 8, 6)  # local time; the snapshot in stored/all-fields was taken on this date
CLOCK_DIRECTORY = Path(__file__).with_name("clock")


def freeze_date():
    """Start the clock at `START_TIME`, in this process and in the Python processes that it starts."""
    os.environ.setdefault("TEST_CLOCK_OFFSET_SECONDS", str(START_TIME.timestamp() - time.time()))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(CLOCK_DIRECTORY), os.environ.get("PYTHONPATH")]))
    runpy.run_path(str(CLOCK_DIRECTORY / "sitecustomize.py"))


freeze_date()

PUBLIC_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
ARTICLE_VEHICLES = {
    "M4": {
        "make": "BMW",
        "model": "M4",
        "year": 2016,
        "mileage": 32866,
        "transmission": "Semi-Auto",
        "fuel": "Petrol",
        "engine_size": 3.0,
    },
    "Ampera": {
        "make": "Vauxhall",
        "model": "Ampera",
        "year": 2015,
        "mileage": 34461,
        "transmission": "Automatic",
        "fuel": "Electric",
        "engine_size": 1.4,
    },
}


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """Set LEAFSIM_HOME to a temporary directory, and return it."""
    monkeypatch.setenv("LEAFSIM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def get_or_train_market(tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def get_market(name, train=None):
        """Return the data directory that holds only the market `name`, and the market."""
        directory = root / f"once-{name}"
        with FileLock(f"{directory}.lock"), pytest.MonkeyPatch.context() as patch:
            patch.setenv("LEAFSIM_HOME", str(directory))
            if train and not market_repository.find_market(name):
                market_repository.save_market(train())
            return directory, Market.open(name)

    return get_market


@pytest.fixture(scope="session")
def simulated_market(get_or_train_market):
    """Return a large undated market of 2020 vehicles whose prices follow a known model."""
    return get_or_train_market(
        "simulated", lambda: train_test_market("simulated", import_dataframe(simulate_vehicles()))
    )[1]


@pytest.fixture(scope="session")
def guide_market(get_or_train_market):
    """Return the built-in UK guide."""
    return get_or_train_market("sample")[1]


@pytest.fixture(scope="session")
def copy_guide_market(get_or_train_market):
    return lambda directory: shutil.copytree(get_or_train_market("sample")[0], directory, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def dealer_market():
    """Return a dealer's market of 400 dated sales."""
    return train_test_market("small", import_dataframe(make_dealer_sales(400)))


@pytest.fixture(scope="session")
def public_data_directory():
    if not PUBLIC_DATA_DIRECTORY.is_dir():
        abort = pytest.fail if os.environ.get("CI") else pytest.skip
        abort("the public car data is not in ../shared/data")
    return PUBLIC_DATA_DIRECTORY


@pytest.fixture(scope="session")
def uk_sales(public_data_directory):
    return accuracy.load_clean_sales(public_data_directory / "uk-archive.zip")


@pytest.fixture(scope="session")
def uk_holdout(uk_sales):
    """Return a random 20% of the listings, plus the article's two vehicles."""
    vehicles = uk_sales.vehicles
    article_indices = [
        vehicles.index[(vehicles.model == vehicle["model"]) & (vehicles.mileage == vehicle["mileage"])]
        for vehicle in ARTICLE_VEHICLES.values()
    ]
    return vehicles.loc[
        vehicles.sample(frac=0.2, random_state=7).index.union(article_indices[0]).union(article_indices[1])
    ]


@pytest.fixture(scope="session")
def uk_market(uk_sales, uk_holdout, get_or_train_market):
    training_vehicles = uk_sales.vehicles.drop(uk_holdout.index)
    return get_or_train_market(
        "uk", lambda: train_test_market("uk", accuracy.replace_vehicles(uk_sales, training_vehicles))
    )[1]


def pytest_itemcollected(item):
    """Mark every test under tests/browser as `browser`."""
    if item.path.is_relative_to(Path(__file__).parent / "browser"):
        item.add_marker(pytest.mark.browser)
