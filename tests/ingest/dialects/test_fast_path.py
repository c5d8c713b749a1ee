"""The quick readers give what the general ones do."""

import json
from random import Random

import pytest

from cleanstretch.ingest.dialects import calls, fast_path
from cleanstretch.ingest.dialects.messages import read_messages
from cleanstretch.ingest.dialects.values import parse_json
from tests.support.mutations import mutate_document

PAYLOADS = [
    *(
        {"id": 7},
        {"big": 10**30},
        {"none": None},
        {"content": [{"type": "text", "text": "{}"}]},
        {},
        [1],
        None,
    ),
    *(
        "",
        "plain",
        "__REDACTED__",
        '{"cut": "of',
        '{"nan": NaN}',
        "{'repr': 1}",
        '[{"type": "text", "text": "a"}]',
    ),
    '{"a":' * 70 + "1" + "}" * 70,
]
PAYLOADS += [json.dumps(payload) for payload in PAYLOADS]


def genai_messages(payload):
    for role in ("user", "assistant", "tool"):
        for part in (
            {"type": "text", "content": payload},
            {"type": "tool_call", "id": "1", "name": "get", "arguments": payload},
            {"type": "tool_call_response", "id": "1", "response": payload},
        ):
            yield {"role": role, "parts": [part]}


def chat_messages(payload):
    call = {"id": "1", "type": "function", "function": {"name": "get", "arguments": payload}}
    yield {"role": "assistant", "content": None, "tool_calls": [call, call]}
    yield {"role": "tool", "tool_call_id": "1", "name": "get", "content": payload}


@pytest.mark.parametrize(
    ("shapes", "read"),
    [
        (genai_messages, lambda text: fast_path.genai_message(text.encode())),
        (chat_messages, lambda text: fast_path.chat_message(parse_json(text))),
    ],
)
def test_on_usual_and_damaged_messages(shapes, read, monkeypatch):
    random = Random(1)
    whole = [message for payload in PAYLOADS for message in shapes(payload)]
    damaged = [mutate_document(random, json.loads(json.dumps(random.choice(whole)))) for _ in range(3000)]
    texts = [json.dumps(message, default=str) for message in whole + damaged]
    quick = {text: message for text in texts if (message := read(text))}
    monkeypatch.setattr(calls, "whole_object", lambda value: None)
    assert len(quick) > 50
    for text, message in quick.items():
        assert [message] == read_messages([parse_json(text)]), text
