"""Work that goes on beside the stream. Any number of processes may run these on one ledger at once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.retention.sweep import apply_retention
from cleanstretch.model.errors import StorageError
from cleanstretch.server.probes.probing import run_probes
from cleanstretch.server.runtime.regrading import regrade_after_edit
from cleanstretch.server.runtime.variables import VariableWatch
from cleanstretch.server.webhook.delivery import WebhookSender

Job = Callable[[LedgerContext], Awaitable[float]]
"""Does one round, without blocking the event loop, and returns the seconds until the next."""

_AFTER_FAILURE_SECONDS = 2.0
_log = logging.getLogger("cleanstretch")


def _jobs() -> list[Job]:
    return [VariableWatch(), apply_retention, run_probes, WebhookSender(), regrade_after_edit]


async def run_jobs(context: LedgerContext, *more: Job) -> None:
    """Until cancelled."""
    async with asyncio.TaskGroup() as group:
        for job in (*_jobs(), *more):
            group.create_task(repeat(job, context))
        await asyncio.Event().wait()


async def repeat(job: Job, context: LedgerContext) -> None:
    while True:
        pause = _AFTER_FAILURE_SECONDS
        try:
            pause = await job(context)
        except StorageError:
            pass  # The stream reports it, and the job's work is still in the ledger.
        except Exception:
            _log.exception("A background job failed, and will be tried again.")
        await asyncio.sleep(pause)
