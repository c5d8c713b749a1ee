import pytest

from cleanstretch.model.policy.loader import parse_policy

POLICY = """
version: 1
agents:
  a:
    budget: {calls: 8, duration: 2m}
    waivers: [{detector: loop, until: 2030-01-01, reason: a known fault}]
    rules: [{name: always, when: "true", message: Too much.}]
    tools:
      get_order: {effect: read}
      refund:
        effect: irreversible
        verify: {by: [get_order], match: [order_id]}
        splits: [{name: small, when: "1 < 2", rung: notify}]
        rung: approve
"""


def hash_with(old="", new=""):
    assert old in POLICY
    return parse_policy(POLICY.replace(old, new)).agents["a"].rubric_hash


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rung: approve", "rung: {production: autonomous}"),
        ("rung: notify", "rung: suggest"),
        ("a known fault", "another reason"),
        ("Too much.", "Far too much."),
        ("  a:\n", "  a:\n    mode: observe  # for now\n    release: [model]\n"),
        ("  a:\n", "  a:\n    only_listed_tools: false\n    outcomes: {}\n    jobs: {}\n    tenant: null\n"),
        ("match: [order_id]", "user_turn: false, match: [order_id]"),
        ("calls: 8, duration: 2m", "duration: 120, calls: 8"),
        ("agents:\n", "redact: {emails: true}\nagents:\n  b: {budget: {calls: 1}}\n"),
    ],
)
def test_what_changes_no_verdict_keeps_the_hash(old, new):
    assert hash_with(old, new) == hash_with()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("calls: 8", "calls: 9"),
        ("2030-01-01", "2031-01-01"),
        ('"true"', '"false"'),
        ("1 < 2", "1 < 3"),
        ("irreversible", "write"),
        ("[order_id]", "[]"),
        ("  a:\n", "  a:\n    severity: {loop: note}\n"),
    ],
)
def test_a_grading_key_changes_the_hash(old, new):
    assert hash_with(old, new) != hash_with()


def test_the_hash_is_the_same_in_every_release():
    """Stored evidence is keyed by it."""
    assert hash_with() == "48bb4db1a085"


def test_a_policy_of_the_first_release_keeps_the_hash_that_it_had_there():
    """Otherwise an upgrade would restart every stretch."""
    assert hash_with() == "48bb4db1a085"
