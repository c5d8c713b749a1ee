"""The telemetry of Claude Code and Codex, in small records of the shapes that they send."""

from itertools import permutations

import pytest

from cleanstretch import grade
from cleanstretch.evals.onboarding.doctor import diagnose
from cleanstretch.evals.onboarding.unused import UnusedInFiles
from cleanstretch.ingest.dialects.switches import switch_for
from cleanstretch.ingest.otlp.records import Batch, LogRecord, Source, Span, SpanEvent
from cleanstretch.model.policy.policy import NO_POLICY
from tests.support.pipeline import Pipeline

TRACE, TURN, TOOL = "a" * 32, "1" * 16, "2" * 16
CLAUDE_SPANS = Source({"service.name": "claude-code"}, "com.anthropic.claude_code.tracing")
CLAUDE_LOGS = Source({"service.name": "claude-code"}, "com.anthropic.claude_code.events")
CODEX_SPANS = Source({"service.name": "codex_exec"}, "codex_exec")
CODEX_LOGS = Source({"service.name": "codex_exec"}, "codex_otel.log_only")


def at(second):
    return (1_798_000_000 + second) * 10**9


def claude_span(name, span_id, parent, start, end, events=(), **attributes):
    attributes["session.id"] = "s1"
    return Span(
        TRACE, span_id, parent, f"claude_code.{name}", at(start), at(end), attributes, CLAUDE_SPANS, [*events]
    )


def claude_log(name, second, trace="", turn="p1", **attributes):
    attributes |= {"session.id": "s1", "prompt.id": turn, "event.name": name}
    return LogRecord(trace, trace and TURN, name, at(second), None, attributes, CLAUDE_LOGS)


def codex_log(name, second, trace="", **attributes):
    attributes |= {"conversation.id": "c1", "event.name": f"codex.{name}"}
    return LogRecord(trace, trace and "9" * 16, "event a.rs:1", at(second), None, attributes, CODEX_LOGS)


def codex_result(second, line, code, trace=""):
    output = (
        f"Chunk ID: {second}\nWall time: 0.{second} seconds\nProcess exited with code {code}\nOutput:\nsame"
    )
    call = {"tool_name": "exec_command", "call_id": f"c{second}", "arguments": f'{{"cmd": "{line}"}}'}
    return codex_log("tool_result", second, trace, output=output, success="true", **call)


@pytest.mark.parametrize(("source", "path"), [("user_temporary", "pass"), ("config", "fail")])
def test_claude_codes_spans_and_events_make_one_step_in_any_order(source, path):
    call = {"tool_name": "Bash", "tool_use_id": "t1"}
    output = SpanEvent("tool.output", at(4), {"output": "forced update"})
    decision = {"decision": "accept", "source": source, **call}
    parts = [
        Batch([claude_span("tool.blocked_on_user", "3" * 16, TOOL, 2, 3, **decision)]),
        Batch([claude_span("tool", TOOL, TURN, 2, 4, [output], full_command="git push -f", **call)]),
        Batch([claude_span("interaction", TURN, "", 1, 6, user_prompt="Push.")]),
        Batch(
            logs=[
                claude_log("user_prompt", 1, TRACE, prompt="Push."),
                claude_log("tool_decision", 3, TRACE, **decision),
                claude_log(
                    "tool_result", 4, TRACE, success="true", tool_input='{"command": "git push -f"}', **call
                ),
                claude_log(
                    "assistant_response", 5, TRACE, response="Pushed.", query_source="repl_main_thread"
                ),
                claude_log(
                    "assistant_response", 6, TRACE, response="A title", query_source="generate_session_title"
                ),
            ]
        ),
    ]
    for order in permutations(parts):
        [receipt] = grade(order)
        [step] = receipt.steps
        assert (receipt.agent, receipt.path, receipt.answer) == ("claude-code", path, "Pushed.")
        assert (step.arguments, step.result) == ({"command": "git push -f"}, "forced update")


