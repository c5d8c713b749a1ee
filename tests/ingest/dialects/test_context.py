import pytest
from msgspec.structs import replace

from cleanstretch.model.events import Context, Origin
from cleanstretch_detectors.run import Approval
from tests.support.dialects import read_span, read_tool
from tests.support.pipeline import graded


def test_a_span_that_sets_nothing_has_no_context():
    assert read_span({"http.route": "/", "cleanstretch.draft": False}).context is None


@pytest.mark.parametrize("carrier", ["", "ai.telemetry.metadata.", "traceloop.association.properties."])
def test_our_attributes_are_read_wherever_they_are_carried(carrier):
    ours = {
        "job": "billing",
        "case": 12,
        "draft": "True",
        "approval.decision": "Rejected",
        "approval.by": "lead",
    }
    attributes = {f"{carrier}cleanstretch.{key}": value for key, value in (ours | {"team": "a"}).items()}
    expected = Context(
        job="billing", case="12", draft=True, approval=Approval("rejected", "lead"), labels={"team": "a"}
    )
    assert read_span(attributes).context == expected


def test_a_span_overrides_its_resource():
    resource = {
        "service.name": "shop",
        "deployment.environment": "prod",
        "cleanstretch.job": "a",
        "tenant.id": 7,
    }
    plain = read_span({}, resource=resource, tenants=["tenant.id"])
    assert (plain.origin, plain.context) == (
        Origin("shop", "", "prod", "app"),
        Context(job="a", tenants={"tenant.id": "7"}, from_resource=("job", "tenants.tenant.id")),
    )
    own = read_span(
        {"deployment.environment.name": "eval", "tenant.id": "b"}, resource=resource, tenants=["tenant.id"]
    )
    assert (own.origin.environment, own.context.tenants) == ("eval", {"tenant.id": "b"})


@pytest.mark.parametrize(
    ("on_request", "on_agent", "expected"),
    [("", "", "resource"), ("request", "", "request"), ("request", "resource", "resource"), ("a", "b", "b")],
)
def test_the_resource_gives_only_what_no_ancestor_does(on_request, on_agent, expected):
    def saying(value):
        return dict.fromkeys(("cleanstretch.job", "cleanstretch.team", "tenant.id"), value) if value else {}

    options = {"resource": saying("resource"), "tenants": ["tenant.id"]}
    request = replace(read_span(saying(on_request), **options), span_id="1" * 16)
    invocation = {"gen_ai.operation.name": "invoke_agent"} | saying(on_agent)
    agent = replace(read_span(invocation, parent_id=request.span_id, **options), span_id="2" * 16)
    policy = "{version: 1, agents: {'*': {tenant: {key: tenant_id, attribute: tenant.id}}}}"
    (receipt,) = graded([request, agent, read_tool(parent_id=agent.span_id, **options)], policy)
    assert (receipt.job, receipt.tenant, receipt.labels) == (expected, expected, {"team": expected})


def test_an_unknown_decision_approves_nothing():
    assert read_span({"cleanstretch.approval.decision": "pending"}).context is None


@pytest.mark.parametrize(
    ("trace_state", "attributes", "sampled"),
    [
        ("ot=th:c", {}, True),
        ("a=b,ot=rv:12;th:08", {}, True),
        ("ot=th:0", {}, False),
        ("bot=th:c", {}, False),
        ("", {"SampleRate": 20}, True),
        ("", {"SampleRate": 1}, False),
    ],
)
def test_sampling_shows(trace_state, attributes, sampled):
    assert read_span(attributes, trace_state=trace_state).context == (
        Context(sampled=True) if sampled else None
    )
