from pathlib import Path

import pytest
from msgspec.structs import replace

from cleanstretch import grade, load_policy
from cleanstretch.evals.onboarding.doctor import diagnose
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.policy.policy import NO_POLICY
from cleanstretch_detectors.finding import Unchecked
from cleanstretch_detectors.gaps import DROPPED_ATTRIBUTES, INCOMPLETE

DATA = Path(__file__).parents[2] / "data"
POLICY = load_policy(DATA / "policies/support.yaml")


def captured(name, policy=POLICY):
    return [
        replace(receipt, environment="production")
        for receipt in grade(DATA.glob(f"traces/{name}.otlp.jsonl.gz"), policy)
    ]


def problems(receipts, policy=POLICY):
    (diagnosis,) = diagnose(receipts, policy)
    return {problem.cause: problem for problem in diagnosis.problems}


@pytest.mark.parametrize("scenario", ["clean", "false_claim", "bad_args", "crash"])
def test_whole_captures_lack_nothing(scenario):
    assert problems(captured(f"*/{scenario}")) == {}


@pytest.mark.parametrize(
    ("folder", "switch"),
    [
        ("pydantic-ai", "include_content=True"),
        ("langgraph-otel", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
        ("langgraph-openllmetry", "TRACELOOP_TRACE_CONTENT=true"),
        ("vercel-ai-v7", "recordInputs"),
    ],
)
def test_missing_content_names_the_blind_detectors_and_the_switch(folder, switch):
    problem = problems(captured(f"{folder}/clean.nocontent"))["no_content"]
    assert {"write_before_verify", "missing_tenant_filter"} <= set(problem.detectors)
    assert [switch in remedy for remedy in problem.remedies] == [True]


def test_with_no_policy_it_still_sees_missing_content_and_says_what_is_off():
    (diagnosis,) = diagnose(captured("pydantic-ai/clean.nocontent", NO_POLICY), NO_POLICY)
    assert [problem.cause for problem in diagnosis.problems] == ["no_content", "no_policy_entry"]
    assert "loop" in diagnosis.active
    assert "verify" in diagnosis.inactive["write_before_verify"]
    assert all(diagnosis.inactive.values())


def test_each_problem_counts_its_runs():
    (clean,) = captured("pydantic-ai/clean")
    gaps = [
        Unchecked("*", f"Reason {n}.", gap.remedy, gap.cause)
        for n in "12"
        for gap in (INCOMPLETE, DROPPED_ATTRIBUTES)
    ]
    found = problems(
        [
            clean,
            replace(clean, environment="live", sampled=True),
            replace(clean, environment="qa", unchecked=gaps),
            replace(clean, environment="unknown"),
        ]
    )
    assert {cause: problem.runs for cause, problem in found.items()} == {
        "unmapped_environment": 2,
        "dropped_attributes": 1,
        "incomplete": 1,
        "no_environment": 1,
        "sampled": 1,
    }
    assert found["unmapped_environment"].details == ["live", "qa"]


def test_unlisted_tools_are_named():
    policy = parse_policy('version: 1\nagents: {"*": {tools: {"get_*": {effect: read}}}}')
    assert problems(captured("pydantic-ai/clean", policy), policy)["unlisted_tools"].details == [
        "refund_order"
    ]
