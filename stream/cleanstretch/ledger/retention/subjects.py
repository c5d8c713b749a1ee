"""Which runs are a tenant's or a conversation's."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import msgspec

from cleanstretch.ingest.redaction import Redactor, sql
from cleanstretch.ingest.redaction.formats import AFTER_AN_ESCAPE
from cleanstretch.ledger.tables.erasures import SubjectKind
from cleanstretch.model.events import Event, Kind
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.calls.tenant_fields import fields_named, reach_of
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.values import objects_in

_USUAL_KEYS = {"tenant", "tenant_id", "tenantId"}
_DISTINCTIVE = re.compile(r"(?=.*[^\W\d_]).{3}|.{6}", re.DOTALL)
"""Matches a value that is long enough to search for in text. A shorter one, such as 48, can mean other things."""


class Relation(Enum):
    """How a run relates to the tenant or conversation that is being erased."""

    OWNED = auto()
    MENTIONED = auto()
    SIMILAR = auto()
    """It holds the value, but as a part of a longer name, or where it may mean something else."""
    UNATTRIBUTED = auto()
    """It names no tenant at all, so it could be anyone's."""
    UNRELATED = auto()

    @property
    def is_erased(self) -> bool:
        return self in (Relation.OWNED, Relation.MENTIONED)


class Subject:
    def __init__(
        self, kind: SubjectKind, value: str, policy: Policy, redactor: Redactor, *, mentions: bool = True
    ) -> None:
        self.kind = kind
        self.by_mention = kind == "tenant" and mentions and bool(_DISTINCTIVE.match(value))
        self._policy = policy
        self._spellings = {value, redactor.text(value), redactor.token(value)}
        """The value and its token: it was stored redacted, unless it came before the policy asked for that."""
        self._keys = _USUAL_KEYS.union(*map(_columns, policy.agents.values()))
        """The tenant keys to look under in the runs of an agent that has none of its own."""
        spelt = "|".join(map(re.escape, self._spellings))
        whole = rf"(?:{spelt})(?!\w|-\w)"
        self._part = re.compile(rf"(?:(?<![^\W_])|{AFTER_AN_ESCAPE})(?:{spelt})(?![^\W_])", re.IGNORECASE)
        self._word = re.compile(rf"(?:(?<!\w)(?<!\w-)|{AFTER_AN_ESCAPE}){whole}", re.IGNORECASE)
        keys = "|".join(map(re.escape, self._keys))
        self._labelled = re.compile(
            rf"(?i:(?<![a-z])(?:{keys})s?|-tenant-id)[\s\\\"'=:/]{{1,8}}{whole}(?!\.[0-9])"
        )

    def relation(self, receipt: Receipt, events: list[Event]) -> Relation:
        """A run that reached into a tenant's data holds that data, so it counts as that tenant's too.

        `events` are its trace's, where they are still kept.
        """
        if self.kind == "conversation":
            return Relation.OWNED if receipt.conversation in self._spellings else Relation.UNRELATED
        tenants = {*self._tenants(receipt), *_attributed(receipt, events)} - {""}
        texts = self._texts_with_it(_content(receipt))
        if not self._spellings.isdisjoint(tenants) or any(map(self._labelled.search, texts)):
            return Relation.OWNED
        if self.by_mention and any(map(self._word.search, texts)):
            return Relation.MENTIONED
        if any(map(self._part.search, texts)):
            return Relation.SIMILAR
        return Relation.UNRELATED if tenants else Relation.UNATTRIBUTED

    def is_in(self, events: list[Event]) -> bool:
        """Spans hold more than receipts do: earlier turns, system prompts, and work that is in no run."""
        contexts = [event.context for event in events if event.context]
        if self.kind == "conversation":
            return any(context.conversation in self._spellings for context in contexts)
        if any(not self._spellings.isdisjoint(context.tenants.values()) for context in contexts):
            return True
        said = [(one.call, one.exchange, one.query, one.checks, one.context, one.approvals) for one in events]
        return any(map((self._word if self.by_mention else self._labelled).search, self._texts_with_it(said)))

    def _texts_with_it(self, content: Any) -> list[str]:
        encoded = msgspec.json.encode(content).lower() if "".join(self._spellings).isascii() else None
        if encoded and not any(msgspec.json.encode(one.lower())[1:-1] in encoded for one in self._spellings):
            return []
        return list(_texts(msgspec.to_builtins(content)))

    def _tenants(self, receipt: Receipt) -> Iterator[str]:
        rubric = self._policy.for_agent(receipt.agent)[1]
        yield receipt.tenant
        if rubric.tenant and rubric.tenant.value is not None:
            yield str(rubric.tenant.value)
        columns = _columns(rubric) or self._keys
        for step in (*receipt.steps, *receipt.proposals):
            tool = rubric.find_tool(step.tool)[1]
            values = [step.arguments, step.result, *(query.parameters for query in step.queries)]
            for key in columns | ({tool.tenant_key} if tool and tool.tenant_key else set()):
                for field in (field for value in values for field in fields_named(key, value)):
                    for one in field if isinstance(field, list) else [field]:
                        yield from reach_of(key, [one], None).tenants
            yield from _in_statements(step, {column.lower() for column in columns})


def _columns(rubric: Rubric) -> set[str]:
    if rubric.tenant is None:
        return set()
    return {rubric.tenant.key, *(table.key for table in rubric.tenant.tables.values() if table.key)}


def _attributed(receipt: Receipt, events: list[Event]) -> Iterator[str]:
    """The tenant attributes on a run's calls and on the spans above them, which a receipt has only by its policy."""
    spans = {event.span_id: event for event in events if event.kind is not Kind.ADDENDUM}
    for span_id in (receipt.run_id.rpartition("-")[2], *(step.span_id for step in receipt.steps)):
        while span := spans.pop(span_id, None):
            yield from span.context.tenants.values() if span.context else ()
            span_id = span.parent_id


def _content(receipt: Receipt) -> list[Any]:
    """What the run said, without the names of its agent, its tools and its verdicts."""
    steps = [
        (step.arguments, step.result, step.error, [(query.text, query.parameters) for query in step.queries])
        for step in (*receipt.steps, *receipt.proposals)
    ]
    said = (
        [message.text for message in receipt.messages],
        receipt.answer,
        [one.detail for one in receipt.checks],
    )
    return [steps, said, receipt.conversation, receipt.job, receipt.case, receipt.labels]


def _texts(value: Any) -> Iterator[str]:
    """Its strings, keys and numbers."""
    pending = [value]
    while pending:
        one = pending.pop()
        if isinstance(one, dict):
            pending += [*one, *one.values()]
        elif isinstance(one, list | tuple):
            pending += one
        elif one is not None and not isinstance(one, bool):
            yield str(one)


def _in_statements(step: ReceiptStep, columns: set[str]) -> Iterator[str]:
    arguments: list[Any] = [value for fields in objects_in(step.arguments) for value in fields.values()]
    for text in (step.arguments, *arguments, *(query.text for query in step.queries)):
        if isinstance(text, str) and sql.is_statement(text):
            for piece in sql.pieces(text):
                if piece.column.lower() in columns and piece.kind != "parameter":
                    yield text[piece.start : piece.end].replace("''", "'")
