"""A cluster worker's spans per CPU-second, on real Kafka and Redis, beside `serve` on the same requests.

Run `python -m tests.stack.parts.provision` once, and then `python -m benchmarks.cluster_worker`. Needs Linux.
"""

import argparse
import time
from uuid import uuid4

from benchmarks.speed.__main__ import conditions
from benchmarks.speed.checks import require_equal, wait_for
from benchmarks.speed.report import Table, times
from benchmarks.speed.serving import TIMING, Server, cpu_seconds, export, scratch, serve_rate
from benchmarks.speed.stories import POLICY
from benchmarks.speed.workload import SIZES, bytes_per_span, support_waves, work_of
from tests.stack.parts.cluster import Cluster
from tests.stack.parts.kafka import Kafka
from tests.stack.parts.redis import Redis

_SPANS = 100_000


def cluster_costs(kafka, store, waves, store_costs):
    """After a wave to warm up: the roles' CPU-seconds, the bytes that retention counts, and `store_costs()`."""
    names = {key: uuid4().hex for key in ("spans_topic", "logs_topic", "kafka_group")}
    with (
        scratch() as folder,
        Cluster(folder, kafka, store, policy=POLICY, session_timeout=None, **names) as cluster,
    ):
        gateway, web, worker = cluster.start("gateway", "web", "worker")
        parts = {"worker": worker, "gateway": gateway}

        def grade(some, spans_by_then):
            for wave in some:
                for request in wave.requests:
                    export(gateway.otlp_http, request)
            wait_for("the journal", lambda: web.metric("cleanstretch_spans_total") >= spans_by_then, every=1)
            time.sleep(TIMING.close_grace)
            wait_for("every run to close", lambda: not web.metric("cleanstretch_open_traces"), every=1)
            spent = {name: cpu_seconds(part.process) for name, part in parts.items()}
            return spent | store_costs() | {"stored": web.metric("cleanstretch_stored_bytes")}

        before = grade(waves[:1], work_of(waves[:1]).spans)
        after = grade(waves[1:], work_of(waves).spans)
        require_equal("the work of the cluster", Server.work(web), work_of(waves))
    return {name: after[name] - before[name] for name in after}


def costs_on_redis(kafka, waves):
    with scratch() as folder, Redis(folder) as redis:

        def own():
            return {
                "store": cpu_seconds(redis.process),
                "bytes": redis.client().info("memory")["used_memory"],
            }

        return cluster_costs(kafka, redis, waves, own)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster_worker", description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help=f"a share of {_SPANS:,} spans")
    scale = parser.parse_args().scale
    print(conditions(scale), flush=True)
    rows = []
    with scratch() as folder, Kafka(folder) as kafka:
        for size, history in SIZES.items():
            waves = list(support_waves(_SPANS * scale, history=history))
            alone = serve_rate(waves)
            spent, work = costs_on_redis(kafka, waves), work_of(waves[1:])
            worker, redis, gateway = (work.spans / spent[name] for name in ("worker", "store", "gateway"))
            memory = [spent["bytes"] / work.paths.total(), times(spent["bytes"] / spent["stored"])]
            rows.append(
                [size, bytes_per_span(waves), alone, worker, times(worker / alone), redis, gateway, *memory]
            )
    header = ["Spans", "Bytes each", "`serve`", "Worker", "Ratio", "Redis", "Gateway"]
    header += ["Redis bytes a run", "Against stored bytes"]
    print(Table("Spans per CPU-second", header, rows))


if __name__ == "__main__":
    main()
