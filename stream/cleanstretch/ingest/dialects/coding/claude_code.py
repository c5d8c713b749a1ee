"""Claude Code's spans and log events. Spans hold what a command printed, and events hold arguments and replies."""

from typing import Any

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result
from cleanstretch.ingest.dialects.coding.calls import NOT_PERMITTED, REJECTED, claude_approval
from cleanstretch.ingest.dialects.coding.events import TURN_SPAN, Report, span_id_for, trace_id_for
from cleanstretch.ingest.dialects.context import ContextReader
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.values import as_count, as_name, as_object, is_true
from cleanstretch.ingest.otlp.records import LogRecord, Span
from cleanstretch.model.events import REJECTION, Call, Event, Exchange, Kind
from cleanstretch.model.policy.coding_agents import CLAUDE_CODE
from cleanstretch_detectors.calls.stopped import denial_of_call

SCOPE = "com.anthropic.claude_code"

_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_CONVERSING = ("sdk", "repl_main_thread")
"""The sources of requests that talk to the user, and are not for a title, a summary or a sub-agent."""


def read(record: Span | LogRecord, contexts: ContextReader, memo: Memo) -> list[Event]:
    report = Report(record, contexts, CLAUDE_CODE, record.attributes.get("session.id"))
    return _read_span(record, report, memo) if isinstance(record, Span) else _read_log(record, report)


def _read_span(span: Span, report: Report, memo: Memo) -> list[Event]:
    get, name = report.get, span.name.removeprefix("claude_code.")
    report.parent_id = span.parent_id
    if name == "interaction":
        turn = report.turn(span.span_id, get("user_prompt"))
        turn.remote_parent = bool(span.parent_id)
        if as_name(get("user_prompt")).startswith("/"):
            turn.kind = (
                Kind.WORKFLOW
            )  # A command such as /compact is no run, unless the agent does work for it.
        return [turn]
    source = as_name(get("query_source_safe") or get("query_source")) or "sdk"
    if name == "llm_request" and source.startswith((*_CONVERSING, "agent")):
        exchange = genai.read_generation(span, memo)
        genai.fill_usage(
            exchange, get("model"), get("input_tokens"), get("output_tokens"), get("stop_reason")
        )
        model = report.model(exchange, span.span_id)
        model.failed = span.failed
        return [model]
    call = _call(report)
    if name == "tool":
        call.id = call.id or span.span_id
        _read_content(span, call)
        step = report.step(call)
        # Its children name its own id, which therefore stays in the tree, under the step.
        report.parent_id = span_id_for(call.id)
        return [*step, report.span(span.span_id)]
    call.id = call.id or span.parent_id
    if name == "tool.execution":
        return [report.span(span.span_id), report.about_call(_ended(call, report))]
    return [report.span(span.span_id), *(_decided(call, report) if name == "tool.blocked_on_user" else ())]


def _read_log(record: LogRecord, report: Report) -> list[Event]:
    get = report.get
    name = as_name(get("event.name") or record.name or record.body).removeprefix("claude_code.")
    # With tracing off there is no trace id, and nothing tells that a turn has ended.
    traced = bool(record.trace_id)
    if not (key := record.trace_id or as_name(get("prompt.id") or get("session.id"))):
        return []
    report.trace_id, report.parent_id = (key, record.span_id) if traced else (trace_id_for(key), TURN_SPAN)
    converses = (as_name(get("query_source")) or "sdk").startswith(_CONVERSING)
    if name == "user_prompt" and not traced and get("command_source") != "builtin":
        report.parent_id = ""
        return [report.turn(TURN_SPAN, get("prompt"))]
    if name == "api_request" and converses and not traced:
        exchange = Exchange()
        genai.fill_usage(exchange, get("model"), get("input_tokens"), get("output_tokens"))
        return [report.model(exchange)]
    if name == "assistant_response" and converses:
        text = get("response")
        return report.reply(text, 0, truncated=_is_short(text, get("response_length")))
    call = _call(report)
    call.id = call.id or f"{name} {record.time} {get('event.sequence')}"
    _read_input(report, call)
    if name == "tool_result":
        return report.step(_ended(call, report))
    if name == "tool_decision":
        stopped = get("decision") == "reject" and not traced
        return _decided(Call(call.name, call.id), report) + (report.step(call) if stopped else [])
    return []


def _call(report: Report) -> Call:
    name, details = as_name(report.get("tool_name")), as_object(report.get("tool_parameters"))
    if name == "mcp_tool" and "mcp_tool_name" in details:
        name = as_name(f"mcp__{details.get('mcp_server_name')}__{details['mcp_tool_name']}")
    return Call(name, as_name(report.get("tool_use_id") or report.get("gen_ai.tool.call.id")))


def _read_content(span: Span, call: Call) -> None:
    get = span.attributes.get
    shown = next((event.attributes for event in span.events if event.name == "tool.output"), {})
    if command := get("full_command") or shown.get("bash_command"):
        set_arguments(call, {"command": command})
    elif path := get("file_path") or shown.get("file_path"):
        change = {key: shown[key] for key in ("diff", "content") if key in shown and call.name in _EDITS}
        set_arguments(call, {"file_path": path, **change})
        # Without the change, two edits of one file would look like the same call.
        call.arguments_truncated |= not change
    if shown and call.name not in _EDITS:
        set_result(call, shown.get("output", shown.get("content", "")))
        call.result_truncated |= any(is_true(shown.get(f"{key}_truncated")) for key in ("output", "content"))


def _read_input(report: Report, call: Call) -> None:
    given = report.get("tool_input")
    command = as_object(report.get("tool_parameters")).get("full_command")
    if given is not None:
        set_arguments(call, given)
    if command:
        set_arguments(call, as_object(given) | {"command": command})
    elif _is_short(given, report.get("tool_input_size_bytes")):
        call.arguments_truncated = True


def _is_short(text: Any, full_size: Any) -> bool:
    return type(text) is str and len(text.encode(errors="replace")) < (as_count(full_size) or 0)


def _ended(call: Call, report: Report) -> Call:
    success = report.get("success")
    if success is not None and not is_true(success):
        mark_failed(call, report.get("error") or "The call failed.")
    elif call.name in _EDITS:
        set_result(call, "")  # An edit has nothing to tell but that it worked.
    elif call.name != "Bash" and not call.name.startswith("mcp"):
        # It worked, which is all that is told of most tools' results.
        call.result, call.has_result, call.result_truncated = "", True, True
    return call


def _decided(call: Call, report: Report) -> list[Event]:
    decision = report.get("decision")
    approval = claude_approval(decision, report.get("source")) if decision in ("accept", "reject") else None
    if decision == "reject" and report.get("source") == "hook":
        # Its reason is not told, and may well have been to try again after another step.
        mark_failed(call, denial_of_call(call.name, "A hook stopped it."))
    elif decision == "reject":
        mark_failed(call, REJECTION if approval is REJECTED else NOT_PERMITTED)
    return [report.about_call(call, approval)] if approval or call.failed else []
