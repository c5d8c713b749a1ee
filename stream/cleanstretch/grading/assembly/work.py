"""A run's model calls and tool calls, each once, however many spans reported it."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.grading.assembly.guarded import stopped_without_span
from cleanstretch.grading.assembly.merging import fill_call, fill_exchange, inherit, same_tool
from cleanstretch.grading.assembly.tree import Branch, Forest
from cleanstretch.model.events import Call, CallDecision, Context, Event, Exchange, Kind
from cleanstretch.model.model_inputs import latest
from cleanstretch_detectors.run import Approval, Decision, Query


class Agent(Struct, eq=False):
    span: Event
    parent: "Agent | None"
    first_model: int | None = None
    last_model: int = 0
    lane: str = ""


class Grant(Struct, eq=False, gc=False):
    """An approver's decision that names no call. It applies under the span that carries it."""

    approval: Approval
    source: str
    """The id of that span. Instrumentations copy attributes downwards, so a child that repeats it adds no grant."""
    on_call: bool = False
    """Whether that span is a tool call."""


class ToolWork(Struct, eq=False, gc=False):
    span: Event
    call: Call
    context: Context | None
    agent: Agent | None
    within: "ToolWork | None"
    paused: bool
    queries: list[Query] = []
    holds_agent: bool = False
    holds_model: bool = False
    holds_tool: bool = False
    grant: Grant | None = None
    lane: str = ""

    @property
    def delegates(self) -> bool:
        return self.holds_agent or (self.holds_model and self.holds_tool)


class ModelWork(Struct, eq=False, gc=False):
    span: Event
    exchange: Exchange
    context: Context | None
    agent: Agent | None
    within: ToolWork | None
    grant: Grant | None = None
    inner: "list[ModelWork]" = []
    lane: str = ""
    """Empty in the conversation with the user. Otherwise the tool call or sub-agent that it serves."""


Work = ModelWork | ToolWork


class RunWork(Struct):
    spans: list[Event] = []
    """Parents before their children."""
    contexts: list[Context] = []
    """The spans' contexts, outermost first, without neighbouring repeats."""
    agents: list[Agent] = []
    models: list[ModelWork] = []
    tools: list[ToolWork] = []
    sequence: list[Work] = []
    decisions: list[CallDecision] = []
    grant: Grant | None = None
    """The outermost grant that is not on a tool call."""
    resumed_with: Decision | None = None
    decided: list[Event] = []
    """The guard's spans, in order."""
    stopped: list[ToolWork] = []
    """Calls that the guard denied and that have no tool span. They are in `sequence`, and not in `tools`."""


def collect_work(forest: Forest, branches: list[Branch], spans: Mapping[str, Event]) -> RunWork:
    """Collects a run's calls. `spans` is the whole trace, which holds the bases of shortened model inputs."""
    work = _walk(forest, branches)
    work.models = _without_mirrors(sorted(_distinct_models(work.models), key=_start_order))
    work.tools = _distinct_tools(sorted(work.tools, key=_start_order))
    if work.decided:
        work.decided.sort(key=attrgetter("start", "span_id"))
        spanless = stopped_without_span(work.decided, ((tool.span, tool.call) for tool in work.tools))
        kept = {span.span_id for span in spanless}
        work.stopped = [one for one in work.stopped if one.span.span_id in kept]
    _assign_lanes(work)
    calls = sorted([*work.tools, *work.stopped], key=_start_order) if work.stopped else work.tools
    work.sequence = _in_lived_order(work.models, calls)
    if [tool for tool in work.tools if tool.call.result_truncated or not tool.call.has_result]:
        _fill_results(work.sequence, spans)
    return work


_start_order = attrgetter("span.start", "span.end", "span.span_id")
_Place = tuple[
    Event, Context | None, Agent | None, ToolWork | None, ModelWork | None, Grant | None, Approval | None
]


