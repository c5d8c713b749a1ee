"""Reloads the policy when its file changes, and on SIGHUP."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.settings import Setting
from cleanstretch.model.errors import CleanstretchError, PolicyError, StorageError
from cleanstretch.model.policy.loader import read_text
from cleanstretch.server.metrics.process import ProcessMetrics

_LOOK_EVERY_SECONDS = 1.0
_log = logging.getLogger("cleanstretch")


class PolicyWatch:
    """A `Job`. It compares the file's text, so a rename, a swapped link and a network mount all count."""

    def __init__(
        self, context: LedgerContext, reload: Callable[[], None], metrics: ProcessMetrics, read: str = ""
    ) -> None:
        """`reload` may block. If it raises, it must have left the old policy in use.

        `read` is what the file said at the start, if that is not the policy in force.
        """
        self._context, self._reload, self._metrics = context, reload, metrics
        self._lock = threading.Lock()
        self._seen: str | None = read or context.policy_text
        self._tried: str | None = read or context.policy_text
        """The file's text when it was last tried.

        In a cluster, an unchanged file must not replace another process's policy.
        """

    async def __call__(self, context: LedgerContext) -> float:
        if context.policy_file:
            await asyncio.to_thread(self.look)
        return _LOOK_EVERY_SECONDS

    def reload_on_hangup(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, loop.run_in_executor, None, self._attempt)

    def look(self) -> None:
        """A text counts once it is seen twice running: half of a file that is being saved can be a valid policy."""
        before, self._seen = self._seen, self._text()
        if before == self._seen != self._tried:
            self._attempt()

    def _text(self) -> str | None:
        with suppress(PolicyError):
            return read_text(self._context.policy_file) if self._context.policy_file else None
        return None

    def _attempt(self) -> None:
        with self._lock:
            text = self._text()
            try:
                self._reload()
            except CleanstretchError as error:
                self._metrics.policy_reload_success.set(0)
                _log.error("The policy was not reloaded, and the old one stays in use:\n%s", error)
                if isinstance(error, StorageError):
                    return  # The file is not at fault, so it is tried again.
                self._show(str(error))
            else:
                self._metrics.policy_reload_success.set(1)
                _log.info("The policy was reloaded.")
            self._tried = text

    def _show(self, problem: str) -> None:
        """Shows the policy's problem on the pages, until a policy is published."""
        with suppress(StorageError):
            self._context.ledger.transact(
                lambda transaction: Setting.POLICY_PROBLEM.put(
                    transaction.rows, problem.encode(errors="replace")
                )
            )
