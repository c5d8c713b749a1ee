"""One transaction on the ledger, with what all its parts need."""

from collections.abc import Container, Iterable
from functools import lru_cache

from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.storage.store import Changes, Table, Tally, key_of
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.ledger.tables.records import TraceRecord, decode_trace, encode_trace
from cleanstretch.model import limits
from cleanstretch.model.codec import Codec
from cleanstretch.model.policy.policy import Policy

OTHER = "other"
LABEL_SET = Codec(list[str])


def labels_key(label: str) -> str:
    return key_of("labels", label)


@lru_cache(maxsize=8192)
def _counter_key(name: str, labels: tuple[str, ...]) -> str:
    return key_of(name, *labels)


class LedgerTransaction:
    def __init__(self, rows: Transaction, policy: Policy, now: int) -> None:
        self.rows = rows
        self.policy = policy
        self.now = now
        """Unix nanoseconds."""
        self._admitted: dict[str, list[str]] = {}

    def prefetch_traces(self, trace_ids: Iterable[str]) -> None:
        self.rows.prefetch(Table.TRACES, trace_ids)

    def discard_writes(self) -> None:
        self.rows.changes = Changes()

    def trace(self, trace_id: str) -> TraceRecord | None:
        stored = self.rows.get(Table.TRACES, trace_id)
        return decode_trace(trace_id, stored) if stored else None

    def save(self, record: TraceRecord) -> None:
        self.rows.put(Table.TRACES, record.trace_id, encode_trace(record))

    def count(self, metric: Metric, *labels: str, amount: float = 1) -> None:
        self.rows.add(Tally.COUNTERS, _counter_key(metric.name, labels), amount)

    def who(self, agent: str, environment: str) -> tuple[str, str]:
        """The agent and the environment, as metric labels."""
        return (
            self.label("agent", agent, self.policy.agents),
            self.label("environment", environment, self.policy.environment_names),
        )

    def label(self, label: str, value: str, named_by_policy: Container[str]) -> str:
        """A metric label's value.

        Those that the policy does not name are kept up to a limit, and then become `other`.
        """
        if value in named_by_policy or value == "unknown":
            return value
        if label not in self._admitted:
            stored = self.rows.get(Table.META, labels_key(label))
            self._admitted[label] = LABEL_SET.decode(stored) if stored else []
        admitted = self._admitted[label]
        if value not in admitted:
            if len(admitted) >= limits.LABEL_VALUES:
                return OTHER
            admitted.append(value)
            self.rows.put(Table.META, labels_key(label), LABEL_SET.encode(admitted))
        return value
