from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.storage.redis import RedisStore
from cleanstretch.ledger.storage.store import FORMAT
from tests.ledger.evidence.test_recount import assert_projection_is_that_of_the_facts
from tests.support.pipeline import Pipeline
from tests.support.stored_sample import FORMATS, assert_whole_and_carries_on, rows_in, unpack


def test_a_format_1_ledger_in_redis_opens_whole_in_several_processes_at_once(redis, tmp_path):
    unpack(FORMATS / "1", tmp_path)
    redis.client().set("test:format", 1)
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        stores = [stack.enter_context(closing(RedisStore(redis.url, "test"))) for _ in range(4)]
        stores[0].commit(rows_in(tmp_path))
        assert redis.client().get("test:format") == b"1"

        contexts = list(pool.map(lambda store: LedgerContext(store, b"test key"), stores))
        assert int(redis.client().get("test:format")) == FORMAT
        assert_whole_and_carries_on(Pipeline(contexts[0]), FORMATS / "1")
        assert_projection_is_that_of_the_facts(stores[0])
