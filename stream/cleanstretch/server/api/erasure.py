"""Erasing a tenant's or a conversation's runs."""

import hmac
import re
import time
from collections import Counter
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.retention import erasure
from cleanstretch.ledger.retention.erasure import SearchedTrace
from cleanstretch.ledger.retention.subjects import Relation, Subject
from cleanstretch.ledger.tables import queues
from cleanstretch.ledger.tables.erasures import Erasure, SubjectKind, erasures, note
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch.server.api.owners import Owner, Prose, owner_of, prose

_TRACES_PER_COMMIT = 50
_STEP_SECONDS = 1.0


class EraseRequest(Struct, forbid_unknown_fields=True):
    kind: SubjectKind
    value: Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
    apply: bool = False
    owner: Owner = ""
    reason: Prose = ""
    cursor: queues.Cursor = ""
    mentions: bool = True
    """Whether to erase a run that only mentions the tenant's name as a word, and not under a tenant's key."""


class EraseStep(Struct):
    runs: list[str] = []
    """Their ids."""
    traces: int = 0
    """How many traces hold the runs, or hold the value only in their spans."""
    next: str | None = None
    mentioning: int = 0
    """How many of the runs only mention the tenant."""
    similar: int = 0
    """Runs that are kept, though they hold the value in a longer name or where it may mean something else."""
    unattributed: dict[str, int] = {}
    """By agent, the runs that are kept and name no tenant, so that they could be this one's."""
    unreached: list[str] = []
    """What the store could not clear of deleted data."""

    def add(self, later: "EraseStep") -> None:
        self.runs += later.runs
        self.traces += later.traces
        self.next = later.next
        self.mentioning += later.mentioning
        self.similar += later.similar
        self.unattributed = dict(Counter(self.unattributed) + Counter(later.unattributed))
        self.unreached += later.unreached


class Erasures(Struct):
    erasures: list[Erasure]


class Nothing(Struct, forbid_unknown_fields=True):
    pass


@operation("POST", "/api/erasures", "review")
def erase_runs(caller: Caller, request: EraseRequest) -> EraseStep:
    """Finds a tenant's or a conversation's runs, and with `apply` erases all but their evidence.

    It works for about a second: pass `next` as `cursor` until it is null. The last step rewrites the store's files.
    """
    context = caller.context
    ledger = context.ledger
    subject = Subject(
        request.kind, request.value, ledger.policy, context.intake.redactor, mentions=request.mentions
    )
    noted = _record_of(caller, request) if request.apply else None
    step = EraseStep(next=request.cursor)
    until = time.monotonic() + _STEP_SECONDS
    while step.next is not None and time.monotonic() < until:
        positions, cursor = queues.walk(ledger.store, step.next, tuple(queues.Queue), _TRACES_PER_COMMIT)
        step.add(_summary(ledger.transact(partial(_look_through, positions, subject, noted)), cursor))
    if noted and step.next is None:
        step.unreached = ledger.store.purge()
        ledger.transact(lambda transaction: note(transaction, noted, 0, finished=True))
    return step


@operation("GET", "/api/erasures", "read")
def list_erasures(caller: Caller, request: Nothing) -> Erasures:
    """Who erased how many runs, when and why, oldest first."""
    return Erasures(erasures(caller.context.store))


def _record_of(caller: Caller, request: EraseRequest) -> Erasure:
    context = caller.context
    named = f"{request.kind}:{request.value}".encode()
    fingerprint = hmac.new(context.redaction_key, named, "sha256").hexdigest()[:20]
    # As a whole word, or erasing the tenant 48 would spoil "request 4821".
    mention = re.compile(rf"(?<![^\W_]){re.escape(request.value)}(?![^\W_])", re.IGNORECASE)
    reason = prose(caller, mention.sub("[erased]", request.reason))
    return Erasure(request.kind, fingerprint, owner_of(caller, request.owner), reason, context.ledger.clock())


def _look_through(
    positions: list[str], subject: Subject, noted: Erasure | None, transaction: LedgerTransaction
) -> list[SearchedTrace]:
    searched, erased = [], 0
    for position in positions:
        if record := transaction.trace(queues.trace_at(position)):
            searched.append(erasure.search(transaction, record, subject))
            if noted and searched[-1].holds_it:
                erased += erasure.erase_from(transaction, record, subject)
    if noted and any(trace.holds_it for trace in searched):
        note(transaction, noted, erased)
    return searched


def _summary(traces: list[SearchedTrace], cursor: str | None) -> EraseStep:
    runs = [run for trace in traces for run in trace.runs]
    relations = Counter(run.relation for run in runs)
    return EraseStep(
        runs=[run.run_id for run in runs if run.relation.is_erased],
        traces=sum(trace.holds_it for trace in traces),
        next=cursor,
        mentioning=relations[Relation.MENTIONED],
        similar=relations[Relation.SIMILAR],
        unattributed=dict(Counter(run.agent for run in runs if run.relation is Relation.UNATTRIBUTED)),
    )
