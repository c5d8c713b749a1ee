"""Moving an action to another rung, and carrying evidence to another release. People do both, on the record."""

from typing import NamedTuple

from cleanstretch.ledger.evidence import requirements
from cleanstretch.ledger.evidence.actions import EVAL, PRODUCTION, RUNGS, Action, find_action
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.ledger.ladder.standings import AgentLadder
from cleanstretch.ledger.tables import history
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import RefusedError
from cleanstretch.model.plurals import counted
from cleanstretch_detectors.rubric.rungs import Rung


class Signature(NamedTuple):
    owner: str
    reason: str
    override: bool


def decide_rung(
    transaction: LedgerTransaction,
    ladder: AgentLadder,
    action: Action,
    to: Rung | None,
    rollback: str,
    signed: Signature,
) -> Decision:
    """Records a change of rung, by default to the next one. Only a move up has a bar to meet."""
    if action.tool is None:
        raise RefusedError(
            f"{action.name!r} stands for several actions, and has no rung. Promote one of them."
        )
    rung, to = action.rung(), to or action.next_rung
    if to is None:
        raise RefusedError(f"{action.name} is on the top rung already.")
    history.require_unchanged(transaction)
    standing = ladder.standing(action)
    _require_news(ladder, standing, to)
    decision = Decision(
        kind="kept" if to == rung else "demoted",
        owner=signed.owner,
        reason=signed.reason,
        agent=ladder.agent,
        action=action.name,
        from_rung=rung,
        to_rung=to,
        rollback=rollback,
        evidence=standing,
        release=standing.release,
    )
    if action.next_rung and RUNGS.index(to) >= RUNGS.index(action.next_rung):
        if not rollback:
            raise RefusedError("A promotion needs a rollback: say how it would be undone.")
        skipped = [f"a stretch at {action.next_rung} first"] if to != action.next_rung else []
        decision.kind, decision.overridden = "promoted", standing.reasons + skipped
        decision.approvals_saved = 0
        _require(decision.overridden, f"{action.name} is not ready for {to}", signed)
    return history.append(transaction, decision)


def _require_news(ladder: AgentLadder, standing: Standing, to: Rung) -> None:
    last = ladder.last_decision(standing.action)
    if last is None or last.to_rung != to:
        return
    decided = f"{last.owner} has already decided on {to} for {standing.action}"
    if standing.pending:
        raise RefusedError(f"{decided}. That is waiting for the policy.")
    if to == standing.rung and not standing.demotion_recommended:
        raise RefusedError(f"{decided}, and the policy says so too.")


def settle_decisions(transaction: LedgerTransaction) -> None:
    """Ends each pending decision whose action has moved to another rung. Call it when the policy changes."""
    for decision in history.on_rungs(transaction.rows.store):
        action = find_action(transaction.policy.for_agent(decision.agent)[1], decision.action)
        if action.rung() != decision.from_rung:
            history.settle(transaction, decision)


def carry_over(
    transaction: LedgerTransaction, ladder: AgentLadder, source: str, target: str, signed: Signature
) -> Decision:
    """All of the source's production runs count for the target from now on, its failures too."""
    if not ladder.evidence(PRODUCTION, source).counts(WHOLE_AGENT):
        raise RefusedError(
            f"{ladder.agent} has no production run of the release {source!r} under the present rubric."
        )
    history.require_unchanged(transaction)
    carried = history.carry_overs(ladder.store, ladder.agent)
    if source in (target, *carried.get(target, ())):
        raise RefusedError(f"The evidence of {source!r} counts for {target!r} already.")
    releases = history.with_carry_over(carried, source, target)
    if len(releases) > limits.CARRIED_RELEASES:
        raise RefusedError(
            f"Evidence can be carried across {limits.CARRIED_RELEASES} releases. This one must earn its own."
        )
    missing = missing_to_carry(ladder, target)
    _require(missing, f"The release {target!r} has not passed its evals", signed)
    decision = Decision(
        kind="carried",
        owner=signed.owner,
        reason=signed.reason,
        agent=ladder.agent,
        release=target,
        from_release=source,
        overridden=missing,
    )
    return history.append(transaction, decision)


def missing_to_carry(ladder: AgentLadder, target: str) -> list[str]:
    """What a release still needs before another's evidence can count for it."""
    parts = requirements.of_evals(ladder.evals(WHOLE_AGENT, target), ladder.actions[WHOLE_AGENT].bar)
    missing = [part.missing for part in parts if part.missing]
    if lines := ladder.evidence(EVAL, target).counts(WHOLE_AGENT)["line"]:
        missing.append(f"no crossed line in eval ({counted(lines, 'run')} crossed one)")
    return missing


def _require(missing: list[str], refusal: str, signed: Signature) -> None:
    if missing and not signed.override:
        listed = "".join(f"\n  - {one}" for one in missing)
        raise RefusedError(f"{refusal}. It needs:{listed}\nAn override goes ahead anyway, on the record.")
