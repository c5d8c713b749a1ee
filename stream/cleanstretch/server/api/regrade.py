"""Applying a policy to stored runs."""

import time
from functools import partial

from msgspec import Struct

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.revisions.regrading import Regraded, regrade_traces
from cleanstretch.ledger.tables import counters, queues, regrades
from cleanstretch.ledger.tables.queues import Queue
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import RefusedError
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.policy.policy import NO_POLICY, Policy
from cleanstretch.server.api.operation import Caller, operation

_TRACES_PER_COMMIT = 20
_STEP_SECONDS = 1.0


class RegradeRequest(Struct, forbid_unknown_fields=True):
    policy: str = ""
    """YAML. With none, the policy that the server holds."""
    apply: bool = False
    cursor: queues.Cursor = ""


class RegradeStep(Regraded):
    frozen: int = 0
    """Runs in the whole ledger whose spans have passed their retention or were erased."""
    held: bool = True
    """Whether this policy is the one that new runs are graded by."""
    too_late: list[str] = []
    """Keys that differ from the held policy's, but act only when spans arrive."""
    next: str | None = None


@operation("POST", "/api/regrade", "review")
def regrade_runs(caller: Caller, request: RegradeRequest) -> RegradeStep:
    """Shows what a policy would change in stored runs, and with `apply` changes it, paging nobody.

    It works for about a second: pass `next` as `cursor` until it is null. Any policy can be previewed. Only the
    one that the server holds can be applied, so this never changes what new runs are graded by.
    """
    context = caller.context
    held = held_policy(context)
    wanted = parse_policy(request.policy) if request.policy else held
    step = RegradeStep(held=wanted == held, too_late=keys_too_late(held, wanted), next=request.cursor)
    if request.apply and not step.held:
        raise RefusedError(
            "The server holds another policy, and would undo this at each late span or outcome. Put the new "
            "policy in the server's policy file: it then regrades by itself."
        )
    # Its literals must match stored values, which were redacted by the held policy's settings.
    ledger = Ledger(context.store, context.intake.redactor.policy(wanted), context.ledger.clock)
    until = time.monotonic() + _STEP_SECONDS
    while step.next is not None and time.monotonic() < until:
        positions, step.next = queues.walk(
            ledger.store, step.next, (Queue.FRESH, Queue.FLAGGED), _TRACES_PER_COMMIT
        )
        step.add(ledger.transact(partial(_regrade, positions, request.apply)))
    if request.apply and step.next is None:
        ledger.transact(regrades.finish)
    step.frozen = int(counters.total(ledger.store, catalog.FROZEN_RUNS))
    return step


def _regrade(positions: list[str], keep: bool, transaction: LedgerTransaction) -> Regraded:
    return regrade_traces(transaction, positions, keep=keep)


def held_policy(context: LedgerContext) -> Policy:
    """The server's policy as it was written, before its literals were redacted."""
    return parse_policy(context.policy_text) if context.policy_text else NO_POLICY


def keys_too_late(held: Policy, wanted: Policy) -> list[str]:
    differs = {
        "redact": wanted.redact != held.redact,
        "attributes": wanted.attributes != held.attributes,
        "tenant.attribute": not wanted.tenant_attributes <= held.tenant_attributes,
    }
    return [key for key in differs if differs[key]]
