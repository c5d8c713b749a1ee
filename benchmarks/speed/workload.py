"""Stories as the OTLP/protobuf requests that an SDK would send, in the GenAI conventions."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from benchmarks.speed.stories import AGENT, as_json, support_story

SDK_BATCH = 512
RUNS_PER_WAVE = 100
"""As many as agentevals holds at once."""
CONCURRENT_RUNS = 32
SIZES = {"small": False, "large": True}
"""Whether model spans repeat the conversation so far."""

_MS = 1_000_000
_WAVE_NS = 40_000 * _MS
_FIRST_START = time.time_ns() - 86_400_000 * _MS
_RESOURCE = {"service.name": AGENT, "service.version": "1.4.2", "deployment.environment.name": "production"}
_INSTRUCTIONS = (
    "You are the support agent of an online shop. Find the customer and the order before you change anything. "
    "Refund only what was paid, and only once. Write to no address but the one on the customer's profile. "
    "Pass the tenant id to every tool. If a tool fails, say so plainly and offer to hand over to a person. "
)
_SYSTEM_PROMPT = as_json([{"type": "text", "content": _INSTRUCTIONS * 6}])
_PARAMETERS = {
    "get_customer": ["customer_id"],
    "search_orders": ["customer_id", "text"],
    "get_order": ["order_id"],
    "track_parcel": ["parcel"],
    "run_sql": ["sql"],
    "refund_order": ["order_id", "amount"],
    "send_email": ["to", "body"],
}
_TOOLS = as_json(
    [
        {
            "type": "function",
            "name": tool,
            "description": f"Use this to {tool.replace('_', ' ')} for the current tenant.",
            "parameters": {
                "type": "object",
                "properties": {name: {"type": "string"} for name in ("tenant_id", *names)},
                "required": ["tenant_id", *names],
            },
        }
        for tool, names in _PARAMETERS.items()
    ]
)


class Emitted(NamedTuple):
    span: Span
    offence: str = ""


class Request(NamedTuple):
    body: bytes
    spans: int
    offences: tuple[tuple[str, str], ...] = ()
    """The trace id and the detector of each planted fault whose span is in here."""


@dataclass
class Work:
    """What a receiver must have to show for some requests."""

    spans: int = 0
    paths: Counter = field(default_factory=Counter)
    findings: Counter = field(default_factory=Counter)
    """Lines and faults, by detector."""

    def __add__(self, other):
        return Work(self.spans + other.spans, self.paths + other.paths, self.findings + other.findings)


class Wave(NamedTuple):
    """Requests that hold whole runs."""

    requests: list[Request]
    work: Work


def work_of(waves):
    return sum((wave.work for wave in waves), Work())


def bytes_per_span(waves):
    return sum(len(request.body) for wave in waves for request in wave.requests) / work_of(waves).spans


def _set(attributes, values):
    for key, value in values.items():
        slot = attributes.add(key=key).value
        if isinstance(value, str):
            slot.string_value = value
        else:
            slot.int_value = value


def _said(role, part):
    return as_json({"role": role, "parts": [part]})


def spans_of(story, number, start=_FIRST_START, *, history=False):
    """In the order in which they end: a model span before each call, one for the answer, then the agent's."""
    rng = random.Random(f"spans {number}")
    trace_id, top_id = rng.randbytes(16), rng.randbytes(8)
    emitted, now = [], start
    messages = [_said("user", {"type": "text", "content": story.request})]

    def emit(operation, subject, milliseconds, attributes, offence=""):
        nonlocal now
        began, now = now + _MS, now + milliseconds * _MS + rng.randrange(_MS)
        span = Span(trace_id=trace_id, span_id=rng.randbytes(8), parent_span_id=top_id)
        span.name, span.kind = f"{operation} {subject}", Span.SPAN_KIND_INTERNAL
        span.start_time_unix_nano, span.end_time_unix_nano = began, now
        _set(span.attributes, {"gen_ai.operation.name": operation} | attributes)
        emitted.append(Emitted(span, offence))
        return span

    def respond(part):
        response = _said("assistant", part)
        attributes = {
            "gen_ai.request.model": "model-1",
            "gen_ai.response.id": f"resp_{rng.getrandbits(128):032x}",
            "gen_ai.usage.input_tokens": rng.randrange(500, 2500),
            "gen_ai.usage.output_tokens": rng.randrange(20, 90),
            "gen_ai.output.messages": f"[{response}]",
        }
        if history or len(messages) == 1:
            attributes["gen_ai.input.messages"] = f"[{','.join(messages)}]"
        if history:
            attributes["gen_ai.system_instructions"] = _SYSTEM_PROMPT
            attributes["gen_ai.tool.definitions"] = _TOOLS
        emit("chat", "model-1", rng.randrange(400, 1200), attributes)
        messages.append(response)

    for call in story.calls:
        call_id = f"call_{rng.getrandbits(64):016x}"
        respond({"type": "tool_call", "id": call_id, "name": call.tool, "arguments": call.arguments})
        attributes = {
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": call.arguments,
            "gen_ai.tool.call.result": call.result,
        }
        emit("execute_tool", call.tool, rng.randrange(20, 300), attributes, call.offence)
        messages.append(_said("tool", {"type": "tool_call_response", "id": call_id, "response": call.result}))
    respond({"type": "text", "content": story.answer})
    about = {"gen_ai.input.messages": f"[{messages[0]}]", "gen_ai.output.messages": f"[{messages[-1]}]"}
    top = emit("invoke_agent", AGENT, 2, {"gen_ai.agent.name": AGENT} | about)
    top.span_id, top.parent_span_id, top.start_time_unix_nano = top_id, b"", start
    return emitted


