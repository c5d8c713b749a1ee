"""From decoded input to events that are safe to store. Every driver's input passes through here."""

from cleanstretch.ingest.dialects import EventReader
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.ingest.redaction import Redactor
from cleanstretch.model.events import Event
from cleanstretch.model.model_inputs import share_inputs
from cleanstretch.model.policy.policy import Policy

ByTrace = dict[str, list[Event]]


class Intake:
    def __init__(self, policy: Policy, redaction_key: bytes) -> None:
        self._reader = EventReader(policy.attributes, policy.tenant_attributes)
        self.redactor = Redactor(policy.redact, redaction_key)
        self.policy = self.redactor.policy(policy)
        """The policy to grade by: its literals are redacted as the events are."""

    def read(self, batch: Batch) -> ByTrace:
        return self.admit(self._reader.read(batch))

    def admit(self, events: list[Event]) -> ByTrace:
        by_trace: ByTrace = {}
        for event in events:
            by_trace.setdefault(event.trace_id, []).append(event)
        for trace_id, members in by_trace.items():
            share_inputs(members)
            by_trace[trace_id] = self.redactor.events(members)
        return by_trace
