"""The guard's spans: one for each decision, and for each answer of an approver."""

from typing import get_args

from cleanstretch.ingest.dialects import approvals
from cleanstretch.ingest.dialects.calls import set_arguments
from cleanstretch.ingest.dialects.values import as_name, as_word, bounded, is_true
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.events import Call, Event, Exchange, GuardDecision, GuardVerdict, Message
from cleanstretch_detectors.calls.stopped import denial_of_call

_PREFIX = "cleanstretch.guard."
DECISION, OBSERVED, CAUSE, DETECTORS, REASON, WRITES, TOOL, CALL_ID, ARGUMENTS, TEXT = (
    _PREFIX + name
    for name in (
        "decision",
        "observed",
        "cause",
        "detectors",
        "reason",
        "writes",
        "tool",
        "call_id",
        "arguments",
        "text",
    )
)
_VERDICTS: dict[str, GuardVerdict] = {verdict: verdict for verdict in get_args(GuardVerdict)}


def read(attributes: Attributes, event: Event) -> Attributes:
    """Returns the other attributes, which make its context."""
    if verdict := _VERDICTS.get(as_word(attributes[DECISION])):
        tool, call_id = as_name(attributes.get(TOOL)), as_name(attributes.get(CALL_ID))
        event.guard = GuardDecision(
            verdict,
            tool,
            call_id,
            as_word(attributes.get(CAUSE)),
            tuple(filter(None, as_word(attributes.get(DETECTORS)).split(","))),
            _VERDICTS.get(as_word(attributes.get(OBSERVED))),
            is_true(attributes.get(WRITES)),
        )
        if tool:
            _read_call(attributes, event, event.guard)
        elif type(text := attributes.get(TEXT)) is str:
            event.exchange = Exchange(output=[Message("assistant", bounded(text)[0])])
    return {
        key: value
        for key, value in attributes.items()
        if not key.startswith(_PREFIX) and key not in approvals.ATTRIBUTES
    }


def _read_call(attributes: Attributes, event: Event, decided: GuardDecision) -> None:
    call = event.call = Call(decided.tool, decided.call_id)
    if ARGUMENTS in attributes:
        set_arguments(call, attributes[ARGUMENTS])
    if decided.decision == "deny":
        denial, reason = denial_of_call(call.name, ""), attributes.get(REASON)
        call.failed = True
        call.error = bounded(reason)[0] if type(reason) is str and reason.startswith(denial) else denial
    approval = approvals.approval_in(attributes)
    if approval or decided.decision == "ask":
        seen = call.arguments if type(call.arguments) is dict and not call.arguments_truncated else None
        approvals.add_decision(event, call.name, approval, call.id, seen)
