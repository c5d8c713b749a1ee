"""Tells the instrumentation from a trace's spans, for exports that leave out its scope."""

from collections.abc import Callable, Iterable, Iterator

from cleanstretch.ingest.otlp.records import Batch, Span

_KIND = "openinference.span.kind"


def _has_prefix(*prefixes: str) -> Callable[[Span], bool]:
    return lambda span: any(key.startswith(prefixes) for key in span.attributes)


def _has_provider(*names: str) -> Callable[[Span], bool]:
    return lambda span: any(
        span.attributes.get(key) in names for key in ("gen_ai.system", "gen_ai.provider.name")
    )


def _is_langchain(span: Span) -> bool:
    metadata = str(span.attributes.get("metadata", ""))
    return any(key in metadata for key in ("ls_integration", "ls_provider", "langgraph_node"))


def _is_openai_agents(span: Span) -> bool:
    return _KIND in span.attributes and (
        span.name in ("Agent workflow", "response", "generation") or span.name.startswith("handoff to ")
    )


_SIGNS: dict[str, Callable[[Span], bool]] = {
    "pydantic-ai": _has_prefix("pydantic_ai.", "model_request_parameters"),
    "gcp.vertex.agent": _has_prefix("gcp.vertex.agent."),
    "strands.telemetry.tracer": _has_provider("strands-agents"),
    "agent_framework": _has_provider("microsoft.agent_framework"),
    "autogen-core": _has_provider("autogen"),
    "semantic_kernel": _has_prefix("sk."),
    "mastra": _has_prefix("mastra."),
    "ai": _has_prefix("ai.operationId"),
    "haystack": _has_prefix("haystack."),
    "opentelemetry.instrumentation.langchain": _has_prefix(
        "traceloop.association.properties.ls_", "traceloop.association.properties.langgraph_"
    ),
    "openinference.instrumentation.langchain": _is_langchain,
    "openinference.instrumentation.smolagents": _has_prefix("smolagents."),
    "openinference.instrumentation.llama_index": lambda span: span.name.startswith(
        ("BaseWorkflowAgent.", "AgentWorkflow.", "FunctionTool.", "AgentRunner.")
    ),
    "openinference.instrumentation.openai_agents": _is_openai_agents,
    "opentelemetry.instrumentation.genai.openai_agents": lambda span: span.name.endswith(" Agent workflow"),
}


def with_scopes(spans: Iterable[Span]) -> Iterator[Batch]:
    """A batch for each trace. All are held until the last span, since any may be the one that tells."""
    traces: dict[str, list[Span]] = {}
    for span in spans:
        traces.setdefault(span.trace_id, []).append(span)
    for members in traces.values():
        if nameless := [span for span in members if not span.source.scope]:
            scope = next((scope for scope, shows in _SIGNS.items() if any(map(shows, nameless))), "")
            for span in nameless:
                span.source.scope = scope
        yield Batch(members)
