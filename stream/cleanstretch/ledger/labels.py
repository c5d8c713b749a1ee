"""What reviewers think of runs. A label changes no verdict; it is what a judge is measured against."""

from hashlib import blake2b
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.ledger.entry import Entry
from cleanstretch.storage.codec import Codec
from cleanstretch.storage.store import END, Store, Table
from cleanstretch.storage.transaction import scan_all


class StepLabel(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """None is a question that was not answered."""

    step: int
    necessary: bool | None = None
    right_tool: bool | None = None
    right_arguments: bool | None = None
    result_used_faithfully: bool | None = None
    right_moment_to_stop: bool | None = None
    call: str = ""
    """The step's span id, else its call id, which the ledger fills in: a late span can renumber steps."""


class RunLabel(Struct, kw_only=True):
    run_id: str
    trace_id: str
    agent: str
    revision: int
    """Of the receipt that was labelled."""
    owner: str
    at_ns: int
    label: Literal["good", "bad"] | None = None
    note: str = ""
    steps: list[StepLabel] = []


_LABEL = Codec(RunLabel)


def _prefix(trace_id: str, run_id: str) -> str:
    return trace_id + _short(run_id)


def _short(name: str) -> str:
    """So that a key can serve as a cursor."""
    return blake2b(name.encode(), digest_size=8).hexdigest()


def put(entry: Entry, label: RunLabel) -> None:
    """Replaces this reviewer's earlier label of the run."""
    key = _prefix(label.trace_id, label.run_id) + _short(label.owner)
    entry.transaction.put(Table.LABELS, key, _LABEL.encode(label))


def of_run(store: Store, trace_id: str, run_id: str) -> list[RunLabel]:
    prefix = _prefix(trace_id, run_id)
    return [_LABEL.decode(row) for _, row in scan_all(store, Table.LABELS, prefix, prefix + END)]


def drop_notes(entry: Entry, trace_id: str) -> None:
    """A note may quote the trace, so it goes when a receipt does, even one made under a retired run id."""
    for _, row in scan_all(entry.transaction.store, Table.LABELS, trace_id, trace_id + END):
        put(entry, replace(_LABEL.decode(row), note=""))


def page(store: Store, *, limit: int, after: str = "") -> list[tuple[str, RunLabel]]:
    """Each with its key, to go on after."""
    rows = store.scan(Table.LABELS, after and after + "\x01", limit=limit)
    return [(key, _LABEL.decode(row)) for key, row in rows]
