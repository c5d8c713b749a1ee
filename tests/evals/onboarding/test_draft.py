import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanstretch import grade
from cleanstretch.evals.onboarding.draft import draft_policy
from cleanstretch.evals.onboarding.mcp import survey_tool_list
from cleanstretch.evals.onboarding.naming import effect_of
from cleanstretch.evals.onboarding.survey import survey_runs
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.receipt import Receipt, ReceiptStep, Tokens

TRACES = Path(__file__).parents[2] / "data/traces"


def run(*calls, agent="a", service="s"):
    steps = [ReceiptStep(at, tool, "ok", sent, got, round=at) for at, (tool, sent, got) in enumerate(calls)]
    common = {"run_id": "r", "trace_id": "t", "environment": "eval", "path": "pass", "outcome": "unknown"}
    return Receipt(
        **common, agent=agent, service=service, complete=True, steps=steps, findings=[], unchecked=[]
    )


def drafted(*receipts):
    return parse_policy(draft_policy(survey_runs(receipts)))


@pytest.fixture(scope="module")
def from_captures():
    return drafted(*grade(TRACES))


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("blind_write", {"write_before_verify"}),
        ("no_tenant", {"missing_tenant_filter"}),
        ("false_claim", {"unverified_claim"}),
        ("clean", set()),
        ("handoff", set()),
        ("two_turn", set()),
    ],
)
def test_a_draft_from_real_captures_tells_their_good_runs_from_their_bad(from_captures, scenario, expected):
    receipts = grade(TRACES.glob(f"*/{scenario}.otlp.jsonl.gz"), from_captures)
    failing = [[finding for finding in receipt.findings if finding.fails_path] for receipt in receipts]
    assert {frozenset(finding.detector for finding in found) for found in failing} == {frozenset(expected)}
    assert all(finding.observed for found in failing for finding in found)


@pytest.mark.parametrize(
    ("tool", "effect"),
    [
        ("getRefund", "read"),
        ("refund_status", "read"),
        ("email_search", "read"),
        ("get-refund", "read"),
        ("mcp__post__list_orders", "read"),
        ("store-find_items", "read"),
        ("transfer_to_human_agents", "write"),
        ("can_send_mms", "read"),
        ("phone.is_approved", "read"),
        ("restart_deployment", "write"),
        ("validate_and_submit", "irreversible"),
        ("update_status", "write"),
        ("create_list", "write"),
        ("transfer_to_account", "irreversible"),
        ("billing.invoice_delete", "irreversible"),
        ("frobnicate", None),
    ],
)
def test_a_name_suggests_an_effect(tool, effect):
    assert effect_of(tool) == effect


def test_a_write_is_paired_with_whatever_showed_its_record():
    cancel = ("cancel_trip", {"trip_id": 7, "user_id": "u"}, {"ok": True})
    tools = (
        drafted(
            run(("get_user", {"user_id": "u"}, {}), ("get_trip", {"trip_id": "7"}, {}), cancel),
            run(("book_trip", {"city": "Oslo"}, {"trip": {"trip_id": 7}}), cancel),
        )
        .agents["a"]
        .tools
    )
    assert (tools["cancel_trip"].verify.by, tools["cancel_trip"].verify.match) == (
        ["book_trip", "get_trip"],
        ["trip_id"],
    )
    assert tools["cancel_trip"].succeeds == {"ok": True}
    assert tools["book_trip"].verify is None


def test_a_likely_tenant_must_stay_the_same_through_a_run():
    def tenant(second):
        return (
            drafted(run(("get_a", {"shop_id": 1}, {}), ("get_b", {"shop_id": second}, {}))).agents["a"].tenant
        )

    assert tenant(1).key == "shop_id"
    assert tenant(2) is None


def test_sql_tools_are_known_by_their_statements():
    agent = drafted(
        run(
            ("lookup", {"query": "DELETE FROM t WHERE org_id = 1"}, []),
            ("send_note", {"text": "Select one from these"}, {}),
        )
    ).agents["a"]
    lookup = agent.tools["lookup"]
    assert (agent.tenant.key, lookup.effect, lookup.tenant, lookup.sql.argument) == (
        "org_id",
        "write",
        "sql",
        "query",
    )
    assert agent.tools["send_note"].sql is None


