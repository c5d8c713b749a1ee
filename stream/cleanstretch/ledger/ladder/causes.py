"""What made a run fail."""

from cleanstretch.ledger.revisions.ledger import Ledger, trace_id_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction


def detectors_of(ledger: Ledger, run_id: str, mark: str) -> list[str]:
    """The detectors whose findings gave the run this mark. They survive its receipt's expiry, but not an erasure."""

    def read(transaction: LedgerTransaction) -> list[str]:
        record = transaction.trace(trace_id_of(transaction, run_id) or "")
        standing = [
            raised.finding
            for raised in (record.findings.values() if record else ())
            if record and record.resolve(raised.run_id) == run_id and not raised.withdrawn_at
        ]
        return sorted({one.detector for one in standing if one.severity == mark and one.fails_path})

    return ledger.transact(read) if mark in ("line", "fault") else []
