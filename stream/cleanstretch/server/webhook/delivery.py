"""The background job that posts the outbox. A message is sent at least once, unless it expires."""

import asyncio
import logging
import random
from functools import partial
from typing import NamedTuple

import aiohttp
from msgspec.structs import replace

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables.outbox import OUTBOX
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import POLL_SECONDS, Lease, LeasedWork, after
from cleanstretch.model import limits
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.connections import expanded
from cleanstretch.model.policy.webhook import Webhook
from cleanstretch.model.retry_after import seconds_to_wait
from cleanstretch.server.webhook.message import body_of, headers_of
from cleanstretch.server.webhook.notices import Notice, notice_for
from cleanstretch_detectors.rubric import for_environment

_AT_ONCE = 4
_LONGEST_PAUSE_SECONDS = 900
_LOG_EVERY_NS = 60 * 10**9
_log = logging.getLogger("cleanstretch")


class _Failure(NamedTuple):
    reason: str
    """Fit for the log: it never holds the URL, which for Slack is the secret."""
    retry_after: float = 0
    gone: bool = False


class WebhookSender:
    """A `Job`."""

    def __init__(self) -> None:
        self._quiet_until = 0
        self._gone: dict[str | None, Webhook] = {}
        """The URLs that answered 410, each with the settings that named it. A reload makes new settings."""

    async def __call__(self, context: LedgerContext) -> float:
        timeout = aiohttp.ClientTimeout(limits.WEBHOOK_SECONDS)
        cookies = aiohttp.DummyCookieJar()
        async with aiohttp.ClientSession(cookie_jar=cookies, timeout=timeout, trust_env=True) as session:
            await OUTBOX.work_off(context.ledger, partial(self._deliver, context, session), _AT_ONCE)
        return POLL_SECONDS

    async def _deliver(
        self, context: LedgerContext, session: aiohttp.ClientSession, batch: LeasedWork
    ) -> None:
        (lease,) = batch.leases
        ledger, webhook = context.ledger, context.ledger.policy.webhook
        notice = await asyncio.to_thread(ledger.transact, partial(notice_for, work=lease.work))
        failure = None
        if not (webhook and notice):
            result = "cancelled"
        elif ledger.clock() - lease.work.since > limits.WEBHOOK_RETRY_SECONDS * 10**9:
            result = "expired"
        elif self._gone.get(webhook.url_for(notice.environment)) is webhook:
            result = "gone"
        else:
            result, failure = "delivered", await _post(context, session, webhook, notice)
            if failure and failure.gone:
                self._gone[webhook.url_for(notice.environment)] = webhook
                _log.error(
                    "A webhook URL answered 410 Gone, and gets nothing more until the policy is reloaded."
                )
                result, failure = "gone", None
        if failure and ledger.clock() >= self._quiet_until:
            self._quiet_until = ledger.clock() + _LOG_EVERY_NS
            _log.warning("The webhook failed, and will be tried again. %s", failure.reason)
        await asyncio.to_thread(
            ledger.transact, lambda transaction: _finish(transaction, lease, result, failure)
        )


async def _post(
    context: LedgerContext, session: aiohttp.ClientSession, webhook: Webhook, notice: Notice
) -> _Failure | None:
    try:
        url = expanded(webhook.url_for(notice.environment) or "")
        secret = expanded(for_environment(webhook.secret, notice.environment) or "")
        body = body_of(notice, expanded(webhook.pages_url or ""), context.intake.redactor)
        headers = headers_of(notice.id, context.ledger.clock() // 10**9, body, secret)
        async with session.post(url, data=body, headers=headers, allow_redirects=False) as response:
            if 200 <= response.status < 300:
                return None
            wait = seconds_to_wait(response.headers.get("Retry-After", ""), context.ledger.clock() / 1e9)
            return _Failure(f"The receiver answered HTTP {response.status}.", wait, response.status == 410)
    except PolicyError as error:
        return _Failure(str(error))
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return _Failure(f"The request failed with {type(error).__name__}.")


def _finish(transaction: LedgerTransaction, lease: Lease, result: str, failure: _Failure | None) -> None:
    if not OUTBOX.remove(transaction, lease):
        return
    if failure is None:
        transaction.count(catalog.WEBHOOK_MESSAGES, result)
        return
    transaction.count(catalog.WEBHOOK_ERRORS)
    attempts = lease.work.attempts
    # The jitter spreads out a burst of findings, which would otherwise meet a rate limit together again.
    pause = max(2 ** min(attempts, 16), failure.retry_after) * random.uniform(1, 1.5)
    OUTBOX.put(
        transaction,
        replace(lease.work, attempts=attempts + 1),
        after(transaction, min(pause, _LONGEST_PAUSE_SECONDS)),
    )
