"""Which runs are a tenant's or a conversation's."""

from collections.abc import Iterator
from typing import Any

from cleanstretch.ingest.redaction import Redactor, sql
from cleanstretch.ledger.tables.erasures import SubjectKind
from cleanstretch.model.events import Event
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.calls.tenant_fields import fields_named, reach_of
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.values import objects_in


class Subject:
    def __init__(self, kind: SubjectKind, value: str, policy: Policy, redactor: Redactor) -> None:
        self.kind = kind
        self._policy = policy
        self._spellings = {value, redactor.text(value)}
        """It was stored redacted, unless it came before the policy asked for that."""

    def owns(self, receipt: Receipt) -> bool:
        """A run that reached into a tenant's data holds that data, so it counts as that tenant's too."""
        if self.kind == "conversation":
            return receipt.conversation in self._spellings
        return not self._spellings.isdisjoint(_tenants(receipt, self._policy.for_agent(receipt.agent)[1]))

    def marks(self, event: Event) -> bool:
        """For spans that are in no run yet."""
        if event.context is None:
            return False
        named = event.context.tenants.values() if self.kind == "tenant" else [event.context.conversation]
        return not self._spellings.isdisjoint(named)


def _tenants(receipt: Receipt, rubric: Rubric) -> Iterator[str]:
    yield receipt.tenant
    if rubric.tenant is None:
        return
    if rubric.tenant.value is not None:
        yield str(rubric.tenant.value)
    columns = {rubric.tenant.key, *(table.key for table in rubric.tenant.tables.values() if table.key)}
    for step in (*receipt.steps, *receipt.proposals):
        tool = rubric.find_tool(step.tool)[1]
        values = [step.arguments, step.result, *(query.parameters for query in step.queries)]
        for key in columns | ({tool.tenant_key} if tool and tool.tenant_key else set()):
            for field in (field for value in values for field in fields_named(key, value)):
                for one in field if isinstance(field, list) else [field]:
                    yield from reach_of(key, [one], None).tenants
        yield from _in_statements(step, {column.lower() for column in columns})


def _in_statements(step: ReceiptStep, columns: set[str]) -> Iterator[str]:
    arguments: list[Any] = [value for fields in objects_in(step.arguments) for value in fields.values()]
    for text in (step.arguments, *arguments, *(query.text for query in step.queries)):
        if isinstance(text, str) and sql.is_statement(text):
            for piece in sql.pieces(text):
                if piece.column.lower() in columns:
                    yield text[piece.start : piece.end].replace("''", "'")
