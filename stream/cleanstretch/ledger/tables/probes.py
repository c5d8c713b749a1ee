"""What follows for outcomes when the ledger stores a receipt: probes are queued, and the verdict is counted."""

from cleanstretch.grading.outcomes.plan import ProbePlan, RunValues, plans_for
from cleanstretch.grading.outcomes.verdict import give_outcome
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.outbox import announce_outcome
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import Work, WorkQueue, after, lane_to
from cleanstretch.model.policy.probes import Outcomes
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.rubric import for_environment
from cleanstretch_detectors.run import Check

PROBES = WorkQueue(Table.PROBES, catalog.WAITING_PROBES, batch_seconds=0.2)
_LEASE_MARGIN_SECONDS = 5


def file_outcome(
    transaction: LedgerTransaction, old: Receipt | None, new: Receipt, *, backdated: bool
) -> None:
    """Marks in `new` the probes that it waits for. `old` is the receipt that it replaces."""
    outcomes = transaction.policy.for_agent(new.agent)[1].outcomes
    if outcomes.probes:
        _queue_probes(transaction, outcomes, old, new, backdated)
    if new.outcome != "unknown" and (old is None or old.outcome != new.outcome):
        transaction.count(
            catalog.OUTCOMES, *transaction.who(new.agent, new.environment), new.outcome, new.path
        )
        if not backdated:
            announce_outcome(transaction, new)


def unanswered(outcomes: Outcomes, receipt: Receipt) -> dict[str, ProbePlan]:
    """The probes that have a target in the run's environment, and no result for the run as it stands."""
    results = {check.name: check.basis for check in receipt.checks if not check.pending}
    return {
        name: plan
        for name, plan in plans_for(outcomes, RunValues.of(receipt)).items()
        if for_environment(outcomes.targets[plan.probe.target].url, receipt.environment)
        and results.get(name) != plan.basis
    }


def _queue_probes(
    transaction: LedgerTransaction, outcomes: Outcomes, old: Receipt | None, new: Receipt, backdated: bool
) -> None:
    plans = unanswered(outcomes, new)
    if not plans:
        return
    same_run = old and (old.agent, old.environment) == (new.agent, new.environment)
    before = plans_for(outcomes, RunValues.of(old)) if old and same_run else {}
    waiting = {check.name for check in old.checks if check.pending} if old else set()
    checks = {check.name: check for check in new.checks}
    for name, plan in plans.items():
        # Only news about the run starts a probe. A new policy does not: the end state has moved on since.
        news = not backdated and (name not in before or before[name].basis != plan.basis)
        if news or (name in waiting and old and old.run_id != new.run_id):
            target = outcomes.targets[plan.probe.target]
            lane = lane_to(for_environment(target.url, new.environment) or "")
            work = Work(lane, new.trace_id, [new.run_id, name], target.timeout + _LEASE_MARGIN_SECONDS)
            PROBES.put(transaction, work, after(transaction, target.delay or 0))
        if (news or name in waiting) and (name not in checks or checks[name].source == "probe"):
            checks[name] = Check(name, None, "probe", tool=plan.tool, pending=True)
    give_outcome(new, list(checks.values()), outcomes.checkpoints)
