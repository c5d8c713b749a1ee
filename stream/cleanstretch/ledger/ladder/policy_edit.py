"""The edit of the policy that carries out a decision."""

from collections.abc import Iterable
from typing import Any

from cleanstretch.ledger.evidence.actions import PRODUCTION, RUNGS, Action
from cleanstretch.model.yaml_text import yaml_text
from cleanstretch_detectors.rubric import for_environment
from cleanstretch_detectors.rubric.rungs import Rung, Rungs


def policy_edit(entry_name: str, actions: Iterable[Action], action: Action, to: Rung) -> str:
    """The keys to change, as YAML. Empty if there are none. `actions` are all of the agent's."""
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
            parts = (one.split for one in actions if one.tool is tool and one.split)
            splits = {split.name: split for split in (*tool.splits, *parts) if split.effect != "read"}
            followers = [split for split in splits.values() if not for_environment(split.rung, PRODUCTION)]
            if held := [{"name": one.name, "rung": _with(one.rung or {}, present)} for one in followers]:
                keys["splits"] = held
    listed = next(name for name, candidate in action.rules.tools.items() if candidate is tool)
    comments = "# This entry also applies to every other agent that has none.\n" * (entry_name == "*")
    if listed != action.tool_name:
        comments += "# This entry also applies to every other tool that it matches.\n"
    edit = {"agents": {entry_name: {"tools": {listed: keys}}}}
    return comments + yaml_text(edit, compact=False)


def _with(setting: Rungs | None, rung: Rung) -> Rungs:
    return {**setting, PRODUCTION: rung} if isinstance(setting, dict) else rung
