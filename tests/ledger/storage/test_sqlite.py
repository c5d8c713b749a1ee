import sqlite3
from contextlib import ExitStack, closing

import pytest

from cleanstretch.ledger.storage import sqlite
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.ledger.storage.store import FORMAT, Changes, Table
from cleanstretch.model.errors import StorageError
from tests.ledger.storage.contract import StoreContract


class TestSqlite(StoreContract):
    @pytest.fixture
    def open_store(self, tmp_path):
        with ExitStack() as stack:
            yield lambda: stack.enter_context(closing(SqliteStore(tmp_path / "ledger.sqlite3")))


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        (f"PRAGMA user_version = {FORMAT + 1}", "from a newer cleanstretch"),
        ("CREATE TABLE orders (id)", "some other program's database"),
    ],
)
def test_a_file_that_is_not_ours_to_change_is_left_alone(tmp_path, statement, complaint):
    path = tmp_path / "ledger.sqlite3"
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=complaint):
        SqliteStore(path)
    assert path.read_bytes() == before


def test_where_sqlite_has_the_wal_reset_bug_writers_of_two_processes_take_turns(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_HAS_WAL_RESET_BUG", True)
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.05)
    changes = Changes({Table.META: {"a": b"1"}})
    with (
        closing(SqliteStore(tmp_path / "ledger")) as first,
        closing(SqliteStore(tmp_path / "ledger")) as second,
    ):
        # As during a checkpoint, when SQLite itself would let the other write.
        with first._writing(), pytest.raises(StorageError, match="locked"):
            second.commit(changes)
        second.commit(changes)
        assert first.get(Table.META, ["a"]) == [b"1"]
