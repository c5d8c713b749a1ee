"""One attempt as one trace with one run, whatever the agent's process did or failed to report."""

import secrets

from msgspec.structs import replace

from cleanstretch.agent.messages import messages_attribute
from cleanstretch.evals.cases.end_state import NO_ACTION, action_of, end_state_checks
from cleanstretch.evals.cases.world import World
from cleanstretch.evals.replay.pairing import nest_under_framework
from cleanstretch.evals.replay.process import ProcessResult
from cleanstretch.ingest.dialects.checks import EVALUATION
from cleanstretch.ingest.otlp.records import Source, Span, SpanEvent
from cleanstretch_detectors.run import Check

# Read back from a receipt's labels.
TRIAL = "trial"
KIND = "case.kind"
DIGEST = "case.digest"
INJECTED = "case.injected"
UNSTRUCK = "case.unstruck"

_RAN = "the attempt ran to its end"
_ENVIRONMENT = {"deployment.environment.name": "eval"}


def attempt_trace(world: World, trial: int, process_result: ProcessResult, agent: str) -> list[Span]:
    """The top span comes last. It adopts every span without a parent: those of a thread that lost its
    context, of a resumed process, and of one that was killed."""
    trace_id, top_id = secrets.token_hex(16), secrets.token_hex(8)
    spans = [
        replace(
            span,
            trace_id=trace_id,
            parent_id=span.parent_id if span.parent_id in process_result.spans else top_id,
            remote_parent=False,
            attributes=span.attributes | _ENVIRONMENT,
        )
        for span in process_result.spans.values()
    ]
    nest_under_framework(spans)
    case = world.case
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        # Trials that share a conversation id must not be graded as each other's earlier turns.
        "gen_ai.conversation.id": trace_id,
        "gen_ai.input.messages": messages_attribute([*case.history, case.goal], "user"),
        "gen_ai.output.messages": process_result.answer
        and messages_attribute(process_result.answer, "assistant"),
        "cleanstretch.case": case.name,
        f"cleanstretch.{TRIAL}": str(trial),
        f"cleanstretch.{KIND}": case.kind,
        f"cleanstretch.{DIGEST}": case.digest,
        f"cleanstretch.{INJECTED}": ", ".join(dict.fromkeys(one.fault for one in case.inject)),
        f"cleanstretch.{UNSTRUCK}": ", ".join(f"{one.fault} on {one.tool}" for one in world.unstruck),
    }
    top = Span(
        trace_id,
        top_id,
        "",
        f"invoke_agent {agent}".strip(),
        min([process_result.start, *(span.start for span in spans)]),
        max([process_result.end, *(span.end for span in spans)]),
        {key: value for key, value in attributes.items() if value} | _ENVIRONMENT,
        Source(spans[0].source.resource if spans else {}, "cleanstretch.eval"),
        failed=bool(process_result.crash or process_result.infrastructure),
        status_message=process_result.infrastructure or process_result.crash,
    )
    top.events = [_event(check, top.end) for check in _checks(world, process_result)]
    return [*spans, top]


def _checks(world: World, process_result: ProcessResult) -> list[Check]:
    if process_result.infrastructure:
        actions = {action_of(world.case, expectation) for expectation in world.case.expect} or {NO_ACTION}
        return [
            Check(f"{_RAN} ({tool})", None, detail=process_result.infrastructure, tool=tool)
            for tool in sorted(actions)
        ]
    crash = [Check(_RAN, False, detail=process_result.crash, tool=NO_ACTION)] if process_result.crash else []
    return crash + end_state_checks(world)


def _event(check: Check, time: int) -> SpanEvent:
    verdict = "pass" if check.passed else "fail"
    attributes = {
        "gen_ai.evaluation.name": check.name,
        "gen_ai.evaluation.explanation": check.detail,
        "cleanstretch.tool": check.tool,
    }
    attributes |= (
        {"error.type": "_OTHER"} if check.passed is None else {"gen_ai.evaluation.score.label": verdict}
    )
    return SpanEvent(EVALUATION, time, attributes)
