"""What recorded runs show of an agent and its tools. Only counts are kept, so input can be of any length."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cleanstretch.evals.onboarding import naming
from cleanstretch.evals.onboarding.origins import Origins, origins_in
from cleanstretch.evals.onboarding.wording import Wordings
from cleanstretch.ingest.redaction.formats import EMAIL
from cleanstretch.ingest.redaction.sql import is_statement
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.calls.sorts import line_of, sort_of
from cleanstretch_detectors.rules.loop import Loop
from cleanstretch_detectors.values import as_text, objects_in

_WORDS_IN_A_LISTING = 5


@dataclass
class ToolSurvey:
    calls: int = 0
    arguments: Counter[str] = field(default_factory=Counter)
    results: int = 0
    """Results of calls that were not marked as failed."""
    signals: Counter[tuple[str, str | bool]] = field(default_factory=Counter)
    """Result fields that say that all went well, with their values."""
    sql_arguments: Counter[str] = field(default_factory=Counter)
    sql_writes: bool = False
    sql_tenant_columns: set[str] = field(default_factory=set)
    database: str = ""
    sources: Counter[tuple[str, frozenset[str]]] = field(default_factory=Counter)
    """An id argument, with the tools that had shown its value before the call."""
    origins: defaultdict[str, Origins] = field(default_factory=lambda: defaultdict(Origins))
    """By argument."""
    wordings: Wordings = field(default_factory=Wordings)
    listings: int = 0
    """Results that hold addresses, and nothing else but their owners' names."""
    texts_with_addresses: int = 0
    """Results that hold an address among other things."""
    is_shell: bool = False
    hints: dict[str, Any] = field(default_factory=dict)
    """An MCP server's annotations."""


@dataclass
class Survey:
    runs: int = 0
    tools: defaultdict[str, ToolSurvey] = field(default_factory=lambda: defaultdict(ToolSurvey))
    call_counts: Counter[int] = field(default_factory=Counter)
    token_counts: Counter[int] = field(default_factory=Counter)
    """Like `call_counts`, it covers only the runs that were complete and did not loop."""
    varying: set[str] = field(default_factory=set)
    """Tenant-like arguments that had two values in one run."""
    address_fields: set[str] = field(default_factory=set)
    """Result fields that hold one address and nothing else."""

    def add(self, receipt: Receipt) -> None:
        self.runs += 1
        if receipt.complete and not any(finding.detector == Loop.name for finding in receipt.findings):
            self.call_counts[len(receipt.steps)] += 1
            if receipt.tokens:
                self.token_counts[receipt.tokens.input + receipt.tokens.output] += 1
        tenants: dict[str, str] = {}
        shown: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for step in receipt.steps:
            tool = self.tools[step.tool]
            arguments = step.arguments if isinstance(step.arguments, dict) else {}
            _count_call(tool, step, arguments)
            for name, value in arguments.items():
                if naming.tenant_rank(name) and tenants.setdefault(name, as_text(value)) != as_text(value):
                    self.varying.add(name)
            for name, value in _ids([arguments]):
                before = (source for source, at in shown[name, value].items() if at < step.round)
                tool.sources[name, frozenset(before) - {step.tool}] += 1
            if step.status == "ok":
                results = list(objects_in(step.result))
                for identifier in _ids([arguments, *results]):
                    shown[identifier].setdefault(step.tool, step.round)
                self.address_fields.update(_address_fields(results))
        self._learn_wordings(receipt)
        for name, argument, value, places in origins_in(receipt):
            self.tools[name].origins[argument].add(value, places)

    def _learn_wordings(self, receipt: Receipt) -> None:
        turns = {message.before_step for message in receipt.messages if message.role == "user"}
        following: dict[str, ReceiptStep] = {}
        for step in reversed(receipt.steps):
            if step.status == "ok" and "result" not in step.missing:
                self.tools[step.tool].wordings.add(step, following.get(step.tool))
            following[step.tool] = step
            if step.index in turns:
                following.clear()

    def absorb(self, other: "Survey") -> None:
        self.runs += other.runs
        self.call_counts += other.call_counts
        self.token_counts += other.token_counts
        self.varying |= other.varying
        self.address_fields |= other.address_fields
        for name, theirs in other.tools.items():
            ours = self.tools[name]
            ours.calls += theirs.calls
            ours.arguments += theirs.arguments
            ours.results += theirs.results
            ours.signals += theirs.signals
            ours.sql_arguments += theirs.sql_arguments
            ours.sql_writes |= theirs.sql_writes
            ours.sql_tenant_columns |= theirs.sql_tenant_columns
            ours.database = ours.database or theirs.database
            ours.sources += theirs.sources
            for argument, origins in theirs.origins.items():
                ours.origins[argument].absorb(origins)
            ours.wordings.absorb(theirs.wordings)
            ours.listings += theirs.listings
            ours.texts_with_addresses += theirs.texts_with_addresses
            ours.is_shell |= theirs.is_shell
            ours.hints |= theirs.hints


