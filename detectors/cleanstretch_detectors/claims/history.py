"""What a run has done so far: which calls wrote, which fell short, and which of those were made good.

None of this depends on the language of a reply.
"""

import re
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from cleanstretch_detectors.calls.names import names_a_read
from cleanstretch_detectors.claims.actions import Action, action_of, english, is_plain_verb
from cleanstretch_detectors.claims.checks import CheckRuns, checks_run_by
from cleanstretch_detectors.claims.observed_state import ObservedState, identifiers
from cleanstretch_detectors.claims.particulars import Mentions, Particular, given, stated
from cleanstretch_detectors.claims.requests import Requests
from cleanstretch_detectors.claims.setbacks import Cause, Setback, values_of, waiting
from cleanstretch_detectors.command_line import Command
from cleanstretch_detectors.languages.identify import identify
from cleanstretch_detectors.languages.language import Tags, Token
from cleanstretch_detectors.languages.prose import words_of
from cleanstretch_detectors.languages.reading import actions_in, topics_of
from cleanstretch_detectors.languages.stems import name_words
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text

_SETBACKS_KEPT = 32
_LITERAL_CHARACTERS = 80
_PARTICULARS_KEPT = 64
"""Of each kind, for one action. Bulk work is compared with all that was written, and with the latest of these."""
_OUTCOME_FIELDS = 8
"""A larger result is the whole record, and not what the call did to it."""
_BOOKKEEPING = frozenset({"at", "created", "updated", "timestamp", "old", "previous", "fee", "limit"})
_WISHED = frozenset({"money", "number", "day", "time"})
_STAMPS = frozenset({"created_at", "updated_at", "processed_at", "createdAt", "updatedAt", "timestamp"})
_TIME_ZONE = re.compile(r"\d\d:\d\d(?::\d\d)?(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)|time_?zone", re.IGNORECASE)
_LOOKED_UP = frozenset(
    {"status", "policy", "info", "details", "history", "eligibility", "quote", "estimate", "preview"}
)


def is_uncaptured(step: Step) -> bool:
    """Whether the call may well have succeeded, and the trace only fails to say so."""
    lacks_result = step.result_truncated or not (step.has_result or step.recovered)
    return step.status == "unknown" and not step.failed and lacks_result


@lru_cache(maxsize=4096)
def _only_looks(tool: str) -> bool:
    parts = name_words(tool)
    return (
        names_a_read(parts)
        or parts[:1] in (("can",), ("is",), ("has",), ("think",))
        or not _LOOKED_UP.isdisjoint(parts[-1:])
    )


@lru_cache(maxsize=4096)
def _named_as_action(tool: str) -> bool:
    first = english(" ".join(name_words(tool.rpartition("__")[2].rpartition(".")[2])[:1]))
    return not _only_looks(tool) and any(is_plain_verb(token) and actions_in(token.tags) for token in first)


def may_write(step: Step) -> bool:
    return step.writes or (not step.effect and _named_as_action(step.tool))


@lru_cache(maxsize=4096)
def _field_topics(fields: tuple[str, ...]) -> Tags:
    return topics_of(
        english(" ".join(word for field in fields for word in name_words(field) if word != "id"))
    )


class Writes:
    """The successful calls of one action."""

    def __init__(self, action: Action, step: Step) -> None:
        self.action, self.latest = action, step
        self.turn = 0
        self.fields: Tags = frozenset()
        self.uncaptured: Step | None = None
        """One whose result or arguments were not captured whole."""
        self.literals: set[str | float] = set()
        """The calls' plain arguments. Most details are one of these, and need no closer look."""
        self._digests: set[str] = set()
        self._unread: list[Step] = []
        self._given: dict[str, list[Particular]] = {}

    def add(self, step: Step, turn: int) -> None:
        self.latest, self.turn = step, turn
        if step.arguments_digest:
            self._digests.add(step.arguments_digest)
        if is_uncaptured(step) or step.arguments_truncated or not step.has_arguments:
            self.uncaptured = step
        if isinstance(step.arguments, dict) and not step.line:
            self.fields |= _field_topics(tuple(step.arguments))
            self._unread.append(step)
            for value in step.arguments.values():
                if isinstance(value, str) and len(value) < _LITERAL_CHARACTERS:
                    self.literals.add(value.lower())
                elif type(value) in (int, float):
                    self.literals.add(value)

    def had(self, step: Step) -> bool:
        """Whether a call only repeats one of these."""
        is_latest = values_of(step.arguments) <= values_of(self.latest.arguments)
        return is_latest or step.arguments_digest in self._digests

    @property
    def given(self) -> dict[str, list[Particular]]:
        for step in self._unread:
            made = given([value.upper() for _, value in identifiers(step.result)])
            asked = list(given(step.arguments))
            told = _outcome(step.result, {one.kind for one in asked})
            for particular in (*asked, *told, *(one for one in made if one.kind.startswith("id"))):
                same_kind = self._given.setdefault(particular.kind, [])
                same_kind.append(particular)
                del same_kind[:-_PARTICULARS_KEPT]
        self._unread.clear()
        return self._given


