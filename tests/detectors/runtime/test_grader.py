import gc

import pytest

from cleanstretch_detectors import detector_severities
from cleanstretch_detectors.runtime.plan import detector_plan
from tests.support.scenario import ABSENT, SECOND, START, call, grade, reply, rubric_of, spent, user

TWICE = [call("search", {"q": "mug"}, [])] * 2
BLIND = [call("search", ABSENT, ABSENT)] * 2
WAIVER = "waivers: [{detector: repeated_call, until: 2027-01-15, reason: Known., %s}]"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("", "fault"),
        ("severity: {repeated_call: line}", "line"),
        ("severity: {repeated_call: note}", "note"),
        ("severity: {repeated_call: off}", None),
        ("severity: {repeated_call: {staging: off, '*': line}}", None),
        ("severity: {repeated_call: {production: note}}", "fault"),
        (
            "severity: {repeated_call: off}\n"
            "tools: {search: {effect: read, severity: {repeated_call: line}}}",
            "line",
        ),
        ("tools: {search: {effect: read, severity: {repeated_call: off}}}", None),
        (WAIVER % "tool: 'sea*'", "note"),
        (WAIVER % "tool: other", "fault"),
        (WAIVER % "environment: production", "fault"),
    ],
)
def test_severity_decides_both_findings_and_gaps(policy, expected):
    graded = grade(policy, *TWICE, environment="staging")
    assert [finding.severity for finding in graded.findings] == ([expected] if expected else [])
    assert len(graded.live) == len(graded.findings)
    blind = grade(policy, *BLIND, environment="staging")
    assert bool(blind.gaps("repeated_call")) == (expected in ("line", "fault"))


@pytest.mark.parametrize(("start", "waived"), [(START, "Known."), (START + 86_400 * SECOND, ""), (0, "")])
def test_a_waiver_goes_by_the_start_of_the_run(start, waived):
    graded = grade(WAIVER % "", *TWICE, start=start)
    assert (graded.findings[0].waived, graded.path) == (waived, "pass" if waived else "fail")


@pytest.mark.parametrize(("environment", "observed"), [("production", True), ("staging", False)])
def test_observe_mode_marks_findings(environment, observed):
    graded = grade("mode: {production: observe}", *TWICE, environment=environment)
    assert (graded.findings[0].observed, graded.path) == (observed, "fail")


def test_findings_come_in_order_of_their_first_step():
    graded = grade("budget: {calls: 2}", call("other"), *TWICE, *TWICE, exhausted=True)
    assert [(finding.detector, finding.steps) for finding in graded.findings] == [
        ("loop", [1, 2, 3, 4]),
        ("repeated_call", [1, 2, 3, 4]),
        ("call_budget", [2, 3, 4]),
        ("loop", []),
    ]


def test_ids_do_not_depend_on_a_steps_index():
    assert grade("", *TWICE).findings[0].id == grade("", call("other"), *TWICE).findings[0].id


def test_findings_about_whole_runs_differ_within_a_trace():
    policy = "{budget: {calls: 1, tokens: 1, duration: 1s}, expected_tools: [c]}"
    ids = [
        finding.id
        for n in (1, 2)
        for finding in grade(
            policy, spent(5), call("a"), call("b", {"n": n}), start=n * START, exhausted=True
        ).findings
    ]
    assert len(set(ids)) == 10


def test_a_namespace_is_removed_for_a_listed_tool():
    (step,) = grade("tools: {search: {effect: read}}", call("mcp__shop__search")).steps
    assert (step.tool, step.reported_as) == ("search", "mcp__shop__search")


def test_severities_of_the_detectors_that_apply():
    rubric = rubric_of("""
        tools: {search: {effect: read}}
        severity: {loop: off, repeated_call: {production: line}}
        rules: [{name: mine, when: "false", message: No., severity: note}]
    """)
    severities = detector_severities(rubric)
    assert severities.items() >= {"repeated_call": "fault", "unlisted_tool": "note", "mine": "note"}.items()
    assert severities.keys().isdisjoint({"loop", "call_budget"})
    assert detector_severities(rubric, "production")["repeated_call"] == "line"


def test_a_repeat_is_suspected_whichever_of_the_calls_lacks_its_result():
    whole, partial = call("search", {"q": "mug"}, []), call("search", {"q": "mug"}, ABSENT)
    for calls in ([whole, partial], [partial, whole], [partial, call("update_order"), whole, partial]):
        assert grade("", *calls).verdict("repeated_call") == "unknown"
    assert grade("", partial, call("update_order"), whole).verdict("repeated_call") == "clean"


def test_tools_are_still_graded_after_more_names_than_are_remembered():
    rubric = rubric_of("tools: {pay: {effect: write, rung: suggest}}")
    graded = grade(rubric, call("pay"), *(call(f"look_{n}") for n in range(5000)), call("pay", {"n": 2}))
    assert [finding.steps for finding in graded.of("rung_exceeded")] == [[0], [5001]]
    assert len(detector_plan(rubric).routes) < 5000


def test_a_run_leaves_nothing_for_the_cycle_collector():
    rubric = rubric_of("""
        tenant: {key: tenant_id, value: acme}
        tools:
          run_sql: {effect: read, tenant: sql}
          refund: {effect: irreversible, verify: {by: [run_sql]}, recipients: {arguments: [to]}}
    """)

    def play(number):
        sql = f"SELECT * FROM orders WHERE tenant_id = 'acme' AND id = {number}"
        calls = [call("run_sql", {"sql": sql}), call("refund", {"to": "a@b.example"}), *TWICE]
        return grade(rubric, user("Help"), *calls, reply("I refunded $20.50 for order A100.")).failures

    play(0)
    while gc.collect():  # freeing other tests' rubrics frees what was cached for them
        pass
    gc.disable()
    try:
        assert play(1) == ["repeated_call", "unknown_recipient"]
        assert gc.collect() == 0
    finally:
        gc.enable()
