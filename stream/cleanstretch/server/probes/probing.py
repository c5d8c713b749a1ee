"""The background job that runs queued probes, and gives their results to their runs."""

import asyncio
import logging
import time
from functools import partial
from typing import Any, NamedTuple

import aiohttp
from msgspec.structs import replace

from cleanstretch.grading.outcomes.plan import ProbePlan
from cleanstretch.ingest.redaction import Redactor
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.ledger import amend, regrade
from cleanstretch.ledger.revisions.posting import span_in
from cleanstretch.ledger.tables.probes import PROBES, unanswered
from cleanstretch.ledger.tables.receipts import stored_receipt
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import POLL_SECONDS, Lease, LeasedWork, Work, after
from cleanstretch.model import limits
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.events import Event, Kind
from cleanstretch.model.policy.connections import HTTP, expanded, scheme_of
from cleanstretch.model.policy.probes import Probe, Target
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.probes.comparison import difference
from cleanstretch.server.probes.http_target import get_records
from cleanstretch.server.probes.records import (
    ProbeError,
    UnusableValueError,
    require_bindable,
    require_evidence,
)
from cleanstretch.server.probes.sql_target import query_rows
from cleanstretch_detectors.rubric import for_environment
from cleanstretch_detectors.run import Check

_AT_ONCE = 16
_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 60
_log = logging.getLogger("cleanstretch")


class _Task(NamedTuple):
    receipt: Receipt
    plan: ProbePlan
    target: Target


class _Result(NamedTuple):
    passed: bool | None
    detail: str = ""
    final: bool = False


class _Attempt(NamedTuple):
    began: int
    basis: str
    result: _Result


async def run_probes(context: LedgerContext) -> float:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),  # A shared limit would let some targets hold up the others.
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Accept": "application/json"},
    ) as session:
        await PROBES.work_off(context.ledger, partial(_probe, context, session), _AT_ONCE)
    return POLL_SECONDS


async def _probe(context: LedgerContext, session: aiohttp.ClientSession, batch: LeasedWork) -> None:
    """A trace's results are recorded together, since recording grades all of its runs again."""
    ledger, redactor, leases = context.ledger, context.intake.redactor, batch.leases
    # The other half of the batch's extra time is for recording it.
    last_start = time.monotonic() + PROBES.batch_seconds * (len(leases) - 1) / 2
    attempts: dict[str, _Attempt] = {}

    def read(transaction: LedgerTransaction) -> list[tuple[Lease, _Task | None]]:
        record = transaction.trace(leases[0].work.trace_id)
        return [(lease, _task(transaction, record, lease.work)) for lease in leases]

    waiting = iter(await asyncio.to_thread(ledger.transact, read))

    async def work() -> None:
        for lease, task in waiting:
            began = ledger.clock()
            result = await _attempt(session, task, redactor) if task else _Result(None)
            result = result._replace(detail=redactor.text(result.detail)[: limits.ERROR_CHARACTERS])
            attempts[lease.key] = _Attempt(began, task.plan.basis if task else "", result)
            if time.monotonic() > last_start:
                return

    await asyncio.gather(*(work() for _ in range(batch.places)))
    await asyncio.to_thread(ledger.transact, lambda transaction: _finish(transaction, leases, attempts))


def _task(transaction: LedgerTransaction, record: TraceRecord | None, work: Work) -> _Task | None:
    """None if there is nothing left to do: the run is gone, or has its result, or the probe is gone."""
    run_id, name = work.subject
    if record is None or record.frozen or not (current := record.resolve(run_id)):
        return None
    receipt = stored_receipt(transaction, record.runs[current].key)
    if receipt is None:
        return None
    outcomes = transaction.policy.for_agent(receipt.agent)[1].outcomes
    plan = unanswered(outcomes, receipt).get(name)
    return _Task(receipt, plan, outcomes.targets[plan.probe.target]) if plan else None


