"""Keeps a note of what `serve` was sent and could not use."""

import asyncio
from collections import Counter
from functools import partial

from cleanstretch.ingest.dialects.reader import is_of_coding_agent
from cleanstretch.ingest.dialects.values import as_name
from cleanstretch.ingest.intake import ByTrace, Intake
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables import notices
from cleanstretch.ledger.tables.notices import PendingNotices

_SAVE_SECONDS = 1.0
_MOST_KINDS = 5


def note_unused(pending: PendingNotices, batch: Batch, read: ByTrace, intake: Intake) -> None:
    if batch.rejected:
        pending.add("invalid_records", batch.rejection, batch.rejected)
    if batch.logs and not read:
        kinds = Counter(
            (as_name(log.source.resource.get("service.name")), as_name(log.name))
            for log in batch.logs
            if not is_of_coding_agent(log)
        )
        for (service, name), count in kinds.most_common(_MOST_KINDS):
            detail = f"{service or 'no service name'} ({name or 'no event name'})"
            pending.add("unused_logs", intake.redactor.text(detail), count)


async def save_notices(pending: PendingNotices, context: LedgerContext) -> float:
    """A `Job`, once it has its first argument."""
    if counts := pending.take():
        await asyncio.to_thread(context.ledger.transact, partial(notices.save, counts))
    return _SAVE_SECONDS
