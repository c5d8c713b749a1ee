"""Erasing a tenant's or a conversation's runs."""

import hmac
import re
import time
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.retention import erasure
from cleanstretch.ledger.retention.subjects import Subject
from cleanstretch.ledger.storage.sqlite import SqliteStore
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


class EraseStep(Struct):
    runs: list[str] = []
    """Their ids."""
    traces: int = 0
    """Those that hold the runs, and those whose spans are in no run."""
    next: str | None = None


class Erasures(Struct):
    erasures: list[Erasure]


class Nothing(Struct, forbid_unknown_fields=True):
    pass


@operation("POST", "/api/erasures", "review")
def erase_runs(caller: Caller, request: EraseRequest) -> EraseStep:
    """Finds a tenant's or a conversation's runs, and with `apply` erases all but their evidence.

    It works for about a second: pass `next` as `cursor` until it is null. The last step rewrites a SQLite file.
    """
    context = caller.context
    ledger = context.ledger
    subject = Subject(request.kind, request.value, ledger.policy, context.intake.redactor)
    noted = _record_of(caller, request) if request.apply else None
    step = EraseStep(next=request.cursor)
    until = time.monotonic() + _STEP_SECONDS
    while step.next is not None and time.monotonic() < until:
        positions, step.next = queues.walk(ledger.store, step.next, tuple(queues.Queue), _TRACES_PER_COMMIT)
        for runs in ledger.transact(partial(_look_through, positions, subject, noted)):
            step.runs += runs
            step.traces += 1
    if noted and step.next is None:
        if isinstance(ledger.store, SqliteStore):
            ledger.store.rewrite()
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
) -> list[list[str]]:
    found, erased = [], 0
    for position in positions:
        record = transaction.trace(queues.trace_at(position))
        if record and (runs := erasure.holds(transaction, record, subject)) is not None:
            found.append(runs)
            if noted:
                erased += erasure.erase_from(transaction, record, subject)
    if noted and found:
        note(transaction, noted, erased)
    return found
