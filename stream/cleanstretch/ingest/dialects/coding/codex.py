"""Codex's log events, which hold the content, and the two kinds of its spans that tell of the agent's work."""

from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result
from cleanstretch.ingest.dialects.coding.calls import (
    APPROVED,
    REJECTED,
    codex_arguments,
    codex_refusal,
    codex_result,
)
from cleanstretch.ingest.dialects.coding.events import TURN_SPAN, Report, said, span_id_for, trace_id_for
from cleanstretch.ingest.dialects.context import ContextReader
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.values import as_name, as_word, is_true
from cleanstretch.ingest.otlp.records import LogRecord, Source, Span
from cleanstretch.model.events import Call, Event, Exchange
from cleanstretch.model.policy.coding_agents import CODEX

_SERVICES = (
    "codex_cli_rs",
    "codex_exec",
    "codex_tui",
    "codex_app_server",
    "codex_vscode",
    "codex_mcp_server",
)


def is_source(source: Source) -> bool:
    """Its service is named for the program that started it, and a user's own agent may be called `codex-…` too."""
    service = as_word(source.resource.get("service.name")).replace("-", "_")
    built_in_rust = source.resource.get("telemetry.sdk.language") == "rust"
    return (
        source.scope.startswith("codex_otel")
        or service in _SERVICES
        or (built_in_rust and service.startswith("codex"))
    )


def read(record: Span | LogRecord, contexts: ContextReader, memo: Memo) -> list[Event]:
    return _read_span(record, contexts) if isinstance(record, Span) else _read_log(record, contexts)


def _read_span(span: Span, contexts: ContextReader) -> list[Event]:
    """A turn has a thousand spans about the program's insides, which are left out."""
    if span.attributes.get("codex.tool.phase") == "dispatch":
        report = Report(span, contexts, CODEX, None)
        report.parent_id = TURN_SPAN
        # The span runs the tool's namespace and name together, and its event keeps them apart.
        named = next((one.attributes for one in span.events if "tool_namespace" in one.attributes), {})
        report.get = (span.attributes | named).get
        return report.step(_call(report, span.span_id))[:1]
    if span.name != "session_task.turn":
        return []
    told = {event.attributes.get("event.name"): event.attributes for event in span.events}
    if "codex.multi_agent.turn.lifecycle" in told:
        return []  # A sub-agent's calls belong to the turn that started it.
    report = Report(span, contexts, CODEX, told.get("codex.turn_profile", {}).get("conversation.id"))
    return [report.turn(TURN_SPAN)]


def _read_log(record: LogRecord, contexts: ContextReader) -> list[Event]:
    get = record.attributes.get
    # The record's own name is a place in Codex's source.
    read_event = _EVENTS.get(as_name(get("event.name") or record.name))
    conversation = as_name(get("conversation.id"))
    if read_event is None or not (record.trace_id or conversation):
        return []
    report = Report(record, contexts, CODEX, conversation)
    if record.trace_id:
        report.parent_id = TURN_SPAN
    else:
        report.trace_id = trace_id_for(conversation)
    return read_event(report)


def _prompt(report: Report) -> list[Event]:
    prompt = report.get("prompt")
    if report.parent_id:
        return [report.addendum(TURN_SPAN, exchange=Exchange(said("user", prompt)))]
    # With tracing off, events name their conversation and not their turn, so the clock divides them.
    turn = report.turn(span_id_for(f"turn {report.start}"), prompt)
    turn.open_ended = True
    return [turn]


def _request(report: Report) -> list[Event]:
    if as_name(report.get("endpoint") or "/responses") != "/responses":
        return []
    return [report.model(Exchange(model=as_name(report.get("model"))))]


def _response(report: Report) -> list[Event]:
    if report.get("agent.type", "main") != "main" and report.parent_id:
        return []
    return report.reply(report.get("response"), None, truncated=is_true(report.get("response_truncated")))


def _decision(report: Report) -> list[Event]:
    if as_word(report.get("source")) != "user":
        return []
    approval = APPROVED if as_word(report.get("decision")).startswith("approved") else REJECTED
    return [report.about_call(_call(report, ""), approval)]


def _result(report: Report) -> list[Event]:
    get = report.get
    call = _call(report, f"call {report.end}")
    if get("arguments") is not None:
        set_arguments(call, codex_arguments(call.name, get("arguments")))
    if get("output") is not None:
        set_result(call, codex_result(get("output")))
        call.result_truncated |= is_true(get("output_truncated"))
    # `success` is true whatever a command's exit code, which is in the output.
    refusal = codex_refusal(get("output"))[0]
    if refusal or not is_true(get("success", True)):
        mark_failed(call, refusal or get("output") or "The call failed.")
    return report.step(call)


def _call(report: Report, other_id: str) -> Call:
    name, namespace = as_name(report.get("tool_name")), as_name(report.get("tool_namespace"))
    if namespace.startswith("mcp__") and not name.startswith("mcp__"):
        name = as_name(f"{namespace.removesuffix('__')}__{name}")
    return Call(name, as_name(report.get("call_id")) or other_id)


_EVENTS = {
    "codex.user_prompt": _prompt,
    "codex.api_request": _request,
    "codex.websocket_request": _request,
    "codex.agent_response": _response,
    "codex.tool_decision": _decision,
    "codex.tool_result": _result,
}
