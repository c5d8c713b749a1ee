"""How far a judge agrees with reviewers' labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from cleanstretch.evals.gate.statistics import PassCount, interval
from cleanstretch.evals.judge.prompt import QUESTIONS
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables import judgments, labels
from cleanstretch.ledger.tables.judgments import JudgedStep, Judgment
from cleanstretch.ledger.tables.labels import RunLabel, StepLabel

WHOLE_RUN = "whole_run"
"""A reviewer's good or bad, against whether the judge answered no to anything."""
ENOUGH_RUNS = 20
ENOUGH_OF_EACH = 10
"""How many good labels, and how many bad, calibration needs, so that a judge that always says yes is found out."""
ENOUGH_KAPPA = 0.6


class Rate(Struct):
    count: int
    of: int
    interval: tuple[float, float] | None
    """Wilson's, at 95%."""


class Agreement(Struct):
    question: str
    answers: dict[str, int]
    """How often the judge said yes, no and unknown, or was unusable, labelled or not."""
    labelled_runs: int
    disputed: int
    """Reviewers were evenly split, so these are left out."""
    agreed: Rate
    """An answer that is unknown or unusable agrees with nothing."""
    kappa: float | None
    caught: Rate
    """Of what reviewers marked bad, the share to which the judge said no."""
    false_alarms: Rate
    """Of what reviewers marked good, the share to which the judge said no."""
    standing: Literal["too_few_labels", "disagrees", "calibrated"]


class Calibration(Struct):
    model: str
    prompt_version: str
    runs: int
    unusable: int
    calibrated: bool
    """Whether the judge is calibrated on each of the five questions."""
    questions: list[Agreement]


class _Counts:
    def __init__(self) -> None:
        self.answers = dict.fromkeys(("yes", "no", "unknown", "unusable"), 0)
        self.pairs: Counter[tuple[bool, str]] = Counter()
        """By whether reviewers found it good, and the judge's answer."""
        self.runs: set[str] = set()
        self.disputed = 0

    def add(self, run_id: str, answer: str, votes: list[bool]) -> None:
        self.answers[answer] += 1
        if lead := votes.count(True) - votes.count(False):
            self.pairs[lead > 0, answer] += 1
            self.runs.add(run_id)
        elif votes:
            self.disputed += 1


def calibrations(store: Store) -> list[Calibration]:
    """One for each model and prompt version. It reads every judgment, and no receipt."""
    counts: dict[tuple[str, str], dict[str, _Counts]] = defaultdict(lambda: defaultdict(_Counts))
    for of_run in judgments.by_run(store):
        given = labels.of_run(store, of_run[0].trace_id, of_run[0].run_id)
        for judgment in of_run:
            for question, answer, votes in _comparisons(judgment, given):
                counts[judgment.judge][question].add(judgment.run_id, answer, votes)
    found = []
    for (model, version), by_question in sorted(counts.items()):
        rows = [_agreement(question, by_question[question]) for question in (*QUESTIONS, WHOLE_RUN)]
        calibrated = all(row.standing == "calibrated" for row in rows if row.question in QUESTIONS)
        runs = by_question[WHOLE_RUN].answers
        found.append(Calibration(model, version, sum(runs.values()), runs["unusable"], calibrated, rows))
    return found


def _comparisons(judgment: Judgment, given: list[RunLabel]) -> Iterator[tuple[str, str, list[bool]]]:
    said = set()
    for step in judgment.steps:
        marks = [mark for label in given for mark in label.steps if _is_of(mark, label, step, judgment)]
        for question in QUESTIONS:
            answer: str = step.answers.get(question, "unusable")
            said.add(answer)
            yield question, answer, [vote for mark in marks if (vote := getattr(mark, question)) is not None]
    worst = next(answer for answer in ("unusable", "no", "unknown", "yes") if answer in said)
    yield WHOLE_RUN, worst, [label.label == "good" for label in given if label.label]


def _is_of(mark: StepLabel, label: RunLabel, step: JudgedStep, judgment: Judgment) -> bool:
    """Between revisions, a late span can renumber steps."""
    if label.revision == judgment.revision:
        return mark.step == step.step
    return bool(mark.call) and mark.call == step.call


def _agreement(question: str, counts: _Counts) -> Agreement:
    pairs = counts.pairs
    total = pairs.total()
    good = sum(count for (is_good, _), count in pairs.items() if is_good)
    bad, agreed = total - good, pairs[True, "yes"] + pairs[False, "no"]
    yes, no = (pairs[True, answer] + pairs[False, answer] for answer in ("yes", "no"))
    by_chance = good * yes + bad * no
    kappa = (agreed * total - by_chance) / (total**2 - by_chance) if by_chance < total**2 else None
    enough = len(counts.runs) >= ENOUGH_RUNS and min(good, bad) >= ENOUGH_OF_EACH
    return Agreement(
        question,
        counts.answers,
        len(counts.runs),
        counts.disputed,
        _rate(agreed, total),
        kappa,
        _rate(pairs[False, "no"], bad),
        _rate(pairs[True, "no"], good),
        "too_few_labels" if not enough else "calibrated" if (kappa or 0) >= ENOUGH_KAPPA else "disagrees",
    )


def _rate(count: int, of: int) -> Rate:
    return Rate(count, of, interval(PassCount(count, of)) if of else None)
