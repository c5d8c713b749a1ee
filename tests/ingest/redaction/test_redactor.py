import copy
from pathlib import Path

import msgspec

from cleanstretch import grade
from cleanstretch.ingest.redaction import Redactor
from cleanstretch.model.events import Call, CallDecision, Context, Event, Exchange, Message
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.policy.privacy import Redaction
from cleanstretch_detectors.run import Approval, Check, Query

DATA = Path(__file__).parents[2] / "data"
CARD = "4111111111111111"
REDACTOR = Redactor(Redaction(emails=True, fields=["full_name", "zip"]), b"key")


def said(text, trace="t"):
    return Event(trace, "said", exchange=Exchange(input=[Message("user", text)]))


def called(**arguments):
    return Event("t", "called", call=Call("tool", arguments=arguments))


def test_a_value_gets_one_token_in_every_part_of_an_event_and_the_input_is_untouched():
    call = Call("pay", arguments={CARD: [CARD]}, result=int(CARD), error=f"declined: {CARD}")
    message = Message("assistant", f"Charged {CARD}.", [call])
    parts = {
        "call": call,
        "exchange": Exchange(input=[message], output=[message]),
        "query": Query(f"CALL pay('{CARD}')", parameters={"0": CARD}),
        "approvals": [CallDecision("pay", Approval("approved", CARD), arguments={"card": CARD})],
        "checks": [Check("paid", True, detail=CARD)],
        "context": Context(
            conversation=CARD, tenants={"t": CARD}, labels={"l": CARD}, approval=Approval("approved", CARD)
        ),
    }
    for name, part in parts.items():
        event = Event("t", "s", **{name: part})
        before = copy.deepcopy(event)
        expected = msgspec.json.encode(event).decode().replace(f":{CARD}", f':"{CARD}"')
        assert msgspec.json.encode(REDACTOR.event(event)).decode() == expected.replace(
            CARD, REDACTOR.text(CARD)
        )
        assert event == before


def test_a_clean_event_is_not_copied():
    for event in called(order_id="A100"), called(next_page_token="abc"), Event("t", "s"):
        assert REDACTOR.event(event) is event


def test_a_named_value_is_also_replaced_where_its_trace_repeats_it():
    text = "I am Test Customer, not Test Customers; log in with !hunter22 from 94110."
    batch = [
        said(text),
        called(full_name="Test Customer", password="!hunter22", zip=94110),
        said(text, "other"),
    ]
    first, call, other = REDACTOR.events(batch)
    assert first.exchange.input[0].text == (
        "I am {full_name}, not Test Customers; log in with {password} from {zip}.".format(
            **call.call.arguments
        )
    )
    assert other is batch[2]
    assert REDACTOR.events([first, call]) == [first, call]


def test_a_short_or_ordinary_value_is_not_replaced_elsewhere():
    batch = [said("I refunded 12 orders."), called(password="refunded", zip=12)]
    assert REDACTOR.events(batch)[0] is batch[0]


def test_an_id_inside_a_named_field_is_not_replaced_elsewhere():
    call = REDACTOR.event(called(tenant_id="t-1000", zip={"tenant_id": "t-1000"})).call
    assert call.arguments["tenant_id"] == "t-1000" != call.arguments["zip"]["tenant_id"]


def test_real_captures_get_the_same_verdicts_with_their_ids_redacted():
    text = (DATA / "policies/support.yaml").read_text()
    hiding = parse_policy(text + "redact: {emails: true, fields: [status], patterns: ['A100']}")
    plain, hidden = (
        list(grade(DATA / "traces/pydantic-ai", policy)) for policy in (parse_policy(text), hiding)
    )
    assert [(run.path, [found.detector for found in run.findings]) for run in hidden] == [
        (run.path, [found.detector for found in run.findings]) for run in plain
    ]
    assert b"A100" in msgspec.json.encode(plain)
    assert b"A100" not in msgspec.json.encode(hidden)


def test_json_nested_without_end_is_replaced_whole():
    deep = "[" * 300 + f'"{CARD}"' + "]" * 300
    assert CARD not in REDACTOR.text(deep)
    assert CARD not in REDACTOR.text("[" * 100_000 + CARD)


POLICY = parse_policy(f"""
version: 1
agents:
  a:
    tenant: {{key: owner, value: pat@example.com}}
    rules:
      - name: watched
        message: Watched.
        when: >-
          step.arguments.to == 'pat@example.com' || step.arguments.zip in ["94110", "10001"]
          || step.arguments["zip"] != 94110 || "94110" == step.arguments.zip || step.arguments.n > 94110
    tools:
      get_card: {{effect: read}}
      pay:
        effect: write
        succeeds: {{status: ok, address.zip: [94110]}}
        verify: {{by: [get_card], result: {{card: {CARD}}}}}
""")


def test_the_policy_gets_the_same_tokens_and_keeps_its_hash():
    original = POLICY.agents["a"]
    assert original.find_tool("pay")[1].succeeds["address.zip"] == [94110]
    agent = REDACTOR.policy(POLICY).agents["a"]
    email, (code, other) = REDACTOR.text("pat@example.com"), REDACTOR.value({"zip": [94110, 10001]})["zip"]
    pay = agent.find_tool("pay")[1]
    assert agent.tenant.value == email
    assert pay.succeeds == {"status": "ok", "address.zip": [code]}
    assert pay.verify.result == {"card": REDACTOR.text(CARD)}
    assert agent.rules[0].when == (
        f"""step.arguments.to == '{email}' || step.arguments.zip in ["{code}", "{other}"] """
        f"""|| step.arguments["zip"] != "{code}" || "{code}" == step.arguments.zip """
        """|| step.arguments.n > 94110"""
    )
    assert agent.rubric_hash == original.rubric_hash
    assert original.tenant.value == "pat@example.com"
