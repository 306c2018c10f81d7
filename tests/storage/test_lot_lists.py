"""The stored auction list."""

import os

from leafsim.ingest import UploadedFile
from leafsim.storage.lot_lists import LotList, LotListStore

LOT_LIST = LotList([UploadedFile("../lots.csv", b"Lot\n1\n")], {"damaged": [0]})


def test_save_list_replaces_previous_list_of_one_user(data_directory):
    LotListStore("a@example.com").save_list(LotList([UploadedFile("old.csv", b"old")], {}))
    LotListStore("a@example.com").save_list(LOT_LIST)
    assert LotListStore("A@example.com").load_list() == LOT_LIST
    assert LotListStore("b@example.com").load_list() is None
    assert len(list(data_directory.glob("lots/*/*"))) == 2


def test_load_list_deletes_expired_list(data_directory):
    LotListStore().save_list(LOT_LIST)
    os.utime(data_directory / "lots/local/list.json", (0, 0))
    assert LotListStore().load_list() is None
    assert list(data_directory.glob("lots/*/*")) == []