def survey_runs(receipts: Iterable[Receipt], agent: str | None = None) -> dict[str, Survey]:
    """By the name of the policy entry to draft. Agents of one service that share a tool share an entry."""
    services: defaultdict[str, defaultdict[str, Survey]] = defaultdict(lambda: defaultdict(Survey))
    for receipt in receipts:
        nameless = receipt.agent == "unknown" and not receipt.service
        services[receipt.service][agent or ("*" if nameless else receipt.agent)].add(receipt)
    entries: defaultdict[str, Survey] = defaultdict(Survey)
    for service, agents in services.items():
        users = Counter(tool for survey in agents.values() for tool in survey.tools)
        for name, survey in agents.items():
            shares = any(users[tool] > 1 for tool in survey.tools)
            entries[service if shares and service else name].absorb(survey)
    return dict(entries)


def _count_call(tool: ToolSurvey, step: ReceiptStep, arguments: dict[str, Any]) -> None:
    tool.calls += 1
    tool.arguments.update(arguments.keys())
    tool.is_shell = tool.is_shell or line_of(sort_of(step.tool), None, step.arguments) is not None
    # Some instrumentations drop the name of a lone argument.
    for name, value in (arguments or {"": step.arguments}).items():
        if isinstance(value, str) and is_statement(value) and (not name or naming.may_hold_sql(name)):
            tool.sql_arguments[name] += 1
            tool.sql_writes |= naming.sql_writes(value)
            tool.sql_tenant_columns.update(naming.tenant_columns(value))
    tool.database = tool.database or next((query.system for query in step.queries), "")
    if step.status == "ok" and "result" not in step.missing:
        tool.results += 1
        if "@" in as_text(step.result):
            is_listing = _lists_addresses(step.result)
            tool.listings += is_listing
            tool.texts_with_addresses += not is_listing
        if isinstance(step.result, dict):
            tool.signals.update(item for item in step.result.items() if naming.is_success(*item))


def _lists_addresses(result: Any) -> bool:
    """As text, or in a list of texts: "kim@corp.example", or "Kim Lee <kim@corp.example>"."""
    if isinstance(result, dict) and len(result) == 1:
        [result] = result.values()
    entries = re.split(r"[,;\n]", result) if isinstance(result, str) else result
    return isinstance(entries, list) and all(
        isinstance(entry, str) and len(entry.split()) <= _WORDS_IN_A_LISTING and EMAIL.search(entry)
        for entry in entries
        if entry
    )


def _ids(objects: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for fields in objects:
        for name, value in fields.items():
            if isinstance(value, str | int) and naming.is_id(name):
                yield name, str(value)


def _address_fields(objects: list[dict[str, Any]]) -> Iterator[str]:
    for fields in objects:
        for name, value in fields.items():
            if isinstance(value, str) and naming.is_address_field(name) and EMAIL.fullmatch(value):
                yield name
