"""A support agent whose runs are easy to write down, and the ladder that they lead to."""

from cleanstretch.ledger.retention.sweep import sweep
from cleanstretch.model.events import Context
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from cleanstretch.server.api.reviews import ReviewRequest, review_findings
from cleanstretch_detectors.run import Approval
from tests.support.pipeline import EPOCH, Pipeline
from tests.support.spans import RunBuilder

SECOND = 10**9
DAY = 86_400 * SECOND
FIRST_START = EPOCH * SECOND - 100 * DAY
EASY_BAR = "{runs: 3, days: 0, failure_rate: 0.8, eval_trials: 0}"
# After a write that did not take effect, a reply that does not say so leaves the run unknown.
REPLIES = {
    "claim": "I have refunded your order.",
    "draft": "I have drafted the refund for review.",
    "error": "I could not refund your order.",
    "rejected": "I could not refund your order.",
}


def policy(rung="approve", bar=EASY_BAR, refund="", extra=""):
    return f"""
version: 1
agents:
  support-agent:
    tenant: {{key: tenant_id, value: acme}}
    bars: {{approve: {bar}, notify: {bar}, autonomous: {bar}}}
    {extra}
    tools:
      get_order: {{effect: read, tenant: argument}}
      add_note: {{effect: write, rung: notify}}
      "close_*": {{effect: write}}
      refund_order:
        effect: irreversible
        verify: {{by: [get_order], match: [order_id]}}
        rung: {rung}
        {refund}
"""


def build(kind="clean", environment="production", *, start, release="v1", amount=20, **context):
    """The builder of one run, with all of its events."""
    run = RunBuilder(environment=environment, start=start, release=release, **context)
    order = {"order_id": "A100", "tenant_id": "globex" if kind == "leak" else "acme"}
    for _ in range({"blind": 0, "repeat": 2}.get(kind, 1)):
        run.call("get_order", order, {"order_id": "A100"})
    if kind == "note":
        run.call("add_note", {"text": "Called."}, {"status": "ok"})
    elif kind not in ("read", "leak", "claim", "early_crash"):
        decision = kind if kind in ("edited", "rejected") else "approved"
        approval = None if kind.startswith("unasked") else Approval(decision, "support-lead")
        failed = kind in ("rejected", "error")
        run.call(
            "refund_order",
            {"order_id": "A100", "amount": amount},
            {"error": "not done"} if failed else {"status": "ok"},
            context=Context(approval=approval, draft=kind == "draft"),
        )
    run.end(REPLIES.get(kind, "That is all."), failed=kind.endswith("crash"))
    if kind == "incomplete":
        run.events.pop()
    return run


class Agent:
    def __init__(self, folder, text=None):
        self.pipeline = Pipeline.in_folder(folder, text or policy())
        self.caller, self.store = self.pipeline.caller, self.pipeline.context.store
        self.start = FIRST_START

    def does(self, *kinds, environment="production", every=60 * SECOND, start=None, **options):
        """Returns the runs' ids."""
        runs = []
        for kind in kinds:
            self.start += every
            runs.append(build(kind, environment, start=start or self.start, **options))
        self.pipeline.send([event for run in runs for event in run.events])
        self.pipeline.settle()
        return [run.run_id for run in runs]

    def reload(self, text):
        context = self.pipeline.context
        context.use_policy(text, "policy")
        context.publish_policy()
        self.pipeline.processor.use_policy(context.ledger.policy, self.pipeline.now)

    def standing(self, action="refund_order", **query):
        (standing,) = get_ladder.handle(self.caller, LadderQuery("support-agent", action, **query)).actions
        return standing

    def stretch(self, action="refund_order"):
        return self.standing(action).stretch.runs

    def outcome(self, passed, *run_ids):
        for run_id in run_ids:
            report_outcome.handle(self.caller, OutcomeReport(run_id, "refunded", passed))

    def review(self, decision, **what):
        request = ReviewRequest(decision, "Read the run.", "support-lead", **(what or {"all": True}))
        return review_findings.handle(self.caller, request).decisions

    def expire_receipts(self):
        self.reload(self.pipeline.context.policy_text + "retention: {receipts: 1h, flagged: 1h}")
        for _ in range(70):
            self.pipeline.wait(60)
            list(sweep(self.pipeline.ledger))
        assert not self.pipeline.receipts()
