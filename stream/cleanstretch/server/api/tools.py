"""How each tool is used, over all runs."""

from msgspec import Struct

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import counters
from cleanstretch.server.api.operation import Caller, operation


class ToolQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    environment: str = ""


class ToolTotals(Struct):
    agent: str
    tool: str
    calls: int = 0
    errors: int = 0
    denied: int = 0
    unknown: int = 0
    """Calls that timed out, or whose result was not captured."""
    rejected_arguments: int = 0
    """How many of the errors were rejected arguments."""
    repeats: int = 0
    """Calls that a `repeated_call` finding counts as needless."""
    timed_calls: int = 0
    seconds: float = 0
    """The total time of the timed calls. A call that is known only from messages has no time."""


class Tools(Struct):
    tools: list[ToolTotals]


@operation("GET", "/api/tools", "read")
def list_tools(caller: Caller, query: ToolQuery) -> Tools:
    """Each agent's tools, the most called first, as their runs stood when they first closed."""
    tools: dict[tuple[str, str], ToolTotals] = {}
    for metric in (catalog.TOOL_CALLS, catalog.TOOL_REJECTIONS, catalog.TOOL_REPEATS, catalog.TOOL_SECONDS):
        for (agent, environment, tool, *rest), total in counters.series(caller.context.store, metric).items():
            if query.agent in ("", agent) and query.environment in ("", environment):
                _add(tools.setdefault((agent, tool), ToolTotals(agent, tool)), metric, "".join(rest), total)
    return Tools(sorted(tools.values(), key=lambda one: (one.agent, -one.calls, one.tool)))


def _add(totals: ToolTotals, metric: catalog.Metric, part: str, total: float) -> None:
    count = int(total)
    if metric is catalog.TOOL_CALLS:
        totals.calls += count
        totals.errors += count * (part == "error")
        totals.denied += count * (part == "denied")
        totals.unknown += count * (part == "unknown")
    elif metric is catalog.TOOL_REJECTIONS:
        totals.rejected_arguments += count
    elif metric is catalog.TOOL_REPEATS:
        totals.repeats += count
    elif part == "sum":
        totals.seconds += total
    else:
        totals.timed_calls += count
