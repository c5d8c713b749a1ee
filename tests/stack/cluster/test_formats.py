from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.storage.redis import RedisStore
from cleanstretch.ledger.storage.store import FORMAT
from tests.ledger.evidence.test_recount import assert_projection_is_that_of_the_facts
from tests.ledger.migrations.test_evidence import assert_marks_are_migrated, unpack_marks
from tests.support.pipeline import Pipeline
from tests.support.stored_sample import FORMATS, assert_whole_and_carries_on, rows_in, unpack


@contextmanager
def opened_by_several_at_once(redis, folder):
    """Copies the folder's ledger into Redis as format 1 would have left it there."""
    redis.client().set("test:format", 1)
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        stores = [stack.enter_context(closing(RedisStore(redis.url, "test"))) for _ in range(4)]
        stores[0].commit(rows_in(folder))
        assert redis.client().get("test:format") == b"1"
        contexts = list(pool.map(lambda store: LedgerContext(store, b"test key"), stores))
        assert int(redis.client().get("test:format")) == FORMAT
        yield Pipeline(contexts[0])


def test_a_format_1_ledger_opens_whole_with_its_stretches_and_decisions(redis, tmp_path):
    unpack(FORMATS / "1", tmp_path)
    with opened_by_several_at_once(redis, tmp_path) as pipeline:
        assert_whole_and_carries_on(pipeline, FORMATS / "1")
        assert_projection_is_that_of_the_facts(pipeline.context.store)


def test_its_marks_are_migrated_once(redis, tmp_path):
    unpack_marks(tmp_path)
    with opened_by_several_at_once(redis, tmp_path) as pipeline:
        assert_marks_are_migrated(pipeline)
