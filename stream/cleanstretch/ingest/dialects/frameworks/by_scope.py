"""Tells the framework from the name of its instrumentation scope."""

from cleanstretch.ingest.dialects.frameworks import (
    Quirks,
    adk,
    langchain,
    llamaindex,
    mastra,
    microsoft,
    openai_agents,
    pydantic_ai,
    smolagents,
    strands,
)

_BY_NAME = {
    "gcp.vertex.agent": Quirks(adk.refine, adk.revise),
    "google_adk": Quirks(adk.refine, adk.revise),
    "langchain": Quirks(langchain.refine, langchain.revise),
    "llama_index": Quirks(llamaindex.refine, llamaindex.revise),
    "llamaindex": Quirks(llamaindex.refine, llamaindex.revise),
    "mastra": Quirks(mastra.refine),
    "openai_agents": Quirks(openai_agents.refine, openai_agents.revise),
    "pydantic_ai": Quirks(pydantic_ai.refine, pydantic_ai.revise),
    "smolagents": Quirks(smolagents.refine, smolagents.revise),
    "strands": Quirks(strands.refine, strands.revise),
    "agent_framework": Quirks(microsoft.refine, microsoft.revise),
    "semantic_kernel": Quirks(microsoft.refine, microsoft.revise),
    "autogen": Quirks(microsoft.refine),
    "openai": Quirks(revise=openai_agents.drop_finished_handoffs),
}


def quirks_of(scope: str) -> Quirks:
    scope = scope.lower().replace("-", "_")
    return next((quirks for name, quirks in _BY_NAME.items() if name in scope), Quirks())
