"""From decoded input to events that are safe to store. Every driver's input passes through here."""

from cleanstretch.assembly.inputs import share_inputs
from cleanstretch.config.policy import Policy
from cleanstretch.dialects import EventReader
from cleanstretch.events import Event
from cleanstretch.otlp.records import Batch
from cleanstretch.redaction import Redactor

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
