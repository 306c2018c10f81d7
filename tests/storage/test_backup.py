"""Backup and restore of the data directory."""

import io
import json
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

from leafsim import Market
from leafsim.cli import main
from leafsim.errors import ErrorCode
from leafsim.services import DemoWorkspace, Workspace, backup_service
from leafsim.storage import appraisals, backup, backup_archive, database, market_repository
from tests.assertions import raises_code
from tests.factories import FIESTA
from tests.services.helpers import list_appraisals, save_appraisal
from tests.storage.test_snapshot import FIXTURE_DIRECTORY

ANN, BOB = "ann@example.com", "bob@example.com"


@pytest.fixture
def archive_path(dealer_market, tmp_path):
    """Return a backup of one market, one appraisal and the local user's preferences."""
    market_repository.save_market(dealer_market)
    save_appraisal(Workspace(), dealer_market)
    Workspace().update_preferences(dealership_name="Backed up")
    assert main(["backup", "--out", str(tmp_path / "backup.zip")]) == 0
    return tmp_path / "backup.zip"


def read_state():
    workspace = Workspace()
    return list_appraisals(workspace), workspace.list_markets(), workspace.get_preferences()


def change_state(market):
    save_appraisal(Workspace(), market, "XY19 ZZZ")
    Workspace().rename_market("small", "renamed")
    Workspace().update_preferences(dealership_name="Changed")


def read_members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def build_archive(members, updates_index=True):
    buffer = io.BytesIO()
    if updates_index:
        index = json.loads(members["backup.json"]) | {"files": list(members.keys() - {"backup.json"})}
        members = members | {"backup.json": json.dumps(index)}
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer


def test_restore_backup_round_trips_and_is_undoable(archive_path, dealer_market):
    backed_up = read_state()
    change_state(dealer_market)
    changed = read_state()
    summary = backup.restore_backup(archive_path)
    assert read_state() == backed_up != changed
    assert Market.open("small").value(FIESTA).estimate == dealer_market.value(FIESTA).estimate
    assert main(["restore", str(summary.undo_archive)]) == 0
    assert read_state() == changed


def test_restore_backup_of_released_data_into_new_directory(data_directory, tmp_path, monkeypatch):
    shutil.copytree(FIXTURE_DIRECTORY, data_directory)
    backup.save_backup(tmp_path / "backup.zip")
    expected = list_appraisals(Workspace()), Workspace(ANN).get_preferences()
    monkeypatch.setenv("LEAFSIM_HOME", str(tmp_path / "other"))
    assert backup.restore_backup(tmp_path / "backup.zip").restored == (True, 4, 1, [])
    assert (list_appraisals(Workspace()), Workspace(ANN).get_preferences()) == expected


