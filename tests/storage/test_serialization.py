"""Key tables are complete, unknown keys are rejected, and released data survives a read and a write."""

import dataclasses
import json
import shutil
import sqlite3
import typing
from base64 import b64decode
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoost

from leafsim import Market
from leafsim.dealer.appraisal import CONDITIONS
from leafsim.dealer.inventory import APPRAISAL_SOURCE
from leafsim.dealer.inventory_diff import ADDED, REMOVED, REPRICED
from leafsim.dealer.offer import MARGIN_SCHEME, NO_VAT, PLUS_VAT, VAT_QUALIFYING
from leafsim.dealer.saved_appraisal import APPRAISAL_STATUSES
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.pricing.artifacts import FittedParameters
from leafsim.pricing.model.additive import COVARIATE_FUNCTIONS
from leafsim.storage import appraisals, inventory, market_repository, user_files
from leafsim.storage.database import Database
from leafsim.storage.market_directory import write_market
from leafsim.storage.serialization import KEY_TABLES, UnknownKeyError, from_dict, to_json, to_row
from tests.storage.test_snapshot import FIXTURE_DIRECTORY

USER = "ann@example.com"
DRAFT_TOKEN = "0123456789abcdef01"
FORMAT_3_COLUMNS = ["price kind", "advert count"]


@pytest.fixture
def stored_home(data_directory):
    return shutil.copytree(FIXTURE_DIRECTORY, data_directory)


def read_json(path):
    return json.loads(path.read_bytes())


def read_parameters(path):
    """Return learned.json with each booster decoded, because CatBoost does not rewrite a model byte for byte."""
    data = read_json(path)
    core = data["model"]["core"]
    data["model"].setdefault("similarity_trees", dict(core.get("base", core)["trees"]))  # a key of format 3
    for item in iter_objects(data):
        if "booster" in item:
            booster = CatBoost().load_model(blob=b64decode(item["booster"]))
            item["booster"] = (booster.get_leaf_values().tolist(), str(booster.get_borders()))
        item.pop("flat_index_period", None)  # a base's key in format 3
        if "age_spread" in item:
            item.setdefault("years", None)  # a variant's key in format 3
    return data


def read_table(path, table):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]


