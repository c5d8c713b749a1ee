"""How to make each instrumentation capture arguments, results and messages."""

from typing import NamedTuple


class Switch(NamedTuple):
    framework: str
    remedy: str
    """What the user must do, in lower case and without a full stop."""


_SPAN_ONLY = "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
_OPENINFERENCE = (
    "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_*"
)
_SENSITIVE = "leave RunConfig's trace_include_sensitive_data on"
_VERCEL = Switch("Vercel AI SDK", "leave recordInputs and recordOutputs on in the call's telemetry settings")
_ANY = Switch(
    "your instrumentation",
    "record gen_ai.tool.call.arguments, gen_ai.tool.call.result, gen_ai.input.messages and "
    "gen_ai.output.messages, or name your own attributes in the policy's mapping",
)

_BY_PREFIX = {
    "agent_framework": Switch("Microsoft Agent Framework", "call enable_sensitive_telemetry()"),
    "ai": _VERCEL,
    "autogen": Switch(
        "AutoGen",
        "its own spans hold no content, so install openinference-instrumentation-autogen-agentchat and call "
        "AutogenAgentChatInstrumentor().instrument()",
    ),
    "cleanstretch.sessions": Switch(
        "a coding agent's session", "check the session again when the call has returned"
    ),
    "codex": Switch(
        "Codex",
        "in the [otel] table of config.toml, set `exporter` as well as any `trace_exporter`, log_user_prompt = true "
        "and log_agent_responses = true",
    ),
    "com.anthropic.claude_code": Switch(
        "Claude Code",
        "set OTEL_LOG_USER_PROMPTS, OTEL_LOG_ASSISTANT_RESPONSES, OTEL_LOG_TOOL_DETAILS, OTEL_LOG_TOOL_CONTENT and "
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA to 1, and OTEL_LOGS_EXPORTER and OTEL_TRACES_EXPORTER to otlp",
    ),
    "gcp.vertex.agent": Switch("Google ADK", f"{_SPAN_ONLY}, and unset ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"),
    "gen_ai": _VERCEL,
    "haystack": Switch("Haystack", "set HAYSTACK_CONTENT_TRACING_ENABLED=true"),
    "langfuse": Switch("Langfuse", "leave capture_input and capture_output on in @observe"),
    "openinference.instrumentation": Switch("OpenInference", _OPENINFERENCE),
    "openinference.instrumentation.openai_agents": Switch(
        "OpenAI Agents SDK", f"{_OPENINFERENCE}, and {_SENSITIVE}"
    ),
    "opentelemetry.instrumentation.genai": Switch("OpenTelemetry GenAI instrumentation", _SPAN_ONLY),
    "opentelemetry.instrumentation.genai.openai_agents": Switch(
        "OpenAI Agents SDK", f"{_SPAN_ONLY}, and {_SENSITIVE}"
    ),
    "opentelemetry.instrumentation.openai_v2": Switch(
        "OpenTelemetry GenAI instrumentation",
        f"{_SPAN_ONLY} and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental",
    ),
    "pydantic-ai": Switch(
        "Pydantic AI", "call Agent.instrument_all(InstrumentationSettings(include_content=True))"
    ),
    "semantic_kernel": Switch(
        "Semantic Kernel", "set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true"
    ),
    "strands": Switch(
        "Strands Agents", "remove gen_ai_unredacted_attributes from OTEL_SEMCONV_STABILITY_OPT_IN"
    ),
    **dict.fromkeys(
        (
            "opentelemetry.instrumentation.anthropic",
            "opentelemetry.instrumentation.crewai",
            "opentelemetry.instrumentation.langchain",
            "opentelemetry.instrumentation.llamaindex",
            "opentelemetry.instrumentation.openai",
            "traceloop",
        ),
        Switch("OpenLLMetry", "set TRACELOOP_TRACE_CONTENT=true"),
    ),
}


def switch_for(scope: str) -> Switch:
    """How to turn on content capture for an instrumentation scope. For an unknown one, the attributes to record."""
    matches = [
        prefix
        for prefix in _BY_PREFIX
        if scope.startswith(prefix) and not scope[len(prefix) : len(prefix) + 1].isalnum()
    ]
    return _BY_PREFIX[max(matches, key=len)] if matches else _ANY
