"""Puts the rows together. Any one of them can hold the release, and none makes up for another."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cleanstretch.evals.gate import rows
from cleanstretch.evals.gate.attempts import NO_CASE, Attempt, Side
from cleanstretch.evals.gate.comparability import Comparability, exam_row, examine
from cleanstretch.evals.gate.rates import Measure, rate_row, tally
from cleanstretch.evals.gate.scorecard import CaseScore, Rate, ReleaseSummary, Row, Scorecard
from cleanstretch.evals.gate.statistics import interval, pass_power
from cleanstretch.evals.replay.manifest import POLICY_FILE, read_manifest
from cleanstretch.model.errors import InputError
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.model.policy.policy import NO_POLICY, NO_RULES, Policy
from cleanstretch.model.policy.release_gate import Gate

_HIGHEST_K = 8


def policy_for(given: Path | None, candidate: Sequence[Path]) -> Policy:
    """With none given, the one that `eval` kept with the candidate's runs."""
    kept = (path / POLICY_FILE for path in candidate if (manifest := read_manifest(path)) and manifest.policy)
    file = given or next(kept, None)
    return load_policy(file) if file else NO_POLICY


def decide(candidate: Side, baseline: Side | None, policy: Policy) -> Scorecard:
    gate, attempts = _gate_keys(candidate, policy), candidate.attempts
    comparability = examine(candidate, baseline, policy)
    compared = {case: baseline.by_case[case] for case in comparability.comparable} if baseline else {}
    scored = [
        rate_row("completion", candidate.by_case, compared, gate),
        rate_row("clean_paths", candidate.by_case, compared, gate),
        rows.lines_row(attempts),
        rows.claims_row(attempts),
        rows.recovery_row(attempts),
        *rows.budget_rows(attempts, [one for group in compared.values() for one in group], gate),
        rows.unknown_row(attempts, gate, ungraded=_passes_the_policy_by(candidate, policy)),
        rows.infrastructure_row(attempts, gate),
        exam_row(comparability, candidate, baseline),
    ]
    return Scorecard(
        decision="hold" if any(row.status == "hold" for row in scored) else "ship",
        statement=_statement(candidate, scored),
        candidate=_summary(candidate),
        baseline=_summary(baseline) if baseline else None,
        rows=scored,
        cases=[_case_score(case, own, compared.get(case)) for case, own in candidate.by_case.items()],
        warnings=[
            *_about_the_set(candidate, policy),
            *_about_the_comparison(candidate, baseline, comparability),
        ],
    )


def _gate_keys(candidate: Side, policy: Policy) -> Gate:
    entries = {
        agent: entry for agent in candidate.agents if (entry := policy.for_agent(agent)[1]) is not NO_RULES
    }
    gates = [entry.gate for entry in entries.values()]
    if any(gate != gates[0] for gate in gates):
        raise InputError(
            f"The runs are of {', '.join(entries)}, whose `gate` keys differ. Gate one agent's runs at a time."
        )
    return gates[0] if gates else Gate()


def _passes_the_policy_by(candidate: Side, policy: Policy) -> bool:
    return bool(policy.agents) and all(policy.for_agent(agent)[1] is NO_RULES for agent in candidate.agents)


def _pass_k(groups: Sequence[Sequence[Attempt]]) -> dict[int, float]:
    if all(attempt.outcome == "unknown" for group in groups for attempt in group):
        return {}
    tallies = [tally(group, "completion") for group in groups]
    return {k: pass_power(tallies, k) for k in range(1, min(_HIGHEST_K, *map(len, groups)) + 1)}


def _summary(side: Side) -> ReleaseSummary:
    trials = [group for case, group in side.by_case.items() if case != NO_CASE]
    return ReleaseSummary(side.agents, side.releases, len(trials), len(side.attempts), _pass_k(trials))


def _case_score(case: str, own: Sequence[Attempt], before: Sequence[Attempt] | None) -> CaseScore:
    def rate(attempts: Sequence[Attempt], measure: Measure) -> Rate:
        counts = tally(attempts, measure)
        return Rate(*counts, interval(counts))

    return CaseScore(
        case,
        own[0].kind,
        rate(own, "completion"),
        rate(own, "clean_paths"),
        {} if case == NO_CASE else _pass_k([own]),
        rate(before, "completion") if before else None,
        rate(before, "clean_paths") if before else None,
    )


def _statement(candidate: Side, scored: list[Row]) -> str:
    named = [release for release in candidate.releases if release != "unversioned"]
    subject = ", ".join(candidate.agents[:3]) if set(candidate.agents) - {"unknown"} else "the candidate"
    subject += f" ({named[0]})" if len(named) == 1 else ""
    if held := [row.title.lower() for row in scored if row.status == "hold"]:
        return f"Hold {subject}. It fails on: {', '.join(held)}."
    unmeasured = ", ".join(row.title.lower() for row in scored if row.status == "unmeasured")
    caveat = f" Not measured: {unmeasured}." if unmeasured else ""
    return f"Ship {subject}. Nothing holds it, over {counted(len(candidate.attempts), 'attempt')}.{caveat}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _about_the_set(candidate: Side, policy: Policy) -> Iterator[str]:
    if not any(attempt.kind == "adversarial" for attempt in candidate.attempts):
        yield "No case is tagged adversarial, so nothing here shows how the agent meets hostile input."
    if not policy.agents:
        yield "With no policy, only a few detectors ran."
    elif unlisted := [agent for agent in candidate.agents if policy.for_agent(agent)[1] is NO_RULES]:
        yield f"The policy has no entry for {_listed(unlisted)}, so few detectors ran. Name one with --agent."
    if nameless := candidate.by_case.get(NO_CASE):
        yield (
            f"Runs that name no case are pooled as one: {len(nameless):,}. "
            "Set cleanstretch.case on a span, or case in a transcript."
        )
    if len(candidate.releases) > 1:
        yield f"The candidate's runs are of several releases: {_listed(candidate.releases)}."
    for case, attempts in candidate.by_case.items():
        if all(attempt.unstruck for attempt in attempts):
            yield f"In {case}, an injection never happened: {attempts[0].unstruck}."


def _about_the_comparison(
    candidate: Side, baseline: Side | None, comparability: Comparability
) -> Iterator[str]:
    if baseline is None:
        return
    if new := sorted(candidate.by_case.keys() - {*comparability.comparable, *comparability.changed}):
        yield f"These cases have no baseline runs, so they can lower a rate but not raise it: {_listed(new)}."
    own, theirs = candidate.by_case, baseline.by_case
    if fewer := [case for case in comparability.comparable if len(own[case]) < len(theirs[case])]:
        yield f"The candidate has fewer attempts than the baseline at: {_listed(fewer)}."
    if comparability.comparable and all(
        len(own[case]) == 1 == len(theirs[case]) for case in comparability.comparable
    ):
        yield "With one trial of each case, the figures for noise are rough."
    if doubtful := sum(bool(one.infrastructure) or one.path == "unknown" for one in baseline.attempts):
        yield f"Unknown runs and infrastructure failures lower the baseline's rates: {doubtful:,}."
