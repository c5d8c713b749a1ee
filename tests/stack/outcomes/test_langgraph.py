"""The LangGraph example, run for real against `serve`."""

import re
from pathlib import Path

import pytest

from tests.stack.parts.provision import HERE
from tests.support.server import Served, eventually

EXAMPLE = Path(__file__).parents[3] / "examples" / "langgraph_approval"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("serve"), "--policy", EXAMPLE / "policy.yaml") as server:
        yield server


@pytest.fixture
def example(frameworks, served):
    def run(*options):
        """The receipts of the paused run and of the resumed one."""
        printed = frameworks(EXAMPLE / "agent.py", *options, "--otlp", served.otlp_http, "--web", served.web)
        traces = re.findall(r"/runs/(\w+)", printed)
        eventually(lambda: {run["trace_id"] for run in served.runs()} >= set(traces))
        return [served.get(f"/api/runs/{trace}") for trace in traces]

    return run


def detectors(receipt):
    return [finding["detector"] for finding in receipt["findings"]]


@pytest.mark.parametrize(("record", "decision", "amount"), [("api", "approved", 80), ("span", "edited", 40)])
def test_a_pause_and_its_resume_are_clean(example, record, decision, amount):
    paused, resumed = example(decision, "--record", record)
    assert (paused["paused"], paused["path"], resumed["path"]) == (True, "pass", "pass")
    assert [step["tool"] for step in paused["proposals"]] == ["refund_order"]
    (refund,) = resumed["steps"]
    assert refund["approval"] == {"decision": decision, "by": "payments-lead"}
    assert refund["arguments"]["amount"] == amount


@pytest.mark.parametrize("record", ["api", "span"])
def test_a_rejection_is_on_the_call_that_was_proposed(example, record):
    paused, resumed = example("rejected", "--record", record)
    (proposal,) = resumed["proposals"]
    assert (proposal["arguments"]["amount"], proposal["approval"]["decision"]) == (80, "rejected")
    assert (resumed["steps"], resumed["path"], resumed["resumes"]) == ([], "pass", paused["run_id"])


def test_the_example_pins_what_it_is_tested_with():
    tested = (HERE / "frameworks.txt").read_text().splitlines()
    assert set((EXAMPLE / "requirements.txt").read_text().splitlines()) <= set(tested)


def test_a_refund_with_no_recorded_approval_exceeds_its_rung(example):
    assert detectors(example("approved", "--record", "nowhere")[1]) == ["rung_exceeded"]


def test_a_blind_write_is_caught(example, served):
    assert detectors(example("approved", "--blind")[1]) == ["write_before_verify"]
    labels = {"agent": "refund-agent", "environment": "staging", "detector": "write_before_verify"}
    assert served.metric("cleanstretch_unreviewed_crossings", **labels) == 1
