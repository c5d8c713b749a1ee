from concurrent.futures import ThreadPoolExecutor

import pytest

from cleanstretch.ledger.migrations.runner import migrate
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.ledger.storage.store import Changes, Table, Tally
from cleanstretch.ledger.tables.migrations import Migration
from cleanstretch.model.policy.policy import NO_POLICY

ROWS = 1500


def copy(transaction, key, value):
    transaction.rows.put(Table.STALE, key, value)
    transaction.rows.add(Tally.COUNTERS, "copied")


def count(transaction, key, value):
    transaction.rows.add(Tally.COUNTERS, "counted")


STEPS = [Migration("copy", Table.LABELS, copy), Migration("count the copies", Table.STALE, count)]
EACH_ROW_ONCE = {"copied": ROWS, "counted": ROWS}


@pytest.fixture
def open_ledger(tmp_path):
    def opened():
        return Ledger(SqliteStore(tmp_path / "ledger"), NO_POLICY)

    opened().store.commit(Changes({Table.LABELS: {str(number): b"row" for number in range(ROWS)}}))
    return opened


def test_a_migration_that_was_cut_short_resumes_and_is_never_run_again(open_ledger):
    def dies(transaction, key, value):
        copy(transaction, key, value)
        if key == "900":
            raise KeyboardInterrupt

    ledger = open_ledger()
    with pytest.raises(KeyboardInterrupt):
        migrate(ledger, [STEPS[0]._replace(visit=dies), STEPS[1]])
    assert ledger.store.totals(Tally.COUNTERS) == {"copied": 1000}
    migrate(open_ledger(), STEPS)
    ledger.store.commit(Changes({Table.LABELS: {"later": b"row"}}))
    migrate(open_ledger(), STEPS)
    assert ledger.store.totals(Tally.COUNTERS) == EACH_ROW_ONCE


def test_of_several_that_open_at_once_each_sees_every_row_migrated_once(open_ledger):
    def opens(_):
        migrate(ledger := open_ledger(), STEPS)
        return ledger.store.totals(Tally.COUNTERS)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(opens, range(4))) == [EACH_ROW_ONCE] * 4
