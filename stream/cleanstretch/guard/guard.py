"""A policy, prepared once, and the conversations that ask it."""

import logging
import os
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from threading import Lock
from typing import Any

from opentelemetry.trace import TracerProvider

from cleanstretch.grading.offline import require_entry
from cleanstretch.guard.conversation import Conversation
from cleanstretch.guard.decisions import Answer, GuardEvent, Holds, Listener, Subject
from cleanstretch.guard.holds import ServerHolds
from cleanstretch.guard.judging import Terms
from cleanstretch.guard.spans import SpanRecorder
from cleanstretch.guard.warming import rehearsal, warm_readers
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, PolicyError
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.model.policy.policy import NO_RULES, Policy

log = logging.getLogger("cleanstretch.guard")

_FAULTS_REMEMBERED = 256
_FIRST_ANSWER_SECONDS = 1
"""How long to wait for the server's holds, so that an early write is not put to a person only for lack of them."""


class Guard:
    """Make one for each process: that takes about a second, so that no call has to wait for an import.

    `agent` names the policy's entry, and may be left out where it has only one. Raises PolicyError.

    With a server's `url` it follows that server's holds. The defaults are CLEANSTRETCH_URL and CLEANSTRETCH_TOKEN,
    and an empty `url` means no server. `spans` is whether, or on which provider, decisions are recorded.
    """

    def __init__(
        self,
        policy: Policy | str | os.PathLike[str],
        agent: str | None = None,
        *,
        environment: str = "production",
        holds: Holds | None = None,
        url: str | None = None,
        token: str | None = None,
        spans: bool | TracerProvider = True,
        listeners: Iterable[Listener] = (),
        max_denials: int = 5,
    ) -> None:
        self.policy = policy if isinstance(policy, Policy) else load_policy(policy)
        require_entry(self.policy, agent)
        if max_denials < 1:
            raise ValueError("max_denials must be at least 1")
        self.agent, self.environment = agent, environment
        url = os.environ.get("CLEANSTRETCH_URL", "") if url is None else url
        token = os.environ.get("CLEANSTRETCH_TOKEN") if token is None else token
        server = ServerHolds(url.strip(), token) if holds is None and url.strip() else None
        self.holds = server or holds
        recorder = [SpanRecorder(None if isinstance(spans, bool) else spans)] if spans else []
        self.listeners: list[Listener] = [*recorder, *listeners]
        """Each hears of every decision, approval, edit and rejection."""
        self.faults = 0
        """How many errors there have been in the guard, its detectors and its listeners."""
        self._max_denials = max_denials
        self._lock = Lock()
        self._kept: OrderedDict[tuple[Subject, bool], tuple[Conversation, int]] = OrderedDict()
        """Cached conversations, least recently used first, each with its size when it was last used."""
        self._kept_size = 0
        self._logged: set[tuple[str, type]] = set()
        self._warm()
        if server:
            server.wait(_FIRST_ANSWER_SECONDS)

    def check(
        self,
        messages: Sequence[Any],
        *,
        agent: str | None = None,
        environment: str | None = None,
        tenant: str | None = None,
        job: str = "",
        one_run: bool = True,
    ) -> Answer:
        """Decides on the last of a transcript's messages, which is the assistant's. It reads them all, and keeps
        nothing.

        Raises InputError for messages that `cleanstretch check` would refuse.
        """
        if isinstance(messages, str | dict) or not messages:
            raise InputError("`messages` must be a list with at least one message")
        terms = self._terms(agent, environment, "", tenant, job)
        conversation = Conversation(terms, self._tell, one_run=one_run, strict=True)
        conversation.add(*messages)
        return conversation.check()

    def conversation(
        self,
        id: str = "",
        *,
        agent: str | None = None,
        environment: str | None = None,
        tenant: str | None = None,
        job: str = "",
        one_run: bool = False,
    ) -> Conversation:
        """A new conversation. With an `id`, the same one again for as long as it is among the most recently used.

        Each turn is a run, with a budget of its own, unless `one_run` is set.
        """
        terms = self._terms(agent, environment, id, tenant, job)
        if not id:
            return Conversation(terms, self._tell, one_run=one_run)
        key = terms.subject, one_run
        with self._lock:
            kept = self._kept
            found, size = (
                kept.pop(key) if key in kept else (Conversation(terms, self._tell, one_run=one_run), 0)
            )
            kept[key] = found, found.size
            self._kept_size += kept[key][1] - size
            while len(kept) > limits.GUARDED_CONVERSATIONS or (
                self._kept_size > limits.GUARDED_MESSAGES and len(kept) > 1
            ):
                self._kept_size -= kept.popitem(last=False)[1][1]
        return found

    def _terms(
        self, agent: str | None, environment: str | None, conversation: str, tenant: str | None, job: str
    ) -> Terms:
        agents = self.policy.agents
        name = agent or self.agent
        if not name and len(agents) > 1:
            raise PolicyError(f"Name the agent. The policy has: {', '.join(agents)}.")
        name = name or next(iter(agents), "unknown")
        listed, rubric = self.policy.for_agent(name)
        environment = self.policy.environment(environment or self.environment)
        subject = Subject(
            listed or name, environment, conversation, None if tenant is None else str(tenant), job
        )
        is_unlisted = rubric is NO_RULES and bool(agents)
        return Terms(subject, rubric, is_unlisted, self.holds, self._max_denials, self._fault)

    def _tell(self, event: GuardEvent) -> None:
        """The one place through which every decision, approval, edit and rejection passes."""
        for listener in self.listeners:
            try:
                listener(event)
            except Exception as error:
                self._fault("a listener", error)

    def _fault(self, where: str, error: BaseException) -> None:
        """A fault tends to come with every call, so only the first of each kind gets its traceback."""
        with self._lock:
            self.faults += 1
            is_new = (where, type(error)) not in self._logged and len(self._logged) < _FAULTS_REMEMBERED
            if is_new:
                self._logged.add((where, type(error)))
        log.error("A fault in the guard, in %s: %r", where, error, exc_info=error if is_new else None)

    def _warm(self) -> None:
        """Prepares every agent in the policy, since a conversation may name another than the guard's own."""
        for name, rubric in (self.policy.agents or {"unknown": NO_RULES}).items():
            warm_readers(rubric)
            terms = Terms(
                Subject(name, "production"), rubric, False, None, 1 << 30, lambda where, error: None
            )
            conversation = Conversation(terms, lambda event: None, one_run=False)
            for message in rehearsal(rubric):
                conversation.add(message)
                if message["role"] == "assistant":
                    conversation.check()
