import asyncio
import base64
import hmac
import json
import socket

import pytest

from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ledger.backfill import record
from cleanstretch.ledger.metrics import catalog
from cleanstretch.model import limits
from cleanstretch.server.api.guard import GuardQuestion, ask_the_guard
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from cleanstretch.server.webhook.delivery import WebhookSender
from cleanstretch.server.webhook.message import headers_of
from tests.stack.parts.receiver import Receiver
from tests.support.pipeline import DATA, Pipeline
from tests.support.spans import RunBuilder

TOOLS = {
    "get_order": {"effect": "read"},
    "refund_order": {"effect": "write", "verify": {"by": ["get_order"]}},
}


@pytest.fixture(scope="module")
def listening():
    with Receiver() as server:
        yield server


@pytest.fixture
def receiver(listening):
    listening.posts, listening.status = [], 200
    return listening


@pytest.fixture
def start(tmp_path, receiver, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "a key\n")

    def start(agent=None, **webhook):
        policy = {
            "version": 1,
            "webhook": {"url": f"{receiver.url}/secret-path", "secret": "${HOOK_SECRET}"} | webhook,
            "agents": {"*": {"tools": TOOLS, "only_listed_tools": True} | (agent or {})},
        }
        return Pipeline.in_folder(tmp_path, json.dumps(policy))

    return start


def deliver(pipeline, after=0):
    pipeline.wait(after)
    asyncio.run(WebhookSender()(pipeline.context))


def straying(pipeline, tool="drop_table", **options):
    """A run that is still going, and has crossed a line."""
    run = RunBuilder(**options)
    pipeline.send(run.call(tool, {}, {}))
    return run


def test_a_crossing_is_posted_once_mid_run_and_signed(start, receiver):
    pipeline = start(pages_url="https://trust.example/")
    run = RunBuilder()
    pipeline.send(run.call("drop_table", {}, {}))
    pipeline.restart()
    deliver(pipeline)
    (post,) = receiver.posts
    pipeline.send(run.end())
    deliver(pipeline, 1000)
    assert receiver.posts == [post]
    finding = json.loads(post.body)["finding"]
    assert finding["id"] == post.headers["webhook-id"] == pipeline.ledger.run(run.run_id).findings[0].id
    assert finding["url"] == f"https://trust.example/runs/{run.trace_id}"
    signed = f"{finding['id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
    assert base64.b64decode(post.headers["webhook-signature"][3:]) == hmac.digest(b"a key", signed, "sha256")


def test_a_url_that_is_gone_gets_nothing_more_until_the_policy_is_reloaded(start, receiver):
    pipeline, sender = start(), WebhookSender()
    for status in (410, 200):
        receiver.status = status
        straying(pipeline)
        pipeline.wait(10)
        asyncio.run(sender(pipeline.context))
    assert (receiver.posts, pipeline.counts(catalog.WEBHOOK_MESSAGES)) == ([], {("gone",): 2})
    straying(pipeline)
    pipeline.context.use_policy(pipeline.context.policy_text, "the same policy")
    asyncio.run(sender(pipeline.context))
    assert len(receiver.posts) == 1


@pytest.mark.parametrize("exempt", [False, True])
def test_the_proxy_variables_are_honoured(start, receiver, monkeypatch, exempt):
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "example.com")
        pipeline = start()
        straying(pipeline)
        deliver(pipeline)
    assert [post.path for post in proxy.posts] == [f"{receiver.url}/secret-path"] * (not exempt)
    assert len(receiver.posts) == exempt


