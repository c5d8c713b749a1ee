"""Where a record came from, and the attributes that hold for everything under it."""

import re
from itertools import islice
from typing import Any

from msgspec.structs import replace

from cleanstretch.ingest.dialects import approvals
from cleanstretch.ingest.dialects.values import (
    as_name,
    as_number,
    as_object,
    first,
    is_true,
    parse_json,
)
from cleanstretch.ingest.otlp.records import Attributes, Source
from cleanstretch.model.events import Context, Event, Origin
from cleanstretch.model.limits import OWN_ATTRIBUTES
from cleanstretch_detectors.values import at_path

_OURS = "cleanstretch."
_CARRIERS = (
    "",
    "ai.telemetry.metadata.",
    "traceloop.association.properties.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
    "langsmith.metadata.",
    "mastra.metadata.",
    "ai.settings.context.",
    "ai.settings.runtimeContext.",
    "metadata.",
)
"""Prefixes under which instrumentations pass on a user's own attributes."""
_METADATA = ("metadata", "langfuse.trace.metadata", "langfuse.observation.metadata")
"""Attributes that hold them as one JSON object."""
_ENVIRONMENT = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
_CONVERSATION = (
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.thread_id",
    "traceloop.association.properties.session_id",
    "gcp.vertex.agent.session_id",
    "langfuse.session.id",
    "ai.telemetry.metadata.sessionId",
)
_AGENT = ("gen_ai.agent.name", "ai.telemetry.functionId", "traceloop.association.properties.lc_agent_name")
_PROMPT = (
    "gen_ai.prompt.version",
    "llm.prompt_template.version",
    "langfuse.observation.prompt.version",
    "traceloop.prompt.version",
)
_AGENT_VERSION = "gen_ai.agent.version"
_LANGCHAIN_AGENT = re.compile(r'"lc_agent_name": ?"([^"\\]{1,256}+)"')
_SAMPLING = ("SampleRate", "sampler.param")
_THRESHOLD = re.compile(r"(?:^|,)\s?ot=(?:[^,;]*+;)*?(?:th|p):0*+[1-9a-f]")
_EMPTY = Context()


