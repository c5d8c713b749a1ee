"""Tasks that pause for approval, as a graph framework reports them."""

from cleanstretch.model.events import Call, CallDecision, Context, Kind, Message
from cleanstretch_detectors.run import Approval
from tests.support.spans import MS, START, RunBuilder

POLICY = """
version: 1
agents:
  support-agent:
    tools:
      get_order: {effect: read}
      refund_order: {effect: irreversible, rung: approve, verify: {by: [get_order], match: [order_id]}}
      close_order: {effect: write, rung: approve}
"""
OK = {"status": "ok"}


def asked(name, call_id, **arguments):
    return Call(name, call_id, arguments, has_arguments=True)


def refund(order="A1", amount=80):
    return asked("refund_order", f"refund-{order}", order_id=order, amount=amount)


def pause(*calls, read=("A1", "A2"), held=None, start=START, conversation="chat", **options):
    """Reads some orders, asks for the calls, and stops. `held` are those that the pause names."""
    run = RunBuilder(start=start, conversation=conversation, **options)
    for order in read:
        run.call("get_order", {"order_id": order}, {"order_id": order})
    run.respond(Message("assistant", calls=list(calls)))
    pending = [CallDecision(call.name, None, call.id, 0) for call in held or ()]
    run.span(Kind.OTHER, paused=True, approvals=pending)
    run.end(None)
    return run


def resume(paused, decision=None):
    """With `decision` on every span, as a graph's metadata puts it."""
    run = RunBuilder(start=paused.now + 1000 * MS)
    conversation = paused.context.conversation if paused.context else ""
    run.context = Context(conversation=conversation, approval=decision and Approval(decision, "lee"))
    run.messages = list(paused.messages)
    return run


def runs(run, call, result=OK, fields=None, **changes):
    return run.tool(call.name, call.arguments | changes, result, call_id=call.id, **fields or {})


def stopped(run, call, words="No.", **marks):
    """The call leaves no span, and the model is told so in place of its result."""
    run.messages.append(
        Message("tool", calls=[Call(call.name, call.id, result=words, has_result=True, **marks)])
    )


def decisions(steps):
    return [step.approval and step.approval.decision for step in steps]
