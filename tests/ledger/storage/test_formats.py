"""What a released version stored opens, whole, in this one."""

from contextlib import closing

import pytest

from cleanstretch.ledger.context import LEDGER_FILE, open_folder
from cleanstretch.ledger.retention.backup import back_up
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.ledger.storage.store import FORMAT
from cleanstretch.model.errors import RefusedError
from cleanstretch.server.single.serve import sole_server
from tests.support.stored_sample import FORMATS, assert_whole_and_carries_on, reopened, save, unpack


def format_of(folder):
    with closing(SqliteStore(folder / LEDGER_FILE)) as store:
        return store.format()


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_ledger_of_each_format_opens_whole_and_carries_on(tmp_path, version):
    saved = FORMATS / str(version)
    assert_whole_and_carries_on(reopened(saved, tmp_path), saved)
    assert format_of(tmp_path) == FORMAT


def test_a_sample_of_the_present_format_can_be_saved(tmp_path):
    save(saved := tmp_path / "saved")
    assert_whole_and_carries_on(reopened(saved, tmp_path), saved)


def test_a_backup_leaves_an_earlier_format_for_its_own_release_to_open(tmp_path):
    unpack(FORMATS / "1", tmp_path)
    back_up(tmp_path, tmp_path / "backup")
    assert (format_of(tmp_path), format_of(tmp_path / "backup")) == (1, 1)


def test_a_ledger_is_not_upgraded_under_a_server_of_its_own_release(tmp_path):
    unpack(FORMATS / "1", tmp_path)
    with sole_server(tmp_path), pytest.raises(RefusedError, match="earlier cleanstretch"):
        open_folder(tmp_path)
    assert format_of(tmp_path) == 1
