"""The metrics that each process keeps for itself."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.tables.notices import PendingNotices
from cleanstretch.server.receivers.sink import REFUSAL_REASONS


class ProcessMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.notices = PendingNotices()
        ProcessCollector(registry=self.registry)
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
