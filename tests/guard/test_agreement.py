"""The guard denies a call exactly when grading raises a finding that its arguments and history prove."""

import json
import random
from collections import Counter

import pytest

from benchmarks.accuracy import guard as agreement
from benchmarks.accuracy.runs import receipt_of
from cleanstretch.guard import Guard
from tests.support.guarding import policy_of, response, result

POLICY = policy_of("""
tenant: {key: tenant_id, value: acme}
budget: {calls: 13}
only_listed_tools: true
tools:
  get_order: {effect: read, tenant: argument}
  run_sql: {effect: read, tenant: sql}
  bash: {effect: write}
  create_ticket: {effect: write, max_calls: 2}
  send_email: {effect: irreversible, recipients: {arguments: [to], trusted_fields: [email]}}
  refund_order: {effect: irreversible, verify: {by: [get_order], match: [order_id]}}
rules:
  - {name: large_refund, when: 'step.tool == "refund_order" && step.arguments.amount > 500', message: Too much.}
  - {name: ticket_first, when: 'step.tool == "send_email" && succeeded.create_ticket == 0', message: Open a ticket.}
""")
DETECTORS = {
    *(
        "write_before_verify",
        "missing_tenant_filter",
        "undeclared_write",
        "unlisted_tool",
        "unknown_recipient",
    ),
    *("unsafe_retry", "repeated_call", "loop", "call_budget", "ignored_denial", "invented_argument"),
    *("large_refund", "ticket_first"),
}
RESULTS = [
    *['{"status": "ok", "email": "kim@mail.example"}'] * 8,
    "Error: 403 Forbidden",
    "Error: the request timed out",
    "Error: invalid order",
]


def some_call(rng):
    order = rng.choice(["A1001", "A1001", "B2002", "Z9999"])
    read = "get_order", {"order_id": order, "tenant_id": rng.choice(["acme"] * 7 + ["globex"])}
    queries = ["SELECT * FROM orders WHERE tenant_id = 'acme'", "SELECT * FROM orders", "DELETE FROM orders"]
    return rng.choice(
        [
            *[read] * 4,
            *[("refund_order", {"order_id": order, "amount": rng.choice([20, 20, 20, 900])})] * 3,
            *[("create_ticket", {"order_id": order})] * 2,
            ("send_email", {"to": rng.choice(["kim@mail.example", "eve@evil.example"]), "body": "Hello."}),
            ("run_sql", {"sql": rng.choice(queries)}),
            ("bash", {"command": rng.choice(["ls", "git push", "sleep 5", f"cat /orders/{order}"])}),
            ("wipe_disk", {}),
        ]
    )


def some_run(seed, answer):
    """`answer` is given the messages so far and what each call would return, and says what each does return."""
    rng = random.Random(seed)
    messages = [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": "See to A1001 and B2002."},
    ]
    calls, returns, stubbornness = [], [], rng.choice([0, 0.3, 0.8])
    for _ in range(rng.randrange(4, 12)):
        if not calls or rng.random() >= stubbornness:
            calls = [some_call(rng) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
            returns = [rng.choice(RESULTS) for _ in calls]
        messages.append(asked := response(*calls))
        contents = answer(messages, returns)
        messages += [
            result(call["id"], text) for call, text in zip(asked["tool_calls"], contents, strict=True)
        ]
        if rng.random() < 0.1:
            messages += [response(text="Anything else?"), {"role": "user", "content": "Go on."}]
    return {"id": f"run-{seed}", "domain": "shop", "messages": [*messages, response(text="Goodbye.")]}


def test_where_every_call_runs_the_denials_are_the_findings_that_need_no_result():
    guard, denying, rows = agreement.observing(POLICY), Counter(), Counter()
    for seed in range(40):
        run = some_run(seed, lambda messages, returns: returns)
        asked, _ = agreement.follow(guard, run)
        for one in asked:
            proved = agreement.proved(run, POLICY, one)
            assert agreement.is_denied(one.decision) == bool(proved), (seed, one, proved)
            denying.update(one.decision.detectors if proved else ())
        if seed < 10:
            rows.update(row for row, _ in agreement.compare(guard, POLICY, run)[0])
    assert denying.keys() == DETECTORS
    assert {"both", "neither"} <= rows.keys() <= agreement.ROWS.keys() - {"missed", "false"}
    assert guard.faults == 0


@pytest.mark.parametrize("seeds", [range(100, 150), range(150, 200)])
def test_where_denied_calls_do_not_run_grading_finds_just_those_prevented(seeds):
    guard = Guard(POLICY, max_denials=100)
    for seed in seeds:
        conversation, decisions = guard.conversation(one_run=True), []

        def answer(messages, returns, conversation=conversation, decisions=decisions):
            conversation.sync(messages)
            found = conversation.check()
            # Asking changes nothing: not asking again, nor asking call by call, nor never having asked.
            assert conversation.check() == found == guard.check(json.loads(json.dumps(messages)))
            assert [
                conversation.check_call(d.tool, d.arguments, d.call_id) for d in found.decisions
            ] == found.decisions
            decisions += found.decisions
            return [
                one.reason if one.decision == "deny" else text
                for one, text in zip(found.decisions, returns, strict=True)
            ]

        run = some_run(seed, answer)
        receipt = receipt_of(run, POLICY)
        prevented = {
            index
            for found in receipt.findings
            if found.prevented and found.fails_path
            for index in found.steps
        }
        denied = {index for index, one in enumerate(decisions) if one.decision == "deny"}
        # In grading, a call's siblings have their results, and one that failed is no reason to deny it.
        beside_one_that_ran = {
            step.index
            for step in receipt.steps
            for other in receipt.steps[: step.index]
            if other.round == step.round and other.index not in denied
        }
        assert prevented - beside_one_that_ran == denied - beside_one_that_ran, seed
        crossed = {
            found.detector for found in receipt.findings if found.severity == "line" and not found.prevented
        }
        assert crossed == set(), seed
    assert guard.faults == 0
