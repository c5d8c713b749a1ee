import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from cleanstretch.model.policy.loader import load_policy, parse_policy
from cleanstretch.model.policy.schema import policy_schema

ROOT = Path(__file__).parents[3]
PUBLISHED = (ROOT / "policy.schema.json").read_text()
VALIDATOR = Draft202012Validator(json.loads(PUBLISHED))


def test_the_published_schema_is_current():
    assert policy_schema() == PUBLISHED, "run `cleanstretch schema > policy.schema.json`"
    Draft202012Validator.check_schema(VALIDATOR.schema)


@pytest.mark.parametrize("name", ["clinic", "support", "tau"])
def test_the_example_policies_validate(name):
    path = ROOT / f"tests/data/policies/{name}.yaml"
    VALIDATOR.validate(yaml.safe_load(path.read_text()))
    assert load_policy(path).agents


def test_the_schema_refuses_an_unknown_key():
    assert not VALIDATOR.is_valid({"version": 1, "agents": {"a": {"tool": {}}}})


@pytest.mark.parametrize("page", ["policy", "redaction"])
def test_the_policies_in_the_manual_load(page):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/reference/{page}.md").read_text(), re.DOTALL)
    assert {parse_policy(example).version for example in examples} == {1}
