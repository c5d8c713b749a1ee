"""A finding's life in the ledger: raised once, then perhaps withdrawn or reviewed."""

from collections.abc import Iterator

from msgspec.structs import replace

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Store, Table, key_of, parts_of, time_key, under
from cleanstretch.ledger.tables import holds, locations
from cleanstretch.ledger.tables.outbox import announce
from cleanstretch.ledger.tables.records import FINDING, RaisedFinding, TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch_detectors.finding import Finding, Review

_PAGE = 500

# The lists that a finding is on, each ordered by the time of raising.
FEED = "feed"
"""Every line and fault."""
UNREVIEWED = "unreviewed"
"""Standing lines that nobody has reviewed."""
ALERTING = "alerting"
"""Standing lines that are neither dismissed nor only observed, by their metric labels."""


def basis_of(finding: Finding) -> str:
    if finding.observed:
        return "observed"
    return "prevented" if finding.prevented else "absence" if finding.rests_on_absence else "proof"


def _counted_as(finding: Finding) -> str:
    if finding.observed:
        return "observed"
    return "prevented" if finding.prevented and finding.severity == "line" else finding.severity


def record_finding(
    transaction: LedgerTransaction,
    record: TraceRecord,
    finding: Finding,
    run_id: str,
    who: tuple[str, str],
    at: int,
    *,
    backdated: bool = False,
) -> None:
    """Records that a finding stands, and counts it if it is new."""
    known = record.findings.get(finding.id)
    is_news = not backdated
    if known is None:
        transaction.count(catalog.FINDINGS, *who, finding.detector, _counted_as(finding))
        locations.put(transaction, "finding", finding.id, record.trace_id)
    elif not known.withdrawn_at and (finding.severity != "line" or known.finding.severity == "line"):
        at, is_news = known.raised_at, False
    kept = replace(finding, steps=[], review=known.finding.review if known else None)
    held = known.holds if known and not known.withdrawn_at else None
    # A finding that was raised mid-run may learn its agent or its environment only from the top span.
    is_moved = known is not None and not backdated and (known.agent, known.environment) != who
    if is_news or is_moved:
        held = holds.caused_by(transaction, finding, *who)
    put(transaction, record, RaisedFinding(kept, run_id, record.trace_id, *who, at, holds=held))
    if is_news:
        announce(transaction, record.findings[finding.id])


def withdraw(transaction: LedgerTransaction, record: TraceRecord, raised: RaisedFinding) -> None:
    transaction.count(catalog.WITHDRAWN_FINDINGS, raised.agent, raised.environment, raised.finding.detector)
    put(transaction, record, replace(raised, withdrawn_at=transaction.now))


def set_review(
    transaction: LedgerTransaction, record: TraceRecord, raised: RaisedFinding, review: Review
) -> None:
    put(transaction, record, replace(raised, finding=replace(raised.finding, review=review)))


def put(transaction: LedgerTransaction, record: TraceRecord, raised: RaisedFinding) -> None:
    """The one place that changes a finding, so that the lists and gauges always follow from the records."""
    known = record.findings.get(raised.finding.id)
    if known == raised:
        return
    if known:
        _file(transaction, known, present=False)
    _file(transaction, raised, present=True)
    holds.follow(transaction, known, raised)
    record.findings[raised.finding.id] = raised


def _file(transaction: LedgerTransaction, raised: RaisedFinding, *, present: bool) -> None:
    finding = raised.finding
    if finding.severity == "note":
        return
    position = (time_key(raised.raised_at), finding.id)
    row = FINDING.encode(raised) if present else None
    transaction.rows.put(Table.FINDINGS, key_of(FEED, *position), row)
    if finding.severity != "line" or raised.withdrawn_at:
        return
    labels = (raised.agent, raised.environment, finding.detector, basis_of(finding))
    if finding.review is None:
        transaction.rows.put(Table.FINDINGS, key_of(UNREVIEWED, *position), row)
        transaction.count(catalog.UNREVIEWED_CROSSINGS, *labels, amount=1 if present else -1)
    if finding.fails_path and not finding.observed:
        transaction.rows.put(Table.FINDINGS, key_of(ALERTING, *labels, *position), b"" if present else None)


def newest(
    store: Store, listing: str, *, limit: int, cursor: str | None = None
) -> list[tuple[str, RaisedFinding]]:
    """A page of FEED or UNREVIEWED, newest first. Each comes with the cursor that continues after it."""
    start, stop = under(listing)
    rows = store.scan(Table.FINDINGS, start, start + cursor if cursor else stop, limit=limit, reverse=True)
    return [(key.removeprefix(start), FINDING.decode(row)) for key, row in rows]


def unreviewed(store: Store, cursor: str = "") -> Iterator[tuple[str, RaisedFinding]]:
    """Newest first, each with the cursor that continues after it, in a form that can be typed."""
    after = key_of(*cursor.split("-"))
    while page := newest(store, UNREVIEWED, limit=_PAGE, cursor=after):
        yield from (("-".join(parts_of(key)), raised) for key, raised in page)
        after = page[-1][0]


def last_crossing(store: Store, agent: str, environment: str, detector: str, basis: str) -> int:
    """When the newest such crossing was raised, in Unix nanoseconds, or zero."""
    rows = store.scan(
        Table.FINDINGS, *under(ALERTING, agent, environment, detector, basis), limit=1, reverse=True
    )
    return int(parts_of(rows[0][0])[-2], 16) if rows else 0
