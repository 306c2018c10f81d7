"""The shipped advert groups, and the aggregation that builds them."""

from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from data.guide_fit.groups import build_advert_groups, split_by_mileage
from leafsim.guide import load_advert_groups
from leafsim.guide.advert_groups import ADVERT_GROUPS_PATH


def build_adverts(count, **overrides):
    columns = {
        "source": "cinch-2026", "advert_date": "2026-10-02", "make": "Nissan", "model": "Qashqai",
        "model_key": "Nissan|Qashqai", "year": 2021, "fuel": "Petrol", "transmission": "Manual", "engine_size": 1.3,
        "trim_label": "Tekna", "body": None, "battery_kwh": np.nan, "is_alias": False,
        "mileage": 40_000 + 130 * np.arange(count), "price": 15_000 + 111 * np.arange(count),
    }  # fmt: skip
    return pd.DataFrame(columns | overrides)


def test_load_advert_groups_shipped_table(guide):
    groups = load_advert_groups()
    assert groups["advert_count"].min() >= 5
    assert (groups["price"] % 50 == 0).all() and (groups["mileage"] % 100 == 0).all()
    assert len(groups.merge(guide.models)) == len(groups) < 25_000
    assert sha256(ADVERT_GROUPS_PATH.read_text("utf-8").encode()).hexdigest()[:12] in guide.to_json()
    assert sum(path.stat().st_size for path in ADVERT_GROUPS_PATH.parent.glob("uk_*")) < 10_000_000


def test_build_advert_groups_means_and_shared_values():
    adverts = [
        build_adverts(5),
        build_adverts(3, trim_label="Visia"),
        build_adverts(3, trim_label="Acenta", source="carwow-2026"),
        build_adverts(4, year=2019),
        build_adverts(4, advert_date="2026-02-01"),
        build_adverts(5, is_alias=True),
    ]
    groups = build_advert_groups(pd.concat(adverts, ignore_index=True))
    assert groups[["advert_count", "price", "mileage", "advert_date"]].to_numpy().tolist() == [
        [6, 15_100, 40_000, "2026-10-15"],
        [5, 15_200, 40_000, "2026-10-15"],
    ]
    assert groups[["trim", "seller"]].fillna("").to_numpy().tolist() == [["", ""], ["Tekna", "Cinch"]]


@pytest.mark.parametrize("seed", range(10))
def test_split_by_mileage_slices_are_disjoint_and_compact(seed):
    generator = np.random.default_rng(seed)
    mileages = np.sort(generator.gamma(3, 15_000, generator.integers(30, 300)))
    starts, ends = np.array(split_by_mileage(mileages)).T
    assert (ends - starts >= 5).all() and (starts[1:] >= ends[:-1]).all()
    assert (mileages[ends - 1] - mileages[starts] <= np.maximum(20_000, 0.6 * mileages[starts])).all()
