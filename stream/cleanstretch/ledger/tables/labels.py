"""What reviewers think of runs. A label changes no verdict; it is what a judge is measured against."""

from hashlib import blake2b
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from cleanstretch.ledger.storage.store import END, Store, Table
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec
from cleanstretch.model.receipt import Receipt


class StepLabel(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A reviewer's answers about one step. None is a question that was not answered."""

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
    """The revision of the receipt that was labelled."""
    owner: str
    at_ns: int
    label: Literal["good", "bad"] | None = None
    note: str = ""
    steps: list[StepLabel] = []


_LABEL = Codec(RunLabel)


def _prefix(trace_id: str, run_id: str) -> str:
    return trace_id + _short(run_id)


def _short(name: str) -> str:
    """A short hash of the name, so that a label's key can serve as a cursor."""
    return blake2b(name.encode(), digest_size=8).hexdigest()


def _key(label: RunLabel) -> str:
    return _prefix(label.trace_id, label.run_id) + _short(label.owner)


def put(transaction: LedgerTransaction, label: RunLabel) -> None:
    transaction.rows.put(Table.LABELS, _key(label), _LABEL.encode(label))


def add(transaction: LedgerTransaction, label: RunLabel, run: Receipt) -> RunLabel:
    """What it leaves out stays as this reviewer gave it before. A step with no answer loses its label."""
    stored = transaction.rows.get(Table.LABELS, _key(label))
    earlier = _LABEL.decode(stored) if stored else replace(label, steps=[])
    steps = steps_in(earlier, run)
    for given in label.steps:
        answers = {name: answer for name, answer in asdict(given).items() if isinstance(answer, bool)}
        before = steps.pop(given.step, given)
        if answers:
            steps[given.step] = replace(before, **answers)
    label = replace(
        label,
        label=label.label or earlier.label,
        note=label.note or earlier.note,
        steps=[steps[index] for index in sorted(steps)],
    )
    put(transaction, label)
    return label


def steps_in(label: RunLabel, run: Receipt) -> dict[int, StepLabel]:
    """The steps' labels, by the numbers that the steps have now."""
    if label.revision == run.revision:
        return {one.step: one for one in label.steps}
    given = {one.call: one for one in label.steps if one.call}
    calls = {step.index: step.span_id or step.call_id for step in run.steps}
    # A step that has no id can only be known by its number.
    unnamed = {one.step: one for one in label.steps if not one.call and calls.get(one.step) == ""}
    return unnamed | {
        index: replace(given[call], step=index) for index, call in calls.items() if call in given
    }


def of_run(store: Store, trace_id: str, run_id: str) -> list[RunLabel]:
    prefix = _prefix(trace_id, run_id)
    return [_LABEL.decode(row) for _, row in scan_all(store, Table.LABELS, prefix, prefix + END)]


def drop_notes(transaction: LedgerTransaction, trace_id: str) -> None:
    """A note may quote the trace, so it goes when a receipt does, even one made under a retired run id."""
    for _, row in scan_all(transaction.rows.store, Table.LABELS, trace_id, trace_id + END):
        put(transaction, replace(_LABEL.decode(row), note=""))


def page(store: Store, *, limit: int, after: str = "") -> list[tuple[str, RunLabel]]:
    """A page of labels, each with the key to continue after."""
    rows = store.scan(Table.LABELS, after and after + "\x01", limit=limit)
    return [(key, _LABEL.decode(row)) for key, row in rows]
