"""The metrics that each process keeps for itself."""

import os
import time
from collections.abc import Iterable
from functools import partial
from math import inf

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.tables.notices import PendingNotices
from cleanstretch.server.receivers.sink import REFUSAL_REASONS

_SUMMED = ("process_cpu_seconds", "process_resident_memory_bytes", "process_virtual_memory_bytes")


class _WithWorkers(Collector):
    """The usual `process_` metrics, with the CPU time and the memory of the workers added."""

    def __init__(self, workers: set[int]) -> None:
        self._workers = workers

    def collect(self) -> Iterable[Family]:
        times = os.times()
        totals = dict.fromkeys(_SUMMED, 0.0) | {_SUMMED[0]: times.children_user + times.children_system}
        for pid in (*self._workers, os.getpid()):
            families = list(ProcessCollector(pid=partial(int, pid), registry=None).collect())
            for family in families:
                if family.name in totals:
                    totals[family.name] += family.samples[0].value
                    family.samples[0] = family.samples[0]._replace(value=totals[family.name])
        return families


class ProcessMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.notices = PendingNotices()
        self.workers: set[int] = set()
        """The process ids of this server's workers."""
        self.registry.register(_WithWorkers(self.workers))
        self.overloaded_at = -inf
        """When a request was last refused for want of room, by `time.monotonic`."""
        self._refused = self.counter(catalog.REFUSED_REQUESTS)
        for reason in REFUSAL_REASONS:
            self._refused.labels(reason)
        self.rejected_records = self.counter(catalog.REJECTED_RECORDS)
        self.storage_errors = self.counter(catalog.STORAGE_ERRORS)
        self.queued_bytes = self.gauge(catalog.QUEUED_BYTES)
        self.policy_reload_success = self.gauge(catalog.POLICY_RELOAD_SUCCESS)
        self.policy_reload_success.set(1)

    def counter(self, metric: Metric) -> Counter:
        return Counter(metric.name, metric.help, metric.labels, registry=self.registry)

    def gauge(self, metric: Metric) -> Gauge:
        return Gauge(metric.name, metric.help, metric.labels, registry=self.registry)

    def refused(self, reason: str) -> None:
        self._refused.labels(reason).inc()
        self.notices.add(reason)
        if reason == "overloaded":
            self.overloaded_at = time.monotonic()
