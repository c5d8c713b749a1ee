import json
import re
from pathlib import Path

import pytest

from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.loader import parse_policy
from tests.support.probing import policy_with

WEB = {"url": "https://tickets.example"}
DATABASE = {"url": "sqlite:///tickets.db"}
GET = {"get": "/tickets/{id}", "values": {"id": "result.id"}}


@pytest.mark.parametrize(
    ("target", "probe", "problem"),
    [
        (WEB, {}, "either `get` or `sql`"),
        (WEB, GET | {"target": "crm"}, "no target 'crm'"),
        (WEB, GET | {"after": "create_tiket"}, "not one of this agent's `tools`"),
        (WEB, GET | {"after": None}, "add `after`"),
        (WEB, GET | {"get": "{id}.example/x"}, "a path under the target's URL"),
        (WEB, GET | {"get": "//{id}/x"}, "a path under the target's URL"),
        (WEB, GET | {"get": "/tickets/{key}"}, "where 'key' comes from"),
        (WEB, GET | {"matches": {"project": "OPS"}}, "A constant goes under `equals`"),
        (WEB, GET | {"unchanged": {"owner": "result.owner"}}, "name the read"),
        (WEB, GET | {"count": 0, "equals": {"a": 1}}, "no fields to compare"),
        (WEB, GET | {"values": {"id": "arguments.user.api_key"}}, "'api_key' is redacted"),
        (WEB, GET | {"matches": {"born": "arguments.birthDate"}}, "'birthDate' is redacted"),
        (WEB, {"sql": "SELECT 1"}, "cannot be used on a https:// target"),
        (DATABASE, {"sql": "DELETE FROM tickets"}, "one SELECT"),
        (DATABASE, {"sql": "SELECT 1; DROP TABLE tickets"}, "one SELECT"),
        (DATABASE, {"sql": "SELECT ':id'", "values": {"id": "result.id"}}, "outside quotes"),
        ({"url": "ftp://tickets.example"}, GET, "begin it with http://"),
        ({"url": "postgresql://app:hunter2@db/app"}, {"sql": "SELECT 1"}, "environment variable"),
        ({"url": "postgresql://db/app?password=hunter2"}, {"sql": "SELECT 1"}, "environment variable"),
        (WEB | {"headers": {"Authorization": "Bearer hunter2"}}, GET, "environment variable"),
        (WEB | {"headers": {"X-Api-Key": "${KEY"}}, GET, "as ${NAME}"),
        ({"url": {"prod": "https://tickets.example"}}, GET, "never applies"),
    ],
)
def test_a_mistake_is_named(target, probe, problem):
    with pytest.raises(PolicyError, match=re.escape(problem)) as raised:
        parse_policy(policy_with(target, probe, redact={"fields": ["birth_date"]}), "policy")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("webhook", "problem"),
    [
        ({"url": "hooks.example"}, "begin it with"),
        ({"url": "https://hooks.example", "secret": "hunter2"}, "environment variable"),
        ({"url": {"prod": "https://hooks.example"}}, "never applies"),
    ],
)
def test_a_mistake_in_the_webhook_is_named(webhook, problem):
    with pytest.raises(PolicyError, match=problem):
        parse_policy(json.dumps({"version": 1, "webhook": webhook}), "policy")


def test_what_a_probe_asserts_is_in_the_rubric_hash_and_how_it_connects_is_not():
    def hash_of(target, probe):
        return parse_policy(policy_with(target, probe), "policy").agents["support-agent"].rubric_hash

    moved = {"url": {"staging": "${URL}"}, "headers": {"X-Team": "ops"}, "timeout": "1s", "retry_for": "1m"}
    assert hash_of(WEB, GET) == hash_of(moved, GET) != hash_of(WEB, GET | {"count": 2})


@pytest.mark.parametrize("page", ["outcomes.md", "webhook.md"])
def test_the_manuals_policies_load(page):
    text = (Path(__file__).parents[3] / "docs/reference" / page).read_text()
    policies = re.findall(r"```yaml\n(version: 1\n.*?)```", text, re.DOTALL)
    assert [parse_policy(policy, page) for policy in policies]
