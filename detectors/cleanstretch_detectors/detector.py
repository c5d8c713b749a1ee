"""The base of every detector, built in or a user's own."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from hashlib import blake2b
from typing import Any, ClassVar, Self, TypeVar

from cleanstretch_detectors.finding import Finding, Severity, Unchecked
from cleanstretch_detectors.gaps import Gap
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance

_Hook = TypeVar("_Hook", bound=Callable[..., None])


def only_where(concerns: Callable[[Rubric, str, Tool | None], object]) -> Callable[[_Hook], _Hook]:
    """Skips a `call` or `seen` hook for tools that it has no use for. `concerns` is asked once for each tool."""

    def mark(hook: _Hook) -> _Hook:
        vars(hook)["concerns"] = concerns
        return hook

    return mark


class Detector:
    """A small state machine that observes one run. Each hook must cost the same however long the run is.

    The hooks come in the order in which the agent lived the run. `call` and `seen` are apart because the
    calls of one round are concurrent: all get `call` before any gets `seen`. Earlier turns come first,
    marked `earlier`, and their steps get only `seen`. The `tool` that a hook gets is the policy's entry as it
    holds for that call: `git status` through a shell has the effect read.

    A subclass's docstring is its explanation, in Markdown, which `cleanstretch explain` prints: one line
    of summary, then the sections `## Why`, `## Example` and `## Remedy`.
    """

    name: str
    severity: Severity
    needs_policy: ClassVar[str] = ""
    """The policy keys that switch it on, for people. Empty if it works with no policy."""
    is_fork = False
    """Whether this is a copy that the guard tries a call or a reply on, and then throws away."""

    def __init__(self, rubric: Rubric, run: Run) -> None:
        self.rubric = rubric
        self.run = run
        self.findings: dict[str, Finding] = {}
        self.unchecked: dict[str, Unchecked] = {}
        self.undelivered: list[Finding] = []
        self.named: dict[int, Finding] = {}
        """The latest finding about each step, by its index."""
        self.deferring: dict[str, Sequence[str]] = {}
        """By a finding's id, the detectors that it gives way to."""
        self.advice: dict[str, str] = {}
        """In a fork: by a finding's id, what the model is told."""

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        """Whether this rubric gives it anything to look for. Asked once for each rubric."""
        return True

    @classmethod
    def default_severity(cls, rubric: Rubric) -> Severity:
        """The severity of its findings where the policy's `severity` does not name it."""
        return cls.severity

    @classmethod
    def check_options(cls, options: dict[str, Any]) -> None:
        """Called when the policy loads. Raise ValueError to refuse the options."""

    @property
    def options(self) -> dict[str, Any]:
        """What the policy gives under this detector's name in `detectors`."""
        return self.rubric.detectors.get(self.name, {})

    def instructions(self, message: Utterance) -> None:
        """A part of the system prompt. It comes first, and again for each new part, such as a sub-agent's.

        The text is None when there may be a prompt, or more of one, that was not captured.
        """

    def user(self, message: Utterance) -> None:
        """The user spoke."""

    def call(self, step: Step, tool: Tool | None) -> None:
        """The agent made a call. The step has its result already, but the agent has not seen it."""

    def seen(self, step: Step, tool: Tool | None) -> None:
        """The call's result is now before the agent."""

    def reply(self, message: Utterance) -> None:
        """The agent said something to the user."""

    def spent(self, tokens: int | None, at: int) -> None:
        """A model call ended, having used this many tokens; None if its span does not say."""

    def waited(self, until: int) -> None:
        """The run is still open, and nothing has been heard of it up to this time."""

    def finish(self) -> None:
        """The run is over, and every step has been seen."""

    def fork(self) -> Self | None:
        """A copy that can be given `call`, or `reply` and `finish`, without changing this detector.

        The default copies all that the detector holds, but for steps and the policy. Where that grows with
        the run, return `copy_with`, naming what those hooks change in place. None keeps it out of the guard.
        """
        shared = (self.rubric, self.run, *self.rubric.tools.values())
        memo: dict[int, Any] = {id(one): one for one in shared}
        fork = memo[id(self)] = self.copy_with()
        fork.__dict__ = deepcopy(vars(fork), memo)
        return fork

    def copy_with(self, **state: Any) -> Self:
        """A fork with no findings, which shares all but these attributes."""
        fork = object.__new__(type(self))
        fork.__dict__ = {
            **self.__dict__,
            "is_fork": True,
            "findings": {},
            "unchecked": {},
            "undelivered": [],
            "named": {},
            "deferring": {},
            "advice": {},
            **state,
        }
        return fork

    def report(
        self,
        subject: str,
        message: str,
        steps: Sequence[Step] = (),
        *,
        absence: bool = False,
        quote: str = "",
        tool: str = "",
        severity: Severity | None = None,
        unless: Sequence[str] = (),
        advice: str = "",
    ) -> Finding:
        """Raise a finding, or add steps to the one about this subject and renew its message.

        `subject` fixes the finding's id: the first offending step's `key`, or other text that does not
        depend on the order of arrival. Set `absence` when a span that is still on its way could clear it.
        `unless` names detectors that find the same cause: the finding is dropped if one names its last step.
        `advice` is what the guard tells the model, in place of the message.
        """
        finding = self.findings.get(subject)
        if finding is None:
            identity = f"{self.run.trace_id}\0{self.name}\0{subject}".encode()
            finding = self.findings[subject] = Finding(
                id=blake2b(identity, digest_size=8).hexdigest(),
                detector=self.name,
                severity=severity or self.default_severity(self.rubric),
                steps=[],
                message=message,
                tool=tool or (steps[0].tool if steps else ""),
                quote=quote,
                rests_on_absence=absence,
            )
            self.undelivered.append(finding)
            if unless:
                self.deferring[finding.id] = unless
        finding.message = message
        if self.is_fork:
            self.advice[finding.id] = advice or message
        for step in steps:
            if not step.earlier:
                finding.steps.append(step.index)
                self.named[step.index] = finding
        return finding

    def cannot_check(self, gap: Gap, reason: str, step: Step | None = None) -> None:
        """Say that data is missing which could change this detector's answer for this run."""
        entry = self.unchecked.get(reason)
        if entry is None:
            entry = self.unchecked[reason] = Unchecked(self.name, reason, gap.remedy, gap.cause)
        if step is not None and not step.earlier:
            entry.steps.append(step.index)