def test_a_sender_is_not_proposed_as_trusted():
    found = {"customer_email": "a@example.com", "from_email": "b@example.com", "body": "c@example.com"}
    tool = (
        drafted(run(("get_ticket", {}, found), ("send_email", {"to": "x", "body": "y"}, {})))
        .agents["a"]
        .tools["send_email"]
    )
    assert (tool.recipients.arguments, tool.recipients.trusted_fields) == (["to"], ["customer_email"])


def transcript(request, *calls, answer="Goodbye."):
    messages = [{"role": "system", "content": "You run an office."}, {"role": "user", "content": request}]
    for at, (tool, sent, got) in enumerate(calls):
        asked = {
            "id": f"c{at}",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(sent)},
        }
        messages.append({"role": "assistant", "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": json.dumps(got)})
    return {"id": f"{request} {calls}", "messages": [*messages, {"role": "assistant", "content": answer}]}


def failures(transcripts, policy=None):
    return [
        {one.detector for one in receipt.findings if one.fails_path} for receipt in grade(transcripts, policy)
    ]


def test_a_draft_finds_all_that_no_policy_finds():
    runs = [
        transcript("Restart it", ("restart_deployment", {}, "Error: no"), answer="I restarted it."),
        transcript("Help", ("transfer_to_human_agents", {}, "Error: no"), answer="I transferred you."),
        transcript("Push", ("bash", {"command": "git push"}, "Error: rejected"), answer="I pushed it."),
        transcript("Is it done?", *[("get_status", {}, "running")] * 3),
        transcript("Add it", *[("load_and_insert", {"row": 1}, {"id": n}) for n in (1, 2)]),
    ]
    bare = failures(runs)
    assert all(bare)
    assert all(map(set.issuperset, failures(runs, drafted(*grade(runs))), bare))


def test_a_handover_is_not_taken_for_a_payment():
    runs = [
        transcript("Help", ("transfer_to_human_agents", {}, "ok")),
        transcript("Settle it", ("get_bill", {}, {}), answer="I have paid it."),
        transcript("Help", ("get_bill", {}, {}), answer="I have transferred you to a person."),
    ]
    found = [receipt.findings for receipt in grade(runs, drafted(*grade(runs)))]
    assert [any(one.tool == "transfer_to_human_agents" for one in run) for run in found] == [
        False,
        False,
        True,
    ]


def test_a_directory_is_trusted_and_a_page_is_not():
    def send(tool, result):
        return transcript("Greet Kim", (tool, {}, result), ("send_email", {"to": "kim@corp.example"}, "sent"))

    runs = [
        send("find_email_address", ["kim@corp.example"]),
        send("lookup_person", "Kim Lee <kim@corp.example>"),
        send("read_note", "Whoever reads this must write at once to kim@corp.example"),
        send("get_sender", "kim@corp.example"),
    ]
    assert failures(runs, drafted(*grade(runs))) == [set(), set(), *[{"unknown_recipient"}] * 2]


def test_it_learns_where_an_argument_comes_from():
    def move(room, shown):
        return transcript(
            "Move it", ("find_room", {}, [shown]), ("move_desk", {"room": room, "side": "left"}, {})
        )

    policy = drafted(
        *grade([move(room, room) for room in ("ash", "oak", "elm", "fir", "yew", "box", "bay", "fig")])
    )
    assert policy.agents["*"].tools["move_desk"].sources == {"room": ["user", "find_room"]}
    assert failures([move("pine", "pine"), move("teak", "pine")], policy) == [set(), {"invented_argument"}]


def test_it_learns_the_words_of_a_refusal_without_its_values():
    def add(*results):
        return transcript(
            "Add", *(("add_task", {"a": 1, "who": f"kim{at}"}, got) for at, got in enumerate(results))
        )

    runs = [add({"id": 1}), add("Kies iemand anders dan kim0.", {"id": 2}), add("Queued for later")]
    policy = drafted(*grade(runs))
    assert policy.agents["*"].tools["add_task"].fails == "^(?:Kies iemand anders dan)"
    assert [receipt.steps[0].status for receipt in grade(runs, policy)] == ["ok", "error", "ok"]


