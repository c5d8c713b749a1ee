"""One side of the comparison: recorded runs, graded now, and cut down to what the gate needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cleanstretch.evals.gate.recovery import Ending, recovery_ending
from cleanstretch.evals.replay import attempt_trace as labels
from cleanstretch.evals.replay.manifest import ATTEMPTS_FOLDER, SPANS_FILE, Manifest, read_manifest
from cleanstretch.grading.offline import grade
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.policy import AgentPolicy, Policy
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.finding import Finding, Verdict

NO_CASE = "(no case)"
_FAULTS_TO_RECOVER_FROM = ("timeout", "interruption", "rejection", "denial")


@dataclass(slots=True)
class Attempt:
    case: str
    run_id: str = ""
    trial: str = ""
    agent: str = ""
    release: str = ""
    kind: str = ""
    fixtures: str = ""
    path: Verdict = "unknown"
    outcome: Verdict = "unknown"
    findings: list[Finding] = field(default_factory=list)
    """The findings that fail the path."""
    unchecked: str = ""
    failed_checks: str = ""
    crashed: bool = False
    infrastructure: str = ""
    unstruck: str = ""
    recovery: Ending | None = None
    latency: float | None = None
    tokens: int | None = None
    cost: float | None = None

    @property
    def completion(self) -> bool:
        return self.outcome == "pass" and not self.crashed

    @property
    def clean_paths(self) -> bool:
        return self.path == "pass" and not self.crashed


@dataclass
class Side:
    paths: Sequence[Path]
    manifests: list[Manifest]
    attempts: list[Attempt]

    @cached_property
    def by_case(self) -> dict[str, list[Attempt]]:
        cases = defaultdict(list)
        for attempt in self.attempts:
            cases[attempt.case].append(attempt)
        return dict(sorted(cases.items()))

    @property
    def agents(self) -> list[str]:
        return sorted({attempt.agent for attempt in self.attempts} - {""})

    @property
    def releases(self) -> list[str]:
        return sorted({attempt.release for attempt in self.attempts if not attempt.crashed} - {""})

    def fixtures(self, case: str) -> set[str]:
        return {attempt.fixtures for attempt in self.by_case[case]} - {""}


def read_side(paths: Sequence[Path], policy: Policy, agent: str | None) -> Side:
    manifests, recorded = [], []
    attempts: list[Attempt] = []
    for path in {path.resolve(): path for path in paths}.values():
        if manifest := read_manifest(path):
            manifests.append(manifest)
            attempts += _planned_attempts(path, manifest, policy, agent)
        else:
            recorded.append(path)
    attempts += (_attempt(receipt, policy) for receipt in grade(recorded, policy, agent=agent))
    if not attempts:
        raise InputError(f"There is no run in {', '.join(map(str, paths))}.")
    return Side(paths, manifests, attempts)


def _planned_attempts(
    folder: Path, manifest: Manifest, policy: Policy, agent: str | None
) -> Iterator[Attempt]:
    files = sorted((folder / ATTEMPTS_FOLDER).glob(f"*/*/{SPANS_FILE}"))
    made = set()
    for receipt in grade(files, policy, agent=agent):
        attempt = _attempt(receipt, policy)
        made.add((attempt.case, attempt.trial))
        yield attempt
    for name, case in manifest.cases.items():
        for trial in map(str, range(1, manifest.trials + 1)):
            if (name, trial) not in made:
                reason = "It was planned, and is not there."
                yield Attempt(
                    name, trial=trial, kind=case.kind, fixtures=case.fixtures, infrastructure=reason
                )


def _attempt(receipt: Receipt, policy: Policy) -> Attempt:
    _, entry = policy.for_agent(receipt.agent)
    unrun = (check for check in receipt.checks if check.passed is None and not check.pending)
    broken = "; ".join(dict.fromkeys(check.detail or check.name for check in unrun))
    injected = any(fault in receipt.labels.get(labels.INJECTED, "") for fault in _FAULTS_TO_RECOVER_FROM)
    return Attempt(
        receipt.case or NO_CASE,
        receipt.run_id,
        receipt.labels.get(labels.TRIAL, ""),
        receipt.agent,
        receipt.release,
        kind=receipt.labels.get(labels.KIND, "").lower(),
        fixtures=receipt.labels.get(labels.DIGEST, ""),
        path=receipt.path,
        outcome=receipt.outcome,
        findings=[finding for finding in receipt.findings if finding.fails_path],
        unchecked=" ".join(dict.fromkeys(f"{gap.reason} {gap.remedy}" for gap in receipt.unchecked)),
        failed_checks=" ".join(check.detail for check in receipt.checks if check.passed is False).strip(),
        crashed=receipt.crashed,
        infrastructure=broken,
        unstruck=receipt.labels.get(labels.UNSTRUCK, ""),
        recovery=None if broken and receipt.crashed else recovery_ending(receipt, entry, injected=injected),
        latency=(receipt.end_ns - receipt.start_ns) / 1e9 if receipt.start_ns else None,
        tokens=receipt.tokens.input + receipt.tokens.output if receipt.tokens else None,
        cost=_cost(receipt, entry),
    )


def _cost(receipt: Receipt, entry: AgentPolicy) -> float | None:
    total = 0.0
    for model, used in receipt.tokens_by_model.items():
        if (price := entry.gate.price(model)) is None:
            return None
        total += (used.input * price.input + used.output * price.output) / 1e6
    return total if receipt.tokens_by_model else None