class ContextReader:
    """For the records of one resource and scope."""

    def __init__(self, source: Source, conversation: str | None, tenant_attributes: frozenset[str]) -> None:
        resource = source.resource
        self._origin = Origin(
            service=as_name(resource.get("service.name")),
            version=as_name(resource.get("service.version")),
            environment=as_name(first(resource, _ENVIRONMENT)),
            scope=as_name(source.scope),
        )
        self._conversation = (conversation, *_CONVERSATION) if conversation else _CONVERSATION
        self._tenant_attributes = tenant_attributes
        self._carried_tenants = {carrier + key: key for key in tenant_attributes for carrier in _CARRIERS[1:]}
        self._wanted = frozenset(
            (
                *self._conversation,
                *_AGENT,
                _AGENT_VERSION,
                *_PROMPT,
                *_SAMPLING,
                *tenant_attributes,
                *self._carried_tenants,
                *_METADATA,
            )
        )
        inherited = {_AGENT_VERSION, *_PROMPT, *_SAMPLING, *tenant_attributes}
        self._inherited = {key: resource[key] for key in inherited if key in resource} | _ours(resource)
        self._contexts: dict[tuple[Any, ...], Context | None] = {}
        self._plain = self._read({}, "") if self._inherited else None

    def origin(self, attributes: Attributes) -> Origin:
        environment = not attributes.keys().isdisjoint(_ENVIRONMENT) and first(attributes, _ENVIRONMENT)
        return replace(self._origin, environment=as_name(environment)) if environment else self._origin

    def context(
        self, attributes: Attributes, trace_state: str = "", event: Event | None = None
    ) -> Context | None:
        """A decision that names its call is no part of a context, and is added to `event`."""
        wanted = self._wanted.intersection(attributes)
        if not (wanted or trace_state or _OURS in "".join(attributes)):
            return self._plain
        found = {key: attributes[key] for key in wanted} | _ours(attributes)
        for carried in sorted(wanted & self._carried_tenants.keys()):
            found.setdefault(self._carried_tenants[carried], _unquoted(found[carried]))
        for name in _METADATA:
            if name in found:
                self._read_metadata(found.pop(name), found)
        if event and approvals.DECISION in found:
            approvals.read_decision(found, event)
        key = (trace_state, *found.items())
        try:
            return self._contexts[key]
        except KeyError:
            return self._contexts.setdefault(key, self._read(found, trace_state))
        except TypeError:  # a structured value
            return self._read(found, trace_state)

    def _read_metadata(self, metadata: Any, found: Attributes) -> None:
        """Adds what the span's own attributes do not say. It is parsed only if it may hold a tenant."""
        if type(metadata) is str and (agent := _LANGCHAIN_AGENT.search(metadata)):
            found.setdefault(_AGENT[0], agent[1])
        for key in self._tenant_attributes:
            if key not in found and (
                type(metadata) is not str or all(part in metadata for part in key.split("."))
            ):
                fields = as_object(metadata)
                if tenant := as_name(fields[key] if key in fields else at_path(fields, key)):
                    found[key] = tenant

    def _read(self, found: Attributes, trace_state: str) -> Context | None:
        context = self._parse(self._inherited | found, trace_state)
        if self._inherited:
            from_resource = context.names() - self._parse(found, trace_state).names()
            context = replace(context, from_resource=tuple(sorted(from_resource)))
        return None if context == _EMPTY else context

    def _parse(self, found: Attributes, trace_state: str) -> Context:
        ours = {key.removeprefix(_OURS): value for key, value in found.items() if key.startswith(_OURS)}
        for key in approvals.ATTRIBUTES:
            ours.pop(key.removeprefix(_OURS), None)
        tenants = {key: as_name(found.get(key)) for key in sorted(self._tenant_attributes)}
        return Context(
            agent=as_name(first(found, _AGENT)),
            conversation=as_name(first(found, self._conversation)),
            job=as_name(ours.pop("job", None)),
            case=as_name(ours.pop("case", None)),
            prompt_version=_as_label(first(found, _PROMPT)),
            agent_version=_as_label(found.get(_AGENT_VERSION)),
            release=_as_label(ours.pop("release", None)),
            draft=is_true(ours.pop("draft", None)),
            approval=approvals.inherited_approval(found),
            sampled=_is_sampled(found, trace_state),
            tenants={key: value for key, value in tenants.items() if value},
            labels={as_name(key): _as_label(value) for key, value in ours.items()},
        )


def _ours(attributes: Attributes) -> Attributes:
    """The `cleanstretch.*` attributes, under whichever prefix the instrumentation put them."""
    found = {}
    metadata = attributes.get("metadata")
    if type(metadata) is str and _OURS in metadata:
        found = {key: value for key, value in as_object(metadata).items() if key.startswith(_OURS)}
    if _OURS in "".join(attributes):
        for key, value in attributes.items():
            carrier, ours, name = key.partition(_OURS)
            if ours and carrier in _CARRIERS:
                found[ours + name] = value
    return found if len(found) <= OWN_ATTRIBUTES else dict(islice(found.items(), OWN_ATTRIBUTES))


def _unquoted(value: Any) -> Any:
    """Some instrumentations write each value of the metadata as JSON."""
    return parse_json(value) if type(value) is str and value.startswith('"') else value


def _as_label(value: Any) -> str:
    return str(value).lower() if type(value) in (bool, float) else as_name(value)


def _is_sampled(found: Attributes, trace_state: str) -> bool:
    one_in, share = as_number(found.get("SampleRate", 1)), as_number(found.get("sampler.param", 1))
    return (one_in or 1) > 1 or 0 < (share or 1) < 1 or bool(trace_state and _THRESHOLD.search(trace_state))
