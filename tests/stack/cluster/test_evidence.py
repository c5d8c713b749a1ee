import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.storage.redis import RedisStore
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from cleanstretch.server.api.reviews import ReviewRequest, review_findings
from tests.ledger.evidence.test_recount import (
    OTHER_KINDS,
    assert_projection_is_that_of_the_facts,
    figures,
    recount,
)
from tests.support.ladder import FIRST_START, SECOND, build, policy
from tests.support.pipeline import Pipeline

WORKERS = 4


def test_workers_that_write_at_once_leave_evidence_equal_to_a_recount(redis):
    chance = random.Random(1)
    kinds = [*(chance.choice(["clean", *OTHER_KINDS]) for _ in range(60)), "edited", *["clean"] * 40]
    runs = [build(kind, start=FIRST_START + at * 20 * SECOND) for at, kind in enumerate(kinds)]
    chance.shuffle(runs)

    def work(number):
        pipeline = pipelines[number]
        pipeline.processor = Processor(pipeline.ledger, Timing(), pipeline.now, shard=str(number))
        for run in runs[number::WORKERS]:
            pipeline.send(run.events)
            pipeline.settle()
            request = ReviewRequest(
                "dismissed", "A drill.", "on-call", all=True, detector="write_before_verify"
            )
            review_findings.handle(pipeline.caller, request)

    with ExitStack() as stack, ThreadPoolExecutor(WORKERS) as pool:
        stores = [stack.enter_context(closing(RedisStore(redis.url, "test"))) for _ in range(WORKERS)]
        pipelines = [Pipeline(LedgerContext(store, b"test key")) for store in stores]
        for pipeline in pipelines:
            pipeline.context.use_policy(policy(), "policy")
        list(pool.map(work, range(WORKERS)))

        receipts = pipelines[0].receipts()
        standings = get_ladder.handle(pipelines[0].caller, LadderQuery()).actions
        assert (len(receipts), standings[-1].stretch.runs) == (len(runs), 40)
        for standing in standings:
            assert figures(standing) == recount(receipts, standing.action)
        assert_projection_is_that_of_the_facts(stores[0])
