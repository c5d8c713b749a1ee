"""Redacts events, and the policy that will grade them."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.ingest.redaction.literals import redacted_policy
from cleanstretch.ingest.redaction.rules import Rules
from cleanstretch.ingest.redaction.scrubber import Scrubber
from cleanstretch.model.events import Call, Context, Event, Message
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.policy.privacy import Redaction
from cleanstretch_detectors.run import Approval

S = TypeVar("S", bound=Struct)

_GROUP = 16
_encode = msgspec.json.Encoder().encode


class Redactor:
    """Keeps no state and never changes its input. What is clean comes back as the same object."""

    def __init__(self, settings: Redaction, key: bytes) -> None:
        self._rules = Rules(settings, key)

    def events(self, events: list[Event]) -> list[Event]:
        """Redacts a batch. A field's value is also replaced wherever its trace repeats it in this batch."""
        passes: dict[str, Scrubber] = {}
        redacted = list(events)
        # A user's pattern may be anchored or match a quote, so the encoded form says nothing about it.
        for index in range(len(events)) if self._rules.patterns else _those_where(self._rules.hinted, events):
            event = events[index]
            if event.trace_id not in passes:
                passes[event.trace_id] = Scrubber(self._rules)
            redacted[index] = _event(event, passes[event.trace_id])
        for trace_id, done in passes.items():
            if done.learned:
                again = Scrubber(self._rules, done.learned)
                for index in _those_where(done.learned.may_be_in, events):
                    if events[index].trace_id == trace_id:
                        redacted[index] = _event(events[index], again)
        return redacted

    def event(self, event: Event) -> Event:
        return self.events([event])[0]

    def text(self, text: str) -> str:
        return Scrubber(self._rules).text(text)

    def token(self, value: str) -> str:
        """The token that replaces this value wherever it is redacted."""
        return self._rules.token(value)

    def value(self, value: Any) -> Any:
        """Redacts any JSON value."""
        return Scrubber(self._rules).value(value)

    def policy(self, policy: Policy) -> Policy:
        """The policy to grade redacted events with. Its rubric hashes are those of the original."""
        return redacted_policy(policy, Scrubber(self._rules), self._rules.names)


def _those_where(suspect: Callable[[bytes], object], events: list[Event]) -> Iterator[int]:
    """The indexes of the events whose content, as JSON, may need redaction. Most groups of events have none."""
    for first in range(0, len(events), _GROUP):
        contents = [
            (
                event.call,
                said and (said.input, said.output, said.instructions),
                event.query,
                event.checks,
                event.context,
                event.approvals,
            )
            for event in events[first : first + _GROUP]
            for said in [event.exchange]
        ]
        if suspect(_encode(contents)):
            yield from (index for index, one in enumerate(contents, first) if suspect(_encode(one)))


def _with(struct: S, **changes: Any) -> S:
    changed = replace(struct, **changes)
    return struct if changed == struct else changed


def _event(event: Event, scrubber: Scrubber) -> Event:
    exchange, query = event.exchange, event.query
    if exchange:
        exchange = _with(
            exchange,
            input=_messages(exchange.input, scrubber),
            output=_messages(exchange.output, scrubber),
            instructions=_messages(exchange.instructions, scrubber),
        )
    if query:
        text = query.text and scrubber.statement(query.text)
        query = _with(query, text=text, parameters=scrubber.parameters(query.text or "", query.parameters))
    return _with(
        event,
        call=event.call and _call(event.call, scrubber),
        exchange=exchange,
        query=query,
        checks=[_with(check, detail=scrubber.text(check.detail)) for check in event.checks],
        context=event.context and _context(event.context, scrubber),
        approvals=[
            _with(one, approval=_approval(one.approval, scrubber), arguments=scrubber.value(one.arguments))
            for one in event.approvals
        ],
    )


def _approval(approval: Approval | None, scrubber: Scrubber) -> Approval | None:
    return approval and _with(approval, by=scrubber.text(approval.by))


def _call(call: Call, scrubber: Scrubber) -> Call:
    return _with(
        call,
        arguments=scrubber.value(call.arguments),
        result=scrubber.value(call.result),
        error=scrubber.text(call.error),
    )


def _messages(messages: list[Message] | None, scrubber: Scrubber) -> list[Message] | None:
    return messages and [
        _with(message, text=scrubber.text(message.text), calls=[_call(c, scrubber) for c in message.calls])
        for message in messages
    ]


def _context(context: Context, scrubber: Scrubber) -> Context:
    return _with(
        context,
        conversation=scrubber.text(context.conversation),
        tenants={name: scrubber.text(tenant) for name, tenant in context.tenants.items()},
        labels=scrubber.value(context.labels),
        from_resource=tuple(map(scrubber.text, context.from_resource)),
        approval=_approval(context.approval, scrubber),
    )
