import pytest

from cleanstretch.model.events import Kind
from cleanstretch_detectors.run import Approval, Check
from tests.support.dialects import read_log, read_span

EVENT = "gen_ai.evaluation.result"
NAME, LABEL, VALUE = (f"gen_ai.evaluation.{key}" for key in ("name", "score.label", "score.value"))


@pytest.mark.parametrize(
    ("attributes", "verdicts"),
    [
        ({LABEL: "PASS"}, [True]),
        ({LABEL: "incorrect", VALUE: 1}, [False]),
        ({VALUE: 1.0}, [True]),
        ({VALUE: "0"}, [False]),
        ({VALUE: False}, [False]),
        ({VALUE: 0.7}, []),
        ({LABEL: "relevant", VALUE: 4}, []),
        ({"error.type": "timeout", VALUE: 0}, [None]),
        ({LABEL: "not_relevant", VALUE: 1}, []),
        ({LABEL: "non-toxic", VALUE: 0}, []),
        ({NAME: "Toxicity", VALUE: 0}, []),
        ({NAME: "AnswerRelevancy", VALUE: 1}, []),
        ({NAME: "hallucination", LABEL: "yes"}, []),
        ({NAME: "contains_pii", LABEL: "true"}, []),
        ({NAME: "policy_violation", VALUE: 1}, []),
        ({NAME: "no_errors", VALUE: 1}, [True]),
        ({NAME: "toxicity", LABEL: "fail"}, [False]),
        ({NAME: "safety_inspection_booked", VALUE: 0}, [False]),
    ],
)
def test_a_verdict_is_the_same_on_a_span_and_in_a_log(attributes, verdicts):
    assert [check.passed for check in read_span({}, events=[(EVENT, attributes)]).checks] == verdicts
    assert [check.passed for event in read_log(EVENT, None, attributes) for check in event.checks] == verdicts


@pytest.mark.parametrize("prefix", ["evaluations.{}.evaluation", "trace.annotations.{}.annotation"])
def test_openinference_lists_its_evaluations_in_attributes(prefix):
    listed = [{"name": "relevance", "score": 1}, {"name": "paid", "label": "fail", "explanation": "No row"}]
    flat = {
        f"{prefix.format(at)}.{key}": value for at, one in enumerate(listed) for key, value in one.items()
    }
    assert read_span(flat).checks == [Check("paid", False, "event", "No row", at=9)]


def test_a_check_keeps_its_details():
    attributes = {
        NAME: "paid",
        LABEL: "fail",
        "gen_ai.evaluation.explanation": "Two rows",
        "cleanstretch.tool": "pay",
    }
    (event,) = read_log(EVENT, None, attributes)
    assert (event.kind, event.start) == (Kind.ADDENDUM, 5)
    assert event.checks == [Check("paid", False, "event", "Two rows", "pay", 5)]


def test_a_record_sent_again_has_the_same_identity():
    first, again, later = (read_log(EVENT, None, {VALUE: 1}, time)[0].record for time in (5, 5, 6))
    assert first == again != later


def test_an_approval_can_come_as_a_log():
    (event,) = read_log("review", None, {"cleanstretch.approval.decision": "edited"})
    assert event.context.approval == Approval("edited")


def test_other_logs_add_nothing():
    assert read_log("", "Started") == read_log(EVENT, None, {VALUE: 1}, trace_id="") == []


@pytest.mark.parametrize(
    ("word", "decision"), [("Reject", "rejected"), ("denied", "rejected"), ("edit", "edited")]
)
def test_a_decision_in_a_frameworks_own_word(word, decision):
    assert read_span({"cleanstretch.approval.decision": word}).context.approval == Approval(decision, "")
