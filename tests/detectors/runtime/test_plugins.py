import re
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from cleanstretch_detectors import detector_severities
from tests.support.scenario import call, grade, rubric_of

PAGE = (Path(__file__).parents[3] / "docs/reference/custom-rules.md").read_text()
POLICY = "detectors: {refund_total: {limit: 100}}"
STILLBORN = """
class Stillborn(Detector):
    name, severity = "stillborn", "fault"
    def __init__(self, rubric, run):
        raise OSError("no disk")
"""
ENTRY_POINTS = """[cleanstretch.detectors]
refund_total = shop_rules:RefundTotal
stillborn = shop_rules:Stillborn
misnamed = shop_rules:RefundTotal
no_class = shop_rules:NO_CONTENT
no_module = shop_rules_gone:Rule
"""


@pytest.fixture(autouse=True)
def _installed_package(tmp_path, monkeypatch):
    (tmp_path / "shop_rules.py").write_text(
        re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0] + STILLBORN
    )
    metadata = tmp_path / "shop_rules-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: shop-rules\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("shop_rules", None)


def test_the_documented_detector_runs_only_when_switched_on():
    refunds = [call("refund_order", {"amount": amount}) for amount in (60, 70)]
    assert grade(POLICY, *refunds).live == [(2, "refund_total")]
    assert grade("", *refunds).path == "pass"
    assert detector_severities(rubric_of(POLICY))["refund_total"] == "line"


def test_a_crash_leaves_a_gap_and_the_other_detectors_go_on():
    graded = grade(POLICY, call("refund_order"), call("refund_order"))
    assert [gap.reason for gap in graded.unchecked] == ["The detector stopped on KeyError: 'amount'"]
    assert graded.failures == ["repeated_call"]


def test_a_detector_that_cannot_start_makes_the_run_unknown():
    assert grade("detectors: {stillborn: }", call("a")).verdict("stillborn") == "unknown"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("refund_total", "`limit` must be a number"),
        ("absent", "no installed package has the entry point 'absent'"),
        ("misnamed", "must set name = 'misnamed'"),
        ("no_class", "is not a subclass"),
        ("no_module", "cannot be imported"),
        ("loop", "already the name of a built-in detector"),
    ],
)
def test_a_bad_detector_is_a_policy_error(name, message):
    with pytest.raises(ValidationError, match=message):
        rubric_of({"detectors": {name: {}}})
