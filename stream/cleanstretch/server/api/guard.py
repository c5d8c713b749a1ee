"""The guard, for agents in any language."""

from threading import Lock
from typing import Annotated, Any, Literal
from weakref import WeakKeyDictionary

from msgspec import Meta, Struct

from cleanstretch.guard import Decision, Guard
from cleanstretch.guard.holds import HeldActions, is_among
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables import holds, outbox
from cleanstretch.model import limits
from cleanstretch.model.errors import StorageError
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.policy.policy import NO_POLICY
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch_detectors.values import digest

Name = Annotated[str, Meta(max_length=limits.NAME_CHARACTERS)]

_guards: WeakKeyDictionary[LedgerContext, tuple[str, Guard]] = WeakKeyDictionary()
"""Each ledger's guard, with the text of the policy that it was made from."""
_making = Lock()


class GuardQuestion(Struct, forbid_unknown_fields=True, omit_defaults=True):
    messages: list[Any]
    """The messages of a transcript, ending with the assistant's message that is in question."""
    agent: Name = ""
    """The policy's entry. It may be left out where there is only one."""
    environment: Name = "production"
    tenant: Name | None = None
    """The value of the policy's tenant attribute."""
    job: Name = ""
    one_run: bool = True
    """Whether a budget covers all the messages, as in a transcript, or only the latest turn."""


class GuardDecision(Struct, omit_defaults=True, kw_only=True):
    decision: Literal["allow", "ask", "deny"]
    detectors: list[str]
    reason: str
    """On `deny`, give it to the model unchanged. On `ask`, it is for the approver."""
    stop: bool = False
    """The agent keeps being denied: end its run."""
    observed: Literal["allow", "ask", "deny"] | None = None
    """Under `mode: observe`, what the decision would have been."""


class GuardedCall(GuardDecision, omit_defaults=True):
    call_id: str
    tool: str


class GuardAnswer(Struct):
    decisions: list[GuardedCall]
    reply: GuardDecision | None


class Everything(Struct, forbid_unknown_fields=True):
    pass


@operation("POST", "/api/guard", "ingest")
def ask_the_guard(caller: Caller, question: GuardQuestion) -> GuardAnswer:
    """Says whether each call of the last message may run, and whether its text may be sent. It keeps no run."""
    guard = guard_of(caller.context)
    answer = guard.check(
        question.messages,
        agent=question.agent,
        environment=question.environment,
        tenant=question.tenant,
        job=question.job,
        one_run=question.one_run,
    )
    _notify(caller.context, guard, question, answer.decisions)
    return GuardAnswer(
        [GuardedCall(one.call_id, one.tool, **_said(one)) for one in answer.decisions],
        GuardDecision(**_said(answer.reply)) if answer.reply else None,
    )


@operation("GET", "/api/guard/holds", "ingest")
def get_held_actions(caller: Caller, _: Everything) -> HeldActions:
    """What guards in agents' processes ask for every few seconds. It has names only."""
    return _held_actions(caller.context.store)


def _notify(context: LedgerContext, guard: Guard, question: GuardQuestion, decisions: list[Decision]) -> None:
    """The run's spans, if it has any, will not show that a guard allowed these calls."""
    calls = [one for one in decisions if one.allowed and one.rung == "notify" and one.observed is None]
    if not calls or guard.policy.webhook is None:
        return
    subject = guard.conversation(agent=question.agent, environment=question.environment).subject
    asked = digest(question.messages)
    allowances = [
        outbox.Allowance(
            subject.agent,
            subject.environment,
            one.action,
            one.action.partition("/")[0],
            digest([subject.agent, asked, place])[:16],
        )
        for place, one in enumerate(calls)
    ]
    try:
        context.ledger.transact(lambda transaction: outbox.announce_allowed(transaction, allowances))
    except StorageError:
        for one in calls:
            one.decision, one.reason = "ask", f"Nobody can be told of {one.action} now, so it needs approval."


def _held_actions(store: Store, agent: str = "") -> HeldActions:
    held = HeldActions({})
    for hold in holds.in_force(store, agent):
        held.held.setdefault(hold.agent, []).append(hold.action)
    return held


class StoredHolds:
    """Reads the ledger for each write, so that a hold binds at once, on every replica."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def is_held(self, agent: str, action: str) -> bool | None:
        try:
            return is_among(_held_actions(self._store, agent), agent, action)
        except StorageError:
            return None


def guard_of(context: LedgerContext) -> Guard:
    """The ledger's guard, made at first use and after a reload. Messages come unredacted, so the policy is too."""
    with _making:
        text = context.policy_text
        if context not in _guards or _guards[context][0] != text:
            policy = parse_policy(text) if text else NO_POLICY
            _guards[context] = text, Guard(policy, holds=StoredHolds(context.store), spans=False)
        return _guards[context][1]


def _said(decision: Decision) -> dict[str, Any]:
    return {field: getattr(decision, field) for field in GuardDecision.__struct_fields__}