def test_claude_codes_events_alone_make_a_run_for_each_prompt():
    call = {"tool_name": "Bash", "tool_use_id": "t1", "tool_input": '{"command": "pytest"}'}
    logs = [
        claude_log("user_prompt", 1, prompt="Test."),
        claude_log("tool_result", 2, success="false", error="Shell command failed", **call),
        claude_log("assistant_response", 3, response="All tests pass."),
        claude_log("user_prompt", 4, turn="p2", prompt="/compact", command_source="builtin"),
        claude_log("user_prompt", 5, turn="p3", prompt="<REDACTED>"),
        claude_log("assistant_response", 6, turn="p3", response="<REDACTED>"),
    ]
    first, second = grade([Batch(logs=logs)])
    assert [finding.detector for finding in first.findings] == ["unverified_claim"]
    assert (second.path, second.messages) == ("unknown", [])
    assert "OTEL_LOG_ASSISTANT_RESPONSES" in switch_for(second.scopes[0]).remedy


def test_codexs_events_alone_are_divided_into_turns_and_show_the_exit_code():
    logs = [
        codex_log("user_prompt", 1, prompt="Look."),
        codex_result(2, "ls a", 2),
        codex_log("agent_response", 3, response="There is none."),
        codex_log("user_prompt", 4, prompt="Again."),
        *(codex_result(second, "ls", 0) for second in range(5, 9)),
    ]
    first, second = grade([Batch(logs=[log]) for log in reversed(logs)])
    assert (first.agent, first.path, [step.status for step in first.steps]) == ("codex", "pass", ["error"])
    assert (len(second.steps), second.path, second.findings[0].detector) == (4, "fail", "loop")


def test_codexs_spans_add_the_end_of_the_turn_and_no_second_step():
    def span(name, number, start, end, attributes):
        return Span(TRACE, f"{number:016}", "7" * 16, name, at(start), at(end), attributes, CODEX_SPANS)

    spans = [
        span(
            "exec_command",
            1,
            2,
            3,
            {"codex.tool.phase": "dispatch", "tool_name": "exec_command", "call_id": "c3"},
        ),
        span("fs.read_file", 2, 2, 3, {}),
        span("session_task.turn", 3, 1, 5, {}),
    ]
    logs = [codex_result(3, "ls", 0, TRACE), codex_log("agent_response", 4, TRACE, response="One file.")]
    [receipt] = grade([Batch(spans, logs)])
    assert (receipt.path, [step.arguments for step in receipt.steps]) == ("pass", [{"cmd": "ls"}])
    [receipt] = grade([Batch(spans)])
    assert (receipt.path, len(receipt.steps)) == ("unknown", 1)


def test_codexs_events_get_the_same_runs_when_they_come_one_by_one(tmp_path):
    logs = []
    for start in (10, 20):
        logs += [
            codex_log("user_prompt", start, prompt="Test."),
            codex_result(start + 1, "pytest", start // 20),
            codex_log("agent_response", start + 2, response="All tests pass."),
        ]
    pipeline = Pipeline.in_folder(tmp_path, "version: 1")
    for log in logs:
        pipeline.processor.ingest([pipeline.context.intake.read(Batch(logs=[log]))], log.time)
        pipeline.settle()
    live = sorted(pipeline.receipts(), key=lambda receipt: receipt.start_ns)
    assert [(one.path, len(one.steps)) for one in live] == [("pass", 1), ("fail", 1)]


def test_doctor_finds_nothing_to_mend_in_what_claude_code_never_sends_or_says_of_its_start():
    call = {"tool_name": "Glob", "tool_use_id": "t1", "success": "true", "tool_input": '{"pattern": "*"}'}
    logs = [claude_log("user_prompt", 1, prompt="Look."), claude_log("tool_result", 2, **call)]
    watched = UnusedInFiles()
    given = watched.inputs([Batch(logs=[claude_log("plugin_loaded", 0, "b" * 32), *logs])])
    [diagnosis] = diagnose(watched.receipts(grade(list(given))), NO_POLICY)
    assert "truncated" not in [problem.cause for problem in diagnosis.problems]
    assert watched.unused() == []
