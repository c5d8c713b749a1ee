"""The built-in entries for coding agents, and how a policy's own entry is laid over one."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

CLAUDE_CODE, CODEX = NAMES = "claude-code", "codex"

_STRICTNESS = ("autonomous", "notify", "approve", "suggest")


@cache
def _entries() -> dict[str, Any]:
    text = Path(__file__).with_suffix(".yaml").read_text()
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["agents"])


def extended(name: str, own: dict[str, Any]) -> dict[str, Any]:
    """Lays an agent's own policy keys over the built-in ones.

    Both are unvalidated: validation reports mistakes later.
    """
    entry, tools, severity = _entries()[name], own.get("tools", {}), own.get("severity", {})
    if not (isinstance(tools, dict) and isinstance(severity, dict)):
        return own
    built_in = {tool.lower(): (tool, keys) for tool, keys in entry["tools"].items()}
    laid = {tool: _tool(built_in.pop(str(tool).lower(), ("", {}))[1], keys) for tool, keys in tools.items()}
    return own | {"tools": laid | dict(built_in.values()), "severity": entry.get("severity", {}) | severity}


def _tool(built_in: dict[str, Any], own: Any) -> Any:
    if not isinstance(own, dict) or own.get("shell") is False:
        return own
    if own.get("effect") == "read" != built_in.get("effect"):
        return own
    splits = own.get("splits", [])
    if "splits" not in built_in or not isinstance(splits, list):
        return built_in | own
    by_name = {split["name"]: split for split in built_in["splits"]}
    first, rest = [], dict(by_name)
    for split in splits:
        name = split.get("name") if isinstance(split, dict) else None
        if isinstance(name, str) and name in by_name and split.keys().isdisjoint(("command", "when")):
            split = by_name[name] | split
        rest.pop(name if isinstance(name, str) else "", None)
        first.append(split)
    floor = _strictness(own.get("rung"))
    kept = [
        # A built-in rung must not loosen the one that the policy gives the whole tool.
        {key: value for key, value in split.items() if key != "rung" or _strictness(value) >= floor}
        for split in rest.values()
    ]
    return built_in | own | {"splits": first + kept}


def _strictness(rung: Any) -> int:
    rungs = rung.values() if isinstance(rung, dict) else [rung]
    return max((_STRICTNESS.index(one) for one in rungs if one in _STRICTNESS), default=0)
