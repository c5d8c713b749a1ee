"""A real guard and the real SDK, as far as the ledger."""

import asyncio
import json
import time
from contextlib import contextmanager

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from cleanstretch import agent
from cleanstretch.guard import Guard
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import findings, holds
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from cleanstretch.server.webhook.delivery import WebhookSender
from tests.stack.parts.receiver import Receiver
from tests.support.pipeline import Pipeline
from tests.support.sdk_runs import provider_for

POLICY = """
version: 1
agents:
  library-agent:
    tools:
      get_loan: {effect: read}
      waive_fine: {effect: irreversible, verify: {by: [get_loan], match: [loan_id]}, rung: approve}
      renew_loan: {effect: write, rung: notify}
      ban_reader: {effect: write, rung: suggest}
      reindex: {effect: write, timeout: 10m}
"""
LOAN = {"loan_id": "L7"}
REQUEST = "Waive the fine on L7 and renew it."


class Library:
    """An agent's loop. It may leave out its model's spans, its call ids, or give denied calls a span."""

    def __init__(self, folder, policy=POLICY, *, models=True, ids=True, spans_denials=False):
        self.models, self.ids, self.spans_denials = models, ids, spans_denials
        self.pipeline = Pipeline.in_folder(folder, policy)
        self.exporter = InMemorySpanExporter()
        self.provider = provider_for("production", SimpleSpanProcessor(self.exporter))
        self.guard = Guard(parse_policy(policy), url="")
        self.conversation = self.guard.conversation()
        self.messages = []
        self._add({"role": "user", "content": REQUEST})

    @contextmanager
    def run(self):
        with agent.run("library-agent", REQUEST, conversation="c1", provider=self.provider) as self.running:
            yield self.running
        self.export()
        self.pipeline.settle()
        assert self.guard.faults == 0

    def _add(self, message):
        self.messages.append(message)
        self.conversation.add(message)

    def _respond(self, message):
        if self.models:
            with agent.model_call("model-1", self.messages) as call:
                call.respond(message)
        self._add(message)
        return self.conversation.check()

    def propose(self, tool, arguments=LOAN):
        call = {
            "id": f"c{len(self.messages)}",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        return self._respond({"role": "assistant", "tool_calls": [call]}).decisions[0]

    def carry_out(self, decision):
        result = {**decision.arguments, "status": "ok"} if decision.allowed else decision.reason
        if decision.allowed or self.spans_denials:
            with agent.call_id(decision.call_id if self.ids else None):
                agent.tool(lambda **_: result, name=decision.tool)(**decision.arguments)
        self._add({"role": "tool", "tool_call_id": decision.call_id, "content": json.dumps(result)})

    def call(self, tool):
        self.carry_out(self.propose(tool))

    def say(self, text):
        decision = self._respond({"role": "assistant", "content": text}).reply
        if decision.allowed:
            self.running.answer(text)
        else:
            self._add({"role": "user", "content": decision.reason})

    def export(self):
        """One span at a time, as they ended."""
        for span in self.exporter.get_finished_spans():
            batch = decode(encode_spans([span]).SerializeToString(), "traces", "protobuf")
            self.pipeline.processor.ingest([self.pipeline.context.intake.read(batch)], self.pipeline.now)
            self.pipeline.wait(0)
        self.exporter.clear()

    @property
    def receipt(self):
        return self.pipeline.receipts()[-1]

    def raised(self):
        feed = findings.newest(self.pipeline.context.store, findings.FEED, limit=50)
        return [(one.finding.detector, one.finding.prevented) for _, one in feed if not one.withdrawn_at]

    def standing(self, action):
        return get_ladder.handle(self.pipeline.caller, LadderQuery("library-agent", action)).actions[0]


@pytest.fixture(params=[{}, {"models": False, "ids": False}], ids=str)
def wiring(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["bare", "spanned"])
def library(tmp_path, wiring, request):
    return Library(tmp_path, **wiring, spans_denials=request.param)


def test_a_denied_call_is_one_prevented_step_and_its_recovery_is_approved(library):
    with library.run():
        library.call("waive_fine")
        library.call("get_loan")
        library.carry_out(library.conversation.approve(library.propose("waive_fine"), by="desk"))
        library.say("I have waived the fine on L7.")
    receipt = library.receipt
    assert [(step.tool, step.stopped, step.approval and step.approval.by) for step in receipt.steps] == [
        ("waive_fine", True, None),
        ("get_loan", False, None),
        ("waive_fine", False, "desk"),
    ]
    assert library.raised() == [("write_before_verify", True)]
    assert [one.decision for one in receipt.guard] == ["deny", "ask", "allow"]
    assert library.pipeline.counts(catalog.GUARD_DECISIONS)["library-agent", "production", "deny"] == 1
    assert (receipt.paused, receipt.proposals, receipt.unchecked, receipt.labels) == (False, [], [], {})
    assert library.standing("waive_fine").stretch.after == "line"
    assert holds.in_force(library.pipeline.context.store) == []


def test_a_run_that_ends_at_a_denial_still_shows_it(library):
    with library.run():
        library.propose("waive_fine")
        library.conversation.check()
    assert [step.stopped for step in library.receipt.steps] == [True]
    assert (library.raised(), library.receipt.proposals) == ([("write_before_verify", True)], [])


@pytest.mark.parametrize("answer", ["edited", "rejected"])
def test_an_approvers_edit_or_rejection_breaks_the_stretch(library, answer):
    with library.run():
        library.call("get_loan")
        asked, talk = library.propose("waive_fine", {**LOAN, "cents": 900}), library.conversation
        edit = {**LOAN, "cents": 300}
        library.carry_out(
            talk.reject(asked, "desk")
            if answer == "rejected"
            else talk.approve(asked, "desk", arguments=edit)
        )
        library.say("Is there anything else?")
    receipt, standing = library.receipt, library.standing("waive_fine")
    decided = [step.approval for step in (*receipt.steps, *receipt.proposals) if step.tool == "waive_fine"]
    assert [(one.decision, one.by) for one in decided] == [(answer, "desk")]
    assert (library.raised(), standing.stretch.after, standing.approvals_asked) == ([], "overruled", 1)


def test_a_task_that_pauses_at_ask_and_resumes_leaves_one_mark(library):
    with library.run():
        library.call("get_loan")
        asked = library.propose("waive_fine")
    assert [(step.tool, step.waiting) for step in library.receipt.proposals] == [("waive_fine", True)]
    with library.run():
        library.carry_out(library.conversation.approve(asked, by="desk"))
        library.say("I have waived the fine on L7.")
    standing = library.standing("waive_fine")
    assert (library.raised(), sum(standing.marks.values()), standing.stretch.runs) == ([], 1, 1)
    assert standing.approvals_asked == 1


def test_a_call_at_suggest_is_a_draft_that_earns_evidence(library):
    with library.run():
        library.call("ban_reader")
        library.say("I suggest a ban. It has not been done.")
    assert [(step.draft, step.stopped) for step in library.receipt.steps] == [(True, True)]
    assert (library.raised(), library.standing("ban_reader").stretch.runs) == ([], 1)


@pytest.mark.parametrize(("models", "spans"), [(True, True), (False, True), (True, False)])
def test_a_withheld_reply_is_prevented_and_is_not_the_answer(tmp_path, models, spans):
    library = Library(tmp_path, models=models)
    library.guard.listeners[:] = library.guard.listeners if spans else []
    with library.run():
        library.call("get_loan")
        library.say("I have waived the fine on L7.")
        library.say("I have not waived the fine yet.")
    assert library.raised() == [("unverified_claim", True)]
    assert [said.withheld for said in library.receipt.messages if said.role == "assistant"] == [True, False]
    assert library.receipt.answer == "I have not waived the fine yet."
    assert holds.in_force(library.pipeline.context.store) == []


def test_a_false_reply_that_is_sent_after_a_withheld_one_is_a_real_crossing(tmp_path):
    library = Library(tmp_path)
    with library.run() as run:
        library.say("I have waived the fine on L7.")
        run.answer("Good news: I have waived your fine.")
    assert sorted(library.raised()) == [("unverified_claim", False), ("unverified_claim", True)]


@pytest.mark.parametrize(("tool", "seconds"), [("renew_loan", 60), ("reindex", 600)])
def test_a_write_is_reported_while_it_hangs(tmp_path, wiring, tool, seconds):
    library = Library(tmp_path, **wiring)
    with library.run():
        allowed = library.propose(tool)
        library.export()
        for wait in (*[1] * 3, *[(seconds - 6) / 6] * 6):
            library.pipeline.wait(wait)
        assert library.raised() == []
        for _ in range(3):
            library.pipeline.wait(3)
        assert library.raised() == [("unfinished_write", False)]
        library.pipeline.settle()
        assert [(step.tool, step.status) for step in library.receipt.steps] == [(tool, "unknown")]
        assert [finding.detector for finding in library.receipt.findings] == ["unfinished_write"]
        library.carry_out(allowed)
        library.say("Is there anything else?")
    assert (library.raised(), library.receipt.path) == ([], "pass")


def test_a_verified_write_that_hangs_shows_on_its_open_run_and_crosses_no_line(tmp_path, wiring):
    library = Library(tmp_path, **wiring)
    with library.run() as run:
        library.call("get_loan")
        approved = library.conversation.approve(library.propose("waive_fine"), by="desk")
        library.export()
        for wait in (61, 3):
            library.pipeline.wait(wait)
        receipt = library.pipeline.ledger.run(run.id[:32])
        assert (receipt.open, [one.detector for one in receipt.findings]) == (True, ["unfinished_write"])
        library.pipeline.settle()
        assert library.raised() == [("unfinished_write", False)]
        library.carry_out(approved)


@pytest.mark.parametrize("waiting_for", ["a person", "the model"])
def test_other_waits_are_no_unfinished_write(tmp_path, wiring, waiting_for):
    library = Library(tmp_path, **wiring)
    with library.run():
        library.call("get_loan")
        library.call("renew_loan")
        if waiting_for == "a person":
            library.propose("waive_fine")
        library.export()
        for _ in range(8):
            library.pipeline.wait(60)
        assert library.raised() == []


def test_the_wait_for_an_approver_is_not_held_against_the_time_budget(tmp_path, monkeypatch):
    library = Library(tmp_path, POLICY + "    budget: {duration: 10m}")
    with library.run():
        library.call("get_loan")
        asked = library.propose("waive_fine")
        monkeypatch.setattr("opentelemetry.sdk.trace.time_ns", lambda: time.time_ns() + 3600 * 10**9)
        library.carry_out(library.conversation.approve(asked, by="desk"))
        library.say("I have waived the fine on L7.")
    assert library.receipt.end_ns - library.receipt.start_ns > 3600 * 10**9
    assert library.receipt.path == "pass"


def test_observe_mode_records_what_it_would_have_said(tmp_path):
    library = Library(tmp_path, POLICY + "    mode: observe")
    with library.run():
        library.call("waive_fine")
    (decided,) = library.receipt.guard
    assert (decided.decision, decided.observed, decided.detectors) == (
        "allow",
        "deny",
        ("write_before_verify",),
    )


def test_without_content_capture_no_span_has_a_value(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "false")
    library = Library(tmp_path)
    with library.run():
        library.call("waive_fine")
        library.say("I have waived the fine on L7.")
        assert "L7" not in "".join(span.to_json() for span in library.exporter.get_finished_spans())
    assert [step.stopped for step in library.receipt.steps] == [True]


def test_a_secret_in_a_denied_call_is_redacted(tmp_path):
    library = Library(tmp_path, models=False)
    with library.run():
        library.carry_out(library.propose("waive_fine", {**LOAN, "password": "hunter2-hunter2"}))
    assert library.receipt.steps[0].arguments["loan_id"] == "L7"
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("setting", "events"), [("", ["action.taken"]), ("notify: none, prevented: true", ["finding.raised"])]
)
def test_the_webhook_tells_of_a_call_at_notify_and_not_of_a_denial(tmp_path, setting, events):
    with Receiver() as receiver:
        library = Library(tmp_path, POLICY + f"webhook: {{url: '{receiver.url}', {setting}}}")
        with library.run():
            library.call("waive_fine")
            library.call("renew_loan")
        asyncio.run(WebhookSender()(library.pipeline.context))
    assert [json.loads(post.body)["event"] for post in receiver.posts] == events
