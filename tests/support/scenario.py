"""Drives a Grader through a run that is written as a list of moments.

graded = grade(
    "tools: {get_order: {effect: read}}",
    user("Where is A100?"),
    call("get_order", {"order_id": "A100"}, {"status": "open"}),
    together(call("a"), call("b")),
    reply("It is open."),
)
assert graded.failures == []
"""

import copy
from dataclasses import dataclass

import yaml

from cleanstretch.model.policy.policy import AgentPolicy
from cleanstretch_detectors.finding import path_verdict
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.runtime.grader import Grader

SECOND = 1_000_000_000
START = 1_800_000_000 * SECOND  # 2027-01-15
ABSENT = object()
"""As arguments or a result: it was not captured."""


def rubric_of(policy):
    """From an agent's entry, as YAML text or as a mapping."""
    if isinstance(policy, Rubric):
        return policy
    return AgentPolicy.model_validate((yaml.safe_load(policy) if isinstance(policy, str) else policy) or {})


def call(tool, arguments=None, result="done", **fields):
    """A call in a round of its own. `fields` are those of Step, such as `failed` or `earlier`."""
    return Step(
        tool,
        None if arguments is ABSENT else {} if arguments is None else arguments,
        None if result is ABSENT else result,
        has_arguments=arguments is not ABSENT,
        has_result=result is not ABSENT,
        **fields,
    )


def together(*calls):
    """Calls that one model response asked for."""
    return ("round", calls)


def instructions(text):
    """The system prompt."""
    return ("instructions", Utterance(text))


def user(text, **fields):
    return ("user", Utterance(text, **fields))


def reply(text, **fields):
    return ("reply", Utterance(text, **fields))


def spent(tokens):
    """A model call."""
    return ("spent", tokens)


def wait(seconds):
    """Every other moment takes one second."""
    return ("wait", seconds)


@dataclass
class Graded:
    findings: list
    unchecked: list
    steps: list
    live: list
    """(how many calls had been made, detector) for each finding raised before the run finished."""

    @property
    def path(self):
        return path_verdict(self.findings, self.unchecked)

    @property
    def failures(self):
        """The detectors with a line or a fault, sorted."""
        return sorted({finding.detector for finding in self.findings if finding.severity != "note"})

    def of(self, detector):
        return [finding for finding in self.findings if finding.detector == detector]

    def gaps(self, detector):
        return [gap for gap in self.unchecked if gap.detector == detector]

    def verdict(self, detector):
        """One detector's answer: found, unknown or clean."""
        return "found" if self.of(detector) else "unknown" if self.gaps(detector) else "clean"


def grade(policy, *moments, **run_fields):
    """`run_fields` are those of Run, such as `environment`, `tenant` or `checks`."""
    run = Run(**{"trace_id": "trace", "start": START, "complete": True, **run_fields})
    grader = Grader(rubric_of(policy), run)
    now, live = run.start, []
    for number, moment in enumerate(moments):
        kind, value = together(moment) if isinstance(moment, Step) else moment
        began, now = now, now + int((value if kind == "wait" else 1) * SECOND)
        if kind == "round":
            steps = [copy.copy(step) for step in value]
            for step in steps:
                step.round, step.start, step.end = number, step.start or began, step.end or now
                if not step.earlier:
                    grader.call(step)
            for step in steps:
                grader.seen(step)
        elif kind == "spent":
            grader.spent(value, now)
        elif kind != "wait":
            getattr(grader, kind)(Utterance(value.text, value.at or began, value.earlier))
        live += [(len(grader.steps), finding.detector) for finding in grader.new_findings()]
    run.end = run.end or now
    return Graded(*grader.finish(), grader.steps, live)
