"""Which runs to judge: those that reviewers have labelled, then a seeded sample."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from heapq import nsmallest

from msgspec import Struct

from cleanstretch.evals.judge.prompt import VERSION, prompt_for
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables import judgments, labels
from cleanstretch.ledger.tables.judgments import Judgment
from cleanstretch.ledger.tables.run_filter import RunFilter
from cleanstretch.ledger.tables.run_index import find_runs, matches
from cleanstretch.model import limits
from cleanstretch.model.errors import NotFoundError, RefusedError
from cleanstretch.model.receipt import Receipt

_PAGE = 200


class Draw(Struct):
    run_ids: list[str] = []
    """Those still to judge, in order."""
    already_judged: int = 0
    labelled: int = 0
    sampled: int = 0
    """The size of the sample, including labelled runs."""
    population: int = 0
    """The matching runs with a call that the sample was drawn from."""
    newest_only: bool = False
    """Older runs may match too."""


def is_current(judgment: Judgment, receipt: Receipt, context: LedgerContext) -> bool:
    """A review or an outcome revises a receipt, yet changes nothing that a judge is shown."""
    with suppress(RefusedError):
        return (
            judgment.revision == receipt.revision
            or judgment.digest == prompt_for(receipt, context.intake).digest
        )
    return False


def draw(context: LedgerContext, wanted: RunFilter, size: int, seed: int) -> Draw:
    """Each run has its own lot under a seed, so new runs displace few, and a larger sample holds a smaller."""

    def lot(run_id: str) -> bytes:
        return blake2b(f"{seed}:{run_id}".encode(), digest_size=8).digest()

    drawn = Draw()
    by_step = _labelled(context, wanted)
    first = sorted(by_step, key=lambda run_id: (not by_step[run_id], lot(run_id)))
    sampled = nsmallest(size, _population(context, wanted, drawn), key=lot)
    drawn.run_ids = list(dict.fromkeys([*first, *sampled]))
    drawn.labelled, drawn.sampled = len(first), len(sampled)
    return drawn


def leave_out_judged(context: LedgerContext, drawn: Draw, model: str, *, retry_unusable: bool) -> None:
    due = []
    for receipt in _receipts(context, drawn.run_ids):
        if any(
            one.judge == (model, VERSION)
            and not (retry_unusable and one.unusable)
            and is_current(one, receipt, context)
            for one in judgments.of_run(context.store, receipt.trace_id, receipt.run_id)
        ):
            drawn.already_judged += 1
        else:
            due.append(receipt.run_id)
    drawn.run_ids = due


def _population(context: LedgerContext, wanted: RunFilter, drawn: Draw) -> Iterator[str]:
    cursor, room = None, limits.JUDGE_POPULATION
    while room:
        page = find_runs(
            context.store, wanted, limit=min(room, _PAGE), cursor=cursor, redactor=context.intake.redactor
        )
        with_calls = [receipt.run_id for receipt in page.runs if receipt.steps]
        drawn.population += len(with_calls)
        yield from with_calls
        cursor, room = page.next, room - len(page.runs)
        if cursor is None:
            return
    drawn.newest_only = True


def _labelled(context: LedgerContext, wanted: RunFilter) -> dict[str, bool]:
    """For each run, whether any of its steps has a label."""
    by_step: dict[str, bool] = {}
    after = ""
    while page := labels.page(context.store, limit=_PAGE, after=after):
        for _, label in page:
            by_step[label.run_id] = by_step.get(label.run_id, False) or bool(label.steps)
        after = page[-1][0]
    return {
        receipt.run_id: by_step[receipt.run_id]
        for receipt in _receipts(context, list(by_step))
        if receipt.run_id in by_step and receipt.steps and matches(receipt, wanted, context.intake.redactor)
    }


def _receipts(context: LedgerContext, run_ids: list[str]) -> Iterator[Receipt]:
    for run_id in run_ids:
        with suppress(NotFoundError):  # Its receipt has passed retention.
            yield context.ledger.run(run_id)
