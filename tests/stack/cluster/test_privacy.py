"""Redaction, retention and erasure where the ledger is in Redis."""

from contextlib import closing
from random import Random

import zstandard

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.redis import RedisStore
from cleanstretch.ledger.storage.store import Changes, Table
from tests.stack.parts.cluster import wait_until_graded
from tests.stack.parts.server import wait_until
from tests.support import leaks, refunds
from tests.support.exports import refund_request, spans_in
from tests.support.otlp_requests import as_json
from tests.support.pipeline import Pipeline
from tests.support.remains import files_with
from tests.support.server import fetch


def everything_in(redis):
    """Each key with all that it holds, decompressed, read without the store's help."""
    with redis.client() as client:
        read = {
            b"none": lambda key: [],  # It was deleted meanwhile.
            b"string": lambda key: [client.get(key)],
            b"zset": lambda key: client.zrange(key, 0, -1),
            b"hash": lambda key: [part for pair in client.hgetall(key).items() for part in pair],
        }
        parts = [part for key in client.scan_iter() for part in (key, *read[client.type(key)](key))]
    return b"\n".join(
        zstandard.decompress(part) if part.startswith(zstandard.FRAME_HEADER) else part for part in parts
    )


def test_a_redacted_value_reaches_no_topic_key_or_webhook_and_an_erased_one_leaves(
    cluster, broker, redis, receiver, tmp_path, command
):
    (tmp_path / "policy.yaml").write_text(
        f"{leaks.POLICY}retention: {{receipts: 5s}}\nwebhook: {{url: '{receiver.url}', absence_wait: 1ms}}"
    )
    cluster.settings["policy"] = tmp_path / "policy.yaml"
    gateway, _, web = cluster.start("gateway", "worker", "web")
    requests = [
        leaks.sensitive_spans(),
        refund_request(2, blind=True, conversation="to-be-erased", order="to-be-erased"),
        refund_request(3, order="to-expire"),
    ]
    assert [gateway.export(as_json(request)) for request in requests] == [200] * 3
    assert gateway.export(as_json(leaks.sensitive_logs()), path="/v1/logs") == 200
    wait_until_graded(web, sum(len(spans_in(request)) for request in requests))

    stored = everything_in(redis)
    assert (b"redacted_" in stored, b"to-be-erased" in stored) == (True, True)
    leaks.assert_free_of_them(stored, "Redis")
    leaks.assert_free_of_them(fetch(f"{web.web}/runs/{leaks.RUN_ID}")[1], "page")
    assert files_with(tmp_path, *leaks.VALUES) == set()
    for topic in ("spans_topic", "logs_topic"):
        written = b"".join(message.value for message in broker.messages(cluster.settings[topic]))
        assert b"redacted_" in written
        leaks.assert_free_of_them(written, "Kafka")
    wait_until(lambda: any(b"redacted_" in post.body for post in receiver.posts), "the webhook")
    leaks.assert_free_of_them(b"".join(post.body for post in receiver.posts), "the webhook")

    assert files_with(redis.folder, "to-be-erased")
    erased = command("erase", "--conversation", "to-be-erased", "--apply", "--owner", "dpo", "--url", web.web)
    assert "Erased 1 run" in erased[1]
    assert files_with(redis.folder, "to-be-erased") == set()
    wait_until(lambda: web.metric(catalog.REMOVED_RECEIPTS.name, reason="age"), "retention", 60)
    stored = everything_in(redis)
    assert (b"to-be-erased" in stored, b"to-expire" in stored) == (False, False)
    assert web.metric(catalog.RUNS.name) == 3
    assert "Of 1 run, 0 would change" in command("regrade", "--url", web.web)[1]


def test_a_purge_rewrites_redis_files_or_says_that_it_could_not(redis):
    with closing(RedisStore(redis.url, "test")) as store, redis.client() as client:
        store.commit(Changes({Table.META: {"row": b"to-be-erased"}}))
        client.save()
        store.commit(Changes({Table.META: {"row": None}}))
        assert len(files_with(redis.folder, "to-be-erased")) == 2
        assert (store.purge(), files_with(redis.folder, "to-be-erased")) == ([], set())
        client.execute_command("ACL SETUSER default -bgrewriteaof")
        [unreached] = store.purge()
        assert "may still hold" in unreached


def test_retention_by_size_bounds_redis(redis):
    with closing(RedisStore(redis.url, "test")) as store, redis.client() as client:
        context = LedgerContext(store, b"key")
        context.use_policy(refunds.POLICY + "retention: {size: 1MB}", "policy")
        pipeline, random, used = Pipeline(context), Random(0), []
        for _ in range(12):
            refunds.send(pipeline, *(refunds.refund(filler=random.randbytes(8000).hex()) for _ in range(30)))
            refunds.live_through(pipeline, 1)
            used.append(sum(client.memory_usage(key, samples=0) for key in client.scan_iter()))
        assert used[-1] < min(used[5] * 1.15, 2_000_000)
        assert pipeline.counts(catalog.REMOVED_RECEIPTS)["size",] > 200