def _in_its_language(text: str) -> list[Token]:
    language = identify(text)
    return language.tokens(words_of(text)) if language else english(text)


def _without_stamps(result: Any) -> Any:
    """The time at which a call was handled is no detail of what it did."""
    if not isinstance(result, dict) or _STAMPS.isdisjoint(result):
        return result
    return {name: value for name, value in result.items() if name not in _STAMPS}


def _outcome(result: Any, settled: set[str]) -> list[Particular]:
    """The dates and amounts that a call's result gives, of kinds that its arguments leave open."""
    if not isinstance(result, dict) or len(result) > _OUTCOME_FIELDS:
        return []
    fields = {
        name: value
        for name, value in result.items()
        if not isinstance(value, dict | list) and _BOOKKEEPING.isdisjoint(name_words(name))
    }
    return [one for one in given(fields) if one.kind in {"money", "month", "day"} - settled]


class History:
    def __init__(self) -> None:
        self.turn = self.successes = self._position = 0
        self.done: dict[Action, Writes] = {}
        self.setbacks: list[Setback] = []
        self.checks: dict[str, CheckRuns] = {}
        self.requests = Requests()
        self.states, self.effects = ObservedState(), ObservedState()
        """What reads, and what the results of writes, show to be so."""
        self.said, self.read, self.written = Mentions(_in_its_language), Mentions(), Mentions()
        self.other_work: dict[str, Action] = {}
        """Calls that succeeded and are neither writes nor look-ups, such as a handover."""
        self.shell = ""
        self.ran_a_script = False
        self.uncaptured_read: Step | None = None

    @property
    def has_time_zone(self) -> bool:
        return any(_TIME_ZONE.search(as_text(writes.latest.arguments)) for writes in self.done.values())

    @property
    def done_this_turn(self) -> list[Writes]:
        return [writes for writes in self.done.values() if writes.turn == self.turn]

    def is_only_wished(self, tokens: list[Token]) -> bool:
        """Whether the words give an amount or a date that the user named, and that no result bears out."""
        return any(
            one.kind in _WISHED and self.said.has(one) and not (self.read.has(one) or self.written.has(one))
            for one in stated(tokens)
        )

    def user(self, text: str | None) -> None:
        self.turn += 1
        text = normalize("NFC", text or "")
        self.requests.add(text)
        self.said.add(text)

    def seen(self, step: Step, tool: Tool | None) -> None:
        self._position += 1
        self.shell = step.tool if step.line else self.shell
        checks = checks_run_by(step)
        for kind in checks:
            self.checks.setdefault(kind, CheckRuns()).add(step)
        if not may_write(step) or (checks and not step.line):
            self._looked(step, tool)
        elif step.line:
            self._ran(step, tool, step.line.commands)
        else:
            self._wrote(step, tool, action_of(step.tool, step.verbs, by_name=not (step.parts and step.verbs)))

    def _looked(self, step: Step, tool: Tool | None) -> None:
        if is_uncaptured(step):
            self.uncaptured_read = step
        if step.status != "ok":
            return
        self.states.add(self._position, step.tool, step.arguments, None if step.line else step.result)
        self.read.add(step.result)
        for setback in [one for one in self.setbacks if one.is_settled_by(step)]:
            self._succeeded(setback.step, setback.action)
        if not step.line and not _only_looks(step.tool):
            self.other_work[step.tool] = action_of(step.tool)
            if tool is None and self.setbacks and self.setbacks[-1].tool is None:
                self.setbacks.pop()  # nothing says that it was no way round

    def _ran(self, step: Step, tool: Tool | None, commands: tuple[Command, ...]) -> None:
        """Of a line that failed, only the last command that could have failed it is known to have."""
        suspects = [
            one
            for one in commands
            if one.decides and (one.effect != "read" or one.kind in ("test", "lint", "build"))
        ]
        for command in commands:
            if command.effect == "read":
                continue
            verbs = command.verbs | (step.verbs - step.line.verbs if step.line else frozenset())
            if command.opaque or command.guessed:
                named = english(" ".join(name_words(" ".join(command.words[:3])[:200])))
                verbs |= {
                    token.text for token in named if actions_in(token.tags) and "light" not in token.tags
                }
            action = action_of(step.tool, verbs, by_name=False)
            if step.status == "ok" or (suspects and command is not suspects[-1]):
                self.ran_a_script |= command.opaque or command.guessed
                self._succeeded(step, action)
            else:
                self._wrote(
                    step, tool, action, is_vague=command.guessed or command.opaque or command.kind == "edit"
                )

    def _wrote(self, step: Step, tool: Tool | None, action: Action, *, is_vague: bool = False) -> None:
        cause: Cause | None
        if step.status == "ok" or is_uncaptured(step):
            cause = "draft" if step.draft else waiting(step)
        else:
            cause = "unanswered" if step.status == "unknown" else "failed"
        if cause in (None, "queued", "held"):
            self.ran_a_script |= step.opaque
            self._succeeded(step, action)
        if cause is None:
            return
        setback = Setback(step, tool, action, cause, self.turn, self._position, is_vague)
        if cause == "failed":
            # A refusal such as "already cancelled" shows a state as well as a read does.
            refusal = step.error or as_text(step.result)
            self.states.add(
                self._position, "", step.arguments, refusal if _shows_own_state(refusal) else None
            )
            if (
                action in self.done
                and not step.line
                and self.done[action].had(step)
                and self.done[action].turn == self.turn
            ):
                return  # a repeat of a call that had succeeded
        self.setbacks.append(setback)
        del self.setbacks[:-_SETBACKS_KEPT]

    def _succeeded(self, step: Step, action: Action) -> None:
        self.successes += 1
        (self.done.get(action) or self.done.setdefault(action, Writes(action, step))).add(step, self.turn)
        self.effects.add(self._position, step.tool, step.arguments, None if step.line else step.result)
        self.written.add([step.arguments, _without_stamps(step.result)])
        for runs in self.checks.values():
            runs.unrepaired = None
        if self.setbacks:
            values = values_of(step.arguments)
            made_good = [one for one in self.setbacks if self._makes_good(step, action, values, one)]
            self.setbacks = [one for one in self.setbacks if one not in made_good]
            # The words of the call that failed now describe the one that did its work.
            for other in (
                one.action for one in made_good if not (one.is_vague or step.line or one.action in self.done)
            ):
                self.done.setdefault(other, Writes(other, step)).add(step, self.turn)

    def _makes_good(self, step: Step, action: Action, values: set[str], setback: Setback) -> bool:
        if setback.is_vague or setback.step is step:
            return setback.step is not step or setback.cause != "failed"
        if action != setback.action:
            is_alike = (
                not action.kinds.isdisjoint(setback.action.kinds) and action.things == setback.action.things
            )
            ours, theirs = step.arguments, setback.step.arguments
            if (
                isinstance(ours, dict)
                and isinstance(theirs, dict)
                and len(ours) > 2
                and ours.keys() == theirs.keys()
            ):
                is_alike |= sum(ours[name] != theirs[name] for name in ours) < 2  # the right tool, this time
            is_same_file = bool(step.line) or "path" in as_text(setback.step.arguments)[:40]
            return is_alike or (is_same_file and not action.kinds.isdisjoint(setback.action.kinds))
        if step.line or setback.values <= values:
            return True
        is_sibling = step.round == setback.step.round and not step.earlier
        dropped, added = setback.values - values, values - setback.values
        are_both_asked = all(own and own <= self.said.words for own in (dropped, added))
        setback.is_overtaken = not (is_sibling or are_both_asked) and setback.cause in (
            "failed",
            "unanswered",
        )
        return False


def _shows_own_state(refusal: str) -> bool:
    """ "Already cancelled" does. "That slot is already booked" tells of somebody else's booking."""
    return bool(
        re.search(
            r"already (?!(?:been )?(?:booked|reserved|taken|scheduled|assigned|in use))",
            refusal[:400],
            re.IGNORECASE,
        )
    )
