"""Builds the events of a run, in the order in which an SDK would export them."""

from itertools import count

from cleanstretch.model.events import Call, Context, Event, Exchange, Kind, Message, Origin

MS = 1_000_000
START = 1_799_000_000_000_000_123
_ids = count(1)

POLICY = """
version: 1
agents:
  support-agent:
    tenant: {key: tenant_id, value: acme}
    tools:
      get_order: {effect: read}
      export_status: {effect: read, poll: 20}
      run_sql: {effect: read, tenant: sql, sql: {argument: sql, dialect: postgres}}
      refund_order: {effect: irreversible, verify: {by: [get_order], match: [order_id]}}
      send_email: {effect: irreversible, recipients: {arguments: [to], trusted_fields: [email]}}
"""
READ = ("get_order", {"order_id": "A100"}, {"order_id": "A100", "status": "delivered"})
REFUND = ("refund_order", {"order_id": "A100"}, {"status": "ok"})
LEAK = ("run_sql", {"sql": "SELECT * FROM orders"}, [])


class RunBuilder:
    """Each method adds spans under the agent's, and returns them. `end` adds the agent's own."""

    def __init__(
        self,
        agent="support-agent",
        environment="production",
        *,
        start=START,
        trace_id=None,
        parent="",
        request="Refund order A100.",
        history=(),
        model="model-1",
        **context,
    ):
        self.trace_id = trace_id or f"{next(_ids):032x}"
        self.span_id = f"{next(_ids):016x}"
        self.run_id = f"{self.trace_id}-{self.span_id}"
        self.agent, self.parent, self.start, self.now, self.model = agent, parent, start, start, model
        self.origin = Origin(service=agent, environment=environment)
        self.context = Context(**context) if context else None
        self.messages = [*history, Message("user", request)]
        self.events = []

    def span(self, kind, parent=None, **fields):
        self.now += 10 * MS
        fields = {
            "start": self.now - 9 * MS,
            "end": self.now,
            "origin": self.origin,
            "context": self.context,
        } | fields
        self.events.append(Event(self.trace_id, f"{next(_ids):016x}", parent or self.span_id, kind, **fields))
        return self.events[-1]

    def respond(self, message):
        exchange = Exchange(
            list(self.messages), [message], model=self.model, input_tokens=100, output_tokens=10
        )
        self.messages.append(message)
        return self.span(Kind.MODEL, exchange=exchange)

    def tool(self, name, arguments, result, *, call_id="", failed=False, error="", **fields):
        """A tool span with no model call before it."""
        call = Call(name, call_id, arguments, result, True, True, failed=failed, error=error)
        self.messages.append(
            Message("tool", calls=[Call(id=call_id, result=result, has_result=True, failed=failed)])
        )
        return self.span(Kind.TOOL, call=call, failed=failed, **fields)

    def round(self, *calls, **fields):
        """One model response that asks for these (name, arguments, result), and their spans."""
        requests = [
            Call(name, f"call-{next(_ids)}", arguments, has_arguments=True) for name, arguments, _ in calls
        ]
        asker = self.respond(Message("assistant", calls=requests))
        return [
            asker,
            *(
                self.tool(*call, call_id=asked.id, **fields)
                for call, asked in zip(calls, requests, strict=True)
            ),
        ]

    def call(self, name, arguments, result, **fields):
        return self.round((name, arguments, result), **fields)

    def end(self, answer="That is all.", **fields):
        """Returns every event of the run."""
        if answer is not None:
            self.respond(Message("assistant", answer))
        self.now += MS
        fields = {"name": self.agent, "context": self.context} | fields
        self.events.append(
            Event(
                self.trace_id,
                self.span_id,
                self.parent,
                Kind.AGENT,
                self.start,
                self.now,
                self.origin,
                **fields,
            )
        )
        return self.events
