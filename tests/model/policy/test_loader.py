import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, PolicyError
from cleanstretch.model.policy.loader import load_policy, parse_policy, read_model
from cleanstretch.model.policy.schema import policy_schema

HERE = Path(__file__).parent
SUPPORT = (HERE.parents[1] / "data/policies/support.yaml").read_text()
MISTAKES = dict(case.split("\n", 1) for case in (HERE / "mistakes.txt").read_text().split("\n=== ")[1:])


def error_of(text):
    with pytest.raises(PolicyError) as raised:
        parse_policy(text)
    return str(raised.value)


def agent(body):
    return parse_policy(f"version: 1\nagents:\n  a: {body}").agents["a"]


@pytest.mark.parametrize("title", MISTAKES)
def test_a_mistake_gives_its_line_key_and_remedy(title):
    text, expected = MISTAKES[title].split(">>>\n")
    assert error_of(text) == expected.strip()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SUPPORT,
        SUPPORT.replace("\n", "\r\n"),
        SUPPORT.replace("\n", "  \n\n"),
        SUPPORT.replace("effect: ", "effect:\t"),
        SUPPORT.replace("effect: read", "effect: READ"),
        SUPPORT.replace("calls: 8", 'calls: "8"'),
        f"---\n{SUPPORT}---\n",
        json.dumps(yaml.safe_load(SUPPORT), indent="\t"),
    ],
    ids=["bom", "crlf", "blank lines", "inner tabs", "upper case", "quoted number", "markers", "json"],
)
def test_a_file_as_people_save_it_gives_the_clean_policy(saved, tmp_path):
    (tmp_path / "policy.yaml").write_bytes(saved.encode())
    assert load_policy(tmp_path / "policy.yaml") == parse_policy(SUPPORT)


@pytest.mark.parametrize(
    "written", ["007", "1e3", "1:30", "no", "off", "true", "0x1F", "1_000", "1.10", "2030-01-01"]
)
def test_a_tenant_is_read_as_written(written):
    assert agent(f"{{tenant: {{key: t, value: {written}}}}}").tenant.value == written


def test_values_get_the_type_that_their_key_asks_for():
    read = agent(
        "{severity: {loop: off}, only_listed_tools: yes,"
        " budget: {tokens: 60_000, calls: 1e2, duration: 1m30s},"
        " tools: {on: {effect: write, succeeds: {a: true, b: 200, c: '200', d: null, e: 1.5, f: ok}}}}"
    )
    assert (read.severity, read.only_listed_tools) == ({"loop": "off"}, True)
    assert (read.budget.tokens, read.budget.calls, read.budget.duration) == (60_000, 100, 90)
    assert json.dumps(list(read.tools["on"].succeeds.values())) == '[true, 200, "200", null, 1.5, "ok"]'


def test_own_keys_win_over_merged_ones_and_the_first_merge_over_the_second():
    tools = agent(
        "{tools: {a: &a {effect: read, poll: 2}, b: &b {effect: write, max_calls: 3},"
        " c: {poll: 9, <<: [*a, *b]}}}"
    ).tools
    assert (tools["c"].effect, tools["c"].poll, tools["c"].max_calls) == ("read", 9, 3)


def test_a_section_with_nothing_in_it_is_empty():
    assert parse_policy("version: 1\nagents:\n  a:\n    tools:\n").agents["a"].tools == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)), "100,000"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)), "64 levels"),
        ("[" * 500_000, "nest"),
        (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 1000}]", "aliases"),
        ("#" * (limits.POLICY_BYTES + 1), "1 MiB"),
        ("version: 1\nagents: {a: {tenant: {key: t, value: acme\xa0}}}", "no-break space"),
        ("version: 1\nagents:\xa0\n  a: {}", "holds a no-break space"),
        ("version: 1\nagents: {\u201c*\u201d: {}}", "left double quotation mark"),
        ("```yaml\nversion: 1", "cannot start with '`'"),
        ("version: 1\nagents: {a: {tools: {t: {effect: write, verify: {by: []}}}}}", "by: must not be empty"),
        ("version: 1\n\x00", "policy:2: YAML does not allow the character U+0000"),
        ("version: 1\nagents: {a: {}\nredact: {}", "starts on line 2"),
        ("version: 1\nagents:\n  *: {}", 'needs quotes, as in "*"'),
        ('version: 1\nredact: {patterns: ["\\d+"]}', "single quotes"),
        ("version: 1\n" + "".join(f"key{n}: 1\n" for n in range(500)), "and 400 more mistakes"),
    ],
    ids=lambda value: value[:20],
)
def test_unusable_text_is_refused_with_its_cause(text, cause):
    assert cause in error_of(text)


def test_control_characters_in_a_key_stay_out_of_the_terminal():
    assert "\x1b" not in error_of('version: 1\n"\\e[2J": 1')


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(PolicyError, match=r"gone\.yaml: cannot be read: No such file"):
        load_policy(tmp_path / "gone.yaml")
    (tmp_path / "old.yaml").write_text(f"{SUPPORT}# é", encoding="cp1252")
    with pytest.raises(PolicyError, match="save it as UTF-8"):
        load_policy(tmp_path / "old.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "wide.yaml").write_text(SUPPORT, encoding, newline="\r\n")
    assert load_policy(tmp_path / "wide.yaml") == parse_policy(SUPPORT)


def test_any_model_can_be_read(tmp_path):
    class Case(BaseModel):
        name: str
        repeats: int

    path = tmp_path / "case.yaml"
    path.write_text("name: 007\nrepeats: 7")
    assert read_model(path, Case) == Case(name="007", repeats=7)
    path.write_text("name: x\nrepeats: many")
    with pytest.raises(InputError, match=r"case\.yaml:2: repeats: must be a whole number"):
        read_model(path, Case, InputError)


SECTIONS = json.loads(policy_schema())["$defs"].values()
KEYS = st.sampled_from(sorted({key for section in SECTIONS for key in section.get("properties", ())}))
SCRAPS = st.sampled_from(
    [*"{}[]:,&*!|>'\"#%\t\n-?\\\x85\ud800", "<<", "*a", "&a ", "1e99", "null", "\n  ", "---"]
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.integers(0, len(SUPPORT)), st.integers(0, 12), SCRAPS | KEYS), max_size=3))
def test_a_damaged_file_loads_or_gives_a_policy_error(edits):
    text = SUPPORT
    for at, removed, inserted in edits:
        text = text[:at] + inserted + text[at + removed :]
    messages = []
    try:
        assert parse_policy(text).version == 1
    except PolicyError as error:
        messages = str(error).split("\n")
    assert all(message.startswith("policy:") and "Input should" not in message for message in messages)