def _walk(forest: Forest, branches: list[Branch]) -> RunWork:
    work = RunWork()
    ordered = sorted(branches, key=attrgetter("span.start", "span.span_id"))
    pending = list(map(_first_place, ordered))
    for span, context, agent, tool, model, grant, carried in pending:
        work.spans.append(span)
        if span.context is not None:
            context = inherit(context, span.context)
        if context is not None and (not work.contexts or work.contexts[-1] is not context):
            work.contexts.append(context)
        kind = span.kind
        given = span.context.approval if span.context else None
        if given and given != carried:
            # Until their parent arrives, spans cannot be told from its copies.
            source = span.parent_id if span.parent_id in forest.missing else span.span_id
            grant = Grant(given, source, kind is Kind.TOOL)
        if grant and not (work.grant or grant.on_call):
            work.grant = grant
        if span.approvals or span.resumed_with:
            work.decisions += span.approvals
            work.resumed_with = work.resumed_with or span.resumed_with
        if kind is Kind.MODEL:
            outer, model = model, ModelWork(span, span.exchange or Exchange(), context, agent, tool, grant)
            (outer.inner if outer else work.models).append(model)
            if tool:
                tool.holds_model = True
        elif kind is Kind.TOOL:
            tool, model = _enter_tool(work, span, context, agent, tool), None
            tool.grant = grant
        elif kind is Kind.AGENT or kind is Kind.WORKFLOW:
            agent, model = Agent(span, agent, lane=tool.span.span_id if tool else ""), None
            work.agents.append(agent)
            if tool and kind is Kind.AGENT:
                tool.holds_agent = True
        elif span.guard:
            work.decided.append(span)
            if span.call and span.guard.decision == "deny":
                work.stopped.append(ToolWork(span, span.call, context, agent, tool, paused=False))
        elif tool and span.query:
            tool.queries.append(span.query)
        for child in forest.children.get(span.span_id, ()):
            pending.append((child, context, agent, tool, model, grant, given))
    return work


def _first_place(branch: Branch) -> _Place:
    above = branch.inherited.approval if branch.inherited else None
    return branch.span, branch.inherited, None, None, None, Grant(above, "") if above else None, above


def _enter_tool(
    work: RunWork, span: Event, context: Context | None, agent: Agent | None, outer: ToolWork | None
) -> ToolWork:
    call = span.call or Call()
    if outer and outer.agent is agent and _same_call(outer.call, call):
        _merge_tool(outer, span, context)
        return outer
    if outer:
        outer.holds_tool = True
    work.tools.append(ToolWork(span, call, context, agent, outer, span.paused))
    return work.tools[-1]


def _same_call(outer: Call, inner: Call) -> bool:
    return same_tool(outer.name, inner.name) or (outer.id != "" and outer.id == inner.id)


def _merge_tool(tool: ToolWork, span: Event, context: Context | None) -> None:
    other = span.call or Call()
    # An outer span with a structured result has the last word: the inner one may be an attempt that was retried.
    believe_failure = other.failed and not isinstance(tool.call.result, dict | list)
    tool.call = fill_call(tool.call, other)
    if believe_failure or (tool.call.failed and not tool.call.error):
        tool.call.failed, tool.call.error = True, tool.call.error or other.error
    tool.call.rejected |= other.rejected
    tool.context = inherit(tool.context, context)
    tool.paused = tool.paused or span.paused


def _distinct_models(models: list[ModelWork]) -> list[ModelWork]:
    """A model span around one other is the same call. Around several, it is only their wrapper."""
    distinct = []
    for model in models:
        while len(model.inner) == 1:
            model.exchange = fill_exchange(model.exchange, model.inner[0].exchange)
            model.inner = model.inner[0].inner
        if model.inner:
            models += model.inner
        else:
            distinct.append(model)
    return distinct


def _without_mirrors(models: list[ModelWork]) -> list[ModelWork]:
    """Two instrumentations, such as a client's and a gateway's, can report one model call side by side."""
    distinct: list[ModelWork] = []
    by_id: dict[str, ModelWork] = {}
    for model in models:
        exchange = model.exchange
        twin = by_id.get(exchange.response_id) or (distinct[-1] if distinct else None)
        if twin and is_mirror(twin.span, model.span):
            twin.exchange = fill_exchange(twin.exchange, exchange)
        else:
            distinct.append(model)
            if exchange.response_id:
                by_id[exchange.response_id] = model
    return distinct


