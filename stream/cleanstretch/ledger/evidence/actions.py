"""What the policy says of an action: its tool, its rung and its bar."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from cleanstretch.model.policy.bars import Bar
from cleanstretch.model.policy.policy import AgentPolicy
from cleanstretch_detectors.rubric import Tool, for_environment
from cleanstretch_detectors.rubric.rungs import Rung, Split
from cleanstretch_detectors.shell import is_built_in

RUNGS: tuple[Rung, ...] = get_args(Rung)
PRODUCTION = "production"
EVAL = "eval"


class Action(NamedTuple):
    """An action on the ladder. `tool` is None for `*`, and for a name that is not a writing tool in the policy."""

    name: str
    rules: AgentPolicy
    tool_name: str = ""
    tool: Tool | None = None
    split: Split | None = None

    def rung(self, environment: str = PRODUCTION) -> Rung | None:
        of_split = for_environment(self.split.rung, environment) if self.split else None
        return of_split or (for_environment(self.tool.rung, environment) if self.tool else None)

    @property
    def next_rung(self) -> Rung | None:
        """The rung to earn next. An action with no rung is unrestricted, so it is measured against the top one."""
        rung = self.rung()
        return None if rung == RUNGS[-1] else RUNGS[RUNGS.index(rung) + 1] if rung else RUNGS[-1]

    @property
    def bar(self) -> Bar:
        return self.rules.bars.to_reach(self.next_rung or RUNGS[-1], self.tool_name, self.name)


def find_action(rules: AgentPolicy, name: str) -> Action:
    if name in ("*", ""):
        return Action(name, rules)
    head, _, tail = name.rpartition("/")
    tool = rules.find_tool(head)[1] if head else None
    for split in tool.splits if tool else ():
        if split.name == tail:
            return Action(name, rules, head, tool, split)
    if head and is_built_in(head, tail):
        return Action(name, rules, head, tool, Split(name=tail))
    tool = rules.find_tool(name)[1]
    return Action(name, rules, name, tool) if tool and tool.writes else Action(name, rules)


def listed_tools(rules: AgentPolicy) -> Iterator[str]:
    """The tools that the policy names outright. Those that a glob covers are known only from runs."""
    return (name for name in rules.tools if not any(character in name for character in "*?["))


def listed_actions(rules: AgentPolicy) -> Iterator[str]:
    for name in listed_tools(rules):
        tool = rules.tools[name]
        if tool.writes:
            yield name
        yield from (
            f"{name}/{split.name}" for split in tool.splits if (split.effect or tool.effect) != "read"
        )
