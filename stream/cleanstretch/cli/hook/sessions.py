"""Answers the hooks of all of a user's sessions, each under its own options."""

import json
import logging
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock, Timer

from cleanstretch.cli.hook.client import failure_code
from cleanstretch.cli.hook.events import Answer, HookEvent, as_put, call_answer, read_event
from cleanstretch.cli.hook.judges import FolderHolds, Judge, LocalJudge, ServerJudge
from cleanstretch.cli.hook.recording import TIMEOUT_SECONDS, record
from cleanstretch.cli.hook.session import Session
from cleanstretch.cli.hook.telemetry import may_report_too, unreported
from cleanstretch.cli.options.connection import Server
from cleanstretch.guard import Decision, Guard
from cleanstretch.ingest.inputs.sessions.turn import Turn
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError, InputError
from cleanstretch.model.policy.loader import parse_policy, read_text
from cleanstretch.model.policy.policy import NO_POLICY

log = logging.getLogger("cleanstretch.hook")

_RECORDING_EVENTS = ("UserPromptSubmit", "Stop", "SubagentStop")


@dataclass
class _Kept:
    options: dict[str, str]
    wait_seconds: float
    lock: Lock = field(default_factory=Lock)
    session: Session | None = None
    policy_text: str | None = None

    @property
    def environment(self) -> str:
        return self.options["environment"] or "production"


class Sessions:
    def __init__(self, wait_seconds: float = 0) -> None:
        """`wait_seconds` is how long a finished turn may wait for the agent's own telemetry."""
        self._wait_seconds = wait_seconds
        self._kept: OrderedDict[tuple[str, ...], _Kept] = OrderedDict()
        self._lock = Lock()

    def answer(self, options: dict[str, str], body: bytes) -> tuple[int, str]:
        """The exit code and the output. Whatever goes wrong, a call is put to the user and never let through."""
        try:
            event = read_event(options["agent"], body)
        except InputError as error:
            return failure_code(body), f"error: {error}"
        try:
            kept = self._find(options, event)
            with kept.lock:
                answer = _answer(kept, event)
        except Exception as error:
            if not isinstance(error, CleanstretchError):
                log.exception("A hook failed")
            answer = {"systemMessage": f"cleanstretch: {error}"}
            if event.hook_event_name == "PreToolUse":
                asked = Decision(decision="ask", reason=f"cleanstretch could not judge this call: {error}")
                answer = call_answer(as_put(options["agent"], event, asked))
        return 0, json.dumps(answer)

    def close(self) -> None:
        for kept in list(self._kept.values()):
            _close(kept)

    def _find(self, options: dict[str, str], event: HookEvent) -> _Kept:
        key = (event.session_id, *options.values())
        with self._lock:
            kept = self._kept.setdefault(key, _Kept(options, self._wait_seconds))
            self._kept.move_to_end(key)
            oldest = self._kept.popitem(last=False)[1] if len(self._kept) > limits.HOOK_SESSIONS else None
        if oldest:
            _close(oldest)
        return kept


def _answer(kept: _Kept, event: HookEvent) -> Answer:
    """The policy is read each time, so an edit holds from the next call."""
    session = kept.session = kept.session or Session(kept.options["agent"], event)
    text = read_text(kept.options["policy"]) if kept.options["policy"] else ""
    if text != kept.policy_text:
        session.judge_by(_judges(kept, text))
        kept.policy_text = text
    answer = session.answer(event)
    if event.hook_event_name in _RECORDING_EVENTS:
        waits = kept.wait_seconds and session.unrecorded and may_report_too(kept.options)
        if waits:
            timer = Timer(kept.wait_seconds, _record_waiting, (kept, session, time.time_ns()))
            timer.daemon = True  # `close` records what still waits.
            timer.start()
            return answer
        try:
            _record(kept, session, session.unrecorded)
        except CleanstretchError as error:
            answer["systemMessage"] = f"cleanstretch has not recorded this turn yet: {error}"
    return answer


def _judges(kept: _Kept, policy_text: str) -> list[Judge]:
    options, judges = kept.options, list[Judge]()
    if options["policy"] or not options["url"]:
        guard = _guard(policy_text, options["policy"], "" if options["url"] else options["data"])
        judges.append(LocalJudge(guard.conversation(agent=options["agent"], environment=kept.environment)))
    if options["url"]:
        server = Server(options["url"], options["token"], TIMEOUT_SECONDS)
        judges.append(ServerJudge(server, options["agent"], kept.environment))
    return judges


@lru_cache(maxsize=8)
def _guard(policy_text: str, path: str, data: str) -> Guard:
    policy = parse_policy(policy_text, path) if path else NO_POLICY
    return Guard(policy, url="", holds=FolderHolds(Path(data)) if data else None, spans=False)


def _record(kept: _Kept, session: Session, turns: list[Turn]) -> None:
    """What could not be recorded waits for the next turn's end."""
    options, turns = kept.options, turns[-limits.HOOK_TURNS :]
    del session.unrecorded[: -limits.HOOK_TURNS]
    if not options["no-record"]:
        record(unreported(turns, options) if may_report_too(options) else turns, options, kept.environment)
    session.unrecorded[:] = [turn for turn in session.unrecorded if turn not in turns]


def _record_waiting(kept: _Kept, session: Session, ended_by: int) -> None:
    with kept.lock:
        turns = session.unrecorded
        going = session.unfinished_key(ended_by)
        try:
            _record(kept, session, [turn for turn in turns if turn.end <= ended_by and turn.key != going])
        except CleanstretchError as error:
            log.warning("A turn is not recorded yet: %s", error)


def _close(kept: _Kept) -> None:
    with kept.lock, suppress(CleanstretchError):
        if kept.session:
            kept.session.close()
            _record(kept, kept.session, kept.session.unrecorded)
