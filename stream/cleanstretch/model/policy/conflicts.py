"""Mistakes that show only when one part of the policy is read against another."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cleanstretch.model.policy.connections import each_value
from cleanstretch_detectors.calls.names import among
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.rubric.base import Mistake

if TYPE_CHECKING:
    from cleanstretch.model.policy.policy import AgentPolicy, Policy

_Named = Iterator[tuple[tuple[str | int, ...], str]]


def conflicts(policy: "Policy") -> Iterator[Mistake]:
    for name in policy.environments:
        if name != name.lower():
            yield ("environments", name), f"write it in lower case, as {name.lower()!r}"
    for name, agent in policy.agents.items():
        for path, field in _tenant_fields(agent):
            enclosing = filter(None, map(policy.redact.sensitivity, field.split(".")))
            if policy.redact.sensitivity(field) or any(under.is_certain for under in enclosing):
                yield (
                    ("agents", name, *path),
                    f"{field!r} is redacted, so the tenant could not be checked; change `redact` to spare it",
                )
        for path, problem in (*_probe_mistakes(policy, agent), *_misnamed(policy, _environments(agent))):
            yield ("agents", name, *path), problem
        for action in agent.bars.actions:
            if not _is_action(agent, action):
                yield (
                    ("agents", name, "bars", "actions", action),
                    f"{action!r} is not an action of this agent; give a tool that writes, tool/split or '*'",
                )
    if webhook := policy.webhook:
        for key, setting in (("url", webhook.url), ("secret", webhook.secret or "")):
            yield from _misnamed(
                policy, ((("webhook", key, *at), at[0]) for at, _ in each_value(setting) if at)
            )


def _is_action(agent: Rubric, name: str) -> bool:
    head, _, tail = name.rpartition("/")
    listed, tool = agent.find_tool(name)
    whole = agent.find_tool(head)[1]
    is_split = whole is not None and whole.has_part(head, tail)
    return name == "*" or is_split or (tool is not None and tool.writes and listed == name)


def _misnamed(policy: "Policy", environments: _Named) -> Iterator[Mistake]:
    for path, environment in environments:
        if environment not in policy.environment_names and policy.environment(environment) != environment:
            yield (
                path,
                f"never applies, as runs from {environment!r} count as "
                f"{policy.environment(environment)!r}; use that name",
            )


def _probe_mistakes(policy: "Policy", agent: "AgentPolicy") -> Iterator[Mistake]:
    def is_unlisted(tool: str) -> bool:
        return not (agent.find_tool(tool)[1] or any(among(listed, [tool]) for listed in agent.tools))

    for name, probe in agent.outcomes.probes.items():
        place = ("outcomes", "probes", name)
        if probe.after and is_unlisted(probe.after):
            yield (*place, "after"), f"{probe.after!r} is not one of this agent's `tools`"
        for path, reference in probe.references():
            if reference.tool and is_unlisted(reference.tool):
                yield (*place, *path), f"{reference.tool!r} is not one of this agent's `tools`"
            # A doubtful name such as `token` is often an id, and is redacted only if its value looks secret.
            for field in reference.path.split("."):
                if (under := policy.redact.sensitivity(field)) and under.is_certain:
                    yield (
                        (*place, *path),
                        f"{field!r} is redacted, so the probe could not use it; change `redact` to spare it",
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


def _environments(agent: "AgentPolicy") -> _Named:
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
    for name, target in agent.outcomes.targets.items():
        place = ("outcomes", "targets", name)
        settings[*place, "url"] = target.url
        settings |= {(*place, "headers", header): value for header, value in target.headers.items()}
    for path, setting in settings.items():
        if isinstance(setting, dict):
            yield from (((*path, environment), environment) for environment in setting if environment != "*")
    for index, waiver in enumerate(agent.waivers):
        if waiver.environment:
            yield ("waivers", index, "environment"), waiver.environment
