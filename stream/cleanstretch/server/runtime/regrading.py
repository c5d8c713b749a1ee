"""The background job that regrades stored runs after a policy edit."""

import asyncio
import time

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.revisions.policy_edits import regrade_next

_IDLE_SECONDS = 0.5


async def regrade_after_edit(context: LedgerContext) -> float:
    """It rests as long as it worked, so live spans keep half of the process."""
    began = time.monotonic()
    worked = await asyncio.to_thread(regrade_next, context.ledger)
    return time.monotonic() - began if worked else _IDLE_SECONDS
