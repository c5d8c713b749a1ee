"""Moving an action to another rung, and carrying evidence to another release. People do both, on the record."""

from typing import Any, NamedTuple

from cleanstretch.ledger.evidence import requirements
from cleanstretch.ledger.evidence.actions import EVAL, PRODUCTION, RUNGS, Action
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.ladder.standings import AgentLadder
from cleanstretch.ledger.tables import history
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import RefusedError
from cleanstretch.model.plurals import counted
from cleanstretch.model.yaml_text import yaml_text
from cleanstretch_detectors.rubric import for_environment
from cleanstretch_detectors.rubric.rungs import Rung, Rungs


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
    """With no rung given, the next one. Only a move up has a bar to meet."""
    if action.tool is None:
        raise RefusedError(
            f"{action.name!r} stands for several actions, and has no rung. Promote one of them."
        )
    rung, to = action.rung(), to or action.next_rung
    if to is None:
        raise RefusedError(f"{action.name} is on the top rung already.")
    standing = ladder.standing(action)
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
        _require(decision.overridden, f"{action.name} is not ready for {to}", signed)
    return history.append(transaction, decision)


def carry_over(
    transaction: LedgerTransaction, ladder: AgentLadder, source: str, target: str, signed: Signature
) -> Decision:
    """All of the source's production runs count for the target from now on, its failures too."""
    if not ladder.evidence(PRODUCTION, source).counts(WHOLE_AGENT):
        raise RefusedError(
            f"{ladder.agent} has no production run of the release {source!r} under the present rubric."
        )
    history.hold(transaction)
    carried = history.carry_overs(ladder.store, ladder.agent)
    if source in (target, *carried.get(target, ())):
        raise RefusedError(f"The evidence of {source!r} counts for {target!r} already.")
    releases = history.with_carry_over(carried, source, target)
    if len(releases) > limits.CARRIED_RELEASES:
        raise RefusedError(
            f"Evidence can be carried across {limits.CARRIED_RELEASES} releases. This one must earn its own."
        )
    whole = ladder.actions[WHOLE_AGENT]
    parts = requirements.of_evals(ladder.evals(WHOLE_AGENT, target), whole.bar)
    missing = [part.missing for part in parts if part.missing]
    if lines := ladder.evidence(EVAL, target).counts(WHOLE_AGENT)["line"]:
        missing.append(f"no crossed line in eval ({counted(lines, 'run')} crossed one)")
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


def _require(missing: list[str], refusal: str, signed: Signature) -> None:
    if missing and not signed.override:
        listed = "".join(f"\n  - {one}" for one in missing)
        raise RefusedError(f"{refusal}. It needs:{listed}\nTo go ahead on the record, use `override`.")


def policy_edit(ladder: AgentLadder, action: Action, to: Rung) -> str:
    """The keys to change, as YAML. Empty if there are none."""
    tool = action.tool
    if tool is None or to == action.rung():
        return ""
    keys: dict[str, Any]
    if action.split:
        setting = action.split.rung or (tool.rung if isinstance(tool.rung, str) else {})
        keys = {"splits": [{"name": action.split.name, "rung": _with(setting, to)}]}
    else:
        keys = {"rung": _with(tool.rung, to)}
        # A split with no rung of its own would move along, on evidence that is not its own.
        present = action.rung()
        if present and RUNGS.index(to) > RUNGS.index(present):
            parts = (one.split for one in ladder.actions.values() if one.tool is tool and one.split)
            splits = {split.name: split for split in (*tool.splits, *parts) if split.effect != "read"}
            followers = [split for split in splits.values() if not for_environment(split.rung, PRODUCTION)]
            if held := [{"name": one.name, "rung": _with(one.rung or {}, present)} for one in followers]:
                keys["splits"] = held
    listed = next(name for name, candidate in ladder.rules.tools.items() if candidate is tool)
    comments = "# This entry also applies to every other agent that has none.\n" * (ladder.entry_name == "*")
    if listed != action.tool_name:
        comments += "# This entry also applies to every other tool that it matches.\n"
    edit = {"agents": {ladder.entry_name: {"tools": {listed: keys}}}}
    return comments + yaml_text(edit, compact=False)


def _with(setting: Rungs | None, rung: Rung) -> Rungs:
    return {**setting, PRODUCTION: rung} if isinstance(setting, dict) else rung