async def _attempt(session: aiohttp.ClientSession, task: _Task, redactor: Redactor) -> _Result:
    """One wrong record fails the probe, even if another could not be looked up."""
    probe, problem = task.plan.probe, task.plan.problem
    try:
        async with asyncio.timeout(task.target.timeout):
            for lookup in task.plan.lookups:
                try:
                    records = await _records(session, task, probe, lookup.values)
                    if wrong := await asyncio.to_thread(difference, probe, lookup, records, redactor):
                        return _Result(False, wrong)
                except UnusableValueError as error:
                    problem = problem or str(error)
    except TimeoutError:
        return _Result(None, f"The target did not answer within {task.target.timeout:g} s.")
    except (ProbeError, PolicyError) as error:
        return _Result(None, str(error))
    except Exception as error:
        # Uncaught, it would bring the same work back for ever. Its message could quote the target's data.
        _log.error("A probe failed with %s. Please report this.", type(error).__name__)
        return _Result(None, f"The probe failed with {type(error).__name__}.")
    return _Result(None if problem else True, problem, final=True)


async def _records(
    session: aiohttp.ClientSession, task: _Task, probe: Probe, values: dict[str, Any]
) -> list[Any]:
    require_bindable(values)
    target, environment = task.target, task.receipt.environment
    url = expanded(for_environment(target.url, environment) or "")
    if probe.get is None:
        rows = await query_rows(url, probe.sql or "", values, target.timeout)
        if not probe.compared_fields:
            require_evidence(rows)
        return rows
    if scheme_of(url) not in HTTP or set(url) & set("?#"):
        raise ProbeError("`get` needs an http:// or https:// target with no query.")
    headers = {
        name: expanded(value)
        for name, setting in target.headers.items()
        if (value := for_environment(setting, environment))
    }
    return await get_records(session, url, headers, probe, values)


def _finish(transaction: LedgerTransaction, leases: list[Lease], attempts: dict[str, _Attempt]) -> None:
    record = transaction.trace(leases[0].work.trace_id)
    if record is None:
        for lease in leases:
            PROBES.remove(transaction, lease)
        return
    results: dict[tuple[str, str], Event] = {}
    abandoned = False
    for lease in leases:
        if not PROBES.remove(transaction, lease):
            continue
        work, attempt = lease.work, attempts.get(lease.key)
        if attempt is None:
            PROBES.put(transaction, work, transaction.now)
        elif (task := _task(transaction, record, work)) is None:
            abandoned = True
        elif not _try_again(transaction, work, task, attempt):
            # By run, since a retired id and its successor may both have been queued.
            subject = (task.receipt.run_id, work.subject[1])
            if subject not in results:
                results[subject] = _addendum(transaction, record, subject[1], task, attempt)
    if results:
        amend(transaction, record.trace_id, list(results.values()))
    elif abandoned:
        regrade(transaction, record, backdated=True)  # So that no receipt waits for a probe that is gone.


def _try_again(transaction: LedgerTransaction, work: Work, task: _Task, attempt: _Attempt) -> bool:
    if task.plan.basis != attempt.basis:
        PROBES.put(transaction, replace(work, since=0, attempts=0), transaction.now)
        return True
    # Retries are timed from the first attempt, so a restart does not use them up.
    since = work.since or attempt.began
    last_call = since + int(task.target.retry_for * 1e9)
    if attempt.result.final or attempt.began >= last_call:
        return False
    pause = min(_FIRST_PAUSE_SECONDS << min(work.attempts, 16), _LONGEST_PAUSE_SECONDS)
    again = replace(work, since=since, attempts=work.attempts + 1)
    PROBES.put(transaction, again, min(after(transaction, pause), max(last_call, transaction.now)))
    return True


def _addendum(
    transaction: LedgerTransaction, record: TraceRecord, name: str, task: _Task, attempt: _Attempt
) -> Event:
    receipt, result = task.receipt, attempt.result
    if result.passed is None:
        transaction.count(catalog.PROBE_ERRORS, transaction.who(receipt.agent, receipt.environment)[0], name)
    # It is the latest of its name, even if the clock behind an earlier one runs ahead.
    at = max([transaction.now, *(check.at + 1 for check in receipt.checks if check.name == name)])
    check = Check(name, result.passed, "probe", result.detail, task.plan.tool, at=at, basis=attempt.basis)
    return Event(
        record.trace_id,
        span_in(receipt.run_id, record.trace_id) or record.runs[receipt.run_id].anchor,
        kind=Kind.ADDENDUM,
        start=transaction.now,
        record=f"probe:{name}:{attempt.basis}:{at}",
        checks=[check],
    )
