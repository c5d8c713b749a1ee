"""The store's contract on a real PostgreSQL, and what only PostgreSQL can get wrong."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from cleanstretch.ledger.storage.postgres.connections import Connections
from cleanstretch.ledger.storage.postgres.store import PostgresStore
from cleanstretch.ledger.storage.store import FORMAT, Changes, Table, Tally, UnusableStoreError
from cleanstretch.model.errors import InputError, StorageError
from tests.ledger.storage.contract import StoreContract
from tests.stack.parts.postgres import Postgres, url_of
from tests.stack.parts.relay import relay_to
from tests.stack.parts.server import HOST

CHANGE = Changes({Table.META: {"key": b"value"}}, {Tally.COUNTERS: {"runs": 1}})


@pytest.fixture
def opened(postgres):
    """Opens stores, by default in a database with no ledger yet."""
    postgres.sql("DROP SCHEMA IF EXISTS cleanstretch CASCADE")
    with ExitStack() as stack:
        yield lambda url=postgres.url: stack.enter_context(closing(PostgresStore(url)))


class TestPostgres(StoreContract):
    @pytest.fixture
    def open_store(self, opened):
        return opened


def test_processes_that_start_at_once_make_one_schema(opened, postgres):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: opened().commit(CHANGE), range(4)))
    assert opened().totals(Tally.COUNTERS) == {"runs": 4}
    assert postgres.sql("SELECT format FROM cleanstretch.ledger_format") == [(FORMAT,)]


def test_an_earlier_schema_gains_what_it_lacks_and_keeps_its_rows(opened, postgres):
    opened().commit(CHANGE)
    postgres.sql("DROP TABLE cleanstretch.ledger_outbox; DROP VIEW cleanstretch.steps")
    postgres.sql("CREATE VIEW cleanstretch.mine AS SELECT agent FROM cleanstretch.runs")
    postgres.sql("UPDATE cleanstretch.ledger_format SET definition = 'earlier'")
    store = opened()
    assert (store.scan(Table.OUTBOX, limit=1), store.get(Table.META, ["key"])) == ([], [b"value"])
    assert postgres.sql("SELECT * FROM cleanstretch.steps, cleanstretch.mine") == []


@pytest.mark.parametrize("expected", [{}, {Table.META: {"key": None}}])
def test_a_commit_whose_reply_is_lost_succeeds_and_is_applied_once(opened, postgres, expected):
    with relay_to(postgres) as (url, lose_a_reply):
        store = opened(url)
        lose_a_reply.set()
        store.commit(Changes(CHANGE.writes, CHANGE.additions, expected))
        assert not lose_a_reply.is_set()
        assert store.totals(Tally.COUNTERS) == {"runs": 1}


def test_an_answered_commit_survives_a_crash_and_the_store_carries_on(opened, postgres):
    store = opened()
    store.commit(CHANGE)
    postgres.kill()
    with pytest.raises(StorageError, match=f"PostgreSQL at {HOST}:{postgres.port}/postgres cannot be used"):
        store.commit(CHANGE)
    postgres.start()
    store.commit(CHANGE)
    postgres.restart()
    assert store.totals(Tally.COUNTERS) == {"runs": 2}


def test_it_follows_a_failover_to_a_synchronous_replica_and_loses_nothing(opened):
    with Postgres() as primary, Postgres(primary) as replica:
        primary.wait_for_replica()
        store = opened(url_of(replica, primary))
        store.commit(CHANGE)
        primary.kill()
        with pytest.raises(StorageError):
            store.commit(CHANGE)
        replica.promote()
        store.commit(CHANGE)
        assert store.totals(Tally.COUNTERS) == {"runs": 2}


def test_a_server_that_is_frozen_is_given_up_on(postgres):
    with closing(Connections(postgres.url)) as connections:
        backend = connections.run(lambda db: db.info.backend_pid)
        os.kill(backend, signal.SIGSTOP)
        try:
            with pytest.raises(StorageError, match="no answer in"):
                connections.run(lambda db: db.execute("SELECT 1"), seconds=0.1)
        finally:
            os.kill(backend, signal.SIGCONT)
        assert connections.run(lambda db: db.info.backend_pid) != backend


def test_a_role_that_owns_only_the_schema_will_do_whatever_its_isolation(opened, postgres):
    postgres.sql(
        "CREATE ROLE modest LOGIN; ALTER ROLE modest SET default_transaction_isolation = serializable"
    )
    url = postgres.url.replace("//postgres@", "//modest@")
    with pytest.raises(UnusableStoreError, match="permission denied for database"):
        opened(url)
    postgres.sql("CREATE SCHEMA cleanstretch AUTHORIZATION modest")
    opened(url).commit(CHANGE)
    assert opened(url).totals(Tally.COUNTERS) == {"runs": 1}


def test_a_schema_that_is_not_ours_is_refused(opened, postgres):
    opened()
    postgres.sql("UPDATE cleanstretch.ledger_format SET format = format + 1")
    with pytest.raises(UnusableStoreError, match="a newer cleanstretch"):
        opened()
    postgres.sql("DROP TABLE cleanstretch.ledger_format")
    with pytest.raises(UnusableStoreError, match="other program"):
        opened()


def test_a_wrong_password_or_database_is_named_and_no_password_is_shown(opened, postgres):
    postgres.sql("CREATE ROLE guarded SUPERUSER LOGIN PASSWORD 'right@secret'")
    rules = postgres.folder / "data" / "pg_hba.conf"
    rules.write_text(f"host all guarded {HOST}/32 scram-sha-256\n{rules.read_text()}")
    postgres.restart()
    right = postgres.url.replace("//postgres@", "//guarded:right%40secret@")
    for url, cause in [
        (right.replace("right", "wrong"), "authentication failed"),
        (right + "2", "not exist"),
    ]:
        with pytest.raises(UnusableStoreError, match=cause) as refusal:
            opened(url)
        assert "secret" not in str(refusal.value)
    opened(right).commit(CHANGE)


@pytest.mark.parametrize(
    "rest",
    [
        "me:secret",
        f"me:a@secret@{HOST}/db",
        f"me:secret/a@{HOST}/db",
        f"me:12/secret@{HOST}/db",
        f"me:%secret@{HOST}/db",
        f"me:secret@{HOST}/db?tsl=1",
    ],
)
def test_a_bad_url_is_refused_before_any_connection(rest):
    with pytest.raises(InputError, match="URL must be like") as refusal:
        PostgresStore(f"postgresql://{rest}")
    assert "secret" not in str(refusal.value)


def test_a_store_that_only_reads_makes_nothing(opened, postgres):
    opened()
    with (
        closing(PostgresStore(postgres.url, read_only=True)) as store,
        pytest.raises(StorageError) as refusal,
    ):
        store.commit(CHANGE)
    assert isinstance(refusal.value.__cause__, psycopg.errors.ReadOnlySqlTransaction)
