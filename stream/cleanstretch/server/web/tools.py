"""Each tool's totals, with the hint that follows from them."""

from collections.abc import Iterator

from cleanstretch.server.api.tools import ToolQuery, ToolTotals, list_tools
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch.server.web.runs import environments

_FEWEST = 3
_SHARE = 0.05
_SLOW_SECONDS = 10


@page("/tools")
def tools_page(visit: Visit, query: ToolQuery) -> View:
    agents: dict[str, list[ToolTotals]] = {}
    for totals in list_tools.handle(visit.caller, query).tools:
        agents.setdefault(totals.agent, []).append(totals)
    return View(
        "tools.html",
        {
            "agents": agents,
            "query": query,
            "environments": environments(visit.caller.context, query.environment),
            "hints": lambda totals: list(hints(totals)),
        },
    )


def hints(tool: ToolTotals) -> Iterator[tuple[str, str]]:
    """What stands out, and where to look. A rare event gets no hint."""

    def often(count: int) -> bool:
        return count >= max(_FEWEST, _SHARE * tool.calls)

    if often(tool.repeats):
        yield (
            "Often repeated.",
            "Check its paging and size limits: the agent may not be getting all that it asks for. "
            "If it is meant to be polled, say so in the policy.",
        )
    if often(tool.rejected_arguments):
        yield (
            "Arguments are often rejected.",
            "State their format in the tool's description, with an example.",
        )
    if often(tool.denied):
        yield "Often refused.", "Give the agent the permission, or take the tool away."
    if often(tool.errors - tool.rejected_arguments):
        yield "Often fails.", "Look at the service behind it, and at what the policy counts as success."
    if often(tool.unknown):
        yield "Results are often unknown.", "It times out, or its results are not captured."
    if tool.timed_calls >= _FEWEST and tool.seconds >= _SLOW_SECONDS * tool.timed_calls:
        yield "Slow.", "A long call invites a timeout, and then a retry whose effect is unknown."
