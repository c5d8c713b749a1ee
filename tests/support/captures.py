"""The framework captures, and the right result for each."""

import gzip
import json

from tests.support.pipeline import DATA

SUPPORT_POLICY = DATA / "policies" / "support.yaml"
CAPTURES = sorted(path for path in (DATA / "traces").glob("*/*.gz") if ".logs." not in path.name)
_EXPECTED = json.loads((DATA / "traces" / "expected.json").read_text())


def name_of(capture):
    return f"{capture.parent.name}/{capture.name}"


def requests_in(capture):
    """The OTLP requests as the framework sent them, each with its content type."""
    content = gzip.decompress(capture.read_bytes())
    if capture.name.endswith(".pb.gz"):
        return [(content, "application/x-protobuf")]
    return [(line, "application/json") for line in content.splitlines()]


def assert_expected(capture, receipts):
    """`receipts` are JSON objects."""
    scenario, variant, *_ = capture.name.split(".")
    expected = _EXPECTED.get(f"{scenario}.{variant}", _EXPECTED[scenario])
    assert len(receipts) == expected["runs"], name_of(capture)
    for receipt in receipts:
        found = {finding["detector"] for finding in receipt["findings"] if finding["severity"] != "note"}
        assert receipt["path"] in expected["path"], name_of(capture)
        assert found - set(expected.get("allowed", ())) == set(expected["findings"]), name_of(capture)
        if "tools" in expected:
            assert sorted(step["tool"] for step in receipt["steps"]) == expected["tools"], name_of(capture)
