"""Whose run it is: the agent, its policy entry, the environment and the release."""

from collections.abc import Mapping

from msgspec import Struct

from cleanstretch.grading.assembly.merging import overlay
from cleanstretch.grading.assembly.tree import RunTree
from cleanstretch.grading.assembly.work import RunWork
from cleanstretch.model.events import Context, Event, Exchange, Kind, Message, Origin
from cleanstretch.model.model_inputs import instructions_of
from cleanstretch.model.policy.policy import NO_RULES, USUAL_TENANT_ATTRIBUTE, AgentPolicy, Policy
from cleanstretch_detectors.values import digest

UNVERSIONED = "unversioned"
_NO_CONTEXT = Context()
_NO_EXCHANGE = Exchange()


class Identity(Struct):
    agent: str
    entry: AgentPolicy
    environment: str
    origin: Origin
    context: Context
    """Each attribute from the outermost span that has it: a sub-agent may have a conversation of its own."""
    tenant: str | None
    unlisted: bool = False
    """The policy has agents, and none of its entries is for this one."""

    @property
    def default_tenant(self) -> str:
        """The tenant that a run is filed under when its policy does not say where to find one."""
        if self.entry.tenant and self.entry.tenant.attribute:
            return ""
        tenants = self.context.tenants
        return tenants.get(USUAL_TENANT_ATTRIBUTE) or next(iter(tenants.values()), "")


def identify(tree: RunTree, work: RunWork, policy: Policy, forced_agent: str | None) -> Identity:
    merged = None
    for inner in reversed(work.contexts):
        merged = overlay(merged, inner)
    context = merged or _NO_CONTEXT
    origin = (tree.top or (work.sequence[0].span if work.sequence else work.spans[0])).origin
    forced_agent = forced_agent or origin.entry
    named = [agent.span for agent in work.agents if agent.span.name and not agent.lane]
    agent_name = next((span.name for span in named if span.kind is Kind.AGENT), context.agent)
    if forced_agent:
        names = [forced_agent]
    else:
        names = [name for name in (agent_name, named[0].name if named else "", origin.service) if name]
    listed, entry = policy.for_agent(*names)
    if entry is NO_RULES and len(policy.agents) == 1 and not (forced_agent or agent_name):
        ((only, rules),) = policy.agents.items()
        if _is_nameless(origin.service) or (tree.top and _calls_a_tool_of(rules, work)):
            listed, entry = only, rules
    environment = origin.environment or next(
        filter(None, (span.origin.environment for span in work.spans)), ""
    )
    attribute = entry.tenant.attribute if entry.tenant else None
    return Identity(
        listed or forced_agent or agent_name or origin.service or (names[0] if names else "unknown"),
        entry,
        policy.environment(environment),
        origin,
        context,
        context.tenants.get(attribute) if attribute else None,
        unlisted=entry is NO_RULES and bool(policy.agents),
    )


def _is_nameless(service: str) -> bool:
    return not service or service.startswith("unknown_service")  # the SDKs' default


def _calls_a_tool_of(rules: AgentPolicy, work: RunWork) -> bool:
    """Whether the run calls one of this agent's tools. If not, a service of another name may be another program."""
    outputs = (message for model in work.models for message in model.exchange.output or ())
    calls = [tool.call for tool in work.tools] + [call for message in outputs for call in message.calls]
    return any(rules.find_tool(call.name)[1] for call in calls)


def conversation_key(
    agent: str, environment: str, tenant: str, conversation: str, paused_at: str = ""
) -> str:
    """With no conversation id, the halves of a paused task find each other by the id of the call between them."""
    if conversation:
        return digest([agent, environment, tenant, conversation])
    return digest([agent, environment, tenant, "", paused_at]) if paused_at else ""


def main_exchange(work: RunWork) -> Exchange:
    """The model call that stands for the release: the first with tools, so not a router's or a guardrail's."""
    answered = [model.exchange for model in work.models if not model.lane and not model.span.failed]
    for exchange in answered:
        if exchange.tools_digest:
            return exchange
    return answered[0] if answered else work.models[0].exchange if work.models else _NO_EXCHANGE


def tools_digest(work: RunWork, exchange: Exchange) -> str:
    on_agents = (agent.span.exchange.tools_digest for agent in work.agents if agent.span.exchange)
    return exchange.tools_digest or next(filter(None, on_agents), "")


def release_of(identity: Identity, model: str, tools: str) -> str:
    """The release's name. The ledger adds to it when the system prompt is rewritten."""
    context, counts = identity.context, identity.entry.release
    if context.release:
        return context.release
    parts = (
        ("model", model),
        ("prompt", context.agent_version and f"agent={context.agent_version}"),
        ("prompt", context.prompt_version and f"prompt={context.prompt_version}"),
        ("tools", tools and f"tools={tools[:8]}"),
        ("service_version", identity.origin.version and f"version={identity.origin.version}"),
    )
    return " ".join(part for name, part in parts if part and name in counts) or UNVERSIONED


def release_prompt(work: RunWork, spans: Mapping[str, Event], opening: list[Message]) -> str:
    """The system prompt of the model call that stands for the release, else the one that the run opened with."""
    parts = instructions_of(main_exchange(work), spans) or opening
    # Where a prompt was cut off depends on what was filled in before, so its last sentence is left out.
    return "\n\n".join(part.text.rpartition(". ")[0] if part.truncated else part.text for part in parts)
