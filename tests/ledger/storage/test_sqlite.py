import sqlite3
from contextlib import ExitStack, closing

import pytest

from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.ledger.storage.store import FORMAT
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