def iter_dataclasses(annotation):
    if isinstance(annotation, typing.TypeAliasType):
        yield from iter_dataclasses(annotation.__value__)
    elif dataclasses.is_dataclass(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from iter_dataclasses(argument)


def iter_objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from iter_objects(item)


@pytest.mark.parametrize("cls", KEY_TABLES, ids=lambda cls: cls.__name__)
def test_key_table_covers_every_field_and_nested_class(cls):
    names = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else cls._fields
    assert set(KEY_TABLES[cls]) == set(names)
    assert len(set(KEY_TABLES[cls].values())) == len(names)
    for annotation in typing.get_type_hints(cls).values():
        assert set(iter_dataclasses(annotation)) <= set(KEY_TABLES)


def test_dataclass_without_key_table_is_not_serialized():
    with pytest.raises(KeyError):
        to_json(dataclasses.make_dataclass("Unmapped", ["value"])(1))


def test_unknown_key_is_rejected_at_any_depth():
    data = read_json(next(FIXTURE_DIRECTORY.glob("markets/on-a-base-*/*/learned.json")))
    data["model"]["similarity_trees"] = dict(data["model"]["core"]["base"]["trees"])
    key_sets = [set(table.values()) for table in KEY_TABLES.values()]
    objects = {frozenset(item): item for item in iter_objects(data) if set(item) in key_sets or "age_spread" in item}
    assert len(objects) >= 20
    for item in objects.values():
        item["unexpected"] = 1
        with pytest.raises(UnknownKeyError, match="unexpected"):
            from_dict(data, FittedParameters)
        del item["unexpected"]


def test_unknown_preference_is_an_error_not_a_reset(stored_home):
    [path] = stored_home.glob("preferences/*")
    path.write_text(json.dumps(read_json(path) | {"unexpected": 1}))
    with pytest.raises(LeafSimError) as raised:
        user_files.load_preferences(USER)
    assert raised.value.code is ErrorCode.STORED_DATA_UNREADABLE


@pytest.mark.parametrize("name", ["Full", "On a base", "Flags"])  # a market on the guide is retrained
def test_market_round_trips(stored_home, name):
    info = market_repository.find_market(name)
    released_directory = FIXTURE_DIRECTORY / "markets" / info.directory.name
    version = Market.open(name).version  # migrates it and writes it again
    expected, actual = (read_json(path / "manifest.json") for path in (released_directory, info.directory))
    assert actual.pop("files").keys() == expected.pop("files").keys()
    for basis in filter(None, (expected["basis"], expected["origin"]["base_basis"])):
        basis |= {"guide": False, "imported_on": None if basis["as_of"] else "2027-01-08"}
    expected["origin"] |= {"removed_digests": [], "overrules": {}, "separate": False}
    for source in expected["sources"]:
        source |= {"token": "", "choices": expected["origin"]["choices"] if source is expected["sources"][-1] else None}
    assert actual == expected | {"format": 3, "version": version, "advert_files": []}
    for original in (released_directory / info.version).iterdir():
        copy = info.directory / version / original.name
        if original.suffix == ".parquet":
            table = pd.read_parquet(copy).drop(columns=FORMAT_3_COLUMNS, errors="ignore")
            pd.testing.assert_frame_equal(table, pd.read_parquet(original), check_exact=True)
        elif original.suffix == ".npy":
            np.testing.assert_array_equal(np.load(copy), np.load(original), strict=True)
        else:
            is_equal = read_parameters(copy) == read_parameters(original)  # too large for pytest to diff
            assert is_equal


def test_new_market_has_the_released_files_and_columns(dealer_market, tmp_path):
    write_market(dealer_market, tmp_path / "new")
    [released] = FIXTURE_DIRECTORY.glob("markets/full-*/*/")
    for path in (tmp_path / "new" / dealer_market.version).iterdir():
        assert (released / path.name).exists()
        if path.suffix == ".parquet":
            assert set(pd.read_parquet(path)) <= {*pd.read_parquet(released / path.name), *FORMAT_3_COLUMNS}, path.name


def test_fixtures_use_every_covariate():
    documents = [read_json(path) for path in FIXTURE_DIRECTORY.rglob("learned.json")]
    assert set(COVARIATE_FUNCTIONS) <= {item.get("times") for item in iter_objects(documents)}


def test_appraisals_round_trip(stored_home, tmp_path):
    stored = appraisals.search_appraisals(Database(stored_home / "book.sqlite")).appraisals
    for saved in stored:
        appraisals.save_appraisal(Database(tmp_path / "book.sqlite"), saved)
    expected, actual = (
        [
            row | {"version": None, "appraisal": json.loads(row["appraisal"])}
            for row in read_table(directory / "book.sqlite", "appraisals")
        ]
        for directory in (stored_home, tmp_path)
    )
    assert len(actual) == 4 and actual == expected
    assert {saved.status for saved in stored} == set(APPRAISAL_STATUSES)
    assert {saved.appraisal.vat_treatment_override for saved in stored} == {
        MARGIN_SCHEME,
        VAT_QUALIFYING,
        PLUS_VAT,
        NO_VAT,
    }
    assert {saved.appraisal.condition for saved in stored} == set(CONDITIONS)


def test_inventory_and_forecasts_round_trip(stored_home):
    database = Database(stored_home / "book.sqlite")
    items = inventory.load_inventory(database).items
    rows = [
        row | {name: json.loads(row[name]) for name in ("car", "sources")} for row in read_table(database.path, "stock")
    ]
    assert len(items) == 4 and [to_row(item) for item in items] == rows
    assert items[-1].stock_source == APPRAISAL_SOURCE

    latest = inventory.list_inventory_imports(database)[0]
    assert latest[:3] == ("2027-01-08", USER, "stock.csv")
    assert [
        (change.change_type, change.identifier, change.old_price, change.new_price) for change in latest.changes
    ] == [
        (REPRICED, "XY21 ZZZ", 9_995, 9_495),
        (ADDED, "XY23 ZZZ", None, 7_995),
        (REMOVED, "XY22 ZZZ", 8_995, None),
    ]
    assert [(step.days, step.percent) for step in inventory.load_ageing_rule(database).steps] == [(20, 101.5), (50, 96)]

    forecasts = [{"market": "Full"} | to_row(forecast) for forecast in appraisals.load_forecasts(database, "Full")]
    assert len(forecasts) == 2 and forecasts == read_table(database.path, "forecasts")


def test_draft_and_preferences_round_trip(stored_home):
    store = user_files.FileDraftStore(USER)
    draft, preferences = store.load_draft(DRAFT_TOKEN), user_files.load_preferences(USER)
    paths = [*stored_home.glob("drafts/*/*"), *stored_home.glob("preferences/*")]
    expected = [read_json(path) for path in paths]
    for path in paths:
        path.unlink()
    store.save_draft(draft)
    user_files.save_preferences(preferences, USER)
    assert len(paths) == 2 and [read_json(path) for path in paths] == expected
