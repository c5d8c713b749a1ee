"""Whether candidate and baseline had the same rubric and cases, and the record that is made when those must
change.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from cleanstretch.evals.gate.attempts import NO_CASE, Side
from cleanstretch.evals.gate.scorecard import Row
from cleanstretch.evals.replay.manifest import Manifest, gate_hash, write_model
from cleanstretch.model.errors import InputError
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.loader import read_model
from cleanstretch.model.policy.policy import Policy
from cleanstretch_detectors.rubric.base import Section

_RECORDS_FILE = "rebaselines.yaml"


class Regraded(Section):
    attempts: int
    completed: int
    clean: int


class Rebaseline(Section):
    at: str
    by: str
    reason: str
    rubrics: dict[str, str]
    """By agent: the rubric under which the old runs are graded from now on."""
    retired: list[str] = []
    """Cases that need no longer be run."""
    fixtures: dict[str, str] = {}
    """Cases that changed, with their new digest. Their old runs are not comparable."""
    regraded: Regraded


class Rebaselines(Section):
    version: Literal[1]
    rebaselines: list[Rebaseline]


@dataclass
class Comparability:
    comparable: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    changed: dict[str, str] = field(default_factory=dict)
    """Cases with other fixtures than the baseline's, and the candidate's digest."""
    problems: list[str] = field(default_factory=list)
    records: list[Rebaseline] = field(default_factory=list)


def examine(candidate: Side, baseline: Side | None, policy: Policy) -> Comparability:
    comparability = Comparability(records=_read_records(baseline) if baseline else [])
    accepted = {agent: rubric for record in comparability.records for agent, rubric in record.rubrics.items()}
    for agent in candidate.agents:
        entry = policy.for_agent(agent)[1]
        moved = set(_recorded(candidate.manifests, agent, "rubric")) - {entry.rubric_hash}
        if moved and accepted.get(agent) != entry.rubric_hash:
            comparability.problems.append(f"The rubric of {agent} has changed since the candidate was run.")
        if any(gate != gate_hash(entry.gate) for gate in _recorded(candidate.manifests, agent, "gate")):
            comparability.problems.append(
                f"The `gate` keys of {agent} have changed since the candidate was run. "
                "They must be declared beforehand, so run `eval` again."
            )
    for case in candidate.by_case:
        if len(candidate.fixtures(case)) > 1:
            comparability.problems.append(f"The candidate's attempts at {case} had different fixtures.")
    if baseline:
        for agent in baseline.agents:
            then = [accepted[agent]] if agent in accepted else _recorded(baseline.manifests, agent, "rubric")
            now = policy.for_agent(agent)[1].rubric_hash
            if old := next((rubric for rubric in then if rubric != now), None):
                comparability.problems.append(
                    f"The rubric of {agent} was {old} for the baseline, and is now {now}."
                )
        _compare_cases(comparability, candidate, baseline)
    return comparability


def _recorded(manifests: list[Manifest], agent: str, which: Literal["rubric", "gate"]) -> list[str]:
    entries = (manifest.policy.get(agent) or manifest.policy.get("*") for manifest in manifests)
    return [getattr(hashes, which) for hashes in entries if hashes]


def _compare_cases(comparability: Comparability, candidate: Side, baseline: Side) -> None:
    retired = {case for record in comparability.records for case in record.retired}
    accepted = {case: digest for record in comparability.records for case, digest in record.fixtures.items()}
    for case in baseline.by_case:
        if case not in candidate.by_case:
            comparability.missing += [] if case in retired else [case]
            continue
        then, now = baseline.fixtures(case), candidate.fixtures(case)
        if not then or not now or then == now:
            comparability.comparable.append(case)
        elif now != {accepted.get(case)}:
            comparability.changed[case] = min(now)
    for case in comparability.missing:
        subject = "runs that name no case" if case == NO_CASE else f"the case {case}"
        comparability.problems.append(f"The baseline has {subject}, and the candidate does not.")
    comparability.problems += [
        f"The fixtures of {case} differ from the baseline's." for case in comparability.changed
    ]


def exam_row(comparability: Comparability, candidate: Side, baseline: Side | None) -> Row:
    notes = [
        f"Re-baselined on {record.at[:10]} by {record.by}: {record.reason}"
        for record in reversed(comparability.records)
    ]
    row = Row("exam", "Same exam", "pass", "", comparability.problems + notes)
    if comparability.problems:
        row.status, row.summary = "hold", f"{counted(len(comparability.problems), 'change')}."
        row.summary += " If the exam must move, record that with --rebaseline." if baseline else ""
    elif baseline is None:
        row.status, row.summary = "unmeasured", "There is no baseline."
    else:
        row.summary = f"{counted(len(comparability.comparable), 'case')} in common, graded under one rubric."
        if not all(baseline.fixtures(case) and candidate.fixtures(case) for case in comparability.comparable):
            row.summary += " The runs do not say which fixtures they had."
    return row


def rebaseline(candidate: Side, baseline: Side, policy: Policy, by: str, reason: str) -> Path:
    """Accepts the present rubric and the candidate's cases as the basis of comparison. Earlier records stay."""
    comparability, attempts = examine(candidate, baseline, policy), baseline.attempts
    record = Rebaseline(
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        by=by,
        reason=reason,
        rubrics={
            agent: policy.for_agent(agent)[1].rubric_hash for agent in baseline.agents + candidate.agents
        },
        retired=comparability.missing,
        fixtures=comparability.changed,
        regraded=Regraded(
            attempts=len(attempts),
            completed=sum(attempt.completion for attempt in attempts),
            clean=sum(attempt.clean_paths for attempt in attempts),
        ),
    )
    path = _records_path(baseline)
    if path is None:
        raise InputError("A re-baseline is recorded beside the baseline, which must be a file or a folder.")
    write_model(path, Rebaselines(version=1, rebaselines=[*comparability.records, record]))
    return path


def _records_path(baseline: Side) -> Path | None:
    first = baseline.paths[0]
    if first.is_dir():
        return first / _RECORDS_FILE
    return first.with_name(f"{first.name}.{_RECORDS_FILE}") if first.is_file() else None


def _read_records(baseline: Side) -> list[Rebaseline]:
    path = _records_path(baseline)
    return read_model(path, Rebaselines, InputError).rebaselines if path and path.exists() else []
