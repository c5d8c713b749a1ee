"""Tries calls and replies on forks of a run's detectors, so that asking changes nothing."""

from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from msgspec.structs import replace

from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.finding import Finding, Unchecked
from cleanstretch_detectors.gaps import NO_CONTENT
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Step, Utterance


class Foreseen(NamedTuple):
    """What the forks said of one call or reply, before the policy's severities."""

    findings: list[tuple[Detector, Finding]]
    gaps: list[tuple[Detector, Unchecked]]
    errors: list[tuple[Detector, Exception]]


class _ResultNeeded(Exception):
    pass


class _NoResultYet:
    """The result that a user's detector finds in a proposed call. One that looks into it has no answer yet."""

    def _needed(self, *_: Any) -> NoReturn:
        raise _ResultNeeded

    __getitem__ = __iter__ = __len__ = __contains__ = __bool__ = __str__ = __float__ = __int__ = _needed
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __eq__ = __ne__ = _needed

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("__") else _ResultNeeded


def as_proposed(step: Step) -> Step:
    """A resolved call as it stood before it ran."""
    return replace(
        step,
        result=None,
        has_result=False,
        result_truncated=False,
        result_digest="",
        failed=False,
        error="",
        status="ok",
        stopped=False,
        bounced=False,
    )


class Trial:
    """The calls of one response, tried in order. Each is taken to succeed, with a result that is not known."""

    def __init__(self, rubric: Rubric, detectors: list[Detector]) -> None:
        self._plugins = rubric.detectors
        self._detectors = detectors
        self._forks: dict[int, Detector | None] = {}
        self._kept: list[tuple[Step, Tool | None, list[int]]] = []
        self._is_spoiled = False

    def call(self, step: Step, tool: Tool | None, places: list[int]) -> Foreseen:
        if self._is_spoiled:
            self._forks, self._is_spoiled = {}, False
            for kept in self._kept:
                self._call(*kept)
        self._kept.append((step, tool, places))
        return self._call(step, tool, places)

    def take_back(self) -> None:
        """The latest call will not run, so those after it are tried without it."""
        self._kept.pop()
        self._is_spoiled = True

    def reply(self, message: Utterance, places: list[int], *, is_last: bool) -> Foreseen:
        foreseen = Foreseen([], [], [])
        for place in places:
            try:
                if fork := self._detectors[place].fork():
                    fork.reply(message)
                    if is_last:
                        fork.finish()
                    _collect(fork, foreseen)
            except Exception as error:
                foreseen.errors.append((self._detectors[place], error))
        return foreseen

    def _call(self, step: Step, tool: Tool | None, places: list[int]) -> Foreseen:
        foreseen, forks, plugins = Foreseen([], [], []), self._forks, self._plugins
        for place in places:
            try:
                if place not in forks:
                    forks[place] = self._detectors[place].fork()
                if (fork := forks[place]) is None:
                    continue
                if plugins and fork.name in plugins:
                    _call_plugin(fork, step, tool)
                else:
                    fork.call(step, tool)
                if fork.findings or fork.unchecked:
                    _collect(fork, foreseen)
            except Exception as error:
                foreseen.errors.append((self._detectors[place], error))
        return foreseen


def _call_plugin(fork: Detector, step: Step, tool: Tool | None) -> None:
    with suppress(_ResultNeeded):
        fork.call(replace(step, result=_NoResultYet()), tool)
    if step.has_arguments:  # What it lacks is the result.
        fork.unchecked = {why: gap for why, gap in fork.unchecked.items() if gap.cause != NO_CONTENT.cause}


def _collect(fork: Detector, foreseen: Foreseen) -> None:
    foreseen.findings.extend((fork, finding) for finding in fork.findings.values())
    foreseen.gaps.extend((fork, gap) for gap in fork.unchecked.values())
    fork.findings, fork.unchecked = {}, {}
