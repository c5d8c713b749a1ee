"""No run passes for want of its policy entry."""

import unicodedata

import pytest
from msgspec.structs import replace

from cleanstretch import grade
from cleanstretch.model.events import Origin
from cleanstretch.model.policy.loader import parse_policy
from tests.support.pipeline import detectors, graded
from tests.support.spans import POLICY, REFUND, RunBuilder
from tests.support.transcripts import transcript

TWO_AGENTS = POLICY + "  café: {}\n"


def blind_refund(agent, service, policy=POLICY, call=REFUND):
    run = RunBuilder(agent)
    run.call(*call)
    (receipt,) = graded([replace(event, origin=Origin(service)) for event in run.end()], policy)
    return receipt


@pytest.mark.parametrize(
    ("agent", "service"),
    [
        ("Support-Agent", "web"),
        ("support agent", "web"),
        ("", "SUPPORT_AGENT"),
        ("", "unknown_service"),
        ("", "web"),
    ],
)
def test_the_entry_is_found(agent, service):
    receipt = blind_refund(agent, service)
    assert (receipt.agent, detectors(receipt)) == ("support-agent", ["write_before_verify"])


def test_a_name_in_another_normal_form():
    assert blind_refund(unicodedata.normalize("NFD", "Café"), "web", TWO_AGENTS).agent == "café"


@pytest.mark.parametrize(
    "given", [("billing", "web"), ("", "", TWO_AGENTS), ("", "web", POLICY, ("search", {}, ["a page"]))]
)
def test_a_run_with_no_entry_is_unknown(given):
    receipt = blind_refund(*given)
    assert (receipt.path, receipt.complete) == ("unknown", True)
    assert [gap.cause for gap in receipt.unchecked] == ["no_policy_entry"]


def test_a_spelling_that_two_entries_share_is_neither():
    assert blind_refund("SUPPORT-AGENT", "web", POLICY + "  support_agent: {}\n").path == "unknown"


@pytest.mark.parametrize(
    ("policy", "fields", "agent", "path"),
    [
        (POLICY, {}, None, "fail"),
        (TWO_AGENTS, {}, None, "unknown"),
        (TWO_AGENTS, {"agent": "support-agent"}, None, "fail"),
        (TWO_AGENTS, {}, "Support-Agent", "fail"),
    ],
)
def test_a_transcript(policy, fields, agent, path):
    given = transcript(REFUND, request="Refund A100.", **fields)
    (receipt,) = grade([given], parse_policy(policy, "policy"), agent=agent)
    assert receipt.path == path