def test_the_signature_is_that_of_the_standard_webhooks_test_vector():
    secret = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
    headers = headers_of("msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}', secret)
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize("read_turns_up", [False, True])
def test_a_finding_that_rests_on_an_absence_waits_to_be_withdrawn(start, receiver, read_turns_up):
    pipeline, run = start(), RunBuilder()
    read = run.tool("get_order", {}, {})
    run.tool("refund_order", {}, {})
    pipeline.send(run.events[1:])
    deliver(pipeline, 3)
    deliver(pipeline, 50)
    assert not receiver.posts
    if read_turns_up:
        pipeline.send([read])
    deliver(pipeline, 10)
    assert len(receiver.posts) == (not read_turns_up)
    assert pipeline.counts(catalog.WEBHOOK_MESSAGES) == {("cancelled" if read_turns_up else "delivered",): 1}


@pytest.mark.parametrize("raised_mid_run", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_it_waits_no_longer_once_its_run_is_closed_and_whole(start, receiver, raised_mid_run, whole):
    pipeline, run = start(), RunBuilder()
    write = run.tool("refund_order", {}, {}, parent=None if whole else "a" * 16)
    if raised_mid_run:
        pipeline.send([write])
        deliver(pipeline, 10)
    pipeline.send(run.end())
    deliver(pipeline, 2)
    assert len(receiver.posts) == whole
    deliver(pipeline, 100)
    assert len(receiver.posts) == 1


@pytest.mark.parametrize(
    ("agent", "webhook", "environment", "sent"),
    [
        ({"mode": "observe"}, {}, "production", 0),
        ({}, {}, "ci", 0),
        ({"severity": {"unlisted_tool": "fault"}}, {}, "production", 0),
        ({"severity": {"unlisted_tool": "fault"}}, {"severities": ["line", "fault"]}, "production", 1),
    ],
)
def test_what_is_sent(start, receiver, agent, webhook, environment, sent):
    pipeline = start(agent, **webhook)
    straying(pipeline, environment=environment)
    deliver(pipeline, 100)
    assert sum(pipeline.counts(catalog.FINDINGS).values()) == 1
    assert len(receiver.posts) == sent


def test_environments_are_routed_apart(start, receiver):
    pipeline = start(url={"production": f"{receiver.url}/pager", "staging": f"{receiver.url}/chat"})
    for environment in ("prod-eu", "staging", "laptop"):
        straying(pipeline, environment=environment)
    deliver(pipeline)
    routes = {post.path: json.loads(post.body)["finding"]["environment"] for post in receiver.posts}
    assert routes == {"/pager": "production", "/chat": "staging"}


def test_a_recorded_run_pages_nobody(start, receiver):
    pipeline = start()
    capture = DATA / "traces/pydantic-ai/blind_write.otlp.jsonl.gz"
    (receipt,) = record(pipeline.context, read_inputs([capture]), environment="production")
    deliver(pipeline, 100)
    assert "line" in {finding.severity for finding in receipt.findings}
    assert not receiver.posts
    assert not pipeline.counts(catalog.WEBHOOK_MESSAGES)


@pytest.mark.parametrize("status", [500, 429, 404, 302])
def test_it_backs_off_and_then_delivers(start, receiver, caplog, status):
    pipeline, receiver.status = start(), status
    straying(pipeline)
    for _ in range(20):
        deliver(pipeline, 1)
    assert 4 <= pipeline.counts(catalog.WEBHOOK_ERRORS)[()] <= 5
    receiver.status = 200
    deliver(pipeline, 30)
    assert len(receiver.posts) == 1
    assert f"HTTP {status}" in caplog.text
    assert "secret-path" not in caplog.text


def test_nothing_goes_out_unsigned_when_the_secret_is_missing(start, receiver, monkeypatch, caplog):
    pipeline = start()
    monkeypatch.delenv("HOOK_SECRET")
    straying(pipeline)
    deliver(pipeline)
    assert not receiver.posts
    assert "HOOK_SECRET is not set" in caplog.text


def test_the_outbox_is_bounded_in_size_and_age(start, receiver, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_WEBHOOKS", 3)
    pipeline, receiver.status = start(), 503
    for _ in range(5):
        straying(pipeline)
    deliver(pipeline)
    assert pipeline.counts(catalog.WAITING_WEBHOOKS) == {(): 3}
    deliver(pipeline, limits.WEBHOOK_RETRY_SECONDS + 1)
    assert pipeline.counts(catalog.WEBHOOK_MESSAGES) == {("overflowed",): 2, ("expired",): 3}
    assert not pipeline.counts(catalog.WAITING_WEBHOOKS)


def test_trace_text_stays_text_in_slack_and_is_redacted(start, receiver):
    pipeline = start()
    markup = "<!channel> @here <https://x.example|pay> www.x.example 4242 4242 4242 4242"
    straying(pipeline, markup + "&" * 1000, environment=markup)
    deliver(pipeline)
    (post,) = receiver.posts
    body = json.loads(post.body)
    assert not set(body["text"]) & set("<>@./")
    for text in (body["blocks"][0]["text"], *body["blocks"][1]["elements"]):
        assert text["type"] == "plain_text"
        assert len(text["text"]) <= 3000
        assert not set(text["text"]) & set("<>")
    assert "&lt;!channel&gt;" in body["blocks"][0]["text"]["text"]
    assert b"4242 4242" not in post.body


async def test_a_url_that_hangs_delays_no_other(start, receiver, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_SECONDS", 600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pipeline = start(url={"staging": f"http://127.0.0.1:{silent.getsockname()[1]}", "*": receiver.url})
        for environment in ["staging"] * 8 + ["production"]:
            straying(pipeline, environment=environment)
            pipeline.wait(0.1)
        job = asyncio.create_task(WebhookSender()(pipeline.context))
        async with asyncio.timeout(30):
            while not receiver.posts:
                await asyncio.sleep(0.02)
        job.cancel()
        await asyncio.wait([job])
    assert [json.loads(post.body)["finding"]["environment"] for post in receiver.posts] == ["production"]


def finished(pipeline, **options):
    run = RunBuilder(**options)
    pipeline.send(run.end())
    pipeline.settle()
    return run.run_id


def checked(pipeline, run_id, passed, name="refunded"):
    report_outcome.handle(pipeline.caller, OutcomeReport(run_id, name, passed, detail="No such payment."))


def test_a_failed_outcome_is_posted_once_with_the_fields_of_a_finding(start, receiver):
    pipeline = start()
    straying(pipeline)
    deliver(pipeline)
    checked(pipeline, finished(pipeline), True)
    checked(pipeline, run_id := finished(pipeline), False)
    deliver(pipeline)
    checked(pipeline, run_id, False, "emailed")
    deliver(pipeline, 1000)
    crossing, failed = (json.loads(post.body) for post in receiver.posts)
    assert (failed["event"], failed["finding"].keys()) == ("outcome.failed", crossing["finding"].keys())
    assert failed["finding"]["run_id"] == run_id
    assert failed["finding"]["message"] == "The check refunded failed. No such payment."


@pytest.mark.parametrize("why", ["switched off", "observed", "in eval", "made good"])
def test_a_failed_outcome_is_not_posted(start, receiver, why):
    pipeline = start(
        {"mode": "observe"} if why == "observed" else None, failed_outcomes=why != "switched off"
    )
    run_id = finished(pipeline, environment="eval" if why == "in eval" else "production")
    checked(pipeline, run_id, False)
    if why == "made good":
        checked(pipeline, run_id, True)
    deliver(pipeline, 1000)
    assert not receiver.posts


@pytest.mark.parametrize(("notify", "sent"), [("guarded", 1), ("all", 0), ("none", 0)])
def test_a_call_that_is_allowed_over_http_at_notify_is_told_of_without_its_arguments(
    start, receiver, notify, sent
):
    rungs = {"add_note": "notify", "close_ticket": "autonomous", "refund_order": "approve"}
    pipeline = start(
        {"tools": {tool: {"effect": "write", "rung": rung} for tool, rung in rungs.items()}}, notify=notify
    )
    calls = [{"id": tool, "function": {"name": tool, "arguments": '{"text": "private"}'}} for tool in rungs]
    question = GuardQuestion([{"role": "assistant", "tool_calls": calls}], "support-agent")
    for _ in range(2):
        ask_the_guard.handle(Caller(pipeline.context), question)
        deliver(pipeline, 1)
    told = [json.loads(post.body) for post in receiver.posts]
    assert [(one["event"], one["finding"]["detector"]) for one in told] == [
        ("action.taken", "add_note")
    ] * 2 * sent
    assert len({one["finding"]["id"] for one in told}) == sent
    assert "private" not in json.dumps(told)
