import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanstretch import InputError
from cleanstretch.evals.cases.case import Case, load_cases
from cleanstretch.model.policy.loader import parse_model
from cleanstretch.model.yaml_text import yaml_text

GOOD = "version: 1\nkind: real\ngoal: Go.\nstate: {orders: []}\nwrites: {cancel: [{}]}\nexpect: []\n"


def load(tmp_path, text, name="one.yaml"):
    (tmp_path / name).write_bytes(text.encode())
    return load_cases([tmp_path])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("version: 1", "version: 2"), "1: version: this release reads version 1"),
        (GOOD.replace("goal", "gaol"), "3: gaol: unknown key; did you mean 'goal'?"),
        (GOOD.replace("real", "adverserial"), "did you mean 'adversarial'?"),
        (GOOD.replace("expect: []\n", ""), "needs the key 'expect'"),
        (GOOD + "name: ../up", "7: name: '../up' names a folder"),
        (
            GOOD + "reads: {list: [{finds: order}]}",
            "7: reads.list[0].finds: 'order' is not under `state`; did",
        ),
        (GOOD + "reads: {cancel: []}", "writes.cancel: is also under `reads`"),
        (GOOD + "inject: [{tool: cancle, fault: denial}]", "7: inject[0].tool: 'cancle' is not under"),
        (GOOD + "inject: [{tool: cancel, fault: hostile_result}]", "inject[0].fault: needs `returns`"),
        (GOOD.replace("[{}]", "[{updates: orders}]"), "5: writes.cancel[0].updates: needs `set`"),
        (GOOD.replace("[{}]", "[{adds: orders, raises: X}]"), "raises: cannot go with `adds`"),
        (GOOD.replace("expect: []", "expect: [{count: 1}]"), "6: expect[0]: needs either `wrote` or `state`"),
        (GOOD.replace("expect: []", "expect: [{wrote: cancel, count: -1}]"), "6: expect[0].count: must be"),
    ],
)
def test_a_mistake_is_told_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"one\.yaml:.*{re.escape(message)}"):
        load(tmp_path, text)


def test_the_digest_follows_the_exam_and_not_the_layout(tmp_path):
    [case] = load(tmp_path, GOOD)
    [same] = load(tmp_path, "\ufeff# A note\r\n" + GOOD.replace("real", "Scripted").replace("\n", "\r\n\r\n"))
    [other] = load(tmp_path, GOOD.replace("[{}]", "[{returns: 1}]"))
    assert case.name == "one"
    assert case.digest == same.digest != other.digest


def test_no_case_and_two_of_one_name_are_errors(tmp_path):
    with pytest.raises(InputError, match="no case file"):
        load_cases([tmp_path])
    load(tmp_path, GOOD)
    with pytest.raises(InputError, match="already has a case named 'ONE'"):
        load(tmp_path, GOOD + "name: ONE", "two.YML")


TEXT = st.text(max_size=8) | st.sampled_from(
    ["no", "oFf", "007", "1e5", "null", "~", "<<", "a: b", "a\xa0b", "x "]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(-1e15, 1e15).map(lambda n: round(n, 9))
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(VALUES)
def test_what_is_written_is_read_back(value):
    text = yaml_text({"version": 1, "kind": "real", "goal": "Go.", "context": {"value": value}, "expect": []})
    assert parse_model(text, Case, "case").context == {"value": value}