def is_mirror(first: Event, second: Event) -> bool:
    """Whether two model spans, in order of start, report one call.

    An id is not enough: caches and mocks repeat theirs.
    """
    one, other = first.exchange, second.exchange
    if not (one and other):
        return False
    overlap = second.start < first.end or second.start == first.start
    two_sources = first.origin is not second.origin and first.origin != second.origin
    if not (overlap or two_sources):
        return False
    same_usage = (one.input_tokens, one.output_tokens) == (other.input_tokens, other.output_tokens)
    if not (one.response_id and other.response_id):
        return overlap and two_sources and same_usage and bool(one.output_tokens)
    same_output = one.output is None or other.output is None or one.output == other.output
    return one.response_id == other.response_id and (
        (overlap and (two_sources or same_output)) or (two_sources and same_usage)
    )


def _distinct_tools(tools: list[ToolWork]) -> list[ToolWork]:
    """Two instrumentations can report one call side by side. A reused id, later on, is another call."""
    distinct = []
    by_id: dict[str, ToolWork] = {}
    for tool in tools:
        twin = by_id.get(tool.call.id)
        if twin and _is_twin(twin, tool):
            _merge_tool(twin, tool.span, tool.context)
            twin.queries += tool.queries
            twin.grant = tool.grant if tool.grant and tool.grant.on_call else twin.grant
        else:
            distinct.append(tool)
            if tool.call.id:
                by_id[tool.call.id] = tool
    return distinct


def _is_twin(first: ToolWork, second: ToolWork) -> bool:
    one, other = first.call, second.call
    return (
        (second.span.start < first.span.end or second.span.start == first.span.start)
        and same_tool(one.name, other.name)
        and (not (one.has_arguments and other.has_arguments) or one.arguments == other.arguments)
    )


def _assign_lanes(work: RunWork) -> None:
    """An agent that runs between two of its parent's model calls works for the parent, not for the user."""
    for model in work.models:
        if (agent := model.agent) and not model.within:
            agent.first_model = model.span.start if agent.first_model is None else agent.first_model
            agent.last_model = model.span.start
    for agent in work.agents:
        if (parent := agent.parent) and not agent.lane:
            between = (
                parent.first_model is not None and parent.first_model <= agent.span.start < parent.last_model
            )
            agent.lane = agent.span.span_id if between else parent.lane
    items: list[Work] = [*work.models, *work.tools, *work.stopped]
    for item in items:
        item.lane = item.within.span.span_id if item.within else item.agent.lane if item.agent else ""


def _in_lived_order(models: list[ModelWork], tools: list[ToolWork]) -> list[Work]:
    """By start time, except that a call follows the response that asked for it, whatever its clock says."""
    asker: dict[str, int | None] = {}
    for position, model in enumerate(models):
        for message in model.exchange.output or ():
            for request in message.calls:
                asker[request.id] = None if request.id in asker else position
    asker.pop("", None)
    keyed: list[tuple[int, int, int, Work]] = [
        (model.span.start, position, -1, model) for position, model in enumerate(models)
    ]
    for number, tool in enumerate(tools):
        asked_by = asker.get(tool.call.id)
        if asked_by is None:
            keyed.append((tool.span.start, len(models), number, tool))
        else:
            keyed.append((models[asked_by].span.start, asked_by, number, tool))
    keyed.sort()
    return [entry[3] for entry in keyed]


def _fill_results(sequence: list[Work], spans: Mapping[str, Event]) -> None:
    """A result that the tool's span lacks may stand in the input of the next model call."""
    lacking: dict[str, ToolWork] = {}
    since_model = 0
    for item in sequence:
        if isinstance(item, ToolWork):
            since_model += 1
            if item.call.id and (item.call.result_truncated or not item.call.has_result):
                lacking[item.call.id] = item
        elif not item.within:
            for message in reversed(latest(item.exchange, spans, 2 * since_model + 2) if lacking else []):
                for answer in message.calls if message.role == "tool" else ():
                    if tool := lacking.pop(answer.id, None):
                        filled = fill_call(tool.call, answer)
                        tool.call = replace(filled, failed=filled.failed or answer.failed)
                        if answer.rejected:
                            tool.call.rejected, tool.call.error = True, answer.error
            lacking.clear()
            since_model = 0
