"""Each action's standing: its evidence, compared with the current policy."""

from collections import Counter
from functools import cached_property

from cleanstretch.ledger.evidence import requirements
from cleanstretch.ledger.evidence.actions import EVAL, PRODUCTION, RUNGS, Action, find_action, listed_actions
from cleanstretch.ledger.evidence.marks import MARKS, NO_ACTION, WHOLE_AGENT
from cleanstretch.ledger.evidence.requirements import runs_in
from cleanstretch.ledger.evidence.standing import EvalEvidence, Hold, Pending, Regrading, Standing
from cleanstretch.ledger.ladder import notes
from cleanstretch.ledger.ladder.policy_edit import policy_edit
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables import counters, findings, history, holds, regrades, release_names
from cleanstretch.ledger.tables.evidence.projection import PASSED, SAMPLED
from cleanstretch.ledger.tables.evidence.reading import Evidence, known_actions, latest_failures
from cleanstretch.ledger.tables.evidence.releases import ReleaseRuns, Running, running, runs_by_rubric
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.transaction import OTHER
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.policy import Policy
from cleanstretch_detectors.rubric.rungs import Rung

_RELEASES_NAMED = 3
_DECISIONS_READ = 200


def agent_ladders(store: Store, policy: Policy, release: str = "") -> dict[str, "AgentLadder"]:
    """The agents that the policy names, and then those that it does not."""
    known = known_actions(store)
    names = dict.fromkeys(name for name in (*policy.agents, *known) if name != "*")
    return {name: AgentLadder(store, policy, name, known.get(name, {}), release) for name in names}


def covers(held: str, action: str) -> bool:
    """A hold on a tool covers its splits, and one on the agent covers all."""
    return held in (WHOLE_AGENT, action) or action.startswith(f"{held}/")


