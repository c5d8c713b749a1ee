"""The store's contract on a real Redis, and what only Redis can get wrong."""

from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

from cleanstretch.ledger.storage.redis import RedisStore
from cleanstretch.ledger.storage.store import FORMAT, Changes, Table, Tally, UnusableStoreError
from cleanstretch.model.errors import InputError, StorageError
from tests.ledger.storage.contract import StoreContract
from tests.stack.parts.failover import RedisPair
from tests.stack.parts.redis import Redis
from tests.stack.parts.relay import relay_to
from tests.stack.parts.server import HOST

CHANGE = Changes({Table.META: {"key": b"value"}}, {Tally.COUNTERS: {"runs": 1}})


@pytest.fixture(scope="module")
def shared_redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


class TestRedis(StoreContract):
    @pytest.fixture
    def open_store(self, shared_redis):
        """Each test has only a prefix of its own, which tests that too."""
        prefix = uuid4().hex
        with ExitStack() as stack:
            yield lambda: stack.enter_context(closing(RedisStore(shared_redis.url, prefix)))


@pytest.mark.parametrize("expected", [{}, {Table.META: {"key": None}}])
def test_a_commit_whose_reply_is_lost_succeeds_and_is_applied_once(redis, expected):
    with relay_to(redis) as (url, lose_a_reply):
        store = RedisStore(url, "test")
        store.commit(Changes())  # so that Redis has the script, and the lost reply is not a request for it
        lose_a_reply.set()
        store.commit(Changes(CHANGE.writes, CHANGE.additions, expected))
        assert not lose_a_reply.is_set()
        assert store.totals(Tally.COUNTERS) == {"runs": 1}


def test_an_answered_commit_survives_a_kill_and_the_store_carries_on(redis):
    store = RedisStore(redis.url, "test")
    store.commit(CHANGE)
    redis.kill()
    with pytest.raises(StorageError, match=f"Redis at {HOST}:{redis.port} cannot be used"):
        store.commit(CHANGE)
    redis.start()
    store.commit(CHANGE)
    assert store.totals(Tally.COUNTERS) == {"runs": 2}


def test_writes_go_on_at_the_new_primary_after_a_failover(tmp_path):
    with RedisPair(tmp_path) as pair, closing(RedisStore(pair.url, "test")) as store:
        store.commit(CHANGE)
        pair.fail_over(lambda: store.commit(CHANGE))
        store.commit(CHANGE)
        assert store.totals(Tally.COUNTERS) == {"runs": 2}


def test_a_full_redis_refuses_a_commit_whole_and_can_still_be_read(redis):
    store = RedisStore(redis.url, "test")
    store.commit(CHANGE)
    redis.client().config_set("maxmemory", 1)
    with pytest.raises(StorageError, match="maxmemory"):
        store.commit(Changes({Table.META: {"key": None, "other": b"row"}}, CHANGE.additions))
    assert (store.scan(Table.META, limit=9), store.totals(Tally.COUNTERS)) == (
        [("key", b"value")],
        {"runs": 1},
    )


def test_a_redis_that_evicts_is_refused_and_one_that_forgets_is_warned_of(redis, caplog):
    RedisStore(redis.url, "test")
    assert caplog.text == ""
    redis.client().config_set("appendonly", "no")
    RedisStore(redis.url, "test")
    assert "appendonly off" in caplog.text
    redis.client().config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(UnusableStoreError, match="maxmemory-policy is allkeys-lru"):
        RedisStore(redis.url, "test")


@pytest.mark.parametrize(
    ("marker", "complaint"), [(FORMAT + 1, "a newer cleanstretch"), ("pdf", "other program")]
)
def test_a_format_that_is_not_ours_is_refused(redis, marker, complaint):
    redis.client().set("test:format", marker)
    with pytest.raises(UnusableStoreError, match=complaint):
        RedisStore(redis.url, "test")
    assert redis.client().keys() == [b"test:format"]


def test_a_wrong_password_is_named_and_not_shown(redis):
    redis.client().config_set("requirepass", "right-secret")
    with pytest.raises(UnusableStoreError, match="refused") as refusal:
        RedisStore(redis.url.replace("//", "//:wrong-secret@"), "test")
    assert "secret" not in str(refusal.value)
    RedisStore(redis.url.replace("//", "//:right-secret@"), "test").commit(CHANGE)


@pytest.mark.parametrize(
    "url", ["localhost:6379", "redis://:secret@localhost:port", "redis://localhost?tsl=1"]
)
def test_a_bad_url_is_refused_before_any_connection(url):
    with pytest.raises(InputError, match="Redis needs a URL") as refusal:
        RedisStore(url, "test")
    assert "secret" not in str(refusal.value)
