import json

import pytest

from cleanstretch.ingest.inputs.transcripts import read_transcript, transcript_events
from cleanstretch.ingest.intake import Intake
from cleanstretch.model.codec import EVENTS
from cleanstretch.model.events import Kind, Message
from cleanstretch.model.model_inputs import instructions_of
from cleanstretch.model.policy.policy import NO_POLICY
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.runtime import plan
from tests.support.dialects import DATA, read_capture, read_chat, read_log, read_span
from tests.support.pipeline import graded
from tests.support.spans import READ, RunBuilder

PROMPT = Message("system", "Be brief.")
ASKED = {"role": "user", "content": "Hi"}
CHAT = {"gen_ai.operation.name": "chat"}
LLM = {"openinference.span.kind": "LLM"}


@pytest.mark.parametrize(
    "attributes",
    [
        CHAT | {"gen_ai.system_instructions": "Be brief."},
        CHAT | {"gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]'},
        CHAT | {"gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}]},
        CHAT | {"gen_ai.input.messages": json.dumps([{"role": "developer", "content": "Be brief."}, ASKED])},
        CHAT | {"gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "Be brief."},
        {"gen_ai.operation.name": "invoke_agent", "system_prompt": "Be brief."},
        LLM | {"input.value": json.dumps({"instructions": "Be brief.", "input": [ASKED]})},
        LLM | {"llm.invocation_parameters": '{"system": [{"type": "text", "text": "Be brief."}]}'},
        LLM | {"input.value": '{"systemInstruction": {"parts": [{"text": "Be brief."}]}}'},
    ],
)
def test_the_system_prompt_is_kept_apart_from_the_conversation(attributes):
    exchange = read_span(attributes).exchange
    assert exchange.instructions == [PROMPT]
    assert exchange.input in (None, [Message("user", "Hi")])


def test_a_prompt_comes_in_events_and_logs_too():
    assert read_chat(events=[("gen_ai.system.message", {"content": "Be brief."})]).instructions == [PROMPT]
    (event,) = read_log("gen_ai.system.message", {"content": "Be brief."})
    assert (event.exchange.instructions, event.exchange.input) == ([PROMPT], None)


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("traces/*/clean.otlp.jsonl.gz")), ids=lambda p: p.parent.name
)
def test_every_framework_gives_its_prompt(path):
    exchanges = [event.exchange for event in read_capture(path) if event.exchange]
    assert any(message.text for exchange in exchanges for message in exchange.instructions)


def test_a_prompt_is_stored_once_and_redacted():
    run = RunBuilder()
    run.call(*READ)
    events = run.end()
    for event in events:
        if event.kind is Kind.MODEL:
            event.exchange.instructions = [Message("system", "Pay with 4111 1111 1111 1111.")]
    (stored,) = Intake(NO_POLICY, b"key").admit(events).values()
    spans = {event.span_id: event for event in EVENTS.decode(EVENTS.encode(stored))}
    exchanges = [event.exchange for event in stored if event.kind is Kind.MODEL]
    assert [len(exchange.instructions) for exchange in exchanges] == [1, 0]
    for exchange in exchanges:
        (prompt,) = instructions_of(exchange, spans)
        assert prompt.text.startswith("Pay with ")
        assert "4111 1111" not in prompt.text


class Listener(Detector):
    """Reports what it heard, in order."""

    name, severity = "listener", "note"

    def __init__(self, rubric, run):
        super().__init__(rubric, run)
        self.heard = []

    def instructions(self, message):
        self.heard.append(message.text)

    user = instructions

    def finish(self):
        self.report("heard", json.dumps(self.heard))


@pytest.mark.parametrize(
    ("fields", "before", "between", "heard"),
    [
        ({}, [], [], [None, "Hi"]),
        ({"system": "A"}, [], [], ["A", "Hi"]),
        ({}, ["A", "B"], ["A", "C"], ["A", "B", "Hi", "C"]),
    ],
)
def test_detectors_hear_each_part_once(fields, before, between, heard, monkeypatch):
    monkeypatch.setattr(plan, "built_in", lambda: {"listener": Listener})
    first, later = ([{"role": "system", "content": text} for text in texts] for texts in (before, between))
    reply = {"role": "assistant", "content": "Hello."}
    transcript = read_transcript({"id": "t", "messages": [*first, ASKED, reply, *later, reply], **fields})
    policy = "{version: 1, agents: {'*': {budget: {calls: 9}}}}"
    (receipt,) = graded(transcript_events(transcript), policy)
    assert json.loads(receipt.findings[0].message) == heard
