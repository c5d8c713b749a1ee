"""The background job that runs queued probes, and gives their results to their runs."""

import asyncio
import logging
from functools import partial
from typing import Any, NamedTuple

import aiohttp
from msgspec.structs import replace

from cleanstretch import limits
from cleanstretch.config.connections import HTTP, expanded, scheme_of
from cleanstretch.config.probes import Probe, Target
from cleanstretch.errors import PolicyError
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.ledger import regrade
from cleanstretch.ledger.receipts import stored_receipt
from cleanstretch.ledger.work_queue import POLL_SECONDS, Lease, Work, after
from cleanstretch.metrics import catalog
from cleanstretch.outcomes.comparison import difference
from cleanstretch.outcomes.filing import PROBES, unanswered
from cleanstretch.outcomes.http_target import get_records
from cleanstretch.outcomes.plan import Plan
from cleanstretch.outcomes.posting import recipient_of
from cleanstretch.outcomes.records import ProbeError, UnusableValueError, require_bindable
from cleanstretch.outcomes.sql_target import query_rows
from cleanstretch.receipt import Receipt
from cleanstretch.redaction import Redactor
from cleanstretch.station import Station
from cleanstretch_detectors.rubric import for_environment
from cleanstretch_detectors.run import Check

_AT_ONCE = 16
_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 60
_log = logging.getLogger("cleanstretch")


class _Task(NamedTuple):
    receipt: Receipt
    plan: Plan
    target: Target


class _Result(NamedTuple):
    passed: bool | None
    detail: str = ""
    final: bool = False


async def run_probes(station: Station) -> float:
    jar = aiohttp.DummyCookieJar()
    async with aiohttp.ClientSession(cookie_jar=jar, headers={"Accept": "application/json"}) as session:
        await PROBES.work_off(station.ledger, partial(_probe, station, session), _AT_ONCE)
    return POLL_SECONDS


async def _probe(station: Station, session: aiohttp.ClientSession, lease: Lease) -> None:
    ledger, redactor = station.ledger, station.intake.redactor
    began = ledger.clock()
    task = await asyncio.to_thread(ledger.transact, lambda entry: _task(entry, lease.work))
    result = await _attempt(session, task, redactor) if task else _Result(None)
    result = result._replace(detail=redactor.text(result.detail)[: limits.ERROR_CHARACTERS])
    basis = task.plan.basis if task else ""
    await asyncio.to_thread(ledger.transact, lambda entry: _finish(entry, lease, began, basis, result))


def _task(entry: Entry, work: Work) -> _Task | None:
    """None if there is nothing left to do: the run is gone, or has its result, or the probe is gone."""
    run_id, name = work.subject
    record = entry.trace(work.trace_id)
    if record is None or record.frozen or not (current := record.resolve(run_id)):
        return None
    receipt = stored_receipt(entry, record.runs[current].key)
    if receipt is None:
        return None
    outcomes = entry.policy.entry(receipt.agent)[1].outcomes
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
        # Left to rise, it would bring the same work back for ever. Its message could quote the target's data.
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
        return await query_rows(url, probe.sql or "", values, target.timeout)
    if scheme_of(url) not in HTTP or set(url) & set("?#"):
        raise ProbeError("`get` needs an http:// or https:// target with no query.")
    headers = {
        name: expanded(value)
        for name, setting in target.headers.items()
        if (value := for_environment(setting, environment))
    }
    return await get_records(session, url, headers, probe.get, values, probe.records)


def _finish(entry: Entry, lease: Lease, began: int, basis: str, result: _Result) -> None:
    if not PROBES.remove(entry, lease):
        return
    work, name = lease.work, lease.work.subject[1]
    task = _task(entry, work)
    if task is None:
        if record := entry.trace(work.trace_id):
            regrade(entry, record, backdated=True)  # So that no receipt waits for a probe that is gone.
        return
    if task.plan.basis != basis:
        PROBES.put(entry, replace(work, since=0, attempts=0), entry.now)
        return
    # Retries are timed from the first attempt, so a restart does not use them up.
    since = work.since or began
    last_call = since + int(task.target.retry_for * 1e9)
    if not result.final and began < last_call:
        pause = min(_FIRST_PAUSE_SECONDS << min(work.attempts, 16), _LONGEST_PAUSE_SECONDS)
        again = replace(work, since=since, attempts=work.attempts + 1)
        PROBES.put(entry, again, min(after(entry, pause), last_call))
        return
    receipt = task.receipt
    if result.passed is None:
        entry.count(catalog.PROBE_ERRORS, entry.who(receipt.agent, receipt.environment)[0], name)
    check = Check(name, result.passed, "probe", result.detail, task.plan.tool, basis=basis)
    recipient_of(entry, receipt.run_id).add_check(entry, check)