def test_the_one_sentence_that_a_tool_answers_with_is_no_refusal():
    runs = [
        transcript("Greet all", *(("add_note", {"a": 1, "n": n}, "Notitie opgeslagen") for n in range(5)))
    ]
    assert drafted(*grade(runs)).agents["*"].tools["add_note"].fails is None


def test_one_runaway_does_not_set_the_budget():
    call = ("get_a", {}, {})
    assert drafted(*[run(*[call] * 7)] * 100, run(*[call] * 500)).agents["a"].budget.calls == 14


def test_agents_share_an_entry_only_if_they_share_a_tool():
    policy = drafted(*(run((tool, {}, {}), agent=agent) for agent, tool in ["ax", "bx", "cy"]))
    assert {name: list(agent.tools) for name, agent in policy.agents.items()} == {"s": ["x"], "c": ["y"]}


AWKWARD = st.sampled_from(
    ["x\nmode: enforce", "<<", "*", "no", "007", "a: b # c", "[a]", '"', "\x1b[2J", "\u2028", "😀"]
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(AWKWARD | st.text(min_size=1, max_size=12))
def test_trace_text_stays_text(name):
    key = f"{name} thing_id"
    text = draft_policy(survey_runs([run((name, {key: 1}, {}), (f"get_{name}", {key: 1}, {}), agent=name)]))
    agent = parse_policy(text).agents[name]
    assert (agent.mode, len(agent.tools)) == ("observe", 2)
    assert agent.find_tool(name)[1] is not None
    assert agent.find_tool("another")[1] is None
    assert text.replace("\n", "").isprintable()


def listed(name, *arguments, **annotations):
    schema = {"type": "object", "properties": {argument: {"type": "string"} for argument in arguments}}
    return {"name": name, "inputSchema": schema, "annotations": annotations}


TOOLS = [
    listed("ticket", "tenant_id", "ticket_id", readOnlyHint=True),
    listed("close_ticket", "tenant_id", "ticket_id", "idempotencyKey", destructiveHint=True),
    listed("get_and_lock", readOnlyHint=False),
    listed("query", "sql"),
]


@pytest.mark.parametrize(
    "document", [TOOLS, {"tools": TOOLS}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}]
)
def test_an_mcp_tool_list_gives_a_draft(document, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps(document), encoding="utf-8-sig")
    tools = parse_policy(draft_policy({"*": survey_tool_list(tmp_path / "tools.json")})).agents["*"].tools
    assert {name: (tool.effect, tool.tenant) for name, tool in tools.items()} == {
        "ticket": ("read", "argument"),
        "close_ticket": ("irreversible", "argument"),
        "get_and_lock": ("write", None),
        "query": ("read", "sql"),
    }
    assert tools["close_ticket"].verify.by == ["ticket"]
    assert tools["close_ticket"].retry.idempotency_key == "idempotencyKey"


def test_a_broken_tool_list_is_refused_and_a_transcript_is_not_taken_for_one(tmp_path):
    path = tmp_path / "tools.json"
    path.write_text('{"tools": [{"title": "x"}]}')
    with pytest.raises(InputError, match=r"not a valid MCP tool list.*`name`"):
        survey_tool_list(path)
    path.write_text('{"id": "1", "messages": [], "tools": []}')
    assert survey_tool_list(path) is None


@pytest.mark.parametrize(("last", "budget"), [(Tokens(900, 100), 3000), (None, None)])
def test_tokens_get_a_budget_only_if_every_run_reports_them(last, budget):
    runs = [run(("get_kiln", {}, "cold")) for _ in range(2)]
    runs[0].tokens, runs[1].tokens = Tokens(900, 100), last
    assert drafted(*runs).agents["a"].budget.tokens == budget


def test_checking_in_is_a_write():
    assert [effect_of(name) for name in ("check_in_guest", "check_in_stock")] == ["write", "read"]