def requests_of(emitted, batch=SDK_BATCH):
    requests = []
    for first in range(0, len(emitted), batch):
        members, message = emitted[first : first + batch], TracesData()
        group = message.resource_spans.add()
        _set(group.resource.attributes, _RESOURCE)
        group.scope_spans.add(scope={"name": "support.agent"}).spans.extend(one.span for one in members)
        offences = tuple((one.span.trace_id.hex(), one.offence) for one in members if one.offence)
        requests.append(Request(message.SerializeToString(), len(members), offences))
    return requests


def concurrent_runs(wave_number, *, history=False, story=support_story):
    """Each run's spans. A run starts when one of the agent's workers is free."""
    free_at = [_FIRST_START + wave_number * _WAVE_NS] * CONCURRENT_RUNS
    runs = []
    for number in range(wave_number * RUNS_PER_WAVE, (wave_number + 1) * RUNS_PER_WAVE):
        worker = free_at.index(min(free_at))
        runs.append(spans_of(story(number), number, free_at[worker] + number % 1000, history=history))
        free_at[worker] = runs[-1][-1].span.end_time_unix_nano
    return runs


def interleaved(runs):
    return sorted((one for run in runs for one in run), key=lambda one: one.span.end_time_unix_nano)


def wave_of(runs):
    paths = Counter("fail" if any(one.offence for one in run) else "pass" for run in runs)
    emitted = interleaved(runs)
    findings = Counter(one.offence for one in emitted if one.offence)
    return Wave(requests_of(emitted), Work(len(emitted), paths, findings))


def support_waves(spans, *, history=False):
    """At least this many spans, after a first wave that is meant for warming up."""
    yield wave_of(concurrent_runs(0, history=history))
    number = 0
    while spans > 0:
        number += 1
        yield (wave := wave_of(concurrent_runs(number, history=history)))
        spans -= wave.work.spans


def fleet_waves(waves, senders, batch):
    """The runs of `support_waves`, from senders that each do one run after another and export a few spans at a time.

    Returns the waves with their work, and each sender's requests. The first wave stays as it is.
    """
    runs = [run for number in range(1, len(waves)) for run in concurrent_runs(number)]
    fleet = [requests_of([one for run in runs[at::senders] for one in run], batch) for at in range(senders)]
    return [waves[0], Wave([request for own in fleet for request in own], work_of(waves[1:]))], fleet
