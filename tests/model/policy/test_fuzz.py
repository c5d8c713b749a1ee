"""Damaged policies: each is refused by name, or it can redact and grade."""

import json
from pathlib import Path
from random import Random

import pytest
import yaml

from cleanstretch.grading.offline import grade
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.loader import parse_policy
from tests.support import mutations

FUZZ_ROUNDS = 120
DATA = Path(__file__).parents[2] / "data"
WHOLE = yaml.safe_load("""
version: 1
environments: {production: ["prod-*"]}
retention: {spans: 1d, receipts: 2d, flagged: 3d, size: 1GB}
redact: {emails: true, fields: [ssn], patterns: ['MRN (?P<value>\\d+)']}
webhook: {url: {production: "https://hooks.example/${PATH}"}, severities: [line], absence_wait: 1m}
agents:
  "*":
    tenant:
      key: tenant_id
      value: acme
      shared_tables: [countries]
      tables: {items: {through: {column: order_id, references: orders.id}}}
    budget: {calls: 8, tokens: 6000, duration: 2m}
    severity: {repeated_call: note}
    tools:
      "get_*": {effect: read, tenant: argument, poll: 3, fails: "not found"}
      run_sql: {effect: read, tenant: sql, sql: {argument: sql, dialect: postgres}}
      refund_order:
        effect: irreversible
        verify: {by: [get_order], match: [order_id], max_age: 1h}
        succeeds: {status: ok}
        claims: [refund]
        max_calls: 2
        rung: approve
        recipients: {arguments: [to], trusted_fields: [email], domains: [acme.example]}
""")
SETTINGS = [
    "*",
    "[",
    "a.b",
    "\x00",
    "${",
    "0s",
    "1e308",
    "9" * 400 + "d",
    "9" * 5000,
    "redacted_",
    "é",
    "off",
]


@pytest.mark.parametrize("capture", ["clean", "no_tenant"])
def test_a_damaged_policy_is_refused_or_grades(capture, monkeypatch):
    monkeypatch.setattr(mutations, "ODD_VALUES", mutations.ODD_VALUES + SETTINGS)
    random, loaded = Random(capture), 0
    parse_policy(json.dumps(WHOLE))
    for _ in range(FUZZ_ROUNDS):
        try:
            policy = parse_policy(json.dumps(mutations.mutate_document(random, WHOLE)))
        except PolicyError:
            continue
        loaded += 1
        assert len(list(grade(DATA / f"traces/strands/{capture}.otlp.jsonl.gz", policy))) == 1
    assert loaded
