from tests.support.metrics import scraped
from tests.support.pipeline import Pipeline

POLICY = """
version: 1
agents:
  support-agent:
    mode: {production: observe, "*": enforce}
    waivers: [{detector: loop, until: 2030-01-31, reason: The index is being rebuilt.}]
    tools:
      charge_card: {effect: write, severity: {repeated_call: {production: line}, loop: "off"}}
"""


def test_every_severity_that_a_finding_can_be_counted_under_starts_at_zero(tmp_path):
    families = scraped(Pipeline.in_folder(tmp_path, POLICY).ledger)
    (findings,) = [family for family in families if family.name == "cleanstretch_findings"]

    def severities(detector, environment):
        wanted = {"detector": detector, "environment": environment}.items()
        return {one.labels["severity"] for one in findings.samples if wanted <= one.labels.items()}

    assert severities("repeated_call", "production") == {"fault", "line", "observed"}
    assert severities("loop", "production") == {"fault", "note", "observed"}
    assert severities("unverified_claim", "staging") == {"line"}
    assert not severities("loop", "staging")
