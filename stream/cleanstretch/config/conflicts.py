"""Mistakes that show only when one part of the policy is read against another."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.rubric.base import Mistake

if TYPE_CHECKING:
    from cleanstretch.config.policy import Policy

_Named = Iterator[tuple[tuple[str | int, ...], str]]


def conflicts(policy: "Policy") -> Iterator[Mistake]:
    for name in policy.environments:
        if name != name.lower():
            yield ("environments", name), f"write it in lower case, as {name.lower()!r}"
    for name, agent in policy.agents.items():
        for path, field in _tenant_fields(agent):
            if any(map(policy.redact.sensitivity, [field, *field.split(".")])):
                yield (
                    ("agents", name, *path),
                    f"{field!r} is redacted, so the tenant could not be checked; change `redact` to spare it",
                )
        for path, environment in _environments(agent):
            if environment not in policy.environment_names and policy.environment(environment) != environment:
                yield (
                    ("agents", name, *path),
                    f"never applies, as runs from {environment!r} count as "
                    f"{policy.environment(environment)!r}; use that name",
                )


def _tenant_fields(agent: Rubric) -> _Named:
    if agent.tenant:
        yield ("tenant", "key"), agent.tenant.key
        for name, table in agent.tenant.tables.items():
            if table.key:
                yield ("tenant", "tables", name, "key"), table.key
    for name, tool in agent.tools.items():
        if tool.tenant_key:
            yield ("tools", name, "tenant_key"), tool.tenant_key


def _environments(agent: Rubric) -> _Named:
    """Every place that names an environment."""
    settings: dict[tuple[str | int, ...], object] = {("mode",): agent.mode}
    settings |= {("severity", detector): level for detector, level in agent.severity.items()}
    for name, tool in agent.tools.items():
        settings["tools", name, "rung"] = tool.rung
        settings |= {
            ("tools", name, "severity", detector): level for detector, level in tool.severity.items()
        }
        settings |= {
            ("tools", name, "splits", at, "rung"): split.rung for at, split in enumerate(tool.splits)
        }
    for path, setting in settings.items():
        if isinstance(setting, dict):
            yield from (((*path, environment), environment) for environment in setting if environment != "*")
    for index, waiver in enumerate(agent.waivers):
        if waiver.environment:
            yield ("waivers", index, "environment"), waiver.environment