class AgentLadder:
    """One agent's standings. It caches what it reads, so make one for each request."""

    def __init__(
        self, store: Store, policy: Policy, agent: str, known: dict[str, dict[str, int]], release: str
    ) -> None:
        self.store, self.agent, self.known = store, agent, known
        listed, self.rules = policy.for_agent(agent)
        self.entry_name = listed or "*"
        self._policy, self._release = policy, release
        self._latest: dict[str, Running | None] = {}
        self._evidence: dict[tuple[str, str], Evidence] = {}
        self._approvals: dict[Metric, dict[str, int]] = {}

    @cached_property
    def actions(self) -> dict[str, Action]:
        seen = sorted({name for actions in self.known.values() for name in actions} | self._holds.keys())
        named = (find_action(self.rules, name) for name in (WHOLE_AGENT, *listed_actions(self.rules), *seen))
        return {
            action.name: action for action in named if action.tool_name or action.name in (WHOLE_AGENT, OTHER)
        }

    @cached_property
    def release(self) -> str:
        """The release in production. Before there is one, the release that was evaluated last."""
        latest = self.latest(PRODUCTION) or self.latest(EVAL)
        return self._release or (latest.release if latest else "")

    def latest(self, environment: str) -> Running | None:
        if environment not in self._latest:
            seen = environment in self.known
            self._latest[environment] = running(self.store, self.agent, environment) if seen else None
        return self._latest[environment]

    def carried_to(self, release: str) -> list[str]:
        """The other releases whose production runs count for it."""
        named = [release, *self._carry_overs.get(release, ())]
        former = [name for one in named for name in self._former_names.get(one, ())]
        return list(dict.fromkeys([*named, *former]))[1:]

    @cached_property
    def _former_names(self) -> dict[str, list[str]]:
        return release_names.former_names(self.store, self.agent)

    @cached_property
    def _carry_overs(self) -> dict[str, list[str]]:
        return history.carry_overs(self.store, self.agent)

    def evidence(self, environment: str, release: str) -> Evidence:
        if (environment, release) not in self._evidence:
            others = (
                self.carried_to(release) if environment == PRODUCTION else self._former_names.get(release, [])
            )
            releases = [release, *others]
            self._evidence[environment, release] = Evidence(
                self.store, self.agent, environment, releases, self.rules.rubric_hash
            )
        return self._evidence[environment, release]

    def evals(self, action: str, release: str) -> EvalEvidence:
        counts = self.evidence(EVAL, release).counts(action)
        return EvalEvidence(release, runs_in(counts), counts[PASSED])

    def standing(self, action: Action, recent: int = 0) -> Standing:
        name, bar, rung = action.name, action.bar, action.rung()
        evidence = self.evidence(PRODUCTION, self.release)
        counts, evals = evidence.counts(name), self.evals(name, self.release)
        stretch = evidence.stretch(name, rung or "", bar)
        early_crashes = self._early_crashes(name)
        judged = counts + Counter(crashed=early_crashes)
        rate = requirements.failure_rate(*requirements.failures_in_all(judged, bar), bar)
        checked = None
        if bar.require_outcomes is None:
            checked = requirements.failure_rate(*requirements.failures_in_checked(judged), bar)
        unreviewed = sum(self._unreviewed.values())
        parts = [
            requirements.of_reviews(unreviewed),
            *requirements.of_stretch(stretch, bar),
            requirements.of_rate(rate, bar),
            *([requirements.of_checked_runs(checked, bar)] if checked else []),
            *requirements.of_evals(evals, bar),
            requirements.of_unknown_runs(counts, bar),
        ]
        reasons = [part.missing for part in parts if part.missing]
        if regrading := self._regrading:
            # The runs that are not yet regraded may hold failures.
            so_far = f"{regrading.done:,} of {counted(regrading.total, 'run')} so far"
            reasons.insert(0, f"the end of the regrade that the policy's edit started ({so_far})")
        if action.next_rung is None:
            reasons = ["nothing: it is on the top rung"]
        if OTHER in (self.agent, name) and OTHER not in (self.entry_name, *self.rules.tools):
            reasons = ["a name in the policy: these are the runs of several, past the limit on names"]
        decision = self.last_decision(name)
        demotion, demotion_run = self._demotion_reason(action, decision)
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
            checked=checked,
            eval=evals,
            marks={mark: counts[mark] for mark in MARKS},
            earlier_runs=self._earlier_runs(name, runs_in(counts)),
            regrading=regrading,
            unreviewed_crossings=unreviewed,
            path_only=not bar.require_outcomes and (counts["clean"] > 0 or not counts["verified"]),
            sampled=counts[SAMPLED] > 0,
            carried_from=self._carried,
            pending=self._pending(action, decision),
            hold=self.hold_on(name),
            approvals_asked=self.approvals(catalog.APPROVALS_ASKED, name),
            approvals_saved=self.approvals(catalog.APPROVALS_SAVED, name),
            demotion_recommended=bool(demotion),
            demotion_reason=demotion,
            demotion_run=demotion_run,
            recent=evidence.recent(name, recent) if recent else [],
        )
        if evaluated and evaluated.release != self.release:
            standing.candidate = self.evals(name, evaluated.release)
        standing.notes = list(notes.on_action(standing, decision, early_crashes))
        is_young = not standing.ready and action.next_rung and runs_in(counts) < max(bar.runs, 1)
        if is_young and standing.earlier_runs and (earlier := self.earlier_release):
            standing.notes.append(notes.on_new_release(self.agent, earlier, self.release))
        standing.notes += self._notes
        return standing

    def hold_on(self, action: str) -> Hold | None:
        """The narrowest hold that covers the action."""
        covering = [held for held in self._holds if covers(held, action)]
        return (
            self._holds[max(covering, key=lambda held: (held != WHOLE_AGENT, len(held)))]
            if covering
            else None
        )

    @cached_property
    def _holds(self) -> dict[str, Hold]:
        return {hold.action: hold for hold in holds.in_force(self.store, self.agent)}

    def approvals(self, metric: Metric, action: str) -> int:
        if metric not in self._approvals:
            series = counters.series(self.store, metric, self.agent, PRODUCTION)
            self._approvals[metric] = {labels[-1]: int(calls) for labels, calls in series.items()}
        counts = self._approvals[metric]
        return sum(counts.values()) if action == WHOLE_AGENT else counts.get(action, 0)

    def saved_by(self, promotion: Decision) -> int:
        """The approvals that a promotion saved, until the next decision that moved the rung, or until now."""
        if promotion.evidence is None:
            return 0
        until = self.approvals(catalog.APPROVALS_SAVED, promotion.action)
        for later in history.newest(self.store, self.agent, promotion.action, limit=_DECISIONS_READ):
            if later.number > promotion.number and later.kind != "kept" and later.evidence:
                until = later.evidence.approvals_saved
        return max(until - promotion.evidence.approvals_saved, 0)

    def _earlier_runs(self, action: str, own: int) -> int:
        """The action's runs in other releases. 0 during a regrade, when this release's old runs would be mistaken
        for them.
        """
        return 0 if self._by_rubric[1].runs else self.known.get(PRODUCTION, {}).get(action, 0) - own

    def _early_crashes(self, action: str) -> int:
        if action == WHOLE_AGENT:
            return 0  # It has their marks already.
        counts = self.evidence(PRODUCTION, self.release).counts
        return requirements.share_of_early_crashes(
            runs_in(counts(NO_ACTION)), runs_in(counts(action)), runs_in(counts(WHOLE_AGENT))
        )

    @cached_property
    def earlier_release(self) -> str:
        """The release before this one, unless its runs already count here."""
        since = self.evidence(PRODUCTION, self.release).since_ns
        earlier = None if self._carried else running(self.store, self.agent, PRODUCTION, since)
        return earlier.release if earlier and earlier.release != self.release else ""

    @cached_property
    def _by_rubric(self) -> tuple[int, ReleaseRuns]:
        """The release's production runs under the present rubric, and under all others."""
        found = runs_by_rubric(self.store, self.agent, PRODUCTION, [self.release, *self._carried])
        present = found.pop(self.rules.rubric_hash, ReleaseRuns(0, 0))
        others = found.values()
        return present.runs, ReleaseRuns(sum(one.runs for one in others), sum(one.failures for one in others))

    @cached_property
    def _regrade(self) -> regrades.Regrade | None:
        """The regrade to this policy, under way or finished."""
        regrade = regrades.latest(self.store)
        return regrade if regrade and regrade.rubrics == regrades.rubrics_digest(self._policy) else None

    @property
    def _regrading(self) -> Regrading | None:
        done, left = self._by_rubric
        under_way = left.runs and self._regrade and self._regrade.cursor is not None
        return Regrading(done, done + left.runs) if under_way else None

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
        said = []
        if strays := self.evidence(PRODUCTION, self.release).strays:
            said.append(f"The evidence includes {counted(strays, 'run')} that broke off or named no release.")
        live = self.latest(PRODUCTION)
        if live and live.beside and not self._release:
            said.append(
                f"{counted(len(live.beside), 'other release')} had runs in the same hour, with evidence apart "
                f"from this: {', '.join(live.beside[:_RELEASES_NAMED])}."
            )
        if not live and (nameless := self.known.get("unknown", {}).get(WHOLE_AGENT)):
            said.append(
                f"{counted(nameless, 'run')} named no environment, and only production counts. "
                "Set deployment.environment.name on the resource."
            )
        if (left := self._by_rubric[1]).runs and not self._regrading:
            said.append(notes.on_other_rubrics(left, regraded=self._regrade is not None))
        return said

    def last_decision(self, action: str) -> Decision | None:
        return next(iter(history.newest(self.store, self.agent, action, limit=1)), None)

    def edit_for(self, action: Action, to: Rung) -> str:
        return policy_edit(self.entry_name, self.actions.values(), action, to)

    def _pending(self, action: Action, decision: Decision | None) -> Pending | None:
        if not (decision and decision.to_rung) or decision.kind == "kept":
            return None
        if action.rung() != decision.from_rung or history.is_settled(self.store, decision):
            return None
        edit = self.edit_for(action, decision.to_rung)
        pending = Pending(decision.to_rung, decision.owner, decision.at_ns, edit)
        if decision.kind == "promoted":
            pending.warning, pending.warning_run = self._crossing_since(action, decision, "that was decided")
        return pending

    def _demotion_reason(self, action: Action, decision: Decision | None) -> tuple[str, str]:
        """Why a demotion is advised.

        It stands until the crossing is dismissed, the rung is lowered, or an owner keeps it.
        """
        rung = action.rung()
        if not (decision and decision.to_rung and rung) or decision.kind == "demoted":
            return "", ""
        if RUNGS.index(rung) < RUNGS.index(decision.to_rung):
            return "", ""
        since = f"it was {'kept at' if decision.kind == 'kept' else 'promoted to'} {decision.to_rung}"
        return self._crossing_since(action, decision, since)

    def _crossing_since(self, action: Action, decision: Decision, since: str) -> tuple[str, str]:
        """Describes a crossing since the decision, and gives its run if that is known.

        Both are empty if there was none.
        """
        for line in latest_failures(self.store, self.agent, PRODUCTION, action.name, ["line"]):
            if line.learned_ns > decision.at_ns:
                return f"Run {line.run_id} crossed a line in production since {since}.", line.run_id
        for detector, basis in self._unreviewed:
            if findings.last_crossing(self.store, self.agent, PRODUCTION, detector, basis) > decision.at_ns:
                return f"The agent has an unreviewed crossing in production ({detector}) since {since}.", ""
        return "", ""
