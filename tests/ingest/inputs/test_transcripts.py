import json
from random import Random

import msgspec
import pytest

from cleanstretch.ingest.inputs.transcripts import read_transcript, transcript_events
from cleanstretch.model.errors import InputError
from cleanstretch.model.events import Kind
from cleanstretch_detectors.run import Check
from tests.support.mutations import mutate_document

FUZZ_ROUNDS = 600


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*calls, role="assistant"):
    listed = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps({"n": n})}}
        for call_id, name, n in calls
    ]
    return {"role": role, "content": None, "tool_calls": listed}


def result(call_id, content, **fields):
    return {"role": "tool", "tool_call_id": call_id, "content": content, **fields}


def events(*messages, **fields):
    return transcript_events(read_transcript({"id": "run-1", "messages": list(messages), **fields}), 100)


def calls(found):
    return [event.call for event in found if event.kind is Kind.TOOL]


def pairs(*messages):
    return [(call.arguments["n"], call.result) for call in calls(events(*messages))]


OPENAI = [
    {"role": "system", "content": "Be kind."},
    user("Refund it."),
    asks(("a", "get_order", 1), ("b", "refund", 2)),
    result("a", '{"total": 5}'),
    result("b", "too late", error="too late"),
    says("I could not."),
]
ANTHROPIC = [
    user([{"type": "text", "text": "Refund it."}]),
    says(
        [
            {"type": "thinking", "thinking": "I refunded it, perhaps."},
            {"type": "tool_use", "id": "a", "name": "get_order", "input": {"n": 1}},
            {"type": "tool_use", "id": "b", "name": "refund", "input": {"n": 2}},
        ]
    ),
    user(
        [
            {"type": "tool_result", "tool_use_id": "b", "content": "too late", "is_error": True},
            {
                "type": "tool_result",
                "tool_use_id": "a",
                "content": [{"type": "text", "text": '{"total": 5}'}],
            },
        ]
    ),
    says([{"type": "text", "text": "I could not."}]),
]


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC], ids=["openai", "anthropic"])
def test_a_whole_run(messages):
    first, read, write, last, root = found = events(*messages, case="late", outcome="FAIL")
    assert [(call.name, call.arguments, call.result, call.failed) for call in calls(found)] == [
        ("get_order", {"n": 1}, {"total": 5}, False),
        ("refund", {"n": 2}, "too late", True),
    ]
    assert [message.text for message in first.exchange.input] == ["Refund it."]
    assert [(call.id, call.has_result) for call in first.exchange.output[0].calls] == [
        ("a", False),
        ("b", False),
    ]
    assert (first.exchange.output[0].text, last.exchange.output[0].text) == ("", "I could not.")
    assert last.exchange.input == first.exchange.output
    assert (root.kind, root.transcript_id, root.context.case) == (Kind.AGENT, "run-1", "late")
    assert root.checks == [Check("outcome", False, "transcript")]
    times = [time for event in (first, read, write, last) for time in (event.start, event.end)]
    assert [root.start, *times, root.end] == list(range(100, 110))
    assert {event.parent_id for event in found[:-1]} == {root.span_id}
    assert len({event.span_id for event in found}) == 5


def test_a_model_input_holds_only_what_is_new():
    *_, last, _ = events(user("1"), says("2"), user("3"), says("4"), user("5"), user("6"), says("7"))
    assert [message.text for message in last.exchange.input] == ["4", "5", "6"]


def test_the_trace_id_follows_the_id_and_the_content():
    same, *others = [
        found[0].trace_id
        for found in (
            events(*OPENAI),
            events(*OPENAI, id=2),
            events(*OPENAI[:-1]),
            events(*OPENAI, outcome=True),
        )
    ]
    assert (same, len(same)) == (events(*OPENAI)[0].trace_id, 32)
    assert len({same, *others}) == 4


