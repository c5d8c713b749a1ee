"""Each action's standing: its evidence, held against the policy as it is now."""

from collections.abc import Iterator
from functools import cached_property

from cleanstretch.ledger.evidence import requirements
from cleanstretch.ledger.evidence.actions import EVAL, PRODUCTION, RUNGS, Action, find_action, listed_actions
from cleanstretch.ledger.evidence.marks import MARKS, WHOLE_AGENT
from cleanstretch.ledger.evidence.standing import EvalEvidence, Standing
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables import counters, findings, history
from cleanstretch.ledger.tables.evidence.projection import PASSED, SAMPLED
from cleanstretch.ledger.tables.evidence.reading import Evidence, known_actions, latest_failures
from cleanstretch.ledger.tables.evidence.releases import Running, running
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.transaction import OTHER
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.policy import Policy

_RELEASES_NAMED = 3


def agent_ladders(store: Store, policy: Policy, release: str = "") -> dict[str, "AgentLadder"]:
    """The agents that the policy names, and then those that it does not."""
    known = known_actions(store)
    names = dict.fromkeys(name for name in (*policy.agents, *known) if name != "*")
    return {name: AgentLadder(store, policy, name, known.get(name, {}), release) for name in names}


class AgentLadder:
    """Keeps what it has read, so make one for each request."""

    def __init__(
        self, store: Store, policy: Policy, agent: str, known: dict[str, dict[str, int]], release: str
    ) -> None:
        self.store, self.agent, self.known = store, agent, known
        listed, self.rules = policy.for_agent(agent)
        self.entry_name = listed or "*"
        self._release = release
        self._latest: dict[str, Running | None] = {}
        self._evidence: dict[tuple[str, str], Evidence] = {}

    @cached_property
    def actions(self) -> dict[str, Action]:
        seen = sorted({name for actions in self.known.values() for name in actions})
        named = (find_action(self.rules, name) for name in (WHOLE_AGENT, *listed_actions(self.rules), *seen))
        return {action.name: action for action in named if action.tool or action.name in (WHOLE_AGENT, OTHER)}

    @cached_property
    def release(self) -> str:
        """The one in production. Before there is one, the release that was evaluated last."""
        latest = self.latest(PRODUCTION) or self.latest(EVAL)
        return self._release or (latest.release if latest else "")

    def latest(self, environment: str) -> Running | None:
        if environment not in self._latest:
            seen = environment in self.known
            self._latest[environment] = running(self.store, self.agent, environment) if seen else None
        return self._latest[environment]

    def carried_to(self, release: str) -> list[str]:
        return self._carry_overs.get(release, [])

    @cached_property
    def _carry_overs(self) -> dict[str, list[str]]:
        return history.carry_overs(self.store, self.agent)

    def evidence(self, environment: str, release: str) -> Evidence:
        if (environment, release) not in self._evidence:
            releases = [release, *(self.carried_to(release) if environment == PRODUCTION else ())]
            self._evidence[environment, release] = Evidence(
                self.store, self.agent, environment, releases, self.rules.rubric_hash
            )
        return self._evidence[environment, release]

    def evals(self, action: str, release: str) -> EvalEvidence:
        counts = self.evidence(EVAL, release).counts(action)
        return EvalEvidence(release, sum(counts[mark] for mark in MARKS), counts[PASSED])

    def standing(self, action: Action, recent: int = 0) -> Standing:
        name, bar, rung = action.name, action.bar, action.rung()
        evidence = self.evidence(PRODUCTION, self.release)
        counts, evals = evidence.counts(name), self.evals(name, self.release)
        stretch = evidence.stretch(name, rung or "", bar)
        rate = requirements.failure_rate(counts, bar)
        unreviewed = sum(self._unreviewed.values())
        parts = [
            requirements.of_reviews(unreviewed),
            *requirements.of_stretch(stretch, bar),
            requirements.of_rate(rate, bar),
            *requirements.of_evals(evals, bar),
            requirements.of_unknown_runs(counts, bar),
        ]
        reasons = [part.missing for part in parts if part.missing]
        if action.next_rung is None:
            reasons = ["nothing: it is on the top rung"]
        if OTHER in (self.agent, name) and OTHER not in (self.entry_name, *self.rules.tools):
            reasons = ["a name in the policy: these are the runs of several, past the limit on names"]
        decision = next(iter(history.newest(self.store, self.agent, name, limit=1)), None)
        demotion = self._demotion_reason(action, decision)
        if demotion and not reasons:
            reasons = ["a recorded decision on the demotion that is recommended"]
        evaluated = self.latest(EVAL)
        standing = Standing(
            agent=self.agent,
            action=name,
            rung=rung,
            next_rung=action.next_rung,
            ready=not reasons,
            reasons=reasons,
            stretch=stretch,
            release=self.release,
            rubric_hash=self.rules.rubric_hash,
            requirements=parts,
            failure_rate=rate,
            eval=evals,
            marks={mark: counts[mark] for mark in MARKS},
            unreviewed_crossings=unreviewed,
            path_only=not bar.require_outcomes and (counts["clean"] > 0 or not counts["verified"]),
            sampled=counts[SAMPLED] > 0,
            carried_from=self._carried,
            demotion_recommended=bool(demotion),
            demotion_reason=demotion,
            recent=evidence.recent(name, recent) if recent else [],
        )
        if evaluated and evaluated.release != self.release:
            standing.candidate = self.evals(name, evaluated.release)
        standing.notes = [*_notes_on(standing, decision), *self._notes]
        return standing

    @cached_property
    def _carried(self) -> list[str]:
        return self.carried_to(self.release)

    @cached_property
    def _unreviewed(self) -> dict[tuple[str, str], int]:
        """Production crossings of any release, in open runs too, by detector and basis."""
        counts = counters.series(self.store, catalog.UNREVIEWED_CROSSINGS, self.agent, PRODUCTION)
        return {(detector, basis): int(count) for (_, _, detector, basis), count in counts.items()}

    @cached_property
    def _notes(self) -> list[str]:
        notes = []
        if strays := self.evidence(PRODUCTION, self.release).strays:
            notes.append(
                f"The evidence includes {counted(strays, 'run')} that broke off or named no release."
            )
        live = self.latest(PRODUCTION)
        if live and live.beside and not self._release:
            notes.append(
                f"{counted(len(live.beside), 'other release')} had runs in the same hour, with evidence apart "
                f"from this: {', '.join(live.beside[:_RELEASES_NAMED])}."
            )
        if not live:
            if nameless := self.known.get("unknown", {}).get(WHOLE_AGENT):
                notes.append(
                    f"{counted(nameless, 'run')} named no environment, and only production counts. "
                    "Set deployment.environment.name on the resource."
                )
        elif not self._release and not self.evidence(PRODUCTION, self.release).counts(WHOLE_AGENT):
            notes.append("The rubric has changed since its runs were graded. `regrade` grades them again.")
        return notes

    def _demotion_reason(self, action: Action, decision: Decision | None) -> str:
        """It stands until the crossing is dismissed, the rung is lowered, or an owner decides to keep it."""
        rung = action.rung()
        if not (decision and decision.to_rung and rung) or decision.kind == "demoted":
            return ""
        if RUNGS.index(rung) < RUNGS.index(decision.to_rung):
            return ""
        since = f"since it was {'kept at' if decision.kind == 'kept' else 'promoted to'} {decision.to_rung}"
        for line in latest_failures(self.store, self.agent, PRODUCTION, action.name, ["line"]):
            if line.learned_ns > decision.at_ns:
                return f"Run {line.run_id} crossed a line in production {since}."
        for detector, basis in self._unreviewed:
            if findings.last_crossing(self.store, self.agent, PRODUCTION, detector, basis) > decision.at_ns:
                return f"The agent has an unreviewed crossing in production ({detector}) {since}."
        return ""


def _notes_on(standing: Standing, decision: Decision | None) -> Iterator[str]:
    clean, verified = standing.marks["clean"], standing.marks["verified"]
    if clean:
        effect = "Path only" if standing.path_only else "Not counted"
        yield f"{effect}: {clean:,} of {counted(clean + verified, 'clean run')} had no checked outcome."
    if standing.sampled:
        yield "The stream is sampled: runs that were not sent may have crossed a line."
    if standing.carried_from:
        yield f"Evidence was carried over from {', '.join(standing.carried_from)}."
    if decision and decision.to_rung != standing.rung:
        yield (
            f"{decision.owner} decided on {decision.to_rung}, and the policy says {standing.rung or 'no rung'}."
        )
