"""The ledger, with the one policy and redaction key that all of a cluster's processes use."""

import asyncio
import logging
import threading
from dataclasses import replace

from cleanstretch.ledger.context import LedgerContext, shared_key
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables.leases import claims
from cleanstretch.ledger.tables.settings import Setting, fingerprint_of, read_settings
from cleanstretch.model.errors import PolicyError, RefusedError, StorageError
from cleanstretch.server.cluster.outage import RETRY_SECONDS, Outage
from cleanstretch.server.cluster.settings import LedgerSettings
from cleanstretch.server.metrics.process import ProcessMetrics

_log = logging.getLogger("cleanstretch")


class SharedContext:
    """The policy in force is the ledger's. A process with a policy file publishes it as it changes, and at
    its start unless the cluster has moved on from that very text."""

    def __init__(self, store: Store, settings: LedgerSettings, metrics: ProcessMetrics) -> None:
        self._metrics = metrics
        self._changing = threading.Lock()
        self._refused_policy = b""
        self._given_key = settings.redaction_key
        key = shared_key(store, settings.redaction_key, settings.replace_redaction_key)
        self._fingerprint = fingerprint_of(key)
        self.context = LedgerContext(store, key, settings.policy_file)
        self.file_text = self.context.policy_text if settings.policy_file else ""
        """As it was at the start."""
        if settings.policy_file and not self.context.publish_policy(roll_back=False):
            self.catch_up()
            metrics.policy_reload_success.set(0)
            _log.error(
                "%s is a policy that this cluster has since replaced, so the ledger's stays in force. Update "
                "the file. To roll back to it, send this process SIGHUP, or add a comment to the file.",
                settings.policy_file,
            )

    def reload(self) -> None:
        with self._changing:
            self.context.reload_policy()

    async def follow(self, outage: Outage) -> None:
        """Until cancelled, or until the ledger's redaction key is replaced."""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            await outage.retry_until_up(lambda: asyncio.to_thread(self.catch_up))

    def catch_up(self) -> None:
        with self._changing:
            policy, fingerprint = read_settings(self.context.store, Setting.POLICY, Setting.KEY_FINGERPRINT)
            if fingerprint is None:
                self._begin_again()
            elif fingerprint != self._fingerprint:
                raise RefusedError(
                    "The ledger's redaction key was replaced. Start this process with the new one."
                )
            if policy and policy != self._refused_policy and policy.decode() != self.context.policy_text:
                if self.context.policy_text and self.context.publish_policy(roll_back=False):
                    _log.warning("The store had lost the latest policy, so it was published again.")
                else:
                    self._adopt(policy)

    def _begin_again(self) -> None:
        _log.error("The store has lost the ledger. It is being rebuilt from what Kafka still holds.")
        if self.context.policy_text:
            self.context.publish_policy()
        shared_key(self.context.store, self._given_key, fallback=self.context.redaction_key)

    def _adopt(self, policy: bytes) -> None:
        try:
            self.context.use_policy(policy.decode(), "the ledger's policy")
        except PolicyError as error:
            self._refused_policy = policy
            self._metrics.policy_reload_success.set(0)
            _log.error("Another process published a policy that this one cannot use:\n%s", error)
        else:
            self._metrics.policy_reload_success.set(1)
            _log.info("Another process published a policy, which now applies here too.")


def as_follower(store: Store, settings: LedgerSettings) -> LedgerSettings:
    """A gateway's settings: it redacts by the ledger's policy, and its own file only begins a new ledger.

    Raises StorageError until there is a policy, or a worker has chosen to go without one.
    """
    [policy] = read_settings(store, Setting.POLICY)
    if not (policy or settings.policy_file or claims(store)):
        raise StorageError("The ledger has no policy to redact by: start a worker, or give --policy.")
    return replace(settings, policy_file=None) if policy else settings
