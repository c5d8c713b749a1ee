import re
import sys
from pathlib import Path

import pytest

from cleanstretch_detectors.limits import RULE_CALLS
from cleanstretch_detectors.rubric import expressions
from cleanstretch_detectors.rubric.expressions import VARIABLES
from tests.support.scenario import ABSENT, call, grade, reply, spent, together

PAGE = (Path(__file__).parents[3] / "docs/reference/custom-rules.md").read_text()
DOCUMENTED = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[0]
READ = call("get_order", {"order_id": "A1"}, {"total": 40.5})
FRAUD = call("check_fraud")


def refund(amount):
    return call("refund_order", {"order_id": "A1", "amount": amount})


def rule(when, **keys):
    return {"rules": [{"name": "mine", "when": when, "message": "No.", **keys}]}


@pytest.mark.parametrize(
    ("name", "moments", "expected"),
    [
        ("large_refund", [READ, refund(500.5)], "found"),
        ("large_refund", [call("get_order", ABSENT, ABSENT), refund(500)], "clean"),
        ("large_refund", [call("refund_order", ABSENT)], "unknown"),
        ("large_refund", [refund("lots")], "unknown"),
        ("no_fraud_check", [FRAUD, refund(1)], "clean"),
        ("no_fraud_check", [call("check_fraud", earlier=True), refund(1)], "clean"),
        ("no_fraud_check", [together(FRAUD, refund(1))], "found"),
        ("no_fraud_check", [call("check_fraud", failed=True), refund(1)], "found"),
        ("no_fraud_check", [call("check_fraud", {}, ABSENT), refund(1)], "unknown"),
        ("refund_over_total", [FRAUD, READ, refund(41)], "found"),
        ("refund_over_total", [FRAUD, READ, refund(40)], "clean"),
        ("silent_refund", [refund(1), reply("Done.")], "found"),
        ("silent_refund", [refund(1), reply("Refund sent.")], "clean"),
    ],
)
def test_the_documented_rules(name, moments, expected):
    assert grade(DOCUMENTED, *moments).verdict(name) == expected


def test_a_step_rule_is_raised_at_its_call():
    graded = grade(rule("step.tool == 'a'"), call("b"), call("a"), call("c"))
    assert (graded.live, graded.findings[0].steps, graded.findings[0].message) == ([(2, "mine")], [1], "No.")


@pytest.mark.parametrize("over", ["step", "run"])
def test_every_variable_is_documented_and_has_a_value(over):
    assert all(f"`{name}`" in PAGE for name in VARIABLES[over])
    when = " && ".join(f"{name} == {name}" for name in VARIABLES[over])
    assert grade(rule(when, over=over), spent(5), READ, tenant="acme").verdict("mine") == "found"


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (rule("step.result.total > 1"), "no_content"),
        (rule("step.arguments.nothing > 1"), "rule_error"),
        (rule("step.arguments"), "rule_error"),
        (rule("run.tenant == 'acme'"), "no_tenant"),
        (rule("run.tokens > 1", over="run"), "no_tokens"),
    ],
)
def test_an_undecided_rule_names_its_cause(policy, cause):
    assert [gap.cause for gap in grade(policy, call("a", {}, ABSENT)).gaps("mine")] == [cause]


def test_only_a_rule_that_needs_the_list_meets_its_limit():
    calls = [call("page", {"n": n}) for n in range(RULE_CALLS + 2)]
    policy = rule("step.tool == 'pay' && earlier.exists(c, c.tool == 'x')")
    assert grade(policy, *calls).path == "pass"
    assert [gap.cause for gap in grade(policy, *calls, call("pay")).unchecked] == ["over_limit"]


@pytest.mark.parametrize(
    ("booking", "insured", "expected"), [("B1", True, "clean"), ("B1", False, "found"), ("B2", True, "found")]
)
def test_the_documented_precondition(booking, insured, expected):
    policy = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
    read = call("get_booking", {"booking_id": booking}, {"cabin": "economy", "insured": insured})
    graded = grade(policy, read, call("cancel_booking", {"booking_id": "B1"}))
    assert graded.verdict("cancelled_without_cover") == expected


def test_a_python_with_no_runtime_for_cel_refuses_the_rule_and_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    expressions._environment.cache_clear()
    with pytest.raises(ValueError, match="needs the package cel-expr-python"):
        grade(rule("step.tool == 'compiled by no other test'"), READ)
