import pytest
from pydantic import ValidationError

from tests.support.scenario import rubric_of

RULE = "{name: %s, when: '%s', message: No.}"
SPLIT = "{name: %s, when: '%s'}"
WRITE = "tools: {get_order: {effect: read}, pay: {effect: write, %s}}"


@pytest.mark.parametrize(
    ("policy", "place", "message"),
    [
        ("severity: {repeated_calls: note}", "severity.repeated_calls", "did you mean 'repeated_call'?"),
        (WRITE % "severity: {Loop: off}", "tools.pay.severity.Loop", "did you mean 'loop'?"),
        ("waivers: [{detector: lop, until: 2027-01-01, reason: x}]", "waivers.0.detector", "'loop'?"),
        (WRITE % "verify: {by: [get_ordr]}", "tools.pay.verify.by.0", "did you mean 'get_order'?"),
        (WRITE % "verify: [{by: [get_order]}, {by: [x]}]", "tools.pay.verify.1.by.0", "not listed"),
        (WRITE % "retry: {status_by: [x]}", "tools.pay.retry.status_by.0", "not listed"),
        (WRITE % "tenant: argument", "tools.pay.tenant", "needs a `tenant` section"),
        (WRITE % "enforced_by: the database", "tools.pay.enforced_by", "`tenant: enforced`"),
        (WRITE % "tenant_key: org", "tools.pay.tenant_key", "needs `tenant`"),
        ("tools: {get: {effect: read, rung: approve}}", "tools.get.rung", "a tool that writes"),
        ("{tools: {a: {effect: read}}, jobs: {j: {tools: ['b*']}}}", "jobs.j.tools.0", "not listed"),
        (f"rules: [{RULE % ('loop', 'true')}]", "rules.0.name", "a built-in detector"),
        (f"rules: [{RULE % ('a', 'true')}, {RULE % ('a', 'true')}]", "rules.1.name", "name of a rule"),
        (f"rules: [{RULE % ('a b', 'true')}]", "rules.0.name", "metric label"),
        (f"rules: [{RULE % ('a', '1 +')}]", "rules.0.when", "Syntax error"),
        (f"rules: [{RULE % ('a', 'step.tol == 1')}]", "rules.0.when", "undeclared reference to 'step.tol'"),
        (f"rules: [{RULE % ('a', 'run.crashed')}]", "rules.0.when", "the variables here are earlier, "),
        (f"rules: [{RULE % ('a', 'step.tool')}]", "rules.0.when", "true or false, not string"),
        (WRITE % f"splits: [{SPLIT % ('a', 'step.result')}]", "tools.pay.splits.0.when", "undeclared"),
        (WRITE % f"splits: [&a {SPLIT % ('a', 'true')}, *a]", "tools.pay.splits.1.name", "already a split"),
    ],
)
def test_a_mistake_is_named_at_its_key(policy, place, message):
    with pytest.raises(ValidationError) as caught:
        rubric_of(policy)
    (error,) = caught.value.errors()
    assert ".".join(map(str, error["loc"])) == place
    assert message in error["msg"]


def test_references_may_go_through_globs_and_name_own_rules():
    rubric = rubric_of("""
        tools:
          "get_*": {effect: read}
          pay: {effect: write, tenant: enforced, verify: {by: [get_order, "p*"]}}
        rules: [{name: mine, when: "true", message: No.}]
        severity: {mine: {eval: off}}
    """)
    assert rubric.severity == {"mine": {"eval": "off"}}