def test_a_reused_id_answers_the_latest_open_call():
    messages = [asks(("a", "t", 1)), asks(("a", "t", 2)), result("a", "two"), says("Done.")]
    first, second = calls(events(*messages))
    assert (first.has_result, second.result) == (False, "two")
    assert first.id != second.id


@pytest.mark.parametrize("call_id", ["same", "", None])
def test_calls_that_share_an_id_are_answered_by_name_then_in_order(call_id):
    asked = asks((call_id, "t", 1), (call_id, "t", 2), (call_id, "u", 3))
    answers = result(call_id, "three", name="u"), result(call_id, "one"), result(call_id, "two")
    assert pairs(asked, *answers) == [(1, "one"), (2, "two"), (3, "three")]


def test_the_older_function_call_format():
    asked = {"role": "Assistant", "function_call": {"name": "t", "arguments": '{"n": 1}'}}
    assert pairs(asked, {"role": "function", "name": "t", "content": "one"}) == [(1, "one")]


def test_a_result_that_came_after_the_next_reply_ends_after_it():
    _, read, reply, *_ = events(asks(("a", "read", 1)), asks(("b", "write", 2)), result("a", "late"))
    assert read.start < reply.start < reply.end < read.end


def test_a_user_s_own_calls_are_not_the_agent_s():
    messages = [asks(("a", "t", 1)), asks(("a", "reboot", 2), role="user"), result("a", "user's")]
    assert pairs(*messages, result("a", "agent's")) == [(1, "agent's")]


def test_an_anthropic_result_with_no_content_is_an_empty_result():
    (call,) = calls(events(asks(("a", "t", 1)), user([{"type": "tool_result", "tool_use_id": "a"}])))
    assert (call.has_result, call.result) == (True, "")


def test_half_an_emoji_is_replaced():
    assert events(says("cut \ud83d"))[0].exchange.output[0].text == "cut \ufffd"


@pytest.mark.parametrize(
    ("outcome", "passed"), [(True, True), (False, False), ("pass", True), (0, False), (None, None)]
)
def test_outcomes(outcome, passed):
    assert read_transcript({"id": 7, "messages": OPENAI, "Outcome": outcome}).outcome is passed


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": "x" * 5000}, "longer than"),
        ({"case": ["a"]}, "`case` must be text"),
        ({"outcome": 0.5}, "`outcome` must be"),
        ({"messages": None}, "`messages` must be a list"),
        ({"messages": []}, "at least one"),
        ({"messages": [user("Hi"), {"content": "Done."}]}, "'run-1': message 2: .* with a `role`"),
        ({"messages": [{"role": "assistant", "reply": "Refunded."}]}, "needs `content`"),
        ({"messages": [says({"reply": "Refunded."})]}, "needs `content`"),
        ({"messages": ["Hi"]}, "with a `role`"),
        ({"messages": [{"role": "asistant"}]}, "'asistant' is none of"),
        ({"messages": [{"role": "assistant", "tool_calls": "refund"}]}, "must be a list"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]}, "with a name"),
        ({"messages": [says([{"type": "tool_use", "id": "a"}])]}, "with a name"),
        ({"messages": [asks(("a", "t", 1)), result("b", "x")]}, "'b' answers no"),
        ({"messages": [asks(("a", "t", 1)), result("a", "x"), result("a", "y")]}, "message 3"),
    ],
)
def test_a_malformed_transcript_names_the_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        read_transcript({"id": "run-1", "messages": OPENAI, **fields})


def test_damaged_transcripts_are_refused_or_give_storable_events():
    random = Random(1)
    read = 0
    for number in range(FUZZ_ROUNDS):
        seed = {"id": "r", "case": "c", "outcome": True, "messages": [OPENAI, ANTHROPIC][number % 2]}
        try:
            transcript = read_transcript(mutate_document(random, seed))
        except InputError:
            continue
        read += 1
        assert msgspec.msgpack.encode(transcript_events(transcript))
    assert read > FUZZ_ROUNDS / 10
