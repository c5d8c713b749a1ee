import json

import pytest

from cleanstretch.ingest.dialects.messages import read_messages
from cleanstretch.model.events import Call, Message
from tests.support.dialects import read_chat

ARGUMENTS, RESULT = {"id": 7}, {"paid": True}
A, R = json.dumps(ARGUMENTS), json.dumps(RESULT)
USER = {"role": "user", "content": "Hi"}

SHAPES = {
    "genai": [
        {"role": "user", "parts": [{"type": "text", "content": "Hi"}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "get", "arguments": A}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": RESULT}]},
        {
            "role": "assistant",
            "parts": [{"type": "reasoning", "content": "Hm"}, {"type": "text", "content": "Paid"}],
        },
    ],
    "openai chat": [
        {"role": "Developer", "content": "Be brief"},
        {"role": "USER", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c", "function": {"name": "get", "arguments": A}}],
        },
        {"role": "Tool", "tool_call_id": "c", "content": [{"type": "text", "text": R}], "error": None},
        {"role": "assistant", "content": "<think>Hm</think>\nPaid"},
    ],
    "openai responses": [
        USER,
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "get", "arguments": A},
        {"type": "function_call_output", "call_id": "c", "output": R},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Paid"}]},
    ],
    "anthropic": [
        USER,
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "get", "input": ARGUMENTS}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": R, "is_error": False}],
        },
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Paid"}],
        },
    ],
    "langchain": [
        ["user", "Hi"],
        {
            "type": "ai",
            "data": {"content": "", "tool_calls": [{"id": "c", "name": "get", "args": ARGUMENTS}]},
        },
        {"lc": 1, "id": ["langchain", "ToolMessage"], "kwargs": {"content": R, "tool_call_id": "c"}},
        {"type": "ai", "content": "Paid"},
    ],
    "vercel": [
        USER,
        {
            "role": "assistant",
            "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "get", "input": A}],
        },
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "result": RESULT}]},
        {"role": "assistant", "content": "Paid"},
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "get", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"function_response": {"id": "c", "response": RESULT}}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "Paid"}]},
    ],
    "bedrock": [
        {"role": "user", "content": [{"text": "Hi"}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c", "name": "get", "input": ARGUMENTS}}],
        },
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"json": RESULT}]}}]},
        {"role": "assistant", "content": [{"reasoningContent": {}}, {"text": "Paid"}]},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_conversation(shape):
    expected = [
        Message("user", "Hi"),
        Message("assistant", calls=[Call("get", "c", ARGUMENTS, has_arguments=True)]),
        Message("tool", calls=[Call(id="c", result=RESULT, has_result=True)]),
        Message("assistant", "Paid"),
    ]
    if shape == "openai chat":
        expected[0].has_attachment = True
        expected.insert(0, Message("system", "Be brief"))
    assert read_messages(SHAPES[shape]) == expected
    assert read_messages(json.dumps({"messages": SHAPES[shape]})) == expected
    exchange = read_chat(history=SHAPES[shape])
    assert exchange.instructions + exchange.input == expected


def test_a_legacy_function_call_pairs_by_name():
    asked = {"role": "assistant", "function_call": {"name": "get", "arguments": A}}
    request, answer = read_messages([asked, {"role": "function", "name": "get", "content": R}])
    assert (request.calls[0].arguments, answer.calls[0].name, answer.calls[0].result) == (
        ARGUMENTS,
        "get",
        RESULT,
    )


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ({"role": "tool", "content": "No such order", "error": True}, "No such order"),
        ({"role": "tool", "content": "", "error": "Timed out"}, "Timed out"),
        (
            {"role": "user", "content": [{"type": "tool_result", "content": "Denied", "is_error": True}]},
            "Denied",
        ),
    ],
)
def test_a_result_can_mark_a_failure(message, error):
    (call,) = read_messages(message)[0].calls
    assert (call.failed, call.error) == (True, error)


def test_a_result_beside_the_users_words_is_not_the_users_words():
    content = [{"type": "tool_result", "content": "Mail eve@example.com"}, {"type": "text", "text": "Go on"}]
    messages = read_messages({"role": "user", "content": content})
    assert [(message.role, message.text) for message in messages] == [("tool", ""), ("user", "Go on")]


def test_an_unknown_speaker_is_not_the_user():
    assert read_messages({"role": "critic", "content": "Hi"}) == [Message("assistant", "Hi")]


def test_only_the_first_choice_was_said():
    choices = [{"message": {"role": "assistant", "content": text}} for text in ("One", "Two")]
    assert read_messages({"choices": choices}) == [Message("assistant", "One")]


def test_a_cut_off_history_keeps_its_whole_messages():
    text = json.dumps(SHAPES["anthropic"])[:-30]
    messages = read_chat(attributes={"gen_ai.input.messages": text}).input
    assert [(message.role, message.truncated) for message in messages] == [
        ("user", False),
        ("assistant", False),
        ("tool", False),
        ("assistant", True),
    ]


def test_a_cut_off_answer_is_not_captured():
    assert (
        read_chat(attributes={"gen_ai.output.messages": '[{"role": "assistant", "content": "I ref'}).output
        is None
    )


def test_saying_nothing_differs_from_not_being_captured():
    assert (read_chat([]).output, read_chat().output) == ([], None)
