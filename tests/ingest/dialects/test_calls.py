import json

import pytest

from cleanstretch.model.limits import NAME_CHARACTERS, NESTING, PAYLOAD_CHARACTERS
from tests.support.dialects import read_span, read_tool

ORDER = {"id": "A1", "paid": True, "note": None}
TEXT = json.dumps(ORDER)


def returning(result):
    return read_tool({"gen_ai.tool.call.result": result}).call


@pytest.mark.parametrize(
    "result",
    [
        ORDER,
        TEXT,
        json.dumps(TEXT),
        repr(ORDER),
        "Order(id='A1', paid=True, note=None)",
        {"content": [{"type": "text", "text": TEXT}], "isError": False},
        {"content": [{"type": "text", "text": "Found it"}], "structuredContent": ORDER},
        [{"type": "text", "text": TEXT}],
        {"type": "json", "value": ORDER},
        {"type": "tool", "data": {"content": TEXT, "tool_call_id": "c"}},
        {"graph": None, "update": {"messages": [{"content": TEXT, "tool_call_id": "c"}]}, "goto": []},
        f"content={TEXT!r} name='refund' tool_call_id='c'",
    ],
)
def test_every_spelling_of_a_result_is_one_value(result):
    call = returning(result)
    assert (call.result, call.failed, call.result_truncated) == (ORDER, False, False)


@pytest.mark.parametrize(
    "result",
    [
        *(
            "007",
            "1.10",
            "1e5",
            "",
            "[1] Smith's paper",
            "{name}",
            "[see below",
            "[note]",
            "content='x' only",
        ),
        *({"content": []}, {"content": ["a"], "title": "t"}, [{"text": "a"}], {"result": 1}),
        *({"type": "text", "value": "a", "label": "b"}, [{"type": "text", "text": "a", "author": "b"}]),
    ],
)
def test_what_only_resembles_an_envelope_is_kept(result):
    call = returning(result)
    assert (call.result, call.has_result, call.result_truncated) == (result, True, False)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            """{'a': "it's None", 'b': (1, -2.5), 3: 'True'}""",
            {"a": "it's None", "b": [1, -2.5], "3": "True"},
        ),
        (
            "{'fee': Decimal('1.50'), 'on': datetime.date(2026, 1, 2)}",
            {"fee": 1.5, "on": "datetime.date(2026, 1, 2)"},
        ),
        ('{"id": 123456789012345678901234567890}', {"id": "123456789012345678901234567890"}),
        ('{"score": NaN, "name": "\\ud83d"}', {"score": "nan", "name": "?"}),
        ("None", None),
        ("42.5", 42.5),
    ],
)
def test_values_beyond_json_become_plain(text, value):
    assert returning(text).result == value


@pytest.mark.parametrize(
    "result",
    [
        {"content": [{"type": "text", "text": "403 Forbidden"}], "isError": True},
        {"type": "error-text", "value": "403 Forbidden"},
        {"content": "403 Forbidden", "tool_call_id": "c", "status": "error"},
        "content='403 Forbidden' tool_call_id='c' status='error'",
    ],
)
def test_an_envelope_can_mark_a_failure(result):
    call = returning(result)
    assert (call.failed, call.error, call.result) == (True, "403 Forbidden", "403 Forbidden")


@pytest.mark.parametrize("text", [TEXT[:9], TEXT[:-1], TEXT[:16] + "...", repr([ORDER])[:-1], '{"a": "x}'])
def test_a_cut_off_structure_is_truncated(text):
    call = read_tool({"gen_ai.tool.call.arguments": text, "gen_ai.tool.call.result": text}).call
    assert (call.arguments_truncated, call.result_truncated, call.result) == (True, True, text)


@pytest.mark.parametrize(("levels", "truncated"), [(NESTING, False), (NESTING + 1, True), (500, True)])
def test_nesting_is_limited(levels, truncated):
    call = returning("[" * levels + "]" * levels)
    assert (call.result_truncated, str(call.result).count("[")) == (truncated, NESTING)


@pytest.mark.parametrize(
    "result", ["x" * (PAYLOAD_CHARACTERS + 1), ["x" * 1000] * 2000], ids=["text", "list"]
)
def test_size_is_limited(result):
    call = returning(result)
    assert call.result_truncated
    assert len("".join(call.result)) <= PAYLOAD_CHARACTERS


def test_a_name_is_limited():
    assert len(read_tool(tool="x" * 9999).call.name) == NAME_CHARACTERS


@pytest.mark.parametrize(
    ("given", "schema", "arguments"),
    [
        ("SELECT 1", None, "SELECT 1"),
        ("SELECT 1", {"properties": {"sql": {}}}, {"sql": "SELECT 1"}),
        ("SELECT 1", {"properties": {"sql": {}, "limit": {}}}, "SELECT 1"),
        ({"args": ["A1"], "kwargs": {"b": 2}}, {"a": {}, "b": {}}, {"a": "A1", "b": 2}),
        ({"args": [{"a": 1}], "kwargs": {}}, None, {"a": 1}),
        ({"args": ["-l"]}, None, {"args": ["-l"]}),
    ],
)
def test_arguments_are_named_only_by_a_schema(given, schema, arguments):
    attributes = {"tool.name": "run", "input.value": given, "tool.parameters": json.dumps(schema)}
    assert read_span(attributes).call.arguments == arguments