def test_backup_and_restore_ignore_unlisted_files(archive_path, data_directory):
    [market] = market_repository.list_markets()
    paths = [data_directory / "dvsa-credentials.json", data_directory / "sign-ins/a/b", data_directory / "drafts/a/b"]
    for path in (*paths, market.directory / market.version / "notes.txt"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a secret")
    backup.save_backup(archive_path)
    assert b"a secret" not in read_members(archive_path).values()
    assert archive_path.stat().st_mode & 0o077 == 0
    backup.restore_backup(archive_path)
    assert [path.read_text() for path in paths] == ["a secret"] * 3


def test_write_backup_excludes_open_transaction(archive_path, tmp_path):
    with closing(sqlite3.connect(Workspace().database.path)) as connection:
        connection.execute("DELETE FROM appraisals")
        backup.save_backup(archive_path)
        connection.commit()
    backup.restore_backup(archive_path)
    assert len(list_appraisals(Workspace())) == 1


def test_restore_backup_loses_no_concurrent_commit(archive_path):
    [template] = list_appraisals(Workspace())
    titles, is_finished = [], threading.Event()

    def save_repeatedly():
        while not is_finished.wait(0.005):
            titles.append(f"car {len(titles)}")
            appraisals.save_appraisal(Workspace().database, replace(template, id=None, title=titles[-1]))

    writer = threading.Thread(target=save_repeatedly)
    writer.start()
    try:
        summary = backup.restore_backup(archive_path)
    finally:
        is_finished.set()
        writer.join()
    saved_after = list_appraisals(Workspace())
    backup.restore_backup(summary.undo_archive)
    assert titles and set(titles) <= {saved.title for saved in saved_after + list_appraisals(Workspace())}


def test_restore_backup_preserves_unreadable_files(archive_path, data_directory):
    expected = read_state()
    corrupt_paths = ["book.sqlite", "preferences/local.json"]
    for name in corrupt_paths:
        (data_directory / name).write_bytes(b"corrupt" * 99)
    with raises_code(ErrorCode.STORED_DATA_UNREADABLE):
        backup.save_backup(archive_path)
    summary = backup.restore_backup(archive_path)
    assert read_state() == expected
    assert [(summary.unreadable_directory / name).read_bytes() for name in corrupt_paths] == [b"corrupt" * 99] * 2


def test_restore_backup_reverts_after_failed_write(archive_path, dealer_market, monkeypatch):
    change_state(dealer_market)
    expected = read_state()

    def fail_to_write(*_):
        raise OSError

    monkeypatch.setattr(database.LockedDatabase, "copy_from", fail_to_write)
    with raises_code(ErrorCode.WRITE_FAILED):
        backup.restore_backup(archive_path)
    assert read_state() == expected


def test_restore_backup_refuses_invalid_archives(archive_path, dealer_market, monkeypatch):
    members, content = read_members(archive_path), archive_path.read_bytes()
    change_state(dealer_market)
    expected = read_state()
    market_file = next(name for name in members if name.endswith(".parquet"))
    newer_book = members["book.sqlite"][:60] + (99).to_bytes(4) + members["book.sqlite"][64:]
    invalid_archives = [
        io.BytesIO(b""),
        io.BytesIO(content[: len(content) // 2]),
        io.BytesIO(content[:200] + bytes(50) + content[250:]),
        build_archive({"sales.csv": b"a,b"}, updates_index=False),
        build_archive({name: data for name, data in members.items() if name != "book.sqlite"}, updates_index=False),
        build_archive({name: data for name, data in members.items() if name != market_file}),
        *(
            build_archive(members | replacement)
            for replacement in (
                {"../outside.txt": b"x"},
                {"sign-ins/a/b": b""},
                {"book.sqlite": b""},
                {"book.sqlite": members["book.sqlite"][:8_192]},
                {"book.sqlite": newer_book},
                {market_file: b"x"},
                {"preferences/local.json": b"{"},
                {"backup.json": b'{"format": 99}'},
            )
        ),
    ]
    for archive in invalid_archives:
        with raises_code(ErrorCode.INVALID_BACKUP):
            backup.restore_backup(archive)
    with raises_code(ErrorCode.LIMIT_EXCEEDED):
        backup.restore_backup(build_archive({"backup.json": b"{}", "book.sqlite": bytes(51_000_000)}))
    monkeypatch.setattr(backup_archive, "MAX_UNPACKED_BYTES", 1_000)
    with raises_code(ErrorCode.LIMIT_EXCEEDED):
        backup.restore_backup(archive_path)
    assert read_state() == expected


def test_backup_service_rights_of_team_member_and_demo_visitor():
    for user in (ANN, BOB):
        Workspace(user).update_preferences(dealership_name=user)
    content, summary = backup_service.build_backup(Workspace(ANN))
    assert summary.preferences_count == 1 and BOB not in str(read_members(io.BytesIO(content)))
    with raises_code(ErrorCode.NOT_PERMITTED):
        backup_service.build_backup(DemoWorkspace())
    for workspace in (Workspace(ANN), DemoWorkspace()):
        with raises_code(ErrorCode.NOT_PERMITTED):
            backup_service.restore_backup(workspace, io.BytesIO(content))
    backup_service.restore_backup(Workspace(), io.BytesIO(content))
    assert Workspace(BOB).get_preferences().dealership_name == BOB
