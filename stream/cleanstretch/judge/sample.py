"""Which runs to judge: those that reviewers have labelled, then a seeded sample."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from heapq import nsmallest

from msgspec import Struct

from cleanstretch import limits
from cleanstretch.errors import NotFoundError, RefusedError
from cleanstretch.judge.prompt import VERSION, prompt_for
from cleanstretch.ledger import judgments, labels
from cleanstretch.ledger.judgments import Judgment
from cleanstretch.ledger.run_index import RunFilter, find_runs
from cleanstretch.receipt import Receipt
from cleanstretch.station import Station

_PAGE = 200


class Draw(Struct):
    run_ids: list[str] = []
    """Those still to judge, in order."""
    already_judged: int = 0
    labelled: int = 0
    sampled: int = 0
    """Labelled runs among them included."""
    population: int = 0
    """The matching runs with a call that the sample was drawn from."""
    newest_only: bool = False
    """Older runs may match too."""


def is_current(judgment: Judgment, receipt: Receipt, station: Station) -> bool:
    """A review or an outcome revises a receipt, yet changes nothing that a judge is shown."""
    with suppress(RefusedError):
        return (
            judgment.revision == receipt.revision
            or judgment.digest == prompt_for(receipt, station.intake).digest
        )
    return False


def draw(station: Station, wanted: RunFilter, size: int, seed: int) -> Draw:
    """Each run has its own lot under a seed, so new runs displace few, and a larger sample holds a smaller."""

    def lot(run_id: str) -> bytes:
        return blake2b(f"{seed}:{run_id}".encode(), digest_size=8).digest()

    drawn = Draw()
    by_step = _labelled(station, wanted)
    first = sorted(by_step, key=lambda run_id: (not by_step[run_id], lot(run_id)))
    sampled = nsmallest(size, _population(station, wanted, drawn), key=lot)
    drawn.run_ids = list(dict.fromkeys([*first, *sampled]))
    drawn.labelled, drawn.sampled = len(first), len(sampled)
    return drawn


def leave_out_judged(station: Station, drawn: Draw, model: str, *, retry_unusable: bool) -> None:
    due = []
    for receipt in _receipts(station, drawn.run_ids):
        if any(
            one.judge == (model, VERSION)
            and not (retry_unusable and one.unusable)
            and is_current(one, receipt, station)
            for one in judgments.of_run(station.store, receipt.trace_id, receipt.run_id)
        ):
            drawn.already_judged += 1
        else:
            due.append(receipt.run_id)
    drawn.run_ids = due


def _population(station: Station, wanted: RunFilter, drawn: Draw) -> Iterator[str]:
    cursor, room = None, limits.JUDGE_POPULATION
    while room:
        page = find_runs(station.store, wanted, limit=min(room, _PAGE), cursor=cursor)
        with_calls = [receipt.run_id for receipt in page.runs if receipt.steps]
        drawn.population += len(with_calls)
        yield from with_calls
        cursor, room = page.next, room - len(page.runs)
        if cursor is None:
            return
    drawn.newest_only = True


def _labelled(station: Station, wanted: RunFilter) -> dict[str, bool]:
    """For each run, whether any of its steps has a label."""
    by_step: dict[str, bool] = {}
    after = ""
    while page := labels.page(station.store, limit=_PAGE, after=after):
        for _, label in page:
            by_step[label.run_id] = by_step.get(label.run_id, False) or bool(label.steps)
        after = page[-1][0]
    return {
        receipt.run_id: by_step[receipt.run_id]
        for receipt in _receipts(station, list(by_step))
        if receipt.run_id in by_step and receipt.steps and _matches(receipt, wanted)
    }


def _receipts(station: Station, run_ids: list[str]) -> Iterator[Receipt]:
    for run_id in run_ids:
        with suppress(NotFoundError):  # Its receipt has passed retention.
            yield station.ledger.run(run_id)


def _matches(receipt: Receipt, wanted: RunFilter) -> bool:
    fields = ("agent", "environment", "release", "path", "outcome")
    return (
        all(getattr(wanted, field) in ("", getattr(receipt, field)) for field in fields)
        and wanted.detector in ("", *(finding.detector for finding in receipt.findings))
        and wanted.tool in ("", *(step.tool for step in receipt.steps))
        and wanted.since <= receipt.start_ns
        and not 0 < wanted.until <= receipt.start_ns
    )
