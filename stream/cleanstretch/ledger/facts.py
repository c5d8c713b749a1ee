"""A run's fact: its row with no payload, which outlives its receipt and from which evidence is counted."""

from msgspec import Struct

from cleanstretch.ledger.entry import Entry
from cleanstretch.receipt import Receipt
from cleanstretch.storage.codec import Codec
from cleanstretch.storage.store import Table
from cleanstretch_detectors.finding import Verdict


class Fact(Struct, omit_defaults=True):
    run_id: str
    agent: str
    environment: str
    release: str
    rubric_hash: str
    start_ns: int
    outcome: Verdict
    unchecked: bool = False
    lines: list[str] = []
    faults: list[str] = []
    """Ids of findings, dismissed ones among them."""
    dismissed: list[str] = []


FACT = Codec(Fact)


def fact_of(entry: Entry, receipt: Receipt) -> Fact:
    findings = receipt.findings
    return Fact(
        receipt.run_id,
        *entry.who(receipt.agent, receipt.environment),
        receipt.release,
        receipt.rubric_hash,
        receipt.start_ns,
        receipt.outcome,
        unchecked=bool(receipt.unchecked),
        lines=[finding.id for finding in findings if finding.severity == "line"],
        faults=[finding.id for finding in findings if finding.severity == "fault"],
        dismissed=[
            finding.id for finding in findings if finding.severity != "note" and not finding.fails_path
        ],
    )


def stored_fact(entry: Entry, key: str) -> Fact | None:
    stored = entry.transaction.peek(Table.FACTS, key)
    return FACT.decode(stored) if stored else None


def replace_fact(entry: Entry, key: str, old: Fact | None, new: Fact | None) -> None:
    """The one place that changes a fact."""
    if old != new:
        entry.transaction.put(Table.FACTS, key, FACT.encode(new) if new else None)
