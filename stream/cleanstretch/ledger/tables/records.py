"""The ledger's row for each trace, which ties its events, receipts and findings together."""

from typing import NamedTuple

from msgspec import Struct

from cleanstretch.model.codec import Codec
from cleanstretch_detectors.finding import Finding


class StoredRun(Struct, omit_defaults=True, gc=False):
    key: str
    """The key of its receipt and its fact: the start time, the trace and the run."""
    anchor: str
    """One of its spans. Whichever run holds that span later is its successor."""
    resumed_by: tuple[str, ...] = ()


class HoldingCrossing(NamedTuple):
    action: str
    lifts: int
    """How often its hold had been lifted when the finding was raised."""


class RaisedFinding(Struct, omit_defaults=True):
    finding: Finding
    """The finding without its steps, whose numbers belong to one revision."""
    run_id: str
    trace_id: str
    agent: str
    environment: str
    """This and `agent` are metric labels, so they may be `other`."""
    raised_at: int
    withdrawn_at: int = 0
    holds: HoldingCrossing | None = None
    """What it put on hold. That lasts while it stands, and until the hold is lifted."""


class TraceRecord(Struct, omit_defaults=True):
    trace_id: str
    arrived_at: int
    shard: str = ""
    """Who grades it: empty in one process, else the Kafka partition."""
    chunks: int = 0
    spans: int = 0
    size: int = 0
    """The bytes that its events take in the store."""
    excerpts: int = 0
    """The bytes of `size` that are its runs' excerpts."""
    open: bool = False
    frozen: bool = False
    """Its events are gone, so its receipts can no longer be revised."""
    workless_since: int = 0
    """When it was last found to hold no run."""
    runs: dict[str, StoredRun] = {}
    rungs: dict[str, str] = {}
    """By action, as at the first close, so that a late outcome after a demotion crosses no line."""
    retired: dict[str, str] = {}
    """A run id that is no longer used, and its successor."""
    findings: dict[str, RaisedFinding] = {}
    responses: list[str] = []
    """The model responses that an evaluation can name, each as `model.responses.waiting_trace` gives it."""

    @property
    def is_bare(self) -> bool:
        """Whether only its id is left, which keeps its spans from counting if they are sent again."""
        return self.frozen and not (self.runs or self.findings or self.chunks)

    def resolve(self, run_id: str) -> str | None:
        """The closed run that this id leads to. The trace's own id leads to its first run."""
        if run_id in self.runs:
            return run_id
        if (successor := self.retired.get(run_id)) in self.runs:
            return successor
        if run_id == self.trace_id and self.runs:
            return min(self.runs, key=lambda name: self.runs[name].key)
        return None


class OpenRunRow(Struct):
    run_id: str
    agent: str
    environment: str
    start_ns: int
    calls: int
    last_tool: str
    findings: int
    updated_at: int


_TRACE = Codec(TraceRecord)
_BARE_BYTES = 8
FINDING = Codec(RaisedFinding)
OPEN_RUNS = Codec(list[OpenRunRow])


def encode_trace(record: TraceRecord) -> bytes:
    """Encodes a record. A bare one is kept for a long time, so it is stored as only its arrival time."""
    return record.arrived_at.to_bytes(_BARE_BYTES) if record.is_bare else _TRACE.encode(record)


def decode_trace(trace_id: str, row: bytes) -> TraceRecord:
    if len(row) == _BARE_BYTES:
        return TraceRecord(trace_id, int.from_bytes(row), frozen=True)
    return _TRACE.decode(row)
